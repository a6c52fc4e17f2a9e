//! Where a code object's functions lie, and what refers to them.
//!
//! A *place* is an address, with the section's index in its upper half where every section starts at 0.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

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
        if !name.starts_with(b"$") {
            return lossy(name);
        }
        lossy(name.rsplit(|&byte| byte == b'$').next().unwrap_or(name))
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
    sections: HashMap<usize, CodeSection>,
    /// Relocations and a cubin's call graph, in order.
    references: Vec<FunctionUse>,
    spills: Vec<u64>,
    pointer_callers: HashSet<u64>,
}

#[derive(Debug)]
struct CodeSection {
    place: u64,
    /// In the object.
    bytes: Range<usize>,
}

/// A place that refers to a function.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct FunctionUse {
    place: u64,
    function: u32,
}

impl CodeMap {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let mut map = Self {
            is_by_section: elf.is_relocatable() || elf.is_cubin(),
            ..Self::default()
        };
        for section in elf.sections().filter(|section| section.is_code()) {
            let address = if map.is_by_section {
                0
            } else {
                section.address()
            };
            let place = map.place(section.index, address);
            if let Some(bytes) = elf.span(section) {
                map.sections
                    .insert(section.index, CodeSection { place, bytes });
            }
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
        self.add_relocations(elf, &by_symbol)?;
        if elf.is_cubin() {
            self.add_stated(cubin::Stated::read(elf)?, &by_symbol);
        }
        self.references.sort_unstable();
        self.references.dedup();
        self.spills.sort_unstable();
        Ok(())
    }

    fn add_relocations(&mut self, elf: &Elf, by_symbol: &HashMap<u32, u32>) -> Result<()> {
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
                if let Some(function) = function {
                    let place = self.place(target, relocation.offset);
                    self.references.push(FunctionUse { place, function });
                }
            }
        }
        Ok(())
    }

    fn add_stated(&mut self, stated: cubin::Stated, by_symbol: &HashMap<u32, u32>) {
        for (caller, callee) in stated.calls {
            if let Some(&caller) = by_symbol.get(&caller)
                && let Some(start) = self.functions[caller as usize].place
                && let Some(&function) = by_symbol.get(&callee)
            {
                // Beside the first instruction, so that it is no instruction's own reference.
                let place = start | 1;
                self.references.push(FunctionUse { place, function });
            }
        }
        for caller in stated.pointer_callers {
            if let Some(&caller) = by_symbol.get(&caller) {
                self.pointer_callers
                    .extend(self.functions[caller as usize].place);
            }
        }
        for (section, offset) in stated.spills {
            self.spills.push(self.place(section, offset.into()));
        }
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
        let section = self.sections.get(&section)?;
        let offset = usize::try_from(place.checked_sub(section.place)?).ok()?;
        let start = section.bytes.start.checked_add(offset)?;
        let end = start.checked_add(length.try_into().ok()?)?;
        (end <= section.bytes.end).then_some(start..end)
    }

    fn symbol(&self, symbol: &Symbol) -> Option<CodeSymbol> {
        let place = (symbol.section > 0).then(|| self.place(symbol.section, symbol.value));
        let bytes = match place {
            Some(place) => self.span(symbol.section, place, symbol.size)?,
            None => 0..0,
        };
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
        let found = self
            .references
            .binary_search_by_key(&place, |reference| reference.place);
        Some(self.references[found.ok()?].function)
    }

    /// The index of the first function at or after `place`.
    fn first_function_from(&self, place: u64) -> u32 {
        self.functions
            .partition_point(|function| function.place < Some(place)) as u32
    }

    fn first_reference_from(&self, place: u64) -> usize {
        self.references
            .partition_point(|reference| reference.place < place)
    }

    /// Those that begin after `place`, as a cubin's private copies do.
    pub fn functions_within(&self, place: u64, length: usize) -> Range<u32> {
        let first = self.first_function_from(place.saturating_add(1));
        let end = self.first_function_from(place.saturating_add(length as u64));
        first..end
    }

    /// The functions that lie within a cubin's function, or that it refers to.
    pub fn callees_of(&self, place: u64, length: usize) -> Vec<u32> {
        let mut callees: Vec<_> = self.functions_within(place, length).collect();
        let first = self.first_reference_from(place);
        let end = self.first_reference_from(place.saturating_add(length as u64));
        for reference in &self.references[first..end] {
            let is_itself = self.functions[reference.function as usize].place == Some(place);
            if !is_itself {
                callees.push(reference.function);
            }
        }
        callees
    }

    /// Whether a cubin says that this function calls through a pointer.
    pub fn calls_pointer(&self, place: u64) -> bool {
        self.pointer_callers.contains(&place)
    }

    /// Where the compiler says that a cubin's function spills or refills a register, from its start.
    pub fn spills_of(&self, place: u64) -> impl Iterator<Item = u32> {
        let from = &self.spills[self.spills.partition_point(|&spill| spill < place)..];
        from.iter()
            .take_while(move |&spill| spill >> 32 == place >> 32)
            .map(move |spill| (spill - place) as u32)
    }
}
