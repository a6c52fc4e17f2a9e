//! The command line's grammar. `--help`, the man page and shell completions all come from here.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint};

use crate::analysis::diff::Gate;
use crate::analysis::findings::Code;
use crate::analysis::runs_on::gate::Gap;
use crate::analysis::size::By;
use crate::arch::Cpu;
use crate::arch::gpu::{Gpu, GpuError};
use crate::machine::Installed;
use crate::query::{CodePattern, Field, TargetPattern};
use crate::report::Format;
use crate::report::columns::Grouping;
use crate::text;

const EXAMPLES: &str = "\
Examples:
  gpubrowse --demo                           look around in the samples
  gpubrowse --demo=profile                   the same for a profile
  gpubrowse doctor                           will this environment work here?
  gpubrowse libkernels.so                    browse a library, wheel or folder
  gpubrowse targets torch.whl                which processors is it built for?
  gpubrowse kernels lib.so -f 'spills>0'     which kernels spill?
  gpubrowse explain lib.so -k gemm           where, and at which source line?
  gpubrowse kernels torch.whl -f uses=HGMMA  which use an instruction?
  gpubrowse profile trace.json.gz            which take the time?
  gpubrowse show lib.so -t gfx942 -k gemm    one kernel's facts and parameters
  gpubrowse runs-on H100,MI300X torch.whl    will it run?
  gpubrowse diff old.so new.so               what changed?
  gpubrowse size lib.so --by template        why is it so big?
  gpubrowse prune x.whl --gpu H100 -o out    a smaller wheel for one GPU

Exit status: 0 done, 1 the answer is no, 2 wrong usage, an unreadable path or nothing judged, 3 malformed input.";

/// Browse the AMD, NVIDIA, Intel and Apple GPU code inside binaries.
///
/// A PATH is a library, object, archive, bundle, fatbin, code object, PTX or IR file, a folder, a wheel, a tar
/// file, or - for standard input. Without a command, gpubrowse opens the browser, or prints the targets
/// table when its output is not a terminal.
#[derive(Debug, Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 120, arg_required_else_help = true)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub browse: Browse,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub(super) struct Browse {
    /// What to browse
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Open the bundled samples: a HIP and a CUDA library, or with =profile a made-up trace of some slow kernels
    #[arg(long, value_name = "SAMPLE", num_args = 0..=1, require_equals = true, default_missing_value = "code")]
    pub demo: Option<Demo>,
    /// Open the active Python environment, on what will run on this machine
    #[arg(long, conflicts_with_all = ["paths", "demo"])]
    pub env: bool,
    /// Add the Diff view, against an older build or its saved JSON
    #[arg(long, value_name = "OLD", value_hint = ValueHint::AnyPath)]
    pub against: Option<PathBuf>,
    /// The browser's settings [default: gpubrowse/config.toml in your config folder]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Demo {
    Code,
    Profile,
}

#[derive(Debug, Args)]
pub(super) struct Paths {
    /// Files, folders, wheels or archives; - is standard input
    #[arg(value_name = "PATH", required_unless_present = "profile", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Will these packages work here, and if not, what is to be done?
    Doctor(Doctor),
    /// Which processors each package and file has code for
    Targets {
        #[command(flatten)]
        paths: Paths,
        /// Print a row for each file and processor
        #[arg(long)]
        all: bool,
    },
    /// One row per code object
    Objects {
        #[command(flatten)]
        paths: Paths,
        /// Add the SHA-256 of each decompressed object
        #[arg(long)]
        hash: bool,
    },
    /// One row per kernel of each code object
    Kernels {
        #[command(flatten)]
        paths: Paths,
        /// Fold the rows, and show ranges
        #[arg(long, value_name = "BY")]
        group: Option<Grouping>,
    },
    /// Every fact of each selected kernel, parameters included
    Show(Paths),
    /// PTX or IR modules, byte for byte; with -k, just those kernels
    Source(Paths),
    /// AMD kernel descriptors, as .amdhsa_kernel blocks
    Descriptor(Paths),
    /// Machine code of the selected kernels
    Disasm(Paths),
    /// A kernel's advice, spills and loops, down to the source line
    Explain(Paths),
    /// Write the selected code objects, decompressed
    Extract {
        #[command(flatten)]
        paths: Paths,
        /// The folder to write into
        #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        output: PathBuf,
        /// Overwrite files that exist
        #[arg(long)]
        force: bool,
    },
    /// Damage, conflicts and spills; with --code, what is slow
    Check(Check),
    /// The code that each GPU would load, and the kernels that it lacks
    RunsOn(RunsOn),
    /// Where the bytes go, stored and unpacked
    Size(Size),
    /// Write a smaller library, wheel or folder, for your GPUs alone
    Prune(Prune),
    /// What changed between two builds
    Diff(Diff),
    /// Where a profile's time goes, and what the code that ran is like
    Profile(Profile),
    /// The fields that filters, --sort and --columns take
    Fields,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Debug, Args)]
