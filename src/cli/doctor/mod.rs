//! `doctor`: will these packages work on this machine, and if not, what is to be done?

mod screen;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use super::args::Doctor;
use super::gate::{self, Finish};
use super::invocation::Invocation;
use super::page::{self, Page};
use super::{Failure, Outcome, say};
use crate::analysis::allow::Places;
use crate::analysis::doctor::summary::Summary;
use crate::analysis::doctor::{self, Coverage, data};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::inventory::Inventory;
use crate::machine::{self, Machine};
use crate::query::Subject;
use crate::report::Format;
use screen::DoctorScreen;

const MOST_LINES: usize = 24;

pub(super) fn run(invocation: &Invocation, args: &Doctor, out: &mut dyn Write) -> Outcome {
    let allowed = Places::parse(&args.allow).map_err(Failure::usage)?;

    let (machine, is_whole) = machine(args, invocation.patience())?;
    let mut options = invocation.options(&[]);
    options.needs.installations = true;
    let inputs = super::environments::inputs(invocation, &args.paths, &mut options)?;
    let is_filtered = !invocation.filter.is_empty();
    let is_worth_reading = doctor::worth_reading_at_once(&machine);
    let filter = invocation.filter.clone();
    options.wanted = Some(Arc::new(move |object| {
        is_worth_reading(object) || (is_filtered && filter.may_select(object))
    }));
    let coverage = if is_filtered || args.all || invocation.format.is_for_programs() {
        Coverage::Kernels
    } else {
        Coverage::Verdicts
    };

    let mut reports = Vec::new();
    let mut stack = doctor::Stack::default();
    let inventory = invocation.load_by(inputs, options, |loader| {
        loader.run();
        let inventory = loader.snapshot();
        stack = doctor::Stack::of(&inventory);
        reports = doctor::examine(
            &inventory.files,
            &stack,
            &machine,
            invocation.query(),
            coverage,
        );
    });
    if reports.is_empty() {
        explain_emptiness(invocation, &inventory);
    }
    match invocation.format {
        Format::Json => data::write_json(
            &data::listing(&reports, &allowed, Format::Json),
            &machine,
            &stack.unchecked(&machine),
            out,
        )?,
        Format::Jsonl | Format::Csv => {
            invocation.print(&data::listing(&reports, &allowed, invocation.format), out)?
        }
        _ if reports.is_empty() => {}
        Format::Table | Format::Markdown => {
            let screen = DoctorScreen {
                summary: Summary::of(&reports, &allowed, args.all),
                stack: &stack,
                machine: &machine,
            };
            if args.all {
                screen.write(&mut Page::new(invocation, out), usize::MAX)?;
            } else {
                page::write_summary(invocation, MOST_LINES, out, |page, room| {
                    screen.write(page, room)
                })?;
            }
        }
    }
    let fails = reports
        .iter()
        .any(|report| report.fails() && !allowed.contain_owner_of(&report.file));
    let is_blind = !is_whole
        || (reports.is_empty() && gate::minds_emptiness(invocation, &inventory, &args.allow));
    gate::conclude(
        invocation,
        &inventory,
        Finish::of(fails, is_blind),
        &allowed,
        |_| false,
        out,
    )
}

/// With whether every GPU could be found.
fn machine(args: &Doctor, patience: Duration) -> Result<(Machine, bool), Failure> {
    let (mut machine, troubles) = match &args.gpu[..] {
        [] => machine::detect(patience),
        lists => (
            Machine {
                gpus: lists.iter().flat_map(|list| list.0.clone()).collect(),
                ..Machine::default()
            },
            Vec::new(),
        ),
    };
    troubles.iter().for_each(say);
    if machine.gpus.is_empty() {
        let looked = if !machine.left_out.is_empty() {
            format!(" but {}", machine.left_out.join("; "))
        } else if troubles.is_empty() {
            ": nvidia-smi is not on PATH or lists none, and the system lists none of AMD's, Intel's or Apple's".to_owned()
        } else {
            String::new()
        };
        return Err(Failure::Usage(format!(
            "no GPU was found{looked}\nname one, as in: gpubrowse doctor --gpu H100 --driver 580"
        )));
    }
    machine.driver = args.driver.clone().or(machine.driver);
    machine.host = args.host.or(machine.host);
    machine.macos = args.macos.or(machine.macos);
    machine.rocm = args.rocm;
    Ok((machine, troubles.is_empty()))
}

fn explain_emptiness(invocation: &Invocation, inventory: &Inventory) {
    if invocation.filter.is_empty() && inventory.objects().any(|object| object.is_code()) {
        say("no verdict: none of the GPU code has kernels that a driver would load here");
    } else {
        invocation.explain_emptiness(inventory, Subject::Kernels);
    }
}
