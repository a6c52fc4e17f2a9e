#![no_main]

use gpubrowse_fuzz::{build, read};

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(build::library(&[(".rodata", build::SHT_PROGBITS, data)])));
