//! The manual's examples are real: each `$ gpubrowse` line of a console block is run, and must print what follows it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")])
        .collect()
}

/// The block as it would be today.
fn rerun(block: &str) -> String {
    let commands = block
        .lines()
        .filter_map(|line| line.strip_prefix("$ gpubrowse "));
    let transcripts = commands.map(|arguments| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpubrowse"));
        let output = command
            .args(shell_words::split(arguments).unwrap())
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        format!("$ gpubrowse {arguments}\n{printed}")
    });
    transcripts.collect()
}

#[test]
fn examples_print_what_the_manual_shows() {
    let block = Regex::new("(?s)```console\n(.*?)```\n").unwrap();
    let mut examples = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap().replace("\r\n", "\n");
        let fresh = block.replace_all(&text, |found: &Captures| {
            examples += 1;
            format!("```console\n{}```\n", rerun(&found[1]))
        });
        if std::env::var_os("GPUBROWSE_UPDATE_MANUAL").is_some() {
            fs::write(&page, &*fresh).unwrap();
        } else {
            let difference = similar::TextDiff::from_lines(text.as_str(), &*fresh)
                .unified_diff()
                .to_string();
            assert!(
                difference.is_empty(),
                "{} is out of date:\n{difference}",
                page.display()
            );
        }
    }
    assert!(examples > 5);
}

#[test]
fn links_lead_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]+)(?:#([^)]+))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = fs::read(page.with_file_name(&found[1]))
                .unwrap_or_else(|_| panic!("{}: {}", page.display(), &found[0]));
            let headings = String::from_utf8_lossy(&target)
                .to_lowercase()
                .replace(['`', '\''], "")
                .replace(' ', "-");
            assert!(
                found
                    .get(2)
                    .is_none_or(|anchor| headings.contains(&format!("#-{}", anchor.as_str()))),
                "{}",
                &found[0]
            );
        }
    }
}
