//! The positions and velocities that a model's own equations read, with their gradients.

use super::{
    measure::{BodyPair, MeasureValue, UnwrappedCoordinate},
    rigid::{BodyState, Wrench},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Side slip fades to zero below this speed, in m/s.
const LOW_SPEED: f64 = 0.1;

/// A position or a velocity at one instant.
#[derive(Clone, Copy, Debug, Default)]
pub struct MotionValue {
    pub value: f64,
    /// The derivative with respect to each body's pose. That of a velocity leaves out the turning
    /// of lever arms, which is smaller than `by_velocity`'s effect by the angle of one sub-step.
    pub by_pose: [Wrench; 2],
    /// The derivative with respect to each body's velocity.
    pub by_velocity: [Wrench; 2],
}

impl MotionValue {
    pub fn position(measured: &MeasureValue) -> Self {
        Self {
            value: measured.value,
            by_pose: measured.gradient,
            ..Self::default()
        }
    }

    pub fn rate(measured: &MeasureValue, bodies: BodyPair) -> Self {
        Self {
            value: measured.rate(bodies),
            by_velocity: measured.gradient,
            ..Self::default()
        }
    }

    /// A quantity of the second body alone.
    pub fn of_body(value: f64, by_pose: Wrench, by_velocity: Wrench) -> Self {
        Self {
            value,
            by_pose: [Wrench::default(), by_pose],
            by_velocity: [Wrench::default(), by_velocity],
        }
    }
}

/// A direction that is fixed in the world, or that is drawn on a body and turns with it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Axis {
    World(Vec3),
    Local(Vec3),
}

impl Axis {
    /// Its present direction, and the derivative of `vector`'s component by the body's rotation.
    fn across(self, body: &BodyState, vector: Vec3) -> (Vec3, Wrench) {
        match self {
            Self::World(axis) => (axis, Wrench::default()),
            Self::Local(drawn) => {
                let axis = body.rotation * drawn;
                (axis, Wrench::couple(axis.cross(vector)))
            }
        }
    }
}

/// How to read a motion between two links. Points and frames are on the second.
#[derive(Clone, Copy, Debug)]
pub(super) enum MotionProbe {
    Position(Vec3, Vec3),
    Velocity(Vec3, Axis),
    AngularVelocity(Axis),
    Quaternion(Mat3, usize),
    SideSlip(Vec3, Mat3),
    Coordinate(UnwrappedCoordinate),
    Rate(UnwrappedCoordinate),
    /// An element's output, which the element reads itself.
    Element(usize, usize),
}

impl MotionProbe {
    /// `of_element` reads an element's output.
    pub fn read(
        &self,
        bodies: BodyPair,
        of_element: impl FnOnce(usize, usize) -> MotionValue,
    ) -> MotionValue {
        let (body, none) = (bodies[1], Wrench::default());
        match *self {
            Self::Position(point, axis) => {
                let by_pose = Wrench::at(body.arm(point), axis);
                MotionValue::of_body(body.point(point).dot(axis), by_pose, none)
            }
            Self::Velocity(point, axis) => velocity(body, point, axis),
            Self::AngularVelocity(axis) => {
                let (axis, by_pose) = axis.across(body, body.angular_velocity);
                let value = body.angular_velocity.dot(axis);
                MotionValue::of_body(value, by_pose, Wrench::couple(axis))
            }
            Self::Quaternion(axes, index) => {
                let quaternion @ [w, x, y, z] = (body.rotation * axes).quaternion();
                let doubled = [[-x, -y, -z], [w, z, -y], [-z, w, x], [y, -x, w]][index];
                MotionValue::of_body(quaternion[index], Wrench::couple(Vec3(doubled) * 0.5), none)
            }
            Self::SideSlip(point, axes) => {
                let [ahead, left] = [0, 1].map(|k| velocity(body, point, Axis::Local(axes.0[k])));
                let speed = ahead.value.abs().max(LOW_SPEED);
                let inverse = 1.0 / (speed * speed + left.value * left.value);
                let by_ahead = match speed > LOW_SPEED {
                    true => -left.value * ahead.value.signum() * inverse,
                    false => 0.0,
                };
                MotionValue::of_body(
                    side_slip(ahead.value, left.value),
                    left.by_pose[1] * (speed * inverse) + ahead.by_pose[1] * by_ahead,
                    left.by_velocity[1] * (speed * inverse) + ahead.by_velocity[1] * by_ahead,
                )
            }
            Self::Coordinate(coordinate) => MotionValue::position(&coordinate.read(bodies)),
            Self::Rate(coordinate) => MotionValue::rate(&coordinate.read(bodies), bodies),
            Self::Element(element, output) => of_element(element, output),
        }
    }

