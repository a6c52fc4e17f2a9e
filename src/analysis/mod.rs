//! Answers that take more than a listing: findings, machine code, what runs where, sizes and changes.
//!
//! Each takes an inventory, which may still be loading, and returns a value that owns what it refers to.

pub(crate) mod allow;
pub(crate) mod code;
pub(crate) mod compare;
pub(crate) mod coverage;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod findings;
pub(crate) mod linking;
pub(crate) mod profile;
pub(crate) mod requirements;
pub(crate) mod runs_on;
pub(crate) mod size;
pub(crate) mod variants;

pub(crate) use runs_on::runs_on;
pub(crate) use size::size;

#[cfg(test)]
mod tests {
    use super::coverage::coverage;
    use super::*;
    use crate::arch::gpu::Gpu;
    use crate::inventory::Inventory;
    use crate::load::{Input, Loader, Options};
    use crate::query::Filter;
    use crate::query::Query;

    fn samples(options: Options) -> Inventory {
        let samples: [(&str, &[u8]); 2] = [
            (
                "bundle.hipfb",
                include_bytes!("../../fixtures/bundle.hipfb"),
            ),
            (
                "kernels.fatbin",
                include_bytes!("../../fixtures/kernels.fatbin"),
            ),
        ];
        let loader = Loader::new(
            samples
                .map(|(name, bytes)| Input::memory(name, bytes.to_vec()))
                .into(),
            options,
        );
        loader.run();
        loader.snapshot()
    }

    #[test]
    fn an_inventory_that_is_still_loading_gets_answers_that_can_change_threads() {
        fn sendable<T: Send + Sync + 'static>(answer: T) -> T {
            answer
        }
        let unread = samples(Options {
            wanted: Some(std::sync::Arc::new(|_| false)),
            ..Options::default()
        });
        let all = Query::everything();
        let side = diff::Side::Inventory(&unread);
        assert!(sendable(findings::check(&unread, all)).is_empty());
        assert!(sendable(diff::diff(side, side, all)).is_empty());
        assert_eq!(
            sendable(size(&unread, all, size::By::Kernel)).total.stored,
            unread.disk_bytes
        );
        assert!(
            sendable(coverage(&unread, all))[0]
                .cells
                .iter()
                .all(|cell| cell.kernels.is_none())
        );
        let verdicts = sendable(runs_on(&unread, all, &[Gpu::parse("H100").unwrap()]));
        assert_eq!(verdicts[0].files[1].verdict, runs_on::Verdict::Native);
    }

    #[test]
    fn coverage_has_a_cell_for_each_processor_of_a_file() {
        let table = coverage(
            &samples(Options::default()),
            Query::of(&Filter::parse("!kind=cubin").unwrap()),
        );
        let of_sm_80 = |file: usize| {
            table[file]
                .cells
                .iter()
                .find(|cell| cell.processor.as_deref() == Some("sm_80"))
        };
        assert!(of_sm_80(0).is_none());
        let cell = of_sm_80(1).unwrap();
        assert_eq!(
            (cell.is_native(), cell.kernels, cell.missing.len()),
            (false, Some(13), 0)
        );
    }

    #[test]
    fn the_term_of_a_size_row_selects_that_row_alone() {
        let inventory = samples(Options::default());

        for by in size::By::ALL {
            for row in size(&inventory, Query::everything(), by).rows {
                let Some(term) = &row.term else { continue };
                let narrowed = size(&inventory, Query::of(&Filter::parse(term).unwrap()), by).rows;
                let with_code: Vec<_> = narrowed.iter().filter(|row| row.term.is_some()).collect();
                assert!(
                    matches!(with_code[..], [only] if only.key == row.key && only.unpacked == row.unpacked),
                    "{term}"
                );
            }
        }
    }
}
