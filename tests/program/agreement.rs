//! Commands that are asked the same thing give the same answer.

use crate::common::{Scratch, fixture_arg, gpubrowse, sm_120};

#[test]
fn a_second_term_does_not_change_what_loads() {
    for query in ["gpu=H100", "gpu=H100 kind=ptx"] {
        let run = gpubrowse(&[
            "kernels",
            "cases/nvidia/librdc.so",
            "-f",
            query,
            "--format",
            "json",
        ]);
        assert_eq!(run.exits(0).column("kind"), ["ptx"], "{query}");
    }
}

#[test]
fn a_gpu_among_alternatives_selects_for_doctor_as_for_kernels() {
    let scratch = Scratch::new();
    scratch.write("k.cubin", sm_120());
    let query = "gpu=sm_120,regs>999";
    assert_eq!(
        scratch
            .json(&["kernels", "k.cubin", "-f", query])
            .rows()
            .len(),
        2
    );
    let answer = scratch
        .json(&["doctor", "k.cubin", "--gpu", "sm_120", "-f", query])
        .exits(0)
        .json();
    assert_eq!(answer["packages"][0]["verdict"], "native");
    assert_eq!(
        answer["packages"][0]["reason"],
        "loads 2 kernels from sm_120"
    );
}

#[test]
fn code_for_the_very_processor_is_not_given_as_the_reason_that_nothing_loads() {
    for (args, reason) in [
        (
            "doctor cases/nvidia/libtwo.so --gpu sm_80 -k fill",
            "its code for sm_80 lacks the 1 kernel",
        ),
        (
            "doctor cases/nvidia/truncated.fatbin --gpu sm_90",
            "its code for sm_90 is malformed",
        ),
    ] {
        let args: Vec<_> = args.split(' ').chain(["--format", "json"]).collect();
        let answer = gpubrowse(&args).json();
        let given = answer["packages"][0]["reason"].as_str().unwrap();
        assert!(given.contains(reason), "{given}");
    }
}

#[test]
fn a_baseline_answers_a_filter_as_its_binary_does() {
    let scratch = Scratch::new();
    let zebin = fixture_arg("cases/intel/pressure.zebin");
    scratch.write("saved.json", scratch.json(&["kernels", &zebin]).bytes);
    assert!(
        !scratch
            .json(&["kernels", &zebin, "-f", "spills>0"])
            .rows()
            .is_empty()
    );
    scratch
        .run(&[
            "diff",
            "saved.json",
            &zebin,
            "-f",
            "spills>0",
            "--fail-on",
            "spills",
        ])
        .exits(0);
}
