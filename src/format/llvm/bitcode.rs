//! The records of bitcode modules that name their functions and hold their data.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::calls::{self, Values};

use super::bitstream::{BitRecord, Bitstream, Block, BlockItem};
use super::codes::{attribute, block, constant, identification, module};
use super::{AMD_INTRINSIC, Attributes, Function, Ir};
use crate::format::ReadContext;
use crate::format::reader::{Budget, Error, Reader, Result, lossy};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];
/// The slot of a group that describes the function, not a parameter.
const FUNCTION_SLOT: u64 = 0xffff_ffff;

struct FunctionRecord {
    /// Its number among the module's values.
    number: u64,
    name_at: u64,
    name_size: u64,
    type_id: u64,
    convention: u64,
    has_body: bool,
    attribute_list: u64,
}

impl FunctionRecord {
    fn parse(operands: &[u64], number: u64) -> Option<Self> {
        let [
            name_at,
            name_size,
            type_id,
            convention,
            is_declaration,
            _,
            attribute_list,
        ] = *operands.first_chunk()?;
        Some(Self {
            number,
            name_at,
            name_size,
            type_id,
            convention,
            has_body: is_declaration == 0,
            attribute_list,
        })
    }
}

#[derive(Default)]
struct ModuleTables {
    groups: HashMap<u64, Attributes>,
    /// What each list says of the function, in order.
    lists: Vec<Vec<u64>>,
    functions: Vec<FunctionRecord>,
    /// For each body in turn, the numbers of the values that it calls.
    bodies: Vec<Option<Vec<u64>>>,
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

impl Data {
    fn add_constant(&mut self, mut record: BitRecord, wanted: impl Fn(&[u8]) -> bool) {
        let is_bytes = matches!(record.code, constant::STRING | constant::C_STRING);
        if !is_bytes || !wanted(&record.bytes) {
            return;
        }
        if record.code == constant::C_STRING {
            record.bytes.push(0);
        }
        self.constants.push(record.bytes);
    }
}

fn characters(operands: &[u64]) -> String {
    lossy(&operands.iter().map(|&code| code as u8).collect::<Vec<_>>())
}

pub(super) fn open(mut bytes: &[u8]) -> Result<Bitstream<'_>> {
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
    Ok(Bitstream::new(bytes))
}

