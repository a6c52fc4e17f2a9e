//! Containers in objects that were compiled with `-flto`, whose sections do not exist until they are linked.

use super::compression::{self, Method, Packing};
use super::container::Format;
use super::reader::Result;
use super::sniff::{self, ZSTD_MAGIC};
use super::{host, llvm};

/// What the linker will put into a section for containers.
#[derive(Debug, Default)]
pub(crate) struct Section {
    pub bytes: Vec<u8>,
    pub is_relocatable: bool,
}

/// Clang's containers are constants, and nvcc's are assembly at the module's level.
pub(crate) fn in_bitcode(bitcode: &[u8]) -> Result<Vec<Section>> {
    let data = llvm::module_data(bitcode, |constant| sniff::container(constant).is_some())?;
    let has_relocatable_fatbin = data
        .section_names
        .iter()
        .any(|name| name == "__nv_relfatbin");
    let constants = data.constants.into_iter().map(|bytes| Section {
        is_relocatable: has_relocatable_fatbin
            || sniff::container(&bytes) == Some(Format::OffloadBinary),
        bytes,
    });
    Ok(constants.chain(in_assembly(&data.assembly)).collect())
}

/// GCC keeps a file's assembly in one compressed section, of which `limit` bytes are unpacked.
pub(crate) fn in_gcc_assembly(section: &[u8], limit: u64) -> Result<Vec<Section>> {
    let method = if section.starts_with(ZSTD_MAGIC) {
        Method::Zstd
    } else {
        Method::Zlib
    };
    let mut text = Vec::new();
    compression::unpack(
        Packing {
            method,
            stream_len: section.len(),
            claimed_size: None,
        },
        section,
        limit,
        &mut text,
    )?;
    Ok(in_assembly(&text))
}

/// nvcc writes a fatbin as lines of `.quad`.
fn in_assembly(text: &[u8]) -> Vec<Section> {
    let text = String::from_utf8_lossy(text);
    let sections = text.split(".section ").skip(1).filter_map(|section| {
        let is_relocatable =
            host::holds_containers(section.split([',', '\n']).next()?.trim(), false)?;
        let lines = section.lines().skip(1).take_while(|line| *line != ".text");
        let words = lines
            .filter_map(|line| line.strip_prefix(".quad "))
            .flat_map(|line| line.split(','));
        let words =
            words.map_while(|word| u64::from_str_radix(word.trim().strip_prefix("0x")?, 16).ok());
        Some(Section {
            bytes: words.flat_map(u64::to_le_bytes).collect(),
            is_relocatable,
        })
    });
    sections.collect()
}
