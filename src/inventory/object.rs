//! Code objects.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Container, Extent, File, ReadError, Role};
use crate::arch::loader::{self, Fit, Form};
use crate::arch::nvidia::driver::{Driver, Version};
use crate::arch::{Target, Vendor};
use crate::blob::Blob;
use crate::format::compression::Method;
use crate::format::container::Format;
use crate::format::model::{Claim, Kernel, Kind, Module, Status};
use crate::format::{self, ReadContext, llvm};

#[derive(Debug, Default)]
pub(crate) struct Contents {
    module: Module,
    size: Option<u64>,
    kept: super::code::Kept,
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
    /// The bytes that it takes in a kpack archive.
    pub stored_elsewhere: u64,
    /// Whether other objects are unpacked from the same `stored` bytes.
    pub shares_stream: bool,
    pub source_name: Option<String>,
    pub options: Option<String>,
    pub fault: Option<(Status, String)>,
    pub is_padded: bool,
    pub claimed_size: Option<u64>,
    /// `None` for a row that only reports damage.
    pub extent: Option<Extent>,
    /// Entries that point at the same bytes share this.
    pub contents: Arc<OnceLock<Contents>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Consistency {
    Consistent,
    Conflict,
    SingleSource,
    Unknown,
}

impl Consistency {
    pub fn name(self) -> &'static str {
        self.into()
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

    pub(super) fn kept(&self) -> Option<&super::code::Kept> {
        self.contents.get().map(|contents| &contents.kept)
    }

    pub fn kernels(&self) -> &[Kernel] {
        self.module().map_or(&[], |module| &module.kernels)
    }

    /// `None` when the payload cannot be read, so that it may have kernels that we do not see.
    pub fn kernel_count(&self) -> Option<usize> {
        Some(self.module()?.kernels.len())
            .filter(|&count| count > 0 || self.status() < Status::Unsupported)
    }

    /// The container's target, unless that leaves something for the payload to tell.
    pub fn header_target(&self) -> Option<&Target> {
        self.declared
            .as_ref()
            .filter(|declared| !declared.is_family())
    }

    /// The container's target, else the payload's.
    pub fn target(&self) -> Option<&Target> {
        self.header_target().or_else(|| {
            let module = self.module();
            let stated = module
                .and_then(|module| module.payload_target.as_ref())
                .or(self.declared.as_ref());
            stated.or_else(|| {
                module?
                    .claims
                    .first()
                    .map(|claim| &claim.target)
                    .or(module?.implied_target.as_ref())
            })
        })
    }

    /// How well it suits a GPU, if its driver would take it.
    pub fn fit(&self, gpu: &Target) -> Option<Fit> {
        let own = || loader::fit(gpu, self.loads_as()?, self.kind.form()?);
        let fallback = || loader::fit(gpu, self.module()?.fallback.as_ref()?, Form::Portable);
        self.declared
            .as_ref()
            .is_none_or(|listed| loader::looks_at(gpu, listed))
            .then(|| own().or_else(fallback))?
    }

    /// Whether it is SPIR-V with doubles, for a GPU that has none.
    pub fn needs_missing_doubles(&self, gpu: &Target) -> bool {
        let mut capabilities = self
            .module()
            .into_iter()
            .flat_map(|module| module.capabilities.iter().flatten());
        loader::lacks_doubles(gpu) && capabilities.any(|capability| capability == "Float64")
    }

    /// Empty when it is unknown.
    pub fn target_name(&self) -> &str {
        self.target().map_or("", Target::as_str)
    }

    pub fn processor_name(&self) -> Option<&str> {
        self.target().map(Target::processor_name)
    }

    /// The target that the code itself was built for, which is what its bits must be read by.
    pub fn built_for(&self) -> Option<&Target> {
        self.module()
            .and_then(|module| module.payload_target.as_ref())
            .or(self.target())
    }

    /// The target that decides where it runs. nvcc puts a tile kernel's sm_120a cubin into an entry for sm_120.
    pub fn loads_as(&self) -> Option<&Target> {
        let narrows = |own: &&Target| {
            self.kind == Kind::Cubin
                && self
                    .declared
                    .as_ref()
                    .is_some_and(|outer| own.narrows(outer))
        };
        self.built_for().filter(narrows).or(self.target())
    }

    /// Whether it is PTX or IR, or keeps the PTX that it was compiled from.
    pub fn has_text(&self) -> bool {
        self.kind.is_text() || self.module().is_some_and(|module| module.keeps_ptx)
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target()?.vendor()
    }

    /// The oldest driver that loads it, as far as it has been read.
    pub fn needs_driver(&self) -> Driver {
        let Some(module) = self.module() else {
            return Driver::Any;
        };
        let ptx = module
            .ptx_version
            .as_deref()
            .and_then(Version::parse)
            .filter(|_| self.kind == Kind::Ptx);
        let own = ptx
            .map(Driver::for_ptx)
            .or(module.toolkit.map(Driver::for_cubin))
            .unwrap_or_default();
        let is_zstd_entry =
            self.container.format == Some(Format::Fatbin) && self.compression == Some(Method::Zstd);
        if is_zstd_entry {
            own.max(Driver::ZSTD)
        } else {
            own
        }
    }

    /// Bytes once decompressed.
    pub fn size(&self) -> Option<u64> {
        self.contents
            .get()
            .and_then(|contents| contents.size)
            .or(self.claimed_size)
    }

