//! The 64-byte kernel descriptor that the hardware reads.

use super::directives::{self, Circumstances, ControlWord, KernelBlock};
use crate::arch::Target;
use crate::arch::amd::Gfx;
use crate::format::reader::{Reader, Result};

pub(super) const SIZE: u64 = 64;

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub param_bytes: u32,
    pub entry_offset: i64,
    /// In the order of [`ControlWord`].
    words: [u32; 5],
    /// The first reserved byte that is not zero.
    dirty_byte: Option<u8>,
}

impl Descriptor {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let fields = Reader::new(bytes);
        Ok(Self {
            shared_bytes: fields.at(0).u32("LDS size")?,
            stack_bytes: fields.at(4).u32("stack size")?,
            param_bytes: fields.at(8).u32("kernarg size")?,
            entry_offset: fields.at(16).u64("entry offset")?.cast_signed(),
            words: [
                fields.at(44).u32("RSRC3")?,
                fields.at(48).u32("RSRC1")?,
                fields.at(52).u32("RSRC2")?,
                fields.at(56).u16("code properties")?.into(),
                fields.at(58).u16("kernarg preload")?.into(),
            ],
            dirty_byte: dirty_byte(bytes),
        })
    }

    pub(super) fn bits(&self, word: ControlWord, first: u32, count: u32) -> u32 {
        self.words[word as usize] >> first & ((1u64 << count) - 1) as u32
    }

    pub fn wavefront_size(&self) -> u32 {
        if self.bits(ControlWord::Properties, 10, 1) == 1 {
            32
        } else {
            64
        }
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.bits(ControlWord::Properties, 11, 1) == 1
    }

    pub fn workgroup_processor_mode(&self) -> bool {
        self.bits(ControlWord::Rsrc1, 29, 1) == 1
    }

    /// The vector registers that the hardware sets aside.
    pub fn next_free_vgpr(&self, gfx: Gfx) -> u32 {
        let is_rdna_wave32 = gfx.major >= 10 && self.wavefront_size() == 32;
        let granule = if gfx.is_gfx125() {
            16
        } else if gfx.has_unified_registers() || is_rdna_wave32 {
            8
        } else {
            4
        };
        (self.bits(ControlWord::Rsrc1, 0, 6) + 1) * granule
    }

    pub fn next_free_sgpr(&self) -> u32 {
        (self.bits(ControlWord::Rsrc1, 6, 4) + 1) * 8
    }

    /// What is set although the processor gives it no meaning.
    pub fn reserved_bits(&self, gfx: Gfx) -> Vec<String> {
        let mut found = Vec::new();
        if let Some(offset) = self.dirty_byte {
            found.push(format!("reserved byte {offset}"));
        }
        for word in ControlWord::ALL {
            let set = self.words[word as usize] & !directives::meaningful_bits(word, gfx);
            if set != 0 {
                found.push(format!("reserved bits {set:#x} of {}", word.name()));
            }
        }
        found
    }

    /// `None` when the processor's name gives no generation.
    pub fn block(
        &self,
        name: &str,
        target: &Target,
        code_object_version: Option<u32>,
    ) -> Option<KernelBlock> {
        let gfx = target.gfx()?;
        let xnack_is_on = target.features.xnack == Some(true) || gfx.is_gfx125();
        let has_xnack = gfx.spec.is_some_and(|spec| spec.xnack);
        let given = Circumstances {
            gfx,
            wave32: self.wavefront_size() == 32,
            xnack: (has_xnack || xnack_is_on).then_some(xnack_is_on),
            has_dynamic_stack: code_object_version >= Some(5),
        };
        Some(KernelBlock {
            kernel: name.to_owned(),
            directives: directives::of(self, &given),
        })
    }
}

fn dirty_byte(bytes: &[u8]) -> Option<u8> {
    let mut reserved = (12..16).chain(24..44).chain(60..64u8);
    reserved.find(|&offset| matches!(bytes.get(usize::from(offset)), Some(1..)))
}
