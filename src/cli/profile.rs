//! `profile`, and what `--profile` adds to other commands.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::args::{self, Browse, Command};
use super::invocation::Invocation;
use super::page::{self, Page};
use super::{Exit, Failure, Outcome, say};
use crate::analysis::profile::summary::{Examined, Portion, Totals, examine};
use crate::analysis::profile::{self as analysis, Joined, data};
use crate::format::profile::Profile;
use crate::inventory::{Inventory, Row};
use crate::load::profile::ProfileError;
use crate::load::{self, Input, Needs, Options};
use crate::name::{Name, short};
use crate::query::{Field, Subject, Unit, Value};
use crate::report::{Column, Format, Listing, json};
use crate::text;

const MOST_LINES: usize = 24;
const MOST_HINTS: usize = 3;

/// Reads the profile that the command line names, in any of its ways.
pub(super) fn open(
    invocation: &mut Invocation,
    command: Option<&Command>,
    browse: &mut Browse,
) -> Result<(), Failure> {
    if browse.demo == Some(args::Demo::Profile) {
        invocation.profile = Some(Arc::new(super::demo::profile()));
        invocation.flags.profile = Some(super::demo::TRACE_NAME.into());
        return Ok(());
    }
    let mut stated_gpu = invocation.filter.gpu().cloned();
    match command {
        Some(Command::Profile(args)) => {
            invocation.flags.profile = Some(args.file.clone());
            stated_gpu = args.gpu.clone().or(stated_gpu);
        }
        None
        | Some(
            Command::Kernels { .. }
            | Command::Show(_)
            | Command::Explain(_)
            | Command::Disasm(_)
            | Command::Check(_),
        ) => {}
        Some(_) if invocation.flags.profile.is_none() => {}
        Some(_) => {
            return Err(Failure::usage(
                "--profile is for the browser, kernels, show, explain, disasm and check",
            ));
        }
    }
    let only_path = match &browse.paths[..] {
        [path] if command.is_none() && path.is_file() => Some(path),
        _ => None,
    };
    let is_named = invocation.flags.profile.is_some();
    if let Some(path) = invocation.flags.profile.as_ref().or(only_path).cloned() {
        match load::profile::open(&path, invocation.limits()) {
            Ok(mut profile) => {
                profile.stated_gpu = stated_gpu;
                invocation.profile = Some(Arc::new(profile));
                invocation.flags.profile = Some(path);
                browse.paths.truncate(if is_named { usize::MAX } else { 0 });
            }
            // Then it is code, and the loader has the last word.
            Err(error) if !is_named && !matches!(error, ProfileError::NeedsExport(_)) => {}
            Err(error) => {
                return Err(Failure::Usage(format!(
                    "cannot read {}: {error}",
                    path.display()
                )));
            }
        }
    }
    match invocation
        .named_fields()
        .find(|field| Field::OF_PROFILE.contains(field))
    {
        Some(field) if invocation.profile.is_none() => {
            Err(Failure::Usage(format!("`{}` needs --profile", field.name)))
        }
        _ => Ok(()),
    }
}

/// Tells of a profile's damage, after the answer.
pub(super) fn complain(invocation: &Invocation) -> Exit {
    let damage = invocation
        .profile
        .as_ref()
        .and_then(|profile| profile.damage.as_ref());
    let (Some(damage), Some(path)) = (damage, &invocation.flags.profile) else {
        return Exit::Done;
    };
    say(format_args!(
        "{}: {damage}, so kernels may be missing",
        path.display()
    ));
    Exit::Malformed
}

/// The inputs and the report's own cubins; without either, the active environment.
pub(super) fn inputs_for(
    invocation: &Invocation,
    profile: &Profile,
    mut inputs: Vec<Input>,
    options: &mut Options,
) -> Vec<Input> {
    inputs.extend(load::profile::inputs(profile));
    if !inputs.is_empty() || profile.kernels.is_empty() {
        return inputs;
    }
    super::environments::inputs(invocation, &[], options).unwrap_or_else(|why| {
        say(why);
        Vec::new()
    })
}

