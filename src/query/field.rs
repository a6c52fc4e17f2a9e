//! What a field is. The fields themselves are in `fields.rs`.

use std::ops::Deref;
use std::sync::LazyLock;

use strum::VariantArray;

use super::fields::SPECS;
use super::{Field, Tone, Value};
use crate::arch::Target;
use crate::arch::occupancy::Launch;
use crate::inventory::Row;
use crate::inventory::{Timing, Timings};
use crate::isa::Depth;
use crate::load::Needs;
use crate::name::Name;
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
    Nanoseconds,
    /// Counted in hundredths.
    Percent,
    Flag,
}

impl Unit {
    /// Text that is short, and that a narrow table never cuts.
    pub const WORD: Self = Self::Choice(&[]);
    pub fn is_numeric(self) -> bool {
        matches!(
            self,
            Self::Count | Self::Bytes | Self::Nanoseconds | Self::Percent
        )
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

/// What must be done while a file is read, for a field to be known. Instructions have [`Level::Code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cost {
    Nothing,
    Hashing,
    /// Reading each Metal kernel's bitcode.
    Bitcode,
    Demangling,
    /// Decoding the kernels that have a stack.
    Spills,
}

/// What a question adds to the files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    pub launch: Launch,
    /// Set once a profile is joined with what was read. From then on, only what ran is selected.
    pub timings: std::sync::Arc<std::sync::OnceLock<Timings>>,
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.launch == other.launch
            && self.timings.get().map(std::ptr::from_ref)
                == other.timings.get().map(std::ptr::from_ref)
    }
}

impl Context {
    pub fn timing(&self, row: &Row) -> Option<&Timing> {
        self.timings.get()?.of(row)
    }

    /// What the user states, and for the rest what a profile does.
    pub fn launch_of(&self, row: &Row) -> Launch {
        let real = self
            .timing(row)
            .map(|timing| timing.launch)
            .unwrap_or_default();
        Launch {
            block: self.launch.block.or(real.block),
            dynamic_shared: self.launch.dynamic_shared.or(real.dynamic_shared),
            on: real.on,
        }
    }

    /// Nothing is stated.
    pub fn plain() -> &'static Self {
        static PLAIN: LazyLock<Context> = LazyLock::new(Context::default);
        &PLAIN
    }
}

/// A kernel or a code object, whether it was read from a binary or from saved output.
pub(crate) trait Facts {
    fn target(&self) -> Option<&Target>;
    fn name(&self) -> Option<&Name>;
    fn get(&self, field: Field) -> Value<'_>;
}

/// A row, as a question sees it.
pub(crate) struct RowFacts<'a> {
    pub row: &'a Row,
    pub context: &'a Context,
}

impl Facts for RowFacts<'_> {
    fn target(&self) -> Option<&Target> {
        self.row.object.target()
    }

    fn name(&self) -> Option<&Name> {
        self.row.name()
    }

    fn get(&self, field: Field) -> Value<'_> {
        field.get(self.row, self.context)
    }
}

pub(super) type Getter = for<'a> fn(&'a Row, &Context) -> Option<Value<'a>>;
pub(super) type Deriver = for<'a> fn(Option<&'a Name>, &dyn Facts) -> Option<Value<'a>>;

#[derive(Debug)]
pub(super) enum Access {
    Row(Getter),
    Fields(&'static [Field], Deriver),
}

#[derive(Debug)]
pub(crate) struct Spec {
    /// The key in JSON and CSV, which never changes.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub heading: &'static str,
    pub help: &'static str,
    pub unit: Unit,
    pub level: Level,
    pub(super) cost: Cost,
    /// Of a number above 0.
    pub tone: Tone,
    /// The listings whose JSON has it.
    pub(super) listed: &'static [Subject],
    pub(super) source: Access,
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

    pub fn get<'a>(self, row: &'a Row, context: &Context) -> Value<'a> {
        let value = match self.source {
            Access::Row(getter) => getter(row, context),
            Access::Fields(_, derive) => derive(row.name(), &RowFacts { row, context }),
        };
        value.unwrap_or(Value::Null)
    }

    /// `None` for a field that does not follow from others.
    pub fn derive(self, facts: &dyn Facts) -> Option<Value<'_>> {
        let Access::Fields(_, derive) = self.source else {
            return None;
        };
        Some(derive(facts.name(), facts).unwrap_or(Value::Null))
    }

    /// The fields that it follows from.
    pub fn inputs(self) -> &'static [Field] {
        match self.source {
            Access::Row(_) => &[],
            Access::Fields(inputs, _) => inputs,
        }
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

    pub const OF_PROFILE: [Self; 4] = [Self::Time, Self::TimePercent, Self::Launches, Self::Match];

    /// Whether several rows have its sum, and not its range.
    pub fn adds_up(self) -> bool {
        matches!(self, Self::Time | Self::TimePercent | Self::Launches)
    }

    /// For most numbers more is worse, but not for these.
    pub fn less_is_worse(self) -> bool {
        matches!(self, Self::Occupancy | Self::OccupancyPercent)
    }
}

/// What reading must do for these fields to be known.
pub(crate) fn needs(fields: impl IntoIterator<Item = Field>) -> Needs {
    let mut needs = Needs::default();
    for field in fields {
        match field.cost {
            Cost::Nothing => {}
            Cost::Hashing => needs.hashes = true,
            Cost::Bitcode => needs.bitcode = true,
            Cost::Demangling => needs.demangling = true,
            Cost::Spills => needs.spills = true,
        }
        needs.decoding = needs.decoding.max(field.depth());
    }
    needs
}
