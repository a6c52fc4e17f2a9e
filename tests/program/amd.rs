//! AMD facts, compared with what LLVM's own programs say.

use std::collections::BTreeMap;
use std::path::Path;

use crate::common::{Run, Scratch, fixture_arg, gpubrowse, tool};
use regex::Regex;
use serde_json::{Value, json};

/// A processor of each generation and each mode that changes a descriptor or the occupancy, with its compiler flags.
const MODES: &[&str] = &[
    "gfx803",
    "gfx810",
    "gfx900:xnack+",
    "gfx906 -mcode-object-version=4",
    "gfx9-generic",
    "gfx908",
    "gfx90a -mtgsplit",
    "gfx942 -mllvm -amdgpu-kernarg-preload-count=2",
    "gfx950",
    "gfx9-4-generic",
    "gfx1010",
    "gfx10-1-generic -mwavefrontsize64",
    "gfx1030",
    "gfx10-3-generic -mwavefrontsize64 -mcumode",
    "gfx1100",
    "gfx1103 -mcumode",
    "gfx1151 -mwavefrontsize64",
    "gfx11-generic",
    "gfx1201",
    "gfx12-generic -mwavefrontsize64",
    "gfx1250",
];

/// Compiles HIP to `code.hsaco`.
fn compile(scratch: &Scratch, clang: &Path, mode: &str, flags: &[&str]) -> Run {
    let usual =
        "-x hip -nogpulib -nogpuinc -O2 --cuda-device-only --no-gpu-bundle-output -c -o code.hsaco";
    let line = format!("{usual} --offload-arch={mode}");
    scratch.tool(
        clang,
        &line
            .split(' ')
            .chain(flags.iter().copied())
            .collect::<Vec<_>>(),
    )
}

/// The `key: value` lines of a piece of llvm-readelf's YAML.
fn facts(yaml: &str) -> BTreeMap<&str, Value> {
    let pairs = yaml.lines().filter_map(|line| line.trim().split_once(": "));
    let value = |text: &str| {
        text.parse::<u64>()
            .map_or_else(|_| json!(text), Value::from)
    };
    pairs.map(|(key, text)| (key, value(text.trim()))).collect()
}

#[track_caller]
fn assert_same_kernels(ours: &[Value], theirs: &[BTreeMap<&str, Value>], fields: &[(&str, &str)]) {
    assert!(!theirs.is_empty());
    let mut ours: Vec<Value> = ours
        .iter()
        .map(|row| fields.iter().map(|field| row[field.0].clone()).collect())
        .collect();
    let mut theirs: Vec<Value> = theirs
        .iter()
        .map(|row| fields.iter().map(|field| json!(row.get(field.1))).collect())
        .collect();
    ours.sort_by_key(Value::to_string);
    theirs.sort_by_key(Value::to_string);
    assert_eq!(ours, theirs);
}

#[test]
fn pal_stages_are_kernels_as_llvm_readelf_lists_them() {
    let Some(readelf) = tool("llvm-readelf-22") else {
        return;
    };
    let notes = Scratch::new()
        .tool(&readelf, &["--notes", &fixture_arg("pal.o")])
        .stdout;
    let stages: Vec<_> = Regex::new(r"(?m)^ +\.[a-z]s:$")
        .unwrap()
        .split(&notes)
        .skip(1)
        .map(facts)
        .collect();
    assert_eq!(stages.len(), 2);
    let fields = [
        ("name", ".entry_point_symbol"),
        ("registers", ".vgpr_count"),
        ("scalar_registers", ".sgpr_count"),
        ("stack_bytes", ".scratch_memory_size"),
    ];
    assert_same_kernels(
        &gpubrowse(&["kernels", "pal.o", "--format", "json"])
            .exits(0)
            .rows(),
        &stages,
        &fields,
    );
}

#[test]
fn a_pal_object_has_no_code_object_version() {
    let run = gpubrowse(&["objects", "pal.o", "--format", "json"]).exits(0);
    assert_eq!(run.column("processor"), ["gfx1030"]);
    assert_eq!(run.column("code_object_version"), [Value::Null]);
}

