//! NVIDIA cubins, of both ABI generations.

mod attributes;
mod header;

use foldhash::HashMap;

use super::ReadContext;
use super::elf::{self, Elf, Section, Symbol};
use super::model::{CodePlace, Detail, Kernel, Module, Note, Param, Status, Tuning, threads};
use super::reader::{Error, Reader, Result, lossy};
use crate::arch::nvidia::RESERVED_SHARED;
use attributes::{Attribute, Id};
use header::Header;

/// The bit of `st_other` that marks a function as a kernel.
const ENTRY: u8 = 0x10;
/// The first toolkit that records spills.
const RECORDS_SPILLS: u32 = 128;

/// `-lineinfo` and `-G` add one such section for each PTX module.
const KEPT_PTX: &str = ".nv_debug_ptx_txt";

/// What only a cubin's kernels have.
#[derive(Debug, Default)]
pub(crate) struct CubinKernel {
    pub spill_instructions: Option<u32>,
    pub barriers: u32,
    /// The part of the shared memory that is the system's.
    pub reserved_shared: u32,
    pub local_bytes: Option<u32>,
    /// Pairs of bank and size, for the banks that are the kernel's own.
    pub constant_banks: Box<[(u32, u32)]>,
    /// Few kernels have any.
    pub tuning: Option<Box<Tuning>>,
}

/// The sections that name one kernel's code in `sh_info`.
#[derive(Default)]
struct Owned<'a> {
    info: Option<Section<'a>>,
    shared: u64,
    local: Option<u64>,
    banks: Vec<(u32, u32)>,
}

/// What `.nv.info` says of one function.
#[derive(Clone, Copy, Default)]
struct Totals {
    registers: Option<u32>,
    stack: Option<u32>,
}

struct Cubin<'a> {
    elf: Elf<'a>,
    header: Header,
    owned: HashMap<usize, Owned<'a>>,
    totals: HashMap<usize, Totals>,
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    if elf::is_32_bit(bytes) {
        module.report(Status::Unsupported, "32-bit cubins are not read");
        return Ok(());
    }
    let cubin = Cubin::index(bytes, module)?;
    for symbol in cubin
        .elf
        .symbols()?
        .iter()
        .filter(|symbol| is_kernel(symbol))
    {
        let mut kernel = Kernel::new(
            context.names.intern(cubin.elf.symbol_name(symbol)?),
            Detail::Ir(None),
        );
        let mut facts = CubinKernel::default();
        if let Err(error) = cubin.describe(symbol, context, &mut kernel, &mut facts) {
            kernel.lacks(error.to_string());
            module.report(Status::Malformed, error);
        }
        module.add(Kernel {
            detail: Detail::Cubin(facts),
            ..kernel
        });
    }
    Ok(())
}

fn is_kernel(symbol: &Symbol) -> bool {
    symbol.kind == Symbol::FUNCTION && symbol.other & ENTRY != 0
}

/// The PTX modules that a cubin keeps, in which a NUL ends each line.
pub(crate) fn kept_ptx(bytes: &[u8]) -> Result<Vec<String>> {
    let elf = Elf::parse(bytes)?;
    let sections = elf
        .sections()
        .filter(|section| section.after_prefix(KEPT_PTX).is_some());
    sections
        .map(|section| Ok(lossy(elf.data(section)?).replace('\0', "\n")))
        .collect()
}

/// What the compiler says of the instructions.
#[derive(Default)]
pub(super) struct Stated {
    /// The section and offset of each spill or refill.
    pub spills: Vec<(usize, u32)>,
    /// The symbols of a caller and its callee.
    pub calls: Vec<(u32, u32)>,
}

impl Stated {
    pub fn read(elf: &Elf) -> Result<Self> {
        let numbers =
            |mut reader: Reader| std::iter::from_fn(|| reader.u32("").ok()).collect::<Vec<_>>();
        let mut stated = Self::default();
        for section in elf.sections() {
            if section.is_named(".nv.callgraph") {
                let numbers = numbers(Reader::new(elf.data(section)?));
                stated.calls.extend(
                    numbers
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[caller, callee]| (caller, callee)),
                );
            } else if section.after_prefix(".nv.info.").is_some() {
                let code = section.info() as usize;
                let owner = elf.section(code).map_or(0, |code| code.info() & 0xff_ffff);
                for attribute in attributes::of(elf.data(section)?).flatten() {
                    match attribute.id {
                        Id::ANNOTATIONS => stated
                            .spills
                            .extend(spills(attribute).map(|offset| (code, offset))),
                        Id::EXTERNS => stated.calls.extend(
                            numbers(attribute.payload())
                                .iter()
                                .map(|&callee| (owner, callee)),
                        ),
                        _ => {}
                    }
                }
            }
        }
        Ok(stated)
    }
}

