//! The sub-steps of bushings and of springs between joints.
//!
//! These are stiff, never open, and mostly follow a load that changes far more slowly than they
//! vibrate. So they need sub-steps only while they do vibrate. One that is too stiff for that makes
//! the trapezoidal rule ring, and as the bodies turn the ringing grows unless there is damping.

use super::{
    SimulationError, System,
    contact_history::{CHATTER_PHASE, ContactHistory, PHASE_PER_SUBSTEP, STEADY_AMPLITUDE},
    contacts::MIN_DECAY_STEP,
    step_control::Scheme,
    vectors::max_abs,
};
use crate::multibody::forces::Contact;

/// The least damping over stiffness of a direction that is too stiff to resolve, in steps.
const MIN_LAG: f64 = 0.05;
/// In a step of up to this many time constants, a damper's ringing dies out in a few steps.
const MAX_TIME_CONSTANTS: f64 = 20.0;

/// An acceleration counts as a shock if it would move a body by this many link sizes in a step.
const SHOCK_TRAVEL: f64 = 0.005;
/// Sub-steps that double leave about 1% of a shock ringing. These leave under a millionth.
const SHOCK_GROWTH: f64 = 1.2;

impl ContactHistory {
    /// Whether the trapezoidal rule is stable on it if its vibration is not resolved. Its damping
    /// may read signals, and is then not raised.
    pub(super) fn may_be_unresolved(&self, contact: &Contact, h: f64) -> bool {
        self.part.is_none() || contact.damping >= 0.5 * MIN_LAG * h * contact.stiffness
    }

    /// The amplitude of its vibration in a sub-step of length `step`, from its acceleration and the
    /// change in that. A load that changes slowly adds little to either.
    fn vibration(&self, step: f64) -> f64 {
        let frequency = self.natural_frequency(self.start.stiffness.max(self.end.stiffness));
        let acceleration = (self.end.rate - self.start.rate) / step;
        let quadrature =
            (acceleration - self.acceleration) / (frequency * step).max(PHASE_PER_SUBSTEP);
        acceleration.hypot(quadrature) * frequency.powi(-2).max(step * step / 2.0)
    }
}

impl System {
    /// Finds which directions follow their loads without vibrating, in a trial of length `step`.
    /// Each is compared with the load on its whole part, as one direction may carry none.
    pub(super) fn find_quasi_static(&mut self, step: f64) {
        if !self.has_compliance {
            return;
        }
        let parts = self.contacts.chunk_by_mut(|a, b| a.part == b.part);
        for directions in parts.filter(|directions| directions[0].part.is_some()) {
            let ends = directions
                .iter()
                .map(|it| &it.end)
                .filter(|it| it.stiffness > 0.0);
            let stored: f64 = ends.map(|it| it.stiffness * it.deflection.powi(2)).sum();
            for it in directions {
                let (from, to) = (it.start.stiffness, it.end.stiffness);
                let is_smooth = from.max(to) <= 2.0 * from.min(to);
                it.is_quasi_static = is_smooth
                    && to * it.vibration(step).powi(2) <= STEADY_AMPLITUDE.powi(2) * stored;
            }
        }
    }

    /// The tracked elements that have too little damping for a step of `h`, and what each needs.
    pub fn missing_damping(&mut self, h: f64) -> Result<Vec<(usize, f64)>, SimulationError> {
        if !self.has_compliance {
            return Ok(Vec::new());
        }
        self.constrain();
        self.start_contacts(Scheme::Trapezoidal)?;
        let needs = |it: &ContactHistory| {
            let least = MIN_LAG * h * it.start.stiffness;
            let is_unresolved = it.start.segment == Contact::UNBOUNDED
                && it.natural_frequency(it.start.stiffness) * h > CHATTER_PHASE;
            (it.part.is_some() && is_unresolved && it.start.damping < least)
                .then_some((it.element, least))
        };
        Ok(self.contacts.iter().filter_map(needs).collect())
    }

    /// The fastest rate of decay that the damping in these parts gives, if that rings in a step of
    /// `h`.
    fn ringing_decay(&self, h: f64) -> Option<f64> {
        if !self.has_compliance {
            return None;
        }
        let directions = self.contacts.iter().filter(|it| it.part.is_some());
        let decays = directions.map(|it| it.start.damping * it.inverse_mass);
        Some(decays.fold(0.0, f64::max)).filter(|decay| decay * h > MAX_TIME_CONSTANTS)
    }

    fn has_shock(&self, h: f64) -> bool {
        max_abs(&self.acceleration) * h * h / 2.0 > SHOCK_TRAVEL * self.equations.size
    }

    /// As [`first_step_for_dampers`](Self::first_step_for_dampers), for the damping in these parts.
    pub(super) fn first_step_for_compliance(&self, h: f64) -> f64 {
        self.ringing_decay(h).map_or(f64::INFINITY, |decay| {
            let time_constants = if self.has_shock(h) { 0.25 } else { 1.0 };
            (time_constants / decay).max(MIN_DECAY_STEP * h)
        })
    }

    /// How many times as long as the last sub-step the next may be.
    pub(super) fn substep_growth(&self, h: f64) -> f64 {
        if self.ringing_decay(h).is_some() && self.has_shock(h) {
            SHOCK_GROWTH
        } else {
            2.0
        }
    }
}
