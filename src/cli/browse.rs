//! No command: the browser, or the targets table for a pipe.

use std::io::Write;

use clap::CommandFactory;

use super::args::{Browse, Cli};
use super::session::{self, Session};
use super::{Failure, Outcome, targets};
use crate::inventory::Input;
use crate::text;

const SAMPLES: [(&str, &[u8]); 2] = [
    ("bundle.hipfb", include_bytes!("../../fixtures/bundle.hipfb")),
    ("kernels.fatbin", include_bytes!("../../fixtures/kernels.fatbin")),
];

pub(super) fn run(session: &Session, browse: Browse, out: &mut dyn Write) -> Outcome {
    if let Some(word) = browse.paths.first().filter(|path| !path.exists()).and_then(|path| path.to_str()) {
        let commands: Vec<_> = Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).collect();
        if let Some(command) = text::closest(word, commands) {
            return Err(Failure::Usage(format!("`{word}` is neither a file nor a command: did you mean `{command}`?")));
        }
    }
    let mut inputs = session::inputs(&browse.paths);
    inputs.extend(SAMPLES.iter().filter(|_| browse.demo).map(|(name, bytes)| Input::memory(name, bytes.to_vec())));
    if inputs.is_empty() {
        return Err(Failure::Usage("name a file, folder or wheel to browse, or try --demo".to_owned()));
    }
    targets::run(session, inputs, out)
}
