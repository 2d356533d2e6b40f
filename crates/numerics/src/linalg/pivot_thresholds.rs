//! The smallest pivots that a factorisation without pivoting accepts.

use super::{checked::PIVOT_TOLERANCE, matrix::SymmetricMatrix};

/// A multiplier's pivot has passed through the inverse of the mass matrix, and so holds more
/// round-off than a coordinate's.
const MULTIPLIER_TOLERANCE: f64 = -64.0 * PIVOT_TOLERANCE;

/// A threshold is a small fraction of what its pivot would be if nothing cancelled, and has the
/// sign that the pivot must have. For a coordinate that is its diagonal entry. For a multiplier it
/// is the diagonal of the Schur complement, estimated with the diagonal of the mass matrix.
pub(super) struct PivotThresholds {
    /// For each threshold, the index of its diagonal value and its tolerance.
    diagonals: Vec<(u32, f64)>,
    /// A multiplier's threshold, a value of its row, and the mass in that value's column.
    gradients: Vec<[u32; 3]>,
}

impl PivotThresholds {
    /// Floors for a list of coordinates. Those beyond the matrix are padding, with a pivot of one.
    pub fn new(matrix: &SymmetricMatrix, coordinates: &[usize]) -> Self {
        let pattern = matrix.pattern();
        let index = |row, column| {
            matrix
                .index(row, column)
                .map_or(u32::MAX, |index| index as u32)
        };
        let mut thresholds = Self {
            diagonals: Vec::new(),
            gradients: Vec::new(),
        };
        for (threshold, &row) in coordinates.iter().enumerate() {
            let block = pattern.block_of(row);
            if block == pattern.blocks() || !pattern.is_multiplier(block) {
                thresholds
                    .diagonals
                    .push((index(row, row), PIVOT_TOLERANCE));
                continue;
            }
            thresholds
                .diagonals
                .push((index(row, row), MULTIPLIER_TOLERANCE));
            let constrained = pattern
                .neighbours(block)
                .iter()
                .filter(|&&b| !pattern.is_multiplier(b));
            for column in constrained.flat_map(|&b| pattern.coordinates(b)) {
                thresholds.gradients.push([
                    threshold as u32,
                    index(row, column),
                    index(column, column),
                ]);
            }
        }
        thresholds
    }

    #[inline(always)]
    pub fn compute(&self, values: &[f64], thresholds: &mut [f64]) {
        for (threshold, &(diagonal, tolerance)) in thresholds.iter_mut().zip(&self.diagonals) {
            *threshold = values
                .get(diagonal as usize)
                .map_or(1.0, |value| value.abs())
                * tolerance;
        }
        for &[threshold, gradient, mass] in &self.gradients {
            let gradient = values[gradient as usize];
            thresholds[threshold as usize] +=
                MULTIPLIER_TOLERANCE * gradient * gradient / values[mass as usize].abs();
        }
    }
}
