//! A mechanism's topology, which every formulation uses: the bodies that move as one link, the
//! rotations that matter, and a spanning tree.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    description::{Description, GROUND},
    forces::Attachment,
    gear::GearEquation,
    joint::{Equation, Geometry, JointConstraint, JointKind},
    rigid::BodyState,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A length or an inertia below this fraction of its link's counts as zero.
const NEGLIGIBLE: f64 = 1e-9;

/// The error that some arithmetic leaves in a position, as a fraction of it.
pub(super) const ROUND_OFF: f64 = 8.0 * f64::EPSILON;

/// Which of a link's rotations have inertia or move something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LinkShape {
    /// None.
    Particle,
    /// All but the spin about this axis.
    Rod(Vec3),
    /// All.
    Rigid,
}

/// Bodies that are fixed to each other.
#[derive(Clone, Debug)]
pub(super) struct Link {
    /// The first of its bodies, which gives it its name.
    pub body: usize,
    pub mass: f64,
    pub centre: Vec3,
    pub inertia: Mat3,
    pub shape: LinkShape,
    /// Roughly its diameter.
    pub size: f64,
    /// Its joints, as indices of connections.
    pub connections: Vec<usize>,
}

/// A joint between two links.
#[derive(Clone, Copy, Debug)]
pub(super) struct Connection {
    pub joint: usize,
    pub links: [usize; 2],
    pub geometry: Geometry,
    pub driven: bool,
}

/// A link's place in the spanning tree.
#[derive(Clone, Copy, Debug)]
pub(super) struct TreeEdge {
    pub link: usize,
    pub parent: usize,
    /// The connection to the parent. With none, the link floats freely.
    pub connection: Option<usize>,
}

pub(super) struct Topology {
    pub planar: bool,
    pub gravity: Vec3,
    /// The ground, and then the moving links.
    pub links: Vec<Link>,
    /// Each body's link.
    pub link_of: Vec<usize>,
    pub connections: Vec<Connection>,
    pub gears: Vec<GearEquation>,
    /// Each moving link, after its parent.
    pub tree: Vec<TreeEdge>,
    /// The size of a typical link, which scales angles and tolerances.
    pub size: f64,
}

/// Union-find. A set's representative is its lowest index.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn of(bodies: usize, pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut sets = Self((0..bodies).collect());
        for [a, b] in pairs {
            let (a, b) = (sets.find(a), sets.find(b));
            sets.0[a.max(b)] = a.min(b);
        }
        sets
    }

    fn find(&mut self, mut body: usize) -> usize {
        while self.0[body] != body {
            self.0[body] = self.0[self.0[body]];
            body = self.0[body];
        }
        body
    }
}

impl Topology {
    /// Merges the bodies that are fixed to each other.
    pub fn welded(description: &Description) -> Result<Self> {
        check_joined(description)?;
        let topology = Self::new(description, true);
        let is_internal = |c: &&Connection| c.links[0] == c.links[1];
        if let Some(connection) = topology.connections.iter().find(is_internal) {
            let joint = &description.joints[connection.joint];
            let message = format!("the joint `{}` cannot move", joint.name);
            return Err(Error::at(&joint.place, message)
                .with_help("its two bodies are already fixed to each other"));
        }
        if topology.tree.is_empty() {
            return Err(Error::at(
                &description.place,
                "the model has no moving body",
            ));
        }
        Ok(topology)
    }

    /// Without `weld`, each body is a link, and fixed joints stay.
    pub fn new(description: &Description, weld: bool) -> Self {
        let is_weld = |kind| weld && kind == JointKind::Fixed;
        let welds = description
            .joints
            .iter()
            .filter(|joint| is_weld(joint.geometry.kind));
        let mut sets = DisjointSets::of(description.bodies.len(), welds.map(|joint| joint.bodies));
        let (mut links, mut link_of) = (Vec::<Link>::new(), Vec::new());
        for (index, body) in description.bodies.iter().enumerate() {
            let first = sets.find(index);
            if first == index {
                link_of.push(links.len());
                links.push(Link::new(index, body.mass, body.centre, body.inertia));
            } else {
                link_of.push(link_of[first]);
                links[link_of[first]].merge(body.mass, body.centre, body.inertia);
            }
        }
        links[GROUND].centre = Vec3::ZERO;
        let mut connections = Vec::new();
        for (index, joint) in description.joints.iter().enumerate() {
            if !is_weld(joint.geometry.kind) {
                let ends = joint.bodies.map(|body| link_of[body]);
                ends.iter()
                    .for_each(|&link| links[link].connections.push(connections.len()));
                let (geometry, driven) = (joint.geometry, joint.drive.is_some());
                connections.push(Connection {
                    joint: index,
                    links: ends,
                    geometry,
                    driven,
                });
            }
        }
        let (planar, gravity) = (description.planar, description.gravity);
        let mut topology = Self {
            planar,
            gravity,
            links,
            link_of,
            connections,
            gears: Vec::new(),
            tree: Vec::new(),
            size: 1.0,
        };
        topology.find_shapes(description);
        topology.build_tree();
        let equation =
            |gear| GearEquation::new(gear, description, &topology.link_of, topology.size);
        topology.gears = description.gears.iter().filter_map(equation).collect();
        topology
    }

