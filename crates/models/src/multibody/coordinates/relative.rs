//! Relative coordinates on a spanning tree. The joints that are left out of it are cut, and close
//! their loops as constraints.
//!
//! Twists, wrenches and inertias are all taken about one reference point for each subtree of the
//! ground, so that the recursions are plain sums. That point follows the subtree's first joint,
//! which keeps full precision far from the origin.

use std::ops::Range;

use super::{
    CoordinateLayout, Coordinates, InternalConstraints, JacobianBlock,
    mobilizer::{Mobilizer, Twist},
};
use crate::multibody::{
    description::GROUND,
    rigid::{BodyState, Motion, Wrench},
    topology::Topology,
};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::{Isa, Pattern, SymmetricMatrix},
};

/// The inertia of some links about the reference point.
#[derive(Clone, Copy, Debug, Default)]
struct CompositeInertia {
    mass: f64,
    moment: Vec3,
    inertia: Mat3,
}

impl CompositeInertia {
    #[inline(always)]
    fn momentum(&self, twist: Twist) -> Wrench {
        Wrench {
            force: twist.linear * self.mass + twist.angular.cross(self.moment),
            torque: self.inertia * twist.angular + self.moment.cross(twist.linear),
        }
    }
}

/// A link, and what has been computed for it.
#[derive(Clone, Debug, Default)]
struct LinkData {
    mass: f64,
    drawn_inertia: Mat3,
    mobilizer: usize,
    parent: usize,
    depth: usize,
    blocks: Range<usize>,
    coordinates: Range<usize>,
    reference: Vec3,
    /// From the reference point to the centre of mass.
    arm: Vec3,
    twist: Twist,
    /// The rate of the twist at zero `q̈`.
    bias: Twist,
    /// The acceleration of the centre of mass at zero `q̈`.
    centre_bias: Vec3,
    inertia: Mat3,
    /// Scratch space for the recursions.
    twist_rate: Twist,
    wrench: Wrench,
    composite: CompositeInertia,
}

struct Relative {
    isa: Isa,
    q: Vec<f64>,
    /// The positions at which the links' poses were computed, or empty. Often only the velocities
    /// change.
    posed_q: Vec<f64>,
    /// Whether the links' inertias have been rotated to those poses.
    has_inertias: bool,
    gravity: Vec3,
    /// In topological order.
    mobilizers: Vec<Mobilizer>,
    link_data: Vec<LinkData>,
    links: Vec<BodyState>,
    /// The twist that a unit rate of each coordinate gives.
    axes: Vec<Twist>,
    /// For each coordinate, the column and the value index of each entry in its row of the mass
    /// matrix.
    mass_entries: Vec<Box<[(u32, u32)]>>,
    /// Scratch space for the mobilizers between a link and the ground.
    path: Vec<usize>,
}

/// The links between each of `pair` and their nearest common ancestor.
fn paths(pair: [usize; 2], parent_and_depth: impl Fn(usize) -> (usize, usize)) -> [Vec<usize>; 2] {
    let (mut paths, mut ends) = ([Vec::new(), Vec::new()], pair);
    while ends[0] != ends[1] {
        let side = usize::from(parent_and_depth(ends[1]).1 > parent_and_depth(ends[0]).1);
        paths[side].push(ends[side]);
        ends[side] = parent_and_depth(ends[side]).0;
    }
    paths
}

/// The cut joints: the connections that are not in the tree.
fn cut_joints(topology: &Topology) -> impl Iterator<Item = usize> {
    let mut in_tree = vec![false; topology.connections.len()];
    topology
        .tree
        .iter()
        .filter_map(|edge| edge.connection)
        .for_each(|index| in_tree[index] = true);
    (0..in_tree.len()).filter(move |&index| !in_tree[index])
}

/// Roughly how many pairs of joints the matrix couples. It grows with the tree's depth and with
/// the square of each loop's length.
pub(in crate::multibody) fn coupled_joint_pairs(topology: &Topology) -> f64 {
    let mut ancestry = vec![(GROUND, 0); topology.links.len()];
    for edge in &topology.tree {
        ancestry[edge.link] = (edge.parent, ancestry[edge.parent].1 + 1);
    }
    let loops = cut_joints(topology).map(|index| {
        let [a, b] = paths(topology.connections[index].links, |link| ancestry[link]);
        ((a.len() + b.len()) as f64).powi(2) / 2.0
    });
    loops.sum::<f64>()
        + ancestry
            .iter()
            .map(|parent_and_depth| parent_and_depth.1 as f64)
            .sum::<f64>()
}

