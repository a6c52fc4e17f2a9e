//! Metal libraries, built from their layout. The bitcode's facts are those that `fixtures/src/scale.ll` states.

use crate::common::Scratch;
use crate::common::build::wheel;
use crate::common::metal::{AIR, CPU_ARM64, CPU_METALLIB, KERNEL, library, mach_o, universal};
use serde_json::{Value, json};

fn sample() -> Vec<u8> {
    library(
        15,
        &[
            ("scale", KERNEL, AIR),
            ("shade", 1, AIR),
            ("scale_again", KERNEL, AIR),
        ],
        true,
    )
}

fn holding(name: &str, bytes: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(name, bytes);
    scratch
}

#[test]
fn a_library_states_its_kernels_versions_and_system() {
    let scratch = holding("a", &sample());
    let object = &scratch.json(&["objects", "a"]).exits(0).rows()[0];
    let facts = [
        "kind",
        "processor",
        "format_version",
        "language_version",
        "min_os",
        "status",
    ]
    .map(|key| &object[key]);
    assert_eq!(
        facts,
        ["metallib", "air64", "2.7", "3.2", "macOS 15.0", "complete"]
    );

    let kernels = scratch.json(&["kernels", "a"]).exits(0);
    assert_eq!(kernels.column("name"), ["scale", "scale_again"]);
    let kernel = &kernels.rows()[0];
    // A vector of three takes the room of four.
    assert_eq!(
        (&kernel["shared_bytes"], &kernel["max_threads"]),
        (&json!(33 * 4 + 8 * 8), &json!(256))
    );
    assert!(
        ["registers", "code_bytes", "occupancy", "spills"]
            .iter()
            .all(|key| kernel[key].is_null())
    );
    let params = kernel["params"].as_array().unwrap().iter();
    let params: Vec<_> = params
        .map(|param| json!([param["name"], param["type"], param["hidden"]]))
        .collect();
    assert_eq!(
        Value::from(params),
        json!([
            ["values", "float", false],
            ["factor", "float", false],
            ["index", "uint", true]
        ])
    );
    assert_eq!(
        scratch
            .json(&["kernels", "a", "-f", "shared_bytes=196"])
            .rows()
            .len(),
        2
    );
    assert!(
        scratch
            .run(&["disasm", "a", "-k", "scale_again"])
            .exits(0)
            .stderr
            .contains("metal-objdump")
    );
}

#[test]
fn libraries_are_found_in_any_section_and_slice() {
    let strings = b"MTLBuffer\0MTLBlitCommandEncoder\0MTLBinaryArchive\0".repeat(4);
    let host = mach_o(&[
        ("__cstring", &strings),
        ("odd", b"123"),
        ("metal_basic", &sample()),
    ]);
    let both = universal(&[(CPU_ARM64, &host), (CPU_METALLIB, &sample())]);
    for (bytes, count) in [(&host, 1), (&both, 2)] {
        let scratch = holding("p.whl", &wheel(&[("p/lib.dylib", bytes)]));
        assert_eq!(
            scratch.json(&["objects", "p.whl"]).exits(0).column("role"),
            vec!["loadable"; count]
        );
        scratch.run(&["extract", "p.whl", "-o", "out"]).exits(0);
        assert_eq!(
            scratch.read(&format!("out/{}", scratch.list("out")[0])),
            sample()
        );
    }
    let mut for_a_gpu = mach_o(&[("__text", &[1; 64])]);
    for_a_gpu[4] = 0x13;
    let compiled = holding(
        "a",
        &universal(&[(0x0100_0013, &for_a_gpu), (CPU_METALLIB, &sample())]),
    );
    let mut statuses = compiled.json(&["objects", "a"]).column("status");
    statuses.sort_by_key(Value::to_string);
    assert_eq!(statuses, ["complete", "unsupported"]);
}

#[test]
fn damage_is_named_and_hides_no_kernel() {
    let mut altered = sample();
    *altered.last_mut().unwrap() ^= 1;
    for (bytes, said) in [
        (&altered[..], "stored hash"),
        (&altered[..altered.len() - 100], "metallib"),
    ] {
        let scratch = holding("a", bytes);
        let kernels = scratch.json(&["kernels", "a"]).exits(3);
        assert_eq!(kernels.column("shared_bytes"), [json!(196), Value::Null]);
        assert!(scratch.json(&["objects", "a"]).problems().contains(said));
        scratch.run(&["check", "a"]).exits(1);
    }
}

#[test]
fn the_oldest_system_decides_where_it_runs() {
    let scratch = holding("a", &sample());
    let run = scratch.json(&["runs-on", "M2", "a"]).exits(0);
    assert_eq!(run.column("verdict"), ["jit"]);
    assert!(run.stdout.contains("macOS 15.0"));
    scratch.run(&["runs-on", "H100", "a"]).exits(1);
    scratch
        .run(&["doctor", "a", "--gpu", "Apple M3 Max", "--macos", "15.2"])
        .exits(0);
    assert!(
        scratch
            .run(&["doctor", "a", "--gpu", "M1", "--macos", "14.7"])
            .exits(1)
            .stdout
            .contains("macOS 15.0")
    );
}

#[test]
fn diff_sees_changed_bitcode_and_size_counts_it() {
    let scratch = holding("old", &sample());
    let padded = [AIR, &[0; 16]].concat();
    scratch.write("new", library(15, &[("scale", KERNEL, &padded)], true));
    let changes = scratch
        .json(&["diff", "old", "new", "--fail-on", "kernels"])
        .exits(1);
    assert!(
        changes.stdout.contains("text_hash") && changes.stdout.contains("scale_again"),
        "{}",
        changes.stdout
    );
    let size = scratch
        .run(&["size", "new", "--by", "kernel", "--format", "csv"])
        .exits(0)
        .stdout;
    let row = size.lines().find(|line| line.contains("scale")).unwrap();
    assert!(
        row.split(',').any(|cell| cell == padded.len().to_string()),
        "{size}"
    );
}
