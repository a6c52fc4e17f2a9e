//! The lines of the main table: templates that unfold into kernels, and kernels into their variants.

use std::ops::Range;

use super::Question;
use super::catalogue::Catalogue;
use super::overview::Overview;
use crate::analysis::findings::Severity;
use crate::arch;
use crate::inventory::Row;
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Field, Unit, Value, group};
use crate::text;
use crate::tui::worker::Ticket;

use foldhash::HashMap;

/// With this many kernels or fewer, templates start open.
const FEW: usize = 24;
/// A line with more rows than this has its cells summed up here, not while drawing.
const MANY_ROWS: usize = 32;

/// What a line stands for, in terms that outlast a change of filter or a reload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::tui) enum Key {
    Template(Box<str>),
    Kernel(Name),
    Variant(Name, usize),
    Object(Box<str>),
}

impl Key {
    pub fn parent(&self) -> Option<Self> {
        match self {
            Self::Kernel(name) => Some(Self::Template(name.template().into())),
            Self::Variant(name, _) => Some(Self::Kernel(name.clone())),
            Self::Template(_) | Self::Object(_) => None,
        }
    }
}

/// Kept small, since a table can have a million.
pub(in crate::tui) struct Line {
    pub key: Key,
    pub depth: u8,
    /// `None` when it does not unfold.
    pub is_open: Option<bool>,
    /// What it unfolds into, or the copies that a variant stands for.
    pub count: u32,
    pub severity: Option<Severity>,
    rows: Range<u32>,
    prepared: Option<Box<Prepared>>,
}

/// What would take too long to work out while drawing.
#[derive(Default)]
struct Prepared {
    label: Option<String>,
    cells: Option<Vec<Value<'static>>>,
}

impl Line {
    /// Harmless on a terminal.
    pub fn label(&self, catalogue: &Catalogue) -> String {
        let Key::Kernel(name) = &self.key else {
            return self
                .prepared
                .as_ref()
                .and_then(|prepared| prepared.label.clone())
                .unwrap_or_default();
        };
        match catalogue.arguments(name) {
            (_, arguments) if self.depth > 0 && !arguments.is_empty() => {
                text::printable(arguments).into_owned()
            }
            _ => catalogue.label(name),
        }
    }
}

#[derive(Default)]
pub(in crate::tui) struct Table {
    pub lines: Vec<Line>,
    pub columns: Vec<Field>,
    /// Each line's rows lie together.
    pub rows: Vec<Row>,
    /// Distinct kernels, or code objects.
    pub count: usize,
}

impl Table {
    pub fn rows_of(&self, line: &Line) -> &[Row] {
        &self.rows[line.rows.start as usize..line.rows.end as usize]
    }

    pub fn cells(&self, line: &Line, question: &Question) -> Vec<Value<'static>> {
        if let Some(prepared) = &line.prepared
            && let Some(cells) = &prepared.cells
        {
            return cells.clone();
        }
        let rows = self.rows_of(line);
        let mut cells = Vec::new();
        for &field in &self.columns {
            let mut value = group::summary(field, rows, &question.context).into_owned();
            if matches!(field.unit, Unit::Choice(_)) && value != Value::Null {
                let tone = group::worst_tone(field, rows, &question.context);
                value = Value::Judgement(value.text().into_owned().into(), tone);
            }
            cells.push(value);
        }
        cells
    }

    /// The line of `key`, or of the fold that hides it.
    pub fn find(&self, key: &Key) -> Option<usize> {
        let exact = std::iter::successors(Some(key.clone()), Key::parent)
            .find_map(|key| self.lines.iter().position(|line| line.key == key));
        // A fold that the filter has left one kernel is that kernel's line.
        exact.or_else(|| self.lines.iter().position(|line| matches!((&line.key, key), (Key::Kernel(name), Key::Template(template)) if name.template() == &**template)))
    }

    /// A kernel's line takes its label from the catalogue.
    fn push(
        &mut self,
        key: Key,
        depth: u8,
        label: Option<&str>,
        count: usize,
        is_open: Option<bool>,
        rows: Range<usize>,
    ) {
        let prepared = label.map(|label| {
            Box::new(Prepared {
                label: Some(text::printable(label).into_owned()),
                cells: None,
            })
        });
        let rows = rows.start as u32..rows.end as u32;
        self.lines.push(Line {
            key,
            depth,
            is_open,
            count: count as u32,
            severity: None,
            rows,
            prepared,
        });
    }
}

