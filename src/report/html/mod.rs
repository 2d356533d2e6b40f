//! Self-contained HTML pages of text, tables and charts. All text that goes in stays text.

mod axis;
mod chart;

use std::fmt::{self, Display};

pub use chart::{Chart, Shape};

/// Displays text so that HTML and XML read it as text.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\n' | '\t' => c.fmt(f),
            // XML cannot hold these at all.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.fmt(f),
            _ => c.fmt(f),
        })
    }
}

/// A page that loads nothing from anywhere.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    /// A page with only its title.
    pub fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            body: String::new(),
        }
    }

    /// Begins a section.
    pub fn heading(&mut self, text: &str) {
        self.body += &format!("<h2>{}</h2>\n", Escaped(text));
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) {
        self.body += &format!("<p>{}</p>\n", Escaped(text));
    }

    /// Adds a paragraph that must not be missed.
    pub fn warning(&mut self, text: &str) {
        self.body += &format!("<p class=\"warning\">{}</p>\n", Escaped(text));
    }

    /// Adds a table. Its first column is aligned left, and the others right.
    pub fn table<const N: usize>(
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
    pub fn chart(&mut self, chart: &Chart) {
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
