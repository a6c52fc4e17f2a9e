//! One build, in the same terms whether it was read from binaries or from saved output.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;

use super::saved::{Saved, SavedKernel};
use crate::arch::Target;
use crate::arch::occupancy::Launch;
use crate::inventory::{self, CodeObject, Inventory, Role, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::filter::Facts;
use crate::query::{Field, Filter, Value};

/// The facts that are compared.
pub(crate) const COMPARED: [Field; 17] = [
    Field::Registers,
    Field::ScalarRegisters,
    Field::AccumulatorRegisters,
    Field::VectorSpills,
    Field::ScalarSpills,
    Field::SpillInstructions,
    Field::SpillBytes,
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
#[derive(Debug)]
pub(crate) struct Entry {
    pub name: Name,
    pub file: String,
    pub kind: String,
    pub target: Option<Target>,
    /// In the order of [`COMPARED`]. `params` is the layout as text, `offset:size` of each that is not hidden.
    pub facts: Vec<Value<'static>>,
    origin: Origin,
    pub(super) is_selected: bool,
}

#[derive(Debug)]
enum Origin {
    Row(Row),
    Saved(Arc<SavedKernel>),
}

impl Origin {
    fn get(&self, field: Field, launch: Launch) -> Value<'_> {
        match self {
            Self::Row(row) => field.get(row, launch),
            Self::Saved(kernel) => kernel.get(field),
        }
    }
}

impl Entry {
    fn new(
        origin: Origin,
        name: Name,
        target: Option<Target>,
        is_selected: bool,
        launch: Launch,
    ) -> Arc<Self> {
        let text = |field| origin.get(field, launch).text().into_owned();
        let facts = COMPARED
            .into_iter()
            .map(|field| match origin.get(field, launch) {
                Value::Parameters(mut parameters) => {
                    parameters.retain(|parameter| !parameter.hidden);
                    Value::Parameters(parameters).into_owned()
                }
                value => value.into_owned(),
            });
        Arc::new(Self {
            name,
            file: text(Field::File),
            kind: text(Field::Kind),
            target,
            facts: facts.collect(),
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

    /// Any field, as `kernels` prints it.
    pub fn get(&self, field: Field, launch: Launch) -> Value<'_> {
        self.origin.get(field, launch)
    }
}

pub(super) struct Build {
    /// By the path that they pair by.
    pub files: BTreeMap<String, BuildFile>,
    /// Which of the [`COMPARED`] facts it has at all: saved output can be older than a field, or cut by `--columns`.
    pub states: Vec<bool>,
    /// The selected objects whose kernels cannot be listed.
    pub unlisted: Vec<Arc<CodeObject>>,
}

#[derive(Default)]
pub(super) struct BuildFile {
    pub kernels: Vec<Arc<Entry>>,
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
    pub fn of(side: Side, filter: &Filter, launch: Launch, counts_objects: bool) -> Self {
        let mut build = Self {
            files: BTreeMap::new(),
            states: vec![true; COMPARED.len()],
            unlisted: Vec::new(),
        };
        match side {
            Side::Inventory(inventory) => {
                for file in inventory.files() {
                    build.add_kernels_of(file, filter, launch);
                    build.add_unlisted_objects(file, filter, launch, counts_objects);
                }
            }
            Side::Saved(saved) => build.add_saved(saved, filter, launch),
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
        let mut versions = self
            .files
            .values()
            .filter_map(|file| file.kernels.first())
            .map(|entry| {
                [Field::Package, Field::PackageVersion]
                    .map(|field| entry.get(field, Launch::default()).text().into_owned())
            });
        let first = versions.next().filter(|[name, _]| !name.is_empty())?;
        if versions.all(|other| other == first) {
            Some(first.join(" ").trim_end().to_owned())
        } else {
            None
        }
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
    fn add(&mut self, relative: &str, mut kernels: Vec<Arc<Entry>>) {
        let role = Field::Role;
        let is_copy = |entry: &Arc<Entry>| {
            entry.get(role, Launch::default()).text() == Role::Relocatable.name()
        };
        if !kernels.iter().all(is_copy) {
            kernels.retain(|entry| !is_copy(entry));
        }
        let Some(first) = kernels.first() else { return };
        let file = self.file(&first.file, relative);
        for entry in kernels.iter() {
            file.add_processor(entry.processor_name(), entry.is_selected);
        }
        file.kernels.extend(kernels);
    }

    fn add_kernels_of(&mut self, file: &[Arc<CodeObject>], filter: &Filter, launch: Launch) {
        let selected = filter.select_in(file, Subject::Kernels, launch);
        let selected: HashSet<_> = selected
            .iter()
            .filter_map(|row| row.kernel().map(std::ptr::from_ref))
            .collect();
        let kernels = file.iter().flat_map(Row::kernels_of).filter_map(|row| {
            let kernel = row.kernel()?;
            let name = kernel.name.clone();
            let is_selected = selected.contains(&std::ptr::from_ref(kernel));
            let target = row.object.target().cloned();
            Some(Entry::new(
                Origin::Row(row),
                name,
                target,
                is_selected,
                launch,
            ))
        });
        self.add(file[0].file().relative(), kernels.collect());
    }

    /// SPIR-V and the like serve a processor although their kernels cannot be listed.
    fn add_unlisted_objects(
        &mut self,
        file: &[Arc<CodeObject>],
        filter: &Filter,
        launch: Launch,
        counts: bool,
    ) {
        let is_linked = inventory::is_linked(file);
        for Row { object, .. } in filter.select_in(file, Subject::Objects, launch) {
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

    fn add_saved(&mut self, saved: &Saved, filter: &Filter, launch: Launch) {
        self.states = COMPARED
            .into_iter()
            .map(|field| saved.kernels.iter().all(|kernel| kernel.states(field)))
            .collect();
        let file = Field::File;
        let relative = Field::RelativePath;
        for kernels in saved.kernels.chunk_by(|a, b| a.get(file) == b.get(file)) {
            let entries = kernels.iter().map(|kernel| {
                let name = kernel.name.clone();
                let target = kernel.target.clone();
                Entry::new(
                    Origin::Saved(kernel.clone()),
                    name,
                    target,
                    filter.holds_for(&**kernel),
                    launch,
                )
            });
            // Without the field, the whole path is all that there is to go by.
            let path = kernels[0].get(if kernels[0].states(relative) {
                relative
            } else {
                file
            });
            self.add(&path.text(), entries.collect());
        }
    }
}
