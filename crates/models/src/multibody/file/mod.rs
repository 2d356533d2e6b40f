//! Model files. `docs/models.md` describes the format.

mod alignment;
mod bodies;
mod bushing;
mod couplings;
mod elements;
mod equations;
mod formulas;
mod include;
mod instance;
mod joints;
mod quota;
mod reader;
mod road;
mod symbols;
mod tyre;
mod unknowns;
mod urdf;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub(super) use self::unknowns::Unknowns;
use self::{
    instance::{Instance, Sections},
    quota::Quotas,
    reader::Reader,
};
use super::description::{Description, GRAVITY, GROUND};
use crate::multibody::keys;
use hardloop_core::input::{Fields, Loader, Node, Result, Scope, Source};
use hardloop_numerics::geometry::Vec3;

/// Reads a model file or a URDF file. `params` is a table of other values for its parameters, with
/// the scope that the table is written in.
pub fn read(
    source: &Arc<Source>,
    params: Option<(&Node, &Scope)>,
    loader: &mut Loader,
) -> Result<Description> {
    read_with_unknowns(source, params, &Unknowns::default(), loader)
}

/// The same for an observer, with an input for each parameter among its `unknowns`.
pub(super) fn read_with_unknowns(
    source: &Arc<Source>,
    params: Option<(&Node, &Scope)>,
    unknowns: &Unknowns,
    loader: &mut Loader,
) -> Result<Description> {
    let (mut model, mut stretches) = (Description::new(&source.place(0..0)), HashMap::new());
    let quotas = Quotas::new();
    if urdf::is_urdf(source) {
        Scope::declare(None, params)?;
        Reader::new(&mut model, loader, &mut stretches, &quotas, unknowns)
            .read_urdf(source, &urdf::UrdfOptions::default())?;
        return Ok(model);
    }
    let root = Node::parse_versioned(source, keys::FORMAT)?;
    let file = keys::MECHANISM.fields(&root)?;
    let mut scope = Scope::declare(file.get("params"), params)?;

    model.planar = file.boolean_or("planar", false, &scope)?;
    if let Some(start) = file.get("start") {
        let at_rest = start.choice(
            &scope,
            "start",
            &[("assembled", false), ("equilibrium", true)],
        )?;
        model.ode.starts_at_equilibrium = at_rest;
        model.equilibrium = at_rest.then(|| start.place.clone());
    }
    let mut reader = Reader::new(&mut model, loader, &mut stretches, &quotas, unknowns);
    let tables = [file.get("params"), params.map(|(table, _)| table)];
    reader.declare_unknowns(tables, Vec::new(), &mut scope)?;
    // When a part runs on its own, the bodies that it needs are the ground.
    for name in include::needs(file, &scope)? {
        reader.names.alias_body(name, GROUND);
    }
    reader.model.gravity = match file.get("gravity") {
        Some(gravity) => reader.vector(gravity, &scope.in_si())?,
        None if reader.model.planar => Vec3::Y * -GRAVITY,
        None => Vec3::Z * -GRAVITY,
    };
    reader
        .read_parts(file, &scope)
        .map_err(|error| quotas.explain(error))?;
    for stops in &reader.names.stops {
        stops.size_for_loads(reader.model);
    }
    unknowns.check(&model)?;
    Ok(model)
}

impl Reader<'_> {
    fn read_parts(&mut self, file: Fields, scope: &Scope) -> Result<()> {
        let quotas = self.quotas;
        // Equations and parts have units of their own. The keys of a mechanism are in SI units.
        let si_scope = scope.in_si();
        let [as_written, sections] = [scope, &*si_scope].map(|scope| Sections {
            file,
            scope,
            quotas,
        });
        let params = scope.iter().map(|param| param.0.to_owned());
        self.names.file = Arc::new((self.prefix.clone(), params.collect()));
        as_written.each("input", |instance| self.read_input(instance))?;
        as_written.each("table", |instance| self.read_table(instance))?;
        for section in ["state", "expression"] {
            as_written.each(section, |instance| self.declare_variable(instance))?;
        }
        sections.each("road", |instance| self.read_road(instance))?;
        // A point in a part's frame is read after that part.
        let in_frame = |node: &Node| node.get("frame").is_some();
        sections.each_if(
            "points",
            |node| !in_frame(node),
            |instance| self.read_point(instance),
        )?;
        // So is a body that is drawn at a part's points. The others come first, for parts to use.
        let mut deferred = HashSet::new();
        sections.each("body", |instance| {
            if file.get("include").is_some() && self.uses_undefined_point(instance) {
                deferred.insert(instance.name.clone());
                return Ok(());
            }
            self.read_body(instance)
        })?;
        as_written.each("include", |instance| self.read_include(instance))?;
        sections.each_if("points", in_frame, |instance| self.read_point(instance))?;
        sections.each_if(
            "body",
            |_| !deferred.is_empty(),
            |instance| {
                if deferred.contains(&instance.name) {
                    self.read_body(instance)
                } else {
                    Ok(())
                }
            },
        )?;
        sections.each("joint", |instance| self.read_joint(instance))?;
        sections.each("coupling", |instance| self.read_coupling(instance))?;
        self.start_coupled_joints()?;
        sections.each("marker", |instance| self.read_marker(instance))?;
        sections.each("alignment", |instance| self.read_alignment(instance))?;
        sections.each("bushing", |instance| self.read_bushing(instance))?;
        for &(section, read) in elements::SECTIONS {
            sections.each(section, |instance| {
                let (bodies, force) = read(self, instance)?;
                self.add_element(instance, bodies, force)
            })?;
        }
        as_written.each("state", |instance| self.read_state(instance))?;
        as_written.each("expression", |instance| self.read_expression(instance))
    }

    fn uses_undefined_point(&self, body: &Instance) -> bool {
        let points = ["at", "centre", "from", "to"]
            .into_iter()
            .filter_map(|key| body.node.get(key));
        points
            .filter_map(|point| point.text(body.scope).ok())
            .any(|name| self.names.points.get(&name).is_none())
    }

    fn read_input(&mut self, instance: &Instance) -> Result<()> {
        let fields = keys::INPUT.fields(instance.node)?;
        let unit = fields
            .optional("unit", |unit| unit.text(instance.scope))?
            .unwrap_or_default();
        if instance.scope.get(&instance.name).is_some()
            || self.names.inputs.get(&instance.name).is_some()
        {
            return Err(instance.error(format!(
                "there is already a parameter or an input named `{}`",
                instance.name
            )));
        }
        self.declare_input(
            &instance.name,
            &unit,
            fields.number_or("default", 0.0, instance.scope)?,
        );
        Ok(())
    }

    fn read_point(&mut self, instance: &Instance) -> Result<()> {
        if instance.node.entries().is_err() {
            let point = self.point(instance.node, instance.scope)?;
            return self.names.points.define(instance, point);
        }
        let fields = keys::POINT.fields(instance.node)?;
        let at = fields.require("at")?;
        let point = match fields.optional("frame", |frame| {
            self.names.frames.find(frame, instance.scope)
        })? {
            Some(frame) => {
                frame.origin
                    + frame.axes * (self.axes.transposed() * self.vector(at, instance.scope)?)
            }
            None => self.point(at, instance.scope)?,
        };
        self.names.points.define(instance, point)
    }
}
