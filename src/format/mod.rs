//! From bytes to values, a module per format. Nothing here touches a file.

pub(crate) mod amdgpu;
pub(crate) mod aotriton;
pub(crate) mod bundle;
mod caches;
pub(crate) mod code_map;
pub(crate) mod compression;
pub(crate) mod container;
pub(crate) mod cubin;
pub(crate) mod dynamic;
pub(crate) mod elf;
pub(crate) mod fatbin;
pub(crate) mod host;
pub(crate) mod intel_fat;
pub(crate) mod kpack;
mod layout;
pub(crate) mod llvm;
pub(crate) mod lto;
mod message_pack;
pub(crate) mod metallib;
pub(crate) mod model;
pub(crate) mod offload;
pub(crate) mod profile;
pub(crate) mod ptx;
pub(crate) mod reader;
pub(crate) mod scan;
pub(crate) mod sniff;
mod spirv;
pub(crate) mod sycl;
pub(crate) mod text_container;
pub(crate) mod zebin;

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use crate::blob::Blob;
use crate::name::Names;
use model::{Kind, Module, Param, Status};

/// What the readers of one inventory share.
#[derive(Debug, Default)]
pub(crate) struct ReadContext {
    pub names: Names,
    layouts: Mutex<HashMap<u64, Arc<[Param<'static>]>>>,
    /// Hashing reads every byte of code, so it is left out when nobody will look.
    hash_code: bool,
    /// So is reading each Metal kernel's bitcode.
    reads_bitcode: bool,
}

impl ReadContext {
    pub fn new(hash_code: bool, reads_bitcode: bool) -> Self {
        Self {
            hash_code,
            reads_bitcode,
            ..Self::default()
        }
    }

    /// Gives equal parameter lists one allocation: a kernel has the same on every processor.
    fn intern_params(&self, params: &[Param]) -> Arc<[Param<'static>]> {
        let hash = foldhash::fast::FixedState::default().hash_one(params);
        let known = self
            .layouts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(hash)
            .or_insert_with(|| owned(params))
            .clone();
        if *known == *params {
            known
        } else {
            owned(params)
        }
    }

    /// XXH3 with the default seed, which is a frozen specification: saved baselines hold these values.
    fn code_hash(&self, code: &[u8]) -> Option<u64> {
        if self.hash_code {
            Some(xxhash_rust::xxh3::xxh3_64(code))
        } else {
            None
        }
    }
}

/// Reads one code object. Damage ends up in the module's status, beside whatever could be read.
pub(crate) fn read_module(kind: Kind, bytes: &Blob, context: &ReadContext) -> Module {
    let mut module = Module::default();
    let outcome = match kind {
        Kind::Amdgpu => amdgpu::read(bytes, context, &mut module),
        Kind::Cubin => cubin::read(bytes, context, &mut module),
        Kind::Ptx => ptx::read(&bytes.text(), context, &mut module),
        Kind::LlvmBitcode => llvm::read_bitcode(bytes, context, &mut module),
        Kind::LlvmIr => llvm::read_text(&bytes.text(), context, &mut module),
        Kind::Spirv => spirv::read(bytes, context, &mut module),
        Kind::Zebin => zebin::read(bytes, context, &mut module),
        Kind::Metallib => metallib::read(bytes, context, &mut module),
        Kind::LtoIr | Kind::OptixIr | Kind::TileIr | Kind::Assembly | Kind::Unknown => {
            module.report(Status::Unsupported, kind.why_unsupported());
            Ok(())
        }
    };
    if let Err(error) = outcome {
        module.report(error.status(), error);
    }
    module.kernels.shrink_to_fit();
    module
}

fn owned(params: &[Param]) -> Arc<[Param<'static>]> {
    params.iter().map(Param::to_static).collect()
}
