//! The machine code of many kernels, listed in parallel and handed on in order.

use std::io;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::invocation::{Invocation, inputs};
use super::{Exit, say};
use crate::analysis::code;
use crate::inventory::{Inventory, Row};
use crate::isa::external::Tools;
use crate::isa::{Dialect, Disassembly, Program};

use crate::query::field::Subject;
use crate::text;

/// Of the code that one thread takes on at a time, unless a program reads whole objects.
const JOB_BYTES: u32 = 256 << 10;

const NO_MACHINE_CODE: &str =
    "the selected kernels are PTX or IR, not machine code; `gpubrowse source` prints the text";

/// The kernels that have machine code, without a linked library's relocatable copies.
pub(super) fn select(
    invocation: &Invocation,
    paths: &[PathBuf],
) -> (ManuallyDrop<Inventory>, Vec<Row>) {
    select_rows(invocation, paths, false)
}

/// With the PTX kernels too, where no machine code of their name is selected.
pub(super) fn select_with_ptx(
    invocation: &Invocation,
    paths: &[PathBuf],
) -> (ManuallyDrop<Inventory>, Vec<Row>) {
    select_rows(invocation, paths, true)
}

fn select_rows(
    invocation: &Invocation,
    paths: &[PathBuf],
    with_ptx: bool,
) -> (ManuallyDrop<Inventory>, Vec<Row>) {
    let inventory = invocation.load(inputs(paths), invocation.selective_options(&[]));
    let all = invocation.query().distinct_kernels(&inventory);
    let (mut rows, others): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|row| row.object.kind.is_machine_code());
    if with_ptx {
        let compiled: HashSet<_> = rows.iter().filter_map(|row| row.name().cloned()).collect();
        let texts = others
            .iter()
            .filter(|row| row.object.kind == crate::format::model::Kind::Ptx);
        rows.extend(
            texts
                .filter(|row| row.name().is_some_and(|name| !compiled.contains(name)))
                .cloned(),
        );
    }
    if rows.is_empty() {
        match others.first().map(|row| row.object.kind.viewer()) {
            None => invocation.explain_emptiness(&inventory, Subject::Kernels),
            Some(None) => say(NO_MACHINE_CODE),
            Some(Some(how)) => say(format_args!("no machine code: {how}")),
        }
    }
    invocation.arrange_rows(&mut rows);
    (inventory, rows)
}

pub(super) struct Batch<'a> {
    pub rows: &'a [Row],
    pub tools: &'a Tools,
    pub with_live: bool,
}

impl<'a> Batch<'a> {
    /// `finish` runs in parallel, and `take` in order for as long as it wants more.
    pub fn run<T: Send>(
        &self,
        finish: impl Fn(&Program, &Row, Disassembly) -> T + Sync,
        mut take: impl FnMut(&'a Row, T) -> io::Result<bool>,
    ) -> io::Result<Exit> {
        let mut said = HashSet::default();
        let mut exit = Exit::Done;
        let mut ready = HashMap::default();
        let mut next = 0;
        for jobs in self.jobs().chunks(4 * rayon::current_num_threads()) {
            let outcomes = jobs
                .par_iter()
                .flat_map_iter(|job| match self.work(job, &finish) {
                    Ok(outcomes) => outcomes,
                    Err(error) => job
                        .iter()
                        .map(|&index| (index, Err(error.to_string())))
                        .collect(),
                });
            ready.extend(outcomes.collect::<Vec<_>>());
            while let Some(outcome) = ready.remove(&next) {
                let row = &self.rows[next];
                next += 1;
                // Thousands of kernels can fail for one reason, which is said once.
                match outcome {
                    Ok(finished) => {
                        if !take(row, finished)? {
                            return Ok(exit);
                        }
                    }
                    Err(reason) if said.insert(reason.clone()) => {
                        let name = row.name().map_or("", |name| name.demangled());
                        say(format_args!(
                            "cannot disassemble {}: {reason}",
                            text::shorten(name, 80)
                        ));
                        exit = Exit::Trouble;
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(exit)
    }

    fn work<T>(
        &self,
        job: &[usize],
        finish: impl Fn(&Program, &Row, Disassembly) -> T,
    ) -> Result<Outcomes<T>, code::CodeError> {
        let program = self.rows[job[0]].object.program()?;
        let mut outcomes = Vec::new();
        let mut indices = Vec::new();
        let mut functions = Vec::new();
        for &index in job {
            match code::function(&program, &self.rows[index]) {
                Ok(function) => {
                    indices.push(index);
                    functions.push(function);
                }
                Err(error) => outcomes.push((index, Err(error.to_string()))),
            }
        }
        let listings = indices.into_iter().zip(self.tools.list(
            &program,
            &functions,
            self.with_live,
            &|| false,
        )?);
        outcomes.extend(
            listings
                .map(|(index, listing)| (index, Ok(finish(&program, &self.rows[index], listing)))),
        );
        Ok(outcomes)
    }

    /// The indices of rows that are listed together, all of one object, in the order in which they are needed.
    fn jobs(&self) -> Vec<Vec<usize>> {
        let mut jobs = Vec::<Vec<usize>>::new();
        let mut open = HashMap::default();
        for (index, row) in self.rows.iter().enumerate() {
            let dialect = row.kernel().and_then(|kernel| Dialect::of(kernel).ok());
            let is_whole = dialect.is_some_and(|dialect| self.tools.reads_whole_objects(dialect));
            let (job, bytes) = open.entry(row.object.id()).or_insert((jobs.len(), 0u32));
            if !is_whole && (*bytes > JOB_BYTES || *job + 1 < jobs.len()) {
                *job = jobs.len();
                *bytes = 0;
            }
            *bytes = bytes.saturating_add(
                row.kernel()
                    .and_then(|kernel| kernel.code_bytes)
                    .unwrap_or(0),
            );
            jobs.resize_with(jobs.len().max(*job + 1), Vec::new);
            jobs[*job].push(index);
        }
        jobs
    }
}

/// By the row's index.
type Outcomes<T> = Vec<(usize, Result<T, String>)>;
