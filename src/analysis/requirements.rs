//! What a build needs of the system that it runs on: a driver, and libraries that it does not bring.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::arch::nvidia::driver::Driver;
use crate::inventory::{Inventory, Role};
use crate::query::Query;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Requirements {
    pub driver: Drivers,
    pub libraries: BTreeSet<String>,
}

/// The oldest NVIDIA driver that loads all the code of a form; `None` where there is no such code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Drivers {
    pub machine_code: Option<Driver>,
    pub ptx: Option<Driver>,
}

impl Drivers {
    /// The driver that served `self`, and the one that `later` needs, if that is newer. PTX that is added beside
    /// machine code takes nothing from any GPU.
    pub fn rise_to(self, later: Self) -> Option<[Driver; 2]> {
        let first_choices = self
            .machine_code
            .or(self.ptx)
            .zip(later.machine_code.or(later.ptx));
        let steps = [first_choices, self.ptx.zip(later.ptx)]
            .into_iter()
            .flatten();
        steps.map(<[Driver; 2]>::from).find(|[old, new]| new > old)
    }

    pub fn is_beyond_our_tables(self) -> bool {
        self.machine_code.max(self.ptx) == Some(Driver::Newer)
    }
}

impl Requirements {
    pub fn of(inventory: &Inventory, query: Query) -> Self {
        let mut driver = Drivers::default();
        for object in query.shipped(inventory) {
            if object.loading_vendor() == Some(crate::arch::Vendor::Nvidia)
                && object.role() != Role::Relocatable
            {
                let form = if object.kind.is_machine_code() {
                    &mut driver.machine_code
                } else {
                    &mut driver.ptx
                };
                *form = (*form).max(Some(object.needs_driver()));
            }
        }
        Self {
            driver,
            libraries: outside_libraries(inventory),
        }
    }
}

fn outside_libraries(inventory: &Inventory) -> BTreeSet<String> {
    let own: BTreeSet<String> = inventory
        .files
        .iter()
        .map(|file| file.base_name().to_lowercase())
        .collect();
    let mut libraries = BTreeSet::new();
    for host in inventory.files.iter().filter_map(|file| file.host.as_ref()) {
        for needed in &host.needed {
            let name = text::base_name(needed);
            let lower = name.to_lowercase();
            // libk.so.1 is mostly a link to libk.so.1.2.
            let is_own = own.contains(&lower)
                || own
                    .range(format!("{lower}.")..format!("{lower}/"))
                    .next()
                    .is_some();
            if !is_own && !is_on_every_system(&lower) {
                libraries.insert(name.to_owned());
            }
        }
    }
    libraries
}

fn is_on_every_system(library: &str) -> bool {
    static BASIC: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:lib(?:c|m|dl|rt|pthread|util|resolv|gcc_s)\.so|ld-linux|ld64\.so|api-ms-win-|kernel32\.|libsystem\.)").expect("a valid pattern")
    });
    BASIC.is_match(library)
}
