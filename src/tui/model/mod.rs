//! From what the user asks to what the screen shows. All of it runs on a worker.

mod catalogue;
mod entries;
mod overview;
pub(super) mod sheet;
mod table;
pub(super) mod targets;
mod views;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use regex::Regex;

use super::reading::{Loading, Older};
use super::theme::Theme;
use super::worker::{Ticket, Worker};
use super::{Event, Setup};
use crate::analysis::diff::{self, Diff, Side};
use crate::analysis::size::By;
use crate::arch::occupancy::Launch;
use crate::inventory::{CodeObject, Inventory, Row, code};
use crate::query::field::Subject;
use crate::query::sort::Sort;
use crate::query::{Field, Filter};
use crate::report::empty;
use crate::text;
pub(super) use entries::Scope;
pub(super) use overview::Overview;
use sheet::Sheet;
pub(super) use table::{Key, Line, copy_label, targets_of};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum View {
    #[default]
    Kernels,
    Targets,
    Size,
    Findings,
    Diff,
}

impl View {
    pub fn title(self) -> &'static str {
        ["Kernels", "Targets", "Size", "Findings", "Diff"][self as usize]
    }
}

#[derive(Clone, Default)]
pub(super) struct Question {
    pub view: View,
    pub subject: Subject,
    pub query: String,
    pub filter: Filter,
    /// Used if the filter selects nothing while its last word may still become a field: `reg` before `regs>64`.
    pub fallback: Option<Filter>,
    pub scope: Scope,
    pub launch: Launch,
    /// One for each subject.
    pub sorts: [Option<Sort>; 2],
    pub columns: [Option<Vec<Field>>; 2],
    pub is_flat: bool,
    /// The folds that the user has opened or closed.
    pub opened: HashMap<Key, bool>,
    pub opened_entries: HashMap<Scope, bool>,
    pub size_by: By,
    pub targets: targets::Level,
    /// The copy that goes on standing for a line after a reload, though another may now be worse: by its label.
    pub pinned: Option<(Key, String)>,
}

impl Question {
    pub fn first(setup: &Setup) -> Self {
        let configured = setup.config.columns.iter().map(|name| name.0).collect();
        let mut columns = if setup.columns.is_empty() {
            configured
        } else {
            setup.columns.clone()
        };
        columns.retain(|field| !field.is_name() && *field != Field::Sha256);
        Self {
            view: if setup.against.is_some() {
                View::Diff
            } else {
                View::Kernels
            },
            filter: Filter::parse(&setup.query).unwrap_or_default(),
            query: setup.query.clone(),
            launch: setup.launch,
            sorts: [None, setup.sort],
            columns: [None, Some(columns).filter(|columns| !columns.is_empty())],
            ..Self::default()
        }
    }

    pub fn sort(&self) -> Option<Sort> {
        self.sorts[self.subject as usize]
    }

    pub fn columns(&self) -> Option<&[Field]> {
        self.columns[self.subject as usize].as_deref()
    }
}

#[derive(Default)]
pub(super) struct Answer {
    pub question: Question,
    pub overview: Arc<Overview>,
    /// In the Kernels view.
    pub table: table::Table,
    pub entries: Vec<entries::EntryLine>,
    pub highlights: Vec<Regex>,
    /// For the GPU that the filter names.
    pub verdict: Option<ratatui::text::Line<'static>>,
    /// How many kernels a filter by instructions may be wrong about.
    pub doubts: Option<String>,
    /// Why the table has no lines.
    pub emptiness: String,
    /// In the other views.
    pub sheet: Sheet,
    pub diff: Arc<Diff>,
    pub older: Arc<OnceLock<Older>>,
    pub widths: Vec<AtomicUsize>,
}

impl Answer {
    /// The lines that the cursor can be on.
    pub fn len(&self) -> usize {
        self.table.lines.len() + self.sheet.rows.len()
    }

