//! The source line of each instruction, with the calls that it was inlined through.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use gimli::{EndianArcSlice, LineInstruction, LittleEndian, Reader, SectionId};

use crate::format::code_map::CodeMap;
use crate::format::elf::Elf;
use crate::format::reader;
use crate::text;

type Slice = EndianArcSlice<LittleEndian>;

/// Inlining goes some dozens deep in template libraries. Of a longer chain, the middle is left out.
const MOST_FRAMES: usize = 1024;
const LONGEST_PATH: usize = 4096;
/// NVIDIA's extension, which names the row that the following ones were inlined into.
const INLINED_INTO: gimli::DwLne = gimli::DwLne(0x90);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Position {
    pub file: Arc<str>,
    pub line: u32,
}

impl std::fmt::Display for Position {
    /// By the file's name alone.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}:{}",
            text::printable(text::base_name(&self.file)),
            self.line
        )
    }
}

/// From the inside out. Empty for an instruction that belongs to no line.
pub(crate) type Frames = Arc<[Position]>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("its line tables are damaged: {0}")]
    Dwarf(#[from] gimli::Error),
    #[error("its line tables are damaged: {0}")]
    Elf(#[from] reader::Error),
    #[error("its line tables are compressed, and are not read. Build without -gz")]
    Compressed,
}

pub(super) enum LineTable {
    /// AMD's plain DWARF, which is parsed as it is asked for.
    Dwarf(Mutex<addr2line::Context<Slice>>),
    /// A cubin's rows, in order of place.
    Rows(Vec<Row>),
}

#[derive(Clone)]
pub(super) struct Row {
    place: u64,
    /// `None` ends a sequence.
    position: Option<Position>,
    /// The row of the call that it was inlined through.
    caller: Option<Arc<Row>>,
    depth: usize,
}

/// A copy of a debug section, with the places of code filled in where no linker has.
fn section(elf: &Elf, map: &CodeMap, name: &str) -> Result<Slice, Error> {
    const COMPRESSED: u64 = 0x800;
    let Some(section) = elf.sections().find(|section| section.is_named(name)) else {
        return Ok(Slice::new(Arc::default(), LittleEndian));
    };
    if section.flags() & COMPRESSED != 0 {
        return Err(Error::Compressed);
    }
    let mut bytes = elf.data(section)?.to_vec();
    let long = if elf.is_cubin() { 2 } else { 3 };
    for table in elf.sections() {
        if !map.is_by_section || !table.is_relocations() || table.info() as usize != section.index {
            continue;
        }
        for relocation in elf.relocations(table)? {
            let size = if relocation.kind == long { 8 } else { 4 };
            let field = bytes
                .get_mut(relocation.offset as usize..)
                .and_then(|rest| rest.get_mut(..size));
            let Some((field, symbol)) = field.zip(relocation.symbol) else {
                continue;
            };
            let in_place = field
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u64::from(byte));
            let value = symbol
                .value
                .wrapping_add(relocation.addend.map_or(in_place, i64::cast_unsigned));
            field.copy_from_slice(&map.place(symbol.section, value).to_le_bytes()[..size]);
        }
    }
    Ok(Slice::new(bytes.into(), LittleEndian))
}

fn shared_path(path: &str) -> Arc<str> {
    path[..path.floor_char_boundary(LONGEST_PATH)]
        .trim_start_matches("./")
        .into()
}

impl LineTable {
    /// `None` when it was built without one.
    pub fn read(object: &[u8], map: &CodeMap) -> Result<Option<Self>, Error> {
        let elf = Elf::parse(object)?;
        if !elf.has_lines() {
            return Ok(None);
        }
        if elf.is_cubin() {
            return Ok(Some(Self::Rows(rows(
                section(&elf, map, ".debug_line")?,
                None,
            )?)));
        }
        let dwarf = gimli::Dwarf::load(|id: SectionId| section(&elf, map, id.name()))?;
        Ok(Some(Self::Dwarf(
            addr2line::Context::from_dwarf(dwarf)?.into(),
        )))
    }

    /// A cubin's second table, whose lines are those of its PTX.
    pub fn of_ptx(object: &[u8], map: &CodeMap) -> Option<Self> {
        let elf = Elf::parse(object).ok().filter(Elf::is_cubin)?;
        // Only a cubin that was linked from several names the sections of its PTX.
        let rows = rows(
            section(&elf, map, ".nv_debug_line_sass").ok()?,
            Some(".nv_debug_ptx_txt"),
        )
        .ok()?;
        (!rows.is_empty()).then_some(Self::Rows(rows))
    }

