//! NVIDIA facts, compared with cuobjdump and with each other.

use std::collections::BTreeMap;
use std::path::Path;

use crate::common::build::{Fields, patch};
use crate::common::{Run, Scratch, fixture_arg, fixture_bytes, gpubrowse, tool};
use regex::Regex;
use serde_json::{Value, json};

/// Name, registers, stack and shared memory of each kernel, by `cuobjdump -res-usage`.
fn their_usage(scratch: &Scratch, cuobjdump: &Path, file: &str) -> Vec<Value> {
    let text = scratch.tool(cuobjdump, &["-res-usage", file]).stdout;
    let function = Regex::new(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)").unwrap();
    let row = |found: regex::Captures| {
        let number = |group: usize| found[group].parse::<u64>().unwrap();
        json!([&found[1], number(2), number(3), number(4)])
    };
    sorted(function.captures_iter(&text).map(row))
}

fn our_usage(run: &Run) -> Vec<Value> {
    let cubins = run.rows().into_iter().filter(|row| row["kind"] == "cubin");
    sorted(cubins.map(|row| {
        json!([
            row["name"],
            row["registers"],
            row["stack_bytes"],
            row["shared_bytes"]
        ])
    }))
}

fn sorted(rows: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(Value::to_string);
    rows
}

#[test]
fn the_sample_has_the_facts_that_cuobjdump_reads() {
    let Some(cuobjdump) = tool("cuobjdump") else {
        return;
    };
    let scratch = Scratch::new();
    let sample = fixture_arg("kernels.fatbin");
    let theirs = their_usage(&scratch, &cuobjdump, &sample);
    assert_eq!(theirs.len(), 4 * 13);
    assert_eq!(
        our_usage(&scratch.json(&["kernels", &sample]).exits(0)),
        theirs
    );
}

#[test]
fn extracted_cubins_equal_those_that_cuobjdump_extracts() {
    let Some(cuobjdump) = tool("cuobjdump") else {
        return;
    };
    let ours = Scratch::new();
    let theirs = Scratch::new();
    let sample = fixture_arg("kernels.fatbin");
    theirs.tool(&cuobjdump, &["-xelf", "all", &sample]);
    ours.run(&["extract", &sample, "-f", "kind=cubin", "-o", "."])
        .exits(0);
    let [ours, theirs] = [ours, theirs].map(|folder| {
        let mut files: Vec<_> = folder
            .list("")
            .iter()
            .map(|name| folder.read(name))
            .collect();
        files.sort();
        files
    });
    assert!(theirs.len() == 4 && ours == theirs);
}

#[test]
fn only_the_kernel_that_ptxas_spills_has_spill_instructions() {
    let run = gpubrowse(&[
        "kernels",
        "kernels.fatbin",
        "-f",
        "kind=cubin",
        "--format",
        "json",
    ])
    .exits(0);
    let spilling = run
        .rows()
        .into_iter()
        .filter(|row| row["spill_instructions"].as_u64().unwrap() > 0);
    assert_eq!(
        spilling
            .map(|row| row["template"].clone())
            .collect::<Vec<_>>(),
        ["fir_filter"; 4]
    );
}

