//! A link's pose and velocities as functions of the nodes of natural coordinates.

use std::array::from_fn;

use super::{
    basis::{Basis, LinearForm},
    rigidity::add,
};
use crate::multibody::{rigid::Wrench, topology::Link};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A node's coefficients in a link's centre of mass and in its axes.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeTerm {
    pub node: usize,
    centre: f64,
    axes: Vec3,
}

/// How a link's orientation follows from its axes.
#[derive(Clone, Copy, Debug)]
enum Orientation {
    /// It has no axis and does not turn.
    NoAxis,
    /// It has one axis, drawn in this direction.
    OneAxis(Vec3),
    /// It has the three axes that were drawn as the world's.
    ThreeAxes,
}

/// A link's pose as a function of the nodes.
pub(super) struct LinkFrame {
    pub terms: Box<[NodeTerm]>,
    /// The part of the centre that no node moves.
    pub centre: Vec3,
    axes: Mat3,
    orientation: Orientation,
}

impl LinkFrame {
    pub fn new(basis: &Basis, link: &Link, planar: bool) -> Self {
        let (orientation, axes) = match &basis.axes[..] {
            [] => (Orientation::NoAxis, Default::default()),
            [_, _, _] if !planar => (
                Orientation::ThreeAxes,
                Vec3::AXES.map(|axis| basis.projected(axis)),
            ),
            [(drawn, form), ..] => (
                Orientation::OneAxis(*drawn),
                [form.clone(), LinearForm::default(), LinearForm::default()],
            ),
        };
        let centre = basis.nearest(link.centre);
        let forms = axes.iter().chain([&centre]);
        let mut nodes: Vec<usize> = forms
            .flat_map(|form| &form.terms)
            .map(|term| term.0)
            .collect();
        nodes.sort_unstable();
        nodes.dedup();
        let term = |node| NodeTerm {
            node,
            centre: centre.coefficient(node),
            axes: Vec3(from_fn(|k| axes[k].coefficient(node))),
        };
        let terms = nodes.into_iter().map(term).collect();
        Self {
            terms,
            centre: centre.constant,
            axes: Mat3(from_fn(|k| axes[k].constant)),
            orientation,
        }
    }

    /// The centre, the rotation, and the matrix that maps a term's `axes` to its lever arm.
    #[inline(always)]
    pub fn pose<const D: usize>(&self, q: &[[f64; D]]) -> (Vec3, Mat3, Mat3) {
        let mut centre = self.centre;
        self.terms
            .iter()
            .for_each(|term| centre += Vec3::padded(q[term.node]) * term.centre);
        let axis = |k: usize| {
            let part = |term: &NodeTerm| Vec3::padded(q[term.node]) * term.axes.0[k];
            self.terms
                .iter()
                .fold(self.axes.0[k], |sum, term| sum + part(term))
        };
        match self.orientation {
            Orientation::NoAxis => (centre, Mat3::IDENTITY, Mat3::default()),
            Orientation::OneAxis(drawn) => {
                let axis = axis(0);
                let inverse = 1.0 / axis.norm();
                let unit = axis * inverse;
                let rotation = if D == 2 {
                    let (sin, cos) = (drawn.cross(unit).0[2], drawn.dot(unit));
                    Mat3([Vec3([cos, sin, 0.0]), Vec3([-sin, cos, 0.0]), Vec3::Z])
                } else {
                    Mat3::between(drawn, unit)
                };
                (
                    centre,
                    rotation,
                    Mat3([unit * inverse, Vec3::ZERO, Vec3::ZERO]),
                )
            }
            Orientation::ThreeAxes => {
                // One Newton step of the polar decomposition, so that stretching causes no rotation
                // and the lever arms are the true derivative.
                let axes = Mat3([axis(0), axis(1), axis(2)]);
                let rotation = axes * 1.5 + axes * (axes.transposed() * axes) * -0.5;
                (centre, rotation, rotation * 0.5)
            }
        }
    }

    /// The linear and the angular rate of the link that the nodes' `rates` give.
    #[inline(always)]
    pub fn rates<const D: usize>(&self, lever_arms: Mat3, rates: &[[f64; D]]) -> (Vec3, Vec3) {
        self.terms
            .iter()
            .fold((Vec3::ZERO, Vec3::ZERO), |(linear, angular), term| {
                let rate = Vec3::padded(rates[term.node]);
                (
                    linear + rate * term.centre,
                    angular + (lever_arms * term.axes).cross(rate),
                )
            })
    }

    #[inline(always)]
    pub fn add_wrench<const D: usize>(
        &self,
        lever_arms: Mat3,
        wrench: Wrench,
        force: &mut [[f64; D]],
    ) {
        for term in &self.terms {
            let node_force = term.force(lever_arms, wrench);
            add(&mut force[term.node], from_fn(|k| node_force.0[k]), 1.0);
        }
    }
}

impl NodeTerm {
    #[inline(always)]
    pub fn force(&self, lever_arms: Mat3, wrench: Wrench) -> Vec3 {
        wrench.force * self.centre + wrench.torque.cross(lever_arms * self.axes)
    }
}
