//! What a Metal kernel's bitcode says of it, in its types, globals and metadata.

use std::borrow::Cow;

use super::bitcode::open;
use super::bitstream::{BitRecord, Bitstream, Block, BlockItem};
use super::codes::{block, constant, metadata, module, types};
use crate::format::ReadContext;
use crate::format::layout::Layout;
use crate::format::model::{Kernel, Param};
use crate::format::reader::{Budget, Error, Result, lossy};

/// The address space of shared memory.
const THREADGROUP: u64 = 3;

enum Metadata {
    Text(Vec<u8>),
    /// By the index of a value.
    Value(u64),
    /// Indices from 1, where 0 is null.
    Node(Vec<u64>),
    Other,
}

#[derive(Clone, Copy, Default)]
struct Type {
    layout: Option<Layout>,
    /// Of a typed pointer.
    points_to: Option<Pointee>,
}

#[derive(Clone, Copy)]
struct Pointee {
    type_index: u64,
    space: u64,
}

#[derive(Default)]
struct Air {
    types: Vec<Type>,
    /// Globals, then constants; only integers are kept.
    values: Vec<Option<u64>>,
    shared: Vec<Option<u32>>,
    metadata: Vec<Metadata>,
    last_name: Vec<u64>,
    kernels: Vec<u64>,
    /// From module version 2 on, a global begins with its name's place.
    name_operands: usize,
}

impl Air {
    fn layout(&self, index: u64) -> Option<Layout> {
        self.types.get(index as usize)?.layout
    }

    fn add_type(&mut self, record: BitRecord) {
        if matches!(record.code, types::COUNT | types::STRUCT_NAME) {
            return;
        }
        let points_to = match (record.code, &record.operands[..]) {
            (types::POINTER, &[type_index, space]) => Some(Pointee { type_index, space }),
            _ => None,
        };
        let layout = self.layout_by(&record);
        self.types.push(Type { layout, points_to });
    }

    fn layout_by(&self, record: &BitRecord) -> Option<Layout> {
        match (record.code, &record.operands[..]) {
            (types::FLOAT, _) => Layout::scalar(32),
            (types::DOUBLE, _) => Layout::scalar(64),
            (types::HALF | types::BFLOAT, _) => Layout::scalar(16),
            (types::INTEGER, &[bits]) => Layout::scalar(bits),
            (types::POINTER | types::OPAQUE_POINTER, _) => Some(Layout::POINTER),
            (types::ARRAY, &[count, element]) => self.layout(element)?.array(count),
            (types::VECTOR, &[count, element, ..]) => self.layout(element)?.vector(count),
            (types::ANONYMOUS_STRUCT | types::NAMED_STRUCT, [packed, members @ ..]) => {
                let members = members.iter().map(|&member| self.layout(member));
                Layout::structure(members, *packed != 0)
            }
            _ => None,
        }
    }

    fn add_global(&mut self, BitRecord { code, operands, .. }: BitRecord) {
        let after_name = operands.get(self.name_operands..).unwrap_or_default();
        match (code, after_name) {
            (module::VERSION, _) => {
                self.name_operands = if operands.first() >= Some(&2) { 2 } else { 0 };
            }
            (module::VARIABLE, &[type_index, flags, ..]) => {
                if let Some(variable) = self.variable(type_index, flags)
                    && variable.space == THREADGROUP
                {
                    let layout = self.layout(variable.type_index);
                    self.shared.push(layout.map(|layout| layout.size));
                }
                self.values.push(None);
            }
            (module::FUNCTION | module::OLD_ALIAS | module::ALIAS, _) => self.values.push(None),
            _ => {}
        }
    }

    /// A variable's record has either its own type and address space, or the type of a pointer to it.
    fn variable(&self, type_index: u64, flags: u64) -> Option<Pointee> {
        const HAS_OWN_TYPE: u64 = 2;
        if flags & HAS_OWN_TYPE == 0 {
            return self.types.get(type_index as usize)?.points_to;
        }
        Some(Pointee {
            type_index,
            space: flags >> 2,
        })
    }

    fn add_constant(&mut self, BitRecord { code, operands, .. }: BitRecord) {
        let value = match (code, &operands[..]) {
            (constant::SET_TYPE, _) => return,
            (constant::NULL, _) => Some(0),
            // The lowest bit is the sign.
            (constant::INTEGER, &[signed]) if signed & 1 == 0 => Some(signed >> 1),
            _ => None,
        };
        self.values.push(value);
    }

    fn add_metadata(&mut self, record: BitRecord) -> Result<()> {
        let operands = record.operands;
        match (record.code, &operands[..]) {
            (metadata::STRINGS, &[count, offset]) => {
                for text in Bitstream::strings(record.blob, count, offset)? {
                    self.metadata.push(Metadata::Text(text.to_vec()));
                }
            }
            (metadata::OLD_STRING, _) => {
                let text = operands.iter().map(|&code| code as u8).collect();
                self.metadata.push(Metadata::Text(text));
            }
            (metadata::VALUE, &[_, value]) => self.metadata.push(Metadata::Value(value)),
            (metadata::NODE | metadata::DISTINCT_NODE, _) => {
                self.metadata.push(Metadata::Node(operands))
            }
            // These name, attach or index the others, and have no number of their own.
            (metadata::NAME, _) => self.last_name = operands,
            (metadata::NAMED_NODE, _) if self.last_name == b"air.kernel".map(u64::from) => {
                self.kernels = operands
            }
            (
                metadata::NAMED_NODE
                | metadata::KIND
                | metadata::GLOBAL_ATTACHMENT
                | metadata::INDEX_OFFSET
                | metadata::INDEX,
                _,
            ) => {}
            _ => self.metadata.push(Metadata::Other),
        }
        Ok(())
    }

