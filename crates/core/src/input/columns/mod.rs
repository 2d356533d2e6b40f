//! Columns of numbers, as spreadsheets and loggers save them.
//!
//! Cells may be split by commas, semicolons, tabs or spaces, and quoted. Numbers may have a
//! decimal comma and grouped thousands. A title, empty rows and `#` comments are skipped.
//! A unit may follow a column's name in brackets, or stand in a row below it.
//!
//! ```
//! use hardloop_core::input::{Columns, Source};
//!
//! let file = Source::inline("road.csv", "Survey;\n\nx [m];Height (mm)\n0;0\n0,5;12,5\n");
//! let table = Columns::parse(&file)?;
//! assert_eq!(table.increasing(table.require("x")?, "m")?, [0.0, 0.5]);
//! assert_eq!(table.numbers(table.require("height")?, "m")?, [0.0, 0.0125]);
//! # Ok::<(), hardloop_core::input::Error>(())
//! ```

mod header;
mod number;
mod rows;

use std::sync::Arc;

use self::{
    header::{
        find_header, first_data_row, heading, is_unit_of, time_rank, title_end, unit_in_name,
    },
    number::{DecimalMark, Parsed},
    rows::{Row, Rows},
};
use super::{Error, Loader, Node, Place, Result, Scope, Source};
use crate::{
    expr::compound_conversion,
    signal::unit::{Conversion, conversion},
};

/// What programs write where they have no value.
const MISSING_VALUES: [&str; 7] = ["", "-", "nan", "na", "n/a", "#n/a", "null"];

/// The header of a column.
#[derive(Clone, Debug)]
pub struct Heading {
    /// The name without its unit. In a file with no header, the column's number, from 1.
    pub name: String,
    /// The unit, or nothing.
    pub unit: String,
    /// Where it is written.
    pub place: Place,
}

impl Heading {
    /// The unit in `name [unit]` or `name (unit)`, or nothing.
    pub fn unit_of(text: &str) -> &str {
        header::split_unit(text.trim()).1
    }
}

/// A table of at least one row. A column is parsed only when it is read, so others may hold text.
#[derive(Debug)]
pub struct Columns {
    source: Arc<Source>,
    headings: Vec<Heading>,
    has_header: bool,
    cells: Rows,
    /// The rows of `cells` that hold data.
    data: Vec<usize>,
    decimal: Option<DecimalMark>,
    /// Why cells may be under the wrong headings.
    misalignment: Option<Error>,
}

impl Columns {
    /// Reads the file that `name` names, in the `encoding` that a key beside it may name.
    pub fn read(
        name: &Node,
        encoding: Option<&Node>,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Self> {
        let source = loader.read_named(name, encoding, scope)?;
        if let Some(warning) = source.encoding_warning() {
            loader.warn(warning.with_help("name it with `encoding`, such as gbk"));
        }
        let table = Self::split(&source)?;
        // Release 0.1 accepted misaligned columns.
        if loader.emulates_v0_1() {
            Ok(table)
        } else {
            table.require_aligned()
        }
    }

    /// Finds the header and the rows.
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        Self::split(source)?.require_aligned()
    }

    fn require_aligned(self) -> Result<Self> {
        self.misalignment.clone().map_or(Ok(self), Err)
    }

    fn split(source: &Arc<Source>) -> Result<Self> {
        let cells = Rows::split(source)?;
        let rows: Vec<Row> = cells.iter().collect();
        let Some(first) = first_data_row(&rows) else {
            let message = "this file has no row of numbers";
            return Err(Error::at(&source.place(0..0), message));
        };
        let header = find_header(&rows[..first], rows[first].width());
        let below = header.map_or(0, |(names, units)| names.max(units.unwrap_or(0)) + 1);
        let start = if header.is_some() {
            below
        } else {
            title_end(&rows[..first])
        };
        let data: Vec<usize> = (start..rows.len())
            .filter(|&k| !rows[k].is_comment())
            .collect();
        let widths = || data.iter().map(|&k| rows[k].width());
        let widest = widths().max().unwrap_or(0);
        let headings: Vec<Heading> = match header {
            // A separator at the end of each line makes no column.
            Some((names, units)) => (0..rows[names].len().min(rows[names].width().max(widest)))
                .map(|k| heading(source, rows[names], units.map(|row| rows[row]), k))
                .collect(),
            None => (0..widest)
                .map(|k| Heading {
                    name: (k + 1).to_string(),
                    unit: String::new(),
                    place: source.place(rows[first].range(k)),
                })
                .collect(),
        };
        if let Some(long) = widths().position(|width| width > headings.len()) {
            let (row, named) = (rows[data[long]], headings.len());
            let message = format!("this row has {} cells, and the header {named}", row.width());
            return Err(Error::at(&source.place(row.range(named)), message)
                .with_help("numbers with a decimal comma need `;` between the cells"));
        }
        let body = || data.iter().map(|&k| rows[k]);
        let misalignment = header
            .and_then(|(names, _)| {
                check_header_width(source, rows[names], body(), cells.separator())
            })
            .or_else(|| (cells.separator() == b' ').then(|| check_row_widths(source, body()))?);
        // Short rows are read as if they were whole.
        if let Some(&row) = data.get(rows::MAX_CELLS / headings.len().max(1)) {
            return Err(rows::too_many_cells(&source.place(rows[row].range(0))));
        }
        let decimal = DecimalMark::of(
            data.iter().flat_map(|&k| rows[k].cells()),
            cells.separator(),
        );
        Ok(Self {
            source: Arc::clone(source),
            has_header: header.is_some(),
            headings,
            cells,
            data,
            decimal,
            misalignment,
        })
    }