fn spills(annotations: Attribute) -> impl Iterator<Item = u32> {
    const SPILL: u32 = 1;
    let mut pairs = annotations.payload();
    let pairs = std::iter::from_fn(move || Some((pairs.u32("").ok()?, pairs.u32("").ok()?)));
    pairs
        .filter(|&(kind, _)| kind == SPILL)
        .map(|(_, offset)| offset)
}

impl<'a> Cubin<'a> {
    /// One pass over the sections, since a cubin can have a hundred thousand.
    fn index(bytes: &'a [u8], module: &mut Module) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let header = Header::read(&elf, module);
        if let Some(damage) = elf.damage {
            return Err(damage);
        }
        let mut owned = HashMap::<usize, Owned>::default();
        let mut totals = HashMap::<usize, Totals>::default();
        for section in elf.sections() {
            let code = section.info() as usize;
            if section.is_named(".nv.info") {
                let outcome = elf
                    .data(section)
                    .and_then(|data| add_totals(data, &mut totals));
                outcome.unwrap_or_else(|error| {
                    module.report(Status::Malformed, format_args!(".nv.info: {error}"))
                });
            } else if section.after_prefix(".nv.info.").is_some() {
                owned.entry(code).or_default().info = Some(section);
            } else if section.after_prefix(".nv.shared.").is_some() {
                owned.entry(code).or_default().shared = section.size();
            } else if section.after_prefix(".nv.local.").is_some() {
                owned.entry(code).or_default().local = Some(section.size());
            } else if section.is_named(".debug_line") {
                module.has_lines = section.size() > 0;
            } else if section.after_prefix(KEPT_PTX).is_some() {
                module.keeps_ptx |= section.size() > 0;
            } else if let Some(rest) = section.after_prefix(".nv.constant") {
                let bank = rest
                    .iter()
                    .take(2)
                    .take_while(|byte| byte.is_ascii_digit())
                    .fold(0, |bank, digit| bank * 10 + u32::from(digit - b'0'));
                let banks = &mut owned.entry(code).or_default().banks;
                banks.extend(
                    section
                        .size()
                        .try_into()
                        .ok()
                        .filter(|_| banks.len() < 32)
                        .map(|size| (bank, size)),
                );
            }
        }
        Ok(Self {
            elf,
            header,
            owned,
            totals,
        })
    }

    fn describe(
        &self,
        symbol: &Symbol,
        context: &ReadContext,
        kernel: &mut Kernel,
        facts: &mut CubinKernel,
    ) -> Result<()> {
        let code = self
            .elf
            .section(symbol.section)
            .ok_or_else(|| Error::Other(format!("symbol {} has no section", symbol.index)))?;
        let totals = self.totals.get(&symbol.index).copied().unwrap_or_default();
        let nothing = Owned::default();
        let owned = self.owned.get(&code.index).unwrap_or(&nothing);

        kernel.wavefront_size = Some(32);
        // Hand-assembled kernels have no attribute, and the section's field is 0 from sm_90 on.
        kernel.registers = totals
            .registers
            .or(Some(code.info() >> 24).filter(|&count| count > 0));
        kernel.stack_bytes = totals.stack.filter(|&bytes| bytes != u32::MAX);
        if kernel.stack_bytes.is_none() {
            let text = if totals.stack.is_some() {
                "its stack has no static bound"
            } else {
                "its stack size is not stated"
            };
            kernel.notes.push(Note {
                text: text.into(),
                partial: false,
            });
        }
        kernel.shared_bytes = owned.shared.try_into().ok();
        if self.header.sm.number >= 90
            && !self.elf.is_relocatable()
            && owned.shared >= RESERVED_SHARED.into()
        {
            facts.reserved_shared = RESERVED_SHARED;
        }
        facts.local_bytes = owned.local.and_then(|bytes| bytes.try_into().ok());
        facts.constant_banks = owned.banks.as_slice().into();
        facts.constant_banks.sort_unstable();
        facts.barriers = if self.header.is_old_abi {
            (code.flags() >> 20 & 0x1f) as u32
        } else {
            0
        };
        facts.spill_instructions = (self.header.toolkit >= Some(RECORDS_SPILLS)
            && totals.registers.is_some())
        .then_some(0);
        kernel.code = Some(CodePlace {
            address: 0,
            symbol: symbol.index as u32,
            section: code.index as u32,
        });
        kernel.code_bytes = code.size().try_into().ok();
        kernel.code_hash = context.code_hash(self.elf.data(code)?);

        match owned.info {
            Some(info) => add_attributes(self.elf.data(info)?, context, kernel, facts)?,
            None => {
                kernel.lacks("it has no .nv.info section, so its parameters and bounds are unknown")
            }
        }
        Ok(())
    }
}

