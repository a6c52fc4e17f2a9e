//! `diff`: what changed between two builds.

mod answer;

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use super::gate::{self, Finish};
use super::invocation::Invocation;
use super::page::Page;
use super::{Exit, Failure, Outcome, args, say};
use crate::analysis::allow::{Allowed, Places};
use crate::analysis::diff::{COMPARED, Saved, Side, Source, data, diff};
use crate::inventory::Inventory;
use crate::report::Format;

enum Loaded {
    Inventory(ManuallyDrop<Inventory>),
    Saved(ManuallyDrop<Saved>),
}

impl Loaded {
    fn open(invocation: &Invocation, path: &Path) -> Result<Self, Failure> {
        let input = match Source::open(path, invocation.limits()).map_err(Failure::usage)? {
            Source::Saved(saved) => {
                saved.admit(&invocation.filter).map_err(Failure::usage)?;
                return Ok(Self::Saved(ManuallyDrop::new(saved)));
            }
            Source::Input(input) => input,
        };
        // Other terms can select a kernel on one side and not its partner, which must still be read.
        let options = if invocation.flags.filter.is_empty() {
            invocation.selective_options(&COMPARED)
        } else {
            invocation.options(&COMPARED)
        };
        let inventory = invocation.load(vec![input], options);
        // Without this, every kernel of the other side would count as added or removed.
        if !inventory.has_objects()
            && let Some(unreadable) = inventory.unreadable.first()
        {
            return Err(Failure::usage(unreadable));
        }
        Ok(Self::Inventory(inventory))
    }

    fn side(&self) -> Side<'_> {
        match self {
            Self::Inventory(inventory) => Side::Inventory(inventory),
            Self::Saved(saved) => Side::Saved(saved),
        }
    }

    /// `finish` is `None` where no gate was asked for.
    fn conclude(
        &self,
        invocation: &Invocation,
        finish: Option<Finish>,
        allowed: &Places,
        out: &mut dyn Write,
    ) -> Outcome {
        match (self, finish) {
            (Self::Inventory(inventory), Some(finish)) => {
                gate::conclude(invocation, inventory, finish, allowed, |_| false, out)
            }
            (Self::Inventory(inventory), None) => invocation.conclude(inventory, out),
            (Self::Saved(_), finish) => Ok(finish.map_or(Exit::Done, Finish::exit)),
        }
    }
}

pub(super) fn run(invocation: &Invocation, args: &args::Diff, out: &mut dyn Write) -> Outcome {
    if args.old == Path::new("-") && args.new == args.old {
        return Err(Failure::Usage(
            "only one side can be standard input".to_owned(),
        ));
    }
    let allowed = Allowed::parse(&args.allow).map_err(Failure::usage)?;
    let old = Loaded::open(invocation, &args.old)?;
    let new = Loaded::open(invocation, &args.new)?;
    let mut diff = diff(old.side(), new.side(), invocation.query());
    if diff.is_empty() && diff.unchanged == 0 && diff.uncompared.describe().is_none() {
        say(if invocation.filter.is_empty() {
            "neither side has kernels"
        } else {
            "no kernel of either side matches the filter"
        });
    }
    let tripped: Vec<_> = args
        .fail_on
        .iter()
        .filter_map(|gate| Some((gate.name(), gate.trips(&diff, &allowed)?)))
        .collect();

    let blind: Vec<_> = args
        .fail_on
        .iter()
        .filter_map(|gate| Some((gate.name(), gate.why_blind(&diff)?)))
        .collect();

    let flags = &invocation.flags;
    let is_full =
        args.all || flags.sort.is_some() || flags.top.is_some() || !flags.columns.is_empty();
    invocation.arrange(&mut diff.changes, |field, change| {
        change.kernel.get(field, &invocation.context)
    });
    let sides = [&args.old, &args.new].map(|path| path.to_string_lossy().into_owned());
    match invocation.format {
        Format::Json => data::write_json(invocation.shape(), &diff, &tripped, out)?,
        Format::Jsonl | Format::Csv => {
            invocation.print(&data::facts(invocation.shape(), &diff), out)?
        }
        _ if is_full => answer::write_each(
            &mut Page::new(invocation, out),
            invocation,
            &diff,
            &sides,
            &tripped,
        )?,
        _ => answer::write_short(&mut Page::new(invocation, out), &diff, &sides, &tripped)?,
    }
    out.flush()?;
    if invocation.format.is_for_programs() {
        for (gate, why) in tripped.iter() {
            say(format_args!("--fail-on {gate}: {why}"));
        }
    }
    if matches!(invocation.format, Format::Jsonl | Format::Csv)
        && let Some(unknown) = diff.uncompared.describe()
    {
        say(unknown);
    }
    let mut is_blind = !blind.is_empty();
    for gate in &args.fail_on {
        if let Some(spot) = gate.blind_spot(&diff, &allowed) {
            say(format_args!(
                "--fail-on {} {spot}; --allow takes templates and files",
                gate.name()
            ));
            is_blind = true;
        }
    }
    for (gate, why) in &blind {
        say(format_args!(
            "--fail-on {gate} has nothing to compare: {why}"
        ));
    }
    let finish = (!args.fail_on.is_empty()).then_some(Finish::of(!tripped.is_empty(), is_blind));
    let exit = old.conclude(invocation, finish, &allowed.places, out)?;
    Ok(exit.max(new.conclude(invocation, finish, &allowed.places, out)?))
}
