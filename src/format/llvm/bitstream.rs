//! LLVM's bitstream container. Every length is checked against the bits that are left.

use std::rc::Rc;

use foldhash::HashMap;

use crate::format::reader::{Budget, Error, Reader, Result};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

const FIRST_ABBREVIATION: usize = 4;
const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
/// Of the records that we read, an attribute group with all target features is the longest by far.
const MOST_OPERANDS: u64 = 1 << 22;

/// How an abbreviation names the form of an operand that is no literal.
mod encoding {
    pub const FIXED: u64 = 1;
    pub const VARIABLE: u64 = 2;
    pub const ARRAY: u64 = 3;
    pub const CHAR6: u64 = 4;
    pub const BLOB: u64 = 5;
}

#[derive(Clone, Copy)]
enum OperandForm {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[OperandForm]>;

pub(super) struct BitRecord<'a> {
    pub code: u64,
    pub operands: Vec<u64>,
    /// The operands of a block that [`Block::holds_bytes`].
    pub bytes: Vec<u8>,
    pub blob: &'a [u8],
}

impl BitRecord<'_> {
    fn new(code: u64) -> Self {
        Self {
            code,
            operands: Vec::new(),
            bytes: Vec::new(),
            blob: &[],
        }
    }

    fn push(&mut self, operand: u64, as_byte: bool) {
        if as_byte {
            self.bytes.push(operand as u8)
        } else {
            self.operands.push(operand)
        }
    }
}

pub(super) enum BlockItem<'a> {
    Block(Block),
    Record(BitRecord<'a>),
}

pub(super) struct Block {
    pub id: u64,
    /// Set by a reader who wants only the low byte of each operand, so that a record may be of any length.
    pub holds_bytes: bool,
    id_width: u32,
    end: u64,
    abbreviations: Vec<Abbreviation>,
}

pub(super) struct Bitstream<'a> {
    data: &'a [u8],
    bit: u64,
    /// Abbreviations that apply to every block of an ID.
    common: HashMap<u64, Vec<Abbreviation>>,
    budget: Budget,
}

impl<'a> Bitstream<'a> {
    /// `data` begins with the magic.
    pub fn new(data: &'a [u8]) -> Self {
        Self {
            data,
            bit: 32,
            common: HashMap::default(),
            budget: Budget::for_input(data.len()),
        }
    }

    /// The metadata's strings: their lengths as bits, and from `offset` on their bytes.
    pub fn strings(blob: &'a [u8], count: u64, offset: u64) -> Result<Vec<&'a [u8]>> {
        let mut lengths = Self {
            bit: 0,
            ..Self::new(blob)
        };
        let mut bytes = Reader::new(blob).at(offset);
        let mut strings = Vec::new();
        for _ in 0..count {
            let length = lengths.variable(6)?;
            strings.push(bytes.take(length, "metadata string")?);
        }
        Ok(strings)
    }

    fn invalid(&self, field: &'static str, value: u64) -> Error {
        Error::Invalid {
            field,
            offset: self.bit / 8,
            value,
        }
    }

    /// From the byte that has the next bit.
    fn rest(&self) -> &'a [u8] {
        self.data.get((self.bit / 8) as usize..).unwrap_or_default()
    }

