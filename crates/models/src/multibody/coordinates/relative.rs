//! Relative coordinates on a spanning tree. The joints that are left out of it are cut, and close
//! their loops as constraints.
//!
//! Twists, wrenches and inertias are all taken about one point for each tree that stands on the
//! ground, so that the recursions along it are plain sums. That point follows its first joint, which
//! keeps the digits of a car that has driven far.

use std::ops::Range;

use super::{
    Coordinates, Coupling, Internal, Layout,
    hinge::{Hinge, Twist},
};
use crate::multibody::{
    description::GROUND,
    rigid::{BodyState, Motion, Wrench},
    skeleton::Skeleton,
};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::{Isa, Pattern, SymmetricMatrix},
};

/// The inertia of some links about the reference point.
#[derive(Clone, Copy, Debug, Default)]
struct Composite {
    mass: f64,
    moment: Vec3,
    inertia: Mat3,
}

impl Composite {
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
struct Member {
    mass: f64,
    drawn_inertia: Mat3,
    hinge: usize,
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
    driven: Twist,
    wrench: Wrench,
    composite: Composite,
}

struct Relative {
    isa: Isa,
    q: Vec<f64>,
    /// The positions that every link's pose is of, or empty. Often only the velocities change.
    posed: Vec<f64>,
    /// Whether the members' inertias are of those poses.
    has_inertias: bool,
    gravity: Vec3,
    /// Each after its parent's.
    hinges: Vec<Hinge>,
    members: Vec<Member>,
    links: Vec<BodyState>,
    /// The twist that a unit rate of each coordinate gives.
    axes: Vec<Twist>,
    /// For each coordinate, those that share inertia with it, and the entry's place in the matrix.
    mass_entries: Vec<Box<[(u32, u32)]>>,
    /// Room for the hinges between a link and the ground.
    path: Vec<usize>,
}

/// The links between each of `pair` and their nearest common ancestor.
fn paths(pair: [usize; 2], place: impl Fn(usize) -> (usize, usize)) -> [Vec<usize>; 2] {
    let (mut paths, mut ends) = ([Vec::new(), Vec::new()], pair);
    while ends[0] != ends[1] {
        let side = usize::from(place(ends[1]).1 > place(ends[0]).1);
        paths[side].push(ends[side]);
        ends[side] = place(ends[side]).0;
    }
    paths
}

/// The connections that the tree leaves out.
fn cuts(skeleton: &Skeleton) -> impl Iterator<Item = usize> {
    let mut in_tree = vec![false; skeleton.connections.len()];
    skeleton
        .tree
        .iter()
        .filter_map(|branch| branch.connection)
        .for_each(|index| in_tree[index] = true);
    (0..in_tree.len()).filter(move |&index| !in_tree[index])
}

/// Roughly how many pairs of joints the matrix couples. It grows with the tree's depth and with
/// the square of each loop's length.
pub(in crate::multibody) fn couplings(skeleton: &Skeleton) -> f64 {
    let mut places = vec![(GROUND, 0); skeleton.links.len()];
    for branch in &skeleton.tree {
        places[branch.link] = (branch.parent, places[branch.parent].1 + 1);
    }
    let loops = cuts(skeleton).map(|index| {
        let [a, b] = paths(skeleton.connections[index].links, |link| places[link]);
        ((a.len() + b.len()) as f64).powi(2) / 2.0
    });
    loops.sum::<f64>() + places.iter().map(|place| place.1 as f64).sum::<f64>()
}

/// Relative coordinates for `skeleton`, with room for forces and drives between `pairs` of links.
pub(in crate::multibody) fn relative(skeleton: &Skeleton, pairs: &[[usize; 2]]) -> Layout {
    let mut pattern = Pattern::new();
    let mut members = vec![Member::default(); skeleton.links.len()];
    let (mut hinges, mut positions) = (Vec::new(), 0);
    for branch in &skeleton.tree {
        let (first_block, first) = (pattern.blocks(), pattern.dimension());
        let hinge = Hinge::new(skeleton, branch, positions, first);
        for start in (0..hinge.freedoms()).step_by(3) {
            pattern.add_block((hinge.freedoms() - start).min(3));
        }
        let link = &skeleton.links[branch.link];
        members[branch.link] = Member {
            mass: link.mass,
            drawn_inertia: link.regular_inertia(skeleton.planar),
            hinge: hinges.len(),
            parent: branch.parent,
            depth: members[branch.parent].depth + 1,
            blocks: first_block..pattern.blocks(),
            coordinates: first..pattern.dimension(),
            ..Member::default()
        };
        positions += hinge.positions();
        hinges.push(hinge);
    }
    let mut tree = Relative {
        isa: Isa::detect(),
        q: vec![0.0; positions],
        posed: Vec::with_capacity(positions),
        has_inertias: false,
        gravity: skeleton.gravity,
        hinges,
        members,
        links: skeleton.drawn(),
        axes: vec![Twist::default(); pattern.dimension()],
        mass_entries: Vec::new(),
        path: Vec::with_capacity(skeleton.tree.len()),
    };
    let cut = cuts(skeleton).flat_map(|index| skeleton.conditions_of(&skeleton.connections[index]));
    let conditions: Vec<_> = cut.collect();
    for pair in conditions
        .iter()
        .map(|condition| &condition.links)
        .chain(pairs)
    {
        pattern.connect_all(&tree.blocks(*pair).concat());
    }
    let matrix = tree.place_masses(pattern);
    Layout {
        coordinates: Box::new(tree),
        conditions,
        matrix,
    }
}

impl Relative {
    /// Couples each joint to those between it and the ground, and notes where the masses go.
    fn place_masses(&mut self, mut pattern: Pattern) -> SymmetricMatrix {
        let mut carriers = Vec::new();
        for hinge in &self.hinges {
            let [_, path] = self.blocks([GROUND, hinge.link]);
            for block in self.members[hinge.link].blocks.clone() {
                let before: Vec<usize> = path
                    .iter()
                    .copied()
                    .filter(|&other| other <= block)
                    .collect();
                before
                    .iter()
                    .rev()
                    .for_each(|&other| pattern.connect(block, other));
                carriers.push(before);
            }
        }
        let matrix = SymmetricMatrix::new(&pattern);
        for (block, before) in carriers.iter().enumerate() {
            for row in pattern.coordinates(block) {
                let columns = before.iter().flat_map(|&other| pattern.coordinates(other));
                let entries = columns
                    .filter_map(|column| Some((column as u32, matrix.index(row, column)? as u32)));
                self.mass_entries.push(entries.collect());
            }
        }
        matrix
    }

