//! The code object version and target in the ELF header.

use crate::arch::amd::Spec;
use crate::arch::{Features, Target};
use crate::format::elf::Elf;
use crate::format::model::{Module, Status};

const OS_HSA: u8 = 64;
const NEWEST_VERSION: u32 = 6;

/// Up to version 3, each feature has one bit of `e_flags`.
const OLD_XNACK: u32 = 0x100;
const OLD_SRAMECC: u32 = 0x200;
/// From version 4 on, each has two bits, which begin here.
const XNACK_AT: u32 = 8;
const SRAMECC_AT: u32 = 10;

/// Whether it has to be linked before HSA can load it. PAL loads relocatable files as they are.
pub(crate) fn is_unlinked(bytes: &[u8]) -> bool {
    Elf::parse(bytes).is_ok_and(|elf| elf.os_abi() == OS_HSA && elf.is_relocatable())
}

#[derive(Clone, Copy)]
pub(super) struct AmdHeader {
    /// `None` for PAL and Mesa, whose ABI byte is no version.
    pub version: Option<u32>,
    flags: u32,
}

impl AmdHeader {
    pub fn of(elf: &Elf) -> Self {
        let is_hsa = elf.os_abi() == OS_HSA || !elf.names_machine();
        Self {
            version: is_hsa.then(|| u32::from(elf.abi_version()) + 2),
            flags: elf.flags(),
        }
    }

    pub fn describe(self, module: &mut Module) {
        module.code_object_version = self.version;
        if let Some(version) = self.version
            && version > NEWEST_VERSION
        {
            module.report(
                Status::Partial,
                format_args!("code object version {version} is read as version {NEWEST_VERSION}"),
            );
        }
        // An unknown number is a newer processor, which the container or the note may still name.
        let Some(processor) = Spec::numbered(self.flags as u8) else {
            return;
        };
        if self.version >= Some(4) {
            let features = Features {
                sramecc: self.feature_at(SRAMECC_AT),
                xnack: self.feature_at(XNACK_AT),
            };
            let target = Target::new(processor.name, features);
            module.payload_target = Some(target.clone());
            module.claim("ELF header", target, true);
            return;
        }
        // A set bit means "on" or "any". That cannot be printed, but it does rule out "off".
        let claimed = Features {
            sramecc: processor.sramecc.then_some(self.flags & OLD_SRAMECC != 0),
            xnack: processor.xnack.then_some(self.flags & OLD_XNACK != 0),
        };
        let printed = Features {
            sramecc: claimed.sramecc.filter(|is_on| !is_on),
            xnack: claimed.xnack.filter(|is_on| !is_on),
        };
        module.payload_target = Some(Target::new(processor.name, printed));
        module.claim("ELF header", Target::new(processor.name, claimed), false);
    }

    fn feature_at(self, shift: u32) -> Option<bool> {
        match self.flags >> shift & 3 {
            2 => Some(false),
            3 => Some(true),
            // The processor lacks it, or the code runs either way.
            _ => None,
        }
    }
}
