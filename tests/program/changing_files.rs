//! A file that changes while the library reads it. Windows refuses to truncate a mapped file.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::common::{Scratch, build, fixture_bytes};
use gpubrowse::{Filter, Inventory};

/// Reads a file over and over while `spoil` is at work on it.
fn read_while(path: &Path, spoil: impl Fn() + Sync) {
    let is_done = AtomicBool::new(false);
    let mut changes_seen = 0;
    let mut readings = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                spoil();
            }
        });
        let reader = scope.spawn(|| {
            while changes_seen < 20 && readings < 100_000 {
                readings += 1;
                let Ok(inventory) = Inventory::open(path) else {
                    continue;
                };
                changes_seen += inventory.unreadable().count();
                let objects = inventory.objects(&Filter::default());
                let kernels = inventory.kernels(&Filter::default());
                let of_kernels = kernels.iter().flat_map(|kernel| {
                    ["name", "declared_registers"].map(|field| kernel.text(field))
                });
                for text in of_kernels
                    .chain(objects.iter().map(|object| object.text("problems")))
                    .flatten()
                {
                    assert!(str::from_utf8(text.as_bytes()).is_ok());
                }
            }
        });
        let outcome = reader.join();
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
    assert!(changes_seen > 0, "the file never changed during a reading");
}

#[test]
fn the_process_survives_a_file_that_is_truncated_during_open() {
    let cubin = fixture_bytes("cases/nvidia/params.cubin");
    let fatbin = build::fatbin(&[(90, &cubin[..], build::Method::None); 100]);
    let scratch = Scratch::new();
    scratch.write("big.fatbin", &fatbin);
    read_while(&scratch.path("big.fatbin"), || {
        fs::write(scratch.path("big.fatbin"), &fatbin).unwrap()
    });
}

#[test]
fn text_stays_valid_in_a_file_that_is_rewritten_during_open() {
    let module = |letter: &[u8]| {
        let kernel = [
            b".entry k",
            &letter.repeat(20)[..],
            b"() { .reg .",
            &letter.repeat(8),
            b" r; ret; }\n",
        ]
        .concat();
        [&b".version 8.0\n.target sm_80\n"[..], &kernel.repeat(3000)].concat()
    };
    let versions = [module("é".as_bytes()), module(b"\xff\xfe")];
    let scratch = Scratch::new();
    scratch.write("big.ptx", &versions[0]);
    read_while(&scratch.path("big.ptx"), || {
        for version in &versions {
            fs::OpenOptions::new()
                .write(true)
                .open(scratch.path("big.ptx"))
                .unwrap()
                .write_all(version)
                .unwrap();
        }
    });
}
