//! NVIDIA cubins, of both ABI generations.

mod attributes;
mod header;
mod stated;

use foldhash::HashMap;

use super::ReadContext;
use super::elf::{self, Elf, Section, Symbol};
use super::model::{CodePlace, Detail, Kernel, Module, Param, Status, Tuning, threads};
use super::reader::{Error, Reader, Result, lossy};
use crate::arch::nvidia::RESERVED_SHARED;
use attributes::{Attribute, Id};
use header::CubinHeader;

pub(super) use stated::Stated;

/// The bit of `st_other` that marks a function as a kernel.
const ENTRY: u8 = 0x10;
/// The first toolkit that records spills.
const RECORDS_SPILLS: u32 = 126;

/// `-lineinfo` and `-G` add one such section for each PTX module.
const KEPT_PTX: &str = ".nv_debug_ptx_txt";

const MOST_BANKS: usize = 32;
/// A code section's `sh_info` has the register count from this bit on.
const REGISTERS_AT: u32 = 24;
/// In the old ABI, its `sh_flags` has the barrier count in five bits from this one on.
const BARRIERS_AT: u32 = 20;
const UNBOUNDED_STACK: u32 = u32::MAX;
const NO_REGISTER_CAP: u32 = 255;

/// What only a cubin's kernels have.
#[derive(Debug, Default)]
pub(crate) struct CubinKernel {
    pub spill_instructions: Option<u32>,
    pub barriers: u32,
    /// Its block's share of the multiprocessor's 128 virtual resources. Tensor memory takes them all.
    pub virtual_resources: u8,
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
    header: CubinHeader,
    owned: HashMap<usize, Owned<'a>>,
    totals: HashMap<usize, Totals>,
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    if elf::is_32_bit(bytes) {
        module.report(Status::Unsupported, "32-bit cubins are not read");
        return Ok(());
    }
    let cubin = Cubin::index(bytes, module)?;
    let symbols = cubin.elf.symbols()?;
    module.has_separate_functions = symbols.iter().any(is_separate_function);
    for symbol in symbols.iter().filter(|symbol| is_kernel(symbol)) {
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

/// The private copies of functions lie after their kernel, in its section.
fn is_separate_function(symbol: &Symbol) -> bool {
    symbol.kind == Symbol::FUNCTION && !is_kernel(symbol) && symbol.section > 0 && symbol.value == 0
}

/// The PTX modules that a cubin keeps, in which a NUL ends each line.
pub(crate) fn kept_ptx(bytes: &[u8]) -> Result<Vec<String>> {
    let elf = Elf::parse(bytes)?;
    let mut modules = Vec::new();
    for section in elf.sections() {
        if section.after_prefix(KEPT_PTX).is_some() {
            modules.push(lossy(elf.data(section)?).replace('\0', "\n"));
        }
    }
    Ok(modules)
}

impl<'a> Cubin<'a> {
    /// One pass over the sections, since a cubin can have a hundred thousand.
    fn index(bytes: &'a [u8], module: &mut Module) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let header = CubinHeader::read(&elf, module);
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
                if let Err(error) = outcome {
                    module.report(Status::Malformed, format_args!(".nv.info: {error}"));
                }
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
                let banks = &mut owned.entry(code).or_default().banks;
                if banks.len() < MOST_BANKS
                    && let Ok(size) = section.size().try_into()
                {
                    banks.push((bank_number(rest), size));
                }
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
        kernel.registers = match (totals.registers, code.info() >> REGISTERS_AT) {
            (Some(count), _) | (None, count @ 1..) => Some(count),
            (None, 0) => None,
        };
        match totals.stack {
            Some(UNBOUNDED_STACK) => kernel.remark("its stack has no static bound"),
            Some(bytes) => kernel.stack_bytes = Some(bytes),
            None => kernel.remark("its stack size is not stated"),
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
        if self.header.is_old_abi {
            facts.barriers = (code.flags() >> BARRIERS_AT & 0x1f) as u32;
        }
        if self.header.toolkit >= Some(RECORDS_SPILLS) && totals.registers.is_some() {
            facts.spill_instructions = Some(0);
        }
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

/// From what follows `.nv.constant` in a section's name.
fn bank_number(rest: &[u8]) -> u32 {
    let mut bank = 0;
    for digit in rest.iter().take(2).take_while(|byte| byte.is_ascii_digit()) {
        bank = bank * 10 + u32::from(digit - b'0');
    }
    bank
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

fn extents(mut payload: Reader) -> Result<[u32; 3]> {
    let x = payload.u32("x extent")?;
    let y = payload.u32("y extent")?;
    let z = payload.u32("z extent")?;
    Ok([x, y, z])
}

/// The attributes do not come in the order of the parameters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StatedParam {
    ordinal: u16,
    offset: u16,
    size: u32,
}

impl StatedParam {
    fn parse(attribute: Attribute) -> Result<Self> {
        let mut payload = attribute.payload();
        payload.u32("parameter index")?;
        let ordinal = payload.u16("parameter ordinal")?;
        let offset = payload.u16("parameter offset")?;
        let word = payload.u32("parameter size")?;
        let size = if attribute.id == Id::PARAM {
            word >> 18
        } else {
            word & 0xffff
        };
        Ok(Self {
            ordinal,
            offset,
            size,
        })
    }

    fn param(self) -> Param<'static> {
        Param {
            offset: Some(self.offset.into()),
            size: Some(self.size),
            ..Param::default()
        }
    }
}

fn add_attributes(
    data: &[u8],
    context: &ReadContext,
    kernel: &mut Kernel,
    facts: &mut CubinKernel,
) -> Result<()> {
    let mut params = Vec::with_capacity(32);
    let mut param_bytes = 0;
    let mut tuning = Tuning::default();
    for attribute in attributes::of(data) {
        let attribute = attribute?;
        let mut payload = attribute.payload();
        match attribute.id {
            Id::PARAM_BYTES => param_bytes = attribute.value,
            Id::PARAM | Id::LARGE_PARAM => params.push(StatedParam::parse(attribute)?),
            Id::MAX_THREADS => kernel.max_threads = threads(extents(payload)?),
            Id::REQUIRED_THREADS => kernel.required_block = Some(extents(payload)?),
            Id::REGISTER_CAP => {
                let is_capped = attribute.value < NO_REGISTER_CAP;
                tuning.register_cap = is_capped.then_some(attribute.value);
            }
            Id::CLUSTER => tuning.cluster = Some(extents(payload)?),
            Id::MAX_CLUSTER_BLOCKS => {
                tuning.max_cluster_blocks = Some(payload.u32("blocks per cluster")?)
            }
            Id::EXPLICIT_CLUSTER => tuning.explicit_cluster = true,
            Id::GRID_COUNTS_CLUSTERS => tuning.grid_counts_clusters = true,
            Id::VIRTUAL_RESOURCES => facts.virtual_resources = attribute.value as u8,
            Id::BARRIERS => facts.barriers = attribute.value,
            Id::ANNOTATIONS => {
                *facts.spill_instructions.get_or_insert(0) +=
                    stated::spills(attribute).count() as u32
            }
            _ => {}
        }
    }
    params.sort_unstable();
    let params: Vec<_> = params.into_iter().map(StatedParam::param).collect();
    kernel.params = Some(context.intern_params(&params));
    kernel.param_bytes = Some(param_bytes);
    kernel.max_threads = kernel
        .max_threads
        .or(kernel.required_block.and_then(threads));
    facts.tuning = tuning.if_any();
    Ok(())
}
