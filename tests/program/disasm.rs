//! `disasm`, with the real disassemblers and with scripts that fail in their place.

use std::collections::BTreeMap;

use crate::common::{Scratch, fixture_arg, gpubrowse, tool};

const FIR_FILTER: &str = "_Z10fir_filterPKfPfS0_ii";

/// The mnemonics of llvm-objdump's lines, or of ours.
fn amd_mnemonics(text: &str) -> Vec<&str> {
    text.lines()
        .filter(|line| line.contains("// 0"))
        .filter_map(|line| line.split_whitespace().next())
        .collect()
}

/// Each instruction's text by its address. A branch's target is a label on our side alone.
fn amd_lines(text: &str) -> BTreeMap<String, String> {
    let lines = text
        .lines()
        .filter_map(|line| line.split_once("// 0"))
        .map(|(text, comment)| {
            let text = if text.contains("branch") {
                text.split_whitespace().next().unwrap()
            } else {
                text.trim()
            };
            (comment[..11].to_owned(), text.to_owned())
        });
    lines.collect()
}

/// nvdisasm's lines, or ours, without their spaces.
fn sass(text: &str) -> Vec<String> {
    text.lines()
        .filter(|line| line.trim().starts_with("/*"))
        .map(|line| line.split_whitespace().collect())
        .collect()
}

fn extract(scratch: &Scratch, fixture: &str, target: &str) -> String {
    scratch
        .run(&[
            "extract",
            &fixture_arg(fixture),
            "-t",
            target,
            "-f",
            "!kind=ptx",
            "-o",
            "out",
        ])
        .exits(0);
    format!("out/{}", scratch.list("out")[0])
}

#[test]
fn amd_code_is_what_llvm_objdump_prints_for_the_symbol() {
    let Some(objdump) = tool("llvm-objdump-22") else {
        return;
    };
    let scratch = Scratch::new();
    let object = extract(&scratch, "bundle.hipfb", "gfx942");
    let theirs = scratch
        .tool(
            &objdump,
            &[
                "-d",
                &format!("--disassemble-symbols={FIR_FILTER}"),
                &object,
            ],
        )
        .stdout;
    let mut theirs = amd_mnemonics(&theirs);
    // It runs on into the padding after the symbol.
    while theirs
        .pop_if(|mnemonic| matches!(*mnemonic, "s_nop" | "s_code_end"))
        .is_some()
    {}

    let ours = scratch
        .json(&["disasm", &object, "-k", "fir_filter"])
        .exits(0)
        .rows()
        .remove(0);
    assert_eq!(amd_mnemonics(ours["text"].as_str().unwrap()), theirs);
    assert_eq!(ours["instructions"], theirs.len());
    let scratch_accesses = theirs
        .iter()
        .filter(|mnemonic| mnemonic.starts_with("scratch_"))
        .count();
    assert!(scratch_accesses > 0);
    assert_eq!([&ours["scratch"], &ours["spill"]], [scratch_accesses; 2]);
}

#[test]
fn our_decoder_and_llvm_give_one_text_for_every_kernel() {
    let Some(objdump) = tool("llvm-objdump-22") else {
        return;
    };
    let texts = |more: &[&str]| {
        gpubrowse(&[&["disasm", "bundle.hipfb", "--format", "json"], more].concat()).exits(0)
    };
    let ours = texts(&[]);
    let theirs = texts(&["--llvm-objdump", objdump.to_str().unwrap()]);
    assert!(
        ours.rows().len() > 50
            && ours.column("program")[0]
                .as_str()
                .unwrap()
                .starts_with("gpubrowse")
    );
    for (ours, theirs) in ours.column("text").iter().zip(theirs.column("text")) {
        assert_eq!(
            amd_lines(ours.as_str().unwrap()),
            amd_lines(theirs.as_str().unwrap())
        );
    }
}

#[test]
fn every_amd_processor_and_code_object_version_is_read() {
    let Some(_) = tool("llvm-objdump-22") else {
        return;
    };
    for input in [
        "bundle.hipfb",
        "cases/amd/code-object-v2.hsaco",
        "cases/amd/code-object-v3-old-ids.hipfb",
    ] {
        let filter = if input == "bundle.hipfb" { "saxpy" } else { "" };
        let texts = gpubrowse(&["disasm", input, "-f", filter, "--format", "json"])
            .exits(0)
            .column("text");
        assert!(!texts.is_empty(), "{input}");
        for text in texts {
            let mnemonics = amd_mnemonics(text.as_str().unwrap());
            assert!(
                mnemonics.contains(&"s_endpgm")
                    && mnemonics.iter().all(|word| !word.starts_with('.')),
                "{input}"
            );
        }
    }
}

