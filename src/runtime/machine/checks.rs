//! What a machine does for a test's checks: guarding their inputs, and waiting to be ready.

use super::Machine;
use crate::runtime::freshness_guard::{Dependency, InputUse, IoView};

impl Machine {
    /// Tells each guarded block how its inputs stand in the step that is about to be computed.
    pub(in crate::runtime) fn guard_inputs(&mut self) {
        let program = &mut *self.program;
        let io_view = IoView {
            network: &self.io.can().network,
            io: &self.io,
            signals: Some(&program.signals),
            now: program.steps + 1,
        };
        for guard in &mut program.guards {
            guard.assess(io_view);
            guard.basis.is_past_end = program.steps >= program.planned_end;
            if let Some(index) = program.task_of[guard.block] {
                program.tasks[index].apply(guard);
            }
        }
    }

    /// Whether a check still waits for what a trigger has called for.
    pub(in crate::runtime) fn has_open_wait(&self) -> bool {
        let mut waits = self.program.waits.iter();
        waits.any(|&slot| self.values()[slot] != 0.0)
    }

    /// Whether the condition for the first step holds, or there is none.
    pub(in crate::runtime) fn is_ready(&self) -> bool {
        self.program.ready.as_ref().is_none_or(|ready| {
            self.missing_for_ready().is_none() && ready.condition.read(self.values()).abs() > 0.0
        })
    }

    /// An input of the ready condition that has not arrived. Each value must be fresh, and of the
    /// messages whose status it reads, one must have arrived.
    pub(in crate::runtime) fn missing_for_ready(&self) -> Option<&str> {
        let all = &self.program.ready.as_ref()?.dependencies;
        let io_view = IoView {
            network: &self.io.can().network,
            io: &self.io,
            signals: Some(&self.program.signals),
            now: 0,
        };
        let is_missing = |it: &&Dependency| !it.origin.freshness(io_view).is_fresh();
        let mut values = all.iter().filter(|it| it.usage == InputUse::Value);
        let is_silent = all.iter().all(|dependency| is_missing(&dependency));
        let missing = values
            .find(is_missing)
            .or(all.first().filter(|_| is_silent));
        missing.map(|dependency| &*dependency.name)
    }
}
