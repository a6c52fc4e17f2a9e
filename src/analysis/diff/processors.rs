//! The processors that a build gained or lost, in all or in some of its files.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::side::{Build, BuildFile};
use crate::arch::natural_order;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProcessorChange {
    pub processor: String,
    /// The files that gained or lost it, where others have it on both sides; else empty.
    pub only_in: Vec<String>,
    /// Only its machine code is lost, so that the driver must compile.
    pub keeps_portable: bool,
}

impl ProcessorChange {
    pub fn label(&self) -> String {
        if self.keeps_portable {
            format!("{}'s machine code", self.processor)
        } else {
            self.processor.clone()
        }
    }
}

/// The files by processor, and by whether portable code is kept.
type Changes<'a> = BTreeMap<(&'a str, bool), Vec<String>>;

pub(super) fn gained(old: &Build, new: &Build) -> Vec<ProcessorChange> {
    in_order(only_in(new, old))
}

pub(super) fn lost(old: &Build, new: &Build) -> Vec<ProcessorChange> {
    let mut changes = only_in(old, new);
    let remaining = new.processors();
    let kernels = new.files.values().flat_map(|file| &file.kernels);
    let served: HashSet<(&str, &str)> = kernels
        .filter_map(|kernel| Some((kernel.processor_name()?, kernel.name.template())))
        .collect();
    for (path, file) in &old.files {
        let compiled_before = compiled(file);
        let compiled_now = new.files.get(path).map(compiled);
        for processor in selected(file).filter(|processor| remaining.contains(processor)) {
            match &compiled_now {
                None if !has_moved(file, processor, &served) => changes
                    .entry((processor, false))
                    .or_default()
                    .push(path.clone()),
                Some(now)
                    if compiled_before.contains(processor)
                        && !now.contains(processor)
                        && new.files[path].processors.contains_key(processor) =>
                {
                    changes
                        .entry((processor, true))
                        .or_default()
                        .push(path.clone());
                }
                _ => {}
            }
        }
    }
    in_order(changes)
}

/// Whether other files now have most of the kernels that a vanished one had for a processor.
fn has_moved(file: &BuildFile, processor: &str, served: &HashSet<(&str, &str)>) -> bool {
    let kernels = file
        .kernels
        .iter()
        .filter(|kernel| kernel.processor_name() == Some(processor));
    let found = kernels
        .clone()
        .filter(|kernel| served.contains(&(processor, kernel.name.template())));
    found.count() * 2 > kernels.count()
}

fn selected(file: &BuildFile) -> impl Iterator<Item = &str> {
    file.processors
        .iter()
        .filter(|(_, is_selected)| **is_selected)
        .map(|(processor, _)| processor.as_str())
}

fn compiled(file: &BuildFile) -> BTreeSet<&str> {
    file.kernels
        .iter()
        .filter(|kernel| kernel.kind.is_machine_code())
        .filter_map(|kernel| kernel.processor_name())
        .collect()
}

/// The processors that `a` has and `b` has not, in all or in a file that both have.
fn only_in<'a>(a: &'a Build, b: &Build) -> Changes<'a> {
    let anywhere = b.processors();
    let mut changes = Changes::new();
    for (path, file) in &a.files {
        for processor in selected(file) {
            if !anywhere.contains(processor) {
                changes.entry((processor, false)).or_default();
            } else if b
                .files
                .get(path)
                .is_some_and(|other| !other.processors.contains_key(processor))
            {
                changes
                    .entry((processor, false))
                    .or_default()
                    .push(path.clone());
            }
        }
    }
    changes
}

fn in_order(changes: Changes) -> Vec<ProcessorChange> {
    let mut ordered = Vec::new();
    for ((processor, keeps_portable), only_in) in changes {
        ordered.push(ProcessorChange {
            processor: processor.to_owned(),
            only_in,
            keeps_portable,
        });
    }
    ordered.sort_by(|a, b| natural_order(&a.processor, &b.processor));
    ordered
}
