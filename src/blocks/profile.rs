//! One column of a CSV file against its time.

use hardloop_core::{
    input::{Columns, Fields, Result},
    part::Context,
};
use hardloop_numerics::table::Bracket;

/// Slack for comparing times that went through different roundings, in seconds.
pub(super) const TIME_TOLERANCE_S: f64 = 1e-9;

pub(super) struct Profile {
    /// In seconds, and rising.
    pub(super) times: Vec<f64>,
    pub(super) values: Vec<f64>,
    pub(super) unit: String,
}

impl Profile {
    /// Reads the file at `key`. The values are the column that `column` names, or the only one
    /// besides the time, and are converted to `unit` if that is given.
    pub(super) fn read(key: &str, fields: Fields<'_>, context: &mut Context<'_>) -> Result<Self> {
        let (scope, written) = (context.scope, fields.require(key)?);
        let table = Columns::read(written, fields.get("encoding"), scope, context.loader)?;
        let time = fields.optional("time", |name| table.require(&name.text(scope)?))?;
        let time = time.map_or_else(|| table.time(context.loader), Ok)?;
        let column = match (fields.get("column"), table.headings()) {
            (Some(name), _) => table.require(&name.text(scope)?)?,
            (None, [_, _]) => 1 - time,
            // A row number or a margin has no name.
            (None, [first, _, _]) if first.name.is_empty() && time > 0 => 3 - time,
            (None, headings) => {
                let message = format!(
                    "this file has {} column(s), so `column` must name one",
                    headings.len()
                );
                let others = (0..headings.len()).filter(|&column| column != time);
                let names = others.map(|column| &headings[column].name);
                return Err(written.error(message).suggesting("", names));
            }
        };
        if column == time {
            return Err(fields
                .require("column")?
                .error("this column is the time, so it cannot be the values"));
        }
        let unit = fields.optional("unit", |node| node.text(scope))?;
        let unit = unit.unwrap_or_else(|| table.headings()[column].unit.clone());
        let (times, values) = (table.increasing(time, "s")?, table.numbers(column, &unit)?);
        Ok(Self {
            times,
            values,
            unit,
        })
    }

    /// The time of its last row.
    pub(super) fn end(&self) -> f64 {
        self.times.last().copied().unwrap_or(0.0)
    }

    /// The value at `time`. It is held beyond the ends, and between rows unless `is_linear`.
    pub(super) fn at(&self, time: f64, is_linear: bool) -> f64 {
        let reached = if is_linear {
            time
        } else {
            time + TIME_TOLERANCE_S
        };
        let rows = Bracket::find(&self.times, reached);
        if is_linear && rows.low != rows.high {
            rows.interpolate(|row| self.values[row])
        } else {
            self.values[rows.low]
        }
    }
}
