//! Turning bytes into text.
//!
//! A byte-order mark decides the encoding. Without one it is the one that the user names, or
//! else `chardetng`'s guess.

use std::{
    borrow::Cow,
    collections::HashSet,
    io::{self, BufRead, BufReader},
    sync::Arc,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::Encoding;
use encoding_rs::{UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Error, Node, Origin, Result, Scope, Source};

/// The encoding that a label such as `gbk` names.
pub fn from_label(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let help = "common ones are utf-8, utf-16le, windows-1252, gbk, big5, shift_jis and euc-kr";
        Error::new(format!("unknown encoding `{label}`")).with_help(help)
    })
}

/// The encoding that the value of a key names.
pub fn from_node(label: &Node, scope: &Scope) -> Result<&'static Encoding> {
    from_label(&label.text(scope)?).map_err(|error| error.or_at(&label.place))
}

/// The text of a whole file, its encoding, and whether any bytes were invalid in that.
pub fn decode<'a>(
    bytes: &'a [u8],
    named: Option<&'static Encoding>,
) -> (Cow<'a, str>, &'static Encoding, bool) {
    named.unwrap_or_else(|| guess(bytes, true)).decode(bytes)
}

/// A stream as UTF-8. The guess is from its first buffer, so that a live stream is not held up.
pub fn decode_stream(
    mut input: impl BufRead,
    named: Option<&'static Encoding>,
) -> io::Result<impl BufRead> {
    let start = input.fill_buf()?;
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(named.unwrap_or_else(|| guess(start, false))))
        .bom_override(true)
        .build(input);
    Ok(BufReader::new(decoder))
}

fn guess(bytes: &[u8], is_whole: bool) -> &'static Encoding {
    // A stream's first buffer can end inside a character.
    if str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none() && !is_whole, |_| true)
    {
        return UTF_8;
    }
    // The detector takes `µs,µm` for Big5, which would lose the units. So it is shown only the
    // lines with two adjacent bytes beyond ASCII, as a word of another script has.
    let has_word = |line: &&[u8]| line.windows(2).any(|pair| pair[0] & pair[1] >= 0x80);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    for line in bytes
        .split_inclusive(|&byte| byte == b'\n')
        .filter(has_word)
    {
        detector.feed(line, false);
    }
    // The hint of a western domain makes Windows-1252 the answer where nothing speaks against it.
    detector.guess(Some(b"de"), Utf8Detection::Deny)
}

impl Source {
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
        let (text, encoding, is_malformed) = decode(bytes, named);
        // DOS editors end a file with Ctrl-Z, and joined files have a byte-order mark inside.
        let text = text.trim_end_matches('\x1a').replace('\u{feff}', "");
        let mut source = Self::new(name, origin, &text);
        if let Some(source) = Arc::get_mut(&mut source) {
            let is_usual = [UTF_8, WINDOWS_1252].contains(&encoding.output_encoding());
            source.guessed = (named.is_none() && !is_usual).then_some(encoding);
        }
        if let Some(at) = source.text().find('\0') {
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
            let at = source.text().find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("these bytes are no text in {}", encoding.name());
            return Err(Error::at(&source.place(at..at), message));
        }
        Ok(source)
    }

    /// A warning, if the encoding was guessed from too few different characters to be sure.
    pub fn encoding_warning(self: &Arc<Self>) -> Option<Error> {
        const MIN_CHARACTERS: usize = 40;
        let (encoding, first) = (self.guessed?, self.text().find(|c: char| !c.is_ascii())?);
        let characters: HashSet<char> = self.text().chars().filter(|c| !c.is_ascii()).collect();
        let name = encoding.name();
        let message = format!("this is read as {name}, which is a guess from a few characters");
        (characters.len() < MIN_CHARACTERS).then(|| Error::at(&self.place(first..first), message))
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
