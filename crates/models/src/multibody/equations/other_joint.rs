//! The Jacobian of a force element, which may act on two joints.

use super::ElementData;
use crate::multibody::{
    coordinates::{Coordinates, JacobianBlock},
    forces::{Element, Force, Load},
    measure::BodyPair,
    rigid::{BodyState, Wrench},
    topology::Topology,
};
use hardloop_numerics::linalg::SymmetricMatrix;

/// The two parts of the row of an element on two joints: that of its own links, and that of its
/// other joint.
pub(super) type RowParts = Box<[JacobianBlock; 2]>;

impl ElementData {
    /// The pattern of `matrix` must cover the element's pairs.
    pub(super) fn new(
        element: &Element,
        topology: &Topology,
        coordinates: &dyn Coordinates,
        matrix: &SymmetricMatrix,
    ) -> Self {
        let links = |bodies: [usize; 2]| bodies.map(|body| topology.link_of[body]);
        let block = |links| JacobianBlock::new(links, &coordinates.blocks(links), matrix);
        let own = links(element.bodies);
        let other = element.force.other_joint().map(|it| links(it.bodies));
        let whole = |other| {
            let blocks = [own, other].map(|links| coordinates.blocks(links).concat());
            JacobianBlock::new(own, &blocks, matrix)
        };
        Self {
            force: element.force.clone_box(),
            before: None,
            load: Load::default(),
            jacobian: other.map_or_else(|| block(own), whole),
            parts: other.map(|other| Box::new([own, other].map(block))),
        }
    }

    /// The links of its other joint, if it has one.
    #[inline(always)]
    pub fn other_links(&self) -> Option<[usize; 2]> {
        self.parts.as_ref().map(|parts| parts[1].links)
    }

    /// The states of those links.
    #[inline(always)]
    pub fn other_bodies<'a>(&self, states: &'a [BodyState]) -> Option<BodyPair<'a>> {
        Some(self.other_links()?.map(|link| &states[link]))
    }

    /// Fills its Jacobian with the stiff directions of its load.
    #[inline(always)]
    pub fn fill_tangent(&mut self, coordinates: &dyn Coordinates) {
        let gradients = &self.load.gradients[..self.load.directions];
        match &mut self.parts {
            None => coordinates.fill(gradients, &mut self.jacobian),
            Some(parts) => fill_row(
                &*self.force,
                parts,
                coordinates,
                gradients,
                &mut self.jacobian,
            ),
        }
    }

    /// Fills a copy of its Jacobian with wrenches on its own links and on those of its other joint.
    pub(super) fn fill_wrenches(
        &mut self,
        coordinates: &dyn Coordinates,
        [a, b, c, d]: [Wrench; 4],
        row: &mut JacobianBlock,
    ) {
        let Some([own, other]) = self.parts.as_deref_mut() else {
            return coordinates.fill(&[[a, b]], row);
        };
        coordinates.fill(&[[a, b]], own);
        coordinates.fill(&[[c, d]], other);
        let (first, second) = row.columns.split_at_mut(row.split);
        first.copy_from_slice(&own.columns);
        second.copy_from_slice(&other.columns);
    }

    /// Fills its Jacobian with the direction of its contact.
    pub fn fill_contact(&mut self, coordinates: &dyn Coordinates, gradient: [Wrench; 2]) {
        match &mut self.parts {
            None => coordinates.fill(&[gradient], &mut self.jacobian),
            Some(parts) => fill_row(
                &*self.force,
                parts,
                coordinates,
                &[gradient],
                &mut self.jacobian,
            ),
        }
    }
}

/// Fills `row` with the `gradients` on an element's own links, and then that on its other joint.
fn fill_row(
    force: &dyn Force,
    [own, other]: &mut [JacobianBlock; 2],
    coordinates: &dyn Coordinates,
    gradients: &[[Wrench; 2]],
    row: &mut JacobianBlock,
) {
    let bodies = other.links.map(|link| &coordinates.links()[link]);
    let rest = force.other_joint().map(|joint| joint.gradient(bodies));
    coordinates.fill(gradients, own);
    coordinates.fill(rest.as_slice(), other);
    let (first, second) = row.columns.split_at_mut(row.split);
    first.copy_from_slice(&own.columns);
    second.copy_from_slice(&other.columns);
}
