//! Applying a scenario's events and an operator's faults to a machine.

use super::Machine;
use crate::runtime::{
    scenario::{Effect, LAST_INJECTED_OWNER, MAX_INJECTED, event_owner, is_operators_fault},
    signals::OPERATOR,
};
use hardloop_core::signal::StateVisitor;

/// The state of the operator's faults, and of the scenario's effects.
#[derive(Debug, Default)]
pub(in crate::runtime) struct ScenarioState {
    /// The steps left of each of the operator's faults. Zero marks a free entry.
    injected: [u64; MAX_INJECTED],
    has_injected: bool,
    /// The frames that each of those is to touch, or 0 for any.
    wanted: [u64; MAX_INJECTED],
    /// Those that ended before they had touched a frame, or all of theirs.
    idle: u64,
    pub(in crate::runtime) has_stopped: bool,
    /// Effects that found no room, and so did not happen.
    pub(in crate::runtime) refused: u64,
}

impl ScenarioState {
    pub(in crate::runtime) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.injected.iter_mut().for_each(|left| state.word(left));
        state.flag(&mut self.has_injected);
        state.flag(&mut self.has_stopped);
        state.word(&mut self.refused);
    }
}

impl Machine {
    /// Prepares the step that is about to be computed, once its frames have been received.
    #[inline]
    pub(in crate::runtime) fn prepare_scenario(&mut self) {
        if !self.program.guards.is_empty() {
            self.guard_inputs();
        }
        let program = &mut *self.program;
        for (index, event) in program.events.iter().enumerate() {
            if let (Some(frames), Some(task)) = (event.frames(), program.task_of[event.block]) {
                let affected = event.affected_frames
                    + self
                        .io
                        .can()
                        .network
                        .affected_frames(event_owner(index))
                        .unwrap_or(0);
                program.tasks[task].set_unwired(&[f64::from(affected >= frames)]);
            }
        }
    }

    /// Acts on the step that has just been computed.
    #[inline]
    pub(in crate::runtime) fn apply_scenario(&mut self) {
        if self.scenario.has_injected {
            self.age_injected();
        }
        if !self.program.events.is_empty() {
            self.update_events();
        }
        if self.program.coverage.is_some() {
            self.note_coverage();
        }
    }

    /// Makes this the planned end.
    pub(in crate::runtime) fn end_plan(&mut self) {
        self.program.planned_end = self.program.planned_end.min(self.program.steps);
    }

    pub(in crate::runtime) fn update_events(&mut self) {
        for index in 0..self.program.events.len() {
            let event = &mut self.program.events[index];
            let is_active = self.program.signals.values[event.trigger] != 0.0;
            let owner = event_owner(index);
            match (
                std::mem::replace(&mut event.is_active, is_active),
                is_active,
            ) {
                (false, true) => {
                    for effect in 0..event.effects.len() {
                        let has_begun =
                            self.begin(owner, self.program.events[index].effects[effect]);
                        self.scenario.refused += u64::from(!has_begun);
                    }
                }
                (true, false) => self.undo(owner),
                _ => {}
            }
        }
    }

    /// Goes back to t = 0. The buses go on, and so do the operator's forces and faults.
    pub(in crate::runtime) fn reset(&mut self) {
        (0..self.program.events.len()).for_each(|index| self.undo(event_owner(index)));
        self.program.reset();
        self.network_mut().reset_sequences();
        self.scenario.has_stopped = false;
        self.update_events();
        self.note_coverage();
    }

    /// Starts an operator's fault for this many steps, and returns its index if there is room.
    pub(in crate::runtime) fn inject(&mut self, fault: Effect, steps: u64) -> Option<usize> {
        let index = self.scenario.injected.iter().position(|&left| left == 0);
        let index = index.or_else(|| (0..MAX_INJECTED).find(|&it| self.steps_left(it) == 0))?;
        let has_begun = self.begin(index as u32 + 1, fault);
        if has_begun {
            (self.scenario.injected[index], self.scenario.has_injected) = (steps.max(1), true);
            self.scenario.wanted[index] = match fault {
                Effect::Frames(injection) => injection.frames().unwrap_or(0),
                _ => 0,
            };
        }
        has_begun.then_some(index)
    }

