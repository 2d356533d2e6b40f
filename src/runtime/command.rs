//! Commands by slot.
//!
//! The loop writes its reply into the command's own buffers, so it never allocates or frees.

use super::{
    catalogue::Poses,
    machine::Machine,
    program::Program,
    request::Request,
    scenario::{Condition, InjectedFault},
    telemetry::Telemetry,
};
use hardloop_can::diagnostics::{self, RequestResult, TesterSettings};
use hardloop_core::row_queue::RowProducer;

pub(crate) enum Command {
    /// Fills in the values of these slots.
    Get(Vec<(usize, f64)>),
    /// Fills in the forced slots, within the room that the list has.
    Forced(Vec<usize>),
    /// Fills in the timing and the traffic.
    Telemetry(Box<Telemetry>),
    /// Fills in these poses.
    Pose(Poses),
    Set(usize, f64),
    Force(usize, f64),
    /// One slot, or all.
    Release(Option<usize>),
    /// Ends the force on a slot, and leaves the faults that were injected by a command.
    Unforce(usize),
    /// Starts a fault that lasts this many steps, and fills in its index.
    Inject(InjectedFault, u64, usize),
    /// Ends the fault with this index.
    WithdrawAt(usize),
    /// Ends every fault that was injected by a command.
    Withdraw,
    /// Sends a diagnostic request, and fills in what the tester's `commands` is once it ends.
    SendDiagnostic(Box<DiagnosticRequest>, u64),
    /// Fills in what came of this tester's last such request, and whether it has ended.
    ReadDiagnostic(String, RequestResult, bool),
    /// Pauses after this many steps, or sooner if the condition holds. It gives back the last one.
    PauseAfter(u64, Option<Condition>),
    /// Fills in whether the condition holds.
    Test(Condition, bool),
    Resume,
    Reset,
    Stop,
    /// Stops once the checks' open waits have ended.
    Finish,
    /// Copies the state into this program, for a trial.
    Copy(Box<Program>),
    /// Goes on with this program, and gives back the old one.
    Swap(Box<Program>),
    /// Adds this subscriber if there is room, and returns an abandoned one to be freed.
    Subscribe(Option<RowProducer>),
}

/// A request that is ready to be sent. [`Tuning::diagnostic`](crate::rig::Tuning::diagnostic) makes one.
#[derive(Clone, Debug)]
pub(crate) struct DiagnosticRequest {
    pub(crate) tester: TesterSettings,
    pub(crate) request: diagnostics::Request,
    /// What it was read from, for a recording.
    pub(crate) recorded: Request,
}

impl Command {
    /// Goes on with the blocks of `machine`.
    pub(crate) fn swap_to(machine: Machine) -> Self {
        Self::Swap(machine.program)
    }

    /// Injects a fault for this many steps, or until it is withdrawn.
    pub(crate) fn inject(fault: InjectedFault, steps: Option<u64>) -> Self {
        Self::Inject(fault, steps.unwrap_or(u64::MAX), 0)
    }
}

pub(super) struct QueuedCommand {
    pub(super) id: u64,
    /// Whether it changes the run, so that a recording must have it.
    pub(super) is_recorded: bool,
    pub(super) command: Command,
    /// The steps computed before it took effect.
    pub(super) step: u64,
    pub(super) t: f64,
    pub(super) outcome: Result<(), &'static str>,
}
