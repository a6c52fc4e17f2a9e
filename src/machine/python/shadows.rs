//! The copies that Python never imports, since an earlier site has the same.

use std::path::{Path, PathBuf};

use super::{entries, name_of};

/// Namespace packages such as `nvidia/cublas/lib` go no deeper, and links may form a ring.
const DEEPEST: usize = 4;

pub(super) fn shadowed(sites: &[PathBuf]) -> Vec<PathBuf> {
    let mut hidden = Vec::new();
    for (index, later) in sites.iter().enumerate() {
        for earlier in &sites[..index] {
            hide_modules(earlier, later, 0, &mut hidden);
            let installed: Vec<String> = entries(earlier)
                .iter()
                .filter_map(|path| distribution(path))
                .collect();
            let mut records = entries(later);
            records.retain(|path| distribution(path).is_some_and(|name| installed.contains(&name)));
            hidden.extend(records);
        }
    }
    hidden
}

fn distribution(path: &Path) -> Option<String> {
    let folder = name_of(path);
    let (name, _version) = folder.strip_suffix(".dist-info")?.rsplit_once('-')?;
    Some(name.to_lowercase())
}

fn hide_modules(earlier: &Path, later: &Path, depth: usize, hidden: &mut Vec<PathBuf>) {
    for path in entries(later) {
        let name = name_of(&path);
        let first = earlier.join(&name);
        if first.is_file()
            || first.join("__init__.py").is_file()
            || (first.is_dir() && name.ends_with(".libs"))
        {
            hidden.push(path);
        } else if first.is_dir() && depth < DEEPEST {
            hide_modules(&first, &path, depth + 1, hidden);
        }
    }
}
