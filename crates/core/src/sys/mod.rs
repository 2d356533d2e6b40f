//! The Linux calls that real time needs.

pub mod clock;
pub mod cpu;
pub mod fatal;
pub mod memory;
pub mod process;
pub mod profile;
pub mod stray_signals;
pub mod thread;
