//! What a field is. The fields themselves are in `fields.rs`.

use std::ops::Deref;

use strum::VariantArray;

use super::fields::SPECS;
use super::{Field, Value};
use crate::arch::occupancy::Launch;
use crate::inventory::Row;
use crate::isa::Depth;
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
    /// The kernel's instructions.
    Code(Depth),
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
pub(crate) struct Spec {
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

impl Deref for Field {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        self.spec()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown field `{0}`: {hint}", hint = self.hint())]
pub(crate) struct UnknownField(pub String);

impl UnknownField {
    fn hint(&self) -> String {
        Field::closest(&self.0).map_or("`gpubrowse fields` lists them".to_owned(), |near| {
            format!("did you mean `{near}`?")
        })
    }
}

impl Field {
    fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    /// The fields of a listing's JSON, in order.
    pub fn listed(subject: Subject) -> impl Iterator<Item = Self> {
        Self::all().filter(move |field| field.listed.contains(&subject))
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|field| {
            field
                .spellings()
                .any(|spelling| spelling.eq_ignore_ascii_case(name))
        })
    }

    /// For a name that a user typed.
    pub fn parse(name: &str) -> Result<Self, UnknownField> {
        Self::find(&name.trim().replace('-', "_")).ok_or_else(|| UnknownField(name.to_owned()))
    }

    pub(super) fn closest(name: &str) -> Option<&'static str> {
        text::closest(name, Self::all().flat_map(Self::spellings))
    }

    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn get(self, row: &Row, launch: Launch) -> Value<'_> {
        (self.getter)(row, launch).unwrap_or(Value::Null)
    }

    /// How far instructions must be decoded to know it.
    pub fn depth(self) -> Option<Depth> {
        if let Level::Code(depth) = self.level {
            Some(depth)
        } else {
            None
        }
    }

    /// Whether it is one of the forms of a kernel's name.
    pub fn is_name(self) -> bool {
        matches!(self, Field::Name | Field::Demangled | Field::Template)
    }

    /// For most numbers more is worse, but not for these.
    pub fn less_is_worse(self) -> bool {
        matches!(self, Self::Occupancy | Self::OccupancyPercent)
    }
}
