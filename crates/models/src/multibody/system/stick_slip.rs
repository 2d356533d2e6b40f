//! Stick-slip switching of friction elements.
//!
//! Each element's mode is fixed through a sub-step, so the equations are smooth. A sub-step ends
//! where a sliding element comes to rest, and the modes are then chosen again from the
//! accelerations.

use super::{SimulationError, System, step_control::FrictionState};
use crate::multibody::forces::Coulomb;

/// A friction element is at rest below this rate, in link sizes or radians a second.
const REST_RATE: f64 = 1e-7;
/// The same after a correction. An observer's finite differences must not break a friction element
/// loose.
const REST_RATE_AFTER_CORRECTION: f64 = 1e-3;
/// The acceleration below which a friction element at rest stays so, in the same units.
const REST_ACCELERATION: f64 = 1e-4;
/// A sub-step may go on for this fraction of a step after a friction element has come to rest.
const MAX_OVERRUN: f64 = 0.01;
/// A friction element may hold this many times its limit at the end of a sub-step of any length.
const MAX_OVERLOAD: f64 = 1.05;
/// Breaking loose is timed to within this fraction of a step.
const BREAKAWAY_RESOLUTION: f64 = 1.0 / 16.0;
/// The iterations of block pivoting, in which every wrong mode is changed at once. That can cycle,
/// so later ones change only the first (Murty's rule).
const BLOCK_PIVOT_ITERATIONS: u32 = 4;
const MAX_ITERATIONS: u32 = 24;

impl System {
    fn coulomb(&mut self, index: usize) -> Option<&mut Coulomb> {
        let element = self.equations.frictions[index].element;
        Some(self.equations.elements[element].force.coulomb()?.1)
    }

    /// A friction element's direction, its force and its limit.
    fn friction(&mut self, index: usize) -> [f64; 3] {
        let Some(&mut coulomb) = self.coulomb(index) else {
            return [0.0; 3];
        };
        let signals = &self.equations.signals;
        [
            coulomb.direction,
            coulomb.force(signals),
            coulomb.limit(signals),
        ]
    }

    /// A friction element's rate and acceleration, in link sizes or radians.
    fn slip(&mut self, index: usize) -> [f64; 2] {
        self.locate();
        let friction = self.equations.frictions[index];
        let links = self.equations.elements[friction.element].jacobian.links;
        let [a, b] = links.map(|link| self.motion(link));
        let measured = friction.measure.read([&a.state, &b.state]);
        let acceleration =
            measured.bias + a.along(measured.gradient[0]) + b.along(measured.gradient[1]);
        let scale = friction.measure.scale(self.equations.size) / self.equations.size;
        [measured.rate([&a.state, &b.state]), acceleration].map(|value| value * scale)
    }

    /// Makes a friction element slide in `direction`, or with zero, stick where it is.
    fn set_direction(&mut self, index: usize, direction: f64) {
        let [_, force, limit] = self.friction(index);
        if let Some(coulomb) = self.coulomb(index) {
            (coulomb.direction, coulomb.stuck_force) = (direction, force.max(-limit).min(limit));
        }
        self.locate();
        self.equations.set_sticking(index, direction == 0.0);
        self.multipliers[self.equations.friction_row(index)] = 0.0;
        self.invalidate_constraints();
    }

    /// What a stuck friction element's constraint adds to its force.
    fn added_force(&self, index: usize) -> f64 {
        let scale = self.equations.frictions[index]
            .measure
            .scale(self.equations.size);
        -self.multipliers[self.equations.friction_row(index)] * scale
    }

    /// Moves each stuck element's constraint force from the multipliers to the element.
    fn collect_stuck_forces(&mut self) {
        for index in 0..self.friction_states.len() {
            let added = self.added_force(index);
            if let Some(coulomb) = self.coulomb(index) {
                coulomb.stuck_force += added;
            }
            self.multipliers[self.equations.friction_row(index)] = 0.0;
        }
    }

    /// Whether any friction element holds.
    pub fn is_sticking(&mut self) -> bool {
        let mut frictions = (0..self.friction_states.len()).map(|index| self.friction(index));
        frictions.any(|[direction, _, limit]| direction == 0.0 && limit > 0.0)
    }

    /// Lets the mechanism be moved without its friction elements holding it.
    pub fn release_friction(&mut self) {
        for index in 0..self.friction_states.len() {
            self.equations.set_sticking(index, false);
            self.multipliers[self.equations.friction_row(index)] = 0.0;
            self.invalidate_constraints();
        }
    }

