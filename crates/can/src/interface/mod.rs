//! Interfaces to the outside, and the CAN thread that serves them.
//!
//! The loop thread and the CAN thread share a bounded lock-free queue in each direction for each
//! bus, and counters. Whatever may block or fail happens on the CAN thread.

mod config;
mod driver;
mod event;
mod handle;
mod name;
pub mod slcan;
mod socketcan;
mod thread;
mod worker;

pub(crate) use config::{ControllerRequirements, InterfaceConfig};
pub(crate) use event::InterfaceEvent;
pub(crate) use handle::InterfaceHandle;
pub use name::Interface;
pub(crate) use socketcan::{bitrate_of, is_same_bitrate};
pub(crate) use thread::{CanThread, send_once};
