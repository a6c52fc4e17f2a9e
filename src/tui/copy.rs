//! The text of what is copied. Nothing in it is shortened.

use super::Event;
use super::model::{Answer, Question, View};
use super::state::App;
use crate::inventory::Row;
use crate::query::field::Subject;
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::{Format, facts};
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
        let document = &self.viewer.document;
        let (text, what) = match what {
            Copyable::Command => (command_line(self), "the command line".to_owned()),
            Copyable::Shown => {
                let code = document.code.as_ref().map(|code| match &code.machine {
                    Some(machine) => machine.explanation.code.listing.text(),
                    None => {
                        text::printable_lines(&code.file.text[code.own.clone()]).into_owned() + "\n"
                    }
                });
                let written = || {
                    document
                        .lines
                        .iter()
                        .map(|line| format!("{}\n", line.to_string().trim_end()))
                        .collect()
                };
                (
                    code.unwrap_or_else(written),
                    format!("the {} tab", self.tab.title()),
                )
            }
            _ => {
                let selection = self.selection();
                let answer = self.answer.clone();
                let events = self.events.clone();
                let is_table = matches!(what, Copyable::Markdown | Copyable::Csv);
                if selection.groups.iter().map(Vec::len).sum::<usize>()
                    + usize::from(is_table) * answer.table.rows.len()
                    > AT_ONCE
                {
                    return drop(std::thread::spawn(move || {
                        events.send(Event::Copied(write(what, &selection, &answer)))
                    }));
                }
                write(what, &selection, &answer)
            }
        };
        self.handle(Event::Copied((text, what)));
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
        let kernel = lead
            .and_then(Row::name)
            .filter(|_| !matches!(line.key, super::model::Key::Template(_)));
        let label = kernel.map_or(self.answer.label(line), |name| {
            self.answer.overview.kernels.label(name)
        });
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
    let items = if question.subject == Subject::Kernels {
        group::by_kernel(&rows)
    } else {
        rows.iter().map(|row| vec![row.clone()]).collect()
    };
    let each = |text: &dyn Fn(&[Row]) -> Option<String>| {
        items
            .iter()
            .filter_map(|copies| text(copies))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let name = |row: &Row| Some(text::printable(row.name()?.demangled()).into_owned());
    let (text, noun) = match what {
        Copyable::Name => (each(&|copies| name(&copies[0])), "the name"),
        Copyable::Symbol => (
            each(&|copies| Some(text::printable(copies[0].name()?.stored()).into_owned())),
            "the symbol",
        ),
        Copyable::Parameters => (
            each(&|copies| {
                Some(format!(
                    "{}\n{}",
                    name(&copies[0])?,
                    facts::parameter_table(&copies[0])
                ))
            }),
            "the parameters",
        ),
        Copyable::Json if !rows.is_empty() => (
            columns::of_rows(
                question.subject,
                &rows,
                Field::listed(question.subject).collect(),
                question.launch,
                false,
            )
            .to_text(Format::Json),
            "the JSON",
        ),
        Copyable::Markdown | Copyable::Csv => {
            let (format, noun) = if what == Copyable::Csv {
                (Format::Csv, "CSV")
            } else {
                (Format::Markdown, "Markdown")
            };
            return (
                table(
                    if selection.is_marked {
                        &rows
                    } else {
                        &answer.table.rows
                    },
                    answer,
                    format,
                ),
                format!("the table as {noun}"),
            );
        }
        _ => (
            each(&|copies| Some(all_facts(copies, question))),
            "the facts",
        ),
    };
    (text, format!("{noun} of {}", selection.label))
}

/// One copy in full, and a line for each if there are more.
fn all_facts(copies: &[Row], question: &Question) -> String {
    let sheet = facts::sheet(&copies[0], question.launch);
    if copies.len() == 1 {
        return sheet;
    }
    let mut fields = columns::defaults(Subject::Kernels, Format::Table, copies, question.launch);
    fields.retain(|field| !field.is_name());
    let mut copies = copies.to_vec();
    crate::query::sort::Sort::worst_first(Field::Target).rows(&mut copies, question.launch);
    let table = columns::of_rows(Subject::Kernels, &copies, fields, question.launch, false)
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
                question.launch,
                false,
            )
            .to_text(format)
        }
        (View::Kernels, Subject::Objects) => {
            let fields = [Field::Id, Field::File].into_iter().chain(shown).collect();
            columns::of_rows(Subject::Objects, rows, fields, question.launch, false).to_text(format)
        }
        _ => answer.sheet.listing().to_text(format),
    }
}

fn command_line(app: &App) -> String {
    let question = &app.answer.question;
    let setup = &app.setup;
    let command = match (question.view, question.subject) {
        (View::Kernels, Subject::Kernels) => "kernels --group kernel".to_owned(),
        (View::Kernels, Subject::Objects) => "objects".to_owned(),
        (View::Targets, _) => "targets".to_owned(),
        (View::Size, _) => format!("size --by {}", question.size_by.name()),
        (View::Findings, _) => "check".to_owned(),
        (View::Diff, _) => "diff".to_owned(),
    };
    let older = setup
        .against
        .iter()
        .filter(|_| question.view == View::Diff)
        .map(|(path, _)| path.clone());
    let mut words: Vec<_> = older
        .chain(setup.inputs.iter().map(|input| input.label()))
        .collect();
    let mut flag = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
    };
    let is_table = question.view == View::Kernels;
    let scope = app
        .answer
        .entries
        .iter()
        .find(|line| is_table && line.scope == question.scope)
        .map_or("", |line| &line.terms);
    flag(
        "-f",
        Some(format!("{} {scope}", question.query).trim().to_owned())
            .filter(|query| !query.is_empty()),
    );
    flag(
        "--block",
        question.launch.block.map(|block| block.to_string()),
    );
    flag(
        "--dynamic-shared",
        question
            .launch
            .dynamic_shared
            .map(|bytes| bytes.to_string()),
    );
    let sort = question.sort().filter(|_| is_table);
    flag("--sort", sort.map(|sort| sort.field.name.to_owned()));
    words.extend(
        sort.filter(|sort| sort.reversed)
            .map(|_| "--reverse".to_owned()),
    );
    if !setup.options.scan {
        words.push("--no-scan".to_owned());
    }
    format!(
        "gpubrowse {command} {}",
        text::printable(&shell_words::join(words))
    )
}
