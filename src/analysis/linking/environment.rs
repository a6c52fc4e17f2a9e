//! Which installed packages make up one environment, and where its system keeps libraries.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::inventory::installation::{Distribution, FileSystem, Installation, Medium, RecordKind};
use crate::machine::Installed;
use crate::text;

const DEFAULT_FOLDERS: [&str; 10] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib/powerpc64le-linux-gnu",
    "/usr/lib/powerpc64le-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

/// The packages that one interpreter sees.
pub(super) struct Environment<'a> {
    /// Never empty. All have the same files.
    pub parts: Vec<&'a Installation>,
    pub prefix: String,
    pub distributions: Vec<(&'a Installation, &'a Distribution)>,
}

impl Environment<'_> {
    pub fn files(&self) -> &(dyn FileSystem + 'static) {
        &*self.parts[0].files
    }
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The top folder of the environment that a package is installed in. An unpacked wheel has none.
fn prefix_of(distribution: &Distribution) -> Option<&str> {
    match &distribution.record {
        RecordKind::Conda(prefix, _) => Some(prefix),
        RecordKind::Checkout => None,
        RecordKind::Pip(dist_info) => {
            let site = folder_of(dist_info);
            if !site.ends_with("/site-packages") && !site.ends_with("/dist-packages") {
                return None;
            }
            let above = folder_of(site);
            let has_version = text::base_name(above).starts_with("py");
            Some(folder_of(if has_version {
                folder_of(above)
            } else {
                above
            }))
        }
    }
}

/// Whether its interpreter sees no packages but its own.
fn is_isolated(files: &(dyn FileSystem + 'static), prefix: &str) -> bool {
    match files.text(&format!("{prefix}/pyvenv.cfg")) {
        Some(settings) => !settings
            .replace(' ', "")
            .contains("include-system-site-packages=true"),
        None => !files.names_in(&format!("{prefix}/conda-meta")).is_empty(),
    }
}

pub(super) fn all(installations: &[Arc<Installation>]) -> Vec<Environment<'_>> {
    let whole: Vec<&Installation> = installations
        .iter()
        .map(|each| &**each)
        .filter(|each| each.medium != Medium::Archive)
        .collect();
    let mut environments = Vec::new();
    for parts in whole.chunk_by(|_, next| next.extends_previous) {
        let mut isolated: HashMap<&str, bool> = HashMap::default();
        let mut by_prefix: BTreeMap<Option<&str>, Environment> = BTreeMap::new();
        for &part in parts {
            for distribution in &part.distributions {
                let prefix = prefix_of(distribution);
                if prefix.is_none() && distribution.record != RecordKind::Checkout {
                    continue;
                }
                let key = prefix.filter(|prefix| {
                    parts.len() == 1
                        && *isolated
                            .entry(prefix)
                            .or_insert_with(|| is_isolated(&*part.files, prefix))
                });
                let environment = by_prefix.entry(key).or_insert_with(|| Environment {
                    parts: parts.to_vec(),
                    prefix: prefix.unwrap_or(&parts[0].root).to_owned(),
                    distributions: Vec::new(),
                });
                environment.distributions.push((part, distribution));
            }
        }
        environments.extend(by_prefix.into_values());
    }
    environments
}

/// Where the loader looks last.
pub(super) struct System {
    cached: HashMap<String, Vec<String>>,
    folders: Vec<String>,
}

impl System {
    pub fn of(installation: &Installation) -> Self {
        let files = &*installation.files;
        let mut cached: HashMap<String, Vec<String>> = HashMap::default();
        // The cache's table of strings has each library's path, whichever version of the format it is.
        if let Some(cache) = files
            .real_path("/etc/ld.so.cache")
            .and_then(|path| files.open(&path))
        {
            for path in cache
                .split(|&byte| byte == 0)
                .filter(|path| path.starts_with(b"/"))
            {
                let path = String::from_utf8_lossy(path).into_owned();
                cached
                    .entry(text::base_name(&path).to_owned())
                    .or_default()
                    .push(path);
            }
        }
        let mut folders = Vec::new();
        // A container's runtime makes the cache again when it starts.
        if installation.medium == Medium::Image {
            for name in files.names_in("/etc/ld.so.conf.d") {
                let settings = files
                    .text(&format!("/etc/ld.so.conf.d/{name}"))
                    .unwrap_or_default();
                folders.extend(
                    settings
                        .lines()
                        .map(str::trim)
                        .filter(|line| line.starts_with('/'))
                        .take(64)
                        .map(str::to_owned),
                );
            }
        }
        folders.extend(DEFAULT_FOLDERS.map(str::to_owned));
        Self { cached, folders }
    }

    /// The paths at which a library may be, in order.
    pub fn places(&self, name: &str) -> Vec<String> {
        let mut places = self.cached.get(name).cloned().unwrap_or_default();
        places.extend(self.folders.iter().map(|folder| format!("{folder}/{name}")));
        places
    }
}

/// NVIDIA's cuda-compat, where programs find it before the system's driver.
pub(crate) fn forward_compatible_driver(installation: &Installation) -> Option<Installed> {
    let mut folders = installation.library_path.clone();
    match installation.medium {
        Medium::Archive => return None,
        // The container toolkit prefers it to an older driver.
        Medium::Image => folders.extend(
            ["compat", "compat/lib.real"].map(|folder| format!("/usr/local/cuda/{folder}")),
        ),
        Medium::Folder => {
            let cached = System::of(installation).cached.remove("libcuda.so.1");
            folders.extend(
                cached
                    .iter()
                    .flatten()
                    .map(|path| folder_of(path).to_owned()),
            );
        }
    }
    for folder in folders.iter().filter(|folder| folder.contains("compat")) {
        for name in installation.files.names_in(folder) {
            if let Some(Ok(driver)) = name.strip_prefix("libcuda.so.").map(Installed::parse) {
                return Some(driver);
            }
        }
    }
    None
}
