//! The motion of a driven joint.

use super::{
    description::{Command, Joint},
    joint::JointKind,
};
use hardloop_core::signal::StateVisitor;

/// Turns a command that is held through each step into a motion that a body can follow.
///
/// The acceleration is constant within a step. A rate is reached in one step, and a position in
/// two, so that a smooth position command is followed half a step later than it is held.
#[derive(Clone, Debug)]
pub(super) struct Drive {
    pub command: Command,
    /// The coordinate's value in the drawn pose.
    pub offset: f64,
    /// The metres of constraint error in one unit of the coordinate.
    pub scale: f64,
    pub position: f64,
    pub rate: f64,
    pub acceleration: f64,
}

impl Drive {
    /// The value at which a driven joint is assembled.
    pub fn assembled_at(joint: &Joint) -> f64 {
        match joint.geometry.kind {
            JointKind::Distance(length) => length,
            _ => joint.initial.unwrap_or(joint.as_drawn),
        }
    }

    pub fn new(joint: &Joint, command: Command, scale: f64) -> Self {
        let position = Self::assembled_at(joint);
        Self {
            command,
            offset: joint.as_drawn,
            scale,
            position,
            rate: 0.0,
            acceleration: 0.0,
        }
    }

    /// Chooses the acceleration for the next step, and says whether it changed.
    pub fn plan(&mut self, signals: &[f64], h: f64) -> bool {
        let before = self.acceleration;
        self.acceleration = match self.command {
            Command::Position(target) => {
                ((target.get(signals) - self.position) / h - 1.5 * self.rate) / h
            }
            Command::Rate(target) => (target.get(signals) - self.rate) / h,
        };
        self.acceleration != before
    }

    /// Moves at once by `share` times its command.
    pub fn shift(&mut self, signals: &[f64], share: f64) {
        match self.command {
            Command::Position(target) => self.position += share * target.get(signals),
            Command::Rate(target) => self.rate += share * target.get(signals),
        }
    }

    pub fn position_after(&self, elapsed: f64) -> f64 {
        self.position + elapsed * (self.rate + 0.5 * elapsed * self.acceleration)
    }

    pub fn rate_after(&self, elapsed: f64) -> f64 {
        self.rate + elapsed * self.acceleration
    }

    pub fn advance(&mut self, h: f64) {
        (self.position, self.rate) = (self.position_after(h), self.rate_after(h));
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for number in [&mut self.position, &mut self.rate, &mut self.acceleration] {
            state.number(number);
        }
    }
}
