//! Files by the package that they belong to.

use std::sync::Arc;

use foldhash::HashMap;

use super::{CodeObject, File, Package};

/// A package, or a named path with those of its files that have none.
pub(crate) struct Owner<'a> {
    /// "torch 2.16.0", and where it lies if another has the same name.
    pub label: String,
    /// The objects of each file. Never empty.
    pub files: Vec<&'a [Arc<CodeObject>]>,
}

impl<'a> Owner<'a> {
    pub fn first_file(&self) -> &'a Arc<File> {
        self.files[0][0].file()
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    /// Two wheels of one version are two builds, and one must not cover for the other.
    Record(*const Package),
    /// Files of an installed package that were named one by one.
    Named(&'a Package),
    Input(Option<u32>),
}

pub(crate) fn owners<'a>(files: impl IntoIterator<Item = &'a [Arc<CodeObject>]>) -> Vec<Owner<'a>> {
    let mut places = HashMap::default();
    let mut owners = Vec::<Owner>::new();
    for objects in files {
        let file = objects[0].file();
        let key = match &file.package {
            Some(package) if file.relative().is_empty() => Key::Named(package),
            Some(package) => Key::Record(Arc::as_ptr(package)),
            None => Key::Input(file.order.first().copied()),
        };
        let place = *places.entry(key).or_insert(owners.len());
        if place == owners.len() {
            owners.push(Owner {
                label: file.owner_label(),
                files: Vec::new(),
            });
        }
        owners[place].files.push(objects);
    }
    tell_twins_apart(&mut owners);
    owners
}

fn tell_twins_apart(owners: &mut [Owner]) {
    let mut namesakes = HashMap::<String, Vec<usize>>::default();
    for (index, owner) in owners.iter().enumerate() {
        namesakes
            .entry(owner.label.clone())
            .or_default()
            .push(index);
    }
    for twins in namesakes.values().filter(|twins| twins.len() > 1) {
        let paths: Vec<Vec<_>> = twins
            .iter()
            .map(|&twin| owners[twin].first_file().label.split('/').collect())
            .collect();
        let differs = (0..paths[0].len()).find(|&part| {
            paths
                .iter()
                .any(|path| path.get(part) != paths[0].get(part))
        });
        for (&twin, path) in twins.iter().zip(&paths) {
            if let Some(part) = differs.and_then(|part| path.get(part)) {
                owners[twin].label += &format!(" in {part}");
            }
        }
    }
}
