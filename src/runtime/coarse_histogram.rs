//! A histogram of times that is small enough to copy between two steps.

use serde_json::{Value, json};

/// An octave has two to this power of bins, so a bin is at most 6% wide.
const SUB_BIN_BITS: u32 = 4;
const BINS_PER_OCTAVE: usize = 1 << SUB_BIN_BITS;
/// The last one takes all from 67 s on.
const BINS: usize = 33 * BINS_PER_OCTAVE;

#[derive(Clone, Copy, Debug)]
pub(super) struct CoarseHistogram([u64; BINS]);

fn index_of(nanos: u64) -> usize {
    let shift = (nanos | BINS_PER_OCTAVE as u64).ilog2() - SUB_BIN_BITS;
    (shift as usize * BINS_PER_OCTAVE + (nanos >> shift) as usize).min(BINS - 1)
}

fn lower_edge(index: usize) -> u64 {
    let shift = (index / BINS_PER_OCTAVE).saturating_sub(1);
    ((index - shift * BINS_PER_OCTAVE) as u64) << shift
}

impl CoarseHistogram {
    pub(super) const EMPTY: Self = Self([0; BINS]);

    #[inline]
    pub(super) fn record(&mut self, nanos: u64) {
        self.0[index_of(nanos)] += 1;
    }

    /// Each bin that is not empty, as its two edges and its count.
    pub(super) fn describe(&self) -> Value {
        let used = self.0.iter().enumerate().filter(|(_, count)| **count > 0);
        used.map(|(index, count)| json!([lower_edge(index), lower_edge(index + 1), count]))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_time_lies_between_the_edges_of_its_bin() {
        for nanos in (0..5000).chain((0..36).flat_map(|power| [1 << power, (2 << power) - 1])) {
            let index = index_of(nanos);
            let (low, high) = (lower_edge(index), lower_edge(index + 1));
            assert!((low..high).contains(&nanos), "{nanos}");
            assert!(high - low <= (low / 16).max(1), "{nanos}");
        }
        assert_eq!(index_of(u64::MAX), BINS - 1);
    }
}
