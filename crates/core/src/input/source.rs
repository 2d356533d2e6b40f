//! A text and places in it.

use std::{fmt, ops::Range, path::PathBuf, sync::Arc};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::{Error, Result, encoding};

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
    guessed: Option<&'static Encoding>,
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

    /// Decodes a file by its byte-order mark, or else in the encoding that its bytes suggest.
    /// Fails on binary data.
    pub fn decode(name: impl Into<String>, origin: Origin, bytes: &[u8]) -> Result<Arc<Self>> {
        Self::decode_as(name, origin, bytes, None)
    }

    /// As [`decode`](Self::decode), in the `named` encoding if there is one.
    pub(super) fn decode_as(
        name: impl Into<String>,
        origin: Origin,
        bytes: &[u8],
        named: Option<&'static Encoding>,
    ) -> Result<Arc<Self>> {
        let (text, encoding, is_malformed) = encoding::decode(bytes, named);
        // DOS editors end a file with Ctrl-Z, and joined files have a byte-order mark inside.
        let text = text.trim_end_matches('\x1a').replace('\u{feff}', "");
        let mut source = Self::new(name, origin, &text);
        if let Some(source) = Arc::get_mut(&mut source) {
            let is_usual = [UTF_8, WINDOWS_1252].contains(&encoding.output_encoding());
            source.guessed = (named.is_none() && !is_usual).then_some(encoding);
        }
        if let Some(at) = source.text.find('\0') {
            let help = match bytes {
                [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                    "save a workbook's sheet as CSV, and unpack an archive"
                }
                _ => {
                    "if it is UTF-16 without a byte-order mark, save it as UTF-8; for a DBC or CSV \
                     file, the `encoding` utf-16le or utf-16be will also do"
                }
            };
            let message = "this is not a text file: it holds a NUL byte";
            return Err(Error::at(&source.place(at..at), message).with_help(help));
        }
        if is_malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("these bytes are no text in {}", encoding.name());
            return Err(Error::at(&source.place(at..at), message));
        }
        Ok(source)
    }

    /// A warning, if the encoding was guessed from too few characters to be sure.
    pub fn encoding_warning(self: &Arc<Self>) -> Option<Error> {
        const MIN_CHARACTERS: usize = 40;
        let (encoding, first) = self.guessed.zip(self.text.find(|c: char| !c.is_ascii()))?;
        let message = format!(
            "this is read as {}, which is a guess from a few characters",
            encoding.name()
        );
        let is_few = self
            .text
            .chars()
            .filter(|c| !c.is_ascii())
            .nth(MIN_CHARACTERS)
            .is_none();
        is_few.then(|| Error::at(&self.place(first..first), message))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "unit = \"m/s²\"\r\n";
        let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let (little, big): (Vec<u8>, Vec<u8>) = (wide(u16::to_le_bytes), wide(u16::to_be_bytes));
        for bytes in [
            text.as_bytes().to_vec(),
            [b"\xef\xbb\xbf", text.as_bytes()].concat(),
            b"unit = \"m/s\xb2\"\r".to_vec(),
            [&b"\xff\xfe"[..], &little].concat(),
            [&b"\xfe\xff"[..], &big].concat(),
        ] {
            let source = Source::decode("a", Origin::BuiltIn, &bytes).unwrap();
            assert_eq!(source.text(), "unit = \"m/s²\"\n");
        }
    }

    #[test]
    fn utf_16_without_a_mark_needs_its_encoding_named() {
        let error = Source::decode("a", Origin::BuiltIn, b"m\0\xb2\0").unwrap_err();
        assert!(error.help().unwrap().contains("save it as UTF-8"));
        let named = Some(encoding_rs::UTF_16LE);
        let source = Source::decode_as("a", Origin::BuiltIn, b"m\0\xb2\0", named).unwrap();
        assert_eq!(source.text(), "m²");
    }

    #[test]
    fn bytes_that_contradict_the_mark_are_refused() {
        let error = Source::decode("a", Origin::BuiltIn, b"\xef\xbb\xbfm\xb2").unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("a:1:2: these bytes are no text in UTF-8")
        );
    }

    #[test]
    fn binary_data_is_refused() {
        let error = Source::decode("a", Origin::BuiltIn, b"\x7fELF\x02\x00\x00").unwrap_err();
        assert!(error.to_string().starts_with("a:1:6: this is not a text"));
    }
}
