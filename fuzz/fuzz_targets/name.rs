#![no_main]

use gpubrowse_fuzz::read;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let name = String::from_utf8_lossy(data);
    read(
        format!("target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @\"{name}\"() {{\n}}\n").into_bytes(),
    );
});
