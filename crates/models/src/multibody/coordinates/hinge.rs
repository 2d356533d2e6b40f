//! A joint of the spanning tree, as some slides, then some turns, then perhaps a ball.

use crate::multibody::{
    description::GROUND,
    joint::JointKind,
    rigid::{BodyState, Wrench},
    skeleton::{Branch, Shape, Skeleton},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// An angular velocity, and the velocity of the body's point that is at the reference point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Twist {
    pub angular: Vec3,
    pub linear: Vec3,
}

impl Twist {
    /// A unit turn about `axis`, which passes through `offset` from the reference point.
    #[inline(always)]
    fn turn(axis: Vec3, offset: Vec3) -> Self {
        Self {
            angular: axis,
            linear: offset.cross(axis),
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self, factor: f64) -> Self {
        Self {
            angular: self.angular + other.angular * factor,
            linear: self.linear + other.linear * factor,
        }
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        Self {
            angular: self.angular * factor,
            linear: self.linear * factor,
        }
    }

    /// The velocity at `arm` from the reference point.
    #[inline(always)]
    pub fn at(self, arm: Vec3) -> Vec3 {
        self.linear + self.angular.cross(arm)
    }

    /// The power of a wrench that is taken about the reference point.
    #[inline(always)]
    pub fn power(&self, wrench: Wrench) -> f64 {
        self.linear.dot(wrench.force) + self.angular.dot(wrench.torque)
    }

    /// Adds a joint's twist to this one, and to `bias` the rate at which this one carries it round.
    #[inline(always)]
    fn join(&mut self, joint: Self, bias: &mut Self) {
        bias.angular += self.angular.cross(joint.angular);
        bias.linear += self.angular.cross(joint.linear) + self.linear.cross(joint.angular);
        *self = self.plus(joint, 1.0);
    }
}

/// A ball's position is a quaternion, and its velocities are about the link's own axes.
#[derive(Clone, Debug)]
pub(super) struct Hinge {
    pub link: usize,
    pub parent: usize,
    /// From the joint's point to the link's centre of mass, as drawn.
    pub to_centre: Vec3,
    /// The joint's point on the parent and on the link, as drawn.
    points: [Vec3; 2],
    slides: Box<[Vec3]>,
    turns: Box<[Vec3]>,
    ball: bool,
    first_position: usize,
    first_rate: usize,
}

impl Hinge {
    pub fn new(
        skeleton: &Skeleton,
        branch: &Branch,
        first_position: usize,
        first_rate: usize,
    ) -> Self {
        let link = &skeleton.links[branch.link];
        let (mut kind, mut points, mut axes) = (JointKind::Free, [link.centre; 2], [Vec3::Z; 2]);
        if let Some(connection) = branch.connection.map(|index| &skeleton.connections[index])
            && connection.geometry.kind != JointKind::Free
        {
            (kind, points, axes) = (
                connection.geometry.kind,
                connection.geometry.points,
                connection.geometry.axes,
            );
            if connection.links[0] == branch.link {
                points.reverse();
                axes.reverse();
            }
        }
        let turns = link.shape != Shape::Particle || branch.parent != GROUND;
        let (slides, turns, ball): (&[Vec3], &[Vec3], bool) = match kind {
            JointKind::Revolute => (&[], &axes[..1], false),
            JointKind::Prismatic => (&axes[..1], &[], false),
            JointKind::Cylindrical => (&axes[..1], &axes[..1], false),
            JointKind::Universal => (&[], &axes, false),
            JointKind::Spherical => (&[], &[], true),
            _ if skeleton.planar => (&Vec3::AXES[..2], &axes[..usize::from(turns)], false),
            _ => (&Vec3::AXES, &[], turns),
        };
        Self {
            link: branch.link,
            parent: branch.parent,
            to_centre: link.centre - points[1],
            points,
            slides: slides.into(),
            turns: turns.into(),
            ball,
            first_position,
            first_rate,
        }
    }

    fn scalars(&self) -> usize {
        self.slides.len() + self.turns.len()
    }

    pub fn freedoms(&self) -> usize {
        self.scalars() + 3 * usize::from(self.ball)
    }

    pub fn positions(&self) -> usize {
        self.scalars() + 4 * usize::from(self.ball)
    }

    /// Where the joint's point on the link is.
    #[inline(always)]
    pub fn pivot(&self, parent: &BodyState, q: &[f64]) -> Vec3 {
        let slides = self.slides.iter().zip(&q[self.first_position..]);
        parent.point(slides.fold(self.points[0], |point, (&axis, &travel)| {
            point + axis * travel
        }))
    }

