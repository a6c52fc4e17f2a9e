//! What `fixtures/cases/intel` leaves out: damage, and the commands that answer for a package.

use crate::common::build::{SHT_PROGBITS, library, patch};
use crate::common::{Run, Scratch, fixture_bytes, gpubrowse};
use memchr::memmem;
use serde_json::json;

fn case(name: &str) -> Vec<u8> {
    fixture_bytes(&format!("cases/intel/{name}"))
}

fn ask(command: &[&str], bytes: &[u8]) -> Run {
    let scratch = Scratch::new();
    scratch
        .write("input", bytes)
        .json(&[command, &["input"]].concat())
}

#[test]
fn a_cut_fat_binary_keeps_its_whole_members() {
    let whole = case("fat.ar");
    let objects = ask(&["objects"], &whole[..whole.len() - 1000]).exits(3);
    assert_eq!(
        objects.column("status"),
        ["complete", "complete", "malformed"]
    );
    assert_eq!(
        objects.column("processor"),
        ask(&["objects"], &whole).column("processor")
    );
}

#[test]
fn a_cut_module_keeps_its_kernels() {
    let whole = case("kernels.spv");
    let cut = ask(&["kernels"], &whole[..whole.len() - 6]).exits(3);
    assert_eq!(cut.column("name"), ask(&["kernels"], &whole).column("name"));
}

#[test]
fn a_zebin_with_damaged_yaml_still_names_its_kernels() {
    let mut bytes = case("pressure.zebin");
    let names = ask(&["kernels"], &bytes).column("name");
    let at = memmem::find(&bytes, b"execution_env").unwrap();
    patch(&mut bytes, at, b"{{[ ]: : \"");
    assert_eq!(ask(&["kernels"], &bytes).exits(3).column("name"), names);
    assert!(ask(&["objects"], &bytes).problems().contains(".ze_info"));
}

#[test]
fn a_damaged_image_leaves_the_others_readable() {
    for name in ["sycl-aot-zstd.so", "sycl-windows.dll"] {
        let mut bytes = case(name);
        let at = memmem::find(&bytes, b"\x28\xb5\x2f\xfd").unwrap();
        patch(&mut bytes, at + 12, &[0xff; 40]);
        let statuses = ask(&["objects"], &bytes).exits(3).column("status");
        assert_eq!(
            statuses
                .iter()
                .filter(|status| *status == "malformed")
                .count(),
            1,
            "{name}"
        );
        assert!(statuses.contains(&json!("complete")), "{name}");
    }
}

#[test]
fn a_module_is_found_unaligned_in_data() {
    let module = case("kernels.spv");
    let host = library(&[(
        ".rodata",
        SHT_PROGBITS,
        &[b"abc", &module[..], b"more data"].concat(),
    )]);
    let objects = ask(&["objects"], &host).exits(0);
    assert_eq!(
        (objects.column("role"), objects.column("size")),
        (vec![json!("embedded")], vec![json!(module.len())])
    );
}

#[test]
fn size_finds_a_member_that_is_stored_twice() {
    let code = case("pressure.zebin");
    let member = |name: &str| {
        let header = format!(
            "{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n",
            0,
            0,
            0,
            644,
            code.len()
        );
        [header.as_bytes(), &code].concat()
    };
    let twice = [
        b"!<arch>\n".to_vec(),
        member("64.12.60.7/"),
        member("64.pvc/"),
    ]
    .concat();
    let advice = &ask(&["size"], &twice).exits(0).json()["advice"][0];
    assert_eq!(
        (&advice["kind"], &advice["stored"]),
        (&json!("repeated-objects"), &json!(code.len()))
    );
}

#[test]
fn doctor_answers_by_product() {
    let verdicts = |name: &str| {
        let run = ask(
            &["doctor", "--gpu", "Max 1550,Arc A770,Arc B580,H100"],
            &case(name),
        )
        .exits(1);
        run.json()["packages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["verdict"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        verdicts("sycl-aot-zstd.so"),
        ["native", "native", "jit", "none"]
    );
    assert_eq!(verdicts("fat.ar"), ["native", "native", "none", "none"]);
}

#[test]
fn spills_are_filtered_and_the_disassembler_is_named() {
    let file = "cases/intel/pressure.zebin";
    assert_eq!(
        gpubrowse(&["kernels", file, "-f", "spills>0", "--format", "json"]).column("name"),
        ["spills"]
    );
    assert!(
        gpubrowse(&["disasm", file, "-k", "spills"])
            .exits(2)
            .stderr
            .contains("ocloc disasm")
    );
}
