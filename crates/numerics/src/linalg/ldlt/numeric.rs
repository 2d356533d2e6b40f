//! The solver's storage, and the order of its passes.

#![allow(unsafe_code)] // For the reason given in `walk`.

use super::columnwise::ScalarPivots;
use super::eliminate::eliminate;
use super::kernel::Kernel;
use super::plan::Plan;
use super::substitute::{Scratch, substitute};
use super::tiling::Tiling;
use super::walk::at;
use crate::linalg::elimination::{block_graph, column_counts, inverse, relabel};
use crate::linalg::isa::Math;
use crate::linalg::matrix::SymmetricMatrix;
use crate::linalg::method::{Method, SolverKind};
use crate::linalg::ordering::{Multipliers, order_blocks};
use crate::linalg::solver::{
    AnalyseError, Checked, Factorisation, SolveError, Solver, SolverInfo, check_size,
};

pub(super) struct Ldlt<K: Kernel<B>, const B: usize> {
    info: SolverInfo,
    plan: Plan<B>,
    /// L below the diagonal, and the factors of D on it.
    tiles: Vec<K::Tile>,
    /// What each pivot must exceed, with the sign that it must have.
    floors: Vec<[f64; B]>,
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
        let blocks = column_counts(&relabel(&block_graph(pattern), &inverse(&order.nodes)));
        let bytes =
            blocks.iter().map(|below| below + 1).sum::<u64>() * (size_of::<K::Tile>() as u64 + 16);
        check_size(bytes, solver, order.ordering)?;
        let tiling = Tiling::new(pattern, &order.nodes, B, K::PANEL_WIDTH);
        let plan = Plan::new::<K>(matrix, &tiling);
        let columns = plan.diagonals.len();
        let longest = tiling.columns.iter().map(Vec::len).max().unwrap_or(0);
        let solver = Self {
            info: SolverInfo {
                solver,
                ordering: order.ordering.name(),
                kernels: method.isa.name(),
                factor_entries: tiling.factor_entries(),
                real_time: true,
            },
            tiles: vec![K::from_rows(&[[0.0; B]; B]); plan.tiles],
            floors: vec![[0.0; B]; columns],
            undivided: vec![K::from_rows(&[[0.0; B]; B]); longest * K::PANEL_WIDTH],
            scratch: [(); 2].map(|()| Scratch::new(K::zero_vector(), columns)),
            padded: [(); 2].map(|()| vec![0.0; if plan.in_place { 0 } else { B * columns }]),
            plan,
        };
        Ok(Checked::boxed(matrix, solver))
    }

    /// Copies the matrix into the factor's storage and sets the pivots' floors.
    #[inline(always)]
    fn load(&mut self, values: &[f64]) {
        let loads = &self.plan.loads;
        if loads.by_rows.len() + loads.by_columns.len() < self.tiles.len() {
            self.tiles.fill(K::from_rows(&[[0.0; B]; B]));
        }
        let tiles = self.tiles.as_mut_ptr();
        // SAFETY: the plan's offsets lie within the tiles, and within values of the analysed shape.
        unsafe {
            let block = |from: u32| &*values.as_ptr().add(from as usize).cast::<[[f64; B]; B]>();
            for load in &loads.by_rows {
                *at(tiles, load.to) = K::from_rows(block(load.from));
            }
            for load in &loads.by_columns {
                *at(tiles, load.to) = K::from_columns(block(load.from));
            }
            if !self.plan.in_place {
                for load in &loads.entries {
                    *at(tiles, load.to).cast() = *values.get_unchecked(load.from as usize);
                }
                for &offset in &loads.ones {
                    *at(tiles, offset).cast() = 1.0_f64;
                }
            }
        }
        self.plan
            .floors
            .compute(values, self.floors.as_flattened_mut());
    }

    /// Finds which pivot of a column failed, and how.
    #[cold]
    fn diagnose(&self, column: usize) -> SolveError {
        let diagonal = std::ptr::from_ref(&self.tiles[self.plan.diagonals[column] as usize]);
        // SAFETY: `place` is within a tile, which holds nothing but `f64`s.
        let entry = |r, c| unsafe { *diagonal.cast::<f64>().add(K::place(r, c)) };
        let pivots = ScalarPivots::<B>::new(Math::PORTABLE, entry).pivots;
        let margin = |i: usize| pivots[i] / self.floors[column][i];
        // The kernel rounds in its own way, so a pivot that failed there may just pass here.
        let clear = |i: usize| margin(i) > 2.0 && margin(i).is_finite();
        let Some(failed) = (0..B).find(|&i| !clear(i)) else {
            return SolveError::NonFinite;
        };
        let coordinate = self.plan.coordinates[column][failed];
        SolveError::of_pivot(pivots[failed], margin(failed), coordinate)
    }

    #[inline(always)]
    fn solve_all<const R: usize>(
        &mut self,
        mut vectors: [&mut [f64]; R],
    ) -> Result<(), SolveError> {
        let in_place = self.plan.in_place;
        let coordinates = self.plan.coordinates.as_flattened();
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
            // SAFETY: the storage was made for the plan, whose positions are those of `x`.
            #[inline(always)]
            || unsafe { substitute::<K, B, R>(&self.plan, &self.tiles, &mut self.scratch, x) },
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
                self.load(values);
                // SAFETY: the storage was made for the plan.
                unsafe {
                    eliminate::<K, B>(
                        &self.plan,
                        &mut self.tiles,
                        &self.floors,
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
