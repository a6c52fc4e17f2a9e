//! The common flags, resolved once, and the steps that every command shares.

use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::args::Common;
use super::{Exit, Failure, Outcome, say};
use crate::analysis::explain::Sources;
use crate::arch::Target;
use crate::arch::occupancy::Launch;
use crate::format::model::Status;
use crate::inventory::{CodeObject, Inventory, Limit, Limits, Row, code};
use crate::isa::external::{Settings, Tools};
use crate::load::{Input, Loader, Options};
use crate::query::field::{self, Subject};
use crate::query::sort::Sort;
use crate::query::{Context, Field, Filter, Query, Value};
use crate::report::{Format, Listing, Screen, Shape, empty};
use crate::text;

/// More damaged objects than this are only counted on stderr.
const MOST_COMPLAINTS: usize = 20;

pub(super) struct Invocation {
    pub flags: Common,
    /// `--target`, `--kernel` and `--filter` together.
    pub filter: Filter,
    pub context: Context,
    pub format: Format,
    pub screen: Screen,
    pub tools: Tools,
    /// What `--profile` or `profile` names.
    pub profile: Option<Arc<crate::format::profile::Profile>>,
}

pub(super) fn inputs(paths: &[PathBuf]) -> Vec<Input> {
    paths.iter().map(Input::path).collect()
}

/// With no locale at all, as in many containers, the terminal is still almost surely one for UTF-8.
fn is_utf8_locale() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    locale.is_none_or(|locale| locale.to_lowercase().replace('-', "").contains("utf8"))
}

impl Invocation {
    pub fn new(flags: Common) -> Result<Self, Failure> {
        let query = flags.filter.join(" ");
        let filter = Filter::parse(&query).map_err(|error| {
            let before = text::width(&query[..error.span.start]);
            let marked = text::width(&query[error.span.clone()]);
            Failure::Usage(format!(
                "in the filter: {error}\n  {query}\n  {}{}",
                " ".repeat(before),
                "^".repeat(marked.max(1))
            ))
        })?;
        let is_terminal = io::stdout().is_terminal();
        let width = is_terminal.then(|| {
            crossterm::terminal::size()
                .ok()
                .map(|(width, _)| width.into())
                .filter(|&width| width > 0)
                .unwrap_or(80)
        });
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Ok(Self {
            filter: filter.and_targets(&flags.target).and_names(&flags.kernel),
            context: Context {
                launch: Launch {
                    block: flags.block,
                    dynamic_shared: flags.dynamic_shared,
                    on: None,
                },
                ..Context::default()
            },
            profile: None,
            format: flags.format,
            screen: Screen {
                width,
                colour: is_terminal && wants_colour,
                ascii: flags.ascii || (is_terminal && !is_utf8_locale()),
            },
            tools: Tools::new(
                [flags.llvm_objdump.clone(), flags.nvdisasm.clone()],
                flags.time_limit,
                Settings {
                    programs: ["--llvm-objdump", "--nvdisasm"],
                    time_limit: "--time-limit",
                },
            ),
            flags,
        })
    }

