//! `doctor` on stand-in machines and environments. The variables' meanings are from the runtimes' sources.

use std::fs;

use crate::common::{Run, Scratch, fixture_bytes, gfx1100, ptx, sm_120};
use crate::doctor::detection::doctor;
use crate::doctor::{install, verdicts};

const JSON: [&str; 2] = ["--format", "json"];

fn with_amd_nodes(versions: &[u32]) -> Scratch {
    let scratch = Scratch::new();
    for (node, version) in [0].iter().chain(versions).enumerate() {
        scratch.write(
            &format!("sys/class/kfd/kfd/topology/nodes/{node}/properties"),
            format!("gfx_target_version {version}\nunique_id {node}\n"),
        );
    }
    scratch
}

fn sm_80() -> Vec<u8> {
    fixture_bytes("cases/gates/before-cuda124.cubin")
}

#[test]
fn the_gpu_in_a_ryzen_does_not_count_beside_nvidias_card() {
    let scratch = with_amd_nodes(&[100_306]);
    install(&scratch, "p", "k.cubin", &sm_80());
    let run = doctor(
        &scratch,
        Some("echo 'NVIDIA GeForce RTX 4090, 8.9, 580.95.05'"),
        &[],
        &[],
    )
    .exits(0);
    assert!(run.stdout.contains("gfx1036"), "{}", run.stdout);
}

#[test]
fn hidden_gpus_do_not_count() {
    let scratch = with_amd_nodes(&[110_000, 100_300]);
    install(&scratch, "p", "k.hsaco", &gfx1100());
    doctor(&scratch, None, &[], &[]).exits(1);
    for hiding in [
        ("HIP_VISIBLE_DEVICES", "0"),
        ("CUDA_VISIBLE_DEVICES", "0"),
        ("ROCR_VISIBLE_DEVICES", "GPU-0000000000000001"),
    ] {
        doctor(&scratch, None, &[hiding], &[]).exits(0);
    }
    doctor(
        &scratch,
        None,
        &[
            ("ROCR_VISIBLE_DEVICES", "1,0"),
            ("HIP_VISIBLE_DEVICES", "1"),
        ],
        &[],
    )
    .exits(0);

    let scratch = Scratch::new();
    install(&scratch, "p", "k.cubin", &sm_80());
    let smi = "echo 'NVIDIA A100-PCIE-40GB, 8.0, 580.95.05'; echo 'Quadro P400, 6.1, 580.95.05'";
    doctor(&scratch, Some(smi), &[], &[]).exits(1);
    doctor(&scratch, None, &[("CUDA_VISIBLE_DEVICES", "0")], &[]).exits(0);
    let none = doctor(&scratch, None, &[("CUDA_VISIBLE_DEVICES", "")], &[]).exits(2);
    assert!(
        none.stderr.contains("CUDA_VISIBLE_DEVICES hides"),
        "{}",
        none.stderr
    );
}

#[test]
fn one_node_can_be_overridden() {
    let scratch = with_amd_nodes(&[110_002]);
    install(&scratch, "p", "k.hsaco", &gfx1100());
    doctor(
        &scratch,
        None,
        &[
            ("HSA_OVERRIDE_GFX_VERSION_1", "11.0.0"),
            ("HSA_OVERRIDE_GFX_VERSION", "10.3.0"),
        ],
        &[],
    )
    .exits(0);
}

#[test]
fn old_drivers_and_jetsons_tell_less() {
    let scratch = Scratch::new();
    install(&scratch, "p", "k.cubin", &sm_80());
    let smi = "case \"$*\" in *compute_cap*) echo 'Field \"compute_cap\" is not a valid field to query.'; exit 2;; esac\n\
               echo 'NVIDIA A100-SXM4-40GB, 470.182.03'";
    assert!(
        doctor(&scratch, Some(smi), &[], &[])
            .exits(1)
            .stdout
            .contains("525")
    );

    let scratch = Scratch::new();
    install(
        &scratch,
        "p",
        "k.ptx",
        &fixture_bytes("cases/stack/orin.ptx"),
    );
    for driver in ["540.4.0", "N/A"] {
        doctor(
            &scratch,
            Some(&format!("echo 'Orin (nvgpu), 8.7, {driver}'")),
            &[],
            &[],
        )
        .exits(0);
    }
}

/// Installs a package with one file into a site, as pip would.
fn package(scratch: &Scratch, site: &str, name: &str, file: &str, bytes: &[u8]) {
    scratch.write(&format!("{site}/{file}"), bytes);
    scratch.write(
        &format!("{site}/{name}.dist-info/RECORD"),
        format!("{file},,\n"),
    );
}

const SITE: &str = "env/lib/python3.11/site-packages";

#[test]
fn an_editable_install_is_followed() {
    let scratch = Scratch::new();
    scratch
        .write("project/mine/k.cubin", sm_120())
        .write("project/build/old.cubin", sm_80());
    let line = format!("{}\n", scratch.path("project").display());
    package(
        &scratch,
        SITE,
        "mine-1.0",
        "__editable__.mine-1.0.pth",
        line.as_bytes(),
    );
    let run = doctor(&scratch, None, &[], &["--gpu", "A100", "--format", "json"]).exits(1);
    assert_eq!(run.json()["packages"][0]["package"], "mine");
}