/// Relative coordinates for `topology`. The pattern allows forces and drives between `pairs` of
/// links.
pub(in crate::multibody) fn relative(
    topology: &Topology,
    pairs: &[[usize; 2]],
) -> CoordinateLayout {
    let mut pattern = Pattern::new();
    let mut link_data = vec![LinkData::default(); topology.links.len()];
    let (mut mobilizers, mut positions) = (Vec::new(), 0);
    for edge in &topology.tree {
        let (first_block, first) = (pattern.blocks(), pattern.dimension());
        let mobilizer = Mobilizer::new(topology, edge, positions, first);
        for start in (0..mobilizer.dofs()).step_by(3) {
            pattern.add_block((mobilizer.dofs() - start).min(3));
        }
        let link = &topology.links[edge.link];
        link_data[edge.link] = LinkData {
            mass: link.mass,
            drawn_inertia: link.regular_inertia(topology.planar),
            mobilizer: mobilizers.len(),
            parent: edge.parent,
            depth: link_data[edge.parent].depth + 1,
            blocks: first_block..pattern.blocks(),
            coordinates: first..pattern.dimension(),
            ..LinkData::default()
        };
        positions += mobilizer.positions();
        mobilizers.push(mobilizer);
    }
    let mut tree = Relative {
        isa: Isa::detect(),
        q: vec![0.0; positions],
        posed_q: Vec::with_capacity(positions),
        has_inertias: false,
        gravity: topology.gravity,
        mobilizers,
        link_data,
        links: topology.drawn(),
        axes: vec![Twist::default(); pattern.dimension()],
        mass_entries: Vec::new(),
        path: Vec::with_capacity(topology.tree.len()),
    };
    let cut = cut_joints(topology)
        .flat_map(|index| topology.constraints_of(&topology.connections[index]));
    let joint_constraints: Vec<_> = cut.collect();
    for pair in joint_constraints
        .iter()
        .map(|constraint| &constraint.links)
        .chain(pairs)
    {
        pattern.connect_all(&tree.blocks(*pair).concat());
    }
    let matrix = tree.index_mass_matrix(pattern);
    CoordinateLayout {
        coordinates: Box::new(tree),
        joint_constraints,
        matrix,
    }
}

impl Relative {
    /// Couples each joint to its ancestors, and finds the indices of the mass matrix's entries.
    fn index_mass_matrix(&mut self, mut pattern: Pattern) -> SymmetricMatrix {
        let mut ancestor_blocks = Vec::new();
        for mobilizer in &self.mobilizers {
            let [_, path] = self.blocks([GROUND, mobilizer.link]);
            for block in self.link_data[mobilizer.link].blocks.clone() {
                let before: Vec<usize> = path
                    .iter()
                    .copied()
                    .filter(|&other| other <= block)
                    .collect();
                before
                    .iter()
                    .rev()
                    .for_each(|&other| pattern.connect(block, other));
                ancestor_blocks.push(before);
            }
        }
        let matrix = SymmetricMatrix::new(&pattern);
        for (block, before) in ancestor_blocks.iter().enumerate() {
            for row in pattern.coordinates(block) {
                let columns = before.iter().flat_map(|&other| pattern.coordinates(other));
                let entries = columns
                    .filter_map(|column| Some((column as u32, matrix.index(row, column)? as u32)));
                self.mass_entries.push(entries.collect());
            }
        }
        matrix
    }

    /// Finds the pose of a mobilizer's link from its parent's, and the mobilizer's axes.
    #[inline(always)]
    fn propagate_pose(&mut self, mobilizer: usize) {
        let mobilizer = &self.mobilizers[mobilizer];
        let parent = &self.links[mobilizer.parent];
        let pivot = mobilizer.pivot(parent, &self.q);
        let reference = match mobilizer.parent {
            GROUND => pivot,
            parent => self.link_data[parent].reference,
        };
        let offset = pivot - reference;
        let rotation =
            mobilizer.propagate_rotation(parent.rotation, offset, &self.q, &mut self.axes);
        let (link, reach) = (
            &mut self.links[mobilizer.link],
            rotation * mobilizer.to_centre,
        );
        let data = &mut self.link_data[mobilizer.link];
        (data.reference, data.arm) = (reference, offset + reach);
        (link.centre, link.rotation) = (pivot + reach, rotation);
    }

    /// Finds the velocities of a mobilizer's link from its parent's, after its pose.
    #[inline(always)]
    fn propagate_velocity(&mut self, mobilizer: usize, velocity: &[f64]) {
        let mobilizer = &self.mobilizers[mobilizer];
        let LinkData {
            mut twist,
            mut bias,
            ..
        } = self.link_data[mobilizer.parent];
        mobilizer.propagate_velocity(velocity, &self.axes, [&mut twist, &mut bias]);
        let (link, data) = (
            &mut self.links[mobilizer.link],
            &mut self.link_data[mobilizer.link],
        );
        let speed = twist.at(data.arm);
        (link.velocity, link.angular_velocity) = (speed, twist.angular);
        data.centre_bias = bias.at(data.arm) + twist.angular.cross(speed);
        (data.twist, data.bias) = (twist, bias);
    }

