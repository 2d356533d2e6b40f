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
/// A signal that changes by this fraction in half a sub-step may have passed a corner.
const LARGE_CHANGE: f64 = 0.02;
/// The error along the chord is that of a spring's energy, so it counts this many times.
const CHORD_WEIGHT: f64 = 4.0;
/// A stiff law rings if its error is this many times what its force allows.
const RINGING_RATIO: f64 = 4.0;
/// The fraction of a secant that the next sub-step starts with.
const SECANT_DECAY: f64 = 0.25;
/// The radians that a sine's argument may move in a sub-step, so that its samples cannot alias.
const MAX_PHASE_CHANGE: f64 = 1.0;
/// The shortest fraction of a step that this asks for, since the argument may have jumped.
const MIN_PHASE_STEP: f64 = 1.0 / 64.0;

impl TermHistory {
    /// The error in the mean of the signal, whose law ends at `end`. Any one estimate can vanish by
    /// chance at a corner, so this is the largest of several.
    fn estimate_error(&self, end: f64, scheme: Scheme) -> f64 {
        let simpson = |middle: f64| (self.start + 4.0 * middle + end) / 6.0;
        let by_ends = (self.start + end) / 2.0;
        let applied = match scheme {
            Scheme::Rk4 => self.stage_mean,
            _ => (self.start + self.applied) / 2.0,
        };
        let errors = [
            simpson(self.middle) - applied,
            simpson(self.middle) - by_ends,
            self.chord
                .map_or(0.0, |chord| CHORD_WEIGHT * (simpson(chord) - by_ends)),
        ];
        let largest = errors
            .into_iter()
            .max_by(|a, b| a.abs().total_cmp(&b.abs()));
        largest.unwrap_or_default()
    }

    /// Whether the signal alternates from one sub-step to the next. Its effect on the velocities is
    /// negligible, or the trial would have been undone, but the accelerations would show it.
    fn rings(&self, end: f64) -> bool {
        let overshoot = self.middle - (self.start + end) / 2.0;
        self.force_ratio(end) > RINGING_RATIO && overshoot.abs() > (end - self.start).abs()
    }

    /// The error over what the force allows.
    fn force_ratio(&self, end: f64) -> f64 {
        let scale = self.start.abs().max(self.middle.abs()).max(end.abs());
        self.error.abs() / (FORCE_TOLERANCE * scale).max(f64::MIN_POSITIVE)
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
    /// error and their sines set on it. `h` is the whole step.
    pub(super) fn limit_by_laws(
        &mut self,
        [step, h]: [f64; 2],
        scheme: Scheme,
    ) -> Result<StepLimit, SimulationError> {
        let mut limit = self.limit_by_law_error(step, scheme)?;
        if let Some(laws) = &mut self.equations.laws
            && scheme != Scheme::BackwardEuler
            && let Some((change, law)) = laws.ode.law_phase_change()
            && change * h > MAX_PHASE_CHANGE * step
        {
            // A law that feeds a part's input has no element of its own.
            let term = laws.terms.iter().find(|it| it.law == law);
            if let Some(term) = term.or(laws.terms.first()) {
                let longest = (step * MAX_PHASE_CHANGE / change).max(MIN_PHASE_STEP * h);
                limit.lower(longest, ModelPart::Element(term.element));
            }
        }
        Ok(limit)
    }

    fn limit_by_law_error(
        &mut self,
        step: f64,
        scheme: Scheme,
    ) -> Result<StepLimit, SimulationError> {
        // Backward Euler is there to leave a vibration unresolved.
        let is_checked = self.equations.has_law_forces() && scheme != Scheme::BackwardEuler;
        self.law_control.limiting_term = None;
        if is_checked {
            self.evaluate_middle(step)?;
            self.evaluate_chord(step)?;
        }
        self.locate();
        self.equations.evaluate_laws(step)?;
        if !is_checked || !self.find_impulse_error(step, scheme) {
            return Ok(StepLimit::NONE);
        }
        // Newton's matrix damps the error as a stiff element does, but a new secant would hide it.
        if scheme == Scheme::Rk4 || self.has_law_secant() {
            self.factor_with_resting_laws(scheme)?;
        }
        let velocity_error = &mut self.workspace.velocity_change;
        self.solver.solve(velocity_error)?;
        let (size, mut limit) = (self.equations.size, StepLimit::NONE);
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (index, (term, history)) in terms.zip(&self.law_control.terms).enumerate() {
            let length = term.squared_length(size).sqrt().max(f64::MIN_POSITIVE);
            let along = |vector: &[f64]| term.jacobian.multiply(vector).0[0] / length;
            let (rate, range) = (
                along(&self.velocity),
                &mut self.law_control.rate_ranges[index],
            );
            let by_rate =
                along(velocity_error).abs() / (RATE_TOLERANCE * rate.abs() + MIN_RATE_ERROR * size);
            let ratio = history
                .force_ratio(self.equations.signals[term.signal])
                .min(by_rate);
            // A trial that is far out says nothing of the real motion.
            if ratio < MAX_SHORTENING {
                *range = [range[0].min(rate), range[1].max(rate)];
            }
            let longest = step / ratio.sqrt().min(MAX_SHORTENING);
            if ratio > NEGLIGIBLE_RATIO && longest < limit.step {
                limit.lower(longest, ModelPart::Element(term.element));
                self.law_control.limiting_term = Some(index);
            }
        }
        Ok(limit)
    }

    /// Factors the masses with the laws that have rested on a jump, which absorb any error along them.
    fn factor_with_resting_laws(&mut self, scheme: Scheme) -> Result<(), SimulationError> {
        self.constrain();
        let values = self.matrix.values_mut();
        self.equations.assemble(self.penalty_weight, values);
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&self.law_control.terms) {
            if history.is_on_jump && term.held_damping > 0.0 && scheme != Scheme::Rk4 {
                term.jacobian.add_normal([term.secant, 0.0, 0.0], values);
            }
        }
        Ok(self.solver.factor(&self.matrix)?)
    }