    fn bytes(&self) -> Reader<'a> {
        Reader::new(self.data).at(self.bit / 8)
    }

    fn fixed(&mut self, width: u32) -> Result<u64> {
        let skipped = self.bit % 8;
        if width <= 56
            && let Some(word) = self.rest().first_chunk()
        {
            self.bit += u64::from(width);
            return Ok(u64::from_le_bytes(*word) >> skipped & ((1 << width) - 1));
        }
        let length = (skipped + u64::from(width)).div_ceil(8);
        let bytes = self.bytes().take(length, "bitcode field")?;
        let word = bytes
            .iter()
            .rev()
            .fold(0u128, |word, &byte| word << 8 | u128::from(byte));
        self.bit += u64::from(width);
        Ok((word >> skipped & ((1 << width) - 1)) as u64)
    }

    fn variable(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.invalid("bitcode number", value))
    }

    /// A literal operand takes no bits in the file, but eight bytes in memory.
    fn charge(&self, operands: usize) -> Result<()> {
        self.budget.spend(4 * operands, "bitcode abbreviations")
    }

    fn length(&mut self, width: u32, of_bytes: bool) -> Result<u64> {
        let length = self.variable(width)?;
        let fits_in_file = of_bytes && length <= self.data.len() as u64 * 2;
        if length > MOST_OPERANDS && !fits_in_file {
            return Err(self.invalid("bitcode record length", length));
        }
        self.charge(length as usize)?;
        Ok(length)
    }

    /// The next top-level block. What follows the last one may be padding, or another file that was appended.
    pub fn next_top_block(&mut self) -> Result<Option<Block>> {
        self.common.clear();
        let magic = &self.data[..4];
        if self.rest().starts_with(magic) {
            self.bit += 32;
        }
        if self.rest().len() < 8 || self.fixed(2)? != ENTER_BLOCK {
            return Ok(None);
        }
        self.enter().map(Some)
    }

    fn enter(&mut self) -> Result<Block> {
        let id = self.variable(8)?;
        let id_width = self.variable(4)?;
        if !(2..=32).contains(&id_width) {
            return Err(self.invalid("bitcode abbreviation width", id_width));
        }
        self.bit = self.bit.next_multiple_of(32);
        let words = self.fixed(32)?;
        let abbreviations = self.common.get(&id).cloned().unwrap_or_default();
        self.budget
            .spend(abbreviations.len(), "bitcode abbreviations")?;
        Ok(Block {
            id,
            holds_bytes: false,
            id_width: id_width as u32,
            end: self.bit + words * 32,
            abbreviations,
        })
    }

    pub fn skip(&mut self, block: &Block) -> Result<()> {
        let length = block.end.saturating_sub(self.bit) / 8;
        self.bytes().take(length, "bitcode block")?;
        self.bit = self.bit.max(block.end);
        Ok(())
    }

    /// The next record or inner block; `None` at the block's end. An inner block must be read or skipped.
    pub fn next(&mut self, block: &mut Block) -> Result<Option<BlockItem<'a>>> {
        loop {
            match self.fixed(block.id_width)? {
                END_BLOCK => {
                    self.bit = self.bit.next_multiple_of(32);
                    return Ok(None);
                }
                ENTER_BLOCK => match self.enter()? {
                    inner if inner.id == BLOCK_INFO => self.block_info(&inner)?,
                    inner => return Ok(Some(BlockItem::Block(inner))),
                },
                DEFINE_ABBREVIATION => block.abbreviations.push(self.abbreviation()?),
                UNABBREVIATED => {
                    let record = self.plain_record(block.holds_bytes)?;
                    return Ok(Some(BlockItem::Record(record)));
                }
                id => {
                    let Some(abbreviation) =
                        block.abbreviations.get(id as usize - FIRST_ABBREVIATION)
                    else {
                        return Err(self.invalid("bitcode abbreviation ID", id));
                    };
                    let record = self.abbreviated_record(abbreviation, block.holds_bytes)?;
                    return Ok(Some(BlockItem::Record(record)));
                }
            }
        }
    }

    /// Hands each record of a block to `visit`, and skips its inner blocks.
    pub fn records(
        &mut self,
        mut block: Block,
        mut visit: impl FnMut(BitRecord<'a>),
    ) -> Result<()> {
        while let Some(item) = self.next(&mut block)? {
            match item {
                BlockItem::Record(record) => visit(record),
                BlockItem::Block(inner) => self.skip(&inner)?,
            }
        }
        Ok(())
    }

    fn block_info(&mut self, block: &Block) -> Result<()> {
        let mut subject = 0;
        loop {
            match self.fixed(block.id_width)? {
                END_BLOCK => return self.skip(block),
                DEFINE_ABBREVIATION => {
                    let abbreviation = self.abbreviation()?;
                    self.common.entry(subject).or_default().push(abbreviation);
                }
                UNABBREVIATED => {
                    let record = self.plain_record(false)?;
                    if record.code == SET_BLOCK_ID
                        && let Some(&id) = record.operands.first()
                    {
                        subject = id;
                    }
                }
                id => return Err(self.invalid("bitcode abbreviation ID", id)),
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        (0..self.length(5, false)?)
            .map(|_| self.operand())
            .collect()
    }

    fn operand(&mut self) -> Result<OperandForm> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(OperandForm::Literal);
        }
        match self.fixed(3)? {
            kind @ (encoding::FIXED | encoding::VARIABLE) => match (kind, self.variable(5)?) {
                (_, 0) => Ok(OperandForm::Literal(0)),
                (encoding::FIXED, width @ ..=64) => Ok(OperandForm::Fixed(width as u32)),
                (encoding::VARIABLE, width @ 2..=32) => Ok(OperandForm::Variable(width as u32)),
                (_, width) => Err(self.invalid("bitcode operand width", width)),
            },
            encoding::ARRAY => Ok(OperandForm::Array),
            encoding::CHAR6 => Ok(OperandForm::Char6),
            encoding::BLOB => Ok(OperandForm::Blob),
            other => Err(self.invalid("bitcode operand encoding", other)),
        }
    }

    fn plain_record(&mut self, as_bytes: bool) -> Result<BitRecord<'a>> {
        let mut record = BitRecord::new(self.variable(6)?);
        for _ in 0..self.length(6, as_bytes)? {
            record.push(self.variable(6)?, as_bytes);
        }
        Ok(record)
    }

    fn scalar(&mut self, operand: Option<&OperandForm>) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Some(&OperandForm::Literal(value)) => Ok(value),
            Some(&OperandForm::Fixed(width)) => self.fixed(width),
            Some(&OperandForm::Variable(width)) => self.variable(width),
            Some(OperandForm::Char6) => Ok(CHAR6[self.fixed(6)? as usize].into()),
            _ => Err(self.invalid("bitcode abbreviation's scalar count", 0)),
        }
    }

    fn abbreviated_record(
        &mut self,
        abbreviation: &[OperandForm],
        as_bytes: bool,
    ) -> Result<BitRecord<'a>> {
        self.charge(abbreviation.len())?;
        let mut operands = abbreviation.iter();
        let mut record = BitRecord::new(self.scalar(operands.next())?);
        while let Some(operand) = operands.next() {
            match operand {
                OperandForm::Array => {
                    let element = operands.next();
                    for _ in 0..self.length(6, as_bytes)? {
                        record.push(self.scalar(element)?, as_bytes);
                    }
                }
                OperandForm::Blob => {
                    let length = self.variable(6)?;
                    self.bit = self.bit.next_multiple_of(32);
                    record.blob = self.bytes().take(length, "bitcode blob")?;
                    self.bit = (self.bit + length * 8).next_multiple_of(32);
                }
                _ => record.push(self.scalar(Some(operand))?, as_bytes),
            }
        }
        Ok(record)
    }
}
