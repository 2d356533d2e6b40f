//! `[coupling.NAME]`.

use std::{collections::VecDeque, f64::consts::PI};

use super::{instance::Instance, reader::Reader};
use crate::multibody::{
    description::{Description, Gear},
    keys,
};
use hardloop_core::input::{Error, Node, Result, Scope};

impl Reader<'_> {
    pub fn read_coupling(&mut self, instance: &Instance) -> Result<()> {
        let (fields, scope) = (keys::COUPLING.fields(instance.node)?, instance.scope);
        let joints = self.two_joints(fields.require("joints")?, scope)?;
        let ratio = fields.require("ratio")?.number(scope)?;
        let [leader, follower] = joints.map(|joint| self.model.joints[joint].as_drawn);
        let gear = Gear {
            name: self.register_name(instance)?,
            joints,
            ratio,
            offset: fields.number_or("offset", follower - ratio * leader, scope)?,
        };
        self.model.gears.push(gear);
        Ok(())
    }

    /// The two joints that are `listed`, each of which has an angle or a position that can move.
    pub fn two_joints(&self, listed: &Node, scope: &Scope) -> Result<[usize; 2]> {
        let [first, second] = listed.list()? else {
            return Err(listed.error("expected two joints"));
        };
        let find = |node: &Node| {
            let index = self.names.joints.find(node, scope)?;
            let joint = &self.model.joints[index];
            if joint.coordinate(0).is_none() || joint.geometry.kind.holds_coordinate() {
                let name = &joint.name;
                return Err(node.error(format!(
                    "the joint `{name}` has no single angle or position to couple"
                )));
            }
            Ok(index)
        };
        let joints = [find(first)?, find(second)?];
        if joints[0] == joints[1] {
            return Err(listed.error("expected two different joints"));
        }
        Ok(joints)
    }

    /// Sets the starting values of coupled joints, so that elements read later unwrap their angles
    /// from there.
    pub fn start_coupled_joints(&mut self) -> Result<()> {
        if self.model.gears.is_empty() {
            return Ok(());
        }
        let values = starting_values(self.model);
        for (joint, value) in self.model.joints.iter_mut().zip(values) {
            let before = joint.start_value();
            joint.geared_start = value;
            let (start, mut elements) = (joint.start_value(), self.model.elements.iter());
            if (start - before).abs() >= PI
                && elements
                    .any(|it| it.pairs().any(|pair| pair == joint.bodies) && it.force.has_state())
            {
                let message = format!(
                    "a coupling starts the joint `{}` at {start}, and its own file does not know that",
                    joint.name
                );
                return Err(
                    Error::at(&joint.place, message).with_help("give it that `initial` value")
                );
            }
        }
        Ok(())
    }
}

/// Where the gears put each joint at the start, given the joints that are driven or have an
/// `initial` value. A train with neither keeps its leading joint as drawn.
fn starting_values(description: &Description) -> Vec<Option<f64>> {
    let (joints, gears) = (&description.joints, &description.gears);
    let mut neighbours = vec![Vec::new(); joints.len()];
    let mut follows = vec![false; joints.len()];
    for gear in gears {
        let [leader, follower] = gear.joints;
        follows[follower] = true;
        neighbours[leader].push((follower, gear.ratio, gear.offset));
        if gear.ratio != 0.0 {
            neighbours[follower].push((leader, 1.0 / gear.ratio, -gear.offset / gear.ratio));
        }
    }
    let mut roots: Vec<usize> = gears.iter().flat_map(|gear| gear.joints).collect();
    roots.sort_by_key(|&index| {
        let is_given = joints[index].initial.is_some() || joints[index].drive.is_some();
        (!is_given, follows[index])
    });
    let mut values = vec![None; joints.len()];
    for root in roots {
        let start = joints[root].initial.unwrap_or(joints[root].as_drawn);
        let mut pending = VecDeque::from([(root, start)]);
        while let Some((joint, value)) = pending.pop_front() {
            if values[joint].is_none() {
                values[joint] = Some(value);
                let next =
                    |&(other, ratio, offset): &(usize, f64, f64)| (other, ratio * value + offset);
                pending.extend(neighbours[joint].iter().map(next));
            }
        }
    }
    values
}
