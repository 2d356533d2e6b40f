//! `hardloop daveml`.

use std::path::{Path, PathBuf};

use super::Exit;
use hardloop_core::input::{Error, Result};
use hardloop_models::flight::daveml::{Mismatch, Model};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Evaluate a file's own check cases
    Check {
        /// A DAVE-ML file
        file: PathBuf,
    },
}

pub(super) fn daveml(command: &Command) -> Result<Exit> {
    let Command::Check { file } = command;
    check(file)
}

fn check(path: &Path) -> Result<Exit> {
    let mut loader = crate::built_in::loader();
    let source = loader.read(path)?;
    let (model, checks) = Model::check(&source, &mut loader)?;
    loader.warnings().iter().for_each(super::warn);
    if checks.is_empty() {
        super::warn("the file has no check cases, so it was only compiled");
    }
    let mut lines = String::new();
    for check in &checks {
        let verdict = if check.mismatches.is_empty() {
            "pass"
        } else {
            "FAIL"
        };
        lines += &format!("{verdict}  {}, {} output(s)\n", check.name, check.outputs);
        for Mismatch {
            name,
            found,
            expected,
            tolerance,
            place,
        } in &check.mismatches
        {
            let message = format!("`{name}` is {found:?}, and not {expected:?} ± {tolerance:?}");
            super::print_stderr(format_args!("error: {}", Error::at(place, message)));
        }
    }
    let passed = checks
        .iter()
        .filter(|check| check.mismatches.is_empty())
        .count();
    let variables = model.variables().len();
    super::print(format_args!(
        "{lines}{}: {variables} variables; {passed} of {} check cases pass\n",
        source.name(),
        checks.len()
    ))?;
    Ok(Exit::of_check(passed == checks.len()))
}