#[test]
fn the_extracted_sample_has_the_facts_that_llvm_readelf_reads() {
    let Some(readelf) = tool("llvm-readelf-22") else {
        return;
    };
    let fields = [
        ("name", ".name"),
        ("registers", ".vgpr_count"),
        ("scalar_registers", ".sgpr_count"),
        ("vector_spills", ".vgpr_spill_count"),
        ("scalar_spills", ".sgpr_spill_count"),
        ("shared_bytes", ".group_segment_fixed_size"),
        ("stack_bytes", ".private_segment_fixed_size"),
        ("param_bytes", ".kernarg_segment_size"),
        ("wavefront_size", ".wavefront_size"),
        ("max_threads", ".max_flat_workgroup_size"),
    ];
    let scratch = Scratch::new();
    let sample = fixture_arg("bundle.hipfb");
    for processor in [
        "gfx90a",
        "gfx942",
        "gfx9-4-generic",
        "gfx1030",
        "gfx11-generic",
        "gfx1201",
    ] {
        scratch
            .run(&["extract", &sample, "-t", processor, "-o", processor])
            .exits(0);
        let [file] = &scratch.list(processor)[..] else {
            panic!("{processor}: not one file")
        };
        let notes = scratch
            .tool(&readelf, &["--notes", &format!("{processor}/{file}")])
            .stdout;
        assert!(notes.contains(&format!("amdgcn-amd-amdhsa--{processor}\n")));
        let kernels: Vec<_> = notes
            .split("\n  - ")
            .map(facts)
            .filter(|facts| facts.contains_key(".symbol"))
            .collect();
        assert_same_kernels(
            &scratch
                .json(&["kernels", &sample, "-t", processor])
                .exits(0)
                .rows(),
            &kernels,
            &fields,
        );
    }
}

/// The `.amdhsa_kernel` blocks, sorted. The xnack line is left out, since its rule changed after LLVM 22.
fn descriptors(text: &str) -> Vec<Vec<&str>> {
    let block = Regex::new(r"(?s)\.amdhsa_kernel .*?\.end_amdhsa_kernel").unwrap();
    let mut blocks: Vec<Vec<_>> = block
        .find_iter(text)
        .map(|block| {
            block
                .as_str()
                .lines()
                .filter(|line| !line.contains("xnack"))
                .collect()
        })
        .collect();
    blocks.sort();
    blocks
}

#[test]
fn descriptors_of_every_generation_equal_llvm_objdumps() {
    let (Some(clang), Some(objdump), Some(_)) =
        (tool("clang-22"), tool("llvm-objdump-22"), tool("ld.lld-22"))
    else {
        return;
    };
    let scratch = Scratch::new();
    for mode in MODES {
        compile(
            &scratch,
            &clang,
            mode,
            &[&fixture_arg("cases/amd/src/pair.hip")],
        );
        let symbols = "--disassemble-symbols=_Z6mirrorILi96EEvPic.kd,_Z4rampPd4Span.kd";
        let theirs = scratch
            .tool(&objdump, &["-D", symbols, "code.hsaco"])
            .stdout;
        assert_eq!(descriptors(&theirs).len(), 2, "{mode}: {theirs}");
        let ours = scratch.run(&["descriptor", "code.hsaco"]).exits(0).stdout;
        assert_eq!(descriptors(&ours), descriptors(&theirs), "{mode}");
    }
}

#[test]
fn occupancy_equals_clangs_remarks() {
    let (Some(clang), Some(_)) = (tool("clang-22"), tool("ld.lld-22")) else {
        return;
    };
    let remark = Regex::new(r"(?s)Function Name: (\S+).*?Occupancy \[waves/SIMD\]: (\d+)").unwrap();
    let prelude = fixture_arg("src/hip.h");
    let source = fixture_arg("src/kernels.cu");
    let flags = [
        "-Rpass-analysis=kernel-resource-usage",
        "-include",
        &prelude,
        &source,
    ];
    let scratch = Scratch::new();
    // llvm-objdump cannot read the first two generations, so they are not among the modes.
    for mode in ["gfx600", "gfx700"].iter().chain(MODES) {
        let remarks = compile(&scratch, &clang, mode, &flags).stderr;
        let theirs: BTreeMap<_, _> = remark
            .captures_iter(&remarks)
            .map(|found| (found[1].to_owned(), found[2].parse().ok()))
            .collect();
        assert_eq!(theirs.len(), 13, "{mode}: {remarks}");
        let kernels = scratch.json(&["kernels", "code.hsaco"]).exits(0).rows();
        let waves = |row: &Value| {
            (
                row["name"].as_str().unwrap().to_owned(),
                row["occupancy"]["waves"].as_u64(),
            )
        };
        assert_eq!(
            kernels.iter().map(waves).collect::<BTreeMap<_, _>>(),
            theirs,
            "{mode}"
        );
    }
}
