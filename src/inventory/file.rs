//! Packages and their files.

use std::ops::Deref;
use std::sync::Arc;

use super::{Cache, Container, FileId, Launcher, Object, PackageId, Role, Row};
use crate::arch::Cpu;
use crate::format::host::{HostFile, Section};
use crate::text;

/// What a package manager installs.
#[derive(Clone, Debug)]
pub(crate) struct Package {
    /// Two wheels of one version are two builds.
    pub id: PackageId,
    pub name: String,
    pub version: Option<String>,
}

impl Package {
    pub fn new(name: String, version: Option<String>) -> Self {
        Self {
            id: PackageId::fresh(),
            name,
            version,
        }
    }

    /// A Python package's name as pip shows it.
    pub fn normal_name(name: &str) -> String {
        let words: Vec<&str> = name
            .split(['-', '_', '.'])
            .filter(|word| !word.is_empty())
            .collect();
        words.join("-").to_lowercase()
    }

    /// "torch 2.16.0".
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.name),
            None => self.name.clone(),
        }
    }
}

/// A file on disk, or a member of an archive, with its containers.
#[derive(Clone, Debug)]
pub(crate) struct File {
    pub info: Arc<FileInfo>,
    /// In file order. A library without GPU code has none.
    pub containers: Vec<Container>,
}

impl Deref for File {
    type Target = FileInfo;

    fn deref(&self) -> &FileInfo {
        &self.info
    }
}

impl File {
    pub fn objects(&self) -> impl Iterator<Item = &Object> + Clone {
        self.containers
            .iter()
            .flat_map(|container| &container.objects)
    }

    pub fn kernels(&self) -> impl Iterator<Item = Row> {
        self.objects().flat_map(Row::kernels_of)
    }

    pub fn has_objects(&self) -> bool {
        self.objects().next().is_some()
    }

    /// Whether it has code besides what it keeps for a linker.
    pub fn is_linked(&self) -> bool {
        self.objects()
            .any(|object| object.role() == Role::Loadable && object.is_code())
    }

    pub fn add(&mut self, container: Container) {
        let place = (container.place.start, container.index);
        let at = self
            .containers
            .partition_point(|other| (other.place.start, other.index) < place);
        self.containers.insert(at, container);
    }
}

/// What is true of a file whatever it holds. Each of its containers refers to this.
#[derive(Debug)]
pub(crate) struct FileInfo {
    pub id: FileId,
    /// The input's number, then the file's position in each folder or archive around it.
    pub order: Vec<u32>,
    /// The path as shown: `x.whl/pkg/lib.so`.
    pub label: String,
    /// Where in the label the path below the input begins.
    pub relative_at: usize,
    pub package: Option<Arc<Package>>,
    pub host: Option<HostFile>,
    pub launcher: Option<Launcher>,
    pub size: u64,
    /// Bytes on disk for each byte of this file: below 1 inside a compressed archive.
    pub disk_share: f64,
    /// Data that came with a package, such as its tests' broken archives. That it cannot be read fails no gate.
    pub is_incidental: bool,
    pub cache: Arc<Cache>,
}

impl FileInfo {
    /// A file of which only the path is known.
    pub fn named(label: String, cache: Arc<Cache>) -> Self {
        Self {
            id: FileId::fresh(),
            order: Vec::new(),
            relative_at: label.len(),
            label,
            package: None,
            host: None,
            launcher: None,
            size: 0,
            disk_share: 1.0,
            is_incidental: false,
            cache,
        }
    }

    /// The number of the input that it was found in.
    pub fn input(&self) -> Option<u32> {
        self.order.first().copied()
    }

    /// The path below the folder or archive that was named; empty for a file that was named itself.
    pub fn relative(&self) -> &str {
        &self.label[self.relative_at..]
    }

    pub fn base_name(&self) -> &str {
        text::base_name(&self.label)
    }

    /// Its package's name, or else the path that was named, which stands for one.
    pub fn owner(&self) -> &str {
        match &self.package {
            Some(package) => &package.name,
            None => self.label[..self.relative_at].trim_end_matches('/'),
        }
    }

    pub fn version(&self) -> Option<&str> {
        self.package.as_ref()?.version.as_deref()
    }

    /// "torch 2.16.0".
    pub fn owner_label(&self) -> String {
        match &self.package {
            Some(package) => package.label(),
            None => self.owner().to_owned(),
        }
    }

    /// NVIDIA's licence restricts disassembling its own libraries, so those are left alone until the
    /// user asks about instructions.
    pub fn is_nvidias_own(&self) -> bool {
        const LIBRARIES: &str = "cublas cudnn cufft curand cusolver cusparse cutensor cupti cuda. cudadevrt npp nvjpeg nvinfer nvperf";
        let name = self.base_name().trim_start_matches("lib");
        let is_library = self.host.is_some()
            && LIBRARIES
                .split(' ')
                .any(|library| name.starts_with(library));
        is_library || self.owner().starts_with("nvidia-") || self.owner() == "flashinfer-cubin"
    }

    /// What a host file's own code is for.
    pub fn cpu(&self) -> Option<Cpu> {
        self.host.as_ref()?.cpu
    }

    pub fn sections(&self) -> &[Section] {
        match &self.host {
            Some(host) => &host.sections,
            None => &[],
        }
    }

    /// What it takes on disk.
    pub fn stored(&self) -> u64 {
        (self.size as f64 * self.disk_share).round() as u64
    }
}
