//! Code objects.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{ContainerInfo, Extent, FileInfo, ObjectId, ReadError, Role};
use crate::arch::loader::{self, Fit, Form};
use crate::arch::nvidia::driver::{Driver, Version};
use crate::arch::{Target, Vendor};
use crate::blob::Blob;
use crate::format::compression::Method;
use crate::format::container::Fault;
use crate::format::container::Format;
use crate::format::container::StatedLaunch;
use crate::format::model::{Claim, Detail, Kernel, Kind, Module, Status};
use crate::format::{self, llvm};
use crate::inventory::{Block, Config};
use crate::name::Name;

pub(crate) type Object = Arc<CodeObject>;

#[derive(Debug, Default)]
pub(crate) struct Contents {
    module: Module,
    size: Option<u64>,
    kept: super::code::SummariesByDepth,
    spills: OnceLock<super::spills::FoundSpills>,
}

#[derive(Debug)]
pub(crate) struct CodeObject {
    pub container: Arc<ContainerInfo>,
    pub index: u32,
    /// `input[.member…].container.entry`.
    pub label: String,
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
    pub fault: Option<Fault>,
    pub is_padded: bool,
    pub stated_launch: Option<StatedLaunch>,
    /// Its container's number for the version of its format.
    pub stated_version: Option<u32>,
    pub claimed_size: Option<u64>,
    /// `None` for a row that only reports damage.
    pub extent: Option<Extent>,
    /// The index of the first entry that points at the same bytes, which is mostly its own.
    pub first_with_its_bytes: u32,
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
    /// An object of which only the header and the kernels' names are known.
    pub fn outline(
        container: Arc<ContainerInfo>,
        index: u32,
        kind: Kind,
        target: Option<Target>,
        names: Vec<Name>,
    ) -> Self {
        let kernels = names
            .into_iter()
            .map(|name| Kernel::new(name, Detail::Ir(None)));
        let module = Module {
            kernels: kernels.collect(),
            ..Module::default()
        };
        let contents = Contents {
            module,
            ..Contents::default()
        };
        Self {
            container,
            index,
            label: String::new(),
            kind,
            entry_id: None,
            declared: target,
            compression: None,
            stored: 0..0,
            stored_elsewhere: 0,
            shares_stream: false,
            source_name: None,
            options: None,
            fault: None,
            is_padded: false,
            stated_launch: None,
            stated_version: None,
            claimed_size: None,
            extent: None,
            first_with_its_bytes: index,
            contents: Arc::new(contents.into()),
        }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId {
            container: self.container.id(),
            index: self.index,
        }
    }

    pub fn file(&self) -> &Arc<FileInfo> {
        &self.container.file
    }

    pub fn role(&self) -> Role {
        self.container.role
    }

    pub fn is_read(&self) -> bool {
        self.contents.get().is_some()
    }

    /// What the payload says; `None` until it is read.
    pub fn module(&self) -> Option<&Module> {
        self.contents.get().map(|contents| &contents.module)
    }

    pub(super) fn kept(&self) -> Option<&super::code::SummariesByDepth> {
        self.contents.get().map(|contents| &contents.kept)
    }

    pub(super) fn found_spills(&self) -> Option<&OnceLock<super::spills::FoundSpills>> {
        self.contents.get().map(|contents| &contents.spills)
    }

