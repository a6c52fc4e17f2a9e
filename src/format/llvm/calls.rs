//! The functions that a body in bitcode calls.
//!
//! A call names its callee by counting back from its own number, so every value has to be counted.

use super::bitstream::{BitRecord, Bitstream, Block, BlockItem};
use super::codes::{block, constant, instruction, types};
use crate::format::reader::Result;

/// In the flags of a call.
const HAS_FUNCTION_TYPE: u64 = 1 << 15;
const HAS_MATH_FLAGS: u64 = 1 << 17;

#[derive(Clone, Copy)]
enum Type {
    Void,
    Function { returns: u64, parameters: u64 },
    Other,
}

/// What a module has declared before its bodies.
#[derive(Default)]
pub(super) struct Values {
    types: Vec<Type>,
    /// Its variables, functions, aliases and constants.
    pub count: u64,
}

impl Values {
    pub fn add_type(&mut self, record: &BitRecord) {
        self.types.push(match (record.code, &record.operands[..]) {
            (types::COUNT | types::STRUCT_NAME, _) => return,
            (types::VOID, _) => Type::Void,
            (types::FUNCTION, [_, returns, parameters @ ..]) => Type::Function {
                returns: *returns,
                parameters: parameters.len() as u64,
            },
            _ => Type::Other,
        });
    }

    /// Whether a function of this type gives a value, and how many it takes.
    fn signature(&self, type_id: u64) -> Option<(bool, u64)> {
        let Type::Function {
            returns,
            parameters,
        } = *self.types.get(type_id as usize)?
        else {
            return None;
        };
        Some((
            !matches!(self.types.get(returns as usize)?, Type::Void),
            parameters,
        ))
    }

    /// The numbers of the values that a function of this type calls. `None` if the count was lost,
    /// at an instruction that we do not know.
    pub fn callees(
        &self,
        stream: &mut Bitstream,
        mut body: Block,
        type_id: u64,
    ) -> Result<Option<Vec<u64>>> {
        let mut next = self
            .signature(type_id)
            .map(|(_, parameters)| self.count + parameters);
        let mut callees = Vec::new();
        while let Some(item) = stream.next(&mut body)? {
            match item {
                BlockItem::Block(inner) if inner.id == block::CONSTANTS => {
                    let count = count_constants(stream, inner)?;
                    next = next.map(|next| next + count);
                }
                BlockItem::Block(inner) => stream.skip(&inner)?,
                BlockItem::Record(record) => {
                    next = next.and_then(|number| self.follow(&record, number, &mut callees))
                }
            }
        }
        callees.sort_unstable();
        callees.dedup();
        Ok(next.map(|_| callees))
    }

    /// Takes the number that the instruction's value would have, and gives that of the next.
    fn follow(&self, record: &BitRecord, number: u64, callees: &mut Vec<u64>) -> Option<u64> {
        let gives_value = match record.code {
            instruction::CALL => {
                let [_, flags, rest @ ..] = &record.operands[..] else {
                    return None;
                };
                let rest = if flags & HAS_MATH_FLAGS == 0 {
                    rest
                } else {
                    rest.get(1..)?
                };
                let [type_id, distance, ..] = *rest else {
                    return None;
                };
                if flags & HAS_FUNCTION_TYPE == 0 {
                    return None;
                }
                callees.extend(number.checked_sub(distance));
                self.signature(type_id)?.0
            }
            code if instruction::WITH_VALUE.contains(&code) => true,
            code if instruction::WITHOUT_VALUE.contains(&code) => false,
            _ => return None,
        };
        Some(number + u64::from(gives_value))
    }
}

pub(super) fn count_constants(stream: &mut Bitstream, mut constants: Block) -> Result<u64> {
    // An array of any length is then no error.
    constants.holds_bytes = true;
    let mut count = 0;
    stream.records(constants, |record| {
        count += u64::from(record.code != constant::SET_TYPE)
    })?;
    Ok(count)
}
