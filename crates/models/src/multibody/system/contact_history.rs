//! One contact's vibration, and the sub-step that resolves it.

use super::step_control::Scheme;
use crate::multibody::forces::Contact;
use hardloop_core::signal::StateVisitor;

/// The radians of a contact's vibration in one sub-step.
pub(super) const PHASE_PER_SUBSTEP: f64 = 0.15;

/// A contact that vibrates through fewer radians than this in a whole step needs no sub-steps.
pub(super) const MAX_SOFT_PHASE: f64 = 0.35;

/// The largest phase per sub-step at which RK4 is stable, with a margin.
const EXPLICIT_STABLE_PHASE: f64 = 1.6;

/// The phase per sub-step while backward Euler damps the vibration out.
pub(super) const DAMPING_PHASE: f64 = 4.0;

/// A contact that has vibrated through this many radians within one step is chattering.
pub(super) const CHATTER_PHASE: f64 = 10.0;

/// Chatter is damped out only if it would travel under this many link sizes in a step.
const CHATTER_TRAVEL: f64 = 0.01;

/// A contact is steady if it vibrates by under this fraction of its deflection.
pub(super) const STEADY_AMPLITUDE: f64 = 0.02;

/// A damper's force is limited to the spring's, so it raises a contact's frequency by at most about
/// this factor.
const MAX_DAMPING_RATIO: f64 = 4.0;

/// A contact's state through one sub-step.
#[derive(Clone, Copy, Default)]
pub(super) struct ContactHistory {
    pub element: usize,
    /// The first element of the compliant part that it is a direction of, if it is one.
    pub part: Option<usize>,
    /// Whether that direction followed its load through the last trial without vibrating.
    pub is_quasi_static: bool,
    pub start: Contact,
    pub end: Contact,
    /// The inverse of its effective mass when it last closed.
    pub inverse_mass: f64,
    /// The mean over the last sub-step.
    pub acceleration: f64,
    /// The radians that it has vibrated through in this step, and whether it still vibrates.
    pub phase: f64,
    pub is_vibrating: bool,
    /// Its acceleration when it was last open in this step, if it has been.
    pub free_acceleration: Option<f64>,
}

impl ContactHistory {
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.inverse_mass);
        state.number(&mut self.acceleration);
    }

    pub fn natural_frequency(&self, stiffness: f64) -> f64 {
        (stiffness * self.inverse_mass).sqrt()
    }

    pub fn frequency(&self, contact: &Contact) -> f64 {
        let natural = self.natural_frequency(contact.stiffness);
        natural.max((contact.damping * self.inverse_mass).min(MAX_DAMPING_RATIO * natural))
    }

    pub fn has_crossed(&self) -> bool {
        self.start.segment != self.end.segment
    }

    /// Whether it moved too little in the sub-step to matter. `noise` is the positions' round-off.
    pub fn is_steady(&self, noise: f64) -> bool {
        let (start, end) = (&self.start, &self.end);
        let frequency = self.natural_frequency(start.stiffness.max(end.stiffness));
        let amplitude = (start.rate.abs().max(end.rate.abs()) / frequency)
            .max((end.position - start.position).abs());
        self.is_quasi_static
            || amplitude <= noise
            || !self.has_crossed() && amplitude <= STEADY_AMPLITUDE * end.deflection
    }

    /// The time until it leaves its segment, at constant acceleration.
    pub fn time_to_cross(&self) -> f64 {
        let Contact {
            position,
            rate,
            segment: [low, high],
            ..
        } = self.start;
        let time = |gap: f64, sign: f64| {
            let speed = sign * rate + (rate * rate + 2.0 * sign * self.acceleration * gap).sqrt();
            if gap.is_finite() && speed > 0.0 {
                2.0 * gap / speed
            } else {
                f64::INFINITY
            }
        };
        time(position - low, -1.0).min(time(high - position, 1.0))
    }

    /// Whether it vibrates too fast for a step to show, and either stays closed or would close
    /// again within the step. A rattle between two stops has real energy, and is not chatter.
    pub fn is_chattering(&self, h: f64, size: f64) -> bool {
        let scale = if self.start.is_angle { 1.0 } else { size };
        let swing = self.acceleration / self.natural_frequency(self.start.stiffness);
        let speed = self.start.rate.hypot(swing);
        self.phase > CHATTER_PHASE
            && self.start.segment != Contact::UNBOUNDED
            && speed * h <= CHATTER_TRAVEL * scale
            && self
                .free_acceleration
                .is_none_or(|free_acceleration| speed <= free_acceleration.abs() * h)
    }

    /// The longest sub-step by `scheme` while it vibrates as `contact`.
    pub fn max_step(&self, contact: &Contact, scheme: Scheme, h: f64) -> f64 {
        // The rule conserves a linear spring's energy, so one that would only chatter gets no
        // sub-steps.
        if contact.segment == Contact::UNBOUNDED
            && self.frequency(contact) * h > CHATTER_PHASE
            && self.may_be_unresolved(contact, h)
        {
            f64::INFINITY
        } else if scheme == Scheme::BackwardEuler && self.phase > CHATTER_PHASE {
            DAMPING_PHASE / self.natural_frequency(contact.stiffness)
        } else {
            resolving_step(self.frequency(contact), h)
        }
    }

    /// A linear spring is always active, so a step that is unstable on it is refused instead.
    pub fn max_stable_step(&self, contact: &Contact) -> f64 {
        if contact.segment == Contact::UNBOUNDED {
            return f64::INFINITY;
        }
        let frequency = self.natural_frequency(contact.stiffness);
        EXPLICIT_STABLE_PHASE / frequency.max(contact.damping * self.inverse_mass)
    }
}

/// The sub-step that resolves a vibration of this frequency, within a step of `h`.
pub(super) fn resolving_step(frequency: f64, h: f64) -> f64 {
    if frequency * h > MAX_SOFT_PHASE {
        PHASE_PER_SUBSTEP / frequency
    } else {
        f64::INFINITY
    }
}
