//! The code of which we cannot say whether it spills.

use foldhash::HashSet;

use super::{Allowed, Code};
use crate::inventory::{Inventory, Role, Row};
use crate::name::{Name, short};
use crate::query::Query;
use crate::query::field::Subject;
use crate::text;

#[derive(Debug, Default)]
pub(crate) struct Unjudged {
    kernels: Vec<Row>,
    /// Their kernels cannot be listed.
    objects: Vec<Row>,
}

impl Unjudged {
    /// Code that is not compiled is judged by its machine code, where there is some.
    pub fn spills(inventory: &Inventory, query: Query, allowed: &Allowed) -> Self {
        let mut unjudged = Self::default();
        if allowed.codes.contains(&Code::Spills) {
            return unjudged;
        }
        let kernels = query.distinct_kernels(inventory);
        let compiled = kernels
            .iter()
            .filter(|row| row.object.kind.is_machine_code());
        let containers: HashSet<_> = compiled
            .clone()
            .map(|row| row.object.container.id())
            .collect();
        let names: HashSet<&Name> = compiled.filter_map(Row::name).collect();
        for row in &kernels {
            let Some(name) = row.name() else { continue };
            let spilling = row.spilling();
            let is_known = spilling.doubt.is_none() || spilling.amount() > 0;
            let has_machine_code = !row.object.kind.is_machine_code() && names.contains(name);
            let is_allowed =
                allowed.templates.contain(name) || allowed.places.contain(row.object.file());
            if !is_known && !has_machine_code && !is_allowed {
                unjudged.kernels.push(row.clone());
            }
        }
        for file in inventory
            .files_with_code()
            .filter(|file| !allowed.places.contain(file))
        {
            let is_linked = file.is_linked();
            for row in query.in_file(file).rows(Subject::Objects) {
                let object = &row.object;
                let is_spare = containers.contains(&object.container.id())
                    || (is_linked && object.role() == Role::Relocatable);
                if object.is_code() && object.kernel_count().is_none() && !is_spare {
                    unjudged.objects.push(row);
                }
            }
        }
        unjudged
    }

    /// `None` when all was judged.
    pub fn describe(&self) -> Option<String> {
        let mut parts = Vec::new();
        if let Some(first) = self.kernels.first() {
            let count = text::count(self.kernels.len(), "kernel");
            let names = short::some_kernels(self.kernels.iter().filter_map(Row::name), 3);
            let why = first.spilling().doubt.unwrap_or_default();
            parts.push(format!(
                "{count}: {names} (in {}, {why})",
                first.object.file().base_name()
            ));
        }
        if let Some(first) = self.objects.first() {
            let count = text::count(self.objects.len(), "code object");
            parts.push(format!(
                "{count} whose kernels cannot be listed, as in {}",
                first.object.file().base_name()
            ));
        }
        if parts.is_empty() {
            None
        } else {
            Some(parts.join(", nor "))
        }
    }
}
