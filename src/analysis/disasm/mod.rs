//! One kernel's instructions, by way of llvm-objdump or nvdisasm.

mod listing;
mod process;
mod tools;

use std::ffi::OsString;
use std::io::Write;

use crate::format::cubin;
use crate::format::model::{Detail, Kernel};
use crate::inventory::Row;
use crate::text;
pub(crate) use listing::Class;
use listing::Line;
use process::Failure;
pub(crate) use tools::Tools;
use tools::{Disassembler, Program};

#[derive(Clone, Debug)]
pub(crate) struct Disassembly {
    /// Instructions and labels, harmless on a terminal and without tabs.
    pub lines: Vec<String>,
    /// Indices into `lines`. A cubin records them; for AMD they are the ways out of a kernel that spills.
    pub spill_lines: Vec<usize>,
    /// `instructions` first, then how many of them are of each [`Class`].
    pub mix: Vec<(&'static str, usize)>,
    /// As in "llvm-objdump 22.1".
    pub program: String,
}

impl Disassembly {
    /// "412 instructions: 31 memory, 12 scratch, 4 branch".
    pub fn summary(&self) -> String {
        let total = text::count(self.mix.first().map_or(0, |(_, count)| *count), "instruction");
        let classes = self.mix.iter().skip(1).filter(|(_, count)| *count > 0);
        let classes: Vec<_> = classes.map(|(name, count)| format!("{} {name}", text::grouped(*count as u64))).collect();
        if classes.is_empty() { total } else { format!("{total}: {}", classes.join(", ")) }
    }
}

/// Runs the newest program that takes the kernel. `cancelled` is asked every few milliseconds.
/// The error says what went wrong and what would help, and is harmless on a terminal.
pub(crate) fn disassemble(row: &Row, tools: &Tools, cancelled: &dyn Fn() -> bool) -> Result<Disassembly, String> {
    attempt(row, tools, cancelled).map_err(|reason| text::printable(&reason).into_owned())
}

/// Says how to install the program that a kernel needs, if there is none to try.
pub(crate) fn find_program(row: &Row, tools: &Tools) -> Result<(), String> {
    let needed = row.kernel().and_then(|kernel| request(kernel).ok());
    needed.map_or(Ok(()), |(disassembler, _)| tools.programs(disassembler).map(drop))
}

fn attempt(row: &Row, tools: &Tools, cancelled: &dyn Fn() -> bool) -> Result<Disassembly, String> {
    let kernel = row.kernel().ok_or("it is no kernel")?;
    let (disassembler, mut arguments) = request(kernel)?;
    let programs = tools.programs(disassembler)?;
    let bytes = row.object.bytes()?;
    let file = write_temporary(&bytes).map_err(|error| format!("cannot write a temporary file: {error}"))?;
    arguments.push(file.as_os_str().to_owned());

    let mut refusals = Vec::new();
    for program in programs {
        let refusal = match process::run(&program.path, &arguments, tools.time_limit, cancelled) {
            Ok(output) => match lines(row, kernel, &bytes, &output) {
                Some(lines) => return Ok(summarise(lines, program)),
                None => "did not decode its instructions".to_owned(),
            },
            Err(Failure::Refused(why)) => why.replace(&*file.to_string_lossy(), "the code object"),
            Err(Failure::Cancelled) => return Err("cancelled".to_owned()),
            Err(Failure::TooSlow) => {
                let seconds = tools.time_limit.as_secs_f64();
                return Err(format!("{program} was stopped after {seconds} s; --time-limit gives it longer"));
            }
        };
        refusals.push(format!("{program} {refusal}"));
    }
    let processor = row.object.built_for().map_or("its processor", |target| target.processor());
    Err(format!("{}. {}", refusals.join("; "), disassembler.advice_on_refusal(processor)))
}

/// The program and its arguments. They are numbers alone, so that no name from a file can become an option.
fn request(kernel: &Kernel) -> Result<(Disassembler, Vec<OsString>), &'static str> {
    let (disassembler, arguments) = match &kernel.detail {
        Detail::Amd(amd) => {
            let (start, size) =
                amd.code_address.zip(kernel.code_bytes).ok_or("its symbol does not say where its code lies")?;
            let stop = start.saturating_add(size.into());
            (
                Disassembler::LlvmObjdump,
                format!("-d --symbolize-operands --start-address={start} --stop-address={stop}"),
            )
        }
        Detail::Cubin(cubin) => (Disassembler::Nvdisasm, format!("-c -fun {}", cubin.symbol_index)),
        Detail::Ptx(_) | Detail::Ir(_) => return Err("it is not compiled to machine code yet"),
    };
    Ok((disassembler, arguments.split(' ').map(OsString::from).collect()))
}

fn write_temporary(bytes: &[u8]) -> std::io::Result<tempfile::TempPath> {
    let mut file = tempfile::Builder::new().prefix("gpubrowse-").tempfile()?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

/// `None` when the program printed the code as data, or not at all.
fn lines(row: &Row, kernel: &Kernel, bytes: &[u8], output: &str) -> Option<Vec<Line>> {
    let lines = match kernel.cubin() {
        Some(cubin) => {
            let spills = cubin::spill_offsets(bytes, cubin.symbol_index).unwrap_or_default();
            listing::of_nvdisasm(output, kernel.name.stored(), &spills.into_iter().collect())
        }
        None => listing::of_objdump(output, kernel, row.object.built_for()),
    };
    let count = |class| lines.iter().filter(|line| line.class == class).count();
    let undecoded = count(Class::Data);
    (lines.len() - count(Class::Label) - undecoded > undecoded).then_some(lines)
}

fn summarise(lines: Vec<Line>, program: &Program) -> Disassembly {
    let count = |test: &dyn Fn(Class) -> bool| lines.iter().filter(|line| test(line.class)).count();
    let total = ("instructions", count(&|class| !matches!(class, Class::Label | Class::Data)));
    let classes = Class::COUNTED.map(|(counted, name)| (name, count(&|class| class == counted)));
    Disassembly {
        mix: [total].into_iter().chain(classes).collect(),
        spill_lines: (0..lines.len()).filter(|&index| lines[index].is_spill).collect(),
        lines: lines.into_iter().map(|line| text::printable(&line.text.replace('\t', " ")).into_owned()).collect(),
        program: program.to_string(),
    }
}
