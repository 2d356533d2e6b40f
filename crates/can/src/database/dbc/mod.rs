//! The reader of DBC files.

mod attributes;
mod layout;
mod multiplexing;
mod parser;
mod problem;
mod resolve;
mod scanner;
mod send_types;

use std::sync::Arc;

use super::Database;
use hardloop_core::input::{Error, Loader, Result, Source};
use problem::Problem;

/// The most warnings that are listed for one file. The rest are counted.
const MAX_LISTED_WARNINGS: usize = 1000;

/// Reads the text of a DBC file, and returns the database with its warnings. Errors call it `name`.
pub fn parse_text(name: &str, text: &str) -> Result<(Database, Vec<Error>)> {
    let mut loader = Loader::new();
    let database = parse_verbosely(&Source::inline(name, text), &mut loader)?;
    Ok((database, loader.warnings().to_vec()))
}

/// Reads a DBC file's text. What is wrong but harmless becomes a warning in `loader`: the
/// first of each kind, with a count of the others.
pub fn parse(source: &Arc<Source>, loader: &mut Loader) -> Result<Database> {
    let (database, warnings) = read(source, loader)?;
    let mut kinds: Vec<(String, Problem, usize)> = Vec::new();
    for warning in warnings {
        let kind = warning.kind();
        match kinds.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., others)) => *others += 1,
            None => kinds.push((kind, warning, 0)),
        }
    }
    for (_, mut first, others) in kinds {
        if others > 0 {
            first = first.with_suffix(&format!(
                " ({others} more like it: see `hardloop dbc list --warnings`)"
            ));
        }
        loader.warn(first.located(source));
    }
    Ok(database)
}

/// As [`parse`], with each warning on its own.
pub fn parse_verbosely(source: &Arc<Source>, loader: &mut Loader) -> Result<Database> {
    let (database, mut warnings) = read(source, loader)?;
    if let Some(first_hidden) = warnings.get(MAX_LISTED_WARNINGS).map(|warning| warning.at) {
        let hidden = warnings.drain(MAX_LISTED_WARNINGS..).count();
        warnings.push(Problem::new(
            first_hidden,
            format!("{hidden} more warnings, from here on, are not shown"),
        ));
    }
    warnings
        .into_iter()
        .for_each(|warning| loader.warn(warning.located(source)));
    Ok(database)
}

/// The database, and the warnings in the file's order.
fn read(source: &Arc<Source>, loader: &mut Loader) -> Result<(Database, Vec<Problem>)> {
    if let Some(warning) = source.encoding_warning() {
        loader.warn(
            warning
                .with_help("name it with the bus's `encoding` or with `--encoding`, such as gbk"),
        );
    }
    let mut warnings = Vec::new();
    let database = parser::parse(source.text(), &mut warnings)
        .and_then(|statements| resolve::resolve(statements, loader.emulates_v0_1(), &mut warnings))
        .map_err(|problem| problem.located(source))?;
    warnings.sort_by_key(|warning| warning.at);
    Ok((database, warnings))
}
