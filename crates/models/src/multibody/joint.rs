//! The kinds of joint: the equations that each imposes, and the coordinates that it leaves.

use super::measure::{BodyPair, Measure, MeasureValue, Separation};
use hardloop_numerics::geometry::Vec3;

/// The motion that a joint allows the second body relative to the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JointKind {
    /// Nothing.
    Fixed,
    /// Rotation about the axis.
    Revolute,
    /// Translation along the axis.
    Prismatic,
    /// Translation along the axis and rotation about it.
    Cylindrical,
    /// Rotation about an axis on each body.
    Universal,
    /// Any rotation.
    Spherical,
    /// Anything that keeps two points this far apart.
    Distance(f64),
    /// Anything that keeps the second point in the plane through the first, whose normal is the
    /// axis.
    PointOnPlane,
    /// Anything.
    Free,
}

impl JointKind {
    /// Whether its one equation holds its coordinate fixed, unless a drive moves that.
    pub fn holds_coordinate(self) -> bool {
        matches!(self, Self::Distance(_) | Self::PointOnPlane)
    }
}

/// A joint's kind and its place on each body.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub kind: JointKind,
    /// The point on each body.
    pub points: [Vec3; 2],
    /// The unit axis on each body. They are perpendicular to each other in a universal joint, and
    /// otherwise the same.
    pub axes: [Vec3; 2],
}

/// A coordinate of a joint.
#[derive(Clone, Copy, Debug)]
pub struct JointCoordinate {
    /// The output names of its value, its rate and its acceleration.
    pub names: [&'static str; 3],
    /// What it measures.
    pub measure: Measure,
}

impl Geometry {
    /// The coordinate of this index, if there is one. No joint has more than two.
    pub fn coordinate(&self, index: usize) -> Option<JointCoordinate> {
        let ([first, second], points) = (self.axes, self.points);
        let turn = || Measure::Angle(first.normals(), first.normals()[0]);
        let (name, measure) = match (self.kind, index) {
            (JointKind::Revolute | JointKind::Cylindrical, 0) => ("angle", turn()),
            (JointKind::Prismatic | JointKind::PointOnPlane, 0) | (JointKind::Cylindrical, 1) => {
                ("position", Measure::Along(points, first))
            }
            (JointKind::Universal, 0) => (
                "angle",
                Measure::Angle([second, first.cross(second)], second),
            ),
            // Seen from the second body, the first axis turns backwards.
            (JointKind::Universal, 1) => (
                "second_angle",
                Measure::ReverseAngle([first, first.cross(second)], first),
            ),
            (JointKind::Distance(_), 0) => ("length", Measure::Distance(points)),
            _ => return None,
        };
        let names = match (index, name) {
            (0, _) => [name, "rate", "acceleration"],
            (_, "position") => [name, "slide_rate", "slide_acceleration"],
            _ => [name, "second_rate", "second_acceleration"],
        };
        Some(JointCoordinate { names, measure })
    }

    /// The joint's constraint equations.
    pub(super) fn equations(&self, planar: bool) -> Vec<Equation> {
        let ([axis, _], points) = (self.axes, self.points);
        let normals = axis.normals();
        let coincide = Equation::Coincide(points);
        let parallel = Equation::Parallel(axis, normals);
        let on_line = Equation::OnLine(points, normals);
        match (self.kind, planar) {
            (JointKind::Free, _) => vec![],
            (JointKind::Distance(length), _) => {
                vec![Equation::Equals(Measure::Distance(points), length)]
            }
            (JointKind::PointOnPlane, _) => {
                vec![Equation::Equals(Measure::Along(points, axis), 0.0)]
            }
            (JointKind::Spherical, _) | (JointKind::Revolute, true) => vec![coincide],
            (JointKind::Universal, _) => vec![coincide, Equation::Perpendicular(self.axes)],
            (JointKind::Fixed, true) => vec![coincide, Equation::Perpendicular([Vec3::X, Vec3::Y])],
            (JointKind::Prismatic, true) => {
                vec![on_line, Equation::Perpendicular([normals[0], axis])]
            }
            (JointKind::Fixed, false) => vec![coincide, parallel, Equation::Perpendicular(normals)],
            (JointKind::Revolute, false) => vec![coincide, parallel],
            (JointKind::Prismatic, false) => {
                vec![on_line, parallel, Equation::Perpendicular(normals)]
            }
            (JointKind::Cylindrical, _) => vec![on_line, parallel],
        }
    }

