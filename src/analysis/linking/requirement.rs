//! What a package says that it needs of another.

use crate::inventory::Package;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Requirement {
    pub name: String,
    /// As in `==2.11.0` or `>=12,<13`; empty for any.
    pub versions: String,
    /// Only with an extra, as in `onnxruntime-gpu[cuda]`.
    pub is_optional: bool,
}

impl Requirement {
    /// Of the `Requires-Dist` lines of a METADATA file.
    pub fn all_in(metadata: &str) -> Vec<Self> {
        let head = metadata.lines().take_while(|line| !line.trim().is_empty());
        head.filter_map(|line| line.strip_prefix("Requires-Dist:"))
            .map(Self::parse)
            .collect()
    }

    /// Takes conda's `libcublas >=12.4,<13` too.
    pub fn parse(text: &str) -> Self {
        let (wanted, marker) = text.trim().split_once(';').unwrap_or((text.trim(), ""));
        let name_end = wanted
            .find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
            .unwrap_or(wanted.len());
        let (name, rest) = wanted.split_at(name_end);
        let versions = rest.rsplit(']').next().unwrap_or(rest);
        Self {
            name: Package::normal_name(name),
            versions: versions.replace([' ', '(', ')'], ""),
            is_optional: marker.contains("extra"),
        }
    }

    /// Whether a version is plainly not among those that it takes. Only the numbers of a release are compared.
    pub fn rules_out(&self, version: &str) -> bool {
        let installed = numbers(version);
        self.versions.split(',').any(|clause| {
            let bound = clause.trim_start_matches(['=', '<', '>', '~', '!']);
            let operator = &clause[..clause.len() - bound.len()];
            let mut wanted = numbers(bound);
            let mut installed = installed.clone();
            if !bound.ends_with('*') {
                wanted.resize(wanted.len().max(installed.len()), 0);
            }
            installed.resize(wanted.len(), 0);
            match operator {
                "==" | "===" => installed != wanted,
                ">=" | "~=" => installed < wanted,
                ">" => installed <= wanted,
                "<=" => installed > wanted,
                "<" => installed >= wanted,
                _ => false,
            }
        })
    }
}

fn numbers(version: &str) -> Vec<u64> {
    let release = version.split('+').next().unwrap_or(version);
    release
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_pep_440_has_it() {
        for (line, version, is_ruled_out) in [
            ("torch (==2.11.0)", "2.11.0+cu130", false),
            ("torch==2.13", "2.11.0", true),
            (
                "cuda-toolkit[cublas]==13.0.*; platform_system == \"Linux\"",
                "13.0.2",
                false,
            ),
            ("libcublas >=12.4,<13", "13.0", true),
            ("base", "1", false),
        ] {
            assert_eq!(
                Requirement::parse(line).rules_out(version),
                is_ruled_out,
                "{line}"
            );
        }
    }
}
