//! The keys of an `[include.NAME]` for a URDF file.

use crate::multibody::{description::GROUND, file::reader::Reader};
use hardloop_core::input::{Fields, Node, Place, Result, Scope};

/// How a robot joins the model. The default fixes it to the ground.
#[derive(Default)]
pub(in crate::multibody::file) struct UrdfOptions {
    pub(super) parent: usize,
    pub(super) floating: bool,
    pub(super) ignores_limits: bool,
    /// The stiffness and the damping of the joints' stops, if they are given.
    pub(super) stop: Option<[f64; 2]>,
    pub(super) accepts_any_inertia: bool,
    /// The starting values, and then the rates, of the joints that are named.
    pub(super) initial: [Vec<(String, Place, f64)>; 2],
}

impl UrdfOptions {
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
            parent: fields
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
