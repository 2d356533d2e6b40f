//! The Linux calls that real time needs.

pub mod clock;
pub mod cpu;
pub mod fatal;
pub mod memory;
pub mod process;
pub mod profile;
pub mod signal_forwarding;
pub mod thread;
