//! Hints for common typing and pasting mistakes.

use super::Error;

/// The hint for a number such as `0,5`.
pub(super) const DECIMAL_POINT: &str = "write a number with a decimal point, and no comma";

/// Adds the hint for a likely typo in a line of TOML or an expression that could not be read.
pub(super) fn with_hint(error: Error, text: &str) -> Error {
    hint(text).into_iter().fold(error, Error::with_help)
}

fn hint(text: &str) -> Option<&'static str> {
    let is_odd_space = |c: char| !c.is_ascii() && c.is_whitespace() || c == '\u{200b}';
    if text.contains(is_odd_space) {
        Some("this has a space that is no plain one, as pasted text often does; type it again")
    } else if text.contains(['“', '”', '„', '‘', '’']) {
        Some("use straight quotes, \" or '")
    } else if text.contains(['−', '–']) {
        Some("use `-` for a minus")
    } else if text.contains('\\') {
        Some("write a path with `/`, or put it in single quotes")
    } else if has_decimal_comma(text) {
        Some(DECIMAL_POINT)
    } else {
        None
    }
}

/// Within brackets, a comma between digits may separate two numbers.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    let mut triples = text.as_bytes().windows(3);
    !text.contains(['[', '('])
        && triples.any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']))
}
