//! URDF files: a tree of links, drawn with every joint at zero.

mod ignored;
mod joints;
mod limits;
mod mimics;
mod options;
mod stops;
mod xml;

use std::{collections::HashMap, sync::Arc};

use self::xml::{first, number, origin, required, warn_of_misspellings};
use super::{bodies::check_physical, reader::Reader};
use crate::multibody::{
    description::{Body, Joint},
    joint::{Geometry, JointKind},
    topology::Topology,
};
use hardloop_core::input::{
    Error, Result, Source,
    xml::{Element as Tag, with_root_in},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

pub(super) use options::UrdfOptions;
pub(super) use stops::Stops;
pub(super) use xml::Pose;

pub(super) fn is_urdf(source: &Source) -> bool {
    source.name().ends_with(".urdf") || source.text().trim_start().starts_with('<')
}

/// A URDF name, made a valid identifier for expressions.
fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        name
    } else {
        format!("_{name}")
    }
}

/// The index of the link that a joint's `<parent>` or `<child>` names.
fn joint_link(
    joint: Tag,
    side: &'static str,
    names: &[&str],
    indices: &HashMap<&str, usize>,
) -> Result<usize> {
    let tag = required(joint, side)?;
    let name = tag.require("link")?;
    indices
        .get(name)
        .copied()
        .ok_or_else(|| Error::unknown(&tag.place_of(name), "link", name, names))
}

/// The root link, and each link's joints to its children, with those children.
type Tree<'a> = (usize, Vec<Vec<(Tag<'a>, usize)>>);

