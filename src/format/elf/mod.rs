//! The parts of a GPU's ELF file that every vendor's reader needs.

mod sizes;
mod symbols;

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{
    FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable, SymbolTable,
};
use object::{LittleEndian as LE, SectionIndex};

use super::model::Kind;
use super::reader::{Budget, Error, Reader, Result};
pub(crate) use symbols::Symbol;

const MACHINE_CUDA: u16 = 190;
const MACHINE_INTEL: u16 = 205;
const MACHINE_AMDGPU: u16 = 224;

type ElfHeader = FileHeader64<LE>;

/// The kind of GPU code in an ELF file, by its first 20 bytes.
pub(crate) fn gpu_kind(bytes: &[u8]) -> Option<Kind> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return None;
    }
    match Reader::new(bytes).at(18).u16("e_machine").ok()? {
        MACHINE_AMDGPU => Some(Kind::Amdgpu),
        MACHINE_CUDA => Some(Kind::Cubin),
        MACHINE_INTEL => Some(Kind::Zebin),
        _ => None,
    }
}

/// The first AMD code objects name no machine, so only the owner of their notes tells what they are.
pub(crate) fn is_early_amd_code(bytes: &[u8]) -> bool {
    if bytes.get(18..20) != Some(&[0, 0]) {
        return false;
    }
    let Ok(elf) = Elf::parse(bytes) else {
        return false;
    };
    elf.notes()
        .iter()
        .flatten()
        .any(|note| note.owner == b"AMD")
}

pub(crate) fn is_32_bit(bytes: &[u8]) -> bool {
    bytes.get(4) == Some(&1)
}

pub(crate) struct Elf<'a> {
    data: &'a [u8],
    header: &'a ElfHeader,
    /// Empty when `damage` is set.
    table: SectionTable<'a, ElfHeader>,
    section_names: &'a [u8],
    budget: Budget,
    /// The table that the last relocations used, since finding one means a walk through all sections.
    relocated_symbols: std::cell::RefCell<(SectionIndex, SymbolTable<'a, ElfHeader>)>,
    /// Why the section table cannot be read. The header and the notes may still be.
    pub damage: Option<Error>,
}

#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub index: usize,
    header: &'a SectionHeader64<LE>,
    /// The string table from the name on. Names run to kilobytes, and mostly a prefix is enough.
    from_name: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn is_named(&self, name: &str) -> bool {
        self.from_name
            .strip_prefix(name.as_bytes())
            .is_some_and(|rest| rest.first() == Some(&0))
    }

    /// The string table from the end of `prefix` on, if the name begins with it.
    pub fn after_prefix(&self, prefix: &str) -> Option<&'a [u8]> {
        self.from_name.strip_prefix(prefix.as_bytes())
    }

    pub fn size(&self) -> u64 {
        self.header.sh_size(LE)
    }

    pub fn flags(&self) -> u64 {
        self.header.sh_flags(LE).0
    }

    pub fn info(&self) -> u32 {
        self.header.sh_info(LE)
    }

    pub fn kind(&self) -> u32 {
        self.header.sh_type(LE).0
    }

    pub fn address(&self) -> u64 {
        self.header.sh_addr(LE)
    }

    pub fn is_code(&self) -> bool {
        const EXECUTABLE: u64 = 4;
        self.flags() & EXECUTABLE != 0
    }

    pub fn is_relocations(&self) -> bool {
        [elf::SHT_REL, elf::SHT_RELA].contains(&self.header.sh_type(LE))
    }
}

