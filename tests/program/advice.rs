//! Operands, loop budgets, waits and PTX. The rules of advice have their cases in `fixtures/cases/advice`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::common::{Run, Scratch, command, fixture, gpubrowse, tool};

/// With no other program at hand.
fn explained(path: &PathBuf, more: &[&str]) -> Vec<Value> {
    Run::of(
        command()
            .env("PATH", "")
            .arg("explain")
            .arg(path)
            .args(more)
            .args(["--format", "json"]),
    )
    .exits(0)
    .rows()
}

fn files(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let all = folders
        .iter()
        .flat_map(|folder| WalkDir::new(fixture("cases").join(folder)).sort_by_file_name());
    all.map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn the_rules_need_no_other_program() {
    for path in [files(&["advice"], "cubin"), files(&["advice"], "hsaco")].concat() {
        let kernels = explained(&path, &["-k", "damp_slow"]);
        assert_eq!(
            kernels[0]["findings"][0]["code"],
            "stray-double",
            "{}",
            path.display()
        );
    }
}

/// A round multiplies an M×K tile of halves by a K×N one, and the block's waves share that evenly.
#[test]
fn a_triton_products_main_loop_costs_what_its_tile_does() {
    let mut processors = BTreeSet::new();
    for path in [files(&["triton"], "cubin"), files(&["triton"], "hsaco")].concat() {
        let facts = &Run::of(
            command()
                .arg("kernels")
                .arg(&path)
                .args(["--format", "json"]),
        )
        .rows()[0];
        let sides: Vec<u64> = facts["tile"]
            .as_str()
            .unwrap()
            .split('x')
            .map(|side| side.parse().unwrap())
            .collect();
        let [m, n, k] = sides[..] else {
            panic!("{sides:?}")
        };
        // A smaller tile is computed by each wave alike, or its loop is unrolled.
        if m < 64 {
            continue;
        }
        let waves = number(&facts["occupancy"]["block"]) / number(&facts["wavefront_size"]);
        let kernel = &explained(&path, &[])[0];
        let main = list(&kernel["loops"])
            .iter()
            .max_by_key(|each| each["matrix_flops"]["max"].as_u64())
            .unwrap();
        assert_eq!(
            number(&main["matrix_flops"]["max"]) * waves,
            2 * m * n * k,
            "{}",
            path.display()
        );
        assert_eq!(
            number(&main["global_bytes"]["max"]) * waves,
            2 * (m * k + k * n),
            "{}",
            path.display()
        );
        processors.insert(facts["processor"].to_string());
    }
    assert!(processors.len() >= 2, "{processors:?}");
}

/// The registers that an operand of the vendor's text begins or names.
fn registers(operands: &str) -> BTreeSet<u32> {
    let register = Regex::new(r"\b[Rv](\d+)\b|\bv\[(\d+):(\d+)\]").unwrap();
    let ranges = register.captures_iter(operands).map(|found| {
        let mut numbers = found
            .iter()
            .skip(1)
            .flatten()
            .map(|digits| digits.as_str().parse::<u32>().unwrap());
        let first = numbers.next().unwrap();
        first..=numbers.next().unwrap_or(first)
    });
    ranges.flatten().collect()
}

/// Up to the next branch, by the operands that the text names.
#[test]
fn no_load_is_used_before_the_wait_that_it_is_linked_to() {
    let mut paths = files(&["advice", "inside"], "hsaco");
    if tool("nvdisasm").is_some() {
        paths.extend(files(&["advice"], "cubin"));
    }
    let load = Regex::new(
        r"^(?:@\S+ +)?(?:LDG|LDS|LDL|global_load\w+|ds_read\w+|ds_load\w+)(?:\.\S+)? +([^,]+),",
    )
    .unwrap();
    let mut loads = 0;
    for path in paths {
        for kernel in Run::of(
            command()
                .arg("explain")
                .arg(&path)
                .args(["--format", "json"]),
        )
        .rows()
        {
            let code = list(&kernel["code"]);
            let text =
                |instruction: &Value| instruction["text"].as_str().unwrap().trim().to_owned();
            let named: Vec<BTreeSet<u32>> =
                code.iter().map(|each| registers(&text(each))).collect();
            for (index, instruction) in code.iter().enumerate() {
                let Some(result) = load
                    .captures(&text(instruction))
                    .map(|found| registers(&found[1]))
                else {
                    continue;
                };
                loads += 1;
                let pending = code
                    .iter()
                    .zip(&named)
                    .skip(index + 1)
                    .take_while(|(later, _)| {
                        !list(&later["waits_for"]).contains(&instruction["offset"])
                    });
                for (later, own) in pending.take_while(|(later, _)| {
                    !["branch", "BRA", "endpgm", "EXIT", "swappc"]
                        .iter()
                        .any(|word| text(later).contains(word))
                }) {
                    // Another load may fill the other half of the register, or other lanes.
                    assert!(
                        own.is_disjoint(&result) || load.is_match(&text(later)),
                        "{}: {instruction} is used by {later}",
                        path.display()
                    );
                }
            }
        }
    }
    assert!(loads > 200, "{loads}");
}

#[test]
fn live_registers_are_nvdisasms() {
    let Some(nvdisasm) = tool("nvdisasm") else {
        return;
    };
    let count = Regex::new(r"/\*[0-9a-f]{4}\*/.*// \|\s*(\d+)").unwrap();
    for path in files(&["advice"], "cubin") {
        let listing = Run::of(
            Command::new(&nvdisasm)
                .args(["-c", "-lrm", "count"])
                .arg(&path),
        )
        .stdout;
        for kernel in explained(&path, &[]) {
            let head = format!(".section\t.text.{},", kernel["name"].as_str().unwrap());
            let section = listing
                .split(&head)
                .nth(1)
                .unwrap()
                .split(".section\t")
                .next()
                .unwrap();
            let peak = count
                .captures_iter(section)
                .map(|found| found[1].parse::<u64>().unwrap())
                .max();
            assert!(
                section.contains("CALL") || kernel["peak"]["live"].as_u64() == peak,
                "{}: {head} {peak:?}",
                path.display()
            );
        }
    }
}

#[test]
fn lines_of_ptx_are_nvdisasms() {
    let Some(nvdisasm) = tool("nvdisasm") else {
        return;
    };
    let piece = Regex::new(
        r#"\.section\s+\.text\.(\w+)|//## File "[^"]*", line (\d+)|/\*([0-9a-f]{4,})\*/"#,
    )
    .unwrap();
    let mut compared = 0;
    for path in files(&["advice", "inside"], "cubin") {
        let listing = Run::of(Command::new(&nvdisasm).args(["-c", "-gp"]).arg(&path)).stdout;
        let mut expected = BTreeMap::new();
        let (mut name, mut line) = (String::new(), None);
        for found in piece.captures_iter(&listing) {
            if let Some(kernel) = found.get(1) {
                (name, line) = (kernel.as_str().to_owned(), None);
            } else if let Some(number) = found.get(2) {
                line = number.as_str().parse::<u64>().ok();
            } else {
                expected.insert(
                    (name.clone(), u64::from_str_radix(&found[3], 16).unwrap()),
                    line,
                );
            }
        }
        for kernel in explained(&path, &[]) {
            for instruction in list(&kernel["code"])
                .iter()
                .filter(|each| each["mnemonic"] != "NOP")
            {
                let place = (
                    kernel["name"].as_str().unwrap().to_owned(),
                    number(&instruction["offset"]),
                );
                assert_eq!(
                    instruction["ptx_line"].as_u64(),
                    expected[&place],
                    "{}: {place:?}",
                    path.display()
                );
                compared += usize::from(expected[&place].is_some());
            }
        }
    }
    assert!(compared > 1000, "{compared}");
}

/// `nest.cu` has `for (int r …` on line 9, and within that `for (int c …` on line 12.
#[test]
fn explain_finds_nested_loops_in_ptx() {
    let kernel = &explained(&fixture("nest.ptx"), &["-k", "nest"])[0];
    let loops: Vec<Value> = list(&kernel["loops"])
        .iter()
        .map(|each| json!([each["depth"], each["line"]]))
        .collect();
    // The compiler makes a second copy of the outer loop, for when there are no columns.
    assert_eq!(loops, [json!([1, 9]), json!([2, 12]), json!([1, 9])]);
}

#[test]
fn uses_takes_modifiers_and_ptx() {
    let names = |path: &str, filter: &str| {
        gpubrowse(&["kernels", path, "-f", filter, "--format", "json"])
            .exits(0)
            .column("name")
    };
    assert_eq!(
        names("cases/advice/mistakes-sm_80.cubin", "norm uses=LDG.128"),
        ["norm_fast"]
    );
    assert_eq!(
        names("cases/advice/mistakes-sm_80.cubin", "wrap uses=MUFU.RCP"),
        ["wrap_slow"]
    );
    let scratch = Scratch::new();
    scratch.write("k.ptx", ".version 7.0\n.target sm_80\n.entry a() { ld.global.v4.f32 {%f0,%f1,%f2,%f3}, [%rd1]; ret; }\n.entry b() { ret; }\n");
    assert_eq!(
        scratch
            .json(&["kernels", "k.ptx", "-f", "uses=ld.global widest_load=16"])
            .column("name"),
        ["a"]
    );
}
