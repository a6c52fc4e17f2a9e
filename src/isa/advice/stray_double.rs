//! A literal without its `f` takes floats through double arithmetic and back.

use super::{Hit, Subject};
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::operation::{Kind, Operand};

const MOST_STEPS: usize = 6;

#[derive(Default)]
struct Formula {
    steps: Vec<usize>,
    has_float: bool,
    has_literal: bool,
}

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let mut hits = Vec::new();
    for index in (0..code.own_end).filter(|&index| code.instructions[index].traits.is_fp64) {
        let operation = code.operation(index);
        if operation.kind != Kind::Narrow {
            continue;
        }
        let Some(flow) = subject.flow() else { break };
        let mut formula = Formula::default();
        if formula.take(flow, index, operation.sources[0])
            && formula.has_float
            && formula.has_literal
        {
            hits.push((index, formula.steps.len()));
        }
    }
    hits
}

impl Formula {
    /// Returns whether a double is made of widened floats and literals alone.
    fn take(&mut self, flow: &DataFlow, index: usize, double: Operand) -> bool {
        if double == Operand::Absent {
            return true;
        }
        let words = [0, 1].map(|part| flow.origins(index, double.word(part)));
        let is_literal = |origins: &Vec<Origin>| {
            matches!(
                origins[..],
                [Origin::Value(Operand::Constant(_) | Operand::Literal)]
            )
        };
        if words.iter().all(is_literal) {
            self.has_literal |= words[1] != [Origin::Value(Operand::Constant(0))];
            return true;
        }
        let Some((at, operation)) = flow.sole_writer(index, double.word(0)) else {
            return false;
        };
        match operation.kind {
            Kind::Widen => {
                self.has_float = true;
                true
            }
            Kind::DoubleAdd | Kind::DoubleProduct if self.steps.len() < MOST_STEPS => {
                self.steps.push(at);
                operation
                    .sources
                    .into_iter()
                    .all(|source| self.take(flow, at, source))
            }
            _ => false,
        }
    }
}
