//! What a program in lockstep needs of a network.

use super::Network;
use crate::frame::Frame;

/// A program's place on a bus.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    bus: usize,
    guest: usize,
}

impl Network {
    /// Makes a place on a bus, counted as in [`interfaces`](Self::interfaces).
    pub fn seat(&mut self, bus: usize) -> Seat {
        let guest = self.buses[bus].seat();
        Seat { bus, guest }
    }

    /// Takes the frames that have reached a seat, with their simulated times where they have any.
    pub fn take_heard(&mut self, seat: Seat) -> impl Iterator<Item = (Frame, Option<u64>)> {
        self.buses[seat.bus].take_heard(seat.guest)
    }

    /// Sends frames. They contend for the wire with those of the step that has just ended.
    pub fn submit(&mut self, frames: impl Iterator<Item = (Seat, Frame)>) {
        let queued = frames.fold(false, |queued, (seat, frame)| {
            self.buses[seat.bus].submit(seat.guest, frame) | queued
        });
        if queued && let Some(service) = &self.service {
            service.wake();
        }
    }

    /// Stands in for [`submit`](Self::submit) in a replay.
    pub fn resubmit(&mut self, bus: usize, frame: Frame) {
        if let Some(bus) = self.buses.get_mut(bus) {
            bus.resubmit(frame);
        }
    }

    /// Stamps the frames from a bus's interface with simulated time.
    pub fn keep_time_on(&mut self, bus: usize) {
        self.buses[bus].guests.keep_time = true;
    }

    /// Waits until the interfaces have been given our frames, and we have been given theirs.
    pub fn settle(&self) {
        if let Some(service) = &self.service {
            service.settle();
        }
    }

    /// Whether every outside interface belongs to one of these buses.
    pub fn is_outside_only_on(&self, buses: impl Fn(usize) -> bool) -> bool {
        let mut all = self.interfaces().enumerate();
        all.all(|(bus, (_, interface))| !interface.is_outside() || buses(bus))
    }
}
