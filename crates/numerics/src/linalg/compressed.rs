//! A matrix entry by entry, in compressed columns, for solvers that know nothing of blocks.

use super::matrix::SymmetricMatrix;

/// Both triangles of a symmetric matrix, with the rows of each column in ascending order.
pub(super) struct CompressedColumns {
    /// Where each column starts, and where the last one ends.
    pub starts: Vec<usize>,
    pub rows: Vec<usize>,
    /// The index of each entry among the matrix's values.
    pub sources: Vec<usize>,
}

impl CompressedColumns {
    pub fn new(matrix: &SymmetricMatrix) -> Self {
        let mut entries: Vec<_> = matrix.lower_entries().collect();
        let off_diagonal = matrix
            .lower_entries()
            .filter(|(row, column, _)| row != column);
        entries.extend(off_diagonal.map(|(row, column, index)| (column, row, index)));
        entries.sort_unstable_by_key(|&(row, column, _)| (column, row));
        Self {
            starts: (0..=matrix.dimension())
                .map(|column| entries.partition_point(|entry| entry.1 < column))
                .collect(),
            rows: entries.iter().map(|entry| entry.0).collect(),
            sources: entries.iter().map(|entry| entry.2).collect(),
        }
    }

    /// The row and the value index of each entry of a column.
    pub fn column(&self, column: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let range = self.starts[column]..self.starts[column + 1];
        self.rows[range.clone()]
            .iter()
            .copied()
            .zip(self.sources[range].iter().copied())
    }
}
