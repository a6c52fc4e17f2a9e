//! The text of each instruction, in one buffer: an allocation for each would take a fifth of the time.

#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    all: String,
    ends: Vec<usize>,
}

impl Texts {
    pub(super) fn with_capacity(count: usize) -> Self {
        Self {
            all: String::with_capacity(40 * count),
            ends: Vec::with_capacity(count),
        }
    }

    /// `write` appends the next one.
    pub(super) fn add(&mut self, write: impl FnOnce(&mut String) -> std::fmt::Result) {
        write(&mut self.all).ok();
        self.ends.push(self.all.len());
    }

    pub(super) fn push(&mut self, text: &str) {
        self.add(|all| std::fmt::Write::write_str(all, text));
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|index| &self[index])
    }
}

impl std::ops::Index<usize> for Texts {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        &self.all[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}
