//! SPIR-V modules: for Intel, for AMD's `amdgcnspirv`, and Vulkan's compute shaders.

use foldhash::{HashMap, HashSet};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op,
    StorageClass,
};

use super::ReadContext;
use super::layout::Layout;
use super::model::{Detail, Kernel, Module, Note, Param, PortableKernel, threads};
use super::reader::{Budget, Error, Reader, Result, lossy, until_nul};
use crate::arch::{Target, amd, intel};

pub(super) const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const HEADER: usize = 20;
/// AMD's translator puts this in the low half of the generator word.
const AMD_GENERATOR: u32 = 0xffff;

#[derive(Clone, Copy)]
struct Instruction<'a> {
    op: Option<Op>,
    /// Where it begins, and where the next does.
    place: (usize, usize),
    operands: &'a [[u8; 4]],
}

impl<'a> Instruction<'a> {
    fn word(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied().map(u32::from_le_bytes)
    }

    fn words(&self, from: usize) -> impl Iterator<Item = u32> + use<'a> {
        self.operands
            .iter()
            .skip(from)
            .copied()
            .map(u32::from_le_bytes)
    }

    fn text(&self, from: usize) -> &'a [u8] {
        until_nul(self.operands.get(from..).unwrap_or_default().as_flattened())
    }
}

/// Yields one error, then ends, if the module is damaged.
fn instructions(bytes: &[u8]) -> impl Iterator<Item = Result<Instruction<'_>>> {
    let mut reader = Reader::new(bytes).at(HEADER as u64);
    std::iter::from_fn(move || {
        let offset = reader.position();
        let next = (reader.left() > 0).then(|| {
            let head = reader.u32("SPIR-V instruction")?;
            let count = (head >> 16).checked_sub(1).ok_or(Error::Invalid {
                field: "SPIR-V word count",
                offset,
                value: 0,
            })?;
            let operands = reader
                .take(4 * u64::from(count), "SPIR-V instruction")?
                .as_chunks()
                .0;
            Ok(Instruction {
                op: Op::from_u32(head & 0xffff),
                place: (offset as usize, reader.position() as usize),
                operands,
            })
        })?;
        Some(next.inspect_err(|_| reader = Reader::new(&[])))
    })
}

/// The length of a module that lies in data, where nothing states it, and how many bytes were read to tell.
pub(super) fn len_in_data(bytes: &[u8]) -> (Option<usize>, usize) {
    let is_header = matches!(
        bytes.get(4..HEADER + 4),
        Some([0, 0..=6, 1, 0, .., 0, 0, 0, 0, 17, 0, 2, 0])
    );
    let mut end = None;
    let mut read = 0;
    for instruction in instructions(bytes)
        .map_while(Result::ok)
        .take_while(|_| is_header)
    {
        // It ends with the last of a run of functions.
        if end.is_some() && instruction.op != Some(Op::Function) {
            break;
        }
        read = instruction.place.1;
        end = (instruction.op == Some(Op::FunctionEnd)).then_some(read);
    }
    (end, read)
}

#[derive(Default)]
struct Function {
    /// The type and ID of each.
    parameters: Vec<(u32, u32)>,
    bytes: usize,
    required_block: Option<[u32; 3]>,
    /// The IDs of constants that give it.
    block_constants: Option<[u32; 3]>,
    largest_block: Option<[u32; 3]>,
    subgroup: Option<u32>,
}

#[derive(Default)]
struct Tables<'a> {
    capabilities: Vec<u32>,
    entries: Vec<Instruction<'a>>,
    functions: HashMap<u32, Function>,
    names: HashMap<u32, &'a [u8]>,
    by_value: HashSet<u32>,
    packed: HashSet<u32>,
    /// Without those that depend on a specialisation constant.
    layouts: HashMap<u32, Layout>,
    pointees: HashMap<u32, u32>,
    constants: HashMap<u32, u32>,
    triples: HashMap<u32, [u32; 3]>,
    /// The constant that is decorated as Vulkan's `WorkgroupSize`.
    block_override: Option<u32>,
    /// The variables in local memory, each with its pointer type.
    shared: HashMap<u32, u32>,
    /// The function that is being read, and where it began.
    open: Option<(u32, usize)>,
}