    pub fn kernels(&self) -> &[Kernel] {
        self.module().map_or(&[], |module| &module.kernels)
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &Name> {
        self.kernels().iter().map(|kernel| &kernel.name)
    }

    /// `None` when the payload cannot be read, so that it may have kernels that we do not see.
    pub fn kernel_count(&self) -> Option<usize> {
        let count = self.module()?.kernels.len();
        if count == 0 && self.status() >= Status::Unsupported {
            return None;
        }
        Some(count)
    }

    /// The container's target, unless that leaves something for the payload to tell.
    pub fn header_target(&self) -> Option<&Target> {
        self.declared
            .as_ref()
            .filter(|declared| !declared.is_family())
    }

    /// The container's target, else the payload's.
    pub fn target(&self) -> Option<&Target> {
        if let Some(target) = self.header_target() {
            return Some(target);
        }
        let Some(module) = self.module() else {
            return self.declared.as_ref();
        };
        let claimed = module.claims.first().map(|claim| &claim.target);
        module
            .payload_target
            .as_ref()
            .or(self.declared.as_ref())
            .or(claimed)
            .or(module.implied_target.as_ref())
    }

    /// How well it suits a GPU, if its driver would take it.
    pub fn fit(&self, gpu: &Target) -> Option<Fit> {
        if let Some(listed) = &self.declared
            && !loader::looks_at(gpu, listed)
        {
            return None;
        }
        if let Some(target) = self.loads_as()
            && let Some(form) = self.kind.form()
            && let Some(fit) = loader::fit(gpu, target, form)
        {
            return Some(fit);
        }
        loader::fit(gpu, self.module()?.fallback.as_ref()?, Form::Portable)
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
        if self.kind == Kind::Cubin
            && let Some(outer) = &self.declared
            && let Some(own) = self.built_for()
            && own.narrows(outer)
        {
            return Some(own);
        }
        self.target()
    }

    /// Whether it is PTX or IR, or keeps the PTX that it was compiled from.
    pub fn has_text(&self) -> bool {
        self.kind.is_text() || self.module().is_some_and(|module| module.keeps_ptx)
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target()?.vendor()
    }

    /// The vendor whose driver could load it. This is known from the header, where a bare object's target is not.
    pub fn loading_vendor(&self) -> Option<Vendor> {
        self.kind.form()?;
        // Unread SPIR-V may yet turn out to be for Vulkan.
        if self.kind == Kind::Spirv && self.target().is_none() {
            return Some(Vendor::Intel);
        }
        self.vendor().or(self.kind.vendor())
    }

    pub fn ptx_version(&self) -> Option<&str> {
        self.module()?.ptx_version.as_deref()
    }

    /// The oldest driver that loads it, as far as it has been read.
    pub fn needs_driver(&self) -> Driver {
        let Some(module) = self.module() else {
            return Driver::Any;
        };
        let mut needed = Driver::Any;
        if self.kind == Kind::Ptx
            && let Some(ptx) = self.ptx_version().and_then(Version::parse)
        {
            needed = Driver::for_ptx(ptx);
        } else if let Some(toolkit) = module.toolkit {
            needed = Driver::for_cubin(toolkit);
        }
        if self.container.format == Some(Format::Fatbin) && self.compression == Some(Method::Zstd) {
            needed = needed.max(Driver::ZSTD);
        }
        needed
    }

    /// The oldest ROCm that loads it, where we know of one that does not.
    pub fn needs_rocm(&self) -> Option<Version> {
        let is_new = self.kind == Kind::Amdgpu && self.module()?.code_object_version >= Some(6);
        is_new.then_some(crate::arch::amd::ROCM_FOR_V6)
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
        if self.shares_stream || self.stored.is_empty() {
            return None;
        }
        Some(self.stored.clone())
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

    /// Whether it only reports that incidental data cannot be read.
    pub fn is_incidental(&self) -> bool {
        self.file().is_incidental && !self.is_code() && self.container.format.is_none()
    }

    /// How it is launched, where its container or a file beside it says so.
    pub fn config(&self) -> Option<Config> {
        if let Some(StatedLaunch { shared, threads }) = self.stated_launch {
            return Some(Config {
                shared,
                block: Block::Threads(threads),
                stages: None,
            });
        }
        self.file().launcher.as_ref()?.config.as_ref().ok().copied()
    }

    /// That in words, with what Triton's other files add.
    pub fn config_in_words(&self) -> Option<String> {
        match &self.file().launcher {
            Some(launcher) if self.stated_launch.is_none() => launcher.describe(),
            _ => Some(self.config()?.to_string()),
        }
    }

    pub fn status(&self) -> Status {
        let by_header = self.fault.as_ref().map(|fault| fault.status);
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
            .chain(self.fault.as_ref().map(|fault| &fault.reason));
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
        for (at, a) in claims.iter().enumerate() {
            for b in &claims[at + 1..] {
                if !a.target.agrees_with(&b.target, a.exact && b.exact) {
                    return Some((a.clone(), b.clone()));
                }
            }
        }
        None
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
        let is_sealed = self.is_opaque() && self.compression.is_some() && !self.shares_stream;
        let extent = match &self.extent {
            Some(extent) if !is_sealed => extent,
            _ => {
                return Err(ReadError::damaged(
                    self.problems().next().unwrap_or("it has no bytes"),
                ));
            }
        };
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
        matches!(
            self.fault,
            Some(Fault {
                status: Status::Unsupported,
                ..
            })
        )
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
    pub fn read(&self) -> Option<Blob> {
        let mut payload = None;
        self.contents.get_or_init(|| match &self.extent {
            Some(extent) if !self.is_opaque() => self.read_from(extent, &mut payload),
            _ => Contents::default(),
        });
        payload
    }

    fn read_from(&self, extent: &Extent, payload: &mut Option<Blob>) -> Contents {
        let (bytes, mut damage) = match extent.open() {
            Ok(bytes) => (bytes, extent.damage().map(ToString::to_string)),
            Err(refusal) => (Vec::new().into(), Some(refusal.to_string())),
        };
        let is_short = self.claimed_size > Some(bytes.len() as u64);
        if is_short && self.shares_stream && self.fault.is_none() {
            damage.get_or_insert_with(|| "it lies beyond the end of its unpacked group".to_owned());
        }
        let mut contents = Contents::default();
        if !bytes.is_empty() || (damage.is_none() && self.fault.is_none()) {
            let bytes = self.unpadded(bytes);
            contents.module = format::read_module(self.kind, &bytes, &self.file().cache.readers);
            contents.size = Some(bytes.len() as u64);
            bytes.release();
            *payload = Some(bytes);
        }
        if let Some(target) = &self.declared {
            llvm::assume_processor(&mut contents.module, target);
        }
        if let Some(damage) = damage
            && self.container.damage.get().is_none()
        {
            contents.module.status = Status::Malformed;
            contents.module.problems.insert(0, damage);
        }
        contents
    }
}
