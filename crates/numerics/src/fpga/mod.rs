//! The solver core in a Zynq's FPGA: its driver, and a linear solver that falls back to software.
//!
//! A [`Core`] is the device. A rig's mechanisms share one through an [`FpgaBackend`], which falls
//! back to a bit-exact software model, so that no failure of the core changes a result.
//!
//! ```no_run
//! use hardloop_numerics::fpga::{Core, Options};
//!
//! let mut core = Core::open(&Options::default())?;
//! core.factor(2, &[4.0, 2.0, 2.0, 2.0])?;
//! let mut x = [6.0, 4.0];
//! core.solve(&mut x)?;
//! assert_eq!(x, [1.0, 1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod core;
mod error;
mod model;
mod open;
mod operations;
mod options;
mod registers;
mod report;
pub mod self_test;
mod solver;
mod uio;
mod window;

pub use self::core::Core;
pub use backend::{BackendChoice, FpgaBackend};
pub use error::{OpenError, RequestError};
pub use options::{Options, Wait};
pub use report::{Fallbacks, FpgaReport};
