//! The signals around each check's failure, kept in bounded memory for the HTML report.

use std::collections::VecDeque;

use crate::{
    report::html::{Chart, SeriesStyle},
    runtime::{BlockInfo, Catalogue, TIME_SLOT},
};

const ROWS_BEFORE: usize = 1500;
const ROWS_AFTER: usize = 500;
const OVERVIEW_ROWS: usize = 2048;

/// A check, and where its values are in a row.
pub(super) struct CheckTrace<'a> {
    pub(super) block: &'a BlockInfo,
    /// Its index among the blocks.
    pub(super) id: usize,
    /// The column of its state. The next column has the time of its failure.
    state_column: usize,
    /// The slot and the column of each signal that it reads.
    reads: Vec<(usize, usize)>,
    /// The rows around its final failure.
    failure_rows: Vec<Vec<f64>>,
    rows_left: usize,
}

pub(super) struct Traces<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) checks: Vec<CheckTrace<'a>>,
    /// What a row holds: `t` first.
    pub(super) slots: Vec<usize>,
    recent: VecDeque<Vec<f64>>,
    /// Every `stride`th row.
    overview: Vec<Vec<f64>>,
    stride: u64,
    rows: u64,
}

impl<'a> Traces<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        let mut slots = vec![TIME_SLOT];
        let checks = catalogue
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.kind == "check");
        let checks = checks.map(|(id, block)| {
            let state_column = slots.len();
            slots.extend(&catalogue.outputs_of(id)[..2]);
            let mut reads: Vec<(usize, usize)> = Vec::new();
            for &slot in block.reads.iter().filter(|&&slot| slot != TIME_SLOT) {
                if !reads.iter().any(|&(known, _)| known == slot) {
                    reads.push((slot, slots.len()));
                    slots.push(slot);
                }
            }
            CheckTrace {
                block,
                id,
                state_column,
                reads,
                failure_rows: Vec::new(),
                rows_left: 0,
            }
        });
        let checks = checks.collect();
        Self {
            catalogue,
            checks,
            slots,
            recent: VecDeque::new(),
            overview: Vec::new(),
            stride: 1,
            rows: 0,
        }
    }

    pub(super) fn push(&mut self, row: &[f64]) {
        for check in &mut self.checks {
            // A final failure has a fixed time. The time of a provisional one moves with `t`.
            let has_failed =
                |row: &[f64]| row[check.state_column] < 0.0 && row[check.state_column + 1] < row[0];
            if check.failure_rows.is_empty() && has_failed(row) {
                check.failure_rows.extend(self.recent.iter().cloned());
                check.rows_left = ROWS_AFTER;
            }
            if check.rows_left > 0 {
                check.failure_rows.push(row.to_vec());
                check.rows_left -= 1;
            }
        }
        let is_full = self.recent.len() == ROWS_BEFORE;
        let mut copy = self.recent.pop_front_if(|_| is_full).unwrap_or_default();
        row.clone_into(&mut copy);
        self.recent.push_back(copy);
        if self.rows.is_multiple_of(self.stride) {
            self.overview.push(row.to_vec());
        }
        if self.overview.len() == OVERVIEW_ROWS {
            self.overview = std::mem::take(&mut self.overview)
                .into_iter()
                .step_by(2)
                .collect();
            self.stride *= 2;
        }
        self.rows += 1;
    }

    /// One chart for each signal that a check reads: around its failure, or else over the whole run.
    pub(super) fn charts(&self, check: &CheckTrace<'_>, failed_at: Option<f64>) -> Vec<Chart> {
        let rows = if check.failure_rows.is_empty() {
            &self.overview
        } else {
            &check.failure_rows
        };
        let charts = check.reads.iter().map(|&(slot, column)| {
            let signal = &self.catalogue.signals[slot];
            let points = rows.iter().map(|row| (row[0], row[column]));
            let chart =
                Chart::new("t, s", &signal.unit).with(&signal.name, SeriesStyle::Steps, points);
            match failed_at {
                Some(t) => chart.with("the failure", SeriesStyle::Marks, [(t, 0.0)]),
                None => chart,
            }
        });
        charts.collect()
    }
}
