//! Model files. `docs/models.md` describes the format.

mod bodies;
mod couplings;
mod elements;
mod include;
mod item;
mod joints;
mod reader;
mod road;
mod tally;
mod tyre;
mod urdf;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use self::{
    item::{Item, Sections},
    reader::Reader,
    tally::Tally,
};
use super::description::{Description, GRAVITY, GROUND};
use hardloop_core::input::{Fields, Loader, Node, Result, Scope, Source};
use hardloop_numerics::geometry::Vec3;

/// The newest format that this release reads.
const FORMAT: i64 = 1;
const KEYS: &[&str] = &[
    "format",
    "description",
    "planar",
    "gravity",
    "start",
    "needs",
    "params",
    "input",
    "points",
    "body",
    "include",
    "joint",
    "coupling",
    "marker",
    "road",
];

/// Reads a model file or a URDF file. `params` is a table of other values for its parameters, with the scope that
/// the table is written in.
pub fn read(
    source: &Arc<Source>,
    params: Option<(&Node, &Scope)>,
    loader: &mut Loader,
) -> Result<Description> {
    let (mut model, mut stretches) = (Description::new(&source.place(0..0)), HashMap::new());
    let tally = Tally::new();
    if urdf::is_urdf(source) {
        Scope::declare(None, params)?;
        Reader::new(&mut model, loader, &mut stretches, &tally)
            .read_urdf(source, &urdf::Mount::default())?;
        return Ok(model);
    }
    let root = Node::parse_versioned(source, FORMAT)?;
    let file = top_level(&root)?;
    let scope = Scope::declare(file.get("params"), params)?;

    model.planar = file.boolean_or("planar", false, &scope)?;
    if let Some(start) = file.get("start") {
        let at_rest = start.choice(
            &scope,
            "start",
            &[("assembled", false), ("equilibrium", true)],
        )?;
        model.equilibrium = at_rest.then(|| start.place.clone());
    }
    let mut reader = Reader::new(&mut model, loader, &mut stretches, &tally);
    // A part that runs on its own stands on the ground.
    for name in include::needs(file, &scope)? {
        reader.names.borrow_body(name, GROUND);
    }
    reader.model.gravity = match file.get("gravity") {
        Some(gravity) => reader.vector(gravity, &scope)?,
        None if reader.model.planar => Vec3::Y * -GRAVITY,
        None => Vec3::Z * -GRAVITY,
    };
    reader
        .read_parts(file, &scope)
        .map_err(|error| tally.explain(error))?;
    for stops in &reader.names.stops {
        stops.size_for_loads(reader.model);
    }
    Ok(model)
}

fn top_level(root: &Node) -> Result<Fields<'_>> {
    let sections = elements::SECTIONS.iter().map(|section| section.0);
    root.fields(&KEYS.iter().copied().chain(sections).collect::<Vec<_>>())
}

impl Reader<'_> {
    fn read_parts(&mut self, file: Fields, scope: &Scope) -> Result<()> {
        let tally = self.tally;
        let sections = Sections { file, scope, tally };
        sections.each("input", |item| self.read_input(item))?;
        sections.each("road", |item| self.read_road(item))?;
        // A point in a frame of a part has to wait for that part.
        let in_frame = |node: &Node| node.get("frame").is_some();
        sections.each_if(
            "points",
            |node| !in_frame(node),
            |item| self.read_point(item),
        )?;
        // So has a body that is drawn at a part's points. The others come first, for parts to use.
        let mut waiting = HashSet::new();
        sections.each("body", |item| {
            if file.get("include").is_some() && self.lacks_a_point(item) {
                waiting.insert(item.name.clone());
                return Ok(());
            }
            self.read_body(item)
        })?;
        sections.each("include", |item| self.read_include(item))?;
        sections.each_if("points", in_frame, |item| self.read_point(item))?;
        sections.each_if(
            "body",
            |_| !waiting.is_empty(),
            |item| {
                if waiting.contains(&item.name) {
                    self.read_body(item)
                } else {
                    Ok(())
                }
            },
        )?;
        sections.each("joint", |item| self.read_joint(item))?;
        sections.each("coupling", |item| self.read_coupling(item))?;
        self.start_coupled_joints()?;
        sections.each("marker", |item| self.read_marker(item))?;
        for &(section, read) in elements::SECTIONS {
            sections.each(section, |item| {
                let (bodies, force) = read(self, item)?;
                self.add_element(item, bodies, force)
            })?;
        }
        Ok(())
    }

    fn lacks_a_point(&self, body: &Item) -> bool {
        let points = ["at", "centre", "from", "to"]
            .into_iter()
            .filter_map(|key| body.node.get(key));
        points
            .filter_map(|point| point.text(body.scope).ok())
            .any(|name| self.names.points.get(&name).is_none())
    }

    fn read_input(&mut self, item: &Item) -> Result<()> {
        let fields = item.fields(&["unit", "default"])?;
        let unit = fields
            .optional("unit", |unit| unit.text(item.scope))?
            .unwrap_or_default();
        if item.scope.get(&item.name).is_some() || self.names.inputs.get(&item.name).is_some() {
            return Err(item.error(format!(
                "there is already a parameter or an input named `{}`",
                item.name
            )));
        }
        self.declare_input(
            &item.name,
            &unit,
            fields.number_or("default", 0.0, item.scope)?,
        );
        Ok(())
    }

    fn read_point(&mut self, item: &Item) -> Result<()> {
        if item.node.entries().is_err() {
            let point = self.point(item.node, item.scope)?;
            return self.names.points.define(item, point);
        }
        let fields = item.fields(&["at", "frame"])?;
        let at = fields.require("at")?;
        let point =
            match fields.optional("frame", |frame| self.names.frames.find(frame, item.scope))? {
                Some(frame) => {
                    frame.origin
                        + frame.axes * (self.axes.transposed() * self.vector(at, item.scope)?)
                }
                None => self.point(at, item.scope)?,
            };
        self.names.points.define(item, point)
    }
}
