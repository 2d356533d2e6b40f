//! The sub-steps that forces which read the state need.
//!
//! Nothing is known of such a law's shape, so each trial's error is measured. The laws are
//! evaluated once more, halfway along a cubic through the trial's two ends. Simpson's rule then
//! gives an impulse to compare with the trapezoidal rule's. That finds a fast vibration, a damper
//! that rings, a corner, a jump, and a state that settles within the sub-step.

use super::{
    SimulationError, System,
    law_control::TermHistory,
    step_control::{Scheme, StepLimit},
};
use crate::multibody::coordinates::ModelPart;
use hardloop_numerics::geometry::Vec3;

/// An error under this fraction of the force is accepted. A vibration then has 0.15 rad in a
/// sub-step, as that of a contact has.
const FORCE_TOLERANCE: f64 = 2e-3;
/// So is one that changes the rate along the line of action by under this fraction,
const RATE_TOLERANCE: f64 = 1e-5;
/// plus this many link sizes a second.
const MIN_RATE_ERROR: f64 = 1e-6;
/// An error under this fraction of its tolerance sets no limit.
const NEGLIGIBLE_RATIO: f64 = 0.1;
/// A large error shortens the next trial by at most this factor, since it may come from a jump.
const MAX_SHORTENING: f64 = 8.0;
/// The fraction of a secant that the next sub-step starts with.
const SECANT_DECAY: f64 = 0.25;

impl TermHistory {
    /// The error in the mean of the signal, whose law ends at `end`.
    fn error(&self, end: f64) -> f64 {
        (self.start + 4.0 * self.middle + end) / 6.0 - (self.start + self.applied) / 2.0
    }
}

