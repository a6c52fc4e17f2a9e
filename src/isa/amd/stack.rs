//! Which accesses reach the stack, and which of those are spills. AMD code does not mark them.

use foldhash::{HashMap, HashSet};

use super::item::{File, Item, Role, Style};
use super::meaning::Control;
use super::word::{Mode, Operand, Word};
use crate::isa::bits::sign_extended;
use crate::isa::{Class, Flow, Function, Instruction, Traits};

/// The stack pointer and the frame pointer, in code that makes or takes calls.
const FRAME_REGISTERS: [u32; 2] = [32, 33];
const LAST_SCALAR: u32 = 105;
const NULL: [u32; 2] = [124, 125];

/// A place on the stack that is known without running the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::isa) struct Slot {
    /// The register that it counts from.
    pub base: Option<u32>,
    pub offset: i64,
}

impl Slot {
    fn plus(self, bytes: i64) -> Self {
        Self {
            base: self.base,
            offset: self.offset.wrapping_add(bytes),
        }
    }
}

pub(in crate::isa) struct StackAccess {
    /// Of its instruction.
    pub index: usize,
    pub is_store: bool,
    pub words: u32,
    /// `None` where it is indexed.
    pub slot: Option<Slot>,
}

impl StackAccess {
    fn slots(&self) -> impl Iterator<Item = Slot> {
        let words = 0..i64::from(self.words);
        words.filter_map(|word| Some(self.slot?.plus(4 * word)))
    }
}

/// A spill is stored to a fixed place, and loaded from it again. The compiler puts those places
/// above the arrays, so in a kernel that states how much it spills, the count tells where they begin.
pub(in crate::isa) fn mark_in_memory(
    instructions: &mut [Instruction],
    accesses: &[StackAccess],
    function: &Function,
) {
    for access in accesses {
        instructions[access.index].class = Class::Scratch;
        instructions[access.index].traits = Traits::default();
    }
    let mut stored = HashSet::default();
    let mut loaded = HashSet::default();
    for access in accesses {
        if access.is_store {
            stored.extend(access.slots());
        } else {
            loaded.extend(access.slots());
        }
    }
    let mut spills: Vec<&StackAccess> = accesses
        .iter()
        .filter(|access| {
            access
                .slots()
                .any(|slot| stored.contains(&slot) && loaded.contains(&slot))
        })
        .collect();
    spills.sort_by_key(|access| std::cmp::Reverse(access.slot));

    let has_others = spills.len() < accesses.len();
    let mut words_left = function.stated_spills.unwrap_or(u32::MAX);
    let mut lowest = None;
    for access in spills {
        if words_left == 0 && access.slot != lowest && (has_others || lowest.is_none()) {
            break;
        }
        instructions[access.index].is_spill = true;
        lowest = access.slot;
        if access.is_store {
            words_left = words_left.saturating_sub(access.words);
        }
    }
}

/// Marks the stack's accesses and the spills among a function's instructions.
pub(super) fn mark(instructions: &mut [Instruction], words: &[Option<Word>], function: &Function) {
    if function.has_stack {
        let accesses = stack_accesses(instructions, words, function);
        mark_in_memory(instructions, &accesses, function);
    }
    if function.stated_spills > Some(0) && !instructions.iter().any(|each| each.is_spill) {
        mark_in_accumulators(instructions, words);
    }
}

/// The only other place to spill to is an accumulator register that nothing computes with.
fn mark_in_accumulators(instructions: &mut [Instruction], words: &[Option<Word>]) {
    let mut in_use = HashSet::default();
    for word in words
        .iter()
        .flatten()
        .filter(|word| !word.row.meaning.moves_accumulator)
    {
        in_use.extend(accumulators(word));
    }
    for (instruction, word) in instructions.iter_mut().zip(words) {
        if let Some(word) = word
            && word.row.meaning.moves_accumulator
        {
            instruction.is_spill = accumulators(word).all(|register| !in_use.contains(&register));
        }
    }
}

fn accumulators<'w>(word: &'w Word) -> impl Iterator<Item = u32> + 'w {
    word.row
        .registers()
        .flat_map(|register| match word.operand(register, Mode::default()) {
            Operand::Accumulator { first, count } => first..first + count,
            _ => 0..0,
        })
}

fn stack_accesses(
    instructions: &[Instruction],
    words: &[Option<Word>],
    function: &Function,
) -> Vec<StackAccess> {
    let descriptor = function
        .has_stack_in_buffer
        .then(|| stack_descriptor(instructions, words, function));
    let targets: HashSet<u32> = instructions
        .iter()
        .filter_map(|each| each.flow.target())
        .collect();
    let mut scalars = Scalars::new(instructions, function);
    let mut accesses = Vec::new();
    for (index, (instruction, word)) in instructions.iter().zip(words).enumerate() {
        if targets.contains(&instruction.offset) {
            scalars.known.clear();
        }
        let Some(word) = word else { continue };
        let meaning = word.row.meaning;
        if meaning.class == Class::Scratch || meaning.is_buffer_access {
            let address = Address::of(word);
            if meaning.class == Class::Scratch
                || (descriptor.is_some() && address.descriptor == descriptor)
            {
                // A buffer's scalar offset counts the bytes of all lanes.
                let lanes = match (meaning.is_buffer_access, function.is_wave64) {
                    (false, _) => 1,
                    (true, false) => 32,
                    (true, true) => 64,
                };
                accesses.push(StackAccess {
                    index,
                    is_store: instruction.mnemonic.contains("store"),
                    words: address.words,
                    slot: address.slot(word, &scalars, lanes),
                });
            }
        }
        scalars.follow(instruction, word);
    }
    accesses
}

