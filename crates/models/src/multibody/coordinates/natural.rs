//! Natural coordinates: the components of points and vectors, in which the mass matrix is
//! constant and there are no inertial forces.

use std::{array::from_fn, collections::BTreeMap};

use super::{
    Coordinates, Coupling, Internal, Layout, Part,
    basis::{Bases, Form, Node},
    frame::Frame,
    struts::{self, Product, Struts, add},
};
use crate::multibody::{
    description::GROUND,
    joint::{Condition, Equation},
    measure::Measure,
    rigid::{BodyState, Motion, Wrench},
    skeleton::Skeleton,
};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::{Pattern, SymmetricMatrix},
};

/// Natural coordinates for `skeleton`, with room for forces and drives between `pairs` of links.
pub(in crate::multibody) fn natural(skeleton: &Skeleton, pairs: &[[usize; 2]]) -> Layout {
    if skeleton.planar {
        Natural::<2>::layout(skeleton, pairs)
    } else {
        Natural::<3>::layout(skeleton, pairs)
    }
}

struct Natural<const D: usize> {
    q: Vec<[f64; D]>,
    nodes: Vec<Node>,
    frames: Vec<Frame>,
    /// The links that `locate` updates.
    active: Vec<usize>,
    links: Vec<BodyState>,
    levers: Vec<Mat3>,
    /// The mass matrix is this scalar matrix, with each entry times the identity.
    diagonal: Vec<f64>,
    off_diagonal: Vec<([u32; 2], f64)>,
    mass_values: Vec<f64>,
    weight: Vec<[f64; D]>,
    fixed_potential: f64,
    struts: Struts<D>,
}

/// The products that keep each link rigid, leaving out those that a neighbour keeps.
fn rigidity(bases: &Bases) -> Vec<Product> {
    let mut products = Vec::new();
    for (link, basis) in bases.links.iter().enumerate() {
        for (index, a) in basis.vectors.iter().enumerate() {
            for b in basis.vectors[..=index]
                .iter()
                .filter(|b| a.owner.is_none() || a.owner != b.owner)
            {
                let (forms, lengths) = ([&a.form, &b.form], [a.drawn.norm(), b.drawn.norm()]);
                products.push(Product::new(
                    forms,
                    a.drawn.dot(b.drawn),
                    lengths,
                    Part::Link(link),
                ));
            }
        }
    }
    products
}

/// A distance link as a product, if the bases span both its ends.
fn as_product(bases: &Bases, condition: &Condition) -> Option<Product> {
    let Equation::Equals(Measure::Distance(points), length) = condition.equation else {
        return None;
    };
    let end = |side: usize| bases.links[condition.links[side]].point(points[side]);
    let span = end(1)?.plus(&end(0)?, -1.0);
    Some(Product::new(
        [&span; 2],
        length * length,
        [length; 2],
        Part::Joint(condition.joint),
    ))
}

