//! What the dynamic loader reads of a 64-bit ELF library: what it needs, where to look, and its symbols.

use foldhash::HashSet;
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::SymbolIndex;
use object::read::elf::{Dyn, FileHeader, SectionTable, Sym};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::reader::{Budget, Error, Result, lossy};

type Header = FileHeader64<LittleEndian>;
const ENDIAN: LittleEndian = LittleEndian;
/// Real libraries need some dozens, and search as many folders.
const MOST_ITEMS: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Dynamic {
    /// `e_machine`.
    pub machine: u16,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Empty where there is a `runpath`, which voids it.
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
}

/// A symbol that another library must supply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub name: String,
    pub version: Option<NeededVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NeededVersion {
    pub name: String,
    /// The library that is to define it.
    pub file: String,
}

#[derive(Debug, Default)]
pub(crate) struct Symbols {
    /// Without the weak ones, which may be missing.
    pub imports: Vec<Import>,
    /// Hashes, since a library has up to a hundred thousand names.
    exports: HashSet<u64>,
    versions: HashSet<u64>,
    /// Whether Python can import it.
    pub is_python_module: bool,
}

fn versioned(name: &[u8], version: &[u8]) -> u64 {
    xxh3_64_with_seed(version, xxh3_64(name))
}

impl Symbols {
    /// A symbol without a version serves any that is asked for.
    pub fn supply(&self, import: &Import) -> bool {
        let name = import.name.as_bytes();
        match &import.version {
            None => self.exports.contains(&xxh3_64(name)),
            Some(version) => {
                self.exports
                    .contains(&versioned(name, version.name.as_bytes()))
                    || self.exports.contains(&versioned(name, b""))
            }
        }
    }

    /// The loader only warns of a library that has no versions at all.
    pub fn lack_version(&self, version: &str) -> bool {
        !self.versions.is_empty() && !self.versions.contains(&xxh3_64(version.as_bytes()))
    }
}

fn sections(data: &[u8]) -> Result<SectionTable<'_, Header>> {
    let header = Header::parse(data).map_err(Error::about("its header"))?;
    header
        .sections(ENDIAN, data)
        .map_err(Error::about("its section table"))
}

/// Whether these first bytes are those of a library that we can judge.
pub(crate) fn is_library(data: &[u8]) -> bool {
    data.starts_with(b"\x7fELF\x02\x01") && data.get(16..18) == Some(&[3, 0])
}

pub(crate) fn parse(data: &[u8]) -> Result<Dynamic> {
    let table = sections(data)?
        .dynamic_table(ENDIAN, data)
        .map_err(Error::about("its dynamic section"))?;
    if table.dynamics().is_empty() {
        return Err(Error::Unsupported("it has no dynamic section".to_owned()));
    }
    let machine = super::reader::Reader::new(data).at(18).u16("machine")?;
    let mut dynamic = Dynamic {
        machine,
        ..Dynamic::default()
    };
    let budget = Budget::for_input(data.len());
    for entry in table.dynamics().iter().take(MOST_ITEMS) {
        let tag = entry.tag(ENDIAN);
        if tag == elf::DT_NULL {
            break;
        }
        if ![
            elf::DT_NEEDED,
            elf::DT_SONAME,
            elf::DT_RPATH,
            elf::DT_RUNPATH,
        ]
        .contains(&tag)
        {
            continue;
        }
        let bytes = entry
            .string(ENDIAN, *table.strings())
            .map_err(Error::about("its dynamic section"))?;
        budget.spend(bytes.len(), "its dynamic entries")?;
        let text = lossy(bytes);
        let folders = || {
            text.split(':')
                .take(MOST_ITEMS)
                .map(str::to_owned)
                .collect()
        };
        match tag {
            elf::DT_NEEDED => dynamic.needed.push(text),
            elf::DT_SONAME => dynamic.soname = Some(text),
            elf::DT_RPATH => dynamic.rpath = folders(),
            _ => dynamic.runpath = folders(),
        }
    }
    if !dynamic.runpath.is_empty() {
        dynamic.rpath.clear();
    }
    Ok(dynamic)
}

pub(crate) fn symbols(data: &[u8]) -> Result<Symbols> {
    let sections = sections(data)?;
    let table = sections
        .symbols(ENDIAN, data, elf::SHT_DYNSYM)
        .map_err(Error::about("its symbols"))?;
    let versions = sections
        .versions(ENDIAN, data)
        .map_err(Error::about("its versions"))?
        .unwrap_or_default();
    let budget = Budget::for_input(data.len());
    let mut symbols = Symbols::default();
    symbols.exports.reserve(table.len() * 2);
    for (index, symbol) in table
        .iter()
        .enumerate()
        .filter(|(_, symbol)| !symbol.is_local())
    {
        let name = symbol
            .name(ENDIAN, table.strings())
            .map_err(Error::about("a symbol's name"))?;
        let version = versions
            .version(versions.version_index(ENDIAN, SymbolIndex(index)).index())
            .ok()
            .flatten();
        let version_name = version.map_or(&[][..], |version| version.name());
        let version_file = version.and_then(|version| version.file());
        budget.spend(
            name.len() + version_name.len() + version_file.map_or(0, <[u8]>::len),
            "its symbols",
        )?;
        if !symbol.is_undefined(ENDIAN) {
            symbols.exports.insert(xxh3_64(name));
            symbols.exports.insert(versioned(name, version_name));
            if !version_name.is_empty() {
                symbols.versions.insert(xxh3_64(version_name));
            }
            symbols.is_python_module |= name.starts_with(b"PyInit_");
        } else if !symbol.is_weak() && !name.is_empty() {
            let version = version_file.map(|file| NeededVersion {
                name: lossy(version_name),
                file: lossy(file),
            });
            symbols.imports.push(Import {
                name: lossy(name),
                version,
            });
        }
    }
    Ok(symbols)
}

/// How many first bytes a name shares with the nearest that a library exports.
pub(crate) fn likeness(data: &[u8], name: &str) -> Option<usize> {
    let table = sections(data)
        .ok()?
        .symbols(ENDIAN, data, elf::SHT_DYNSYM)
        .ok()?;
    let exports = table.iter().filter(|symbol| !symbol.is_undefined(ENDIAN));
    let names = exports.filter_map(|symbol| symbol.name(ENDIAN, table.strings()).ok());
    names
        .map(|own| {
            own.iter()
                .zip(name.as_bytes())
                .take_while(|(a, b)| a == b)
                .count()
        })
        .max()
}
