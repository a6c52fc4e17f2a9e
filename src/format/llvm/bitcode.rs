//! The records of a bitcode module that name its functions and their attributes. Bodies are skipped.

use std::rc::Rc;

use foldhash::HashMap;

use super::bitstream::{Block, Item, Stream};
use super::{AMD_INTRINSIC, Attributes, Function, Ir};
use crate::format::Context;
use crate::format::reader::{Budget, Error, Reader, Result, lossy};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const IDENTIFICATION: u64 = 13;
    pub const STRING_TABLE: u64 = 23;
}

mod record {
    pub const PRODUCER: u64 = 1;
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const FUNCTION: u64 = 8;
}

/// `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];
/// The slot of a group that describes the function, not a parameter.
const FUNCTION_SLOT: u64 = 0xffff_ffff;

#[derive(Default)]
struct Tables {
    groups: HashMap<u64, Rc<Attributes>>,
    /// What each list says of the function, in order.
    lists: Vec<Vec<u64>>,
    functions: Vec<[u64; 7]>,
}

fn characters(operands: &[u64]) -> String {
    lossy(&operands.iter().map(|&code| code as u8).collect::<Vec<_>>())
}

pub(super) fn read(mut bytes: &[u8], context: &Context, ir: &mut Ir) -> Result<()> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let mut wrapper = Reader::new(bytes).at(8);
        let (offset, size) = (wrapper.u32("wrapped bitcode offset")?, wrapper.u32("wrapped bitcode size")?);
        bytes = wrapper.at(offset.into()).take(size.into(), "wrapped bitcode")?;
    }
    if !bytes.starts_with(MAGIC) {
        return Err(Error::Other("the payload does not begin with the bitcode magic".to_owned()));
    }
    ir.has_unread_annotations = true;
    let (mut stream, mut tables, mut strings) = (Stream::new(bytes), None, None);
    while let Some(block) = stream.next_top_block()? {
        match block.id {
            block::IDENTIFICATION => stream.records(block, |record| {
                if record.code == record::PRODUCER {
                    ir.producer = Some(characters(&record.operands).replacen("LLVM", "LLVM ", 1));
                }
            })?,
            block::MODULE if tables.is_none() => tables = Some(read_module(&mut stream, block, ir)?),
            block::STRING_TABLE if strings.is_none() => stream.records(block, |record| strings = Some(record.blob))?,
            _ => stream.skip(&block)?,
        }
    }
    let tables = tables.ok_or_else(|| Error::Other("the bitcode holds no module".to_owned()))?;
    let strings =
        Reader::new(strings.ok_or_else(|| Error::Other("the bitcode ends before its string table".to_owned()))?);
    let budget = Budget::for_input(bytes.len());
    for &[name_at, name_size, _, convention, is_declaration, _, list] in &tables.functions {
        let name = strings.at(name_at).take(name_size, "function name")?;
        let groups = tables.lists.get((list as usize).wrapping_sub(1)).map_or(&[][..], Vec::as_slice);
        budget.spend(name.len() + groups.len(), "the bitcode's functions")?;
        if is_declaration != 0 {
            ir.declared_intrinsics.extend(name.strip_prefix(AMD_INTRINSIC.as_bytes()).map(lossy));
            continue;
        }
        ir.functions.push(Function {
            name: context.names.intern(name),
            is_kernel: KERNEL_CONVENTIONS.contains(&convention),
            attributes: groups
                .iter()
                .find_map(|id| tables.groups.get(id))
                .map(|group| (**group).clone())
                .unwrap_or_default(),
            intrinsics: Vec::new(),
            span: None,
        });
    }
    Ok(())
}

fn read_module(stream: &mut Stream, mut module: Block, ir: &mut Ir) -> Result<Tables> {
    let mut tables = Tables::default();
    while let Some(item) = stream.next(&mut module)? {
        match item {
            Item::Block(inner) if inner.id == block::ATTRIBUTE_LISTS => {
                stream.records(inner, |list| tables.lists.push(list.operands))?
            }
            Item::Block(inner) if inner.id == block::ATTRIBUTE_GROUPS => stream.records(inner, |group| {
                if let [id, FUNCTION_SLOT, attributes @ ..] = group.operands.as_slice() {
                    tables.groups.insert(*id, Rc::new(string_attributes(attributes)));
                }
            })?,
            Item::Block(inner) => stream.skip(&inner)?,
            Item::Record(record) => match record.code {
                record::VERSION if record.operands.first() < Some(&2) => {
                    return Err(Error::Other("bitcode from before LLVM 5 is not read".to_owned()));
                }
                record::TRIPLE => ir.triple = characters(&record.operands),
                record::FUNCTION => tables.functions.extend(record.operands.first_chunk()),
                _ => {}
            },
        }
    }
    Ok(tables)
}

fn string_attributes(mut operands: &[u64]) -> Attributes {
    let text = |operands: &mut &[u64]| {
        let length = operands.iter().position(|&code| code == 0).unwrap_or(operands.len());
        let text = characters(&operands[..length]);
        *operands = operands.get(length + 1..).unwrap_or_default();
        text
    };
    let mut attributes = Attributes::default();
    loop {
        match operands {
            [0 | 5, _, rest @ ..] | [1 | 6, _, _, rest @ ..] => operands = rest,
            [kind @ (3 | 4), rest @ ..] => {
                operands = rest;
                let key = text(&mut operands);
                if *kind == 4 {
                    attributes.set(&key, &text(&mut operands));
                }
            }
            // The other kinds are ranges, which only parameters have.
            _ => return attributes,
        }
    }
}
