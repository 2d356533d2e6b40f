//! `hardloop manual` and `hardloop completions`, which both follow from the commands' definition.

use std::{fs, path::PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use super::Exit;
use hardloop_core::input::{Error, Result};

#[derive(clap::Args)]
pub(super) struct ManualArguments {
    /// The folder for the pages, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct CompletionsArguments {
    /// The shell that is to read the script
    shell: Shell,
}

pub(super) fn manual(arguments: &ManualArguments) -> Result<Exit> {
    let folder = &arguments.to;
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(super::Arguments::command(), folder))
        .map_err(|cause| Error::unwritable(folder, &cause))?;
    Ok(Exit::Success)
}

pub(super) fn completions(arguments: &CompletionsArguments) -> Result<Exit> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    let mut command = super::Arguments::command();
    clap_complete::generate(arguments.shell, &mut command, "hardloop", &mut script);
    super::print(String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}
