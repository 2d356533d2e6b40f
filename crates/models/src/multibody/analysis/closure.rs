//! Loop-closure errors as functions of the joints' geometry.

use nalgebra::{DMatrix, DVector};

use super::{cartesian::visit_rows, sampling::max_abs};
use crate::multibody::{
    joint::{Geometry, JointKind},
    measure::MeasureValue,
    rigid::BodyState,
    topology::{Connection, LinkShape, Topology},
};
use hardloop_numerics::geometry::Vec3;

/// A loop that closes within this many link sizes is exact.
const CLOSURE_TOLERANCE: f64 = 1e-12;

/// The geometric parameters of a joint: two points, two axes and a length.
const JOINT_PARAMETERS: usize = 13;

/// The closure errors that no motion can remove, and their derivatives by the joints' parameters.
#[derive(Default)]
pub(super) struct ClosureErrors {
    gaps: Vec<f64>,
    slopes: Vec<f64>,
}

impl ClosureErrors {
    /// Adds these redundant combinations of the equations in one pose.
    pub fn add<'a>(
        &mut self,
        topology: &Topology,
        pose: &[BodyState],
        combinations: impl Iterator<Item = &'a [f64]>,
    ) {
        let mut errors = Vec::new();
        visit_rows(topology, &topology.constraints(), pose, |_, _, error| {
            errors.push(error)
        });
        let derivatives = derivatives(topology, pose);
        for weights in combinations {
            self.gaps
                .push(weights.iter().zip(&errors).map(|(a, b)| a * b).sum());
            let mut slope = vec![0.0; JOINT_PARAMETERS * topology.connections.len()];
            for &(row, parameter, value) in &derivatives {
                slope[parameter] += weights[row] * value;
            }
            self.slopes.extend(slope);
        }
    }

    pub fn worst(&self) -> f64 {
        max_abs(&self.gaps)
    }

    pub fn are_exact(&self, topology: &Topology) -> bool {
        self.worst() <= (CLOSURE_TOLERANCE * topology.size).max(topology.round_off())
    }

    /// Takes one Levenberg-Marquardt step in the joints' parameters. The damping is at least
    /// `min_damping` times the largest diagonal of the normal matrix.
    pub fn reduce(self, topology: &mut Topology, min_damping: f64) -> Option<()> {
        let Self { gaps, slopes } = self;
        let slopes = DMatrix::from_vec(slopes.len() / gaps.len(), gaps.len(), slopes);
        let gaps = DVector::from_vec(gaps);
        // Damping by the square of the gaps keeps Newton's speed, though the equations are
        // redundant too.
        let mut normal = slopes.tr_mul(&slopes);
        let damping =
            (10.0 * gaps.norm() / topology.size).powi(2) + min_damping * normal.diagonal().max();
        normal.set_diagonal(&normal.diagonal().add_scalar(damping));
        let change = -(slopes * normal.cholesky()?.solve(&gaps));
        for (index, change) in change.as_slice().as_chunks().0.iter().enumerate() {
            topology.connections[index] = perturbed(topology, index, change);
        }
        Some(())
    }
}

/// Each derivative of an equation by a parameter of its joint, as its row, its column and its
/// value.
fn derivatives(topology: &Topology, pose: &[BodyState]) -> Vec<(usize, usize, f64)> {
    let errors = |connection: &Connection| {
        let mut errors = Vec::new();
        for constraint in topology.constraints_of(connection) {
            let mut measured_rows = [MeasureValue::default(); 3];
            let measured_rows = &mut measured_rows[..constraint.equation.rows(topology.planar)];
            constraint.equation.read(
                constraint.links.map(|link| &pose[link]),
                topology.size,
                measured_rows,
            );
            errors.extend(measured_rows.iter().map(|measured| measured.value));
        }
        errors
    };
    let (mut entries, mut first_row, increment) = (Vec::new(), 0, 1e-4 * topology.size);
    for (index, connection) in topology.connections.iter().enumerate() {
        for parameter in 0..JOINT_PARAMETERS {
            let [ahead, behind] = [increment, -increment].map(|by| {
                let change = std::array::from_fn(|k| if k == parameter { by } else { 0.0 });
                errors(&perturbed(topology, index, &change))
            });
            for (row, (a, b)) in (first_row..).zip(ahead.iter().zip(behind)) {
                entries.push((
                    row,
                    JOINT_PARAMETERS * index + parameter,
                    (a - b) / (2.0 * increment),
                ));
            }
        }
        first_row += errors(connection).len();
    }
    entries
}

/// A connection with `change` added to its parameters, in metres, as far as its kind and its links
/// allow.
fn perturbed(topology: &Topology, index: usize, change: &[f64; JOINT_PARAMETERS]) -> Connection {
    let mut connection = topology.connections[index];
    let vector = |k: usize| {
        let vector = Vec3([change[3 * k], change[3 * k + 1], change[3 * k + 2]]);
        if topology.planar {
            vector.across(Vec3::Z)
        } else {
            vector
        }
    };
    let Geometry { kind, points, axes } = &mut connection.geometry;
    for (side, point) in points.iter_mut().enumerate() {
        // Off its axis, a joint would turn a link that has no inertia for that.
        *point += match topology.links[connection.links[side]].shape {
            LinkShape::Particle => Vec3::ZERO,
            LinkShape::Rod(axis) => axis * vector(side).dot(axis),
            LinkShape::Rigid => vector(side),
        };
    }
    let turned = |k: usize| (axes[k] + vector(2 + k) * (1.0 / topology.size)).unit();
    match kind {
        JointKind::Revolute if topology.planar => {}
        JointKind::Revolute
        | JointKind::Prismatic
        | JointKind::Cylindrical
        | JointKind::PointOnPlane => *axes = [turned(0); 2],
        JointKind::Universal => *axes = [turned(0), turned(1).across(turned(0)).unit()],
        JointKind::Distance(length) if !connection.driven => {
            *length += change[JOINT_PARAMETERS - 1]
        }
        _ => {}
    }
    connection
}