    /// Sets the workspace's `velocity_change` to the error in the generalised impulse, unless every
    /// error is negligible beside its force.
    fn find_impulse_error(&mut self, step: f64, scheme: Scheme) -> bool {
        let mut is_significant = false;
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            let end = self.equations.signals[term.signal];
            // On a jump, the law's own values say nothing of the force.
            let has_rested = history.is_on_jump && term.held_damping > 0.0 && scheme != Scheme::Rk4;
            history.error = if has_rested {
                0.0
            } else {
                history.estimate_error(end, scheme)
            };
            is_significant |= history.force_ratio(end) > NEGLIGIBLE_RATIO;
        }
        if !is_significant {
            return false;
        }
        self.equations.fill_law_terms(step);
        let impulse = &mut self.workspace.velocity_change;
        impulse.fill(0.0);
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&self.law_control.terms) {
            term.jacobian
                .add_transposed(Vec3::X * (step * history.error), impulse);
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

    /// Records each signal with the motions halfway between the trial's ends, if any changes much.
    fn evaluate_chord(&mut self, step: f64) -> Result<(), SimulationError> {
        let changes =
            |it: &TermHistory| (it.middle - it.start).abs() > LARGE_CHANGE * it.start.abs();
        let is_needed = self.law_control.terms.iter().any(changes);
        if is_needed {
            self.locate();
            self.equations.evaluate_laws_on_chord(step)?;
        }
        let terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            history.chord = is_needed.then_some(self.equations.signals[term.signal]);
        }
        Ok(())
    }

    /// Accepts a sub-step, and says whether any signal is held.
    pub(super) fn accept_laws(
        &mut self,
        step: f64,
        scheme: Scheme,
    ) -> Result<bool, SimulationError> {
        self.locate();
        self.equations.advance_laws(step)?;
        let Some(laws) = &mut self.equations.laws else {
            return Ok(false);
        };
        laws.release();
        let mut is_held = false;
        for (index, history) in self.law_control.terms.iter().enumerate() {
            let term = &mut laws.terms[index];
            let rings =
                scheme == Scheme::Trapezoidal && history.rings(self.equations.signals[term.signal]);
            if history.is_on_jump && scheme != Scheme::Rk4 {
                term.held_damping = SECANT_DECAY * term.secant / (step / 2.0);
            }
            if term.held_damping > 0.0 || rings {
                // The trapezoidal rule's value at the end would alternate about the mean for ever.
                let mean = match scheme {
                    Scheme::Trapezoidal => (history.start + history.applied) / 2.0,
                    _ => history.applied,
                };
                laws.hold(index, mean);
                is_held = true;
            }
        }
        Ok(is_held)
    }
}
