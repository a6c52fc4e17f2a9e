//! Which processors each file has code for, and how complete that code is.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::format::model::Kind;
use crate::inventory::{CodeObject, File, Inventory, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Filter, group};
use crate::target::occupancy::Launch;
use crate::target::{self, Vendor};

#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    /// In natural order.
    pub processors: Vec<String>,
    pub files: Vec<FileCoverage>,
}

#[derive(Clone, Debug)]
pub(crate) struct FileCoverage {
    pub file: Arc<File>,

    /// In the order of [`Coverage::processors`], but only those that the file has code for.
    pub cells: Vec<Cell>,
}

impl FileCoverage {
    /// By the index into [`Coverage::processors`].
    pub fn cell(&self, processor: usize) -> Option<&Cell> {
        self.cells.binary_search_by_key(&processor, |cell| cell.processor).ok().map(|index| &self.cells[index])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cell {
    /// The index into [`Coverage::processors`].
    pub processor: usize,
    pub kinds: Vec<Kind>,
    /// Distinct names; `None` when no object's kernels can be listed.
    pub kernels: Option<usize>,
    /// How many of the file's kernels for this vendor it lacks; 0 when that is not known.
    pub missing: usize,
}

impl Cell {
    /// Whether there is machine code, and not just PTX, SPIR-V or IR.
    pub fn is_native(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_machine_code())
    }
}

/// A filter about kernels narrows the counts, and so shows the processors that lack those kernels.
pub(crate) fn coverage(inventory: &Inventory, filter: &Filter, launch: Launch) -> Coverage {
    let of_objects = filter.without_kernel_terms();
    let selected = inventory.files().filter_map(|file| {
        let mut objects = of_objects.select_in(file, Subject::Objects, launch);
        objects.retain(|row| row.object.processor().is_some());
        let kernels = filter.select_in(file, Subject::Kernels, launch);
        (!objects.is_empty() && (!kernels.is_empty() || !filter.is_about_kernels())).then_some((objects, kernels))
    });
    let selected: Vec<_> = selected.collect();
    let all_objects = selected.iter().flat_map(|(objects, _)| objects);
    let processors = target::in_natural_order(all_objects.filter_map(|row| row.object.processor()));
    let places = processors.iter().copied().zip(0..).collect();
    Coverage {
        files: selected.iter().map(|(objects, kernels)| of_file(objects, kernels, &places)).collect(),
        processors: processors.into_iter().map(str::to_owned).collect(),
    }
}

fn of_file(objects: &[Row], kernels: &[Row], places: &HashMap<&str, usize>) -> FileCoverage {
    let mut by_vendor = HashMap::<Option<Vendor>, HashSet<&Name>>::default();
    kernels.iter().for_each(|row| by_vendor.entry(row.object.vendor()).or_default().extend(row.name()));
    let wanted = |object: &CodeObject| by_vendor.get(&object.vendor());

    let cells = group::group_by(objects, |row| row.object.processor()).into_iter().filter_map(|rows| {
        let (first, wanted) = (rows[0], wanted(&rows[0].object));
        let names = rows.iter().flat_map(|row| row.object.kernels()).map(|kernel| &kernel.name);
        let present = names.filter(|name| wanted.is_some_and(|wanted| wanted.contains(name))).collect::<HashSet<_>>();
        let listed = rows.iter().filter(|row| row.object.kernel_count().is_some()).count();
        Some(Cell {
            processor: *places.get(first.object.processor()?)?,
            kinds: rows.iter().map(|row| row.object.kind).collect::<BTreeSet<_>>().into_iter().collect(),
            kernels: (listed > 0).then_some(present.len()),
            missing: if listed == rows.len() { wanted.map_or(0, HashSet::len) - present.len() } else { 0 },
        })
    });
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by_key(|cell| cell.processor);
    FileCoverage { file: objects[0].object.file().clone(), cells }
}
