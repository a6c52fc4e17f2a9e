#![no_main]

use std::hint::black_box;
use std::sync::LazyLock;

use gpubrowse::{Filter, Inventory};

static INVENTORY: LazyLock<Inventory> = LazyLock::new(|| {
    Inventory::from_bytes("input", include_bytes!("../../fixtures/bundle.hipfb").to_vec()).expect("a sound fixture")
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    if let Ok(filter) = Filter::parse(&text) {
        black_box((INVENTORY.objects(&filter), INVENTORY.kernels(&filter)));
    }
    black_box(INVENTORY.runs_on(&text).ok());
});
