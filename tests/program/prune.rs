//! `prune`. What a GPU loads of the copy is held against the original by `objects --hash`.

use std::fs;
use std::io::{Cursor, Read};
use std::os::unix::fs::{PermissionsExt, symlink};

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::common::build::{Method, bundle, compressed_bundle, hip_id, wheel};
use crate::common::{Scratch, fixture, fixture_bytes, gfx1030, gfx1100};

const GPUS: [&str; 12] = [
    "sm_75",
    "sm_80",
    "sm_86",
    "sm_87",
    "sm_90",
    "sm_100",
    "sm_120",
    "gfx90a",
    "gfx90a:xnack-",
    "gfx942",
    "gfx1100",
    "gfx1201",
];

fn loaded(scratch: &Scratch, path: &str, gpu: &str) -> Vec<Value> {
    scratch
        .json(&["objects", path, "--hash", "-f", &format!("gpu={gpu}")])
        .column("sha256")
}

fn targets(scratch: &Scratch, path: &str) -> Vec<Value> {
    scratch.json(&["objects", path]).exits(0).column("target")
}

#[test]
fn any_gpus_load_the_same_from_any_pruned_fixture() {
    let mut random = fastrand::Rng::with_seed(27);
    let fixtures = WalkDir::new(fixture(""))
        .max_depth(3)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let mut changed = 0;
    for path in fixtures.filter(|path| {
        path.extension()
            .is_some_and(|own| ["so", "hipfb", "fatbin"].iter().any(|each| own == *each))
    }) {
        for _ in 0..3 {
            let scratch = Scratch::new();
            scratch.write("in", fs::read(&path).unwrap());
            let mut gpus = random.choose_multiple(GPUS, 4);
            gpus.retain(|gpu| !loaded(&scratch, "in", gpu).is_empty());
            let list = gpus.join(",");
            if gpus.is_empty() {
                continue;
            }
            let planned = scratch.json(&["prune", "in", "--gpu", &list, "--dry-run"]);
            let run = scratch.json(&["prune", "in", "--gpu", &list, "-o", "out"]);
            assert!(
                matches!(run.status, Some(0 | 3)),
                "{} for {list}: {}",
                path.display(),
                run.stderr
            );
            assert_eq!(
                [&planned.json()["after"], &run.json()["after"]],
                [scratch.read("out").len(); 2]
            );
            for gpu in gpus {
                assert_eq!(
                    loaded(&scratch, "in", gpu),
                    loaded(&scratch, "out", gpu),
                    "{} on {gpu}",
                    path.display()
                );
            }
            scratch.run(&["prune", "out", "--gpu", &list, "-o", "again"]);
            assert!(
                scratch.read("again") == scratch.read("out"),
                "{} for {list}",
                path.display()
            );
            changed += usize::from(scratch.read("in") != scratch.read("out"));
        }
    }
    assert!(changed > 10, "{changed}");
}

fn two_processors() -> Vec<u8> {
    bundle(
        &[
            (hip_id("gfx1030"), &gfx1030()[..]),
            (hip_id("gfx1100"), &gfx1100()),
        ],
        4096,
    )
}

#[test]
fn keeping_every_processor_gives_the_same_bytes() {
    for (bytes, gpus) in [
        (two_processors(), "gfx1030,gfx1100"),
        (
            fixture_bytes("kernels.fatbin"),
            "sm_75,sm_80,sm_86,sm_89,sm_90,sm_100,sm_120",
        ),
    ] {
        let scratch = Scratch::new();
        scratch
            .write("in", &bytes)
            .run(&["prune", "in", "--gpu", gpus, "-o", "out"])
            .exits(0);
        assert!(scratch.read("out") == bytes);
    }
}

#[test]
fn a_compressed_bundle_keeps_its_version_and_its_method() {
    for (version, method) in [
        (1, Method::Zlib),
        (2, Method::Zstd),
        (3, Method::Zstd),
        (3, Method::Zlib),
    ] {
        let scratch = Scratch::new();
        scratch.write("in", compressed_bundle(&two_processors(), version, method));
        scratch
            .run(&["prune", "in", "--gpu", "gfx1100", "-o", "out"])
            .exits(0);
        assert_eq!(targets(&scratch, "out"), ["gfx1100"]);
        assert_eq!(scratch.read("in")[..8], scratch.read("out")[..8]);
    }
}

