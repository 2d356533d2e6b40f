//! The Linux calls that real time needs.

pub mod clock;
pub mod cpu;
pub(crate) mod fatal;
pub mod memory;
pub mod process;
pub mod profile;
pub(crate) mod stray_signals;
pub mod thread;
