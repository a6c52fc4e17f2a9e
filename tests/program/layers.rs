//! Each part of `src/` uses only those above it in `docs/architecture.md`.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// The folders in the diagram, after the two files that serve all.
fn layers(root: &Path) -> Vec<String> {
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let diagram = page.split("```").nth(1).unwrap();
    let folder = Regex::new(r"(?m)(?:^ *|<--- +)(\w+)/").unwrap();
    let mut layers = vec!["text".to_owned(), "process".to_owned()];
    for found in folder.captures_iter(diagram) {
        layers.push(found[1].to_owned());
    }
    layers.push("api".to_owned());
    layers
}

#[test]
fn no_layer_uses_one_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let layers = layers(root);
    let used_part = Regex::new(r"\bcrate::(?:([a-z_]+)|\{([a-z_, ]+)\})").unwrap();
    let mut faults = Vec::new();
    for entry in WalkDir::new(root.join("src")) {
        let path = entry.unwrap().into_path();
        let relative = path
            .strip_prefix(root.join("src"))
            .unwrap()
            .with_extension("");
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let own = relative.iter().next().unwrap().to_str().unwrap();
        if matches!(own, "lib" | "main") || relative.ends_with("tests") {
            continue;
        }
        let place = layers.iter().position(|layer| layer == own);
        let place = place.unwrap_or_else(|| panic!("the diagram lacks {own}"));
        let source = fs::read_to_string(&path).unwrap();
        let without_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in used_part.captures_iter(without_tests) {
            let names = found.get(1).or(found.get(2)).unwrap().as_str();
            for name in names.split(", ") {
                if !layers[..=place].iter().any(|layer| layer == name) {
                    faults.push(format!("{} uses {name}", relative.display()));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
