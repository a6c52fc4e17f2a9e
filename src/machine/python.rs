//! Where the active Python environment keeps its packages.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::process::{self, Failure};

#[derive(Debug, Default)]
pub(crate) struct Environment {
    pub folders: Vec<PathBuf>,
    /// Folders inside those that are no part of it.
    pub left_out: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoEnvironment {
    #[error("no Python environment is active, and python3 is not on PATH")]
    NoPython,
    #[error("{} {}", .0.display(), .1)]
    Refused(PathBuf, String),
}

pub(crate) fn environment(time_limit: Duration) -> Result<Environment, NoEnvironment> {
    if let Some(prefix) = folder_in("VIRTUAL_ENV") {
        let settings = fs::read_to_string(prefix.join("pyvenv.cfg"))
            .unwrap_or_default()
            .replace(' ', "");
        let folders = if settings.contains("include-system-site-packages=true") {
            site_folders(
                &prefix.join(if cfg!(windows) {
                    "Scripts/python"
                } else {
                    "bin/python"
                }),
                time_limit,
            )?
        } else {
            vec![prefix]
        };
        return Ok(Environment {
            folders,
            ..Environment::default()
        });
    }
    if let Some(prefix) = folder_in("CONDA_PREFIX") {
        // The base environment holds the others, and every package that was ever downloaded.
        return Ok(Environment {
            left_out: vec![prefix.join("envs"), prefix.join("pkgs")],
            folders: vec![prefix],
        });
    }
    let python = process::find("python3")
        .or_else(|| process::find("python"))
        .ok_or(NoEnvironment::NoPython)?;
    Ok(Environment {
        folders: site_folders(&python, time_limit)?,
        ..Environment::default()
    })
}

fn site_folders(python: &Path, time_limit: Duration) -> Result<Vec<PathBuf>, NoEnvironment> {
    let arguments = [
        "-c".into(),
        "import sys; print(*sys.path, sep='\\n')".into(),
    ];

    let output =
        process::run(python, &arguments, time_limit, &|| false).map_err(
            |failure| match failure {
                Failure::Refused(why) => NoEnvironment::Refused(python.to_owned(), why),
                Failure::TooSlow | Failure::Cancelled => {
                    NoEnvironment::Refused(python.to_owned(), "did not answer in time".to_owned())
                }
            },
        )?;
    let folders = output
        .lines()
        .filter(|line| line.ends_with("-packages"))
        .map(PathBuf::from);
    let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
    if folders.is_empty() {
        Err(NoEnvironment::Refused(
            python.to_owned(),
            "has no site-packages folder".to_owned(),
        ))
    } else {
        Ok(folders)
    }
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