pub(crate) struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub data: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        Reader::new(data).take(size_of::<ElfHeader>() as u64, "ELF header")?;
        // `FileHeader::parse` insists on an `EI_VERSION` of 1, and nothing here depends on it.
        let (header, _) = object::pod::from_bytes::<ElfHeader>(data)
            .map_err(|()| Error::Other("unreadable ELF header".to_owned()))?;
        if header.e_ident.magic != elf::ELFMAG
            || !header.is_class_64()
            || !header.is_little_endian()
        {
            return Err(Error::Other(
                "the payload is no 64-bit little-endian ELF file".to_owned(),
            ));
        }
        let ((table, section_names), damage) = match section_table(header, data) {
            Ok(sections) => (sections, None),
            Err(error) => (Default::default(), Some(error)),
        };
        let budget = Budget::for_input(data.len());
        let relocated_symbols = (SectionIndex(0), Default::default()).into();
        Ok(Self {
            data,
            header,
            table,
            section_names,
            budget,
            relocated_symbols,
            damage,
        })
    }

    pub fn os_abi(&self) -> u8 {
        self.header.e_ident.os_abi.0
    }

    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn names_machine(&self) -> bool {
        self.header.e_machine(LE) != elf::EM_NONE
    }

    pub fn is_cubin(&self) -> bool {
        gpu_kind(self.data) == Some(Kind::Cubin)
    }

    pub fn has_lines(&self) -> bool {
        self.sections()
            .any(|section| section.is_named(".debug_line") && section.size() > 0)
    }

    pub fn version(&self) -> u32 {
        self.header.e_version(LE)
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(LE).0
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    pub fn section(&self, index: usize) -> Option<Section<'a>> {
        let header = self.table.iter().as_slice().get(index)?;
        Some(Section {
            index,
            header,
            from_name: self
                .section_names
                .get(header.sh_name(LE) as usize..)
                .unwrap_or_default(),
        })
    }

    pub fn sections(&self) -> impl Iterator<Item = Section<'a>> {
        (0..self.table.len()).filter_map(|index| self.section(index))
    }

    pub fn section_named(&self, name: &str) -> Option<Section<'a>> {
        self.sections().find(|section| section.is_named(name))
    }

    /// Counts bytes that are about to be read against the budget.
    pub fn charge(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.budget.spend(bytes.len(), "the ELF tables")?;
        Ok(bytes)
    }

    pub fn data(&self, section: Section) -> Result<&'a [u8]> {
        let (offset, size) = section.header.file_range(LE).unwrap_or_default();
        self.charge(
            Reader::new(self.data)
                .at(offset)
                .take(size, "ELF section")?,
        )
    }

    /// A section's bytes in the file, if they are all there.
    pub fn span(&self, section: Section) -> Option<std::ops::Range<usize>> {
        let (offset, size) = section.header.file_range(LE)?;
        Reader::new(self.data)
            .at(offset)
            .span(size, "ELF section")
            .ok()
    }

    /// Every note, and the error that ends a damaged run of them. Without sections they come from the segments.
    pub fn notes(&self) -> Vec<Result<Note<'a>>> {
        let runs = self.note_runs();
        // Notes unfold into far more memory than they take, so the budget's margin is too wide for them.
        let total: usize = runs.iter().flatten().map(|run| run.len()).sum();
        if total > self.data.len() {
            return vec![Err(Error::Other("the ELF notes overlap".to_owned()))];
        }
        let mut notes = Vec::new();
        for run in runs {
            let outcome =
                run.and_then(|run| add_notes(run, &mut notes).map_err(Error::about("ELF note")));
            if let Err(error) = outcome {
                notes.push(Err(error));
            }
        }
        notes
    }

    fn note_runs(&self) -> Vec<Result<&'a [u8]>> {
        let mut runs = Vec::new();
        for section in self.sections() {
            if section.header.sh_type(LE) == elf::SHT_NOTE {
                runs.push(self.data(section));
            }
        }
        if !self.table.is_empty() {
            return runs;
        }
        let segments = self.header.program_headers(LE, self.data);
        for segment in segments.unwrap_or_default() {
            if segment.p_type(LE) == elf::PT_NOTE
                && let Ok(run) = segment.data(LE, self.data)
            {
                runs.push(self.charge(run));
            }
        }
        runs
    }
}

/// With the string table that names the sections.
fn section_table<'a>(
    header: &ElfHeader,
    data: &'a [u8],
) -> Result<(SectionTable<'a, ElfHeader>, &'a [u8])> {
    let size = u64::from(header.e_shnum(LE)) * size_of::<SectionHeader64<LE>>() as u64;
    Reader::new(data)
        .at(header.e_shoff(LE))
        .take(size, "ELF section table")?;
    let table = header
        .sections(LE, data)
        .map_err(Error::about("ELF section table"))?;
    if table.is_empty() {
        return Ok((table, &[]));
    }
    let names = header
        .section_strings_index(LE, data)
        .and_then(|index| table.section(index)?.data(LE, data));
    Ok((table, names.map_err(Error::about("ELF section names"))?))
}

fn add_notes<'a>(run: &'a [u8], notes: &mut Vec<Result<Note<'a>>>) -> object::Result<()> {
    // Both vendors align notes to 4, whatever the section says.
    for note in NoteIterator::<ElfHeader>::new(LE, 4, run)? {
        let note = note?;
        notes.push(Ok(Note {
            owner: note.name(),
            kind: note.n_type(LE).0,
            data: note.desc(),
        }));
    }
    Ok(())
}
