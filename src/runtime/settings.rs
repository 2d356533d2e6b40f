//! How a rig is to be run.

use std::path::PathBuf;

use serde::Serialize;

use hardloop_core::{input::Place, signal::Span};

/// What paces the steps. It changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// One step in each period of the wall clock.
    #[default]
    Realtime,
    /// As fast as it goes.
    Free,
}

/// All that a run needs to know besides the blocks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// What reports call the rig.
    pub name: String,
    /// The base step.
    pub step: Span,
    /// How long to simulate, or `None` to run until stopped.
    pub duration: Option<Span>,
    /// What paces the steps.
    pub clock: Clock,
    /// How long to wait for a test's ready condition.
    pub ready_timeout: Span,
    /// What to ask of the host.
    pub realtime: Realtime,
    /// What to do when something goes wrong.
    pub policy: Policy,
    pub(crate) supervision: Supervision,
}

/// What a service manager does for a run that cannot end by itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Supervision {
    /// Where it finds the safe frames of a process that has died.
    pub(crate) safe_frames_folder: Option<PathBuf>,
    /// Whether it ends and restarts a process whose loop is frozen.
    pub(crate) has_watchdog: bool,
}

/// What to ask of the host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Realtime {
    /// Where the loop thread runs.
    pub(crate) loop_thread: ThreadSettings,
    /// Where each worker thread runs, in the order of [`Catalogue::threads`](super::Catalogue::threads).
    pub(crate) threads: Vec<ThreadSettings>,
    /// How long before a deadline the loop stops sleeping and spins.
    pub spin: Span,
    /// Whether to refuse to run without all that was asked for.
    pub strict: bool,
}

/// A thread's core and priority.
#[derive(Clone, Debug)]
pub(crate) struct ThreadSettings {
    /// Its core.
    pub(crate) core: Affinity,
    /// Its `SCHED_FIFO` priority, or 0 for ordinary scheduling.
    pub(crate) priority: u8,
}

/// The choice of a thread's core.
#[derive(Clone, Debug)]
pub(crate) enum Affinity {
    /// An isolated core if the host has one, or else the last that no other rig uses.
    Auto,
    /// Not pinned.
    Any,
    /// This core, and where the rig says so.
    Number(usize, Place),
}

/// What to do when something goes wrong.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// What follows a step that ends after its deadline.
    pub on_overrun: OnOverrun,
    /// The most lag that is made up. Beyond it, periods are skipped.
    pub max_catch_up: Span,
    /// The overruns that do not stop the run.
    pub allowed_overruns: OverrunLimits,
    /// What follows a fault in a block.
    pub on_fault: OnFault,
    /// How late a step may be before the safe values are sent for it, and the run ends.
    pub frozen_after: Option<Span>,
    /// Whether a file that cannot be written stops the run.
    pub stops_on_write_error: bool,
}

/// What follows a step that ends after its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnOverrun {
    /// Run the next steps back to back, until simulated time is level with the wall clock.
    CatchUp,
    /// Wait for the next period. Simulated time stays behind by the periods skipped.
    Skip,
}

/// The overruns that do not stop the run. `u64::MAX` is no limit.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OverrunLimits {
    /// In the whole run.
    pub total: u64,
    /// In a row.
    pub consecutive: u64,
    /// For this long at the start, overruns are counted but not held against the limits.
    pub startup: Span,
}

/// What follows a fault in a block or an `Io`. Either way the safe values go out at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFault {
    /// End the run.
    Stop,
    /// Keep sending the safe values until an operator resets the rig.
    Safe,
}
