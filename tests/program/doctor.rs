//! `doctor`, and the answers that lead with packages. Drivers are from NVIDIA's compatibility and PTX manuals.

use crate::common::build::{Method, fatbin, library, wheel};
use crate::common::{Run, Scratch, fixture_arg, fixture_bytes, gfx1030, gpubrowse, ptx, sm_120};
use serde_json::{Value, json};

/// For each row, the verdict or the cause of `none`.
pub(crate) fn verdicts(run: &Run) -> Vec<Value> {
    let rows = run.json()["packages"].as_array().unwrap().clone();
    rows.iter()
        .map(|row| {
            if row["cause"].is_null() {
                row["verdict"].clone()
            } else {
                row["cause"].clone()
            }
        })
        .collect()
}

fn module(version: &str, sm: u32, kernels: &[&str]) -> Vec<u8> {
    let entries: String = kernels
        .iter()
        .map(|name| format!(".entry {name}() {{ ret; }}\n"))
        .collect();
    format!(".version {version}\n.target sm_{sm}a\n.address_size 64\n{entries}").into_bytes()
}

#[cfg(unix)]
pub(crate) fn install(scratch: &Scratch, name: &str, file: &str, bytes: &[u8]) {
    scratch.write(&format!("env/lib/site-packages/{name}/{file}"), bytes);
    scratch.write(
        &format!("env/lib/site-packages/{name}-1.0.dist-info/RECORD"),
        format!("{name}/{file},,\n"),
    );
}

#[test]
fn each_cause_is_told_apart() {
    let ask = |flags: &[&str]| {
        gpubrowse(&[&["doctor", "kernels.fatbin", "--format", "json"], flags].concat())
    };
    let all = ask(&["--gpu", "RTX 4090,B200,V100,MI300X"]).exits(1);
    assert_eq!(verdicts(&all), ["native", "jit", "processor", "vendor"]);
    let rows = &all.json()["packages"];
    // CUDA 13.2 built it, with PTX 9.2.
    assert_eq!(
        [0, 1, 2].map(|row| rows[row]["needs_driver"].clone()),
        [json!(580), json!(595), Value::Null]
    );
    assert!(
        rows[2]["remedy"]
            .as_str()
            .unwrap()
            .contains("TORCH_CUDA_ARCH_LIST=7.0")
    );

    assert_eq!(
        verdicts(&ask(&["--gpu", "A100,B200", "--driver", "580.65.06"]).exits(1)),
        ["native", "driver"]
    );
    let old = ask(&["--gpu", "A100", "--driver", "570.86.10"])
        .exits(1)
        .json();
    assert_eq!(
        (&old["driver"], &old["packages"][0]["needs_driver"]),
        (&json!("570.86.10"), &json!(580))
    );
    ask(&["--gpu", "V100", "--allow", "kernels.fatbin"]).exits(0);
    ask(&["--gpu", "A100", "--driver", "new"]).exits(2);
}

#[test]
fn a_product_implies_its_cpu() {
    let ask = |flags: &[&str]| {
        verdicts(&gpubrowse(
            &[
                &["doctor", "cases/nvidia/libtwo.so", "--format", "json"],
                flags,
            ]
            .concat(),
        ))
    };
    assert_eq!(
        ask(&["--gpu", "RTX 3090,Jetson Orin,DGX Spark"]),
        ["native", "host", "host"]
    );
    assert_eq!(ask(&["--gpu", "RTX 3090", "--host", "aarch64"]), ["host"]);
}