    /// What is open, and the build that it is compared with.
    pub fn inventories(&self) -> impl Iterator<Item = &Inventory> {
        let older = if let Some(Older::Inventory(older)) = self.older.get() {
            Some(older)
        } else {
            None
        };
        std::iter::once(&self.overview.inventory).chain(older)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<CodeObject>> {
        self.inventories().flat_map(|inventory| &inventory.objects)
    }

    pub fn label(&self, line: &Line) -> String {
        line.label(&self.overview.kernels)
    }

    /// The most that a column has needed so far. The names count as the last.
    pub fn widest(&self, column: usize, needed: usize) -> usize {
        self.widths[column].fetch_max(needed, Relaxed).max(needed)
    }

    /// The copy that stands for a line: machine code if there is any, and the worst by the sort or else by spills.
    pub fn lead(&self, line: &Line) -> Option<&Row> {
        let sort = self
            .question
            .sort()
            .filter(|sort| sort.field.unit.is_numeric());
        let field = sort.map_or_else(|| Field::Spills, |sort| sort.field);
        let badness = |row: &Row| {
            let key = crate::query::group::sort_key(field, [row], self.question.launch).number();
            key.map_or(0, |key| {
                if field.less_is_worse() {
                    u64::MAX - key
                } else {
                    key
                }
            })
        };
        let pinned = self
            .question
            .pinned
            .as_ref()
            .filter(|(key, _)| *key == line.key);
        let is_other = |row: &Row| pinned.is_some_and(|(_, label)| *label != copy_label(row));
        let rank = |row: &&Row| {
            (
                is_other(row),
                !row.object.kind.is_machine_code(),
                std::cmp::Reverse(badness(row)),
            )
        };
        self.table.rows_of(line).iter().min_by_key(rank)
    }
}

pub(super) fn spawn(theme: Theme, events: Sender<Event>) -> Worker<(Question, Loading)> {
    let mut overview = Arc::<Overview>::default();
    let mut made_at = None;
    let mut kept_diff = None;
    Worker::spawn(move |(question, loading): (Question, Loading), ticket| {
        let now = Some((loading.number, loading.is_done, loading.progress()));
        if made_at != now {
            overview = Arc::new(Overview::of(loading.loader.snapshot(), loading.is_done));
            made_at = now;
            kept_diff = None;
        }
        let work = Work {
            ticket,
            events: &events,
            theme: &theme,
        };
        if let Some(answer) = answer(question, &overview, &loading.older, &mut kept_diff, &work) {
            events
                .send(Event::Answered(ticket.number, Box::new(answer)))
                .ok();
        }
    })
}

struct Work<'a> {
    ticket: &'a Ticket,
    events: &'a Sender<Event>,
    theme: &'a Theme,
}

impl Work<'_> {
    /// Decodes the instructions that these fields need, and reports how far it is.
    fn decode<'o>(
        &self,
        fields: impl Iterator<Item = Field>,
        objects: impl Iterator<Item = &'o Arc<CodeObject>>,
    ) -> Option<()> {
        const REPORT_EVERY: Duration = Duration::from_millis(100);
        let Some(depth) = fields.filter_map(Field::depth).max() else {
            return Some(());
        };
        let mut objects: Vec<_> = objects
            .filter(|object| object.needs_decoding(depth))
            .collect();
        objects.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let done = AtomicUsize::new(0);
        let started = Instant::now();
        let reports = AtomicUsize::new(0);
        code::decode_all(&objects, depth, &|| self.ticket.is_stale(), &|| {
            let done = done.fetch_add(1, Relaxed) + 1;
            let due = started.elapsed().div_duration_f64(REPORT_EVERY) as usize;
            if reports.fetch_max(due, Relaxed) < due {
                let done = text::grouped(done as u64);
                let all = text::count(objects.len(), "code object");
                self.events
                    .send(Event::Working(
                        self.ticket.number,
                        format!("decoding {done} of {all}"),
                    ))
                    .ok();
            }
        });
        self.ticket.check()
    }
}

/// The last diff, with the query and the launch that it was for.
type KeptDiff = Option<((String, Launch), Arc<Diff>)>;

