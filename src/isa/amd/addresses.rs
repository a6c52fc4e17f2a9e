//! Far branches and calls, which work out their target from `s_getpc` in scalar registers.

use super::item::Role;
use foldhash::HashMap;

use super::meaning::Control;
use super::word::{Mode, Word};
use crate::format::code_map::CodeMap;
use crate::isa::amd::word::Operand;
use crate::isa::{Flow, Function};

/// Follows addresses through a function in the order of its instructions, which is how compilers write them.
pub(super) struct Addresses<'a> {
    map: &'a CodeMap,
    function: &'a Function,
    /// By the register that has the low half.
    held: Vec<(u32, Held)>,
    /// By vector register and lane.
    spilled: HashMap<(u32, u32), Held>,
    /// The functions whose address was taken.
    pub named: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Held {
    Place(u64),
    Function(u32),
}

impl<'a> Addresses<'a> {
    pub fn new(map: &'a CodeMap, function: &'a Function) -> Self {
        Self {
            map,
            function,
            held: Vec::new(),
            spilled: HashMap::default(),
            named: Vec::new(),
        }
    }

    /// Takes note of an instruction at `offset`, and says where it goes.
    pub fn follow(&mut self, word: &Word, offset: u32) -> Flow {
        let control = word.row.meaning.control;
        let starts_or_ends = matches!(
            control,
            Control::GetPc | Control::SetPc | Control::SwapPc | Control::AddPc
        );
        if self.held.is_empty() && self.spilled.is_empty() && !starts_or_ends {
            return Flow::Next;
        }
        let destination = word
            .row
            .registers()
            .find(|register| register.role != Role::Src);
        let written = destination.and_then(|register| word.scalar_code(register, Mode::default()));
        let mut read = word.scalar_sources(Mode::default());
        let first = read.next();
        let second = read.next();
        let known = self
            .held
            .iter()
            .find(|(register, _)| Some(*register) == first)
            .map(|(_, held)| *held);
        let here = self.function.place.wrapping_add(offset.into());
        let next = here.wrapping_add(word.size.into());
        let result = match (control, known) {
            (Control::SetPc, Some(Held::Place(place))) => return self.jump(place),
            (Control::SetPc, Some(Held::Function(callee))) => return self.tail_call(callee),
            (Control::SetPc, None) => return Flow::End,
            (Control::SwapPc, Some(Held::Function(callee))) => return Flow::Call(Some(callee)),
            (Control::SwapPc, _) => return Flow::Call(None),
            (Control::AddPc, _) => {
                return first
                    .and_then(|code| word.constant(code))
                    .map_or(Flow::Indirect, |by| self.jump(next.wrapping_add_signed(by)));
            }
            (Control::GetPc, _) => Some(Held::Place(next)),
            (Control::Add | Control::Subtract, Some(Held::Place(place))) => {
                let by = second
                    .and_then(|code| word.constant(code))
                    .map(|by| if control == Control::Add { by } else { -by });
                let place = by.map(|by| place.wrapping_add_signed(by));
                // Before linking, a relocation of the literal names the function.
                let named = self
                    .map
                    .referred_to_at(here.wrapping_add(4))
                    .or_else(|| self.map.function_at(place?));
                named.map(Held::Function).or(place.map(Held::Place))
            }
            (Control::Load, Some(Held::Place(slot))) => {
                self.map.referred_to_at(slot).map(Held::Function)
            }

            (Control::WriteLane, held) => {
                if let Some(lane) = vector_register(word).zip(second) {
                    match held {
                        Some(held) => self.spilled.insert(lane, held),
                        None => self.spilled.remove(&lane),
                    };
                }
                return Flow::Next;
            }
            (Control::ReadLane, _) => vector_register(word)
                .zip(first)
                .and_then(|lane| self.spilled.get(&lane).copied()),
            (Control::Move | Control::Load, held) => held,
            _ => None,
        };
        if let Some(Held::Function(callee)) = result {
            self.named.push(callee);
        }
        self.held.retain(|(register, _)| Some(*register) != written);
        self.held.extend(written.zip(result));
        Flow::Next
    }

    fn jump(&self, place: u64) -> Flow {
        let offset = place.wrapping_sub(self.function.place);
        if offset < self.function.bytes.len() as u64 {
            Flow::Jump(offset as u32)
        } else {
            Flow::Indirect
        }
    }

    fn tail_call(&self, callee: u32) -> Flow {
        if self.map.function_at(self.function.place) == Some(callee) {
            Flow::Jump(0)
        } else {
            Flow::Call(Some(callee))
        }
    }
}

fn vector_register(word: &Word) -> Option<u32> {
    word.row
        .registers()
        .find_map(|register| match word.operand(register, Mode::default()) {
            Operand::Vector { first, .. } => Some(first),
            _ => None,
        })
}
