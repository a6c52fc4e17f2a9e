//! The selected line of a list, and the part of the list that is in view.

use std::cell::Cell;
use std::ops::Range;

use crate::text;

#[derive(Clone, Debug, Default)]
pub(super) struct Cursor {
    pub index: usize,
    /// Only drawing knows the height, so drawing scrolls.
    top: Cell<usize>,
}

impl Cursor {
    pub fn step(&mut self, by: isize, len: usize) {
        self.index = self
            .index
            .saturating_add_signed(by)
            .min(len.saturating_sub(1));
    }

    pub fn visible(&self, len: usize, height: u16) -> Range<usize> {
        let height = usize::from(height);
        let top = self
            .top
            .get()
            .max((self.index + 1).saturating_sub(height))
            .min(self.index)
            .min(len.saturating_sub(height));
        self.top.set(top);
        top..len.min(top + height)
    }

    /// "12 of 1,170", when not all fit.
    pub fn position(&self, len: usize, height: u16) -> String {
        if len > height.into() {
            format!(
                "{} of {}",
                text::grouped(self.index as u64 + 1),
                text::grouped(len as u64)
            )
        } else {
            String::new()
        }
    }
}
