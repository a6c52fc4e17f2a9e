//! What lies inside kernels: facts from the instructions, `explain`, and Triton's files.

use std::fs;

use crate::common::{Run, Scratch, build, fixture, fixture_arg, fixture_bytes, gpubrowse, tool};
use serde_json::{Value, json};

const NEST: &str = "cases/inside/nest-gfx942.hsaco";
const CACHE: &str = "cases/triton/matmul-cache";
/// Its JSON says 4 warps and 4 stages.
const CONFIG: &str = "DD2VVVC5MJH3Q5WD2K23ZCAOOJVAOX2K4IBBQMQHP37KIRR4ENFA";

fn explained(input: &str, kernel: &str) -> Value {
    gpubrowse(&["explain", input, "-k", kernel, "--format", "json"])
        .exits(0)
        .rows()
        .remove(0)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The frames from the inside out, each file by its name alone.
fn place(instruction: &Value) -> Vec<(String, u64)> {
    let name = |file: &Value| {
        file.as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    let Some(line @ 1..) = instruction["line"].as_u64() else {
        return Vec::new();
    };
    let outer = list(&instruction["inlined_at"])
        .iter()
        .map(|frame| (name(&frame[0]), frame[1].as_u64().unwrap()));
    [(name(&instruction["file"]), line)]
        .into_iter()
        .chain(outer)
        .collect()
}

#[test]
fn lines_spills_and_live_registers_are_those_of_the_vendors_tools() {
    let has_nvdisasm = tool("nvdisasm").is_some();
    for input in [
        "nest-gfx942.hsaco",
        "nest-gfx1100.hsaco",
        "nest-sm_80.cubin",
        "nest-sm_120.cubin",
    ] {
        let input = format!("cases/inside/{input}");
        let truth: Value =
            serde_json::from_slice(&fixture_bytes(&format!("{input}.lines.json"))).unwrap();
        for (kernel, instructions) in truth["kernels"].as_object().unwrap() {
            let code = explained(&input, kernel)["code"].take();
            let is_padding = |each: &&Value| {
                each.get("live") == Some(&Value::Null) || each["mnemonic"] == "s_nop"
            };
            for theirs in list(instructions)
                .iter()
                .filter(|each| !is_padding(each) && each["mnemonic"] != "s_code_end")
            {
                let ours = list(&code)
                    .iter()
                    .find(|ours| ours["offset"] == theirs["offset"])
                    .unwrap();
                assert_eq!(
                    ours["mnemonic"],
                    theirs["mnemonic"]
                        .as_str()
                        .unwrap()
                        .split('.')
                        .next()
                        .unwrap()
                );
                assert_eq!(place(ours), place(theirs), "{input} {theirs}");
                if let Some(live) = theirs.get("live") {
                    assert_eq!(
                        ours["spill"],
                        theirs["spill"].as_bool().unwrap_or(false),
                        "{input} {theirs}"
                    );
                    assert!(!has_nvdisasm || ours["live"] == *live, "{input} {theirs}");
                }
            }
        }
    }
}

#[test]
fn the_loops_are_those_of_the_source() {
    for input in [
        NEST,
        "cases/inside/nest-gfx1100.hsaco",
        "cases/inside/nest-sm_120.cubin",
    ] {
        let loops = explained(input, "nest")["loops"].take();
        let has = |line: u32, depth: u32| {
            list(&loops)
                .iter()
                .any(|each| each["line"] == line && each["depth"] == depth)
        };
        assert!(has(9, 1) && has(12, 2), "{input}: {loops}");
        assert_eq!(explained(input, "part")["loops"], json!([]));
    }
}

#[test]
fn live_registers_stay_within_the_compilers_count_and_come_near_it() {
    let columns = [
        "kernels",
        "bundle.hipfb",
        "--columns",
        "registers,peak_live,calls",
        "--format",
        "json",
    ];
    let rows = gpubrowse(&columns).exits(0).rows();
    let share =
        |row: &Value| row["peak_live"].as_f64().unwrap() / row["registers"].as_f64().unwrap();
    assert!(rows.len() > 50 && rows.iter().all(|row| share(row) <= 1.0));
    assert!(rows.iter().filter(|row| share(row) >= 0.85).count() * 4 > rows.len() * 3);
}

#[test]
fn the_worst_line_is_named_with_its_text() {
    let map = format!("={}", fixture_arg("cases/inside/src"));
    let run = gpubrowse(&["explain", NEST, "-k", "nest", "--source-map", &map]).exits(0);
    let first = run
        .stdout
        .lines()
        .skip_while(|line| !line.starts_with("spill instr."))
        .nth(1)
        .unwrap();
    assert!(
        first.contains("blend.h:8 ← nest.cu:16") && first.ends_with("return a * 0.75f + s;"),
        "{}",
        run.stdout
    );
    let finding = gpubrowse(&["check", "cases/inside/nest-sm_80.cubin", "--all"]).exits(0);
    assert!(
        finding.stdout.contains("blend.h:8 ← nest.cu:16"),
        "{}",
        finding.stdout
    );
}

#[test]
fn source_files_stay_text_and_only_regular_ones_are_read() {
    let scratch = Scratch::new();
    scratch
        .write("k.hsaco", fixture_bytes(NEST))
        .write("blend.h", "\u{feff}".to_owned() + &"\x1b[2Jx\r\n".repeat(9));
    fs::create_dir(scratch.path("nest.cu")).unwrap();
    let run = scratch.run(&["explain", "k.hsaco", "-k", "nest"]).exits(0);
    assert!(
        run.stdout.contains("[2Jx\n") && !run.stdout.contains(['\x1b', '\r']),
        "{}",
        run.stdout
    );
}

#[test]
fn a_source_file_that_is_missing_or_newer_than_the_build_is_called_so() {
    let scratch = Scratch::new();
    scratch
        .write("k.hsaco", fixture_bytes(NEST))
        .write("nest.cu", fixture_bytes("cases/inside/src/nest.cu"));
    let said = || {
        scratch
            .run(&["explain", "k.hsaco", "-k", "nest"])
            .exits(0)
            .stdout
    };
    assert!(
        said().contains("blend.h is not here") && !said().contains("was saved after"),
        "{}",
        said()
    );
    let binary = fs::File::options()
        .write(true)
        .open(scratch.path("k.hsaco"))
        .unwrap();
    binary
        .set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(60))
        .unwrap();
    assert!(
        said().contains("nest.cu was saved after this was built"),
        "{}",
        said()
    );
}

#[test]
fn without_line_tables_the_flag_is_named() {
    for (input, flag) in [
        ("bundle.hipfb", "-gline-tables-only"),
        ("kernels.fatbin", "-lineinfo"),
    ] {
        let kernel = explained(input, "fir_filter");
        assert!(
            kernel["notes"].to_string().contains(flag) && kernel["code"][0]["line"].is_null(),
            "{}",
            kernel["notes"]
        );
        assert!(!list(&kernel["loops"]).is_empty());
    }
}

/// The bytes of a section of a 64-bit ELF file.
fn section(file: &[u8], name: &str) -> std::ops::Range<usize> {
    use object::{Object, ObjectSection};
    let (start, size) = object::File::parse(file)
        .unwrap()
        .section_by_name(name)
        .unwrap()
        .file_range()
        .unwrap();
    start as usize..(start + size) as usize
}

#[test]
fn damaged_debug_sections_hide_no_code() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(1);
    let no_nvdisasm = |args: &[&str]| Run::of(scratch.command().env_clear().args(args));
    for (input, name) in [
        (NEST, ".debug_line"),
        (NEST, ".debug_info"),
        ("cases/inside/nest-sm_120.cubin", ".debug_line"),
    ] {
        let whole = list(&explained(input, "nest")["code"]).len();
        for round in 0..12 {
            let mut bytes = fixture_bytes(input);
            let place = section(&bytes, name);
            for _ in 0..1 << round {
                bytes[random.usize(place.clone())] = random.u8(..);
            }
            scratch.write("k", bytes);
            let run = no_nvdisasm(&["explain", "k", "-k", "nest", "--format", "json"]).exits(0);
            assert_eq!(list(&run.rows()[0]["code"]).len(), whole);
        }
    }
}