    /// Finds the pose of a hinge's link from its parent's, and the hinge's axes.
    #[inline(always)]
    fn pose(&mut self, hinge: usize) {
        let hinge = &self.hinges[hinge];
        let parent = &self.links[hinge.parent];
        let pivot = hinge.pivot(parent, &self.q);
        let reference = match hinge.parent {
            GROUND => pivot,
            parent => self.members[parent].reference,
        };
        let offset = pivot - reference;
        let rotation = hinge.turn(parent.rotation, offset, &self.q, &mut self.axes);
        let (link, reach) = (&mut self.links[hinge.link], rotation * hinge.to_centre);
        let member = &mut self.members[hinge.link];
        (member.reference, member.arm) = (reference, offset + reach);
        (link.centre, link.rotation) = (pivot + reach, rotation);
    }

    /// Finds the velocities of a hinge's link from its parent's, after its pose.
    #[inline(always)]
    fn carry(&mut self, hinge: usize, velocity: &[f64]) {
        let hinge = &self.hinges[hinge];
        let Member {
            mut twist,
            mut bias,
            ..
        } = self.members[hinge.parent];
        hinge.carry(velocity, &self.axes, [&mut twist, &mut bias]);
        let (link, member) = (&mut self.links[hinge.link], &mut self.members[hinge.link]);
        let speed = twist.at(member.arm);
        (link.velocity, link.angular_velocity) = (speed, twist.angular);
        member.centre_bias = bias.at(member.arm) + twist.angular.cross(speed);
        (member.twist, member.bias) = (twist, bias);
    }

