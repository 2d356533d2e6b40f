//! The solver's storage, and the order of its passes.

#![allow(unsafe_code)] // For the reason given in `pass`.

use super::{
    columnwise::ScalarPivots,
    eliminate::eliminate,
    kernel::Kernel,
    pass::at,
    substitute::{Scratch, substitute},
    symbolic::SymbolicFactor,
    tiling::Tiling,
};
use crate::linalg::{
    checked::{Checked, Factorisation, check_size},
    elimination::{block_graph, column_counts, inverse_permutation, relabel},
    isa::Math,
    matrix::SymmetricMatrix,
    method::{Method, SolverKind},
    ordering::{Multipliers, order_blocks},
    solver::{AnalyseError, SolveError, Solver, SolverInfo},
};

pub(super) struct Ldlt<K: Kernel<B>, const B: usize> {
    info: SolverInfo,
    symbolic: SymbolicFactor<B>,
    /// L below the diagonal, and the factors of D on it.
    tiles: Vec<K::Tile>,
    /// What each pivot must exceed, with the sign that it must have.
    thresholds: Vec<[f64; B]>,
    /// The columns of the current panel before their division by the pivot, one after another.
    undivided: Vec<K::Tile>,
    scratch: [Scratch<K::Vector>; 2],
    /// The caller's vectors tile by tile, unless the solve works in place.
    padded: [Vec<f64>; 2],
}

impl<K: Kernel<B>, const B: usize> Ldlt<K, B> {
    pub fn boxed(
        matrix: &SymmetricMatrix,
        method: &Method,
    ) -> Result<Box<dyn Solver>, AnalyseError> {
        let (solver, multipliers) = match method.solver {
            SolverKind::Schur => ("schur", Multipliers::Last),
            _ => ("ldlt", Multipliers::AfterTheirCoordinates),
        };
        let pattern = matrix.pattern();
        let order = order_blocks(pattern, method.ordering, multipliers);
        // Each block of the factor costs at most a tile and two indices.
        let blocks = column_counts(&relabel(
            &block_graph(pattern),
            &inverse_permutation(&order.nodes),
        ));
        let bytes =
            blocks.iter().map(|below| below + 1).sum::<u64>() * (size_of::<K::Tile>() as u64 + 16);
        check_size(bytes, solver, order.ordering)?;
        let tiling = Tiling::new(pattern, &order.nodes, B, K::PANEL_WIDTH);
        let symbolic = SymbolicFactor::new::<K>(matrix, &tiling);
        let columns = symbolic.diagonals.len();
        let longest = tiling.columns.iter().map(Vec::len).max().unwrap_or(0);
        let solver = Self {
            info: SolverInfo {
                solver,
                ordering: order.ordering.name(),
                kernels: method.isa.name(),
                factor_entries: tiling.factor_entries(),
                real_time: true,
            },
            tiles: vec![K::from_rows(&[[0.0; B]; B]); symbolic.tiles],
            thresholds: vec![[0.0; B]; columns],
            undivided: vec![K::from_rows(&[[0.0; B]; B]); longest * K::PANEL_WIDTH],
            scratch: [(); 2].map(|()| Scratch::new(K::zero_vector(), columns)),
            padded: [(); 2].map(|()| vec![0.0; if symbolic.in_place { 0 } else { B * columns }]),
            symbolic,
        };
        Ok(Checked::boxed(matrix, solver))
    }

