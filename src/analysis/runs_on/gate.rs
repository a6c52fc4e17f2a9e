//! Which verdicts fail a build.

use super::{ContainerVerdict, FileVerdict, GpuVerdicts, Verdict, each_file};
use crate::analysis::allow::Allowed;
use crate::analysis::doctor;
use crate::arch::gpu::Gpu;
use crate::inventory::{Inventory, Row};
use crate::machine::Machine;
use crate::query::{Query, group};

/// The least that fails a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Gap {
    /// Nothing in a file loads
    None,
    /// Some bundle or fatbin does not load
    Partial,
    /// That, or a kernel exists only for other GPUs
    Kernels,
    /// Anything but machine code for every bundle and fatbin
    Jit,
}

impl Allowed {
    fn has_all(&self, rows: &[Row]) -> bool {
        rows.iter()
            .filter_map(Row::name)
            .all(|name| self.templates.contain(name))
    }

    fn excuses(&self, judged: &ContainerVerdict) -> bool {
        let rows = match judged.outcome.object() {
            Some(object) => Row::kernels_of(object).collect(),
            None => judged.missing.clone().unwrap_or_default(),
        };
        // A container whose kernels we cannot list is not excused by any.
        !rows.is_empty() && self.has_all(&rows)
    }
}

impl Gap {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The best verdict that is a gap.
    fn threshold(self) -> Verdict {
        match self {
            Self::None => Verdict::None,
            Self::Partial | Self::Kernels => Verdict::Partial,
            Self::Jit => Verdict::Jit,
        }
    }

    fn is_in(self, file: &FileVerdict) -> bool {
        file.verdict >= self.threshold() || (self == Self::Kernels && !file.missing.is_empty())
    }

    /// Whether the file is allowed, or every kernel that its gaps concern.
    fn is_excused(self, file: &FileVerdict, allowed: &Allowed) -> bool {
        if allowed.places.contain(&file.file) {
            return true;
        }
        if self == Self::Kernels && !allowed.has_all(&file.missing) {
            return false;
        }
        let mut gaps = file
            .containers
            .iter()
            .filter(|judged| judged.outcome.verdict() >= self.threshold());
        gaps.all(|judged| allowed.excuses(judged))
    }
}

/// What a gate makes of the verdicts.
#[derive(Debug)]
pub(crate) struct Ruling {
    pub fails: bool,
    /// The distinct files that have a gap.
    pub files: usize,
    /// The GPUs that have one.
    pub gpus: Vec<Gpu>,
    /// Those of them on which a container does not load.
    unserved: Vec<Gpu>,
    pub excused: usize,
}

impl Ruling {
    pub fn of(verdicts: &[GpuVerdicts], least: Gap, allowed: &Allowed) -> Self {
        let all = each_file(verdicts).filter(|file| least.is_in(file));
        let (excused, gaps): (Vec<&FileVerdict>, Vec<&FileVerdict>) =
            all.partition(|file| least.is_excused(file, allowed));
        let mut gpus = Vec::new();
        let mut unserved = Vec::new();
        for of_gpu in group::group_by(&gaps, |gap| &gap.gpu.name) {
            gpus.push(of_gpu[0].gpu.clone());
            if of_gpu.iter().any(|gap| gap.verdict >= Verdict::Partial) {
                unserved.push(of_gpu[0].gpu.clone());
            }
        }
        Self {
            fails: !gaps.is_empty() || verdicts.iter().any(|gpu| gpu.files.is_empty()),
            files: group::group_by(&gaps, |gap| gap.file.id).len(),
            gpus,
            unserved,
            excused: excused.len(),
        }
    }

    /// The GPUs whose gaps may be deliberate, since every package works on them as a whole.
    pub fn perhaps_deliberate(&self, inventory: &Inventory, query: Query) -> Vec<Gpu> {
        let machine = Machine {
            gpus: self.unserved.clone(),
            ..Machine::default()
        };
        let reports = doctor::doctor(&inventory.files, &machine, query);
        let mut gpus = Vec::new();
        for (index, gpu) in machine.gpus.iter().enumerate() {
            let diagnoses = reports
                .iter()
                .filter_map(|report| report.diagnoses[index].as_ref());
            let worst = diagnoses.map(|diagnosis| diagnosis.verdict()).max();
            if worst.is_some_and(|worst| worst != Verdict::None) {
                gpus.push(gpu.clone());
            }
        }
        gpus
    }
}
