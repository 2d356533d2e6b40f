//! A mobilizer: a joint of the spanning tree, as translations, then rotations, then perhaps a ball.

use crate::multibody::{
    description::GROUND,
    joint::JointKind,
    rigid::{BodyState, Wrench},
    topology::{LinkShape, Topology, TreeEdge},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// An angular velocity, and the velocity of the body's point that is at the reference point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Twist {
    pub angular: Vec3,
    pub linear: Vec3,
}

impl Twist {
    /// A unit rotation about `axis`, which passes through `offset` from the reference point.
    #[inline(always)]
    fn rotation(axis: Vec3, offset: Vec3) -> Self {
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

    /// Adds a joint's twist to this one, and their velocity-product term to `bias`.
    #[inline(always)]
    fn compose(&mut self, joint: Self, bias: &mut Self) {
        bias.angular += self.angular.cross(joint.angular);
        bias.linear += self.angular.cross(joint.linear) + self.linear.cross(joint.angular);
        *self = self.plus(joint, 1.0);
    }
}

/// A ball's position is a quaternion, and its velocities are about the link's own axes.
#[derive(Clone, Debug)]
pub(super) struct Mobilizer {
    pub link: usize,
    pub parent: usize,
    /// From the joint's point to the link's centre of mass, as drawn.
    pub to_centre: Vec3,
    /// The joint's point on the parent and on the link, as drawn.
    points: [Vec3; 2],
    translations: Box<[Vec3]>,
    rotations: Box<[Vec3]>,
    ball: bool,
    first_position: usize,
    first_rate: usize,
}

impl Mobilizer {
    pub fn new(
        topology: &Topology,
        edge: &TreeEdge,
        first_position: usize,
        first_rate: usize,
    ) -> Self {
        let link = &topology.links[edge.link];
        let (mut kind, mut points, mut axes) = (JointKind::Free, [link.centre; 2], [Vec3::Z; 2]);
        if let Some(connection) = edge.connection.map(|index| &topology.connections[index])
            && connection.geometry.kind != JointKind::Free
        {
            (kind, points, axes) = (
                connection.geometry.kind,
                connection.geometry.points,
                connection.geometry.axes,
            );
            if connection.links[0] == edge.link {
                points.reverse();
                axes.reverse();
            }
        }
        let can_rotate = link.shape != LinkShape::Particle || edge.parent != GROUND;
        let (translations, rotations, ball): (&[Vec3], &[Vec3], bool) = match kind {
            JointKind::Revolute => (&[], &axes[..1], false),
            JointKind::Prismatic => (&axes[..1], &[], false),
            JointKind::Cylindrical => (&axes[..1], &axes[..1], false),
            JointKind::Universal => (&[], &axes, false),
            JointKind::Spherical => (&[], &[], true),
            _ if topology.planar => (&Vec3::AXES[..2], &axes[..usize::from(can_rotate)], false),
            _ => (&Vec3::AXES, &[], can_rotate),
        };
        Self {
            link: edge.link,
            parent: edge.parent,
            to_centre: link.centre - points[1],
            points,
            translations: translations.into(),
            rotations: rotations.into(),
            ball,
            first_position,
            first_rate,
        }
    }

    fn scalars(&self) -> usize {
        self.translations.len() + self.rotations.len()
    }

    pub fn dofs(&self) -> usize {
        self.scalars() + 3 * usize::from(self.ball)
    }

    pub fn positions(&self) -> usize {
        self.scalars() + 4 * usize::from(self.ball)
    }

    /// Where the joint's point on the link is.
    #[inline(always)]
    pub fn pivot(&self, parent: &BodyState, q: &[f64]) -> Vec3 {
        let translations = self.translations.iter().zip(&q[self.first_position..]);
        parent.point(
            translations.fold(self.points[0], |point, (&axis, &displacement)| {
                point + axis * displacement
            }),
        )
    }