    /// How many coordinates the joint leaves.
    pub(super) fn dofs(&self, planar: bool) -> usize {
        let taken: usize = self.equations(planar).iter().map(|e| e.rows(planar)).sum();
        (if planar { 3 } else { 6 }) - taken
    }

    /// Whether the two points stay together.
    pub(super) fn shares_point(&self) -> bool {
        use JointKind::{Fixed, Revolute, Spherical, Universal};
        matches!(self.kind, Fixed | Revolute | Universal | Spherical)
    }

    /// The directions that stay the same on both bodies.
    pub(super) fn shared_directions(&self, planar: bool) -> Vec<Vec3> {
        let (axis, [first, second]) = (self.axes[0], self.axes[0].normals());
        match (self.kind, planar) {
            (JointKind::Prismatic, true) => vec![axis, first],
            (JointKind::Prismatic, false) => vec![axis, first, second],
            (JointKind::Revolute | JointKind::Cylindrical, false) => vec![axis],
            _ => vec![],
        }
    }

    /// Whether the joint holds the body on `side` by one point only, whatever its orientation.
    pub(super) fn ignores_orientation(&self, side: usize, planar: bool) -> bool {
        use JointKind::{Distance, Free, PointOnPlane, Revolute, Spherical};
        matches!(self.kind, Spherical | Distance(_) | Free)
            || planar && self.kind == Revolute
            || side == 1 && self.kind == PointOnPlane
    }
}

/// Up to three scalar equations between two bodies.
#[derive(Clone, Copy, Debug)]
pub(super) enum Equation {
    /// Two points coincide.
    Coincide([Vec3; 2]),
    /// An axis on the second body is perpendicular to its two normals on the first.
    Parallel(Vec3, [Vec3; 2]),
    /// The second point is on the line through the first that has these two normals.
    OnLine([Vec3; 2], [Vec3; 2]),
    /// Two directions are perpendicular to each other.
    Perpendicular([Vec3; 2]),
    /// A quantity has this value.
    Equals(Measure, f64),
}

impl Equation {
    pub fn rows(&self, planar: bool) -> usize {
        match self {
            Self::Coincide(_) => 3 - usize::from(planar),
            Self::Parallel(..) | Self::OnLine(..) => 2 - usize::from(planar),
            Self::Perpendicular(_) | Self::Equals(..) => 1,
        }
    }

    /// Writes one error for each of `rows`, in metres: an angle counts as its arc at radius `size`.
    #[inline(always)]
    pub fn read(&self, bodies: BodyPair, size: f64, rows: &mut [MeasureValue]) {
        match *self {
            Self::Coincide(points) => {
                let gap = Separation::new(bodies, points);
                for (row, axis) in rows.iter_mut().zip(Vec3::AXES) {
                    *row = gap.component(axis);
                }
            }
            Self::Parallel(axis, normals) => {
                for (row, normal) in rows.iter_mut().zip(normals) {
                    *row = Measure::Cosine([normal * size, axis]).read(bodies);
                }
            }
            Self::OnLine(points, normals) => {
                for (row, normal) in rows.iter_mut().zip(normals) {
                    *row = Measure::Along(points, normal).read(bodies);
                }
            }
            Self::Perpendicular([first, second]) => {
                rows[0] = Measure::Cosine([first * size, second]).read(bodies);
            }
            Self::Equals(measure, target) => {
                rows[0] = measure.read(bodies);
                rows[0].value -= target;
                if measure.is_angle() {
                    rows[0].value = super::measure::unwrap(rows[0].value, 0.0);
                    rows[0] = rows[0].scaled(size);
                }
            }
        }
    }
}

/// A joint's constraint between two links.
#[derive(Clone, Copy, Debug)]
pub(super) struct JointConstraint {
    /// The joint that it comes from.
    pub joint: usize,
    pub links: [usize; 2],
    pub equation: Equation,
}