pub(super) fn build(
    mut rows: Vec<Row>,
    question: &Question,
    overview: &Overview,
    ticket: &Ticket,
) -> Option<Table> {
    let mut table = Table {
        columns: question
            .columns()
            .map_or_else(|| overview.columns(question.subject), <[_]>::to_vec),
        ..Table::default()
    };
    let sort = question
        .sort()
        .filter(|sort| sort.field.unit.is_numeric() && !table.columns.contains(&sort.field));
    table.columns.splice(..0, sort.map(|sort| sort.field));
    if question.subject == Subject::Kernels {
        let mut tested = question.filter.columns();
        tested.retain(|field| !table.columns.contains(field));
        table.columns.splice(..0, tested);
    }
    if question.subject == Subject::Objects {
        if let Some(sort) = question.sort() {
            sort.rows(&mut rows, &question.context);
        }
        let has_files = overview.inventory.has_several_files();
        for (index, Row { object, .. }) in rows.iter().enumerate() {
            let mut place = Vec::new();
            if has_files {
                place.push(overview.name_of(object.file()));
            }
            place.extend(object.container.label.as_deref());
            let label = format!("{}  {}", object.label, place.join(", "));
            table.push(
                Key::Object(object.label.as_str().into()),
                0,
                Some(label.trim_end()),
                0,
                None,
                index..index + 1,
            );
        }
        table.count = rows.len();
        table.rows = rows;
    } else {
        Builder {
            table: &mut table,
            question,
            catalogue: &overview.kernels,
            overview,
        }
        .add_all(rows, ticket)?;
    }
    for index in 0..table.lines.len() {
        ticket.check()?;
        let line = &table.lines[index];
        let cells = (line.rows.len() > MANY_ROWS).then(|| table.cells(line, question));
        let severity = table
            .rows_of(line)
            .iter()
            .filter_map(|row| overview.severity(row))
            .min();
        if cells.is_some() {
            table.lines[index].prepared.get_or_insert_default().cells = cells;
        }
        table.lines[index].severity = severity;
    }
    Some(table)
}

struct Builder<'a> {
    table: &'a mut Table,
    question: &'a Question,
    catalogue: &'a Catalogue,
    overview: &'a Overview,
}

/// The copies of each kernel, from rows in which they lie together.
fn kernels_in(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.name() == b.name())
}

impl Builder<'_> {
    fn add_all(&mut self, mut rows: Vec<Row>, ticket: &Ticket) -> Option<()> {
        let catalogue = self.catalogue;

        // What the catalogue lacks is in the next answer, since loading has moved on.
        rows.retain(|row| {
            row.name()
                .is_some_and(|name| catalogue.place(name).is_some())
        });
        rows.sort_by_cached_key(|row| catalogue.place(row.name()?));
        self.table.count = kernels_in(&rows).count();
        self.table.rows.reserve_exact(rows.len());
        ticket.check()?;
        if self.question.is_flat {
            self.add_kernels(&rows, 0);
            return Some(());
        }
        let mut templates: Vec<_> = rows
            .chunk_by(|a, b| a.name().map(Name::template) == b.name().map(Name::template))
            .collect();
        self.sort(&mut templates);
        self.table.lines.reserve_exact(templates.len());

        let starts_open = templates.len() == 1 || self.table.count <= FEW;
        for rows in templates {
            ticket.check()?;
            let name = rows[0].name()?;
            let kernels = kernels_in(rows).count();
            if kernels == 1 {
                self.add_kernels(rows, 0);
                continue;
            }
            let key = Key::Template(name.template().into());
            let start = self.table.rows.len();
            let is_open = self
                .question
                .opened
                .get(&key)
                .copied()
                .unwrap_or(starts_open);
            self.table.push(
                key,
                0,
                Some(catalogue.template_label(name)),
                kernels,
                Some(is_open),
                start..start + rows.len(),
            );
            if is_open {
                self.add_kernels(rows, 1);
            } else {
                self.table.rows.extend_from_slice(rows);
            }
        }
        Some(())
    }

    /// By the worst of each item's rows. The items come in the order of their labels.
    fn sort(&self, items: &mut Vec<&[Row]>) {
        match self.question.sort() {
            Some(sort) if !sort.field.is_name() && items.len() > 1 => sort.apply(items, |rows| {
                group::sort_key(sort.field, *rows, &self.question.context)
            }),
            Some(sort) if sort.reversed => items.reverse(),
            _ => {}
        }
    }

    fn add_kernels(&mut self, rows: &[Row], depth: u8) {
        let mut kernels: Vec<_> = kernels_in(rows).collect();
        kernels.sort_by_cached_key(|copies| {
            let name = copies[0].name()?;
            let template = self.catalogue.place(name)?.template;
            let (rank, _) = self.catalogue.arguments(name);
            Some((template, rank))
        });
        self.sort(&mut kernels);
        for copies in kernels {
            let Some(name) = copies[0].name() else {
                continue;
            };
            let key = Key::Kernel(name.clone());
            let start = self.table.rows.len();
            let is_tritons = copies
                .iter()
                .all(|row| row.object.file().launcher.is_some());
            let mut variants = if is_tritons {
                configs(copies)
            } else if group::has_namesakes(copies) {
                group::variants(copies, &self.question.context)
            } else {
                Vec::new()
            };
            let starts_open = is_tritons && self.table.count <= FEW;
            let is_open = (variants.len() > 1).then(|| {
                self.question
                    .opened
                    .get(&key)
                    .copied()
                    .unwrap_or(starts_open)
            });
            self.table.push(
                key,
                depth,
                None,
                variants.len(),
                is_open,
                start..start + copies.len(),
            );
            if is_open != Some(true) {
                self.table.rows.extend_from_slice(copies);
                continue;
            }
            if let Some(sort) = self.question.sort() {
                group::sort(&mut variants, sort, &self.question.context);
            }
            let labels = variant_labels(&variants, copies, self.overview);
            for (index, variant) in variants.into_iter().enumerate() {
                let start = self.table.rows.len();
                self.table.push(
                    Key::Variant(name.clone(), index),
                    depth + 1,
                    Some(&labels[index]),
                    if is_tritons { 1 } else { variant.len() },
                    None,
                    start..start + variant.len(),
                );
                self.table.rows.extend(variant);
            }
        }
    }
}

