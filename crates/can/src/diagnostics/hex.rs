//! Bytes as users write them, and as they are shown.

use crate::frame::hex_number;
use hardloop_core::input::{Error, Result};

/// What marks the rest of a line as characters.
const TEXT: &str = "text:";
/// The most bytes that a message for people shows.
const MAX_DISPLAYED_BYTES: usize = 64;

/// Pairs of hexadecimal digits, in groups of any size, or `text:` and characters. `??` is `None`.
pub(super) fn pattern(text: &str) -> Result<Vec<Option<u8>>> {
    let (digits, characters) = text.split_once(TEXT).unwrap_or((text, ""));
    let mut bytes = Vec::new();
    for word in digits.split_whitespace() {
        let group = ["0x", "0X"].iter().find_map(|mark| word.strip_prefix(mark));
        let flawed = || {
            let start: String = word.chars().take(24).collect();
            Error::new(format!("`{start}` is not whole bytes in hexadecimal"))
                .with_help("write two digits a byte, as in `F1 90`, or `text:` and characters")
        };
        let (pairs @ [_, ..], []) = group.unwrap_or(word).as_bytes().as_chunks::<2>() else {
            return Err(flawed());
        };
        for pair in pairs {
            bytes.push(match pair {
                b"??" => None,
                _ => Some(hex_number(pair).ok_or_else(flawed)? as u8),
            });
        }
    }
    bytes.extend(characters.bytes().map(Some));
    Ok(bytes)
}

/// A [`pattern`] in which every byte is given.
pub(super) fn bytes(text: &str) -> Result<Vec<u8>> {
    let bytes: Option<_> = pattern(text)?.into_iter().collect();
    bytes.ok_or_else(|| Error::new("`??` stands for any byte, so it cannot be sent"))
}

/// Every byte, with spaces between.
pub(super) fn format(bytes: &[u8]) -> String {
    let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    pairs.join(" ")
}

/// The bytes as characters, if they are two or more and all printable, but for zeros at the end.
pub(super) fn text(bytes: &[u8]) -> Option<&str> {
    let bytes = &bytes[..=bytes.iter().rposition(|&byte| byte != 0)?];
    let is_text = bytes.len() > 1 && bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
    str::from_utf8(bytes).ok().filter(|_| is_text)
}

/// The bytes for a message: cut short if they are many, and with their text if they are one.
pub(super) fn display(bytes: &[u8]) -> String {
    match (bytes.len(), text(bytes)) {
        (0, _) => "no data".to_owned(),
        (..=MAX_DISPLAYED_BYTES, Some(text)) => format!("{} (\"{text}\")", format(bytes)),
        (..=MAX_DISPLAYED_BYTES, None) => format(bytes),
        (count, _) => format!(
            "{} … ({count} bytes)",
            format(&bytes[..MAX_DISPLAYED_BYTES])
        ),
    }
}
