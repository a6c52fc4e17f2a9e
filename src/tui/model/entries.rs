//! The tree of the Entries pane: packages, files, sections, containers and code objects.

use std::collections::HashMap;
use std::sync::Arc;

use crate::arch::natural_order;
use crate::format::model::Status;
use crate::inventory::{self, CodeObject, File, Inventory, Role};
use crate::query::{group, quoted};
use crate::text;

/// A node with this many children or fewer starts open.
const FEW: usize = 20;

/// A node of the tree, which narrows the table to what is below it. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::tui) struct Scope {
    /// Its name and version, or the path that stands for it.
    package: Option<(String, Option<String>)>,
    file: Option<String>,
    section: Option<(Option<String>, Role)>,
    container: Option<u32>,
    object: Option<String>,
}

impl Scope {
    pub fn of_package(file: &File) -> Self {
        Self {
            package: Some((file.owner().to_owned(), file.version().map(str::to_owned))),
            ..Self::default()
        }
    }

    pub fn of_file(file: &File) -> Self {
        Self {
            file: Some(file.label.clone()),
            ..Self::default()
        }
    }

    pub fn has_file_of(&self, object: &CodeObject) -> bool {
        let own = object.file();
        self.file.as_ref().is_none_or(|file| *file == own.label)
            && self.package.as_ref().is_none_or(|(name, version)| {
                name == own.owner() && version.as_deref() == own.version()
            })
    }

    /// Filter terms for its package or file.
    pub fn terms(&self) -> String {
        match (&self.file, &self.package) {
            (Some(file), _) => format!("file={}", quoted(file)),
            (None, Some((name, Some(_)))) => format!("package={}", quoted(name)),
            (None, Some((path, None))) => format!("file~{}", quoted(path)),
            (None, None) => String::new(),
        }
    }

    pub fn is_within_file(&self) -> bool {
        self.section.is_some()
    }

    pub fn contains(&self, object: &CodeObject) -> bool {
        self.has_file_of(object)
            && self.section.as_ref().is_none_or(|(section, role)| {
                *section == object.container.section && *role == object.role()
            })
            && self
                .container
                .is_none_or(|container| container == object.container.index)
            && self.object.as_ref().is_none_or(|id| *id == object.id)
    }
}

pub(in crate::tui) struct EntryLine {
    pub scope: Scope,
    pub depth: usize,
    /// `None` for a leaf.
    pub is_open: Option<bool>,
    pub label: String,
    /// Unpacked.
    pub bytes: u64,
    /// Of the largest among its siblings.
    pub share: f64,
    pub is_damaged: bool,
    /// As filter terms.
    pub terms: String,
}

type Objects<'a> = &'a [Arc<CodeObject>];

pub(super) fn lines(inventory: &Inventory, opened: &HashMap<Scope, bool>) -> Vec<EntryLine> {
    let mut lines = vec![line(
        Scope::default(),
        0,
        "all".to_owned(),
        &inventory.objects,
    )];
    if inventory
        .objects
        .iter()
        .all(|object| object.file().package.is_none())
    {
        add_children(&mut lines, &Scope::default(), &inventory.objects, 0, opened);
        return lines;
    }
    let packages = group::group_by(&inventory.objects, |object| {
        (object.file().owner(), object.file().version())
    });
    let packages: Vec<Vec<_>> = packages
        .into_iter()
        .map(|objects| objects.into_iter().cloned().collect())
        .collect();
    let siblings = packages.iter().map(|objects| {
        let file = objects[0].file();
        (
            Scope::of_package(file),
            text::base_name(&file.owner_label()).to_owned(),
            &objects[..],
        )
    });
    add_siblings(&mut lines, &siblings.collect::<Vec<_>>(), 0, opened);
    lines
}

fn line(scope: Scope, depth: usize, label: String, objects: Objects) -> EntryLine {
    let bytes = objects
        .iter()
        .filter_map(|object| object.size())
        .fold(0, u64::saturating_add);
    let is_damaged = objects
        .iter()
        .any(|object| object.status() == Status::Malformed);
    let term = |field: &str, value: Option<&String>| {
        value.map(|value| format!("{field}={}", quoted(value)))
    };
    let terms = match &scope {
        Scope {
            object: Some(id), ..
        } => vec![term("id", Some(id))],
        _ => vec![
            Some(scope.terms()).filter(|terms| !terms.is_empty()),
            term(
                "section",
                scope
                    .section
                    .as_ref()
                    .and_then(|(section, _)| section.as_ref()),
            ),
            term(
                "container",
                scope
                    .container
                    .and_then(|_| objects[0].container.label.as_ref()),
            ),
        ],
    };
    let terms = terms.into_iter().flatten().collect::<Vec<_>>().join(" ");
    EntryLine {
        scope,
        depth,
        is_open: None,
        label: text::printable(&label).into_owned(),
        bytes,
        share: 0.0,
        is_damaged,
        terms,
    }
}

