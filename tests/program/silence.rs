//! Code that is easy to miss, and answers that must not sound surer than they are.

use crate::common::build::{self, Method};
use crate::common::{Scratch, fixture_arg, fixture_bytes, gpubrowse, ptx, sm_120, tool};

/// A fatbin as nvcc 13.5 writes it for the host's compiler.
fn assembly(fatbin: &[u8]) -> String {
    let words = fatbin.chunks(8).map(|word| {
        let word = word
            .iter()
            .rev()
            .fold(0u64, |word, &byte| word << 8 | u64::from(byte));
        format!(".quad {word:#018x}\n")
    });
    format!(
        ".section .nv_fatbin, \"a\"\n.align 8\nfatbinData:\n{}.text\n",
        words.collect::<String>()
    )
}

#[test]
fn nvcc_objects_for_link_time_optimisation_have_their_fatbin_as_assembly() {
    let scratch = Scratch::new();
    let text = assembly(&fixture_bytes("cases/faults/with-ptx.fatbin"));
    let wanted = gpubrowse(&[
        "kernels",
        "cases/faults/with-ptx.fatbin",
        "--format",
        "json",
    ])
    .column("code_hash");
    let section = Method::Zstd.pack(&[b"\x04\0\0\0\x02\xa2", text.as_bytes()].concat());
    scratch.write(
        "gcc.o",
        build::library(&[(".gnu.lto_.asm.6e2e", build::SHT_PROGBITS, &section)]),
    );
    assert_eq!(
        scratch
            .json(&["kernels", "gcc.o"])
            .exits(0)
            .column("code_hash"),
        wanted
    );

    let Some(assembler) = tool("llvm-as-22") else {
        return;
    };
    let lines = text
        .lines()
        .map(|line| format!("module asm \"{}\"\n", line.replace('"', "\\22")));
    scratch.write(
        "host.ll",
        format!(
            "target triple = \"x86_64-pc-linux-gnu\"\n{}",
            lines.collect::<String>()
        ),
    );
    scratch.tool(&assembler, &["host.ll", "-o", "clang.o"]);
    assert_eq!(
        scratch
            .json(&["kernels", "clang.o"])
            .exits(0)
            .column("code_hash"),
        wanted
    );
}

#[test]
fn a_container_of_an_unknown_version_is_unsupported_and_fails_the_gate() {
    let scratch = Scratch::new();
    let fatbin = build::fatbin(&[(120, &sm_120(), Method::None)]);
    let mut future = fatbin.clone();
    build::patch(&mut future, 4, &[9, 0]);
    scratch.write(
        "lib.so",
        build::library(&[(
            ".nv_fatbin",
            build::SHT_PROGBITS,
            &[fatbin, future].concat(),
        )]),
    );
    let run = scratch.run(&["runs-on", "RTX 5090", "lib.so"]).exits(1);
    assert!(
        run.stdout.contains("partial") && run.stderr.contains("fatbin version 9"),
        "{}",
        run.stderr
    );
    for (name, header) in [
        ("offload", &b"\x10\xff\x10\xad\x03\0\0\0"[..]),
        ("bundle", b"CCOB\x09\0\x01\0"),
    ] {
        scratch.write(name, [header, &[1; 64]].concat());
        assert_eq!(
            scratch.json(&["objects", name]).exits(0).column("status"),
            ["unsupported"]
        );
    }
}

#[test]
fn a_library_that_nvprune_emptied_whole_is_a_gap_in_its_folder() {
    let scratch = Scratch::new();
    scratch.write("pkg/a.cubin", sm_120());
    scratch.write(
        "pkg/b.so",
        build::library(&[(".nv_fatbin", build::SHT_PROGBITS, &build::fatbin(&[]))]),
    );
    assert_eq!(
        scratch
            .json(&["runs-on", "RTX 5090", "pkg"])
            .exits(1)
            .column("verdict"),
        ["native", "none"]
    );
}

#[test]
fn a_template_or_a_fragment_of_ptx_is_no_module() {
    let scratch = Scratch::new();
    let strings = [
        &ptx("%s")[..],
        b"\0.version 7.0\n.target sm_80\n.entry cut(\0",
        &ptx("whole"),
        b"\xff\xfe",
    ]
    .concat();
    scratch.write(
        "lib.so",
        build::library(&[(".rodata", build::SHT_PROGBITS, &strings)]),
    );
    assert_eq!(
        scratch.json(&["kernels", "lib.so"]).exits(0).column("name"),
        ["whole"]
    );
    assert_eq!(scratch.run(&["source", "lib.so"]).bytes, ptx("whole"));
}

#[test]
fn code_that_cannot_be_compared_is_not_called_unchanged() {
    let scratch = Scratch::new();
    let ir = |body: &str| {
        format!(
            "target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @k() {{\n{body}\n}}\n"
        )
    };
    let mut tiles = fixture_bytes("cases/reports/tile-ir.tilebc");
    scratch
        .write("old/k.ll", ir("ret void"))
        .write("old/t", &tiles);
    tiles[40] ^= 1;
    scratch
        .write("new/k.ll", ir("unreachable"))
        .write("new/t", &tiles);
    let answer = scratch.json(&["diff", "old", "new"]).exits(0).json();
    assert_eq!(
        (&answer["unchanged"], &answer["uncompared"]),
        (
            &0.into(),
            &serde_json::json!({"kernels": 1, "objects": 1, "newly_read": 0})
        )
    );
    assert!(
        scratch
            .run(&["diff", "old", "new"])
            .stdout
            .contains("could not be compared")
    );
    assert!(
        scratch
            .run(&["diff", "old", "old"])
            .stdout
            .starts_with("No change")
    );
}

#[test]
fn a_parameter_of_another_type_trips_the_gate_in_the_same_layout() {
    let scratch = Scratch::new();
    scratch
        .write("int", ptx("_Z1ki"))
        .write("float", ptx("_Z1kf"));
    assert!(
        scratch
            .run(&["diff", "int", "float", "--fail-on", "params"])
            .exits(1)
            .stdout
            .contains("int → float")
    );
    scratch
        .write("writes", ptx("_Z1kPf"))
        .write("reads", ptx("_Z1kPKf"));
    scratch
        .run(&["diff", "writes", "reads", "--fail-on", "params,kernels"])
        .exits(0);
}

#[test]
fn an_ignored_flag_and_an_empty_answer_are_explained() {
    let fatbin = &fixture_arg("kernels.fatbin");
    for (args, words) in [
        (
            &["runs-on", "H100", fatbin, "--sort", "registers"][..],
            "ignores --sort registers",
        ),
        (
            &["source", fatbin, "--columns", "name"],
            "ignores --columns",
        ),
        (
            &["kernels", fatbin, "-f", "kind=ptx registers>0"],
            "ptx code states no `registers`",
        ),
        (&["kernels", fatbin, "-f", "gpu=V100"], "loads on V100"),
        (
            &["kernels", "cases/faults/uncounted.fatbin", "-t", "sm_90"],
            "LTO-IR",
        ),
    ] {
        let run = gpubrowse(args).exits(0);
        assert!(run.stderr.contains(words), "{args:?}: {}", run.stderr);
    }
}

#[test]
fn a_question_about_instructions_that_are_not_decoded_says_so() {
    let run = gpubrowse(&["kernels", "cases/intel/pressure.zebin", "-f", "!uses=dpas"]);
    assert!(
        run.stderr.contains("Intel's instructions are not decoded"),
        "{}",
        run.stderr
    );
}
