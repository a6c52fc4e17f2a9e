//! No gate passes what it has not looked at, and none fails over what is no concern of its.

use serde_json::{Value, json};

use crate::common::{Scratch, build, fixture_arg, fixture_bytes, gpubrowse, ptx};

fn sm_80() -> Vec<u8> {
    fixture_bytes("cases/gates/before-cuda124.cubin")
}

fn install(scratch: &Scratch, name: &str, files: &[(&str, &[u8])]) {
    let site = "env/lib/python3.11/site-packages";
    let mut record = String::new();
    for (path, bytes) in files {
        scratch.write(&format!("{site}/{path}"), bytes);
        record += &format!("{path},,\n");
    }
    scratch.write(&format!("{site}/{name}-1.0.dist-info/RECORD"), record);
}

fn save(scratch: &Scratch, args: &[&str]) {
    scratch.write(
        "saved.json",
        scratch.json(&[&["kernels"], args].concat()).exits(0).stdout,
    );
}

#[test]
fn a_gate_with_nothing_to_judge_fails_unless_that_is_allowed() {
    let scratch = Scratch::new();
    scratch.write("dist/readme.txt", "no code");
    for gate in [&["check", "dist"][..], &["doctor", "dist", "--gpu", "H100"]] {
        assert!(
            scratch
                .run(gate)
                .exits(2)
                .stderr
                .contains("--allow no-gpu-code")
        );
        scratch
            .run(&[gate, &["--allow", "no-gpu-code"]].concat())
            .exits(0);
    }
    scratch.run(&["kernels", "dist"]).exits(0);
}

#[test]
fn a_filter_that_selects_nothing_is_never_excused() {
    let cubin = "cases/gates/toolkit-spills.cubin";
    gpubrowse(&[
        "check",
        cubin,
        "--deny",
        "spills",
        "-k",
        "smoth",
        "--allow",
        "no-gpu-code",
    ])
    .exits(2);
    gpubrowse(&[
        "doctor",
        "cases/gates/before-cuda124.cubin",
        "--gpu",
        "A100",
        "-f",
        "uses=HGMA",
    ])
    .exits(2);
}

#[test]
fn ptx_is_judged_for_spills_only_by_its_machine_code() {
    let deny = ["check", "--deny", "spills"];
    let alone = gpubrowse(&[&deny[..], &["cases/gates/only-ptx.fatbin"]].concat()).exits(2);
    assert!(
        alone.stderr.contains("not compiled to machine code"),
        "{}",
        alone.stderr
    );
    gpubrowse(
        &[
            &deny[..],
            &["cases/gates/only-ptx.fatbin", "--allow", "only-ptx.fatbin"],
        ]
        .concat(),
    )
    .exits(0);
    gpubrowse(&[&deny[..], &["kernels.fatbin", "-k", "gemm_tiled"]].concat()).exits(0);
}

#[test]
fn what_a_callee_spills_and_what_addresses_prove_trip_the_gate() {
    for input in [
        "cases/gates/callee-spills.hsaco",
        "cases/facts/old-ptxas.cubin",
    ] {
        let run = gpubrowse(&["check", input, "--deny", "spills", "--format", "json"]).exits(1);
        assert_eq!(run.column("code"), ["spills"]);
    }
}

#[test]
fn a_failed_download_beside_sound_code_fails_every_gate() {
    let scratch = Scratch::new();
    scratch.write("dist/sound.cubin", sm_80());
    for (name, content) in [
        ("ops-1.0-py3-none-any.whl", ""),
        ("libk.so.1", "<html>Not found</html>"),
    ] {
        scratch.write(&format!("dist/{name}"), content);
        for gate in [
            &["check", "dist"][..],
            &["doctor", "dist", "--gpu", "A100"],
            &["runs-on", "A100", "dist"],
            &["diff", "dist", "dist", "--fail-on", "kernels"],
        ] {
            assert!(scratch.run(gate).exits(2).stderr.contains(name));
            scratch.run(&[gate, &["--allow", name]].concat()).exits(0);
        }
        std::fs::remove_file(scratch.path(&format!("dist/{name}"))).unwrap();
    }
}

#[test]
fn a_pointer_to_a_picture_in_a_checkout_is_no_concern() {
    let scratch = Scratch::new();
    scratch.write("dist/sound.cubin", sm_80());
    scratch.write(
        "dist/logo.png",
        fixture_bytes("cases/gates/lfs-beside/libk.so"),
    );
    assert!(
        scratch
            .run(&["check", "dist"])
            .exits(0)
            .stderr
            .contains("logo.png")
    );
}