/// The nodes one level below `scope`, each with its label and objects.
fn children<'a>(scope: &Scope, objects: Objects<'a>) -> Vec<(Scope, String, Objects<'a>)> {
    let section_of = |object: &CodeObject| (object.container.section.clone(), object.role());
    let leaf = |object: &'a Arc<CodeObject>| {
        let kind = if object.kind.is_machine_code() {
            ""
        } else {
            object.kind.name()
        };
        let label = format!("{} {kind}", object.target_name()).trim().to_owned();
        let scope = Scope {
            container: Some(object.container.index),
            object: Some(object.id.clone()),
            ..scope.clone()
        };
        (
            scope,
            if label.is_empty() {
                object.kind.name().to_owned()
            } else {
                label
            },
            std::slice::from_ref(object),
        )
    };
    match scope {
        Scope {
            object: Some(_), ..
        } => Vec::new(),
        Scope {
            container: Some(_), ..
        } => {
            let mut leaves: Vec<_> = objects.iter().map(leaf).collect();
            let processor = |objects: Objects<'a>| objects[0].processor_name().unwrap_or_default();
            leaves.sort_by(|a, b| natural_order(processor(a.2), processor(b.2)));
            leaves
        }
        Scope {
            section: Some(_), ..
        } => inventory::containers(objects)
            .map(|objects| match &objects[0].container.label {
                Some(label) => (
                    Scope {
                        container: Some(objects[0].container.index),
                        ..scope.clone()
                    },
                    label.clone(),
                    objects,
                ),
                None => leaf(&objects[0]),
            })
            .collect(),
        Scope { file: Some(_), .. } => objects
            .chunk_by(|a, b| a.role() == b.role() && a.container.section == b.container.section)
            .map(|objects| {
                let label = objects[0]
                    .container
                    .section
                    .clone()
                    .unwrap_or_else(|| objects[0].role().name().to_owned());
                (
                    Scope {
                        section: Some(section_of(&objects[0])),
                        ..scope.clone()
                    },
                    label,
                    objects,
                )
            })
            .collect(),
        _ => objects
            .chunk_by(|a, b| Arc::ptr_eq(a.file(), b.file()))
            .map(|objects| {
                (
                    Scope::of_file(objects[0].file()),
                    objects[0].file().base_name().to_owned(),
                    objects,
                )
            })
            .collect(),
    }
}

fn add_children(
    lines: &mut Vec<EntryLine>,
    scope: &Scope,
    objects: Objects,
    depth: usize,
    opened: &HashMap<Scope, bool>,
) {
    let children = children(scope, objects);
    // An only file, and the only section of a file that has none, would say nothing.
    if let [(only, _, objects)] = &children[..]
        && scope.package.is_none()
        && only.container.is_none()
        && only
            .section
            .as_ref()
            .is_none_or(|(section, _)| section.is_none())
    {
        return add_children(lines, only, objects, depth, opened);
    }
    add_siblings(lines, &children, depth, opened);
}

fn add_siblings(
    lines: &mut Vec<EntryLine>,
    children: &[(Scope, String, Objects)],
    depth: usize,
    opened: &HashMap<Scope, bool>,
) {
    let siblings: Vec<_> = children
        .iter()
        .map(|(scope, label, objects)| line(scope.clone(), depth, label.clone(), objects))
        .collect();
    let largest = siblings
        .iter()
        .map(|line| line.bytes)
        .max()
        .unwrap_or(0)
        .max(1);
    for (index, (line, (scope, _, objects))) in siblings.into_iter().zip(children).enumerate() {
        let is_file = scope.section.is_none();
        let starts_open = || match scope.package {
            Some(_) => children.len() == 1,
            None => {
                index == 0
                    && children.len() <= 3
                    && !is_file
                    && inventory::containers(objects).nth(FEW).is_none()
            }
        };
        let is_open = scope
            .object
            .is_none()
            .then(|| opened.get(scope).copied().unwrap_or_else(starts_open));
        lines.push(EntryLine {
            is_open,
            share: line.bytes as f64 / largest as f64,
            ..line
        });
        if is_open == Some(true) {
            add_children(lines, scope, objects, depth + 1, opened);
        }
    }
}
