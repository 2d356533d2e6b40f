//! Captures the matrix that a model factors, for benchmarks.

use std::cell::{Cell, RefCell};
use std::fmt::Write;

use super::matrix::SymmetricMatrix;
use super::solver::SolverInfo;

thread_local! {
    static IS_ARMED: Cell<bool> = const { Cell::new(false) };
    static CAPTURED: RefCell<Option<CapturedMatrix>> = const { RefCell::new(None) };
}

/// A matrix that was factored, and what factored it.
#[derive(Clone, Debug)]
pub struct CapturedMatrix {
    /// The matrix.
    pub matrix: SymmetricMatrix,
    /// The solver.
    pub info: SolverInfo,
}

impl CapturedMatrix {
    /// Runs `work`, and copies the first matrix that a solver factors on this thread.
    pub fn capture<T>(work: impl FnOnce() -> T) -> (T, Option<Self>) {
        IS_ARMED.set(true);
        let result = work();
        IS_ARMED.set(false);
        (result, CAPTURED.take())
    }

    /// The matrix in the Matrix Market format, at full precision.
    pub fn to_matrix_market(&self) -> String {
        let (n, entries) = (self.matrix.dimension(), self.matrix.lower_entries().count());
        let mut text =
            format!("%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {entries}\n");
        for (row, column, index) in self.matrix.lower_entries() {
            _ = writeln!(
                text,
                "{} {} {:e}",
                row + 1,
                column + 1,
                self.matrix.values()[index]
            );
        }
        text
    }
}

#[inline(always)]
pub(super) fn is_armed() -> bool {
    IS_ARMED.get()
}

#[cold]
pub(super) fn store(matrix: &SymmetricMatrix, info: SolverInfo) {
    IS_ARMED.set(false);
    CAPTURED.set(Some(CapturedMatrix {
        matrix: matrix.clone(),
        info,
    }));
}
