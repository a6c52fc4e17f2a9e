//! Where a Python environment keeps its packages, found as Python would find them.

mod editable;
mod shadows;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::process::{self, Failure};

#[derive(Debug, Default)]
pub(crate) struct Environment {
    /// In the order in which Python looks.
    pub folders: Vec<Folder>,
    /// Files and folders inside those that are no part of it, or that Python never imports.
    pub left_out: Vec<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    /// For an editable install, the name of its `.dist-info` folder.
    pub dist_info: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoEnvironment {
    #[error("no Python environment is active, and python3 is not on PATH")]
    NoPython,
    #[error("{} {}", .0.display(), .1)]
    Refused(PathBuf, String),
}

/// The environment that is active, else the one that holds this program, else that of the `python3` on PATH.
pub(crate) fn active(time_limit: Duration) -> Result<Environment, NoEnvironment> {
    if let Some(prefix) = folder_in("VIRTUAL_ENV").or_else(|| folder_in("CONDA_PREFIX")) {
        return Ok(Environment::of_prefix(&prefix));
    }
    if let Some(environment) = env::current_exe()
        .ok()
        .and_then(|program| around_us(&program))
    {
        return Ok(environment);
    }
    let mut refusal = NoEnvironment::NoPython;
    // On Windows and on a new Mac, python3 may be a stub that only offers to install one.
    for python in ["python3", "python"].into_iter().filter_map(process::find) {
        if let Some(environment) = python.ancestors().nth(2).and_then(at) {
            return Ok(environment);
        }
        match site_folders(&python, time_limit) {
            Ok(sites) => return Ok(Environment::of_sites(sites.clone(), &sites)),
            Err(why) => refusal = why,
        }
    }
    Err(refusal)
}

/// The virtual or conda environment whose top folder this is.
pub(crate) fn at(prefix: &Path) -> Option<Environment> {
    if prefix.join("pyvenv.cfg").is_file() || prefix.join("conda-meta").is_dir() {
        Some(Environment::of_prefix(prefix))
    } else {
        None
    }
}

/// pipx and uv give a tool an environment to itself, which is not the one that its user means.
fn around_us(program: &Path) -> Option<Environment> {
    let prefix = program.ancestors().nth(2)?;
    let sites = sites_in(prefix);
    let mut records = sites
        .iter()
        .flat_map(|site| entries(site))
        .filter(|path| path.extension().is_some_and(|end| end == "dist-info"));
    let is_tool = |path: &Path| {
        ["gpubrowse-", "pip-", "setuptools-", "wheel-"]
            .iter()
            .any(|start| name_of(path).starts_with(start))
    };
    records.find(|path| !is_tool(path))?;
    at(prefix)
}

impl Environment {
    fn of_prefix(prefix: &Path) -> Self {
        let own = sites_in(prefix);
        let version = own
            .first()
            .and_then(|site| site.parent())
            .map(name_of)
            .unwrap_or_default();
        let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        let is_conda = prefix.join("conda-meta").is_dir();

        let mut before = Vec::new();
        let mut after = Vec::new();
        if is_conda {
            before.extend(user_site(&version));
        } else if setting(&settings, "include-system-site-packages")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            after.extend(user_site(&version));
            if let Some(home) = setting(&settings, "home") {
                after.extend(system_sites(Path::new(home), &version));
            }
        }
        let roots = [&[prefix.to_owned()], &before[..], &after[..]].concat();
        let mut environment = Self::of_sites(roots, &[before, own, after].concat());
        if settings.is_empty() {
            // conda's base environment holds the others, and every package that was ever downloaded.
            environment
                .left_out
                .extend([prefix.join("envs"), prefix.join("pkgs")]);
        }
        environment
    }

    /// `roots` hold the `sites`, which are in Python's order.
    fn of_sites(roots: Vec<PathBuf>, sites: &[PathBuf]) -> Self {
        let mut folders: Vec<Folder> = roots
            .into_iter()
            .map(|path| Folder {
                path,
                dist_info: None,
            })
            .collect();
        for site in sites {
            folders.extend(editable::folders(site));
        }
        Self {
            folders,
            left_out: shadows::shadowed(sites),
        }
    }
}

fn setting<'a>(settings: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    Some(value.trim())
}

/// Sorted; none where the folder cannot be read, which the loader reports.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn sites_in(prefix: &Path) -> Vec<PathBuf> {
    let mut sites = Vec::new();
    // conda's python3.1 is a link to python3.11.
    for version in entries(&prefix.join("lib"))
        .into_iter()
        .filter(|path| !path.is_symlink())
    {
        sites.push(version.join("site-packages"));
    }
    sites.push(prefix.join("Lib").join("site-packages"));
    sites.retain(|site| site.is_dir());
    sites
}

/// `version` is as in `python3.11`.
fn user_site(version: &str) -> Option<PathBuf> {
    if folder_in("PYTHONNOUSERSITE").is_some() {
        return None;
    }
    let base = folder_in("PYTHONUSERBASE").or_else(|| Some(folder_in("HOME")?.join(".local")))?;
    let site = base.join("lib").join(version).join("site-packages");
    site.is_dir().then_some(site)
}

/// `home` is the folder of the interpreter that a virtual environment was made with.
fn system_sites(home: &Path, version: &str) -> Vec<PathBuf> {
    let base = home.parent().unwrap_or(home);
    let mut sites = vec![
        base.join(format!("local/lib/{version}/dist-packages")),
        base.join("lib/python3/dist-packages"),
        base.join(format!("lib64/{version}/site-packages")),
        base.join(format!("lib/{version}/site-packages")),
        home.join("Lib").join("site-packages"),
    ];
    sites.retain(|site| site.is_dir());
    sites.dedup_by(|a, b| same_file::is_same_file(a, b).unwrap_or(false));
    sites
}

fn site_folders(python: &Path, time_limit: Duration) -> Result<Vec<PathBuf>, NoEnvironment> {
    let refused = |why: &str| NoEnvironment::Refused(python.to_owned(), why.to_owned());
    let arguments = [
        "-c".into(),
        "import sys; print(*sys.path, sep='\\n')".into(),
    ];
    let output = match process::run(python, &arguments, time_limit, &|| false) {
        Ok(output) => output,
        Err(Failure::Refused(why)) => return Err(refused(&why)),
        Err(Failure::TooSlow | Failure::Cancelled) => {
            return Err(refused("did not answer in time"));
        }
    };
    let mut folders: Vec<PathBuf> = output
        .lines()
        .filter(|line| line.ends_with("-packages"))
        .map(PathBuf::from)
        .collect();
    folders.retain(|folder| folder.is_dir());
    if folders.is_empty() {
        return Err(refused("has no site-packages folder"));
    }
    Ok(folders)
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
