//! A text and places in it.

use std::{fmt, ops::Range, path::PathBuf, sync::Arc};

use encoding_rs::Encoding;

/// Where a text came from, which decides where the paths inside it point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A file; paths are relative to its folder.
    File(PathBuf),
    /// A file embedded in the binary; paths name other embedded files.
    BuiltIn,
    /// A command-line argument; paths are relative to the working folder.
    Argument,
}

/// A decoded text, with `\n` as its only line ending.
#[derive(Debug)]
pub struct Source {
    name: String,
    origin: Origin,
    text: String,
    /// The encoding, if it was guessed to be neither Unicode nor Windows-1252.
    pub(super) guessed: Option<&'static Encoding>,
}

impl Source {
    /// A text that is already in memory. `name` is what errors call it.
    pub fn new(name: impl Into<String>, origin: Origin, text: &str) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            origin,
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
            guessed: None,
        })
    }

    /// A text that stands for a file of this name, for programs and tests that generate one.
    pub fn inline(name: &str, text: &str) -> Arc<Self> {
        Self::new(name, Origin::File(name.into()), text)
    }

    /// What errors call this text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where this text came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The place of a range of bytes, clamped to the text.
    pub fn place(self: &Arc<Self>, range: Range<usize>) -> Place {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.floor_char_boundary(range.end).max(start);
        Place {
            source: Arc::clone(self),
            range: start..end,
        }
    }
}

/// A range of a [`Source`]. It displays as `file:line:column`.
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Place {
    /// All of a text that is no part of a file. `label` is what errors call it.
    pub fn of_argument(label: &str, text: &str) -> Self {
        Source::new(label, Origin::Argument, text).place(0..text.len())
    }

    /// The text that this place is in.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The text at this place.
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        1 + self.before().matches('\n').count()
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> usize {
        1 + self.before()[self.line_start()..].chars().count()
    }

    /// The place of `part` inside this one, or this place if `part` is not written there.
    pub fn narrowed_to(&self, part: &str) -> Self {
        match self.text().find(part) {
            Some(at) if !part.is_empty() => {
                let start = self.range.start + at;
                self.source.place(start..start + part.len())
            }
            _ => self.clone(),
        }
    }

    pub(super) fn offset(&self) -> usize {
        self.range.start
    }

    pub(super) fn line_text(&self) -> &str {
        let rest = &self.source.text[self.line_start()..];
        rest.split('\n').next().unwrap_or(rest)
    }

    fn before(&self) -> &str {
        &self.source.text[..self.range.start]
    }

    fn line_start(&self) -> usize {
        self.before().rfind('\n').map_or(0, |at| at + 1)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source.origin {
            Origin::Argument => f.write_str(&self.source.name),
            _ => write!(f, "{}:{}:{}", self.source.name, self.line(), self.column()),
        }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
