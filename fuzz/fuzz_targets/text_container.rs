#![no_main]

use gpubrowse_fuzz::read;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for head in ["# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx90a\n", "Fatbin ptx code:\n====\n"] {
        read([head.as_bytes(), data].concat());
    }
});