#[test]
fn a_package_is_judged_by_the_kernels_that_it_builds_for_most_generations() {
    let scratch = Scratch::new();
    let common = ["a", "b", "c", "d"];
    let modules = [
        (90, module("8.0", 90, &common)),
        (100, module("8.6", 100, &common)),
        (120, module("8.7", 120, &["a"])),
    ];
    let files: Vec<_> = modules
        .iter()
        .map(|(sm, text)| (format!("p/{sm}.ptx"), text))
        .collect();
    let extra = module("8.6", 100, &["only_blackwell"]);
    let mut members: Vec<(&str, &[u8])> = files
        .iter()
        .map(|(name, text)| (name.as_str(), &text[..]))
        .collect();
    members.extend([("p/extra.ptx", &extra[..]), ("p-2.0.dist-info/WHEEL", b"")]);
    scratch.write("p.whl", wheel(&members));

    let run = scratch
        .json(&["doctor", "p.whl", "--gpu", "H100,B200,RTX 5090"])
        .exits(1);
    assert_eq!(verdicts(&run), ["jit", "jit", "processor"]);
    let hopper = &run.json()["packages"][0];
    assert_eq!(
        (&hopper["package"], &hopper["version"]),
        (&json!("p"), &json!("2.0"))
    );
    assert_eq!(
        (&hopper["missing_kernels"], &hopper["needs_driver"]),
        (&json!(["only_blackwell"]), &json!(525))
    );
    // The strict gate fails there, and says where to turn.
    assert!(
        scratch
            .run(&["runs-on", "H100", "p.whl"])
            .exits(1)
            .stdout
            .contains("gpubrowse doctor")
    );
    scratch
        .run(&["runs-on", "H100", "p.whl", "--allow", "100.ptx,120.ptx"])
        .exits(1);
    scratch
        .run(&[
            "runs-on",
            "H100",
            "p.whl",
            "--allow",
            "1*.ptx,only_blackwell",
        ])
        .exits(0);
}

#[test]
fn kernels_that_are_tuned_for_a_processor_stand_in_for_general_ones() {
    let scratch = Scratch::new();
    for sm in [89, 90, 100] {
        scratch.write(
            &format!("p/{sm}.ptx"),
            module("8.6", sm, &["saxpy", "b", "c", "d"]),
        );
    }
    // Of those, the sm_120 cubin has saxpy alone, and one kernel of its own.
    scratch.write("p/120.cubin", sm_120());
    assert_eq!(
        verdicts(&scratch.json(&["doctor", "p", "--gpu", "sm_120,sm_121"])),
        ["native", "processor"]
    );
}

#[test]
fn one_wheel_does_not_cover_for_another_of_its_version() {
    let scratch = Scratch::new();
    for (name, code) in [("dist/a.whl", ptx("k")), ("dist/b.whl", sm_120())] {
        scratch.write(
            name,
            wheel(&[("p/code", &code), ("p-1.0.dist-info/WHEEL", b"")]),
        );
    }
    assert_eq!(
        verdicts(&scratch.json(&["doctor", "dist", "--gpu", "H100"]).exits(1)),
        ["jit", "processor"]
    );
}

#[test]
fn code_that_the_verdict_does_not_need_is_left_packed() {
    let scratch = Scratch::new();
    let damaged = &fixture_bytes("cases/nvidia/sm90a.cubin")[..600];
    let other_vendor = fatbin(&[(120, &sm_120(), Method::Zstd), (90, damaged, Method::Zstd)]);
    scratch
        .write("p/cuda.so", library(&[(".nv_fatbin", 1, &other_vendor)]))
        .write("p/rocm.hsaco", gfx1030());
    scratch.run(&["targets", "p"]).exits(3);
    scratch.run(&["doctor", "p", "--gpu", "gfx1030"]).exits(0);
}

#[test]
fn an_emptied_fatbin_fails() {
    let scratch = Scratch::new();
    scratch.write("lib.so", library(&[(".nv_fatbin", 1, &fatbin(&[]))]));
    assert_eq!(
        verdicts(
            &scratch
                .json(&["doctor", "lib.so", "--gpu", "H100"])
                .exits(1)
        ),
        ["processor"]
    );
}

#[cfg(unix)]
pub(crate) mod detection {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::common::metal;

