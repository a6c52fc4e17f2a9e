//! The common flags that a command has no use for, which must not seem to have been obeyed.

use super::args::{Command, Common};
use crate::analysis::runs_on::data::SORTED_BY;
use crate::query::Field;

/// Each flag that was given and is ignored, with what to know about it.
pub(super) fn flags(command: &Command, flags: &Common) -> Vec<String> {
    let selection = [
        ("--target", !flags.target.is_empty()),
        ("--kernel", !flags.kernel.is_empty()),
        ("--filter", !flags.filter.is_empty()),
    ];
    let order = [
        ("--sort", flags.sort.is_some()),
        ("--reverse", flags.reverse),
        ("--top", flags.top.is_some()),
    ];
    let columns = [("--columns", !flags.columns.is_empty())];
    let programs = [
        ("--llvm-objdump", flags.llvm_objdump.is_some()),
        ("--nvdisasm", flags.nvdisasm.is_some()),
        ("--time-limit", flags.time_limit.is_some()),
    ];
    let ignored = match command {
        Command::Disasm(_) | Command::Explain(_) => columns.to_vec(),
        Command::Doctor(_) => [&order[..], &columns, &programs[..2]].concat(),
        Command::Profile(_) => [&order[..2], &columns, &programs].concat(),
        Command::Source(_) | Command::Descriptor(_) | Command::Extract { .. } => {
            [&columns[..], &programs].concat()
        }
        Command::Prune(_) | Command::Fields | Command::Completions { .. } | Command::Man => {
            [&selection[..], &order, &columns, &programs].concat()
        }
        _ => programs.to_vec(),
    };
    let source_map = [(
        "--source-map",
        !flags.source_map.is_empty() && !matches!(command, Command::Explain(_)),
    )];
    let ignored = ignored
        .into_iter()
        .chain(source_map)
        .filter(|(_, is_given)| *is_given)
        .map(|(flag, _)| format!("this command ignores {flag}"));
    let sort = flags
        .sort
        .filter(|field| matches!(command, Command::RunsOn(_)) && !SORTED_BY.contains(field));
    let sort = sort.map(|field: Field| {
        let known = crate::text::alternatives(&SORTED_BY.map(|field| field.name));
        format!(
            "runs-on ignores --sort {}: its files sort by {known}",
            field.name
        )
    });
    ignored.chain(sort).collect()
}
