//! The motion of a driven joint.

use super::{
    description::{DriveCommand, Joint},
    joint::JointKind,
};
use hardloop_core::signal::StateVisitor;

/// Converts a command that is held through each step into a motion with finite acceleration.
///
/// The acceleration is constant within a step. A rate is reached in one step, and a position in
/// two, so that a smooth position command is followed half a step later than it is held.
#[derive(Clone, Debug)]
pub(super) struct Drive {
    pub command: DriveCommand,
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

    pub fn new(joint: &Joint, command: DriveCommand, scale: f64) -> Self {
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
    pub fn choose_acceleration(&mut self, signals: &[f64], h: f64) -> bool {
        let before = self.acceleration;
        self.acceleration = match self.command {
            DriveCommand::Position(target) => {
                ((target.get(signals) - self.position) / h - 1.5 * self.rate) / h
            }
            DriveCommand::Rate(target) => (target.get(signals) - self.rate) / h,
        };
        self.acceleration != before
    }

    /// Adds `fraction` times its command to its position or its rate.
    pub fn shift(&mut self, signals: &[f64], fraction: f64) {
        match self.command {
            DriveCommand::Position(target) => self.position += fraction * target.get(signals),
            DriveCommand::Rate(target) => self.rate += fraction * target.get(signals),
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
