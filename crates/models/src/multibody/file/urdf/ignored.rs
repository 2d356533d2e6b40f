//! Removes the parts of a URDF file that do not affect the robot's motion.
//!
//! ROS reads URDF with a parser that takes much that is not XML, such as a prefix that nothing
//! declares, and real files rely on that. So these parts are blanked before ours sees them.

use std::{ops::Range, sync::Arc};

use super::xml::significant_children;
use hardloop_core::input::{Error, Result, Source};

/// How each kind of markup that is not a tag begins and ends.
const NOT_TAGS: [(&str, &str); 4] = [
    ("<!--", "-->"),
    ("<![CDATA[", "]]>"),
    ("<?", "?>"),
    ("<!", ">"),
];

#[derive(Clone, Copy, PartialEq)]
enum MarkupKind {
    Start,
    End,
    Empty,
    Comment,
}

struct Markup<'a> {
    kind: MarkupKind,
    name: &'a str,
    range: Range<usize>,
}

/// The first tag or comment from `at` on.
fn next_markup(text: &str, mut at: usize) -> Option<Markup<'_>> {
    loop {
        at += text[at..].find('<')?;
        let (start, rest) = (at, &text[at..]);
        if let Some((open, close)) = NOT_TAGS.iter().find(|(open, _)| rest.starts_with(open)) {
            at += open.len() + rest[open.len()..].find(close)? + close.len();
            if *open == "<!--" {
                return Some(Markup {
                    kind: MarkupKind::Comment,
                    name: "",
                    range: start..at,
                });
            }
            continue;
        }
        let named = rest.strip_prefix("</").unwrap_or(&rest[1..]);
        let name = &named[..named.find(|c: char| c.is_whitespace() || "/><".contains(c))?];
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            at += 1;
            continue;
        }
        let tag = &rest[..=tag_end(rest)?];
        let kind = match (tag.starts_with("</"), tag.ends_with("/>")) {
            (true, _) => MarkupKind::End,
            (_, true) => MarkupKind::Empty,
            _ => MarkupKind::Start,
        };
        return Some(Markup {
            kind,
            name,
            range: start..start + tag.len(),
        });
    }
}

/// Where the first `>` is that is not in an attribute's value.
fn tag_end(tag: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at += tag[at..].find(['>', '='])?;
        if tag[at..].starts_with('>') {
            return Some(at);
        }
        let value = tag[at + 1..].trim_start();
        at = tag.len() - value.len();
        if let Some(quote) = value.chars().next().filter(|c| ['"', '\''].contains(c)) {
            at += 2 + value[1..].find(quote)?;
        }
    }
}

/// Where the element that `tag` begins ends. Only tags of its own name have to pair up.
fn element_end(text: &str, tag: &Markup) -> Option<usize> {
    let (mut depth, mut at) = (usize::from(tag.kind == MarkupKind::Start), tag.range.end);
    while depth > 0 {
        let inner = next_markup(text, at)?;
        match inner.kind {
            MarkupKind::Start if inner.name == tag.name => depth += 1,
            MarkupKind::End if inner.name == tag.name => depth -= 1,
            _ => {}
        }
        at = inner.range.end;
    }
    Some(at)
}

/// The file's text, with every place kept, without its comments and its ignored elements. Of one
/// whose name could be a misspelling, an empty tag is left.
pub(super) fn without_ignored(source: &Arc<Source>) -> Result<String> {
    let text = source.text();
    let mut kept = text.as_bytes().to_vec();
    let mut blank = |range: Range<usize>| {
        let bytes = kept[range].iter_mut();
        bytes
            .filter(|byte| **byte != b'\n')
            .for_each(|byte| *byte = b' ');
    };
    let (mut open, mut at, mut emptied) = (Vec::new(), 0, Vec::new());
    while let Some(tag) = next_markup(text, at) {
        at = tag.range.end;
        let is_ignored = |parent: &&str| !significant_children(parent).contains(&tag.name);
        match tag.kind {
            MarkupKind::Comment => blank(tag.range),
            MarkupKind::End => _ = open.pop(),
            _ if tag.name.starts_with("xacro:") => return Err(unexpanded(source, tag.range)),
            _ if open.last().is_some_and(is_ignored) => {
                // The parser says where an element is left open.
                let Some(end) = element_end(text, &tag) else {
                    break;
                };
                let after_name = tag.range.start + 1 + tag.name.len();
                if tag
                    .name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_')
                {
                    blank(after_name..end);
                    emptied.push(after_name);
                } else {
                    blank(tag.range.start..end);
                }
                at = end;
            }
            MarkupKind::Start => open.push(tag.name),
            MarkupKind::Empty => {}
        }
    }
    for after_name in emptied {
        kept[after_name..after_name + 2].copy_from_slice(b"/>");
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

fn unexpanded(source: &Arc<Source>, tag: Range<usize>) -> Error {
    Error::at(&source.place(tag), "this is a xacro file")
        .with_help("expand it first: `xacro FILE > robot.urdf`")
}
