//! An instruction as an [`Operation`], by its mnemonic and the places of its fields.

use super::bits;
use super::operands::Operands;
use super::{ALWAYS, Table, width};
use crate::isa::bits::{field, sign_extended};
use crate::isa::operation::{Kind, Memory, Operand, Operation, Ordering, Space, Step};

/// The places of the three sources' registers.
const A: u8 = 24;
const B: u8 = 32;
const C: u8 = 64;
/// The compiler keeps a kernel's own constants in this bank.
const LITERAL_BANK: u32 = 2;
/// Where bank 0 has the shared window before sm_90.
const SHARED_BASE: u32 = 0x18;
const F32: u32 = 2;
const F64: u32 = 3;
const ROUND_UP: u32 = 2;

struct Reading<'a> {
    table: &'a Table,
    operands: &'a Operands,
    word: u128,
}

impl Table {
    pub fn operation(&self, word: u128) -> Operation {
        let Some(operands) = self.operands(word) else {
            return Operation::default();
        };
        let reading = Reading {
            table: self,
            operands,
            word,
        };
        let guard = bits::GUARD.of(word);
        let written = operands.fields.iter().find(|field| field.is_write);
        let mut operation = Operation {
            result: written.map_or(Operand::Absent, |field| self.operand(word, field)),
            guard: (guard != ALWAYS).then_some(guard),
            ..Operation::default()
        };
        let mnemonic = self.mnemonics[usize::from(self.id(word))].as_str();
        if !reading.memory(mnemonic, &mut operation) {
            reading.arithmetic(mnemonic, &mut operation);
        }
        operation
    }
}

