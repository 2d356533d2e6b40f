//! `[coupling.NAME]`.

use std::f64::consts::PI;

use super::{item::Item, reader::Reader};
use crate::multibody::{
    gear::{self, Gear},
    joint::JointKind,
};
use hardloop_core::input::{Error, Node, Result};

impl Reader<'_> {
    pub fn read_coupling(&mut self, item: &Item) -> Result<()> {
        let (fields, scope) = (item.fields(&["joints", "ratio", "offset"])?, item.scope);
        let listed = fields.require("joints")?;
        let [first, second] = listed.list()? else {
            return Err(listed.error("expected two joints"));
        };
        let find = |node: &Node| {
            let index = self.names.joints.find(node, scope)?;
            let joint = &self.model.joints[index];
            if joint.gauge(0).is_none() || matches!(joint.geometry.kind, JointKind::Distance(_)) {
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
        let ratio = fields.require("ratio")?.number(scope)?;
        let [leader, follower] = joints.map(|joint| self.model.joints[joint].as_drawn);
        let gear = Gear {
            name: self.claim(item)?,
            joints,
            ratio,
            offset: fields.number_or("offset", follower - ratio * leader, scope)?,
        };
        self.model.gears.push(gear);
        Ok(())
    }

    /// Tells the coupled joints where they start, so that the elements which are read after this
    /// count their turns from there.
    pub fn start_coupled_joints(&mut self) -> Result<()> {
        if self.model.gears.is_empty() {
            return Ok(());
        }
        let values = gear::starting_values(self.model);
        for (joint, value) in self.model.joints.iter_mut().zip(values) {
            let before = joint.starts_near();
            joint.geared_start = value;
            let (start, mut elements) = (joint.starts_near(), self.model.elements.iter());
            if (start - before).abs() >= PI
                && elements.any(|it| it.bodies == joint.bodies && it.force.has_state())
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
