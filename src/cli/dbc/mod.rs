//! `hardloop dbc`.

mod decode;
mod encode;
mod list;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Exit;
use crate::can::dbc::Database;
use crate::input::{Loader, Origin, Place, Result, Source};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Decode a log into one line of JSON for each frame
    Decode {
        /// The DBC file
        dbc: PathBuf,
        /// A candump log or a Vector ASC file, or - for standard input
        log: PathBuf,
        /// Decode only this interface, or this ASC channel
        #[arg(long)]
        channel: Option<String>,
        /// Print the label of a value that has one, in place of its number
        #[arg(long)]
        labels: bool,
    },
    /// Encode lines of JSON, as `decode` prints them, into a candump log
    Encode {
        /// The DBC file
        dbc: PathBuf,
        /// The file of JSON lines, or - for standard input
        lines: PathBuf,
        /// The interface to name in the log
        #[arg(long, default_value = "can0")]
        channel: String,
    },
    /// List the nodes, messages and signals of a DBC file
    List {
        /// The DBC file
        dbc: PathBuf,
        /// List only these messages, with their comments and value tables
        messages: Vec<String>,
        /// Show every warning, and not only the first of each kind
        #[arg(long)]
        warnings: bool,
    },
}

pub(super) fn dbc(command: &Command) -> Result<Exit> {
    match command {
        Command::Decode {
            dbc,
            log,
            channel,
            labels,
        } => decode::decode(&load(dbc)?, log, channel.as_deref(), *labels)?,
        Command::Encode {
            dbc,
            lines,
            channel,
        } => encode::encode(&load(dbc)?, lines, channel)?,
        Command::List {
            dbc,
            messages,
            warnings,
        } => {
            let parse = if *warnings {
                Database::parse_verbosely
            } else {
                Database::parse
            };
            list::list(&load_with(dbc, parse)?, messages)?;
        }
    }
    Ok(Exit::Success)
}

/// Loads a DBC file, and prints its warnings.
pub(super) fn load(path: &Path) -> Result<Database> {
    load_with(path, Database::parse)
}

fn load_with(
    path: &Path,
    parse: fn(&Arc<Source>, &mut Loader) -> Result<Database>,
) -> Result<Database> {
    let mut loader = Loader::new();
    let source = loader.read(path)?;
    let database = parse(&source, &mut loader)?;
    loader.warnings().iter().for_each(super::warn);
    Ok(database)
}

/// The place of a whole text that is in no file. Errors call it `label`.
pub(super) fn argument(label: &str, text: &str) -> Place {
    Source::new(label, Origin::Argument, text).place(0..text.len())
}
