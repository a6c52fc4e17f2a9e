//! The browser's settings file. It overrides only what it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::keys::{ActionName, Keystroke};
use super::theme::Colours;
use crate::query::Field;
use crate::query::field::UnknownField;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// Of the kernel table.
    pub(super) columns: Vec<FieldName>,
    pub ascii: bool,
    /// Off leaves the mouse to the terminal, for selecting text.
    pub(super) mouse: Option<bool>,
    pub(super) theme: Colours,
    pub(super) keys: BTreeMap<ActionName, Vec<Keystroke>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct FieldName(pub Field);

impl TryFrom<String> for FieldName {
    type Error = UnknownField;

    fn try_from(name: String) -> Result<Self, UnknownField> {
        Field::parse(&name).map(Self)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, std::io::Error),
    #[error("{}, {}", .0.display(), .1)]
    Mistake(PathBuf, Mistake),
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct Mistake {
    line: usize,
    message: String,
}

impl Config {
    /// The named file, which must exist, or the one in the user's config folder if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = named.map(Path::to_owned).or_else(usual_path) else {
            return Ok(Self::default());
        };
        let bytes =
            std::fs::read(&path).map_err(|error| ConfigError::Unreadable(path.clone(), error))?;
        Self::parse(&crate::text::decode(bytes)).map_err(|error| ConfigError::Mistake(path, error))
    }

    pub(super) fn parse(text: &str) -> Result<Self, Mistake> {
        toml::from_str(text).map_err(|error| {
            let line = text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count()
                + 1;
            Mistake {
                line,
                message: error.message().to_owned(),
            }
        })
    }
}

fn usual_path() -> Option<PathBuf> {
    let path = dirs::config_dir()?.join("gpubrowse").join("config.toml");
    path.exists().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_names_its_line() {
        for (text, wanted) in [
            (
                "ascii = true\ncolumns = [\"regsiters\"]",
                "line 2: unknown field `regsiters`: did you mean `registers`?",
            ),
            (
                "[theme]\n\naccent = \"teal-ish\"",
                "line 3: `teal-ish` is no colour",
            ),
            (
                "[keys]\nquit = [\"q\"]\ncpy = [\"c\"]",
                "line 3: unknown action `cpy`: did you mean `copy`?",
            ),
            (
                "[keys]\nquit = [\"hyper-q\"]",
                "line 2: `hyper-q` is no key",
            ),
            ("\r\n\r\ncolour = 1", "line 3: unknown field `colour`"),
        ] {
            let error = Config::parse(text).unwrap_err().to_string();
            assert!(error.starts_with(wanted), "{error}");
        }
    }

    /// What users stored must open in every later release: add files beside this one, and never edit it.
    #[test]
    fn the_first_releases_config_opens() {
        let config = Config::parse(include_str!("../../fixtures/stored/config-1.toml")).unwrap();
        assert_eq!(
            config
                .columns
                .iter()
                .map(|field| field.0.name)
                .collect::<Vec<_>>(),
            ["registers", "spills", "shared_bytes", "occupancy"]
        );
        assert_eq!(
            (config.ascii, config.mouse, config.keys.len()),
            (true, Some(false), 2)
        );
    }
}
