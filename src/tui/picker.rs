//! A list to choose from, narrowed by typing.

use super::copy::Copyable;
use super::cursor::Cursor;
use super::keys::Action;
use super::model::Overview;
use crate::arch::gpu;
use crate::inventory::Row;
use crate::query::Field;
use crate::query::field::{Level, Subject};
use crate::text;

pub(super) struct Item {
    pub label: String,
    pub detail: String,
    pub action: Action,
}

impl Item {
    /// `None` stands for all processors.
    fn of_target(name: Option<&str>, kernels: usize) -> Self {
        let about = name.and_then(gpu::describe).unwrap_or_default();
        Self {
            label: text::printable(name.unwrap_or("all")).into_owned(),
            detail: format!("{:>14}  {about}", text::count(kernels, "kernel")),
            action: Action::Target(name.map(str::to_owned)),
        }
    }

    fn of_field(field: Field, action: fn(Field) -> Action) -> Self {
        Self {
            label: field.name.to_owned(),
            detail: field.help.to_owned(),
            action: action(field),
        }
    }

    /// How well it matches a text in lower case, 0 being best.
    fn rank(&self, typed: &str) -> Option<usize> {
        let label = self.label.to_lowercase();
        let is_alias = match self.action {
            Action::Sort(field) | Action::ToggleColumn(field) => field.aliases.contains(&typed),
            _ => false,
        };
        let matches = [
            label == typed || is_alias,
            label.starts_with(typed),
            label.contains(typed),
            self.detail.to_lowercase().contains(typed),
        ];
        matches.iter().position(|&holds| holds)
    }
}

pub(super) struct Picker {
    pub title: &'static str,
    pub items: Vec<Item>,
    pub typed: String,
    pub cursor: Cursor,
    pub stays_open: bool,
}

impl Picker {
    fn new(title: &'static str, items: impl IntoIterator<Item = Item>) -> Self {
        Self {
            title,
            items: items.into_iter().collect(),
            typed: String::new(),
            cursor: Cursor::default(),
            stays_open: false,
        }
    }

    pub fn of_targets(overview: &Overview) -> Self {
        let mut items = vec![Item::of_target(None, overview.kernels.len())];
        for (name, kernels) in &overview.processors {
            items.push(Item::of_target(Some(name), *kernels));
        }
        Self::new("Processor", items)
    }

    pub fn of_copies(lead: &Row, others: &[Row]) -> Self {
        let items = others.iter().map(|row| {
            let place = format!(
                "object {} in {}",
                row.object.label,
                row.object.file().base_name()
            );
            Item {
                label: super::model::copy_label(row),
                detail: text::printable(&place).into_owned(),
                action: Action::ShowCompared([lead.clone(), row.clone()]),
            }
        });
        Self::new("Compare with", items)
    }

    /// The columns that are shown come first.
    fn fields(subject: Subject, shown: &[Field]) -> impl Iterator<Item = Field> {
        let mut others = Vec::new();
        for field in Field::all() {
            let applies = subject == Subject::Kernels || field.level < Level::Kernel;
            // A hash is too slow for a column, and the others have a twin.
            let is_offered = !matches!(field, Field::Sha256 | Field::Object) && !field.is_name();
            if applies && is_offered && !shown.contains(&field) {
                others.push(field);
            }
        }
        others.sort_by_key(|field| field.level < Level::Kernel);
        shown.iter().copied().chain(others)
    }

    pub fn of_sorts(subject: Subject, shown: &[Field]) -> Self {
        let mut items: Vec<_> = Self::fields(subject, shown)
            .map(|field| Item::of_field(field, Action::Sort))
            .collect();
        if subject == Subject::Kernels {
            let by_name = Item {
                label: "name".to_owned(),
                ..Item::of_field(Field::Demangled, Action::Sort)
            };
            items.insert(shown.len(), by_name);
        }
        Self::new("Sort by", items)
    }

    pub fn of_columns(subject: Subject, shown: &[Field]) -> Self {
        let items =
            Self::fields(subject, shown).map(|field| Item::of_field(field, Action::ToggleColumn));
        Self {
            stays_open: true,
            ..Self::new("Columns", items)
        }
    }

    /// The main one first.
    pub fn of_loops(explanation: &crate::analysis::explain::Explanation) -> Self {
        const MOST: usize = 500;
        let code = &explanation.code;
        let items = explanation.by_weight.iter().take(MOST).map(|&id| {
            let each = &code.loops.all[id];
            let line = explanation
                .origin(explanation.closing(each))
                .map(|origin| format!(" {}", origin.line))
                .unwrap_or_default();
            let mut parts = vec![
                format!("depth {}", each.depth),
                format!("{} instr.", text::grouped(each.instructions as u64)),
            ];
            if each.spills > 0 {
                parts.push(format!(
                    "{} spill instr.",
                    text::grouped(each.spills as u64)
                ));
            }
            parts.extend(explanation.budget(id));
            Item {
                label: code.listing.place_of(each.head) + &line,
                detail: parts.join(", "),
                action: Action::GoTo(code.listing.instructions[each.head].offset),
            }
        });
        Self::new("Loops, with one wave's round", items)
    }

    pub fn of_copyables() -> Self {
        let items = Copyable::MENU.iter().map(|&(what, label, detail)| Item {
            label: label.to_owned(),
            detail: detail.to_owned(),
            action: Action::Copy(what),
        });
        Self::new("Copy", items)
    }

    /// What matches the typed text, the best matches first.
    pub fn shown(&self) -> Vec<&Item> {
        let typed = self.typed.to_lowercase();
        let mut shown: Vec<_> = self
            .items
            .iter()
            .filter(|item| item.rank(&typed).is_some())
            .collect();
        shown.sort_by_key(|item| item.rank(&typed));
        shown
    }
}
