//! `check`. The inputs of `fixtures/cases/` cover each code once; these cover the rules' edges and the flags.

use std::process::Command;

use crate::common::build::{self, Method};
use crate::common::{Run, Scratch, gpubrowse, tool};
use serde_json::json;

fn ir(processor: &str, features: &str, call: &str, declaration: &str) -> String {
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define amdgpu_kernel void @k(ptr addrspace(1) %out) #0 {{\n\
         %x = call i32 @llvm.amdgcn.workitem.id.x()\n%b = icmp ult i32 %x, 9\n{call}\n  ret void\n}}\n\
         declare i32 @llvm.amdgcn.workitem.id.x()\n\
         declare {declaration}\n\
         attributes #0 = {{ \"target-cpu\"=\"{processor}\" \"target-features\"=\"{features}\" }}\n"
    )
}

/// IR that stores the result of `llvm.amdgcn.<name>`.
fn calling(
    processor: &str,
    features: &str,
    (result, name, arguments): (&str, &str, &[&str]),
) -> String {
    let types: Vec<_> = arguments
        .iter()
        .map(|argument| argument.split(' ').next().unwrap())
        .collect();
    let call = format!(
        "  %r = call {result} @llvm.amdgcn.{name}({})\n  store {result} %r, ptr addrspace(1) %out",
        arguments.join(", ")
    );
    ir(
        processor,
        features,
        &call,
        &format!("{result} @llvm.amdgcn.{name}({})", types.join(", ")),
    )
}

const BALLOT_32: (&str, &str, &[&str]) = ("i32", "ballot.i32", &["i1 %b"]);

#[test]
fn an_error_is_reported_exactly_where_the_back_end_fails() {
    let Some(llc) = tool("llc-22") else { return };
    let intrinsics: [(&str, &str, &[&str]); 6] = [
        BALLOT_32,
        ("i64", "ballot.i64", &["i1 %b"]),
        (
            "i32",
            "permlanex16.i32",
            &["i32 0", "i32 %x", "i32 1", "i32 2", "i1 false", "i1 false"],
        ),
        ("i32", "permlane64.i32", &["i32 %x"]),
        (
            "i32",
            "permlane16.var",
            &["i32 0", "i32 %x", "i32 %x", "i1 false", "i1 false"],
        ),
        (
            "{i32,i32}",
            "permlane16.swap",
            &["i32 %x", "i32 %x", "i1 false", "i1 false"],
        ),
    ];
    let scratch = Scratch::new();
    for processor in [
        "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1250",
    ] {
        for intrinsic in intrinsics {
            scratch.write("k.ll", calling(processor, "", intrinsic));
            let mut compile = Command::new(&llc);
            compile
                .arg(scratch.path("k.ll"))
                .args(["-o", "-"])
                .arg(format!("-mcpu={processor}"));
            let compiles =
                Run::of(compile.env("LLVM_DISABLE_SYMBOLIZATION", "1")).status == Some(0);
            assert_eq!(
                scratch.run(&["check", "k.ll"]).status,
                Some(i32::from(!compiles)),
                "{processor} {intrinsic:?}"
            );
        }
    }
}

#[test]
fn a_function_s_own_wavefront_size_decides() {
    let scratch = Scratch::new();
    let messages = |processor, features| {
        scratch.write("k.ll", calling(processor, features, BALLOT_32));
        json!(scratch.json(&["check", "k.ll"]).column("message")).to_string()
    };
    assert_eq!(messages("gfx1030", "-wavefrontsize32"), "[]");
    assert!(
        messages("gfx1030", "+wavefrontsize64").contains("32 lanes, in wave64 code on gfx1030")
    );
    assert!(messages("gfx1030", "+wavefrontsize32,+wavefrontsize64").contains("both"));
    assert!(messages("gfx90a", "+wavefrontsize32").contains("wave32, which gfx90a does not run"));
    assert_eq!(messages("", ""), "[]");
}

#[test]
fn a_container_s_damage_is_one_finding() {
    let code = crate::common::gfx1100();
    let scratch = Scratch::new();
    let entries = ["gfx1100", "gfx1100"].map(|target| (build::hip_id(target), &code[..]));
    let mut bundle = build::compressed_bundle(&build::bundle(&entries, 8), 3, Method::Zstd);
    // The hash follows the two sizes.
    bundle[24] ^= 1;
    let run = scratch
        .write("k.hipfb", bundle)
        .json(&["check", "k.hipfb", "--allow", "spills"])
        .exits(1);
    assert_eq!(run.column("code"), ["malformed"]);
    assert_eq!(run.stderr, "");
    scratch
        .json(&["check", "k.hipfb", "--allow", "malformed"])
        .exits(3);
}

#[test]
fn deny_fails_a_warning_and_allow_excuses_it() {
    let check = |more: &[&str]| {
        gpubrowse(&[&["check", "bundle-next.hipfb", "--deny", "spills"], more].concat())
    };
    gpubrowse(&["check", "bundle-next.hipfb"]).exits(0);
    check(&[]).exits(1);
    check(&["--allow", "fir_filter"]).exits(1);
    check(&["--top", "0"]).exits(1);
    check(&["--allow", "fir_filter,nn::*"]).exits(0);
    check(&["--allow", "spills"]).exits(0);
    check(&["-k", "saxpy"]).exits(0);
    check(&["--deny", "spill"]).exits(2);
}

#[test]
fn nvidia_spill_instructions_are_spills() {
    let run = gpubrowse(&["check", "kernels.fatbin", "-t", "sm_80", "--format", "json"]).exits(0);
    assert_eq!(run.column("code"), ["spills"]);
    assert_eq!(run.column("kernel"), ["_Z10fir_filterPKfPfS0_ii"]);
}

#[test]
fn a_message_gives_both_values() {
    let run = gpubrowse(&["check", "cases/nvidia/conflict.fatbin", "--format", "json"]).exits(1);
    let objects = gpubrowse(&[
        "objects",
        "cases/nvidia/conflict.fatbin",
        "-f",
        "consistency=conflict",
        "--format",
        "json",
    ]);
    for field in ["declared_target", "payload_target"] {
        assert!(
            run.column("message")[0]
                .as_str()
                .unwrap()
                .contains(objects.column(field)[0].as_str().unwrap())
        );
    }
}

#[test]
fn a_name_stays_text_in_every_format() {
    let scratch = Scratch::new();
    scratch.write(
        "k.ll",
        calling("gfx90a", "", BALLOT_32).replace("@k(", "@\"k\x1b[2J|\"("),
    );
    for format in ["table", "json", "jsonl", "csv", "markdown"] {
        let run = scratch.run(&["check", "k.ll", "--format", format]).exits(1);
        assert!(
            run.stdout.contains("wave-size-mismatch") && !run.stdout.contains('\x1b'),
            "{}",
            run.stdout
        );
    }
}
