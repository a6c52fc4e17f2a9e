//! Filters, and selecting rows with them.

use std::cmp::Ordering;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;

use super::field::{Level, Subject};
use super::{Field, Value};
use crate::arch::gpu::Gpu;
use crate::arch::occupancy::Launch;
use crate::arch::{Features, Target};
use crate::format::model::Kind;
use crate::inventory::{self, CodeObject, Inventory, Role, Row};
use crate::name::pattern::NamePattern;
use crate::name::{Name, syntax};

/// A processor or glob, and the features that it requires.
#[derive(Clone, Debug)]
pub(crate) struct TargetPattern {
    pub text: String,
    glob: GlobMatcher,
    features: Features,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("in `{0}`, a feature is xnack+, xnack-, sramecc+ or sramecc-")]
    Feature(String),
    #[error("in `{0}`: {1}")]
    Glob(String, globset::ErrorKind),
    #[error("the target is too long")]
    TooLong,
}

impl TargetPattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        let target = Target::parse(&text.trim().to_lowercase());
        let is_feature = |part: &str| {
            [
                "xnack+",
                "xnack-",
                "sramecc+",
                "sramecc-",
                "sram-ecc+",
                "sram-ecc-",
            ]
            .contains(&part)
        };
        if !text
            .trim()
            .to_lowercase()
            .split(':')
            .skip(1)
            .all(is_feature)
        {
            return Err(PatternError::Feature(text.to_owned()));
        }
        let glob = GlobBuilder::new(target.processor_name())
            .case_insensitive(true)
            .build();
        let glob =
            glob.map_err(|error| PatternError::Glob(text.to_owned(), error.kind().clone()))?;
        // `compile_matcher` panics on a pattern that is too large, and no processor has a long name.
        if text.len() > 200 {
            return Err(PatternError::TooLong);
        }
        Ok(Self {
            text: target.to_string(),
            glob: glob.compile_matcher(),
            features: target.features,
        })
    }

    pub fn matches(&self, target: &Target) -> bool {
        let mut features = self
            .features
            .named()
            .into_iter()
            .zip(target.features.named());
        self.glob.is_match(target.processor_name())
            && features.all(|((_, wanted), (_, has))| wanted.is_none() || wanted == has)
    }
}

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
    Uses(Regex),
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

/// What a test is tried on: a row, or a kernel of saved output.
pub(crate) trait Facts {
    fn target(&self) -> Option<&Target>;
    fn name(&self) -> Option<&Name>;
    fn get(&self, field: Field) -> Value<'_>;
    fn is_loaded_by(&self, gpu: &Gpu) -> bool;
}

struct Case<'a> {
    row: &'a Row,
    launch: Launch,
    /// For each GPU that the filter names, the objects of this file that it would load.
    loaded: &'a [(&'a Gpu, foldhash::HashSet<*const CodeObject>)],
}

impl Facts for Case<'_> {
    fn target(&self) -> Option<&Target> {
        self.row.object.target()
    }

    fn name(&self) -> Option<&Name> {
        self.row.name()
    }

    fn get(&self, field: Field) -> Value<'_> {
        field.get(self.row, self.launch)
    }

    fn is_loaded_by(&self, gpu: &Gpu) -> bool {
        self.loaded.iter().any(|(other, objects)| {
            *other == gpu && objects.contains(&Arc::as_ptr(&self.row.object))
        })
    }
}

impl Test {
    fn field(&self) -> Option<Field> {
        match self {
            Self::Number(field, ..)
            | Self::Equals(field, _)
            | Self::Contains(field, _)
            | Self::Glob(field, _) => Some(*field),
            Self::Uses(_) => Some(Field::Uses),
            _ => None,
        }
    }

    fn level(&self, object: &CodeObject) -> Level {
        match self {
            Self::Target(_) if object.header_target().is_some() => Level::Header,
            Self::Target(_) | Self::Gpu(_) => Level::Object,
            _ => self.field().map_or(Level::Kernel, |field| field.level),
        }
    }

