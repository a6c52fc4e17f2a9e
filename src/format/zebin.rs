//! Intel's machine code: an ELF file whose `.ze_info` describes the kernels in YAML.

use foldhash::HashMap;
use serde::Deserialize;

use super::ReadContext;
use super::elf::{Elf, Symbol};
use super::model::{Detail, Kernel, Module, Note, Param, Status, threads};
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
    kernels_misc_info: Vec<Signature>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelInfo {
    name: String,
    execution_env: Environment,
    payload_arguments: Vec<Payload>,
    per_thread_memory_buffers: Vec<Buffer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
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
struct Signature {
    name: String,
    args_info: Vec<Argument>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Argument {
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
    let section = |name| elf.sections().find(|section| section.is_named(name));
    module.options = section(".misc.buildOptions")
        .and_then(|options| elf.data(options).ok())
        .map(|text| lossy(until_nul(text)));
    module.fallback = section(".spv").map(|_| Target::plain(intel::SPIRV));
    if let Err(error) =
        section(".note.intelgt.compat").map_or(Ok(()), |notes| add_target(elf.data(notes)?, module))
    {
        module.report(Status::Malformed, error);
    }
    let mut code = HashMap::default();
    let symbols = elf
        .symbols()
        .map_err(|error| module.report(Status::Malformed, error))
        .unwrap_or_default();
    for symbol in symbols
        .into_iter()
        .filter(|symbol| symbol.kind == Symbol::FUNCTION)
    {
        code.insert(elf.symbol_name(&symbol)?, symbol);
    }
    let Some(text) = section(".ze_info") else {
        return Ok(());
    };
    let info = elf.data(text).and_then(parse).inspect_err(|_| {
        // The sections still name the kernels.
        let names = elf
            .sections()
            .filter_map(|section| elf.charge(until_nul(section.after_prefix(".text.")?)).ok());
        for name in names.filter(|name| *name != NO_KERNEL.as_bytes()) {
            let mut kernel = Kernel::new(
                context.names.intern(name),
                Detail::Zebin(ZebinKernel::default()),
            );
            kernel.code_bytes = code
                .get(name)
                .and_then(|symbol| symbol.size.try_into().ok());
            kernel.lacks("its .ze_info cannot be read");
            module.kernels.push(kernel);
        }
    })?;

    let states_spills = Version::parse(&info.version) >= Some(STATES_SPILLS);
    let mut signatures: HashMap<_, _> = info
        .kernels_misc_info
        .iter()
        .map(|each| (&each.name, &each.args_info))
        .collect();
    for described in info
        .kernels
        .iter()
        .filter(|kernel| kernel.name != NO_KERNEL)
    {
        let mut kernel = described.kernel(states_spills, context);
        kernel.params = signatures
            .remove(&described.name)
            .map(|arguments| context.intern_params(&described.params(arguments)));
        match code
            .get(described.name.as_bytes())
            .map(|symbol| elf.symbol_data(symbol, symbol.size, "code"))
        {
            Some(Ok(code)) => {
                (kernel.code_bytes, kernel.code_hash) =
                    (code.len().try_into().ok(), context.code_hash(code))
            }
            Some(Err(error)) => module.report(Status::Malformed, error),
            None => kernel.lacks("its code is missing"),
        }
        module.add(kernel);
    }
    module.format_version = Some(info.version).filter(|version| !version.is_empty());
    Ok(())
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
        let value = Reader::new(notes.take(
            u64::from(size).next_multiple_of(4).min(notes.left()),
            "note",
        )?)
        .u32("note");
        match (kind, value) {
            (NOTE_FAMILY, Ok(family)) => module.implied_target = intel::family_target(family),
            (NOTE_IP_VERSION, Ok(version @ 1..)) => {
                let target = intel::target(&format!(
                    "{}.{}.{}",
                    version >> 22,
                    version >> 14 & 0xff,
                    version & 0x3f
                ));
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
        kernel.stack_bytes = kernel.wavefront_size.map(u64::from).and_then(|lanes| {
            let buffer =
                |each: &Buffer| u64::from(each.size) * if each.is_simt_thread { lanes } else { 1 };
            let buffers = self
                .per_thread_memory_buffers
                .iter()
                .map(buffer)
                .fold(0, u64::saturating_add);
            let bytes = if states_spills {
                u64::from(own.private_size) + u64::from(own.spill_size)
            } else {
                buffers
            };
            bytes.div_ceil(lanes).try_into().ok()
        });
        kernel.param_bytes = Some(
            self.payload_arguments
                .iter()
                .map(|each| each.offset.saturating_add(each.size))
                .max()
                .unwrap_or(0),
        );
        let notes = [
            (
                !states_spills,
                "its .ze_info is older than 1.39, and does not tell spills from private arrays",
            ),
            (
                own.has_stack_calls && own.spill_size > 0,
                "it makes calls, so its spill size is a reserve and no measure",
            ),
        ];
        kernel.notes.extend(
            notes
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, text)| Note {
                    text: text.into(),
                    partial: false,
                }),
        );
        kernel
    }

    /// The compiler reorders, splits and drops them, so each has the lowest offset of its parts.
    fn params<'a>(&self, arguments: &'a [Argument]) -> Vec<Param<'a>> {
        let mut offsets = HashMap::<u32, u32>::default();
        let is_value = |part: &&Payload| {
            part.size > 0
                && ["arg_bypointer", "arg_byvalue", "buffer_address"].contains(&&*part.arg_type)
        };
        for (index, offset) in self
            .payload_arguments
            .iter()
            .filter(is_value)
            .filter_map(|part| Some((part.arg_index?, part.offset)))
        {
            offsets
                .entry(index)
                .and_modify(|lowest| *lowest = offset.min(*lowest))
                .or_insert(offset);
        }
        let param = |argument: &'a Argument| {
            let (name, size) = argument
                .type_name
                .rsplit_once(';')
                .unwrap_or((&argument.type_name, ""));
            Param {
                name: argument
                    .name
                    .as_deref()
                    .filter(|name| !name.is_empty())
                    .map(Into::into),
                stated_type: Some(name.into()).filter(|_| !name.is_empty()),
                offset: offsets.get(&argument.index).copied(),
                size: size.parse().ok(),
                ..Param::default()
            }
        };
        arguments.iter().map(param).collect()
    }
}
