//! Natural coordinates: the components of points and vectors, in which the mass matrix is
//! constant and there are no inertial forces.

use std::{array::from_fn, collections::BTreeMap};

use super::{
    CoordinateLayout, Coordinates, InternalConstraints, JacobianBlock, ModelPart,
    basis::{Bases, LinearForm, Node},
    frame::LinkFrame,
    rigidity::{self, DotProduct, RigidityConstraints, add},
};
use crate::multibody::{
    description::GROUND,
    joint::{Equation, JointConstraint},
    measure::Measure,
    rigid::{BodyState, Motion, Wrench},
    topology::Topology,
};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::{Pattern, SymmetricMatrix},
};

/// Natural coordinates for `topology`. The pattern allows forces and drives between `pairs` of
/// links.
pub(in crate::multibody) fn natural(topology: &Topology, pairs: &[[usize; 2]]) -> CoordinateLayout {
    if topology.planar {
        Natural::<2>::layout(topology, pairs)
    } else {
        Natural::<3>::layout(topology, pairs)
    }
}

struct Natural<const D: usize> {
    q: Vec<[f64; D]>,
    nodes: Vec<Node>,
    frames: Vec<LinkFrame>,
    /// The links that `locate` updates.
    active: Vec<usize>,
    links: Vec<BodyState>,
    lever_arms: Vec<Mat3>,
    /// The mass matrix is this scalar matrix, with each entry times the identity.
    diagonal: Vec<f64>,
    off_diagonal: Vec<([u32; 2], f64)>,
    mass_values: Vec<f64>,
    weight: Vec<[f64; D]>,
    fixed_potential: f64,
    rigidity: RigidityConstraints<D>,
}

/// The scalar products that keep each link rigid, without those that a neighbour already has.
fn rigidity_products(bases: &Bases) -> Vec<DotProduct> {
    let mut products = Vec::new();
    for (link, basis) in bases.links.iter().enumerate() {
        for (index, a) in basis.vectors.iter().enumerate() {
            for b in basis.vectors[..=index]
                .iter()
                .filter(|b| a.owner.is_none() || a.owner != b.owner)
            {
                let (forms, lengths) = ([&a.form, &b.form], [a.drawn.norm(), b.drawn.norm()]);
                products.push(DotProduct::new(
                    forms,
                    a.drawn.dot(b.drawn),
                    lengths,
                    ModelPart::Link(link),
                ));
            }
        }
    }
    products
}

/// A distance link as a product, if the bases span both its ends.
fn as_product(bases: &Bases, constraint: &JointConstraint) -> Option<DotProduct> {
    let Equation::Equals(Measure::Distance(points), length) = constraint.equation else {
        return None;
    };
    let end = |side: usize| bases.links[constraint.links[side]].point(points[side]);
    let span = end(1)?.plus(&end(0)?, -1.0);
    Some(DotProduct::new(
        [&span; 2],
        length * length,
        [length; 2],
        ModelPart::Joint(constraint.joint),
    ))
}

/// The lower triangle of the scalar mass matrix.
fn masses(topology: &Topology, bases: &Bases) -> BTreeMap<[usize; 2], f64> {
    let mut masses = BTreeMap::new();
    let mut add = |a: &LinearForm, b: &LinearForm, mass: f64| {
        for (&(i, x), &(j, y)) in a
            .terms
            .iter()
            .flat_map(|a| b.terms.iter().map(move |b| (a, b)))
        {
            if i >= j {
                *masses.entry([i, j]).or_insert(0.0) += mass * x * y;
            }
        }
    };
    for (link, basis) in topology.links.iter().zip(&bases.links).skip(1) {
        let centre = basis.nearest(link.centre);
        add(&centre, &centre, link.mass);
        // The second moments of mass. In a plane, only their sum matters.
        let moments = if topology.planar {
            Mat3::IDENTITY * (link.inertia.0[2].0[2] / basis.axes.len().max(1) as f64)
        } else {
            Mat3::IDENTITY * (link.inertia.trace() / 2.0) + link.inertia * -1.0
        };
        for (u, a) in &basis.axes {
            basis
                .axes
                .iter()
                .for_each(|(v, b)| add(a, b, u.dot(moments * *v)));
        }
    }
    masses
}

