//! The forms that GPU code arrives in, and `extract`.

use crate::common::build::{self, Method, SHT_PROGBITS, hip_id};
use crate::common::{Run, Scratch, fixture_bytes, gfx1030, gfx1100, gpubrowse, ptx, sm_120};
use serde_json::Value;

/// A Python package with AMD and NVIDIA code, and two files of no interest.
fn package() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("pkg/__init__.py", b"import os\n".to_vec()),
        (
            "pkg/amd/libkernels.so",
            fixture_bytes("cases/amd/host-two-bundles.o"),
        ),
        ("pkg/cache/no-extension", sm_120()),
        (
            "pkg/libcpu.so",
            build::library(&[(".text", SHT_PROGBITS, &[0xc3])]),
        ),
        ("pkg/module.ptx", ptx("k")),
    ]
}

fn members<'a>(files: &'a [(&'a str, Vec<u8>)]) -> Vec<(&'a str, &'a [u8])> {
    files
        .iter()
        .map(|(name, bytes)| (*name, &bytes[..]))
        .collect()
}

#[track_caller]
fn assert_lists_the_package(run: Run, root: &str) {
    let run = run.exits(0);
    let files = [
        "amd/libkernels.so",
        "amd/libkernels.so",
        "amd/libkernels.so",
        "cache/no-extension",
        "module.ptx",
    ];
    assert_eq!(run.files(), files.map(|file| format!("{root}/pkg/{file}")));
    assert_eq!(
        run.column("processor"),
        ["gfx942", "gfx1030", "gfx942", "sm_120", "sm_80"]
    );
    assert_eq!(run.column("status"), ["complete"; 5]);
}

#[test]
fn a_folder_is_walked_in_the_order_of_its_names() {
    let scratch = Scratch::new();
    for (name, bytes) in package().iter().rev() {
        scratch.write(&format!("site/{name}"), bytes);
    }
    assert_lists_the_package(scratch.json(&["objects", "site"]), "site");
}

#[test]
fn archives_list_what_their_folder_would() {
    let package = package();
    let members = members(&package);
    let tar = build::tar(&members);
    let archives = [
        ("deflated.whl", build::wheel(&members)),
        (
            "stored.zip",
            build::zip(&members, zip::CompressionMethod::Stored),
        ),
        ("package.tar.gz", build::gzip(&tar)),
        ("package.tar.zst", Method::Zstd.pack(&tar)),
        ("misnamed.ptx", build::gzip(&tar)),
        ("package.tar", tar),
    ];
    let scratch = Scratch::new();
    for (name, bytes) in archives {
        assert_lists_the_package(scratch.write(name, bytes).json(&["objects", name]), name);
    }
}

#[test]
fn a_wheel_may_lie_in_a_tar_in_a_folder() {
    let tar = build::tar(&[("x.whl", &build::wheel(&members(&package())))]);
    assert_lists_the_package(
        Scratch::new()
            .write("dist/all.tar", tar)
            .json(&["objects", "dist"]),
        "dist/all.tar/x.whl",
    );
}

#[test]
fn paths_keep_their_order_and_ids_select_one_object() {
    let scratch = Scratch::new();
    let all = scratch
        .write("b", gfx1100())
        .write("a", sm_120())
        .json(&["objects", "b", "a"])
        .exits(0);
    assert_eq!(all.files(), ["b", "a"]);
    for row in all.rows() {
        let filter = format!("id={}", row["id"].as_str().unwrap());
        assert_eq!(
            scratch
                .json(&["objects", "b", "a", "-f", &filter])
                .exits(0)
                .rows(),
            [row]
        );
    }
}

#[cfg(unix)]
#[test]
fn links_to_one_file_count_once() {
    use std::os::unix::fs::symlink;
    let scratch = Scratch::new();
    scratch.write("lib/libk.so.1.2", gfx1100());
    symlink("libk.so.1.2", scratch.path("lib/libk.so.1")).unwrap();
    symlink("libk.so.1", scratch.path("lib/libk.so")).unwrap();
    symlink(".", scratch.path("lib/loop")).unwrap();
    std::fs::hard_link(scratch.path("lib/libk.so.1.2"), scratch.path("lib/twin.so")).unwrap();
    assert_eq!(
        scratch
            .json(&["objects", "lib"])
            .exits(0)
            .column("processor"),
        ["gfx1100"]
    );
    assert_eq!(
        scratch.json(&["objects", "lib/libk.so"]).exits(0).files(),
        ["lib/libk.so"]
    );
}

#[cfg(unix)]
#[test]
fn a_link_out_of_a_folder_is_read_and_a_broken_one_hides_nothing() {
    use std::os::unix::fs::symlink;
    let scratch = Scratch::new();
    scratch
        .write("store/blob", gfx1100())
        .write("env/z.cubin", sm_120());
    symlink("../store/blob", scratch.path("env/libk.so")).unwrap();
    symlink("gone", scratch.path("env/broken.so")).unwrap();
    assert_eq!(
        scratch.json(&["objects", "env"]).files(),
        ["env/libk.so", "env/z.cubin"]
    );
}

#[test]
fn a_thin_archive_is_followed_to_its_members() {
    let amd = fixture_bytes("cases/amd/host-two-bundles.o");
    let nvidia = fixture_bytes("cases/nvidia/host.o");
    let scratch = Scratch::new();
    scratch.write(
        "build/libthin.a",
        build::thin_archive(&[("obj/amd.o", amd.len()), ("nvidia.o", nvidia.len())]),
    );
    scratch
        .write("build/obj/amd.o", amd)
        .write("build/nvidia.o", nvidia);
    let kinds = scratch
        .json(&["objects", "build/libthin.a"])
        .exits(0)
        .column("kind");
    assert_eq!(kinds, ["amdgpu", "amdgpu", "amdgpu", "ptx", "cubin"]);

    std::fs::remove_file(scratch.path("build/obj/amd.o")).unwrap();
    let run = scratch.json(&["objects", "build/libthin.a", "-t", "sm_80"]);
    assert_eq!(run.column("kind"), ["ptx", "cubin"]);
    assert!(run.stderr.contains("amd.o"), "{}", run.stderr);
}

#[test]
fn stdin_may_be_any_format() {
    let objects = |input: &[u8]| {
        Run::with_input(
            crate::common::command().args(["objects", "-", "--format", "json"]),
            input,
        )
    };
    assert_eq!(objects(&sm_120()).exits(0).column("processor"), ["sm_120"]);
    assert_eq!(
        objects(&build::wheel(&members(&package())))
            .exits(0)
            .rows()
            .len(),
        5
    );
    objects(b"").exits(2);
}

#[test]
fn stdin_named_twice_is_read_once() {
    let run = Run::with_input(
        crate::common::command().args(["objects", "-", "-", "--format", "json"]),
        &sm_120(),
    );
    assert_eq!(run.exits(0).column("status"), ["complete"]);
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_read_like_a_file() {
    let run = Run::with_input(
        crate::common::command().args(["objects", "/dev/stdin", "--format", "json"]),
        &gfx1100(),
    );
    assert_eq!(run.exits(0).column("processor"), ["gfx1100"]);
}

#[test]
fn an_unreadable_path_is_named_and_the_rest_are_read() {
    let scratch = Scratch::new();
    scratch
        .write("a.hsaco", gfx1100())
        .write("notes.txt", "no code here\n")
        .write("z.cubin", sm_120());
    for bad in ["missing.so", "notes.txt"] {
        let run = scratch
            .json(&["objects", "a.hsaco", bad, "z.cubin"])
            .exits(2);
        assert_eq!(run.files(), ["a.hsaco", "z.cubin"]);
        assert!(run.stderr.contains(bad), "{}", run.stderr);
    }
}

#[test]
fn a_damaged_member_leaves_the_rest_of_a_wheel() {
    let mut wheel = build::wheel(&[("first.hsaco", &gfx1100()), ("second.cubin", &sm_120())]);
    wheel[600..700].fill(0xff);
    let run = Scratch::new()
        .write("x.whl", wheel)
        .json(&["kernels", "x.whl"])
        .exits(3);
    assert!(run.files().ends_with(&["x.whl/second.cubin".to_owned()]));
    assert!(run.stderr.contains("first.hsaco"), "{}", run.stderr);
}

#[test]
fn a_library_without_gpu_code_is_no_error() {
    let library = build::library(&[(".text", SHT_PROGBITS, &[0xc3])]);
    let run = Scratch::new()
        .write("libcpu.so", library)
        .json(&["objects", "libcpu.so"])
        .exits(0);
    assert!(run.rows().is_empty());
    assert!(run.stderr.contains("no GPU code"), "{}", run.stderr);
}

#[test]
fn source_of_machine_code_says_what_is_there() {
    let run = Scratch::new()
        .write("code", sm_120())
        .run(&["source", "code"])
        .exits(0);
    assert!(
        run.stdout.is_empty() && run.stderr.contains("only cubin code"),
        "{}",
        run.stderr
    );
}

/// Magic numbers that lead nowhere, as in LLVM's own libraries.
fn decoys() -> Vec<u8> {
    let text =
        &b"__CLANG_OFFLOAD_BUNDLE__\0CCOB\0\x7fELF\0\x10\xff\x10\xad\0\x50\xed\x55\xba\x01\0\x10\0 is a magic"[..];
    let empty_fatbin = build::fatbin(&[]);
    [
        text,
        &empty_fatbin,
        &Method::Zstd.pack(b"only text"),
        &build::library(&[]),
    ]
    .concat()
}

/// Data with one piece of each kind that the scan looks for, none of them aligned.
fn data_with_code() -> Vec<u8> {
    let bundle = build::bundle(&[(hip_id("gfx1030"), &gfx1030()[..])], 1);
    let pieces = [
        build::fatbin(&[(80, &ptx("k"), Method::None)]),
        build::compressed_bundle(&bundle, 3, Method::Zstd),
        bundle,
        gfx1100(),
        Method::Zstd.pack(&sm_120()),
    ];
    [b"data:".to_vec(), pieces.join(&decoys()[..]), decoys()].concat()
}

fn library_with_embedded_code() -> Vec<u8> {
    let loadable = build::fatbin(&[(120, &sm_120(), Method::None)]);
    build::library(&[
        (".nv_fatbin", SHT_PROGBITS, &loadable),
        (".rodata", SHT_PROGBITS, &data_with_code()),
    ])
}

#[test]
fn code_in_data_sections_is_found_once() {
    let run = Scratch::new()
        .write("lib.so", library_with_embedded_code())
        .json(&["objects", "lib.so"])
        .exits(0);
    assert_eq!(
        run.column("processor"),
        ["sm_120", "sm_80", "gfx1030", "gfx1030", "gfx1100", "sm_120"]
    );
    assert_eq!(
        run.column("role"),
        [
            "loadable", "embedded", "embedded", "embedded", "embedded", "embedded"
        ]
    );
    assert_eq!(
        run.column("compression"),
        ["none", "none", "zstd", "none", "none", "zstd"]
    );
    assert_eq!(run.column("container")[4..], [Value::Null, Value::Null]);
    assert_eq!(run.column("size")[4..], [gfx1100().len(), sm_120().len()]);
}

#[test]
fn no_scan_lists_only_the_usual_sections() {
    let scratch = Scratch::new();
    let run = scratch
        .write("lib.so", library_with_embedded_code())
        .json(&["objects", "--no-scan", "lib.so"]);
    assert_eq!(run.exits(0).column("role"), ["loadable"]);
}

#[test]
fn false_hits_are_no_objects_and_no_errors() {
    let scratch = Scratch::new();
    scratch.write(
        "lib.so",
        build::library(&[(".rodata", SHT_PROGBITS, &decoys().repeat(50))]),
    );
    assert!(
        scratch
            .json(&["objects", "lib.so"])
            .exits(0)
            .rows()
            .is_empty()
    );
}

#[test]
fn a_file_of_no_known_format_is_scanned_only_when_named() {
    let scratch = Scratch::new();
    scratch
        .write("dumps/memory.bin", data_with_code())
        .write("decoys.bin", [b"data:".to_vec(), decoys()].concat());
    assert_eq!(
        scratch
            .json(&["objects", "dumps/memory.bin"])
            .exits(0)
            .column("role"),
        ["embedded"; 5]
    );
    assert!(
        scratch
            .json(&["objects", "dumps"])
            .exits(0)
            .rows()
            .is_empty()
    );
    scratch.run(&["objects", "decoys.bin"]).exits(2);
}

#[test]
fn a_text_bundle_lists_its_entries() {
    let run = gpubrowse(&["objects", "text-bundle.s", "--format", "json"]).exits(0);
    assert_eq!(run.column("declared_target"), ["gfx1030", "gfx90a:xnack+"]);
    assert_eq!(run.column("kind"), ["assembly"; 2]);
    assert_eq!(run.column("status"), ["unsupported"; 2]);
}

#[test]
fn a_kpack_archive_opens_by_itself() {
    let first = gfx1030();
    let second = gfx1100();
    let scratch = Scratch::new();
    for method in [Method::None, Method::Zstd] {
        let archive = build::kpack(
            &[
                ("lib/a.so#0", "gfx1030", &first),
                ("lib/b.so#0", "gfx1100", &second),
            ],
            method,
        );
        let run = scratch
            .write("all.kpack", archive)
            .json(&["objects", "all.kpack"])
            .exits(0);
        assert_eq!(run.column("processor"), ["gfx1030", "gfx1100"]);
        assert_eq!(run.column("size"), [first.len(), second.len()]);
        assert_eq!(run.column("compression"), [method.name(), method.name()]);
        assert_eq!(
            scratch
                .json(&["kernels", "all.kpack", "-t", "gfx1100"])
                .column("name"),
            ["crowded", "halve"]
        );
    }
}

const SEARCH_PATHS: &[&str] = &["../.kpack/blas_@GFXARCH@.kpack", "../elsewhere/blas.kpack"];

#[test]
fn a_split_library_lists_its_own_objects_from_every_archive() {
    let scratch = Scratch::new();
    scratch.write(
        "lib/libblas.so",
        build::split_library("lib/libblas.so", SEARCH_PATHS),
    );
    for (target, code) in [("gfx1030", gfx1030()), ("gfx1100", gfx1100())] {
        let entries = [
            ("lib/libblas.so#0", target, &code[..]),
            ("lib/libblas.so.other#0", target, &code[..]),
        ];
        scratch.write(
            &format!(".kpack/blas_{target}.kpack"),
            build::kpack(&entries, Method::Zstd),
        );
    }
    let run = scratch.json(&["objects", "lib/libblas.so"]).exits(0);
    assert_eq!(run.column("processor"), ["gfx1030", "gfx1100"]);
    assert_eq!(run.files(), ["lib/libblas.so"; 2]);
    assert_eq!(
        scratch
            .json(&["kernels", "lib/libblas.so", "-t", "gfx1100"])
            .column("name"),
        ["crowded", "halve"]
    );
}

#[test]
fn a_split_library_without_its_archive_names_the_paths_tried() {
    let scratch = Scratch::new();
    scratch.write(
        "lib/libblas.so",
        build::split_library("lib/libblas.so", SEARCH_PATHS),
    );
    // Neither a folder nor a file of another format will do.
    scratch
        .write(".kpack/blas_gfx1030.kpack/file", "")
        .write("elsewhere/blas.kpack", gfx1100());
    let run = scratch.json(&["objects", "lib/libblas.so"]).exits(0);
    assert_eq!(run.column("status"), ["unsupported"]);
    let problems = run.problems();
    assert!(
        problems.contains("blas_") && problems.contains("elsewhere"),
        "{problems}"
    );
    for command in ["targets", "objects", "kernels"] {
        let run = scratch.run(&[command, "lib/libblas.so"]).exits(0);
        let said = run.stdout + &run.stderr;
        assert!(
            said.contains("kpack") && !said.contains("no GPU code"),
            "{command}: {said}"
        );
    }
}

#[test]
fn extract_writes_each_object_unpacked_under_a_name_of_its_own() {
    let amd = gfx1100();
    let nvidia = sm_120();
    let module = ptx("k");
    let bundle = build::compressed_bundle(
        &build::bundle(&[(hip_id("gfx1100"), &amd[..])], 4096),
        3,
        Method::Zstd,
    );
    let fatbin = build::fatbin(&[
        (120, &nvidia, Method::Lz4),
        (120, &nvidia, Method::Zstd),
        (80, &module, Method::None),
    ]);
    let scratch = Scratch::new();
    scratch
        .write("a/code", &bundle)
        .write("b/code", &bundle)
        .write("c/code", fatbin);
    scratch
        .run(&["extract", "a/code", "b/code", "c/code", "-o", "new/folder"])
        .exits(0);
    let names = scratch.list("new/folder");
    assert_eq!(names.len(), 5, "{names:?}");
    for (processor, code, count) in [
        ("gfx1100", amd, 2),
        ("sm_120", nvidia, 2),
        ("sm_80", module, 1),
    ] {
        let is_copy = |name: &&String| {
            name.contains(processor) && scratch.read(&format!("new/folder/{name}")) == code
        };
        assert_eq!(
            names.iter().filter(is_copy).count(),
            count,
            "{processor} in {names:?}"
        );
    }
}

#[test]
fn extract_overwrites_only_with_force() {
    let scratch = Scratch::new();
    scratch
        .write("code", gfx1100())
        .run(&["extract", "code", "-o", "out"])
        .exits(0);
    let written = format!("out/{}", scratch.list("out")[0]);
    let refused = scratch
        .write(&written, "edited")
        .run(&["extract", "code", "-o", "out"])
        .exits(2);
    assert!(refused.stderr.contains("--force"), "{}", refused.stderr);
    assert_eq!(scratch.read(&written), b"edited");
    scratch
        .run(&["extract", "code", "-o", "out", "--force"])
        .exits(0);
    assert!(scratch.read(&written) == gfx1100() && scratch.list("out").len() == 1);
}

#[test]
fn extract_stays_inside_its_folder() {
    let bundle = build::bundle(&[(hip_id("gfx1100/../../../entry"), &gfx1100()[..])], 8);
    let scratch = Scratch::new();
    scratch.write("x.zip", build::wheel(&[("../../member", &bundle)]));
    scratch.run(&["extract", "x.zip", "-o", "a/b/out"]).exits(0);
    assert_eq!(
        [scratch.list(""), scratch.list("a"), scratch.list("a/b")].concat(),
        ["a", "x.zip", "b", "out"]
    );
    let [name] = &scratch.list("a/b/out")[..] else {
        panic!("not one file")
    };
    assert!(scratch.read(&format!("a/b/out/{name}")) == gfx1100());
}

#[cfg(unix)]
#[test]
fn extract_never_writes_through_a_link() {
    let scratch = Scratch::new();
    scratch
        .write("code", gfx1100())
        .write("precious", "kept")
        .run(&["extract", "code", "-o", "out"])
        .exits(0);
    let written = scratch.path("out").join(&scratch.list("out")[0]);
    std::fs::remove_file(&written).unwrap();
    std::os::unix::fs::symlink("../precious", &written).unwrap();
    scratch
        .run(&["extract", "code", "-o", "out", "--force"])
        .exits(0);
    assert_eq!(scratch.read("precious"), b"kept");
}
