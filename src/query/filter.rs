//! What a filter is, and whether it holds for one row.

use std::cmp::Ordering;

use regex::Regex;

use super::field::{Facts, Level, RowFacts};
use super::{CodePattern, Context, Field, TargetPattern, Value};
use crate::arch::Target;
use crate::arch::gpu::Gpu;
use crate::inventory::{CodeObject, Object, Row};
use crate::name::pattern::NamePattern;
use crate::name::syntax::Signature;

#[derive(Clone, Debug)]
pub(super) enum Test {
    Target(TargetPattern),
    Name(NamePattern),
    Regex(Regex),
    Gpu(Gpu),
    /// Holds when the field compares to the number in one of these ways.
    Number(Field, &'static [Ordering], u64),
    /// With the text in lower case.
    Equals(Field, String),
    Contains(Field, String),
    Glob(Field, TargetPattern),
    /// Holds when the kernel uses a mnemonic that matches.
    Uses {
        field: Field,
        pattern: Regex,
        may_match_ptx: bool,
    },
}

/// Holds when any of its tests does, or none if it is negated.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub negated: bool,
    pub tests: Vec<Test>,
}

/// Terms that must all hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub(super) terms: Vec<Term>,
}

/// Whether a GPU loads the object that a test is tried on.
pub(crate) type IsLoadedBy<'a> = &'a dyn Fn(&Gpu) -> bool;

impl Test {
    fn field(&self) -> Option<Field> {
        match self {
            Self::Number(field, ..)
            | Self::Equals(field, _)
            | Self::Contains(field, _)
            | Self::Glob(field, _) => Some(*field),
            Self::Name(_) | Self::Regex(_) => Some(Field::Demangled),
            Self::Uses { field, .. } => Some(*field),
            Self::Target(_) | Self::Gpu(_) => None,
        }
    }

    fn level(&self, object: &CodeObject) -> Level {
        match (self, self.field()) {
            (_, Some(field)) => field.level,
            (Self::Target(_), _) if object.header_target().is_some() => Level::Header,
            _ => Level::Object,
        }
    }

    fn holds(&self, facts: &impl Facts, is_loaded_by: IsLoadedBy) -> bool {
        match self {
            Self::Target(pattern) => facts.target().is_some_and(|target| pattern.matches(target)),
            Self::Name(pattern) => facts.name().is_some_and(|name| pattern.matches(name)),
            Self::Regex(regex) => any_form(facts, |form| regex.is_match(form)),
            Self::Gpu(gpu) => is_loaded_by(gpu),
            Self::Number(field, orders, wanted) => {
                let number = facts.get(*field).number();
                number.is_some_and(|number| orders.contains(&number.cmp(wanted)))
            }
            Self::Equals(field, wanted) if wanted == "null" => facts.get(*field) == Value::Null,
            Self::Equals(Field::Name | Field::Demangled, wanted) => {
                any_form(facts, |form| form.eq_ignore_ascii_case(wanted))
            }
            Self::Equals(Field::Calls, wanted) if !wanted.contains('(') => {
                any_text(facts.get(Field::Calls), |callee| {
                    ends_with_parts(Signature::of(callee).name, wanted)
                })
            }
            Self::Equals(field, wanted) => {
                any_text(facts.get(*field), |text| ends_with_parts(text, wanted))
            }
            Self::Uses {
                may_match_ptx: false,
                ..
            } if facts.get(Field::Kind).text() == "ptx" => false,
            Self::Uses { field, pattern, .. } => match facts.get(*field) {
                Value::List(items) => items.iter().any(|item| pattern.is_match(item)),
                _ => false,
            },
            Self::Contains(field, part) => {
                any_text(facts.get(*field), |text| text.contains(part.as_str()))
            }
            Self::Glob(field, pattern) => any_text(facts.get(*field), |text| {
                pattern.matches(&Target::parse(text))
            }),
        }
    }
}

fn any_form(facts: &impl Facts, test: impl Fn(&str) -> bool) -> bool {
    let Some(name) = facts.name() else {
        return false;
    };
    test(name.signature().name) || test(name.demangled()) || test(name.stored())
}

/// The test is given lower case.
fn any_text(value: Value, test: impl Fn(&str) -> bool) -> bool {
    match value {
        Value::Null => false,
        Value::List(items) => items.iter().any(|item| test(&item.to_lowercase())),
        value => test(&value.text().to_lowercase()),
    }
}

/// A path or a template also goes by its last parts.
fn ends_with_parts(text: &str, last_parts: &str) -> bool {
    match text.strip_suffix(last_parts) {
        Some(before) => before.is_empty() || before.ends_with('/') || before.ends_with("::"),
        None => false,
    }
}

impl Term {
    pub fn level(&self, object: &CodeObject) -> Level {
        self.tests
            .iter()
            .map(|test| test.level(object))
            .max()
            .unwrap_or(Level::Header)
    }

    pub fn is_about_kernels(&self) -> bool {
        self.tests
            .iter()
            .filter_map(Test::field)
            .any(|field| field.level >= Level::Kernel)
    }

    /// False where it asks for what some GPUs load, and the header says that this is no machine code for any.
    fn may_be_first_choice(&self, object: &CodeObject) -> bool {
        let is_told_by_header = object.header_target().is_some()
            && object.loading_vendor() != Some(crate::arch::Vendor::Intel);
        let may_fit = |test| {
            gpu_of(test).is_none_or(|gpu| object.fit(&gpu.target).is_some_and(|fit| fit.native))
        };
        self.negated || !is_told_by_header || self.tests.iter().any(may_fit)
    }

    pub fn holds(&self, facts: &impl Facts, is_loaded_by: IsLoadedBy) -> bool {
        self.tests
            .iter()
            .any(|test| test.holds(facts, is_loaded_by))
            != self.negated
    }
}