    fn find_shapes(&mut self, description: &Description) {
        let mut arms = vec![Vec::new(); self.links.len()];
        let mut needs_orientation = vec![false; self.links.len()];
        for connection in self
            .connections
            .iter()
            .filter(|c| c.geometry.kind != JointKind::Free)
        {
            let geometry = &connection.geometry;
            let is_driven_hinge = connection.driven && geometry.kind == JointKind::Revolute;
            for (side, link) in connection.links.into_iter().enumerate() {
                arms[link].push(geometry.points[side] - self.links[link].centre);
                needs_orientation[link] |=
                    is_driven_hinge || !geometry.ignores_orientation(side, self.planar);
            }
        }
        for joint in description.gears.iter().flat_map(|gear| gear.joints) {
            for body in description.joints[joint].bodies {
                needs_orientation[self.link_of[body]] = true;
            }
        }
        for body in description.alignments.iter().flat_map(|it| it.bodies) {
            needs_orientation[self.link_of[body]] = true;
        }
        for element in &description.elements {
            for (body, attachment) in element.attachments() {
                let link = self.link_of[body];
                match attachment {
                    Attachment::Point(point) => arms[link].push(point - self.links[link].centre),
                    Attachment::Body => needs_orientation[link] = true,
                }
            }
        }
        for ((link, arms), is_needed) in self
            .links
            .iter_mut()
            .zip(arms)
            .zip(needs_orientation)
            .skip(1)
        {
            link.find_shape(&arms, is_needed, self.planar);
        }
        let mut sizes: Vec<f64> = self.links[1..].iter().map(|link| link.size).collect();
        sizes.extend(
            self.connections
                .iter()
                .filter_map(|c| match c.geometry.kind {
                    JointKind::Distance(length) => Some(length),
                    _ => None,
                }),
        );
        sizes.retain(|&size| size > NEGLIGIBLE);
        self.size = median(sizes).unwrap_or(1.0);
        for link in self.links.iter_mut().filter(|link| link.size <= NEGLIGIBLE) {
            link.size = self.size;
        }
    }

    /// Takes the joints with the fewest degrees of freedom first, so that the tree has few
    /// coordinates, and then those nearest the ground, so that it is shallow.
    fn build_tree(&mut self) {
        let mut depths = vec![None; self.links.len()];
        let mut frontier = BinaryHeap::from([Reverse((0, 0, None, GROUND, GROUND))]);
        let mut unreached = 1..self.links.len();
        loop {
            let next = frontier.pop().map(|Reverse(next)| next).or_else(|| {
                let link = unreached.find(|&link| depths[link].is_none())?;
                Some((0, 1, None, link, GROUND))
            });
            let Some((_, depth, connection, link, parent)) = next else {
                return;
            };
            if depths[link].is_some() {
                continue;
            }
            depths[link] = Some(depth);
            if link != GROUND {
                self.tree.push(TreeEdge {
                    link,
                    parent,
                    connection,
                });
            }
            for &index in &self.links[link].connections {
                let Connection {
                    links: [a, b],
                    geometry,
                    ..
                } = self.connections[index];
                if !geometry.kind.holds_coordinate() {
                    let dofs = geometry.dofs(self.planar);
                    frontier.push(Reverse((dofs, depth + 1, Some(index), a + b - link, link)));
                }
            }
        }
    }

    /// The round-off in a position, which grows with the distance from the origin.
    pub fn round_off(&self) -> f64 {
        let farthest = self
            .links
            .iter()
            .map(|link| link.centre.norm())
            .fold(0.0, f64::max);
        ROUND_OFF * farthest
    }

    /// For each link, the lowest index in its island: the links that joints or forces connect other
    /// than through the ground.
    pub fn islands(&self, description: &Description) -> Vec<usize> {
        let elements = description
            .elements
            .iter()
            .flat_map(|element| element.pairs())
            .map(|bodies| bodies.map(|body| self.link_of[body]));
        let joints = self.connections.iter().map(|connection| connection.links);
        let pairs = joints
            .chain(elements)
            .chain(self.gears.iter().flat_map(GearEquation::pairs));
        let mut sets = DisjointSets::of(
            self.links.len(),
            pairs.filter(|pair| !pair.contains(&GROUND)),
        );
        (0..self.links.len()).map(|link| sets.find(link)).collect()
    }

    /// Every link as drawn.
    pub fn drawn(&self) -> Vec<BodyState> {
        self.links
            .iter()
            .map(|link| BodyState::drawn(link.centre))
            .collect()
    }

    /// The equations of one joint. A driven distance or plane has only its drive.
    pub fn constraints_of(&self, connection: &Connection) -> Vec<JointConstraint> {
        let Connection {
            joint,
            links,
            geometry,
            driven,
        } = *connection;
        let mut equations = geometry.equations(self.planar);
        equations.retain(|equation| !(driven && matches!(equation, Equation::Equals(..))));
        equations
            .into_iter()
            .map(|equation| JointConstraint {
                joint,
                links,
                equation,
            })
            .collect()
    }