impl<const D: usize> Natural<D> {
    fn layout(topology: &Topology, pairs: &[[usize; 2]]) -> CoordinateLayout {
        let bases = Bases::choose(topology);
        let mut products = rigidity_products(&bases);
        let mut joint_constraints = topology.constraints();
        joint_constraints.retain(|constraint| {
            !bases.satisfies(constraint)
                && as_product(&bases, constraint)
                    .map(|p| products.push(p))
                    .is_none()
        });
        products.retain(|product| product.nodes().next().is_some());
        let (simple, groups) = rigidity::group_products(products);
        let frames = bases.links.iter().zip(&topology.links);
        let frames: Vec<_> = frames
            .map(|(basis, link)| LinkFrame::new(basis, link, D == 2))
            .collect();
        let masses = masses(topology, &bases);
        let pairs: Vec<_> = joint_constraints
            .iter()
            .map(|c| c.links)
            .chain(pairs.iter().copied())
            .collect();

        let mut pattern = Pattern::new();
        bases.nodes.iter().for_each(|_| _ = pattern.add_block(D));
        masses.keys().for_each(|&[i, j]| pattern.connect(i, j));
        for products in simple.chunks(1).chain(groups.iter().map(Vec::as_slice)) {
            pattern.connect_all(&rigidity::nodes_of(products));
        }
        for pair in &pairs {
            let terms = pair.iter().flat_map(|&link| &frames[link].terms);
            pattern.connect_all(&terms.map(|term| term.node).collect::<Vec<_>>());
        }
        let matrix = SymmetricMatrix::new(&pattern);

        let mut active: Vec<usize> = pairs
            .into_iter()
            .flatten()
            .filter(|&link| link != GROUND)
            .collect();
        active.sort_unstable();
        active.dedup();
        let zeros = vec![[0.0; D]; bases.nodes.len()];
        let mut natural = Self {
            q: zeros.clone(),
            active,
            links: topology.drawn(),
            lever_arms: vec![Mat3::default(); frames.len()],
            diagonal: vec![0.0; zeros.len()],
            off_diagonal: Vec::new(),
            mass_values: Vec::new(),
            weight: zeros,
            fixed_potential: 0.0,
            rigidity: RigidityConstraints::new(&simple, groups, &matrix),
            nodes: bases.nodes,
            frames,
        };
        natural.set_masses(topology, masses, matrix.clone());
        CoordinateLayout {
            coordinates: Box::new(natural),
            joint_constraints,
            matrix,
        }
    }

    fn set_masses(
        &mut self,
        topology: &Topology,
        masses: BTreeMap<[usize; 2], f64>,
        mut matrix: SymmetricMatrix,
    ) {
        for ([i, j], mass) in masses {
            let block: [[f64; D]; D] = from_fn(|r| from_fn(|c| if r == c { mass } else { 0.0 }));
            matrix.add(matrix.slot(i, j).expect("connected"), block);
            if i == j {
                self.diagonal[i] = mass;
            } else {
                self.off_diagonal.push(([i as u32, j as u32], mass));
            }
        }
        self.mass_values = matrix.values().to_vec();
        for (link, frame) in topology.links.iter().zip(&self.frames).skip(1) {
            let force = topology.gravity * link.mass;
            frame.add_wrench(
                Mat3::default(),
                Wrench::at(Vec3::ZERO, force),
                &mut self.weight,
            );
            self.fixed_potential -= force.dot(frame.centre);
        }
    }

    #[inline(always)]
    fn state(&self, link: usize, velocity: &[f64]) -> (BodyState, Mat3) {
        let frame = &self.frames[link];
        let (centre, rotation, lever_arms) = frame.pose(&self.q);
        let (velocity, angular_velocity) = frame.rates::<D>(lever_arms, velocity.as_chunks().0);
        let drawn_centre = self.links[link].drawn_centre;
        (
            BodyState {
                drawn_centre,
                centre,
                rotation,
                velocity,
                angular_velocity,
            },
            lever_arms,
        )
    }
}

impl<const D: usize> Coordinates for Natural<D> {
    fn positions(&mut self) -> &mut [f64] {
        self.q.as_flattened_mut()
    }

    fn displace(&mut self, direction: &[f64], factor: f64) {
        self.positions()
            .iter_mut()
            .zip(direction)
            .for_each(|(q, x)| *q += factor * x);
    }

    fn max_displacement(&self, direction: &[f64]) -> [f64; 2] {
        [
            direction
                .iter()
                .fold(0.0, |largest, x| x.abs().max(largest)),
            0.0,
        ]
    }

    fn set_from_links(&mut self, links: &[BodyState], velocity: &mut [f64]) {
        let velocity = velocity.as_chunks_mut::<D>().0;
        for ((node, q), v) in self.nodes.iter().zip(&mut self.q).zip(velocity) {
            let link = &links[node.link];
            let (position, rate) = if node.is_point {
                (
                    link.point(node.drawn),
                    link.velocity_at(link.arm(node.drawn)),
                )
            } else {
                let vector = link.rotation * node.drawn;
                (vector, link.angular_velocity.cross(vector))
            };
            (*q, *v) = (from_fn(|k| position.0[k]), from_fn(|k| rate.0[k]));
        }
    }