impl Reading<'_> {
    fn has(&self, bit: bits::Bit) -> bool {
        bit.of(self.word) == 1
    }

    /// The register that is read at a place, of either file.
    fn read_at(&self, place: u8) -> Operand {
        let mut fields = self
            .operands
            .fields
            .iter()
            .filter(|field| field.place == place && !field.is_write);
        let found = fields.find_map(|field| {
            Some(self.table.operand(self.word, field)).filter(|operand| *operand != Operand::Absent)
        });
        match found {
            Some(operand) => operand,
            // The table has no field that was only ever seen to be zero.
            None if self.table.register(self.word, place, self.is_uniform(), 1)
                == Operand::Constant(0) =>
            {
                Operand::Constant(0)
            }
            None => Operand::Unknown,
        }
    }

    fn is_uniform(&self) -> bool {
        self.operands.fields.iter().all(|field| field.is_uniform)
    }

    fn constant_bank(&self) -> Operand {
        match (bits::BANK.of(self.word), bits::BANK_OFFSET.of(self.word)) {
            (LITERAL_BANK, _) => Operand::Literal,
            (0, SHARED_BASE) if self.table.generation < 9 => Operand::SharedBase,
            (0, offset) if offset == SHARED_BASE + 4 && self.table.generation < 9 => {
                Operand::SharedWindow
            }
            _ => Operand::Uniform,
        }
    }

    /// The sources a, b and c, each with whether it is negated. One that is no ordinary register takes b's place.
    fn sources(&self) -> [(Operand, bool); 3] {
        let immediate = (Operand::Constant(field(self.word, B, 32)), false);
        let bank = (self.constant_bank(), self.has(bits::NEGATES_B));
        let first = (self.read_at(A), self.has(bits::NEGATES_A));
        let middle = (self.read_at(B), self.has(bits::NEGATES_B));
        let last = (self.read_at(C), self.has(bits::NEGATES_C));
        match bits::FORM.of(self.word) {
            2 => [first, last, immediate],
            3 => [first, last, bank],
            4 => [first, immediate, last],
            5 => [first, bank, last],
            7 => [first, last, middle],
            _ => [first, middle, last],
        }
    }

    fn arithmetic(&self, mnemonic: &str, operation: &mut Operation) {
        use Step::{Add, Multiply, ShiftLeft, ShiftRight};
        let word = self.word;
        let [a, b, c] = self.sources();
        let zero = (Operand::Constant(0), false);
        let none = (Operand::Absent, false);
        let plain = |(operand, _): (Operand, bool)| (operand, false);
        let has_carry = self.has(bits::ADDS_CARRY);
        // An addition of two has its second source where c would be, unless that is a register.
        let addend = if matches!(bits::FORM.of(word), 2 | 3 | 7) {
            c
        } else {
            b
        };
        let converts =
            |to, from| bits::RESULT_SIZE.of(word) == to && bits::SOURCE_SIZE.of(word) == from;
        let plain_mnemonic = match mnemonic.strip_prefix('U') {
            Some(plain) if self.is_uniform() => plain,
            _ => mnemonic,
        };
        let (kind, sources) = match plain_mnemonic {
            "MOV" if bits::FORM.of(word) == 2 => {
                (Kind::Copy, [(Operand::Literal, false), none, none])
            }
            "MOV" => (Kind::Copy, [plain(b), none, none]),
            "R2UR" => (Kind::Copy, [plain(a), none, none]),
            "S2R" | "S2UR" | "CS2R" => (
                Kind::Copy,
                [
                    (special(bits::SPECIAL_REGISTER.of(word)), false),
                    none,
                    none,
                ],
            ),
            "LDC" if mnemonic == "ULDC" || a.0 == zero.0 => {
                (Kind::Copy, [(self.constant_bank(), false), none, none])
            }
            "HFMA2" if bits::FORM.of(word) == 2 && a.0 == zero.0 && b.0 == zero.0 => {
                (Kind::Copy, [c, none, none])
            }
            "IADD3" if has_carry => (Kind::Carry, [a, b, c]),
            "IADD3" => (Kind::Integer(Add, Add), [a, b, c]),
            "IADD" if has_carry => (Kind::Carry, [a, addend, zero]),
            "IADD" | "VIADD" => (Kind::Integer(Add, Add), [a, addend, zero]),
            "IMAD" if bits::OPERATION.of(word) & 0x7f == MULTIPLY_HIGH => {
                (Kind::MultiplyHigh, [plain(a), plain(b), none])
            }
            "IMAD" if has_carry => (Kind::Carry, [plain(a), c, zero]),
            "IMAD" if a.0 == zero.0 && !c.1 => (Kind::Copy, [c, none, none]),
            "IMAD" => (Kind::Integer(Multiply, Add), [plain(a), plain(b), c]),
            "LEA" if self.has(bits::HIGH_HALF) && has_carry => (Kind::Carry, [b, zero, zero]),
            "LEA" if !self.has(bits::HIGH_HALF) => (
                Kind::Integer(ShiftLeft, Add),
                [a, (Operand::Constant(bits::LEA_SHIFT.of(word)), false), b],
            ),
            "SHF" if !self.has(bits::SHIFTS_RIGHT) && !self.has(bits::HIGH_HALF) => {
                (Kind::Integer(ShiftLeft, Add), [plain(a), plain(b), zero])
            }
            "SHF" if self.has(bits::SHIFTS_RIGHT) && self.has(bits::HIGH_HALF) => {
                (Kind::Integer(ShiftRight, Add), [plain(c), plain(b), zero])
            }
            "LOP3" => match logic(bits::TRUTH_TABLE.of(word), [a.0, b.0, c.0]) {
                Some((kind, sources)) => (kind, sources.map(|source| (source, false))),
                None => (Kind::Other, [a, b, c]),
            },
            "SEL" => (Kind::Select, [plain(a), plain(b), none]),
            "I2F" if bits::ROUNDING.of(word) == ROUND_UP => (Kind::ReciprocalSeed, [b, none, none]),
            "FADD" => (Kind::FloatAdd, [a, addend, none]),
            "DADD" => (Kind::DoubleAdd, [a, c, none]),
            "DMUL" => (Kind::DoubleProduct, [a, b, none]),
            "DFMA" => (Kind::DoubleProduct, [a, b, c]),
            "F2F" if converts(F64, F32) => (Kind::Widen, [b, none, none]),
            "F2F" if converts(F32, F64) => (Kind::Narrow, [b, none, none]),
            "ISETP" => (Kind::Other, [a, b, none]),
            _ => (Kind::Other, [a, b, c]),
        };
        operation.kind = kind;
        operation.sources = sources.map(|(operand, _)| operand);
        operation.negated = sources.map(|(_, is_negated)| is_negated);
        if mnemonic == "LDCU" {
            operation.kind = Kind::Copy;
            operation.sources = [Operand::Uniform, Operand::Absent, Operand::Absent];
        }
    }

    /// Returns whether it is a plain access to memory.
    fn memory(&self, mnemonic: &str, operation: &mut Operation) -> bool {
        let word = self.word;
        let space = match mnemonic {
            "LDG" | "STG" | "ATOMG" => Space::Global,
            "LDS" | "STS" => Space::Shared,
            "LDL" | "STL" => Space::Local,
            "LD" | "ST" | "ATOM" => Space::Generic,
            _ => return false,
        };
        let base = self.read_at(A);
        let mut memory = Memory {
            space,
            base,
            scale: 1,
            extra: Operand::Absent,
            offset: sign_extended(bits::ADDRESS_OFFSET.of(word).into(), 24) as i32,
            bytes: width(word).0.into(),
            ordering: if matches!(space, Space::Global | Space::Generic) {
                self.ordering()
            } else {
                Ordering::Plain
            },
        };
        // Beside a whole address, a uniform register is only a descriptor.
        if base.registers().len() < 2
            && let Some(field) = self.operands.fields.iter().find(|field| field.is_uniform)
        {
            memory.extra = self.table.operand(word, field);
        }
        if space == Space::Shared {
            memory.scale = [1, 4, 8, 16][bits::SHARED_SCALE.of(word) as usize];
        }
        if mnemonic.starts_with("LD") {
            operation.kind = Kind::Load(memory);
        } else if mnemonic.starts_with("ST") {
            operation.kind = Kind::Store(memory);
            operation.sources[0] = self.read_at(B);
        } else if COMPARE_SWAPS.contains(&bits::OPCODE.of(word)) {
            operation.sources = [self.read_at(B), self.read_at(C), Operand::Absent];
            memory.bytes = 4 * operation.result.registers().len() as u32;
            operation.kind = Kind::CompareSwap(memory);
        }
        true
    }

    fn ordering(&self) -> Ordering {
        match (self.table.generation, bits::MEMORY_ORDER.of(self.word)) {
            (7, 0..4) | (8.., 4) => Ordering::ReadOnly,
            (7, 4..8) | (8.., 0) => Ordering::Plain,
            _ => Ordering::Volatile,
        }
    }
}

