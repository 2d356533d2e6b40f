//! Commands by slot, and how the loop executes them between two steps.
//!
//! The loop writes its reply into the command's own buffers, so it never allocates or frees.

use super::{
    Condition, DiagnosticRequest, InjectedFault, JournalEntry, Machine,
    engine::{Engine, MAX_SUBSCRIPTIONS, Mode},
    machine::TOO_MANY_FORCES,
    program::{Distortion, MAX_FORCES, OPERATOR, Program},
    telemetry::{Poses, Telemetry},
};
use hardloop_can::diagnostics::RequestResult;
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
    /// Begins a fault that lasts this many steps, and fills in its place.
    Inject(InjectedFault, u64, usize),
    /// Ends the fault in this place.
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
    /// Takes this tap if there is room, and gives back one that has no reader.
    Tap(Option<RowProducer>),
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

impl Engine {
    pub(super) fn execute_queued(&mut self, request: &mut QueuedCommand) {
        request.outcome = self.execute(&mut request.command);
        if let (Some(journal), true) = (
            &mut self.journal,
            request.is_recorded && request.outcome.is_ok(),
        ) {
            journal.note(JournalEntry::Request(request.id));
        }
        if matches!(request.command, Command::Reset) {
            self.emit();
        }
        (request.step, request.t) = (self.steps, self.machine.time());
    }

    pub(super) fn execute(&mut self, command: &mut Command) -> Result<(), &'static str> {
        let program = &mut self.machine.program;
        match command {
            Command::Get(readings) => {
                for (slot, value) in readings {
                    *value = program.signals.values[*slot];
                }
            }
            Command::Forced(slots) => slots.extend(program.signals.forced().take(MAX_FORCES)),
            Command::Telemetry(telemetry) => self.telemetry(telemetry),
            Command::Pose(poses) => self.read_poses(poses),
            Command::Set(slot, _) if program.signals.forced().any(|forced| forced == *slot) => {
                return Err("it is forced; release it first");
            }
            Command::Set(slot, value) => program.signals.values[*slot] = *value,
            Command::Force(slot, value) => {
                if !program
                    .signals
                    .force(*slot, OPERATOR, Distortion::held_at(*value))
                {
                    return Err(TOO_MANY_FORCES);
                }
                self.relatch_outputs();
            }
            Command::Release(chosen) => {
                let released = program
                    .signals
                    .release(|slot, owner| chosen.map_or(owner == OPERATOR, |it| it == slot));
                if released == 0 && chosen.is_some() {
                    return Err("it is not forced");
                }
                self.relatch_outputs();
            }
            Command::Unforce(slot) => {
                if !self.machine.unforce(*slot) {
                    return Err("it is not forced");
                }
                self.relatch_outputs();
            }
            Command::Inject(fault, steps, index) => {
                *index = (self.machine.inject(fault.effect, *steps)).ok_or(
                    "too many faults are injected, or a second flood; withdraw them first",
                )?;
                self.relatch_outputs();
            }
            Command::WithdrawAt(index) => {
                self.machine.withdraw_at(*index);
                self.relatch_outputs();
            }
            Command::Withdraw => {
                self.machine.withdraw();
                self.relatch_outputs();
            }
            Command::SendDiagnostic(diagnostic, count) => {
                *count = self
                    .machine
                    .network_mut()
                    .send_request(&diagnostic.tester.name, &diagnostic.request)?;
            }
            Command::ReadDiagnostic(tester, answer, has_ended) => {
                *has_ended = self.machine.network().poll_result(tester, answer);
            }
            Command::Test(condition, holds) => *holds = condition.holds(&program.signals.values),
            Command::PauseAfter(..) | Command::Resume | Command::Copy(_) | Command::Swap(_)
                if self.mode == Mode::Safe =>
            {
                return Err("a block has failed and the rig is safe; reset it first");
            }
            Command::PauseAfter(steps, until) => {
                let holds = until
                    .as_ref()
                    .is_some_and(|until| until.holds(&program.signals.values));
                self.mode = Mode::PauseAfter(if holds { 0 } else { *steps });
                std::mem::swap(until, &mut self.breakpoint);
            }
            Command::Resume => self.mode = Mode::Running,
            Command::Reset => {
                self.machine.reset();
                if self.mode == Mode::Safe {
                    self.mode = Mode::PauseAfter(0);
                }
                self.relatch_outputs();
            }
            Command::Stop => self.request_stop(),
            Command::Finish => self.finish(),
            Command::Copy(trial) => trial.copy_state_from(program, true),
            Command::Swap(next) => {
                next.take_over_from(program);
                std::mem::swap(next, program);
            }
            Command::Tap(offered) => return self.add_tap(offered),
        }
        Ok(())
    }

    /// Lets a paused rig's frames show what the operator has changed.
    fn relatch_outputs(&mut self) {
        if self.mode != Mode::Safe {
            self.machine.update_events();
            // Every value here has been checked, and a refusal would leave the last valid ones.
            _ = self.machine.latch_outputs();
        }
    }

    fn add_tap(&mut self, offered: &mut Option<RowProducer>) -> Result<(), &'static str> {
        let abandoned = self.subscribers.iter().position(RowProducer::is_abandoned);
        if abandoned.is_none() && self.subscribers.len() == MAX_SUBSCRIPTIONS {
            return Err("there are too many subscriptions");
        }
        let spent = abandoned.map(|index| self.subscribers.swap_remove(index));
        self.subscribers.extend(std::mem::replace(offered, spent));
        Ok(())
    }
}
