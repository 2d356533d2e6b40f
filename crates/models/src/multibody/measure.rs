//! Scalar functions of two bodies' poses, with their derivatives. Joint equations, joint
//! coordinates and the lengths of springs are all made of these, in every formulation.

use std::f64::consts::TAU;

use super::rigid::{BodyState, Wrench};
use hardloop_numerics::geometry::Vec3;

/// The two bodies that something lies between.
pub type BodyPair<'a> = [&'a BodyState; 2];

/// A quantity between two bodies. Points and directions are as drawn, on the first body and then
/// on the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// The distance between two points.
    Distance([Vec3; 2]),
    /// How far the second point lies from the first, along a direction on the first body.
    Along([Vec3; 2], Vec3),
    /// The scalar product of two directions.
    Cosine([Vec3; 2]),
    /// The angle, within ±π/2, of the second of two unit vectors above the plane normal to the
    /// first.
    Elevation([Vec3; 2]),
    /// The angle, within ±π, of a direction on the second body, from the first towards the second
    /// of two directions on the first body.
    Angle([Vec3; 2], Vec3),
    /// The same, with the two directions on the second body and the one on the first.
    ReverseAngle([Vec3; 2], Vec3),
    /// The swing of a swing-twist decomposition: the angle by which the first of two perpendicular
    /// unit vectors has tilted, times the share of that tilt that is towards the second.
    Swing([Vec3; 2]),
    /// Its twist, within ±π: the angle from the first of two perpendicular unit vectors towards the
    /// second, once the tilt of their normal is undone.
    Twist([Vec3; 2]),
}

/// The value of a measure at one instant, with its derivatives.
#[derive(Clone, Copy, Debug, Default)]
pub struct MeasureValue {
    pub value: f64,
    /// The derivative with respect to each body's pose.
    pub gradient: [Wrench; 2],
    /// The second time derivative, if neither body accelerated.
    pub bias: f64,
}

impl MeasureValue {
    /// The time derivative.
    #[inline(always)]
    pub fn rate(&self, [a, b]: BodyPair) -> f64 {
        a.power(self.gradient[0]) + b.power(self.gradient[1])
    }

    /// This quantity times `factor`.
    #[inline(always)]
    pub fn scaled(&self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            gradient: [self.gradient[0] * factor, self.gradient[1] * factor],
            bias: self.bias * factor,
        }
    }

    /// This quantity plus `factor` times `other`.
    fn plus(&self, other: &Self, factor: f64) -> Self {
        Self {
            value: self.value + other.value * factor,
            gradient: [0, 1].map(|k| self.gradient[k] + other.gradient[k] * factor),
            bias: self.bias + other.bias * factor,
        }
    }
}

/// A vector and its first two time derivatives, if no body accelerated.
#[derive(Clone, Copy)]
struct MovingVector([Vec3; 3]);

impl MovingVector {
    #[inline(always)]
    fn body_fixed(body: &BodyState, vector: Vec3) -> Self {
        let rate = body.angular_velocity.cross(vector);
        Self([vector, rate, body.angular_velocity.cross(rate)])
    }

    #[inline(always)]
    fn direction(body: &BodyState, drawn: Vec3) -> Self {
        Self::body_fixed(body, body.rotation * drawn)
    }

    #[inline(always)]
    fn dot_bias(self, other: Self) -> f64 {
        let (a, b) = (self.0, other.0);
        a[2].dot(b[0]) + 2.0 * a[1].dot(b[1]) + a[0].dot(b[2])
    }
}

/// The vector from a point on one body to a point on another.
#[derive(Clone, Copy)]
pub(super) struct Separation {
    arms: [Vec3; 2],
    motion: MovingVector,
}

impl Separation {
    #[inline(always)]
    pub fn new([a, b]: BodyPair, points: [Vec3; 2]) -> Self {
        let arms = [a.arm(points[0]), b.arm(points[1])];
        let (MovingVector(from), MovingVector(to)) = (
            MovingVector::body_fixed(a, arms[0]),
            MovingVector::body_fixed(b, arms[1]),
        );
        let motion = MovingVector([
            b.centre - a.centre + to[0] - from[0],
            b.velocity - a.velocity + to[1] - from[1],
            to[2] - from[2],
        ]);
        Self { arms, motion }
    }

    /// The component along a direction that does not move.
    #[inline(always)]
    pub fn component(&self, axis: Vec3) -> MeasureValue {
        MeasureValue {
            value: self.motion.0[0].dot(axis),
            gradient: [
                Wrench::at(self.arms[0], -axis),
                Wrench::at(self.arms[1], axis),
            ],
            bias: self.motion.0[2].dot(axis),
        }
    }
}

