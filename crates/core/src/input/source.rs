//! A text and places in it.

use std::{fmt, ops::Range, path::PathBuf, sync::Arc};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::{Error, Result};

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

    /// Decodes Unicode, with or without a byte-order mark, or the older encoding that the bytes
    /// suggest. Fails on binary data.
    pub fn decode(name: impl Into<String>, origin: Origin, bytes: &[u8]) -> Result<Arc<Self>> {
        Self::decode_as(name, origin, bytes, None)
    }

    /// As [`decode`](Self::decode), in the `stated` encoding if there is one.
    pub(crate) fn decode_as(
        name: impl Into<String>,
        origin: Origin,
        bytes: &[u8],
        stated: Option<&'static Encoding>,
    ) -> Result<Arc<Self>> {
        let encoding = stated.or(wide_encoding(bytes));
        let (text, encoding, is_malformed) = encoding.unwrap_or_else(|| guess(bytes)).decode(bytes);
        // DOS editors end a file with Ctrl-Z, and joined files have a byte-order mark inside.
        let text = text.trim_end_matches('\x1a').replace('\u{feff}', "");
        let mut source = Self::new(name, origin, &text);
        if let Some(source) = Arc::get_mut(&mut source) {
            let is_guess =
                stated.is_none() && ![UTF_8, WINDOWS_1252].contains(&encoding.output_encoding());
            source.guessed = is_guess.then_some(encoding);
        }
        if is_malformed && stated.is_some() {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("these bytes are no text in {}", encoding.name());
            return Err(Error::at(&source.place(at..at), message));
        }
        let Some(at) = source.text.find('\0') else {
            return Ok(source);
        };
        let error = Error::at(
            &source.place(at..at),
            "this is not a text file: it holds a NUL byte",
        );
        Err(match bytes {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                error.with_help("save a workbook's sheet as CSV, and unpack an archive")
            }
            _ => error,
        })
    }

    /// A warning, if the encoding was guessed from too few characters to be sure.
    pub fn encoding_warning(self: &Arc<Self>) -> Option<Error> {
        const ENOUGH: usize = 40;
        let (encoding, first) = self.guessed.zip(self.text.find(|c: char| !c.is_ascii()))?;
        let message = format!(
            "this is read as {}, which is a guess from a few characters",
            encoding.name()
        );
        let is_few = self
            .text
            .chars()
            .filter(|c| !c.is_ascii())
            .nth(ENOUGH)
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

fn guess(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    // The detector is shown only words of other scripts, since it takes `µs` for Chinese.
    let has_word = |line: &&[u8]| line.windows(2).any(|pair| pair[0] & pair[1] >= 0x80);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    for line in lines.filter(has_word).take(10_000) {
        detector.feed(line, false);
    }
    // The hint makes Windows-1252 the answer where nothing speaks against it.
    detector.guess(Some(b"de"), Utf8Detection::Deny)
}

/// The kind of UTF-16 that a text starts in, if it does.
pub fn wide_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..128, 0, 1..128, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..128, 0, 1..128, ..] => Some(UTF_16BE),
        _ => None,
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
            little,
            big,
        ] {
            let source = Source::decode("a", Origin::BuiltIn, &bytes).unwrap();
            assert_eq!(source.text(), "unit = \"m/s²\"\n");
        }
    }

    #[test]
    fn binary_data_is_refused() {
        let error = Source::decode("a", Origin::BuiltIn, b"\x7fELF\x02\x00\x00").unwrap_err();
        assert!(error.to_string().starts_with("a:1:6: this is not a text"));
    }
}
