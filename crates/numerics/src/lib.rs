//! The numerical methods of hardloop. Each allocates when it is set up, and never in a step.
//!
//! - [`linalg`]: symmetric block-sparse matrices, fill-reducing orderings, and LDLᵀ and LU solvers.
//! - [`integrate`]: fixed-step explicit and implicit integrators.
//! - [`table`]: look-up tables with linear interpolation.
//! - [`square`]: the exponential and the spectral radius of a small matrix.
//! - [`geometry`]: vectors and rotations in three dimensions.
//! - [`fpga`]: the driver of the solver core in a Zynq's FPGA.
//!
//! A unit mass on a spring whose force comes from a table, through one period:
//!
//! ```
//! use hardloop_numerics::integrate::{Explicit, Rule};
//! use hardloop_numerics::table::Curve;
//!
//! let spring = Curve::new(vec![[-1.0, -1.0], [1.0, 1.0]]).unwrap();
//! let derivative = |y: &[f64]| [y[1], -spring.at(y[0]).0];
//! let (mut rk4, mut y) = (Explicit::new(Rule::Rk4, 2), [1.0, 0.0]);
//! for _ in 0..100 {
//!     let (present, h) = (derivative(&y), std::f64::consts::TAU / 100.0);
//!     rk4.step(&mut y, &present, h, |y, rate| rate.copy_from_slice(&derivative(y)));
//! }
//! assert!((y[0] - 1.0).abs() < 1e-6);
//! ```

pub mod fpga;
pub mod geometry;
pub mod integrate;
pub mod linalg;
pub mod square;
pub mod table;