fn tree<'a>(robot: Tag<'a>, links: &[Tag<'a>]) -> Result<Tree<'a>> {
    let names: Vec<&str> = links
        .iter()
        .map(|link| link.require("name"))
        .collect::<Result<_>>()?;
    if names.is_empty() {
        return Err(robot.error("the robot has no `link`"));
    }
    let mut indices = HashMap::new();
    for (index, &name) in names.iter().enumerate() {
        if indices.insert(name, index).is_some() {
            return Err(links[index].error(format!("there is already a link named `{name}`")));
        }
    }
    let (mut children, mut has_parent) = (vec![Vec::new(); links.len()], vec![false; links.len()]);
    for joint in robot.all("joint") {
        let child = joint_link(joint, "child", &names, &indices)?;
        if std::mem::replace(&mut has_parent[child], true) {
            return Err(joint
                .error(format!("the link `{}` has two parents", names[child]))
                .with_help(
                    "URDF holds a tree: close loops with joints in the model file that includes it",
                ));
        }
        children[joint_link(joint, "parent", &names, &indices)?].push((joint, child));
    }
    let mut roots = (0..links.len()).filter(|&link| !has_parent[link]);
    let root = roots
        .next()
        .ok_or_else(|| robot.error("the robot has no root link"))?;
    match roots.next() {
        Some(loose) => Err(links[loose].error(format!(
            "the link `{}` is not joined to `{}`",
            names[loose], names[root]
        ))),
        None => Ok((root, children)),
    }
}

impl Reader<'_> {
    pub fn read_urdf(&mut self, source: &Arc<Source>, mount: &UrdfOptions) -> Result<()> {
        let text = ignored::without_ignored(source)?;
        with_root_in(source, &text, ("URDF", "robot"), |robot| {
            self.read_robot(robot, mount)
        })
    }

    fn read_robot(&mut self, robot: Tag, mount: &UrdfOptions) -> Result<()> {
        if self.model.planar {
            return Err(robot.error("a planar model cannot include a URDF file"));
        }
        warn_of_misspellings(robot, self.loader);
        let links: Vec<Tag> = robot.all("link").collect();
        let (root, children) = tree(robot, &links)?;
        let pose = Pose {
            origin: self.origin,
            axes: self.axes,
        };
        let base = self.add_link(links[root], pose)?;
        let kind = if mount.floating {
            JointKind::Free
        } else {
            JointKind::Fixed
        };
        let geometry = Geometry {
            kind,
            points: [pose.origin; 2],
            axes: [Vec3::Z; 2],
        };
        let name = format!("{}mount", self.prefix);
        self.model.joints.push(Joint::new(
            &name,
            &links[root].place(),
            [mount.parent, base],
            geometry,
        ));

        let (mut pending, mut reached) = (vec![(root, base, pose)], 0);
        let mut axes = Vec::new();
        while let Some((link, parent, pose)) = pending.pop() {
            reached += 1;
            for &(joint, child) in &children[link] {
                let pose = pose.then(origin(joint)?);
                let body = self.add_link(links[child], pose)?;
                self.add_joint(joint, [parent, body], pose, &mut axes)?;
                pending.push((child, body, pose));
            }
        }
        if reached < links.len() {
            return Err(robot.error("some links form a loop that does not reach the root"));
        }
        if !mount.accepts_any_inertia {
            self.check_inertias(base)?;
        }
        self.set_initial(mount)?;
        self.add_joint_elements(&mut axes, mount)
    }

    /// Checks the bodies from `first` on. Real files give frames and sensors placeholder inertias,
    /// so only the sum over rigidly joined links has to be physically possible.
    fn check_inertias(&self, first: usize) -> Result<()> {
        for link in Topology::new(self.model, true)
            .links
            .iter()
            .filter(|link| link.body >= first)
        {
            let body = &self.model.bodies[link.body];
            check_physical(&body.name, &link.inertia).map_err(|error| {
                let help = format!(
                    "{}; `check_inertia = false` in its include accepts it",
                    error.help().unwrap_or("")
                );
                error.or_at(&body.place).with_help(help)
            })?;
        }
        Ok(())
    }

    fn add_link(&mut self, link: Tag, pose: Pose) -> Result<usize> {
        let name = identifier(link.require("name")?);
        if self.names.frames.get(&name).is_some() {
            return Err(link.error(format!("there is already a link named `{name}`")));
        }
        self.quotas.bodies.take(1, &link.place())?;
        let mut body = Body::massless(&format!("{}{name}", self.prefix), &link.place());
        (body.centre, body.file_axes) = (pose.origin, self.axes);
        if let Some(inertial) = first(link, "inertial") {
            let (mass, tensor) = (required(inertial, "mass")?, required(inertial, "inertia")?);
            let [xx, yy, zz] = [
                number(tensor, "ixx", None)?,
                number(tensor, "iyy", None)?,
                number(tensor, "izz", None)?,
            ];
            let product = |name| number(tensor, name, Some(0.0));
            let [xy, xz, yz] = [product("ixy")?, product("ixz")?, product("iyz")?];
            let centre = pose.then(origin(inertial)?);
            body.inertia = Mat3([Vec3([xx, xy, xz]), Vec3([xy, yy, yz]), Vec3([xz, yz, zz])])
                .rotated(centre.axes);
            (body.mass, body.centre) = (number(mass, "value", None)?, centre.origin);
            if body.mass < 0.0 {
                return Err(mass.error(format!("the link `{name}` has a negative mass")));
            }
        }
        let index = self.model.bodies.len();
        self.add_marker(format!("{}.frame", body.name), index, pose);
        self.model.bodies.push(body);
        self.names.bodies.insert(name.clone(), index);
        self.names.points.insert(name.clone(), pose.origin);
        self.names.frames.insert(name, pose);
        Ok(index)
    }

    fn set_initial(&mut self, mount: &UrdfOptions) -> Result<()> {
        for (order, given) in mount.initial.iter().enumerate() {
            for (name, place, value) in given {
                let unknown = || Error::unknown(place, "joint", name, self.names.joints.sorted());
                let joint =
                    &mut self.model.joints[self.names.joints.get(name).ok_or_else(unknown)?];
                if joint.coordinate(0).is_none() {
                    return Err(Error::at(
                        place,
                        format!("the joint `{name}` has no coordinate"),
                    ));
                }
                *[&mut joint.initial, &mut joint.initial_rate][order] = Some(*value);
            }
        }
        Ok(())
    }
}