#[test]
fn test_data_in_an_environment_fails_nothing_but_a_cut_library_does() {
    let scratch = Scratch::new();
    let lzma = b"\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff\0";
    install(
        &scratch,
        "ops",
        &[
            ("ops/k.cubin", &sm_80()),
            ("ops/tests/cut.zip", b"PK\x03\x04"),
            ("ops/tests/empty.tar.gz", b""),
            ("ops/sample.lzma", lzma),
        ],
    );
    for gate in [&["check", "env"][..], &["doctor", "env", "--gpu", "A100"]] {
        let run = scratch.run(gate).exits(0);
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    }
    install(
        &scratch,
        "cut",
        &[(
            "cut/libk.so",
            &fixture_bytes("cases/nvidia/libtwo.so")[..4000],
        )],
    );
    scratch.run(&["check", "env"]).exits(1);
}

#[test]
fn a_wheel_that_is_corrupt_in_its_test_data_is_corrupt() {
    let scratch = Scratch::new();
    let members: [(&str, &[u8]); 3] = [
        ("a-1.dist-info/WHEEL", b""),
        ("a/k.cubin", &sm_80()),
        ("a/tests/x.zip", b"PK\x03\x04 marker"),
    ];
    let mut wheel = build::zip(&members, zip::CompressionMethod::STORE);
    scratch
        .write("a.whl", &wheel)
        .run(&["check", "a.whl"])
        .exits(0);
    let at = wheel
        .windows(6)
        .position(|bytes| bytes == b"marker")
        .unwrap();
    wheel[at] ^= 1;
    scratch
        .write("a.whl", &wheel)
        .run(&["check", "a.whl"])
        .exits(1);
}

#[test]
fn a_baseline_knows_its_size_on_disk() {
    let scratch = Scratch::new();
    scratch.write("dist/k.cubin", sm_80());
    save(&scratch, &["dist"]);
    let gate = ["diff", "saved.json", "dist", "--fail-on", "size=5%"];
    scratch.run(&gate).exits(0);
    scratch
        .write("dist/weights.bin", [b'x'; 50_000])
        .run(&gate)
        .exits(1);
}

#[test]
fn a_baseline_for_another_launch_or_from_a_release_that_knew_less_shows_no_regression() {
    let scratch = Scratch::new();
    let cache = fixture_arg("cases/triton/matmul-cache");
    let gate = ["diff", "saved.json", &cache, "--fail-on", "occupancy"];
    save(
        &scratch,
        &[&cache, "--dynamic-shared", "0", "--block", "64"],
    );
    scratch.run(&gate).exits(0);
    let mut kernels = scratch
        .json(&["kernels", &cache, "--dynamic-shared", "0"])
        .rows();
    for kernel in kernels.iter_mut().filter_map(Value::as_object_mut) {
        kernel.remove("dynamic_shared_bytes");
        kernel.remove("config");
    }
    scratch.write(
        "saved.json",
        json!({"schema": 1, "kernels": kernels}).to_string(),
    );
    scratch.run(&gate).exits(0);
}

#[test]
fn a_baseline_for_another_launch_still_shows_a_real_regression() {
    let scratch = Scratch::new();
    save(&scratch, &[&fixture_arg("bundle.hipfb"), "--block", "64"]);
    scratch
        .run(&[
            "diff",
            "saved.json",
            &fixture_arg("bundle-next.hipfb"),
            "--fail-on",
            "occupancy",
        ])
        .exits(1);
}

#[test]
fn the_baselines_of_both_releases_open_whole_and_trip_nothing() {
    let gates = "spills,occupancy,stack,params,kernels,processors";
    for (saved, binary, filter) in [
        ("stored/baseline-1.json", "bundle.hipfb", "gfx942,gfx1030"),
        // That release put these two images together wrongly.
        (
            "stored/baseline-1-facts.json.gz",
            "cases/facts",
            "!file~through-link !file~two-platforms",
        ),
    ] {
        let diff = gpubrowse(&[
            "diff",
            saved,
            binary,
            "-f",
            filter,
            "--fail-on",
            gates,
            "--allow",
            "main",
            "--format",
            "json",
        ])
        .exits(0)
        .json();
        assert_eq!(diff["removed"], json!([]), "{saved}");
        let itself = gpubrowse(&["diff", saved, saved, "-f", filter, "--format", "json"])
            .exits(0)
            .json();
        let compared =
            diff["unchanged"].as_u64().unwrap() + diff["changed"].as_array().unwrap().len() as u64;
        assert_eq!(json!(compared), itself["unchanged"], "{saved}");
    }
    let answer = gpubrowse(&["diff", "stored/baseline-1-facts.json.gz", "cases/facts"]).stdout;
    assert!(answer.contains("may not have read"), "{answer}");
}

