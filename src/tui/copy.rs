//! The text of what is copied. Nothing in it is shortened.

use super::Event;
use super::model::{Answer, Basis, Question, View};
use super::state::App;
use crate::analysis::allow::Places;
use crate::analysis::{diff, doctor, findings, size};
use crate::inventory::Row;
use crate::machine::Machine;
use crate::query::field::Subject;
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::{Format, Listing, Shape, facts};
use crate::text;

/// Up to this many rows are copied at once, so that a `q` right after cannot lose them. More go to a thread.
const AT_ONCE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Copyable {
    Facts,
    Parameters,
    Name,
    Symbol,
    Json,
    Markdown,
    Csv,
    Shown,
    Command,
}

impl Copyable {
    pub const MENU: [(Self, &str, &str); 9] = [
        (Self::Facts, "facts", "of the selected or marked rows"),
        (
            Self::Parameters,
            "parameters",
            "the layout: offset, size and type",
        ),
        (Self::Name, "name", "demangled"),
        (Self::Symbol, "symbol", "as stored"),
        (
            Self::Json,
            "json",
            "every field of the selected or marked rows",
        ),
        (Self::Markdown, "markdown", "the table, or its marked rows"),
        (Self::Csv, "csv", "the table, or its marked rows"),
        (
            Self::Shown,
            "tab",
            "the detail tab; of source, the kernel's part",
        ),
        (Self::Command, "command line", "that prints this view"),
    ];
}

/// The rows to copy, with the one that stands for each group first.
struct Selection {
    groups: Vec<Vec<Row>>,
    is_marked: bool,
    label: String,
}

impl App {
    pub fn copy(&mut self, what: Copyable) {
        let copied = match what {
            Copyable::Command => (command_line(self), "the command line".to_owned()),
            Copyable::Shown => (
                self.viewer.document.plain_text(),
                format!("the {} tab", self.tab.title()),
            ),
            _ => {
                let selection = self.selection();
                let answer = self.answer.clone();
                let mut rows: usize = selection.groups.iter().map(Vec::len).sum();
                if matches!(what, Copyable::Markdown | Copyable::Csv) {
                    rows += answer.table.rows.len();
                }
                if rows > AT_ONCE {
                    let events = self.events.clone();
                    std::thread::spawn(move || {
                        events
                            .send(Event::Copied(write(what, &selection, &answer)))
                            .ok();
                    });
                    return;
                }
                write(what, &selection, &answer)
            }
        };
        self.handle(Event::Copied(copied));
    }

    fn selection(&self) -> Selection {
        if !self.marked.is_empty() {
            let groups = self.marked.iter().map(|(_, rows)| rows.clone()).collect();
            return Selection {
                groups,
                is_marked: true,
                label: text::count(self.marked.len(), "marked row"),
            };
        }
        let Some(line) = self.selected() else {
            return Selection {
                groups: Vec::new(),
                is_marked: false,
                label: String::new(),
            };
        };
        let mut rows = self.answer.table.rows_of(line).to_vec();
        let lead = self.answer.lead(line);
        rows.sort_by_key(|row| Some(row) != lead);
        let is_family = matches!(line.key, super::model::Key::Template(_));
        let label = match lead.and_then(Row::name) {
            Some(name) if !is_family => self.answer.overview.kernels.label(name),
            _ => self.answer.label(line),
        };
        Selection {
            groups: vec![rows],
            is_marked: false,
            label: text::shorten(&label, 40).into_owned(),
        }
    }
}

/// The text, and what to call it.
fn write(what: Copyable, selection: &Selection, answer: &Answer) -> (String, String) {
    let question = &answer.question;
    let rows: Vec<_> = selection.groups.iter().flatten().cloned().collect();
    let (text, noun) = match what {
        Copyable::Name => (of_each(what, &rows, question), "the name"),
        Copyable::Symbol => (of_each(what, &rows, question), "the symbol"),
        Copyable::Parameters => (of_each(what, &rows, question), "the parameters"),
        Copyable::Json if !rows.is_empty() => {
            let fields = Field::listed(question.subject).collect();
            let report =
                columns::of_rows(question.subject, &rows, fields, &question.context, false);
            (report.to_text(Format::Json), "the JSON")
        }
        Copyable::Markdown | Copyable::Csv => {
            let (format, noun) = if what == Copyable::Csv {
                (Format::Csv, "CSV")
            } else {
                (Format::Markdown, "Markdown")
            };
            let rows = if selection.is_marked {
                &rows
            } else {
                &answer.table.rows
            };
            return (table(rows, answer, format), format!("the table as {noun}"));
        }
        _ => (of_each(what, &rows, question), "the facts"),
    };
    (text, format!("{noun} of {}", selection.label))
}

/// A piece of text for each kernel or object among the rows.
fn of_each(what: Copyable, rows: &[Row], question: &Question) -> String {
    let items = match question.subject {
        Subject::Kernels => group::by_kernel(rows),
        Subject::Objects => rows.iter().map(|row| vec![row.clone()]).collect(),
    };
    let texts: Vec<_> = items
        .iter()
        .filter_map(|copies| of_one(what, copies, question))
        .collect();
    texts.join("\n")
}

