//! From what the user asks to what the screen shows. All of it runs on a worker.

mod catalogue;
mod changes;
mod entries;
mod findings;
mod overview;
pub(super) mod sheet;
mod size;
mod table;
pub(super) mod targets;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use regex::Regex;

use super::reading::{Loading, Older};
use super::worker::{Ticket, Worker};
use super::{Event, Setup};
use crate::analysis::diff::{self, Diff, Side};
use crate::analysis::findings::Finding;
use crate::analysis::size::{By, Sizes};
use crate::analysis::{self};
use crate::inventory::{CodeObject, File, Inventory, Row, code};
use crate::query::field::Subject;
use crate::query::sort::Sort;
use crate::query::{Context, Field, Filter, Query, group};
use crate::report::empty;
use crate::text;
use sheet::{Sheet, SheetCell};

pub(super) use entries::Scope;
pub(super) use overview::Overview;
pub(super) use table::{Key, Line, copy_label, targets_of};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumCount)]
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
        self.into()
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
    pub context: Context,
    /// One for each subject.
    pub sorts: [Option<Sort>; 2],
    pub columns: [Option<Vec<Field>>; 2],
    pub is_flat: bool,
    /// Whether the Findings view reads the instructions too.
    pub with_advice: bool,
    /// The folds that the user has opened or closed.
    pub opened: HashMap<Key, bool>,
    pub opened_entries: HashMap<Scope, bool>,
    pub size_by: By,
    pub targets: targets::Level,
    /// The machine whose GPUs the Targets view leads with.
    pub machine: Option<crate::machine::Machine>,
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
            } else if setup.machine.is_some() || setup.begins_with_targets() {
                View::Targets
            } else {
                View::Kernels
            },
            machine: setup.machine.clone(),
            filter: Filter::parse(&setup.query).unwrap_or_default(),
            query: setup.query.clone(),
            context: setup.context.clone(),
            sorts: [
                None,
                setup.sort.or(setup
                    .profile
                    .as_ref()
                    .map(|_| Sort::worst_first(Field::Time))),
            ],
            is_flat: setup.profile.is_some(),
            columns: [None, Some(columns).filter(|columns| !columns.is_empty())],
            ..Self::default()
        }
    }

    pub fn as_query(&self) -> Query<'_> {
        Query {
            filter: &self.filter,
            context: &self.context,
        }
    }

    pub fn sort(&self) -> Option<Sort> {
        self.sorts[self.subject as usize]
    }

    pub fn columns(&self) -> Option<&[Field]> {
        self.columns[self.subject as usize].as_deref()
    }
}

/// What a view's sheet was made from, and its command would print.
#[derive(Default)]
pub(super) enum Basis {
    #[default]
    Nothing,
    Examination(targets::Examination),
    Sizes(Sizes),
    Findings(Vec<Finding>),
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
    pub verdict: Option<SheetCell>,
    /// How many kernels a filter by instructions may be wrong about.
    pub doubts: Option<String>,
    /// Why the table has no lines.
    pub emptiness: String,
    /// In the other views.
    pub sheet: Sheet,
    pub basis: Basis,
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

    /// The file that a row of either build lies in.
    pub fn file_of(&self, row: &Row) -> Option<&Arc<File>> {
        self.inventories()
            .find_map(|inventory| inventory.file(row.object.file()))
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
        let field = match self.question.sort() {
            Some(sort) if sort.field.unit.is_numeric() => sort.field,
            _ => Field::Spills,
        };
        let pinned = self
            .question
            .pinned
            .as_ref()
            .filter(|(key, _)| *key == line.key);
        self.table.rows_of(line).iter().min_by_key(|&row| {
            let is_other = pinned.is_some_and(|(_, label)| *label != copy_label(row));
            let badness = match group::sort_key(field, [row], &self.question.context).number() {
                Some(number) if field.less_is_worse() => u64::MAX - number,
                Some(number) => number,
                None => 0,
            };
            (
                is_other,
                !row.object.kind.is_machine_code(),
                Reverse(badness),
            )
        })
    }
}

pub(super) fn spawn(
    profile: Option<Arc<crate::format::profile::Profile>>,
    events: Sender<Event>,
) -> Worker<(Question, Loading)> {
    let mut overview = Arc::<Overview>::default();
    let mut made_at = None;
    let mut kept_diff = None;
    Worker::spawn(
        move |(mut question, loading): (Question, Loading), ticket| {
            let now = Some((loading.number, loading.is_done, loading.progress()));
            if made_at != now {
                overview = Arc::new(match &profile {
                    Some(profile) => {
                        Overview::of_profile(profile, loading.loader.snapshot(), loading.is_done)
                    }
                    None => Overview::of(loading.loader.snapshot(), loading.is_done),
                });
                made_at = now;
                kept_diff = None;
            }
            // The other views are about all that is shipped.
            if matches!(question.view, View::Kernels | View::Findings) {
                question.context.timings = overview.timings.clone();
            }
            let work = Work {
                ticket,
                events: &events,
            };
            if let Some(answer) = answer(question, &overview, &loading.older, &mut kept_diff, &work)
            {
                events
                    .send(Event::Answered(ticket.number, Box::new(answer)))
                    .ok();
            }
        },
    )
}