const MULTIPLY_HIGH: u32 = 0x27;
const COMPARE_SWAPS: [u32; 2] = [0x3a9, 0x38b];

fn special(number: u32) -> Operand {
    match number {
        0 => Operand::Lane,
        33 => Operand::ThreadX,
        34 | 35 => Operand::ThreadY,
        // The block's x, y and z, and its place in its cluster.
        37..=39 | 136 => Operand::Uniform,
        47 => Operand::SharedWindow,
        255 => Operand::Constant(0),
        _ => Operand::Unknown,
    }
}

/// The truth tables that two steps make up.
fn logic(table: u32, [a, b, c]: [Operand; 3]) -> Option<(Kind, [Operand; 3])> {
    use Step::{And, Or, Xor};
    let zero = Operand::Constant(0);
    let (first, second, sources) = match table {
        0xc0 => (And, Or, [a, b, zero]),
        0xfc => (Or, Or, [a, b, zero]),
        0x3c => (Xor, Or, [a, b, zero]),
        0xfe => (Or, Or, [a, b, c]),
        0xea => (And, Or, [a, b, c]),
        0xf8 => (And, Or, [b, c, a]),
        0xec => (And, Or, [a, c, b]),
        0x6a => (And, Xor, [a, b, c]),
        0x78 => (And, Xor, [b, c, a]),
        _ => return None,
    };
    Some((Kind::Integer(first, second), sources))
}
