//! From the paths that a user names, or from none, to the folders of whole Python environments.

use std::path::PathBuf;

use super::Failure;
use super::invocation::Invocation;
use crate::load::{Input, Options};
use crate::machine::python::{self, Environment};

/// Without paths, the active environment. An environment brings its editable installs, and the sites that it sees.
pub(super) fn inputs(
    invocation: &Invocation,
    paths: &[PathBuf],
    options: &mut Options,
) -> Result<Vec<Input>, Failure> {
    if paths.is_empty() {
        return match python::active(invocation.patience()) {
            Ok(environment) => Ok(inputs_of(environment, options)),
            Err(why) => Err(Failure::Usage(format!(
                "{why}: name a wheel, a folder or an image"
            ))),
        };
    }
    let mut inputs = Vec::new();
    for path in paths {
        match python::at(path) {
            Some(environment) => inputs.extend(inputs_of(environment, options)),
            None => inputs.push(Input::path(path)),
        }
    }
    Ok(inputs)
}

fn inputs_of(environment: Environment, options: &mut Options) -> Vec<Input> {
    options.left_out.extend(environment.left_out);
    Input::of_environment(&environment.folders)
}
