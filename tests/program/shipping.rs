//! `runs-on`, `size` and `diff`. What differs between the two sample bundles is written in `fixtures/src/kernels.cu`.

use std::fs;

use crate::common::build::{self, Method};
use crate::common::{Run, Scratch, fixture, fixture_arg, fixture_bytes, gpubrowse};
use serde_json::{Value, json};

const GROUPINGS: [&str; 6] = ["processor", "kind", "file", "section", "template", "kernel"];

fn json_of(args: &[&str]) -> Run {
    gpubrowse(&[args, &["--format", "json"]].concat())
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn wheel(amd: &str) -> Vec<u8> {
    let amd = fixture_bytes(amd);
    let nvidia = fixture_bytes("cases/nvidia/libtwo.so");
    build::wheel(&[
        ("pkg/amd.so", &amd),
        ("pkg/nvidia.so", &nvidia),
        ("pkg/__init__.py", b"import os\n"),
    ])
}

#[test]
fn every_command_prints_every_format() {
    let commands: [&[&str]; 3] = [
        &["runs-on", "MI300X", "bundle.hipfb"],
        &["size", "bundle.hipfb"],
        &["diff", "bundle.hipfb", "bundle-next.hipfb"],
    ];
    for command in commands {
        let text = |format| {
            gpubrowse(&[command, &["--format", format]].concat())
                .exits(0)
                .stdout
        };
        assert!((1..24).contains(&text("table").lines().count()));
        assert_eq!(json_of(command).json()["schema"], 1);
        assert!(
            text("jsonl")
                .lines()
                .all(|line| serde_json::from_str::<Value>(line).is_ok_and(|item| item.is_object()))
        );
        assert_eq!(
            text("csv").lines().count(),
            text("jsonl").lines().count() + 1
        );
        assert!(text("markdown").contains("gfx942") || text("markdown").contains("gfx1030"));
    }
}

#[test]
fn a_gpu_goes_by_product_processor_or_capability() {
    let run = json_of(&["runs-on", "rtx 3090,8.9,sm_100,V100", "kernels.fatbin"]).exits(1);
    assert_eq!(run.column("verdict"), ["native", "native", "jit", "none"]);
    assert_eq!(
        each(&run.json()["containers"], "nearest"),
        [Value::Null, Value::Null, Value::Null, json!("sm_75")]
    );
    let source = gpubrowse(&["source", "kernels.fatbin"]).stdout;
    assert!(source.contains(&format!(
        ".version {}\n",
        run.column("ptx_version")[2].as_str().unwrap()
    )));
    assert!(
        gpubrowse(&["runs-on", "H1000", "kernels.fatbin"])
            .exits(2)
            .stderr
            .contains("H100")
    );
}

#[test]
fn fail_on_sets_what_a_gap_is() {
    let status = |gpu, gap| {
        gpubrowse(&["runs-on", gpu, "cases/nvidia/libtwo.so", "--fail-on", gap])
            .status
            .unwrap()
    };
    assert_eq!(
        ["none", "partial", "jit"].map(|gap| status("sm_80", gap)),
        [0, 1, 1]
    );
    assert_eq!(
        ["none", "partial", "jit"].map(|gap| status("sm_90", gap)),
        [0, 0, 1]
    );
}

#[test]
fn a_processor_can_load_and_still_lack_a_kernel() {
    let scratch = Scratch::new();
    let gfx1100 = crate::common::gfx1100();
    let gfx1030 = crate::common::gfx1030();
    let entries = [
        (build::hip_id("gfx1100"), &gfx1100[..]),
        (build::hip_id("gfx1030"), &gfx1030[..]),
    ];
    scratch.write("k.hipfb", build::bundle(&entries, 8));
    let run = scratch.json(&["runs-on", "gfx1030", "k.hipfb"]).exits(0);
    assert_eq!(
        run.json()["containers"][0]["missing_kernels"],
        json!(["crowded", "halve"])
    );
    assert!(
        scratch
            .run(&["runs-on", "gfx1030", "k.hipfb"])
            .stdout
            .contains("lacks 2 of 6 kernels: crowded, halve")
    );
    scratch
        .run(&["runs-on", "gfx1030", "k.hipfb", "--fail-on", "kernels"])
        .exits(1);
    scratch
        .run(&["runs-on", "gfx1030", "k.hipfb", "-k", "halve"])
        .exits(1);
    scratch
        .run(&["runs-on", "gfx1100", "k.hipfb", "-k", "halve"])
        .exits(0);
}

#[test]
fn a_target_filter_asks_what_would_run_without_some_code() {
    let verdict =
        |filter| json_of(&["runs-on", "H100", "kernels.fatbin", "-f", filter]).column("verdict");
    assert_eq!(
        ["", "!sm_90a", "sm_75"].map(verdict),
        [["native"], ["jit"], ["none"]]
    );
}

#[test]
fn the_other_vendor_s_file_counts_only_when_it_is_all_there_is() {
    let scratch = Scratch::new();
    scratch.write("x.whl", wheel("bundle.hipfb"));
    assert_eq!(
        scratch
            .json(&["runs-on", "MI300X,sm_86", "x.whl"])
            .exits(0)
            .files(),
        ["x.whl/pkg/amd.so", "x.whl/pkg/nvidia.so"]
    );
    assert_eq!(
        json_of(&["runs-on", "H100", "bundle.hipfb"])
            .exits(1)
            .column("verdict"),
        ["none"]
    );
    scratch
        .write("empty/a.py", "")
        .run(&["runs-on", "H100", "empty"])
        .exits(1);
}

#[test]
fn containers_for_one_gpu_each_are_told_from_a_forgotten_processor() {
    let scratch = Scratch::new();
    let is_split = |bundles: &[&[&str]]| {
        let code = crate::common::gfx1100();
        let bundle = |targets: &&[&str]| {
            build::bundle(
                &targets
                    .iter()
                    .map(|target| (build::hip_id(target), &code[..]))
                    .collect::<Vec<_>>(),
                8,
            )
        };
        scratch.write(
            "k.hipfb",
            bundles.iter().flat_map(bundle).collect::<Vec<_>>(),
        );
        scratch
            .json(&["runs-on", "gfx1100", "k.hipfb"])
            .exits(1)
            .column("split_by_gpu")
    };
    assert_eq!(is_split(&[&["gfx942"], &["gfx1030"], &["gfx1100"]]), [true]);
    assert_eq!(
        is_split(&[&["gfx942", "gfx1030", "gfx1100"], &["gfx942"]]),
        [false]
    );
}

/// Checks that the rows add up, and returns the total.
fn total(run: Run) -> Value {
    let answer = run.json();
    for measure in ["stored", "unpacked"] {
        let sum: u64 = each(&answer["rows"], measure)
            .iter()
            .map(|bytes| bytes.as_u64().unwrap())
            .sum();
        assert_eq!(sum, answer["total"][measure]);
    }
    answer["total"].clone()
}

#[test]
fn sizes_add_up_to_the_size_on_disk() {
    let scratch = Scratch::new();
    let tar = build::tar(&[
        ("a", &fixture_bytes("cases/amd/static-library.a")),
        ("b", &fixture_bytes("kernels.fatbin")),
    ]);
    scratch
        .write("x.whl", wheel("bundle.hipfb"))
        .write("x.tar.gz", build::gzip(&tar));
    let samples = [
        "bundle.hipfb",
        "cases/nvidia/concat.fatbin",
        "cases/nvidia/embedded.so",
        "cases/amd/truncated.hipfb",
    ];
    for path in samples
        .map(fixture)
        .into_iter()
        .chain(["x.whl", "x.tar.gz"].map(|name| scratch.path(name)))
    {
        let size =
            |more: &[&str]| total(json_of(&[&["size", path.to_str().unwrap()], more].concat()));
        let expected = size(&[]);
        assert_eq!(
            expected["stored"],
            fs::metadata(&path).unwrap().len(),
            "{}",
            path.display()
        );
        for by in GROUPINGS {
            assert_eq!(size(&["--by", by]), expected, "{by} of {}", path.display());
            assert_eq!(
                size(&["--by", by, "-k", "a", "--top", "1"]),
                expected,
                "{by} of {}",
                path.display()
            );
        }
    }
}

#[test]
fn entries_that_share_bytes_count_them_once() {
    let scratch = Scratch::new();
    let code = crate::common::gfx1100();
    let mut bundle = build::bundle(
        &["gfx1100", "gfx1101"].map(|target| (build::hip_id(target), &code[..])),
        8,
    );
    // The second entry's offset becomes the first's.
    let first = 32;
    let second = 32 + 24 + build::hip_id("gfx1100").len();
    bundle.copy_within(first..first + 8, second);
    let answer = scratch
        .write("k.hipfb", &bundle)
        .json(&["size", "k.hipfb", "--by", "kind"])
        .json();
    assert_eq!(answer["rows"][0]["stored"], code.len());
    assert_eq!(answer["total"]["stored"], bundle.len());
}

#[test]
fn only_a_share_of_a_stream_is_estimated() {
    let estimated =
        |input, by| json_of(&["size", input, "--by", by]).json()["rows"][0]["estimated"].clone();
    assert_eq!(estimated("bundle.hipfb", "processor"), true);
    assert_eq!(estimated("bundle.hipfb", "kind"), false);
    assert_eq!(estimated("kernels.fatbin", "processor"), false);
    assert_eq!(estimated("kernels.fatbin", "kernel"), true);
}

#[test]
fn dropping_a_twin_from_a_compressed_bundle_saves_little() {
    let scratch = Scratch::new();
    let gfx1100 = crate::common::gfx1100();
    let gfx1030 = crate::common::gfx1030();
    let entries = [
        ("gfx1030", &gfx1030),
        ("gfx1100", &gfx1100),
        ("gfx1101", &gfx1100),
    ];
    let entries = entries.map(|(target, code)| (build::hip_id(target), &code[..]));
    let packed =
        |count| build::compressed_bundle(&build::bundle(&entries[..count], 8), 3, Method::Zstd);
    scratch.write("k.hipfb", packed(3));
    for (dropped, left) in [("gfx1101", 2), ("gfx11*", 1)] {
        let said =
            scratch.json(&["size", "k.hipfb", "--drop", dropped]).json()["dropping"]["stored"]
                .as_u64()
                .unwrap();
        let saved = packed(3).len() - packed(left).len();
        assert!(
            saved.abs_diff(said as usize) < packed(3).len() / 20,
            "{said} for {saved}"
        );
    }
}

#[test]
fn a_second_copy_of_a_kernel_is_counted() {
    let scratch = Scratch::new();
    let bundle = fixture_bytes("bundle.hipfb");
    let code: u64 = json_of(&["kernels", "bundle.hipfb"])
        .column("code_bytes")
        .iter()
        .filter_map(Value::as_u64)
        .sum();
    scratch.write("twice.hipfb", [&bundle[..], &bundle[..]].concat());
    assert_eq!(
        scratch.json(&["size", "twice.hipfb"]).json()["copies"]["same_kernel"],
        code
    );
}

#[track_caller]
fn assert_no_change(run: Run) {
    let answer = run.exits(0).json();
    for list in [
        "processors_added",
        "processors_removed",
        "files_added",
        "added",
        "removed",
        "renamed",
        "changed",
    ] {
        assert_eq!(answer[list], json!([]), "{list}");
    }
    assert_ne!(answer["unchanged"], 0);
}

#[test]
fn the_next_release_differs_as_its_source_says() {
    let answer = json_of(&["diff", "bundle.hipfb", "bundle-next.hipfb"])
        .exits(0)
        .json();
    assert_eq!(
        [&answer["processors_removed"], &answer["removed"]],
        [&json!(["gfx1030"]), &json!([])]
    );
    assert_eq!(each(&answer["added"], "template"), ["nn::gelu"; 5]);
    let changed = answer["changed"].as_array().unwrap();
    assert_eq!(changed.len(), 10);
    for change in &changed[..5] {
        assert!(change["name"].as_str().unwrap().contains("attention"));
        assert_eq!(
            [
                &change["changes"]["vector_spills"]["old"],
                &change["regressions"][0]
            ],
            [&json!(0), &json!("spills")]
        );
    }
    // A pointer, `NormOptions` and a pointer; the `int` in the middle becomes a `long`.
    assert_eq!(
        changed[5]["changes"]["params"],
        json!({"old": "0:8 8:8 16:8", "new": "0:8 8:16 24:8"})
    );
}

#[test]
fn gates_trip_in_one_direction_and_allow_excuses_a_template() {
    let status = |[old, new]: [&str; 2], more: &[&str]| {
        gpubrowse(&[&["diff", old, new], more].concat())
            .status
            .unwrap()
    };
    let forth = ["bundle.hipfb", "bundle-next.hipfb"];
    let back = ["bundle-next.hipfb", "bundle.hipfb"];
    let gates = [
        "spills",
        "stack",
        "params",
        "processors",
        "kernels",
        "size=2%",
        "size=50%",
    ];
    assert_eq!(
        gates.map(|gate| status(forth, &["--fail-on", gate])),
        [1, 1, 1, 1, 0, 0, 0]
    );
    assert_eq!(
        gates.map(|gate| status(back, &["--fail-on", gate])),
        // `fir_filter` spills on gfx1030, which is gained on the way back.
        [1, 0, 1, 0, 1, 1, 0]
    );
    assert_eq!(
        status(
            forth,
            &[
                "--fail-on",
                "spills,occupancy,params",
                "--allow",
                "attention,layer_norm"
            ]
        ),
        0
    );
    assert_eq!(status(forth, &["--fail-on", "spills", "--top", "0"]), 1);
    assert_eq!(status(forth, &["--fail-on", "spill"]), 2);
    assert_eq!(status(["bundle.hipfb", "missing"], &[]), 2);
}

#[test]
fn a_filter_keeps_a_change_when_either_side_matches() {
    for old in ["bundle.hipfb", "stored/baseline-1.json"] {
        let answer = json_of(&["diff", old, "bundle-next.hipfb", "-f", "gfx942 spills>0"]).json();
        assert_eq!(answer["added"], json!([]));
        assert_eq!(answer["processors_removed"], json!([]));
        assert_eq!(each(&answer["changed"], "processor"), ["gfx942"]);
    }
}

#[test]
fn saved_output_reads_back_however_a_shell_wrote_it() {
    let scratch = Scratch::new();
    let input = fixture_arg("kernels.fatbin");
    let saved = json_of(&["kernels", "kernels.fatbin"]).stdout;
    let marked = format!("\u{feff}{}", saved.replace('\n', "\r\n"));
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let other_launch = json_of(&["kernels", "kernels.fatbin", "--block", "32"]).bytes;
    let few_columns = json_of(&[
        "kernels",
        "kernels.fatbin",
        "--columns",
        "name,kind,target,registers",
    ])
    .bytes;
    for bytes in [saved.as_bytes(), marked.as_bytes(), &utf16, &other_launch] {
        assert_no_change(
            scratch
                .write("saved", bytes)
                .json(&["diff", "saved", &input]),
        );
    }
    let without_hashes = scratch
        .write("saved", few_columns)
        .json(&["diff", "saved", &input])
        .exits(0)
        .json();
    assert_eq!(
        (&without_hashes["changed"], &without_hashes["unchanged"]),
        (&json!([]), &json!(0))
    );
    assert_ne!(without_hashes["uncompared"]["kernels"], 0);
    assert_no_change(Run::with_input(
        scratch
            .command()
            .args(["diff", &input, "-", "--format", "json"]),
        saved.as_bytes(),
    ));

    let folded = json_of(&["kernels", "kernels.fatbin", "--group", "kernel"]).stdout;
    for text in [
        &folded,
        &saved[..saved.len() / 2],
        r#"{"schema":2,"kernels":[]}"#,
        r#"{"schema":1,"objects":[]}"#,
    ] {
        assert!(
            scratch
                .write("saved", text)
                .run(&["diff", "saved", &input])
                .exits(2)
                .stderr
                .contains("cannot read saved")
        );
    }
}

/// Users keep such files in version control, so this one is never written again.
#[test]
fn a_baseline_of_schema_1_still_opens() {
    assert_no_change(json_of(&[
        "diff",
        "stored/baseline-1.json",
        "bundle.hipfb",
        "-t",
        "gfx942,gfx1030",
    ]));
}

#[test]
fn files_pair_by_relative_path() {
    let scratch = Scratch::new();
    scratch
        .write("old.whl", wheel("bundle.hipfb"))
        .write("new.whl", wheel("bundle-next.hipfb"));
    scratch.write("dir/pkg/amd.so", fixture_bytes("bundle.hipfb"));
    scratch.write("dir/pkg/nvidia.so", fixture_bytes("cases/nvidia/libtwo.so"));
    scratch.write("old.json", scratch.json(&["kernels", "old.whl"]).bytes);
    assert_no_change(scratch.json(&["diff", "old.json", "dir"]));
    let answer = scratch.json(&["diff", "old.json", "new.whl"]).json();
    assert_eq!(each(&answer["changed"], "file"), ["new.whl/pkg/amd.so"; 10]);

    // One file loses a processor that another keeps.
    scratch.write("dir/pkg/second.so", fixture_bytes("bundle.hipfb"));
    scratch.write("two.json", scratch.json(&["kernels", "dir"]).bytes);
    scratch.write("dir/pkg/amd.so", fixture_bytes("bundle-next.hipfb"));
    assert!(
        scratch
            .run(&["diff", "two.json", "dir"])
            .stdout
            .contains("gfx1030 in pkg/amd.so")
    );
}

#[test]
fn repeats_cancel_before_they_pair_and_namespaces_may_change() {
    let scratch = Scratch::new();
    let save = |file, kernels: &[(&str, u32)]| {
        let items = kernels
            .iter()
            .map(|(name, registers)| json!({"name": name, "kind": "cubin", "target": "sm_90", "registers": registers}));
        scratch.write(
            file,
            json!({"schema": 1, "kernels": items.collect::<Vec<_>>()}).to_string(),
        );
    };
    save(
        "old",
        &[
            ("k", 10),
            ("k", 20),
            ("k", 30),
            ("k", 40),
            ("_ZN2v14fillEv", 8),
        ],
    );
    save(
        "new",
        &[("k", 30), ("k", 21), ("k", 10), ("_ZN2v24fillEv", 8)],
    );
    let answer = scratch.json(&["diff", "old", "new"]).exits(0).json();
    assert_eq!(
        each(&answer["changed"], "changes"),
        [json!({"registers": {"old": 20, "new": 21}})]
    );
    assert_eq!(each(&answer["removed"], "registers"), [40]);
    assert_eq!(each(&answer["renamed"], "new"), ["_ZN2v24fillEv"]);
}

#[test]
fn another_ptx_body_is_a_change() {
    let scratch = Scratch::new();
    let old = String::from_utf8(crate::common::ptx("k")).unwrap();
    scratch
        .write("new.ptx", old.replace("ret;", "trap;"))
        .write("old.ptx", old);
    assert!(
        scratch
            .run(&["diff", "old.ptx", "new.ptx"])
            .exits(0)
            .stdout
            .contains("1 kernel with other code")
    );
}
