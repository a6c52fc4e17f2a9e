//! Every fact, declared once. Filters, sorting, columns, JSON, CSV, the browser and the manual all read this table.

use sha2::{Digest, Sha256};
use strum::{VariantArray, VariantNames};

use super::field::Level::{self, Code, Either, Header, Kernel, Object};
use super::field::Unit::{self, Bytes, Choice, Count, Flag, Target, Text};
use super::field::{Access, Cost, Deriver, Facts, Getter, Spec, Subject};
use super::{Tone, Value};
use crate::arch::occupancy::{Limit, Occupancy};
use crate::format::model::{Kind, Status};
use crate::inventory::{Consistency, Role, Row};
use crate::isa::Depth::{Counts, Flow};
use crate::name::Name;
use crate::text;

const OBJECTS: &[Subject] = &[Subject::Objects];
const KERNELS: &[Subject] = &[Subject::Kernels];
const BOTH: &[Subject] = &[Subject::Objects, Subject::Kernels];
/// For filters, sorting and `--columns` only.
const ON_REQUEST: &[Subject] = &[];

/// `names` are the field's name, its heading and its aliases.
const fn declare(
    names: &'static [&'static str],
    unit: Unit,
    level: Level,
    listed: &'static [Subject],
    help: &'static str,
    source: Access,
) -> Spec {
    Spec {
        name: names[0],
        heading: names[1],
        aliases: names.split_at(2).1,
        help,
        unit,
        level,
        cost: Cost::Nothing,
        tone: Tone::Plain,
        listed,
        source,
    }
}

const fn spec(
    names: &'static [&'static str],
    unit: Unit,
    level: Level,
    listed: &'static [Subject],
    help: &'static str,
    getter: Getter,
) -> Spec {
    declare(names, unit, level, listed, help, Access::Row(getter))
}

/// A field that follows from a kernel's name or from `inputs`, and so is known of saved output too.
const fn derived(
    names: &'static [&'static str],
    unit: Unit,
    level: Level,
    listed: &'static [Subject],
    help: &'static str,
    inputs: &'static [Field],
    derive: Deriver,
) -> Spec {
    declare(
        names,
        unit,
        level,
        listed,
        help,
        Access::Fields(inputs, derive),
    )
}

impl Spec {
    const fn costs(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    /// Anything above 0 is worth a look.
    const fn warns(self) -> Self {
        Self {
            tone: Tone::Warning,
            ..self
        }
    }
}

fn some<'a>(value: impl Into<Value<'a>>) -> Option<Value<'a>> {
    Some(value.into())
}

fn extents([x, y, z]: [u32; 3]) -> String {
    format!("{x}x{y}x{z}")
}

fn unless_empty(text: &str) -> Option<Value<'_>> {
    if text.is_empty() { None } else { some(text) }
}

fn spills<'a>(_: Option<&'a Name>, facts: &dyn Facts) -> Option<Value<'a>> {
    let mut measures = Field::Spills.inputs().iter();
    some(measures.find_map(|&field| facts.get(field).number()))
}

fn occupancy(facts: &dyn Facts) -> Option<Occupancy> {
    match facts.get(Field::Occupancy) {
        Value::Occupancy(occupancy) => Some(occupancy),
        _ => None,
    }
}

fn loop_spills(row: &Row) -> Option<Value<'_>> {
    let code = row.code(Flow)?;
    some(
        code.loop_spills
            .filter(|&count| count > 0 || code.unknown == 0),
    )
}

/// Null where none was found, but not all could be looked at.
fn advice(row: &Row) -> Option<Value<'_>> {
    let rules = row.code(crate::isa::Depth::Advice)?.review.rules()?;
    some(
        rules
            .into_iter()
            .map(|rule| rule.name())
            .collect::<Vec<_>>(),
    )
}

fn unstated_spills(row: &Row) -> Option<Value<'_>> {
    row.kernel()?;
    let spilling = row.spilling();
    if spilling.doubt.is_some() && spilling.unstated == 0 {
        return None;
    }
    some(spilling.unstated)
}