/// Two fatbins behind wrappers, as nvcc leaves them, and a function that reads the second through its wrapper.
#[cfg(target_os = "linux")]
const HOST: &str = r#"
__asm__(".section .nv_fatbin,\"a\"\n.balign 8\nfirst: .incbin \"fatbin\"\n.balign 8\nsecond: .incbin \"fatbin\"\n"
        ".section .nvFatBinSegment,\"aw\"\n.balign 8\n.globl wrappers\n.hidden wrappers\nwrappers: .quad 0, first, 0, 0, second, 0\n"
        ".section .after,\"a\"\n.globl after\n.hidden after\nafter: .quad 42\n.text\n");
extern const unsigned *wrappers[] __attribute__((visibility("hidden")));
extern const long after __attribute__((visibility("hidden")));
int is_sound(void) { return *wrappers[1] == 0xba55ed50 && *wrappers[4] == 0xba55ed50 && wrappers[1] != wrappers[4] && after == 42; }
"#;

#[test]
#[cfg(target_os = "linux")]
fn a_pruned_library_loads_also_once_it_is_stripped() {
    use crate::common::build::fatbin;
    use crate::common::{sm_120, tool};

    let (Some(cc), Some(strip)) = (tool("cc"), tool("strip")) else {
        return;
    };
    let mut large = fixture_bytes("cases/advice/mistakes-sm_80.cubin");
    large.resize(large.len().next_multiple_of(8) + (256 << 10), 0);
    for options in [&[][..], &["-Wl,-z,pack-relative-relocs"]] {
        let scratch = Scratch::new();
        scratch
            .write(
                "fatbin",
                fatbin(&[(80, &large, Method::None), (120, &sm_120(), Method::None)]),
            )
            .write("host.c", HOST);
        scratch.write(
            "main.c",
            "int is_sound(void); int main(void) { return !is_sound(); }",
        );
        scratch.tool(
            &cc,
            &[
                &[
                    "-shared",
                    "-fPIC",
                    "-Wl,--build-id",
                    "host.c",
                    "-o",
                    "in.so",
                ],
                options,
            ]
            .concat(),
        );
        scratch
            .run(&["prune", "in.so", "--gpu", "sm_120", "-o", "libk.so"])
            .exits(0);
        assert!(scratch.read("libk.so").len() + large.len() < scratch.read("in.so").len());
        scratch.tool(
            &cc,
            &["main.c", "-L.", "-lk", "-Wl,-rpath,$ORIGIN", "-o", "main"],
        );
        scratch.tool(&scratch.path("main"), &[""; 0]);
        assert_eq!(scratch.tool(&strip, &["libk.so"]).stderr, "");
        scratch.tool(&scratch.path("main"), &[""; 0]);
        assert_eq!(targets(&scratch, "libk.so"), ["sm_120", "sm_120"]);
    }
}

fn record_row(path: &str, bytes: &[u8]) -> String {
    format!(
        "{path},sha256={},{}\n",
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)),
        bytes.len()
    )
}

#[test]
fn a_wheel_gets_a_local_version_and_a_true_record() {
    let (code, other) = (two_processors(), gfx1030());
    let mut members = vec![
        ("k/all.hipfb", &code[..]),
        ("k/gfx1030/a.hsaco", &other),
        ("k/unnamed.hsaco", &other),
        ("k/TensileLibrary_lazy_gfx1030.dat", b"index"),
        ("k/TensileLibrary_fallback.dat", b"index"),
        ("k-1.0.dist-info/METADATA", b"Name: k\nVersion: 1.0\n"),
        ("k-1.0.dist-info/WHEEL", b"Wheel-Version: 1.0\n"),
    ];
    let record: String = members
        .iter()
        .map(|(path, bytes)| record_row(path, bytes))
        .collect();
    members.push(("k-1.0.dist-info/RECORD", record.as_bytes()));
    let scratch = Scratch::new();
    scratch.write("k-1.0-py3-none-any.whl", wheel(&members));
    let answer = scratch
        .json(&[
            "prune",
            "k-1.0-py3-none-any.whl",
            "--gpu",
            "gfx1100",
            "-o",
            "out",
        ])
        .exits(0)
        .json();
    let bytes = scratch.read("out/k-1.0+gfx1100-py3-none-any.whl");
    assert_eq!(answer["after"], bytes.len());
    scratch
        .run(&[
            "prune",
            "out/k-1.0+gfx1100-py3-none-any.whl",
            "--gpu",
            "gfx1100",
            "-o",
            "again",
        ])
        .exits(0);
    assert!(scratch.read("again/k-1.0+gfx1100-py3-none-any.whl") == bytes);
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let mut read = |index| {
        let mut member = zip.by_index(index).unwrap();
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).unwrap();
        (member.name().unwrap().into_owned(), bytes)
    };
    let kept: Vec<(String, Vec<u8>)> = (0..5).map(&mut read).collect();
    let names: Vec<&str> = kept.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(
        names,
        [
            "k/all.hipfb",
            "k/unnamed.hsaco",
            "k/TensileLibrary_fallback.dat",
            "k-1.0+gfx1100.dist-info/METADATA",
            "k-1.0+gfx1100.dist-info/WHEEL"
        ]
    );
    assert_eq!(kept[3].1, b"Name: k\nVersion: 1.0+gfx1100\n");
    assert_eq!(
        String::from_utf8(read(5).1).unwrap(),
        kept.iter()
            .map(|(path, bytes)| record_row(path, bytes))
            .collect::<String>()
    );
}

