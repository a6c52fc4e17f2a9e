#![no_main]

use gpubrowse_fuzz::{EM_AMDGPU, elf, read};

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(elf(EM_AMDGPU, data)));
