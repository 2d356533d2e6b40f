//! What a program in lockstep needs of a network.

use super::Network;
use crate::frame::Frame;

/// A program in lockstep on one bus.
#[derive(Clone, Copy, Debug)]
pub struct ProgramId {
    bus: usize,
    program: usize,
}

impl Network {
    /// Attaches a program to a bus, counted as in [`interfaces`](Self::interfaces).
    pub fn attach_program(&mut self, bus: usize) -> ProgramId {
        let program = self.buses[bus].attach_program();
        ProgramId { bus, program }
    }

    /// Takes the frames that a program has received, with their simulated times if they have any.
    pub fn take_received(&mut self, id: ProgramId) -> impl Iterator<Item = (Frame, Option<u64>)> {
        self.buses[id.bus].take_received(id.program)
    }

    /// Sends frames. They contend for the wire with those of the step that has just ended.
    pub fn submit(&mut self, frames: impl Iterator<Item = (ProgramId, Frame)>) {
        let queued = frames.fold(false, |queued, (id, frame)| {
            self.buses[id.bus].submit(id.program, frame) | queued
        });
        if queued && let Some(can_thread) = &self.can_thread {
            can_thread.wake();
        }
    }

    /// Takes the place of [`submit`](Self::submit) in a replay.
    pub fn replay_submit(&mut self, bus: usize, frame: Frame) {
        if let Some(bus) = self.buses.get_mut(bus) {
            bus.replay_submit(frame);
        }
    }

    /// Stamps the frames from a bus's interface with simulated time.
    pub fn use_simulated_time_on(&mut self, bus: usize) {
        self.buses[bus].programs.uses_simulated_time = true;
    }

    /// Waits until the queued frames have been passed to the interfaces, and theirs have been read.
    pub fn synchronize(&self) {
        if let Some(can_thread) = &self.can_thread {
            can_thread.synchronize();
        }
    }

    /// Whether every outside interface belongs to one of these buses.
    pub fn is_outside_only_on(&self, buses: impl Fn(usize) -> bool) -> bool {
        let mut all = self.interfaces().enumerate();
        all.all(|(bus, (_, interface))| !interface.is_outside() || buses(bus))
    }
}