    fn holds(&self, facts: &impl Facts) -> bool {
        let any_text = |field: Field, test: &dyn Fn(&str) -> bool| match facts.get(field) {
            Value::Null => false,
            Value::List(items) => items.iter().any(|item| test(&item.to_lowercase())),
            value => test(&value.text().to_lowercase()),
        };
        match *self {
            Self::Target(ref pattern) => {
                facts.target().is_some_and(|target| pattern.matches(target))
            }
            Self::Name(ref pattern) => facts.name().is_some_and(|name| pattern.matches(name)),
            Self::Regex(ref regex) => facts.name().is_some_and(|name| {
                [name.signature().name, name.demangled(), name.stored()]
                    .into_iter()
                    .any(|form| regex.is_match(form))
            }),
            Self::Gpu(ref gpu) => facts.is_loaded_by(gpu),
            Self::Number(field, orders, number) => facts
                .get(field)
                .number()
                .is_some_and(|value| orders.contains(&value.cmp(&number))),
            Self::Equals(field, ref wanted) if wanted == "null" => facts.get(field) == Value::Null,
            Self::Equals(Field::Name | Field::Demangled, ref wanted) => {
                facts.name().is_some_and(|name| {
                    [name.stored(), name.demangled(), name.signature().name]
                        .iter()
                        .any(|form| form.eq_ignore_ascii_case(wanted))
                })
            }
            // A path or a template also goes by its last parts.
            Self::Equals(field, ref wanted) => any_text(field, &|text| {
                let text = if field == Field::Calls && !wanted.contains('(') {
                    syntax::Signature::of(text).name
                } else {
                    text
                };
                text.strip_suffix(wanted.as_str()).is_some_and(|before| {
                    before.is_empty() || before.ends_with('/') || before.ends_with("::")
                })
            }),
            Self::Uses(ref pattern) => {
                matches!(facts.get(Field::Uses), Value::List(items) if items.iter().any(|item| pattern.is_match(item)))
            }
            Self::Contains(field, ref part) => {
                any_text(field, &|text| text.contains(part.as_str()))
            }
            Self::Glob(field, ref pattern) => {
                any_text(field, &|text| pattern.matches(&Target::parse(text)))
            }
        }
    }
}

impl Term {
    fn level(&self, object: &CodeObject) -> Level {
        self.tests
            .iter()
            .map(|test| test.level(object))
            .max()
            .unwrap_or(Level::Header)
    }

    fn is_about_kernels(&self) -> bool {
        self.tests.iter().any(|test| {
            matches!(test, Test::Name(_) | Test::Regex(_))
                || test
                    .field()
                    .is_some_and(|field| field.level >= Level::Kernel)
        })
    }

    fn holds(&self, facts: &impl Facts) -> bool {
        self.tests.iter().any(|test| test.holds(facts)) != self.negated
    }
}

impl Filter {
    /// Also requires one of these targets, if there are any.
    pub fn and_targets(mut self, targets: &[TargetPattern]) -> Self {
        self.require_any(targets.iter().cloned().map(Test::Target).collect());
        self
    }

    /// Also requires one of these parts in the name, if there are any.
    pub fn and_names(mut self, parts: &[String]) -> Self {
        self.require_any(
            parts
                .iter()
                .map(|part| Test::Name(NamePattern::new(part)))
                .collect(),
        );
        self
    }

    /// Also requires one of these targets or kinds.
    pub fn and_targets_or_kinds(mut self, patterns: &[TargetPattern]) -> Self {
        let test = |pattern: &TargetPattern| {
            if pattern.text.parse::<Kind>().is_ok() {
                Test::Equals(Field::Kind, pattern.text.clone())
            } else {
                Test::Target(pattern.clone())
            }
        };
        self.require_any(patterns.iter().map(test).collect());
        self
    }

    /// Turns each of its terms around.
    pub fn negated(mut self) -> Self {
        for term in self.terms.iter_mut() {
            term.negated ^= true;
        }
        self
    }

