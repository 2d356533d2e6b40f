//! Static equilibrium.

use super::{System, Trouble, largest};

/// The most moves that the search makes.
const MAX_MOVES: u32 = 5000;
/// The longest move, in link sizes.
const LONGEST_MOVE: f64 = 0.05;
/// The same in radians, where a coordinate is an angle.
const LONGEST_TURN: f64 = 0.2;
/// The acceleration that counts as rest, in link sizes per second squared.
const AT_REST: f64 = 1e-10;
/// The range of the square of the time that a move stands for, in s².
const PATIENCE: [f64; 2] = [1e-8, 0.1];

impl System {
    /// Lets the mechanism sink to rest, and leaves its velocities as they were.
    ///
    /// Each move is an implicit step from rest, so the search goes downhill to a stable pose, and
    /// leaves alone what nothing restores, such as a car's place on the road.
    /// `follow` sees the state after each move, to count turns.
    pub fn find_equilibrium(
        &mut self,
        saved_velocity: &mut [f64],
        follow: &mut dyn FnMut(&mut Self),
    ) -> Result<(), Trouble> {
        saved_velocity.copy_from_slice(&self.velocity);
        for vector in [&mut self.velocity, &mut self.acceleration, &mut self.second] {
            vector.fill(0.0);
        }
        let found = self.sink(follow);
        self.velocity.copy_from_slice(saved_velocity);
        self.moved();
        found
    }

    fn sink(&mut self, follow: &mut dyn FnMut(&mut Self)) -> Result<(), Trouble> {
        let (size, mut patience) = (self.equations.size, 1e-4);
        for _ in 0..MAX_MOVES {
            self.newton(0.0, 0.0, patience, false)?;
            let travel = patience * largest(&self.change);
            let [slide, turn] = self.equations.coordinates.reach(&self.change);
            let share =
                ((LONGEST_MOVE * size / slide).min(LONGEST_TURN / turn) / patience).min(1.0);
            self.equations
                .coordinates
                .displace(&self.change, patience * share);
            self.advance_elements(0.0);
            follow(self);
            let round_off = 8.0 * self.round_off();
            if travel <= (AT_REST * size * patience).max(round_off) {
                return Ok(());
            }
            // Turning back means that the last move overshot.
            let onward: f64 = self
                .change
                .iter()
                .zip(&self.second)
                .map(|(a, b)| a * b)
                .sum();
            let factor = if onward < 0.0 || share < 1.0 {
                0.5
            } else {
                1.3
            };
            patience = (patience * factor).clamp(PATIENCE[0], PATIENCE[1]);
            self.second.copy_from_slice(&self.change);
        }
        Err(Trouble::NoEquilibrium)
    }
}
