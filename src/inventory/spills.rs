//! All that a kernel spills: what its file states, and what only its instructions show.

use std::sync::Arc;

use rayon::prelude::*;

use super::{CodeObject, Row};
use crate::blob::Blob;
use crate::format::model::{Detail, Kernel};
use crate::isa::Spills;

/// By the kernel's index, for the kernels that had to be decoded.
pub(super) type FoundSpills = foldhash::HashMap<usize, Result<Spills, Arc<str>>>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spilling<'a> {
    /// In its vendor's unit.
    pub stated: Option<u32>,
    /// Spill instructions beyond those: its callees', and its own where the file has no count.
    pub unstated: u32,
    /// What the instructions showed, if they were decoded.
    pub found: Option<&'a Spills>,
    /// Why there may be more.
    pub doubt: Option<&'a str>,
}

impl Spilling<'_> {
    /// For ranking alone, since the two may be in different units.
    pub fn amount(self) -> u32 {
        self.stated.unwrap_or(0).saturating_add(self.unstated)
    }

    /// The larger of the two, where there is room for one figure.
    pub fn most(self) -> u32 {
        self.stated.unwrap_or(0).max(self.unstated)
    }
}

impl CodeObject {
    /// Without a stack there is nowhere to spill to, and a cubin's record covers its whole section.
    fn may_hide_spills(&self, kernel: &Kernel) -> bool {
        let has_callees_apart = self
            .module()
            .is_some_and(|module| module.has_separate_functions);
        match &kernel.detail {
            Detail::Amd(_) => kernel.may_have_stack(),
            Detail::Cubin(cubin) => {
                kernel.may_have_stack() && (cubin.spill_instructions.is_none() || has_callees_apart)
            }
            Detail::Zebin(_) | Detail::Ptx(_) | Detail::Portable(_) | Detail::Ir(_) => false,
        }
    }

    /// Decodes the kernels that may hide spills, from the payload if the caller has it in hand.
    pub fn find_spills(&self, payload: Option<Blob>) -> Option<&FoundSpills> {
        let kept = self.found_spills()?;
        if let Some(found) = kept.get() {
            return Some(found);
        }
        let kernels = self.kernels().iter().enumerate();
        let hiding: Vec<_> = kernels
            .filter(|(_, kernel)| self.may_hide_spills(kernel))
            .collect();
        let mut found = FoundSpills::default();
        if !hiding.is_empty() && !self.file().is_nvidias_own() {
            let bytes = payload.map_or_else(|| self.bytes(), Ok);
            let program = self
                .open_program(bytes.clone())
                .map_err(|error| Arc::from(error.to_string()));
            found = hiding
                .par_iter()
                .map(|&(index, kernel)| {
                    let spills = match &program {
                        Ok(program) => program
                            .spills_of_kernel(kernel)
                            .map_err(|error| error.to_string().into()),
                        Err(why) => Err(Arc::clone(why)),
                    };
                    (index, spills)
                })
                .collect();
            if let Ok(bytes) = bytes {
                bytes.release();
            }
        }
        // Not worked out in here: a thread that waits for its share may take up this object again.
        Some(kept.get_or_init(|| found))
    }
}

impl Row {
    pub fn spilling(&self) -> Spilling<'_> {
        let mut spilling = Spilling {
            stated: self.spills(),
            ..Spilling::default()
        };
        let (Some(kernel), Some(index)) = (self.kernel(), self.kernel_index()) else {
            return spilling;
        };
        if !self.object.kind.is_machine_code() {
            spilling.doubt = Some("it is not compiled to machine code");
        } else if self.object.may_hide_spills(kernel) {
            match self
                .object
                .find_spills(None)
                .and_then(|found| found.get(&index))
            {
                Some(Ok(found)) => {
                    let own = if spilling.stated.is_none() {
                        found.own
                    } else {
                        0
                    };
                    spilling.unstated = own + found.in_callees();
                    spilling.found = Some(found);
                    spilling.doubt = found.doubt;
                }
                Some(Err(why)) => spilling.doubt = Some(why),
                None => spilling.doubt = Some("NVIDIA's own libraries are not decoded unasked"),
            }
        } else if spilling.stated.is_none() && kernel.may_have_stack() {
            spilling.doubt = Some("it has a stack, and no record of them");
        }
        spilling
    }
}
