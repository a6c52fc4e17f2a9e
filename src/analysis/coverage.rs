//! Which processors each file has code for, and which of its kernels each of them lacks.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::arch::{self, Vendor};
use crate::format::model::Kind;
use crate::inventory::{self, File, FileId, Inventory, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Field, Filter, Query, Value, group};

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

    fn code(&self) -> Vec<(&Option<String>, &Vec<Kind>)> {
        self.cells
            .iter()
            .map(|cell| (&cell.processor, &cell.kinds))
            .collect()
    }
}

pub(crate) fn by_package(files: &[FileCoverage]) -> Vec<PackageCoverage<'_>> {
    let covered: HashMap<FileId, &FileCoverage> =
        files.iter().map(|each| (each.file.id, each)).collect();
    let mut packages = Vec::new();
    for owner in inventory::owners(files.iter().map(|each| &each.file)) {
        let files = owner.files.iter().map(|file| covered[&file.id]);
        let mut alike = group::group_by(files, FileCoverage::code);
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
        packages.push(PackageCoverage {
            label: owner.label,
            alike,
        });
    }
    packages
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
pub(crate) fn coverage(inventory: &Inventory, query: Query) -> Vec<FileCoverage> {
    let mut files = Vec::new();
    for file in inventory.files_with_code() {
        let of_file = query.in_file(file);
        let mut objects = of_file.rows(Subject::Objects);
        objects.retain(|row| row.object.is_code());
        if !objects.is_empty() {
            files.push(FileCoverage {
                file: file.clone(),
                cells: cells(&objects, &of_file.rows(Subject::Kernels)),
            });
        }
    }
    files
}

/// The processors that the files of a kernel's copies have machine code for, but none of them this kernel.
pub(crate) fn not_built_for(inventory: &Inventory, copies: &[Row], filter: &Filter) -> Vec<String> {
    let files: HashSet<FileId> = copies.iter().map(|row| row.object.file().id).collect();
    let targets: Vec<_> = filter.targets().cloned().collect();
    let asked = Filter::default().and_targets(&targets);
    let mut objects = Vec::new();
    for file in inventory
        .files
        .iter()
        .filter(|file| files.contains(&file.id))
    {
        objects.extend(Query::of(&asked).in_file(file).rows(Subject::Objects));
    }
    let lacking = cells(&objects, copies)
        .into_iter()
        .filter(|cell| cell.is_native() && !cell.missing.is_empty());
    lacking.filter_map(|cell| cell.processor).collect()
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
    let mut cells = Vec::new();
    for rows in group::group_by(objects, |row| row.object.processor_name()) {
        let first = &rows[0].object;
        let listed = rows
            .iter()
            .filter(|row| row.object.kernel_count().is_some())
            .count();
        let present: HashSet<&Name> = rows
            .iter()
            .flat_map(|row| row.object.kernel_names())
            .collect();
        let kinds: BTreeSet<Kind> = rows.iter().map(|row| row.object.kind).collect();
        let mut cell = Cell {
            processor: first.processor_name().map(str::to_owned),
            kinds: kinds.into_iter().collect(),
            kernels: None,
            missing: Vec::new(),
        };
        if listed > 0 {
            cell.kernels = Some(
                selected
                    .get(&first.processor_name())
                    .map_or(0, HashSet::len),
            );
        }
        if listed == rows.len()
            && !present.is_empty()
            && let Some(wanted) = wanted.get(&first.vendor())
        {
            cell.missing = wanted
                .difference(&present)
                .map(|&name| name.clone())
                .collect();
        }
        cells.push(cell);
    }
    cells.sort_by(|a, b| {
        arch::natural_order(
            a.processor.as_deref().unwrap_or("~"),
            b.processor.as_deref().unwrap_or("~"),
        )
    });
    cells
}
