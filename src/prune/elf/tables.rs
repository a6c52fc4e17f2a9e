//! A linked ELF file's headers and symbols, each with where it lies, so that it can be patched.

use std::ops::Range;

use crate::blob::Blob;
use crate::format::reader::{Budget, Error, Reader, Result};

/// Where these fields lie in the file's header, a section's header and a symbol.
pub(super) const SEGMENTS_OFFSET: usize = 32;
pub(super) const SECTIONS_OFFSET: usize = 40;
pub(super) const SECTION_OFFSET: usize = 24;
pub(super) const SECTION_SIZE: usize = 32;
pub(super) const SYMBOL_VALUE: usize = 8;
pub(super) const SYMBOL_SIZE: usize = 16;
pub(super) const SYMBOL_LENGTH: usize = 24;

const SEGMENT_LENGTH: u64 = 56;
const SECTION_LENGTH: u64 = 64;
const LOAD: u32 = 1;
const INTERPRETER: u32 = 3;
const NOTE: u32 = 4;
const SYMBOLS: u32 = 2;
const NO_BITS: u32 = 8;
const DYNAMIC_SYMBOLS: u32 = 11;
/// No process has higher addresses, so sums of two of these cannot overflow.
const HIGHEST: u64 = 1 << 56;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Machine {
    X86,
    Arm,
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub physical: u64,
    pub file_size: u64,
    pub size: u64,
    pub alignment: u64,
}

fn bounded(reader: &mut Reader, field: &'static str) -> Result<u64> {
    let offset = reader.position();
    match reader.u64(field)? {
        value @ ..HIGHEST => Ok(value),
        value => Err(Error::Invalid {
            field,
            offset,
            value,
        }),
    }
}

impl Segment {
    fn parse(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            kind: reader.u32("p_type")?,
            flags: reader.u32("p_flags")?,
            offset: bounded(reader, "p_offset")?,
            address: bounded(reader, "p_vaddr")?,
            physical: reader.u64("p_paddr")?,
            file_size: bounded(reader, "p_filesz")?,
            size: bounded(reader, "p_memsz")?,
            alignment: bounded(reader, "p_align")?,
        })
    }

    pub fn encoded(&self) -> Vec<u8> {
        let words = [self.kind, self.flags].map(u32::to_le_bytes).concat();
        let rest = [
            self.offset,
            self.address,
            self.physical,
            self.file_size,
            self.size,
            self.alignment,
        ];
        [words, rest.map(u64::to_le_bytes).concat()].concat()
    }

    pub fn is_load(&self) -> bool {
        self.kind == LOAD
    }

    pub fn is_note(&self) -> bool {
        self.kind == NOTE
    }
}

pub(super) struct Section<'a> {
    pub index: usize,
    pub header_at: usize,
    pub name: &'a [u8],
    pub kind: u32,
    flags: u64,
    pub address: u64,
    pub offset: u64,
    /// Empty for one that has no bytes in the file.
    pub place: Range<usize>,
    pub link: u32,
}

impl Section<'_> {
    pub fn holds(&self, address: u64) -> bool {
        (self.address..self.address + self.place.len() as u64).contains(&address)
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & 2 != 0
    }

    pub fn is_code(&self) -> bool {
        self.flags & 4 != 0
    }
}

pub(super) struct Symbol {
    pub at: usize,
    pub value: u64,
    pub size: u64,
    pub is_dynamic: bool,
}

pub(super) struct Tables<'a> {
    pub bytes: &'a Blob,
    pub machine: Machine,
    /// Then every pointer in it has a relocation.
    pub is_relocatable_at_load: bool,
    pub is_program: bool,
    pub segments_at: usize,
    pub sections_at: usize,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section<'a>>,
}

