//! An error or a warning in a DBC file.

use std::sync::Arc;

use hardloop_core::input::{self, Error, Source};

/// Bounds the search for a similar name, since a file can misspell any number of names.
const MAX_SUGGESTION_CANDIDATES: usize = 256;

/// An error or a warning at an offset of the text.
#[derive(Debug)]
pub(super) struct Problem {
    pub at: usize,
    message: String,
    help: Option<String>,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
            help: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn with_suffix(self, more: &str) -> Self {
        Self {
            message: self.message + more,
            ..self
        }
    }

    /// A key that groups similar warnings: the lower-case words outside quotes.
    pub fn kind(&self) -> String {
        let wording = self.message.split(", found `").next().unwrap_or_default();
        let words = wording
            .split('`')
            .step_by(2)
            .flat_map(|part| part.split(' '));
        words
            .filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))
            .collect()
    }

    pub fn nearest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            help: input::nearest(name, known.into_iter().take(MAX_SUGGESTION_CANDIDATES))
                .map(|near| format!("did you mean `{near}`?")),
            ..self
        }
    }

    pub fn located(self, source: &Arc<Source>) -> Error {
        let error = Error::at(&source.place(self.at..self.at), self.message);
        self.help.into_iter().fold(error, Error::with_help)
    }
}
