//! What a half-typed word of a filter could become.

use super::field::Unit;
use super::parse::GPU;
use super::{Field, quoted};
use crate::arch::gpu;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Completions {
    /// Where the word begins in the text before the cursor.
    pub start: usize,
    pub candidates: Vec<String>,
    /// The word is the beginning of a processor's name, and taking it at its word would empty the table.
    pub is_unfinished_target: bool,
}

/// `targets` are those of the open files.
pub(crate) fn complete(before_cursor: &str, targets: &[&str]) -> Completions {
    let start = before_cursor
        .rfind([' ', ',', '!', '='])
        .map_or(0, |at| at + 1);
    let word = before_cursor[start..].to_lowercase();
    let term = before_cursor[..start]
        .rsplit(' ')
        .next()
        .unwrap_or_default();
    let compared = term.split_once('=').map(|(name, _)| name.trim_matches('!'));
    let of_targets = longer(&word, targets.iter().copied());
    let is_unfinished_target =
        word.len() > 1 && !targets.contains(&word.as_str()) && !of_targets.is_empty();
    let candidates = match compared {
        Some(GPU) => gpus(&word),
        Some(name) => match Field::find(name).map(|field| field.unit) {
            Some(Unit::Choice(choices)) => longer(&word, choices.iter().copied()),
            Some(Unit::Target) => of_targets,
            _ => Vec::new(),
        },
        None if word.is_empty() => Vec::new(),
        None => [of_targets, comparisons(&word)].concat(),
    };
    Completions {
        start,
        candidates,
        is_unfinished_target,
    }
}

/// The candidates that begin with the word, and go on.
fn longer<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<String> {
    let begun =
        candidates.filter(|each| each.to_lowercase().starts_with(word) && each.len() > word.len());
    begun.map(str::to_owned).collect()
}

fn gpus(word: &str) -> Vec<String> {
    let names: Vec<_> = gpu::product_names()
        .map(|name| name.replace(' ', ""))
        .collect();
    let begun = longer(word, names.iter().map(String::as_str));
    begun.iter().map(|name| quoted(name).into_owned()).collect()
}

/// Each field that begins with the word, with its likeliest operator.
fn comparisons(word: &str) -> Vec<String> {
    let mut comparisons = Vec::new();
    for field in Field::all() {
        let begun = field.spellings().filter(|name| name.starts_with(word));
        if let Some(shortest) = begun.min_by_key(|name| name.len()) {
            comparisons.push(format!("{shortest}{}", likeliest_operator(field)));
        }
    }
    if GPU.starts_with(word) {
        comparisons.push(format!("{GPU}="));
    }
    comparisons
}

fn likeliest_operator(field: Field) -> char {
    match field.unit {
        _ if field.less_is_worse() => '<',
        unit if unit.is_numeric() => '>',
        Unit::Text => '~',
        _ => '=',
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_complete_by_their_place() {
        let targets = ["gfx90a", "gfx942", "gfx9-4-generic", "sm_90", "sm_90a"];
        let half = complete("gemm gfx90a,GFX9-", &targets);
        assert_eq!((half.start, half.is_unfinished_target), (12, true));
        assert_eq!(half.candidates, ["gfx9-4-generic"]);
        assert!(!complete("sm_90", &targets).is_unfinished_target);
        assert_eq!(complete("kind=cubin,p", &targets).candidates, ["ptx"]);
        assert_eq!(
            complete("sta", &targets).candidates,
            ["stack>", "stage~", "status="]
        );
        assert_eq!(complete("gpu=h10", &targets).candidates, ["H100"]);
    }
}
