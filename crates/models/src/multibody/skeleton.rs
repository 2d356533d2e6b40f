//! What every formulation needs to know of a description: which bodies move as one link, which
//! rotations matter, and a spanning tree.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    description::{Description, GROUND},
    forces::Hold,
    gear::GearEquation,
    joint::{Condition, Equation, Geometry, JointKind},
    rigid::BodyState,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A length or an inertia below this share of its link's counts as zero.
const NEGLIGIBLE: f64 = 1e-9;

/// The error that some arithmetic leaves in a position, as a share of it.
pub(super) const ROUND_OFF: f64 = 8.0 * f64::EPSILON;

/// Which of a link's rotations have inertia or move something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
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
    /// The first of its bodies, whose name it goes by.
    pub body: usize,
    pub mass: f64,
    pub centre: Vec3,
    pub inertia: Mat3,
    pub shape: Shape,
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
pub(super) struct Branch {
    pub link: usize,
    pub parent: usize,
    /// The connection to the parent. With none, the link is free of the ground.
    pub connection: Option<usize>,
}

pub(super) struct Skeleton {
    pub planar: bool,
    pub gravity: Vec3,
    /// The ground, and then the moving links.
    pub links: Vec<Link>,
    /// Each body's link.
    pub link_of: Vec<usize>,
    pub connections: Vec<Connection>,
    pub gears: Vec<GearEquation>,
    /// Each moving link, after its parent.
    pub tree: Vec<Branch>,
    /// The size of a typical link, which scales angles and tolerances.
    pub size: f64,
}

/// Sets of bodies, each known by its first.
struct Sets(Vec<usize>);

impl Sets {
    fn of(bodies: usize, pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut sets = Self((0..bodies).collect());
        for [a, b] in pairs {
            let (a, b) = (sets.first(a), sets.first(b));
            sets.0[a.max(b)] = a.min(b);
        }
        sets
    }

    fn first(&mut self, mut body: usize) -> usize {
        while self.0[body] != body {
            self.0[body] = self.0[self.0[body]];
            body = self.0[body];
        }
        body
    }
}

impl Skeleton {
    /// Merges the bodies that are fixed to each other.
    pub fn welded(description: &Description) -> Result<Self> {
        check_joined(description)?;
        let skeleton = Self::new(description, true);
        let is_internal = |c: &&Connection| c.links[0] == c.links[1];
        if let Some(connection) = skeleton.connections.iter().find(is_internal) {
            let joint = &description.joints[connection.joint];
            let message = format!("the joint `{}` cannot move", joint.name);
            return Err(Error::at(&joint.place, message)
                .with_help("its two bodies are already fixed to each other"));
        }
        if skeleton.tree.is_empty() {
            return Err(Error::at(
                &description.place,
                "the model has no moving body",
            ));
        }
        Ok(skeleton)
    }

