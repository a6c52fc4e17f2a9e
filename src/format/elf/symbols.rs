//! Symbols, and the relocations that name them.

use object::read::elf::{SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

use super::{Elf, ElfHeader, Section};
use crate::format::reader::{Error, Reader, Result, until_nul};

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

impl Symbol<'_> {
    pub const UNTYPED: u8 = 0;
    pub const OBJECT: u8 = 1;
    pub const FUNCTION: u8 = 2;
}

pub(crate) struct Relocation<'a> {
    pub offset: u64,
    pub kind: u32,
    pub symbol: Option<Symbol<'a>>,
    /// `None` where it stands in the place itself.
    pub addend: Option<i64>,
}

impl<'a> Elf<'a> {
    /// The defined symbols: of `.symtab`, or of `.dynsym` in a stripped file.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let mut symbols = self.all_symbols()?;
        symbols.retain(|symbol| symbol.section > 0);
        Ok(symbols)
    }

    /// An undefined symbol has section 0.
    pub fn all_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let table = self
            .symbol_table()
            .map_err(Error::about("ELF symbol table"))?;
        let SectionIndex(strings) = table.string_section();
        let names = match self.section(strings) {
            Some(section) => self.data(section)?,
            None => &[],
        };
        let symbols = (0..table.len()).filter_map(|index| self.symbol(&table, names, index));
        Ok(symbols.collect())
    }

    fn symbol_table(&self) -> object::Result<SymbolTable<'a, ElfHeader>> {
        let table = self.table.symbols(LE, self.data, elf::SHT_SYMTAB)?;
        if !table.is_empty() {
            return Ok(table);
        }
        self.table.symbols(LE, self.data, elf::SHT_DYNSYM)
    }

    fn symbol(
        &self,
        table: &SymbolTable<'a, ElfHeader>,
        names: &'a [u8],
        index: usize,
    ) -> Option<Symbol<'a>> {
        let symbol = table.symbols().get(index)?;
        let section = match table.symbol_section(LE, symbol, SymbolIndex(index)).ok()? {
            Some(SectionIndex(section)) => section,
            None if symbol.is_undefined(LE) => 0,
            None => return None,
        };
        let from_name = names.get(symbol.st_name(LE) as usize..).unwrap_or_default();
        let file_start = self.data.as_ptr().addr();
        Some(Symbol {
            index,
            kind: symbol.st_type().0,
            other: symbol.st_other().0,
            section,
            value: symbol.st_value(LE),
            size: symbol.st_size(LE),
            name_at: from_name.as_ptr().addr().wrapping_sub(file_start),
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
        let entry_size = if has_addends { 24 } else { 16 };
        let entries = self.data(section)?.chunks_exact(entry_size);
        entries.map(|entry| self.relocation(table, entry)).collect()
    }

    fn relocation(
        &self,
        table: &SymbolTable<'a, ElfHeader>,
        entry: &[u8],
    ) -> Result<Relocation<'a>> {
        let mut entry = Reader::new(entry);
        let offset = entry.u64("r_offset")?;
        let kind = entry.u32("r_type")?;
        let symbol = match entry.u32("r_sym")? {
            0 => None,
            index => self.symbol(table, &[], index as usize),
        };
        let addend = entry.u64("r_addend").ok().map(u64::cast_signed);
        Ok(Relocation {
            offset,
            kind,
            symbol,
            addend,
        })
    }

    pub fn symbol_name(&self, symbol: &Symbol<'a>) -> Result<&'a [u8]> {
        self.charge(until_nul(symbol.from_name))
    }

    /// Where a section begins, as symbols count.
    fn section_start(&self, section: Section) -> u64 {
        if self.is_relocatable() {
            0
        } else {
            section.address()
        }
    }

    /// Where a symbol's section ends, as symbols count.
    pub fn section_end(&self, symbol: &Symbol) -> Option<u64> {
        let section = self.section(symbol.section)?;
        self.section_start(section).checked_add(section.size())
    }

    /// `length` bytes at a symbol.
    pub fn symbol_data(
        &self,
        symbol: &Symbol,
        length: u64,
        field: &'static str,
    ) -> Result<&'a [u8]> {
        let Some(offset) = self.file_offset(symbol, length) else {
            return Err(Error::Other(format!(
                "the {field} of symbol {} lies outside its section",
                symbol.index
            )));
        };
        self.charge(Reader::new(self.data).at(offset).take(length, field)?)
    }

    /// Where a symbol lies in the file, if its section has `length` bytes from there on.
    fn file_offset(&self, symbol: &Symbol, length: u64) -> Option<u64> {
        let section = self.section(symbol.section)?;
        let (offset, size) = section.header.file_range(LE)?;
        let within = symbol.value.checked_sub(self.section_start(section))?;
        if within.saturating_add(length) > size {
            return None;
        }
        Some(offset.saturating_add(within))
    }
}
