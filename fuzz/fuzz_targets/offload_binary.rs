#![no_main]

use gpubrowse_fuzz::{read, with_magic};

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(with_magic(b"\x10\xff\x10\xad", data)));
