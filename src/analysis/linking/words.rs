//! A link problem in words.

use super::blame::{Party, Unmet};
use super::{Blame, Lack, LinkProblem, names};
use crate::name::Name;
use crate::text;

/// A longer symbol is told by its readable name alone.
const LONGEST_SYMBOL: usize = 80;

impl Party {
    fn label(&self) -> String {
        self.package.label()
    }

    /// The vendors' runtimes come in one build, and cannot be built again.
    fn is_runtime(&self) -> bool {
        ["nvidia-", "cuda-", "libcu", "rocm-"]
            .iter()
            .any(|start| self.package.name.starts_with(start))
    }

    fn reinstall(&self) -> String {
        let name = &self.package.name;
        let wanted = match &self.package.version {
            Some(version) => format!("{name}=={version}"),
            None => name.clone(),
        };
        // The name comes from a file, and the line is made to be pasted.
        let wanted: String = wanted
            .chars()
            .filter(|&c| c.is_alphanumeric() || "-_.=+".contains(c))
            .collect();
        if self.is_condas {
            format!("conda install --force-reinstall {wanted}")
        } else {
            format!("pip install --force-reinstall --no-deps {wanted}")
        }
    }
}

impl Unmet {
    fn install(&self) -> String {
        format!("{}, which {} asks for", self.wanted, self.by.label())
    }
}

impl LinkProblem {
    pub fn reason(&self) -> String {
        let asker = &self.asker;
        let lack = match &self.lack {
            Lack::Library(name) => format!("{asker} needs {name}"),
            Lack::Damaged(name) => format!("{name} is cut short or damaged"),
            Lack::Version { name, library } => {
                format!("{asker} needs the version {name} of {library}")
            }
            Lack::Symbols { first, count } => {
                let name = Name::new(first);
                let readable = text::shorten(name.template(), LONGEST_SYMBOL);
                let mut symbol = if first.len() > LONGEST_SYMBOL || readable == **first {
                    readable.into_owned()
                } else {
                    format!("{first} ({readable})")
                };
                if *count > 1 {
                    symbol += &format!(" and {} more", text::grouped(*count as u64 - 1));
                }
                format!("{asker} has the undefined symbol {symbol}")
            }
            Lack::Preloading(name) => format!("{asker} does not find {name} by itself"),
        };
        match &self.blame {
            Blame::Overwritten {
                library,
                winner,
                loser,
            } => {
                format!(
                    "{} overwrote {library} of {}, so {lack}",
                    winner.label(),
                    loser.label()
                )
            }
            Blame::Lost(owner) if matches!(self.lack, Lack::Library(_)) => {
                format!("{lack}, which {} installed and is gone", owner.label())
            }
            Blame::LibraryPath { folder, library } => {
                format!("LD_LIBRARY_PATH puts {folder}/{library} first, so {lack}")
            }
            Blame::OtherRelease {
                provider, library, ..
            } => format!("{lack}, which {library} of {} lacks", provider.label()),
            Blame::OtherVersion {
                provider, library, ..
            } => format!("{lack}, and {} has only {library}", provider.label()),
            Blame::OtherTorch(torch) => {
                format!("{lack}, which this build of {} lacks", torch.label())
            }
            Blame::System(path) => format!("{lack}, which {path} lacks"),
            Blame::NotInstalled(_) | Blame::Nobody if matches!(self.lack, Lack::Library(_)) => {
                format!("{lack}, which is not installed")
            }
            Blame::Lost(_) | Blame::LoadedBy(_) | Blame::NotInstalled(_) | Blame::Nobody => lack,
        }
    }

    pub fn remedy(&self) -> String {
        match &self.blame {
            Blame::Overwritten { winner, loser, .. } => format!(
                "Uninstall {}, then: {}",
                winner.package.name,
                loser.reinstall()
            ),
            Blame::Lost(owner) => format!("Install it again: {}", owner.reinstall()),
            Blame::LibraryPath { folder, .. } => format!("Take {folder} off LD_LIBRARY_PATH."),
            Blame::OtherRelease {
                user,
                provider,
                unmet,
                ..
            } => match unmet {
                Some(unmet) if user.is_runtime() || provider.is_runtime() => {
                    format!("Install {}.", unmet.install())
                }
                None if user.is_runtime() || provider.is_runtime() => format!(
                    "Install a release of {} that is newer than {}.",
                    provider.package.name,
                    provider.package.version.as_deref().unwrap_or("this")
                ),
                Some(unmet) => format!(
                    "Replace {} by a build for {}, or install {}.",
                    user.label(),
                    provider.label(),
                    unmet.install()
                ),
                None => format!(
                    "Replace {} by a build for {}.",
                    user.label(),
                    provider.label()
                ),
            },
            Blame::OtherVersion {
                user,
                provider,
                library,
            } => {
                let major = library
                    .rsplit(".so.")
                    .next()
                    .and_then(|version| version.split('.').next());
                match major {
                    Some(major) if names::stem(library) == "libcudart" => {
                        format!("Replace {} by a build for CUDA {major}.", user.label())
                    }
                    _ => format!(
                        "Replace {} by a build for {}.",
                        user.label(),
                        provider.label()
                    ),
                }
            }
            Blame::OtherTorch(torch) => {
                let platform = self
                    .vendor
                    .map_or("the same GPUs", |vendor| vendor.words().platform);
                format!("Replace {} by its build for {platform}.", torch.label())
            }
            Blame::NotInstalled(unmet) => format!("Install {}.", unmet.install()),
            Blame::System(path) => format!(
                "Install a newer {}, or take a build for an older system.",
                text::base_name(path)
            ),
            Blame::LoadedBy(owner) => format!(
                "Import first what loads {}, as torch does, or put its folder on LD_LIBRARY_PATH.",
                owner.package.name
            ),
            Blame::Nobody => match &self.lack {
                Lack::Library(name) => {
                    format!("Install what has {name}, or put its folder on LD_LIBRARY_PATH.")
                }
                _ => "Install the package again, from a build for this environment.".to_owned(),
            },
        }
    }
}
