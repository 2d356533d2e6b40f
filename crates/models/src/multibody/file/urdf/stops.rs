//! Resizes a robot's stops for the bodies that including files attach to it.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::limits::Limits;
use crate::multibody::description::{Description, GROUND};
use crate::multibody::forces::ScalarForce;
use crate::multibody::joint::JointKind;

/// A stop that was sized for the `inertia` of the robot's own links.
pub(super) struct Stop {
    pub element: usize,
    pub joint: usize,
    pub limits: Limits,
    pub inertia: f64,
}

/// One robot's joints and stops.
pub(in crate::multibody::file) struct Stops {
    pub(super) joints: Range<usize>,
    pub(super) stops: Vec<Stop>,
}

impl Stops {
    pub fn size_for_loads(&self, model: &mut Description) {
        let added = self.added_inertias(model);
        for stop in &self.stops {
            if let Some(added) = added.get(&stop.joint)
                && let Some(law) = stop.limits.stop(stop.inertia + added, None)
                && let Some(coordinate) = model.joints[stop.joint].coordinate(0)
            {
                model.elements[stop.element].force = Box::new(ScalarForce { coordinate, law });
            }
        }
    }

    /// For each joint that carries bodies which are not the robot's, their mass or moment of inertia.
    fn added_inertias(&self, model: &Description) -> HashMap<usize, f64> {
        let parent_joint: HashMap<usize, usize> = (self.joints.clone())
            .map(|joint| (model.joints[joint].bodies[1], joint))
            .collect();
        let mut added = HashMap::new();
        for (body, mut link) in self.attached(model) {
            let body = &model.bodies[body];
            while let Some(&index) = parent_joint.get(&link) {
                let joint = &model.joints[index];
                let axis = joint.geometry.axes[1];
                let arm = (body.centre - joint.geometry.points[1]).across(axis);
                *added.entry(index).or_default() += match joint.geometry.kind {
                    JointKind::Prismatic => body.mass,
                    _ => axis.dot(body.inertia * axis) + body.mass * arm.dot(arm),
                };
                link = joint.bodies[0];
            }
        }
        added
    }

    /// Each other body that joints connect to the robot, with the link that is fewest joints from it.
    fn attached(&self, model: &Description) -> Vec<(usize, usize)> {
        let mut neighbours = vec![Vec::new(); model.bodies.len()];
        for joint in &model.joints {
            let [a, b] = joint.bodies;
            if a != GROUND && b != GROUND && joint.geometry.kind != JointKind::Free {
                neighbours[a].push(b);
                neighbours[b].push(a);
            }
        }
        let links = model.joints[self.joints.clone()]
            .iter()
            .flat_map(|joint| joint.bodies);
        let mut queue: VecDeque<_> = links.map(|link| (link, link)).collect();
        let mut is_reached = vec![false; model.bodies.len()];
        for &(link, _) in &queue {
            is_reached[link] = true;
        }
        let mut attached = Vec::new();
        while let Some((body, link)) = queue.pop_front() {
            for &next in &neighbours[body] {
                if !std::mem::replace(&mut is_reached[next], true) {
                    attached.push((next, link));
                    queue.push_back((next, link));
                }
            }
        }
        attached
    }
}
