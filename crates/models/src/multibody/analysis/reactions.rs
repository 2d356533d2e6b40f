//! The loads that the joints carry, from the bodies' motion.
//!
//! Most joints have no multiplier in a formulation: they are satisfied by shared points, by
//! relative coordinates or by merging bodies. So the reactions are found afterwards by inverse
//! dynamics. Where joints are redundant, they are the minimum-norm solution.

use super::cartesian::{CartesianLeastSquares, JacobianRow, visit_joint_rows, visit_rows};
use crate::multibody::description::{Description, GROUND};
use crate::multibody::joint::{Equation, JointConstraint};
use crate::multibody::rigid::{BodyState, Wrench};
use crate::multibody::system::System;
use crate::multibody::topology::Topology;

/// Keeps the equations regular along the motions that the joints allow.
const REGULARISATION: f64 = 1e-11;

/// The reaction of a joint on its second body.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::multibody) struct Reaction {
    /// The force, and the torque about the joint's point.
    pub wrench: Wrench,
    /// The force or torque of its drive along its coordinate, or that which holds a distance or a plane.
    pub effort: f64,
}

pub(in crate::multibody) struct Reactions {
    /// Has a link for each body, and a connection for each joint.
    bodies: Topology,
    /// Each body's link in the system.
    link_of: Vec<usize>,
    /// The bodies that each force element acts on: its own two, and then those of its other joint.
    acted_on: Vec<Vec<usize>>,
    constraints: Vec<JointConstraint>,
    least_squares: CartesianLeastSquares,
    states: Vec<BodyState>,
    /// The net wrench of the joints on each body.
    joint_wrenches: Vec<f64>,
    /// The solution of the normal equations. The Jacobian maps it to the multipliers.
    virtual_motion: Vec<f64>,
    /// Those of the joints, and then one for each gear, which has only the effort on its follower.
    pub joints: Vec<Reaction>,
}

impl Reactions {
    pub fn new(description: &Description, topology: &Topology) -> Self {
        let bodies = Topology::new(description, false);
        let least_squares = CartesianLeastSquares::new(&bodies);
        Self {
            link_of: topology.link_of.clone(),
            acted_on: description
                .elements
                .iter()
                .map(|element| element.attachments().map(|it| it.0).collect())
                .collect(),
            constraints: bodies.driven_constraints(),
            states: bodies.drawn(),
            joint_wrenches: least_squares.zeros(),
            virtual_motion: least_squares.zeros(),
            joints: vec![Reaction::default(); description.joints.len() + description.gears.len()],
            least_squares,
            bodies,
        }
    }

    /// Sets `joint_wrenches` to the net wrench that each body needs from its joints.
    fn inverse_dynamics(&mut self, system: &mut System) {
        self.joint_wrenches.fill(0.0);
        let gravity = self.bodies.gravity + system.tilt();
        for (body, own) in self.bodies.links.iter().enumerate().skip(1) {
            let motion = system.motion(self.link_of[body]);
            let (link, arm) = (motion.state, motion.state.arm(own.centre));
            let (inertia, spin) = (own.inertia.rotated(link.rotation), link.angular_velocity);
            let wrench = Wrench {
                force: (motion.acceleration_at(arm) - gravity) * own.mass,
                torque: inertia * motion.angular_acceleration + spin.cross(inertia * spin),
            };
            self.least_squares.add_transposed(
                &JacobianRow::on(body, wrench),
                1.0,
                &mut self.joint_wrenches,
            );
            self.states[body] = BodyState {
                drawn_centre: own.centre,
                centre: link.centre + arm,
                ..link
            };
        }
        system.equations.apply_forces(0.0);
        for (element, bodies) in self.acted_on.iter().enumerate() {
            let equations = &system.equations;
            let own = equations.wrenches(element, &system.acceleration);
            let wrenches = own
                .into_iter()
                .chain(equations.elements[element].load.other_wrenches);
            for (&body, wrench) in bodies.iter().zip(wrenches).filter(|it| *it.0 != GROUND) {
                let link = &equations.coordinates.links()[self.link_of[body]];
                let arm = link.centre - self.states[body].centre;
                self.least_squares.add_transposed(
                    &JacobianRow::on(body, wrench.shifted(arm)),
                    -1.0,
                    &mut self.joint_wrenches,
                );
            }
        }
    }

    /// Finds every joint's load at the system's state. If they cannot be found, they are NaN.
    pub fn update(&mut self, system: &mut System) {
        self.inverse_dynamics(system);
        self.virtual_motion.copy_from_slice(&self.joint_wrenches);
        self.least_squares.reset(REGULARISATION);
        visit_rows(
            &self.bodies,
            &self.constraints,
            &self.states,
            |_, row, _| self.least_squares.add(&row, 1.0),
        );
        if self
            .least_squares
            .factor()
            .and_then(|()| self.least_squares.solve(&mut self.virtual_motion))
            .is_err()
        {
            self.virtual_motion.fill(f64::NAN);
        }
        self.joints.fill(Reaction::default());
        visit_joint_rows(
            &self.bodies,
            &self.constraints,
            &self.states,
            |constraint, row, _| {
                let multiplier = self.least_squares.dot(&row, &self.virtual_motion);
                let point = self.bodies.connections[constraint.joint].geometry.points[1];
                let reaction = &mut self.joints[constraint.joint];
                reaction.wrench +=
                    row.gradient[1].shifted(-self.states[row.links[1]].arm(point)) * multiplier;
                if let Equation::Equals(measure, _) = constraint.equation {
                    reaction.effort = multiplier * measure.scale(self.bodies.size);
                }
            },
        );
        for (index, gear) in (self.bodies.connections.len()..).zip(&self.bodies.gears) {
            let (row, _) = JacobianRow::of_gear(gear, &self.states);
            let multiplier = self.least_squares.dot(&row, &self.virtual_motion);
            self.joints[index].effort = multiplier * gear.follower.1;
            for (term, gradient) in gear.terms.iter().zip([row.gradient[1], row.gradient[3]]) {
                let point = self.bodies.connections[term.joint].geometry.points[1];
                self.joints[term.joint].wrench +=
                    gradient.shifted(-self.states[term.links[1]].arm(point)) * multiplier;
            }
        }
    }
}
