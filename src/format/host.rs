//! ELF, PE, COFF and Mach-O files for a CPU: their sections, and what each may hold.

use std::ops::Range;

use object::{Architecture, Object, ObjectKind, ObjectSection, SectionKind};

use super::reader::{Budget, Error, Reader, Result, lossy};
use super::{bundle, sycl};
use crate::arch::Cpu;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    /// Bundles, fatbins or offload binaries, back to back.
    Containers {
        relocatable: bool,
    },
    /// One entry of the bundle that these sections make up together, with its ID.
    BundleEntry(String),
    KpackReference,
    /// A Metal library of this length.
    Metallib(u64),
    /// The assembly of a file that GCC compiled with `-flto`.
    LtoAssembly,
    /// Anything, so it is worth a scan.
    Data,
    /// Instructions, symbols and debug information.
    Nothing,
}

#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub name: String,
    /// As much of it as the file has.
    pub place: Range<usize>,
    pub holds: Holds,
    /// Set when the file ends before the section does.
    pub damage: Option<Error>,
}

/// Whether a section's containers are input to a linker; `None` for a section that has none by its name.
pub(super) fn holds_containers(name: &str, is_linked: bool) -> Option<bool> {
    // A PE image cuts names to eight bytes.
    match name {
        ".hip_fatbin" | ".hip_fat" | ".nv_fatbin" | ".nv_fatb" => Some(false),
        "__nv_relfatbin" | "__nv_rel" => Some(true),
        ".llvm.offloading" | ".llvm.of" => Some(!is_linked),
        _ => None,
    }
}

#[derive(Debug)]
pub(crate) struct HostFile {
    pub cpu: Option<Cpu>,
    /// A library or a program, and not input to a linker.
    pub is_linked: bool,
    pub is_elf: bool,
    /// Those that have bytes, in file order and without overlaps.
    pub sections: Vec<Section>,
    /// The libraries that it is linked with, by the names that it asks for.
    pub needed: Vec<String>,
}

/// Gives the file's SYCL images too, which its table names wherever they lie.
pub(crate) fn parse(data: &[u8]) -> Result<(HostFile, Vec<Result<sycl::Image>>)> {
    let file = object::File::parse(data).map_err(Error::about(
        "the file's headers cannot be read (is it cut short?)",
    ))?;
    let mut sections = sections(&file, data);
    let mut images = Vec::new();
    if sections.iter().any(|section| section.name == sycl::TABLE) {
        images = sycl::images(&file, data);
    }
    // A scan would find the images again.
    for image in images.iter().flatten() {
        let after = sections.partition_point(|section| section.place.start <= image.stored.start);
        if let Some(section) = sections[..after].last_mut() {
            section.holds = Holds::Nothing;
        }
    }
    let cpu = match file.architecture() {
        Architecture::X86_64 => Some(Cpu::X86_64),
        Architecture::Aarch64 => Some(Cpu::Aarch64),
        Architecture::PowerPc64 => Some(Cpu::Ppc64le),
        _ => None,
    };
    let is_linked = file.kind() != ObjectKind::Relocatable;
    Ok((
        HostFile {
            cpu,
            is_linked,
            is_elf: file.format() == object::BinaryFormat::Elf,
            sections,
            needed: needed_libraries(&file),
        },
        images,
    ))
}

fn needed_libraries(file: &object::File) -> Vec<String> {
    /// Real ones need some dozens.
    const MOST: usize = 1024;
    let libraries = file
        .import_libraries()
        .into_iter()
        .flatten()
        .take(MOST)
        .map_while(|library| library.ok());
    libraries
        .map(|library| lossy(Reader::new(library.name()).text(512)))
        .collect()
}

fn sections(file: &object::File, data: &[u8]) -> Vec<Section> {
    let is_linked = file.kind() != ObjectKind::Relocatable;
    let mut sections = Vec::new();
    let budget = Budget::for_input(data.len());
    let mut reads_names = true;
    let is_apple = file.format() == object::BinaryFormat::MachO;
    for section in file.sections() {
        let Some((offset, size)) = section.file_range().filter(|&(_, size)| size > 0) else {
            continue;
        };
        // A name is searched for its end, which may be far off or missing. Nameless sections are still scanned.
        let name = reads_names.then(|| section.name_bytes().ok()).flatten();
        reads_names &= budget
            .spend(name.map_or(data.len(), <[u8]>::len), "")
            .is_ok();
        let name = lossy(Reader::new(name.unwrap_or_default()).text(512));
        let containers = holds_containers(&name, is_linked);
        let holds = match name.as_str() {
            _ if containers.is_some() => Holds::Containers {
                relocatable: containers == Some(true),
            },
            _ if is_apple
                && let Some(len) = data
                    .get(offset as usize..)
                    .and_then(super::metallib::stated_len) =>
            {
                Holds::Metallib(len)
            }
            ".rocm_kpack_ref" | ".kpackrf" => Holds::KpackReference,
            _ if name.starts_with(".gnu.lto_.asm") => Holds::LtoAssembly,
            _ if name.as_bytes().starts_with(bundle::MAGIC) => {
                Holds::BundleEntry(name[bundle::MAGIC.len()..].to_owned())
            }
            _ if name.starts_with(".debug")
                || matches!(section.kind(), SectionKind::Text | SectionKind::Metadata) =>
            {
                Holds::Nothing
            }
            _ => Holds::Data,
        };
        let mut bytes = Reader::new(data).at(offset);
        let place = bytes.span(size, "section");
        sections.push(Section {
            name,
            holds,
            place: place.clone().unwrap_or(bytes.rest()),
            damage: place.err(),
        });
    }
    sections.sort_by_key(|section| section.place.start);
    let mut next = data.len();
    for section in sections.iter_mut().rev() {
        section.place.end = section.place.end.min(next);
        next = section.place.start;
    }
    sections
}
