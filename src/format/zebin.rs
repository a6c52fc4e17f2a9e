//! Intel's machine code: an ELF file whose `.ze_info` describes the kernels in YAML.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;

use super::ReadContext;
use super::elf::{Elf, Symbol};
use super::model::{Detail, Kernel, Module, Param, Status, threads};
use super::reader::{Error, Reader, Result, lossy, until_nul};
use crate::arch::nvidia::driver::Version;
use crate::arch::{Target, intel};

const NOTE_FAMILY: u32 = 1;
const NOTE_IP_VERSION: u32 = 6;
/// The first `.ze_info` that tells spills from private arrays.
const STATES_SPILLS: Version = Version(1, 39);
/// It only carries the addresses of functions.
const NO_KERNEL: &str = "Intel_Symbol_Table_Void_Program";

/// What only Intel's kernels have.
#[derive(Debug, Default)]
pub(crate) struct ZebinKernel {
    pub barriers: u32,
    /// Per hardware thread.
    pub spill_bytes: Option<u32>,
    /// Resident hardware threads per vector engine.
    pub resident_threads: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    version: String,
    kernels: Vec<KernelInfo>,
    kernels_misc_info: Vec<MiscInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelInfo {
    name: String,
    execution_env: ExecutionEnv,
    payload_arguments: Vec<Payload>,
    per_thread_memory_buffers: Vec<Buffer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExecutionEnv {
    grf_count: Option<u32>,
    simd_size: Option<u32>,
    slm_size: u32,
    barrier_count: u32,
    required_work_group_size: Option<[u32; 3]>,
    spill_size: u32,
    private_size: u32,
    eu_thread_count: Option<u32>,
    has_stack_calls: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    arg_type: String,
    offset: u32,
    size: u32,
    arg_index: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Buffer {
    size: u32,
    is_simt_thread: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MiscInfo {
    name: String,
    args_info: Vec<ArgumentInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ArgumentInfo {
    index: u32,
    name: Option<String>,
    /// As in `float*;8`.
    type_name: String,
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    let elf = Elf::parse(bytes)?;
    if let Some(damage) = elf.damage {
        return Err(damage);
    }
    describe(&elf, module);
    let functions = functions(&elf, module)?;
    let Some(text) = elf.section_named(".ze_info") else {
        return Ok(());
    };
    let info = match elf.data(text).and_then(parse) {
        Ok(info) => info,
        Err(error) => {
            add_undescribed(&elf, &functions, context, module);
            return Err(error);
        }
    };
    add_kernels(&info, &elf, &functions, context, module);
    if !info.version.is_empty() {
        module.format_version = Some(info.version);
    }
    Ok(())
}

/// Adds what the sections say of the module as a whole.
fn describe(elf: &Elf, module: &mut Module) {
    if let Some(options) = elf.section_named(".misc.buildOptions")
        && let Ok(text) = elf.data(options)
    {
        module.options = Some(lossy(until_nul(text)));
    }
    if elf.section_named(".spv").is_some() {
        module.fallback = Some(Target::plain(intel::SPIRV));
    }
    if let Some(notes) = elf.section_named(".note.intelgt.compat") {
        let outcome = elf.data(notes).and_then(|notes| add_target(notes, module));
        if let Err(error) = outcome {
            module.report(Status::Malformed, error);
        }
    }
}

/// By name.
type Functions<'a> = HashMap<&'a [u8], Symbol<'a>>;

fn functions<'a>(elf: &Elf<'a>, module: &mut Module) -> Result<Functions<'a>> {
    let symbols = match elf.symbols() {
        Ok(symbols) => symbols,
        Err(error) => {
            module.report(Status::Malformed, error);
            Vec::new()
        }
    };
    let mut functions = HashMap::default();
    for symbol in symbols {
        if symbol.kind == Symbol::FUNCTION {
            functions.insert(elf.symbol_name(&symbol)?, symbol);
        }
    }
    Ok(functions)
}

fn add_kernels(
    info: &Info,
    elf: &Elf,
    functions: &Functions,
    context: &ReadContext,
    module: &mut Module,
) {
    let states_spills = Version::parse(&info.version) >= Some(STATES_SPILLS);
    let mut signatures = HashMap::default();
    for each in &info.kernels_misc_info {
        signatures.insert(&each.name, &each.args_info);
    }
    for described in &info.kernels {
        if described.name == NO_KERNEL {
            continue;
        }
        let mut kernel = described.kernel(states_spills, context);
        if let Some(arguments) = signatures.remove(&described.name) {
            kernel.params = Some(context.intern_params(&described.params(arguments)));
        }
        let symbol = functions.get(described.name.as_bytes());
        match symbol.map(|symbol| elf.symbol_data(symbol, symbol.size, "code")) {
            Some(Ok(code)) => {
                kernel.code_bytes = code.len().try_into().ok();
                kernel.code_hash = context.code_hash(code);
            }
            Some(Err(error)) => module.report(Status::Malformed, error),
            None => kernel.lacks("its code is missing"),
        }
        module.add(kernel);
    }
}

/// Without `.ze_info`, the sections still name the kernels.
fn add_undescribed(elf: &Elf, functions: &Functions, context: &ReadContext, module: &mut Module) {
    for section in elf.sections() {
        let Some(rest) = section.after_prefix(".text.") else {
            continue;
        };
        let Ok(name) = elf.charge(until_nul(rest)) else {
            continue;
        };
        if name == NO_KERNEL.as_bytes() {
            continue;
        }
        let detail = Detail::Zebin(ZebinKernel::default());
        let mut kernel = Kernel::new(context.names.intern(name), detail);
        kernel.code_bytes = functions
            .get(name)
            .and_then(|symbol| symbol.size.try_into().ok());
        kernel.lacks("its .ze_info cannot be read");
        module.kernels.push(kernel);
    }
}

fn parse(text: &[u8]) -> Result<Info> {
    // No compiler writes aliases, and each would be a copy.
    let most = text.len() + 16;
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: most, max_events: 2 * most, max_total_scalar_bytes: most, max_aliases: 0 },
    };
    serde_saphyr::from_str_with_options(&lossy(until_nul(text)), options)
        .map_err(Error::about(".ze_info"))
}

fn add_target(notes: &[u8], module: &mut Module) -> Result<()> {
    let mut notes = Reader::new(notes);
    while notes.left() >= 12 {
        let owner = notes.u32("note owner")?;
        let size = notes.u32("note size")?;
        let kind = notes.u32("note type")?;
        notes.take(u64::from(owner).next_multiple_of(4), "note owner")?;
        let padded_size = u64::from(size).next_multiple_of(4).min(notes.left());
        let value = Reader::new(notes.take(padded_size, "note")?).u32("note");
        match (kind, value) {
            (NOTE_FAMILY, Ok(family)) => module.implied_target = intel::family_target(family),
            (NOTE_IP_VERSION, Ok(version @ 1..)) => {
                let major = version >> 22;
                let minor = version >> 14 & 0xff;
                let revision = version & 0x3f;
                let target = intel::target(&format!("{major}.{minor}.{revision}"));
                module.claim("compatibility note", target.clone(), true);
                module.payload_target = Some(target);
            }
            _ => {}
        }
    }
    Ok(())
}

impl KernelInfo {
    fn kernel(&self, states_spills: bool, context: &ReadContext) -> Kernel {
        let own = &self.execution_env;
        let facts = ZebinKernel {
            barriers: own.barrier_count,
            spill_bytes: states_spills.then_some(own.spill_size),
            resident_threads: own.eu_thread_count,
        };
        let mut kernel = Kernel::new(
            context.names.intern(self.name.as_bytes()),
            Detail::Zebin(facts),
        );
        kernel.registers = own.grf_count;
        kernel.wavefront_size = own.simd_size.filter(|&lanes| lanes > 0);
        kernel.shared_bytes = Some(own.slm_size);
        kernel.required_block = own.required_work_group_size;
        kernel.max_threads = kernel.required_block.and_then(threads);
        if let Some(lanes) = kernel.wavefront_size {
            kernel.stack_bytes = self.stack_bytes(lanes.into(), states_spills);
        }
        let ends = self
            .payload_arguments
            .iter()
            .map(|each| each.offset.saturating_add(each.size));
        kernel.param_bytes = Some(ends.max().unwrap_or(0));
        if !states_spills {
            kernel.remark(
                "its .ze_info is older than 1.39, and does not tell spills from private arrays",
            );
        }
        if own.has_stack_calls && own.spill_size > 0 {
            kernel.remark("it makes calls, so its spill size is a reserve and no measure");
        }
        kernel
    }