    /// The equations of every joint, without the drives.
    pub fn constraints(&self) -> Vec<JointConstraint> {
        self.connections
            .iter()
            .flat_map(|connection| self.constraints_of(connection))
            .collect()
    }

    /// The equations of every joint, and then one for each drive, whose value means nothing.
    pub fn driven_constraints(&self) -> Vec<JointConstraint> {
        let drives = self
            .connections
            .iter()
            .filter(|connection| connection.driven)
            .filter_map(|connection| {
                let equation = Equation::Equals(connection.geometry.coordinate(0)?.measure, 0.0);
                Some(JointConstraint {
                    joint: connection.joint,
                    links: connection.links,
                    equation,
                })
            });
        self.constraints().into_iter().chain(drives).collect()
    }

    /// The penalty weight `w` in `M + w JᵀJ`, in kg. It must far exceed the mass that any joint
    /// carries, but not swamp the lightest link in round-off.
    pub fn constraint_weight(&self) -> f64 {
        let masses: Vec<f64> = self.links[1..].iter().map(|link| link.mass).collect();
        let total: f64 = masses.iter().sum();
        (1e4 * total).max(1e6 * median(masses).unwrap_or(0.0))
    }
}

impl Link {
    fn new(body: usize, mass: f64, centre: Vec3, inertia: Mat3) -> Self {
        Self {
            body,
            mass,
            centre,
            inertia,
            shape: LinkShape::Rigid,
            size: 0.0,
            connections: Vec::new(),
        }
    }

    fn merge(&mut self, mass: f64, centre: Vec3, inertia: Mat3) {
        let (total, offset) = (self.mass + mass, centre - self.centre);
        let fraction = if total > 0.0 { mass / total } else { 0.0 };
        self.inertia =
            self.inertia + inertia + Mat3::point_inertia(offset) * (self.mass * fraction);
        self.centre += offset * fraction;
        self.mass = total;
    }

    fn find_shape(&mut self, arms: &[Vec3], needs_orientation: bool, planar: bool) {
        let longest = arms
            .iter()
            .fold(Vec3::ZERO, |a, &b| if b.norm() > a.norm() { b } else { a });
        let moment = if planar {
            self.inertia.0[2].0[2]
        } else {
            self.inertia.trace() / 2.0
        };
        let gyration = if self.mass > 0.0 {
            (moment / self.mass).sqrt()
        } else {
            0.0
        };
        self.size = 2.0 * longest.norm().max(gyration);
        if !needs_orientation && self.size <= NEGLIGIBLE {
            self.shape = LinkShape::Particle;
        } else if !needs_orientation && !planar && moment > 0.0 {
            let (min_moment, axis) = self.inertia.principal()[0];
            let tolerance = NEGLIGIBLE * self.size + ROUND_OFF * self.centre.norm();
            let on_axis = |arm: &Vec3| arm.across(axis).norm() <= tolerance;
            if min_moment <= NEGLIGIBLE * moment && arms.iter().all(on_axis) {
                self.shape = LinkShape::Rod(axis);
            }
        }
    }

    /// The axes, as drawn, about which the link's rotation has no inertia and moves nothing.
    pub fn idle_axes(&self, planar: bool) -> Vec<Vec3> {
        match self.shape {
            LinkShape::Particle if planar => vec![Vec3::Z],
            LinkShape::Particle => Vec3::AXES.to_vec(),
            LinkShape::Rod(axis) => vec![axis],
            LinkShape::Rigid => Vec::new(),
        }
    }

    /// The inertia with some added about each idle axis. No torque acts about those, so the link
    /// never turns about them and the motion is the same.
    pub fn regular_inertia(&self, planar: bool) -> Mat3 {
        let moment = self.mass * self.size * self.size / 12.0;
        let add = |sum, axis| sum + Mat3::outer(axis, axis) * moment;
        self.idle_axes(planar).into_iter().fold(self.inertia, add)
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

fn check_joined(description: &Description) -> Result<()> {
    let joints = description.joints.iter().map(|joint| joint.bodies);
    let elements = description
        .elements
        .iter()
        .filter(|element| element.force.connects_bodies());
    let pairs = joints.chain(elements.map(|element| element.bodies));
    let mut sets = DisjointSets::of(description.bodies.len(), pairs);
    let Some(loose) = (0..description.bodies.len()).find(|&body| sets.find(body) != GROUND) else {
        return Ok(());
    };
    let alone = (loose + 1..description.bodies.len()).all(|body| sets.find(body) != loose);
    let body = &description.bodies[loose];
    let cause = if alone {
        "nothing"
    } else {
        "nothing that reaches the ground"
    };
    Err(Error::at(
        &body.place,
        format!("the body `{}` is joined to {cause}", body.name),
    )
    .with_help("if it is meant to fly, give it a joint of type \"free\" to `ground`"))
}