    /// The twist that `rates` of a link's own joint add.
    #[inline(always)]
    fn joint_twist(&self, link: usize, rates: &[f64]) -> Twist {
        let range = self.link_data[link].coordinates.clone();
        let terms = self.axes[range.clone()].iter().zip(&rates[range]);
        terms.fold(Twist::default(), |sum, (axis, &rate)| sum.plus(*axis, rate))
    }
}

impl LinkData {
    /// The linear and the angular acceleration, where `q̈` gives the twist the rate `twist_rate`.
    #[inline(always)]
    fn accelerations(&self, twist_rate: Twist) -> (Vec3, Vec3) {
        (
            self.centre_bias + twist_rate.at(self.arm),
            self.bias.angular + twist_rate.angular,
        )
    }
}

impl Coordinates for Relative {
    fn positions(&mut self) -> &mut [f64] {
        &mut self.q
    }

    fn displace(&mut self, direction: &[f64], factor: f64) {
        self.mobilizers
            .iter()
            .for_each(|mobilizer| mobilizer.displace(&mut self.q, direction, factor));
    }

    fn max_displacement(&self, direction: &[f64]) -> [f64; 2] {
        let mut maxima = [0.0; 2];
        for (axis, x) in self.axes.iter().zip(direction) {
            let largest = &mut maxima[usize::from(axis.angular != Vec3::ZERO)];
            *largest = x.abs().max(*largest);
        }
        maxima
    }

    fn set_from_links(&mut self, links: &[BodyState], velocity: &mut [f64]) {
        for mobilizer in &self.mobilizers {
            mobilizer.set_from_links(
                [&links[mobilizer.parent], &links[mobilizer.link]],
                &mut self.q,
                velocity,
            );
        }
    }

    fn locate(&mut self, velocity: &[f64]) {
        self.isa.run(
            #[inline(always)]
            |_| {
                let same = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits();
                if self.posed_q.is_empty() || !self.q.iter().zip(&self.posed_q).all(same) {
                    for mobilizer in 0..self.mobilizers.len() {
                        self.propagate_pose(mobilizer);
                    }
                    self.posed_q.clone_from(&self.q);
                    self.has_inertias = false;
                }
                for mobilizer in 0..self.mobilizers.len() {
                    self.propagate_velocity(mobilizer, velocity);
                }
            },
        );
    }

    fn locate_link(&mut self, mut link: usize, velocity: &[f64]) {
        self.posed_q.clear();
        self.path.clear();
        while link != GROUND {
            self.path.push(self.link_data[link].mobilizer);
            link = self.link_data[link].parent;
        }
        while let Some(mobilizer) = self.path.pop() {
            self.propagate_pose(mobilizer);
            self.propagate_velocity(mobilizer, velocity);
        }
    }

    fn links(&self) -> &[BodyState] {
        &self.links
    }

    fn motion(&self, link: usize, _: &[f64], acceleration: &[f64]) -> Motion {
        let (mut twist_rate, mut ancestor) = (Twist::default(), link);
        while ancestor != GROUND {
            twist_rate = twist_rate.plus(self.joint_twist(ancestor, acceleration), 1.0);
            ancestor = self.link_data[ancestor].parent;
        }
        let (acceleration, angular_acceleration) = self.link_data[link].accelerations(twist_rate);
        Motion {
            state: self.links[link],
            acceleration,
            angular_acceleration,
        }
    }

    fn energy(&self, _: &[f64]) -> [f64; 2] {
        self.link_data.iter().zip(&self.links).fold(
            [0.0; 2],
            |[kinetic, potential], (data, link)| {
                let spin = link.rotation.transposed() * link.angular_velocity;
                let twice = data.mass * link.velocity.dot(link.velocity)
                    + spin.dot(data.drawn_inertia * spin);
                [
                    kinetic + 0.5 * twice,
                    potential - data.mass * self.gravity.dot(link.centre),
                ]
            },
        )
    }

    fn blocks(&self, links: [usize; 2]) -> [Vec<usize>; 2] {
        let paths = paths(links, |link| {
            (self.link_data[link].parent, self.link_data[link].depth)
        });
        paths.map(|path| {
            path.into_iter()
                .flat_map(|link| self.link_data[link].blocks.clone())
                .collect()
        })
    }

