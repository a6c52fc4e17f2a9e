//! Finding llvm-objdump and nvdisasm.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fmt, fs};

use super::Error;
use crate::arch::{Processor, Target};
use crate::process;

/// What the caller's user knows the ways to name a program, and to set the time limit, by.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub programs: [&'static str; 2],
    pub time_limit: &'static str,
}

/// Which programs to run, and for how long. Clones share what the search has found.
#[derive(Clone, Debug)]
pub(crate) struct Tools {
    /// Paths that the user gave, by [`Disassembler`].
    named: [Option<PathBuf>; 2],
    pub(super) time_limit: Duration,
    pub(super) settings: Settings,
    found: Arc<[OnceLock<Vec<Program>>; 2]>,
}

impl Default for Tools {
    fn default() -> Self {
        Self::new([None, None], None, Settings::default())
    }
}

impl Tools {
    /// A program that is named is the only one tried. The time limit is a minute unless it is given.
    pub fn new(
        named: [Option<PathBuf>; 2],
        time_limit: Option<Duration>,
        settings: Settings,
    ) -> Self {
        let time_limit = time_limit.unwrap_or(Duration::from_secs(60));
        Self {
            named,
            time_limit,
            settings,
            found: Arc::default(),
        }
    }

    /// The newest first. The error says how to install one.
    pub(super) fn programs(&self, disassembler: Disassembler) -> Result<&[Program], Error> {
        let name = disassembler.name();
        let named = &self.named[disassembler as usize];
        let programs = self.found[disassembler as usize].get_or_init(|| {
            let paths = named
                .as_deref()
                .map_or_else(|| disassembler.search(), resolve);
            let mut programs: Vec<_> = paths
                .into_iter()
                .map(|path| self.identify(name, path))
                .collect();
            programs.sort_by_key(|program| Reverse(program.version));
            programs
        });
        match named {
            _ if !programs.is_empty() => Ok(programs),
            Some(path) => Err(Error::NamedMissing {
                setting: self.settings.programs[disassembler as usize],
                path: path.display().to_string(),
            }),
            None => Err(Error::NotFound {
                program: name,
                remedy: self.remedy(disassembler),
            }),
        }
    }

    pub(super) fn is_named(&self, disassembler: Disassembler) -> bool {
        self.named[disassembler as usize].is_some()
    }

    fn remedy(&self, disassembler: Disassembler) -> String {
        format!(
            "{}, or name one with {}",
            disassembler.how_to_install(),
            self.settings.programs[disassembler as usize]
        )
    }

    pub(super) fn advice_on_refusal(
        &self,
        disassembler: Disassembler,
        target: Option<&Target>,
    ) -> String {
        let name = target.map_or("its processor", Target::processor_name);
        let setting = self.settings.programs[disassembler as usize];
        match target.and_then(Target::processor) {
            Some(Processor::Amd(gfx)) if gfx.major < 8 => {
                "LLVM cannot disassemble gfx6 and gfx7".to_owned()
            }
            Some(Processor::Nvidia(sm)) if sm.number < 75 => {
                format!(
                    "CUDA 13 dropped {name}: install the nvdisasm of CUDA 12, or name it with {setting}"
                )
            }
            Some(
                Processor::Amd(_)
                | Processor::Nvidia(_)
                | Processor::Intel(_)
                | Processor::Apple(_),
            )
            | None => {
                format!(
                    "It may be too old for {name}. {}",
                    self.remedy(disassembler)
                )
            }
        }
    }

    fn identify(&self, name: &'static str, path: PathBuf) -> Program {
        let time_limit = self.time_limit.min(Duration::from_secs(5));
        let banner =
            process::run(&path, &["--version".into()], time_limit, &|| false).unwrap_or_default();
        Program {
            name,
            path,
            version: version(&banner),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    name: &'static str,
    pub path: PathBuf,
    version: Option<(u32, u32)>,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            Some((major, minor)) => write!(f, "{} {major}.{minor}", self.name),
            None => write!(f, "{}", self.path.display()),
        }
    }
}