/// Reads every module. A string table serves all that come before it.
pub(super) fn read(bytes: &[u8], context: &ReadContext, ir: &mut Ir) -> Result<()> {
    let mut stream = open(bytes)?;
    let budget = Budget::for_input(bytes.len());
    let mut nameless = Vec::new();
    let mut modules = 0;
    while let Some(block) = stream.next_top_block()? {
        match block.id {
            block::IDENTIFICATION => stream.records(block, |record| add_producer(record, ir))?,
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

fn add_producer(record: BitRecord, ir: &mut Ir) {
    if record.code == identification::PRODUCER && ir.producer.is_none() {
        ir.producer = Some(characters(&record.operands).replacen("LLVM", "LLVM ", 1));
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
                BlockItem::Block(mut inner) if inner.id == block::CONSTANTS => {
                    inner.holds_bytes = true;
                    stream.records(inner, |record| data.add_constant(record, &wanted))?;
                }
                BlockItem::Block(inner) => stream.skip(&inner)?,
                BlockItem::Record(record) if record.code == module::ASSEMBLY => {
                    data.assembly.extend(record.bytes)
                }
                BlockItem::Record(name) if name.code == module::SECTION_NAME => {
                    data.section_names.push(lossy(&name.bytes))
                }
                BlockItem::Record(_) => {}
            }
        }
    }
    Ok(data)
}

fn add_functions(
    tables: &ModuleTables,
    strings: Reader,
    budget: &Budget,
    context: &ReadContext,
    ir: &mut Ir,
) -> Result<()> {
    let mut intrinsics = BTreeMap::new();
    let mut defined = Vec::new();
    for function in &tables.functions {
        let name = strings
            .at(function.name_at)
            .take(function.name_size, "function name")?;
        budget.spend(name.len(), "the bitcode's functions")?;
        if function.has_body {
            defined.push((function, name));
        } else if let Some(intrinsic) = name.strip_prefix(AMD_INTRINSIC.as_bytes()) {
            intrinsics.insert(function.number, lossy(intrinsic));
        }
    }
    let knows_calls =
        tables.bodies.len() == defined.len() && tables.bodies.iter().all(Option::is_some);
    for (index, (function, name)) in defined.into_iter().enumerate() {
        let list = (function.attribute_list as usize).wrapping_sub(1);
        let groups = tables.lists.get(list).map_or(&[][..], Vec::as_slice);
        budget.spend(groups.len(), "the bitcode's functions")?;
        let mut called = Vec::new();
        if knows_calls {
            for intrinsic in tables.bodies[index]
                .iter()
                .flatten()
                .filter_map(|number| intrinsics.get(number))
            {
                budget.spend(intrinsic.len(), "the bitcode's calls")?;
                called.push(intrinsic.clone());
            }
        }
        let attributes = groups.iter().find_map(|id| tables.groups.get(id));
        ir.functions.push(Function {
            name: context.names.intern(name),
            is_kernel: KERNEL_CONVENTIONS.contains(&function.convention),
            attributes: attributes.cloned().unwrap_or_default(),
            intrinsics: called,
            span: None,
        });
    }
    if !knows_calls {
        ir.declared_intrinsics.extend(intrinsics.into_values());
    }
    Ok(())
}

fn read_module(stream: &mut Bitstream, mut module: Block, ir: &mut Ir) -> Result<ModuleTables> {
    let mut tables = ModuleTables::default();
    let mut values = Values::default();
    let mut body_types = Vec::new();
    while let Some(item) = stream.next(&mut module)? {
        // Only AMD's intrinsics are judged. The types come before the triple.
        let reads_calls = !["nvptx", "spir", "x86", "aarch64", "air"]
            .iter()
            .any(|other| ir.triple.starts_with(other));
        match item {
            BlockItem::Block(inner) if inner.id == block::TYPES => {
                stream.records(inner, |record| values.add_type(&record))?
            }
            BlockItem::Block(inner) if inner.id == block::CONSTANTS && reads_calls => {
                values.count += calls::count_constants(stream, inner)?
            }
            BlockItem::Block(inner)
                if inner.id == block::FUNCTION
                    && reads_calls
                    && let Some(&type_id) = body_types.get(tables.bodies.len()) =>
            {
                tables.bodies.push(values.callees(stream, inner, type_id)?);
            }
            BlockItem::Block(inner) if inner.id == block::ATTRIBUTE_LISTS => {
                stream.records(inner, |list| tables.lists.push(list.operands))?
            }
            BlockItem::Block(inner) if inner.id == block::ATTRIBUTE_GROUPS => {
                stream.records(inner, |group| {
                    if let [id, FUNCTION_SLOT, attributes @ ..] = group.operands.as_slice() {
                        tables.groups.insert(*id, string_attributes(attributes));
                    }
                })?
            }
            BlockItem::Block(inner) => stream.skip(&inner)?,
            BlockItem::Record(record) => match record.code {
                module::VERSION => tables.is_old = record.operands.first() < Some(&2),
                module::TRIPLE if !ir.has_gpu_triple() => ir.triple = characters(&record.operands),
                module::FUNCTION => {
                    if let Some(function) = FunctionRecord::parse(&record.operands, values.count) {
                        if function.has_body {
                            body_types.push(function.type_id);
                        }
                        tables.functions.push(function);
                    }
                    values.count += 1;
                }
                module::VARIABLE
                | module::OLD_ALIAS
                | module::ALIAS
                | module::INDIRECT_FUNCTION => values.count += 1,
                _ => {}
            },
        }
    }
    Ok(tables)
}

/// Takes the characters up to a NUL off the front of `operands`.
fn take_text(operands: &mut &[u64]) -> String {
    let length = operands
        .iter()
        .position(|&code| code == 0)
        .unwrap_or(operands.len());
    let text = characters(&operands[..length]);
    *operands = operands.get(length + 1..).unwrap_or_default();
    text
}

fn string_attributes(mut operands: &[u64]) -> Attributes {
    let mut attributes = Attributes::default();
    loop {
        match operands {
            [attribute::FLAG | attribute::WITHOUT_TYPE, _, rest @ ..] => operands = rest,
            [attribute::NUMBER | attribute::WITH_TYPE, _, _, rest @ ..] => operands = rest,
            [attribute::KEY, rest @ ..] => {
                operands = rest;
                take_text(&mut operands);
            }
            [attribute::KEY_AND_VALUE, rest @ ..] => {
                operands = rest;
                let key = take_text(&mut operands);
                let value = take_text(&mut operands);
                attributes.set(&key, &value);
            }
            // The other kinds are ranges, which only parameters have.
            _ => return attributes,
        }
    }
}