/// Lists the inputs from their headers. The join reads what the GPU loads.
fn load_joined<'p>(
    invocation: &Invocation,
    profile: &'p Profile,
    inputs: Vec<Input>,
    mut options: Options,
) -> (ManuallyDrop<Inventory>, Vec<Joined<'p>>) {
    let inputs = inputs_for(invocation, profile, inputs, &mut options);
    options.wanted = Some(Arc::new(|_| false));
    let mut joined = Vec::new();
    let inventory = invocation.load_by(inputs, options, |loader| {
        loader.run();
        joined = analysis::join(profile, &loader.snapshot());
    });
    invocation
        .context
        .timings
        .set(analysis::timings(profile, &joined))
        .ok();
    (inventory, joined)
}

/// For a command with `--profile`.
pub(super) fn load(
    invocation: &Invocation,
    profile: &Profile,
    inputs: Vec<Input>,
    options: Options,
) -> ManuallyDrop<Inventory> {
    let (inventory, joined) = load_joined(invocation, profile, inputs, options);
    let lost = joined
        .iter()
        .filter(|each| !each.matched.is_found())
        .map(|each| each.launched.time());
    if let Some(time) = lost.reduce(u64::saturating_add) {
        let share = text::percent(data::share(time, profile));
        say(format_args!(
            "{share} of the time is in code that is not here; `gpubrowse profile` says where it may be"
        ));
    }
    inventory
}

pub(super) fn run(
    invocation: &Invocation,
    inputs: Vec<Input>,
    is_full: bool,
    out: &mut dyn Write,
) -> Outcome {
    let Some(profile) = &invocation.profile else {
        return Ok(Exit::Trouble);
    };
    let options = Options {
        needs: Needs::default(),
        ..invocation.options(&[])
    };
    let (inventory, joined) = load_joined(invocation, profile, inputs, options);
    let selected: Vec<Row> = invocation.query().select(&inventory, Subject::Kernels);
    let all = examine(joined);
    let totals = Totals::of(profile, &all);
    let mut shown: Vec<&Examined> = all.iter().collect();
    if !invocation.filter.is_empty() {
        let asks_for_name = |each: &Examined| {
            invocation
                .filter
                .names()
                .any(|pattern| pattern.matches(&each.joined.name()))
        };
        shown.retain(|each| {
            each.joined
                .copies
                .first()
                .map_or_else(|| asks_for_name(each), |row| selected.contains(row))
        });
    }
    shown.truncate(invocation.flags.top.unwrap_or(usize::MAX));
    match invocation.format {
        Format::Json => json::write_lists_after(
            &data::Head::of(profile, &totals),
            &[&data::listing(profile, &shown)],
            out,
        )?,
        Format::Jsonl | Format::Csv => invocation.print(&data::listing(profile, &shown), out)?,
        _ if all.is_empty() => {}
        Format::Table | Format::Markdown => {
            let screen = ProfileScreen {
                profile,
                totals: &totals,
                shown: &shown,
            };
            if is_full || invocation.flags.top.is_some() {
                screen.write(&mut Page::new(invocation, out), usize::MAX)?;
            } else {
                page::write_summary(invocation, MOST_LINES, out, |page, room| {
                    screen.write(page, room)
                })?;
            }
        }
    }
    out.flush()?;
    remark_on(profile, &inventory);
    invocation.conclude_with(&inventory, |object| !object.is_incidental(), out)
}

fn remark_on(profile: &Profile, inventory: &Inventory) {
    let mut processors: Vec<_> = profile
        .used_devices()
        .iter()
        .map(|device| device.gpu().map(|gpu| gpu.target))
        .collect();
    processors.dedup();
    if profile.kernels.is_empty() {
        say(
            "no kernel ran in this profile. For PyTorch, add ProfilerActivity.CUDA to its activities",
        );
    } else if profile.gpu().is_none() && inventory.processors().len() > 1 {
        say("the profile does not name its GPU, so any copy may have run: name it with --gpu");
    } else if processors.len() > 1 && profile.stated_gpu.is_none() {
        say(
            "it has GPUs of several kinds, and the code is that of the busiest: --gpu names another",
        );
    }
}

struct ProfileScreen<'a> {
    profile: &'a Profile,
    totals: &'a Totals,
    shown: &'a [&'a Examined<'a>],
}

