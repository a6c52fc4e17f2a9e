//! The code object version and target in the ELF header.

use crate::arch::amd::Spec;
use crate::arch::{Features, Target};
use crate::format::elf::Elf;
use crate::format::model::{Module, Status};

const OS_HSA: u8 = 64;
const NEWEST_VERSION: u32 = 6;

/// Whether it has to be linked before HSA can load it. PAL loads relocatable files as they are.
pub(crate) fn is_unlinked(bytes: &[u8]) -> bool {
    Elf::parse(bytes).is_ok_and(|elf| elf.os_abi() == OS_HSA && elf.is_relocatable())
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// `None` for PAL and Mesa, whose ABI byte is no version.
    pub version: Option<u32>,
    flags: u32,
}

impl Header {
    pub fn of(elf: &Elf) -> Self {
        let is_hsa = elf.os_abi() == OS_HSA || !elf.names_machine();
        Self {
            version: is_hsa.then(|| u32::from(elf.abi_version()) + 2),
            flags: elf.flags(),
        }
    }

    pub fn describe(self, module: &mut Module) {
        module.code_object_version = self.version;
        if let Some(version) = self.version.filter(|&version| version > NEWEST_VERSION) {
            module.report(
                Status::Partial,
                format_args!("code object version {version} is read as version {NEWEST_VERSION}"),
            );
        }
        // An unknown number is a newer processor, which the container or the note may still name.
        let Some(processor) = Spec::numbered(self.flags as u8) else {
            return;
        };
        let target = |sramecc, xnack| Target::new(processor.name, Features { sramecc, xnack });
        if self.version >= Some(4) {
            let setting = |shift: u32| {
                [None, None, Some(false), Some(true)][(self.flags >> shift & 3) as usize]
            };
            module.payload_target = Some(target(setting(10), setting(8)));
            module.claim("ELF header", target(setting(10), setting(8)), true);
        } else {
            // A set bit means "on" or "any". That cannot be printed, but it does rule out "off".
            let bit = |has: bool, mask: u32| has.then_some(self.flags & mask != 0);
            let sramecc = bit(processor.sramecc, 0x200);
            let xnack = bit(processor.xnack, 0x100);
            module.payload_target = Some(target(sramecc.filter(|on| !on), xnack.filter(|on| !on)));
            module.claim("ELF header", target(sramecc, xnack), false);
        }
    }
}