    /// The twist that `rates` of a link's own joint add.
    #[inline(always)]
    fn joint_twist(&self, link: usize, rates: &[f64]) -> Twist {
        let range = self.members[link].coordinates.clone();
        let terms = self.axes[range.clone()].iter().zip(&rates[range]);
        terms.fold(Twist::default(), |sum, (axis, &rate)| sum.plus(*axis, rate))
    }
}

impl Member {
    /// The linear and the angular acceleration, where `q̈` gives the twist the rate `driven`.
    #[inline(always)]
    fn accelerations(&self, driven: Twist) -> (Vec3, Vec3) {
        (
            self.centre_bias + driven.at(self.arm),
            self.bias.angular + driven.angular,
        )
    }
}

impl Coordinates for Relative {
    fn positions(&mut self) -> &mut [f64] {
        &mut self.q
    }

    fn displace(&mut self, direction: &[f64], factor: f64) {
        self.hinges
            .iter()
            .for_each(|hinge| hinge.displace(&mut self.q, direction, factor));
    }

    fn reach(&self, direction: &[f64]) -> [f64; 2] {
        let mut reach = [0.0; 2];
        for (axis, x) in self.axes.iter().zip(direction) {
            let most = &mut reach[usize::from(axis.angular != Vec3::ZERO)];
            *most = x.abs().max(*most);
        }
        reach
    }

    fn place(&mut self, links: &[BodyState], velocity: &mut [f64]) {
        for hinge in &self.hinges {
            hinge.place(
                [&links[hinge.parent], &links[hinge.link]],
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
                if self.posed.is_empty() || !self.q.iter().zip(&self.posed).all(same) {
                    for hinge in 0..self.hinges.len() {
                        self.pose(hinge);
                    }
                    self.posed.clone_from(&self.q);
                    self.has_inertias = false;
                }
                for hinge in 0..self.hinges.len() {
                    self.carry(hinge, velocity);
                }
            },
        );
    }

    fn locate_link(&mut self, mut link: usize, velocity: &[f64]) {
        self.posed.clear();
        self.path.clear();
        while link != GROUND {
            self.path.push(self.members[link].hinge);
            link = self.members[link].parent;
        }
        while let Some(hinge) = self.path.pop() {
            self.pose(hinge);
            self.carry(hinge, velocity);
        }
    }

    fn links(&self) -> &[BodyState] {
        &self.links
    }

    fn motion(&self, link: usize, _: &[f64], acceleration: &[f64]) -> Motion {
        let (mut driven, mut carrier) = (Twist::default(), link);
        while carrier != GROUND {
            driven = driven.plus(self.joint_twist(carrier, acceleration), 1.0);
            carrier = self.members[carrier].parent;
        }
        let (acceleration, angular_acceleration) = self.members[link].accelerations(driven);
        Motion {
            state: self.links[link],
            acceleration,
            angular_acceleration,
        }
    }

    fn energy(&self, _: &[f64]) -> [f64; 2] {
        self.members.iter().zip(&self.links).fold(
            [0.0; 2],
            |[kinetic, potential], (member, link)| {
                let spin = link.rotation.transposed() * link.angular_velocity;
                let twice = member.mass * link.velocity.dot(link.velocity)
                    + spin.dot(member.drawn_inertia * spin);
                [
                    kinetic + 0.5 * twice,
                    potential - member.mass * self.gravity.dot(link.centre),
                ]
            },
        )
    }

    fn blocks(&self, links: [usize; 2]) -> [Vec<usize>; 2] {
        let paths = paths(links, |link| {
            (self.members[link].parent, self.members[link].depth)
        });
        paths.map(|path| {
            path.into_iter()
                .flat_map(|link| self.members[link].blocks.clone())
                .collect()
        })
    }