fn answer(
    question: Question,
    overview: &Arc<Overview>,
    older: &Arc<OnceLock<Older>>,
    kept_diff: &mut KeptDiff,
    work @ Work { ticket, theme, .. }: &Work,
) -> Option<Answer> {
    let mut answer = Answer {
        overview: overview.clone(),
        older: older.clone(),
        ..Answer::default()
    };
    let inventory = &overview.inventory;
    let Question { filter, launch, .. } = &question;
    if filter.fields().any(|field| field.depth().is_some()) {
        let of_objects = filter.without_kernel_terms();
        let compared = answer
            .inventories()
            .take(if question.view == View::Diff { 2 } else { 1 });
        let candidates: Vec<_> = compared
            .flat_map(|each| of_objects.select(each, Subject::Objects, *launch))
            .collect();
        work.decode(filter.fields(), candidates.iter().map(|row| &row.object))?;
        answer.doubts = code::doubts(&inventory.objects);
    }
    match (question.view, older.get()) {
        (View::Kernels, _) => {
            let mut rows = select(filter, &question, inventory, ticket)?;
            if let Some(fallback) = question.fallback.as_ref().filter(|_| rows.is_empty()) {
                rows = select(fallback, &question, inventory, ticket)?;
            }
            let shown = question
                .columns()
                .unwrap_or_default()
                .iter()
                .copied()
                .chain(question.sort().map(|sort| sort.field));
            work.decode(shown, rows.iter().map(|row| &row.object))?;
            answer.table = table::build(rows, &question, overview, ticket)?;
            answer.widths = (0..=answer.table.columns.len())
                .map(|_| AtomicUsize::new(0))
                .collect();
            answer.entries = entries::lines(inventory, &question.opened_entries);
            answer.highlights = filter.highlights();
            answer.verdict =
                targets::verdict_line(&question, inventory, theme).filter(|_| overview.is_complete);
        }
        (View::Targets, _) => answer.sheet = targets::sheet(&question, inventory, theme),
        (View::Size, _) => answer.sheet = views::size(&question, overview, theme),
        (View::Findings, _) => answer.sheet = views::findings(&question, overview, theme),
        (View::Diff, None) => answer.sheet = Sheet::saying("Diff", "Reading both builds…"),
        (View::Diff, Some(Older::Inventory(older)))
            if !older.unreadable.is_empty() && older.objects.is_empty() =>
        {
            answer.sheet = Sheet::saying("Diff", &older.unreadable[0].to_string());
        }
        (View::Diff, Some(Older::Saved(saved))) if saved.admit(filter).is_err() => {
            answer.sheet = Sheet::saying(
                "Diff",
                &saved
                    .admit(filter)
                    .err()
                    .map_or(String::new(), |why| why.to_string()),
            );
        }
        (View::Diff, Some(older)) => {
            let older = match older {
                Older::Inventory(inventory) => Side::Inventory(inventory),
                Older::Saved(saved) => Side::Saved(saved),
            };
            let asked = (question.query.clone(), *launch);
            let known = kept_diff
                .take()
                .filter(|(known, _)| *known == asked)
                .map(|(_, diff)| diff);
            answer.diff = known.unwrap_or_else(|| {
                diff::diff(older, Side::Inventory(inventory), filter, *launch).into()
            });
            *kept_diff = Some((asked, answer.diff.clone()));
            answer.sheet = views::changes(&answer.diff, theme);
        }
    }
    if answer.len() == 0 {
        answer.emptiness = empty::reason(inventory, filter, question.subject);
        answer.emptiness[..1].make_ascii_uppercase();
        if answer.sheet.summary.is_empty() {
            answer
                .sheet
                .summary
                .push(crate::text::printable(&answer.emptiness).into_owned());
        }
    }
    Some(Answer { question, ..answer })
}

fn select(
    filter: &Filter,
    Question {
        subject,
        scope,
        launch,
        ..
    }: &Question,
    inventory: &Inventory,
    ticket: &Ticket,
) -> Option<Vec<Row>> {
    let mut rows = Vec::new();
    for file in inventory.files().filter(|file| scope.has_file_of(&file[0])) {
        ticket.check()?;
        // To choose a relocatable section in Entries is to ask for its copies.
        let selected = match subject {
            Subject::Kernels if !scope.is_within_file() => filter.select_distinct_in(file, *launch),
            _ => filter.select_in(file, *subject, *launch),
        };
        rows.extend(
            selected
                .into_iter()
                .filter(|row| !scope.is_within_file() || scope.contains(&row.object)),
        );
    }
    Some(rows)
}
