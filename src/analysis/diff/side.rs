//! One build, in the same terms whether it was read from binaries or from saved output.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;

use super::outline::Outline;
use super::saved::SavedHead;
use super::saved::{Saved, SavedKernel};
use crate::arch::Target;
use crate::format::model::Kind;
use crate::inventory::{CodeObject, File, Inventory, Role, Row, RowId};
use crate::name::Name;
use crate::query::field::Facts;
use crate::query::field::Subject;
use crate::query::{Context, Field, Query, Value};

/// The facts that are compared.
pub(crate) const COMPARED: [Field; 18] = [
    Field::Registers,
    Field::ScalarRegisters,
    Field::AccumulatorRegisters,
    Field::VectorSpills,
    Field::ScalarSpills,
    Field::SpillInstructions,
    Field::SpillBytes,
    Field::UnstatedSpills,
    Field::SharedBytes,
    Field::StackBytes,
    Field::WavefrontSize,
    Field::MaxThreads,
    Field::Occupancy,
    Field::ParamBytes,
    Field::Params,
    Field::CodeBytes,
    Field::CodeHash,
    Field::TextHash,
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side<'a> {
    Inventory(&'a Inventory),
    Saved(&'a Saved),
}

/// A kernel on one side.
#[derive(Clone, Debug)]
pub(crate) struct BuildKernel {
    pub name: Name,
    pub file: String,
    pub kind: Kind,
    pub(super) role: Role,
    pub target: Option<Target>,
    /// In the order of [`COMPARED`]. `params` is the layout as text, `offset:size` of each that is not hidden.
    pub facts: Vec<Value<'static>>,
    /// Of the parameters that are not hidden.
    pub(super) layout: Vec<Slot>,
    origin: Origin,
    pub(super) is_selected: bool,
}

/// Where a parameter lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub offset: Option<u32>,
    pub size: Option<u32>,
}

#[derive(Clone, Debug)]
enum Origin {
    Row(Row),
    Saved(Arc<SavedKernel>),
}

impl Origin {
    fn get(&self, field: Field, context: &Context) -> Value<'_> {
        match self {
            Self::Row(row) => field.get(row, context),
            Self::Saved(kernel) => kernel.get(field),
        }
    }

    fn has_no_stack(&self) -> bool {
        self.get(Field::StackBytes, Context::plain()) == Value::Number(0)
            && self.get(Field::DynamicStack, Context::plain()) != Value::Flag(true)
    }
}

impl BuildKernel {
    fn new(origin: Origin, name: Name, is_selected: bool, context: &Context) -> Arc<Self> {
        let mut facts = Vec::new();
        let mut layout = Vec::new();
        for field in COMPARED {
            let mut value = origin.get(field, context);
            if let Value::Parameters(parameters) = &mut value {
                parameters.retain(|parameter| !parameter.hidden);
                layout = parameters
                    .iter()
                    .map(|each| Slot {
                        offset: each.offset,
                        size: each.size,
                    })
                    .collect();
            }
            // Without a stack there is nowhere to spill to, whichever release saved it.
            if field == Field::UnstatedSpills && value == Value::Null && origin.has_no_stack() {
                value = Value::Number(0);
            }
            facts.push(value.into_owned());
        }
        let (kind, role, target) = match &origin {
            Origin::Row(Row { object, .. }) => {
                (object.kind, object.role(), object.target().cloned())
            }
            Origin::Saved(kernel) => (kernel.kind(), kernel.role(), kernel.target.clone()),
        };
        let file = origin.get(Field::File, context).text().into_owned();
        Arc::new(Self {
            name,
            file,
            kind,
            role,
            target,
            facts,
            layout,
            origin,
            is_selected,
        })
    }

    /// `None` in saved output.
    pub fn row(&self) -> Option<&Row> {
        if let Origin::Row(row) = &self.origin {
            Some(row)
        } else {
            None
        }
    }

    pub fn processor_name(&self) -> Option<&str> {
        self.target.as_ref().map(Target::processor_name)
    }

    /// One of the [`COMPARED`] facts.
    pub fn fact(&self, fact: Field) -> &Value<'static> {
        COMPARED
            .iter()
            .position(|&field| field == fact)
            .map_or(&Value::Null, |index| &self.facts[index])
    }

    /// The same kernel, with one of the [`COMPARED`] facts put right.
    pub(super) fn with_fact(&self, fact: Field, value: Value<'static>) -> Self {
        let mut kernel = self.clone();
        if let Some(index) = COMPARED.iter().position(|&field| field == fact) {
            kernel.facts[index] = value;
        }
        kernel
    }

    /// Whether it comes from saved output that has no such column.
    pub(super) fn lacks_field(&self, field: Field) -> bool {
        matches!(&self.origin, Origin::Saved(kernel) if !kernel.states(field))
    }

    /// Any field, as `kernels` prints it.
    pub fn get(&self, field: Field, context: &Context) -> Value<'_> {
        self.origin.get(field, context)
    }

    /// "vllm 0.34.0".
    fn package(&self) -> Option<String> {
        let name = self.get(Field::Package, Context::plain());
        let version = self.get(Field::PackageVersion, Context::plain());
        if name == Value::Null {
            return None;
        }
        Some(
            format!("{} {}", name.text(), version.text())
                .trim_end()
                .to_owned(),
        )
    }
}

pub(super) struct Build {
    /// By the path that they pair by.
    pub files: BTreeMap<String, BuildFile>,
    /// Which of the [`COMPARED`] facts it has at all: saved output can be older than a field, or cut by `--columns`.
    pub states: Vec<bool>,
    /// The selected objects whose kernels cannot be listed.
    pub unlisted: Vec<Arc<CodeObject>>,
    pub head: SavedHead,
}

