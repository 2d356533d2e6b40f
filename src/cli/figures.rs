//! Figures as the commands print them.

use serde::Serialize;

use hardloop_core::input::{Error, Result, printable_json};

/// Indented JSON that ends its last line.
pub(super) fn json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value);
    Ok(printable_json(&text.map_err(|cause| Error::new(cause.to_string()))?) + "\n")
}

/// The first `labels` columns are set to the left, and the others to the right. A row can be short.
pub(super) fn table(rows: &[Vec<String>], labels: usize) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(width)
        .collect();
    let pad = |(column, cell): (usize, &String)| match widths[column] {
        width if column < labels => format!("{cell:width$}  "),
        width => format!("{cell:>width$}  "),
    };
    let line = |row: &Vec<String>| {
        let cells = String::from_iter(row.iter().enumerate().map(pad));
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
