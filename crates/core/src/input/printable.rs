//! Escaping the control characters in a file's text before it reaches a terminal.

use std::borrow::Cow;

/// Whether a character moves the cursor, starts an escape code or reverses the line.
fn is_control(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => c.is_control(),
    }
}

/// The same JSON, with an escape for each control character.
pub fn printable_json(json: &str) -> String {
    let mut result = String::with_capacity(json.len());
    for c in json.chars() {
        match is_control(c) {
            true => result += &format!("\\u{:04x}", u32::from(c)),
            false => result.push(c),
        }
    }
    result
}

/// `text` with U+FFFD in place of each control character. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_control) {
        text.replace(is_control, "\u{fffd}").into()
    } else {
        text.into()
    }
}
