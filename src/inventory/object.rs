//! Files, containers and code objects.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::blob::Blob;
use super::source::{Cache, Extent};
use crate::format::compression::Method;
use crate::format::container::Format;
use crate::format::model::{Claim, Kernel, Kind, Module, Status};
use crate::format::{self, Context, llvm};
use crate::target::nvidia::{Sm, Suffix};
use crate::target::{Target, Vendor};

/// A file on disk, or a member of an archive.
#[derive(Debug)]
pub(crate) struct File {
    /// The input's number, then the file's position in each folder or archive around it.
    pub order: Vec<u32>,
    /// The path as shown: `x.whl/pkg/lib.so`.
    pub label: String,
    /// Where in the label the path below the input begins.
    pub(super) relative_at: usize,
    pub size: u64,
    /// Bytes on disk for each byte of this file: below 1 inside a compressed archive.
    pub disk_share: f64,
    /// A host file's sections, in file order and without overlaps.
    pub sections: Vec<(String, Range<usize>)>,
    pub(super) cache: Arc<Cache>,
}

impl File {
    /// The path below the folder or archive that was named; empty for a file that was named itself.
    pub fn relative(&self) -> &str {
        &self.label[self.relative_at..]
    }

    pub fn base_name(&self) -> &str {
        self.label.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or(&self.label)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Loadable,
    /// Input to a linker.
    Relocatable,
    /// Found by scanning data.
    Embedded,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loadable => "loadable",
            Self::Relocatable => "relocatable",
            Self::Embedded => "embedded",
        }
    }
}

/// A bundle, fatbin or the like. A bare code object has one of its own, without format or label.
#[derive(Debug)]
pub(crate) struct Container {
    pub file: Arc<File>,
    /// Counts loadable containers before embedded ones, so that IDs do not depend on the scan.
    pub index: u32,
    pub format: Option<Format>,
    pub label: Option<String>,
    pub role: Role,
    pub section: Option<String>,
    /// Its bytes in the file; empty when they are elsewhere.
    pub place: Range<usize>,
    /// What spoils all its entries, such as a wrong hash.
    pub damage: OnceLock<String>,
}

#[derive(Debug)]
pub(super) struct Contents {
    module: Module,
    size: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct CodeObject {
    pub container: Arc<Container>,
    pub index: u32,
    /// `input[.member…].container.entry`.
    pub id: String,
    pub kind: Kind,
    pub entry_id: Option<String>,
    pub declared: Option<Target>,
    pub compression: Option<Method>,
    /// The bytes of the file that hold it; empty when they are elsewhere, as in a kpack archive.
    pub stored: Range<usize>,
    /// Whether other objects are unpacked from the same `stored` bytes.
    pub shares_stream: bool,
    pub source_name: Option<String>,
    pub(super) options: Option<String>,
    pub(super) fault: Option<(Status, String)>,
    pub(super) is_padded: bool,
    pub(super) claimed_size: Option<u64>,
    /// `None` for a row that only reports damage.
    pub(super) extent: Option<Extent>,
    /// Entries that point at the same bytes share this.
    pub(super) contents: Arc<OnceLock<Contents>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consistency {
    Consistent,
    Conflict,
    SingleSource,
    Unknown,
}

impl Consistency {
    pub fn name(self) -> &'static str {
        match self {
            Self::Consistent => "consistent",
            Self::Conflict => "conflict",
            Self::SingleSource => "single-source",
            Self::Unknown => "unknown",
        }
    }
}

impl CodeObject {
    pub fn file(&self) -> &Arc<File> {
        &self.container.file
    }

    pub fn role(&self) -> Role {
        self.container.role
    }

    /// What the payload says; `None` until it is read, and for good if a filter ruled it out by its header.
    pub fn module(&self) -> Option<&Module> {
        self.contents.get().map(|contents| &contents.module)
    }

    pub fn kernels(&self) -> &[Kernel] {
        self.module().map_or(&[], |module| &module.kernels)
    }

    /// `None` when the payload cannot be read, so that it may have kernels that we do not see.
    pub fn kernel_count(&self) -> Option<usize> {
        Some(self.module()?.kernels.len()).filter(|&count| count > 0 || self.status() < Status::Unsupported)
    }

    /// The container's target, else the payload's.
    pub fn target(&self) -> Option<&Target> {
        self.declared.as_ref().or_else(|| {
            let module = self.module()?;
            module.payload_target.as_ref().or(module.claims.first().map(|claim| &claim.target))
        })
    }

    /// Empty when it is unknown.
    pub fn target_name(&self) -> &str {
        self.target().map_or("", Target::as_str)
    }

    pub fn processor(&self) -> Option<&str> {
        self.target().map(Target::processor)
    }

    /// The target that the code itself was built for, which is what its bits must be read by.
    pub fn built_for(&self) -> Option<&Target> {
        self.module().and_then(|module| module.payload_target.as_ref()).or(self.target())
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target()?.vendor()
    }

    /// Bytes once decompressed.
    pub fn size(&self) -> Option<u64> {
        self.contents.get().and_then(|contents| contents.size).or(self.claimed_size)
    }