#[test]
fn a_processor_is_lost_with_its_file_or_its_machine_code() {
    let scratch = Scratch::new();
    let gate = ["diff", "old", "new", "--fail-on", "processors"];
    scratch
        .write("old/a.ptx", ptx("a"))
        .write("old/b.ptx", ptx("b"))
        .write("new/a.ptx", ptx("a"));
    assert!(
        scratch
            .run(&gate)
            .exits(1)
            .stdout
            .contains("sm_80 in b.ptx")
    );
    scratch
        .write("new/libb.0a1b2c3d.so", ptx("b"))
        .run(&gate)
        .exits(0);
    let run = gpubrowse(&[
        "diff",
        "cases/gates/before-native.fatbin",
        "cases/gates/only-ptx.fatbin",
        "--fail-on",
        "processors",
    ]);
    assert!(run.exits(1).stdout.contains("machine code"));
}

#[test]
fn a_library_pairs_across_the_hashes_in_its_name() {
    let scratch = Scratch::new();
    scratch
        .write("old/libjpeg.0a1b2c3d.so.12", ptx("a"))
        .write("new/libjpeg.99ffee11.so.12", ptx("b"));
    scratch
        .write("old/k.ptx", ptx("k"))
        .write("new/k.ptx", ptx("k"));
    assert_eq!(
        scratch.json(&["diff", "old", "new"]).json()["files_added"],
        json!([])
    );
}

#[test]
fn a_newer_driver_and_a_new_library_each_have_a_gate() {
    let scratch = Scratch::new();
    scratch.write("old/k.cubin", sm_80());
    scratch.write(
        "new/k.cubin",
        fixture_bytes("cases/gates/toolkit-spills.cubin"),
    );
    save(&scratch, &["old"]);
    for old in ["old", "saved.json"] {
        let run = scratch
            .run(&["diff", old, "new", "--fail-on", "driver"])
            .exits(1);
        assert!(
            run.stdout.contains("driver 580, where driver 525 did"),
            "{}",
            run.stdout
        );
        scratch
            .run(&["diff", old, "new", "--fail-on", "libraries"])
            .exits(0);
    }
    scratch
        .run(&["diff", "new", "old", "--fail-on", "driver"])
        .exits(0);
    let site = "cases/stack/link-library/lib/python3.11/site-packages";
    scratch.write(
        "new/_C.so",
        fixture_bytes(&format!("{site}/ext/_C.abi3.so")),
    );
    let gate = ["diff", "saved.json", "new", "--fail-on", "libraries"];
    assert!(
        scratch
            .run(&gate)
            .exits(1)
            .stdout
            .contains("libgpurt.so.12")
    );
    scratch
        .run(&[&gate[..], &["--allow", "libgpurt*"]].concat())
        .exits(0);
    gpubrowse(&[
        "diff",
        "stored/baseline-1.json",
        "bundle.hipfb",
        "--fail-on",
        "driver",
    ])
    .exits(2);
}

#[test]
fn named_files_of_an_environment_each_get_their_package() {
    let scratch = Scratch::new();
    let mut args = vec!["objects".to_owned()];
    for name in ["p1", "p10", "p2"] {
        install(&scratch, name, &[(&format!("{name}/k.cubin"), &sm_80())]);
        args.push(format!("env/lib/python3.11/site-packages/{name}/k.cubin"));
    }
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    assert_eq!(scratch.json(&args).column("package"), ["p1", "p10", "p2"]);
}

#[test]
fn inductors_pickles_are_searched() {
    let scratch = Scratch::new();
    let cubin = sm_80();
    let length = (cubin.len() as u32).to_le_bytes();
    let pickle = [
        b"\x80\x04\x8c\x1btorch._inductor.output_code\x94B",
        &length[..],
        &cubin,
        b"\x94.",
    ];
    scratch.write("cache/fxgraph/ab/entry", pickle.concat());
    assert_eq!(
        scratch.json(&["objects", "cache"]).column("processor"),
        ["sm_80"]
    );
}

#[test]
fn a_database_is_read_inside_a_wheel_and_leaves_no_file_beside_itself() {
    let scratch = Scratch::new();
    let database = fixture_bytes("cases/facts/miopen-cache.ukdb");
    scratch
        .write("in/a b#%.ukdb", &database)
        .write("in/a.whl", build::wheel(&[("db/gfx1030.kdb", &database)]));
    assert_eq!(
        scratch.json(&["kernels", "in"]).exits(0).column("name"),
        ["product", "product"]
    );
    assert_eq!(scratch.list("in").len(), 2);
    scratch
        .write("cut.ukdb", &database[..database.len() / 2])
        .run(&["check", "cut.ukdb"])
        .exits(1);
}

#[test]
fn an_rpm_whose_payload_fails_its_digest_is_malformed() {
    let scratch = Scratch::new();
    let mut package = crate::common::fixture_bytes("cases/packages/ops.rpm");
    scratch
        .write("sound.rpm", &package)
        .run(&["check", "sound.rpm"])
        .exits(0);
    *package.last_mut().unwrap() ^= 1;
    let run = scratch
        .write("spoilt.rpm", &package)
        .run(&["check", "spoilt.rpm"]);
    assert_ne!(run.status, Some(0), "{}", run.stdout);
}
