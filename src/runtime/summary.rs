//! Running figures of the output columns.

use serde::Serialize;

use super::{catalogue::Catalogue, estimates::Estimate};

/// The most columns that get figures. A wide recording must not slow the loop for a summary
/// that nobody could read.
const MAX_COLUMNS: usize = 64;

/// One output column over a whole run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// Its unit, if that is known.
    pub unit: String,
    /// Its least value.
    pub min: f64,
    /// Its greatest value.
    pub max: f64,
    /// Its mean.
    pub mean: f64,
    /// Its root mean square.
    pub rms: f64,
    /// Its standard deviation.
    pub deviation: f64,
    /// For a column `NAME` that has an estimate `NAME_est`, the RMS of their difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate_rms_error: Option<f64>,
}

#[derive(Debug)]
struct Column {
    slot: usize,
    /// Sums are taken about the first value, so that a large mean does not drown the deviation.
    first: f64,
    min: f64,
    max: f64,
    sum: f64,
    squares: f64,
}

#[derive(Debug)]
pub(super) struct Summary {
    columns: Vec<Column>,
    rows: u64,
}

impl Summary {
    pub(super) fn new(columns: &[(String, usize)], values: &[f64]) -> Self {
        let column = |(_, slot): &(String, usize)| Column {
            slot: *slot,
            first: values[*slot],
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            sum: 0.0,
            squares: 0.0,
        };
        Self {
            columns: columns.iter().take(MAX_COLUMNS).map(column).collect(),
            rows: 0,
        }
    }

    #[inline]
    pub(super) fn record(&mut self, values: &[f64]) {
        self.rows += 1;
        for column in &mut self.columns {
            let value = values[column.slot];
            let change = value - column.first;
            column.min = column.min.min(value);
            column.max = column.max.max(value);
            column.sum += change;
            column.squares += change * change;
        }
    }

    pub(super) fn finish(
        &self,
        catalogue: &Catalogue,
        estimates: &[Estimate],
    ) -> Vec<ColumnSummary> {
        let rows = self.rows.max(1) as f64;
        let columns = self.columns.iter().zip(&catalogue.columns);
        let summaries = columns.map(|(column, (name, slot))| {
            let shift = column.sum / rows;
            let deviation = (column.squares / rows - shift * shift).max(0.0).sqrt();
            let mean = column.first + shift;
            ColumnSummary {
                name: name.clone(),
                unit: catalogue.signals[*slot].unit.clone(),
                min: column.min,
                max: column.max,
                mean,
                rms: mean.hypot(deviation),
                deviation,
                estimate_rms_error: estimates
                    .iter()
                    .find(|estimate| estimate.name == *name)
                    .map(|estimate| estimate.rms_error),
            }
        });
        summaries.collect()
    }
}
