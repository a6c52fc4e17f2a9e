//! `diff`: what changed between two builds.

mod answer;
mod data;

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use super::args;
use super::page::Page;
use super::session::Session;
use super::{Exit, Failure, Outcome, say};
use crate::analysis::allow::Templates;
use crate::analysis::diff::{Saved, Side, Source, diff};
use crate::inventory::Inventory;
use crate::report::Format;

enum Loaded {
    Inventory(ManuallyDrop<Inventory>),
    Saved(ManuallyDrop<Saved>),
}

impl Loaded {
    fn open(session: &Session, path: &Path) -> Result<Self, Failure> {
        let input = match Source::open(path).map_err(Failure::Usage)? {
            Source::Saved(saved) => return Ok(Self::Saved(ManuallyDrop::new(saved))),
            Source::Input(input) => input,
        };
        // Other terms can select a kernel on one side and not its partner, which must still be read.
        let options = if session.flags.filter.is_empty() { session.selective_options() } else { session.options() };
        let inventory = session.load(vec![input], options);
        // Without this, every kernel of the other side would count as added or removed.
        match inventory.unreadable.first().filter(|_| inventory.objects.is_empty()) {
            Some(unreadable) => Err(Failure::Usage(format!("cannot read {}: {}", unreadable.path, unreadable.reason))),
            None => Ok(Self::Inventory(inventory)),
        }
    }

    fn side(&self) -> Side<'_> {
        match self {
            Self::Inventory(inventory) => Side::Inventory(inventory),
            Self::Saved(saved) => Side::Saved(saved),
        }
    }

    fn conclude(&self, session: &Session, out: &mut dyn Write) -> Outcome {
        if let Self::Inventory(inventory) = self { session.conclude(inventory, out) } else { Ok(Exit::Done) }
    }
}

pub(super) fn run(session: &Session, args: &args::Diff, out: &mut dyn Write) -> Outcome {
    if args.old == Path::new("-") && args.new == args.old {
        return Err(Failure::Usage("only one side can be standard input".to_owned()));
    }
    let allowed = Templates::parse(&args.allow).map_err(Failure::Usage)?;
    let (old, new) = (Loaded::open(session, &args.old)?, Loaded::open(session, &args.new)?);
    let mut diff = diff(old.side(), new.side(), &session.filter, session.launch);
    if diff.is_empty() && diff.unchanged == 0 {
        say(if session.filter.is_empty() {
            "neither side has kernels"
        } else {
            "no kernel of either side matches the filter"
        });
    }
    let tripped: Vec<_> =
        args.fail_on.iter().filter_map(|gate| Some((gate.name(), gate.trips(&diff, &allowed)?))).collect();

    let flags = &session.flags;
    let is_full = args.all || flags.sort.is_some() || flags.top.is_some() || !flags.columns.is_empty();
    session.arrange(&mut diff.changes, |field, change| change.kernel.get(field, session.launch));
    match session.format {
        Format::Json => data::write_json(session, &diff, &tripped, out)?,
        Format::Jsonl | Format::Csv => session.print(&data::facts(session, &diff), out)?,
        _ if is_full => answer::write_each(&mut Page::new(session, out), session, &diff, &tripped)?,
        _ => answer::write_short(&mut Page::new(session, out), &diff, &tripped)?,
    }
    out.flush()?;
    if session.format.is_for_programs() {
        tripped.iter().for_each(|(gate, why)| say(format_args!("--fail-on {gate}: {why}")));
    }
    let exit = old.conclude(session, out)?.max(new.conclude(session, out)?);
    Ok(exit.max(if tripped.is_empty() { Exit::Done } else { Exit::No }))
}
