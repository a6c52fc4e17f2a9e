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
use crate::arch::occupancy::Launch;
use crate::format::model::Status;
use crate::inventory::{CodeObject, Inventory, Limit, Limits, Row};
use crate::isa::external::{Settings, Tools};
use crate::load::{Input, Loader, Options};
use crate::query::field::Subject;
use crate::query::sort::Sort;
use crate::query::{Field, Filter, Value};
use crate::report::{Format, Listing, Screen, Shape, empty};
use crate::text;

/// More damaged objects than this are only counted on stderr.
const MOST_COMPLAINTS: usize = 20;

pub(super) struct Invocation {
    pub flags: Common,
    /// `--target`, `--kernel` and `--filter` together.
    pub filter: Filter,
    pub launch: Launch,
    pub format: Format,
    pub screen: Screen,
    pub tools: Tools,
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
            launch: Launch {
                block: flags.block,
                dynamic_shared: flags.dynamic_shared,
            },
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

    /// How to read when every object is wanted.
    pub fn options(&self) -> Options {
        let flags = &self.flags;
        let usual = Limits::default();
        let limits = Limits {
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
        };
        let decode = Field::all()
            .filter(|&field| self.mentions(field))
            .filter_map(Field::depth)
            .max();
        Options {
            scan: !flags.no_scan,
            limits,
            decode,
            ..Options::default()
        }
    }

    /// How to read when only what the filter selects is wanted.
    pub fn selective_options(&self) -> Options {
        let filter = self.filter.clone();
        let wanted = move |object: &Arc<CodeObject>| filter.may_select(object);
        Options {
            wanted: Some(Arc::new(wanted)),
            demangle: self.filter.is_about_kernels(),
            ..self.options()
        }
    }

    /// Leaves out the facts that are dear to read, unless a flag names them.
    pub fn frugal(&self, options: Options) -> Options {
        let in_bitcode = [Field::SharedBytes, Field::MaxThreads, Field::Params];
        Options {
            hash_code: self.mentions_hash(),
            reads_bitcode: in_bitcode.iter().any(|&field| self.mentions(field)),
            ..options
        }
    }

    /// Whether a flag names a hash of the code, which is otherwise not worth working out.
    pub fn mentions_hash(&self) -> bool {
        self.mentions(Field::CodeHash) || self.mentions(Field::TextHash)
    }

    /// Whether a flag names this field.
    pub fn mentions(&self, field: Field) -> bool {
        self.filter.mentions(field)
            || self
                .flags
                .columns
                .iter()
                .chain(&self.flags.sort)
                .any(|&named| named == field)
    }

    /// Refuses a field in `--sort` or `--columns` that the command's rows do not have.
    pub fn accept_fields(&self, command: &str, has: impl Fn(Field) -> bool) -> Result<(), Failure> {
        let foreign = self
            .flags
            .columns
            .iter()
            .chain(&self.flags.sort)
            .find(|&&field| !has(field));
        foreign.map_or(Ok(()), |field| {
            Err(Failure::Usage(format!(
                "the rows of `{command}` have no `{}`; try `kernels`",
                field.name
            )))
        })
    }

    /// Reads the inputs, with progress on a terminal's stderr once it takes long enough to notice.
    /// The inventory is never dropped: the process is about to end, and that frees it much faster.
    pub fn load(&self, inputs: Vec<Input>, options: Options) -> ManuallyDrop<Inventory> {
        self.load_by(inputs, options, Loader::run)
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
    }

    pub fn sources(&self) -> Sources {
        Sources::new(self.flags.source_map.clone())
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape {
            format: self.format,
            columns: &self.flags.columns,
            launch: self.launch,
        }
    }

    pub fn sort(&self) -> Option<Sort> {
        self.flags.sort.map(|field| Sort {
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
        self.arrange(rows, |field, row| field.get(row, self.launch));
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
        if !inventory.objects.is_empty() || inventory.unreadable.is_empty() {
            say(empty::reason(inventory, &self.filter, subject));
        }
    }

    /// Reports on stderr what could not be read, after the answer, and gives the exit status for that.
    pub fn conclude(&self, inventory: &Inventory, out: &mut dyn Write) -> Outcome {
        out.flush()?;
        let mut exit = Exit::Done;
        let missing = inventory
            .objects
            .iter()
            .filter(|object| !object.is_code() && object.status() == Status::Unsupported);
        for object in missing {
            say(format_args!(
                "{}: {}",
                object.file().label,
                object.problems().collect::<Vec<_>>().join("; ")
            ))
        }

        if self.options().decode.is_some() {
            crate::inventory::code::doubts(&inventory.objects).inspect(|doubts| say(doubts));
        }

        let mut complaints: Vec<_> = inventory
            .malformed()
            .map(|object| complaint(object))
            .collect();
        complaints.dedup();
        complaints.iter().take(MOST_COMPLAINTS).for_each(say);
        if let Some(more @ 1..) = complaints.len().checked_sub(MOST_COMPLAINTS) {
            say(format_args!(
                "and {more} more; `objects -f status=malformed --columns id,file,problems` lists them"
            ));
        }
        let changed: Vec<_> = inventory.changed().collect();
        for file in changed.iter() {
            say(format_args!(
                "{} changed while it was being read",
                file.path
            ));
        }
        if !complaints.is_empty() || !changed.is_empty() {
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
    let is_own = object.container.damage.get().is_none();
    let target = object
        .target()
        .filter(|_| is_own)
        .map(|target| target.as_str());
    let place = [
        Some(object.file().label.as_str()),
        object.container.label.as_deref(),
        target,
    ];
    let problems: Vec<_> = object
        .problems()
        .take(if is_own { 3 } else { 1 })
        .map(|problem| text::shorten(problem, 400))
        .collect();
    format!(
        "{}: malformed: {}",
        place.into_iter().flatten().collect::<Vec<_>>().join(": "),
        problems.join("; ")
    )
}