struct Work<'a> {
    ticket: &'a Ticket,
    events: &'a Sender<Event>,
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
        objects.dedup_by(|a, b| a.id() == b.id());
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
type KeptDiff = Option<((String, Context), Arc<Diff>)>;

fn answer(
    question: Question,
    overview: &Arc<Overview>,
    older: &Arc<OnceLock<Older>>,
    kept_diff: &mut KeptDiff,
    work: &Work,
) -> Option<Answer> {
    let mut answer = Answer {
        overview: overview.clone(),
        older: older.clone(),
        ..Answer::default()
    };
    let inventory = &overview.inventory;
    let query = question.as_query();
    if query.filter.fields().any(|field| field.depth().is_some()) {
        let compared = answer
            .inventories()
            .take(if question.view == View::Diff { 2 } else { 1 });
        work.decode(
            query.filter.fields(),
            compared.flat_map(|each| query.shipped(each)),
        )?;
        answer.doubts = code::doubts(inventory);
    }
    match question.view {
        View::Kernels => answer.fill_table(&question, work)?,
        View::Targets => {
            let (sheet, examination) =
                targets::sheet(&question, &overview.shipped(), &overview.stack);
            answer.sheet = sheet;
            answer.basis = Basis::Examination(examination);
        }
        View::Size => {
            let sizes = analysis::size(&overview.shipped(), query, question.size_by);
            answer.sheet = size::sheet(&sizes, &question, overview);
            answer.basis = Basis::Sizes(sizes);
        }
        View::Findings => {
            let mut found = analysis::findings::check(inventory, query);
            if question.with_advice {
                work.decode(
                    [Field::Advice].into_iter(),
                    query.shipped(inventory).into_iter(),
                )?;
                found.append(&mut analysis::findings::advice::check(inventory, query).findings);
            }
            answer.sheet = findings::sheet(&found, &question, overview);
            answer.basis = Basis::Findings(found);
        }
        View::Diff => match compare(&question, inventory, older.get(), kept_diff) {
            Ok(diff) => {
                answer.sheet = changes::sheet(&diff);
                answer.diff = diff;
            }
            Err(why) => answer.sheet = Sheet::saying("Diff", &why),
        },
    }
    if answer.len() == 0 {
        answer.emptiness = empty::reason(inventory, query.filter, question.subject);
        answer.emptiness[..1].make_ascii_uppercase();
        if answer.sheet.summary.is_empty() {
            answer
                .sheet
                .summary
                .push(text::printable(&answer.emptiness).into_owned());
        }
    }
    Some(Answer { question, ..answer })
}

impl Answer {
    fn fill_table(&mut self, question: &Question, work: &Work) -> Option<()> {
        let inventory = &self.overview.inventory;
        let mut rows = select(&question.filter, question, inventory, work.ticket)?;
        if rows.is_empty()
            && let Some(fallback) = &question.fallback
        {
            rows = select(fallback, question, inventory, work.ticket)?;
        }
        let shown = question.columns().unwrap_or_default().iter().copied();
        let sorted_by = question.sort().map(|sort| sort.field);
        work.decode(shown.chain(sorted_by), rows.iter().map(|row| &row.object))?;
        self.table = table::build(rows, question, &self.overview, work.ticket)?;
        self.widths = (0..=self.table.columns.len())
            .map(|_| AtomicUsize::new(0))
            .collect();
        self.entries = entries::lines(&self.overview, &question.opened_entries);
        self.highlights = question.filter.highlights();
        if self.overview.is_complete {
            self.verdict = targets::verdict_line(question, inventory);
        }
        Some(())
    }
}

/// The error is what to say in place of a diff.
fn compare(
    question: &Question,
    inventory: &Inventory,
    older: Option<&Older>,
    kept: &mut KeptDiff,
) -> Result<Arc<Diff>, String> {
    let older = match older.ok_or("Reading both builds…")? {
        Older::Inventory(older) if !older.has_objects() && !older.unreadable.is_empty() => {
            return Err(older.unreadable[0].to_string());
        }
        Older::Inventory(older) => Side::Inventory(older),
        Older::Saved(saved) => {
            saved
                .admit(&question.filter)
                .map_err(|why| why.to_string())?;
            Side::Saved(saved)
        }
    };
    let asked = (question.query.clone(), question.context.clone());
    if let Some((known, diff)) = kept
        && *known == asked
    {
        return Ok(diff.clone());
    }
    let diff = Arc::new(diff::diff(
        older,
        Side::Inventory(inventory),
        question.as_query(),
    ));
    *kept = Some((asked, diff.clone()));
    Ok(diff)
}

fn select(
    filter: &Filter,
    question: &Question,
    inventory: &Inventory,
    ticket: &Ticket,
) -> Option<Vec<Row>> {
    let scope = &question.scope;
    let mut rows = Vec::new();
    for file in inventory
        .files_with_code()
        .filter(|file| scope.has_file(file))
    {
        ticket.check()?;
        let of_file = question.as_query().with(filter).in_file(file);
        // To choose a relocatable section in Entries is to ask for its copies.
        if scope.is_within_file() {
            rows.extend(
                of_file
                    .rows(question.subject)
                    .into_iter()
                    .filter(|row| scope.contains(&row.object)),
            );
        } else if question.subject == Subject::Kernels {
            rows.extend(of_file.distinct_kernels());
        } else {
            rows.extend(of_file.rows(Subject::Objects));
        }
    }
    Some(rows)
}
