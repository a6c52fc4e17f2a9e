//! The link check on environments that are changed here. Each was held against Python's own import, by the `truth` of
//! its case in `fixtures/cases/stack`.

use std::fs;

use walkdir::WalkDir;

use crate::common::build::tar;
use crate::common::{Run, Scratch, fixture};

const SITE: &str = "env/lib/python3.11/site-packages";

fn files_of(case: &str) -> Vec<(String, Vec<u8>)> {
    let root = fixture("cases/stack").join(case);
    let files = WalkDir::new(&root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            (
                format!("env/{}", file.path().strip_prefix(&root).unwrap().display()),
                fs::read(file.path()).unwrap(),
            )
        })
        .collect()
}

fn copy_of(case: &str) -> Scratch {
    let scratch = Scratch::new();
    for (name, bytes) in files_of(case) {
        scratch.write(&name, bytes);
    }
    scratch
}

/// The reason and the remedy of the one row that fails to link.
fn complaint(run: Run) -> String {
    let answer = run.exits(1).json();
    let row = &answer["packages"][0];
    assert_eq!(
        (&row["cause"], &row["problems"][0]["cause"]),
        (&"link".into(), &"link".into())
    );
    format!("{} {}", row["reason"], row["remedy"])
}

#[test]
fn the_package_that_overwrote_a_library_is_named_with_versions() {
    let said = complaint(copy_of("link-overwritten").json(&["doctor", "env", "--gpu", "A100"]));
    assert!(
        said.contains("base-old 1.0 overwrote libring.so.2 of base 2.0")
            && said.contains("base==2.0"),
        "{said}"
    );
}

#[test]
fn a_library_that_is_gone_or_cut_is_to_be_installed_again() {
    let scratch = copy_of("link-sound");
    let library = format!("{SITE}/base/lib/libgpurt.so.13");
    scratch.write(&library, &scratch.read(&library)[..2000]);
    assert!(complaint(scratch.json(&["doctor", "env", "--gpu", "A100"])).contains("base==2.0"));
    fs::remove_file(scratch.path(&library)).unwrap();
    assert!(complaint(scratch.json(&["doctor", "env", "--gpu", "A100"])).contains("base==2.0"));
}

#[test]
fn the_library_path_is_searched() {
    let scratch = copy_of("link-library");
    scratch.write(
        "elsewhere/libgpurt.so.12",
        scratch.read(&format!("{SITE}/base/lib/libgpurt.so.13")),
    );
    Run::of(
        scratch
            .command()
            .env("LD_LIBRARY_PATH", scratch.path("elsewhere"))
            .args(["doctor", "env", "--gpu", "A100"]),
    )
    .exits(0);
}

#[test]
fn an_environment_in_an_image_is_checked_too() {
    for (case, status) in [("link-sound", 0), ("link-symbol", 1)] {
        let files = files_of(case);
        let members: Vec<(&str, &[u8])> = files
            .iter()
            .map(|(name, bytes)| (name.as_str(), &bytes[..]))
            .collect();
        let image = tar(&[
            ("manifest.json", br#"[{"Layers": ["a/layer.tar"]}]"#),
            ("a/layer.tar", &tar(&members)),
        ]);
        Scratch::new()
            .write("image.tar", image)
            .run(&["doctor", "image.tar", "--gpu", "A100"])
            .exits(status);
    }
}

#[test]
fn a_lone_library_is_said_not_to_be_linked() {
    let scratch = copy_of("link-symbol");
    let answer = scratch
        .json(&["doctor", &format!("{SITE}/ext"), "--gpu", "A100"])
        .exits(0)
        .json();
    assert!(
        answer["unchecked"][0]
            .as_str()
            .unwrap()
            .starts_with("linking")
    );
}

#[test]
fn size_names_what_a_later_layer_deletes() {
    let first = tar(&[
        ("k.ptx", &crate::common::ptx("k")),
        ("tmp/big.whl", &vec![7; 100_000]),
    ]);
    let second = tar(&[("tmp/.wh.big.whl", b"")]);
    let image = tar(&[
        (
            "manifest.json",
            br#"[{"Layers": ["a/layer.tar", "b/layer.tar"]}]"#,
        ),
        ("a/layer.tar", &first),
        ("b/layer.tar", &second),
    ]);
    let answer = Scratch::new()
        .write("image.tar", image)
        .json(&["size", "image.tar"])
        .json();
    assert_eq!(
        (&answer["advice"][0]["kind"], &answer["advice"][0]["stored"]),
        (&"deleted-files".into(), &100_000.into())
    );
}