fn of_one(what: Copyable, copies: &[Row], question: &Question) -> Option<String> {
    let first = &copies[0];
    Some(match what {
        Copyable::Name => text::printable(first.name()?.demangled()).into_owned(),
        Copyable::Symbol => text::printable(first.name()?.stored()).into_owned(),
        Copyable::Parameters => {
            let name = text::printable(first.name()?.demangled());
            format!("{name}\n{}", facts::parameter_table(first))
        }
        _ => all_facts(copies, question),
    })
}

/// One copy in full, and a line for each if there are more.
fn all_facts(copies: &[Row], question: &Question) -> String {
    let sheet = facts::sheet(&copies[0], &question.context);
    if copies.len() == 1 {
        return sheet;
    }
    let mut fields = columns::defaults(Subject::Kernels, Format::Table, copies, &question.context);
    fields.retain(|field| !field.is_name());
    let mut copies = copies.to_vec();
    crate::query::sort::Sort::worst_first(Field::Target).rows(&mut copies, &question.context);
    let table = columns::of_rows(Subject::Kernels, &copies, fields, &question.context, false)
        .to_text(Format::Table);
    table
        .lines()
        .fold(sheet + "\n", |all, line| all + "  " + line + "\n")
}

fn table(rows: &[Row], answer: &Answer, format: Format) -> String {
    let question = &answer.question;
    let shown = answer.table.columns.iter().copied();
    match (question.view, question.subject) {
        (View::Kernels, _) if rows.is_empty() => String::new(),
        (View::Kernels, Subject::Kernels) => {
            let fields = shown.chain([Field::Demangled]).collect();
            columns::of_groups(
                &group::by_kernel(rows),
                Grouping::Kernel,
                fields,
                &question.context,
                false,
            )
            .to_text(format)
        }
        (View::Kernels, Subject::Objects) => {
            let fields = [Field::Id, Field::File].into_iter().chain(shown).collect();
            columns::of_rows(Subject::Objects, rows, fields, &question.context, false)
                .to_text(format)
        }
        _ if format == Format::Csv => rows_of_command(answer).to_text(format),
        _ => answer.sheet.listing().to_text(format),
    }
}

/// What the view's command prints as CSV.
fn rows_of_command(answer: &Answer) -> Listing<'_> {
    let shape = Shape::of(Format::Csv, &answer.question.context);
    match &answer.basis {
        Basis::Examination(examination) => {
            doctor::data::listing(&examination.reports, &Places::default(), Format::Csv)
        }
        Basis::Sizes(sizes) => size::data::for_programs(sizes),
        Basis::Findings(found) => findings::data::listing(shape, found),
        Basis::Nothing => diff::data::facts(shape, &answer.diff),
    }
}

fn command_line(app: &App) -> String {
    let question = &app.answer.question;
    let mut words: Vec<String> = match (question.view, question.subject) {
        (View::Kernels, Subject::Kernels) => vec!["kernels", "--group", "kernel"],
        (View::Kernels, Subject::Objects) => vec!["objects"],
        (View::Targets, _) => vec!["doctor"],
        (View::Size, _) => vec!["size", "--by", question.size_by.name()],
        (View::Findings, _) if question.with_advice => vec!["check", "--code"],
        (View::Findings, _) => vec!["check"],
        (View::Diff, _) => vec!["diff"],
    }
    .into_iter()
    .map(str::to_owned)
    .collect();
    if question.view == View::Diff
        && let Some((path, _)) = &app.setup.against
    {
        words.push(path.clone());
    }
    let named = app
        .setup
        .inputs
        .iter()
        .filter(|input| question.view != View::Targets || !input.is_implied());
    words.extend(named.map(|input| input.label()));
    if let Basis::Examination(examination) = &app.answer.basis {
        words.extend(machine_flags(&examination.machine));
    }
    let query = format!("{} {}", question.query, scope_terms(&app.answer));
    if !query.trim().is_empty() {
        words.extend(["-f".to_owned(), query.trim().to_owned()]);
    }
    if let Some(block) = question.context.launch.block {
        words.extend(["--block".to_owned(), block.to_string()]);
    }
    if let Some(bytes) = question.context.launch.dynamic_shared {
        words.extend(["--dynamic-shared".to_owned(), bytes.to_string()]);
    }
    if question.view == View::Kernels
        && let Some(sort) = question.sort()
    {
        words.extend(["--sort".to_owned(), sort.field.name.to_owned()]);
        if sort.reversed {
            words.push("--reverse".to_owned());
        }
    }
    if !app.setup.options.scan {
        words.push("--no-scan".to_owned());
    }
    format!("gpubrowse {}", text::printable(&shell_words::join(words)))
}

fn machine_flags(machine: &Machine) -> Vec<String> {
    let names: Vec<&str> = machine.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    let mut flags = vec!["--gpu".to_owned(), names.join(",")];
    if let Some(driver) = &machine.driver {
        flags.extend(["--driver".to_owned(), driver.version.clone()]);
    }
    if let Some(host) = machine.host {
        flags.extend(["--host".to_owned(), host.name().to_owned()]);
    }
    flags
}

/// The part of the inputs that the view is narrowed to.
fn scope_terms(answer: &Answer) -> String {
    let question = &answer.question;
    if question.view == View::Targets {
        return question.targets.scope.terms();
    }
    let chosen = answer
        .entries
        .iter()
        .find(|line| line.scope == question.scope);
    chosen.map(|line| line.terms.clone()).unwrap_or_default()
}
