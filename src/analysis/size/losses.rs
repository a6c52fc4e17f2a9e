//! What some GPUs would go without, if code were dropped.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde::Serialize;
use strum::VariantArray;

use crate::analysis::doctor::{Diagnosis, diagnose};
use crate::analysis::runs_on::Verdict;
use crate::arch::Vendor;
use crate::arch::gpu::{self, Gpu};
use crate::inventory::{Inventory, read_all};
use crate::machine::Machine;
use crate::name::{Name, short};
use crate::query::{CodePattern, Filter, Query, group};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Loss {
    pub gpus: Vec<String>,
    /// How many no longer load.
    pub kernels: usize,
    pub text: String,
}

/// The largest first.
pub(crate) fn losses(inventory: &Inventory, dropped: &[CodePattern]) -> Vec<Loss> {
    let processors = inventory.processors();
    let mut gpus: Vec<Gpu> = Vendor::VARIANTS
        .iter()
        .flat_map(|&vendor| gpu::worth_showing(vendor, processors.iter().copied()))
        .collect();
    // A GPU that can load none of it loses nothing.
    let filter = Filter::default().and_code(dropped);
    let going = Query::of(&filter).shipped(inventory);
    read_all(going.iter().copied());
    gpus.retain(|gpu| going.iter().any(|object| object.fit(&gpu.target).is_some()));
    let machine = Machine {
        gpus,
        // Products that come with their own CPU are asked about by processor alone.
        host: inventory.files_with_code().find_map(|file| file.cpu()),
        ..Machine::default()
    };
    let files: Vec<_> = inventory.files_with_code().collect();
    let before = diagnose(&files, &machine, Query::everything());
    let after = diagnose(
        &files,
        &machine,
        Query::of(&Filter::default().and_not_code(dropped)),
    );
    let mut lost = Vec::new();
    for (before, after) in before.iter().zip(&after) {
        if let (Some(before), Some(after)) = (before, after)
            && let Some(loss) = loss(before, after)
        {
            lost.push((before.gpu.name.clone(), loss));
        }
    }
    let mut losses = Vec::new();
    for alike in group::group_by(&lost, |(_, loss)| loss) {
        let gpus: Vec<String> = alike.iter().map(|(name, _)| name.clone()).collect();
        let (_, (kernels, what)) = alike[0];
        losses.push(Loss {
            text: format!("{} would {what}", text::some_of(&gpus, 6)),
            gpus,
            kernels: *kernels,
        });
    }
    losses.sort_by_key(|loss| Reverse(loss.kernels));
    losses
}

/// How many kernels one GPU would lose, and what would happen in words.
fn loss(before: &Diagnosis, after: &Diagnosis) -> Option<(usize, String)> {
    if before.verdict() == Verdict::None {
        return None;
    }
    let was_missing: HashSet<&Name> = before.loaded.missing.iter().collect();
    let lost: Vec<&Name> = after
        .loaded
        .missing
        .iter()
        .filter(|name| !was_missing.contains(name))
        .collect();
    if lost.is_empty() {
        let begins_to_compile = after.verdict() == Verdict::Jit && before.verdict() != Verdict::Jit;
        return begins_to_compile.then(|| (0, "have to compile at the first start".to_owned()));
    }
    if after.loaded.kernels == 0 {
        return Some((lost.len(), "lose every kernel".to_owned()));
    }
    let mut families = group::group_by(lost.iter().copied(), |name| name.template());
    families.sort_by_key(|names| Reverse(names.len()));
    let named = short::some_kernels(families.concat(), 2);
    Some((
        lost.len(),
        format!("lose {}: {named}", text::count(lost.len(), "kernel")),
    ))
}