fn version(banner: &str) -> Option<(u32, u32)> {
    let (_, rest) = banner
        .split_once("LLVM version ")
        .or_else(|| banner.split_once(", release "))?;
    let mut numbers = rest.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Disassembler {
    LlvmObjdump,
    Nvdisasm,
}

impl Disassembler {
    fn name(self) -> &'static str {
        self.into()
    }

    fn how_to_install(self) -> &'static str {
        match self {
            Self::LlvmObjdump => {
                "Install a recent LLVM (`apt install llvm`, `brew install llvm`) or ROCm"
            }
            Self::Nvdisasm => "Install the latest with `pip install -U nvidia-cuda-nvdisasm`",
        }
    }

    /// The folders of the vendor's toolkit and of Python packages, where `*` ends a part of the path.
    fn usual_folders(self) -> Vec<PathBuf> {
        let (variables, roots, inside, packages): (&[&str], &[&str], &[&str], &[&str]) = match self
        {
            Self::LlvmObjdump => (
                &["ROCM_PATH", "HIP_PATH"],
                &["/opt/rocm*", "/opt/homebrew/opt", "/usr/local/opt"],
                &["llvm/bin", "lib/llvm/bin", "bin"],
                &["_rocm_sdk_core/lib/llvm/bin"],
            ),
            Self::Nvdisasm => (
                &["CUDA_HOME", "CUDA_PATH"],
                &["/usr/local/cuda*", "/opt/cuda"],
                &["bin"],
                &["nvidia/*/bin", "triton/backends/nvidia/bin"],
            ),
        };
        let toolkits = from_environment(variables).chain(roots.iter().map(PathBuf::from));
        // pipx and uv link to the program from outside the environment that holds it and its extras.
        let own = env::current_exe().and_then(fs::canonicalize).ok();
        let pythons = (own
            .as_deref()
            .and_then(|program| program.ancestors().nth(2))
            .map(Path::to_owned)
            .into_iter())
        .chain(from_environment(&["VIRTUAL_ENV", "CONDA_PREFIX"]))
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(on_path().filter_map(|folder| folder.parent().map(Path::to_owned)));
        let sites = [
            "lib/python3*/site-packages",
            "lib/python3*/dist-packages",
            "Lib/site-packages",
        ];
        [
            below(toolkits.collect(), inside),
            below(below(pythons.collect(), &sites), packages),
        ]
        .concat()
    }

    fn search(self) -> Vec<PathBuf> {
        // A relative folder could be the very one whose files are being examined.
        let folders = on_path()
            .chain(self.usual_folders())
            .filter(|folder| folder.is_absolute());
        let paths = folders.flat_map(|folder| expand(&folder.join(format!("{}*", self.name()))));
        let mut seen = HashSet::new();
        paths
            .filter(|path| self.is_program(path))
            .filter(|path| seen.insert(fs::canonicalize(path).ok()))
            .collect()
    }

    /// `llvm-objdump`, `llvm-objdump-22` or `llvm-objdump.exe`.
    fn is_program(self, path: &Path) -> bool {
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(env::consts::EXE_SUFFIX));
        let Some(version) = name.and_then(|name| name.strip_prefix(self.name())) else {
            return false;
        };
        version.chars().all(|c| c == '-' || c.is_ascii_digit()) && path.is_file()
    }
}

fn below(roots: Vec<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
    roots
        .iter()
        .flat_map(|root| parts.iter().map(|part| root.join(part)))
        .collect()
}

fn from_environment(variables: &[&str]) -> impl Iterator<Item = PathBuf> {
    variables.iter().filter_map(env::var_os).map(PathBuf::from)
}

fn on_path() -> impl Iterator<Item = PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .collect::<Vec<_>>()
        .into_iter()
}

/// A path as it is, or a bare name on PATH.
fn resolve(named: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if named.components().count() == 1 {
        candidates.extend(on_path().map(|folder| folder.join(named)));
    }
    candidates.extend(std::path::absolute(named));
    candidates
        .into_iter()
        .filter(|path| path.is_file())
        .take(1)
        .collect()
}

/// The paths that a pattern stands for, in which `*` can end any part.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    pattern
        .components()
        .fold(vec![PathBuf::new()], |folders, part| {
            let Some(prefix) = part
                .as_os_str()
                .to_str()
                .and_then(|part| part.strip_suffix('*'))
            else {
                return folders.iter().map(|folder| folder.join(part)).collect();
            };
            let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
            let matching =
                entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
            let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
            paths.sort();
            paths
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_banners() {
        assert_eq!(
            version("Debian LLVM version 14.0.6\n  Optimized build."),
            Some((14, 0))
        );
        assert_eq!(
            version("Cuda compilation tools, release 13.5, V13.5.76"),
            Some((13, 5))
        );
        assert_eq!(version("GNU objdump 2.40"), None);
    }
}