    pub fn query(&self) -> Query<'_> {
        Query {
            filter: &self.filter,
            context: &self.context,
        }
    }

    /// How long nvidia-smi or Python may take. The first needs some seconds where the driver has to wake eight GPUs.
    pub fn patience(&self) -> Duration {
        self.flags.time_limit.unwrap_or(Duration::from_secs(15))
    }

    pub fn limits(&self) -> Limits {
        let flags = &self.flags;
        let usual = Limits::default();
        Limits {
            buffer: Limit {
                most: flags.max_unpacked.unwrap_or(usual.buffer.most),
                setting: "--max-unpacked",
            },
            total: Limit {
                most: flags.max_total.unwrap_or(usual.total.most),
                setting: "--max-total",
            },
            depth: Limit {
                most: flags.max_depth.map_or(usual.depth.most, u64::from),
                setting: "--max-depth",
            },
        }
    }

    /// The fields that the flags name.
    pub fn named_fields(&self) -> impl Iterator<Item = Field> {
        self.filter
            .fields()
            .chain(self.flags.columns.iter().copied())
            .chain(self.flags.sort)
    }

    /// How to read every object, for a command that looks at `fields` beside those that the flags name.
    pub fn options(&self, fields: &[Field]) -> Options {
        Options {
            scan: !self.flags.no_scan,
            limits: self.limits(),
            needs: field::needs(self.named_fields().chain(fields.iter().copied())),
            ..Options::default()
        }
    }

    /// Like [`Self::options`], when only what the filter selects is wanted.
    pub fn selective_options(&self, fields: &[Field]) -> Options {
        let filter = self.filter.clone();
        Options {
            wanted: Some(Arc::new(move |object| filter.may_select(object))),
            ..self.options(fields)
        }
    }

    /// Refuses a field in `--sort` or `--columns` that the command's rows do not have.
    pub fn accept_fields(&self, command: &str, has: impl Fn(Field) -> bool) -> Result<(), Failure> {
        for &field in self.flags.columns.iter().chain(&self.flags.sort) {
            if !has(field) {
                return Err(Failure::Usage(format!(
                    "the rows of `{command}` have no `{}`; try `kernels`",
                    field.name
                )));
            }
        }
        Ok(())
    }

    /// Reads the inputs, with progress on a terminal's stderr once it takes long enough to notice.
    /// The inventory is never dropped: the process is about to end, and that frees it much faster.
    pub fn load(&self, inputs: Vec<Input>, options: Options) -> ManuallyDrop<Inventory> {
        match &self.profile {
            Some(profile) => super::profile::load(self, profile, inputs, options),
            None => self.load_by(inputs, options, Loader::run),
        }
    }

    pub fn load_by(
        &self,
        inputs: Vec<Input>,
        options: Options,
        read: impl FnOnce(&Loader),
    ) -> ManuallyDrop<Inventory> {
        let loader = ManuallyDrop::new(Loader::new(inputs, options));
        let (done, finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // Rows that stream to the same terminal would be mixed with it.
            if io::stderr().is_terminal() && !(self.streams() && self.screen.width.is_some()) {
                let loader = &loader;
                scope.spawn(move || {
                    let bar = ProgressBar::no_length().with_style(
                        ProgressStyle::with_template("{wide_msg}").expect("a valid template"),
                    );
                    while finished.recv_timeout(Duration::from_millis(250))
                        == Err(RecvTimeoutError::Timeout)
                    {
                        bar.set_message(
                            text::printable(&loader.progress().to_string()).into_owned(),
                        );
                    }
                    bar.finish_and_clear();
                });
            }
            read(&loader);
            drop(done);
        });
        ManuallyDrop::new(loader.snapshot())
    }

    /// Whether rows can be printed before all are known.
    pub fn streams(&self) -> bool {
        matches!(self.format, Format::Jsonl | Format::Csv)
            && self.flags.sort.is_none()
            && !self.flags.reverse
            && self.profile.is_none()
    }

    pub fn sources(&self) -> Sources {
        Sources::new(self.flags.source_map.clone())
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape {
            format: self.format,
            columns: &self.flags.columns,
            context: &self.context,
        }
    }

    pub fn sort(&self) -> Option<Sort> {
        let by_time = self.context.timings.get().map(|_| Field::Time);
        self.flags.sort.or(by_time).map(|field| Sort {
            field,
            reversed: self.flags.reverse,
        })
    }

    /// Applies `--sort`, `--reverse` and `--top`.
    pub fn arrange<T>(&self, items: &mut Vec<T>, key: impl for<'a> Fn(Field, &'a T) -> Value<'a>) {
        match self.sort() {
            Some(sort) => sort.apply(items, |item| key(sort.field, item)),
            None if self.flags.reverse => items.reverse(),
            None => {}
        }
        items.truncate(self.flags.top.unwrap_or(usize::MAX));
    }

    pub fn arrange_rows(&self, rows: &mut Vec<Row>) {
        self.arrange(rows, |field, row| field.get(row, &self.context));
    }

    /// Whether names should keep only what tells them apart, which is for a terminal alone.
    pub fn shortens(&self) -> bool {
        self.format == Format::Table && self.screen.width.is_some()
    }

    pub fn print(&self, listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
        listing.write(out, self.format, self.screen)
    }

    /// Says why nothing was selected.
    pub fn explain_emptiness(&self, inventory: &Inventory, subject: Subject) {
        if self.profile.is_some() && inventory.has_objects() {
            say("no kernel that ran is selected");
        } else if inventory.has_objects() || inventory.unreadable.is_empty() {
            say(empty::reason(inventory, &self.filter, subject));
        }
    }

    /// Reports on stderr what could not be read, after the answer, and gives the exit status for that.
    pub fn conclude(&self, inventory: &Inventory, out: &mut dyn Write) -> Outcome {
        self.conclude_with(inventory, |_| true, out)
    }

    /// For a command that has told of some of the damage itself, or to which some is of no concern.
    pub fn conclude_with(
        &self,
        inventory: &Inventory,
        concerns: impl Fn(&CodeObject) -> bool,
        out: &mut dyn Write,
    ) -> Outcome {
        out.flush()?;
        for object in inventory.objects() {
            if !object.is_code() && object.status() == Status::Unsupported && concerns(object) {
                let problems: Vec<&str> = object.problems().collect();
                say(format_args!(
                    "{}: {}",
                    object.file().label,
                    problems.join("; ")
                ));
            }
        }
        if self.named_fields().any(|field| field.depth().is_some())
            && let Some(doubts) = code::doubts(inventory)
        {
            say(doubts);
        }
        let mut exit = Exit::Done;
        let malformed = inventory.malformed().filter(|object| concerns(object));
        let mut complaints: Vec<String> = malformed.map(|object| complaint(object)).collect();
        complaints.dedup();
        for complaint in complaints.iter().take(MOST_COMPLAINTS) {
            say(complaint);
            exit = Exit::Malformed;
        }
        if complaints.len() > MOST_COMPLAINTS {
            let more = complaints.len() - MOST_COMPLAINTS;
            say(format_args!(
                "and {more} more; `objects -f status=malformed --columns id,file,problems` lists them"
            ));
        }
        for file in inventory.changed() {
            say(format_args!(
                "{} changed while it was being read",
                file.path
            ));
            exit = Exit::Malformed;
        }
        for unreadable in &inventory.unreadable {
            say(unreadable);
            exit = Exit::Trouble;
        }
        Ok(exit)
    }
}

/// A container's damage reads the same for all its entries, so that it is said once.
fn complaint(object: &CodeObject) -> String {
    let mut place = vec![object.file().label.as_str()];
    place.extend(object.container.label.as_deref());
    let mut most_problems = 1;
    if object.container.damage.get().is_none() {
        place.extend(object.target().map(Target::as_str));
        most_problems = 3;
    }
    let problems: Vec<_> = object
        .problems()
        .take(most_problems)
        .map(|problem| text::shorten(problem, 400))
        .collect();
    format!("{}: malformed: {}", place.join(": "), problems.join("; "))
}