    /// After such a move, has each friction slide as it moves, or go on as it was if it is at rest.
    pub fn engage_friction(&mut self, is_correction: bool) {
        let rest = if is_correction {
            REST_RATE_AFTER_CORRECTION
        } else {
            REST_RATE
        };
        for index in 0..self.friction_states.len() {
            let ([rate, _], [direction, ..]) = (self.slip(index), self.friction(index));
            let is_moving = rate.abs() > rest;
            self.set_direction(index, if is_moving { rate.signum() } else { direction });
        }
    }

    /// The direction that a friction element should have instead of its own.
    fn better_direction(&mut self, index: usize, is_at_rest: bool) -> Option<f64> {
        let [direction, force, limit] = self.friction(index);
        if direction == 0.0 {
            return (force.abs() > limit * (1.0 + 1e-9) || limit == 0.0).then(|| -force.signum());
        }
        let [rate, acceleration] = self.slip(index).map(|value| value * direction);
        let is_wrong = if is_at_rest || rate.abs() <= REST_RATE {
            acceleration < -REST_ACCELERATION
        } else {
            rate < 0.0
        };
        (is_wrong && limit > 0.0).then_some(0.0)
    }

    /// Given the accelerations, changes which friction elements stick until none holds over its
    /// limit and none pushes the way it slides. Says whether any changed.
    pub fn update_friction_modes(&mut self) -> Result<bool, SimulationError> {
        if self.friction_states.is_empty() {
            return Ok(false);
        }
        self.collect_stuck_forces();
        let mut is_settled = true;
        for index in 0..self.friction_states.len() {
            let ([direction, _, limit], [rate, _]) = (self.friction(index), self.slip(index));
            if limit == 0.0 && rate * direction < 0.0 {
                self.set_direction(index, -direction);
            }
            self.friction_states[index] = FrictionState {
                start_rate: rate,
                is_at_rest: rate * direction <= REST_RATE && (limit > 0.0 || direction == 0.0),
            };
            is_settled &= self.better_direction(index, false).is_none();
        }
        if !is_settled {
            self.choose_directions()?;
        }
        Ok(!is_settled)
    }

    #[cold]
    fn choose_directions(&mut self) -> Result<(), SimulationError> {
        for index in 0..self.friction_states.len() {
            if self.friction_states[index].is_at_rest {
                self.set_direction(index, 0.0);
            }
        }
        for iteration in 1..=MAX_ITERATIONS {
            self.accelerate(3)?;
            self.collect_stuck_forces();
            let mut has_changed = false;
            for index in 0..self.friction_states.len() {
                if self.friction_states[index].is_at_rest
                    && let Some(direction) = self.better_direction(index, true)
                    && (iteration < MAX_ITERATIONS || direction != 0.0)
                {
                    self.set_direction(index, direction);
                    has_changed = true;
                    if (BLOCK_PIVOT_ITERATIONS..MAX_ITERATIONS).contains(&iteration) {
                        break;
                    }
                }
            }
            if !has_changed {
                break;
            }
        }
        // An element that has just stuck still has a small residual rate.
        self.project_velocity()?;
        self.accelerate(2)?;
        self.collect_stuck_forces();
        for index in 0..self.friction_states.len() {
            self.friction_states[index].start_rate = self.slip(index)[0];
        }
        Ok(())
    }

    /// Records the rates at the start of a step.
    pub(super) fn begin_friction(&mut self) {
        for index in 0..self.friction_states.len() {
            self.friction_states[index].start_rate = self.slip(index)[0];
        }
    }

    /// The length at which to try a sub-step again, if a friction element came to rest or broke
    /// loose well within the `step` that was tried. `h` is the whole step.
    pub(super) fn friction_event(&mut self, step: f64, h: f64) -> Option<f64> {
        let mut earliest = step;
        for index in 0..self.friction_states.len() {
            let [direction, force, limit] = self.friction(index);
            if direction == 0.0 {
                if (force + self.added_force(index)).abs() > MAX_OVERLOAD * limit
                    && step > BREAKAWAY_RESOLUTION * h
                {
                    earliest = earliest.min(step / 2.0);
                }
                continue;
            }
            let [before, after] = [self.friction_states[index].start_rate, self.slip(index)[0]]
                .map(|rate| rate * direction);
            if limit > 0.0 && after < -REST_RATE {
                // For an element that has only just broken loose, the time of reversal cannot be
                // interpolated.
                let fraction = if before > REST_RATE {
                    before / (before - after)
                } else {
                    0.5
                };
                if (1.0 - fraction) * step > MAX_OVERRUN * h {
                    earliest = earliest.min(fraction * step + MAX_OVERRUN * h / 2.0);
                }
            }
        }
        (earliest < step).then_some(earliest)
    }
}