    /// Whether it oscillates as the second link spins steadily about `axle` through `centre`.
    pub fn varies_with_spin(&self, centre: Vec3, axle: Vec3) -> bool {
        let is_across = |vector: Vec3| vector.cross(axle).norm() > 1e-9;
        let turns = |axis| matches!(axis, Axis::Local(drawn) if is_across(drawn));
        match *self {
            Self::Position(point, _) => is_across(point - centre),
            Self::Velocity(point, axis) => is_across(point - centre) || turns(axis),
            Self::AngularVelocity(axis) => turns(axis),
            Self::Quaternion(..) | Self::SideSlip(..) => true,
            Self::Coordinate(_) | Self::Rate(_) | Self::Element(..) => false,
        }
    }
}

fn velocity(body: &BodyState, point: Vec3, axis: Axis) -> MotionValue {
    let arm = body.arm(point);
    let velocity = body.velocity_at(arm);
    let (axis, by_pose) = axis.across(body, velocity);
    MotionValue::of_body(velocity.dot(axis), by_pose, Wrench::at(arm, axis))
}

/// The angle of a velocity to the left of the direction ahead. It fades to zero at a standstill.
pub(super) fn side_slip(ahead: f64, left: f64) -> f64 {
    left.atan2(ahead.abs().max(LOW_SPEED))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::multibody::measure::Measure;

    #[test]
    fn gradients_match_finite_differences() {
        let ground = BodyState::drawn(Vec3::ZERO);
        let body = BodyState {
            rotation: Mat3::exp(Vec3([0.3, -0.2, 0.6])),
            velocity: Vec3([3.0, -1.0, 0.4]),
            ..BodyState::drawn(Vec3([0.1, 0.2, 0.3]))
        };
        let (point, axes) = (Vec3([1.0, -0.5, 0.2]), Mat3::exp(Vec3([0.1, 0.4, -0.3])));
        let yaw = UnwrappedCoordinate::new(Measure::Angle([Vec3::X, Vec3::Y], Vec3::X));
        let probes = [
            MotionProbe::Position(point, Vec3::Y),
            MotionProbe::Velocity(point, Axis::World(Vec3::X)),
            MotionProbe::Velocity(point, Axis::Local(axes.0[1])),
            MotionProbe::AngularVelocity(Axis::Local(axes.0[2])),
            MotionProbe::SideSlip(point, axes),
            MotionProbe::Coordinate(yaw),
            MotionProbe::Rate(yaw),
        ];
        let quaternion = (0..4).map(|index| MotionProbe::Quaternion(axes, index));
        let (linear, angular) = (Vec3([0.7, 0.2, -0.4]), Vec3([-0.3, 0.9, 0.5]));
        let along = |wrench: Wrench| wrench.force.dot(linear) + wrench.torque.dot(angular);
        for probe in probes.into_iter().chain(quaternion) {
            let read = |body: BodyState| probe.read([&ground, &body], |_, _| unreachable!());
            let slope = |at: &dyn Fn(f64) -> BodyState| {
                (read(at(1e-6)).value - read(at(-1e-6)).value) / 2e-6
            };
            let by_pose = slope(&|t| BodyState {
                centre: body.centre + linear * t,
                rotation: Mat3::exp(angular * t) * body.rotation,
                ..body
            });
            let by_velocity = slope(&|t| BodyState {
                velocity: body.velocity + linear * t,
                angular_velocity: angular * t,
                ..body
            });
            let exact = read(body);
            assert!(
                (along(exact.by_pose[1]) - by_pose).abs() < 1e-7,
                "{probe:?}"
            );
            let error = along(exact.by_velocity[1]) - by_velocity;
            assert!(error.abs() < 1e-7, "{probe:?}");
        }
    }
}