impl<'a> Tables<'a> {
    pub fn parse(bytes: &'a Blob) -> Result<Self> {
        let file = Reader::new(bytes);
        let unsupported = |why: &str| Err(Error::Unsupported(why.to_owned()));
        let machine = match (bytes.get(4..6), file.at(18).u16("e_machine")?) {
            (Some([2, 1]), 62) => Machine::X86,
            (Some([2, 1]), 183) => Machine::Arm,
            _ => return unsupported("only ELF files for x86-64 and aarch64 are rewritten"),
        };
        let kind = file.at(16).u16("e_type")?;
        if !matches!(kind, 2 | 3) {
            return unsupported("it is not linked yet");
        }
        let segments_at = file.at(SEGMENTS_OFFSET as u64).u64("e_phoff")?;
        let sections_at = file.at(SECTIONS_OFFSET as u64).u64("e_shoff")?;
        let [
            segment_length,
            segment_count,
            section_length,
            section_count,
            names_index,
        ] = [54, 56, 58, 60, 62].map(|at| file.at(at).u16("the ELF header").map(u64::from));
        if (segment_length?, section_length?) != (SEGMENT_LENGTH, SECTION_LENGTH) {
            return unsupported("its headers have unusual sizes");
        }
        let mut table = file.at(segments_at);
        let segments: Vec<Segment> = (0..segment_count?)
            .map(|_| Segment::parse(&mut table))
            .collect::<Result<_>>()?;
        let names_at = bounded(
            &mut file
                .at(sections_at
                    .saturating_add(names_index? * SECTION_LENGTH + SECTION_OFFSET as u64)),
            "sh_offset",
        )?;
        let budget = Budget::for_input(bytes.len());
        let mut sections = Vec::new();
        for index in 0..section_count? {
            let header_at = sections_at.saturating_add(index * SECTION_LENGTH);
            let mut header = file.at(header_at);
            let name = file
                .at(names_at + u64::from(header.u32("sh_name")?))
                .text(64);
            let kind = header.u32("sh_type")?;
            let flags = header.u64("sh_flags")?;
            let address = bounded(&mut header, "sh_addr")?;
            let offset = header.u64("sh_offset")?;
            let size = header.u64("sh_size")?;
            let place = if kind == NO_BITS || size == 0 {
                0..0
            } else {
                file.at(offset).span(size, "ELF section")?
            };
            budget.spend(place.len(), "the ELF sections")?;
            let link = header.u32("sh_link")?;
            sections.push(Section {
                index: index as usize,
                header_at: header_at as usize,
                name,
                kind,
                flags,
                address,
                offset,
                place,
                link,
            });
        }
        Ok(Self {
            bytes,
            machine,
            is_relocatable_at_load: kind == 3,
            is_program: segments.iter().any(|segment| segment.kind == INTERPRETER),
            segments_at: segments_at as usize,
            sections_at: sections_at as usize,
            segments,
            sections,
        })
    }

    /// Whether it is loaded where it says, and shares no byte with another section or a table.
    pub fn stands_alone(&self, section: &Section) -> bool {
        let own = &section.place;
        let tables = [
            0..SECTION_LENGTH as usize,
            self.segments_at..self.segments_at + self.segments.len() * SEGMENT_LENGTH as usize,
            self.sections_at..self.sections_at + self.sections.len() * SECTION_LENGTH as usize,
        ];
        let others = self
            .sections
            .iter()
            .filter(|other| other.index != section.index)
            .map(|other| other.place.clone());
        let is_mapped = self.offset_of(section.address, own.len() as u64) == Some(own.start);
        is_mapped
            && others
                .chain(tables)
                .all(|other| other.end <= own.start || other.start >= own.end)
    }

    /// Where the bytes at an address lie in the file.
    pub fn offset_of(&self, address: u64, length: u64) -> Option<usize> {
        self.segments
            .iter()
            .filter(|segment| segment.is_load())
            .find_map(|segment| {
                let within = address.checked_sub(segment.address)?;
                (within.checked_add(length)? <= segment.file_size)
                    .then(|| (segment.offset + within) as usize)
            })
    }

    pub fn word_at(&self, offset: usize) -> Option<u64> {
        Reader::new(self.bytes).at(offset as u64).u64("").ok()
    }

    pub fn symbols_in(&self, section: &Section) -> impl Iterator<Item = Symbol> {
        let index = (section.index as u16).to_le_bytes();
        let tables = self
            .sections
            .iter()
            .filter(|table| matches!(table.kind, SYMBOLS | DYNAMIC_SYMBOLS));
        tables.flat_map(move |table| {
            let rows = self.bytes[table.place.clone()]
                .chunks_exact(SYMBOL_LENGTH)
                .enumerate();
            rows.filter(move |(_, row)| row[6..8] == index)
                .filter_map(move |(number, _)| {
                    let at = table.place.start + number * SYMBOL_LENGTH;
                    Some(Symbol {
                        at,
                        value: self.word_at(at + SYMBOL_VALUE)?,
                        size: self.word_at(at + SYMBOL_SIZE)?,
                        is_dynamic: table.kind == DYNAMIC_SYMBOLS,
                    })
                })
        })
    }
}
