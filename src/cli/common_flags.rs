//! Which of the common flags a command has a use for. Its help leaves out the others, and none may seem to have been obeyed.

use clap::ArgMatches;
use clap::parser::ValueSource;

/// The flags that are warned of, by id. The others change no answer, or can reach any command through its filter.
const WARNED_OF: [&str; 11] = [
    "target",
    "kernel",
    "filter",
    "sort",
    "reverse",
    "top",
    "columns",
    "llvm_objdump",
    "nvdisasm",
    "time_limit",
    "source_map",
];

/// `flag` is its id.
pub(super) fn uses(command: &str, flag: &str) -> bool {
    let is = |names: &str| names.split(' ').any(|name| name == command);
    match flag {
        "format" => !is("completions man"),
        "target" | "kernel" | "filter" => !is("fields completions man prune"),
        "profile" => is("kernels show explain disasm check"),
        "sort" | "reverse" => !is("fields completions man prune doctor profile"),
        "top" => !is("fields completions man prune doctor"),
        "columns" => is("kernels show objects targets check runs-on diff"),
        "block" | "dynamic_shared" => is("kernels show explain check diff"),
        "source_map" => is("explain"),
        "llvm_objdump" | "nvdisasm" => is("disasm explain"),
        "time_limit" => is("disasm explain doctor profile"),
        "ascii" | "no_scan" | "max_unpacked" | "max_total" | "max_depth" => {
            !is("fields completions man")
        }
        _ => true,
    }
}

/// The flags that were given to a command which ignores them, as they are typed.
pub(super) fn ignored(matches: &ArgMatches) -> Vec<String> {
    let Some((command, given)) = matches.subcommand() else {
        return Vec::new();
    };
    let mut ignored = Vec::new();
    for flag in WARNED_OF {
        if given.value_source(flag) == Some(ValueSource::CommandLine) && !uses(command, flag) {
            ignored.push(format!("--{}", flag.replace('_', "-")));
        }
    }
    ignored
}
