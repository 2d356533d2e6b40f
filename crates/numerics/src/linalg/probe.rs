//! A look at the system that a model solves, for benchmarks.

use std::cell::{Cell, RefCell};
use std::fmt::Write;

use super::matrix::SymmetricMatrix;
use super::solver::SolverInfo;

thread_local! {
    static WANTED: Cell<bool> = const { Cell::new(false) };
    static TAKEN: RefCell<Option<Specimen>> = const { RefCell::new(None) };
}

/// A matrix that was factored, and what factored it.
#[derive(Clone, Debug)]
pub struct Specimen {
    /// The matrix.
    pub matrix: SymmetricMatrix,
    /// The solver.
    pub info: SolverInfo,
}

impl Specimen {
    /// Runs `work`, and copies the first matrix that a solver factors on this thread.
    pub fn take_from<T>(work: impl FnOnce() -> T) -> (T, Option<Self>) {
        WANTED.set(true);
        let result = work();
        WANTED.set(false);
        (result, TAKEN.take())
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
pub(super) fn is_wanted() -> bool {
    WANTED.get()
}

#[cold]
pub(super) fn give(matrix: &SymmetricMatrix, info: SolverInfo) {
    WANTED.set(false);
    TAKEN.set(Some(Specimen {
        matrix: matrix.clone(),
        info,
    }));
}
