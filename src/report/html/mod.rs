//! Self-contained HTML pages of text, tables and charts. All text that goes in stays text.

mod axis;
mod chart;

use std::fmt::{self, Display};

pub(crate) use chart::{Chart, SeriesStyle};

/// Displays text so that HTML and XML read it as text.
#[derive(Clone, Copy, Debug)]
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => xml_char(c).fmt(f),
        })
    }
}

/// `c`, or the replacement character if XML cannot hold it.
pub(super) fn xml_char(c: char) -> char {
    match c {
        '\n' | '\t' => c,
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// A page that loads nothing from anywhere.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    title: String,
    body: String,
}

impl Page {
    /// A page with only its title.
    pub(crate) fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            body: String::new(),
        }
    }

    /// Begins a section.
    pub(crate) fn heading(&mut self, text: &str) {
        self.body += &format!("<h2>{}</h2>\n", Escaped(text));
    }

    /// Adds a paragraph.
    pub(crate) fn paragraph(&mut self, text: &str) {
        self.body += &format!("<p>{}</p>\n", Escaped(text));
    }

    /// Adds a paragraph that must not be missed.
    pub(crate) fn warning(&mut self, text: &str) {
        self.body += &format!("<p class=\"warning\">{}</p>\n", Escaped(text));
    }

    /// Adds a table. Its first column is aligned left, and the others right.
    pub(crate) fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let row = |tag: &str, cells: [&str; N]| {
            let cells = cells.map(|cell| format!("<{tag}>{}</{tag}>", Escaped(cell)));
            format!("<tr>{}</tr>\n", cells.concat())
        };
        let rows = rows
            .into_iter()
            .map(|cells| row("td", cells.each_ref().map(String::as_str)));
        self.body += &format!(
            "<table>\n{}{}</table>\n",
            row("th", headings),
            rows.collect::<String>()
        );
    }

    /// Adds a chart.
    pub(crate) fn chart(&mut self, chart: &Chart) {
        self.body += &format!("{chart}\n");
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (title, style) = (Escaped(&self.title), include_str!("style.css"));
        write!(
            f,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n\
             <h1>{title}</h1>\n{}</body>\n</html>\n",
            self.body
        )
    }
}
