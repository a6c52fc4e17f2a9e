#![no_main]

use gpubrowse_fuzz::read;

libfuzzer_sys::fuzz_target!(|data: &[u8]| read(if data.starts_with(b".version") {
    data.to_vec()
} else {
    [b".version 8.0\n.target sm_80\n", data].concat()
}));
