//! The parts of a GPU's ELF file that every vendor's reader needs.

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{
    FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable, Sym, SymbolTable,
};
use object::{LittleEndian as LE, SectionIndex};

use super::model::Kind;
use super::reader::{Budget, Error, Reader, Result, lossy};

const MACHINE_CUDA: u16 = 190;
const MACHINE_INTEL: u16 = 205;
const MACHINE_AMDGPU: u16 = 224;

type Header = FileHeader64<LE>;

/// The kind of GPU code in an ELF file, by its first 20 bytes.
pub(crate) fn gpu_kind(bytes: &[u8]) -> Option<Kind> {
    match Reader::new(bytes).at(18).u16("e_machine") {
        _ if !bytes.starts_with(&elf::ELFMAG) => None,
        Ok(MACHINE_AMDGPU) => Some(Kind::Amdgpu),
        Ok(MACHINE_CUDA) => Some(Kind::Cubin),
        Ok(MACHINE_INTEL) => Some(Kind::Zebin),
        _ => None,
    }
}

/// The first AMD code objects name no machine, so only the owner of their notes tells what they are.
pub(crate) fn is_early_amd_code(bytes: &[u8]) -> bool {
    bytes.get(18..20) == Some(&[0, 0])
        && Elf::parse(bytes).is_ok_and(|elf| {
            elf.notes()
                .iter()
                .flatten()
                .any(|note| note.owner == b"AMD")
        })
}

pub(crate) fn is_32_bit(bytes: &[u8]) -> bool {
    bytes.get(4) == Some(&1)
}

pub(crate) struct Elf<'a> {
    data: &'a [u8],
    header: &'a Header,
    /// Empty when `damage` is set.
    table: SectionTable<'a, Header>,
    section_names: &'a [u8],
    budget: Budget,
    /// The table that the last relocations used, since finding one means a walk through all sections.
    relocated_symbols: std::cell::RefCell<(SectionIndex, SymbolTable<'a, Header>)>,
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

    /// Shared and local memory have a size but no bytes, whatever their section's type says.
    fn bytes_in_file(&self) -> Option<(u64, u64)> {
        let is_memory = [".nv.shared.", ".nv.local.", ".nv.merc.nv.shared."]
            .iter()
            .any(|prefix| self.after_prefix(prefix).is_some());
        self.header
            .file_range(LE)
            .filter(|_| self.index > 0 && !is_memory && !self.is_named(".nv.global"))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    pub index: usize,
    pub kind: u8,
    pub other: u8,
    pub section: usize,
    pub value: u64,
    pub size: u64,
    /// In the file.
    pub name_at: usize,
    from_name: &'a [u8],
}

pub(crate) struct Relocation<'a> {
    pub offset: u64,
    pub kind: u32,
    pub symbol: Option<Symbol<'a>>,
    /// `None` where it stands in the place itself.
    pub addend: Option<i64>,
}

impl Symbol<'_> {
    pub const UNTYPED: u8 = 0;
    pub const OBJECT: u8 = 1;
    pub const FUNCTION: u8 = 2;
}