fn add_totals(data: &[u8], totals: &mut HashMap<usize, Totals>) -> Result<()> {
    for attribute in attributes::of(data) {
        let attribute = attribute?;
        if matches!(attribute.id, Id::REGISTERS | Id::STACK) {
            let mut payload = attribute.payload();
            let totals = totals
                .entry(payload.u32("attribute's symbol")? as usize)
                .or_default();
            let total = if attribute.id == Id::REGISTERS {
                &mut totals.registers
            } else {
                &mut totals.stack
            };
            *total = Some(payload.u32("attribute's value")?);
        }
    }
    Ok(())
}

fn add_attributes(
    data: &[u8],
    context: &ReadContext,
    kernel: &mut Kernel,
    facts: &mut CubinKernel,
) -> Result<()> {
    let extents = |mut payload: Reader| {
        Ok::<_, Error>([
            payload.u32("x extent")?,
            payload.u32("y extent")?,
            payload.u32("z extent")?,
        ])
    };
    let mut params = Vec::with_capacity(32);
    let mut param_bytes = 0;
    let mut tuning = Tuning::default();
    for attribute in attributes::of(data) {
        let attribute = attribute?;
        let mut payload = attribute.payload();
        match attribute.id {
            Id::PARAM_BYTES => param_bytes = attribute.value,
            Id::PARAM | Id::LARGE_PARAM => {
                payload.u32("parameter index")?;
                let ordinal = payload.u16("parameter ordinal")?;
                let offset = payload.u16("parameter offset")?;
                let word = payload.u32("parameter size")?;
                let size = if attribute.id == Id::PARAM {
                    word >> 18
                } else {
                    word & 0xffff
                };
                params.push((ordinal, offset, size));
            }
            Id::MAX_THREADS => kernel.max_threads = threads(extents(payload)?),
            Id::REQUIRED_THREADS => kernel.required_block = Some(extents(payload)?),
            Id::REGISTER_CAP => {
                tuning.register_cap = Some(attribute.value).filter(|&cap| cap < 255)
            }
            Id::CLUSTER => tuning.cluster = Some(extents(payload)?),
            Id::MAX_CLUSTER_BLOCKS => {
                tuning.max_cluster_blocks = Some(payload.u32("blocks per cluster")?)
            }
            Id::EXPLICIT_CLUSTER => tuning.explicit_cluster = true,
            Id::GRID_COUNTS_CLUSTERS => tuning.grid_counts_clusters = true,
            Id::BARRIERS => facts.barriers = attribute.value,
            Id::ANNOTATIONS => {
                *facts.spill_instructions.get_or_insert(0) += spills(attribute).count() as u32
            }
            _ => {}
        }
    }
    params.sort_unstable();
    let param = |(_, offset, size): (u16, u16, u32)| Param {
        offset: Some(offset.into()),
        size: Some(size),
        ..Param::default()
    };
    kernel.params = Some(context.intern_params(&params.into_iter().map(param).collect::<Vec<_>>()));
    kernel.param_bytes = Some(param_bytes);
    kernel.max_threads = kernel
        .max_threads
        .or(kernel.required_block.and_then(threads));
    facts.tuning = tuning.if_any();
    Ok(())
}
