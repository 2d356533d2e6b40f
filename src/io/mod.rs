//! A rig's connections to the outside world. CAN buses, devices and links are each an [`Io`].
//!
//! To add your own, implement [`Io`], write a [`LoadIo`] function for its section of a rig file,
//! and register that with [`cli::main_with_io`](crate::cli::main_with_io) or
//! [`Recipe::io_kind`](crate::rig::Recipe::io_kind). `examples/own-port` does so in one file, and
//! `docs/devices.md` describes it.

pub(crate) mod can;
mod context;
pub(crate) mod device;
mod inputs;
pub(crate) mod link;
pub(crate) mod lockstep;
mod report;

use std::{any::Any, io};

pub(crate) use context::Notices;
pub use context::{Cycle, OpenContext};
pub use inputs::{Input, Inputs};
pub use report::{
    CustomIoReport, DeviceReport, IoReport, LinkCounts, LinkReport, PeerState, ProgramReport,
};

use hardloop_core::{
    input::{Node, Result},
    part::{Context, Need},
    signal::StateVisitor,
};

/// Reads one section of a rig, such as `[joystick.pilot]`, without its keys `enabled` and `every`.
///
/// It must open nothing: `check` and `replay` call it too.
pub type LoadIo = fn(&Node, &mut Context<'_>) -> Result<Box<dyn Io>>;

/// Makes outputs safe from the watchdog's thread. See [`Io::freeze_handler`].
pub type FreezeHandler = Box<dyn FnOnce() + Send>;

/// A connection to the outside world: a source of inputs, a sink of outputs, or both.
///
/// A run calls [`open`](Self::open), then [`read`](Self::read) and [`write`](Self::write) in each
/// cycle, then [`go_safe`](Self::go_safe) and [`close`](Self::close). The runtime records the
/// inputs, so a replay calls none of these.
///
/// `read`, `write` and `go_safe` run on the loop thread, and must not allocate, lock or block.
/// Slow hardware needs a thread and a wait-free queue. An error or a panic in `read` or `write` is
/// a fault, which the rig's `policy.on_fault` handles.
pub trait Io: Any + Send {
    /// The signals that it gives the rig, in the order of their indices in [`Inputs`].
    fn inputs(&self) -> Vec<Input> {
        Vec::new()
    }

    /// The values that it takes from the rig, in the order that [`write`](Self::write) gets them.
    fn outputs(&self) -> Vec<Need> {
        Vec::new()
    }

    /// What `check` prints about it. `run` asks again once it is open.
    fn describe(&self) -> String;

    /// Opens it, before the run starts. An error keeps the run from starting.
    fn open(&mut self, context: &OpenContext) -> Result<()>;

    /// Starts a cycle: sets each input for which a new value has arrived.
    fn read(&mut self, _cycle: &mut Cycle<'_>, _inputs: &mut Inputs) -> io::Result<()> {
        Ok(())
    }

    /// Ends a cycle: sends the outputs, which are finite. A paused rig repeats the last ones.
    fn write(&mut self, _cycle: &Cycle<'_>, _outputs: &[f64]) -> io::Result<()> {
        Ok(())
    }

    /// Puts the outputs in their safe state. `now_ns` is the time as in [`Cycle::now_ns`].
    fn go_safe(&mut self, reason: SafeReason, now_ns: u64) -> io::Result<()>;

    /// Closes it after the run, and adds its figures to the report. It may block.
    fn close(&mut self, _report: &mut IoReport) -> io::Result<()> {
        Ok(())
    }

    /// What the watchdog's thread calls if the loop freezes or crashes, and so cannot call
    /// [`go_safe`](Self::go_safe). The runtime asks once, after [`open`](Self::open).
    fn freeze_handler(&self) -> Option<FreezeHandler> {
        None
    }

    /// Whether the other side follows the wall clock, so that a test must run in real time.
    fn needs_real_time(&self) -> bool {
        true
    }

    /// The names of what it cannot share, such as an address. Tests that name the same take turns.
    fn exclusive_resources(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes new outputs, for an `Io` that needs them ahead of [`write`](Self::write): at t = 0,
    /// after each step, and after each command that may change them. It ends the safe state.
    fn latch(&mut self, _outputs: &[f64]) {}

    /// In lockstep with another program: waits for it to join, before the first cycle. While it
    /// waits it must call `should_stop` often, which also tells the watchdog that it is alive.
    fn start(&mut self, _should_stop: ShouldStop) {}

    /// In lockstep: waits for the other side to finish the last cycle, on either clock.
    fn synchronise(&mut self) -> Readiness {
        Readiness::Ready
    }

    /// In lockstep: whether the free clock can start the next cycle. It must not block.
    fn poll(&mut self) -> Readiness {
        Readiness::Ready
    }

    /// In lockstep: tells the other side at once that the loop has ended.
    fn stop(&mut self, _has_failed: bool) {}

    /// Whether it is partly a simulation, as a CAN bus is, and so must run when it is not open:
    /// in a replay, and in [`Machine::step`](crate::runtime::Machine::step). Its inputs are then
    /// not recorded. What [`visit_inputs`](Self::visit_inputs) shows is.
    fn is_simulation(&self) -> bool {
        false
    }

    /// For a [simulation](Self::is_simulation): shows `state` all that later cycles depend on.
    fn visit_state(&mut self, _state: &mut StateVisitor<'_>) {}

    /// For a [simulation](Self::is_simulation): shows `state` what the last cycle took from outside.
    fn visit_inputs(&mut self, _state: &mut StateVisitor<'_>) {}
}

/// Tells whether the run has been asked to stop.
pub type ShouldStop = std::sync::Arc<dyn Fn() -> bool + Send + Sync>;

/// Why [`Io::go_safe`] is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SafeReason {
    /// A block or an `Io` has just failed.
    Fault,
    /// The rig is still safe after a fault. This takes the place of each [`Io::write`] until a reset.
    Holding,
    /// The run is ending, for any reason but a fault that has made it safe already.
    End,
}

/// Whether the other side of a lockstep lets the next cycle start. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Readiness {
    /// It does.
    Ready,
    /// Not yet.
    Waiting,
    /// It has ended normally, or the wait for it was cancelled.
    Ended,
    /// It has failed.
    Failed,
}
