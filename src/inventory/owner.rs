//! Files by the package that they belong to.

use std::sync::Arc;

use foldhash::HashMap;

use super::{File, FileInfo, PackageId};

/// A package, or a named path with those of its files that have none.
pub(crate) struct Owner<'a> {
    /// "torch 2.16.0", and where it lies if another has the same name.
    pub label: String,
    /// Any of its files, for its name and version.
    pub first_file: &'a Arc<FileInfo>,
    pub files: Vec<&'a Arc<File>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Belonging<'a> {
    /// Two wheels of one version are two builds, and one must not cover for the other.
    Record(PackageId),
    /// Files of an installed package that were named one by one.
    Named(&'a str, Option<&'a str>),
    Input(Option<u32>),
}

pub(crate) fn owners<'a>(files: impl IntoIterator<Item = &'a Arc<File>>) -> Vec<Owner<'a>> {
    let mut places = HashMap::default();
    let mut owners = Vec::new();
    for file in files {
        let belonging = match &file.package {
            Some(package) if file.relative().is_empty() => {
                Belonging::Named(&package.name, file.version())
            }
            Some(package) => Belonging::Record(package.id),
            None => Belonging::Input(file.input()),
        };
        let place = *places.entry(belonging).or_insert(owners.len());
        if place == owners.len() {
            owners.push(Owner {
                label: file.owner_label(),
                first_file: &file.info,
                files: Vec::new(),
            });
        }
        owners[place].files.push(file);
    }
    tell_twins_apart(&mut owners);
    owners
}

fn tell_twins_apart(owners: &mut [Owner]) {
    let mut namesakes: HashMap<String, Vec<&mut Owner>> = HashMap::default();
    for owner in owners {
        namesakes
            .entry(owner.label.clone())
            .or_default()
            .push(owner);
    }
    for twins in namesakes.into_values() {
        let paths: Vec<Vec<&str>> = twins
            .iter()
            .map(|twin| twin.first_file.label.split('/').collect())
            .collect();
        let Some(differing) = first_difference(&paths) else {
            continue;
        };
        for (twin, path) in twins.into_iter().zip(&paths) {
            if let Some(part) = path.get(differing) {
                twin.label += &format!(" in {part}");
            }
        }
    }
}

fn first_difference(paths: &[Vec<&str>]) -> Option<usize> {
    let first = paths.first()?;
    (0..first.len()).find(|&part| paths.iter().any(|path| path.get(part) != first.get(part)))
}
