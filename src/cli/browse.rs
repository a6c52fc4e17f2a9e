//! No command: the browser, or the targets table for a pipe.

use std::io::{IsTerminal, Write};

use clap::CommandFactory;

use super::args::{Browse, Cli, Demo};
use super::invocation::{self, Invocation};
use super::{Exit, Failure, Outcome, say, targets};
use crate::analysis::diff::Source;
use crate::analysis::explain::PathMap;
use crate::load::{Needs, Options};
use crate::query;
use crate::text;
use crate::tui::{self, Config, Setup};

pub(super) fn run(invocation: &Invocation, browse: Browse, out: &mut dyn Write) -> Outcome {
    if let Some(word) = browse
        .paths
        .first()
        .filter(|path| !path.exists())
        .and_then(|path| path.to_str())
    {
        let commands: Vec<_> = Cli::command()
            .get_subcommands()
            .map(|command| command.get_name().to_owned())
            .collect();
        if let Some(command) = text::closest(word, commands) {
            return Err(Failure::Usage(format!(
                "`{word}` is neither a file nor a command: did you mean `{command}`?"
            )));
        }
    }
    let mut options = Options {
        needs: Needs {
            demangling: true,
            spills: true,
            installations: true,
            shares: true,
            ..Needs::ANY_FIELD
        },
        ..invocation.options(&[])
    };
    let mut inputs = invocation::inputs(&browse.paths);
    let mut machine = None;
    if browse.env {
        inputs = super::environments::inputs(invocation, &[], &mut options)?;
        let (found, troubles) = crate::machine::detect(invocation.patience());
        troubles.iter().for_each(say);
        machine = Some(found);
    }
    inputs.extend(browse.demo.into_iter().flat_map(super::demo::inputs));
    if let Some(profile) = &invocation.profile {
        if invocation.screen.width.is_none() {
            return Ok(super::profile::run(invocation, inputs, false, out)?
                .max(super::profile::complain(invocation)));
        }
        inputs = super::profile::inputs_for(invocation, profile, inputs, &mut options);
    } else if inputs.is_empty() {
        return Err(Failure::Usage(
            "name a file, folder or wheel to browse, or try --demo".to_owned(),
        ));
    }
    if invocation.screen.width.is_none() {
        if browse.against.is_some() {
            return Err(Failure::Usage(
                "--against needs a terminal; for a pipe, use `gpubrowse diff OLD NEW`".to_owned(),
            ));
        }
        return targets::run(invocation, inputs, false, out);
    }
    if browse.paths.iter().any(|path| path.as_os_str() == "-") && std::io::stdin().is_terminal() {
        return Err(Failure::Usage(
            "`-` reads standard input, but that is the keyboard".to_owned(),
        ));
    }
    let config = Config::load(browse.config.as_deref()).map_err(Failure::usage)?;
    let against = browse.against.map(|path| {
        Source::open(&path, invocation.limits())
            .map(|source| (path.to_string_lossy().into_owned(), source))
    });
    let mut source_map = invocation.flags.source_map.clone();
    let demo_sources = match browse.demo {
        Some(Demo::Profile) => Some(super::demo::source_folder()?),
        Some(Demo::Code) | None => None,
    };
    if let Some(folder) = &demo_sources {
        source_map.push(PathMap::below(folder.path()));
    }
    let unreadable = tui::run(Setup {
        inputs,
        against: against.transpose().map_err(Failure::usage)?,
        is_demo: browse.demo.is_some(),
        profile: invocation
            .flags
            .profile
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned())
            .zip(invocation.profile.clone()),
        options,
        machine,
        tools: invocation.tools.clone(),
        source_map,
        query: query(invocation),
        context: invocation.context.clone(),
        sort: invocation.sort(),
        columns: invocation.flags.columns.clone(),
        colour: invocation.screen.colour,
        ascii: invocation.screen.ascii || config.ascii,
        config,
    })?;
    unreadable.iter().for_each(say);
    Ok(if unreadable.is_empty() {
        super::profile::complain(invocation)
    } else {
        Exit::Trouble
    })
}

/// The selection flags as one query, which the user can go on editing.
fn query(Invocation { flags, .. }: &Invocation) -> String {
    let targets: Vec<_> = flags
        .target
        .iter()
        .map(|pattern| query::target_term(&pattern.text))
        .collect();
    let names: Vec<_> = flags
        .kernel
        .iter()
        .map(|part| format!("name~{}", query::quoted(part)))
        .collect();
    let terms = [targets.join(","), names.join(","), flags.filter.join(" ")];
    terms
        .into_iter()
        .filter(|term| !term.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