impl Filter {
    /// The filter that selects everything.
    pub fn none() -> &'static Self {
        static NONE: Filter = Filter { terms: Vec::new() };
        &NONE
    }

    /// Also requires one of these targets, if there are any.
    pub fn and_targets(self, targets: &[TargetPattern]) -> Self {
        self.and_any(targets.iter().cloned().map(Test::Target).collect(), false)
    }

    /// Also requires one of these parts in the name, if there are any.
    pub fn and_names(self, parts: &[String]) -> Self {
        self.and_any(
            parts
                .iter()
                .map(|part| Test::Name(NamePattern::new(part)))
                .collect(),
            false,
        )
    }

    pub fn and_code(self, patterns: &[CodePattern]) -> Self {
        self.and_any(patterns.iter().map(code_test).collect(), false)
    }

    pub fn and_not_code(self, patterns: &[CodePattern]) -> Self {
        self.and_any(patterns.iter().map(code_test).collect(), true)
    }

    fn and_any(mut self, tests: Vec<Test>, negated: bool) -> Self {
        if !tests.is_empty() {
            self.terms.push(Term { negated, tests });
        }
        self
    }

    fn tests(&self) -> impl Iterator<Item = &Test> {
        self.terms.iter().flat_map(|term| &term.tests)
    }

    fn positive_tests(&self) -> impl Iterator<Item = &Test> {
        self.terms
            .iter()
            .filter(|term| !term.negated)
            .flat_map(|term| &term.tests)
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.tests().filter_map(Test::field)
    }

    pub fn mentions(&self, field: Field) -> bool {
        self.fields().any(|mentioned| mentioned == field)
    }

    /// Whether it can select some kernels of an object and not others.
    pub fn is_about_kernels(&self) -> bool {
        self.terms.iter().any(Term::is_about_kernels)
    }

    /// Whether it says where to look. What it leaves out is then not asked about, where otherwise it is not shipped.
    pub fn names_places(&self) -> bool {
        const PLACES: [Field; 9] = [
            Field::Package,
            Field::PackageVersion,
            Field::File,
            Field::RelativePath,
            Field::Section,
            Field::Container,
            Field::Role,
            Field::Id,
            Field::Object,
        ];
        self.fields().any(|field| PLACES.contains(&field))
    }

    pub fn without_kernel_terms(&self) -> Self {
        let terms = self.terms.iter().filter(|term| !term.is_about_kernels());
        Self {
            terms: terms.cloned().collect(),
        }
    }

    pub fn holds_for(&self, facts: &impl Facts, is_loaded_by: IsLoadedBy) -> bool {
        self.terms
            .iter()
            .all(|term| term.holds(facts, is_loaded_by))
    }

    /// The targets that it asks for.
    pub fn targets(&self) -> impl Iterator<Item = &TargetPattern> {
        self.positive_tests().filter_map(|test| match test {
            Test::Target(pattern) => Some(pattern),
            _ => None,
        })
    }

    /// Every GPU that it names, whether it asks for its code or against it.
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.tests().filter_map(gpu_of)
    }

    /// The GPUs whose code it asks for.
    pub fn wanted_gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.positive_tests().filter_map(gpu_of)
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.wanted_gpus().next()
    }

    /// How many terms each ask for a target.
    pub fn target_terms(&self) -> usize {
        let positive = self.terms.iter().filter(|term| !term.negated);
        positive
            .filter(|term| {
                term.tests
                    .iter()
                    .all(|test| matches!(test, Test::Target(_)))
            })
            .count()
    }

    /// The parts of names that it asks for.
    pub fn names(&self) -> impl Iterator<Item = &NamePattern> {
        self.positive_tests().filter_map(|test| {
            if let Test::Name(pattern) = test {
                Some(pattern)
            } else {
                None
            }
        })
    }

    /// The kernels' fields that it tests, and whose values are worth a column.
    pub fn columns(&self) -> Vec<Field> {
        let mut columns = Vec::new();
        for field in self.fields() {
            let is_long = field.is_name()
                || matches!(
                    field,
                    Field::Uses | Field::Modifiers | Field::Params | Field::Notes
                );
            if field.level >= Level::Kernel && !is_long && !columns.contains(&field) {
                columns.push(field);
            }
        }
        columns
    }

    /// What to mark in a name that it selects.
    pub fn highlights(&self) -> Vec<Regex> {
        let mut patterns = Vec::new();
        for test in self.positive_tests() {
            match test {
                Test::Name(pattern) => patterns.extend(pattern.as_regex()),
                Test::Regex(regex) => patterns.push(regex.clone()),
                _ => {}
            }
        }
        patterns
    }

    /// False when the container's header alone rules the object out, so that it need not be unpacked. For `gpu=`, also
    /// for PTX: choosing what the GPU loads reads that where there is nothing better.
    pub fn may_select(&self, object: &Object) -> bool {
        let facts = RowFacts {
            row: &Row::of_object(object),
            context: Context::plain(),
        };
        let mut of_headers = self
            .terms
            .iter()
            .filter(|term| term.level(object) == Level::Header);
        of_headers.all(|term| term.holds(&facts, &|_| false))
            && self
                .terms
                .iter()
                .all(|term| term.may_be_first_choice(object))
    }
}

fn gpu_of(test: &Test) -> Option<&Gpu> {
    match test {
        Test::Gpu(gpu) => Some(gpu),
        _ => None,
    }
}

fn code_test(pattern: &CodePattern) -> Test {
    match pattern {
        CodePattern::Kind(kind) => Test::Equals(Field::Kind, kind.name().to_owned()),
        CodePattern::Target(pattern) => Test::Target(pattern.clone()),
    }
}
