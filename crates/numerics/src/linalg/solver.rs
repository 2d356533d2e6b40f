//! What every linear solver offers, in software or in hardware.

use std::fmt;

use super::{matrix::SymmetricMatrix, method::Ordering, probe};
use hardloop_core::sys::profile::Phase;

/// A pivot this small against the entries it came from is round-off, not information.
pub(super) const PIVOT_TOLERANCE: f64 = 16.0 * f64::EPSILON;

/// A factorisation of matrices that all have one pattern.
///
/// Neither `factor` nor `solve` panics, and neither allocates if [`SolverInfo::real_time`] is set.
pub trait Solver: Send {
    /// Factors `matrix`, which must have the pattern that was analysed. After an error, `solve`
    /// refuses until a factorisation succeeds.
    fn factor(&mut self, matrix: &SymmetricMatrix) -> Result<(), SolveError>;

    /// Replaces the right-hand side `x` with the solution. After an error `x` means nothing.
    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError>;

    /// Solves for two right-hand sides, which can cost little more than one.
    fn solve_pair(&mut self, x: &mut [f64], y: &mut [f64]) -> Result<(), SolveError> {
        self.solve(x)?;
        self.solve(y)
    }

    /// What this solver is.
    fn info(&self) -> SolverInfo;
}

/// Makes solvers: all ordering, symbolic work and allocation happens here.
pub trait Analyse: Send + Sync {
    /// A solver for matrices with the pattern of `matrix`, whose values are not read.
    fn analyse(&self, matrix: &SymmetricMatrix) -> Result<Box<dyn Solver>, AnalyseError>;
}

/// A solver's description, for reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SolverInfo {
    /// The solver's name, never `auto`.
    pub solver: &'static str,
    /// The ordering's name, never `auto`.
    pub ordering: &'static str,
    /// The instruction set of its kernels.
    pub kernels: &'static str,
    /// The entries of its factors, leaving out padding. A solver that pivots counts its last factors.
    pub factor_entries: usize,
    /// Whether it factors and solves in bounded time, without allocating.
    pub real_time: bool,
}

/// Why a system has no trustworthy solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolveError {
    /// A pivot vanished, to within round-off.
    Singular {
        /// A coordinate that the matrix does not determine.
        coordinate: u32,
    },
    /// A pivot had the wrong sign.
    Indefinite {
        /// The pivot's coordinate.
        coordinate: u32,
    },
    /// The matrix, the right-hand side or the solution holds an infinity or a NaN.
    NonFinite,
    /// The matrix or the vector is not of the shape that was analysed.
    WrongShape,
    /// No factorisation has succeeded since the last one that failed.
    NotFactored,
    /// The device or library behind the solver failed.
    Backend,
}

impl SolveError {
    /// What is wrong with a pivot that is `margin` times its floor, which is too little.
    pub(super) fn of_pivot(pivot: f64, margin: f64, coordinate: u32) -> Self {
        if !pivot.is_finite() {
            Self::NonFinite
        } else if margin < -1.0 {
            Self::Indefinite { coordinate }
        } else {
            Self::Singular { coordinate }
        }
    }

    /// The cause in a few words, with no formatting.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Singular { .. } => "the matrix is singular",
            Self::Indefinite { .. } => "the matrix is indefinite",
            Self::NonFinite => "the linear system holds a value that is not finite",
            Self::WrongShape => "the linear system is not of the shape that was analysed",
            Self::NotFactored => "the matrix has not been factored",
            Self::Backend => "the solver's device or library failed",
        }
    }

    /// The coordinate at which the factorisation stopped, if it stopped at one.
    pub fn coordinate(self) -> Option<usize> {
        match self {
            Self::Singular { coordinate } | Self::Indefinite { coordinate } => {
                Some(coordinate as usize)
            }
            _ => None,
        }
    }
}

impl fmt::Display for SolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason())?;
        self.coordinate().map_or(Ok(()), |coordinate| {
            write!(f, " at coordinate {coordinate}")
        })
    }
}

impl std::error::Error for SolveError {}

/// Why a solver cannot take matrices of some pattern, and what to use instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnalyseError(pub String);

impl fmt::Display for AnalyseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for AnalyseError {}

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

/// The arithmetic of a solver. [`Checked`] makes a [`Solver`] of it.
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

/// Refuses the calls that a [`Factorisation`] must never see.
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
            // A NaN shows up as a bad pivot, but it is the NaN that the user must hear of.
            return check_finite(matrix.values()).and(Err(error));
        }
        self.factored = true;
        if probe::is_wanted() {
            probe::give(matrix, self.inner.info());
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
