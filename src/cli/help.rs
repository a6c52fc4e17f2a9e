//! `--help`: the commands by task, and for each command only the flags that it uses.

use clap::{Command, CommandFactory};

use super::args::Cli;
use super::common_flags::uses;

const TASKS: [(&str, &[&str]); 5] = [
    ("Will it work?", &["doctor", "runs-on", "targets"]),
    (
        "What is in it?",
        &[
            "kernels",
            "show",
            "objects",
            "source",
            "descriptor",
            "extract",
        ],
    ),
    (
        "Why is it slow?",
        &["profile", "explain", "check", "disasm"],
    ),
    ("Shipping", &["diff", "size", "prune"]),
    ("Reference", &["fields", "completions", "man"]),
];

pub(super) fn command() -> Command {
    let mut command = Cli::command();
    // Gives each command its copy of the common flags.
    command.build();
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut tasks = String::new();
    for (task, names) in TASKS {
        tasks += &format!("{heading}{task}{heading:#}\n");
        for each in names
            .iter()
            .filter_map(|name| command.find_subcommand(name))
        {
            tasks += &format!(
                "  {literal}{:12}{literal:#} {}\n",
                each.get_name(),
                each.get_about().unwrap_or_default()
            );
        }
        tasks.push('\n');
    }
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{tasks}{{all-args}}{{after-help}}"
    );
    let usage = "gpubrowse [OPTIONS] PATH...\n       gpubrowse COMMAND [OPTIONS] PATH...";
    let about = command.get_long_about().cloned().unwrap_or_default();
    let command = command
        .about(about)
        .long_about(None)
        .override_usage(usage)
        .help_template(template);
    command.mut_subcommands(|each| {
        // The template lists them.
        let each = each.hide(true);
        let name = each.get_name().to_owned();
        each.mut_args(|flag| {
            if uses(&name, flag.get_id().as_str()) {
                flag
            } else {
                flag.hide(true)
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_belongs_to_a_task() {
        for each in Cli::command().get_subcommands() {
            assert!(
                TASKS
                    .iter()
                    .any(|(_, names)| names.contains(&each.get_name())),
                "{}",
                each.get_name()
            );
        }
    }
}
