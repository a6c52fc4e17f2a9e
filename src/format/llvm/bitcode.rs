//! The records of bitcode modules that name their functions and hold their data. Bodies are skipped.

use std::rc::Rc;

use foldhash::HashMap;

use super::bitstream::{Block, Item, Stream};
use super::{AMD_INTRINSIC, Attributes, Function, Ir};
use crate::format::ReadContext;
use crate::format::reader::{Budget, Error, Reader, Result, lossy};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub(super) mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const IDENTIFICATION: u64 = 13;
    pub const METADATA: u64 = 15;
    pub const TYPES: u64 = 17;
    pub const STRING_TABLE: u64 = 23;
}

mod record {
    pub const PRODUCER: u64 = 1;
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const ASSEMBLY: u64 = 4;
    pub const SECTION_NAME: u64 = 5;
    pub const FUNCTION: u64 = 8;
    pub const STRING: u64 = 8;
    /// A string whose only NUL is its last byte, which is left out.
    pub const C_STRING: u64 = 9;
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
    /// From before LLVM 5, when names were not in a string table.
    is_old: bool,
}

/// What a module for a CPU may hold for a GPU.
#[derive(Default)]
pub(crate) struct Data {
    pub constants: Vec<Vec<u8>>,
    pub assembly: Vec<u8>,
    pub section_names: Vec<String>,
}

fn characters(operands: &[u64]) -> String {
    lossy(&operands.iter().map(|&code| code as u8).collect::<Vec<_>>())
}

pub(super) fn open(mut bytes: &[u8]) -> Result<Stream<'_>> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let mut wrapper = Reader::new(bytes).at(8);
        let offset = wrapper.u32("wrapped bitcode offset")?;
        let size = wrapper.u32("wrapped bitcode size")?;
        bytes = wrapper
            .at(offset.into())
            .take(size.into(), "wrapped bitcode")?;
    }
    if !bytes.starts_with(MAGIC) {
        return Err(Error::Other(
            "the payload does not begin with the bitcode magic".to_owned(),
        ));
    }
    Ok(Stream::new(bytes))
}

/// Reads every module. A string table serves all that come before it.
pub(super) fn read(bytes: &[u8], context: &ReadContext, ir: &mut Ir) -> Result<()> {
    let mut stream = open(bytes)?;
    let budget = Budget::for_input(bytes.len());
    let mut nameless = Vec::new();
    let mut modules = 0;
    while let Some(block) = stream.next_top_block()? {
        match block.id {
            block::IDENTIFICATION => stream.records(block, |record| {
                if record.code == record::PRODUCER {
                    ir.producer.get_or_insert_with(|| {
                        characters(&record.operands).replacen("LLVM", "LLVM ", 1)
                    });
                }
            })?,
            block::MODULE => {
                nameless.push(read_module(&mut stream, block, ir)?);
                modules += 1;
            }
            block::STRING_TABLE => {
                let mut strings = &[][..];
                stream.records(block, |record| strings = record.blob)?;
                for tables in nameless.extract_if(.., |tables| !tables.is_old) {
                    add_functions(&tables, Reader::new(strings), &budget, context, ir)?;
                }
            }
            _ => stream.skip(&block)?,
        }
    }
    ir.has_unread_annotations = nameless.is_empty();
    match nameless.last() {
        None if modules == 0 => Err(Error::Other("the bitcode holds no module".to_owned())),
        None => Ok(()),
        Some(tables) if tables.is_old => Err(Error::Unsupported(
            "bitcode from before LLVM 5 is not read".to_owned(),
        )),
        Some(_) => Err(Error::Other(
            "the bitcode ends before its string table".to_owned(),
        )),
    }
}

/// The data of every module, with those of its byte arrays that are `wanted`.
pub(crate) fn module_data(bytes: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Result<Data> {
    let mut stream = open(bytes)?;
    let mut data = Data::default();
    while let Some(mut module) = stream.next_top_block()? {
        if module.id != block::MODULE {
            stream.skip(&module)?;
            continue;
        }
        module.holds_bytes = true;
        while let Some(item) = stream.next(&mut module)? {
            match item {
                Item::Block(mut inner) if inner.id == block::CONSTANTS => {
                    inner.holds_bytes = true;
                    stream.records(inner, |mut constant| {
                        if matches!(constant.code, record::STRING | record::C_STRING)
                            && wanted(&constant.bytes)
                        {
                            if constant.code == record::C_STRING {
                                constant.bytes.push(0);
                            }
                            data.constants.push(constant.bytes);
                        }
                    })?
                }
                Item::Block(inner) => stream.skip(&inner)?,
                Item::Record(record) if record.code == record::ASSEMBLY => {
                    data.assembly.extend(record.bytes)
                }
                Item::Record(name) if name.code == record::SECTION_NAME => {
                    data.section_names.push(lossy(&name.bytes))
                }
                Item::Record(_) => {}
            }
        }
    }
    Ok(data)
}

fn add_functions(
    tables: &Tables,
    strings: Reader,
    budget: &Budget,
    context: &ReadContext,
    ir: &mut Ir,
) -> Result<()> {
    for &[name_at, name_size, _, convention, is_declaration, _, list] in &tables.functions {
        let name = strings.at(name_at).take(name_size, "function name")?;
        let groups = tables
            .lists
            .get((list as usize).wrapping_sub(1))
            .map_or(&[][..], Vec::as_slice);
        budget.spend(name.len() + groups.len(), "the bitcode's functions")?;
        if is_declaration != 0 {
            ir.declared_intrinsics
                .extend(name.strip_prefix(AMD_INTRINSIC.as_bytes()).map(lossy));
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
            Item::Block(inner) if inner.id == block::ATTRIBUTE_GROUPS => {
                stream.records(inner, |group| {
                    if let [id, FUNCTION_SLOT, attributes @ ..] = group.operands.as_slice() {
                        tables
                            .groups
                            .insert(*id, Rc::new(string_attributes(attributes)));
                    }
                })?
            }
            Item::Block(inner) => stream.skip(&inner)?,
            Item::Record(record) => match record.code {
                record::VERSION => tables.is_old = record.operands.first() < Some(&2),
                record::TRIPLE if !ir.has_gpu_triple() => ir.triple = characters(&record.operands),
                record::FUNCTION => tables.functions.extend(record.operands.first_chunk()),
                _ => {}
            },
        }
    }
    Ok(tables)
}

fn string_attributes(mut operands: &[u64]) -> Attributes {
    let text = |operands: &mut &[u64]| {
        let length = operands
            .iter()
            .position(|&code| code == 0)
            .unwrap_or(operands.len());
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
