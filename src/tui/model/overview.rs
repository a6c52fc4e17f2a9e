//! What is true of the whole inventory, whatever the filter. It is worked out again only as loading goes on.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::catalogue::Catalogue;
use crate::analysis::findings::{self, Finding, Severity};
use crate::arch::{self, natural_order};
use crate::format::model::Kind;
use crate::inventory::{Inventory, ObjectId, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Context, Field, Query, group};
use crate::report::columns;

/// A narrow pane loses them from the right.
const KERNEL_COLUMNS: [Field; 9] = [
    Field::Registers,
    Field::Spills,
    Field::Occupancy,
    Field::DynamicSharedBytes,
    Field::SharedBytes,
    Field::StackBytes,
    Field::CodeBytes,
    Field::ScalarRegisters,
    Field::MaxThreads,
];
/// For code that is not compiled yet, and so has few of those.
const SOURCE_COLUMNS: [Field; 2] = [Field::ParamBytes, Field::Target];
const OBJECT_COLUMNS: [Field; 11] = [
    Field::Target,
    Field::Kind,
    Field::Kernels,
    Field::Size,
    Field::Status,
    Field::Compression,
    Field::CodeObjectVersion,
    Field::PtxVersion,
    Field::FormatVersion,
    Field::MinOs,
    Field::Role,
];

#[derive(Default)]
pub(in crate::tui) struct Overview {
    pub inventory: Inventory,
    pub is_complete: bool,
    /// How many have GPU code.
    pub files: usize,
    pub objects: usize,
    /// Each with its distinct kernels.
    pub processors: Vec<(String, usize)>,
    /// For completion: processors, and targets with features.
    pub targets: Vec<String>,
    pub kernels: Catalogue,
    pub kinds: HashSet<Kind>,
    /// Whether Triton's texts lie beside some code object.
    pub has_stages: bool,
    pub timings: std::sync::Arc<OnceLock<crate::inventory::Timings>>,
    /// With the folders that tell files of one name apart.
    file_names: HashMap<crate::inventory::FileId, String>,
    pub findings: Vec<Finding>,
    /// Empty until all is read, since a library that is not read yet would be missing.
    pub stack: crate::analysis::doctor::Stack,
    pub(super) savings: OnceLock<super::size::Savings>,
    severities: HashMap<(ObjectId, Option<Name>), Severity>,
    kernel_columns: Vec<Field>,
    object_columns: Vec<Field>,
}

fn used(fields: &[Field], rows: &[Row]) -> Vec<Field> {
    fields
        .iter()
        .copied()
        .filter(|&field| columns::is_used(field, rows, Context::plain()))
        .collect()
}

impl Overview {
    pub fn name_of<'a>(&'a self, file: &'a crate::inventory::FileInfo) -> &'a str {
        self.file_names
            .get(&file.id)
            .map_or(file.base_name(), String::as_str)
    }

    pub fn of(inventory: Inventory, is_complete: bool) -> Self {
        let catalogue = Catalogue::of(&inventory);
        let kernels = Query::everything().select(&inventory, Subject::Kernels);
        let objects = Query::everything().select(&inventory, Subject::Objects);
        let mut kernel_columns = used(&KERNEL_COLUMNS, &kernels);
        if kernel_columns.len() < 4 {
            kernel_columns.extend(used(&SOURCE_COLUMNS, &kernels));
        }

        let counts = group::group_by(&kernels, |row| row.object.processor_name()).into_iter();
        let counts: HashMap<_, _> = counts
            .map(|rows| (rows[0].object.processor_name(), group::distinct_names(rows)))
            .collect();
        let has_stages = inventory.files.iter().any(|file| file.launcher.is_some());
        let processors = inventory.processors();
        let with_features = inventory
            .objects()
            .filter_map(|object| Some(object.target()?.as_str()));
        let mut targets: Vec<_> =
            arch::in_natural_order(with_features.chain(processors.iter().copied()))
                .into_iter()
                .map(str::to_owned)
                .collect();
        targets.sort_by(|a, b| {
            a.contains(':')
                .cmp(&b.contains(':'))
                .then_with(|| natural_order(a, b))
        });

        let findings = findings::check(&inventory, Query::everything());
        let mut severities = HashMap::default();
        for finding in &findings {
            for name in [finding.row.name().cloned(), None] {
                let worst = severities
                    .entry((finding.row.object.id(), name))
                    .or_insert(finding.severity);
                *worst = finding.severity.min(*worst);
            }
        }

        Self {
            is_complete,
            files: inventory.files_with_code().count(),
            objects: objects.len(),
            has_stages,
            processors: processors
                .iter()
                .map(|&name| {
                    (
                        name.to_owned(),
                        counts.get(&Some(name)).copied().unwrap_or(0),
                    )
                })
                .collect(),
            targets,
            kernels: catalogue,
            kinds: inventory.objects().map(|object| object.kind).collect(),
            findings,
            savings: OnceLock::new(),
            timings: Default::default(),
            file_names: inventory
                .short_names()
                .into_iter()
                .map(|(id, name)| (id, name.to_owned()))
                .collect(),
            stack: if is_complete {
                crate::analysis::doctor::Stack::of(&inventory)
            } else {
                Default::default()
            },
            severities,
            kernel_columns,
            object_columns: used(&OBJECT_COLUMNS, &objects),
            inventory,
        }
    }

    /// The code is joined once all of it is read. Until then the profile stands alone.
    pub fn of_profile(
        profile: &crate::format::profile::Profile,
        mut inventory: Inventory,
        is_complete: bool,
    ) -> Self {
        use crate::analysis::profile::{join, stand_in, timings};
        if !is_complete {
            inventory = Inventory::default();
        }
        let joined = join(profile, &inventory);
        let mut timings = timings(profile, &joined);
        inventory.files.extend(stand_in(&joined, &mut timings));
        let mut overview = Self::of(inventory, is_complete);
        overview.timings.set(timings).ok();
        overview
            .kernel_columns
            .retain(|field| [Field::Registers, Field::Spills, Field::Occupancy].contains(field));
        overview
            .kernel_columns
            .splice(..0, [Field::TimePercent, Field::Time]);
        overview.kernel_columns.push(Field::Launches);
        if is_complete {
            overview
                .kernel_columns
                .extend([Field::Package, Field::Match]);
        }
        overview
    }

    /// What is shipped, without the file that stands for a profile's lost kernels. While loading goes on, only the
    /// containers that are read: a verdict would read the others itself, and come no sooner than the last of them.
    pub fn shipped(&self) -> Inventory {
        let mut inventory = self.inventory.clone();
        inventory
            .files
            .pop_if(|file| file.order == crate::analysis::profile::STAND_IN_ORDER);
        let is_read = |container: &crate::inventory::Container| {
            container.objects.iter().all(|object| object.is_read())
        };
        if !self.is_complete {
            for file in inventory
                .files
                .iter_mut()
                .filter(|file| !file.containers.iter().all(is_read))
            {
                std::sync::Arc::make_mut(file).containers.retain(is_read);
            }
        }
        inventory
    }

    /// The default columns, without those that are empty for the whole file.
    pub fn columns(&self, subject: Subject) -> Vec<Field> {
        if subject == Subject::Kernels {
            &self.kernel_columns
        } else {
            &self.object_columns
        }
        .clone()
    }

    /// The worst finding about a kernel, or about anything in an object.
    pub fn severity(&self, row: &Row) -> Option<Severity> {
        self.severities
            .get(&(row.object.id(), row.name().cloned()))
            .copied()
    }
}
