//! Where a code object's functions lie, and what refers to them.
//!
//! A *place* is an address, with the section's index in its upper half where every section starts at 0.

use std::ops::Range;

use foldhash::HashMap;

use super::cubin;
use super::elf::{Elf, Symbol};
use super::reader::{Result, lossy, until_nul};

#[derive(Clone, Debug)]
pub(crate) struct CodeSymbol {
    /// `None` when another file defines it.
    pub place: Option<u64>,
    pub index: u32,
    /// In the object. Empty where its size is not stated.
    pub bytes: Range<usize>,
    name_at: usize,
}

impl CodeSymbol {
    /// A cubin prefixes its private copy of a function with the kernel's name.
    pub fn name(&self, object: &[u8]) -> String {
        let name = until_nul(object.get(self.name_at..).unwrap_or_default());
        lossy(if name.starts_with(b"$") {
            name.rsplit(|&byte| byte == b'$').next().unwrap_or(name)
        } else {
            name
        })
    }
}

/// Functions are known by their index in `functions`.
#[derive(Debug, Default)]
pub(crate) struct CodeMap {
    pub is_by_section: bool,
    /// In order of place.
    pub functions: Vec<CodeSymbol>,
    /// The labels of hand-written assembly, in order of place.
    pub labels: Vec<CodeSymbol>,
    /// The place of each section of code, and its bytes.
    sections: HashMap<usize, (u64, Range<usize>)>,
    /// Relocations and a cubin's call graph: a place, and the function that it refers to. In order.
    references: Vec<(u64, u32)>,
    spills: Vec<u64>,
}

impl CodeMap {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let mut map = Self {
            is_by_section: elf.is_relocatable() || elf.is_cubin(),
            ..Self::default()
        };
        for section in elf.sections().filter(|section| section.is_code()) {
            let place = map.place(
                section.index,
                if map.is_by_section {
                    0
                } else {
                    section.address()
                },
            );
            map.sections
                .extend(elf.span(section).map(|span| (section.index, (place, span))));
        }
        for symbol in elf.all_symbols()? {
            let Some(own) = map.symbol(&symbol) else {
                continue;
            };
            match symbol.kind {
                Symbol::FUNCTION => map.functions.push(own),
                // What an unlinked AMD object imports has no type.
                Symbol::UNTYPED if own.place.is_none() && symbol.index > 0 => {
                    map.functions.push(own)
                }
                Symbol::UNTYPED if own.place.is_some() => map.labels.push(own),
                _ => {}
            }
        }
        map.functions.sort_by_key(|function| function.place);
        map.labels.sort_by_key(|label| label.place);
        map.add_references(&elf)?;
        Ok(map)
    }

    fn add_references(&mut self, elf: &Elf) -> Result<()> {
        let by_symbol: HashMap<_, _> = self
            .functions
            .iter()
            .map(|function| function.index)
            .zip(0..)
            .collect();
        for section in elf.sections().filter(|section| section.is_relocations()) {
            let target = section.info() as usize;
            if self.is_by_section && !self.sections.contains_key(&target) {
                continue;
            }
            for relocation in elf.relocations(section)? {
                let function = match relocation.symbol {
                    Some(symbol) if self.is_by_section => {
                        by_symbol.get(&(symbol.index as u32)).copied()
                    }
                    Some(symbol) => self.function_at(symbol.value),
                    None => relocation
                        .addend
                        .and_then(|address| self.function_at(address.cast_unsigned())),
                };
                let place = self.place(target, relocation.offset);
                self.references
                    .extend(function.map(|function| (place, function)));
            }
        }
        if elf.is_cubin() {
            let stated = cubin::Stated::read(elf)?;
            for (caller, callee) in stated.calls {
                let place = by_symbol
                    .get(&caller)
                    .and_then(|&caller| self.functions[caller as usize].place);
                // Beside the first instruction, so that it is no instruction's own reference.
                self.references.extend(
                    place
                        .map(|place| place | 1)
                        .zip(by_symbol.get(&callee).copied()),
                );
            }
            self.spills = stated
                .spills
                .iter()
                .map(|&(section, offset)| self.place(section, offset.into()))
                .collect();
        }
        self.references.sort_unstable();
        self.references.dedup();
        self.spills.sort_unstable();
        Ok(())
    }

    pub fn place(&self, section: usize, address: u64) -> u64 {
        if self.is_by_section {
            (section as u64) << 32 | address & 0xffff_ffff
        } else {
            address
        }
    }

    /// `length` bytes of a section, in the object.
    pub fn span(&self, section: usize, place: u64, length: u64) -> Option<Range<usize>> {
        let (first, bytes) = self.sections.get(&section)?;
        let start = bytes
            .start
            .checked_add(place.checked_sub(*first)?.try_into().ok()?)?;
        Some(start..start.checked_add(length.try_into().ok()?)?)
            .filter(|span| span.end <= bytes.end)
    }

    fn symbol(&self, symbol: &Symbol) -> Option<CodeSymbol> {
        let place = (symbol.section > 0).then(|| self.place(symbol.section, symbol.value));
        let bytes = place.map_or(Some(0..0), |place| {
            self.span(symbol.section, place, symbol.size)
        })?;
        Some(CodeSymbol {
            place,
            index: symbol.index as u32,
            bytes,
            name_at: symbol.name_at,
        })
    }

    pub fn function_at(&self, place: u64) -> Option<u32> {
        self.functions
            .binary_search_by_key(&Some(place), |function| function.place)
            .ok()
            .map(|index| index as u32)
    }

    pub fn referred_to_at(&self, place: u64) -> Option<u32> {
        self.references
            .binary_search_by_key(&place, |(place, _)| *place)
            .ok()
            .map(|index| self.references[index].1)
    }

    /// Those that begin after `place`, as a cubin's private copies do.
    pub fn functions_within(&self, place: u64, length: usize) -> Range<u32> {
        let function = |place| {
            self.functions
                .partition_point(|function| function.place < Some(place)) as u32
        };
        function(place.saturating_add(1))..function(place.saturating_add(length as u64))
    }

    /// The functions that lie within a cubin's function, or that it refers to.
    pub fn callees_of(&self, place: u64, length: usize) -> Vec<u32> {
        let end = place.saturating_add(length as u64);
        let reference = |place| self.references.partition_point(|(at, _)| *at < place);
        let referred = self.references[reference(place)..reference(end)]
            .iter()
            .map(|(_, function)| *function);
        let others = referred.filter(|&index| self.functions[index as usize].place != Some(place));
        self.functions_within(place, length).chain(others).collect()
    }

    /// Where the compiler says that a cubin's function spills or refills a register, from its start.
    pub fn spills_of(&self, place: u64) -> impl Iterator<Item = u32> {
        let from = &self.spills[self.spills.partition_point(|&spill| spill < place)..];
        from.iter()
            .take_while(move |&spill| spill >> 32 == place >> 32)
            .map(move |spill| (spill - place) as u32)
    }
}
