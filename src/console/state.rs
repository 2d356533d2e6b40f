//! What the console's threads share.

use std::{
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Instant,
};

use super::{Source, access::AccessControl, session::BrowserSession};
use crate::runtime::report::ControlCounts;

pub(super) struct ConsoleState {
    pub source: Source,
    pub access_control: AccessControl,
    pub sessions: Mutex<Vec<Arc<BrowserSession>>>,
    pub counts: Mutex<ControlCounts>,
    pub is_closing: AtomicBool,
    /// Whether the broadcaster has queued its last messages.
    pub has_ended: AtomicBool,
    pub started: Instant,
}

impl ConsoleState {
    /// The clock by which a page knows the age of its data.
    pub fn clock_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1e3
    }
}