#[test]
fn parameters_lie_in_ptx_as_ptxas_laid_them_out() {
    let run = gpubrowse(&[
        "kernels",
        "kernels.fatbin",
        "-t",
        "sm_80",
        "--format",
        "json",
    ])
    .exits(0);
    let layouts = |kind: &str| -> BTreeMap<_, _> {
        let layout = |row: Value| {
            let places = row["params"]
                .as_array()
                .unwrap()
                .iter()
                .map(|param| json!([param["offset"], param["size"]]));
            (
                row["name"].to_string(),
                json!([
                    row["param_bytes"],
                    row["max_threads"],
                    places.collect::<Value>()
                ]),
            )
        };
        run.rows()
            .into_iter()
            .filter(|row| row["kind"] == kind)
            .map(layout)
            .collect()
    };
    assert_eq!(
        layouts("cubin")["\"saxpy\""],
        json!([24, null, [[0, 4], [4, 4], [8, 8], [16, 8]]])
    );
    assert_eq!(layouts("cubin").len(), 13);
    assert_eq!(layouts("ptx"), layouts("cubin"));
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> usize {
    bytes[at..at + N]
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// Puts empty sections in front of the kernels' own, so that their indices need ELF's extended numbering.
fn with_many_sections(cubin: &[u8]) -> Vec<u8> {
    const ADDED: usize = 66_000;
    const SYMTAB: usize = 3;
    const SHF_INFO_LINK: usize = 0x40;
    const SHT_SYMTAB_SHNDX: u32 = 18;
    let mut file = cubin.to_vec();
    let table = &cubin[number::<8>(cubin, 0x28)..][..number::<2>(cubin, 0x3c) * 64];
    let mut headers: Vec<Vec<u8>> = table.chunks(64).map(<[u8]>::to_vec).collect();
    let names = &cubin[number::<8>(&headers[number::<2>(cubin, 0x3e)], 24)..];
    let first_moved = headers
        .iter()
        .position(|header| names[number::<4>(header, 0)..].starts_with(b".text."))
        .unwrap();
    let moved = |index: usize| if index >= first_moved { index + ADDED } else { index } as u32;

    for header in headers
        .iter_mut()
        .filter(|header| number::<8>(header, 8) & SHF_INFO_LINK != 0)
    {
        let info = moved(number::<4>(header, 44));
        patch(header, 44, &info.to_le_bytes());
    }
    let symbols_at = number::<8>(&headers[SYMTAB], 24);
    let symbols_len = number::<8>(&headers[SYMTAB], 32);
    let mut indices = Fields::default();
    for symbol in file[symbols_at..][..symbols_len].chunks_mut(24) {
        let section = number::<2>(symbol, 6);
        indices = indices.u32(if section >= first_moved {
            moved(section)
        } else {
            0
        });
        if section >= first_moved {
            patch(symbol, 6, &[0xff; 2]);
        }
    }

    let file = Fields(file).align(8);
    let header = Fields::default()
        .u32(0)
        .u32(SHT_SYMTAB_SHNDX)
        .u64(0)
        .u64(0)
        .u64(file.end())
        .u64(indices.end());
    headers.push(header.u32(SYMTAB as u32).u32(0).u64(4).u64(4).0);
    headers.splice(first_moved..first_moved, vec![vec![0; 64]; ADDED]);
    let count = headers.len() as u64;
    patch(&mut headers[0], 32, &count.to_le_bytes());
    let mut file = file.bytes(&indices.0).align(8);
    let table_at = file.end();
    patch(&mut file.0, 0x28, &table_at.to_le_bytes());
    patch(&mut file.0, 0x3c, &[0; 2]);
    file.bytes(&headers.concat()).0
}

#[test]
fn a_cubin_may_have_more_than_65279_sections() {
    let scratch = Scratch::new();
    scratch.write(
        "large.cubin",
        with_many_sections(&fixture_bytes("cases/nvidia/sm90a.cubin")),
    );
    let run = scratch.json(&["kernels", "large.cubin"]).exits(0);
    // From cuobjdump, as in the case's own expectations.
    assert_eq!(
        our_usage(&run),
        [
            json!(["_ZN4demo7reverseIfLi256EEEvPT_", 10, 0, 2048]),
            json!(["saxpy", 10, 0, 0])
        ]
    );
    assert_eq!(run.column("code_bytes"), [512, 512]);
    assert_eq!(sorted(run.column("param_bytes").into_iter()), [24, 8]);
}

#[test]
fn ptx_reads_the_same_however_it_was_saved() {
    let clean = String::from_utf8(fixture_bytes("cases/nvidia/hand.ptx")).unwrap();
    let text = format!(
        "// Écrit à la main, größer\n{}",
        clean.replace(";\n", "; // déjà\n")
    );
    let windows = text.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{windows}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let copies: [(&str, Vec<u8>); 9] = [
        ("utf-8.ptx", text.clone().into()),
        ("crlf.ptx", windows.clone().into()),
        ("cr.ptx", text.replace('\n', "\r").into()),
        ("bom.ptx", format!("\u{feff}{windows}").into()),
        ("utf-16le.ptx", utf16(u16::to_le_bytes)),
        ("utf-16be.ptx", utf16(u16::to_be_bytes)),
        (
            "latin-1.ptx",
            windows.chars().map(|letter| letter as u8).collect(),
        ),
        ("nul-padded.ptx", format!("{text}\0\0\0").into()),
        ("mes données/größe 核.ptx", text.clone().into()),
    ];
    let scratch = Scratch::new();
    for (name, bytes) in copies {
        let run = scratch.write(name, bytes).json(&["kernels", name]).exits(0);
        assert_eq!(run.files(), [name; 2]);
        let facts = [
            "name",
            "processor",
            "param_bytes",
            "shared_bytes",
            "max_threads",
            "status",
        ];
        let kernels = run
            .rows()
            .into_iter()
            .map(|row| facts.iter().map(|fact| row[fact].clone()).collect());
        // As ptxas builds the clean file.
        let expected = [
            json!(["exact", "sm_50", 4, 0, 64, "complete"]),
            json!(["store", "sm_50", 30, 96, 128, "complete"]),
        ];
        assert_eq!(sorted(kernels), expected, "{name}");
    }
}
