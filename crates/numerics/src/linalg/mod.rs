//! Symmetric block-sparse matrices and their solvers.
//!
//! The structure is described once, and from then on only numbers change:
//!
//! ```
//! use hardloop_numerics::linalg::{Analyse, Method, Pattern, SymmetricMatrix};
//!
//! let mut pattern = Pattern::new();
//! let (point, angle) = (pattern.add_block(2), pattern.add_block(1));
//! pattern.connect(point, angle);
//! let mut matrix = SymmetricMatrix::new(&pattern);
//! let slots = [(point, point), (angle, angle), (point, angle)]
//!     .map(|(row, column)| matrix.slot(row, column).unwrap());
//! let mut solver = Method::default().analyse(&matrix)?;
//!
//! // Nothing below allocates.
//! matrix.add(slots[0], [[4.0, 0.0], [0.0, 2.0]]);
//! matrix.add(slots[1], [[2.0]]);
//! matrix.add(slots[2], [[2.0], [0.0]]);
//! solver.factor(&matrix)?;
//! let mut x = [6.0, 2.0, 4.0];
//! solver.solve(&mut x)?;
//! assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-12));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analyse;
mod capture;
mod checked;
mod compressed;
mod dense_lu;
mod elimination;
mod isa;
mod ldlt;
mod matrix;
mod method;
mod ordering;
mod pattern;
mod pivot_thresholds;
mod solver;
mod sparse_lu;
mod static_lu;
#[cfg(feature = "suitesparse")]
mod suitesparse;

pub use capture::CapturedMatrix;
pub(crate) use checked::{Checked, Factorisation};
pub use isa::{Isa, Math};
pub use matrix::{Slot, SymmetricMatrix};
pub use method::{Method, Offload, Ordering, SolverKind};
pub use pattern::Pattern;
pub use solver::{Analyse, AnalyseError, SolveError, Solver, SolverInfo};
pub use static_lu::StaticLu;
