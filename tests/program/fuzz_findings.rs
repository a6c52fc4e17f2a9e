//! Inputs that once crashed a parser, or cost it far more than their size.

use crate::common::build::{self, Fields, Method, SHT_PROGBITS, hip_id, patch, start};
use crate::common::{fixture_bytes, gfx1100};
use gpubrowse::{Filter, Inventory};

const SHT_NOTE: u32 = 7;

fn read(bytes: impl Into<Vec<u8>>) -> Inventory {
    Inventory::from_bytes("input", bytes.into()).unwrap()
}

#[track_caller]
fn assert_problem(bytes: Vec<u8>, wanted: &str) {
    let objects = read(bytes).objects(&Filter::default());
    let problems: String = objects
        .iter()
        .filter_map(|object| object.text("problems"))
        .collect();
    assert!(problems.contains(wanted), "{problems:.300}");
}

/// Where a section's header lies in what `build::library` wrote.
fn section_header(file: &[u8], index: usize) -> usize {
    u64::from_le_bytes(file[0x28..0x30].try_into().unwrap()) as usize + 64 * index
}

/// An AMD code object with one note, which `copies` sections point at.
fn with_note(owner: &[u8], kind: u32, contents: &[u8], copies: usize) -> Vec<u8> {
    let note = Fields::default()
        .u32(owner.len() as u32)
        .u32(contents.len() as u32)
        .u32(kind);
    let note = note.bytes(owner).align(4).bytes(contents).align(4).0;
    let mut sections = vec![(".note", SHT_NOTE, &[][..]); copies];
    sections[0].2 = &note;
    let mut file = build::library(&sections);
    patch(&mut file, 18, &224u16.to_le_bytes());
    let first = section_header(&file, 1);
    for copy in 1..copies {
        file.copy_within(first..first + 64, first + 64 * copy);
    }
    file
}

#[test]
fn few_entries_may_share_their_bytes() {
    let id = hip_id("gfx1100");
    let code = gfx1100();
    let count = 500;
    let mut bundle = start(b"__CLANG_OFFLOAD_BUNDLE__").u64(count);
    for _ in 0..count {
        bundle = bundle
            .u64(32 + count * (24 + id.len() as u64))
            .u64(code.len() as u64);
        bundle = bundle.u64(id.len() as u64).bytes(id.as_bytes());
    }
    let kernels = |bytes| read(bytes).kernels(&Filter::default()).len();
    assert_eq!(kernels(bundle.bytes(&code).0), 64 * kernels(code));
}

#[test]
fn a_note_is_not_read_over_and_over() {
    assert_problem(
        with_note(b"AMDGPU\0", 32, &[0x80; 4096], 8),
        "notes overlap",
    );
}

#[test]
fn yaml_aliases_are_not_expanded() {
    let yaml = b"Kernels:\n- &k {Name: a}\n- *k\n";
    assert_problem(with_note(b"AMD\0", 10, yaml, 1), "YAML metadata");
}

#[test]
fn a_long_ptx_type_is_not_copied_to_every_name() {
    let ptx = format!(
        ".version 1.0\n.target sm_10\n.entry k {{ .param .{} a, b, c; }}",
        "é".repeat(5000)
    );
    assert!(
        read(ptx).kernels(&Filter::default())[0]
            .text("params")
            .unwrap()
            .len()
            < 1000
    );
}

#[test]
fn a_long_kpack_key_is_not_copied_to_every_entry() {
    let kpack = build::kpack(
        &[(&"\u{200b}".repeat(10_000), "gfx1100", &gfx1100())],
        Method::None,
    );
    assert!(
        read(kpack).objects(&Filter::default())[0]
            .text("source_name")
            .unwrap()
            .len()
            <= 4096
    );
}

#[test]
fn section_names_without_an_end_do_not_stop_the_scan() {
    let code = gfx1100();
    let long = "n".repeat(1 << 20);
    let mut sections = vec![("", SHT_PROGBITS, &b"x"[..]); 100];
    sections[0].0 = &long;
    sections.push((".data", SHT_PROGBITS, &code));
    let mut file = build::library(&sections);
    for index in 1..=100 {
        let name_at = section_header(&file, index);
        patch(&mut file, name_at, &1u32.to_le_bytes());
    }
    let objects = read(file).objects(&Filter::default());
    assert_eq!(objects[0].processor(), Some("gfx1100"));
    assert_ne!(objects[0].text("section").as_deref(), Some(".data"));
}

#[test]
fn the_scan_counts_all_that_a_false_hit_reads() {
    // Each entry's ID ends in the start of a bundle, whose table is all the entries after it.
    let id = start(b"host-__CLANG_OFFLOAD_BUNDLE__").u64(u64::MAX).0;
    let bundle = Fields::default()
        .u64(0)
        .u64(0)
        .u64(id.len() as u64)
        .bytes(&id)
        .0;
    // Each holds the start of a fatbin in an entry, which is an empty group.
    let group = Fields::default()
        .u16(0x100)
        .u16(0)
        .u32(64)
        .u64(16)
        .bytes(&[0; 4])
        .u32(56)
        .align(64);
    let fatbin = group.u32(0xba55_ed50).u16(1).u16(16).u64(u64::MAX).0;
    for link in [bundle, fatbin] {
        assert_problem(
            build::library(&[(".data", SHT_PROGBITS, &link.repeat(2000))]),
            "the scan gave up",
        );
    }
}

fn demangled(symbol: &str) -> String {
    let ptx = format!(".version 8.0\n.target sm_80\n.entry {symbol}() {{}}");
    read(ptx).kernels(&Filter::default())[0]
        .demangled()
        .to_owned()
}

#[test]
fn long_and_deep_symbols_do_not_overflow_the_stack() {
    for links in [680, 21_000, 200_000] {
        let chain = format!("_ZN1a{}Ev", "IiE".repeat(links));
        assert!(demangled(&chain) == chain);
    }
    for depth in [85, 370, 1000] {
        demangled(&format!("_Z1kIX{}Li1EEEvv", "ng".repeat(depth)));
    }
    assert!(
        demangled(&format!("_Z1kI{}i{}Evv", "1aI".repeat(40), "E".repeat(40)))
            .starts_with("void k<a<a<")
    );
}

#[test]
fn a_name_stays_in_proportion_to_its_symbol() {
    let doubling = |steps: &str| {
        format!(
            "_Z1k1pIiiE{}",
            steps
                .chars()
                .map(|step| format!("S_IS{step}_S{step}_E"))
                .collect::<String>()
        )
    };
    assert!(demangled(&doubling("0123")).starts_with("k(p<int, int>"));
    assert!(demangled(&doubling("0123456789AB")).starts_with("_Z"));
}

#[test]
fn a_damaged_zstd_stream_is_not_given_ever_more_room() {
    assert_problem(
        fixture_bytes("fuzz/zstd-never-fits.kpack"),
        "data corruption detected",
    );
}