/// The lower triangle of the scalar mass matrix.
fn masses(skeleton: &Skeleton, bases: &Bases) -> BTreeMap<[usize; 2], f64> {
    let mut masses = BTreeMap::new();
    let mut add = |a: &Form, b: &Form, mass: f64| {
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
    for (link, basis) in skeleton.links.iter().zip(&bases.links).skip(1) {
        let centre = basis.nearest(link.centre);
        add(&centre, &centre, link.mass);
        // The second moments of mass. In a plane, only their sum matters.
        let moments = if skeleton.planar {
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
    fn layout(skeleton: &Skeleton, pairs: &[[usize; 2]]) -> Layout {
        let bases = Bases::choose(skeleton);
        let mut products = rigidity(&bases);
        let mut conditions = skeleton.conditions();
        conditions.retain(|condition| {
            !bases.meets(condition)
                && as_product(&bases, condition)
                    .map(|p| products.push(p))
                    .is_none()
        });
        products.retain(|product| product.nodes().next().is_some());
        let (simple, bundles) = struts::bundled(products);
        let frames = bases.links.iter().zip(&skeleton.links);
        let frames: Vec<_> = frames
            .map(|(basis, link)| Frame::new(basis, link, D == 2))
            .collect();
        let masses = masses(skeleton, &bases);
        let pairs: Vec<_> = conditions
            .iter()
            .map(|c| c.links)
            .chain(pairs.iter().copied())
            .collect();

        let mut pattern = Pattern::new();
        bases.nodes.iter().for_each(|_| _ = pattern.add_block(D));
        masses.keys().for_each(|&[i, j]| pattern.connect(i, j));
        for products in simple.chunks(1).chain(bundles.iter().map(Vec::as_slice)) {
            pattern.connect_all(&struts::nodes_of(products));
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
            links: skeleton.drawn(),
            levers: vec![Mat3::default(); frames.len()],
            diagonal: vec![0.0; zeros.len()],
            off_diagonal: Vec::new(),
            mass_values: Vec::new(),
            weight: zeros,
            fixed_potential: 0.0,
            struts: Struts::new(&simple, bundles, &matrix),
            nodes: bases.nodes,
            frames,
        };
        natural.take_masses(skeleton, masses, matrix.clone());
        Layout {
            coordinates: Box::new(natural),
            conditions,
            matrix,
        }
    }

    fn take_masses(
        &mut self,
        skeleton: &Skeleton,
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
        for (link, frame) in skeleton.links.iter().zip(&self.frames).skip(1) {
            let force = skeleton.gravity * link.mass;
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
        let (centre, rotation, levers) = frame.pose(&self.q);
        let (velocity, angular_velocity) = frame.rates::<D>(levers, velocity.as_chunks().0);
        let drawn_centre = self.links[link].drawn_centre;
        (
            BodyState {
                drawn_centre,
                centre,
                rotation,
                velocity,
                angular_velocity,
            },
            levers,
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

    fn reach(&self, direction: &[f64]) -> [f64; 2] {
        [direction.iter().fold(0.0, |most, x| x.abs().max(most)), 0.0]
    }

    fn place(&mut self, links: &[BodyState], velocity: &mut [f64]) {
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
            (self.links[link], self.levers[link]) = self.state(link, velocity);
        }
    }

    fn locate_link(&mut self, _: usize, _: &[f64]) {}

    fn links(&self) -> &[BodyState] {
        &self.links
    }

    fn motion(&self, link: usize, velocity: &[f64], acceleration: &[f64]) -> Motion {
        let (state, levers) = self.state(link, velocity);
        let (acceleration, angular_acceleration) =
            self.frames[link].rates::<D>(levers, acceleration.as_chunks().0);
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

    fn fill(&self, gradients: &[[Wrench; 2]], coupling: &mut Coupling) {
        coupling.columns.fill(Vec3::ZERO);
        let mut columns = coupling.columns.as_chunks_mut::<D>().0.iter_mut();
        for (side, &link) in coupling.links.iter().enumerate() {
            for (term, columns) in self.frames[link].terms.iter().zip(&mut columns) {
                for (lane, gradient) in gradients.iter().enumerate().take(3) {
                    let share = term.force(self.levers[link], gradient[side]);
                    (0..D).for_each(|k| columns[k].0[lane] = share.0[k]);
                }
            }
        }
    }

    fn bias(&self, _: [usize; 2], _: &[Wrench; 2]) -> f64 {
        0.0
    }

    fn unbalanced(&mut self, acceleration: &[f64], loads: &[(usize, Wrench)], force: &mut [f64]) {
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
            self.frames[link].add_wrench(self.levers[link], wrench, force);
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

    fn internal(&self) -> Option<&dyn Internal> {
        Some(&self.struts)
    }

    fn constrain(&mut self, velocity: &[f64], error: &mut [f64], bias: &mut [f64]) {
        self.struts
            .constrain(&self.q, velocity.as_chunks().0, error, bias);
    }
}
