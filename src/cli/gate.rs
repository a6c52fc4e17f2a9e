//! What all gates have in common: none passes what it has not looked at.

use std::io::Write;

use super::invocation::Invocation;
use super::{Exit, Outcome, say};
use crate::analysis::allow::Places;
use crate::inventory::{CodeObject, Inventory};
use crate::text;

/// The word with which `--allow` excuses inputs that have nothing to judge.
const NO_GPU_CODE: &str = "no-gpu-code";

/// What a gate made of the code that it could read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finish {
    Passed,
    /// Nothing failed, but something could not be judged.
    Blind,
    Failed,
}

impl Finish {
    pub fn of(fails: bool, is_blind: bool) -> Self {
        if fails {
            Self::Failed
        } else if is_blind {
            Self::Blind
        } else {
            Self::Passed
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Passed => Exit::Done,
            Self::Blind => Exit::Trouble,
            Self::Failed => Exit::No,
        }
    }
}

/// Whether judging nothing makes a gate blind. A filter that selects nothing is never excused: it may be a typo.
pub(super) fn minds_emptiness(
    invocation: &Invocation,
    inventory: &Inventory,
    allow: &[String],
) -> bool {
    if inventory.has_code() && !invocation.filter.is_empty() {
        say("nothing was judged");
        return true;
    }
    let is_allowed = allow.iter().any(|item| item.trim() == NO_GPU_CODE);
    if !is_allowed && inventory.unreadable.is_empty() {
        say(format_args!(
            "nothing was judged; if that is as meant, pass --allow {NO_GPU_CODE}"
        ));
    }
    !is_allowed
}

/// Says what could not be read, and gives the exit status. `is_told` is the damage that the answer has named.
pub(super) fn conclude(
    invocation: &Invocation,
    inventory: &Inventory,
    finish: Finish,
    allowed: &Places,
    is_told: impl Fn(&CodeObject) -> bool,
    out: &mut dyn Write,
) -> Outcome {
    let exit = invocation.conclude_with(
        inventory,
        |object| !object.is_incidental() && !is_told(object),
        out,
    )?;
    let incidental = inventory
        .files
        .iter()
        .filter(|file| file.objects().any(|object| object.is_incidental()));
    let incidental: Vec<&str> = incidental.map(|file| file.base_name()).collect();
    if !incidental.is_empty() {
        say(format_args!(
            "not judged: {} of test or other data that cannot be read ({})",
            text::count(incidental.len(), "file"),
            text::some_of(&incidental, 2)
        ));
    }
    let unseen = inventory
        .unseen_files()
        .filter(|file| !allowed.contain(file))
        .count();
    if unseen > 0 && finish != Finish::Failed {
        say(format_args!(
            "{} could not be judged; --allow takes a file's name",
            text::count(unseen, "file")
        ));
        return Ok(Exit::Trouble);
    }
    Ok(exit.max(finish.exit()))
}
