//! What people type, or paste, that looks right and is not.

use super::Error;

/// The remedy for a number such as `0,5`.
pub(super) const DECIMAL_POINT: &str = "write a number with a decimal point, and no comma";

/// Adds the remedy for a likely slip in a line of TOML or an expression that could not be read.
pub(super) fn with_remedy(error: Error, text: &str) -> Error {
    remedy(text).into_iter().fold(error, Error::with_help)
}

fn remedy(text: &str) -> Option<&'static str> {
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

/// Within brackets, a comma between digits may part two numbers.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    let mut triples = text.as_bytes().windows(3);
    !text.contains(['[', '('])
        && triples.any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']))
}
