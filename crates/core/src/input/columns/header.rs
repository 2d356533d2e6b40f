//! Finding the names of the columns, and their units.

use std::sync::Arc;

use super::rows::{self, Row};
use super::{Heading, number};
use crate::input::Source;
use crate::signal::unit::conversion;

/// The first row that is like the body of the table, unlike a note such as `Rate,100`.
pub(super) fn first_data_row(rows: &[Row]) -> Option<usize> {
    let last = rows.iter().rev().filter(|row| !row.is_comment());
    let mut counts: Vec<usize> = last.take(rows::SAMPLE_ROWS).map(Row::numbers).collect();
    counts.retain(|&count| count > 0);
    counts.sort_unstable();
    let usual = *counts.get(counts.len() / 2)?;
    // A title can start with a number too, but then the names come below it.
    let is_names = |row: &Row| !row.is_comment() && row.numbers() == 0 && row.width() >= usual;
    rows.iter().enumerate().position(|(k, row)| {
        let leads = row.width() > 1
            && number::is_number(row.cell(0))
            && !(row.numbers() == 1 && k == 0 && rows.get(1).is_some_and(is_names));
        !row.is_comment() && (leads || row.numbers() >= usual)
    })
}

/// The row of names among the rows `above` the data, and any row of units.
pub(super) fn find_header(above: &[Row], width: usize) -> Option<(usize, Option<usize>)> {
    let is_text = |row: &Row| row.numbers() == 0 && row.width() >= width.min(2);
    let last_of = |end: usize| {
        let plain = above[..end]
            .iter()
            .rposition(|row| is_text(row) && !row.is_comment());
        // NumPy writes its header as a comment.
        plain.or_else(|| {
            above[..end]
                .iter()
                .rposition(|row| is_text(row) && row.width() == width)
        })
    };
    let last = last_of(above.len())?;
    if let Some(names) = last_of(last)
        && above[names].width() >= width
        && are_units(above[last], above[names])
    {
        return Some((names, Some(last)));
    }
    // Units also come as a comment below the names, or in the row above them.
    let names = above[last];
    let below = (last + 1..above.len()).find(|&k| {
        let units = above[k];
        let any_known = (0..names.len()).any(|column| is_known_unit(unit_in(units, names, column)));
        units.is_comment() && any_known && are_units(units, names)
    });
    let before = last.checked_sub(1).filter(|&k| {
        above[k].width() == names.width()
            && above[k].numbers() == 0
            && has_time_unit(above[k], names)
    });
    Some((last, below.or(before)))
}

/// The cell of `units` that belongs to a column, without a comment's sign or a label.
fn unit_in<'a>(units: Row<'a>, names: Row, column: usize) -> &'a str {
    let is_label_apart = units.cell(0).ends_with(':') && units.width() > names.width();
    let cell = units.cell(column + usize::from(is_label_apart));
    let cell = if column == 0 {
        cell.rsplit(['#', ':']).next()
    } else {
        None
    }
    .unwrap_or(cell);
    cell.trim_matches(['[', ']', '(', ')', ' '])
}

fn are_units(units: Row, names: Row) -> bool {
    let is_unit = |column| {
        let unit = unit_in(units, names, column);
        matches!(unit, "" | "-")
            || split_unit(units.cell(column).trim_start_matches('#'))
                .0
                .is_empty()
            || is_known_unit(unit)
    };
    (0..units.len()).all(is_unit) || has_time_unit(units, names)
}

/// Beside a unit of time that stands under the time, the others are units too, known or not.
fn has_time_unit(units: Row, names: Row) -> bool {
    (0..names.len()).any(|column| {
        let (name, unit) = (
            names.cell(column).trim_start_matches(['#', ' ']),
            unit_in(units, names, column),
        );
        (name == "T" || time_rank(name).is_some() || name.to_lowercase().contains("time"))
            && is_unit_of(unit, "s")
    })
}

/// How surely a name is the time's; 0 is the surest. `T` is as likely a temperature.
pub(super) fn time_rank(name: &str) -> Option<usize> {
    const NAMES: [&str; 13] = [
        "time",
        "timestamp",
        "timestamps",
        "time_stamp",
        "time stamp",
        "elapsed",
        "seconds",
        "sec",
        "zeit",
        "temps",
        "tiempo",
        "tempo",
        "时间",
    ];
    let known = NAMES.iter().position(|it| it.eq_ignore_ascii_case(name));
    (name == "t").then_some(0).or(known.map(|rank| rank + 1))
}

/// Whether `text` is a unit of the kind of `wanted`.
pub(super) fn is_unit_of(text: &str, wanted: &str) -> bool {
    // With no unit on either side, anything converts.
    let is_unit = |text| conversion(text, "?").is_none();
    is_unit(text) && is_unit(wanted) && conversion(text, wanted).is_some()
}

/// Where data begins in a file with no header. A damaged first row must not pass for a title.
pub(super) fn title_end(above: &[Row]) -> usize {
    above
        .iter()
        .rposition(|row| row.numbers() == 0)
        .map_or(0, |title| title + 1)
}

fn is_known_unit(text: &str) -> bool {
    const KINDS: [&str; 12] = [
        "m", "s", "m/s", "m/s2", "rad", "rad/s", "N", "Nm", "Pa", "kg", "K", "1",
    ];
    !text.is_empty() && KINDS.iter().any(|kind| conversion(text, kind).is_some())
}

/// `name [unit]` or `name (unit)`.
pub(super) fn split_unit(text: &str) -> (&str, &str) {
    let split = |(open, close)| text.strip_suffix(close)?.rsplit_once(open);
    let (name, unit) = [('[', ']'), ('(', ')')]
        .into_iter()
        .find_map(split)
        .unwrap_or((text, ""));
    (name.trim(), unit.trim())
}

/// The parts of `time_ms`, `Time/ms` or `time ms`, if the last is a unit of the kind of `wanted`.
/// `in`, `min`, capitals and single letters are as likely words, so count only as `wanted` itself,
/// or after a name of the time.
pub(super) fn unit_in_name<'a>(name: &'a str, wanted: &str) -> Option<(&'a str, &'a str)> {
    let (stem, unit) = name.rsplit_once(['_', '/', ' '])?;
    let stem = stem.trim_end_matches(['/', ' ']);
    let is_word = unit.len() < 2
        || !unit.contains(char::is_lowercase)
        || ["in", "min"].contains(&&*unit.to_lowercase());
    let is_meant = !is_word || unit == wanted || time_rank(stem).is_some();
    (is_unit_of(unit, wanted) && is_meant).then_some((stem, unit))
}

pub(super) fn heading(
    source: &Arc<Source>,
    names: Row,
    units: Option<Row>,
    column: usize,
) -> Heading {
    let text = names.cell(column);
    let (name, mut unit) = split_unit(text.trim_start_matches('#'));
    if let Some(units) = units.filter(|_| unit.is_empty()) {
        unit = unit_in(units, names, column);
    }
    Heading {
        name: name.to_owned(),
        unit: if unit == "-" { "" } else { unit }.to_owned(),
        place: source.place(names.range(column)),
    }
}
