//! The loads that the joints carry, from the bodies' motion.
//!
//! Most joints have no multiplier in a formulation: they are met by shared points, by relative
//! coordinates or by merging bodies. So the loads are found afterwards, as those that supply what
//! each body's acceleration needs. Where joints are redundant, they are the least that do.

use super::cartesian::{Cartesian, Row, visit_joint_rows, visit_rows};
use crate::multibody::description::{Description, GROUND};
use crate::multibody::joint::{Condition, Equation};
use crate::multibody::rigid::{BodyState, Wrench};
use crate::multibody::skeleton::Skeleton;
use crate::multibody::system::System;

/// Keeps the equations regular along the motions that the joints allow.
const SLACK: f64 = 1e-11;

/// What a joint does to its second body.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::multibody) struct Reaction {
    /// The force, and the torque about the joint's point.
    pub wrench: Wrench,
    /// The force or torque of its drive along its coordinate, or that of a distance link.
    pub effort: f64,
}

pub(in crate::multibody) struct Reactions {
    /// Has a link for each body, and a connection for each joint.
    bodies: Skeleton,
    /// Each body's link in the system.
    link_of: Vec<usize>,
    /// The body that each force element acts on, on each side.
    acted_on: Vec<[usize; 2]>,
    conditions: Vec<Condition>,
    problem: Cartesian,
    states: Vec<BodyState>,
    unknowns: Vec<f64>,
    /// Those of the joints, and then one for each gear, which has only the effort on its follower.
    pub joints: Vec<Reaction>,
}

impl Reactions {
    pub fn new(description: &Description, skeleton: &Skeleton) -> Self {
        let bodies = Skeleton::new(description, false);
        let problem = Cartesian::new(&bodies);
        Self {
            link_of: skeleton.link_of.clone(),
            acted_on: description
                .elements
                .iter()
                .map(|element| element.bodies)
                .collect(),
            conditions: bodies.driven_conditions(),
            states: bodies.drawn(),
            unknowns: problem.zeros(),
            joints: vec![Reaction::default(); description.joints.len() + description.gears.len()],
            problem,
            bodies,
        }
    }

    /// Sets `unknowns` to the wrench that each body needs from its joints.
    fn find_needs(&mut self, system: &mut System) {
        self.unknowns.fill(0.0);
        let gravity = self.bodies.gravity + system.tilt();
        for (body, own) in self.bodies.links.iter().enumerate().skip(1) {
            let motion = system.motion(self.link_of[body]);
            let (link, arm) = (motion.state, motion.state.arm(own.centre));
            let (inertia, spin) = (own.inertia.rotated(link.rotation), link.angular_velocity);
            let need = Wrench {
                force: (motion.acceleration_at(arm) - gravity) * own.mass,
                torque: inertia * motion.angular_acceleration + spin.cross(inertia * spin),
            };
            self.problem
                .spread(&Row::on(body, need), 1.0, &mut self.unknowns);
            self.states[body] = BodyState {
                drawn_centre: own.centre,
                centre: link.centre + arm,
                ..link
            };
        }
        system.equations.apply_forces(0.0);
        for (element, bodies) in self.acted_on.iter().enumerate() {
            let wrenches = system.equations.wrenches(element, &system.acceleration);
            for (side, &body) in bodies.iter().enumerate().filter(|side| *side.1 != GROUND) {
                let arm = system.equations.instant(element).bodies[side].centre
                    - self.states[body].centre;
                self.problem.spread(
                    &Row::on(body, wrenches[side].shifted(arm)),
                    -1.0,
                    &mut self.unknowns,
                );
            }
        }
    }

    /// Finds every joint's load at the system's state. If they cannot be found, they are NaN.
    pub fn update(&mut self, system: &mut System) {
        self.find_needs(system);
        self.problem.reset(SLACK);
        visit_rows(&self.bodies, &self.conditions, &self.states, |_, row, _| {
            self.problem.add(&row, 1.0)
        });
        if self
            .problem
            .factor()
            .and_then(|()| self.problem.solve(&mut self.unknowns))
            .is_err()
        {
            self.unknowns.fill(f64::NAN);
        }
        self.joints.fill(Reaction::default());
        visit_joint_rows(
            &self.bodies,
            &self.conditions,
            &self.states,
            |condition, row, _| {
                let multiplier = self.problem.dot(&row, &self.unknowns);
                let point = self.bodies.connections[condition.joint].geometry.points[1];
                let reaction = &mut self.joints[condition.joint];
                reaction.wrench +=
                    row.gradient[1].shifted(-self.states[row.links[1]].arm(point)) * multiplier;
                if let Equation::Equals(measure, _) = condition.equation {
                    reaction.effort = multiplier * measure.scale(self.bodies.size);
                }
            },
        );
        for (index, gear) in (self.bodies.connections.len()..).zip(&self.bodies.gears) {
            let (row, _) = Row::of_gear(gear, &self.states);
            let multiplier = self.problem.dot(&row, &self.unknowns);
            self.joints[index].effort = multiplier * gear.follower.1;
            for (term, gradient) in gear.terms.iter().zip([row.gradient[1], row.gradient[3]]) {
                let point = self.bodies.connections[term.joint].geometry.points[1];
                self.joints[term.joint].wrench +=
                    gradient.shifted(-self.states[term.links[1]].arm(point)) * multiplier;
            }
        }
    }
}
