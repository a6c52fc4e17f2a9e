//! All that knows where a container lies: relocations, and instructions that take its address.

use super::tables::{Machine, SYMBOL_LENGTH, SYMBOL_VALUE, Section, Tables};
use crate::format::reader::{Error, Reader, Result};

const WITH_ADDENDS: u32 = 4;
const PACKED: u32 = 19;
/// Without addends; and Android's two packed kinds, and LLVM's compact one.
const OTHER_RELOCATIONS: [u32; 4] = [9, 0x6000_0002, 0x6fff_ff00, 0x4000_0014];
const RELOCATION_LENGTH: usize = 24;
const AT_ONCE: usize = 1 << 20;

pub(super) struct Pointer {
    /// The address that the loader writes it to.
    pub slot: u64,
    pub target: u64,
    /// Where the file has the target. `None` for one that goes through a symbol.
    pub addend_at: Option<usize>,
    /// Where the linker wrote it into the slot too.
    pub copy_at: Option<usize>,
}

pub(super) fn leading_into(tables: &Tables, section: &Section) -> Result<Vec<Pointer>> {
    let mut pointers = Vec::new();
    for table in tables.sections.iter().filter(|table| table.is_loaded()) {
        if table.kind == WITH_ADDENDS {
            add_with_addends(tables, table, section, &mut pointers)?;
        } else if table.kind == PACKED {
            for slot in packed_slots(&tables.bytes[table.place.clone()]) {
                let addend_at = tables.offset_of(slot, 8);
                let target = addend_at
                    .and_then(|at| tables.word_at(at))
                    .filter(|&target| section.holds(target));
                pointers.extend(target.map(|target| Pointer {
                    slot,
                    target,
                    addend_at,
                    copy_at: None,
                }));
            }
        } else if OTHER_RELOCATIONS.contains(&table.kind) {
            return Err(Error::Unsupported(
                "not all of it is understood: it has an unusual kind of relocations".to_owned(),
            ));
        }
    }
    Ok(pointers)
}

fn add_with_addends(
    tables: &Tables,
    table: &Section,
    section: &Section,
    pointers: &mut Vec<Pointer>,
) -> Result<()> {
    let relative = if tables.machine == Machine::X86 {
        8
    } else {
        1027
    };
    let symbols = tables
        .sections
        .get(table.link as usize)
        .map_or(0, |symbols| symbols.place.start);
    for at in table.place.clone().step_by(RELOCATION_LENGTH) {
        let mut row = Reader::new(tables.bytes).at(at as u64);
        let slot = row.u64("r_offset")?;
        let info = row.u64("r_info")?;
        let mut target = row.u64("r_addend")?;
        let symbol = (info >> 32) as usize;
        if symbol != 0 {
            target = target.wrapping_add(
                tables
                    .word_at(symbols + symbol * SYMBOL_LENGTH + SYMBOL_VALUE)
                    .unwrap_or(0),
            );
        }
        if section.holds(target) && (info == relative || symbol != 0) {
            let copy_at = tables
                .offset_of(slot, 8)
                .filter(|&at| tables.word_at(at) == Some(target));
            pointers.push(Pointer {
                slot,
                target,
                addend_at: (info == relative).then_some(at + 16),
                copy_at,
            });
        }
    }
    Ok(())
}

/// An even word is a slot. An odd one has a bit for each of the 63 slots that follow.
fn packed_slots(table: &[u8]) -> impl Iterator<Item = u64> {
    let mut next = 0u64;
    table
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word))
        .flat_map(move |word| {
            let (first, bits, count) = if word & 1 == 0 {
                (word, 1, 1)
            } else {
                (next, word >> 1, 63)
            };
            next = first.wrapping_add(8 * count);
            (0..count)
                .filter(move |bit| bits >> bit & 1 == 1)
                .map(move |bit| first.wrapping_add(8 * bit))
        })
}

/// Whether an instruction computes one of some addresses, which are in order.
pub(super) fn code_refers_to(tables: &Tables, addresses: &[u64]) -> bool {
    /// Of an `adrp` with the instructions in which its `add` is looked for.
    const LONGEST: usize = 64;
    let is_one = |address: u64| addresses.binary_search(&address).is_ok();
    tables
        .sections
        .iter()
        .filter(|section| section.is_code())
        .any(|section| {
            section.place.clone().step_by(AT_ONCE).any(|start| {
                let code = tables
                    .bytes
                    .slice(start..section.place.end.min(start + AT_ONCE + LONGEST));
                let address = section.address + (start - section.place.start) as u64;
                let found = match tables.machine {
                    Machine::X86 => lea_targets(&code, address).any(is_one),
                    Machine::Arm => {
                        adrp_targets(code.as_chunks().0, address, LONGEST / 4).any(is_one)
                    }
                };
                code.release();
                found
            })
        })
}

/// Of `lea REGISTER, [rip + DISTANCE]`.
fn lea_targets(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(0x8d, code).filter_map(move |at| match *code.get(at + 1..at + 6)? {
        [mode, a, b, c, d] if mode & 0xc7 == 5 => Some(
            (address + at as u64 + 6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
        ),
        _ => None,
    })
}

/// Of an `adrp`, with each `add` to its register among the next instructions.
fn adrp_targets(code: &[[u8; 4]], address: u64, reach: usize) -> impl Iterator<Item = u64> {
    code.iter()
        .map(|word| u32::from_le_bytes(*word))
        .enumerate()
        .filter(|(_, word)| word & 0x9f00_0000 == 0x9000_0000)
        .flat_map(move |(index, word)| {
            // A signed number of 21 bits, in two parts.
            let pages = i64::from(
                (((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3) << 11).cast_signed() >> 11,
            );
            let page = ((address + 4 * index as u64) & !0xfff).wrapping_add_signed(pages << 12);
            let additions = code[index + 1..]
                .iter()
                .take(reach)
                .map(|next| u32::from_le_bytes(*next));
            additions
                .filter(move |next| {
                    next & 0xffc0_0000 == 0x9100_0000 && next >> 5 & 31 == word & 31
                })
                .map(move |next| page.wrapping_add((next >> 10 & 0xfff).into()))
        })
}