/// The targets, and the files or else the first object, since several variants may be for one target.
fn folder_of(row: &Row) -> &str {
    row.object
        .file()
        .label
        .rsplit_once(['/', '\\'])
        .map_or("", |(folder, _)| folder)
}

/// Triton gives each config a folder, with its machine code and its PTX.
fn configs(copies: &[Row]) -> Vec<Vec<Row>> {
    let mut configs: Vec<Vec<Row>> = group::group_by(copies, folder_of)
        .into_iter()
        .map(|rows| rows.into_iter().cloned().collect())
        .collect();
    for rows in &mut configs {
        rows.sort_by_key(|row| !row.object.kind.is_machine_code());
    }
    configs.sort_by_cached_key(|rows| {
        let label = copy_label(&rows[0]);
        let numbers: Vec<u64> = label
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok())
            .collect();
        (rows[0].object.vendor(), numbers)
    });
    configs
}

fn variant_labels(variants: &[Vec<Row>], all: &[Row], overview: &Overview) -> Vec<String> {
    let labels: Vec<String> = variants
        .iter()
        .map(|variant| variant_label(variant, all, overview))
        .collect();
    let mut counts: HashMap<&String, usize> = HashMap::default();
    for label in &labels {
        *counts.entry(label).or_default() += 1;
    }
    let mut distinct = Vec::new();
    for (label, variant) in labels.iter().zip(variants) {
        // Configs can differ in constants that nothing records.
        if counts[label] > 1 && variant[0].object.file().launcher.is_some() {
            distinct.push(format!(
                "{label} in {}",
                text::clip(text::base_name(folder_of(&variant[0])), 9)
            ));
        } else {
            distinct.push(label.clone());
        }
    }
    distinct
}

/// The targets, and the files or else the first object, since several variants may be for one target.
fn variant_label(variant: &[Row], all: &[Row], overview: &Overview) -> String {
    if variant[0].object.file().launcher.is_some() {
        return copy_label(&variant[0]);
    }
    let of_files = group::group_by(variant, |row| row.object.file().id);
    let files: Vec<&str> = of_files
        .iter()
        .map(|rows| overview.name_of(rows[0].object.file()))
        .collect();
    let has_several_files = all
        .first()
        .zip(all.last())
        .is_some_and(|(a, b)| a.object.file().id != b.object.file().id);
    let place = if has_several_files {
        text::some_of(&files, 1)
    } else {
        format!("object {}", variant[0].object.label)
    };
    format!("{} in {place}", targets_of(variant))
}

/// "gfx942", and what Triton compiled it for.
pub(in crate::tui) fn copy_label(row: &Row) -> String {
    let target = targets_of(std::slice::from_ref(row));
    row.object
        .config_in_words()
        .map_or(target.clone(), |config| format!("{target}, {config}"))
}

/// "gfx90a, gfx942", with the kind where it is not machine code.
pub(in crate::tui) fn targets_of(rows: &[Row]) -> String {
    let targets = arch::in_natural_order(
        rows.iter()
            .filter_map(|row| Some(row.object.target()?.as_str())),
    );
    let kind = rows
        .first()
        .map(|row| row.object.kind)
        .filter(|kind| !kind.is_machine_code() || targets.is_empty());
    text::printable(
        format!(
            "{} {}",
            targets.join(", "),
            kind.map_or("", |kind| kind.name())
        )
        .trim(),
    )
    .into_owned()
}
