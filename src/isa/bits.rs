//! Fields of an instruction word, as the opcode tables name them.

/// Runs of bits that are read as one number, the first run being its low end.
#[derive(Clone, Debug, Default)]
pub(super) struct Bits {
    /// Apart from the others, since most fields have just one.
    first: (u8, u8),
    others: Box<[(u8, u8)]>,
}

pub(super) fn field(word: u128, shift: u8, length: u8) -> u32 {
    (word >> shift) as u32 & ((1u64 << length) - 1) as u32
}

/// Adjacent bits.
#[derive(Clone, Copy)]
pub(super) struct BitRun {
    shift: u8,
    length: u8,
}

impl BitRun {
    pub const fn new(shift: u8, length: u8) -> Self {
        Self { shift, length }
    }

    pub fn of(self, word: u128) -> u32 {
        field(word, self.shift, self.length)
    }
}

pub(super) fn sign_extended(value: u64, length: u32) -> i64 {
    value.cast_signed() << (64 - length) >> (64 - length)
}

impl Bits {
    /// From "0-7,14".
    pub fn parse(text: &str) -> Option<Self> {
        let mut runs = text.split_terminator(',').map(parse_run);
        Some(Self {
            first: runs.next().unwrap_or(Some((0, 0)))?,
            others: runs.collect::<Option<_>>()?,
        })
    }

    pub fn of(&self, word: u128) -> u32 {
        let high = self.others.iter().rev().fold(0, |value, &(shift, length)| {
            value << length | field(word, shift, length)
        });
        high << self.first.1 | field(word, self.first.0, self.first.1)
    }

    pub fn len(&self) -> u32 {
        self.others
            .iter()
            .chain([&self.first])
            .map(|&(_, length)| u32::from(length))
            .sum()
    }

    /// The word that has `value` in these bits, and no others.
    #[cfg(test)]
    pub fn spread(&self, value: u32) -> u128 {
        let bits = [&self.first]
            .into_iter()
            .chain(&self.others)
            .flat_map(|&(shift, length)| shift..shift + length);
        bits.enumerate()
            .map(|(at, bit)| u128::from(value >> at & 1) << bit)
            .sum()
    }
}

/// The first bit and the length of "0-7" or "14".
fn parse_run(run: &str) -> Option<(u8, u8)> {
    let (first, last) = run.split_once('-').unwrap_or((run, run));
    let first: u8 = first.parse().ok()?;
    let last: u8 = last.parse().ok()?;
    Some((first, last - first + 1))
}