#[test]
fn a_folder_keeps_its_modes_and_links_and_what_must_be_left_alone() {
    let scratch = Scratch::new();
    let code = two_processors();
    let library = crate::common::build::library(&[(
        ".nv_fatbin",
        crate::common::build::SHT_PROGBITS,
        &fixture_bytes("kernels.fatbin"),
    )]);
    scratch
        .write("in/k.hipfb", &code)
        .write("in/cut.hipfb", &code[..code.len() - 100])
        .write("in/libcublas.so.12", &library);
    scratch.write("in/k-1.dist-info/RECORD", record_row("k.hipfb", &code));
    fs::set_permissions(
        scratch.path("in/k.hipfb"),
        fs::Permissions::from_mode(0o751),
    )
    .unwrap();
    symlink("k.hipfb", scratch.path("in/link")).unwrap();
    let run = scratch
        .json(&["prune", "in", "--gpu", "gfx1100,sm_80", "-o", "out"])
        .exits(3);
    let is_alone: Vec<Value> = run
        .rows()
        .iter()
        .map(|row| json!([row["file"], row["left_alone"].is_string()]))
        .collect();
    assert_eq!(
        is_alone,
        [
            json!(["cut.hipfb", true]),
            json!(["k.hipfb", false]),
            json!(["libcublas.so.12", true])
        ]
    );
    assert!(scratch.read("out/libcublas.so.12") == library && scratch.read("in/k.hipfb") == code);
    assert_eq!(
        fs::metadata(scratch.path("out/k.hipfb"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o751
    );
    assert_eq!(
        fs::read_link(scratch.path("out/link")).unwrap().to_str(),
        Some("k.hipfb")
    );
    assert_eq!(
        scratch.read("out/k-1.dist-info/RECORD"),
        record_row("k.hipfb", &scratch.read("out/k.hipfb")).as_bytes()
    );
}

#[test]
fn nothing_is_overwritten_or_left_behind() {
    let scratch = Scratch::new();
    scratch
        .write("in/k.hipfb", two_processors())
        .write("taken", "mine");
    for (gpu, output, status) in [
        ("gfx1100", "taken", 2),
        ("gfx1100", "in/out", 2),
        ("gfx1100,H100", "out", 1),
    ] {
        scratch
            .run(&["prune", "in", "--gpu", gpu, "-o", output])
            .exits(status);
    }
    // A limit on the size of files stands for a full disk.
    let full = format!(
        "trap '' XFSZ; ulimit -f 1; exec '{}' prune in --gpu gfx1100 -o out",
        env!("CARGO_BIN_EXE_gpubrowse")
    );
    crate::common::Run::of(
        std::process::Command::new("sh")
            .args(["-c", &full])
            .current_dir(scratch.path("")),
    )
    .exits(2);
    assert_eq!(
        [scratch.list(""), scratch.list("in")].concat(),
        ["in", "taken", "k.hipfb"]
    );
    assert_eq!(scratch.read("taken"), b"mine");
}

#[test]
fn size_drop_plans_what_prune_does() {
    let scratch = Scratch::new();
    scratch
        .write("in", two_processors())
        .run(&["prune", "in", "--gpu", "gfx1100", "-o", "out"])
        .exits(0);
    let saved = scratch.read("in").len() - scratch.read("out").len();
    let answer = scratch.json(&["size", "in", "--drop", "gfx1030"]).exits(0);
    assert!(
        answer.stdout.contains(&format!("\"pruned\":{saved},")),
        "{}",
        answer.stdout
    );
}
