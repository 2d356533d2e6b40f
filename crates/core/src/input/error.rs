//! The error, or warning, for anything wrong in what a user gave us.

use std::fmt;

use super::{Origin, Place, printable};

/// The result of reading or setting something up.
pub type Result<T> = std::result::Result<T, Error>;

/// A cause, with the place and the remedy where they are known.
#[derive(Clone)]
pub struct Error(Box<Detail>);

#[derive(Clone)]
struct Detail {
    place: Option<Place>,
    message: String,
    help: Option<String>,
}

/// The most names that help lists before it counts the rest.
const MAX_LISTED_NAMES: usize = 16;
/// The most characters shown on each side of the place.
const EXCERPT_HALF_WIDTH: usize = 80;
/// Comparing two names takes the product of their lengths.
const MAX_COMPARED_BYTES: usize = 256;

impl Error {
    /// An error that has no place in a file.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Detail {
            place: None,
            message: message.into(),
            help: None,
        }))
    }

    /// The error for a file that cannot be written.
    pub fn unwritable(path: &std::path::Path, cause: &std::io::Error) -> Self {
        Self::new(format!("cannot write `{}`: {cause}", path.display()))
    }

    /// An error at a place.
    pub fn at(place: &Place, message: impl Into<String>) -> Self {
        Self::new(message).or_at(place)
    }

    /// "unknown `kind` `name`", with the nearest known name, or else a list of them.
    pub fn unknown<S: AsRef<str>>(
        place: &Place,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        Self::at(&place.narrowed_to(name), format!("unknown {kind} `{name}`"))
            .suggesting(name, known)
    }

    /// As [`unknown`](Self::unknown), for a table's keys, which are few enough to list in full.
    pub(super) fn unknown_key(place: &Place, key: &str, known: &[&str]) -> Self {
        let error = Self::unknown(place, "key", key, known);
        if known.len() > MAX_LISTED_NAMES && nearest(key, known.iter().copied()).is_none() {
            return error.with_help(format!("choose from: {}", known.join(", ")));
        }
        error
    }

    /// Gives the error this place, unless it has one.
    #[must_use]
    pub fn or_at(mut self, place: &Place) -> Self {
        self.0.place.get_or_insert_with(|| place.clone());
        self
    }

    /// Adds the remedy.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Adds, as the remedy, the known name nearest to `name`, or else a list of them.
    #[must_use]
    pub fn suggesting<S: AsRef<str>>(self, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let help = match (nearest(name, known.iter().copied()), known.len()) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, 0) => "there are none".to_owned(),
            (None, ..=MAX_LISTED_NAMES) => format!("choose from: {}", known.join(", ")),
            (None, count) => format!(
                "choose from: {}, and {} more",
                known[..MAX_LISTED_NAMES].join(", "),
                count - MAX_LISTED_NAMES
            ),
        };
        self.with_help(help)
    }

    /// Where it is.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The remedy.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = name.chars().count().div_ceil(3);
    known
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            if lower.len().abs_diff(name.len()) > 64 || name.len() > MAX_COMPARED_BYTES {
                return None;
            }
            let distance = strsim::osa_distance(&name, &lower);
            let is_part = name.len() >= 3 && (lower.starts_with(&name) || lower.ends_with(&name));
            (distance <= tolerance || is_part).then_some((distance, candidate))
        })
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

fn write_excerpt(f: &mut fmt::Formatter<'_>, place: &Place) -> fmt::Result {
    let column = place.column() - 1;
    let skipped = column.saturating_sub(EXCERPT_HALF_WIDTH);
    let shown = place.line_text().chars().skip(skipped);
    let shown: String = shown.take(2 * EXCERPT_HALF_WIDTH).collect();
    let shown = printable(&shown).replace('\t', " ");
    if shown.trim().is_empty() {
        return Ok(());
    }
    let indent = column - skipped;
    let room = shown.chars().count().saturating_sub(indent);
    let carets = "^".repeat(place.text().chars().take(room).count().max(1));
    write!(f, "\n{:>5} | {shown}", place.line())?;
    write!(f, "\n      | {:indent$}{carets}", "")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{}: ", printable(&place.to_string()))?;
        }
        f.write_str(&printable(self.message()))?;
        if let Some(place) = self.place()
            && *place.source().origin() != Origin::Argument
        {
            write_excerpt(f, place)?;
        }
        match self.help() {
            Some(help) => write!(f, "\n  help: {}", printable(help)),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Source;

    #[test]
    fn shows_the_file_the_line_and_the_nearest_name() {
        let source = Source::inline("rig.toml", "a = 1\n  nosie = 2\n");
        let error = Error::unknown(&source.place(6..17), "key", "nosie", ["bias", "noise"]);
        assert_eq!(
            error.to_string(),
            "rig.toml:2:3: unknown key `nosie`\n    2 |   nosie = 2\n      |   ^^^^^\n  \
             help: did you mean `noise`?"
        );
    }

    #[test]
    fn lists_the_names_when_none_is_near() {
        let error = Error::new("").suggesting("zzz", ["bias", "noise"]);
        assert_eq!(error.help(), Some("choose from: bias, noise"));
    }
}