    /// Each column's name and unit.
    pub fn headings(&self) -> &[Heading] {
        &self.headings
    }

    /// Whether the file names its columns.
    pub fn has_header(&self) -> bool {
        self.has_header
    }

    /// How many rows of data there are.
    pub fn rows(&self) -> usize {
        self.data.len()
    }

    /// The column of this name, in any case unless one matches exactly. Two are an error.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let is_exact = self.headings.iter().any(|heading| heading.name == name);
        let mut found = (0..self.headings.len()).filter(|&k| {
            let known = &self.headings[k].name;
            known == name || (!is_exact && known.to_lowercase() == name.to_lowercase())
        });
        match (found.next(), found.next()) {
            (_, Some(second)) => Err(Error::at(
                &self.headings[second].place,
                format!("there are two columns named `{name}`"),
            )),
            (first, None) => Ok(first),
        }
    }

    /// The column of this name, which must be there.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| {
            let error = Error::at(
                &self.headings[0].place,
                format!("there is no column `{name}`"),
            );
            if !self.has_header {
                return error.with_help("put a row of names above the numbers");
            }
            let names = self.headings.iter().map(|heading| &heading.name);
            error.suggesting(name, names.filter(|name| !name.is_empty()))
        })
    }

    /// The column of numbers that has a name of the time, with or without a unit. Failing that it
    /// is the first, if that has a unit of time or no name.
    pub fn time(&self, loader: &Loader) -> Result<usize> {
        let is_in_time = |column| self.unit_of(column, "s").map(|unit| is_unit_of(unit, "s"));
        let has_time_unit = is_in_time(0) == Some(true);
        let rank = |column: usize| {
            let name = &*self.headings[column].name;
            let stem = unit_in_name(name, "s").map_or(name, |(stem, _)| stem);
            // The rarer names mean other things too: `Tempo` is a speed in German.
            let may_be_time = !has_time_unit && is_in_time(column) != Some(false);
            let is_known = |&rank: &usize| rank < 2 || may_be_time && !loader.emulates_v0_1();
            let rank = time_rank(stem).filter(|rank| is_known(rank) && self.has_values(column))?;
            Some((rank > 1, stem != name, rank, column))
        };
        if let Some((.., column)) = (0..self.headings.len()).filter_map(rank).min() {
            return Ok(column);
        }
        let Heading { name, place, .. } = &self.headings[0];
        // Release 0.1 always took the first.
        if has_time_unit || !self.has_header || name == "T" || loader.emulates_v0_1() {
            return Ok(0);
        }
        Err(Error::at(place, "no column is called `t` or `time`").with_help(format!(
            "name it in the rig, as with `time = \"{name}\"`; it is in seconds, unless its heading has a unit, as in `time [ms]`"
        )))
    }

    /// Where a cell is written.
    pub fn place(&self, row: usize, column: usize) -> Place {
        self.source.place(self.row(row).range(column))
    }

    /// A column in `unit`, with `None` for each gap. If `unit` or the column's own is empty,
    /// nothing is converted.
    pub fn numbers_with_gaps(&self, column: usize, unit: &str) -> Result<Vec<Option<f64>>> {
        let convert = self.conversion(column, unit)?;
        (0..self.rows())
            .map(|row| self.cell(row, column, convert))
            .collect()
    }

    /// A cell as it is written, without its quotes.
    pub fn text(&self, row: usize, column: usize) -> &str {
        self.row(row).cell(column)
    }

    /// Whether a cell holds a number.
    pub fn is_number(&self, row: usize, column: usize) -> bool {
        number::is_number(self.text(row, column))
    }

    /// The number in a cell, not converted.
    pub fn number(&self, row: usize, column: usize) -> Result<f64> {
        let cell = self.cell(row, column, Conversion::IDENTITY)?;
        cell.ok_or_else(|| self.not_a_number(row, column))
    }

    fn cell(&self, row: usize, column: usize, convert: Conversion) -> Result<Option<f64>> {
        let text = self.text(row, column);
        match number::parse(text, self.decimal) {
            Parsed::Number(value) => Ok(Some(convert.apply(value))),
            Parsed::Ambiguous(point, comma) => Err(Error::at(
                &self.place(row, column),
                format!("`{text}` could be {point} or {comma}, and the rest of the file does not tell"),
            )
            .with_help("save it with one decimal mark, and with thousands not grouped; or write a fourth decimal")),
            Parsed::Other if MISSING_VALUES.iter().any(|gap| gap.eq_ignore_ascii_case(text)) => Ok(None),
            Parsed::Other => parse_boolean(text).map(Some).ok_or_else(|| self.not_a_number(row, column)),
        }
    }

    /// Whether any cell of a column is a number, or true or false.
    pub fn has_values(&self, column: usize) -> bool {
        (0..self.rows()).any(|row| {
            let text = self.row(row).cell(column);
            number::is_number(text) || parse_boolean(text).is_some()
        })
    }

    /// A column that has no gaps, in `unit`.
    pub fn numbers(&self, column: usize, unit: &str) -> Result<Vec<f64>> {
        let cells = self
            .numbers_with_gaps(column, unit)?
            .into_iter()
            .enumerate();
        cells
            .map(|(row, cell)| cell.ok_or_else(|| self.not_a_number(row, column)))
            .collect()
    }

    /// A column in which each number is above the one before, in `unit`.
    pub fn increasing(&self, column: usize, unit: &str) -> Result<Vec<f64>> {
        let numbers = self.numbers(column, unit)?;
        let Some(row) = numbers.windows(2).position(|pair| pair[1] <= pair[0]) else {
            return Ok(numbers);
        };
        let [before, this] = [row, row + 1].map(|row| self.row(row).cell(column));
        let name = &self.headings[column].name;
        let message = format!("the column `{name}` must rise, but {this} follows {before}");
        Err(Error::at(&self.place(row + 1, column), message))
    }

    fn row(&self, row: usize) -> Row<'_> {
        self.cells.get(self.data[row])
    }

    /// A column's own unit, or else one of the kind of `wanted` that ends its name.
    fn unit_of(&self, column: usize, wanted: &str) -> Option<&str> {
        match &self.headings[column] {
            Heading { name, unit, .. } if unit.is_empty() => Some(unit_in_name(name, wanted)?.1),
            Heading { unit, .. } => Some(unit),
        }
    }

    fn conversion(&self, column: usize, wanted: &str) -> Result<Conversion> {
        let Heading { name, place, .. } = &self.headings[column];
        let Some(unit) = self.unit_of(column, wanted) else {
            return Ok(Conversion::IDENTITY);
        };
        // A header in capitals has `MS`, which nobody means as megaseconds.
        let of_time = || conversion(&unit.to_lowercase(), wanted).filter(|_| wanted == "s");
        let compound = || compound_conversion(unit, wanted);
        conversion(unit, wanted)
            .or_else(of_time)
            .or_else(compound)
            .ok_or_else(|| {
                let message = format!("the column `{name}` is in `{unit}`, which is no `{wanted}`");
                Error::at(place, message)
            })
    }

    fn not_a_number(&self, row: usize, column: usize) -> Error {
        let name = &self.headings[column].name;
        let found = match self.row(row).cell(column) {
            "" => "nothing".to_owned(),
            text => format!("`{}`", text.chars().take(40).collect::<String>()),
        };
        let message = format!("expected a number in the column `{name}`, found {found}");
        Error::at(&self.place(row, column), message)
    }
}