impl Measure {
    /// The quantity and its derivatives.
    #[inline(always)]
    pub fn read(&self, bodies: BodyPair) -> MeasureValue {
        match *self {
            Self::Distance(points) => distance(Separation::new(bodies, points)),
            Self::Along(points, axis) => {
                let (gap, axis) = (
                    Separation::new(bodies, points),
                    MovingVector::direction(bodies[0], axis),
                );
                let mut measured = gap.component(axis.0[0]);
                measured.gradient[0].torque += axis.0[0].cross(gap.motion.0[0]);
                measured.bias = gap.motion.dot_bias(axis);
                measured
            }
            Self::Cosine(directions) => cosine(bodies, directions),
            Self::Elevation(directions) => {
                let sine = cosine(bodies, directions);
                let secant = 1.0 / (1.0 - sine.value * sine.value).max(f64::EPSILON).sqrt();
                let mut measured = sine.scaled(secant);
                measured.bias += measured.value * measured.rate(bodies).powi(2);
                MeasureValue {
                    value: sine.value.clamp(-1.0, 1.0).asin(),
                    ..measured
                }
            }
            Self::Angle(plane, direction) => angle(bodies, plane, direction),
            Self::ReverseAngle(plane, direction) => {
                let mut measured = angle([bodies[1], bodies[0]], plane, direction);
                measured.gradient.reverse();
                measured
            }
            Self::Swing(directions) => swing(bodies, directions),
            Self::Twist(directions) => twist(bodies, directions),
        }
    }

    /// Whether the quantity is in radians.
    pub fn is_angle(&self) -> bool {
        matches!(
            self,
            Self::Elevation(_)
                | Self::Angle(..)
                | Self::ReverseAngle(..)
                | Self::Swing(_)
                | Self::Twist(_)
        )
    }

    /// The metres in one unit of it: an angle counts as its arc at radius `size`.
    pub fn scale(&self, size: f64) -> f64 {
        if self.is_angle() { size } else { 1.0 }
    }

    /// The unit of a force along a length or an angle.
    pub fn effort_unit(&self) -> &'static str {
        if self.is_angle() { "N*m" } else { "N" }
    }

    /// The units of a length or an angle, of its rate and of its acceleration.
    pub fn units(&self) -> [&'static str; 3] {
        if self.is_angle() {
            ["rad", "rad/s", "rad/s^2"]
        } else {
            ["m", "m/s", "m/s^2"]
        }
    }
}

#[inline(always)]
fn distance(gap: Separation) -> MeasureValue {
    let [vector, rate, _] = gap.motion.0;
    // Points that coincide have no direction between them, and then no force passes.
    let length = vector.norm();
    let inverse = if length > 0.0 { 1.0 / length } else { 0.0 };
    let axis = vector * inverse;
    let mut measured = gap.component(axis);
    measured.bias += (rate.dot(rate) - rate.dot(axis).powi(2)) * inverse;
    measured
}

#[inline(always)]
fn cosine([a, b]: BodyPair, directions: [Vec3; 2]) -> MeasureValue {
    let (first, second) = (
        MovingVector::direction(a, directions[0]),
        MovingVector::direction(b, directions[1]),
    );
    let normal = first.0[0].cross(second.0[0]);
    MeasureValue {
        value: first.0[0].dot(second.0[0]),
        gradient: [Wrench::couple(normal), Wrench::couple(-normal)],
        bias: first.dot_bias(second),
    }
}

fn angle(bodies: BodyPair, plane: [Vec3; 2], direction: Vec3) -> MeasureValue {
    let (cos, sin) = (
        cosine(bodies, [plane[0], direction]),
        cosine(bodies, [plane[1], direction]),
    );
    arctangent(bodies, cos, sin)
}

/// The angle whose cosine and sine are in proportion to these.
#[inline(always)]
fn arctangent(bodies: BodyPair, cos: MeasureValue, sin: MeasureValue) -> MeasureValue {
    let (c, s, c_rate, s_rate) = (cos.value, sin.value, cos.rate(bodies), sin.rate(bodies));
    let inverse = 1.0 / (c * c + s * s);
    let axis = (sin.gradient[1].torque * c - cos.gradient[1].torque * s) * inverse;
    let (rate, growth) = (
        (c * s_rate - s * c_rate) * inverse,
        (c * c_rate + s * s_rate) * inverse,
    );
    MeasureValue {
        value: s.atan2(c),
        gradient: [Wrench::couple(-axis), Wrench::couple(axis)],
        bias: (c * sin.bias - s * cos.bias) * inverse - 2.0 * rate * growth,
    }
}

