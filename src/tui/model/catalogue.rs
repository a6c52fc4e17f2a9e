//! Every kernel name in the inputs, with its short label and its place in the order of names. Neither depends on the
//! filter. There can be a million names, so none has an allocation of its own until its fold is opened.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::inventory::Inventory;
use crate::name::{Name, short};
use crate::query::sort::counting_order;
use crate::text;

/// Indices into the catalogue's templates, which are in the order of their labels, and into its names.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub template: u32,
    name: u32,
}

#[derive(Default)]
pub(in crate::tui) struct Catalogue {
    /// Those of one template lie together.
    names: Vec<Name>,
    places: HashMap<Name, Place>,
    templates: Vec<Template>,
}

struct Template {
    names: Range<u32>,
    /// The bytes of namespaces that its label leaves out.
    omitted: u32,
    /// Each name's rank and label. Parsing every name is the slow part, and most folds are never opened.
    arguments: OnceLock<Box<[(usize, String)]>>,
}

impl Catalogue {
    pub fn of(inventory: &Inventory) -> Self {
        let mut names = Vec::new();
        let mut places = HashMap::default();
        for kernel in inventory.objects().flat_map(|object| object.kernels()) {
            places.entry(kernel.name.clone()).or_insert_with(|| {
                names.push(kernel.name.clone());
                Place::default()
            });
        }
        names.par_sort_by(|a, b| a.template().cmp(b.template()));

        let families: Vec<_> = names
            .chunk_by(|a, b| a.template() == b.template())
            .collect();
        let labels = short::templates(
            &families
                .iter()
                .map(|family| family[0].template())
                .collect::<Vec<_>>(),
        );
        let mut end = 0;
        let templates = families.iter().zip(labels).map(|(family, label)| {
            let start = end;
            end += family.len() as u32;
            let omitted = (family[0].template().len() - label.len()) as u32;
            Template {
                names: start..end,
                omitted,
                arguments: OnceLock::new(),
            }
        });
        let mut templates: Vec<_> = templates.collect();
        templates.sort_unstable_by(|a, b| {
            counting_order(a.label(&names), b.label(&names)).then(a.names.start.cmp(&b.names.start))
        });
        for (template, family) in (0..).zip(&templates) {
            for name in family.names.clone() {
                places.insert(names[name as usize].clone(), Place { template, name });
            }
        }
        Self {
            names,
            places,
            templates,
        }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// `None` for a kernel that was read after the catalogue was made.
    pub(super) fn place(&self, name: &Name) -> Option<Place> {
        self.places.get(name).copied()
    }

    pub(super) fn template_label<'a>(&'a self, name: &'a Name) -> &'a str {
        self.place(name).map_or(name.template(), |place| {
            self.templates[place.template as usize].label(&self.names)
        })
    }

    /// What tells a kernel from all others of its template, after its rank among them.
    pub(super) fn arguments(&self, name: &Name) -> (usize, &str) {
        let Some(place) = self.place(name) else {
            return (0, "");
        };
        let template = &self.templates[place.template as usize];
        let family = &self.names[template.names.start as usize..template.names.end as usize];
        if family.len() == 1 && name.signature().parameters.is_none() {
            return (0, "");
        }
        let (rank, label) = &template.arguments.get_or_init(|| ranked_arguments(family))
            [(place.name - template.names.start) as usize];
        (*rank, label)
    }

    /// Harmless on a terminal.
    pub fn label(&self, name: &Name) -> String {
        text::printable(&format!(
            "{}{}",
            self.template_label(name),
            self.arguments(name).1
        ))
        .into_owned()
    }
}

impl Template {
    fn label<'a>(&self, names: &'a [Name]) -> &'a str {
        &names[self.names.start as usize].template()[self.omitted as usize..]
    }
}

fn ranked_arguments(family: &[Name]) -> Box<[(usize, String)]> {
    let labels = short::arguments(&family.iter().collect::<Vec<_>>());
    let mut order: Vec<_> = (0..labels.len()).collect();
    order.sort_by(|&a, &b| counting_order(&labels[a], &labels[b]));
    let mut ranked: Box<[_]> = labels.into_iter().map(|label| (0, label)).collect();
    for (rank, index) in order.into_iter().enumerate() {
        ranked[index].0 = rank;
    }
    ranked
}
