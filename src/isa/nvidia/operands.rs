//! The registers that each opcode reads and writes, by the table that `scripts/opcodes/nvidia_operands.py` makes.

use super::{Table, bits, words};
use crate::isa::Instruction;
use crate::isa::bits::field;
use crate::isa::live::{Access, Accesses, Halves, SCALARS};
use crate::isa::operation::Operand;

const SOURCE: &str = include_str!("../../../assets/nvidia-operands.txt");
/// From this "bit" on, a tree asks whether the generation is at least 8, 9 and so on.
const GENERATIONS: u32 = 128;
const ZERO_REGISTER: u32 = 255;
pub(super) const STACK_POINTER: u32 = 1;

/// A number that some of a word's bits decide.
#[derive(Clone, Debug)]
enum Tree {
    Leaf(u32),
    /// The bit, and the trees for where it is clear and set.
    Fork(u8, Box<[Tree; 2]>),
}

impl Tree {
    fn parse<'a>(parts: &mut impl Iterator<Item = &'a str>, generation: u32) -> Option<Self> {
        let part = parts.next()?;
        let Some(bit) = part.strip_prefix('?') else {
            return Some(Self::Leaf(part.parse().ok()?));
        };
        let bit: u32 = bit.parse().ok()?;
        let clear = Self::parse(parts, generation)?;
        let set = Self::parse(parts, generation)?;
        Some(match bit.checked_sub(GENERATIONS) {
            Some(later) if generation >= 8 + later => set,
            Some(_) => clear,
            None => Self::Fork(bit as u8, Box::new([clear, set])),
        })
    }

    fn of(&self, word: u128) -> u32 {
        let mut tree = self;
        loop {
            match tree {
                Self::Leaf(number) => return *number,
                Self::Fork(bit, sides) => tree = &sides[field(word, *bit, 1) as usize],
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Amount {
    tree: Tree,
    /// For each eight columns of a wgmma.
    is_per_column: bool,
}

impl Amount {
    fn of(&self, word: u128) -> u32 {
        let columns = if self.is_per_column {
            bits::WGMMA_COLUMNS.of(word) + 1
        } else {
            1
        };
        self.tree.of(word) * columns
    }
}

#[derive(Clone, Debug)]
pub(super) struct RegisterField {
    pub place: u8,
    pub is_write: bool,
    pub is_uniform: bool,
    width: Amount,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Operands {
    pub fields: Vec<RegisterField>,
    flops: Option<Amount>,
}

impl Operands {
    pub fn matrix_flops(&self, word: u128) -> Option<u32> {
        Some(self.flops.as_ref()?.of(word))
    }
}

/// By opcode, each with the id of its mnemonic.
pub(super) type OperandRows = Vec<Vec<(u16, Operands)>>;

pub(super) fn read(generation: u32, mnemonics: &[String]) -> Option<OperandRows> {
    let mut rows = vec![Vec::new(); 1 << 12];
    for line in SOURCE.lines().filter(|line| !line.starts_with('#')) {
        let mut items = line.split(' ');
        let opcode = usize::from_str_radix(items.next()?, 16).ok()?;
        let mnemonic = items.next()?;
        let Some(id) = mnemonics.iter().position(|known| known == mnemonic) else {
            continue;
        };
        let mut operands = Operands::default();
        for item in items {
            let (key, tree) = item.split_once('=')?;
            let amount = Amount {
                tree: Tree::parse(&mut tree.split(','), generation)?,
                is_per_column: key.ends_with('*'),
            };
            if key.starts_with("flops") {
                operands.flops = Some(amount);
                continue;
            }
            operands.fields.push(RegisterField {
                place: key
                    .trim_matches(|c: char| !c.is_ascii_digit())
                    .parse()
                    .ok()?,
                is_write: key.contains('w'),
                is_uniform: key.starts_with('u'),
                width: amount,
            });
        }
        rows[opcode].push((id as u16, operands));
    }
    Some(rows)
}

impl Table {
    pub(super) fn operands(&self, word: u128) -> Option<&Operands> {
        let rows = self.operand_rows.get_or_init(|| {
            read(self.generation, &self.mnemonics).expect("a well-formed table of operands")
        });
        let id = self.id(word);
        let (_, operands) = rows[bits::OPCODE.of(word) as usize]
            .iter()
            .find(|(own, _)| *own == id)?;
        Some(operands)
    }

    /// One register, or the zero that its highest number stands for.
    pub(super) fn register(&self, word: u128, place: u8, is_uniform: bool, count: u32) -> Operand {
        let length = if is_uniform && self.generation < 10 {
            6
        } else {
            8
        };
        let number = field(word, place, length);
        if number == ZERO_REGISTER >> (8 - length) {
            return Operand::Constant(0);
        }
        Operand::Registers {
            first: if is_uniform { SCALARS + number } else { number },
            count,
        }
    }

    pub(super) fn operand(&self, word: u128, field: &RegisterField) -> Operand {
        match field.width.of(word) {
            0 => Operand::Absent,
            count => self.register(word, field.place, field.is_uniform, count),
        }
    }

    /// `None` where the operands of an instruction are not known.
    pub fn accesses(&self, code: &[u8], instructions: &[Instruction]) -> Option<Accesses> {
        let mut accesses = Accesses::with_capacity(instructions.len());
        for (word, instruction) in words(code).zip(instructions) {
            let is_guarded = bits::GUARD.of(word) != super::ALWAYS;
            for field in &self.operands(word)?.fields {
                let registers = self.operand(word, field).registers();
                if !registers.is_empty() {
                    accesses.all.push(Access {
                        registers,
                        halves: Halves::Both,
                        is_write: field.is_write,
                        is_guarded,
                    });
                }
            }
            // The stack pointer is kept to the end.
            if matches!(&*instruction.mnemonic, "EXIT" | "RET" | "BPT") {
                accesses
                    .all
                    .push(Access::read(STACK_POINTER..STACK_POINTER + 1));
            }
            accesses.ends.push(accesses.all.len());
        }
        Some(accesses)
    }
}