#[inline(never)]
fn swing(bodies: BodyPair, [axis, towards]: [Vec3; 2]) -> MeasureValue {
    let (cos, sin) = (
        cosine(bodies, [axis, axis]),
        cosine(bodies, [towards, axis]),
    );
    // The tilt over its sine, and the first two derivatives of that by its cosine.
    let (c, u) = (cos.value, 1.0 - cos.value);
    let [ratio, slope, curvature] = if u < 1e-3 {
        [
            1.0 + u * (1.0 / 3.0 + u * (2.0 / 15.0 + u * (2.0 / 35.0 + u * 8.0 / 315.0))),
            -(1.0 / 3.0 + u * (4.0 / 15.0 + u * (6.0 / 35.0 + u * 32.0 / 315.0))),
            4.0 / 15.0 + u * (12.0 / 35.0 + u * 32.0 / 105.0),
        ]
    } else {
        let square = (1.0 - c * c).max(f64::EPSILON);
        let ratio = c.max(-1.0).acos() / square.sqrt();
        let slope = (c * ratio - 1.0) / square;
        [ratio, slope, (ratio + 3.0 * c * slope) / square]
    };
    let (c_rate, s_rate) = (cos.rate(bodies), sin.rate(bodies));
    let linear = sin.scaled(ratio).plus(&cos, sin.value * slope);
    MeasureValue {
        value: sin.value * ratio,
        gradient: linear.gradient,
        bias: linear.bias + c_rate * (2.0 * slope * s_rate + sin.value * curvature * c_rate),
    }
}

#[inline(never)]
fn twist(bodies: BodyPair, [x, y]: [Vec3; 2]) -> MeasureValue {
    let cos = cosine(bodies, [x, x]).plus(&cosine(bodies, [y, y]), 1.0);
    let sin = cosine(bodies, [y, x]).plus(&cosine(bodies, [x, y]), -1.0);
    // A swing of half a turn leaves the twist undefined.
    if cos.value.abs() + sin.value.abs() < f64::EPSILON {
        return MeasureValue::default();
    }
    arctangent(bodies, cos, sin)
}

/// The angle nearest to `near` that differs from `angle` by whole turns.
#[inline(always)]
pub(super) fn unwrap(angle: f64, near: f64) -> f64 {
    angle + TAU * ((near - angle) / TAU).round()
}

/// A length, or an angle that is unwrapped so that it is continuous through whole turns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnwrappedCoordinate {
    /// What is measured.
    pub measure: Measure,
    /// What is added to it.
    pub offset: f64,
    /// The last value. An angle must change by less than half a turn from it.
    pub last: f64,
}

impl UnwrappedCoordinate {
    /// `measure` with no offset.
    pub fn new(measure: Measure) -> Self {
        Self {
            measure,
            offset: 0.0,
            last: 0.0,
        }
    }

    /// The quantity and its derivatives.
    #[inline(always)]
    pub fn read(&self, bodies: BodyPair) -> MeasureValue {
        let mut measured = self.measure.read(bodies);
        measured.value += self.offset;
        if self.measure.is_angle() {
            measured.value = unwrap(measured.value, self.last);
        }
        measured
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use hardloop_numerics::geometry::Mat3;

    fn vector() -> impl Strategy<Value = Vec3> {
        prop::array::uniform3(-1.0..1.0).prop_map(Vec3)
    }

    fn body() -> impl Strategy<Value = BodyState> {
        prop::array::uniform5(vector()).prop_map(|[drawn_centre, centre, turn, velocity, spin]| {
            let rotation = Mat3::exp(turn * 0.25);
            BodyState {
                drawn_centre,
                centre,
                rotation,
                velocity,
                angular_velocity: spin,
            }
        })
    }

    fn coast(body: &BodyState, t: f64) -> BodyState {
        BodyState {
            centre: body.centre + body.velocity * t,
            rotation: Mat3::exp(body.angular_velocity * t) * body.rotation,
            ..*body
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn derivatives_match_finite_differences(a in body(), b in body(), p in vector(), q in vector()) {
            let far = [p, q + Vec3::X * 9.0];
            for measure in [
                Measure::Distance(far),
                Measure::Along(far, q.unit()),
                Measure::Cosine([p, q]),
                Measure::Elevation([Vec3::Z, Vec3::X]),
                Measure::Angle([Vec3::X, Vec3::Y], Vec3::X),
                Measure::ReverseAngle([Vec3::X, Vec3::Y], Vec3::X),
                Measure::Swing([Vec3::Z, Vec3::X]),
                Measure::Twist([Vec3::X, Vec3::Y]),
            ] {
                let h = 1e-4;
                let at = |t: f64| measure.read([&coast(&a, t), &coast(&b, t)]).value;
                let measured = measure.read([&a, &b]);
                let rate = (at(h) - at(-h)) / (2.0 * h);
                let bias = (at(h) - 2.0 * at(0.0) + at(-h)) / (h * h);
                prop_assert!((measured.rate([&a, &b]) - rate).abs() < 1e-6, "{measure:?}");
                prop_assert!((measured.bias - bias).abs() < 1e-5, "{measure:?}");
            }
        }
    }
}
