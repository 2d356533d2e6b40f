//! XML elements that know their place in the file.

use std::sync::Arc;

use roxmltree::{Document, ParsingOptions};

use crate::input::{Error, Place, Result, Source};

/// Far deeper than any real calculation, and shallow enough for a recursive reader.
const MAX_DEPTH: usize = 200;
const MAX_TAGS: usize = 4_000_000;

/// An XML element.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: roxmltree::Node<'a, 'a>,
    source: &'a Arc<Source>,
}

/// Parses `source` and gives `read` its root, which in this `format` has this `name`. The
/// DOCTYPE's address is never loaded.
pub fn with_root<T>(
    source: &Arc<Source>,
    root: (&str, &str),
    read: impl FnOnce(Element<'_>) -> Result<T>,
) -> Result<T> {
    with_root_in(source, source.text(), root, read)
}

/// The same for `text`, which is that of `source` with some parts blanked.
pub fn with_root_in<T>(
    source: &Arc<Source>,
    text: &str,
    (format, name): (&str, &str),
    read: impl FnOnce(Element<'_>) -> Result<T>,
) -> Result<T> {
    check_limits(source, text)?;
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    // XML allows nothing before the declaration, but editors and pastes leave blank lines there.
    let blanked;
    let text = match text.trim_start().strip_prefix("<?xml").and(text.find("?>")) {
        Some(end) => {
            let blank = |c: char| {
                if c == '\n' {
                    "\n".into()
                } else {
                    " ".repeat(c.len_utf8())
                }
            };
            blanked = text[..end + 2].chars().map(blank).collect::<String>() + &text[end + 2..];
            &blanked
        }
        None => text,
    };
    let document = Document::parse_with_options(text, options).map_err(|cause| {
        let at = match cause {
            roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
                text.len()
            }
            _ => offset_of(text, cause.pos()),
        };
        Error::at(&source.place(at..at), format!("invalid XML: {cause}"))
    })?;
    let node = document.root_element();
    let root = Element { node, source };
    check_depth(root)?;
    match root.name() {
        found if found == name => read(root),
        found => Err(root.error(format!(
            "this is not {format}: expected `{name}`, found `{found}`"
        ))),
    }
}

fn offset_of(text: &str, position: roxmltree::TextPos) -> usize {
    let lines = text.split_inclusive('\n').take(position.row as usize - 1);
    let start: usize = lines.map(str::len).sum();
    let columns = text[start..].chars().take(position.col as usize - 1);
    start + columns.map(char::len_utf8).sum::<usize>()
}

/// Refuses what would make the parser's memory or time grow faster than the text.
fn check_limits(source: &Arc<Source>, text: &str) -> Result<()> {
    let (at, message) = if text.trim().is_empty() {
        (0, "this file is empty".to_owned())
    } else if let Some(at) = text.find("<!ENTITY") {
        let message = "entities cannot be declared; `xmllint --noent --dropdtd` expands them";
        (at, message.to_owned())
    } else if let Some((at, _)) = text.match_indices('<').nth(MAX_TAGS) {
        (at, format!("an XML file has at most {MAX_TAGS} tags"))
    } else {
        return Ok(());
    };
    Err(Error::at(&source.place(at..at), message))
}

fn check_depth(root: Element<'_>) -> Result<()> {
    let mut open = Vec::new();
    for node in root.node.descendants().filter(roxmltree::Node::is_element) {
        while open.last().is_some_and(|&last| Some(last) != node.parent()) {
            open.pop();
        }
        open.push(node);
        if open.len() > MAX_DEPTH {
            let message = format!("elements are nested more than {MAX_DEPTH} deep");
            return Err(Element { node, ..root }.error(message));
        }
    }
    Ok(())
}

impl<'a> Element<'a> {
    /// Its tag, without a namespace.
    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    /// Where its tag is written.
    pub fn place(self) -> Place {
        self.place_of(self.name())
    }

    /// Where `part` is first written in this element.
    pub fn place_of(self, part: &str) -> Place {
        self.source.place(self.node.range()).narrowed_to(part)
    }

    /// An error at its tag.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::at(&self.place(), message)
    }

    /// The error for an element that cannot be evaluated.
    pub fn unsupported(self) -> Error {
        self.error(format!("`{}` is not supported here", self.name()))
    }

    /// Its child elements.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let elements = self.node.children().filter(roxmltree::Node::is_element);
        elements.map(move |node| Self { node, ..self })
    }

    /// The children of this name.
    pub fn all(self, name: &'a str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    /// The elements of this name, at any depth.
    pub fn descendants(self, name: &'a str) -> impl Iterator<Item = Self> {
        let elements = self
            .node
            .descendants()
            .map(move |node| Self { node, ..self });
        elements.filter(move |element| element.name() == name)
    }

    /// The child that has one of these names, if there is one. Two are an error.
    pub fn optional(self, names: &[&str]) -> Result<Option<Self>> {
        let mut found = self
            .children()
            .filter(|child| names.contains(&child.name()));
        match (found.next(), found.next()) {
            (_, Some(second)) => Err(second.error(format!(
                "`{}` can have only one `{}`",
                self.name(),
                names[0]
            ))),
            (first, None) => Ok(first),
        }
    }

    /// The one child that has one of these names.
    pub fn child(self, names: &[&str]) -> Result<Self> {
        let missing = || self.error(format!("`{}` needs a `{}`", self.name(), names[0]));
        self.optional(names)?.ok_or_else(missing)
    }

    /// Refuses any child that is not among the names in `known`, which spaces separate.
    pub fn allow_only(self, known: &str) -> Result<()> {
        let is_known = |child: &Self| known.split(' ').any(|name| name == child.name());
        let unknown = self.children().find(|child| !is_known(child));
        unknown.map_or(Ok(()), |child| Err(child.unsupported()))
    }

    /// The trimmed value of an attribute, if it is given.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.node.attribute(name).map(str::trim)
    }

    /// The names of its attributes.
    pub fn attribute_names(self) -> impl Iterator<Item = &'a str> {
        self.node.attributes().map(|attribute| attribute.name())
    }

    /// The value of an attribute, which must be given.
    pub fn require(self, name: &str) -> Result<&'a str> {
        let missing = || self.error(format!("`{}` needs the attribute `{name}`", self.name()));
        self.attribute(name).ok_or_else(missing)
    }

    /// The number in an attribute, if it is given.
    pub fn number_in(self, name: &str) -> Result<Option<f64>> {
        self.attribute(name)
            .map(|text| self.parse(text))
            .transpose()
    }

    /// Its own text, without comments.
    pub fn text(self) -> String {
        let texts = self.node.children().filter(roxmltree::Node::is_text);
        let texts: Vec<&str> = texts.filter_map(|node| node.text()).collect();
        texts.join(" ").trim().to_owned()
    }

    /// Its text as numbers, which commas or white space separate.
    pub fn numbers(self) -> Result<Vec<f64>> {
        self.allow_only("")?;
        let text = self.text();
        let words = text.split(|c: char| c == ',' || c.is_whitespace());
        let words = words.filter(|word| !word.is_empty());
        words.map(|word| self.parse(word)).collect()
    }

    /// Its text as one number.
    pub fn number(self) -> Result<f64> {
        self.allow_only("")?;
        self.parse(&self.text())
    }

    fn parse(self, word: &str) -> Result<f64> {
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            let message = format!("expected a number, found `{word}`");
            Error::at(&self.place_of(word), message)
        })
    }
}
