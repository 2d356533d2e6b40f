//! What every linear solver offers, in software or in hardware.

use std::fmt;

use super::matrix::SymmetricMatrix;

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
    /// What is wrong with a pivot that is `margin` times its threshold, which is too little.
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
