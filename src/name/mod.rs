//! Kernel names: interning, demangling, matching and shortening.

mod backtracking;
mod demangle;
pub(crate) mod pattern;
pub(crate) mod short;
pub(crate) mod syntax;

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

use syntax::Signature;

/// A symbol, whose readable forms are each worked out once and only when asked for.
#[derive(Clone, Debug)]
pub(crate) struct Name(Arc<Forms>);

#[derive(Debug, Default)]
struct Forms {
    stored: Box<str>,
    hash: u64,
    demangled: OnceLock<Option<Box<Demangled>>>,
    /// `None` when it is the stored text.
    searchable: OnceLock<Option<Box<str>>>,
}

#[derive(Debug, Default)]
struct Demangled {
    text: Box<str>,
    template: OnceLock<Box<str>>,
    canonical: OnceLock<Box<str>>,
}

impl Name {
    pub fn new(stored: &str) -> Self {
        Self(Arc::new(Forms {
            stored: stored.into(),
            hash: xxh3_64(stored.as_bytes()),
            ..Forms::default()
        }))
    }

    pub fn stored(&self) -> &str {
        &self.0.stored
    }

    /// The readable form, or the stored text when it is no C++ or Rust symbol.
    pub fn demangled(&self) -> &str {
        self.cpp().map_or(self.stored(), |cpp| &cpp.text)
    }

    fn cpp(&self) -> Option<&Demangled> {
        let boxed = |text: String| {
            Box::new(Demangled {
                text: text.into(),
                ..Demangled::default()
            })
        };
        self.0
            .demangled
            .get_or_init(|| demangle::demangle(self.stored()).map(boxed))
            .as_deref()
    }

    pub fn signature(&self) -> Signature<'_> {
        self.cpp().map_or(
            Signature {
                name: self.stored(),
                parameters: None,
            },
            |cpp| Signature::of(&cpp.text),
        )
    }

    /// The name without return type, template arguments and parameters.
    pub fn template(&self) -> &str {
        match self.cpp() {
            Some(cpp) => cpp
                .template
                .get_or_init(|| syntax::without_arguments(self.signature().name).into()),
            None => self.stored(),
        }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.0.stored == other.0.stored)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

/// Gives every copy of a kernel the same [`Name`].
#[derive(Debug, Default)]
pub(crate) struct Names(Mutex<HashMap<u64, Name>>);

impl Names {
    pub fn intern(&self, stored: &[u8]) -> Name {
        // Copied first, since a mapping can change after it is validated.
        let fresh = || Name::new(&String::from_utf8_lossy(&Vec::from(stored)));
        let hash = xxh3_64(stored);
        let known = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(hash)
            .or_insert_with(fresh)
            .clone();
        if known.stored().as_bytes() == stored {
            known
        } else {
            fresh()
        }
    }
}