    fn locate(&mut self, velocity: &[f64]) {
        for &link in &self.active {
            (self.links[link], self.lever_arms[link]) = self.state(link, velocity);
        }
    }

    fn locate_link(&mut self, _: usize, _: &[f64]) {}

    fn links(&self) -> &[BodyState] {
        &self.links
    }

    fn motion(&self, link: usize, velocity: &[f64], acceleration: &[f64]) -> Motion {
        let (state, lever_arms) = self.state(link, velocity);
        let (acceleration, angular_acceleration) =
            self.frames[link].rates::<D>(lever_arms, acceleration.as_chunks().0);
        Motion {
            state,
            acceleration,
            angular_acceleration,
        }
    }

    fn energy(&self, velocity: &[f64]) -> [f64; 2] {
        let v = velocity.as_chunks::<D>().0;
        let dot = |a: [f64; D], b: [f64; D]| (0..D).map(|k| a[k] * b[k]).sum::<f64>();
        let own = self
            .diagonal
            .iter()
            .zip(v)
            .map(|(mass, &v)| 0.5 * mass * dot(v, v));
        let shared = self
            .off_diagonal
            .iter()
            .map(|&([i, j], m)| m * dot(v[i as usize], v[j as usize]));
        let work = self
            .weight
            .iter()
            .zip(&self.q)
            .map(|(&weight, &q)| dot(weight, q));
        [
            own.sum::<f64>() + shared.sum::<f64>(),
            self.fixed_potential - work.sum::<f64>(),
        ]
    }

    fn blocks(&self, links: [usize; 2]) -> [Vec<usize>; 2] {
        links.map(|link| {
            self.frames[link]
                .terms
                .iter()
                .map(|term| term.node)
                .collect()
        })
    }

    fn fill(&self, gradients: &[[Wrench; 2]], jacobian: &mut JacobianBlock) {
        jacobian.columns.fill(Vec3::ZERO);
        let mut columns = jacobian.columns.as_chunks_mut::<D>().0.iter_mut();
        for (side, &link) in jacobian.links.iter().enumerate() {
            for (term, columns) in self.frames[link].terms.iter().zip(&mut columns) {
                for (row, gradient) in gradients.iter().enumerate().take(3) {
                    let node_force = term.force(self.lever_arms[link], gradient[side]);
                    (0..D).for_each(|k| columns[k].0[row] = node_force.0[k]);
                }
            }
        }
    }

    fn bias(&self, _: [usize; 2], _: &[Wrench; 2]) -> f64 {
        0.0
    }

    fn force_residual(
        &mut self,
        acceleration: &[f64],
        loads: &[(usize, Wrench)],
        force: &mut [f64],
    ) {
        let (a, force) = (
            acceleration.as_chunks::<D>().0,
            force.as_chunks_mut::<D>().0,
        );
        for (((force, weight), mass), a) in force
            .iter_mut()
            .zip(&self.weight)
            .zip(&self.diagonal)
            .zip(a)
        {
            *force = from_fn(|k| weight[k] - mass * a[k]);
        }
        for &([i, j], mass) in &self.off_diagonal {
            add(&mut force[i as usize], a[j as usize], -mass);
            add(&mut force[j as usize], a[i as usize], -mass);
        }
        for &(link, wrench) in loads {
            self.frames[link].add_wrench(self.lever_arms[link], wrench, force);
        }
    }

    fn add_torque(&self, link: usize, torque: Vec3, force: &mut [f64]) {
        let frame = &self.frames[link];
        frame.add_wrench::<D>(
            frame.pose(&self.q).2,
            Wrench::couple(torque),
            force.as_chunks_mut().0,
        );
    }

    fn set_mass(&mut self, values: &mut [f64]) {
        values.copy_from_slice(&self.mass_values);
    }

    fn link_of(&self, coordinate: usize) -> usize {
        self.nodes
            .get(coordinate / D)
            .map_or(GROUND, |node| node.link)
    }

    fn internal(&self) -> Option<&dyn InternalConstraints> {
        Some(&self.rigidity)
    }

    fn constrain(&mut self, velocity: &[f64], error: &mut [f64], bias: &mut [f64]) {
        self.rigidity
            .constrain(&self.q, velocity.as_chunks().0, error, bias);
    }
}
