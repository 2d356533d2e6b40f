//! The value of every signal, and the forces and faults on them.

use std::ops::Range;

use super::distortion::Distortion;
use hardloop_core::signal::StateVisitor;

/// The slot of the signal `t`.
pub(crate) const TIME_SLOT: usize = 0;
/// How many forces and faults there can be at once.
pub(crate) const MAX_FORCES: usize = 256;
/// The owner of the forces that an operator or an action leaves in place.
pub(crate) const OPERATOR: u32 = 0;

#[derive(Clone, Copy, Debug)]
struct Force {
    slot: usize,
    owner: u32,
    distortion: Distortion,
    /// What the signal's writer last gave it, which a release puts back.
    unforced: f64,
}

const UNUSED: Force = Force {
    slot: TIME_SLOT,
    owner: u32::MAX,
    distortion: Distortion::NONE,
    unforced: 0.0,
};

#[derive(Debug)]
pub(crate) struct Signals {
    pub(crate) values: Vec<f64>,
    /// In the order that they act: faults as they came, then the operator's.
    forces: Vec<Force>,
    /// The slots, in order, that a state which is being restored knows nothing of.
    pub(super) omitted_slots: Vec<usize>,
}

impl Signals {
    pub(super) fn new(values: Vec<f64>) -> Self {
        // Filling it now keeps page faults out of the loop.
        let mut forces = vec![UNUSED; MAX_FORCES];
        forces.clear();
        Self {
            values,
            forces,
            omitted_slots: Vec::new(),
        }
    }

    /// Puts the forces back on signals that have just been written.
    #[inline]
    pub(crate) fn written(&mut self, slots: &Range<usize>) {
        if !self.forces.is_empty() {
            self.apply(|slot| slots.contains(&slot));
        }
    }

    /// Applies the forces on the chosen signals again, as if they had been written with no change.
    #[inline]
    pub(super) fn renew(&mut self, is_chosen: impl Fn(usize) -> bool) {
        for force in self.forces.iter().filter(|force| is_chosen(force.slot)) {
            self.values[force.slot] = force.unforced;
        }
        self.apply(is_chosen);
    }

    fn apply(&mut self, is_chosen: impl Fn(usize) -> bool) {
        let t = self.values[TIME_SLOT];
        for force in self.forces.iter_mut().filter(|force| is_chosen(force.slot)) {
            force.unforced = self.values[force.slot];
        }
        for force in self.forces.iter().filter(|force| is_chosen(force.slot)) {
            self.values[force.slot] = force.distortion.apply(self.values[force.slot], t);
        }
    }

    /// Changes the forces, or what is under them, and applies them again.
    fn rearrange(&mut self, change: impl FnOnce(&mut Self)) {
        for force in &self.forces {
            self.values[force.slot] = force.unforced;
        }
        change(self);
        self.apply(|_| true);
    }

    /// Writes a signal in place of its writer.
    pub(crate) fn set(&mut self, slot: usize, value: f64) {
        self.rearrange(|signals| signals.values[slot] = value);
    }

    /// Adds a force, in place of one that `owner` has on the signal. Returns false if there
    /// are too many.
    pub(crate) fn force(&mut self, slot: usize, owner: u32, distortion: Distortion) -> bool {
        let distortion = distortion.beginning_at(self.values[slot]);
        self.release(|forced, by| forced == slot && by == owner);
        let has_room = self.forces.len() < MAX_FORCES;
        if has_room {
            self.rearrange(|Self { forces, .. }| {
                let place = forces.partition_point(|force| force.owner != OPERATOR);
                forces.insert(
                    place,
                    Force {
                        slot,
                        owner,
                        distortion,
                        ..UNUSED
                    },
                );
            });
        }
        has_room
    }

    /// Releases the forces that are chosen by slot and owner, and returns how many they were.
    pub(crate) fn release(&mut self, is_chosen: impl Fn(usize, u32) -> bool) -> usize {
        let before = self.forces.len();
        self.rearrange(|signals| {
            signals
                .forces
                .retain(|force| !is_chosen(force.slot, force.owner))
        });
        before - self.forces.len()
    }

    pub(crate) fn forced(&self) -> impl Iterator<Item = usize> {
        self.forces.iter().map(|force| force.slot)
    }

    /// The slot and the owner of each force and fault.
    pub(crate) fn owners(&self) -> impl Iterator<Item = (usize, u32)> {
        self.forces.iter().map(|force| (force.slot, force.owner))
    }

    /// The value that a signal's writer gave it, whether it is forced or not.
    pub(super) fn unforced(&self, slot: usize) -> f64 {
        let force = self.forces.iter().find(|force| force.slot == slot);
        force.map_or(self.values[slot], |force| force.unforced)
    }

    /// Takes on the forces of `other` in place of its own.
    pub(super) fn copy_forces(&mut self, other: &Self) {
        self.rearrange(|signals| {
            signals.forces.clear();
            signals.forces.extend(&other.forces);
        });
    }

    /// Visits the values that the writers gave. The forces stay as they are.
    pub(super) fn visit_unforced(&mut self, slots: Range<usize>, state: &mut StateVisitor<'_>) {
        let omitted_slots = std::mem::take(&mut self.omitted_slots);
        let slots = slots.filter(|slot| !omitted_slots.contains(slot));
        if state.is_restoring() {
            self.rearrange(|signals| {
                slots.for_each(|slot| state.number(&mut signals.values[slot]))
            });
        } else {
            slots.for_each(|slot| state.number(&mut self.unforced(slot)));
        }
        self.omitted_slots = omitted_slots;
    }

    /// Visits the forces, and the values that they have made.
    pub(crate) fn visit_forces(&mut self, state: &mut StateVisitor<'_>) {
        let last = self.values.len() - 1;
        let mut count = self.forces.len();
        state.count(&mut count);
        if state.is_restoring() {
            self.release(|_, _| true);
        }
        self.forces.resize(MAX_FORCES, UNUSED);
        for (index, force) in self.forces.iter_mut().enumerate() {
            let mut owner = u64::from(force.owner);
            state.word(&mut owner);
            state.count(&mut force.slot);
            if state.is_restoring() {
                let moved = self
                    .omitted_slots
                    .iter()
                    .fold(force.slot.min(last), |slot, &omitted_slots| {
                        slot + usize::from(slot >= omitted_slots)
                    });
                (force.owner, force.slot) = (owner as u32, moved.min(last));
            }
            force.distortion.visit_state(state);
            state.number(&mut force.unforced);
            let mut unused = 0.0;
            state.number(if index < count {
                &mut self.values[force.slot]
            } else {
                &mut unused
            });
        }
        self.forces.truncate(count);
    }
}
