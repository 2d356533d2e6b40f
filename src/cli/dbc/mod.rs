//! `hardloop dbc`.

mod decode;
mod encode;
mod list;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Exit;
use hardloop_can::database::{Database, dbc};
use hardloop_core::input::{Loader, Origin, Place, Result, Source};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Decode a log into one line of JSON for each frame
    Decode {
        #[command(flatten)]
        dbc: DbcFile,
        /// A candump log or a Vector ASC file, or - for standard input
        log: PathBuf,
        /// The log's encoding, such as utf-16le [default: guessed]
        #[arg(long, value_name = "NAME")]
        log_encoding: Option<String>,
        /// Decode only this interface, or this ASC channel
        #[arg(long)]
        channel: Option<String>,
        /// Print the label of a value that has one, in place of its number
        #[arg(long)]
        labels: bool,
    },
    /// Encode lines of JSON, as `decode` prints them, into a candump log
    Encode {
        #[command(flatten)]
        dbc: DbcFile,
        /// The file of JSON lines, or - for standard input
        lines: PathBuf,
        /// The interface to name in the log
        #[arg(long, default_value = "can0")]
        channel: String,
    },
    /// List the nodes, messages and signals of a DBC file
    List {
        #[command(flatten)]
        dbc: DbcFile,
        /// List only these messages, with their comments and value tables
        messages: Vec<String>,
        /// Show every warning, and not only the first of each kind
        #[arg(long)]
        warnings: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct DbcFile {
    /// The DBC file
    dbc: PathBuf,
    /// The DBC file's encoding, such as gbk or shift_jis [default: guessed]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl DbcFile {
    fn load(&self) -> Result<Database> {
        load(&self.dbc, self.encoding.as_deref())
    }
}

pub(super) fn dbc(command: &Command) -> Result<Exit> {
    match command {
        Command::Decode {
            dbc,
            log,
            log_encoding,
            channel,
            labels,
        } => decode::decode(
            &dbc.load()?,
            log,
            log_encoding.as_deref(),
            channel.as_deref(),
            *labels,
        )?,
        Command::Encode {
            dbc,
            lines,
            channel,
        } => encode::encode(&dbc.load()?, lines, channel)?,
        Command::List {
            dbc,
            messages,
            warnings,
        } => {
            let parse = if *warnings {
                dbc::parse_verbosely
            } else {
                dbc::parse
            };
            list::list(
                &load_with(&dbc.dbc, dbc.encoding.as_deref(), parse)?,
                messages,
            )?;
        }
    }
    Ok(Exit::Success)
}

/// Loads a DBC file, and prints its warnings.
pub(super) fn load(path: &Path, encoding: Option<&str>) -> Result<Database> {
    load_with(path, encoding, dbc::parse)
}

fn load_with(
    path: &Path,
    encoding: Option<&str>,
    parse: fn(&Arc<Source>, &mut Loader) -> Result<Database>,
) -> Result<Database> {
    let mut loader = crate::built_in::loader();
    encoding.map_or(Ok(()), |label| loader.set_encoding(path, label))?;
    let source = loader.read(path)?;
    let database = parse(&source, &mut loader)?;
    loader.warnings().iter().for_each(super::warn);
    Ok(database)
}

/// The place of a whole text that is in no file. Errors call it `label`.
pub(super) fn argument(label: &str, text: &str) -> Place {
    Source::new(label, Origin::Argument, text).place(0..text.len())
}
