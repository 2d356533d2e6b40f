//! Left-looking sparse LU with partial pivoting, after Gilbert and Peierls.
//!
//! Whatever rows are chosen, L and U each fit in the Cholesky factor of AᵀA (George and Ng), so
//! their storage is reserved once. Pivots are chosen afresh for each matrix, so that a solution
//! never depends on the matrices before it.

use std::ops::Range;

use super::{
    checked::{Factorisation, PIVOT_TOLERANCE, check_finite, check_size},
    compressed::CompressedColumns,
    elimination::{Graph, block_graph, column_counts, inverse_permutation},
    matrix::SymmetricMatrix,
    method::Ordering,
    ordering,
    solver::{AnalyseError, SolveError, SolverInfo},
};

/// The diagonal is the pivot, as the ordering assumed, if it is this large against the largest.
const DIAGONAL_PREFERENCE: f64 = 0.01;

/// The step of a row that has not been a pivot yet.
const UNUSED: usize = usize::MAX;

/// A triangular factor without its diagonal, column by column, in storage that never grows.
struct TriangularFactor {
    starts: Vec<usize>,
    entries: Vec<(u32, f64)>,
}

impl TriangularFactor {
    fn new(columns: usize, capacity: usize) -> Self {
        Self {
            starts: vec![0; columns + 1],
            entries: Vec::with_capacity(capacity),
        }
    }

    fn range(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// `x -= factor` times a column.
    #[inline(always)]
    fn subtract(&self, column: usize, factor: f64, x: &mut [f64]) {
        for &(row, value) in &self.entries[self.range(column)] {
            x[row as usize] -= factor * value;
        }
    }
}

pub(super) struct SparseLu {
    ordering: Ordering,
    matrix: CompressedColumns,
    /// The column that each step eliminates.
    columns: Vec<usize>,
    /// What makes the largest entry of each row one.
    row_scales: Vec<f64>,
    /// Indexed by the matrix's own rows, as is `upper`.
    lower: TriangularFactor,
    upper: TriangularFactor,
    /// The row and the value of each step's pivot.
    pivots: Vec<(usize, f64)>,
    step_of_row: Vec<usize>,
    /// Where a search may stop in each column of L, whose other rows it reaches anyway.
    search_ends: Vec<usize>,
    /// The rows of the current column, each after all that it updates.
    reached: Vec<usize>,
    reached_in_step: Vec<usize>,
    /// The rows being searched, each with its entries of L that are left.
    stack: Vec<(usize, Range<usize>)>,
    work: Vec<f64>,
}

impl SparseLu {
    pub fn new(matrix: &SymmetricMatrix, ordering: Ordering) -> Result<Self, AnalyseError> {
        let pattern = matrix.pattern();
        // Multipliers force pivots off the diagonal, which only a column ordering allows for.
        let ordering = match ordering {
            Ordering::Auto if pattern.is_saddle_point() => Ordering::Colamd,
            other => other,
        };
        let order = ordering::order(&block_graph(pattern), ordering);
        let columns = ordering::expand(pattern, &order);
        let (n, matrix) = (columns.len(), CompressedColumns::new(matrix));
        let bound = entry_bound(&matrix, &columns);
        check_size(
            2 * bound * size_of::<(u32, f64)>() as u64,
            "sparse-lu",
            order.ordering,
        )?;
        Ok(Self {
            ordering: order.ordering,
            matrix,
            columns,
            row_scales: vec![0.0; n],
            lower: TriangularFactor::new(n, bound as usize),
            upper: TriangularFactor::new(n, bound as usize),
            pivots: vec![(0, 0.0); n],
            step_of_row: vec![UNUSED; n],
            search_ends: vec![0; n],
            reached: Vec::with_capacity(n),
            reached_in_step: vec![UNUSED; n],
            stack: Vec::with_capacity(n),
            work: vec![0.0; n],
        })
    }

    /// Finds the rows of a step's column of L and U, by a depth-first search through L.
    fn find_rows(&mut self, step: usize) {
        self.reached.clear();
        let mut enter = |row: usize| {
            let fresh = std::mem::replace(&mut self.reached_in_step[row], step) != step;
            fresh.then(|| match self.step_of_row[row] {
                UNUSED => (row, 0..0),
                earlier => (row, self.lower.starts[earlier]..self.search_ends[earlier]),
            })
        };
        for (start, _) in self.matrix.column(self.columns[step]) {
            self.stack.extend(enter(start));
            while let Some((row, left)) = self.stack.last_mut() {
                if let Some(next) =
                    left.find_map(|entry| enter(self.lower.entries[entry].0 as usize))
                {
                    self.stack.push(next);
                } else {
                    self.reached.push(*row);
                    self.stack.pop();
                }
            }
        }
    }

