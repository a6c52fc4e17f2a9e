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

pub(super) struct Header {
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
        let note = Reader::new(note);
        let text = |index: u64| {
            note.at(4 + 4 * index)
                .u32("tool note")
                .map(|at| lossy(note.at(24 + u64::from(at)).text(4096)))
        };
        let version = text(2)?;
        Ok(Self {
            first_word: note.at(0).u32("tool note")?,
            name: text(1)?,
            version: version
                .rsplit_once(", V")
                .map_or(version.as_str(), |(_, number)| number)
                .to_owned(),
            arguments: text(4)?.trim().to_owned(),
        })
    }
}

impl Header {
    pub fn read(elf: &Elf, module: &mut Module) -> Self {
        let notes: Vec<_> = elf
            .notes()
            .into_iter()
            .flatten()
            .filter(|note| note.owner == b"NVIDIA Corp")
            .collect();
        let of_kind = |kind| {
            notes
                .iter()
                .filter(move |note| note.kind == kind)
                .map(|note| note.data)
        };
        // nvlink adds its own note, but the facts are the assembler's.
        let tool = of_kind(NOTE_TOOL_INFO)
            .flat_map(Tool::parse)
            .min_by_key(|tool| tool.name != "ptxas");

        let flags = elf.flags();
        let is_old_abi = elf.abi_version() < 8;
        let number = if is_old_abi {
            flags & 0xff
        } else {
            flags >> 8 & 0xff
        };
        let is_exact = if is_old_abi {
            flags & 0x800 != 0
        } else {
            flags & 8 != 0 || is_exact_by_compat(elf)
        };
        let is_family = tool
            .as_ref()
            .is_some_and(|tool| tool.arguments.contains(&format!("sm_{number}f")));
        let suffix = match (is_exact, is_family) {
            // cuBLAS sets the bit on sm_50 to sm_61, where it means something else.
            (true, _) if number >= 90 => Suffix::Exact,
            (_, true) => Suffix::Family,
            _ => Suffix::Plain,
        };
        let sm = Sm { number, suffix };

        let in_cuda_note =
            of_kind(NOTE_CUDA_INFO).find_map(|note| Reader::new(note).at(4).u32("toolkit").ok());
        let places = [
            Some(elf.version()),
            in_cuda_note,
            tool.as_ref().map(|tool| tool.first_word),
        ];
        let toolkit = places
            .into_iter()
            .flatten()
            .find(|number| (OLDEST_TOOLKIT..1000).contains(number));

        module.payload_target = Some(sm.target());
        module.claim("ELF header", sm.target(), true);
        module.compiler = match &tool {
            Some(tool) => Some(format!("{} {}", tool.name, tool.version)),
            None => toolkit.map(|number| format!("CUDA {}.{}", number / 10, number % 10)),
        };
        let by_tool = || Version::parse(tool.as_ref()?.version.rsplit_once('.')?.0);
        module.toolkit = by_tool().or(toolkit.map(|number| Version(number / 10, number % 10)));
        module.options = tool
            .map(|tool| tool.arguments)
            .filter(|arguments| !arguments.is_empty());
        Self {
            sm,
            is_old_abi,
            toolkit,
        }
    }
}

fn is_exact_by_compat(elf: &Elf) -> bool {
    let compat = elf
        .sections()
        .find(|section| section.is_named(".nv.compat"))
        .and_then(|section| elf.data(section).ok());
    attributes::of(compat.unwrap_or_default())
        .flatten()
        .any(|attribute| attribute.id == Id::COMPAT_EXACT && attribute.value == 1)
}
