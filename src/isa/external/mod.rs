//! Instructions by way of llvm-objdump or nvdisasm.

mod nvdisasm;
mod objdump;

mod tools;

use std::ffi::OsString;
use std::io;

use super::program::Dialect;
use super::{Class, Disassembly, Function, Program};
use crate::blob::scratch::ScratchFile;
use crate::process::{self, Failure};
use tools::Disassembler;
pub(crate) use tools::{Settings, Tools};

/// Each says what went wrong and what would help.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Code(#[from] super::Error),
    #[error("{setting} names {path}, which is not there")]
    NamedMissing { setting: &'static str, path: String },
    #[error("{program} was not found. {remedy}")]
    NotFound {
        program: &'static str,
        remedy: String,
    },
    #[error("cannot write a temporary file: {0}. Set TMPDIR to a folder that has room")]
    Temporary(#[from] io::Error),
    #[error("{program} was stopped after {seconds} s; {setting} gives it longer")]
    TooSlow {
        program: String,
        seconds: f64,
        setting: &'static str,
    },
    #[error("{}. {advice}", .refusals.join("; "))]
    Refused {
        refusals: Vec<String>,
        advice: String,
    },
    #[error("cancelled")]
    Cancelled,
}

impl Tools {
    /// Whether it runs a program once for all the functions of a code object, so that they are best asked for together.
    pub fn reads_whole_objects(&self, dialect: Dialect) -> bool {
        dialect == Dialect::Sass && self.programs(Disassembler::Nvdisasm).is_ok()
    }

    /// A listing of each function, `with_live` registers if only a program can tell them. `cancelled` is asked every few milliseconds while a program runs.
    pub fn list(
        &self,
        program: &Program,
        functions: &[Function],
        with_live: bool,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Disassembly>, Error> {
        let Some(first) = functions.first() else {
            return Ok(Vec::new());
        };
        let has_decoder = program.decoder().is_ok();
        match first.dialect {
            Dialect::Ptx => Err(super::Error::NotCompiled.into()),
            Dialect::Amd if has_decoder && !self.is_named(Disassembler::LlvmObjdump) => {
                own_listings(program, functions, None)
            }
            Dialect::Amd => functions
                .iter()
                .map(|function| self.by_objdump(program, function, cancelled))
                .collect(),
            Dialect::Sass => match self.by_nvdisasm(program, functions, with_live, cancelled) {
                Err(missing @ Error::NotFound { .. }) if has_decoder => {
                    own_listings(program, functions, Some(format!("No operands: {missing}")))
                }
                Err(Error::Refused { .. }) if with_live => {
                    self.list(program, functions, false, cancelled)
                }
                // The mnemonics, loops and spills need no other program.
                Err(
                    failure @ (Error::Refused { .. } | Error::TooSlow { .. } | Error::Temporary(_)),
                ) if has_decoder => {
                    own_listings(program, functions, Some(format!("No operands: {failure}")))
                }
                outcome => outcome,
            },
        }
    }

    fn by_objdump(
        &self,
        program: &Program,
        function: &Function,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Disassembly, Error> {
        let run = Run {
            arguments: objdump::arguments(program, function),
            turns: 1,
            cancelled,
        };
        let (mut listing, name) = self.run(Disassembler::LlvmObjdump, program, run, |output| {
            Some(objdump::parse(output, program, function)).filter(is_decoded)
        })?;
        listing.program = name;
        Ok(listing)
    }

    fn by_nvdisasm(
        &self,
        program: &Program,
        functions: &[Function],
        with_live: bool,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Disassembly>, Error> {
        let run = Run {
            arguments: nvdisasm::arguments(functions, with_live),
            turns: functions.len() as u32,
            cancelled,
        };
        let (mut listings, name) = self.run(Disassembler::Nvdisasm, program, run, |output| {
            let mut listings = Vec::new();
            for (section, function) in nvdisasm::sections(output, functions)
                .into_iter()
                .zip(functions)
            {
                listings.push(nvdisasm::parse(section, program, function));
            }
            listings.iter().all(is_decoded).then_some(listings)
        })?;
        for listing in &mut listings {
            listing.program.clone_from(&name);
        }
        Ok(listings)
    }

    /// Runs the newest program whose output `parse` takes, and names it.
    fn run<T>(
        &self,
        disassembler: Disassembler,
        code: &Program,
        Run {
            arguments,
            turns,
            cancelled,
        }: Run,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<(T, String), Error> {
        let programs = self.programs(disassembler)?;
        let file = ScratchFile::write(&std::env::temp_dir(), &code.object, true)?;
        let arguments: Vec<_> = arguments
            .split(' ')
            .map(OsString::from)
            .chain([file.path().into()])
            .collect();
        let mut refusals = Vec::new();
        let time_limit = self.time_limit.saturating_mul(turns);
        for program in programs {
            let refusal = match process::run(&program.path, &arguments, time_limit, cancelled)
                .map(|output| parse(&output))
            {
                Ok(Some(parsed)) => return Ok((parsed, program.to_string())),
                Ok(None) => "did not decode its instructions".to_owned(),
                Err(Failure::Refused(why)) => {
                    why.replace(&*file.path().to_string_lossy(), "the code object")
                }
                Err(Failure::Cancelled) => return Err(Error::Cancelled),
                Err(Failure::TooSlow) => {
                    let seconds = time_limit.as_secs_f64();
                    let setting = self.settings.time_limit;
                    return Err(Error::TooSlow {
                        program: program.to_string(),
                        seconds,
                        setting,
                    });
                }
            };
            refusals.push(format!("{program} {refusal}"));
        }
        Err(Error::Refused {
            refusals,
            advice: self.advice_on_refusal(disassembler, code.target.as_ref()),
        })
    }
}

/// By the decoders that are built in.
fn own_listings(
    program: &Program,
    functions: &[Function],
    lack: Option<String>,
) -> Result<Vec<Disassembly>, Error> {
    let mut listings = Vec::new();
    for function in functions {
        listings.push(Disassembly {
            lack: lack.clone(),
            ..Disassembly::of(program, function)?
        });
    }
    Ok(listings)
}

/// A program that does not know the processor prints words, not instructions.
fn is_decoded(listing: &Disassembly) -> bool {
    listing.decoded() > listing.count(Class::Unknown)
}

struct Run<'a> {
    arguments: String,
    /// How many times the time limit it gets: one for each function.
    turns: u32,
    cancelled: &'a dyn Fn() -> bool,
}

/// The section of the output that has the kernel's label, else the first that has any code.
fn own_section<'a>(output: &'a str, separator: &str, label: &str) -> &'a str {
    let mut sections = output.split(separator).skip(1);
    let labelled = sections
        .clone()
        .find(|section| section.lines().any(|line| line.ends_with(label)));
    labelled.or_else(|| sections.next()).unwrap_or(output)
}