#[test]
fn a_copy_that_python_never_imports_does_not_count() {
    let scratch = Scratch::new();
    let user_site = "home/.local/lib/python3.11/site-packages";
    scratch
        .write("env/pyvenv.cfg", "include-system-site-packages = true\n")
        .write(&format!("{SITE}/ops/__init__.py"), "");
    package(&scratch, SITE, "ops-2.0", "ops/k.cubin", &sm_80());
    package(&scratch, user_site, "ops-1.0", "ops/k.cubin", &sm_120());
    package(&scratch, user_site, "more-1.0", "more/k.ptx", &ptx("k"));
    let run = doctor(
        &scratch,
        None,
        &[("HOME", "home")],
        &[&["--gpu", "A100"][..], &JSON].concat(),
    )
    .exits(0);
    assert_eq!(verdicts(&run), ["native", "jit"]);
}

#[test]
fn the_environment_that_holds_the_program_need_not_be_active() {
    let scratch = Scratch::new();
    scratch
        .write("env/pyvenv.cfg", "")
        .write("env/bin/python", "");
    package(&scratch, SITE, "ops-1.0", "ops/k.cubin", &sm_120());
    // Another process copies it, so that no thread of this one has it open for writing when it is run.
    scratch.tool(
        "cp".as_ref(),
        &[env!("CARGO_BIN_EXE_gpubrowse"), "env/bin/gpubrowse"],
    );
    let program = fs::canonicalize(scratch.path("env/bin/gpubrowse")).unwrap();
    Run::of(
        std::process::Command::new(program)
            .env_clear()
            .args(["doctor", "--gpu", "A100"]),
    )
    .exits(1);
}

#[test]
fn a_build_for_the_cpu_fails_unless_it_only_came_along() {
    let scratch = Scratch::new();
    let ask = |gpu: &str| scratch.json(&["doctor", "env", "--gpu", gpu]);
    package(
        &scratch,
        SITE,
        "onnxruntime-1.20.0",
        "onnxruntime/__init__.py",
        b"",
    );
    assert_eq!(verdicts(&ask("H100").exits(1)), ["cpu-build"]);
    package(&scratch, SITE, "ops-1.0", "ops/k.ptx", &ptx("k"));
    assert_eq!(verdicts(&ask("H100").exits(0)), ["jit"]);
    package(
        &scratch,
        SITE,
        "torch-2.16.0+cpu",
        "torch/version.py",
        b"cuda: Optional[str] = None\nhip = None\n",
    );
    assert_eq!(verdicts(&ask("H100").exits(1)), ["jit", "cpu-build"]);
    assert_eq!(verdicts(&ask("Apple M2")), ["vendor"]);
}

#[test]
fn no_gpu_is_dropped_from_the_table() {
    let gpus = ["T4", "A100", "L4", "H100", "B200", "RTX 5090"];
    let scratch = Scratch::new();
    for sm in ["75", "80", "89", "90", "90a", "100", "100a", "120", "120a"] {
        let module = format!(".version 8.7\n.target sm_{sm}\n.entry k() {{ ret; }}\n");
        package(
            &scratch,
            SITE,
            &format!("a_package_with_a_long_name_{sm}-1.0"),
            &format!("p{sm}/k.ptx"),
            module.as_bytes(),
        );
    }
    let answer = scratch
        .run(&["doctor", "env", "--gpu", &gpus.join(",")])
        .exits(1)
        .stdout;
    let headings: String = answer
        .lines()
        .filter(|line| line.starts_with("package "))
        .collect();
    assert!(gpus.iter().all(|gpu| headings.contains(gpu)), "{answer}");
}

#[test]
fn an_add_on_without_kernels_for_the_gpu_fails_only_alone() {
    let scratch = Scratch::new();
    install(&scratch, "torchao", "k.cubin", &sm_120());
    scratch.run(&["doctor", "env", "--gpu", "A100"]).exits(1);
    install(&scratch, "framework", "k.cubin", &sm_80());
    scratch.run(&["doctor", "env", "--gpu", "A100"]).exits(0);
}

#[test]
fn a_helper_that_all_gpus_get_is_not_the_package() {
    let scratch = Scratch::new();
    for sm in [80, 90] {
        let count = if sm == 90 { 14 } else { 1 };
        let kernels: String = (0..count)
            .map(|index| format!(".entry k{index}() {{ ret; }}\n"))
            .collect();
        scratch.write(
            &format!("p/{sm}.ptx"),
            format!(".version 8.0\n.target sm_{sm}\n{kernels}"),
        );
    }
    assert_eq!(
        verdicts(&scratch.json(&["doctor", "p", "--gpu", "A100,H100"])),
        ["processor", "jit"]
    );
}

#[test]
fn a_package_that_compiles_its_own_kernels_is_not_judged_by_a_stray_cubin() {
    let scratch = Scratch::new();
    scratch.write(&format!("{SITE}/p/k.cubin"), sm_120()).write(
        &format!("{SITE}/p-1.0.dist-info/RECORD"),
        "p/k.cubin,,\np/a.cu,,\np/b.cu,,\n",
    );
    assert_eq!(
        verdicts(&scratch.json(&["doctor", "env", "--gpu", "H100"]).exits(0)),
        ["jit"]
    );
}

#[test]
fn an_add_on_that_lacks_the_gpu_fails_only_by_itself() {
    let scratch = Scratch::new();
    package(
        &scratch,
        SITE,
        "nvidia_cusparselt_cu13-0.8",
        "lt/k.cubin",
        &sm_120(),
    );
    scratch.run(&["doctor", "env", "--gpu", "A100"]).exits(1);
    package(&scratch, SITE, "ops-1.0", "ops/k.cubin", &sm_80());
    scratch.run(&["doctor", "env", "--gpu", "A100"]).exits(0);
}