    pub(crate) fn stand_in(scratch: &Scratch, program: &str, script: &str) {
        let name = format!("bin/{program}");
        scratch.write(&name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(scratch.path(&name), std::fs::Permissions::from_mode(0o755))
            .unwrap();
    }

    pub(crate) fn doctor(
        scratch: &Scratch,
        nvidia_smi: Option<&str>,
        variables: &[(&str, &str)],
        flags: &[&str],
    ) -> Run {
        if let Some(script) = nvidia_smi {
            stand_in(scratch, "nvidia-smi", script);
        }
        let mut command = scratch.command();
        command
            .env_clear()
            .env("PATH", scratch.path("bin"))
            .env("GPUBROWSE_SYSFS", "sys")
            .env("VIRTUAL_ENV", "env");
        Run::of(
            command
                .envs(variables.iter().copied())
                .arg("doctor")
                .args(flags),
        )
    }

    #[test]
    fn a_sound_environment_fits_one_screen_and_each_failing_package_has_a_row() {
        let scratch = Scratch::new();
        for index in 0..30 {
            install(
                &scratch,
                &format!("p{index}"),
                "k.fatbin",
                &fixture_bytes("kernels.fatbin"),
            );
        }
        let smi =
            |driver| format!("for i in 0 1; do echo 'NVIDIA H100 80GB HBM3, 9.0, {driver}'; done");
        let good = doctor(&scratch, Some(&smi("595.45.04")), &[], &[]).exits(0);
        let old = doctor(&scratch, Some(&smi("570.86.10")), &[], &[]).exits(1);
        assert!(old.stdout.contains("Install driver 580"), "{}", old.stdout);
        assert!(good.stdout.lines().count() <= 24, "{}", good.stdout);
        assert!(
            (0..30).all(|index| old.stdout.contains(&format!("p{index} 1.0"))),
            "{}",
            old.stdout
        );
        assert_eq!(
            verdicts(&doctor(&scratch, None, &[], &["--format", "json"])),
            ["driver"; 30]
        );
    }

    #[test]
    fn a_missing_failing_or_hanging_nvidia_smi_is_named() {
        let scratch = Scratch::new();
        install(&scratch, "p", "k.cubin", &sm_120());
        for (script, said) in [
            (None, "--gpu H100"),
            (
                Some("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"),
                "version mismatch",
            ),
            (Some("echo nonsense"), "names no GPU: nonsense"),
            (Some("exec /bin/sleep 60"), "did not answer"),
        ] {
            let limit = if said == "did not answer" {
                "0.2"
            } else {
                "60"
            };
            let run = doctor(&scratch, script, &[], &["--time-limit", limit]).exits(2);
            assert!(run.stderr.contains(said), "{}", run.stderr);
        }
    }

    #[test]
    fn amd_gpus_come_from_the_kernel_drivers_topology() {
        let scratch = Scratch::new();
        install(&scratch, "rocm", "k.hsaco", &gfx1030());
        install(&scratch, "cuda", "k.cubin", &sm_120());
        let nodes = "sys/class/kfd/kfd/topology/nodes";
        scratch.write(
            &format!("{nodes}/0/properties"),
            "cpu_cores_count 16\ngfx_target_version 0\n",
        );
        scratch.write(
            &format!("{nodes}/1/properties"),
            "simd_count 80\ngfx_target_version 100301\n",
        );

        let run = doctor(&scratch, None, &[], &["--format", "json"]).exits(1);
        assert_eq!(verdicts(&run), ["vendor", "processor"]);
        assert!(
            run.json()["packages"][1]["remedy"]
                .as_str()
                .unwrap()
                .contains("HSA_OVERRIDE_GFX_VERSION=10.3.0")
        );
        let posing = [("HSA_OVERRIDE_GFX_VERSION", "10.3.0")];
        assert_eq!(
            verdicts(
                &doctor(
                    &scratch,
                    None,
                    &posing,
                    &["--format", "json", "--allow", "cuda"]
                )
                .exits(0)
            ),
            ["vendor", "native"]
        );
        assert!(
            doctor(&scratch, None, &[("HSA_OVERRIDE_GFX_VERSION", "rdna")], &[])
                .exits(2)
                .stderr
                .contains("`rdna`")
        );
    }

    #[test]
    fn an_intel_card_goes_before_the_gpu_in_the_cpu() {
        let scratch = Scratch::new();
        install(
            &scratch,
            "xpu",
            "k.spv",
            &fixture_bytes("cases/intel/kernels.spv"),
        );
        let found = |card: &str, device: &str| {
            let folder = format!("sys/class/drm/{card}/device");
            scratch
                .write(&format!("{folder}/vendor"), "0x8086\n")
                .write(&format!("{folder}/device"), device);
            let rows = doctor(&scratch, None, &[], &["--format", "json"])
                .exits(0)
                .json()["packages"]
                .clone();
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| row["gpu"].clone())
                .collect::<Vec<_>>()
        };
        // In pci.ids, these are Meteor Lake-P and the Arc B580.
        assert_eq!(found("card0", "0x7d55\n"), ["mtl-h"]);
        assert_eq!(found("card1", "0xe20b\n"), ["bmg-g21"]);
    }