    /// The steps left of the operator's fault with this index. One that has been released with its
    /// signal, or has affected all its frames, has none.
    pub(in crate::runtime) fn steps_left(&self, index: usize) -> u64 {
        let (wanted, owner) = (self.scenario.wanted[index], index as u32 + 1);
        let is_on = match self.io.can().network.affected_frames(owner) {
            Some(affected) => wanted == 0 || affected < wanted,
            None => self.program.signals.owners().any(|(_, by)| by == owner),
        };
        if is_on {
            self.scenario.injected[index]
        } else {
            0
        }
    }

    /// Ends the operator's fault with this index.
    pub(in crate::runtime) fn withdraw_at(&mut self, index: usize) {
        if index < MAX_INJECTED {
            self.undo(index as u32 + 1);
            self.scenario.injected[index] = 0;
        }
    }

    /// Ends the operator's force on a signal, or else the scenario's. The operator's faults stay.
    pub(in crate::runtime) fn unforce(&mut self, slot: usize) -> bool {
        let signals = &mut self.program.signals;
        signals.release(|forced, by| forced == slot && by == OPERATOR) > 0
            || signals.release(|forced, by| forced == slot && !is_operators_fault(by)) > 0
    }

    /// Ends every fault of the operator's.
    pub(in crate::runtime) fn withdraw(&mut self) {
        (1..=LAST_INJECTED_OWNER).for_each(|owner| self.undo(owner));
        (self.scenario.injected, self.scenario.has_injected) = ([0; MAX_INJECTED], false);
    }

    fn age_injected(&mut self) {
        for index in 0..MAX_INJECTED {
            let (wanted, owner) = (self.scenario.wanted[index], index as u32 + 1);
            let is_complete =
                wanted > 0 && self.io.can().network.affected_frames(owner) >= Some(wanted);
            let left = if is_complete {
                1
            } else {
                self.scenario.injected[index]
            };
            self.scenario.injected[index] = left.saturating_sub(1);
            if left == 1 {
                self.undo(owner);
            }
        }
    }

    /// Whether the operator's fault of this owner is on frames, and has touched too few so far.
    fn is_ineffective(&self, owner: u32) -> bool {
        let wanted = self.scenario.wanted[owner as usize - 1].max(1);
        (self.io.can().network.affected_frames(owner)).is_some_and(|affected| affected < wanted)
    }

    /// How many of the operator's faults on frames have touched too few.
    pub(in crate::runtime) fn ineffective_injections(&self) -> u64 {
        let lasting = (1..=LAST_INJECTED_OWNER).filter(|&owner| self.is_ineffective(owner));
        self.scenario.idle + lasting.count() as u64
    }

    fn begin(&mut self, owner: u32, effect: Effect) -> bool {
        let signals = &mut self.program.signals;
        match effect {
            Effect::Distort(slot, distortion) => return signals.force(slot, owner, distortion),
            Effect::Frames(injection) => {
                // A fault that begins again chooses other frames.
                return (self.io.can_mut().network)
                    .inject(owner, injection.seeded(self.program.steps));
            }
            Effect::Set(slot, value) => signals.set(slot, value),
            Effect::Release(slot) => {
                signals.release(|forced, by| forced == slot && !is_operators_fault(by));
            }
            Effect::Stop => self.scenario.has_stopped = true,
        }
        true
    }

    fn undo(&mut self, owner: u32) {
        match owner.checked_sub(event_owner(0)) {
            Some(index) => {
                self.program.events[index as usize].affected_frames +=
                    self.io.can().network.affected_frames(owner).unwrap_or(0);
            }
            None => self.scenario.idle += u64::from(self.is_ineffective(owner)),
        }
        self.program.signals.release(|_, by| by == owner);
        self.network_mut().withdraw(owner);
    }
}