    /// Its place in the file, if it has one of its own.
    pub fn place(&self) -> Option<Range<usize>> {
        Some(self.stored.clone()).filter(|stored| !self.shares_stream && !stored.is_empty())
    }

    pub fn options(&self) -> Option<&str> {
        self.options
            .as_deref()
            .or_else(|| self.module()?.options.as_deref())
    }

    /// Whether this is code at all, and not just a row that reports damage or a missing file.
    pub fn is_code(&self) -> bool {
        self.extent.is_some() || self.declared.is_some()
    }

    pub fn status(&self) -> Status {
        let by_header = self.fault.as_ref().map(|(status, _)| *status);
        let by_container = self.container.damage.get().map(|_| Status::Malformed);
        by_header
            .max(by_container)
            .max(self.module().map(|module| module.status))
            .unwrap_or_default()
    }

    /// Why the status is not complete, the outermost cause first.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        let outer = self
            .container
            .damage
            .get()
            .into_iter()
            .chain(self.fault.as_ref().map(|(_, problem)| problem));
        outer
            .chain(
                self.module()
                    .into_iter()
                    .flat_map(|module| &module.problems),
            )
            .map(String::as_str)
    }

    /// What the container, the header and the notes each say of the target.
    pub fn claims(&self) -> Vec<Claim> {
        let declared = self.declared.clone().map(|target| Claim {
            source: "container",
            target,
            exact: true,
        });
        declared
            .into_iter()
            .chain(
                self.module()
                    .into_iter()
                    .flat_map(|module| module.claims.clone()),
            )
            .collect()
    }

    /// The first two claims that disagree.
    pub fn conflict(&self) -> Option<(Claim, Claim)> {
        let mut claims = self.claims();
        if self.declared.is_some() && self.loads_as() != self.target() {
            claims.remove(0);
        }
        let mut pairs = claims
            .iter()
            .enumerate()
            .flat_map(|(at, a)| claims[at + 1..].iter().map(move |b| (a, b)));
        pairs
            .find(|(a, b)| !a.target.agrees_with(&b.target, a.exact && b.exact))
            .map(|(a, b)| (a.clone(), b.clone()))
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
    pub fn bytes(&self) -> Result<Blob, ReadError> {
        let extent = self
            .extent
            .as_ref()
            .filter(|_| !self.is_opaque() || self.compression.is_none() || self.shares_stream);
        let extent = extent.ok_or_else(|| {
            ReadError::damaged(self.problems().next().unwrap_or("it has no bytes"))
        })?;
        let bytes = self.unpadded(self.file().cache.open(extent)?);
        match extent.damage() {
            Some(damage) if bytes.is_empty() => Err(damage.clone()),
            _ => Ok(bytes),
        }
    }

    /// The payload, or the bytes that stand for it where it cannot be unpacked.
    pub fn stored_bytes(&self) -> Result<Blob, ReadError> {
        self.bytes().or_else(|error| {
            self.extent
                .as_ref()
                .and_then(Extent::packed)
                .ok_or(error)?
                .open()
        })
    }

    /// Whether the container already says that the payload cannot be read.
    fn is_opaque(&self) -> bool {
        matches!(self.fault, Some((Status::Unsupported, _)))
    }

    fn unpadded(&self, bytes: Blob) -> Blob {
        let padding = if self.is_padded {
            bytes.iter().rev().take_while(|&&byte| byte == 0).count()
        } else {
            0
        };
        bytes.slice(0..bytes.len() - padding)
    }

    pub fn shares_source(&self, other: &Self) -> bool {
        matches!((&self.extent, &other.extent), (Some(a), Some(b)) if a.shares_source(b))
    }

    pub fn needs_bytes(&self) -> bool {
        self.extent.is_some() && !self.is_opaque()
    }

    /// Gives the payload if it had to unpack it, for whoever has more to do with it.
    pub fn read(&self, context: &ReadContext) -> Option<Blob> {
        let mut payload = None;
        self.contents.get_or_init(|| {
            let mut contents = Contents::default();
            let Some(extent) = self.extent.as_ref().filter(|_| self.needs_bytes()) else {
                return contents;
            };
            let (bytes, damage) = match extent.open() {
                Ok(bytes) => (bytes, extent.damage().map(ToString::to_string)),
                Err(refusal) => (Vec::new().into(), Some(refusal.to_string())),
            };
            let is_short = self.shares_stream
                && self.fault.is_none()
                && self.claimed_size > Some(bytes.len() as u64);
            let damage = damage.or_else(|| {
                is_short.then(|| "it lies beyond the end of its unpacked group".to_owned())
            });
            if !bytes.is_empty() || (damage.is_none() && self.fault.is_none()) {
                let bytes = self.unpadded(bytes);
                contents.module = format::read_module(self.kind, &bytes, context);
                contents.size = Some(bytes.len() as u64);
                bytes.release();
                payload = Some(bytes);
            }
            if let Some(target) = &self.declared {
                llvm::assume_processor(&mut contents.module, target);
            }
            if let Some(damage) = damage.filter(|_| self.container.damage.get().is_none()) {
                contents.module.status = Status::Malformed;
                contents.module.problems.insert(0, damage);
            }
            contents
        });
        payload
    }
}
