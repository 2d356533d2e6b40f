//! The index-3 augmented Lagrangian step with projections, by the trapezoidal rule.

use super::{BROKEN, MAX_ITERATIONS, System, Trouble, add, largest, substeps::Rule};
use hardloop_numerics::integrate::Implicit;

/// An iteration that changes no velocity by more than this many link sizes a second is the last:
/// what it leaves is of second order in that.
const SETTLED_SPEED: f64 = 2e-3;
/// The same for positions, in link sizes.
const SETTLED_TRAVEL: f64 = 1e-5;
/// Both shrink by this in a sub-step with contacts, whose forces are stiff and have kinks.
const CONTACT_FINENESS: f64 = 1e-3;
/// The joints' error at which iterating may stop, in link sizes.
const CLOSED: f64 = 1e-7;
/// At a kink in a force the iteration may hop between two sides. A hop this small is accepted.
const TOLERATED_TRAVEL: f64 = 1e-4;
/// The share of the multipliers that predicts the next step's. With redundant constraints, some
/// combinations of them move nothing, and would otherwise gather round-off without bound.
const MEMORY: f64 = 0.99;

impl System {
    /// Moves the state on by `step`, out of a whole step of `h`, and returns the Newton iterations
    /// that it took. What integrates itself is left where it was.
    pub(super) fn try_implicit_step(
        &mut self,
        step: f64,
        h: f64,
        rule: Rule,
    ) -> Result<u32, Trouble> {
        let rule = match rule {
            Rule::BackwardEuler => Implicit::backward_euler(step),
            _ => Implicit::trapezoidal(step),
        };
        let (size, gain) = (self.equations.size, rule.position_gain());
        let mut settled = size * SETTLED_TRAVEL.min(SETTLED_SPEED * step / 2.0);
        let mut tolerated = size * TOLERATED_TRAVEL;
        if step < h {
            let (noise, share) = (self.round_off(), step / h);
            let fineness = if self.contacts.is_empty() {
                1.0
            } else {
                CONTACT_FINENESS
            };
            (settled, tolerated) = (
                settled * fineness + noise,
                tolerated * share * share + 10.0 * noise,
            );
        }
        rule.predict(&self.acceleration, &mut self.velocity, &mut self.change);
        self.equations.coordinates.displace(&self.change, 1.0);
        self.multipliers
            .iter_mut()
            .for_each(|multiplier| *multiplier *= MEMORY);
        let mut iterations = 0;
        loop {
            iterations += 1;
            let gap = self.newton(step, rule.velocity_gain(), gain, iterations > 1)?;
            let travel =
                gain * rule.correct(&self.change, &mut self.acceleration, &mut self.velocity);
            self.equations.coordinates.displace(&self.change, gain);
            if travel <= settled && gap <= CLOSED * size {
                break;
            }
            if iterations == MAX_ITERATIONS {
                if gap <= BROKEN * size && travel <= tolerated && !self.may_hop_a_damper(step) {
                    break;
                }
                return Err(self.locked_or(Trouble::NotConverged));
            }
        }
        if !self.rows.is_empty() {
            self.project(step)?;
        }
        self.moved();
        Ok(iterations)
    }

    /// Evaluates everything `elapsed` into a step and solves for the `change` in acceleration,
    /// which is to move the velocities and the positions by these gains. Updates the multipliers
    /// and returns the joints' largest error, both as they will be after that change.
    ///
    /// The stiffness that tension gives matters only when light links carry a heavy load, so it is
    /// left out unless the solve `is_hard`.
    pub(super) fn newton(
        &mut self,
        elapsed: f64,
        velocity_gain: f64,
        position_gain: f64,
        is_hard: bool,
    ) -> Result<f64, Trouble> {
        self.moved();
        let equations = &mut self.equations;
        equations.coordinates.locate(&self.velocity);
        equations.constrain(&self.velocity, elapsed);
        equations.apply_forces(elapsed);
        equations.assemble(self.weight, self.matrix.values_mut());
        equations.add_payloads(self.matrix.values_mut());
        equations.add_tangent(velocity_gain, position_gain, self.matrix.values_mut());
        if is_hard && let Some(internal) = equations.coordinates.internal() {
            internal.add_tension(&self.multipliers, position_gain, self.matrix.values_mut());
        }
        self.solver.factor(&self.matrix)?;

        let penalty = self.weight / position_gain;
        equations.unbalanced(&self.acceleration, &mut self.change);
        for ((row, multiplier), error) in self
            .rows
            .iter_mut()
            .zip(&self.multipliers)
            .zip(&equations.error)
        {
            *row = -(multiplier + penalty * error);
        }
        equations.add_transposed(&self.rows, &mut self.change);
        self.solver.solve(&mut self.change)?;

        equations.multiply(&self.change, &mut self.rows);
        for ((row, multiplier), error) in self
            .rows
            .iter_mut()
            .zip(&mut self.multipliers)
            .zip(&equations.error)
        {
            *row = error + position_gain * *row;
            *multiplier += penalty * *row;
        }
        Ok(largest(&self.rows))
    }

    /// Projects the velocities and the accelerations onto the constraints. The last iteration's
    /// Jacobian and factors serve: they are out by less than the rule's own error.
    fn project(&mut self, h: f64) -> Result<(), Trouble> {
        let weigh = |rows: &mut [f64], weight: f64| rows.iter_mut().for_each(|row| *row *= -weight);
        self.equations.error_rate(&self.velocity, h, &mut self.rows);
        weigh(&mut self.rows, self.weight);
        self.change.fill(0.0);
        self.equations.add_transposed(&self.rows, &mut self.change);

        self.error_acceleration();
        weigh(&mut self.rows, self.weight);
        self.second.fill(0.0);
        self.equations.add_transposed(&self.rows, &mut self.second);

        self.solver.solve_pair(&mut self.change, &mut self.second)?;
        add(&mut self.velocity, &self.change);
        add(&mut self.acceleration, &self.second);
        Ok(())
    }
}
