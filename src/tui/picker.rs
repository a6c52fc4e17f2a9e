//! A list to choose from, narrowed by typing.

use super::copy::Copyable;
use super::keys::Action;
use super::model::Overview;
use super::state::Cursor;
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
        let item = |name: Option<&String>, kernels: usize| {
            let about = name
                .and_then(|name| gpu::describe(name))
                .unwrap_or_default();
            let label = text::printable(name.map_or("all", String::as_str)).into_owned();
            Item {
                label,
                detail: format!("{:>14}  {about}", text::count(kernels, "kernel")),
                action: Action::Target(name.cloned()),
            }
        };
        let processors = overview
            .processors
            .iter()
            .map(|(name, kernels)| item(Some(name), *kernels));
        Self::new(
            "Processor",
            std::iter::once(item(None, overview.kernels.len())).chain(processors),
        )
    }

    pub fn of_copies(lead: &Row, others: &[Row]) -> Self {
        let item = |row: &Row| Item {
            label: super::model::copy_label(row),
            detail: text::printable(&format!(
                "object {} in {}",
                row.object.label,
                row.object.file().base_name()
            ))
            .into_owned(),
            action: Action::ShowCompared([lead.clone(), row.clone()]),
        };
        Self::new("Compare with", others.iter().map(item))
    }

    /// The columns that are shown come first.
    fn fields(subject: Subject, shown: &[Field]) -> impl Iterator<Item = Field> {
        let applies =
            move |field: &Field| subject == Subject::Kernels || field.level < Level::Kernel;
        // A hash is too slow for a column, and the others have a twin.
        let is_offered =
            |field: &Field| !matches!(field, Field::Sha256 | Field::Object) && !field.is_name();
        let mut others: Vec<_> = Field::all()
            .filter(applies)
            .filter(is_offered)
            .filter(|field| !shown.contains(field))
            .collect();
        others.sort_by_key(|field| field.level < Level::Kernel);
        shown.iter().copied().chain(others)
    }

    pub fn of_sorts(subject: Subject, shown: &[Field]) -> Self {
        let item = |field: Field| Item {
            label: field.name.to_owned(),
            detail: field.help.to_owned(),
            action: Action::Sort(field),
        };
        let by_name = (subject == Subject::Kernels).then(|| Item {
            label: "name".to_owned(),
            ..item(Field::Demangled)
        });
        let mut items: Vec<_> = Self::fields(subject, shown).map(item).collect();
        items.splice(shown.len()..shown.len(), by_name);
        Self::new("Sort by", items)
    }

    pub fn of_columns(subject: Subject, shown: &[Field]) -> Self {
        let item = |field: Field| Item {
            label: field.name.to_owned(),
            detail: field.help.to_owned(),
            action: Action::ToggleColumn(field),
        };
        Self {
            stays_open: true,
            ..Self::new("Columns", Self::fields(subject, shown).map(item))
        }
    }

    pub fn of_copyables() -> Self {
        let item = |&(what, label, detail): &(Copyable, &str, &str)| Item {
            label: label.to_owned(),
            detail: detail.to_owned(),
            action: Action::Copy(what),
        };
        Self::new("Copy", Copyable::MENU.iter().map(item))
    }

    /// What matches the typed text, the best matches first.
    pub fn shown(&self) -> Vec<&Item> {
        let typed = self.typed.to_lowercase();
        let rank = |item: &Item| {
            let label = item.label.to_lowercase();
            let detail = item.detail.to_lowercase();
            let is_alias = matches!(item.action, Action::Sort(field) | Action::ToggleColumn(field) if field.aliases.contains(&typed.as_str()));
            [
                label == typed || is_alias,
                label.starts_with(&typed),
                label.contains(&typed),
                detail.contains(&typed),
            ]
            .iter()
            .position(|&holds| holds)
        };
        let mut shown: Vec<_> = self
            .items
            .iter()
            .filter(|item| rank(item).is_some())
            .collect();
        shown.sort_by_key(|item| rank(item));
        shown
    }
}
