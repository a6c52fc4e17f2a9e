//! What a Metal kernel's bitcode says of it, in its types, globals and metadata.

use super::bitcode::{block, open};
use super::bitstream::{Block, Item, Record, Stream};
use crate::format::ReadContext;
use crate::format::layout::Layout;
use crate::format::model::{Kernel, Param};
use crate::format::reader::{Budget, Error, Result, lossy};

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
    /// A typed pointer's pointee and address space.
    points_to: Option<(u64, u64)>,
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

    fn add_type(&mut self, Record { code, operands, .. }: Record) {
        let layout = match (code, &operands[..]) {
            // The count of types, and a structure's name.
            (1 | 19, _) => return,
            (3, _) => Layout::scalar(32),
            (4, _) => Layout::scalar(64),
            (10 | 23, _) => Layout::scalar(16),
            (7, &[bits]) => Layout::scalar(bits),
            (8 | 25, _) => Some(Layout::POINTER),
            (11, &[count, element]) => self
                .layout(element)
                .and_then(|element| element.array(count)),
            (12, &[count, element, ..]) => self
                .layout(element)
                .and_then(|element| element.vector(count)),
            (18 | 20, [packed, members @ ..]) => {
                Layout::structure(members.iter().map(|&each| self.layout(each)), *packed != 0)
            }
            _ => None,
        };
        let points_to = if let (8, &[pointee, space]) = (code, &operands[..]) {
            Some((pointee, space))
        } else {
            None
        };
        self.types.push(Type { layout, points_to });
    }

    fn add_global(&mut self, Record { code, operands, .. }: Record) {
        match (code, operands.get(self.name_operands..).unwrap_or_default()) {
            (1, _) => self.name_operands = if operands.first() >= Some(&2) { 2 } else { 0 },
            (7, &[kind, flags, ..]) => {
                let through_pointer = || self.types.get(kind as usize)?.points_to;
                let place = if flags & 2 != 0 {
                    Some((kind, flags >> 2))
                } else {
                    through_pointer()
                };
                let size = place
                    .filter(|&(_, space)| space == THREADGROUP)
                    .map(|(kind, _)| Some(self.layout(kind)?.size));
                self.shared.extend(size);
                self.values.push(None);
            }
            // Functions and aliases.
            (8 | 9 | 14, _) => self.values.push(None),
            _ => {}
        }
    }

    fn add_constant(&mut self, Record { code, operands, .. }: Record) {
        match (code, &operands[..]) {
            // The type of those that follow.
            (1, _) => {}
            (2, _) => self.values.push(Some(0)),
            (4, &[signed]) => self.values.push((signed & 1 == 0).then_some(signed >> 1)),
            _ => self.values.push(None),
        }
    }

    fn add_metadata(
        &mut self,
        Record {
            code,
            operands,
            blob,
            ..
        }: Record,
    ) -> Result<()> {
        let item = match (code, &operands[..]) {
            (35, &[count, offset]) => {
                self.metadata.extend(
                    Stream::strings(blob, count, offset)?
                        .into_iter()
                        .map(|text| Metadata::Text(text.to_vec())),
                );
                return Ok(());
            }
            (1, _) => Metadata::Text(operands.iter().map(|&code| code as u8).collect()),
            (2, &[_, value]) => Metadata::Value(value),
            (3 | 5, _) => Metadata::Node(operands),
            // These name, attach or index the others, and have no number of their own.
            (4 | 6 | 10 | 36 | 38 | 39, _) => {
                match code {
                    4 => self.last_name = operands,
                    10 if self
                        .last_name
                        .iter()
                        .copied()
                        .eq(b"air.kernel".map(u64::from)) =>
                    {
                        self.kernels = operands
                    }
                    _ => {}
                }
                return Ok(());
            }
            _ => Metadata::Other,
        };
        self.metadata.push(item);
        Ok(())
    }

    fn read_module(&mut self, stream: &mut Stream, mut module: Block) -> Result<()> {
        while let Some(item) = stream.next(&mut module)? {
            match item {
                Item::Record(record) => self.add_global(record),
                Item::Block(inner) if inner.id == block::TYPES => {
                    stream.records(inner, |record| self.add_type(record))?
                }
                Item::Block(inner) if inner.id == block::CONSTANTS => {
                    stream.records(inner, |record| self.add_constant(record))?
                }
                Item::Block(inner) if inner.id == block::METADATA => {
                    let mut outcome = Ok(());
                    stream.records(inner, |record| {
                        outcome = outcome.clone().and_then(|()| self.add_metadata(record))
                    })?;
                    outcome?;
                }
                // Nothing after the metadata matters, and the bodies are most of the module.
                Item::Block(_) if !self.kernels.is_empty() => break,
                Item::Block(inner) => stream.skip(&inner)?,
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

    fn param(&self, node: &[u64]) -> Param<'static> {
        let text = |key| Some(lossy(self.text(self.after(node, key)?)?).into());
        let kind = node
            .iter()
            .filter_map(|&item| self.text(item))
            .find(|text| *text != b"air.function_constant");
        Param {
            name: text("air.arg_name"),
            stated_type: text("air.arg_type_name"),
            kind: kind.map(|kind| lossy(kind).into()),
            // What the caller binds has a slot. The rest is built in.
            hidden: self.after(node, "air.location_index").is_none(),
            ..Param::default()
        }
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
    kernel.params = Some(
        context.intern_params(
            &arguments
                .iter()
                .map(|&node| air.param(air.node(node)))
                .collect::<Vec<_>>(),
        ),
    );
    kernel.shared_bytes = air
        .shared
        .iter()
        .try_fold(0u32, |sum, size| sum.checked_add((*size)?));
    let bound = extras
        .iter()
        .find_map(|&extra| air.get(air.after(air.node(extra), "air.max_work_group_size")?));
    if let Some(&Metadata::Value(value)) = bound {
        kernel.max_threads = air
            .values
            .get(value as usize)
            .copied()
            .flatten()
            .and_then(|threads| threads.try_into().ok());
    }
    Ok(())
}
