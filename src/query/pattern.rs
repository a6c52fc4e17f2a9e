//! Patterns for processors and for kinds of code.

use globset::{GlobBuilder, GlobMatcher};

use crate::arch::{Features, Target};
use crate::format::model::Kind;

/// `compile_matcher` panics on a pattern that is too large, and no processor has a long name.
const LONGEST_PATTERN: usize = 200;
const FEATURES: [&str; 6] = [
    "xnack+",
    "xnack-",
    "sramecc+",
    "sramecc-",
    "sram-ecc+",
    "sram-ecc-",
];

/// A processor or glob, and the features that it requires.
#[derive(Clone, Debug)]
pub(crate) struct TargetPattern {
    pub text: String,
    glob: GlobMatcher,
    features: Features,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("in `{0}`, a feature is xnack+, xnack-, sramecc+ or sramecc-")]
    Feature(String),
    #[error("in `{0}`: {1}")]
    Glob(String, globset::ErrorKind),
    #[error("the target is too long")]
    TooLong,
}

impl TargetPattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        let target = Target::parse(&text.trim().to_lowercase());
        let lower = text.trim().to_lowercase();
        if !lower
            .split(':')
            .skip(1)
            .all(|part| FEATURES.contains(&part))
        {
            return Err(PatternError::Feature(text.to_owned()));
        }
        let glob = GlobBuilder::new(target.processor_name())
            .case_insensitive(true)
            .build();
        let glob =
            glob.map_err(|error| PatternError::Glob(text.to_owned(), error.kind().clone()))?;
        if text.len() > LONGEST_PATTERN {
            return Err(PatternError::TooLong);
        }
        Ok(Self {
            text: target.to_string(),
            glob: glob.compile_matcher(),
            features: target.features,
        })
    }

    pub fn matches(&self, target: &Target) -> bool {
        let mut features = self
            .features
            .named()
            .into_iter()
            .zip(target.features.named());
        self.glob.is_match(target.processor_name())
            && features.all(|((_, wanted), (_, has))| wanted.is_none() || wanted == has)
    }
}

/// Some of the code in a file, as `size --drop` names it.
#[derive(Clone, Debug)]
pub(crate) enum CodePattern {
    Kind(Kind),
    Target(TargetPattern),
}

impl CodePattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        match text.trim().to_lowercase().parse() {
            Ok(kind) => Ok(Self::Kind(kind)),
            Err(_) => TargetPattern::parse(text).map(Self::Target),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Kind(kind) => kind.name(),
            Self::Target(pattern) => &pattern.text,
        }
    }
}
