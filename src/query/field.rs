//! What a field is. The fields themselves are in `fields.rs`.

use super::Value;
use super::fields::FIELDS;
use crate::inventory::Row;
use crate::target::occupancy::Launch;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Text,
    /// Text that is one of these words.
    Choice(&'static [&'static str]),
    /// A processor or target, which is matched by glob and sorted by generation.
    Target,
    Count,
    Bytes,
    Flag,
}

impl Unit {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Count | Self::Bytes)
    }
}

/// How much has to be read to know a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// The container's header, so a filter on it spares unpacking.
    Header,
    Object,
    /// The kernel's where kernels are listed, else the object's.
    Either,
    Kernel,
}

/// What a listing has a row for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Subject {
    Objects,
    #[default]
    Kernels,
}

pub(super) type Getter = for<'a> fn(&'a Row, Launch) -> Option<Value<'a>>;

#[derive(Debug)]
pub(crate) struct Field {
    /// The key in JSON and CSV, which never changes.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub heading: &'static str,
    pub help: &'static str,
    pub unit: Unit,
    pub level: Level,
    /// The listings whose JSON has it.
    pub(super) listed: &'static [Subject],
    pub(super) getter: Getter,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Field {
    pub fn all() -> &'static [Self] {
        FIELDS
    }

    /// The fields of a listing's JSON, in order.
    pub fn listed(subject: Subject) -> impl Iterator<Item = &'static Self> {
        FIELDS.iter().filter(move |field| field.listed.contains(&subject))
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| field.spellings().any(|spelling| spelling.eq_ignore_ascii_case(name)))
    }

    /// For a name that a user typed.
    pub fn parse(name: &str) -> Result<&'static Self, String> {
        Self::find(&name.trim().replace('-', "_")).ok_or_else(|| match Self::closest(name) {
            Some(near) => format!("unknown field `{name}`: did you mean `{near}`?"),
            None => format!("unknown field `{name}`: `gpubrowse fields` lists them"),
        })
    }

    pub(super) fn closest(name: &str) -> Option<&'static str> {
        text::closest(name, FIELDS.iter().flat_map(Self::spellings))
    }

    /// For a name in our own code.
    pub fn named(name: &'static str) -> &'static Self {
        Self::find(name).unwrap_or_else(|| panic!("no field is named {name}"))
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn get<'a>(&self, row: &'a Row, launch: Launch) -> Value<'a> {
        (self.getter)(row, launch).unwrap_or(Value::Null)
    }

    /// Whether it is one of the forms of a kernel's name.
    pub fn is_name(&self) -> bool {
        matches!(self.name, "name" | "demangled" | "template")
    }

    /// For most numbers more is worse, but not for these.
    pub fn less_is_worse(&self) -> bool {
        self.name.starts_with("occupancy")
    }
}
