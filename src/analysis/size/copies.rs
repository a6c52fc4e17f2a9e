//! Machine code that a file holds more than once for the same target.

use foldhash::HashSet;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::inventory::{Inventory, Object, Row};
use crate::query::{Query, Subject, group};

/// In unpacked bytes beyond the first copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Copies {
    /// The same kernel again, as when several source files instantiate one template.
    pub same_kernel: u64,
    /// The same instructions under another name.
    pub same_code: u64,
    /// Whole code objects that repeat another of their container. Their kernels count in neither of the others.
    pub same_object: u64,
}

impl Copies {
    pub(super) fn of(inventory: &Inventory, query: Query) -> Self {
        let mut copies = Self::default();
        for file in inventory.files_with_code() {
            let of_file = query.in_file(file);
            let mut repeated = HashSet::default();
            for object in repeated_objects(&of_file.rows(Subject::Objects)) {
                copies.same_object += object.size().unwrap_or(0);
                repeated.insert(object.id());
            }
            let mut kernels = of_file.rows(Subject::Kernels);
            kernels.retain(|row| !repeated.contains(&row.object.id()));
            copies.add_kernels(&kernels);
        }
        copies
    }

    fn add_kernels(&mut self, kernels: &[Row]) {
        for alike in group::group_by(kernels, |row| (row.object.target(), hash_and_size(row))) {
            let Some((_, bytes)) = hash_and_size(alike[0]) else {
                continue;
            };
            let names = group::distinct_names(alike.iter().copied());
            self.same_kernel += (alike.len() - names) as u64 * u64::from(bytes);
            self.same_code += (names - 1) as u64 * u64::from(bytes);
        }
    }
}

fn hash_and_size(row: &Row) -> Option<(u64, u32)> {
    let kernel = row.kernel()?;
    kernel.code_hash.zip(kernel.code_bytes)
}

/// Those whose bytes an earlier one of their container has too. Entries that point at the same bytes are no copies.
fn repeated_objects(objects: &[Row]) -> Vec<&Object> {
    let code = objects
        .iter()
        .map(|row| &row.object)
        .filter(|object| object.kind.is_machine_code());
    let mut repeated = Vec::new();
    for alike in group::group_by(code, |object| {
        (object.container.id(), object.target(), object.size())
    }) {
        if alike.len() == 1 {
            continue;
        }
        let mut hashes = HashSet::default();
        let mut seen = HashSet::default();
        for object in alike {
            if !seen.insert(object.first_with_its_bytes) {
                continue;
            }
            let Ok(bytes) = object.bytes() else { continue };
            if !hashes.insert(xxh3_128(&bytes)) {
                repeated.push(object);
            }
            bytes.release();
        }
    }
    repeated
}
