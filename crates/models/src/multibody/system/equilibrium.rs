//! Static equilibrium.

use super::{SimulationError, System, vectors::max_abs};
use crate::ode::{Failure, Ode};

/// The most iterations of the search.
const MAX_ITERATIONS: u32 = 5000;
/// The longest move, in link sizes.
const MAX_MOVE: f64 = 0.05;
/// The same in radians, where a coordinate is an angle.
const MAX_ROTATION: f64 = 0.2;
/// The acceleration that counts as rest, in link sizes per second squared.
const REST_ACCELERATION: f64 = 1e-10;
/// The range of the squared pseudo-time step, in s².
const PSEUDO_STEP_RANGE: [f64; 2] = [1e-8, 0.1];
/// The range of the step of the states that have feedback only through the mechanism, in s.
const INTEGRAL_STEP_RANGE: [f64; 2] = [0.1, 1e9];
const MAX_INTEGRAL_STEPS: u32 = 60;
/// That step grows until it leaves only this fraction of their rates.
const INTEGRAL_CONTRACTION: f64 = 0.1;

impl System {
    /// Moves the mechanism to static equilibrium, and leaves its velocities as they were.
    ///
    /// This is pseudo-transient continuation. Each iteration is an implicit step from rest, so the
    /// search finds a stable pose, and leaves neutral coordinates alone, such as a car's place on
    /// the road. `unwrap_angles` is called after each iteration.
    pub fn find_equilibrium(
        &mut self,
        saved_velocity: &mut [f64],
        unwrap_angles: &mut dyn FnMut(&mut Self),
    ) -> Result<(), SimulationError> {
        saved_velocity.copy_from_slice(&self.velocity);
        for vector in [
            &mut self.velocity,
            &mut self.acceleration,
            &mut self.workspace.last_acceleration_change,
        ] {
            vector.fill(0.0);
        }
        let found = self.relax_with_integrals(unwrap_angles);
        if let Some(ode) = self.ode_mut() {
            ode.set_integral_step(0.0);
        }
        self.velocity.copy_from_slice(saved_velocity);
        self.invalidate_state();
        found
    }

    fn ode_mut(&mut self) -> Option<&mut Ode> {
        self.equations.laws.as_mut().map(|laws| &mut laws.ode)
    }

    fn relax_with_integrals(
        &mut self,
        unwrap_angles: &mut dyn FnMut(&mut Self),
    ) -> Result<(), SimulationError> {
        let (mut step, mut state, mut last_rate) = (INTEGRAL_STEP_RANGE[0], 0, 0.0);
        for count in 0..MAX_INTEGRAL_STEPS {
            if let Some(ode) = self.ode_mut() {
                ode.set_integral_step(step);
            }
            match self.relax(unwrap_angles) {
                Err(_) if count > 0 => break,
                relaxed => relaxed?,
            }
            self.start_laws()?;
            let unsettled = self.ode_mut().and_then(Ode::advance_integrals);
            let Some((worst, rate)) = unsettled.filter(|it| it.1 > 1.0) else {
                return Ok(());
            };
            if rate > INTEGRAL_CONTRACTION * last_rate {
                step = (4.0 * step).min(INTEGRAL_STEP_RANGE[1]);
            }
            (state, last_rate) = (worst, rate);
        }
        Err(Failure::NoEquilibrium(state).into())
    }

    fn relax(&mut self, unwrap_angles: &mut dyn FnMut(&mut Self)) -> Result<(), SimulationError> {
        let (size, mut pseudo_step_squared) = (self.equations.size, 1e-4);
        self.begin_law_iterations(0.0);
        for _ in 0..MAX_ITERATIONS {
            self.start_laws()?;
            self.newton(0.0, 0.0, pseudo_step_squared, false)?;
            let travel = pseudo_step_squared * max_abs(&self.workspace.acceleration_change);
            let [slide, turn] = self
                .equations
                .coordinates
                .max_displacement(&self.workspace.acceleration_change);
            let fraction =
                ((MAX_MOVE * size / slide).min(MAX_ROTATION / turn) / pseudo_step_squared).min(1.0);
            self.equations.coordinates.displace(
                &self.workspace.acceleration_change,
                pseudo_step_squared * fraction,
            );
            self.advance_elements(0.0);
            unwrap_angles(self);
            let round_off = 8.0 * self.round_off();
            if travel <= (REST_ACCELERATION * size * pseudo_step_squared).max(round_off) {
                return Ok(());
            }
            // A reversal means that the last move overshot.
            let alignment: f64 = self
                .workspace
                .acceleration_change
                .iter()
                .zip(&self.workspace.last_acceleration_change)
                .map(|(a, b)| a * b)
                .sum();
            let factor = if alignment < 0.0 || fraction < 1.0 {
                0.5
            } else {
                1.3
            };
            pseudo_step_squared =
                (pseudo_step_squared * factor).clamp(PSEUDO_STEP_RANGE[0], PSEUDO_STEP_RANGE[1]);
            self.workspace
                .last_acceleration_change
                .copy_from_slice(&self.workspace.acceleration_change);
        }
        let changes = self.workspace.acceleration_change.iter().enumerate();
        let fastest = changes.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let link = fastest.map(|it| self.equations.coordinates.link_of(it.0));
        Err(SimulationError::NoEquilibrium(link))
    }
}
