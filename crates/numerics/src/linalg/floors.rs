//! The least pivots that a factorisation without pivoting can trust.

use super::matrix::SymmetricMatrix;
use super::solver::PIVOT_TOLERANCE;

/// A multiplier's pivot has passed through the inverse of the mass matrix, and so holds more
/// round-off than a coordinate's.
const MULTIPLIER_TOLERANCE: f64 = -64.0 * PIVOT_TOLERANCE;

/// A floor is a small fraction of what its pivot would be if nothing cancelled, and has the sign
/// that the pivot must have. For a coordinate that is its diagonal entry. For a multiplier it is the
/// diagonal of the Schur complement, estimated with the diagonal of the mass matrix.
pub(super) struct Floors {
    /// For each floor, the index of its diagonal value and its tolerance.
    diagonals: Vec<(u32, f64)>,
    /// A multiplier's floor, a value of its row, and the mass in that value's column.
    gradients: Vec<[u32; 3]>,
}

impl Floors {
    /// Floors for a list of coordinates. Those beyond the matrix are padding, with a pivot of one.
    pub fn new(matrix: &SymmetricMatrix, coordinates: &[usize]) -> Self {
        let pattern = matrix.pattern();
        let index = |row, column| {
            matrix
                .index(row, column)
                .map_or(u32::MAX, |index| index as u32)
        };
        let mut floors = Self {
            diagonals: Vec::new(),
            gradients: Vec::new(),
        };
        for (floor, &row) in coordinates.iter().enumerate() {
            let block = pattern.block_of(row);
            if block == pattern.blocks() || !pattern.is_multiplier(block) {
                floors.diagonals.push((index(row, row), PIVOT_TOLERANCE));
                continue;
            }
            floors
                .diagonals
                .push((index(row, row), MULTIPLIER_TOLERANCE));
            let constrained = pattern
                .neighbours(block)
                .iter()
                .filter(|&&b| !pattern.is_multiplier(b));
            for column in constrained.flat_map(|&b| pattern.coordinates(b)) {
                floors
                    .gradients
                    .push([floor as u32, index(row, column), index(column, column)]);
            }
        }
        floors
    }

    #[inline(always)]
    pub fn compute(&self, values: &[f64], floors: &mut [f64]) {
        for (floor, &(diagonal, tolerance)) in floors.iter_mut().zip(&self.diagonals) {
            *floor = values
                .get(diagonal as usize)
                .map_or(1.0, |value| value.abs())
                * tolerance;
        }
        for &[floor, gradient, mass] in &self.gradients {
            let gradient = values[gradient as usize];
            floors[floor as usize] +=
                MULTIPLIER_TOLERANCE * gradient * gradient / values[mass as usize].abs();
        }
    }
}
