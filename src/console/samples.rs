//! Rows on their way to the plots: decimated with their peaks kept, and remembered for a while.

use std::{collections::VecDeque, sync::Arc};

/// What a browser that has just come is shown of the past.
const HISTORY_S: f64 = 60.0;
/// The most numbers of it that are sent.
const MAX_REPLAYED_VALUES: usize = 1 << 18;

/// Rows of `t` and some signals, in order of time.
pub(super) struct Batch {
    /// In alphabetical order.
    pub(super) signals: Arc<[String]>,
    pub(super) numbers: Vec<f64>,
}

impl Batch {
    fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.numbers.chunks_exact(1 + self.signals.len())
    }

    /// The rows of `t` and the `wanted` signals. One that it lacks is NaN.
    pub(super) fn project(&self, wanted: &[String]) -> Vec<f64> {
        let column = |name| self.signals.binary_search(name).ok().map(|index| 1 + index);
        let columns: Vec<_> = std::iter::once(Some(0))
            .chain(wanted.iter().map(column))
            .collect();
        let cell = |row: &[f64], column: Option<usize>| column.map_or(f64::NAN, |it| row[it]);
        self.rows()
            .flat_map(|row| columns.iter().map(move |&column| cell(row, column)))
            .collect()
    }
}

/// At most `limit` rows, or two. Each bucket of rows becomes a pair, which holds the least and
/// the greatest value of each column in the order that they came.
pub(super) fn decimate(numbers: Vec<f64>, width: usize, limit: usize) -> Vec<f64> {
    let rows = numbers.len() / width;
    if rows <= limit.max(2) {
        return numbers;
    }
    let mut decimated = Vec::new();
    // An even length keeps earlier pairs whole, so a pair always bounds the steps that it spans.
    let length = rows.div_ceil((limit / 2).max(1)).next_multiple_of(2);
    for bucket in numbers.chunks(width * length) {
        let pair = decimated.len();
        decimated.resize(pair + 2 * width, f64::NAN);
        for column in 0..width {
            let (mut lowest, mut highest) = (column, column);
            for index in (column..bucket.len()).step_by(width) {
                if bucket[index] < bucket[lowest] || bucket[lowest].is_nan() {
                    lowest = index;
                }
                if bucket[index] > bucket[highest] || bucket[highest].is_nan() {
                    highest = index;
                }
            }
            decimated[pair + column] = bucket[lowest.min(highest)];
            decimated[pair + width + column] = bucket[lowest.max(highest)];
        }
    }
    decimated
}

/// The batches since time last went back.
#[derive(Default)]
pub(super) struct History {
    batches: VecDeque<Batch>,
    numbers: usize,
}

impl History {
    /// Beyond `limit` numbers the past is decimated, and only if that does not help is it forgotten.
    pub(super) fn add(&mut self, batch: Batch, limit: usize) {
        let now = batch.numbers.first().copied().unwrap_or_default();
        self.numbers += batch.numbers.len();
        if self.numbers > limit {
            for old in &mut self.batches {
                let (width, rows) = (1 + old.signals.len(), old.rows().len());
                self.numbers -= old.numbers.len();
                old.numbers = decimate(std::mem::take(&mut old.numbers), width, rows / 2);
                old.numbers.shrink_to_fit();
                self.numbers += old.numbers.len();
            }
        }
        self.batches.push_back(batch);
        while let Some(oldest) = self.batches.pop_front_if(|oldest| {
            let last = oldest.rows().next_back().map_or(now, |row| row[0]);
            self.numbers > limit || last < now - HISTORY_S
        }) {
            self.numbers -= oldest.numbers.len();
        }
    }

    /// The rows of `t` and the `wanted` signals.
    pub(super) fn replay_rows(&self, wanted: &[String]) -> Vec<f64> {
        let width = 1 + wanted.len();
        let rows: usize = self.batches.iter().map(|batch| batch.rows().len()).sum();
        let share = (MAX_REPLAYED_VALUES / width) as f64 / rows as f64;
        let replay_rows = |batch: &Batch| {
            let limit = (batch.rows().len() as f64 * share) as usize;
            decimate(batch.project(wanted), width, limit)
        };
        self.batches.iter().flat_map(replay_rows).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn extremes(numbers: &[f64]) -> (f64, f64) {
        let values = numbers.iter().skip(1).step_by(2);
        values.fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn decimation_keeps_the_peaks_and_the_order_of_time(
            values in prop::collection::vec(prop_oneof![9 => -1e3..1e3, 1 => Just(f64::NAN)], 1..500),
            limit in 0..100_usize,
        ) {
            let rows = values.iter().zip(0..).flat_map(|(&value, t)| [f64::from(t), value]);
            let rows: Vec<f64> = rows.collect();
            let decimated = decimate(rows.clone(), 2, limit);
            prop_assert!(decimated.len() <= 2 * limit.max(2));
            prop_assert_eq!(extremes(&decimated), extremes(&rows));
            prop_assert!(decimated.iter().step_by(2).is_sorted());
            prop_assert_eq!(decimated[decimated.len() - 2], rows[rows.len() - 2]);
        }
    }

    #[test]
    fn the_history_is_bounded_and_keeps_its_oldest_peak() {
        const LIMIT: usize = 1 << 20;
        let (mut history, signals) = (History::default(), Arc::from(["a".to_owned()]));
        for batch in 0..2000 {
            let row = |step| [f64::from(step) * 1e-6, if step == 77 { 9.0 } else { 1.0 }];
            let batch = Batch {
                signals: Arc::clone(&signals),
                numbers: (batch * 500..(batch + 1) * 500).flat_map(row).collect(),
            };
            history.add(batch, LIMIT);
        }
        let kept = history.batches.iter().map(|batch| batch.numbers.len());
        assert!(kept.sum::<usize>() <= LIMIT);
        assert_eq!(extremes(&history.replay_rows(&signals)), (1.0, 9.0));
        let replayed = history.replay_rows(&["b".to_owned(), "a".to_owned()]);
        assert!(replayed.len() <= MAX_REPLAYED_VALUES);
        assert!(matches!(replayed[..], [.., t, b, 1.0] if t > 0.999 && b.is_nan()));
    }
}
