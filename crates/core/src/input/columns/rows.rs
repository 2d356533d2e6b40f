//! Splitting a text into rows of cells. `csv-core` finds where each cell ends, and unquotes it.

use std::{iter, ops::Range, sync::Arc};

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
enum SplitError {
    OpenQuote,
    TooManyCells,
    TooManyRows,
    TooManyColumns,
}

pub(super) fn too_many_cells(place: &Place) -> Error {
    Error::at(place, format!("a table has at most {MAX_CELLS} cells"))
}

/// The cells of every row that is not empty.
#[derive(Debug)]
pub(super) struct Rows {
    separator: u8,
    /// The cells without their quotes, each at its offset in the file, so that a range is a place.
    text: String,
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
        Self::scan(text, start, separator).map_err(|(error, at)| {
            let place = source.place(at..at + 1);
            let at_most =
                |limit, what| Error::at(&place, format!("a table has at most {limit} {what}"));
            match error {
                SplitError::OpenQuote => Error::at(&place, "this quote is never closed"),
                SplitError::TooManyCells => too_many_cells(&place),
                SplitError::TooManyRows => at_most(MAX_ROWS, "rows"),
                SplitError::TooManyColumns => at_most(MAX_COLUMNS, "columns"),
            }
        })
    }

    /// Splits `text` from the offset `at`. An error comes with its offset.
    fn scan(
        text: &str,
        mut at: usize,
        separator: u8,
    ) -> std::result::Result<Self, (SplitError, usize)> {
        let input = match separator {
            b'\t' => format!("{text}\n"),
            _ => text.replace('\t', " ") + "\n",
        };
        let skip_spaces = |at: usize| input.len() - input[at..].trim_start_matches(' ').len();
        let mut reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
        let mut buffer = vec![0; input.len()];
        let mut table = Self {
            separator,
            text: String::with_capacity(input.len()),
            cells: Vec::new(),
            rows: Vec::new(),
        };
        let mut first = 0;
        while at < input.len() {
            let start = skip_spaces(at);
            let columns = table.cells.len() - first;
            if columns == 0 && input[start..].starts_with('\n') {
                at = start + 1;
                continue;
            } else if columns == MAX_COLUMNS {
                return Err((SplitError::TooManyColumns, start));
            } else if table.cells.len() == MAX_CELLS {
                return Err((SplitError::TooManyCells, start));
            }
            let (result, read, written) =
                reader.read_field(&input.as_bytes()[start..], &mut buffer);
            let csv_core::ReadFieldResult::Field { record_end } = result else {
                return Err((SplitError::OpenQuote, start));
            };
            at = start + read;
            let raw = input[start..at - 1].trim_end();
            match str::from_utf8(&buffer[..written]) {
                Ok(cell) if raw.starts_with('"') && raw.ends_with('"') => {
                    table.push_cell(first, start + 1, cell, &input);
                }
                // Text after a closing quote stays as written, or `"1"2` would be 12.
                _ => table.push_cell(first, start, raw, &input),
            }
            if record_end {
                table.end_row(first)?;
                first = table.cells.len();
            }
        }
        Ok(table)
    }

    /// Adds a cell that is written at `offset` in `input` to the row whose `first` cell is given.
    fn push_cell(&mut self, first: usize, offset: usize, cell: &str, input: &str) {
        let start = offset + cell.len() - cell.trim_start().len();
        self.text
            .extend(iter::repeat_n(' ', start - self.text.len()));
        self.text.push_str(cell.trim());
        let cell = start..self.text.len();
        let row = &mut self.cells[first..];
        // In a comment, what is in round brackets is more likely a remark than a unit.
        let starts_with = |cell: &Range<usize>, sign| self.text[cell.clone()].starts_with(sign);
        let is_remark =
            starts_with(&cell, '(') && row.first().is_some_and(|it| starts_with(it, '#'));
        match row.last_mut() {
            Some(name)
                if self.separator == b' '
                    && !is_remark
                    && is_name_and_unit(&self.text[name.clone()], &self.text[cell.clone()])
                    && !input.as_bytes()[name.end..start].contains(&b'"') =>
            {
                name.end = cell.end;
            }
            _ => self.cells.push(cell),
        }
    }

    /// Makes a row of the cells from `first` on, unless all are empty.
    fn end_row(&mut self, first: usize) -> std::result::Result<(), (SplitError, usize)> {
        let cells = &mut self.cells;
        // Between blanks, a comment's sign would be a cell of its own.
        if self.separator == b' '
            && cells.len() > first + 1
            && &self.text[cells[first].clone()] == "#"
        {
            cells[first].start = cells.remove(first).start;
        }
        if cells[first..].iter().all(Range::is_empty) {
            cells.truncate(first);
        } else if self.rows.len() == MAX_ROWS {
            return Err((SplitError::TooManyRows, cells[first].start));
        } else {
            self.rows.push(first..cells.len());
        }
        Ok(())
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    pub fn get(&self, row: usize) -> Row<'_> {
        Row {
            text: &self.text,
            cells: &self.cells[self.rows[row].clone()],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows.len()).map(|row| self.get(row))
    }
}

/// Between blanks, the unit of `z [mm]` would be a cell of its own.
fn is_name_and_unit(name: &str, unit: &str) -> bool {
    let ends_in_bracket = |text: &str| text.ends_with([']', ')']);
    unit.starts_with(['[', '('])
        && ends_in_bracket(unit)
        && name.contains(char::is_alphabetic)
        && !(ends_in_bracket(name) || is_number(name))
}

/// The separator that splits the last rows into the largest share of numbers.
fn guess_separator(text: &str) -> u8 {
    let text = text.trim_end_matches(|c: char| c.is_whitespace() || c == ',' || c == ';');
    let start = text
        .rmatch_indices('\n')
        .nth(SAMPLE_ROWS)
        .map_or(0, |found| found.0);
    let numeric_share = |separator: u8| {
        let rows = Rows::scan(&text[start..], 0, separator).ok()?;
        let (mut numbers, mut cells) = (0, 0);
        for row in rows.iter().filter(|row| !row.is_comment()) {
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