    /// Its place in the file, if it has one of its own.
    pub fn place(&self) -> Option<Range<usize>> {
        Some(self.stored.clone()).filter(|stored| !self.shares_stream && !stored.is_empty())
    }

    pub fn options(&self) -> Option<&str> {
        self.options.as_deref().or_else(|| self.module()?.options.as_deref())
    }

    /// Whether this is code at all, and not just a row that reports damage or a missing file.
    pub fn is_code(&self) -> bool {
        self.extent.is_some() || self.declared.is_some()
    }

    pub fn status(&self) -> Status {
        let by_header = self.fault.as_ref().map(|(status, _)| *status);
        let by_container = self.container.damage.get().map(|_| Status::Malformed);
        by_header.max(by_container).max(self.module().map(|module| module.status)).unwrap_or_default()
    }

    /// Why the status is not complete, the outermost cause first.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        let outer = self.container.damage.get().into_iter().chain(self.fault.as_ref().map(|(_, problem)| problem));
        outer.chain(self.module().into_iter().flat_map(|module| &module.problems)).map(String::as_str)
    }

    /// What the container, the header and the notes each say of the target.
    pub fn claims(&self) -> Vec<Claim> {
        let declared = self.declared.clone().map(|target| Claim { source: "container", target, exact: true });
        declared.into_iter().chain(self.module().into_iter().flat_map(|module| module.claims.clone())).collect()
    }

    /// The first two claims that disagree.
    pub fn conflict(&self) -> Option<(Claim, Claim)> {
        let claims = self.claims();
        let mut pairs = claims.iter().enumerate().flat_map(|(at, a)| claims[at + 1..].iter().map(move |b| (a, b)));
        pairs.find(|(a, b)| !agree(a, b)).map(|(a, b)| (a.clone(), b.clone()))
    }

    pub fn consistency(&self) -> Consistency {
        match self.claims().len() {
            0 => Consistency::Unknown,
            1 => Consistency::SingleSource,
            _ if self.conflict().is_some() => Consistency::Conflict,
            _ => Consistency::Consistent,
        }
    }

    /// The decompressed payload, read again from the input.
    pub fn bytes(&self) -> Result<Blob, String> {
        let extent =
            self.extent.as_ref().filter(|_| !self.is_opaque() || self.compression.is_none() || self.shares_stream);
        let extent = extent.ok_or_else(|| self.problems().next().unwrap_or("it has no bytes").to_owned())?;
        let bytes = self.unpadded(self.file().cache.open(extent)?);
        match extent.damage() {
            Some(damage) if bytes.is_empty() => Err(damage.to_owned()),
            _ => Ok(bytes),
        }
    }

    /// Whether the container already says that the payload cannot be read.
    fn is_opaque(&self) -> bool {
        matches!(self.fault, Some((Status::Unsupported, _)))
    }

    fn unpadded(&self, bytes: Blob) -> Blob {
        let padding = if self.is_padded { bytes.iter().rev().take_while(|&&byte| byte == 0).count() } else { 0 };
        bytes.slice(0..bytes.len() - padding)
    }

    pub(super) fn needs_bytes(&self) -> bool {
        self.extent.is_some() && !self.is_opaque()
    }

    pub(super) fn read(&self, context: &Context) {
        self.contents.get_or_init(|| {
            let mut contents = Contents { module: Module::default(), size: None };
            let Some(extent) = self.extent.as_ref().filter(|_| self.needs_bytes()) else { return contents };
            let (bytes, damage) = match extent.open() {
                Ok(bytes) => (bytes, extent.damage().map(str::to_owned)),
                Err(refusal) => (Vec::new().into(), Some(refusal)),
            };
            let is_short = self.shares_stream && self.fault.is_none() && self.claimed_size > Some(bytes.len() as u64);
            let damage = damage.or_else(|| is_short.then(|| "it lies beyond the end of its unpacked group".to_owned()));
            if !bytes.is_empty() || (damage.is_none() && self.fault.is_none()) {
                let bytes = self.unpadded(bytes);
                contents = Contents {
                    module: format::read_module(self.kind, &bytes, context),
                    size: Some(bytes.len() as u64),
                };
                bytes.release();
            }
            if let Some(target) = &self.declared {
                llvm::assume_processor(&mut contents.module, target.processor());
            }
            if let Some(damage) = damage.filter(|_| self.container.damage.get().is_none()) {
                contents.module.status = Status::Malformed;
                contents.module.problems.insert(0, damage);
            }
            contents
        });
    }
}

fn agree(a: &Claim, b: &Claim) -> bool {
    // A cubin's header cannot say `f`.
    let sm =
        |claim: &Claim| Sm::parse(claim.target.processor()).map(|sm| (sm.current_number(), sm.suffix == Suffix::Exact));
    if let (Some(a), Some(b)) = (sm(a), sm(b)) {
        return a == b;
    }
    let (features_a, features_b) = (a.target.features, b.target.features);
    a.target.processor() == b.target.processor()
        && if a.exact && b.exact { features_a == features_b } else { features_a.compatible(features_b) }
}
