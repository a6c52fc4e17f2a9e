//! A module per part of the screen.

pub(super) mod bars;
pub(super) mod details;
pub(super) mod entries;
pub(super) mod machine;
pub(super) mod overlay;
pub(super) mod sheet;
mod source;
pub(super) mod table;
