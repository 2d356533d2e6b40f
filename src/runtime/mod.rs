//! Running a wired rig: the schedule, its deadlines, the fault policy and the statistics.
//!
//! A [`Machine`] computes steps and knows no clock. A [`Run`] gives it a thread, paces it, and
//! ends in a [`Report`]. A [`Controller`] operates a run from another thread.

mod attached_io;
mod bins;
mod catalogue;
mod command;
mod controller;
mod costs;
mod coverage;
mod diagnosis;
mod drill;
mod engine;
mod estimates;
mod guard;
mod io_list;
mod journal;
mod local_peers;
mod machine;
mod pacer;
mod placement;
pub(crate) mod program;
pub mod report;
pub(crate) mod request;
mod rerun;
mod run;
mod script;
mod settings;
mod statistics;
mod status;
mod summary;
mod survey;
#[cfg(feature = "console")]
mod viewing;
mod watchdog;

pub(crate) use attached_io::{AttachedIo, IoSection};
pub use catalogue::{BlockInfo, Catalogue, SignalInfo, Writer};
pub(crate) use command::Action;
pub use controller::{Controller, Moment, Subscription};
pub(crate) use coverage::{Coverage, PartKind, ScenarioPart};
pub(crate) use diagnosis::Question;
pub(crate) use drill::{BlockFault, Drill};
pub(crate) use guard::{Dependency, Guard, Origin, Ready, Subject, Surroundings, Usage};
pub(crate) use io_list::IoList;
pub(crate) use journal::{Entry, JournalReader, Turn, When, journal};
pub(crate) use local_peers::Companion;
pub use machine::{FaultReport, Machine};
pub use placement::{Granted, ThreadGrant};
pub use report::Report;
pub(crate) use request::{RecordedRequest, Request};
pub(crate) use rerun::Rerun;
pub use run::Run;
pub(crate) use script::{Condition, Cue, Effect, InjectedFault, Scenario};
pub(crate) use settings::Supervision;
pub use settings::{Allowances, Clock, Core, OnFault, OnOverrun, Policy, Realtime, Seat, Settings};
pub use status::{State, Status};
