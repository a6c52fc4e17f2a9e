//! Kernel names: interning, demangling, matching and shortening.

mod backtracking;
mod demangle;
pub(crate) mod key;
mod neutral;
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
pub(crate) struct Name {
    forms: Arc<Forms>,
}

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

impl Demangled {
    fn of(symbol: &str) -> Option<Box<Self>> {
        let text = demangle::demangle(symbol)?.into();
        Some(Box::new(Self {
            text,
            ..Self::default()
        }))
    }
}

impl Name {
    pub fn new(stored: &str) -> Self {
        let forms = Forms {
            stored: stored.into(),
            hash: xxh3_64(stored.as_bytes()),
            ..Forms::default()
        };
        Self {
            forms: Arc::new(forms),
        }
    }

    /// A name that equals only those with the same `scope`, for a symbol that means nothing outside it.
    pub fn local(stored: &str, scope: u64) -> Self {
        let forms = Forms {
            stored: stored.into(),
            hash: xxh3_64(stored.as_bytes()) ^ scope,
            ..Forms::default()
        };
        Self {
            forms: Arc::new(forms),
        }
    }

    /// A name that another program has demangled, with its symbol if that is known.
    pub fn spelled(symbol: Option<&str>, readable: &str) -> Self {
        let name = Self::new(symbol.unwrap_or(readable));
        if symbol.is_none() && readable.contains('(') {
            let text = readable
                .replace("<unnamed>", "(anonymous namespace)")
                .into();
            name.forms
                .demangled
                .set(Some(Box::new(Demangled {
                    text,
                    ..Demangled::default()
                })))
                .ok();
        }
        name
    }

    fn lossy(stored: &[u8]) -> Self {
        // Copied first, since a mapping can change after it is validated.
        Self::new(&String::from_utf8_lossy(&Vec::from(stored)))
    }

    pub fn stored(&self) -> &str {
        &self.forms.stored
    }

    /// The readable form, or the stored text when it is no C++ or Rust symbol.
    pub fn demangled(&self) -> &str {
        self.cpp().map_or(self.stored(), |cpp| &cpp.text)
    }

    fn cpp(&self) -> Option<&Demangled> {
        self.forms
            .demangled
            .get_or_init(|| Demangled::of(self.stored()))
            .as_deref()
    }

    pub fn signature(&self) -> Signature<'_> {
        match self.cpp() {
            Some(cpp) => Signature::of(&cpp.text),
            None => Signature {
                name: self.stored(),
                parameters: None,
            },
        }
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
        Arc::ptr_eq(&self.forms, &other.forms)
            || (self.forms.hash == other.forms.hash && self.forms.stored == other.forms.stored)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.forms.hash);
    }
}

/// Gives every copy of a kernel the same [`Name`].
#[derive(Debug, Default)]
pub(crate) struct Names {
    by_hash: Mutex<HashMap<u64, Name>>,
}

impl Names {
    pub fn intern(&self, stored: &[u8]) -> Name {
        let hash = xxh3_64(stored);
        let mut by_hash = self.by_hash.lock().unwrap_or_else(PoisonError::into_inner);
        let known = by_hash
            .entry(hash)
            .or_insert_with(|| Name::lossy(stored))
            .clone();
        drop(by_hash);
        if known.stored().as_bytes() == stored {
            known
        } else {
            Name::lossy(stored)
        }
    }
}
