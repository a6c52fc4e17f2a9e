//! The kernels, files and packages that a user has excused from a gate.

use regex::{RegexSet, escape};

use crate::inventory::FileInfo;
use crate::name::Name;

/// Templates, each whole or by its last parts, in which `*` stands for any text. A symbol works too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Templates(RegexSet);

#[derive(Debug, thiserror::Error)]
#[error("in what is allowed: {0}")]
pub(crate) struct AllowError(#[from] regex::Error);

impl Templates {
    pub fn parse<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Result<Self, AllowError> {
        let mut regexes = Vec::new();
        for pattern in patterns {
            regexes.push(format!("(?:^|::){}$", wildcards(pattern.as_ref().trim())));
        }
        Ok(Self(RegexSet::new(regexes)?))
    }

    pub fn contain(&self, name: &Name) -> bool {
        !self.0.is_empty() && (self.0.is_match(name.template()) || self.0.is_match(name.stored()))
    }
}

/// Packages by name, and paths whole or by their last parts, in which `*` stands for any text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places(RegexSet);

impl Places {
    pub fn parse<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Result<Self, AllowError> {
        let mut regexes = Vec::new();
        for pattern in patterns {
            let regex = wildcards(pattern.as_ref().trim().trim_end_matches('/'));
            // pip takes `-` and `_` for the same, and ignores case.
            let regex = regex.replace(r"\-", "_").replace('_', "[-_]");
            regexes.push(format!("(?i)(?:^|/){regex}$"));
        }
        Ok(Self(RegexSet::new(regexes)?))
    }

    pub fn contain_owner_of(&self, file: &FileInfo) -> bool {
        self.0.is_match(file.owner())
    }

    pub fn contain(&self, file: &FileInfo) -> bool {
        self.contain_owner_of(file) || self.0.is_match(&file.label)
    }

    pub fn contain_path(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

/// A list in which each item may be either.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    pub places: Places,
    pub templates: Templates,
}

impl Allowed {
    pub fn parse(items: &[String]) -> Result<Self, AllowError> {
        Ok(Self {
            places: Places::parse(items)?,
            templates: Templates::parse(items)?,
        })
    }
}

fn wildcards(pattern: &str) -> String {
    escape(pattern).replace(r"\*", ".*")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_goes_by_whole_parts() {
        // c++filt: void blas::gemm<float>(float*)
        let name = Name::new("_ZN4blas4gemmIfEEvPT_");
        let allows = |pattern| Templates::parse([pattern]).unwrap().contain(&name);
        assert!(
            [
                "gemm",
                "blas::gemm",
                "blas::*",
                "ge*",
                "_ZN4blas4gemmIfEEvPT_"
            ]
            .into_iter()
            .all(allows)
        );
        assert!(
            !["gem", "emm", "las::gemm", "blas", "g.mm", ""]
                .into_iter()
                .any(allows)
        );
    }
}
