//! KLU, UMFPACK and CHOLMOD, for comparison. They allocate as they factor, so none is real-time.

#![allow(unsafe_code)] // Calls into `shim.c`.

use std::{
    ffi::{c_int, c_void},
    ptr::NonNull,
};

use super::{
    checked::{Factorisation, PIVOT_TOLERANCE, check_finite},
    compressed::CompressedColumns,
    elimination::block_graph,
    matrix::SymmetricMatrix,
    method::{Ordering, SolverKind},
    ordering::{self, Multipliers},
    pivot_thresholds::PivotThresholds,
    solver::{AnalyseError, SolveError, SolverInfo},
};

unsafe extern "C" {
    fn hardloop_suitesparse_new(
        library: c_int,
        n: c_int,
        starts: *const c_int,
        rows: *const c_int,
        ordering: c_int,
        given: *const c_int,
    ) -> *mut c_void;
    fn hardloop_suitesparse_factor(
        solver: *mut c_void,
        values: *const f64,
        pivots: *mut f64,
        columns: *mut c_int,
    ) -> f64;
    fn hardloop_suitesparse_solve(solver: *mut c_void, x: *mut f64, b: *const f64) -> c_int;
    fn hardloop_suitesparse_free(solver: *mut c_void);
}

/// The shim's `enum ordering`.
const GIVEN: c_int = 0;
const OWN_AMD: c_int = 1;
const OWN_COLAMD: c_int = 2;

pub(super) struct SuiteSparse {
    handle: NonNull<c_void>,
    /// The column starts and the rows, which the handle points to.
    _structure: [Vec<c_int>; 2],
    info: SolverInfo,
    matrix: CompressedColumns,
    values: Vec<f64>,
    /// Each step's pivot and column.
    pivots: Vec<f64>,
    columns: Vec<c_int>,
    /// For CHOLMOD, which does not pivot: the threshold of each coordinate's pivot.
    thresholds: Option<PivotThresholds>,
    threshold_values: Vec<f64>,
    rhs: Vec<f64>,
}

// SAFETY: the libraries keep all their state behind the handle, which only this value uses.
unsafe impl Send for SuiteSparse {}

impl SuiteSparse {
    pub fn new(
        matrix: &SymmetricMatrix,
        kind: SolverKind,
        ordering: Ordering,
    ) -> Result<Self, AnalyseError> {
        let (pattern, n) = (matrix.pattern(), matrix.dimension());
        let pivoting = kind != SolverKind::Cholmod;
        let ordering = match ordering {
            Ordering::Auto if pivoting && pattern.is_saddle_point() => Ordering::Colamd,
            Ordering::Auto => Ordering::Amd,
            other => other,
        };
        let (order, own) = if pivoting {
            let own = match ordering {
                Ordering::Amd => OWN_AMD,
                Ordering::Colamd => OWN_COLAMD,
                _ => GIVEN,
            };
            (ordering::order(&block_graph(pattern), ordering), own)
        } else {
            (
                ordering::order_blocks(pattern, ordering, Multipliers::Last),
                GIVEN,
            )
        };
        let library = match kind {
            SolverKind::Klu => 0,
            SolverKind::Umfpack => 1,
            _ => 2,
        };
        let narrow = |list: &[usize]| list.iter().map(|&i| i as c_int).collect::<Vec<_>>();
        let compressed = CompressedColumns::new(matrix);
        let (starts, rows) = (narrow(&compressed.starts), narrow(&compressed.rows));
        let given = narrow(&ordering::expand(pattern, &order));
        // SAFETY: the arrays describe `n` columns, and `starts` and `rows` live as long as the handle.
        let handle = unsafe {
            hardloop_suitesparse_new(
                library,
                n as c_int,
                starts.as_ptr(),
                rows.as_ptr(),
                own,
                given.as_ptr(),
            )
        };
        let failed = || {
            AnalyseError(format!(
                "the solver `{}` cannot analyse this system; use `auto`",
                kind.name()
            ))
        };
        Ok(Self {
            handle: NonNull::new(handle).ok_or_else(failed)?,
            values: vec![0.0; rows.len()],
            _structure: [starts, rows],
            info: SolverInfo {
                solver: kind.name(),
                ordering: ordering.name(),
                kernels: "suitesparse",
                factor_entries: 0,
                real_time: false,
            },
            matrix: compressed,
            pivots: vec![0.0; n],
            columns: vec![0; n],
            thresholds: (!pivoting)
                .then(|| PivotThresholds::new(matrix, &(0..n).collect::<Vec<_>>())),
            threshold_values: vec![0.0; n],
            rhs: vec![0.0; n],
        })
    }

    /// The libraries object only to a pivot of exactly zero.
    fn check_pivots(&mut self, values: &[f64]) -> Result<(), SolveError> {
        if let Some(thresholds) = &self.thresholds {
            thresholds.compute(values, &mut self.threshold_values);
        }
        for (&pivot, &column) in self.pivots.iter().zip(&self.columns) {
            let margin = match self.thresholds {
                Some(_) => pivot / self.threshold_values[column as usize],
                // Both LU codes scale the rows to a size of one.
                None => pivot.abs() / PIVOT_TOLERANCE,
            };
            if !(margin > 1.0 && margin.is_finite()) {
                return Err(SolveError::of_pivot(pivot, margin, column as u32));
            }
        }
        Ok(())
    }
}

impl Drop for SuiteSparse {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { hardloop_suitesparse_free(self.handle.as_ptr()) }
    }
}

impl Factorisation for SuiteSparse {
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError> {
        check_finite(values)?;
        for (value, &source) in self.values.iter_mut().zip(&self.matrix.sources) {
            *value = values[source];
        }
        // SAFETY: there is a value for each entry, and room for a pivot and a column for each step.
        let entries = unsafe {
            hardloop_suitesparse_factor(
                self.handle.as_ptr(),
                self.values.as_ptr(),
                self.pivots.as_mut_ptr(),
                self.columns.as_mut_ptr(),
            )
        };
        if entries < 0.0 {
            return Err(SolveError::Backend);
        }
        self.info.factor_entries = entries as usize;
        self.check_pivots(values)
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        self.rhs.copy_from_slice(x);
        // SAFETY: both vectors have the matrix's dimension, and the matrix has been factored.
        match unsafe {
            hardloop_suitesparse_solve(self.handle.as_ptr(), x.as_mut_ptr(), self.rhs.as_ptr())
        } {
            0 => Err(SolveError::Backend),
            _ => check_finite(x),
        }
    }

    fn info(&self) -> SolverInfo {
        self.info
    }
}
