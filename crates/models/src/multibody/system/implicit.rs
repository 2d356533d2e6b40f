//! The index-3 augmented Lagrangian step with projections, by the trapezoidal rule.

use super::{
    MAX_CONSTRAINT_ERROR, MAX_ITERATIONS, SimulationError, System,
    law_iteration::MAX_SECANT_ITERATIONS,
    step_control::Scheme,
    vectors::{add, max_abs},
    workspace::{KinematicLevel, Workspace},
};
use hardloop_numerics::integrate::Implicit;

/// Newton's method stops once no velocity changes by more than this many link sizes a second. The
/// remaining error is of second order in that.
const VELOCITY_TOLERANCE: f64 = 2e-3;
/// The same for positions, in link sizes.
const POSITION_TOLERANCE: f64 = 1e-5;
/// Both shrink by this in a sub-step with contacts, whose forces are stiff and have kinks.
const CONTACT_TOLERANCE_FACTOR: f64 = 1e-3;
/// The joints' error at which iterating may stop, in link sizes.
const CONSTRAINT_TOLERANCE: f64 = 1e-7;
/// At a kink in a force the iteration may cycle between the two sides. A cycle this small is
/// accepted.
const CYCLING_TOLERANCE: f64 = 1e-4;
/// The fraction of the multipliers that predicts the next step's. With redundant constraints, some
/// combinations of them move nothing, and would otherwise gather round-off without bound.
const WARM_START_FACTOR: f64 = 0.99;

impl System {
    /// Advances the state by `step`, out of a whole step of `h`, and returns the number of Newton
    /// iterations. Drives and the elements' own states are not advanced.
    pub(super) fn try_implicit_step(
        &mut self,
        step: f64,
        h: f64,
        scheme: Scheme,
    ) -> Result<u32, SimulationError> {
        let rule = match scheme {
            Scheme::BackwardEuler => Implicit::backward_euler(step),
            _ => Implicit::trapezoidal(step),
        };
        let (size, gain) = (self.equations.size, rule.position_gain());
        let mut tolerance = size * POSITION_TOLERANCE.min(VELOCITY_TOLERANCE * step / 2.0);
        let mut cycling_tolerance = size * CYCLING_TOLERANCE;
        if step < h {
            let (noise, fraction) = (self.round_off(), step / h);
            let factor = if self.contacts.is_empty() {
                1.0
            } else {
                CONTACT_TOLERANCE_FACTOR
            };
            (tolerance, cycling_tolerance) = (
                tolerance * factor + noise,
                cycling_tolerance * fraction * fraction + 10.0 * noise,
            );
        }
        let displacement = &mut self.workspace.displacement;
        rule.predict(&self.acceleration, &mut self.velocity, displacement);
        self.equations.coordinates.displace(displacement, 1.0);
        self.multipliers
            .iter_mut()
            .for_each(|multiplier| *multiplier *= WARM_START_FACTOR);
        let (has_laws, gains) = (
            self.equations.has_law_forces(),
            [gain, rule.velocity_gain()],
        );
        if has_laws {
            self.begin_law_iterations(rule.velocity_gain());
        }
        let mut iterations = 0;
        loop {
            iterations += 1;
            let gap = self.newton(step, rule.velocity_gain(), gain, iterations > 1)?;
            let acceleration_change = &self.workspace.acceleration_change;
            let travel = gain
                * rule.correct(
                    acceleration_change,
                    &mut self.acceleration,
                    &mut self.velocity,
                );
            self.equations
                .coordinates
                .displace(acceleration_change, gain);
            let are_laws_met = !has_laws || self.check_law_iteration(step, gains)?;
            if travel <= tolerance && gap <= CONSTRAINT_TOLERANCE * size && are_laws_met {
                break;
            }
            if iterations >= MAX_ITERATIONS
                && (iterations == MAX_SECANT_ITERATIONS || !self.has_law_secant())
            {
                if gap <= MAX_CONSTRAINT_ERROR * size
                    && travel <= cycling_tolerance
                    && !self.may_cycle_on_damper(step)
                    && self.law_control.is_solved
                {
                    break;
                }
                if let Some(element) = self.law_control.unconverged
                    && gap <= MAX_CONSTRAINT_ERROR * size
                {
                    return Err(SimulationError::LawNotConverged(element));
                }
                return Err(self.locked_or(SimulationError::NotConverged));
            }
        }
        if !self.multipliers.is_empty() {
            self.project(step)?;
        }
        self.invalidate_state();
        Ok(iterations)
    }