macro_rules! fields {
    ($($field:ident: $spec:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
        pub(crate) enum Field {
            $($field,)*
        }

        /// In the order of [`Field`].
        pub(super) static SPECS: &[Spec] = &[$($spec,)*];
    };
}

fields! {
    Id: spec(&["id", "id"], Text, Header, OBJECTS,
        "The code object's place among the inputs: input, archive members, container, entry",
        |row, _| some(&row.object.label)),
    Object: spec(&["object", "object"], Text, Header, KERNELS,
        "The id of the kernel's code object",
        |row, _| some(&row.object.label)),
    File: spec(&["file", "file", "path"], Text, Header, BOTH,
        "The path, continued inside wheels and archives",
        |row, _| some(&row.object.file().label)),
    RelativePath: spec(&["relative_path", "relative path"], Text, Header, KERNELS,
        "The path below the folder or archive that was named, by which diff pairs files",
        |row, _| unless_empty(row.object.file().relative())),
    Package: spec(&["package", "package"], Text, Header, BOTH,
        "The wheel, conda, Debian or RPM package that the file belongs to",
        |row, _| some(&row.object.file().package.as_ref()?.name)),
    PackageVersion: spec(&["package_version", "package version"], Text, Header, BOTH,
        "That package's version",
        |row, _| some(row.object.file().package.as_ref()?.version.as_ref())),
    Container: spec(&["container", "container"], Text, Header, BOTH,
        "The bundle or fatbin; null for a bare code object",
        |row, _| some(row.object.container.label.as_ref())),
    Section: spec(&["section", "section"], Text, Header, OBJECTS,
        "The section of the host file that holds it",
        |row, _| some(row.object.container.section.as_ref())),
    Role: spec(&["role", "role"], Choice(Role::VARIANTS), Header, BOTH,
        "Loadable by the driver, relocatable (input to a linker), or embedded in data",
        |row, _| some(row.object.role().name())),
    Kind: spec(&["kind", "kind"], Choice(Kind::VARIANTS), Header, BOTH,
        "The payload's format",
        |row, _| some(row.object.kind.name())),
    EntryId: spec(&["entry_id", "entry ID"], Text, Header, OBJECTS,
        "A bundle entry's ID, exactly as stored",
        |row, _| some(row.object.entry_id.as_ref())),
    Processor: spec(&["processor", "processor", "arch"], Target, Object, BOTH,
        "The container's processor, else the payload's",
        |row, _| some(row.object.processor_name())),
    Target: spec(&["target", "target"], Target, Object, BOTH,
        "The processor with its features",
        |row, _| some(row.object.target()?.as_str())),
    DeclaredTarget: spec(&["declared_target", "declared target"], Target, Header, OBJECTS,
        "The target as the container declares it",
        |row, _| some(row.object.declared.as_ref()?.as_stated())),
    PayloadTarget: spec(&["payload_target", "payload target"], Target, Object, OBJECTS,
        "The target by the payload's own header",
        |row, _| some(row.object.module()?.payload_target.as_ref()?.as_stated())),
    NoteTarget: spec(&["note_target", "note target"], Text, Object, OBJECTS,
        "AMD's amdhsa.target, exactly as stored",
        |row, _| some(row.object.module()?.note_target.as_ref())),
    Consistency: spec(&["consistency", "consistency"], Choice(Consistency::VARIANTS), Object, OBJECTS,
        "Whether container, header and note agree on the target",
        |row, _| some(row.object.consistency())),
    CodeObjectVersion: spec(&["code_object_version", "version", "version"], Count, Object, OBJECTS,
        "AMD's code object version, 2 to 6",
        |row, _| some(row.object.module()?.code_object_version)),
    PtxVersion: spec(&["ptx_version", "PTX", "isa"], Text, Object, OBJECTS,
        "The PTX ISA version, which the driver must know to compile it",
        |row, _| some(row.object.module()?.ptx_version.as_ref())),
    FormatVersion: spec(&["format_version", "format"], Text, Object, OBJECTS,
        "The version of a zebin's .ze_info, of SPIR-V, or of Metal's bitcode",
        |row, _| some(row.object.module()?.format_version.as_ref())),
    LanguageVersion: spec(&["language_version", "language"], Text, Object, OBJECTS,
        "The newest version of the Metal language among its functions",
        |row, _| some(row.object.module()?.language_version?.to_string())),
    MinOs: spec(&["min_os", "oldest OS"], Text, Object, OBJECTS,
        "The oldest system that loads a Metal library",
        |row, _| some(row.object.module()?.min_os?.to_string())),
    Capabilities: spec(&["capabilities", "capabilities"], Text, Object, OBJECTS,
        "What SPIR-V needs of a GPU, as in capabilities=Float64",
        |row, _| some(row.object.module()?.capabilities.as_ref()?.iter().map(String::as_str).collect::<Vec<_>>())),
    Compiler: spec(&["compiler", "compiler"], Text, Object, OBJECTS,
        "The producer and its version",
        |row, _| some(row.object.module()?.compiler.as_ref())),
    Options: spec(&["options", "options"], Text, Object, OBJECTS,
        "The options that ptxas or Intel's compiler was, or is to be, run with",
        |row, _| some(row.object.options())),
    SourceName: spec(&["source_name", "source"], Text, Header, OBJECTS,
        "The source file or kpack key that the container names",
        |row, _| some(row.object.source_name.as_ref())),
    Compression: spec(&["compression", "compression"], Choice(&["none", "zlib", "zstd", "lz4", "xz", "bzip2"]), Header, OBJECTS,
        "How it, or its bundle or group, is compressed",
        |row, _| some(row.object.compression.map_or("none", |method| method.name()))),
    Offset: spec(&["offset", "offset"], Count, Header, OBJECTS,
        "Its place in the file; null where it shares a compressed stream",
        |row, _| some(row.object.place()?.start)),
    StoredSize: spec(&["stored_size", "stored", "stored"], Bytes, Header, OBJECTS,
        "Its bytes in the file; null where it shares a compressed stream",
        |row, _| some(row.object.place()?.len())),
    Size: spec(&["size", "size"], Bytes, Object, OBJECTS,
        "Its bytes once decompressed, as extract writes them",
        |row, _| some(row.object.size())),
    Sha256: spec(&["sha256", "sha256"], Text, Object, ON_REQUEST,
        "The SHA-256 of the decompressed bytes (objects --hash)",
        |row, _| some(text::hex(&Sha256::digest(&*row.object.bytes().ok()?)))),
    Kernels: spec(&["kernels", "kernels"], Count, Object, OBJECTS,
        "The kernels in the code object; null when they cannot be listed",
        |row, _| some(row.object.kernel_count())),

    Name: derived(&["name", "name"], Text, Kernel, KERNELS,
        "The symbol as stored; in a filter, the demangled name matches too",
        &[], |name, _| some(name?.stored())),
    Demangled: derived(&["demangled", "name"], Text, Kernel, KERNELS,
        "The symbol's readable form",
        &[], |name, _| some(name?.demangled()))
        .costs(Cost::Demangling),
    Template: derived(&["template", "template"], Text, Kernel, KERNELS,
        "The readable name without return type, template arguments and parameters",
        &[], |name, _| some(name?.template()))
        .costs(Cost::Demangling),
    Registers: spec(&["registers", "regs", "regs", "vgpr", "vgprs"], Count, Kernel, KERNELS,
        "Registers per thread (AMD: VGPRs). The more a thread takes, the fewer waves fit",
        |row, _| some(row.kernel()?.registers)),
    ScalarRegisters: spec(&["scalar_registers", "scalar", "scalar", "sgpr", "sgprs"], Count, Kernel, KERNELS,
        "AMD SGPRs, which a whole wave shares. They limit occupancy only before gfx10",
        |row, _| some(row.kernel()?.amd()?.scalar_registers)),
    AccumulatorRegisters: spec(&["accumulator_registers", "accum", "accum", "agpr", "agprs"], Count, Kernel, KERNELS,
        "AMD AGPRs, for matrix results and spills. From gfx90a on they are part of registers",
        |row, _| some(row.kernel()?.amd()?.accumulator_registers)),
    DeclaredRegisters: spec(&["declared_registers", "declared regs"], Text, Kernel, KERNELS,
        "PTX's virtual registers by type; ptxas decides how many real ones they take",
        |row, _| some(&*row.kernel()?.ptx()?.declared_registers)),
    Spills: derived(&["spills", "spills"], Count, Kernel, ON_REQUEST,
        "Values that did not fit into registers: AMD's spilled VGPRs, NVIDIA's spill instructions, Intel's bytes",
        &[Field::VectorSpills, Field::SpillInstructions, Field::SpillBytes], spills)
        .warns(),
    VectorSpills: spec(&["vector_spills", "vector spills"], Count, Kernel, KERNELS,
        "AMD VGPRs that are saved to slow scratch memory",
        |row, _| some(row.kernel()?.amd()?.vector_spills))
        .warns(),
    ScalarSpills: spec(&["scalar_spills", "scalar spills"], Count, Kernel, KERNELS,
        "AMD SGPRs that are saved to VGPR lanes, which is cheap",
        |row, _| some(row.kernel()?.amd()?.scalar_spills))
        .warns(),
    SpillInstructions: spec(&["spill_instructions", "spill instructions"], Count, Kernel, KERNELS,
        "NVIDIA spill and refill instructions, which CUDA records from 12.6 on",
        |row, _| some(row.kernel()?.cubin()?.spill_instructions))
        .warns(),
    SpillBytes: spec(&["spill_bytes", "spill bytes"], Bytes, Kernel, KERNELS,
        "Intel: bytes that a hardware thread saves to slow memory",
        |row, _| some(row.kernel()?.zebin()?.spill_bytes))
        .warns(),
    SharedBytes: spec(&["shared_bytes", "shared", "shared", "lds", "smem"], Bytes, Kernel, KERNELS,
        "Static shared memory or LDS per block. The more a block takes, the fewer blocks fit",
        |row, _| some(row.kernel()?.shared_bytes))
        .costs(Cost::Bitcode),
    ReservedSharedBytes: spec(&["reserved_shared_bytes", "reserved shared"], Bytes, Kernel, KERNELS,
        "The part of shared_bytes that is the system's: 1,024 in linked cubins from sm_90 on",
        |row, _| some(row.kernel()?.cubin()?.reserved_shared)),
    StackBytes: spec(&["stack_bytes", "stack", "stack", "scratch"], Bytes, Kernel, KERNELS,
        "Stack per thread, in slow memory: spills, indexed arrays and calls",
        |row, _| some(row.kernel()?.stack_bytes)),
    DynamicStack: spec(&["dynamic_stack", "dynamic stack"], Flag, Kernel, KERNELS,
        "AMD: the stack can grow beyond stack_bytes, by recursion or indirect calls",
        |row, _| some(row.kernel()?.amd()?.uses_dynamic_stack)),
    LocalBytes: spec(&["local_bytes", "local", "local"], Bytes, Kernel, KERNELS,
        "NVIDIA local memory outside the stack",
        |row, _| some(row.kernel()?.cubin()?.local_bytes)),
    ConstantBytes: spec(&["constant_bytes", "constant", "constant", "cmem"], Bytes, Kernel, KERNELS,
        "NVIDIA constant bank 0: the driver's data and the parameters",
        |row, _| some(row.kernel()?.cubin()?.constant_banks.iter().find(|(bank, _)| *bank == 0)?.1)),
    ConstantBanks: spec(&["constant_banks", "constant banks"], Text, Kernel, KERNELS,
        "The kernel's own NVIDIA constant banks, as bank:bytes",
        |row, _| Some(Value::List(row.kernel()?.cubin()?.constant_banks.iter().map(|(bank, size)| format!("{bank}:{size}").into()).collect()))),
    Barriers: spec(&["barriers", "barriers"], Count, Kernel, KERNELS,
        "NVIDIA's and Intel's barriers per block. They limit occupancy from sm_90 on",
        |row, _| some(row.kernel()?.barriers())),
    WavefrontSize: spec(&["wavefront_size", "wave", "wave"], Count, Kernel, KERNELS,
        "Threads that run in step: a wavefront or warp",
        |row, _| some(row.kernel()?.wavefront_size)),
    MaxThreads: spec(&["max_threads", "threads", "threads"], Count, Kernel, KERNELS,
        "The launch bound or required block size. A larger block fails to launch",
        |row, _| some(row.kernel()?.max_threads))
        .costs(Cost::Bitcode),
    RequiredBlock: spec(&["required_block", "required block"], Text, Kernel, KERNELS,
        "The only block shape that it can be launched with",
        |row, _| some(extents(row.kernel()?.required_block?))),
    MinBlocks: spec(&["min_blocks", "min blocks"], Count, Kernel, KERNELS,
        "PTX: blocks per SM that ptxas is asked to make room for",
        |row, _| some(row.kernel()?.tuning()?.min_blocks)),
    RegisterCap: spec(&["register_cap", "register cap"], Count, Kernel, KERNELS,
        "NVIDIA: the most registers that the compiler may use",
        |row, _| some(row.kernel()?.tuning()?.register_cap)),
    Cluster: spec(&["cluster", "cluster"], Text, Kernel, KERNELS,
        "NVIDIA: the required cluster shape, in blocks",
        |row, _| some(extents(row.kernel()?.tuning()?.cluster?))),
    MaxClusterBlocks: spec(&["max_cluster_blocks", "max cluster"], Count, Kernel, KERNELS,
        "NVIDIA: the most blocks that a cluster may have",
        |row, _| some(row.kernel()?.tuning()?.max_cluster_blocks)),
    ClusterLaunch: spec(&["cluster_launch", "cluster launch"], Text, Kernel, KERNELS,
        "NVIDIA: whether it must be launched in clusters, and whether the grid counts them",
        |row, _| match row.kernel()?.tuning()? {
            tuning if tuning.grid_counts_clusters => some("grid counts clusters"),
            tuning => some(tuning.explicit_cluster.then_some("explicit")),
        }),
    Stage: spec(&["stage", "stage"], Text, Kernel, KERNELS,
        "A PAL object's hardware stage and entry point",
        |row, _| some(row.kernel()?.amd()?.stage.as_deref())),
    CodeBytes: spec(&["code_bytes", "code", "code"], Bytes, Kernel, KERNELS,
        "The size of the kernel's machine code",
        |row, _| some(row.kernel()?.code_bytes)),
    CodeHash: spec(&["code_hash", "code hash", "hash"], Text, Kernel, KERNELS,
        "XXH3-64 of the machine code: equal code has equal hashes",
        |row, _| some(format!("{:016x}", row.kernel()?.code_hash?)))
        .costs(Cost::Hashing),
    TextHash: spec(&["text_hash", "text hash"], Text, Kernel, KERNELS,
        "A hash of a kernel's PTX, SPIR-V module or Metal bitcode, by which diff sees that it changed",
        |row, _| some(format!("{:016x}", row.kernel()?.text_hash()?)))
        .costs(Cost::Hashing),
    ParamBytes: spec(&["param_bytes", "param bytes", "kernarg"], Bytes, Kernel, KERNELS,
        "The size of the parameter block, AMD's hidden arguments included",
        |row, _| some(row.kernel()?.param_bytes)),
    Params: spec(&["params", "params"], Count, Kernel, KERNELS,
        "The parameters in order; in a filter, how many are not hidden",
        |row, _| some(row.parameters()))
        .costs(Cost::Bitcode),
    Occupancy: spec(&["occupancy", "occupancy", "waves"], Count, Kernel, KERNELS,
        "Resident waves per SIMD, warps per SM or Intel's threads per vector engine. More hide more latency",
        |row, context| some(row.occupancy(context.launch_of(row)))),
    OccupancyPercent: derived(&["occupancy_percent", "occupancy %"], Count, Kernel, ON_REQUEST,
        "Occupancy as a share of the processor's maximum, to compare processors",
        &[Field::Occupancy], |_, facts| some(occupancy(facts)?.percent())),
    LimitedBy: derived(&["limited_by", "limited by", "limit"], Choice(Limit::VARIANTS), Kernel, ON_REQUEST,
        "What keeps occupancy from being higher",
        &[Field::Occupancy], |_, facts| some(occupancy(facts)?.limited_by.name())),
    Instructions: spec(&["instructions", "instructions"], Count, Code(Counts), ON_REQUEST,
        "Machine instructions, padding aside",
        |row, _| some(row.code(Counts)?.instructions)),
    Uses: spec(&["uses", "uses"], Text, Code(Counts), ON_REQUEST,
        "The distinct mnemonics, as in uses=HGMMA or uses=v_mfma*",
        |row, _| some(row.code(Counts)?.uses().collect::<Vec<_>>())),
    Modifiers: spec(&["modifiers", "modifiers"], Text, Code(Counts), ON_REQUEST,
        "NVIDIA's accesses with their widths, and MUFU with its functions, which uses= takes too",
        |row, _| Some(Value::List(row.code(Counts)?.uses_with_modifiers().map(Into::into).collect()))),
    MatrixOps: spec(&["matrix_ops", "matrix"], Count, Code(Counts), ON_REQUEST,
        "Instructions on matrix or tensor cores",
        |row, _| some(row.code(Counts)?.sure(|code| code.matrix_ops))),
    Fp64Ops: spec(&["fp64_ops", "fp64"], Count, Code(Counts), ON_REQUEST,
        "Instructions in double precision, which most GPUs run slowly",
        |row, _| some(row.code(Counts)?.sure(|code| code.fp64_ops))),
    AtomicOps: spec(&["atomic_ops", "atomics"], Count, Code(Counts), ON_REQUEST,
        "Atomics and reductions to global or shared memory",
        |row, _| some(row.code(Counts)?.sure(|code| code.atomic_ops))),
    AsyncCopies: spec(&["async_copies", "async copies"], Count, Code(Counts), ON_REQUEST,
        "TMA, cp.async and direct loads into LDS",
        |row, _| some(row.code(Counts)?.sure(|code| code.async_copies))),
    LocalOps: spec(&["local_ops", "local ops"], Count, Code(Counts), ON_REQUEST,
        "Loads and stores of scratch or local memory: spills and indexed arrays",
        |row, _| some(row.code(Counts)?.sure(|code| code.local_ops))),
    WidestLoad: spec(&["widest_load", "widest load"], Bytes, Code(Counts), ON_REQUEST,
        "Bytes per thread of the widest global load; null without one",
        |row, _| some(row.code(Counts)?.widest_load)),
    Calls: spec(&["calls", "calls"], Text, Code(Counts), ON_REQUEST,
        "The functions that it calls, as in calls~printf",
        |row, _| some(row.code(Counts)?.calls.iter().map(|name| name.demangled()).collect::<Vec<_>>())),

    Loops: spec(&["loops", "loops"], Count, Code(Flow), ON_REQUEST,
        "Loops in the machine code, nested ones included",
        |row, _| some(row.code(Flow)?.sure(|code| code.loops))),
    LoopSpills: spec(&["loop_spills", "loop spills"], Count, Code(Flow), ON_REQUEST,
        "Spill and refill instructions inside a loop, where they cost the most; its callees' too",
        |row, _| loop_spills(row))
        .warns(),
    PeakLive: spec(&["peak_live", "peak live"], Count, Code(Flow), ON_REQUEST,
        "The most registers that are live at once; for AMD, vector and accumulator ones",
        |row, _| some(row.code(Flow)?.peak_live)),
    Advice: spec(&["advice", "advice"], Choice(<crate::isa::advice::Rule as strum::VariantNames>::VARIANTS), Code(crate::isa::Depth::Advice), ON_REQUEST,
        "The mistakes that its machine code shows, as in advice=serial-wgmma",
        |row, _| advice(row)),

    Time: spec(&["time", "time"], Unit::Nanoseconds, Kernel, ON_REQUEST,
        "With a profile: the nanoseconds that its launches took, as in time>2ms",
        |row, context| some(context.timing(row)?.time_ns)),
    TimePercent: spec(&["time_percent", "share"], Unit::Percent, Kernel, ON_REQUEST,
        "With a profile: its share of all kernels' time",
        |row, context| Some(Value::Percent(context.timings.get()?.share(context.timing(row)?.time_ns)))),
    Launches: spec(&["launches", "launches"], Count, Kernel, ON_REQUEST,
        "With a profile: how often it was launched",
        |row, context| some(context.timing(row)?.launches)),
    Match: spec(&["match", "match"], Choice(crate::inventory::Match::VARIANTS), Kernel, ON_REQUEST,
        "With a profile: how sure it is that this code is what ran",
        |row, context| some(context.timing(row)?.matched)),

    Status: spec(&["status", "status"], Choice(Status::VARIANTS), Either, BOTH,
        "How much of it could be read",
        |row, _| Some(row.status().into()))
        .costs(Cost::Bitcode),
    Problems: spec(&["problems", "problems"], Text, Object, OBJECTS,
        "Why the code object's status is not complete",
        |row, _| some(row.object.problems().collect::<Vec<_>>()))
        .costs(Cost::Bitcode),
    Notes: spec(&["notes", "notes"], Text, Kernel, KERNELS,
        "Why a fact of the kernel is null",
        |row, _| row.notes().map(Value::List))
        .costs(Cost::Bitcode),
    DynamicSharedBytes: spec(&["dynamic_shared_bytes", "dynamic"], Bytes, Kernel, KERNELS,
        "Dynamic shared memory per block, where Triton's JSON or AOTriton's archive states it",
        |row, _| some(row.kernel().and(row.object.config())?.shared)),
    UnstatedSpills: spec(&["unstated_spills", "unstated spills"], Count, Kernel, KERNELS,
        "Spill instructions that only the code shows: its callees', and its own where the file has no count",
        |row, _| unstated_spills(row)).warns().costs(Cost::Spills),
    Config: spec(&["config", "config"], Text, Kernel, KERNELS,
        "The warps and stages that Triton compiled it for",
        |row, _| some(row.kernel().and(row.object.config())?.to_string())),
    Tile: spec(&["tile", "tile"], Text, Kernel, KERNELS,
        "M, N and K of a Triton kernel's first tt.dot, as in 64x64x32",
        |row, _| some(row.kernel().and(row.object.file().launcher.as_ref())?.shape().tile.as_deref()?)),
}