#[derive(Default)]
pub(super) struct BuildFile {
    pub kernels: Vec<Arc<BuildKernel>>,
    /// Each with whether the filter selects any of its code.
    pub processors: BTreeMap<String, bool>,
    /// Named by the user, so that its path is just its base name.
    pub is_named: bool,
}

impl BuildFile {
    pub fn is_selected(&self) -> bool {
        self.processors.values().any(|&is_selected| is_selected)
            || self.kernels.iter().any(|entry| entry.is_selected)
    }

    fn add_processor(&mut self, processor: Option<&str>, is_selected: bool) {
        if let Some(processor) = processor {
            *self.processors.entry(processor.to_owned()).or_default() |= is_selected;
        }
    }
}

impl Build {
    pub fn of(side: Side, query: Query, counts_objects: bool) -> Self {
        let mut build = Self {
            files: BTreeMap::new(),
            states: vec![true; COMPARED.len()],
            unlisted: Vec::new(),
            head: match side {
                Side::Inventory(inventory) => SavedHead::of(inventory, query),
                Side::Saved(saved) => saved.head.clone(),
            },
        };
        match side {
            Side::Inventory(inventory) => {
                for file in inventory.files_with_code() {
                    build.add_kernels_of(file, query);
                    build.add_unlisted_objects(file, query, counts_objects);
                }
            }
            Side::Saved(saved) => build.add_saved(saved, query),
        }
        build
    }

    pub fn processors(&self) -> BTreeSet<&str> {
        self.files
            .values()
            .flat_map(|file| file.processors.keys())
            .map(String::as_str)
            .collect()
    }

    /// "vllm 0.34.0", if all files are that package's.
    pub fn version(&self) -> Option<String> {
        let kernels = self.files.values().filter_map(|file| file.kernels.first());
        let mut packages = kernels.map(|kernel| kernel.package());
        let first = packages.next()??;
        packages
            .all(|other| other.as_ref() == Some(&first))
            .then_some(first)
    }

    fn file(&mut self, label: &str, relative: &str) -> &mut BuildFile {
        let path = if relative.is_empty() {
            crate::text::base_name(label)
        } else {
            relative
        };
        let file = self.files.entry(path.replace('\\', "/")).or_default();
        file.is_named = relative.is_empty();
        file
    }

    /// Adds the kernels of one file. Relocatable copies count only where there is nothing else.
    fn add(&mut self, relative: &str, mut kernels: Vec<Arc<BuildKernel>>) {
        if kernels
            .iter()
            .any(|kernel| kernel.role != Role::Relocatable)
        {
            kernels.retain(|kernel| kernel.role != Role::Relocatable);
        }
        let Some(first) = kernels.first() else { return };
        let file = self.file(&first.file, relative);
        for entry in kernels.iter() {
            file.add_processor(entry.processor_name(), entry.is_selected);
        }
        file.kernels.extend(kernels);
    }

    fn add_kernels_of(&mut self, file: &File, query: Query) {
        let selected: HashSet<RowId> = query
            .in_file(file)
            .rows(Subject::Kernels)
            .iter()
            .map(Row::id)
            .collect();
        let mut kernels = Vec::new();
        for row in file.kernels() {
            let Some(name) = row.name().cloned() else {
                continue;
            };
            let is_selected = selected.contains(&row.id());
            kernels.push(BuildKernel::new(
                Origin::Row(row),
                name,
                is_selected,
                query.context,
            ));
        }
        self.add(file.relative(), kernels);
    }

    /// SPIR-V and the like serve a processor although their kernels cannot be listed.
    fn add_unlisted_objects(&mut self, file: &File, query: Query, counts: bool) {
        let is_linked = file.is_linked();
        for Row { object, .. } in query.in_file(file).rows(Subject::Objects) {
            if object.kernel_count().is_some() || (is_linked && object.role() == Role::Relocatable)
            {
                continue;
            }
            if counts && object.processor_name().is_some() {
                self.file(&object.file().label, object.file().relative())
                    .add_processor(object.processor_name(), true);
            }
            self.unlisted.push(object);
        }
    }

    fn add_saved(&mut self, saved: &Saved, query: Query) {
        for (index, field) in COMPARED.into_iter().enumerate() {
            let follows_from_stack = field == Field::UnstatedSpills;
            self.states[index] =
                follows_from_stack || saved.kernels.iter().all(|kernel| kernel.states(field));
        }
        for of_file in saved
            .kernels
            .chunk_by(|a, b| a.get(Field::File) == b.get(Field::File))
        {
            let mut loaded = Vec::new();
            for gpu in query.filter.gpus() {
                loaded.push((gpu, Outline::of(of_file).loaded_by(gpu)));
            }
            let mut kernels = Vec::new();
            for (index, kernel) in of_file.iter().enumerate() {
                let is_selected = query.filter.holds_for(&**kernel, &|gpu| {
                    loaded
                        .iter()
                        .any(|(named, each)| *named == gpu && each[index])
                });
                kernels.push(BuildKernel::new(
                    Origin::Saved(kernel.clone()),
                    kernel.name.clone(),
                    is_selected,
                    query.context,
                ));
            }
            // Without the field, the whole path is all that there is to go by.
            let path = if of_file[0].states(Field::RelativePath) {
                Field::RelativePath
            } else {
                Field::File
            };
            self.add(&of_file[0].get(path).text(), kernels);
        }
    }
}
