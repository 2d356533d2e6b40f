//! Keeping a file's text from acting on a terminal.

use std::borrow::Cow;

/// Whether a character moves the cursor, starts an escape code or reverses the line.
fn acts(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => c.is_control(),
    }
}

/// The same JSON, with an escape for each character that would act.
pub fn printable_json(json: &str) -> String {
    let mut result = String::with_capacity(json.len());
    for c in json.chars() {
        match acts(c) {
            true => result += &format!("\\u{:04x}", u32::from(c)),
            false => result.push(c),
        }
    }
    result
}

/// `text` with a mark in place of each character that would act. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(acts) {
        text.replace(acts, "\u{fffd}").into()
    } else {
        text.into()
    }
}