    /// Carries the parent's rotation across the joint, whose pivot is at `offset` from the
    /// reference point. Writes the joint's `axes`, and returns the link's rotation.
    #[inline(always)]
    pub fn turn(&self, mut rotation: Mat3, offset: Vec3, q: &[f64], axes: &mut [Twist]) -> Mat3 {
        let (mut position, mut rate) = (self.first_position + self.slides.len(), self.first_rate);
        for &slide in &self.slides {
            axes[rate] = Twist {
                angular: Vec3::ZERO,
                linear: rotation * slide,
            };
            rate += 1;
        }
        for &turn in &self.turns {
            axes[rate] = Twist::turn(rotation * turn, offset);
            rotation = rotation * Mat3::turn(turn, q[position].sin_cos());
            (position, rate) = (position + 1, rate + 1);
        }
        if self.ball
            && let Some(&quaternion) = q[position..].first_chunk()
        {
            rotation = rotation * Mat3::from_quaternion(quaternion);
            for (slot, axis) in axes[rate..rate + 3].iter_mut().zip(rotation.0) {
                *slot = Twist::turn(axis, offset);
            }
        }
        rotation
    }

    /// Carries the parent's twist and bias across the joint.
    #[inline(always)]
    pub fn carry(&self, velocity: &[f64], axes: &[Twist], [twist, bias]: [&mut Twist; 2]) {
        let range = self.first_rate..self.first_rate + self.freedoms();
        let mut parts = axes[range.clone()]
            .iter()
            .zip(&velocity[range])
            .map(|(axis, &rate)| axis.times(rate));
        for part in parts.by_ref().take(self.scalars()) {
            twist.join(part, bias);
        }
        if let (Some(x), Some(y), Some(z)) = (parts.next(), parts.next(), parts.next()) {
            twist.join(x.plus(y, 1.0).plus(z, 1.0), bias);
        }
    }

    #[inline(always)]
    pub fn displace(&self, q: &mut [f64], direction: &[f64], factor: f64) {
        let (scalars, ball) = q[self.first_position..].split_at_mut(self.scalars());
        let (rates, spin) = direction[self.first_rate..].split_at(self.scalars());
        scalars
            .iter_mut()
            .zip(rates)
            .for_each(|(q, rate)| *q += factor * rate);
        if self.ball
            && let (Some(quaternion), Some(&spin)) = (ball.first_chunk_mut(), spin.first_chunk())
        {
            *quaternion = turned(*quaternion, Vec3(spin) * factor);
        }
    }

    /// Takes the joint's positions and rates from the states of the parent and the link.
    pub fn place(&self, [parent, link]: [&BodyState; 2], q: &mut [f64], velocity: &mut [f64]) {
        let (q, velocity) = (
            &mut q[self.first_position..],
            &mut velocity[self.first_rate..],
        );
        let (back, pivot) = (parent.rotation.transposed(), link.point(self.points[1]));
        let travel = back * (pivot - parent.point(self.points[0]));
        let speed = back
            * (link.velocity_at(pivot - link.centre) - parent.velocity_at(pivot - parent.centre));
        for (index, &axis) in self.slides.iter().enumerate() {
            (q[index], velocity[index]) = (travel.dot(axis), speed.dot(axis));
        }
        let (mut rest, mut spin) = (
            back * link.rotation,
            back * (link.angular_velocity - parent.angular_velocity),
        );
        for (count, &axis) in self.turns.iter().enumerate() {
            // A later turn leaves its own axis alone, so that axis shows this turn.
            let pointer = self
                .turns
                .get(count + 1)
                .copied()
                .unwrap_or(axis.normals()[0]);
            let angle = (rest * pointer)
                .dot(axis.cross(pointer))
                .atan2((rest * pointer).dot(pointer));
            let index = self.slides.len() + count;
            (q[index], velocity[index]) = (angle, spin.dot(axis));
            let undo = Mat3::exp(axis * -angle);
            (rest, spin) = (undo * rest, undo * spin.across(axis));
        }
        if self.ball {
            q[self.scalars()..][..4].copy_from_slice(&rest.quaternion());
            velocity[self.scalars()..][..3].copy_from_slice(&(rest.transposed() * spin).0);
        }
    }
}

/// A unit quaternion after a further turn about its own axes.
#[inline(always)]
fn turned([w, x, y, z]: [f64; 4], turn: Vec3) -> [f64; 4] {
    let square = 0.25 * turn.dot(turn);
    let (cos, sinc) = if square < 1e-4 {
        // Exact to round-off here, and much quicker.
        (
            1.0 - square * (0.5 - square * (1.0 / 24.0)),
            1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0)),
        )
    } else {
        let (sin, cos) = square.sqrt().sin_cos();
        (cos, sin / square.sqrt())
    };
    let (vector, half) = (Vec3([x, y, z]), turn * (0.5 * sinc));
    let (w, vector) = (
        w * cos - vector.dot(half),
        half * w + vector * cos + vector.cross(half),
    );
    let shrink = 1.5 - 0.5 * (w * w + vector.dot(vector));
    let [x, y, z] = (vector * shrink).0;
    [w * shrink, x, y, z]
}
