//! The tree of the Entries pane: packages, files, sections, containers and code objects.

use std::collections::HashMap;

use crate::arch::natural_order;
use crate::format::model::Status;
use crate::inventory::{CodeObject, ContainerInfo, FileInfo, Object, Role};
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
    pub fn of_package(file: &FileInfo) -> Self {
        Self {
            package: Some((file.owner().to_owned(), file.version().map(str::to_owned))),
            ..Self::default()
        }
    }

    pub fn of_file(file: &FileInfo) -> Self {
        Self {
            file: Some(file.label.clone()),
            ..Self::default()
        }
    }

    pub fn has_file(&self, own: &FileInfo) -> bool {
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
        self.has_file(object.file())
            && self.section.as_ref().is_none_or(|(section, role)| {
                *section == object.container.section && *role == object.role()
            })
            && self
                .container
                .is_none_or(|container| container == object.container.index)
            && self.object.as_ref().is_none_or(|id| *id == object.label)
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

type Objects<'a> = &'a [&'a Object];

/// A node of the tree, before it is a line.
struct Node<'a> {
    scope: Scope,
    label: String,
    objects: Objects<'a>,
}

pub(super) fn lines(overview: &super::Overview, opened: &HashMap<Scope, bool>) -> Vec<EntryLine> {
    let inventory = &overview.inventory;
    let objects: Vec<&Object> = inventory.objects().collect();
    let root = Node {
        scope: Scope::default(),
        label: "all".to_owned(),
        objects: &objects,
    };
    let mut tree = Tree {
        lines: vec![root.line(0)],
        opened,
        overview,
    };
    if inventory
        .files_with_code()
        .all(|file| file.package.is_none())
    {
        tree.add_children(&root, 0);
        return tree.lines;
    }
    let packages = group::group_by(inventory.objects(), |object| {
        (object.file().owner(), object.file().version())
    });
    let mut siblings = Vec::new();
    for objects in &packages {
        let file = objects[0].file();
        siblings.push(Node {
            scope: Scope::of_package(file),
            label: text::base_name(&file.owner_label()).to_owned(),
            objects,
        });
    }
    tree.add_siblings(&siblings, 0);
    tree.lines
}

impl<'a> Node<'a> {
    fn line(&self, depth: usize) -> EntryLine {
        EntryLine {
            scope: self.scope.clone(),
            depth,
            is_open: None,
            label: text::printable(&self.label).into_owned(),
            bytes: self
                .objects
                .iter()
                .filter_map(|object| object.size())
                .fold(0, u64::saturating_add),
            share: 0.0,
            is_damaged: self
                .objects
                .iter()
                .any(|object| object.status() == Status::Malformed),
            terms: self.terms(),
        }
    }

    fn terms(&self) -> String {
        if let Some(label) = &self.scope.object {
            return format!("id={}", quoted(label));
        }
        let mut terms = self.scope.terms();
        if let Some((Some(section), _)) = &self.scope.section {
            terms += &format!(" section={}", quoted(section));
        }
        if self.scope.container.is_some()
            && let Some(label) = &self.objects[0].container.label
        {
            terms += &format!(" container={}", quoted(label));
        }
        terms.trim_start().to_owned()
    }

    fn children(&self, overview: &super::Overview) -> Vec<Self> {
        let objects = self.objects;
        match self.scope {
            Scope {
                object: Some(_), ..
            } => Vec::new(),
            Scope {
                container: Some(_), ..
            } => {
                let mut leaves: Vec<Self> = objects
                    .chunks(1)
                    .map(|object| self.object(object))
                    .collect();
                leaves.sort_by(|a, b| natural_order(a.processor(), b.processor()));
                leaves
            }
            Scope {
                section: Some(_), ..
            } => by_container(objects)
                .map(|objects| self.container(objects))
                .collect(),
            Scope { file: Some(_), .. } => {
                let sections = objects.chunk_by(|a, b| {
                    a.role() == b.role() && a.container.section == b.container.section
                });
                sections.map(|objects| self.section(objects)).collect()
            }
            _ => objects
                .chunk_by(|a, b| a.file().id == b.file().id)
                .map(|objects| Self::file(objects, overview))
                .collect(),
        }
    }

    fn processor(&self) -> &str {
        self.objects[0].processor_name().unwrap_or_default()
    }

    fn file(objects: Objects<'a>, overview: &super::Overview) -> Self {
        let file = objects[0].file();
        Self {
            scope: Scope::of_file(file),
            label: overview.name_of(file).to_owned(),
            objects,
        }
    }

    fn section(&self, objects: Objects<'a>) -> Self {
        let ContainerInfo { section, role, .. } = &*objects[0].container;
        let scope = Scope {
            section: Some((section.clone(), *role)),
            ..self.scope.clone()
        };
        Self {
            scope,
            label: section.as_deref().unwrap_or(role.name()).to_owned(),
            objects,
        }
    }

    fn container(&self, objects: Objects<'a>) -> Self {
        let container = &objects[0].container;
        let Some(label) = container.label.clone() else {
            return self.object(&objects[..1]);
        };
        Self {
            scope: Scope {
                container: Some(container.index),
                ..self.scope.clone()
            },
            label,
            objects,
        }
    }

    fn object(&self, objects: Objects<'a>) -> Self {
        let object = objects[0];
        let label = match object.target() {
            Some(target) if object.kind.is_machine_code() => target.to_string(),
            Some(target) => format!("{target} {}", object.kind.name()),
            None => object.kind.name().to_owned(),
        };
        let scope = Scope {
            container: Some(object.container.index),
            object: Some(object.label.clone()),
            ..self.scope.clone()
        };
        Self {
            scope,
            label,
            objects,
        }
    }
}

fn by_container(objects: Objects<'_>) -> impl Iterator<Item = Objects<'_>> {
    objects.chunk_by(|a, b| a.container.id() == b.container.id())
}

struct Tree<'a> {
    lines: Vec<EntryLine>,
    opened: &'a HashMap<Scope, bool>,
    overview: &'a super::Overview,
}

impl Tree<'_> {
    fn add_children(&mut self, parent: &Node, depth: usize) {
        let children = parent.children(self.overview);
        // An only file, and the only section of a file that has none, would say nothing.
        if let [only] = &children[..]
            && parent.scope.package.is_none()
            && only.scope.container.is_none()
            && only
                .scope
                .section
                .as_ref()
                .is_none_or(|(section, _)| section.is_none())
        {
            return self.add_children(only, depth);
        }
        self.add_siblings(&children, depth);
    }

    fn add_siblings(&mut self, siblings: &[Node], depth: usize) {
        let lines: Vec<EntryLine> = siblings.iter().map(|node| node.line(depth)).collect();
        let largest = lines
            .iter()
            .map(|line| line.bytes)
            .max()
            .unwrap_or(0)
            .max(1);
        for (index, (mut line, node)) in lines.into_iter().zip(siblings).enumerate() {
            let is_open = match self.opened.get(&node.scope) {
                Some(&is_open) => is_open,
                None => starts_open(node, index, siblings.len()),
            };
            if node.scope.object.is_none() {
                line.is_open = Some(is_open);
            }
            line.share = line.bytes as f64 / largest as f64;
            self.lines.push(line);
            if is_open {
                self.add_children(node, depth + 1);
            }
        }
    }
}

fn starts_open(node: &Node, index: usize, siblings: usize) -> bool {
    if node.scope.package.is_some() {
        return siblings == 1;
    }
    index == 0
        && siblings <= 3
        && node.scope.is_within_file()
        && by_container(node.objects).nth(FEW).is_none()
}