impl System {
    /// Makes the present state the one that the model's own states are integrated from.
    pub fn synchronise_laws(&mut self) -> Result<(), SimulationError> {
        if self.equations.laws.is_none() {
            return Ok(());
        }
        self.locate();
        self.equations.advance_laws(0.0)?;
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            history.start = self.equations.signals[term.signal];
        }
        Ok(())
    }

    /// Records the signals in a stage of RK4, at this fraction of the sub-step.
    pub(super) fn record_law_stage(&mut self, fraction: f64) {
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            let value = self.equations.signals[term.signal];
            history.stage_mean = match fraction {
                0.0 => history.start / 6.0,
                ..0.75 => history.stage_mean + value / 3.0,
                _ => history.stage_mean + value / 6.0,
            };
        }
    }

    /// Gives the forces the signals that they had at the start of the sub-step.
    pub(super) fn undo_laws(&mut self) {
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&self.law_control.terms) {
            self.equations.signals[term.signal] = history.start;
        }
    }

    /// Gives the model's own states their starting values, for the present state.
    pub fn start_laws(&mut self) -> Result<(), SimulationError> {
        if self.equations.laws.is_some() {
            self.locate();
            self.equations.start_laws()?;
        }
        Ok(())
    }

    /// Evaluates the laws at the end of a trial of length `step`, and returns the limit that their
    /// error sets on it.
    pub(super) fn limit_by_laws(
        &mut self,
        step: f64,
        scheme: Scheme,
    ) -> Result<StepLimit, SimulationError> {
        // Backward Euler is there to leave a vibration unresolved.
        let is_checked = self.equations.has_law_forces() && scheme != Scheme::BackwardEuler;
        if is_checked {
            self.evaluate_middle(step)?;
        }
        self.locate();
        self.equations.evaluate_laws(step)?;
        if !is_checked || !self.find_impulse_error(step, scheme) {
            return Ok(StepLimit::NONE);
        }
        // Newton's matrix damps the error as a stiff element does. A secant would hide it.
        if scheme == Scheme::Rk4 || self.has_law_secant() {
            self.factor()?;
        }
        let velocity_error = &mut self.workspace.velocity_change;
        self.solver.solve(velocity_error)?;
        let (size, mut limit) = (self.equations.size, StepLimit::NONE);
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&self.law_control.terms) {
            let along = |vector: &[f64]| term.jacobian.multiply(vector).0[0].abs();
            let tolerance = RATE_TOLERANCE * along(&self.velocity)
                + MIN_RATE_ERROR * size * term.squared_length(size).sqrt();
            let by_rate = along(velocity_error) / tolerance.max(f64::MIN_POSITIVE);
            let ratio = force_ratio(history, self.equations.signals[term.signal]).min(by_rate);
            if ratio > NEGLIGIBLE_RATIO {
                let shortening = ratio.sqrt().min(MAX_SHORTENING);
                limit.lower(step / shortening, ModelPart::Element(term.element));
            }
        }
        Ok(limit)
    }

    /// Sets the workspace's `velocity_change` to the error in the generalised impulse, unless every
    /// error is negligible beside its force.
    fn find_impulse_error(&mut self, step: f64, scheme: Scheme) -> bool {
        let mut is_significant = false;
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            let end = self.equations.signals[term.signal];
            if scheme == Scheme::Rk4 {
                // A stage may have met a contact that neither the middle nor the end does.
                let [by_ends, by_stages] =
                    [end, 2.0 * history.stage_mean - history.start].map(|applied| {
                        (
                            applied,
                            TermHistory {
                                applied,
                                ..*history
                            }
                            .error(end)
                            .abs(),
                        )
                    });
                history.applied = if by_stages.1 > by_ends.1 {
                    by_stages.0
                } else {
                    by_ends.0
                };
            } else if history.is_on_jump && term.held_damping > 0.0 {
                // It has rested on the jump throughout, where the law's own values mean nothing.
                history.middle = (history.start + 1.5 * history.applied - 0.5 * end) / 2.0;
            }
            is_significant |= force_ratio(history, end) > NEGLIGIBLE_RATIO;
        }
        if !is_significant {
            return false;
        }
        self.equations.fill_law_terms(step);
        let impulse = &mut self.workspace.velocity_change;
        impulse.fill(0.0);
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&self.law_control.terms) {
            let error = history.error(self.equations.signals[term.signal]);
            term.jacobian
                .add_transposed(Vec3::X * (step * error), impulse);
        }
        true
    }

    /// Records each signal halfway through the trial, on Hermite's cubic.
    fn evaluate_middle(&mut self, step: f64) -> Result<(), SimulationError> {
        let [start_positions, start_velocity, start_acceleration, _] = &self.step_control.saved;
        let [end_positions, end_velocity] = &mut self.law_control.end;
        let coordinates = &mut self.equations.coordinates;
        end_positions.copy_from_slice(coordinates.positions());
        end_velocity.copy_from_slice(&self.velocity);
        for (k, velocity) in self.velocity.iter_mut().enumerate() {
            self.workspace.displacement[k] = step / 8.0 * (3.0 * start_velocity[k] + *velocity);
            *velocity = (start_velocity[k] + *velocity) / 2.0
                + step / 8.0 * (start_acceleration[k] - self.acceleration[k]);
        }
        coordinates.positions().copy_from_slice(start_positions);
        coordinates.displace(&self.workspace.displacement, 1.0);
        coordinates.locate(&self.velocity);
        coordinates.positions().copy_from_slice(end_positions);
        self.velocity.copy_from_slice(end_velocity);
        self.invalidate_state();
        self.equations.evaluate_laws(step / 2.0)?;
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            history.middle = self.equations.signals[term.signal];
        }
        Ok(())
    }

    /// Accepts a sub-step, and says whether a law has ended it on a jump.
    pub(super) fn accept_laws(&mut self, step: f64) -> Result<bool, SimulationError> {
        self.locate();
        self.equations.advance_laws(step)?;
        let Some(laws) = &mut self.equations.laws else {
            return Ok(false);
        };
        laws.release();
        let mut is_held = false;
        for (index, history) in self.law_control.terms.iter().enumerate() {
            if history.is_on_jump {
                let term = &mut laws.terms[index];
                term.held_damping = SECANT_DECAY * term.secant / (step / 2.0);
                // The value at the end would alternate about the mean for ever.
                laws.hold(index, (history.start + history.applied) / 2.0);
                is_held = true;
            }
        }
        Ok(is_held)
    }
}

/// A term's error over what its force allows.
fn force_ratio(history: &TermHistory, end: f64) -> f64 {
    let scale = history.start.abs().max(history.middle.abs()).max(end.abs());
    history.error(end).abs() / (FORCE_TOLERANCE * scale).max(f64::MIN_POSITIVE)
}