    /// Propagates the parent's rotation across the joint, whose pivot is at `offset` from the
    /// reference point. Writes the joint's motion subspace to `axes`, and returns the link's
    /// rotation.
    #[inline(always)]
    pub fn propagate_rotation(
        &self,
        mut rotation: Mat3,
        offset: Vec3,
        q: &[f64],
        axes: &mut [Twist],
    ) -> Mat3 {
        let (mut position, mut rate) = (
            self.first_position + self.translations.len(),
            self.first_rate,
        );
        for &translation in &self.translations {
            axes[rate] = Twist {
                angular: Vec3::ZERO,
                linear: rotation * translation,
            };
            rate += 1;
        }
        for &turn in &self.rotations {
            axes[rate] = Twist::rotation(rotation * turn, offset);
            rotation = rotation * Mat3::turn(turn, q[position].sin_cos());
            (position, rate) = (position + 1, rate + 1);
        }
        if self.ball
            && let Some(&quaternion) = q[position..].first_chunk()
        {
            rotation = rotation * Mat3::from_quaternion(quaternion);
            for (slot, axis) in axes[rate..rate + 3].iter_mut().zip(rotation.0) {
                *slot = Twist::rotation(axis, offset);
            }
        }
        rotation
    }

    /// Propagates the parent's twist and bias acceleration across the joint.
    #[inline(always)]
    pub fn propagate_velocity(
        &self,
        velocity: &[f64],
        axes: &[Twist],
        [twist, bias]: [&mut Twist; 2],
    ) {
        let range = self.first_rate..self.first_rate + self.dofs();
        let mut parts = axes[range.clone()]
            .iter()
            .zip(&velocity[range])
            .map(|(axis, &rate)| axis.times(rate));
        for part in parts.by_ref().take(self.scalars()) {
            twist.compose(part, bias);
        }
        if let (Some(x), Some(y), Some(z)) = (parts.next(), parts.next(), parts.next()) {
            twist.compose(x.plus(y, 1.0).plus(z, 1.0), bias);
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
            *quaternion = rotated_quaternion(*quaternion, Vec3(spin) * factor);
        }
    }

    /// Takes the joint's positions and rates from the states of the parent and the link.
    pub fn set_from_links(
        &self,
        [parent, link]: [&BodyState; 2],
        q: &mut [f64],
        velocity: &mut [f64],
    ) {
        let (q, velocity) = (
            &mut q[self.first_position..],
            &mut velocity[self.first_rate..],
        );
        let (to_parent, pivot) = (parent.rotation.transposed(), link.point(self.points[1]));
        let displacement = to_parent * (pivot - parent.point(self.points[0]));
        let speed = to_parent
            * (link.velocity_at(pivot - link.centre) - parent.velocity_at(pivot - parent.centre));
        for (index, &axis) in self.translations.iter().enumerate() {
            (q[index], velocity[index]) = (displacement.dot(axis), speed.dot(axis));
        }
        let (mut rest, mut spin) = (
            to_parent * link.rotation,
            to_parent * (link.angular_velocity - parent.angular_velocity),
        );
        for (count, &axis) in self.rotations.iter().enumerate() {
            // The next rotation leaves its own axis unchanged, so that axis gives this angle.
            let reference_direction = self
                .rotations
                .get(count + 1)
                .copied()
                .unwrap_or(axis.normals()[0]);
            let angle = (rest * reference_direction)
                .dot(axis.cross(reference_direction))
                .atan2((rest * reference_direction).dot(reference_direction));
            let index = self.translations.len() + count;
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

/// A unit quaternion after a further rotation, given in its own axes.
#[inline(always)]
fn rotated_quaternion([w, x, y, z]: [f64; 4], turn: Vec3) -> [f64; 4] {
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
    let normalisation = 1.5 - 0.5 * (w * w + vector.dot(vector));
    let [x, y, z] = (vector * normalisation).0;
    [w * normalisation, x, y, z]
}