#[test]
fn an_unlinked_object_has_its_lines_and_calls() {
    let Some(clang) = tool("clang-22") else {
        return;
    };
    let scratch = Scratch::new();
    let source = "float far(float);\n__attribute__((noinline)) float near(float x) { return x * 3; }\n\
        kernel void first(global float *p) { *p = 1; }\nkernel void second(global float *p) {\n*p = far(near(*p));\n}\n";
    scratch.write("k.cl", source);
    let flags = "--target=amdgcn-amd-amdhsa -mcpu=gfx1201 -nogpulib -O2 -g -ffunction-sections -c k.cl -o k.o";
    scratch.tool(&clang, &flags.split(' ').collect::<Vec<_>>());
    let calls = scratch
        .json(&["kernels", "k.o", "--columns", "name,calls"])
        .exits(0)
        .column("calls");
    assert_eq!(calls, [json!([]), json!(["far", "near"])]);
    let code = scratch
        .json(&["explain", "k.o", "-k", "second"])
        .exits(0)
        .rows()[0]["code"]
        .take();
    let call = list(&code)
        .iter()
        .find(|each| each["mnemonic"] == "s_swappc_b64")
        .unwrap();
    assert_eq!(call["line"], 5);
}

#[test]
fn an_unknown_instruction_never_makes_a_silent_zero() {
    let scratch = Scratch::new();
    for (input, text) in [
        ("kinds-sm_80.cubin", ".text.narrow"),
        ("kinds-gfx942.hsaco", ".text"),
    ] {
        let mut bytes = fixture_bytes(&format!("cases/inside/{input}"));
        let start = section(&bytes, text).start;
        build::patch(&mut bytes, start, &[0xff; 8]);
        scratch.write("k", bytes);
        let run = scratch
            .json(&[
                "kernels",
                "k",
                "-k",
                "narrow",
                "--columns",
                "notes,matrix_ops,widest_load",
            ])
            .exits(0);
        let row = run.rows().remove(0);
        assert_eq!(
            [&row["matrix_ops"], &row["widest_load"]],
            [&Value::Null, &json!(4)]
        );
        assert!(
            row["notes"].to_string().contains("unknown instruction"),
            "{row}"
        );
        let filtered = scratch.run(&["kernels", "k", "-f", "fp64_ops>0"]).exits(0);
        assert!(
            filtered
                .stderr
                .contains("1 kernel could not be decoded in full"),
            "{}",
            filtered.stderr
        );
    }
}

