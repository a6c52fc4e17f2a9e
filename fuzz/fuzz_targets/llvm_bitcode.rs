#![no_main]

use gpubrowse_fuzz::{read, with_magic};

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(with_magic(b"BC\xc0\xde", data)));