    /// Copies the matrix into the factor's storage and sets the pivots' thresholds.
    #[inline(always)]
    fn scatter_values(&mut self, values: &[f64]) {
        let scatter = &self.symbolic.scatter;
        if scatter.by_rows.len() + scatter.by_columns.len() < self.tiles.len() {
            self.tiles.fill(K::from_rows(&[[0.0; B]; B]));
        }
        let tiles = self.tiles.as_mut_ptr();
        // SAFETY: the symbolic factor's offsets lie within the tiles, and within values of the analysed shape.
        unsafe {
            let block = |from: u32| &*values.as_ptr().add(from as usize).cast::<[[f64; B]; B]>();
            for transfer in &scatter.by_rows {
                *at(tiles, transfer.to) = K::from_rows(block(transfer.from));
            }
            for transfer in &scatter.by_columns {
                *at(tiles, transfer.to) = K::from_columns(block(transfer.from));
            }
            if !self.symbolic.in_place {
                for transfer in &scatter.entries {
                    *at(tiles, transfer.to).cast() = *values.get_unchecked(transfer.from as usize);
                }
                for &offset in &scatter.ones {
                    *at(tiles, offset).cast() = 1.0_f64;
                }
            }
        }
        self.symbolic
            .thresholds
            .compute(values, self.thresholds.as_flattened_mut());
    }

    /// Finds which pivot of a column failed, and how.
    #[cold]
    fn diagnose(&self, column: usize) -> SolveError {
        let diagonal = std::ptr::from_ref(&self.tiles[self.symbolic.diagonals[column] as usize]);
        // SAFETY: `entry_index` is within a tile, which holds nothing but `f64`s.
        let entry = |r, c| unsafe { *diagonal.cast::<f64>().add(K::entry_index(r, c)) };
        let pivots = ScalarPivots::<B>::new(Math::PORTABLE, entry).pivots;
        let margin = |i: usize| pivots[i] / self.thresholds[column][i];
        // The kernel rounds in its own way, so a pivot that failed there may just pass here.
        let passes = |i: usize| margin(i) > 2.0 && margin(i).is_finite();
        let Some(failed) = (0..B).find(|&i| !passes(i)) else {
            return SolveError::NonFinite;
        };
        let coordinate = self.symbolic.coordinates[column][failed];
        SolveError::of_pivot(pivots[failed], margin(failed), coordinate)
    }

    #[inline(always)]
    fn solve_all<const R: usize>(
        &mut self,
        mut vectors: [&mut [f64]; R],
    ) -> Result<(), SolveError> {
        let in_place = self.symbolic.in_place;
        let coordinates = self.symbolic.coordinates.as_flattened();
        let x: [*mut f64; R] = std::array::from_fn(|r| {
            if in_place {
                return vectors[r].as_mut_ptr();
            }
            for (entry, &coordinate) in self.padded[r].iter_mut().zip(coordinates) {
                *entry = vectors[r].get(coordinate as usize).copied().unwrap_or(0.0);
            }
            self.padded[r].as_mut_ptr()
        });
        let finite = K::run(
            // SAFETY: the storage was made for the symbolic factor, whose positions are those of `x`.
            #[inline(always)]
            || unsafe { substitute::<K, B, R>(&self.symbolic, &self.tiles, &mut self.scratch, x) },
        );
        if !in_place {
            for (vector, padded) in vectors.iter_mut().zip(&self.padded) {
                for (&entry, &coordinate) in padded.iter().zip(coordinates) {
                    if let Some(value) = vector.get_mut(coordinate as usize) {
                        *value = entry;
                    }
                }
            }
        }
        if finite {
            Ok(())
        } else {
            Err(SolveError::NonFinite)
        }
    }
}

impl<K: Kernel<B>, const B: usize> Factorisation for Ldlt<K, B> {
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError> {
        let eliminated = K::run(
            #[inline(always)]
            || {
                self.scatter_values(values);
                // SAFETY: the storage was made for the symbolic factor.
                unsafe {
                    eliminate::<K, B>(
                        &self.symbolic,
                        &mut self.tiles,
                        &self.thresholds,
                        &mut self.undivided,
                    )
                }
            },
        );
        eliminated.map_err(|column| self.diagnose(column))
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        self.solve_all([x])
    }

    fn solve_pair(&mut self, x: &mut [f64], y: &mut [f64]) -> Result<(), SolveError> {
        self.solve_all([x, y])
    }

    fn info(&self) -> SolverInfo {
        self.info
    }
}
