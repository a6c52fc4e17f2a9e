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
        write!(f, "{} {}", self.0, self.1)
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
struct Function<'a> {
    name: &'a [u8],
    is_kernel: bool,
    /// In the bitcode's part of the file.
    offset: u64,
    size: Option<u64>,
    hash: Option<[u8; 32]>,
    versions: Option<(Version, Version)>,
}

impl<'a> Function<'a> {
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
                b"VERS" => function.versions = Some((version(&mut data)?, version(&mut data)?)),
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
        let outcome = bitcode.clone().and_then(|bitcode| match self.hash {
            Some(hash) if Sha256::digest(bitcode)[..] != hash => Err(Error::Other(
                "its bitcode does not have the stored hash".to_owned(),
            )),
            _ if context.reads_bitcode => llvm::describe_air(bitcode, context, &mut kernel),
            _ => Ok(()),
        });
        (kernel, outcome)
    }
}

fn version(reader: &mut Reader) -> Result<Version> {
    Ok(Version(
        reader.u16("major version")?.into(),
        reader.u16("minor version")?.into(),
    ))
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    module.implied_target = Some(Target::plain(apple::AIR));
    let file = Reader::new(bytes);
    let system = match file.at(11).array("metallib's system")? {
        [0x81] => Some("macOS"),
        [0x82] => Some("iOS"),
        [0x83] => Some("tvOS"),
        [0x84] => Some("watchOS"),
        [0x86] => Some("Mac Catalyst"),
        [0x87..=0x89] => Some("simulator"),
        _ => None,
    };
    module.min_os = system
        .zip(Some(version(&mut file.at(12))?))
        .map(|(name, version)| System(name, version));
    if let Err(cut) = file
        .at(0)
        .take(file.at(16).u64("metallib's size")?, "metallib")
    {
        module.report(Status::Malformed, cut);
    }
    let mut list = file.at(file.at(24).u64("function list's offset")?);
    let bitcode_at = file.at(72).u64("bitcode's offset")?;
    let mut functions = Vec::new();
    let outcome = (0..list.u32("function count")?)
        .try_for_each(|_| Function::parse(&mut list).map(|each| functions.push(each)));
    let versions = || functions.iter().filter_map(|function| function.versions);
    module.format_version = versions()
        .map(|(air, _)| air)
        .max()
        .map(|version| version.to_string());
    module.language_version = versions().map(|(_, language)| language).max();

    let budget = Budget::for_input(bytes.len());
    let bitcode = |function: &Function| {
        let size = function.size.ok_or_else(|| {
            Error::Unsupported("the library does not state its bitcode's size".to_owned())
        })?;
        let bitcode = file
            .at(bitcode_at.saturating_add(function.offset))
            .take(size, "bitcode")?;
        budget
            .spend(bitcode.len(), "the metallib's functions")
            .map(|()| bitcode)
    };
    let work: Vec<_> = functions
        .iter()
        .filter(|function| function.is_kernel)
        .map(|each| (each, bitcode(each)))
        .collect();
    for (mut kernel, outcome) in in_parallel(&work, |(function, bitcode)| {
        function.kernel(bitcode, context)
    }) {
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
    outcome
}

/// On threads of its own: a thread of the pool that waited here could take up this very object again.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut shares = items.chunks(items.len().div_ceil(threads).max(SHARE));
    let all = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let own = shares.next();
        let others: Vec<_> = shares.map(|share| scope.spawn(|| all(share))).collect();
        let others = others.into_iter().flat_map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        all(own.unwrap_or_default())
            .into_iter()
            .chain(others)
            .collect()
    })
}
