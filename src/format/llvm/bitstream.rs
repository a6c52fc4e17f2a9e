//! LLVM's bitstream container. Every length is checked against the bits that are left.

use std::rc::Rc;

use foldhash::HashMap;

use crate::format::reader::{Budget, Error, Reader, Result};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
/// Of the records that we read, an attribute group with all target features is the longest by far.
const MOST_OPERANDS: u64 = 1 << 22;

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

pub(super) struct Record<'a> {
    pub code: u64,
    pub operands: Vec<u64>,
    /// The operands of a block that [`Block::holds_bytes`].
    pub bytes: Vec<u8>,
    pub blob: &'a [u8],
}

impl Record<'_> {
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

pub(super) enum Item<'a> {
    Block(Block),
    Record(Record<'a>),
}

pub(super) struct Block {
    pub id: u64,
    /// Set by a reader who wants only the low byte of each operand, so that a record may be of any length.
    pub holds_bytes: bool,
    id_width: u32,
    end: u64,
    abbreviations: Vec<Abbreviation>,
}

pub(super) struct Stream<'a> {
    data: &'a [u8],
    bit: u64,
    /// Abbreviations that apply to every block of an ID.
    common: HashMap<u64, Vec<Abbreviation>>,
    budget: Budget,
}

impl<'a> Stream<'a> {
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
        (0..count)
            .map(|_| bytes.take(lengths.variable(6)?, "metadata string"))
            .collect()
    }

    fn invalid(&self, field: &'static str, value: u64) -> Error {
        Error::Invalid {
            field,
            offset: self.bit / 8,
            value,
        }
    }

    fn fixed(&mut self, width: u32) -> Result<u64> {
        let skipped = self.bit % 8;
        if let Some(word) = self
            .data
            .get((self.bit / 8) as usize..)
            .and_then(<[u8]>::first_chunk)
            .filter(|_| width <= 56)
        {
            self.bit += u64::from(width);
            return Ok(u64::from_le_bytes(*word) >> skipped & ((1 << width) - 1));
        }
        let bytes = Reader::new(self.data)
            .at(self.bit / 8)
            .take((skipped + u64::from(width)).div_ceil(8), "bitcode field")?;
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
        match self.variable(width)? {
            length
                if length <= MOST_OPERANDS
                    || (of_bytes && length <= self.data.len() as u64 * 2) =>
            {
                self.charge(length as usize).map(|()| length)
            }
            length => Err(self.invalid("bitcode record length", length)),
        }
    }

    /// The next top-level block. What follows the last one may be padding, or another file that was appended.
    pub fn next_top_block(&mut self) -> Result<Option<Block>> {
        self.common.clear();
        if self
            .data
            .get((self.bit / 8) as usize..)
            .is_some_and(|rest| rest.starts_with(&self.data[..4]))
        {
            self.bit += 32;
        }
        if Reader::new(self.data).at(self.bit / 8).left() < 8 || self.fixed(2)? != ENTER_BLOCK {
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
        Reader::new(self.data)
            .at(self.bit / 8)
            .take(block.end.saturating_sub(self.bit) / 8, "bitcode block")?;
        self.bit = self.bit.max(block.end);
        Ok(())
    }

    /// The next record or inner block; `None` at the block's end. An inner block must be read or skipped.
    pub fn next(&mut self, block: &mut Block) -> Result<Option<Item<'a>>> {
        loop {
            match self.fixed(block.id_width)? {
                END_BLOCK => {
                    self.bit = self.bit.next_multiple_of(32);
                    return Ok(None);
                }
                ENTER_BLOCK => match self.enter()? {
                    inner if inner.id == BLOCK_INFO => self.block_info(&inner)?,
                    inner => return Ok(Some(Item::Block(inner))),
                },
                DEFINE_ABBREVIATION => block.abbreviations.push(self.abbreviation()?),
                UNABBREVIATED => {
                    return self
                        .plain_record(block.holds_bytes)
                        .map(|record| Some(Item::Record(record)));
                }
                id => {
                    let abbreviation = block
                        .abbreviations
                        .get(id as usize - 4)
                        .ok_or_else(|| self.invalid("bitcode abbreviation ID", id))?;
                    return self
                        .abbreviated_record(abbreviation, block.holds_bytes)
                        .map(|record| Some(Item::Record(record)));
                }
            }
        }
    }

    /// Hands each record of a block to `visit`, and skips its inner blocks.
    pub fn records(&mut self, mut block: Block, mut visit: impl FnMut(Record<'a>)) -> Result<()> {
        while let Some(item) = self.next(&mut block)? {
            match item {
                Item::Record(record) => visit(record),
                Item::Block(inner) => self.skip(&inner)?,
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
                    subject = record
                        .operands
                        .first()
                        .copied()
                        .filter(|_| record.code == SET_BLOCK_ID)
                        .unwrap_or(subject);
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

    fn operand(&mut self) -> Result<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            encoding @ (1 | 2) => match (encoding, self.variable(5)?) {
                (_, 0) => Ok(Operand::Literal(0)),
                (1, width @ ..=64) => Ok(Operand::Fixed(width as u32)),
                (2, width @ 2..=32) => Ok(Operand::Variable(width as u32)),
                (_, width) => Err(self.invalid("bitcode operand width", width)),
            },
            3 => Ok(Operand::Array),
            4 => Ok(Operand::Char6),
            5 => Ok(Operand::Blob),
            encoding => Err(self.invalid("bitcode operand encoding", encoding)),
        }
    }

    fn plain_record(&mut self, as_bytes: bool) -> Result<Record<'a>> {
        let mut record = Record::new(self.variable(6)?);
        for _ in 0..self.length(6, as_bytes)? {
            record.push(self.variable(6)?, as_bytes);
        }
        Ok(record)
    }

    fn scalar(&mut self, operand: Option<&Operand>) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Some(&Operand::Literal(value)) => Ok(value),
            Some(&Operand::Fixed(width)) => self.fixed(width),
            Some(&Operand::Variable(width)) => self.variable(width),
            Some(Operand::Char6) => Ok(CHAR6[self.fixed(6)? as usize].into()),
            _ => Err(self.invalid("bitcode abbreviation's scalar count", 0)),
        }
    }

    fn abbreviated_record(
        &mut self,
        abbreviation: &[Operand],
        as_bytes: bool,
    ) -> Result<Record<'a>> {
        self.charge(abbreviation.len())?;
        let mut operands = abbreviation.iter();
        let mut record = Record::new(self.scalar(operands.next())?);
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => {
                    let element = operands.next();
                    for _ in 0..self.length(6, as_bytes)? {
                        record.push(self.scalar(element)?, as_bytes);
                    }
                }
                Operand::Blob => {
                    let length = self.variable(6)?;
                    self.bit = self.bit.next_multiple_of(32);
                    record.blob = Reader::new(self.data)
                        .at(self.bit / 8)
                        .take(length, "bitcode blob")?;
                    self.bit = (self.bit + length * 8).next_multiple_of(32);
                }
                _ => record.push(self.scalar(Some(operand))?, as_bytes),
            }
        }
        Ok(record)
    }
}
