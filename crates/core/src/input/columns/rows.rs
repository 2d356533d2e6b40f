//! Splitting a text into rows of cells.

use std::{ops::Range, sync::Arc};

use super::number::is_number;
use crate::input::{Error, Place, Result, Source};

/// How many rows are enough to tell what a file is like.
pub(super) const SAMPLE_ROWS: usize = 200;
pub(super) const MAX_CELLS: usize = 20_000_000;
const MAX_ROWS: usize = 4_000_000;
const MAX_COLUMNS: usize = 20_000;
/// In the order that settles a tie. A space stands for any run of blanks.
const SEPARATORS: [u8; 5] = *b";\t,| ";

/// Why a text cannot be split.
enum Flaw {
    OpenQuote,
    Cells,
    Rows,
    Columns,
}

pub(super) fn too_many_cells(place: &Place) -> Error {
    Error::at(place, format!("a table has at most {MAX_CELLS} cells"))
}

/// The cells of every row that is not empty.
#[derive(Debug)]
pub(super) struct Rows {
    separator: u8,
    cells: Vec<Range<usize>>,
    rows: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    text: &'a str,
    cells: &'a [Range<usize>],
}

impl Rows {
    pub fn split(source: &Arc<Source>) -> Result<Self> {
        let text = source.text();
        // Excel takes the separator from a first line such as `sep=;`.
        let (start, separator) = match text.as_bytes() {
            [b's', b'e', b'p', b'=', separator @ ..128, b'\n', ..] if *separator != b'"' => {
                (6, *separator)
            }
            _ => (0, guess_separator(text)),
        };
        Self::scan(text, start, separator).map_err(|(flaw, at)| {
            let place = source.place(at..at + 1);
            let at_most =
                |most, what| Error::at(&place, format!("a table has at most {most} {what}"));
            match flaw {
                Flaw::OpenQuote => Error::at(&place, "this quote is never closed"),
                Flaw::Cells => too_many_cells(&place),
                Flaw::Rows => at_most(MAX_ROWS, "rows"),
                Flaw::Columns => at_most(MAX_COLUMNS, "columns"),
            }
        })
    }

    /// Fails with the offset of the flaw.
    fn scan(text: &str, mut at: usize, separator: u8) -> std::result::Result<Self, (Flaw, usize)> {
        let (bytes, mut cells, mut rows) =
            (text.as_bytes(), Vec::<Range<usize>>::new(), Vec::new());
        let is_blank = |byte: u8| byte == b' ' || (byte == b'\t' && separator != b'\t');
        let ends_cell =
            |byte: u8| byte == b'\n' || byte == separator || (separator == b' ' && byte == b'\t');
        let seek = |from: usize, is_it: &dyn Fn(u8) -> bool| {
            (from..bytes.len())
                .find(|&k| is_it(bytes[k]))
                .unwrap_or(bytes.len())
        };
        while at < bytes.len() {
            let (first, line) = (cells.len(), at);
            loop {
                let start = seek(at, &|byte| !is_blank(byte));
                if cells.len() - first == MAX_COLUMNS {
                    return Err((Flaw::Columns, start));
                } else if cells.len() == MAX_CELLS {
                    return Err((Flaw::Cells, start));
                }
                let mut cell = start..seek(start, &ends_cell);
                at = cell.end;
                if bytes.get(start) == Some(&b'"') {
                    let close = closing_quote(bytes, start).ok_or((Flaw::OpenQuote, start))?;
                    at = seek(close, &ends_cell);
                    let is_whole = text[close + 1..at].trim().is_empty();
                    cell = if is_whole {
                        start + 1..close
                    } else {
                        start..at
                    };
                }
                let start = cell.end - text[cell.clone()].trim_start().len();
                let cell = start..start + text[cell].trim().len();
                // In a comment, what is in round brackets is more likely an aside.
                let is_remark = bytes[line] == b'#' && bytes.get(start) == Some(&b'(');
                match cells[first..].last_mut() {
                    Some(name)
                        if separator == b' ' && !is_remark && is_unit_of(text, name, &cell) =>
                    {
                        name.end = cell.end;
                    }
                    _ => cells.push(cell),
                }
                at += 1;
                if bytes.get(at - 1).is_none_or(|&byte| byte == b'\n') {
                    break;
                }
            }
            // Between blanks, a comment's sign would be a cell of its own.
            if separator == b' ' && cells.len() > first + 1 && &text[cells[first].clone()] == "#" {
                cells[first].start = cells.remove(first).start;
            }
            if cells[first..].iter().all(Range::is_empty) {
                cells.truncate(first);
            } else if rows.len() == MAX_ROWS {
                return Err((Flaw::Rows, cells[first].start));
            } else {
                rows.push(first..cells.len());
            }
        }
        Ok(Self {
            separator,
            cells,
            rows,
        })
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    pub fn get<'a>(&'a self, row: usize, text: &'a str) -> Row<'a> {
        Row {
            text,
            cells: &self.cells[self.rows[row].clone()],
        }
    }

    pub fn iter<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Row<'a>> {
        (0..self.rows.len()).map(move |row| self.get(row, text))
    }
}

