//! What a module declares, gathered in one pass.

use foldhash::{HashMap, HashSet};
use spirv::{
    BuiltIn, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op,
    StorageClass,
};

use super::words::Operation;
use crate::format::layout::Layout;

/// A function that is an entry point.
#[derive(Default)]
pub(super) struct EntryFunction {
    pub parameters: Vec<FunctionParameter>,
    pub bytes: usize,
    pub required_block: Option<[u32; 3]>,
    /// The IDs of constants that give it.
    pub block_constants: Option<[u32; 3]>,
    pub largest_block: Option<[u32; 3]>,
    pub subgroup: Option<u32>,
}

pub(super) struct FunctionParameter {
    pub type_id: u32,
    pub id: u32,
}

#[derive(Default)]
pub(super) struct Declarations<'a> {
    pub capabilities: Vec<u32>,
    pub entries: Vec<Operation<'a>>,
    pub functions: HashMap<u32, EntryFunction>,
    pub names: HashMap<u32, &'a [u8]>,
    by_value: HashSet<u32>,
    packed: HashSet<u32>,
    /// The structures that are decorated as a `Block`.
    blocks: HashSet<u32>,
    /// By the array's type.
    strides: HashMap<u32, u32>,
    /// By the structure's type and the member's index.
    offsets: HashMap<(u32, u32), u32>,
    has_32_bit_pointers: bool,
    /// Without those that depend on a specialisation constant.
    layouts: HashMap<u32, Layout>,
    pointees: HashMap<u32, u32>,
    constants: HashMap<u32, u32>,
    pub triples: HashMap<u32, [u32; 3]>,
    /// The constant that is decorated as Vulkan's `WorkgroupSize`.
    pub block_override: Option<u32>,
    /// The variables in local memory, each with its pointer type.
    pub shared: HashMap<u32, u32>,
    /// The function that is being read, and where it began.
    open: Option<(u32, usize)>,
}

impl<'a> Declarations<'a> {
    /// `None` when it lacks an operand.
    pub fn add(&mut self, each: Operation<'a>) -> Option<()> {
        let op = each.op?;
        let first = each.word(0);
        let second = each.word(1);
        if let Some(layout) = self.layout_by(op, each) {
            self.layouts.insert(first?, layout);
        }
        match op {
            Op::Capability => self.capabilities.push(first?),
            Op::EntryPoint => {
                let model = first?;
                if model == ExecutionModel::Kernel as u32
                    || model == ExecutionModel::GLCompute as u32
                {
                    self.entries.push(each);
                }
                self.functions.entry(second?).or_default();
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.add_mode(each)?,
            Op::Name => {
                self.names.insert(first?, each.text(1));
            }
            Op::MemoryModel => {
                self.has_32_bit_pointers = first? == spirv::AddressingModel::Physical32 as u32
            }
            Op::Decorate => self.add_decoration(each)?,
            Op::MemberDecorate if each.word(2)? == Decoration::Offset as u32 => {
                self.offsets.insert((first?, second?), each.word(3)?);
            }
            Op::TypePointer => {
                self.pointees.insert(first?, each.word(2)?);
            }
            Op::Constant if each.word(3).is_none_or(|high| high == 0) => {
                self.constants.insert(second?, each.word(2)?);
            }
            Op::ConstantComposite if second == self.block_override => {
                self.triples.insert(second?, each.triple(2)?);
            }
            Op::Variable | Op::UntypedVariableKHR
                if each.word(2)? == StorageClass::Workgroup as u32 =>
            {
                self.shared.insert(second?, first?);
            }
            Op::Function => self.open = Some((second?, each.start)),
            Op::FunctionParameter => {
                let (function, _) = self.open?;
                let parameter = FunctionParameter {
                    type_id: first?,
                    id: second?,
                };
                self.functions
                    .get_mut(&function)?
                    .parameters
                    .push(parameter);
            }
            Op::FunctionEnd => {
                let (function, start) = self.open.take()?;
                self.functions.get_mut(&function)?.bytes = each.end - start;
            }
            _ => {}
        }
        Some(())
    }

    /// Of the type that an instruction declares, if it has a known size.
    fn layout_by(&self, op: Op, each: Operation) -> Option<Layout> {
        match op {
            Op::TypeBool => Layout::scalar(8),
            Op::TypeInt | Op::TypeFloat => Layout::scalar(each.word(1)?.into()),
            Op::TypeVector => self.layout(each.word(1)?)?.vector(each.word(2)?.into()),
            Op::TypeMatrix => self.layout(each.word(1)?)?.array(each.word(2)?.into()),
            Op::TypeArray => {
                let count = self.constant(each.word(2)?)?;
                let element = self.layout(each.word(1)?)?;
                let stride = self.strides.get(&each.word(0)?).copied();
                element
                    .sized(stride.unwrap_or(element.size))
                    .array(count.into())
            }
            Op::TypeStruct => {
                let members = each.words(1).map(|member| self.layout(member));
                let usual = Layout::structure(members, self.packed.contains(&each.word(0)?))?;
                Some(usual.sized(self.stated_end(each).unwrap_or(usual.size)))
            }
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                if self.has_32_bit_pointers {
                    Layout::scalar(32)
                } else {
                    Some(Layout::POINTER)
                }
            }
            _ => None,
        }
    }

