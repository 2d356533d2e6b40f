//! Whatever is outside a rig and is not a CAN bus. See `docs/devices.md`.
//!
//! A [`Device`] runs on a thread of its own, and meets the loop only through two bounded,
//! wait-free queues. What it writes enters at the start of a step, where frames do.

mod attachment;
mod feed;
pub mod flightgear;
pub mod joystick;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

pub use attachment::{Attachment, DeviceReport};
pub use feed::{Feed, Inlet, feed};

use hardloop_core::{
    input::{Node, Result},
    part::{Context, Need},
    signal::Port,
    tap::Rows,
};

/// Reads one section of a rig, such as `[joystick.pilot]`.
pub type LoadDevice = fn(&Node, &mut Context<'_>) -> Result<Box<dyn Device>>;

/// What a device's thread does until [`Link::is_over`]. It returns figures for the report.
pub type Job = Box<dyn FnOnce(Link) -> Vec<(&'static str, u64)> + Send>;

/// A source of signals, a reader of them, or both. Loading one opens nothing.
pub trait Device: Send {
    /// The signals that it writes, each with the value that it has while the device is away.
    fn signals(&self) -> Vec<(Port, f64)> {
        Vec::new()
    }

    /// The values that it reads, at the end of each of its periods.
    fn needs(&self) -> Vec<Need> {
        Vec::new()
    }

    /// One line about it, for `check`, and again once it is open.
    fn describe(&self) -> String;

    /// Opens it, before the run starts. `None` means that there is nothing to do.
    fn open(&mut self) -> Result<Option<Job>>;
}

/// A device's ends of its queues.
#[derive(Debug)]
pub struct Link {
    /// For its [signals](Device::signals).
    pub feed: Feed,
    /// Its [needs](Device::needs), if it has any.
    pub rows: Option<Rows>,
    is_over: Arc<AtomicBool>,
}

impl Link {
    /// Whether the run has ended. The end waits for the job, which must therefore look often.
    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }
}