    #[test]
    fn a_mac_is_asked_for_its_chip_and_its_system() {
        let scratch = Scratch::new();
        install(
            &scratch,
            "p",
            "k.metallib",
            &metal::library(15, &[("k", metal::KERNEL, metal::AIR)], true),
        );
        stand_in(&scratch, "sysctl", "echo 'Apple M2 Pro'");
        for (version, status, verdict) in [("26.0.1", 0, "jit"), ("14.7", 1, "host")] {
            stand_in(&scratch, "sw_vers", &format!("echo {version}"));
            assert_eq!(
                verdicts(&doctor(&scratch, None, &[], &["--format", "json"]).exits(status)),
                [verdict]
            );
        }
    }

    #[test]
    fn a_conda_base_is_read_without_its_other_environments() {
        let scratch = Scratch::new();
        scratch
            .write("conda/lib/k.hsaco", gfx1030())
            .write("conda/envs/other/k.cubin", sm_120());
        let variables = [("VIRTUAL_ENV", ""), ("CONDA_PREFIX", "conda")];
        assert_eq!(
            verdicts(&doctor(
                &scratch,
                None,
                &variables,
                &["--gpu", "H100,gfx1030", "--format", "json"]
            )),
            ["vendor", "native"]
        );
    }
}

#[test]
fn summaries_of_many_files_fit_a_screen() {
    let gpus = "T4,A100,RTX 4090,H100,B200,RTX 5090,V100,MI300X,RX 7900,RX 9070";
    let cases = fixture_arg("cases");
    for command in [&["targets", &cases][..], &["runs-on", gpus, &cases]] {
        let text = gpubrowse(command).stdout;
        assert!((5..=45).contains(&text.lines().count()), "{text}");
        assert!(
            text.lines().all(|line| line.chars().count() <= 100),
            "{text}"
        );
    }
}

#[test]
fn size_says_what_a_step_saves_and_what_it_costs() {
    let answer = gpubrowse(&[
        "size",
        "kernels.fatbin",
        "--drop",
        "sm_75",
        "--format",
        "json",
    ])
    .json();
    assert_eq!(
        answer["dropping"]["losses"],
        json!([{"gpus": ["T4"], "kernels": 13, "text": "T4 would lose every kernel"}])
    );
    let ptx = gpubrowse(&[
        "kernels",
        "kernels.fatbin",
        "-f",
        "kind=ptx",
        "--top",
        "1",
        "--columns",
        "stored_size",
        "--format",
        "json",
    ]);
    assert_eq!(
        (&answer["advice"][0]["kind"], &answer["advice"][0]["stored"]),
        (&json!("ptx"), &ptx.column("stored_size")[0])
    );

    let scratch = Scratch::new();
    scratch
        .write("p/plain.fatbin", fatbin(&[(120, &sm_120(), Method::None)]))
        .write("p/weights.bin", vec![7; 1 << 20]);
    assert!(
        scratch
            .run(&["size", "p"])
            .stdout
            .contains("without GPU code: weights.bin (1 M)")
    );
    let saved = scratch.json(&["size", "p/plain.fatbin"]).json()["advice"][0]["stored"]
        .as_u64()
        .unwrap();
    let packed = zstd::encode_all(&sm_120()[..], 3).unwrap().len();
    assert!(
        saved.abs_diff((sm_120().len() - packed) as u64) < 100,
        "{saved}"
    );
}
