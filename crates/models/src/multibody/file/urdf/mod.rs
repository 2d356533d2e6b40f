//! URDF files: a tree of links, drawn with every joint at zero.

mod ignored;
mod joints;
mod limits;
mod loads;
mod xml;

use std::{collections::HashMap, sync::Arc};

use self::xml::{first, number, origin, required, warn_of_slips};
use super::{bodies::check_possible, reader::Reader};
use crate::multibody::{
    description::{Body, GROUND, Joint},
    joint::{Geometry, JointKind},
    skeleton::Skeleton,
};
use hardloop_core::input::{
    Error, Fields, Node, Place, Result, Scope, Source,
    xml::{Element as Tag, with_root_in},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

pub(super) use loads::Stops;
pub(super) use xml::Pose;

/// The keys of an `[include.NAME]` that only a URDF file takes.
pub(super) const KEYS: &[&str] = &[
    "on",
    "floating",
    "initial",
    "initial_rate",
    "limits",
    "limit_stiffness",
    "limit_damping",
    "check_inertia",
];

pub(super) fn is_urdf(source: &Source) -> bool {
    source.name().ends_with(".urdf") || source.text().trim_start().starts_with('<')
}

/// How a robot joins the model. The default fixes it to the ground.
#[derive(Default)]
pub(super) struct Mount {
    on: usize,
    floating: bool,
    ignores_limits: bool,
    /// The stiffness and the damping of the joints' stops, if they are given.
    stop: Option<[f64; 2]>,
    accepts_any_inertia: bool,
    /// The starting values, and then the rates, of the joints that are named.
    initial: [Vec<(String, Place, f64)>; 2],
}

impl Mount {
    pub fn read(reader: &Reader, fields: Fields, scope: &Scope) -> Result<Self> {
        let table = |key| {
            let leaves = fields.get(key).map_or(Ok(Vec::new()), Node::leaves)?;
            leaves
                .into_iter()
                .map(|(name, entry)| Ok((name, entry.place.clone(), entry.node.number(scope)?)))
                .collect::<Result<Vec<_>>>()
        };
        let damping = fields.optional("limit_damping", |node| {
            fields.require("limit_stiffness")?;
            node.non_negative(scope)
        })?;
        let stop = fields.optional("limit_stiffness", |node: &Node| {
            Ok([node.positive(scope)?, damping.unwrap_or(0.0)])
        })?;
        Ok(Self {
            on: fields
                .optional("on", |node| reader.names.bodies.find(node, scope))?
                .unwrap_or(GROUND),
            floating: fields.boolean_or("floating", false, scope)?,
            ignores_limits: !fields.boolean_or("limits", true, scope)?,
            stop,
            accepts_any_inertia: !fields.boolean_or("check_inertia", true, scope)?,
            initial: [table("initial")?, table("initial_rate")?],
        })
    }
}

/// A URDF name as one that expressions can use.
fn usable(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        name
    } else {
        format!("_{name}")
    }
}

/// The index of the link that a joint's `<parent>` or `<child>` names.
fn end(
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
        let child = end(joint, "child", &names, &indices)?;
        if std::mem::replace(&mut has_parent[child], true) {
            return Err(joint
                .error(format!("the link `{}` has two parents", names[child]))
                .with_help(
                    "URDF holds a tree: close loops with joints in the model file that includes it",
                ));
        }
        children[end(joint, "parent", &names, &indices)?].push((joint, child));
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
    pub fn read_urdf(&mut self, source: &Arc<Source>, mount: &Mount) -> Result<()> {
        let text = ignored::without_ignored(source)?;
        with_root_in(source, &text, ("URDF", "robot"), |robot| {
            self.read_robot(robot, mount)
        })
    }

    fn read_robot(&mut self, robot: Tag, mount: &Mount) -> Result<()> {
        if self.model.planar {
            return Err(robot.error("a planar model cannot include a URDF file"));
        }
        warn_of_slips(robot, self.loader);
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
            [mount.on, base],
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
        self.equip_joints(&mut axes, mount)
    }

    /// Checks the bodies from `first` on. Real files give frames and sensors placeholders, so only
    /// the sum over what moves as one has to be possible.
    fn check_inertias(&self, first: usize) -> Result<()> {
        for link in Skeleton::new(self.model, true)
            .links
            .iter()
            .filter(|link| link.body >= first)
        {
            let body = &self.model.bodies[link.body];
            check_possible(&body.name, &link.inertia).map_err(|error| {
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
        let name = usable(link.require("name")?);
        if self.names.frames.get(&name).is_some() {
            return Err(link.error(format!("there is already a link named `{name}`")));
        }
        self.tally.bodies.take(1, &link.place())?;
        let mut body = Body::massless(&format!("{}{name}", self.prefix), &link.place());
        body.centre = pose.origin;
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

    fn set_initial(&mut self, mount: &Mount) -> Result<()> {
        for (order, given) in mount.initial.iter().enumerate() {
            for (name, place, value) in given {
                let unknown = || Error::unknown(place, "joint", name, self.names.joints.sorted());
                let joint =
                    &mut self.model.joints[self.names.joints.get(name).ok_or_else(unknown)?];
                if joint.gauge(0).is_none() {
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