    fn fill(&self, gradients: &[[Wrench; 2]], jacobian: &mut JacobianBlock) {
        let coordinates = jacobian.coordinates.split_at(jacobian.split);
        let columns = jacobian.columns.split_at_mut(jacobian.split);
        for (side, (coordinates, columns)) in
            [(coordinates.0, columns.0), (coordinates.1, columns.1)]
                .into_iter()
                .enumerate()
        {
            let arm = self.link_data[jacobian.links[side]].arm;
            let axes = coordinates
                .iter()
                .map(|&coordinate| &self.axes[coordinate as usize]);
            if let [only] = gradients {
                let wrench = only[side].shifted(arm);
                axes.zip(columns)
                    .for_each(|(axis, column)| *column = Vec3([axis.power(wrench), 0.0, 0.0]));
            } else {
                let lane = |k: usize| {
                    gradients
                        .get(k)
                        .map_or(Wrench::default(), |gradient| gradient[side].shifted(arm))
                };
                let (a, b, c) = (lane(0), lane(1), lane(2));
                axes.zip(columns).for_each(|(axis, column)| {
                    *column = Vec3([axis.power(a), axis.power(b), axis.power(c)])
                });
            }
        }
    }

    fn bias(&self, links: [usize; 2], gradient: &[Wrench; 2]) -> f64 {
        let side = |side: usize| {
            let data = &self.link_data[links[side]];
            gradient[side].force.dot(data.centre_bias)
                + gradient[side].torque.dot(data.bias.angular)
        };
        side(0) + side(1)
    }

    fn force_residual(
        &mut self,
        acceleration: &[f64],
        loads: &[(usize, Wrench)],
        force: &mut [f64],
    ) {
        self.isa.run(
            #[inline(always)]
            |_| {
                for &Mobilizer { link, parent, .. } in &self.mobilizers {
                    let twist_rate = self.link_data[parent]
                        .twist_rate
                        .plus(self.joint_twist(link, acceleration), 1.0);
                    let data = &mut self.link_data[link];
                    let ((linear, angular), spin) =
                        (data.accelerations(twist_rate), data.twist.angular);
                    let torque = -(data.inertia * angular + spin.cross(data.inertia * spin));
                    data.wrench = Wrench {
                        force: (self.gravity - linear) * data.mass,
                        torque,
                    }
                    .shifted(data.arm);
                    data.twist_rate = twist_rate;
                }
                for &(link, wrench) in loads {
                    let data = &mut self.link_data[link];
                    data.wrench += wrench.shifted(data.arm);
                }
                self.link_data[GROUND].wrench = Wrench::default();
                for &Mobilizer { link, parent, .. } in self.mobilizers.iter().rev() {
                    let (wrench, range) = (
                        self.link_data[link].wrench,
                        self.link_data[link].coordinates.clone(),
                    );
                    for (force, axis) in force[range.clone()].iter_mut().zip(&self.axes[range]) {
                        *force = axis.power(wrench);
                    }
                    self.link_data[parent].wrench += wrench;
                }
            },
        );
    }

    fn add_torque(&self, mut link: usize, torque: Vec3, force: &mut [f64]) {
        while link != GROUND {
            for coordinate in self.link_data[link].coordinates.clone() {
                force[coordinate] += self.axes[coordinate].angular.dot(torque);
            }
            link = self.link_data[link].parent;
        }
    }

    fn set_mass(&mut self, values: &mut [f64]) {
        self.isa.run(
            #[inline(always)]
            |_| {
                values.fill(0.0);
                for LinkData {
                    composite,
                    mass,
                    arm,
                    inertia,
                    ..
                } in &mut self.link_data
                {
                    let inertia = *inertia + Mat3::point_inertia(*arm) * *mass;
                    *composite = CompositeInertia {
                        mass: *mass,
                        moment: *arm * *mass,
                        inertia,
                    };
                }
                for &Mobilizer { link, parent, .. } in self.mobilizers.iter().rev() {
                    let composite = self.link_data[link].composite;
                    for row in self.link_data[link].coordinates.clone() {
                        let momentum = composite.momentum(self.axes[row]);
                        for &(column, index) in &self.mass_entries[row] {
                            values[index as usize] = self.axes[column as usize].power(momentum);
                        }
                    }
                    let sum = &mut self.link_data[parent].composite;
                    sum.mass += composite.mass;
                    sum.moment += composite.moment;
                    sum.inertia = sum.inertia + composite.inertia;
                }
            },
        );
    }

    fn link_of(&self, coordinate: usize) -> usize {
        self.link_data
            .iter()
            .position(|data| data.coordinates.contains(&coordinate))
            .unwrap_or(GROUND)
    }

    fn internal(&self) -> Option<&dyn InternalConstraints> {
        None
    }

    fn constrain(&mut self, _: &[f64], _: &mut [f64], _: &mut [f64]) {
        if std::mem::replace(&mut self.has_inertias, true) {
            return;
        }
        self.isa.run(
            #[inline(always)]
            |_| {
                for (data, link) in self.link_data.iter_mut().zip(&self.links).skip(1) {
                    data.inertia = data.drawn_inertia.rotated(link.rotation);
                }
            },
        );
    }
}