pub(crate) struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub data: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        Reader::new(data).take(size_of::<Header>() as u64, "ELF header")?;
        // `FileHeader::parse` insists on an `EI_VERSION` of 1, and nothing here depends on it.
        let (header, _) = object::pod::from_bytes::<Header>(data)
            .map_err(|()| Error::Other("unreadable ELF header".to_owned()))?;
        if header.e_ident.magic != elf::ELFMAG
            || !header.is_class_64()
            || !header.is_little_endian()
        {
            return Err(Error::Other(
                "the payload is no 64-bit little-endian ELF file".to_owned(),
            ));
        }
        let sections = || {
            let size = u64::from(header.e_shnum(LE)) * size_of::<SectionHeader64<LE>>() as u64;
            Reader::new(data)
                .at(header.e_shoff(LE))
                .take(size, "ELF section table")?;
            let table = header
                .sections(LE, data)
                .map_err(Error::about("ELF section table"))?;
            if table.is_empty() {
                return Ok((table, &[][..]));
            }
            let names = header
                .section_strings_index(LE, data)
                .and_then(|index| table.section(index)?.data(LE, data));
            Ok((table, names.map_err(Error::about("ELF section names"))?))
        };
        let ((table, section_names), damage) = match sections() {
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

    /// Counts bytes that are about to be read against the budget.
    pub fn charge(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.budget
            .spend(bytes.len(), "the ELF tables")
            .map(|()| bytes)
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

    /// The defined symbols: of `.symtab`, or of `.dynsym` in a stripped file.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let mut symbols = self.all_symbols()?;
        symbols.retain(|symbol| symbol.section > 0);
        Ok(symbols)
    }

    /// An undefined symbol has section 0.
    pub fn all_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let table_of = |kind| {
            self.table
                .symbols(LE, self.data, kind)
                .map_err(Error::about("ELF symbol table"))
        };
        let table = table_of(elf::SHT_SYMTAB).and_then(|table| {
            if table.is_empty() {
                table_of(elf::SHT_DYNSYM)
            } else {
                Ok(table)
            }
        })?;
        let names = self
            .section(table.string_section().0)
            .map_or(Ok(&[][..]), |section| self.data(section))?;
        Ok((0..table.len())
            .filter_map(|index| self.symbol(&table, names, index))
            .collect())
    }

    fn symbol(
        &self,
        table: &SymbolTable<'a, Header>,
        names: &'a [u8],
        index: usize,
    ) -> Option<Symbol<'a>> {
        let symbol = table.symbols().get(index)?;
        let section = table
            .symbol_section(LE, symbol, object::SymbolIndex(index))
            .ok()?;
        let from_name = names.get(symbol.st_name(LE) as usize..).unwrap_or_default();
        Some(Symbol {
            index,
            kind: symbol.st_type().0,
            other: symbol.st_other().0,
            section: section
                .map(|SectionIndex(section)| section)
                .or(symbol.is_undefined(LE).then_some(0))?,
            value: symbol.st_value(LE),
            size: symbol.st_size(LE),
            name_at: from_name
                .as_ptr()
                .addr()
                .wrapping_sub(self.data.as_ptr().addr()),
            from_name,
        })
    }

    /// Their symbols have no names.
    pub fn relocations(&self, section: Section) -> Result<Vec<Relocation<'a>>> {
        let link = SectionIndex(section.header.sh_link(LE) as usize);
        let (known, table) = &mut *self.relocated_symbols.borrow_mut();
        if *known != link {
            self.budget.spend(self.table.len(), "the ELF tables")?;
            *table = self
                .table
                .symbol_table_by_index(LE, self.data, link)
                .unwrap_or_default();
            *known = link;
        }
        let has_addends = section.header.sh_type(LE) == elf::SHT_RELA;
        let entries = self
            .data(section)?
            .chunks_exact(if has_addends { 24 } else { 16 });
        let relocation = |entry| {
            let mut entry = Reader::new(entry);
            let offset = entry.u64("r_offset")?;
            let kind = entry.u32("r_type")?;
            let symbol = entry.u32("r_sym")?;
            let symbol = self
                .symbol(table, &[], symbol as usize)
                .filter(|symbol| symbol.index > 0);
            Ok(Relocation {
                offset,
                kind,
                symbol,
                addend: entry.u64("r_addend").ok().map(u64::cast_signed),
            })
        };
        entries.map(relocation).collect()
    }

    pub fn symbol_name(&self, symbol: &Symbol<'a>) -> Result<&'a [u8]> {
        self.charge(super::reader::until_nul(symbol.from_name))
    }

    /// Where a symbol's section ends, as symbols count.
    pub fn section_end(&self, symbol: &Symbol) -> Option<u64> {
        let section = self.section(symbol.section)?;
        section.size().checked_add(if self.is_relocatable() {
            0
        } else {
            section.header.sh_addr(LE)
        })
    }

    /// `length` bytes at a symbol.
    pub fn symbol_data(
        &self,
        symbol: &Symbol,
        length: u64,
        field: &'static str,
    ) -> Result<&'a [u8]> {
        let nowhere = || {
            Error::Other(format!(
                "the {field} of symbol {} lies outside its section",
                symbol.index
            ))
        };
        let section = self.section(symbol.section).ok_or_else(nowhere)?;
        let base = if self.is_relocatable() {
            0
        } else {
            section.header.sh_addr(LE)
        };
        let (offset, size) = section.header.file_range(LE).ok_or_else(nowhere)?;
        let within = symbol
            .value
            .checked_sub(base)
            .filter(|within| within.saturating_add(length) <= size)
            .ok_or_else(nowhere)?;
        self.charge(
            Reader::new(self.data)
                .at(offset.saturating_add(within))
                .take(length, field)?,
        )
    }

    /// Every note, and the error that ends a damaged run of them. Without sections they come from the segments.
    pub fn notes(&self) -> Vec<Result<Note<'a>>> {
        let mut runs: Vec<_> = self
            .sections()
            .filter(|section| section.header.sh_type(LE) == elf::SHT_NOTE)
            .map(|section| self.data(section))
            .collect();
        if self.table.is_empty() {
            let segments = self
                .header
                .program_headers(LE, self.data)
                .unwrap_or_default();
            let notes = segments
                .iter()
                .filter(|segment| segment.p_type(LE) == elf::PT_NOTE);
            runs.extend(
                notes
                    .filter_map(|segment| segment.data(LE, self.data).ok())
                    .map(|run| self.charge(run)),
            );
        }
        // Notes unfold into far more memory than they take, so the budget's margin is too wide for them.
        if runs.iter().flatten().map(|run| run.len()).sum::<usize>() > self.data.len() {
            return vec![Err(Error::Other("the ELF notes overlap".to_owned()))];
        }
        let mut notes = Vec::new();
        for run in runs {
            // Both vendors align notes to 4, whatever the section says.
            match run.and_then(|run| {
                NoteIterator::<Header>::new(LE, 4, run).map_err(Error::about("ELF note"))
            }) {
                Ok(run) => notes.extend(run.map(|note| {
                    let note = note.map_err(Error::about("ELF note"))?;
                    Ok(Note {
                        owner: note.name(),
                        kind: note.n_type(LE).0,
                        data: note.desc(),
                    })
                })),
                Err(error) => notes.push(Err(error)),
            }
        }
        notes
    }

    /// The file's length by its own tables, if they all lie within the data.
    pub fn extent(&self) -> Option<usize> {
        let header = self.header;
        let tables = [
            (
                header.e_shoff(LE),
                size_of_val(self.table.iter().as_slice()) as u64,
            ),
            (
                header.e_phoff(LE),
                u64::from(header.e_phnum(LE)) * u64::from(header.e_phentsize(LE)),
            ),
        ];
        let places = self
            .sections()
            .filter_map(|section| section.bytes_in_file())
            .chain(tables);
        let end = places
            .filter(|&(_, size)| size > 0)
            .map(|(offset, size)| offset.saturating_add(size))
            .max()?;
        if !self.table.is_empty() && end <= self.data.len() as u64 {
            Some(end as usize)
        } else {
            None
        }
    }

    /// Bytes in the file by section, with the sections of all kernels added up: `.text.*`, `.nv.info.*`.
    pub fn section_sizes(&self) -> Vec<(String, u64)> {
        let mut sizes = std::collections::BTreeMap::<String, u64>::new();
        for (section, (_, size)) in self
            .sections()
            .filter_map(|section| Some((section, section.bytes_in_file()?)))
        {
            let name = lossy(Reader::new(section.from_name).text(64));
            let per_kernel = [".text.", ".nv.info."]
                .iter()
                .find_map(|part| Some(name.find(part)? + part.len()));
            let per_bank = || {
                name.find(".nv.constant")
                    .and_then(|at| Some(at + 5 + name[at + 4..].find('.')?))
            };
            let name = per_kernel
                .or_else(per_bank)
                .map_or_else(|| name.clone(), |end| format!("{}*", &name[..end]));
            let total = sizes.entry(name).or_default();
            *total = total.saturating_add(size);
        }
        let mut sizes: Vec<_> = sizes.into_iter().filter(|&(_, size)| size > 0).collect();
        sizes.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        sizes
    }
}
