//! How the loop executes a command, between two steps.

use super::{Engine, MAX_SUBSCRIPTIONS, Mode};
use crate::runtime::{
    catalogue::Poses,
    command::{Command, QueuedCommand},
    distortion::Distortion,
    journal::JournalEntry,
    machine::TOO_MANY_FORCES,
    scenario::is_operators_fault,
    signals::{MAX_FORCES, OPERATOR},
    telemetry::Telemetry,
};
use hardloop_core::row_queue::RowProducer;

impl Engine {
    pub(in crate::runtime) fn execute_queued(&mut self, request: &mut QueuedCommand) {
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

    pub(in crate::runtime) fn execute(
        &mut self,
        command: &mut Command,
    ) -> Result<(), &'static str> {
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
            Command::Subscribe(offered) => return self.add_subscriber(offered),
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

    fn add_subscriber(&mut self, offered: &mut Option<RowProducer>) -> Result<(), &'static str> {
        let abandoned = self.subscribers.iter().position(RowProducer::is_abandoned);
        if abandoned.is_none() && self.subscribers.len() == MAX_SUBSCRIPTIONS {
            return Err("there are too many subscriptions");
        }
        let spent = abandoned.map(|index| self.subscribers.swap_remove(index));
        self.subscribers.extend(std::mem::replace(offered, spent));
        Ok(())
    }

    pub(in crate::runtime) fn telemetry(&mut self, telemetry: &mut Telemetry) {
        telemetry.wake.copy(&self.statistics.wake);
        telemetry.work.copy(&self.statistics.work);
        telemetry.frame.copy(&self.statistics.frame);
        self.machine.program.read_accounts(&mut telemetry.accounts);
        self.monitor.copy_to(&mut telemetry.traffic, self.cycles);
        self.machine
            .network()
            .add_error_counts(&mut telemetry.traffic);
        let forces = self.machine.program.signals.owners();
        let forces = forces.filter(|&(_, owner)| !is_operators_fault(owner));
        telemetry.forced.extend(forces.map(|(slot, _)| slot));
        telemetry.injected = std::array::from_fn(|index| self.machine.steps_left(index));
    }

    pub(in crate::runtime) fn read_poses(&mut self, poses: &mut Poses) {
        // A model that has failed may be in any state.
        if self.mode != Mode::Safe {
            let is_paused = self.mode == Mode::PauseAfter(0);
            self.machine.program.read_poses(poses, is_paused);
        }
    }
}
