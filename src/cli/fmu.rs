//! `hardloop fmu`.

use std::path::PathBuf;

use super::Exit;
use hardloop_core::input::Result;
use hardloop_models::fmu::Listing;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List an FMU's variables by the names that a rig uses; none of its code is run
    List {
        /// An FMU, or a folder that holds an unpacked one
        file: PathBuf,
        /// List its internal variables too
        #[arg(long)]
        all: bool,
        /// Print it all as JSON
        #[arg(long)]
        json: bool,
    },
}

pub(super) fn fmu(command: &Command) -> Result<Exit> {
    let Command::List { file, all, json } = command;
    let listing = Listing::open(file)?;
    super::print(if *json {
        listing.to_json()
    } else {
        listing.to_text(*all)
    })?;
    Ok(Exit::Success)
}
