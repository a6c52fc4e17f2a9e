//! A module's words, as instructions.

use spirv::Op;

use crate::format::reader::{Error, Reader, Result, until_nul};

pub(super) const HEADER: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub op: Option<Op>,
    /// In the module.
    pub start: usize,
    pub end: usize,
    operands: &'a [[u8; 4]],
}

impl<'a> Operation<'a> {
    fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let offset = reader.position();
        let head = reader.u32("SPIR-V instruction")?;
        let Some(count) = (head >> 16).checked_sub(1) else {
            return Err(Error::Invalid {
                field: "SPIR-V word count",
                offset,
                value: 0,
            });
        };
        let bytes = reader.take(4 * u64::from(count), "SPIR-V instruction")?;
        let (operands, _) = bytes.as_chunks();
        Ok(Self {
            op: Op::from_u32(head & 0xffff),
            start: offset as usize,
            end: reader.position() as usize,
            operands,
        })
    }

    pub fn word(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied().map(u32::from_le_bytes)
    }

    pub fn triple(&self, from: usize) -> Option<[u32; 3]> {
        Some([self.word(from)?, self.word(from + 1)?, self.word(from + 2)?])
    }

    pub fn words(&self, from: usize) -> impl Iterator<Item = u32> + use<'a> {
        self.operands
            .iter()
            .skip(from)
            .copied()
            .map(u32::from_le_bytes)
    }

    pub fn text(&self, from: usize) -> &'a [u8] {
        until_nul(self.operands.get(from..).unwrap_or_default().as_flattened())
    }
}

/// Yields one error, then ends, if the module is damaged.
pub(super) fn operations(bytes: &[u8]) -> impl Iterator<Item = Result<Operation<'_>>> {
    let mut reader = Reader::new(bytes).at(HEADER as u64);
    std::iter::from_fn(move || {
        if reader.left() == 0 {
            return None;
        }
        let operation = Operation::parse(&mut reader);
        if operation.is_err() {
            reader = Reader::new(&[]);
        }
        Some(operation)
    })
}
