#![no_main]

use gpubrowse_fuzz::{EM_CUDA, elf, read};

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(elf(EM_CUDA, data)));
