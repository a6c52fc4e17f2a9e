//! What each family of instructions does, in a line.

const SOURCE: &str = include_str!("../../assets/glossary.txt");

/// By the first row that has a pattern for the mnemonic.
pub(crate) fn describe(mnemonic: &str) -> Option<&'static str> {
    let mut rows = SOURCE
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(": "));
    rows.find(|(patterns, _)| patterns.split(' ').any(|pattern| fits(pattern, mnemonic)))
        .map(|(_, meaning)| meaning)
}

fn fits(pattern: &str, mnemonic: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, part)) => mnemonic
            .strip_prefix(start)
            .is_some_and(|rest| rest.contains(part)),
        None => mnemonic == pattern,
    }
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn the_first_row_that_fits_is_taken() {
        assert!(
            describe("global_atomic_add_f32")
                .unwrap()
                .contains("atomic")
        );
        assert!(
            describe("global_load_dwordx4")
                .unwrap()
                .starts_with("loads from global")
        );
        assert!(describe("STL").unwrap().contains("local memory"));
        assert_eq!(describe("STLX"), None);
    }
}