impl<'a> Tables<'a> {
    /// `None` when it lacks an operand, or names a type that has no known size.
    fn add(&mut self, each: Instruction<'a>) -> Option<()> {
        let op = each.op?;
        let first = each.word(0);
        let second = each.word(1);
        let triple = |from| Some([each.word(from)?, each.word(from + 1)?, each.word(from + 2)?]);
        let layout = |id: Option<u32>| self.layouts.get(&id?).copied();
        let layout = match op {
            Op::TypeBool => Layout::scalar(8),
            Op::TypeInt | Op::TypeFloat => Layout::scalar(second?.into()),
            Op::TypeVector => layout(second)?.vector(each.word(2)?.into()),
            Op::TypeMatrix => layout(second)?.array(each.word(2)?.into()),
            Op::TypeArray => layout(second)?.array((*self.constants.get(&each.word(2)?)?).into()),
            Op::TypeStruct => Layout::structure(
                each.words(1).map(Some).map(layout),
                self.packed.contains(&first?),
            ),
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                Some(Layout::POINTER)
            }
            _ => None,
        };
        self.layouts.extend(first.zip(layout));
        match op {
            Op::Capability => self.capabilities.push(first?),
            Op::EntryPoint
                if [
                    ExecutionModel::Kernel as u32,
                    ExecutionModel::GLCompute as u32,
                ]
                .contains(&first?) =>
            {
                self.entries.push(each);
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let function = self.functions.entry(first?).or_default();
                match ExecutionMode::from_u32(second?)? {
                    ExecutionMode::LocalSize => function.required_block = triple(2),
                    ExecutionMode::LocalSizeId => function.block_constants = triple(2),
                    ExecutionMode::MaxWorkgroupSizeINTEL => function.largest_block = triple(2),
                    ExecutionMode::SubgroupSize => function.subgroup = each.word(2),
                    _ => {}
                }
            }
            Op::Name => drop(self.names.insert(first?, each.text(1))),
            Op::Decorate => match (Decoration::from_u32(second?)?, each.word(2)) {
                (Decoration::CPacked, _) => drop(self.packed.insert(first?)),
                (Decoration::FuncParamAttr, Some(kind))
                    if kind == FunctionParameterAttribute::ByVal as u32 =>
                {
                    self.by_value.insert(first?);
                }
                (Decoration::BuiltIn, Some(kind)) if kind == BuiltIn::WorkgroupSize as u32 => {
                    self.block_override = first
                }
                _ => {}
            },
            Op::TypePointer => drop(self.pointees.insert(first?, each.word(2)?)),
            Op::Constant if each.word(3).is_none_or(|high| high == 0) => {
                self.constants.insert(second?, each.word(2)?);
            }
            Op::ConstantComposite if second == self.block_override => {
                self.triples.insert(second?, triple(2)?);
            }
            Op::Variable | Op::UntypedVariableKHR
                if each.word(2)? == StorageClass::Workgroup as u32 =>
            {
                self.shared.insert(second?, first?);
            }
            Op::Function => self.open = Some((second?, each.place.0)),
            Op::FunctionParameter => self
                .functions
                .get_mut(&self.open?.0)?
                .parameters
                .push((first?, second?)),
            Op::FunctionEnd => {
                let (id, start) = self.open.take()?;
                self.functions.get_mut(&id)?.bytes = each.place.1 - start;
            }
            _ => {}
        }
        if op == Op::EntryPoint {
            self.functions.entry(second?).or_default();
        }
        Some(())
    }

    fn pointee_size(&self, pointer: u32) -> Option<u32> {
        Some(self.layouts.get(self.pointees.get(&pointer)?)?.size)
    }

    /// From version 1.4 on, an entry point lists every variable that it uses.
    fn shared_bytes(
        &self,
        entry: &Instruction,
        lists_all: bool,
    ) -> std::result::Result<u32, &'static str> {
        let interface = entry.words(2 + entry.text(2).len() / 4 + 1);
        let pointers: Vec<_> = match lists_all {
            true => interface.filter_map(|id| self.shared.get(&id)).collect(),
            false if self.entries.len() > 1 && !self.shared.is_empty() => {
                return Err("SPIR-V before 1.4 does not say which kernel uses which local memory");
            }
            false => self.shared.values().collect(),
        };
        let sum = pointers.into_iter().try_fold(0u32, |sum, &pointer| {
            sum.checked_add(self.pointee_size(pointer)?)
        });
        sum.ok_or("the size of its local memory is not fixed in the module")
    }

    fn kernel(
        &self,
        entry: &Instruction,
        function: &Function,
        lists_all: bool,
        hash: Option<u64>,
        context: &ReadContext,
    ) -> Kernel {
        let detail = Detail::Portable(PortableKernel {
            hash,
            bytes: function.bytes.try_into().unwrap_or(u32::MAX),
        });
        let mut kernel = Kernel::new(context.names.intern(entry.text(2)), detail);
        let constants = |ids: [u32; 3]| {
            let [x, y, z] = ids.map(|id| self.constants.get(&id).copied());
            Some([x?, y?, z?])
        };
        let overridden = self
            .block_override
            .filter(|_| entry.word(0) == Some(ExecutionModel::GLCompute as u32));
        kernel.required_block = match overridden {
            Some(id) => self.triples.get(&id).copied().and_then(constants),
            None => function
                .required_block
                .or(function.block_constants.and_then(constants)),
        };
        if kernel.required_block.is_none()
            && (overridden.is_some() || function.block_constants.is_some())
        {
            kernel.notes.push(Note {
                text: "its block size is a specialisation constant".into(),
                partial: false,
            });
        }
        kernel.max_threads = kernel
            .required_block
            .or(function.largest_block)
            .and_then(threads);
        kernel.wavefront_size = function.subgroup;
        let note = |why: &'static str| {
            kernel.notes.push(Note {
                text: why.into(),
                partial: false,
            })
        };
        kernel.shared_bytes = self.shared_bytes(entry, lists_all).map_err(note).ok();
        let param = |&(kind, id): &(u32, u32)| Param {
            name: self.names.get(&id).map(|name| lossy(name).into()),
            size: if self.by_value.contains(&id) {
                self.pointee_size(kind)
            } else {
                self.layouts.get(&kind).map(|own| own.size)
            },
            ..Param::default()
        };
        kernel.params =
            Some(context.intern_params(&function.parameters.iter().map(param).collect::<Vec<_>>()));
        if function.bytes == 0 {
            kernel.params = None;
            kernel.lacks("its function is missing");
        }
        kernel
    }
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    let mut header = Reader::new(bytes);
    let [_, minor, major, _] = header.at(4).array("SPIR-V version")?;
    let generator = header.at(8).u32("SPIR-V generator")?;
    header.take(HEADER as u64, "SPIR-V header")?;
    module.format_version = Some(format!("{major}.{minor}"));
    let mut tables = Tables::default();
    let outcome = instructions(bytes)
        .try_for_each(|instruction| instruction.map(|each| tables.add(each)).map(drop));

    let name = |&number: &u32| {
        Capability::from_u32(number).map_or(number.to_string(), |known| format!("{known:?}"))
    };
    module.capabilities = Some(tables.capabilities.iter().map(name).collect());
    module.implied_target = Some(Target::plain(
        match tables.capabilities.contains(&(Capability::Kernel as u32)) {
            true if generator & 0xffff == AMD_GENERATOR => amd::SPIRV,
            true => intel::SPIRV,
            false => "vulkan",
        },
    ));
    // A kernel's own words name the module's types and functions by number, so only the whole tells a change.
    let hash = context.code_hash(bytes);
    let budget = Budget::for_input(bytes.len());
    for entry in &tables.entries {
        let Some(function) = entry.word(1).and_then(|id| tables.functions.get(&id)) else {
            continue;
        };
        let names = function
            .parameters
            .iter()
            .map(|(_, id)| tables.names.get(id).map_or(0, |name| name.len()) + 64);
        budget.spend(names.sum(), "the SPIR-V entry points")?;
        module.add(tables.kernel(entry, function, (major, minor) >= (1, 4), hash, context));
    }
    outcome
}