pub(super) struct Doctor {
    /// Wheels, folders, container images or files [default: the active Python environment]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Products, processors or compute capabilities: 'H100,rtx 5090,gfx942' [default: this machine's]
    #[arg(long, value_name = "LIST", value_parser = Gpus::parse)]
    pub gpu: Vec<Gpus>,
    /// NVIDIA's driver, as in 570.86.10 [default: this machine's, or any with --gpu]
    #[arg(long, value_name = "VERSION", value_parser = Installed::parse)]
    pub driver: Option<Installed>,
    /// The CPU [default: this machine's, or with --gpu the one that the product comes with]
    #[arg(long, value_name = "CPU")]
    pub host: Option<Cpu>,
    /// The version of macOS, as in 15.2 [default: this machine's, or any with --gpu]
    #[arg(long, value_name = "VERSION", value_parser = crate::machine::parse_version)]
    pub macos: Option<crate::arch::nvidia::driver::Version>,
    /// The version of ROCm, as in 6.2.4 [default: any]
    #[arg(long, value_name = "VERSION", value_parser = crate::machine::parse_version)]
    pub rocm: Option<crate::arch::nvidia::driver::Version>,
    /// Packages and files that do not count, or no-gpu-code; * is any text
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Print every package, problem and note
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct Profile {
    /// A PyTorch trace, Nsight Systems' SQLite or CSV, an Nsight Compute report, or rocprof's CSV, JSON or rocpd
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// The code that ran: wheels, folders, caches or files [default: the active Python environment]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// The GPU that it ran on [default: the one that the profile names]
    #[arg(long, value_name = "NAME", value_parser = Gpu::parse)]
    pub gpu: Option<Gpu>,
    /// Print every kernel
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct Check {
    #[command(flatten)]
    pub paths: Paths,
    /// Exit with 1 on these warnings too
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub deny: Vec<Code>,
    /// Leave out findings by code or kernel template, or excuse a file that cannot be judged, or no-gpu-code; * is any text
    #[arg(long, value_name = "CODE|TEMPLATE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Read the instructions too, for the mistakes that make a kernel slow
    #[arg(long)]
    pub code: bool,
    /// Print every finding in full
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct RunsOn {
    /// Products, processors or compute capabilities: 'H100,rtx 5090,gfx90a:xnack-,8.6'
    #[arg(value_name = "GPU[,GPU...]", value_parser = Gpus::parse)]
    pub gpus: Gpus,
    #[command(flatten)]
    pub paths: Paths,
    /// The least that makes the exit status 1
    #[arg(long, value_name = "GAP", default_value = "partial")]
    pub fail_on: Gap,
    /// Packages, files or kernel templates whose gaps do not count; * is any text
    #[arg(long, value_name = "PACKAGE|FILE|TEMPLATE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Give the verdict of each bundle or fatbin
    #[arg(long)]
    pub all: bool,
}

/// One argument, so that the paths after it are not taken for GPUs.
#[derive(Clone, Debug)]
pub(super) struct Gpus(pub Vec<Gpu>);

impl Gpus {
    fn parse(list: &str) -> Result<Self, GpuError> {
        list.split(',')
            .map(Gpu::parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[derive(Debug, Args)]
pub(super) struct Size {
    #[command(flatten)]
    pub paths: Paths,
    /// What to have a row for
    #[arg(long, default_value = "processor")]
    pub by: By,
    /// Say what dropping these processors, or a kind such as ptx, would save [default: the largest]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = CodePattern::parse)]
    pub drop: Vec<CodePattern>,
    /// Print every row, however many
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct Prune {
    /// A library, a wheel or a folder. It is never changed
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub path: PathBuf,
    /// The GPUs whose code stays: 'H100,rtx 5090,gfx942'
    #[arg(long, required = true, value_name = "LIST", value_parser = Gpus::parse)]
    pub gpu: Vec<Gpus>,
    /// The file or folder to make; for a wheel, the folder to put it into
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run", value_hint = ValueHint::AnyPath)]
    pub output: Option<PathBuf>,
    /// Give the same figures, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print a row for every file
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct Diff {
    /// A file, folder or wheel, or saved `kernels --format json` output
    #[arg(value_hint = ValueHint::AnyPath)]
    pub old: PathBuf,
    /// The same, of the later build
    #[arg(value_hint = ValueHint::AnyPath)]
    pub new: PathBuf,
    /// Exit with 1 on these: spills,occupancy,stack,params,kernels,processors,driver,libraries,size=5%
    #[arg(long, value_name = "GATES", value_delimiter = ',', value_parser = Gate::parse)]
    pub fail_on: Vec<Gate>,
    /// Kernel templates, files and libraries that trip no gate; * is any text
    #[arg(long, value_name = "TEMPLATE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Print a row for each change
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub(super) struct Common {
    /// Processors, exact or as globs: gfx942,sm_90a,'gfx11*',gfx90a:xnack+
    #[arg(short, long, global = true, help_heading = "Selection", value_name = "LIST", value_delimiter = ',', value_parser = TargetPattern::parse)]
    pub target: Vec<TargetPattern>,
    /// Part of the mangled or demangled name, ignoring case and spaces
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Selection",
        value_name = "TEXT"
    )]
    pub kernel: Vec<String>,
    /// A query in the browser's filter language: 'gfx9* gemm registers>128'
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Selection",
        value_name = "QUERY"
    )]
    pub filter: Vec<String>,
    /// Keep the kernels that ran in this profile, the longest first
    #[arg(long, global = true, help_heading = "Selection", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub profile: Option<PathBuf>,

    #[arg(
        long,
        global = true,
        help_heading = "Output",
        default_value = "table",
        help = "How to print"
    )]
    pub format: Format,
    /// Sort by a field, numbers largest first
    #[arg(long, global = true, help_heading = "Output", value_name = "FIELD", value_parser = Field::parse)]
    pub sort: Option<Field>,
    /// Reverse the order
    #[arg(long, global = true, help_heading = "Output")]
    pub reverse: bool,
    /// Print only the first N rows
    #[arg(long, global = true, help_heading = "Output", value_name = "N")]
    pub top: Option<usize>,
    /// The fields to print
    #[arg(long, global = true, help_heading = "Output", value_name = "LIST", value_delimiter = ',', value_parser = Field::parse)]
    pub columns: Vec<Field>,
    /// Draw with ASCII only [default: where the locale is not UTF-8]
    #[arg(long, global = true, help_heading = "Output")]
    pub ascii: bool,

    /// Threads per block [default: the kernel's bound, else 256]
    #[arg(long, global = true, help_heading = "Occupancy", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub block: Option<u32>,
    /// Dynamic shared memory per block [default: what Triton's JSON states, else 0]
    #[arg(long, global = true, help_heading = "Occupancy", value_name = "BYTES", value_parser = amount::<u32>)]
    pub dynamic_shared: Option<u32>,

    /// Where source files that were built in one folder lie now
    #[arg(
        long,
        global = true,
        help_heading = "Disassembly",
        value_name = "BUILT=LOCAL"
    )]
    pub source_map: Vec<crate::analysis::explain::PathMap>,
    /// Read AMD machine code with this program [default: only before gfx9, the newest that is found]
    #[arg(long, global = true, help_heading = "Disassembly", value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    pub llvm_objdump: Option<PathBuf>,
    /// The program for NVIDIA machine code [default: the newest that is found]
    #[arg(long, global = true, help_heading = "Disassembly", value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    pub nvdisasm: Option<PathBuf>,
    /// How long another program may take [default: 60 for a kernel, 15 for nvidia-smi or Python]
    #[arg(long, global = true, help_heading = "Reading", value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,

    /// Do not search data sections for embedded code
    #[arg(long, global = true, help_heading = "Reading")]
    pub no_scan: bool,
    /// The most that one buffer may unpack to [default: 16G]
    #[arg(long, global = true, help_heading = "Reading", value_name = "BYTES", value_parser = amount::<u64>)]
    pub max_unpacked: Option<u64>,
    /// The most that one input may unpack to in all [default: 256G]
    #[arg(long, global = true, help_heading = "Reading", value_name = "BYTES", value_parser = amount::<u64>)]
    pub max_total: Option<u64>,
    /// How deep archives may be nested [default: 8]
    #[arg(long, global = true, help_heading = "Reading", value_name = "N", value_parser = clap::value_parser!(u8).range(..=64))]
    pub max_depth: Option<u8>,
}

fn amount<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    text::parse_amount(text)
        .ok_or("expected a number such as 4096, 48k or 2G")?
        .try_into()
        .map_err(|_| "it is too large")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number above 0")
}