/// Between blanks, the unit of `z [mm]` would be a cell of its own.
fn is_unit_of(text: &str, name: &Range<usize>, cell: &Range<usize>) -> bool {
    let is_in_brackets = |text: &str| text.ends_with([']', ')']);
    let (gap, name, cell) = (
        name.end..cell.start,
        &text[name.clone()],
        &text[cell.clone()],
    );
    cell.starts_with(['[', '('])
        && is_in_brackets(cell)
        && name.contains(char::is_alphabetic)
        && !(is_in_brackets(name) || is_number(name) || text[gap].contains('"'))
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += bytes.get(at..)?.iter().position(|&byte| byte == b'"')?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The separator that splits the last rows into the purest numbers.
fn guess_separator(text: &str) -> u8 {
    let text = text.trim_end_matches(|c: char| c.is_whitespace() || c == ',' || c == ';');
    let start = text
        .rmatch_indices('\n')
        .nth(SAMPLE_ROWS)
        .map_or(0, |found| found.0);
    let numeric_share = |separator: u8| {
        let rows = Rows::scan(text, start, separator).ok()?;
        let (mut numbers, mut cells) = (0, 0);
        for row in rows.iter(text).filter(|row| !row.is_comment()) {
            // A row that this separator leaves whole is no evidence for it.
            numbers += if row.len() > 1 { row.numbers() } else { 0 };
            if row
                .cells()
                .any(|cell| cell.contains(|c: char| c.is_ascii_digit()))
            {
                cells += row.cells().filter(|cell| !cell.is_empty()).count();
            }
        }
        Some(numbers as f64 / cells.max(1) as f64)
    };
    let scored = SEPARATORS.map(|separator| (separator, numeric_share(separator).unwrap_or(0.0)));
    let best = |best: (u8, f64), next: (u8, f64)| if next.1 > best.1 { next } else { best };
    scored.into_iter().fold((b',', 0.0), best).0
}

impl<'a> Row<'a> {
    /// How many cells it has, empty or not.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// How many cells it has, up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }

    /// Where a cell is. One that the row lacks is empty, at the row's end.
    pub fn range(&self, column: usize) -> Range<usize> {
        let end = self.cells.last().map_or(0, |last| last.end);
        self.cells.get(column).cloned().unwrap_or(end..end)
    }

    pub fn cell(&self, column: usize) -> &'a str {
        &self.text[self.range(column)]
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |column| self.cell(column))
    }

    /// How many of its cells are numbers.
    pub fn numbers(&self) -> usize {
        self.cells().filter(|cell| is_number(cell)).count()
    }

    /// A spreadsheet's errors, such as `#DIV/0!`, are not comments.
    pub fn is_comment(&self) -> bool {
        const ERRORS: [&str; 7] = [
            "#N/A", "#DIV/0!", "#REF!", "#NUM!", "#NULL!", "#NAME?", "#VALUE!",
        ];
        self.cell(0).starts_with('#') && !ERRORS.contains(&self.cell(0))
    }
}