    /// Where the last member of a structure ends, if their offsets are stated.
    fn stated_end(&self, structure: Operation) -> Option<u32> {
        let mut end = None;
        for (member, index) in structure.words(1).zip(0..) {
            let offset = self.offsets.get(&(structure.word(0)?, index))?;
            end = end.max(Some(offset.checked_add(self.layout(member)?.size)?));
        }
        end
    }

    fn add_mode(&mut self, each: Operation) -> Option<()> {
        let function = self.functions.entry(each.word(0)?).or_default();
        match ExecutionMode::from_u32(each.word(1)?)? {
            ExecutionMode::LocalSize => function.required_block = each.triple(2),
            ExecutionMode::LocalSizeId => function.block_constants = each.triple(2),
            ExecutionMode::MaxWorkgroupSizeINTEL => function.largest_block = each.triple(2),
            ExecutionMode::SubgroupSize => function.subgroup = each.word(2),
            _ => {}
        }
        Some(())
    }

    fn add_decoration(&mut self, each: Operation) -> Option<()> {
        let id = each.word(0)?;
        match Decoration::from_u32(each.word(1)?)? {
            Decoration::Block => {
                self.blocks.insert(id);
            }
            Decoration::ArrayStride => {
                self.strides.insert(id, each.word(2)?);
            }
            Decoration::CPacked => {
                self.packed.insert(id);
            }
            Decoration::FuncParamAttr
                if each.word(2)? == FunctionParameterAttribute::ByVal as u32 =>
            {
                self.by_value.insert(id);
            }
            Decoration::BuiltIn if each.word(2)? == BuiltIn::WorkgroupSize as u32 => {
                self.block_override = Some(id);
            }
            _ => {}
        }
        Some(())
    }

    fn layout(&self, type_id: u32) -> Option<Layout> {
        self.layouts.get(&type_id).copied()
    }

    fn constant(&self, id: u32) -> Option<u32> {
        self.constants.get(&id).copied()
    }

    pub fn constants(&self, [x, y, z]: [u32; 3]) -> Option<[u32; 3]> {
        Some([self.constant(x)?, self.constant(y)?, self.constant(z)?])
    }

    pub fn pointee_size(&self, pointer: u32) -> Option<u32> {
        let &pointee = self.pointees.get(&pointer)?;
        Some(self.layout(pointee)?.size)
    }

    /// Of variables in local memory, by their pointer types. Blocks lie over one another.
    pub fn size_of_variables(&self, pointers: &[&u32]) -> Option<u32> {
        let mut apart = 0u32;
        let mut largest_block = 0;
        for &&pointer in pointers {
            let size = self.pointee_size(pointer)?;
            if self.blocks.contains(self.pointees.get(&pointer)?) {
                largest_block = size.max(largest_block);
            } else {
                apart = apart.checked_add(size)?;
            }
        }
        apart.checked_add(largest_block)
    }

    pub fn size_of(&self, parameter: &FunctionParameter) -> Option<u32> {
        if self.by_value.contains(&parameter.id) {
            return self.pointee_size(parameter.type_id);
        }
        Some(self.layout(parameter.type_id)?.size)
    }
}