    fn require_any(&mut self, tests: Vec<Test>) {
        if !tests.is_empty() {
            self.terms.push(Term {
                negated: false,
                tests,
            });
        }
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

    pub fn only_kernel_terms(&self) -> Self {
        Self {
            terms: self
                .terms
                .iter()
                .filter(|term| term.is_about_kernels())
                .cloned()
                .collect(),
        }
    }

    pub fn without_kernel_terms(&self) -> Self {
        Self {
            terms: self
                .terms
                .iter()
                .filter(|term| !term.is_about_kernels())
                .cloned()
                .collect(),
        }
    }

    pub fn holds_for(&self, facts: &impl Facts) -> bool {
        self.terms.iter().all(|term| term.holds(facts))
    }

    /// Whether the terms about kernels hold for a row, whose object is known to be selected.
    pub fn keeps_kernel(&self, row: &Row, launch: Launch) -> bool {
        self.terms
            .iter()
            .filter(|term| term.is_about_kernels())
            .all(|term| {
                term.holds(&Case {
                    row,
                    launch,
                    loaded: &[],
                })
            })
    }

    /// The targets that it asks for.
    pub fn targets(&self) -> impl Iterator<Item = &TargetPattern> {
        self.positive_tests().filter_map(|test| {
            if let Test::Target(pattern) = test {
                Some(pattern)
            } else {
                None
            }
        })
    }

    /// A GPU that it asks for.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.positive_tests().find_map(|test| {
            if let Test::Gpu(gpu) = test {
                Some(gpu)
            } else {
                None
            }
        })
    }

    /// How many terms each ask for a target.
    pub fn target_terms(&self) -> usize {
        self.terms
            .iter()
            .filter(|term| {
                !term.negated
                    && term
                        .tests
                        .iter()
                        .all(|test| matches!(test, Test::Target(_)))
            })
            .count()
    }

    /// What to mark in a name that it selects.
    pub fn highlights(&self) -> Vec<Regex> {
        let highlight = |test: &Test| match test {
            Test::Name(pattern) => pattern.as_regex(),
            Test::Regex(regex) => Some(regex.clone()),
            _ => None,
        };
        self.positive_tests().filter_map(highlight).collect()
    }

    /// False when the container's header alone rules the object out, so that it need not be unpacked.
    pub fn may_select(&self, object: &Arc<CodeObject>) -> bool {
        let case = Case {
            row: &Row::of_object(object),
            launch: Launch::default(),
            loaded: &[],
        };
        self.terms
            .iter()
            .all(|term| term.level(object) > Level::Header || term.holds(&case))
    }

    /// The matching rows in file order. An object matches a term about kernels when one of its kernels does.
    pub fn select(&self, inventory: &Inventory, subject: Subject, launch: Launch) -> Vec<Row> {
        inventory
            .files()
            .flat_map(|file| self.select_in(file, subject, launch))
            .collect()
    }

    /// Like [`Self::select`] for kernels, but without a linked file's relocatable copies unless the filter asks for them.
    pub fn select_distinct_in(&self, file: &[Arc<CodeObject>], launch: Launch) -> Vec<Row> {
        let mut rows = self.select_in(file, Subject::Kernels, launch);
        let asks = self.fields().any(|field| {
            matches!(
                field,
                Field::Role
                    | Field::Id
                    | Field::Object
                    | Field::Container
                    | Field::Section
                    | Field::Kind
            )
        }) || self.tests().any(|test| matches!(test, Test::Gpu(_)));
        if !asks && inventory::is_linked(file) {
            rows.retain(|row| row.object.role() != Role::Relocatable);
        }
        rows
    }

    /// The matching rows of one file.
    pub fn select_in(
        &self,
        file: &[Arc<CodeObject>],
        subject: Subject,
        launch: Launch,
    ) -> Vec<Row> {
        let gpus = self.tests().filter_map(|test| {
            if let Test::Gpu(gpu) = test {
                Some(gpu)
            } else {
                None
            }
        });
        let loaded: Vec<_> = gpus
            .map(|gpu| {
                (
                    gpu,
                    inventory::loaded_by(&gpu.target, file)
                        .into_iter()
                        .map(Arc::as_ptr)
                        .collect(),
                )
            })
            .collect();
        let all_hold = |terms: &[&Term], row: &Row| {
            terms.iter().all(|term| {
                term.holds(&Case {
                    row,
                    launch,
                    loaded: &loaded,
                })
            })
        };
        let first_kernel_level = if subject == Subject::Kernels {
            Level::Either
        } else {
            Level::Kernel
        };
        let mut rows = Vec::new();
        for object in file {
            let (of_kernels, of_object): (Vec<_>, Vec<_>) = self
                .terms
                .iter()
                .partition(|term| term.level(object) >= first_kernel_level);
            let row = Row::of_object(object);
            if !all_hold(&of_object, &row) {
                continue;
            }
            let mut kernels = Row::kernels_of(object).filter(|row| all_hold(&of_kernels, row));
            match subject {
                Subject::Kernels => rows.extend(kernels),
                Subject::Objects => {
                    rows.extend((of_kernels.is_empty() || kernels.next().is_some()).then_some(row))
                }
            }
        }
        rows
    }
}
