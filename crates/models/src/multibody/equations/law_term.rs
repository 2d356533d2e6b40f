//! A force law's line of action, and its stiffness along that.

use crate::multibody::{coordinates::JacobianBlock, rigid::Wrench};

/// One signal that follows the state, as one element uses it.
pub(in crate::multibody) struct LawTerm {
    pub element: usize,
    pub signal: usize,
    /// Its index among the equations' laws.
    pub law: usize,
    /// The element's links, and then those of its other joint or the ground.
    pub(super) links: [usize; 4],
    /// The change in the element's wrenches for each unit of the signal, also as the first row of
    /// `jacobian`. It is the term's line of action.
    pub(super) gradient: [Wrench; 4],
    pub jacobian: JacobianBlock,
    /// The motions among the element's own links. No two terms of a group share one.
    pub(super) own_motions: Vec<usize>,
    pub(super) group: Option<usize>,
    /// The fall in the signal for each unit of acceleration along the line of action.
    pub weight: f64,
    /// The same, measured across a jump or a steep part of the law that Newton's method overshot.
    pub secant: f64,
    /// The secant as a damping, from the last sub-step if that ended on a jump.
    pub held_damping: f64,
}

impl LawTerm {
    /// What the secant adds to the exact tangent.
    pub fn added_weight(&self) -> f64 {
        (self.secant - self.weight).max(0.0)
    }

    /// The squared length of the gradient.
    pub fn squared_length(&self, size: f64) -> f64 {
        self.gradient.iter().map(|&it| dot(it, it, size)).sum()
    }
}

/// The product of two wrenches, in which a torque counts as a force at radius `size`.
pub(super) fn dot(a: Wrench, b: Wrench, size: f64) -> f64 {
    a.force.dot(b.force) + a.torque.dot(b.torque) / (size * size)
}
