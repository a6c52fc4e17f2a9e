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
    let mut sections = Vec::new();
    for bytes in data.constants {
        let is_offload_binary = sniff::container(&bytes) == Some(Format::OffloadBinary);
        sections.push(Section {
            bytes,
            is_relocatable: has_relocatable_fatbin || is_offload_binary,
        });
    }
    sections.extend(in_assembly(&data.assembly));
    Ok(sections)
}

/// GCC keeps a file's assembly in one compressed section, of which `limit` bytes are unpacked.
pub(crate) fn in_gcc_assembly(section: &[u8], limit: u64) -> Result<Vec<Section>> {
    let method = if section.starts_with(ZSTD_MAGIC) {
        Method::Zstd
    } else {
        Method::Zlib
    };
    let packing = Packing {
        method,
        stream_len: section.len(),
        claimed_size: None,
    };
    let mut text = Vec::new();
    compression::unpack(packing, section, limit, &mut text)?;
    Ok(in_assembly(&text))
}

/// nvcc writes a fatbin as lines of `.quad`.
fn in_assembly(text: &[u8]) -> Vec<Section> {
    let text = String::from_utf8_lossy(text);
    let mut sections = Vec::new();
    for section in text.split(".section ").skip(1) {
        let name = section.split([',', '\n']).next().unwrap_or_default();
        if let Some(is_relocatable) = host::holds_containers(name.trim(), false) {
            sections.push(Section {
                bytes: quads(section),
                is_relocatable,
            });
        }
    }
    sections
}

/// The bytes of a section, up to the first word that is no hexadecimal number.
fn quads(section: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in section.lines().skip(1).take_while(|line| *line != ".text") {
        let Some(words) = line.strip_prefix(".quad ") else {
            continue;
        };
        for word in words.split(',') {
            let Some(number) = hexadecimal(word) else {
                return bytes;
            };
            bytes.extend(number.to_le_bytes());
        }
    }
    bytes
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim().strip_prefix("0x")?, 16).ok()
}