    fn eliminate(&mut self, step: usize, values: &[f64]) -> Result<(), SolveError> {
        let column = self.columns[step];
        self.find_rows(step);
        for (row, source) in self.matrix.column(column) {
            self.work[row] = values[source] * self.row_scales[row];
        }
        // Every row that updates another comes before it, so each is final when it is met.
        let (mut pivot_row, mut largest, mut largest_above) = (column, 0.0, 0.0_f64);
        for &row in self.reached.iter().rev() {
            let value = self.work[row];
            if self.step_of_row[row] != UNUSED {
                self.work[row] = 0.0;
                self.upper.entries.push((row as u32, value));
                self.lower
                    .subtract(self.step_of_row[row], value, &mut self.work);
                largest_above = largest_above.max(value.abs());
            } else if value.abs() > largest {
                (pivot_row, largest) = (row, value.abs());
            }
        }
        if !largest.is_finite() {
            return Err(SolveError::NonFinite);
        }
        if largest <= PIVOT_TOLERANCE * largest_above {
            return Err(SolveError::Singular {
                coordinate: column as u32,
            });
        }
        if self.work[column].abs() >= DIAGONAL_PREFERENCE * largest {
            pivot_row = column;
        }
        let pivot = std::mem::take(&mut self.work[pivot_row]);
        self.pivots[step] = (pivot_row, pivot);
        self.step_of_row[pivot_row] = step;
        for &row in self
            .reached
            .iter()
            .filter(|&&row| self.step_of_row[row] == UNUSED)
        {
            self.lower
                .entries
                .push((row as u32, std::mem::take(&mut self.work[row]) / pivot));
        }
        self.lower.starts[step + 1] = self.lower.entries.len();
        self.upper.starts[step + 1] = self.upper.entries.len();
        self.search_ends[step] = self.lower.entries.len();
        self.prune(step, pivot_row);
        Ok(())
    }

    /// An earlier column that both updated this one and holds its pivot row has passed all its
    /// unused rows on to it, so searches can skip them there (Eisenstat and Liu).
    fn prune(&mut self, step: usize, pivot_row: usize) {
        for &(row, _) in &self.upper.entries[self.upper.range(step)] {
            let earlier = self.step_of_row[row as usize];
            let range = self.lower.range(earlier);
            let entries = &mut self.lower.entries[range.clone()];
            if self.search_ends[earlier] < range.end
                || entries.iter().all(|e| e.0 as usize != pivot_row)
            {
                continue;
            }
            let mut kept = 0;
            for entry in 0..entries.len() {
                if self.step_of_row[entries[entry].0 as usize] != UNUSED {
                    entries.swap(kept, entry);
                    kept += 1;
                }
            }
            self.search_ends[earlier] = range.start + kept;
        }
    }
}

/// The entries below the diagonal of the Cholesky factor of AᵀA. Joining each row's first column to
/// its others gives the same factor as joining them all.
fn entry_bound(matrix: &CompressedColumns, columns: &[usize]) -> u64 {
    let steps = inverse_permutation(columns);
    let mut graph: Graph = vec![Vec::new(); columns.len()];
    for row in 0..columns.len() {
        let row_steps = || matrix.column(row).map(|(column, _)| steps[column]);
        let first = row_steps().min().unwrap_or(0);
        row_steps()
            .filter(|&step| step != first)
            .for_each(|step| graph[step].push(first));
    }
    column_counts(&graph).iter().sum()
}

impl Factorisation for SparseLu {
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError> {
        check_finite(values)?;
        for (row, scale) in self.row_scales.iter_mut().enumerate() {
            let largest = self
                .matrix
                .column(row)
                .map(|(_, source)| values[source].abs())
                .fold(0.0, f64::max);
            if !largest.is_normal() {
                return Err(SolveError::Singular {
                    coordinate: row as u32,
                });
            }
            *scale = 1.0 / largest;
        }
        self.lower.entries.clear();
        self.upper.entries.clear();
        self.step_of_row.fill(UNUSED);
        self.reached_in_step.fill(UNUSED);
        self.work.fill(0.0);
        (0..self.columns.len()).try_for_each(|step| self.eliminate(step, values))
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        for ((work, b), scale) in self.work.iter_mut().zip(&*x).zip(&self.row_scales) {
            *work = b * scale;
        }
        for (step, &(row, _)) in self.pivots.iter().enumerate() {
            self.lower.subtract(step, self.work[row], &mut self.work);
        }
        for (step, &(row, pivot)) in self.pivots.iter().enumerate().rev() {
            let solved = self.work[row] / pivot;
            x[self.columns[step]] = solved;
            self.upper.subtract(step, solved, &mut self.work);
        }
        check_finite(x)
    }

    fn info(&self) -> SolverInfo {
        SolverInfo {
            solver: "sparse-lu",
            ordering: self.ordering.name(),
            kernels: "portable",
            factor_entries: self.lower.entries.len() + self.upper.entries.len() + self.pivots.len(),
            real_time: true,
        }
    }
}
