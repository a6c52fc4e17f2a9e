//! `prune`: a smaller copy for some GPUs.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

use super::args::Prune;
use super::invocation::Invocation;
use super::page::Page;
use super::{Exit, Failure, Outcome, say};
use crate::arch::Vendor;
use crate::arch::gpu::Gpu;
use crate::load::{Input, Needs, Options};
use crate::prune::{self, FileOutcome, Job, Keep};
use crate::query::group::group_by;
use crate::query::{Unit, Value};
use crate::report::{Column, Format, Listing, json};
use crate::text;

const MOST_FILES: usize = 8;
const MOST_REASONS: usize = 5;

pub(super) fn run(invocation: &Invocation, args: &Prune, out: &mut dyn Write) -> Outcome {
    let gpus: Vec<Gpu> = args.gpu.iter().flat_map(|list| list.0.clone()).collect();
    if let Some(gpu) = gpus
        .iter()
        .find(|gpu| !matches!(gpu.target.vendor(), Some(Vendor::Amd | Vendor::Nvidia)))
    {
        return Err(Failure::Usage(format!(
            "only AMD's and NVIDIA's code is pruned, and {} is neither's",
            gpu.label()
        )));
    }
    prune::admit(&args.path, args.output.as_deref()).map_err(Failure::usage)?;
    let options = Options {
        needs: Needs::default(),
        ..invocation.options(&[])
    };
    let inventory = invocation.load(vec![Input::path(&args.path)], options.clone());
    if !inventory.unreadable.is_empty() {
        return invocation.conclude(&inventory, out);
    }
    if let Some(gpu) = prune::unserved(&inventory, &gpus) {
        invocation.conclude(&inventory, out)?;
        say(format_args!(
            "nothing was written: {} could load nothing of {}",
            gpu.label(),
            args.path.display()
        ));
        return Ok(Exit::No);
    }

    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_msg}").expect("a valid template"));
    let announce = |activity: &str| bar.set_message(text::printable(activity).into_owned());
    let keep = Keep::Fitting(&gpus);
    let job = Job {
        input: &args.path,
        inventory: &inventory,
        keep,
        options,
        announce: &announce,
    };
    let output = if args.dry_run {
        None
    } else {
        args.output.as_deref()
    };
    let outcome = job.run(output);
    bar.finish_and_clear();
    let outcome = outcome.map_err(Failure::usage)?;

    match invocation.format {
        Format::Json => json::write_answer(out, &outcome)?,
        Format::Jsonl | Format::Csv => invocation.print(&for_programs(&outcome.files), out)?,
        Format::Table | Format::Markdown => {
            let page = &mut Page::new(invocation, out);
            write_files(page, &outcome.files, args.all)?;
            write_conclusion(page, &outcome, &prune::losers(&inventory, keep, &outcome))?;
        }
    }
    out.flush()?;
    for file in inventory
        .files_with_code()
        .filter(|file| file.host.is_some())
    {
        let is_emptied = file
            .objects()
            .all(|object| !keep.keeps(object.kind, object.target()));
        if is_emptied
            && outcome
                .files
                .iter()
                .any(|each| each.is_changed && each.file == file.relative())
        {
            say(format_args!(
                "warning: {} has nothing for these GPUs, and is left without GPU code",
                file.relative()
            ));
        }
    }
    if invocation.format.is_for_programs() && outcome.output.is_some() {
        say(UNTRIED);
    }
    invocation.conclude_with(&inventory, |object| !object.is_incidental(), out)
}

const UNTRIED: &str =
    "No pruned file has been run on a GPU by us: test this one before you ship it.";

fn for_programs(files: &[FileOutcome]) -> Listing<'_> {
    let columns = Column::several(&[
        ("file", Unit::Text),
        ("before", Unit::Bytes),
        ("after", Unit::Bytes),
        ("left_alone", Unit::Text),
        ("zeroed", Unit::Bytes),
    ]);
    let rows = files.iter().map(|file| {
        vec![
            (&file.file).into(),
            file.before.into(),
            file.after.into(),
            file.left_alone.as_ref().into(),
            file.zeroed.into(),
        ]
    });
    Listing::of_values("files", columns, rows.collect())
}

