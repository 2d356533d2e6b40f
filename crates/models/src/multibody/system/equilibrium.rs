//! Static equilibrium.

use super::{SimulationError, System, vectors::max_abs};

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
        let found = self.relax(unwrap_angles);
        self.velocity.copy_from_slice(saved_velocity);
        self.invalidate_state();
        found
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
        Err(SimulationError::NoEquilibrium)
    }
}
