//! Editable installs, whose code lies where it was built.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{Folder, entries, name_of};
use crate::text;

/// The importable folders and modules of each editable install in a site.
pub(super) fn folders(site: &Path) -> Vec<Folder> {
    let all = entries(site);
    let mut folders = Vec::new();
    for file in &all {
        let name = name_of(file);
        let paths = if name.ends_with(".pth") && name != "easy-install.pth" {
            read(file)
                .lines()
                .flat_map(|line| importable(site, line))
                .collect()
        } else if name.ends_with(".egg-link") {
            importable(site, read(file).lines().next().unwrap_or_default())
        } else if name.starts_with("__editable__") && name.ends_with(".py") {
            mapped(&read(file))
        } else {
            continue;
        };
        if paths.is_empty() {
            continue;
        }
        let dist_info = owner(&all, &name);
        for path in paths {
            folders.push(Folder {
                path,
                dist_info: dist_info.clone(),
            });
        }
    }
    folders
}

fn read(file: &Path) -> String {
    if !file.is_file() {
        return String::new();
    }
    text::decode(fs::read(file).unwrap_or_default())
}

/// The `.dist-info` folder whose record lists a file of the site.
fn owner(site: &[PathBuf], file: &str) -> Option<String> {
    let line_start = format!("{file},");
    let folder = site.iter().find(|folder| {
        read(&folder.join("RECORD"))
            .lines()
            .any(|line| line.starts_with(&line_start))
    })?;
    Some(name_of(folder))
}

/// What Python can import from the folder that a line of a `.pth` file names. A checkout also holds builds and data.
fn importable(site: &Path, line: &str) -> Vec<PathBuf> {
    const NOT_IMPORTED: [&str; 8] = [
        "build",
        "dist",
        "test",
        "tests",
        "third_party",
        "csrc",
        "venv",
        "env",
    ];
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') || line.starts_with("import ") {
        return Vec::new();
    }
    let folder = site.join(line);
    if folder.starts_with(site) && !line.contains("..") {
        return Vec::new();
    }
    let mut modules = entries(&folder);
    modules.retain(|path| {
        let name = name_of(path);
        if path.is_dir() {
            !name.contains(['.', '-']) && !NOT_IMPORTED.contains(&name.as_str())
        } else {
            name.ends_with(".so") || name.ends_with(".pyd")
        }
    });
    // Where there are regular packages, the other folders are no namespace packages.
    if modules
        .iter()
        .any(|path| path.join("__init__.py").is_file())
    {
        modules.retain(|path| path.is_file() || path.join("__init__.py").is_file());
    }
    modules
}

/// From setuptools' finder: `MAPPING: dict[str, str] = {'vllm': '/src/vllm/vllm'}`.
fn mapped(finder: &str) -> Vec<PathBuf> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"': '([^']+)'").expect("a valid pattern"));
    let mapping = finder
        .lines()
        .find(|line| line.starts_with("MAPPING"))
        .unwrap_or_default();
    let paths = VALUE
        .captures_iter(mapping)
        .map(|found| PathBuf::from(found[1].replace(r"\\", r"\")));
    paths.filter(|path| path.is_dir()).collect()
}
