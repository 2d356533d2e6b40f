//! Which core to open, and how.

use std::{path::PathBuf, time::Duration};

/// What the device tree calls the core.
pub(super) const DEVICE_NAME: &str = "hardloop_solver";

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
    /// Each choice, by its name in rig files.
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