/// 0 for `FALSE` and 1 for `TRUE`.
fn parse_boolean(text: &str) -> Option<f64> {
    let mut words = [("false", 0.0), ("true", 1.0)].into_iter();
    words.find_map(|(word, value)| word.eq_ignore_ascii_case(text).then_some(value))
}

/// A name that holds the separator gives each name after it to the wrong column.
fn check_header_width<'a>(
    source: &Arc<Source>,
    names: Row,
    body: impl Iterator<Item = Row<'a>>,
    separator: u8,
) -> Option<Error> {
    // A blank at the end of a row is no empty cell, as a comma there is.
    let reach = |row: Row| {
        if separator == b' ' {
            row.width()
        } else {
            row.len()
        }
    };
    let (named, reached) = (names.width(), body.map(reach).max()?);
    (named > reached).then(|| {
        let message = format!("this header has {named} names, and no row over {reached} cells");
        Error::at(&source.place(names.range(reached)), message).with_help(
            "put a name that holds the separator in double quotes, or remove one that is not used",
        )
    })
}

/// Between blanks no cell can be left empty, so nothing tells which number a short row lacks.
fn check_row_widths<'a>(
    source: &Arc<Source>,
    mut body: impl Iterator<Item = Row<'a>> + Clone,
) -> Option<Error> {
    let last_number = |row: Row| (0..row.len()).rfind(|&k| number::is_number(row.cell(k)));
    let needed = body.clone().filter_map(last_number).max()? + 1;
    let short = body.find(|row| row.width() < needed)?;
    let message = format!(
        "this row has {} of {needed} cells, and blanks do not show which is empty",
        short.width()
    );
    Some(
        Error::at(&source.place(short.range(0)), message)
            .with_help("write `NaN` in an empty cell, or part the cells with commas"),
    )
}

#[cfg(test)]
mod tests;