#[test]
fn sass_is_what_nvdisasm_prints_for_the_section() {
    let Some(nvdisasm) = tool("nvdisasm") else {
        return;
    };
    let scratch = Scratch::new();
    let cubin = extract(&scratch, "kernels.fatbin", "sm_90a");
    let all = scratch.tool(&nvdisasm, &["-c", &cubin]).stdout;
    let section = all
        .split("//-----")
        .find(|section| section.contains(&format!(".text.{FIR_FILTER}:")))
        .unwrap();
    // Labels are numbered through the whole listing.
    let unlabelled = |text| {
        sass(text)
            .iter()
            .map(|line| line.split('`').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    let ours = scratch
        .json(&["disasm", &cubin, "-k", "fir_filter"])
        .exits(0)
        .rows()
        .remove(0);
    assert_eq!(
        unlabelled(ours["text"].as_str().unwrap()),
        unlabelled(section)
    );

    let csv = scratch
        .run(&["disasm", &cubin, "-k", "fir_filter", "--format", "csv"])
        .exits(0)
        .stdout;
    let spills: Vec<_> = csv.lines().filter(|line| line.contains(",yes,")).collect();
    assert!(
        !spills.is_empty()
            && spills
                .iter()
                .all(|line| line.contains("STL") || line.contains("LDL"))
    );
}

#[test]
fn ptx_has_no_machine_code() {
    let run = gpubrowse(&["disasm", "kernels.fatbin", "-f", "kind=ptx"]).exits(0);
    assert!(
        run.stdout.is_empty() && run.stderr.contains("gpubrowse source"),
        "{}",
        run.stderr
    );
}

#[cfg(unix)]
mod mocked {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use crate::common::{Run, Scratch, fixture_arg};

    const LISTING: &str =
        r"printf 'Disassembly of section .text:\n\ts_endpgm // 000000001900: BFB00000\n'";

    fn mock(scratch: &Scratch, name: &str, version: &str, body: &str) {
        let banner = format!("LLVM version {version}.0, release {version}.0");
        scratch.write(
            name,
            format!("#!/bin/sh\n[ \"$1\" = --version ] && echo '{banner}' && exit\n{body}\n"),
        );
        fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// With nothing but the scratch folder's `bin` to search.
    fn disasm(scratch: &Scratch, args: &[&str]) -> Run {
        let mut command = scratch.command();
        command
            .env_clear()
            .env("PATH", scratch.path("bin"))
            .env("HOME", scratch.path("home"));
        Run::of(command.arg("disasm").args(args))
    }

    fn amd(scratch: &Scratch, more: &[&str]) -> Run {
        scratch.write("k.hsaco", crate::common::gfx1100());
        disasm(scratch, &[&["k.hsaco"], more].concat())
    }

    #[test]
    fn a_missing_program_is_named_once_with_a_way_to_get_it() {
        let scratch = Scratch::new();
        let run = amd(&scratch, &["--llvm-objdump", "nowhere/objdump"]).exits(2);
        assert_eq!(
            run.stderr
                .matches("nowhere/objdump, which is not there")
                .count(),
            1,
            "{}",
            run.stderr
        );
        if !["/usr/local/cuda", "/opt/cuda"]
            .iter()
            .any(|toolkit| Path::new(toolkit).exists())
        {
            let run = disasm(&scratch, &[&fixture_arg("kernels.fatbin")]).exits(2);
            assert_eq!(
                run.stderr
                    .matches("pip install -U nvidia-cuda-nvdisasm")
                    .count(),
                1,
                "{}",
                run.stderr
            );
        }
    }

    #[test]
    fn without_nvdisasm_the_mnemonics_are_still_shown() {
        let scratch = Scratch::new();
        let cubin = fixture_arg("cases/inside/kinds-sm_80.cubin");
        if !["/usr/local/cuda", "/opt/cuda"]
            .iter()
            .any(|toolkit| Path::new(toolkit).exists())
        {
            let run = disasm(&scratch, &[&cubin, "-k", "staged"]).exits(2);
            // nvdisasm has LDGSTS.E.BYPASS.128 there.
            assert!(
                run.stdout.contains("/*0080*/        LDGSTS.128\n"),
                "{}",
                run.stdout
            );
        }
    }

    #[test]
    fn nvdisasm_runs_once_for_a_cubin() {
        let Some(nvdisasm) = crate::common::tool("nvdisasm") else {
            return;
        };
        let scratch = Scratch::new();
        mock(
            &scratch,
            "counts",
            "13",
            &format!("echo >>runs; exec '{}' \"$@\"", nvdisasm.display()),
        );
        let cubin = fixture_arg("cases/inside/kinds-sm_80.cubin");
        let run = disasm(
            &scratch,
            &[&cubin, "--nvdisasm", "counts", "--format", "json"],
        )
        .exits(0);
        assert_eq!((run.rows().len(), scratch.read("runs").len()), (8, 1));
    }

    #[test]
    fn a_crash_and_a_refusal_are_told_apart() {
        let scratch = Scratch::new();
        mock(&scratch, "crashes", "14", "kill -KILL $$");
        mock(
            &scratch,
            "refuses",
            "14",
            "echo 'error: unknown CPU' >&2; exit 1",
        );
        mock(
            &scratch,
            "babbles",
            "14",
            r"printf '\t.long 0xbfb00000 // 000000001900: BFB00000\n'",
        );
        for (program, said) in [
            ("crashes", "crashed"),
            ("refuses", "unknown CPU"),
            ("babbles", "did not decode"),
        ] {
            let run = amd(&scratch, &["--llvm-objdump", program]).exits(2);
            let has = |words| run.stderr.contains(words);
            assert!(
                has(said) && has("llvm-objdump 14.0") && has("too old for gfx1100"),
                "{}",
                run.stderr
            );
        }
    }

    #[test]
    fn a_slow_program_is_stopped() {
        let scratch = Scratch::new();
        mock(&scratch, "slow", "22", "exec /bin/sleep 600");
        let run = amd(&scratch, &["--llvm-objdump", "slow", "--time-limit", "0.2"]).exits(2);
        assert!(run.stderr.contains("stopped after 0.2 s"), "{}", run.stderr);
    }

    #[test]
    fn the_newest_program_that_works_is_taken() {
        let scratch = Scratch::new();
        mock(&scratch, "bin/llvm-objdump", "97", LISTING);
        mock(&scratch, "bin/llvm-objdump-98", "98", LISTING);
        mock(&scratch, "bin/llvm-objdump-100", "100", "exit 1");
        // As gfx803, which only LLVM reads.
        let mut object = crate::common::gfx1100();
        object[48] = 0x2a;
        scratch.write("k.hsaco", object);
        let run = disasm(&scratch, &["k.hsaco", "-k", "halve", "--format", "json"]).exits(0);
        assert_eq!(run.column("program"), ["llvm-objdump 98.0"]);
    }

    #[test]
    fn a_pip_package_is_found() {
        let scratch = Scratch::new();
        mock(
            &scratch,
            "lib/python3.12/site-packages/nvidia/cu13/bin/nvdisasm",
            "99",
            "echo '/*0000*/ EXIT ;'",
        );
        let run = disasm(
            &scratch,
            &[
                &fixture_arg("cases/nvidia/sm120.cubin"),
                "-k",
                "saxpy",
                "--format",
                "json",
            ],
        );
        assert_eq!(run.exits(0).column("program"), ["nvdisasm 99.0"]);
    }

    #[test]
    fn no_name_reaches_the_program_and_its_output_stays_text() {
        let scratch = Scratch::new();
        mock(
            &scratch,
            "echoes",
            "22",
            r#"printf '\ts_nop \033[2J %s // 00000000: 0\n' "$*""#,
        );
        let run = amd(
            &scratch,
            &[
                "--llvm-objdump",
                "echoes",
                "-k",
                "halve",
                "--format",
                "json",
            ],
        )
        .exits(0);
        let text = run.column("text")[0].as_str().unwrap().to_owned();
        assert!(
            text.contains("--start-address") && !text.contains("halve") && !text.contains('\x1b'),
            "{text}"
        );
    }
}
