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
    let derived = Cli::command();
    // One help for -h and --help alike.
    let about = derived.get_long_about().cloned().unwrap_or_default();
    let mut command = derived.about(about).long_about(None);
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
    let command = command.override_usage(usage).help_template(template);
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
    fn the_commands_and_examples_fit_80_columns() {
        let help = command().term_width(80).render_help().to_string();
        for line in help.lines() {
            assert!(crate::text::width(line) <= 80, "{line}");
        }
        let examples = help.lines().skip_while(|line| *line != "Examples:").skip(1);
        for line in examples.take_while(|line| !line.is_empty()) {
            assert!(line.starts_with("  gpubrowse "), "{line}");
        }
    }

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
