//! Running a wired rig: the schedule, its deadlines, the fault policy and the statistics.
//!
//! A [`Machine`] computes steps and knows no clock. A [`Run`] gives it a thread, paces it, and
//! ends in a [`Report`]. A [`Controller`] operates a run from another thread.

mod attached_io;
mod catalogue;
mod coarse_histogram;
mod command;
mod controller;
mod costs;
mod coverage;
mod distortion;
mod drill;
mod engine;
mod estimates;
mod failure;
mod freshness_guard;
mod input_source;
mod io_list;
mod journal;
mod machine;
mod pacer;
mod placement;
#[cfg(feature = "console")]
mod playback;
pub(crate) mod program;
mod replay_engine;
pub mod report;
pub(crate) mod request;
mod run;
mod scenario;
mod settings;
mod signals;
mod statistics;
mod status;
mod summary;
mod telemetry;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use attached_io::{AttachedIo, IoSection};
pub use catalogue::{BlockInfo, Catalogue, SignalInfo, Writer};
pub(crate) use command::{Command, DiagnosticRequest};
pub use controller::{Controller, Moment, Subscription};
pub(crate) use coverage::{Coverage, CoverageItem, CoverageKind};
pub(crate) use distortion::Distortion;
pub(crate) use drill::{BlockFault, Drill};
pub(crate) use freshness_guard::{
    Dependency, FreshnessGuard, GuardTarget, InputUse, IoView, ReadyCondition, SignalOrigin,
};
pub use hardloop_core::row_queue;
pub(crate) use input_source::{InputSource, Operand};
pub(crate) use io_list::IoList;
pub(crate) use journal::{CycleKind, CycleStamp, JournalEntry, JournalReader, journal};
pub(crate) use machine::LocalPeer;
pub use machine::{FaultReport, Machine};
pub use placement::{Granted, ThreadGrant};
pub(crate) use replay_engine::ReplayEngine;
pub use report::Report;
pub(crate) use request::{RecordedRequest, Request};
pub use run::Run;
pub(crate) use scenario::{Condition, Effect, InjectedFault, Scenario, ScenarioEvent};
pub(crate) use settings::{Affinity, Supervision, ThreadSettings};
pub use settings::{Clock, OnFault, OnOverrun, OverrunLimits, Policy, Realtime, Settings};
pub(crate) use signals::TIME_SLOT;
pub use status::{State, Status};

/// Locks a mutex even if it is poisoned.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
