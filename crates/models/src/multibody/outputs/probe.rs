//! What an output measures.

use crate::multibody::{
    measure::UnwrappedCoordinate,
    motion,
    rigid::{BodyState, Motion},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A vector that a frame has.
#[derive(Clone, Copy, Debug)]
pub(super) enum VectorQuantity {
    Position,
    Velocity,
    Acceleration,
    SpecificForce,
    AngularVelocity,
    AngularAcceleration,
}

/// A point and some axes on a link.
#[derive(Clone, Copy, Debug)]
pub(super) struct OutputFrame {
    pub link: usize,
    pub point: Vec3,
    pub axes: Mat3,
}

/// How to compute one output.
#[derive(Clone, Copy, Debug)]
pub(super) enum Probe {
    Component {
        frame: OutputFrame,
        vector: VectorQuantity,
        local: bool,
        axis: usize,
    },
    Quaternion(OutputFrame, usize),
    SideSlip(OutputFrame),
    /// A coordinate between two links, or its first or second derivative.
    UnwrappedCoordinate([usize; 2], UnwrappedCoordinate, usize),
    /// A joint's force (0 to 2), its torque (3 to 5) or its effort (6).
    Reaction(usize, usize),
    /// An element's output.
    Element(usize, usize),
    /// The sum of the kinetic and the potential energy with these weights.
    Energy([f64; 2]),
    /// A state or an expression of the model's own.
    Equation(usize),
    ConstraintError,
    Iterations,
}

/// The angle of a frame's velocity to the left of its x axis. It fades to zero at a standstill.
pub(super) fn side_slip(body: &BodyState, frame: &OutputFrame) -> f64 {
    let velocity = body.velocity_at(body.arm(frame.point));
    let [ahead, left, _] = frame.axes.0.map(|axis| velocity.dot(body.rotation * axis));
    motion::side_slip(ahead, left)
}

impl VectorQuantity {
    pub fn of(self, motion: &Motion, point: Vec3, gravity: Vec3) -> Vec3 {
        let arm = motion.state.arm(point);
        match self {
            Self::Position => motion.state.centre + arm,
            Self::Velocity => motion.state.velocity_at(arm),
            Self::Acceleration => motion.acceleration_at(arm),
            Self::SpecificForce => motion.acceleration_at(arm) - gravity,
            Self::AngularVelocity => motion.state.angular_velocity,
            Self::AngularAcceleration => motion.angular_acceleration,
        }
    }
}
