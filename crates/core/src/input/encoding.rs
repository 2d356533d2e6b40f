//! Turning bytes into text.
//!
//! A byte-order mark decides the encoding. Without one it is the one that the user names, or
//! else `chardetng`'s guess.

use std::{
    borrow::Cow,
    io::{self, BufRead, BufReader},
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Error, Node, Result, Scope};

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
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, is_whole);
    // Without the hint of a western domain, `µs` in Windows-1252 is taken for Big5.
    detector.guess(Some(b"de"), Utf8Detection::Allow)
}
