//! The solver core in a Zynq's fabric: its driver, and a linear solver that outlives it.
//!
//! A [`Core`] is the device. A rig shares one among its mechanisms, and backs it with a twin in
//! software that computes the same bits, so that no failure of the core changes a result.
//!
//! ```no_run
//! use hardloop::fpga::{Core, Options};
//!
//! let mut core = Core::open(&Options::default())?;
//! core.factor(2, &[4.0, 2.0, 2.0, 2.0])?;
//! let mut x = [6.0, 4.0];
//! core.solve(&mut x)?;
//! assert_eq!(x, [1.0, 1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod core;
mod fabric;
mod offloads;
mod registers;
mod report;
pub mod self_test;
mod solver;
mod twin;
mod uio;
mod window;

use std::{fmt, path::PathBuf, time::Duration};

pub use self::core::{Core, Failure};
pub use fabric::{Choice, Fabric};
pub use report::{Fallbacks, FpgaReport};

/// How the driver waits for the core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// It reads a register until the answer is there, which is the quickest.
    #[default]
    Poll,
    /// It sleeps until the core's interrupt.
    Interrupt,
}

impl Wait {
    pub const NAMED: [(&str, Self); 2] = [("poll", Self::Poll), ("interrupt", Self::Interrupt)];
}

/// Which core to open, and how to wait for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// A UIO device, or the file of a simulated one. Without it, the first free UIO device named
    /// `hardloop_solver`.
    pub device: Option<PathBuf>,
    /// How to wait.
    pub wait: Wait,
    /// How long a request may take. Without it, 1 ms, or 2 s for a simulated device.
    pub timeout: Option<Duration>,
    /// The folder that holds `sys` and `dev`.
    pub root: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: None,
            wait: Wait::Poll,
            timeout: None,
            root: "/".into(),
        }
    }
}

/// Why there is no core to use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// None was named, and the kernel lists none.
    Absent,
    /// One was named or found, and this is what is wrong with it.
    Unusable(String),
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(f, "there is no UIO device named `{}`", uio::NAME),
            Self::Unusable(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for OpenError {}
