//! What the runtime tells an [`Io`](super::Io) when it opens it, and in each cycle.

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use hardloop_can::{Arrival, FrameEvent};
use hardloop_core::sys::cpu;

const MAX_NOTICES: usize = 64;

/// What an [`Io`](super::Io) is opened with.
#[derive(Debug)]
pub struct OpenContext {
    /// Whether the run follows the wall clock. If not, it runs as fast as it can.
    pub is_real_time: bool,
    /// The cores that no real-time thread uses.
    pub(crate) other_cores: Vec<usize>,
    /// The loop's `SCHED_FIFO` priority, or 0.
    pub(crate) loop_priority: u8,
    /// Where a service manager finds the safe frames of a process that has died.
    pub(crate) safe_frames_folder: Option<PathBuf>,
    pub(crate) notices: Notices,
}

impl OpenContext {
    /// A function for a new thread to call first. It keeps that thread off the real-time cores.
    pub fn thread_setup(&self) -> impl FnOnce() + Send + use<> {
        let cores = self.other_cores.clone();
        // On failure the thread stays where the scheduler put it.
        move || _ = cpu::set_affinity(&cores)
    }
}

/// One period of the loop.
pub struct Cycle<'a> {
    /// When it started, in nanoseconds on `CLOCK_MONOTONIC`.
    pub now_ns: u64,
    /// The steps computed since t = 0. In `write` that includes this cycle's.
    pub steps: u64,
    /// Whether it computes a step. It does not while the rig is paused, waiting or safe.
    pub is_step: bool,
    /// Called for each frame that the rig's own node receives.
    pub(crate) on_arrival: &'a mut dyn FnMut(&Arrival),
    /// Called for each frame on any bus.
    pub(crate) on_frame: &'a mut dyn FnMut(FrameEvent),
}

/// Lines for the operator, from I/O threads. The loop never touches it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notices(Arc<Mutex<VecDeque<String>>>);

impl Notices {
    /// Adds a line. If nobody takes them, only the newest are kept.
    pub(crate) fn push(&self, line: String) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == MAX_NOTICES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub(crate) fn take(&self) -> VecDeque<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
