//! The state of a rigid body, and the loads on it.

use std::ops::{Add, AddAssign, Mul, Neg};

use hardloop_numerics::geometry::{Mat3, Vec3};

/// Where a body is and how it moves, in world axes.
///
/// Points and directions on a body are always given by their world coordinates in the drawn pose,
/// so a body needs no frame of its own.
#[derive(Clone, Copy, Debug)]
pub struct BodyState {
    /// The centre of mass, as drawn.
    pub drawn_centre: Vec3,
    /// The centre of mass now.
    pub centre: Vec3,
    /// The rotation from the drawn pose.
    pub rotation: Mat3,
    /// The velocity of the centre of mass.
    pub velocity: Vec3,
    pub angular_velocity: Vec3,
}

impl BodyState {
    /// At rest, as drawn.
    pub fn drawn(centre: Vec3) -> Self {
        Self {
            drawn_centre: centre,
            centre,
            rotation: Mat3::IDENTITY,
            velocity: Vec3::ZERO,
            angular_velocity: Vec3::ZERO,
        }
    }

    /// From the centre of mass to the point that was drawn at `drawn`.
    #[inline(always)]
    pub fn arm(&self, drawn: Vec3) -> Vec3 {
        self.rotation * (drawn - self.drawn_centre)
    }

    /// Where the point that was drawn at `drawn` is now.
    #[inline(always)]
    pub fn point(&self, drawn: Vec3) -> Vec3 {
        self.centre + self.arm(drawn)
    }

    /// The velocity of the body's point at `arm` from the centre of mass.
    #[inline(always)]
    pub fn velocity_at(&self, arm: Vec3) -> Vec3 {
        self.velocity + self.angular_velocity.cross(arm)
    }

    /// The power of `wrench` on this body.
    #[inline(always)]
    pub fn power(&self, wrench: Wrench) -> f64 {
        wrench.force.dot(self.velocity) + wrench.torque.dot(self.angular_velocity)
    }
}

/// A body's state with its accelerations.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    /// The pose and the velocities.
    pub state: BodyState,
    /// The acceleration of the centre of mass.
    pub acceleration: Vec3,
    pub angular_acceleration: Vec3,
}

impl Motion {
    /// At rest, as drawn.
    pub fn drawn(centre: Vec3) -> Self {
        Self {
            state: BodyState::drawn(centre),
            acceleration: Vec3::ZERO,
            angular_acceleration: Vec3::ZERO,
        }
    }

    /// The acceleration of the body's point at `arm` from the centre of mass.
    #[inline(always)]
    pub fn acceleration_at(&self, arm: Vec3) -> Vec3 {
        let spin = self.state.angular_velocity;
        self.acceleration + self.angular_acceleration.cross(arm) + spin.cross(spin.cross(arm))
    }

    /// The contribution of these accelerations to the second derivative of a quantity with
    /// `gradient`.
    #[inline(always)]
    pub fn along(&self, gradient: Wrench) -> f64 {
        gradient.force.dot(self.acceleration) + gradient.torque.dot(self.angular_acceleration)
    }
}

/// A force, and a torque about a body's centre of mass, in world axes. The gradient of a quantity
/// with respect to a body's pose has the same form.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wrench {
    pub force: Vec3,
    pub torque: Vec3,
}

impl Wrench {
    /// `force` applied at `arm` from the centre of mass.
    #[inline(always)]
    pub fn at(arm: Vec3, force: Vec3) -> Self {
        Self {
            force,
            torque: arm.cross(force),
        }
    }

    /// A pure torque.
    #[inline(always)]
    pub fn couple(torque: Vec3) -> Self {
        Self {
            force: Vec3::ZERO,
            torque,
        }
    }

    /// The same load, taken about a point from which the present one lies at `arm`.
    #[inline(always)]
    pub fn shifted(self, arm: Vec3) -> Self {
        Self {
            force: self.force,
            torque: self.torque + arm.cross(self.force),
        }
    }
}

impl Add for Wrench {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            force: self.force + other.force,
            torque: self.torque + other.torque,
        }
    }
}

impl AddAssign for Wrench {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Wrench {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self {
            force: self.force * factor,
            torque: self.torque * factor,
        }
    }
}

impl Neg for Wrench {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}