    fn fill(&self, gradients: &[[Wrench; 2]], coupling: &mut Coupling) {
        let coordinates = coupling.coordinates.split_at(coupling.split);
        let columns = coupling.columns.split_at_mut(coupling.split);
        for (side, (coordinates, columns)) in
            [(coordinates.0, columns.0), (coordinates.1, columns.1)]
                .into_iter()
                .enumerate()
        {
            let arm = self.members[coupling.links[side]].arm;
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
            let member = &self.members[links[side]];
            gradient[side].force.dot(member.centre_bias)
                + gradient[side].torque.dot(member.bias.angular)
        };
        side(0) + side(1)
    }

    fn unbalanced(&mut self, acceleration: &[f64], loads: &[(usize, Wrench)], force: &mut [f64]) {
        self.isa.run(
            #[inline(always)]
            |_| {
                for &Hinge { link, parent, .. } in &self.hinges {
                    let driven = self.members[parent]
                        .driven
                        .plus(self.joint_twist(link, acceleration), 1.0);
                    let member = &mut self.members[link];
                    let ((linear, angular), spin) =
                        (member.accelerations(driven), member.twist.angular);
                    let torque = -(member.inertia * angular + spin.cross(member.inertia * spin));
                    member.wrench = Wrench {
                        force: (self.gravity - linear) * member.mass,
                        torque,
                    }
                    .shifted(member.arm);
                    member.driven = driven;
                }
                for &(link, wrench) in loads {
                    let member = &mut self.members[link];
                    member.wrench += wrench.shifted(member.arm);
                }
                self.members[GROUND].wrench = Wrench::default();
                for &Hinge { link, parent, .. } in self.hinges.iter().rev() {
                    let (wrench, range) = (
                        self.members[link].wrench,
                        self.members[link].coordinates.clone(),
                    );
                    for (force, axis) in force[range.clone()].iter_mut().zip(&self.axes[range]) {
                        *force = axis.power(wrench);
                    }
                    self.members[parent].wrench += wrench;
                }
            },
        );
    }

    fn add_torque(&self, mut link: usize, torque: Vec3, force: &mut [f64]) {
        while link != GROUND {
            for coordinate in self.members[link].coordinates.clone() {
                force[coordinate] += self.axes[coordinate].angular.dot(torque);
            }
            link = self.members[link].parent;
        }
    }

    fn set_mass(&mut self, values: &mut [f64]) {
        self.isa.run(
            #[inline(always)]
            |_| {
                values.fill(0.0);
                for Member {
                    composite,
                    mass,
                    arm,
                    inertia,
                    ..
                } in &mut self.members
                {
                    let inertia = *inertia + Mat3::point_inertia(*arm) * *mass;
                    *composite = Composite {
                        mass: *mass,
                        moment: *arm * *mass,
                        inertia,
                    };
                }
                for &Hinge { link, parent, .. } in self.hinges.iter().rev() {
                    let composite = self.members[link].composite;
                    for row in self.members[link].coordinates.clone() {
                        let momentum = composite.momentum(self.axes[row]);
                        for &(column, index) in &self.mass_entries[row] {
                            values[index as usize] = self.axes[column as usize].power(momentum);
                        }
                    }
                    let sum = &mut self.members[parent].composite;
                    sum.mass += composite.mass;
                    sum.moment += composite.moment;
                    sum.inertia = sum.inertia + composite.inertia;
                }
            },
        );
    }

    fn link_of(&self, coordinate: usize) -> usize {
        self.members
            .iter()
            .position(|member| member.coordinates.contains(&coordinate))
            .unwrap_or(GROUND)
    }

    fn internal(&self) -> Option<&dyn Internal> {
        None
    }

    fn constrain(&mut self, _: &[f64], _: &mut [f64], _: &mut [f64]) {
        if std::mem::replace(&mut self.has_inertias, true) {
            return;
        }
        self.isa.run(
            #[inline(always)]
            |_| {
                for (member, link) in self.members.iter_mut().zip(&self.links).skip(1) {
                    member.inertia = member.drawn_inertia.rotated(link.rotation);
                }
            },
        );
    }
}