    /// Without `weld`, each body is a link, and fixed joints stay.
    pub fn new(description: &Description, weld: bool) -> Self {
        let is_weld = |kind| weld && kind == JointKind::Fixed;
        let welds = description
            .joints
            .iter()
            .filter(|joint| is_weld(joint.geometry.kind));
        let mut sets = Sets::of(description.bodies.len(), welds.map(|joint| joint.bodies));
        let (mut links, mut link_of) = (Vec::<Link>::new(), Vec::new());
        for (index, body) in description.bodies.iter().enumerate() {
            let first = sets.first(index);
            if first == index {
                link_of.push(links.len());
                links.push(Link::new(index, body.mass, body.centre, body.inertia));
            } else {
                link_of.push(link_of[first]);
                links[link_of[first]].absorb(body.mass, body.centre, body.inertia);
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
        let mut skeleton = Self {
            planar,
            gravity,
            links,
            link_of,
            connections,
            gears: Vec::new(),
            tree: Vec::new(),
            size: 1.0,
        };
        skeleton.find_shapes(description);
        skeleton.grow_tree();
        let equation = |gear| GearEquation::new(gear, description, &skeleton);
        skeleton.gears = description.gears.iter().filter_map(equation).collect();
        skeleton
    }

    fn find_shapes(&mut self, description: &Description) {
        let mut arms = vec![Vec::new(); self.links.len()];
        let mut held_whole = vec![false; self.links.len()];
        for connection in self
            .connections
            .iter()
            .filter(|c| c.geometry.kind != JointKind::Free)
        {
            let geometry = &connection.geometry;
            let turned = connection.driven && geometry.kind == JointKind::Revolute;
            for (link, point) in connection.links.into_iter().zip(geometry.points) {
                arms[link].push(point - self.links[link].centre);
                held_whole[link] |= turned || !geometry.ignores_orientation(self.planar);
            }
        }
        for joint in description.gears.iter().flat_map(|gear| gear.joints) {
            for body in description.joints[joint].bodies {
                held_whole[self.link_of[body]] = true;
            }
        }
        for element in &description.elements {
            for (body, hold) in element.bodies.into_iter().zip(element.force.holds()) {
                let link = self.link_of[body];
                match hold {
                    Hold::Point(point) => arms[link].push(point - self.links[link].centre),
                    Hold::Whole => held_whole[link] = true,
                }
            }
        }
        for ((link, arms), whole) in self.links.iter_mut().zip(arms).zip(held_whole).skip(1) {
            link.find_shape(&arms, whole, self.planar);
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

    /// Takes the joints with the fewest freedoms first, so that the tree has few coordinates, and
    /// then those nearest the ground, so that it is shallow.
    fn grow_tree(&mut self) {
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
                self.tree.push(Branch {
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
                if !matches!(geometry.kind, JointKind::Distance(_)) {
                    let freedoms = geometry.freedoms(self.planar);
                    frontier.push(Reverse((
                        freedoms,
                        depth + 1,
                        Some(index),
                        a + b - link,
                        link,
                    )));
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

    /// For each link, the first that joints or forces connect it to, other than through the ground.
    pub fn groups(&self, description: &Description) -> Vec<usize> {
        let elements = description
            .elements
            .iter()
            .map(|element| element.bodies.map(|body| self.link_of[body]));
        let joints = self.connections.iter().map(|connection| connection.links);
        let pairs = joints
            .chain(elements)
            .chain(self.gears.iter().flat_map(GearEquation::pairs));
        let mut sets = Sets::of(
            self.links.len(),
            pairs.filter(|pair| !pair.contains(&GROUND)),
        );
        (0..self.links.len()).map(|link| sets.first(link)).collect()
    }

    /// Every link as drawn.
    pub fn drawn(&self) -> Vec<BodyState> {
        self.links
            .iter()
            .map(|link| BodyState::drawn(link.centre))
            .collect()
    }

    /// The equations of one joint. A driven distance has only its drive.
    pub fn conditions_of(&self, connection: &Connection) -> Vec<Condition> {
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
            .map(|equation| Condition {
                joint,
                links,
                equation,
            })
            .collect()
    }

    /// The equations of every joint, without the drives.
    pub fn conditions(&self) -> Vec<Condition> {
        self.connections
            .iter()
            .flat_map(|connection| self.conditions_of(connection))
            .collect()
    }

    /// The equations of every joint, and then one for each drive, whose value means nothing.
    pub fn driven_conditions(&self) -> Vec<Condition> {
        let drives = self
            .connections
            .iter()
            .filter(|connection| connection.driven)
            .filter_map(|connection| {
                let equation = Equation::Equals(connection.geometry.coordinate(0)?.measure, 0.0);
                Some(Condition {
                    joint: connection.joint,
                    links: connection.links,
                    equation,
                })
            });
        self.conditions().into_iter().chain(drives).collect()
    }

    /// The weight of the constraints in `M + w JᵀJ`, in kg. It must far outweigh all that a joint
    /// can carry, yet leave the lightest link some digits.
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
            shape: Shape::Rigid,
            size: 0.0,
            connections: Vec::new(),
        }
    }

    fn absorb(&mut self, mass: f64, centre: Vec3, inertia: Mat3) {
        let (total, offset) = (self.mass + mass, centre - self.centre);
        let share = if total > 0.0 { mass / total } else { 0.0 };
        self.inertia = self.inertia + inertia + Mat3::point_inertia(offset) * (self.mass * share);
        self.centre += offset * share;
        self.mass = total;
    }

    fn find_shape(&mut self, arms: &[Vec3], held_whole: bool, planar: bool) {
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
        if !held_whole && self.size <= NEGLIGIBLE {
            self.shape = Shape::Particle;
        } else if !held_whole && !planar && moment > 0.0 {
            let (least, axis) = self.inertia.principal()[0];
            let tolerance = NEGLIGIBLE * self.size + ROUND_OFF * self.centre.norm();
            let on_axis = |arm: &Vec3| arm.across(axis).norm() <= tolerance;
            if least <= NEGLIGIBLE * moment && arms.iter().all(on_axis) {
                self.shape = Shape::Rod(axis);
            }
        }
    }

    /// The axes, as drawn, about which the link's rotation means nothing.
    pub fn idle_axes(&self, planar: bool) -> Vec<Vec3> {
        match self.shape {
            Shape::Particle if planar => vec![Vec3::Z],
            Shape::Particle => Vec3::AXES.to_vec(),
            Shape::Rod(axis) => vec![axis],
            Shape::Rigid => Vec::new(),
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
        .filter(|element| element.force.joins());
    let pairs = joints.chain(elements.map(|element| element.bodies));
    let mut sets = Sets::of(description.bodies.len(), pairs);
    let Some(loose) = (0..description.bodies.len()).find(|&body| sets.first(body) != GROUND) else {
        return Ok(());
    };
    let alone = (loose + 1..description.bodies.len()).all(|body| sets.first(body) != loose);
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
