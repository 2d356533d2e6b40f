//! Which frictions stick and which slide.
//!
//! That is fixed through a sub-step, so its equations are smooth. A sub-step ends where a sliding
//! friction comes to rest, and the choice is then made again from the accelerations.

use super::{System, Trouble};
use crate::multibody::forces::Coulomb;

/// A friction is at rest below this rate, in link sizes or radians a second.
const REST: f64 = 1e-7;
/// The same after a correction. An observer's finite differences must not break a friction loose.
const REST_AFTER_CORRECTION: f64 = 1e-3;
/// The acceleration below which a friction at rest stays so, in the same units.
const REST_ACCELERATION: f64 = 1e-4;
/// A sub-step may go on for this share of a step after a friction has come to rest.
const OVERRUN: f64 = 0.01;
/// A friction may hold this many times its limit at the end of a sub-step of any length.
const OVERLOAD: f64 = 1.05;
/// Breaking loose is timed to within this share of a step.
const BREAKAWAY: f64 = 1.0 / 16.0;
/// The rounds in which every wrong choice is changed at once. That can cycle, and changing only
/// the first cannot.
const BLOCK_ROUNDS: u32 = 4;
const MAX_ROUNDS: u32 = 24;

/// What is known of a friction within a sub-step.
#[derive(Clone, Copy, Default)]
pub(super) struct Slip {
    /// The rate at the start of the sub-step.
    start_rate: f64,
    is_at_rest: bool,
}

impl System {
    fn coulomb(&mut self, index: usize) -> Option<&mut Coulomb> {
        let element = self.equations.frictions[index].element;
        Some(self.equations.elements[element].force.coulomb()?.1)
    }

    /// A friction's direction, its force and its limit.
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

    /// A friction's rate and acceleration, in link sizes or radians.
    fn slip(&mut self, index: usize) -> [f64; 2] {
        self.locate();
        let friction = self.equations.frictions[index];
        let links = self.equations.elements[friction.element].coupling.links;
        let [a, b] = links.map(|link| self.motion(link));
        let reading = friction.measure.read([&a.state, &b.state]);
        let acceleration =
            reading.bias + a.along(reading.gradient[0]) + b.along(reading.gradient[1]);
        let scale = friction.measure.scale(self.equations.size) / self.equations.size;
        [reading.rate([&a.state, &b.state]), acceleration].map(|value| value * scale)
    }

    /// Makes a friction slide in `direction`, or with zero, stick where it is.
    fn set_direction(&mut self, index: usize, direction: f64) {
        let [_, force, limit] = self.friction(index);
        if let Some(coulomb) = self.coulomb(index) {
            (coulomb.direction, coulomb.holding) = (direction, force.max(-limit).min(limit));
        }
        self.locate();
        self.equations.hold_friction(index, direction == 0.0);
        self.multipliers[self.equations.friction_row(index)] = 0.0;
        self.replanned();
    }

    /// What a stuck friction's constraint adds to its force.
    fn added_force(&self, index: usize) -> f64 {
        let scale = self.equations.frictions[index]
            .measure
            .scale(self.equations.size);
        -self.multipliers[self.equations.friction_row(index)] * scale
    }

    /// Hands each stuck friction the force of its constraint.
    fn collect_holding_forces(&mut self) {
        for index in 0..self.slips.len() {
            let added = self.added_force(index);
            if let Some(coulomb) = self.coulomb(index) {
                coulomb.holding += added;
            }
            self.multipliers[self.equations.friction_row(index)] = 0.0;
        }
    }

    /// Lets the mechanism be moved without its frictions holding it.
    pub fn release_friction(&mut self) {
        for index in 0..self.slips.len() {
            self.equations.hold_friction(index, false);
            self.multipliers[self.equations.friction_row(index)] = 0.0;
            self.replanned();
        }
    }

    /// After such a move, has each friction slide as it moves, or go on as it was if it is at rest.
    pub fn engage_friction(&mut self, is_correction: bool) {
        let rest = if is_correction {
            REST_AFTER_CORRECTION
        } else {
            REST
        };
        for index in 0..self.slips.len() {
            let ([rate, _], [direction, ..]) = (self.slip(index), self.friction(index));
            let is_moving = rate.abs() > rest;
            self.set_direction(index, if is_moving { rate.signum() } else { direction });
        }
    }

