//! Newton's method on forces that read the state.
//!
//! The tangent is exact, but a law may have a corner or a jump, as `sign()` friction has, across
//! which the iteration would cycle. A term that overshoots is given the secant's slope, which closes
//! in on the jump. Its force there is whichever value between the two sides balances the others.

use super::{SimulationError, System, law_control::TermHistory};

/// The most iterations once a term has a secant, which converges only as bisection does.
pub(super) const MAX_SECANT_ITERATIONS: u32 = 60;
/// A term has converged once it differs from its prediction by this fraction,
const FORCE_TOLERANCE: f64 = 1e-5;
/// or once its rate changes by under this many link sizes a second.
const RATE_TOLERANCE: f64 = 1e-7;
/// A jump has been found once it is within this many of those tolerances.
const MAX_BRACKET: f64 = 8.0;
/// A jump under this fraction of the law's value is not held.
const MIN_JUMP: f64 = 1e-3;

impl System {
    /// Starts the iterations of a trial, in which the velocities have this gain.
    pub(super) fn begin_law_iterations(&mut self, velocity_gain: f64) {
        let terms = self.equations.laws.iter_mut().flat_map(|it| &mut it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            term.secant = term.held_damping * velocity_gain;
            *history = TermHistory {
                start: history.start,
                since_overshoot: 1,
                ..TermHistory::default()
            };
        }
    }

    /// Completes the workspace's `acceleration_change`, which the matrix alone has given.
    pub(super) fn solve_with_laws(&mut self, gains: [f64; 2]) -> Result<(), SimulationError> {
        let (equations, solver) = (&mut self.equations, &mut self.solver);
        let (control, change) = (
            &mut self.law_control,
            &mut self.workspace.acceleration_change,
        );
        control.is_solved = control.gmres.solve(change, &mut |change, response| {
            if equations.law_remainder(change, gains, response) {
                solver.solve(response)?;
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Evaluates the laws after an iteration has moved the state, `elapsed` into a sub-step, and
    /// says whether they have converged.
    pub(super) fn check_law_iteration(
        &mut self,
        elapsed: f64,
        gains: [f64; 2],
    ) -> Result<bool, SimulationError> {
        self.record_predictions(gains);
        self.invalidate_state();
        self.locate();
        self.equations.evaluate_laws(elapsed)?;
        let (size, signals) = (self.equations.size, &self.equations.signals);
        self.law_control.unconverged = None;
        let terms = self.equations.laws.iter_mut().flat_map(|it| &mut it.terms);
        for (term, history) in terms.zip(&mut self.law_control.terms) {
            let travel = term
                .jacobian
                .multiply(&self.workspace.acceleration_change)
                .0[0];
            let has_reversed = travel * std::mem::replace(&mut history.travel, travel) < 0.0;
            let (value, added) = (signals[term.signal], term.added_weight());
            history.applied = history.predicted - added * travel;
            let (change, miss) = (value - history.iterate, value - history.predicted);
            let scale = value.abs().max(history.iterate.abs());
            let is_exact = (value - history.applied).abs() <= FORCE_TOLERANCE * scale;
            let tolerance = RATE_TOLERANCE * size * term.squared_length(size).sqrt() / gains[1];
            let is_still = travel.abs() <= tolerance;
            if (has_reversed || term.secant > 0.0)
                && miss * travel < 0.0
                && change * travel < 0.0
                && miss.abs() > (0.5 * change.abs()).max(FORCE_TOLERANCE * scale)
            {
                // It grows no further while other terms converge, lest it swamp the masses.
                term.secant = change.abs() / travel.abs().max(tolerance / 4.0);
                history.sides = [history.iterate.min(value), history.iterate.max(value)];
                (history.distance, history.since_overshoot) = (0.0, 0);
            } else {
                history.since_overshoot += 1;
                if history.since_overshoot > 1 {
                    term.secant /= 2.0;
                }
            }
            history.distance += travel.abs();
            // A secant makes every move small, so only an overshoot shows that the answer is near.
            let [low, high] = history.sides;
            let is_bracketed = history.distance <= MAX_BRACKET * tolerance
                && low < high
                && (low..=high).contains(&history.applied);
            history.is_on_jump = is_still && is_bracketed && high - low > MIN_JUMP * scale;
            if !(is_exact || is_still && (added == 0.0 || is_bracketed)) {
                self.law_control.unconverged = Some(term.element);
            }
        }
        Ok(self.law_control.is_solved && self.law_control.unconverged.is_none())
    }

    fn record_predictions(&mut self, gains: [f64; 2]) {
        let change = &self.workspace.acceleration_change;
        self.equations.law_response(change, gains);
        let Some(laws) = &self.equations.laws else {
            return;
        };
        for (term, history) in laws.terms.iter().zip(&mut self.law_control.terms) {
            history.iterate = self.equations.signals[term.signal];
            history.predicted = history.iterate + laws.law_change[term.law];
        }
    }

    pub(super) fn has_law_secant(&self) -> bool {
        let mut terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        terms.any(|term| term.added_weight() > 0.0)
    }
}
