#![no_main]

use gpubrowse_fuzz::read;

libfuzzer_sys::fuzz_target!(|data: &[u8]| read([b"; ModuleID = 'input'\n", data].concat()));
