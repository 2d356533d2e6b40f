//! A gear's row of the constraint Jacobian.

use crate::multibody::{
    coordinates::{Coordinates, JacobianBlock},
    gear::GearEquation,
    rigid::BodyState,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::linalg::SymmetricMatrix;

/// A gear's row of the Jacobian, in some coordinates.
pub(super) struct GearRow {
    pub equation: GearEquation,
    /// Each term's part of the row.
    parts: [JacobianBlock; 2],
}

impl GearRow {
    /// The gear, and a block for its whole row. The pattern of `matrix` must cover the equation's
    /// pairs.
    pub fn new(
        equation: GearEquation,
        coordinates: &dyn Coordinates,
        matrix: &SymmetricMatrix,
    ) -> (Self, JacobianBlock) {
        let links = equation.terms.map(|term| term.links);
        let blocks = links.map(|links| coordinates.blocks(links));
        let parts = [0, 1].map(|k| JacobianBlock::new(links[k], &blocks[k], matrix));
        let whole = JacobianBlock::new(links[1], &blocks.map(|part| part.concat()), matrix);
        (Self { equation, parts }, whole)
    }

    /// Fills `row` at the located state, and returns the error and its bias.
    pub fn evaluate(
        &mut self,
        coordinates: &dyn Coordinates,
        elapsed: f64,
        row: &mut JacobianBlock,
    ) -> (f64, f64) {
        let (error, terms) = self.equation.read(coordinates.links(), elapsed);
        let (first, second) = row.columns.split_at_mut(row.split);
        let mut bias = 0.0;
        for ((part, term), columns) in self.parts.iter_mut().zip(terms).zip([first, second]) {
            coordinates.fill(&[term.gradient], part);
            columns.copy_from_slice(&part.columns);
            bias += term.bias + coordinates.bias(part.links, &term.gradient);
        }
        (error, bias)
    }

    /// Unwraps the angle, `elapsed` after the last time.
    pub fn advance(&mut self, links: &[BodyState], elapsed: f64) {
        self.equation.unwrap_angle(links, elapsed);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.equation.terms[0].coordinate.last);
    }
}
