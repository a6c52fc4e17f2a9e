//! Apple's Metal libraries: a list of functions, each with a module of bitcode.

use std::num::NonZero;

use sha2::{Digest, Sha256};

use super::model::{Detail, Kernel, Module, PortableKernel, Status};
use super::reader::{Budget, Error, Reader, Result, until_nul};
use super::{ReadContext, llvm};
use crate::arch::nvidia::driver::Version;
use crate::arch::{Target, apple};

pub(super) const MAGIC: &[u8] = b"MTLB";
const HEADER: u64 = 88;
const KERNEL: u8 = 2;
/// Fewer functions than this are not worth a thread.
const SHARE: usize = 256;

/// The system that a library is for, and its oldest version that loads it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct System(pub &'static str, pub Version);

impl std::fmt::Display for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(name, oldest) = self;
        write!(f, "{name} {oldest}")
    }
}

/// The size that its header states. The magic alone is not enough, since `MTLBuffer` and the like begin with it too.
pub(crate) fn stated_len(bytes: &[u8]) -> Option<u64> {
    let mut header = Reader::new(bytes).at(16);
    let len = header.u64("").ok()?;
    let list = header.u64("").ok()?;
    (bytes.starts_with(MAGIC) && list == HEADER && len >= HEADER).then_some(len)
}

#[derive(Default)]
struct MetalFunction<'a> {
    name: &'a [u8],
    is_kernel: bool,
    /// In the bitcode's part of the file.
    offset: u64,
    size: Option<u64>,
    hash: Option<[u8; 32]>,
    air_version: Option<Version>,
    language_version: Option<Version>,
}

impl<'a> MetalFunction<'a> {
    fn parse(list: &mut Reader<'a>) -> Result<Self> {
        let offset = list.position();
        let size = list.u32("function's size")?;
        let size = size.checked_sub(4).ok_or(Error::Invalid {
            field: "function's size",
            offset,
            value: size.into(),
        })?;
        let mut tags = Reader::new(list.take(size.into(), "function's tags")?);
        let mut function = Self::default();
        loop {
            let tag: [u8; 4] = tags.array("function's tag")?;
            if &tag == b"ENDT" {
                return Ok(function);
            }
            let length = tags.u16("tag's size")?;
            let bytes = tags.take(length.into(), "tag")?;
            let mut data = Reader::new(bytes);
            match &tag {
                b"NAME" => function.name = until_nul(bytes),
                b"TYPE" => function.is_kernel = bytes.first() == Some(&KERNEL),
                b"OFFT" => function.offset = data.at(16).u64("OFFT")?,
                b"MDSZ" => function.size = Some(data.u64("MDSZ")?),
                b"HASH" => function.hash = Some(data.array("HASH")?),
                b"VERS" => {
                    function.air_version = Some(version(&mut data)?);
                    function.language_version = Some(version(&mut data)?);
                }
                _ => {}
            }
        }
    }

    /// With what is wrong with its bitcode, if anything.
    fn kernel(&self, bitcode: &Result<&[u8]>, context: &ReadContext) -> (Kernel, Result<()>) {
        let hash = self
            .hash
            .and_then(|hash| hash.first_chunk().copied())
            .map(u64::from_be_bytes);
        let bytes = self.size.and_then(|size| size.try_into().ok()).unwrap_or(0);
        let mut kernel = Kernel::new(
            context.names.intern(self.name),
            Detail::Portable(PortableKernel { hash, bytes }),
        );
        let outcome = bitcode
            .clone()
            .and_then(|bitcode| self.read_bitcode(bitcode, context, &mut kernel));
        (kernel, outcome)
    }

    fn read_bitcode(
        &self,
        bitcode: &[u8],
        context: &ReadContext,
        kernel: &mut Kernel,
    ) -> Result<()> {
        if let Some(hash) = self.hash
            && Sha256::digest(bitcode)[..] != hash
        {
            return Err(Error::Other(
                "its bitcode does not have the stored hash".to_owned(),
            ));
        }
        if context.reads_bitcode {
            llvm::describe_air(bitcode, context, kernel)?;
        }
        Ok(())
    }

    /// `all` is at the start of the bitcode's part of the file.
    fn bitcode(&self, all: Reader<'a>, budget: &Budget) -> Result<&'a [u8]> {
        let Some(size) = self.size else {
            return Err(Error::Unsupported(
                "the library does not state its bitcode's size".to_owned(),
            ));
        };
        let start = all.position().saturating_add(self.offset);
        let bitcode = all.at(start).take(size, "bitcode")?;
        budget.spend(bitcode.len(), "the metallib's functions")?;
        Ok(bitcode)
    }
}

fn version(reader: &mut Reader) -> Result<Version> {
    Ok(Version(
        reader.u16("major version")?.into(),
        reader.u16("minor version")?.into(),
    ))
}

fn system(file: Reader) -> Result<Option<System>> {
    let [code] = file.at(11).array("metallib's system")?;
    let oldest = version(&mut file.at(12))?;
    let name = match code {
        0x81 => "macOS",
        0x82 => "iOS",
        0x83 => "tvOS",
        0x84 => "watchOS",
        0x86 => "Mac Catalyst",
        0x87..=0x89 => "simulator",
        _ => return Ok(None),
    };
    Ok(Some(System(name, oldest)))
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    module.implied_target = Some(Target::plain(apple::AIR));
    let file = Reader::new(bytes);
    module.min_os = system(file)?;
    let size = file.at(16).u64("metallib's size")?;
    if let Err(cut) = file.at(0).take(size, "metallib") {
        module.report(Status::Malformed, cut);
    }
    let mut list = file.at(file.at(24).u64("function list's offset")?);
    let bitcode = file.at(file.at(72).u64("bitcode's offset")?);
    let mut functions = Vec::new();
    let mut outcome = Ok(());
    for _ in 0..list.u32("function count")? {
        match MetalFunction::parse(&mut list) {
            Ok(function) => functions.push(function),
            Err(error) => {
                outcome = Err(error);
                break;
            }
        }
    }
    let air_version = functions.iter().filter_map(|each| each.air_version).max();
    module.format_version = air_version.map(|version| version.to_string());
    module.language_version = functions
        .iter()
        .filter_map(|each| each.language_version)
        .max();
    add_kernels(
        &functions,
        bitcode,
        &Budget::for_input(bytes.len()),
        context,
        module,
    );
    outcome
}

fn add_kernels<'a>(
    functions: &[MetalFunction<'a>],
    bitcode: Reader<'a>,
    budget: &Budget,
    context: &ReadContext,
    module: &mut Module,
) {
    let mut work = Vec::new();
    for function in functions.iter().filter(|function| function.is_kernel) {
        work.push((function, function.bitcode(bitcode, budget)));
    }
    let kernels = in_parallel(&work, |(function, bitcode)| {
        function.kernel(bitcode, context)
    });
    for (mut kernel, outcome) in kernels {
        if let Err(error) = outcome {
            kernel.lacks(error.to_string());
            let status = if error.status() == Status::Malformed {
                Status::Malformed
            } else {
                Status::Partial
            };
            module.report(status, format_args!("{}: {error}", kernel.name.stored()));
        }
        module.add(kernel);
    }
}

/// On threads of its own: a thread of the pool that waited here could take up this very object again.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut shares = items.chunks(items.len().div_ceil(threads).max(SHARE));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let mut others = Vec::new();
        for share in shares {
            others.push(scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()));
        }
        let mut results: Vec<_> = own.iter().map(&work).collect();
        for thread in others {
            match thread.join() {
                Ok(share) => results.extend(share),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    })
}