/// The first register of the stack's buffer descriptor. A kernel begins by adding its wave's offset
/// to it, and may do the same for the address that it hands to flat instructions.
fn stack_descriptor(
    instructions: &[Instruction],
    words: &[Option<Word>],
    function: &Function,
) -> u32 {
    const USUAL: u32 = 0;
    if !function.is_kernel {
        return USUAL;
    }
    let mut candidates = Vec::new();

    for (instruction, word) in instructions.iter().zip(words) {
        let Some(word) = word else { continue };

        let mut sources = word.scalar_sources(Mode::default());
        match (&*instruction.mnemonic, sources.next(), sources.next()) {
            ("s_add_u32", Some(first), Some(..=LAST_SCALAR))
                if written(word).next() == Some(first) =>
            {
                candidates.push(first)
            }
            ("s_setreg_b32", Some(handed), _) => candidates.retain(|&register| register != handed),
            _ => {}
        }
        // The stack is ready before the first branch.
        if instruction.flow != Flow::Next {
            break;
        }
    }
    candidates
        .into_iter()
        .find(|register| register % 4 == 0)
        .unwrap_or(USUAL)
}

/// The scalar registers that an instruction writes.
fn written<'w>(word: &'w Word) -> impl Iterator<Item = u32> + 'w {
    let results = word
        .row
        .registers()
        .filter(|register| matches!(register.role, Role::Dst | Role::Data));
    results.flat_map(|register| match word.operand(register, Mode::default()) {
        Operand::Scalar { code, count } => code..code + count,
        _ => 0..0,
    })
}

/// The scalar registers that hold a fixed place, since the last instruction that a branch leads to.
struct Scalars {
    known: HashMap<u32, Slot>,
    has_frame: bool,
}

impl Scalars {
    fn new(instructions: &[Instruction], function: &Function) -> Self {
        let makes_calls = instructions
            .iter()
            .any(|each| matches!(each.flow, Flow::Call(_)));
        Self {
            known: HashMap::default(),
            has_frame: makes_calls || !function.is_kernel,
        }
    }

    fn value(&self, word: &Word, code: u32) -> Option<Slot> {
        if self.has_frame && FRAME_REGISTERS.contains(&code) {
            return Some(Slot {
                base: Some(code),
                offset: 0,
            });
        }
        if NULL.contains(&code) {
            return Some(Slot::default());
        }
        if let Some(offset) = word.constant(code) {
            return Some(Slot { base: None, offset });
        }
        self.known.get(&code).copied()
    }

    fn follow(&mut self, instruction: &Instruction, word: &Word) {
        let source =
            |place: usize| self.value(word, word.scalar_sources(Mode::default()).nth(place)?);
        let short = i64::from(word.bits as u16 as i16);
        let result = match &*instruction.mnemonic {
            "s_mov_b32" => source(0),
            "s_movk_i32" => Some(Slot {
                base: None,
                offset: short,
            }),
            "s_add_i32" | "s_add_u32" | "s_add_co_i32" => {
                source(0).zip(source(1)).map(|(a, b)| Slot {
                    base: a.base.or(b.base),
                    offset: a.offset.wrapping_add(b.offset),
                })
            }
            _ => None,
        };
        if !self.known.is_empty() || result.is_some() {
            for register in written(word) {
                match result {
                    Some(slot) => self.known.insert(register, slot),
                    None => self.known.remove(&register),
                };
            }
        }
        if word.row.meaning.control == Control::SwapPc {
            self.known.clear();
        }
    }
}

/// The operands of a scratch or buffer access.
#[derive(Default)]
struct Address {
    is_in_vector: bool,
    scalar: Option<u32>,
    descriptor: Option<u32>,
    offset: i64,
    /// Of the data.
    words: u32,
}

impl Address {
    fn of(word: &Word) -> Self {
        let vector_address_at = if word.table.gfx.major >= 12 { 64 } else { 32 };
        let mut address = Self::default();
        for register in word.row.registers() {
            match word.operand(register, Mode::default()) {
                Operand::Scalar { code, count: 4 } => address.descriptor = Some(code),
                Operand::Scalar { code, .. } => address.scalar = Some(code),
                Operand::Vector { .. }
                    if register.file == File::V && register.shift == vector_address_at =>
                {
                    address.is_in_vector = true
                }
                Operand::Vector { count, .. } | Operand::Accumulator { count, .. } => {
                    address.words = count
                }
                Operand::Absent | Operand::Off => {}
            }
        }
        for item in &word.row.items {
            if let Item::Offset { bits, style, .. } = item {
                let value = bits.of(word.bits).into();
                address.offset = match style {
                    Style::Signed | Style::SignedHex => sign_extended(value, bits.len()),
                    _ => value.cast_signed(),
                };
            }
        }
        address
    }

    fn slot(&self, word: &Word, scalars: &Scalars, lanes: i64) -> Option<Slot> {
        if self.is_in_vector {
            return None;
        }
        let start = match self.scalar {
            Some(code) => scalars.value(word, code)?,
            None => Slot::default(),
        };
        Some(
            Slot {
                base: start.base,
                offset: start.offset / lanes,
            }
            .plus(self.offset),
        )
    }
}
