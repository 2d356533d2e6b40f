//! The checks that every solver shares.

use super::{
    capture,
    matrix::SymmetricMatrix,
    method::Ordering,
    solver::{AnalyseError, SolveError, Solver, SolverInfo},
};
use hardloop_core::sys::profile::Phase;

/// A pivot this small against the entries it came from is round-off, not information.
pub(super) const PIVOT_TOLERANCE: f64 = 16.0 * f64::EPSILON;

/// Refuses a factorisation that would take a gigabyte. This also keeps offsets within 32 bits.
pub(super) fn check_size(bytes: u64, solver: &str, ordering: Ordering) -> Result<(), AnalyseError> {
    if bytes < 1_000_000_000 {
        return Ok(());
    }
    Err(AnalyseError(format!(
        "the solver `{solver}` with the ordering `{}` needs at least {} MB for this system, and \
         the limit is 1000 MB; use `auto` for both, or a smaller model",
        ordering.name(),
        bytes / 1_000_000
    )))
}

/// Fails unless every value is finite. Branch-free, so that it vectorises.
#[inline(always)]
pub(super) fn check_finite(values: &[f64]) -> Result<(), SolveError> {
    let finite = values
        .iter()
        .fold(true, |all, value| all & value.is_finite());
    if finite {
        Ok(())
    } else {
        Err(SolveError::NonFinite)
    }
}

/// A solver without argument checks. [`Checked`] makes a [`Solver`] of it.
pub(crate) trait Factorisation: Send {
    /// Factors a matrix with the values of one that has the analysed pattern.
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError>;
    /// Solves for a vector of the right length, after a factorisation that succeeded.
    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError>;
    fn solve_pair(&mut self, x: &mut [f64], y: &mut [f64]) -> Result<(), SolveError> {
        self.solve(x).and_then(|()| self.solve(y))
    }
    fn info(&self) -> SolverInfo;
}

/// Checks shapes, and that a solve follows a successful factorisation.
pub(crate) struct Checked<F> {
    analysed: SymmetricMatrix,
    dimension: usize,
    factored: bool,
    inner: F,
}

impl<F: Factorisation + 'static> Checked<F> {
    pub fn boxed(analysed: &SymmetricMatrix, inner: F) -> Box<dyn Solver> {
        let dimension = analysed.dimension();
        Box::new(Self {
            analysed: analysed.clone(),
            dimension,
            factored: false,
            inner,
        })
    }
}

impl<F> Checked<F> {
    #[inline(always)]
    fn check_ready(&self, x: &[f64]) -> Result<(), SolveError> {
        if x.len() != self.dimension {
            return Err(SolveError::WrongShape);
        }
        if self.factored {
            Ok(())
        } else {
            Err(SolveError::NotFactored)
        }
    }
}

impl<F: Factorisation> Solver for Checked<F> {
    fn factor(&mut self, matrix: &SymmetricMatrix) -> Result<(), SolveError> {
        let _phase = Phase::Factorisation.enter();
        self.factored = false;
        if !matrix.has_pattern_of(&self.analysed) {
            return Err(SolveError::WrongShape);
        }
        if let Err(error) = self.inner.factor(matrix.values()) {
            // A NaN shows up as a bad pivot, but the NaN is the cause to report.
            return check_finite(matrix.values()).and(Err(error));
        }
        self.factored = true;
        if capture::is_armed() {
            capture::store(matrix, self.inner.info());
        }
        Ok(())
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        let _phase = Phase::Solves.enter();
        self.check_ready(x)?;
        self.inner.solve(x)
    }

    fn solve_pair(&mut self, x: &mut [f64], y: &mut [f64]) -> Result<(), SolveError> {
        let _phase = Phase::Solves.enter();
        self.check_ready(x).and(self.check_ready(y))?;
        self.inner.solve_pair(x, y)
    }

    fn info(&self) -> SolverInfo {
        self.inner.info()
    }
}