    /// The direction that a friction should have instead of its own.
    fn better_direction(&mut self, index: usize, is_at_rest: bool) -> Option<f64> {
        let [direction, force, limit] = self.friction(index);
        if direction == 0.0 {
            return (force.abs() > limit * (1.0 + 1e-9) || limit == 0.0).then(|| -force.signum());
        }
        let [rate, acceleration] = self.slip(index).map(|value| value * direction);
        let is_wrong = if is_at_rest || rate.abs() <= REST {
            acceleration < -REST_ACCELERATION
        } else {
            rate < 0.0
        };
        (is_wrong && limit > 0.0).then_some(0.0)
    }

    /// Given the accelerations, changes which frictions stick until none holds over its limit and
    /// none pushes the way it slides. Says whether any changed.
    pub fn settle_friction(&mut self) -> Result<bool, Trouble> {
        if self.slips.is_empty() {
            return Ok(false);
        }
        self.collect_holding_forces();
        let mut is_settled = true;
        for index in 0..self.slips.len() {
            let ([direction, _, limit], [rate, _]) = (self.friction(index), self.slip(index));
            if limit == 0.0 && rate * direction < 0.0 {
                self.set_direction(index, -direction);
            }
            self.slips[index] = Slip {
                start_rate: rate,
                is_at_rest: rate * direction <= REST && (limit > 0.0 || direction == 0.0),
            };
            is_settled &= self.better_direction(index, false).is_none();
        }
        if !is_settled {
            self.choose_directions()?;
        }
        Ok(!is_settled)
    }

    #[cold]
    fn choose_directions(&mut self) -> Result<(), Trouble> {
        for index in 0..self.slips.len() {
            if self.slips[index].is_at_rest {
                self.set_direction(index, 0.0);
            }
        }
        for round in 1..=MAX_ROUNDS {
            self.accelerate(3)?;
            self.collect_holding_forces();
            let mut has_changed = false;
            for index in 0..self.slips.len() {
                if self.slips[index].is_at_rest
                    && let Some(direction) = self.better_direction(index, true)
                    && (round < MAX_ROUNDS || direction != 0.0)
                {
                    self.set_direction(index, direction);
                    has_changed = true;
                    if (BLOCK_ROUNDS..MAX_ROUNDS).contains(&round) {
                        break;
                    }
                }
            }
            if !has_changed {
                break;
            }
        }
        // What has just stuck still has the rate by which it overran.
        self.project_velocity()?;
        self.accelerate(2)?;
        self.collect_holding_forces();
        for index in 0..self.slips.len() {
            self.slips[index].start_rate = self.slip(index)[0];
        }
        Ok(())
    }

    /// Notes the rates at the start of a step.
    pub(super) fn begin_friction(&mut self) {
        for index in 0..self.slips.len() {
            self.slips[index].start_rate = self.slip(index)[0];
        }
    }

    /// The length at which to try a sub-step again, if a friction came to rest or broke loose
    /// well within the `step` that was tried. `h` is the whole step.
    pub(super) fn friction_event(&mut self, step: f64, h: f64) -> Option<f64> {
        let mut earliest = step;
        for index in 0..self.slips.len() {
            let [direction, force, limit] = self.friction(index);
            if direction == 0.0 {
                if (force + self.added_force(index)).abs() > OVERLOAD * limit
                    && step > BREAKAWAY * h
                {
                    earliest = earliest.min(step / 2.0);
                }
                continue;
            }
            let [before, after] =
                [self.slips[index].start_rate, self.slip(index)[0]].map(|rate| rate * direction);
            if limit > 0.0 && after < -REST {
                // One that has only just broken loose turns back at a time that cannot be told.
                let share = if before > REST {
                    before / (before - after)
                } else {
                    0.5
                };
                if (1.0 - share) * step > OVERRUN * h {
                    earliest = earliest.min(share * step + OVERRUN * h / 2.0);
                }
            }
        }
        (earliest < step).then_some(earliest)
    }
}
