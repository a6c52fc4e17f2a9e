//! Which processors each file has code for, and which of its kernels each of them lacks.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::arch::occupancy::Launch;
use crate::arch::{self, Vendor};
use crate::format::model::Kind;
use crate::inventory::{self, CodeObject, File, Inventory, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Field, Filter, Value, group};

#[derive(Clone, Debug)]
pub(crate) struct FileCoverage {
    pub file: Arc<File>,
    /// In natural order.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug)]
pub(crate) struct Cell {
    /// `None` for code that names none.
    pub processor: Option<String>,
    pub kinds: Vec<Kind>,
    /// Distinct names; `None` when no object's kernels can be listed.
    pub kernels: Option<usize>,
    /// The file's kernels for this vendor that it lacks; empty when that is not known.
    pub missing: Vec<Name>,
}

pub(crate) struct PackageCoverage<'a> {
    pub label: String,
    /// Its files, by the code that they have. Those with the most kernels come first.
    pub alike: Vec<Vec<&'a FileCoverage>>,
}

impl FileCoverage {
    /// Of the processor that has the most.
    pub fn most_kernels(&self) -> Option<usize> {
        self.cells.iter().filter_map(|cell| cell.kernels).max()
    }
}

pub(crate) fn by_package<'a>(
    inventory: &Inventory,
    files: &'a [FileCoverage],
) -> Vec<PackageCoverage<'a>> {
    let covered: HashMap<_, _> = files
        .iter()
        .map(|file| (Arc::as_ptr(&file.file), file))
        .collect();
    let owners = inventory::owners(
        inventory
            .files()
            .filter(|file| covered.contains_key(&Arc::as_ptr(file[0].file()))),
    );
    let packages = owners.into_iter().map(|owner| {
        let files = owner
            .files
            .iter()
            .map(|file| covered[&Arc::as_ptr(file[0].file())]);
        let code = |file: &'a FileCoverage| {
            file.cells
                .iter()
                .map(|cell| (&cell.processor, &cell.kinds))
                .collect::<Vec<_>>()
        };
        let mut alike = group::group_by(files, code);
        for files in &mut alike {
            files.sort_by_key(|file| Reverse(file.most_kernels()));
        }
        alike.sort_by_cached_key(|files| {
            Reverse(
                files
                    .iter()
                    .filter_map(|file| file.most_kernels())
                    .sum::<usize>(),
            )
        });
        PackageCoverage {
            label: owner.label,
            alike,
        }
    });
    packages.collect()
}

impl Cell {
    /// Whether there is machine code, and not just PTX, SPIR-V or IR.
    pub fn is_native(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_machine_code())
    }

    pub fn get(&self, field: Field) -> Option<Value<'_>> {
        match field {
            Field::Processor | Field::Target => Some(self.processor.as_ref().into()),
            Field::Kind => Some(
                self.kinds
                    .iter()
                    .map(|kind| kind.name())
                    .collect::<Vec<_>>()
                    .into(),
            ),
            Field::Kernels => Some(self.kernels.into()),
            _ => None,
        }
    }
}

impl Serialize for FileCoverage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let package = self.file.package.as_ref();
        map.serialize_entry("file", &self.file.label)?;
        map.serialize_entry("package", &package.map(|package| &package.name))?;
        map.serialize_entry("package_version", &package.map(|package| &package.version))?;
        map.serialize_entry("processors", &self.cells)?;
        map.end()
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keys = [
            ("processor", Field::Processor),
            ("kinds", Field::Kind),
            ("kernels", Field::Kernels),
        ];
        serializer.collect_map(keys.map(|(key, field)| (key, self.get(field))))
    }
}

/// A cell for each processor whose code the filter selects.
pub(crate) fn coverage(
    inventory: &Inventory,
    filter: &Filter,
    launch: Launch,
) -> Vec<FileCoverage> {
    inventory
        .files()
        .filter_map(|file| of_file(file, filter, launch))
        .collect()
}

/// The processors that the files of a kernel's copies have machine code for, but none of them this kernel.
pub(crate) fn not_built_for(inventory: &Inventory, copies: &[Row], filter: &Filter) -> Vec<String> {
    let files: HashSet<_> = copies
        .iter()
        .map(|row| Arc::as_ptr(row.object.file()))
        .collect();
    let asked = Filter::default().and_targets(&filter.targets().cloned().collect::<Vec<_>>());
    let objects = inventory
        .files()
        .filter(|file| files.contains(&Arc::as_ptr(file[0].file())));
    let objects: Vec<_> = objects
        .flat_map(|file| asked.select_in(file, Subject::Objects, Launch::default()))
        .collect();
    let lacking = cells(&objects, copies)
        .into_iter()
        .filter(|cell| cell.is_native() && !cell.missing.is_empty());
    lacking.filter_map(|cell| cell.processor).collect()
}

fn of_file(file: &[Arc<CodeObject>], filter: &Filter, launch: Launch) -> Option<FileCoverage> {
    let mut objects = filter.select_in(file, Subject::Objects, launch);
    objects.retain(|row| row.object.is_code());
    let cells = cells(&objects, &filter.select_in(file, Subject::Kernels, launch));
    Some(FileCoverage {
        file: objects.first()?.object.file().clone(),
        cells,
    })
}

fn cells(objects: &[Row], kernels: &[Row]) -> Vec<Cell> {
    let mut wanted = HashMap::<Option<Vendor>, HashSet<&Name>>::default();
    let mut selected = HashMap::<Option<&str>, HashSet<&Name>>::default();
    for row in kernels {
        wanted
            .entry(row.object.vendor())
            .or_default()
            .extend(row.name());
        selected
            .entry(row.object.processor_name())
            .or_default()
            .extend(row.name());
    }
    let cell = |rows: Vec<&Row>| {
        let first = &rows[0].object;
        let listed = rows
            .iter()
            .filter(|row| row.object.kernel_count().is_some())
            .count();
        let present: HashSet<_> = rows
            .iter()
            .flat_map(|row| row.object.kernels())
            .map(|kernel| &kernel.name)
            .collect();
        let wanted = wanted
            .get(&first.vendor())
            .filter(|_| listed == rows.len() && !present.is_empty())
            .into_iter()
            .flatten();
        Cell {
            processor: first.processor_name().map(str::to_owned),
            kinds: rows
                .iter()
                .map(|row| row.object.kind)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            kernels: (listed > 0).then(|| {
                selected
                    .get(&first.processor_name())
                    .map_or(0, HashSet::len)
            }),
            missing: wanted
                .filter(|name| !present.contains(*name))
                .map(|&name| name.clone())
                .collect(),
        }
    };
    let mut cells: Vec<_> = group::group_by(objects, |row| row.object.processor_name())
        .into_iter()
        .map(cell)
        .collect();
    cells.sort_by(|a, b| {
        arch::natural_order(
            a.processor.as_deref().unwrap_or("~"),
            b.processor.as_deref().unwrap_or("~"),
        )
    });
    cells
}