    fn read_metadata(&mut self, stream: &mut Bitstream, block: Block) -> Result<()> {
        let mut outcome = Ok(());
        stream.records(block, |record| {
            if outcome.is_ok() {
                outcome = self.add_metadata(record);
            }
        })?;
        outcome
    }

    fn read_module(&mut self, stream: &mut Bitstream, mut module: Block) -> Result<()> {
        while let Some(item) = stream.next(&mut module)? {
            match item {
                BlockItem::Record(record) => self.add_global(record),
                BlockItem::Block(inner) if inner.id == block::TYPES => {
                    stream.records(inner, |record| self.add_type(record))?
                }
                BlockItem::Block(inner) if inner.id == block::CONSTANTS => {
                    stream.records(inner, |record| self.add_constant(record))?
                }
                BlockItem::Block(inner) if inner.id == block::METADATA => {
                    self.read_metadata(stream, inner)?
                }
                // Nothing after the metadata matters, and the bodies are most of the module.
                BlockItem::Block(_) if !self.kernels.is_empty() => break,
                BlockItem::Block(inner) => stream.skip(&inner)?,
            }
        }
        Ok(())
    }

    fn get(&self, reference: u64) -> Option<&Metadata> {
        self.metadata.get(reference.checked_sub(1)? as usize)
    }

    fn node(&self, reference: u64) -> &[u64] {
        if let Some(Metadata::Node(items)) = self.get(reference) {
            items
        } else {
            &[]
        }
    }

    fn text(&self, reference: u64) -> Option<&[u8]> {
        if let Metadata::Text(text) = self.get(reference)? {
            Some(text)
        } else {
            None
        }
    }

    /// What follows a key in a node.
    fn after(&self, node: &[u64], key: &str) -> Option<u64> {
        node.windows(2)
            .find(|pair| self.text(pair[0]) == Some(key.as_bytes()))
            .map(|pair| pair[1])
    }

    fn text_after(&self, node: &[u64], key: &str) -> Option<Cow<'static, str>> {
        let text = self.text(self.after(node, key)?)?;
        Some(lossy(text).into())
    }

    fn param(&self, node: &[u64]) -> Param<'static> {
        let kind = node
            .iter()
            .filter_map(|&item| self.text(item))
            .find(|text| *text != b"air.function_constant");
        Param {
            name: self.text_after(node, "air.arg_name"),
            stated_type: self.text_after(node, "air.arg_type_name"),
            kind: kind.map(|kind| lossy(kind).into()),
            // What the caller binds has a slot. The rest is built in.
            hidden: self.after(node, "air.location_index").is_none(),
            ..Param::default()
        }
    }

    /// By the first of a kernel's further nodes that bounds its block.
    fn max_threads(&self, extras: &[u64]) -> Option<u32> {
        let bound = extras.iter().find_map(|&extra| {
            self.get(self.after(self.node(extra), "air.max_work_group_size")?)
        })?;
        let &Metadata::Value(index) = bound else {
            return None;
        };
        let threads = (*self.values.get(index as usize)?)?;
        threads.try_into().ok()
    }
}

pub(in crate::format) fn describe(
    bitcode: &[u8],
    context: &ReadContext,
    kernel: &mut Kernel,
) -> Result<()> {
    let mut stream = open(bitcode)?;
    let mut air = Air::default();
    while let Some(block) = stream.next_top_block()? {
        if block.id == block::MODULE {
            air.read_module(&mut stream, block)?;
            break;
        }
        stream.skip(&block)?;
    }
    let own = if let [only] = air.kernels[..] {
        air.node(only.wrapping_add(1))
    } else {
        &[]
    };
    let [_, _, arguments, extras @ ..] = own else {
        return Err(Error::Unsupported(
            "its bitcode does not describe just one kernel".to_owned(),
        ));
    };
    let budget = Budget::for_input(bitcode.len());
    let arguments = air.node(*arguments);
    for &node in arguments.iter().chain(extras) {
        let texts = air
            .node(node)
            .iter()
            .map(|&item| air.text(item).map_or(1, <[u8]>::len));
        budget.spend(texts.sum(), "the kernel's metadata")?;
    }
    let params: Vec<_> = arguments
        .iter()
        .map(|&node| air.param(air.node(node)))
        .collect();
    kernel.params = Some(context.intern_params(&params));
    kernel.shared_bytes = air
        .shared
        .iter()
        .try_fold(0u32, |sum, size| sum.checked_add((*size)?));
    kernel.max_threads = air.max_threads(extras);
    Ok(())
}
