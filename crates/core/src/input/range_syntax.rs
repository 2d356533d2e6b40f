//! Telling whether a formula has a range, such as `for i = 1 to n`.

use super::Place;

pub(super) const REDUCTIONS: [&str; 4] = ["sum", "mean", "min", "max"];

/// What a message quotes for the formula `text`: if it came from a range, what stands at `place`.
pub fn as_written<'a>(text: &'a str, place: &'a Place) -> &'a str {
    match place.text().trim_matches(['"', '\'']).trim() {
        written if has_range(written) => written,
        _ => text,
    }
}

/// A signal can be called `for`, and a check's title can hold that word.
pub(super) fn has_range(text: &str) -> bool {
    if !text.contains("for") {
        return false;
    }
    let mut tokens = tokens(text);
    tokens.retain(|token| !is_blank(token));
    let is_range = |three: &[&str]| three[0] == "for" && matches!(three[2], "=" | "in" | "from");
    let is_call = |two: &[&str]| REDUCTIONS.contains(&two[0]) && two[1] == "(";
    tokens.windows(3).any(is_range) && (text.contains('{') || tokens.windows(2).any(is_call))
}

/// Words, which may hold `{expressions}`, and single other characters. They add up to `text`.
pub(super) fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let mut in_braces = false;
        let end = rest.find(|c: char| {
            let is_inside = in_braces || c == '{';
            in_braces = is_inside && c != '}';
            !(is_inside || c.is_alphanumeric() || c == '_' || c == '.')
        });
        let (token, after) = rest.split_at(end.unwrap_or(rest.len()).max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

pub(super) fn is_blank(token: &str) -> bool {
    token.trim().is_empty()
}