impl ProfileScreen<'_> {
    fn percent(&self, time_ns: u64) -> String {
        text::percent(data::share(time_ns, self.profile))
    }

    fn write(&self, page: &mut Page, room: usize) -> io::Result<()> {
        let profile = self.profile;
        let mut head = Vec::from_iter(profile.gpu().map(|gpu| gpu.label()));
        let chosen = if profile.is_sample { " chosen" } else { "" };
        let launches = if profile.launches() == 1 {
            "launch"
        } else {
            "launches"
        };
        head.push(format!(
            "{} in {}{chosen} {launches}",
            text::duration(profile.time_ns()),
            text::grouped(profile.launches())
        ));
        head.push(format!(
            "{} found",
            self.percent(self.totals.matched.time_ns)
        ));
        page.heading(&head.join(" · "))?;
        let (rows, rest) = self.shown.split_at(room.min(self.shown.len()));
        page.table(&self.table(rows, page.width()))?;
        if !rest.is_empty() {
            let time = rest
                .iter()
                .map(|each| each.joined.launched.time())
                .fold(0, u64::saturating_add);
            page.line(&format!(
                "and {} more, with {}; --all lists them",
                text::grouped(rest.len() as u64),
                self.percent(time)
            ))?;
        }
        page.gap();
        self.portion(page, self.totals.spilling, "in kernels that spill")?;
        self.portion(page, self.totals.advised, "in kernels with advice")?;
        self.portion(
            page,
            self.totals.small_grid,
            "in grids that leave the GPU part empty",
        )?;
        for (hint, time) in self.totals.hints.iter().take(room.clamp(1, MOST_HINTS)) {
            page.entry(self.percent(*time), &[format!("not found; {hint}")])?;
        }
        Ok(())
    }

    fn portion(&self, page: &mut Page, portion: Portion, what: &str) -> io::Result<()> {
        match portion.unknown_ns {
            0 => page.entry(self.percent(portion.time_ns), &[what.to_owned()]),
            unknown if unknown >= self.profile.time_ns() => Ok(()),
            unknown => page.entry(
                self.percent(portion.time_ns),
                &[format!("{what}; not known of {}", self.percent(unknown))],
            ),
        }
    }

    fn table<'e>(&self, all: &[&'e Examined], width: usize) -> Listing<'e> {
        let names: Vec<Name> = all.iter().map(|each| each.joined.name()).collect();
        let distinct: Vec<&Name> = crate::query::group::group_by(&names, |name| name)
            .iter()
            .map(|same| same[0])
            .collect();
        let labels: foldhash::HashMap<&Name, String> = distinct
            .iter()
            .copied()
            .zip(short::labels(&distinct))
            .collect();
        let mut rows = Vec::new();
        for (each, name) in all.iter().zip(&names) {
            let joined = &each.joined;
            let launched = joined.launched;
            let config = joined
                .agreed(|row| row.object.config_in_words())
                .map_or(String::new(), |config| format!(" ({config})"));
            let source = match joined.found().first() {
                Some(row) => text::clip(
                    row.object
                        .file()
                        .package
                        .as_ref()
                        .map_or(row.object.file().base_name(), |package| {
                            package.name.trim_start_matches("nvidia-")
                        }),
                    12,
                )
                .into_owned()
                .into(),
                None => joined.matched.into(),
            };
            let advice = each.advice.as_ref().map(|rules| match &rules[..] {
                [] => String::new(),
                [rule] => rule.name().to_owned(),
                [rule, more @ ..] => format!("{} +{}", rule.name(), more.len()),
            });
            rows.push(vec![
                launched.time_ns.map_or(Value::Null, |time| {
                    Value::Percent(data::share(time, self.profile))
                }),
                launched.time_ns.into(),
                launched.launches.into(),
                source,
                each.loop_spills.into(),
                joined.occupancy().into(),
                advice.into(),
                format!("{}{config}", labels[name]).into(),
            ]);
        }
        let mut columns = vec![
            Column::new("share", Unit::Percent),
            Column::new("time", Unit::Nanoseconds),
            Column::new("launches", Unit::Count),
            Column::new("package", Unit::WORD),
            Column::warning("loop_spills"),
            Column::new("waves", Unit::Count),
            Column::new("advice", Unit::WORD),
            Column::new("kernel", Unit::Text),
        ];
        for index in (0..columns.len() - 1).rev() {
            let is_empty = rows
                .iter()
                .all(|row| matches!(&*row[index].text(), "" | "0"));
            // On a narrow screen the code's facts matter more than these.
            let is_spare = width < 100 && matches!(&*columns[index].key, "time" | "launches");
            if is_empty || is_spare {
                columns.remove(index);
                rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        Listing::of_values("kernels", columns, rows)
    }
}