fn write_files(page: &mut Page, files: &[FileOutcome], is_full: bool) -> io::Result<()> {
    let mut changed: Vec<&FileOutcome> = files.iter().filter(|file| file.is_changed).collect();
    changed.sort_by_key(|file| std::cmp::Reverse(file.before - file.after + file.zeroed));
    let (shown, rest) = changed.split_at(if is_full {
        changed.len()
    } else {
        changed.len().min(MOST_FILES)
    });
    let rows = shown.iter().map(|file| -> Vec<Value> {
        vec![
            file.before.into(),
            file.after.into(),
            file.zeroed.into(),
            (&file.file).into(),
        ]
    });
    let columns = Column::several(&[
        ("before", Unit::Bytes),
        ("after", Unit::Bytes),
        ("zeroed", Unit::Bytes),
        ("file", Unit::Text),
    ]);
    page.table(&Listing::of_values("files", columns, rows.collect()))?;
    if !rest.is_empty() {
        page.line(&format!(
            "and {}; --all lists them",
            text::count(rest.len(), "more file")
        ))?;
    }
    page.gap();
    let left = group_by(
        files.iter().filter(|file| file.left_alone.is_some()),
        |file| &file.left_alone,
    );
    for alike in left
        .iter()
        .take(if is_full { usize::MAX } else { MOST_REASONS })
    {
        let names: Vec<&str> = alike
            .iter()
            .map(|file| text::base_name(&file.file))
            .collect();
        let why = alike[0].left_alone.as_deref().unwrap_or_default();
        page.hanging(&format!(
            "Left alone: {}: {why}.",
            text::some_of(&names, if is_full { usize::MAX } else { 2 })
        ))?;
    }
    if left.len() > MOST_REASONS && !is_full {
        page.line("--all has more that were left alone.")?;
    }
    Ok(())
}

fn write_conclusion(page: &mut Page, outcome: &prune::Outcome, losers: &[Gpu]) -> io::Result<()> {
    let saved = outcome.before.saturating_sub(outcome.after);
    let share = saved as f64 * 100.0 / outcome.before.max(1) as f64;
    let figures = format!(
        "{} → {}, {share:.0}% less",
        text::bytes(outcome.before),
        text::bytes(outcome.after)
    );
    page.hanging(&match &outcome.output {
        Some(output) => format!("Wrote {output}: {figures}."),
        None => format!("It would go from {figures}. Nothing was written."),
    })?;
    if !outcome.files.iter().any(|file| file.is_changed) {
        return page.line("Nothing could be dropped.");
    }
    if !losers.is_empty() {
        let names: Vec<&str> = losers.iter().map(|gpu| gpu.name.as_str()).collect();
        page.hanging(&format!(
            "These can no longer run it: {}.",
            names.join(", ")
        ))?;
    }
    page.hanging(UNTRIED)
}

/// What `prune` would take off the inputs, if it dropped just this code. `None` where it would refuse one.
pub(super) fn saving(
    invocation: &Invocation,
    paths: &[std::path::PathBuf],
    inventory: &crate::inventory::Inventory,
    dropped: &[crate::query::CodePattern],
) -> Option<u64> {
    let [input] = paths else {
        return None;
    };
    prune::admit(input, None).ok()?;
    let is_dropped = |kind, target: &crate::arch::Target| {
        dropped.iter().any(|pattern| match pattern {
            crate::query::CodePattern::Kind(wanted) => *wanted == kind,
            crate::query::CodePattern::Target(pattern) => pattern.matches(target),
        })
    };
    let job = Job {
        input,
        inventory,
        keep: Keep::AllBut(&is_dropped),
        options: invocation.options(&[]),
        announce: &|_| (),
    };
    job.run(None)
        .ok()
        .map(|outcome| outcome.before.saturating_sub(outcome.after))
}
