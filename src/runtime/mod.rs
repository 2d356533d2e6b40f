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
mod diagnostics;
mod drill;
mod engine;
mod estimates;
mod freshness_guard;
mod io_list;
mod journal;
mod local_peers;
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
mod statistics;
mod status;
mod summary;
mod telemetry;
mod watchdog;

pub(crate) use attached_io::{AttachedIo, IoSection};
pub use catalogue::{BlockInfo, Catalogue, SignalInfo, Writer};
pub(crate) use command::Command;
pub use controller::{Controller, Moment, Subscription};
pub(crate) use coverage::{Coverage, CoverageItem, CoverageKind};
pub(crate) use diagnostics::DiagnosticRequest;
pub(crate) use drill::{BlockFault, Drill};
pub(crate) use freshness_guard::{
    Dependency, FreshnessGuard, GuardTarget, InputUse, IoView, ReadyCondition, SignalOrigin,
};
pub(crate) use io_list::IoList;
pub(crate) use journal::{CycleKind, CycleStamp, JournalEntry, JournalReader, journal};
pub(crate) use local_peers::LocalPeer;
pub use machine::{FaultReport, Machine};
pub use placement::{Granted, ThreadGrant};
pub(crate) use replay_engine::ReplayEngine;
pub use report::Report;
pub(crate) use request::{RecordedRequest, Request};
pub use run::Run;
pub(crate) use scenario::{Condition, Effect, InjectedFault, Scenario, ScenarioEvent};
pub(crate) use settings::Supervision;
pub use settings::{
    Affinity, Clock, OnFault, OnOverrun, OverrunLimits, Policy, Realtime, Settings, ThreadSettings,
};
pub use status::{State, Status};
