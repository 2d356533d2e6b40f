//! The coordinates that a formulation describes a mechanism with.

mod basis;
mod frame;
mod jacobian;
mod mobilizer;
mod natural;
mod relative;
mod rigidity;

pub(super) use jacobian::JacobianBlock;
pub(super) use natural::natural;
pub(super) use relative::{coupled_joint_pairs, relative};

use super::{
    joint::JointConstraint,
    rigid::{BodyState, Motion, Wrench},
};
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// A set of coordinates, before anything has been computed in them.
pub(super) struct CoordinateLayout {
    pub coordinates: Box<dyn Coordinates>,
    /// The joint constraints that the coordinates neither satisfy by construction nor have as
    /// internal ones.
    pub joint_constraints: Vec<JointConstraint>,
    /// A zero matrix whose pattern covers the masses and every pair of links that was named.
    pub matrix: SymmetricMatrix,
}

/// Positions, and the maps between them and the links.
///
/// Velocities, accelerations and generalised forces have the matrix's dimension. Positions may
/// have more numbers, as a quaternion has.
pub(super) trait Coordinates: Send {
    fn positions(&mut self) -> &mut [f64];

    /// Moves the positions by `factor` times `direction`.
    fn displace(&mut self, direction: &[f64], factor: f64);

    /// The largest translation in `direction`, and the largest rotation of a coordinate that is an
    /// angle.
    fn max_displacement(&self, direction: &[f64]) -> [f64; 2];

    /// Sets the positions and the velocities that give these states of the links.
    fn set_from_links(&mut self, links: &[BodyState], velocity: &mut [f64]);

    /// Forward kinematics: updates [`Self::links`], at least for the pairs that were named. The
    /// methods below use the state of the last call.
    fn locate(&mut self, velocity: &[f64]);

    /// Does only as much of that as [`Self::motion`] needs for this link.
    fn locate_link(&mut self, link: usize, velocity: &[f64]);

    fn links(&self) -> &[BodyState];

    /// Any link's motion.
    fn motion(&self, link: usize, velocity: &[f64], acceleration: &[f64]) -> Motion;

    /// The kinetic and the gravitational energy.
    fn energy(&self, velocity: &[f64]) -> [f64; 2];

    /// The blocks on which a quantity between two links depends, through each of them.
    fn blocks(&self, links: [usize; 2]) -> [Vec<usize>; 2];

    /// Fills `jacobian` with up to three gradients of quantities between its links.
    fn fill(&self, gradients: &[[Wrench; 2]], jacobian: &mut JacobianBlock);

    /// What the links' accelerations at zero `q̈` add to such a quantity's second derivative.
    fn bias(&self, links: [usize; 2], gradient: &[Wrench; 2]) -> f64;

    /// Sets `force` to `Q - M a`, where Q is gravity, inertial forces, and `loads` on named links.
    fn force_residual(
        &mut self,
        acceleration: &[f64],
        loads: &[(usize, Wrench)],
        force: &mut [f64],
    );

    /// Adds a torque on any link to `force`.
    fn add_torque(&self, link: usize, torque: Vec3, force: &mut [f64]);

    /// Overwrites the values of the matrix with the mass matrix.
    fn set_mass(&mut self, values: &mut [f64]);

    /// The link that a coordinate moves.
    fn link_of(&self, coordinate: usize) -> usize;

    /// The constraints among the coordinates themselves, if there are any.
    fn internal(&self) -> Option<&dyn InternalConstraints>;

    /// Evaluates those constraints: their errors, and their second derivatives at zero `q̈`. It
    /// must come between `locate` and any use of the masses.
    fn constrain(&mut self, velocity: &[f64], error: &mut [f64], bias: &mut [f64]);
}

/// The Jacobian `J` of the constraints among the coordinates themselves.
pub(super) trait InternalConstraints {
    /// The rows of `J`, padding included.
    fn rows(&self) -> usize;

    /// Sets `rows` to `J x`.
    fn multiply(&self, x: &[f64], rows: &mut [f64]);

    /// Adds `Jᵀ rows` to `x`.
    fn add_transposed(&self, rows: &[f64], x: &mut [f64]);

    /// Adds `weight JᵀJ` to the values of the matrix.
    fn add_normal(&self, weight: f64, values: &mut [f64]);

    /// Adds `gain` times the geometric stiffness of links in tension.
    fn add_tension(&self, multipliers: &[f64], gain: f64, values: &mut [f64]);

    /// Visits each entry as its row, its coordinate and its value, always in the same order.
    fn visit(&self, entry: &mut dyn FnMut(usize, usize, f64));

    /// The length that each row constrains, or `None` if it is not a distance.
    fn lengths(&self) -> Vec<Option<f64>>;

    /// The part that a row belongs to.
    fn owner(&self, row: usize) -> ModelPart;
}

/// A part of the model, to name in an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ModelPart {
    Link(usize),
    Joint(usize),
    Element(usize),
}
