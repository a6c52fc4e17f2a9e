//! Versions of PTX and CUDA, and the drivers that know them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Version(pub u32, pub u32);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(major, minor) = self;
        write!(f, "{major}.{minor}")
    }
}

/// The CUDA release that introduced a PTX version, by the release history in NVIDIA's PTX manual.
pub(crate) fn cuda_release(ptx: Version) -> Option<Version> {
    match ptx {
        Version(6, minor @ 0..=2) => Some(Version(9, minor)),
        Version(6, minor @ 3..=5) => Some(Version(10, minor - 3)),
        Version(major @ 7, minor @ 0..=8) | Version(major @ (8 | 9), minor @ 0..=5) => {
            Some(Version(major + 4, minor))
        }
        Version(8, minor @ 6..=8) => Some(Version(12, minor + 1)),
        _ => None,
    }
}

/// The oldest driver that some code loads with. The order is that of the drivers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Driver {
    /// Older than our tables, or not NVIDIA's.
    #[default]
    Any,
    Branch(u32),
    /// Newer than our tables.
    Newer,
}

/// A branch's number, with 0 for any; or "newer".
impl serde::Serialize for Driver {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Any => serializer.serialize_u32(0),
            Self::Branch(branch) => serializer.serialize_u32(*branch),
            Self::Newer => serializer.serialize_str("newer"),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Driver {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let branch = serde_json::Value::deserialize(deserializer)?.as_u64();
        Ok(match branch.and_then(|branch| u32::try_from(branch).ok()) {
            Some(0) => Self::Any,
            Some(branch) => Self::Branch(branch),
            None => Self::Newer,
        })
    }
}

/// By PTX major and minor version, from 7.0 on: the release history in NVIDIA's PTX manual.
const PTX_BRANCHES: [&[u32]; 3] = [
    &[445, 455, 460, 465, 470, 495, 510, 515, 520],
    &[525, 530, 535, 545, 550, 555, 565, 570, 575],
    &[580, 590, 595, 610, 615, NEWEST_BRANCH],
];
const NEWEST_BRANCH: u32 = 620;
/// Windows numbers a branch's drivers up to the next branch: 616.92 is one of 615.
const BRANCH_STEP: u32 = 5;
/// A cubin loads with any driver of its toolkit's major version: NVIDIA's minor version compatibility.
const CUDA_BRANCHES: [(u32, u32); 3] = [(11, 450), (12, 525), (13, 580)];

impl Driver {
    /// The first that unpacks zstd entries, by rapids-cmake's documentation.
    pub const ZSTD: Self = Self::Branch(550);

    /// From a version as nvidia-smi prints it: `570.86.10`.
    pub fn installed(version: &str) -> Option<Self> {
        let mut parts = version.trim().trim_start_matches(['r', 'R']).split('.');
        let branch: u32 = parts.next()?.parse().ok()?;
        let rest_is_numbers = parts.all(|part| part.parse::<u32>().is_ok());
        if branch < 100 || !rest_is_numbers {
            return None;
        }
        if branch >= NEWEST_BRANCH + BRANCH_STEP {
            Some(Self::Newer)
        } else {
            Some(Self::Branch(branch))
        }
    }

    pub fn for_ptx(Version(major, minor): Version) -> Self {
        let Some(row) = major.checked_sub(7) else {
            return Self::Any;
        };
        let branch = PTX_BRANCHES
            .get(row as usize)
            .and_then(|row| row.get(minor as usize));
        branch.map_or(Self::Newer, |&branch| Self::Branch(branch))
    }

    pub fn for_cubin(Version(toolkit, _): Version) -> Self {
        let [(oldest, _), ..] = CUDA_BRANCHES;
        match CUDA_BRANCHES.iter().find(|(major, _)| *major == toolkit) {
            Some(&(_, branch)) => Self::Branch(branch),
            None if toolkit < oldest => Self::Any,
            None => Self::Newer,
        }
    }

    /// The newest CUDA release whose PTX it knows.
    pub fn newest_ptx_release(self) -> Option<Version> {
        let mut newest = None;
        for (major, row) in (7..).zip(PTX_BRANCHES) {
            for (minor, &branch) in (0..).zip(row) {
                if Self::Branch(branch) <= self {
                    newest = cuda_release(Version(major, minor));
                }
            }
        }
        newest
    }

    /// The newest major version of CUDA whose cubins it loads.
    pub fn newest_cuda(self) -> Option<u32> {
        CUDA_BRANCHES
            .iter()
            .rfind(|&&(_, branch)| Self::Branch(branch) <= self)
            .map(|&(major, _)| major)
    }

    pub fn branch(self) -> Option<u32> {
        if let Self::Branch(branch) = self {
            Some(branch)
        } else {
            None
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any driver"),
            Self::Branch(branch) => write!(f, "driver {branch}"),
            Self::Newer => write!(f, "a driver newer than {NEWEST_BRANCH}"),
        }
    }
}

impl super::Sm {
    /// The first driver that knows a GPU of this generation, by NVIDIA's support matrix and the lists of GPUs in
    /// its open kernel modules. Some products came later.
    pub fn first_driver(self) -> Driver {
        match self.current_number() {
            80 | 86 => Driver::Branch(450),
            89 | 90 => Driver::Branch(520),
            100 | 120 => Driver::Branch(570),
            103 | 121 => Driver::Branch(580),
            _ => Driver::Any,
        }
    }

    /// The last driver that knows it: any of the returned branch.
    pub fn last_branch(self) -> Option<u32> {
        match self.number {
            _ if self.is_jetson() => None,
            35 | 37 => Some(470),
            50..=70 => Some(580),
            _ => None,
        }
    }

    /// Whether it is too old for a driver.
    pub fn is_dropped_by(self, driver: Driver) -> bool {
        // Windows numbers branch 580 up to 582.
        self.last_branch()
            .is_some_and(|last| driver >= Driver::Branch(last + BRANCH_STEP))
    }

    /// An Orin's driver 540 has numbers of its own: 540.4 came with CUDA 12.6, and those before it with 12.2.
    pub fn on_jetson(self, version: &str) -> Option<Driver> {
        let rest = version.strip_prefix("540.")?;
        let minor: u32 = rest.split('.').next()?.parse().ok()?;
        if !self.is_jetson() {
            return None;
        }
        Some(Driver::Branch(if minor >= 4 { 560 } else { 535 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ptx_version_names_its_cuda_release() {
        let release = |ptx| Some(cuda_release(Version::parse(ptx)?)?.to_string());
        for (ptx, cuda) in [
            ("6.0", "9.0"),
            ("6.4", "10.1"),
            ("7.8", "11.8"),
            ("8.5", "12.5"),
            ("8.7", "12.8"),
            ("9.5", "13.5"),
        ] {
            assert_eq!(release(ptx).as_deref(), Some(cuda));
        }
        assert_eq!(["12.0", "x"].map(release), [None, None]);
    }
}