#[test]
fn uses_are_the_mnemonics_of_nvdisasm() {
    let Some(_) = tool("nvdisasm") else { return };
    let selection = ["kernels.fatbin", "-f", "kind=cubin", "--format", "json"];
    let uses = gpubrowse(&[&["kernels", "--columns", "uses"], &selection[..]].concat())
        .exits(0)
        .column("uses");
    let texts = gpubrowse(&[&["disasm"], &selection[..]].concat())
        .exits(0)
        .column("text");
    assert!(uses.len() > 30 && uses.len() == texts.len());
    let mnemonic = regex::Regex::new(r"\*/ +(?:@\S+ )?(\w+)").unwrap();
    let distinct = |names: Vec<&str>| {
        names
            .into_iter()
            .filter(|name| !["NOP", "BRA"].contains(name))
            .map(str::to_owned)
            .collect::<std::collections::BTreeSet<_>>()
    };
    for (uses, text) in uses.iter().zip(&texts) {
        let theirs = mnemonic
            .captures_iter(text.as_str().unwrap())
            .map(|found| found.get(1).unwrap().as_str());
        assert_eq!(
            distinct(
                list(uses)
                    .iter()
                    .map(|name| name.as_str().unwrap())
                    .collect()
            ),
            distinct(theirs.collect())
        );
    }
}

#[test]
fn mnemonics_and_callees_match_as_people_write_them() {
    let names = |filter| {
        gpubrowse(&[
            "kernels",
            "cases/inside/kinds-gfx942.hsaco",
            "-f",
            filter,
            "--format",
            "json",
        ])
        .column("name")
    };
    assert_eq!(names("uses=V_FMAC_F64"), ["doubles"]);
    assert_eq!(
        names("uses=v_fmac_f64_e32,*atomic*"),
        ["doubles", "atomics"]
    );
    assert_eq!(names("calls=helper"), ["caller"]);
    let run = gpubrowse(&["kernels", "kernels.fatbin", "-f", "uses=FFMA.FTZ"]).exits(2);
    assert!(
        run.stderr.contains("takes a modifier only"),
        "{}",
        run.stderr
    );
}

fn config_files() -> [(&'static str, Vec<u8>); 2] {
    ["matmul.cubin", "matmul.json"].map(|name| {
        (
            name,
            fs::read(fixture(CACHE).join(CONFIG).join(name)).unwrap(),
        )
    })
}

#[test]
fn tritons_json_counts_in_a_wheel_and_yields_to_the_flag() {
    let scratch = Scratch::new();
    let [(cubin, code), (name, text)] = config_files();
    let saved_on_windows = [b"\xef\xbb\xbf", &text[..], b"\r\n"].concat();
    scratch.write(
        "k.whl",
        build::wheel(&[(cubin, &code), (name, &saved_on_windows)]),
    );
    let stated = serde_json::from_slice::<Value>(&text).unwrap()["shared"].take();
    let row = scratch
        .json(&["kernels", "k.whl"])
        .exits(0)
        .rows()
        .remove(0);
    assert_eq!(
        [&row["dynamic_shared_bytes"], &row["config"]],
        [&stated, &json!("4 warps, 4 stages")]
    );
    assert_eq!(row["occupancy"]["limited_by"], "shared");
    let row = scratch
        .json(&["kernels", "k.whl", "--dynamic-shared", "0"])
        .exits(0)
        .rows()
        .remove(0);
    assert_eq!(row["occupancy"]["limited_by"], "registers");
}

#[test]
fn a_damaged_json_is_a_note() {
    let scratch = Scratch::new();
    let [(cubin, code), (name, text)] = config_files();
    for (json, is_noted) in [
        (&text[..100], true),
        (br#"{"num_warps": 4, "shared": -1}"#, true),
        (b"{\"other\": 1}", false),
    ] {
        scratch.write(cubin, &code).write(name, json);
        let row = scratch.json(&["kernels", cubin]).exits(0).rows().remove(0);
        assert_eq!(
            [&row["dynamic_shared_bytes"], &row["status"]],
            [&Value::Null, &json!("complete")]
        );
        assert_eq!(
            row["notes"]
                .to_string()
                .contains("JSON beside it is damaged"),
            is_noted,
            "{row}"
        );
    }
}
