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
    let begun = |candidate: &&str| {
        candidate.to_lowercase().starts_with(&word) && candidate.len() > word.len()
    };
    let of_targets = || {
        targets
            .iter()
            .copied()
            .filter(begun)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let candidates = match compared.map(|name| (name, Field::find(name).map(|field| field.unit))) {
        Some((GPU, _)) => gpu::product_names()
            .map(|name| name.replace(' ', ""))
            .filter(|name| begun(&name.as_str()))
            .map(|name| quoted(&name).into_owned())
            .collect(),
        Some((_, Some(Unit::Choice(choices)))) => choices
            .iter()
            .copied()
            .filter(begun)
            .map(str::to_owned)
            .collect(),
        Some((_, Some(Unit::Target))) => of_targets(),
        Some(_) => Vec::new(),
        None if word.is_empty() => Vec::new(),
        None => {
            let operator = |field: Field| {
                if field.unit.is_numeric() {
                    ">"
                } else if field.unit == Unit::Text {
                    "~"
                } else {
                    "="
                }
            };
            let fields = Field::all().filter_map(|field| {
                let shortest = field
                    .spellings()
                    .filter(|name| name.starts_with(&word))
                    .min_by_key(|name| name.len())?;
                Some(format!(
                    "{shortest}{}",
                    if field.less_is_worse() {
                        "<"
                    } else {
                        operator(field)
                    }
                ))
            });
            of_targets()
                .into_iter()
                .chain(fields)
                .chain(GPU.starts_with(&word).then(|| format!("{GPU}=")))
                .collect()
        }
    };
    let is_unfinished_target =
        word.len() > 1 && !targets.contains(&word.as_str()) && !of_targets().is_empty();
    Completions {
        start,
        candidates,
        is_unfinished_target,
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