    /// One Newton iteration, `elapsed` into a step. Solves for `acceleration_change`, which is to
    /// move the velocities and the positions by these gains. Updates the multipliers and returns
    /// the largest constraint error, both as they will be after that change.
    ///
    /// Geometric stiffness matters only when light links carry a heavy load, so it is left out
    /// unless `with_geometric_stiffness` is set.
    pub(super) fn newton(
        &mut self,
        elapsed: f64,
        velocity_gain: f64,
        position_gain: f64,
        with_geometric_stiffness: bool,
    ) -> Result<f64, SimulationError> {
        self.invalidate_state();
        let equations = &mut self.equations;
        equations.coordinates.locate(&self.velocity);
        equations.constrain(&self.velocity, elapsed);
        equations.evaluate_law_forces(elapsed)?;
        equations.apply_forces(elapsed);
        equations.assemble(self.penalty_weight, self.matrix.values_mut());
        equations.add_payloads(self.matrix.values_mut());
        equations.add_tangent(velocity_gain, position_gain, self.matrix.values_mut());
        let gains = [position_gain, velocity_gain];
        if equations.has_law_forces() {
            equations.add_law_tangent(elapsed, gains, self.matrix.values_mut());
        }
        if with_geometric_stiffness && let Some(internal) = equations.coordinates.internal() {
            internal.add_tension(&self.multipliers, position_gain, self.matrix.values_mut());
        }
        self.solver.factor(&self.matrix)?;

        let penalty = self.penalty_weight / position_gain;
        let Workspace {
            acceleration_change,
            constraint_force,
            ..
        } = &mut self.workspace;
        equations.force_residual(&self.acceleration, acceleration_change);
        let rows = self.multipliers.iter().zip(&equations.error);
        for (force, (multiplier, error)) in constraint_force.iter_mut().zip(rows) {
            *force = -(multiplier + penalty * error);
        }
        equations.add_transposed(constraint_force, acceleration_change);
        self.solver.solve(acceleration_change)?;
        if equations.has_law_forces() {
            self.solve_with_laws(gains)?;
        }

        let Workspace {
            acceleration_change,
            predicted_error,
            ..
        } = &mut self.workspace;
        let equations = &self.equations;
        equations.multiply(acceleration_change, predicted_error);
        let rows = self.multipliers.iter_mut().zip(&equations.error);
        for (predicted, (multiplier, error)) in predicted_error.iter_mut().zip(rows) {
            *predicted = error + position_gain * *predicted;
            *multiplier += penalty * *predicted;
        }
        Ok(max_abs(predicted_error))
    }

    /// Projects the velocities and the accelerations onto the constraints. It reuses the last
    /// iteration's Jacobian and factors, whose error is below that of the integration rule.
    fn project(&mut self, h: f64) -> Result<(), SimulationError> {
        self.equations
            .error_rate(&self.velocity, h, &mut self.workspace.error_rate);
        self.set_penalty_force(KinematicLevel::Velocity);
        self.update_error_acceleration();
        self.set_penalty_force(KinematicLevel::Acceleration);
        let Workspace {
            velocity_change,
            acceleration_change,
            ..
        } = &mut self.workspace;
        self.solver
            .solve_pair(velocity_change, acceleration_change)?;
        add(&mut self.velocity, velocity_change);
        add(&mut self.acceleration, acceleration_change);
        Ok(())
    }
}