    /// For one lane of a hardware thread.
    fn stack_bytes(&self, lanes: u64, states_spills: bool) -> Option<u32> {
        let own = &self.execution_env;
        let per_thread = if states_spills {
            u64::from(own.private_size) + u64::from(own.spill_size)
        } else {
            self.buffer_bytes(lanes)
        };
        per_thread.div_ceil(lanes).try_into().ok()
    }

    fn buffer_bytes(&self, lanes: u64) -> u64 {
        let mut bytes = 0u64;
        for buffer in &self.per_thread_memory_buffers {
            let copies = if buffer.is_simt_thread { lanes } else { 1 };
            bytes = bytes.saturating_add(u64::from(buffer.size) * copies);
        }
        bytes
    }

    /// The compiler reorders, splits and drops them, so each has the lowest offset of its parts.
    fn params<'a>(&self, arguments: &'a [ArgumentInfo]) -> Vec<Param<'a>> {
        let mut offsets = HashMap::<u32, u32>::default();
        for part in &self.payload_arguments {
            if part.is_value()
                && let Some(index) = part.arg_index
            {
                let lowest = offsets.entry(index).or_insert(part.offset);
                *lowest = part.offset.min(*lowest);
            }
        }
        arguments
            .iter()
            .map(|argument| argument.param(offsets.get(&argument.index).copied()))
            .collect()
    }
}

impl Payload {
    fn is_value(&self) -> bool {
        self.size > 0
            && matches!(
                self.arg_type.as_str(),
                "arg_bypointer" | "arg_byvalue" | "buffer_address"
            )
    }
}

impl ArgumentInfo {
    fn param(&self, offset: Option<u32>) -> Param<'_> {
        let name = self.name.as_deref().unwrap_or_default();
        let (stated_type, size) = self
            .type_name
            .rsplit_once(';')
            .unwrap_or((&self.type_name, ""));
        Param {
            name: unless_empty(name),
            stated_type: unless_empty(stated_type),
            offset,
            size: size.parse().ok(),
            ..Param::default()
        }
    }
}

fn unless_empty(text: &str) -> Option<Cow<'_, str>> {
    if text.is_empty() {
        None
    } else {
        Some(text.into())
    }
}
