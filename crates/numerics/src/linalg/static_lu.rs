//! Sparse LU with its pivots on the diagonal, so that every factorisation does the same work.
//!
//! It suits the `I/γh − J` of a stiff integrator, which can shorten `h` if a pivot is poor.

use std::collections::BTreeSet;

use super::{
    elimination::{Graph, inverse_permutation},
    method::Ordering,
    ordering,
    solver::AnalyseError,
};

/// The most multiplications in a factorisation, which is that of a dense matrix of about 700 rows.
const MAX_OPERATIONS: usize = 120_000_000;

/// An entry of a factor, in the matrix's own numbering.
#[derive(Clone, Copy, Debug)]
struct Entry {
    row: u32,
    column: u32,
    value: f64,
}

/// A row, and where its entries end in the matrix, in L and in U.
#[derive(Clone, Copy, Debug)]
struct Row {
    index: usize,
    ends: [usize; 3],
}

/// The factors `L D U` of `diag(d) − A`, for a square sparse `A`.
#[derive(Clone, Debug)]
pub struct StaticLu {
    /// In the order of elimination, as are the entries.
    rows: Vec<Row>,
    /// The column of each entry of `A`, and the index of its value.
    matrix: Vec<(u32, u32)>,
    lower: Vec<Entry>,
    upper: Vec<Entry>,
    /// Where each row's entries are in U.
    upper_ranges: Vec<std::ops::Range<usize>>,
    inverse_pivots: Vec<f64>,
    work: Vec<f64>,
}

impl StaticLu {
    /// Each of `rows` lists the entries of `A`, as a column and the index of its value.
    pub fn new(rows: &[Vec<(usize, usize)>]) -> Result<Self, AnalyseError> {
        let order = elimination_order(rows);
        let steps = inverse_permutation(&order);
        let mut lu = Self {
            rows: Vec::new(),
            matrix: Vec::new(),
            lower: Vec::new(),
            upper: Vec::new(),
            upper_ranges: vec![0..0; rows.len()],
            inverse_pivots: vec![0.0; rows.len()],
            work: vec![0.0; rows.len()],
        };
        let mut operations = 0;
        for (step, &index) in order.iter().enumerate() {
            let entry = |step: usize| Entry {
                row: index as u32,
                column: order[step] as u32,
                value: 0.0,
            };
            let entries = rows[index].iter();
            lu.matrix.extend(
                entries
                    .clone()
                    .map(|&(column, value)| (column as u32, value as u32)),
            );
            let mut filled: BTreeSet<usize> = entries.map(|it| steps[it.0]).collect();
            let upper_start = lu.upper.len();
            while let Some(next) = filled.pop_first() {
                if next < step {
                    let pivot_row = &lu.upper[lu.upper_ranges[order[next]].clone()];
                    filled.extend(pivot_row.iter().map(|it| steps[it.column as usize]));
                    operations += pivot_row.len();
                    lu.lower.push(entry(next));
                } else if next > step {
                    lu.upper.push(entry(next));
                }
            }
            if operations > MAX_OPERATIONS {
                return Err(AnalyseError(
                    "the states are too densely coupled to solve for".into(),
                ));
            }
            lu.upper_ranges[index] = upper_start..lu.upper.len();
            let ends = [lu.matrix.len(), lu.lower.len(), lu.upper.len()];
            lu.rows.push(Row { index, ends });
        }
        Ok(lu)
    }

    /// The number of entries in the factors.
    pub fn entries(&self) -> usize {
        self.lower.len() + self.upper.len() + self.rows.len()
    }

    /// Factors `diag(diagonal) − A`, and returns how many pivots are not positive. A row whose
    /// diagonal is infinite has the solution zero.
    pub fn factor(&mut self, diagonal: &[f64], values: &[f64]) -> usize {
        let (work, mut starts, mut negative) = (&mut self.work[..], [0; 3], 0);
        for &Row { index, ends } in &self.rows {
            for &(column, value) in &self.matrix[starts[0]..ends[0]] {
                work[column as usize] = -values[value as usize];
            }
            for entry in &mut self.lower[starts[1]..ends[1]] {
                let column = entry.column as usize;
                let value = std::mem::take(&mut work[column]);
                for above in &self.upper[self.upper_ranges[column].clone()] {
                    work[above.column as usize] -= value * above.value;
                }
                entry.value = value * self.inverse_pivots[column];
            }
            let pivot = diagonal[index] + std::mem::take(&mut work[index]);
            negative += usize::from(pivot <= 0.0);
            let inverse = pivot.recip();
            self.inverse_pivots[index] = inverse;
            for entry in &mut self.upper[starts[2]..ends[2]] {
                entry.value = std::mem::take(&mut work[entry.column as usize]) * inverse;
            }
            starts = ends;
        }
        negative
    }

    /// Solves in place.
    pub fn solve(&self, x: &mut [f64]) {
        for entry in &self.lower {
            x[entry.row as usize] -= entry.value * x[entry.column as usize];
        }
        for (x, inverse) in x.iter_mut().zip(&self.inverse_pivots) {
            *x *= inverse;
        }
        for entry in self.upper.iter().rev() {
            x[entry.row as usize] -= entry.value * x[entry.column as usize];
        }
    }
}

fn elimination_order(rows: &[Vec<(usize, usize)>]) -> Vec<usize> {
    let mut graph: Graph = vec![Vec::new(); rows.len()];
    for (row, entries) in rows.iter().enumerate() {
        for &(column, _) in entries.iter().filter(|it| it.0 != row) {
            graph[row].push(column);
            graph[column].push(row);
        }
    }
    for neighbours in &mut graph {
        neighbours.sort_unstable();
        neighbours.dedup();
    }
    match graph.len() {
        0 => Vec::new(),
        _ => ordering::order(&graph, Ordering::Amd).nodes,
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_a_dense_solve(
            entries in prop::collection::btree_map((0..12_usize, 0..12_usize), -1.0..1.0, 0..60),
        ) {
            let (mut rows, mut dense) = (vec![Vec::new(); 12], DMatrix::identity(12, 12) * 13.0);
            for (index, (&(row, column), value)) in entries.iter().enumerate() {
                rows[row].push((column, index));
                dense[(row, column)] -= value;
            }
            let mut lu = StaticLu::new(&rows).unwrap();
            prop_assert_eq!(lu.factor(&[13.0; 12], &entries.values().copied().collect::<Vec<f64>>()), 0);
            let given = DVector::from_fn(12, |row, _| row as f64 - 4.0);
            let mut x = given.clone();
            lu.solve(x.as_mut_slice());
            prop_assert!((dense * x - given).amax() < 1e-13);
        }
    }
}