    pub fn frames(&self, places: impl Iterator<Item = u64>) -> Result<Vec<Frames>, Error> {
        let mut all = Vec::<Frames>::new();
        let mut files = HashMap::<String, Arc<str>>::default();
        let mut frames = Vec::new();
        for place in places {
            frames.clear();
            match self {
                Self::Rows(rows) => {
                    let row = rows[..rows.partition_point(|row| row.place <= place)].last();
                    let chain = std::iter::successors(row, |row| row.caller.as_deref());
                    frames.extend(chain.map_while(|row| row.position.clone()));
                }
                Self::Dwarf(context) => {
                    let context = context.lock().unwrap_or_else(PoisonError::into_inner);
                    let mut found = context.find_frames(place).skip_all_loads()?;
                    while let Some(frame) = found.next()? {
                        frames.truncate(MOST_FRAMES - 1);
                        let (file, line) =
                            frame.location.map_or((None, None), |at| (at.file, at.line));
                        let file = file.unwrap_or_default();
                        let known = files.get(file).cloned();
                        let file = known.unwrap_or_else(|| {
                            files
                                .entry(file.to_owned())
                                .or_insert(shared_path(file))
                                .clone()
                        });
                        frames.push(Position {
                            file,
                            line: line.unwrap_or(0),
                        });
                    }
                }
            }
            if frames.first().is_some_and(|innermost| innermost.line == 0) {
                frames.clear();
            }
            all.push(
                all.last()
                    .filter(|last| ***last == frames[..])
                    .cloned()
                    .unwrap_or_else(|| frames[..].into()),
            );
        }
        Ok(all)
    }
}

/// A cubin built with `-lineinfo` has line programs and nothing else.
fn rows(section: Slice, unnamed_file: Option<&str>) -> Result<Vec<Row>, Error> {
    let length = section.len();
    let lines = gimli::DebugLine::from(section);
    let mut rows = Vec::<Row>::new();
    let mut offset = 0;
    while offset < length {
        let program = lines.program(gimli::DebugLineOffset(offset), 8, None, None)?;
        let header = program.header().clone();
        offset += header.unit_length() + usize::from(header.format().initial_length_size());
        let mut program = program;
        let mut state = gimli::LineRow::new(&header);
        let mut steps = header.instructions();
        let mut files = HashMap::default();
        let mut first = rows.len();
        let mut caller = None::<Arc<Row>>;
        while let Some(step) = steps.next_instruction(&header)? {
            if let LineInstruction::UnknownExtended(INLINED_INTO, operands) = &step {
                let number = operands.clone().read_uleb128()? as usize;
                let row = number
                    .checked_sub(1)
                    .and_then(|index| rows[first..].get(index));
                caller = match row {
                    Some(row) if row.depth + 1 >= MOST_FRAMES => row.caller.clone(),
                    row => row.cloned().map(Arc::new),
                };
            }
            if !state.execute(step, &mut program)? {
                continue;
            }
            let file = files
                .entry(state.file_index())
                .or_insert_with(|| {
                    file_path(&header, state.file_index()).or(unnamed_file.map(Arc::from))
                })
                .clone();
            let line = state.line().map_or(0, |line| line.get() as u32);
            let position = match file {
                Some(file) if !state.end_sequence() => Some(Position { file, line }),
                _ => None,
            };
            let depth = caller.as_ref().map_or(0, |caller| caller.depth + 1);
            rows.push(Row {
                place: state.address(),
                position,
                caller: caller.clone(),
                depth,
            });
            if state.end_sequence() {
                first = rows.len();
                caller = None;
            }
            state.reset(&header);
        }
    }
    // Of the rows at one place the last is the innermost, and a sequence may begin where another ends.
    rows.sort_by_key(|row| (row.place, row.position.is_some()));
    Ok(rows)
}

fn file_path(header: &gimli::LineProgramHeader<Slice>, index: u64) -> Option<Arc<str>> {
    let file = header.file(index)?;
    let name = text_of(file.path_name());
    let folder = file.directory(header).map(text_of).unwrap_or_default();
    if folder.is_empty() || name.starts_with('/') {
        return Some(shared_path(&name));
    }
    Some(shared_path(&format!("{folder}/{name}")))
}

fn text_of(value: gimli::AttributeValue<Slice>) -> String {
    match value {
        gimli::AttributeValue::String(bytes) => {
            reader::lossy(&bytes.bytes()[..bytes.len().min(LONGEST_PATH)])
        }
        _ => String::new(),
    }
}
