//! A cubin's processor and toolkit, which each ABI generation keeps in other places.

use super::attributes::{self, Id};
use crate::arch::nvidia::driver::Version;
use crate::arch::nvidia::{Sm, Suffix};
use crate::format::elf::Elf;
use crate::format::model::Module;
use crate::format::reader::{Reader, Result, lossy};

const NOTE_CUDA_INFO: u32 = 1000;
const NOTE_TOOL_INFO: u32 = 2000;
/// Lower values in the toolkit's place are the version of a structure.
const OLDEST_TOOLKIT: u32 = 30;

const FIRST_NEW_ABI: u8 = 8;
/// The bit of `e_flags` that stands for the suffix `a`, in the old ABI and the new.
const OLD_EXACT: u32 = 0x800;
const EXACT: u32 = 8;

pub(super) struct CubinHeader {
    pub sm: Sm,
    /// ABI 7 or older: CUDA 12 and before, up to sm_90.
    pub is_old_abi: bool,
    /// 124 is CUDA 12.4.
    pub toolkit: Option<u32>,
}

struct Tool {
    first_word: u32,
    name: String,
    version: String,
    arguments: String,
}

impl Tool {
    fn parse(note: &[u8]) -> Result<Self> {
        const NAME: u64 = 1;
        const VERSION: u64 = 2;
        const ARGUMENTS: u64 = 4;
        let note = Reader::new(note);
        let mut version = Self::text(note, VERSION)?;
        if let Some((_, number)) = version.rsplit_once(", V") {
            version = number.to_owned();
        }
        Ok(Self {
            first_word: note.at(0).u32("tool note")?,
            name: Self::text(note, NAME)?,
            version,
            arguments: Self::text(note, ARGUMENTS)?.trim().to_owned(),
        })
    }

    /// After the first word come five offsets, and then the texts that they point into.
    fn text(note: Reader, index: u64) -> Result<String> {
        let offset = note.at(4 + 4 * index).u32("tool note")?;
        Ok(lossy(note.at(24 + u64::from(offset)).text(4096)))
    }

    fn is_assembler(&self) -> bool {
        self.name == "ptxas"
    }

    /// 12.4 for version 12.4.131.
    fn release(&self) -> Option<Version> {
        let (release, _build) = self.version.rsplit_once('.')?;
        Version::parse(release)
    }
}

impl CubinHeader {
    pub fn read(elf: &Elf, module: &mut Module) -> Self {
        let mut tool: Option<Tool> = None;
        let mut in_cuda_note = None;
        for note in elf.notes().into_iter().flatten() {
            if note.owner != b"NVIDIA Corp" {
                continue;
            }
            if note.kind == NOTE_TOOL_INFO
                && let Ok(found) = Tool::parse(note.data)
            {
                // nvlink adds its own note, but the facts are the assembler's.
                let is_better = tool
                    .as_ref()
                    .is_none_or(|known| found.is_assembler() && !known.is_assembler());
                if is_better {
                    tool = Some(found);
                }
            }
            if note.kind == NOTE_CUDA_INFO && in_cuda_note.is_none() {
                in_cuda_note = Reader::new(note.data).at(4).u32("toolkit").ok();
            }
        }

        let is_old_abi = elf.abi_version() < FIRST_NEW_ABI;
        let places = [
            Some(elf.version()),
            in_cuda_note,
            tool.as_ref().map(|tool| tool.first_word),
        ];
        let toolkit = places
            .into_iter()
            .flatten()
            .find(|number| (OLDEST_TOOLKIT..1000).contains(number));
        let header = Self {
            sm: processor(elf, is_old_abi, tool.as_ref()),
            is_old_abi,
            toolkit,
        };
        header.describe(tool, module);
        header
    }

    fn describe(&self, tool: Option<Tool>, module: &mut Module) {
        module.payload_target = Some(self.sm.target());
        module.claim("ELF header", self.sm.target(), true);
        let toolkit = self.toolkit.map(|number| Version(number / 10, number % 10));
        let Some(tool) = tool else {
            module.compiler = toolkit.map(|version| format!("CUDA {version}"));
            module.toolkit = toolkit;
            return;
        };
        module.compiler = Some(format!("{} {}", tool.name, tool.version));
        module.toolkit = tool.release().or(toolkit);
        if !tool.arguments.is_empty() {
            module.options = Some(tool.arguments);
        }
    }
}

fn processor(elf: &Elf, is_old_abi: bool, tool: Option<&Tool>) -> Sm {
    let flags = elf.flags();
    let number = if is_old_abi {
        flags & 0xff
    } else {
        flags >> 8 & 0xff
    };
    let is_exact = if is_old_abi {
        flags & OLD_EXACT != 0
    } else {
        flags & EXACT != 0 || is_exact_by_compat(elf)
    };
    let is_family = tool.is_some_and(|tool| tool.arguments.contains(&format!("sm_{number}f")));
    // cuBLAS sets the bit on sm_50 to sm_61, where it means something else.
    let suffix = if is_exact && number >= 90 {
        Suffix::Exact
    } else if is_family {
        Suffix::Family
    } else {
        Suffix::Plain
    };
    Sm { number, suffix }
}

fn is_exact_by_compat(elf: &Elf) -> bool {
    let compat = elf
        .section_named(".nv.compat")
        .and_then(|section| elf.data(section).ok());
    attributes::of(compat.unwrap_or_default())
        .flatten()
        .any(|attribute| attribute.id == Id::COMPAT_EXACT && attribute.value == 1)
}
