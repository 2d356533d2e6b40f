//! The reader of one file: its names, and the kinds of value that every section uses.

use std::{collections::HashMap, sync::Arc};

use super::{
    instance::Instance,
    quota::Quotas,
    symbols::SymbolTable,
    unknowns::Unknowns,
    urdf::{Pose, Stops},
};
use crate::multibody::{
    description::{Description, GROUND},
    forces::{Element, Force, Quantity},
};
use hardloop_core::{
    dynamics::Input,
    input::{Fields, Loader, Node, Result, Scope, Value},
    signal::Port,
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// No mechanism is this large, and squares of larger numbers lose every digit that matters.
const MAX_COMPONENT: f64 = 1e9;

/// How a bar with a `length` differs from its drawing.
#[derive(Clone, Copy)]
pub(super) struct BarStretch {
    pub middle: Vec3,
    pub axis: Vec3,
    pub strain: f64,
}

/// What a file has named, including all in its parts.
pub(super) struct Namespace {
    pub points: SymbolTable<Vec3>,
    /// The frames of URDF links.
    pub frames: SymbolTable<Pose>,
    pub bodies: SymbolTable<usize>,
    pub joints: SymbolTable<usize>,
    pub inputs: SymbolTable<Quantity>,
    /// The units of this file's own inputs.
    pub input_units: HashMap<String, String>,
    /// This file's own states and expressions.
    pub variables: SymbolTable<()>,
    pub tables: SymbolTable<usize>,
    /// This file's prefix and parameters, for the messages about its formulas.
    pub file: Arc<(String, Vec<String>)>,
    /// The stops of each URDF robot.
    pub stops: Vec<Stops>,
    /// Everything that has outputs.
    parts: SymbolTable<()>,
}

impl Namespace {
    pub fn new() -> Self {
        let mut names = Self {
            points: SymbolTable::new("point"),
            frames: SymbolTable::new("frame"),
            bodies: SymbolTable::new("body"),
            joints: SymbolTable::new("joint"),
            inputs: SymbolTable::new("input"),
            input_units: HashMap::new(),
            variables: SymbolTable::new("state or an expression"),
            tables: SymbolTable::new("table"),
            file: Arc::default(),
            stops: Vec::new(),
            parts: SymbolTable::new("part"),
        };
        names.alias_body("ground".to_owned(), GROUND);
        names
    }

    /// Gives a name to a body from outside the file.
    pub fn alias_body(&mut self, name: String, body: usize) {
        self.parts.insert(name.clone(), ());
        self.bodies.insert(name, body);
    }

    /// Takes in the names of a part, as `PART.NAME`.
    pub fn merge_part(&mut self, part: &str, names: Self) {
        self.points.merge_part(part, names.points);
        self.frames.merge_part(part, names.frames);
        self.bodies.merge_part(part, names.bodies);
        self.joints.merge_part(part, names.joints);
        self.inputs.merge_part(part, names.inputs);
        self.tables.merge_part(part, names.tables);
        self.stops.extend(names.stops);
    }
}

pub(super) struct Reader<'a> {
    pub model: &'a mut Description,
    pub loader: &'a mut Loader,
    pub stretches: &'a mut HashMap<usize, BarStretch>,
    pub quotas: &'a Quotas,
    pub unknowns: &'a Unknowns,
    /// What goes before this file's names in the whole model.
    pub prefix: String,
    /// This file's origin in the whole model.
    pub origin: Vec3,
    /// Its axes there, which are left-handed in a mirror image.
    pub axes: Mat3,
    /// The inputs that including files supply, to this one and to its parts.
    pub given: SymbolTable<Quantity>,
    pub names: Namespace,
}

impl<'a> Reader<'a> {
    pub fn new(
        model: &'a mut Description,
        loader: &'a mut Loader,
        stretches: &'a mut HashMap<usize, BarStretch>,
        quotas: &'a Quotas,
        unknowns: &'a Unknowns,
    ) -> Self {
        Self {
            model,
            loader,
            stretches,
            quotas,
            unknowns,
            prefix: String::new(),
            origin: Vec3::ZERO,
            axes: Mat3::IDENTITY,
            given: SymbolTable::new("input"),
            names: Namespace::new(),
        }
    }

    /// An input of this file. Unless the including file supplies it, it is one of the whole model.
    pub fn declare_input(&mut self, name: &str, unit: &str, default: f64) -> Quantity {
        let port = Port::new(format!("{}{name}", self.prefix), unit);
        let input = self
            .given
            .get(name)
            .unwrap_or_else(|| self.model.add_input(Input { port, default }));
        self.names.inputs.insert(name.to_owned(), input);
        self.names
            .input_units
            .insert(name.to_owned(), unit.to_owned());
        input
    }

    pub fn full_name(&self, instance: &Instance) -> String {
        format!("{}{}", self.prefix, instance.name)
    }

    /// Reserves the item's name, and returns the one that it has in the whole model.
    pub fn register_name(&mut self, instance: &Instance) -> Result<String> {
        self.names.parts.define(instance, ())?;
        Ok(self.full_name(instance))
    }

    /// The same for a force element. It may share its name with a marker, such as the one whose motion
    /// it reads, since they have different outputs.
    fn register_element_name(&mut self, instance: &Instance) -> Result<String> {
        self.register_name(instance).or_else(|error| {
            let name = self.full_name(instance);
            let is_shared = self.model.markers.iter().any(|it| it.name == name)
                && self.model.elements.iter().all(|it| it.name != name);
            if is_shared { Ok(name) } else { Err(error) }
        })
    }

    /// Refuses, in a planar model, the `keys` that need a third dimension.
    pub fn reject_if_planar(&self, fields: Fields, keys: &[&str]) -> Result<()> {
        match keys.iter().find_map(|key| Some((key, fields.get(key)?))) {
            Some((key, node)) if self.model.planar => {
                Err(node.error(format!("a planar model has no `{key}` here")))
            }
            _ => Ok(()),
        }
    }

    /// Two components in a planar model, and otherwise three.
    pub fn components<T: Copy>(
        &self,
        node: &Node,
        zero: T,
        mut read: impl FnMut(&Node) -> Result<T>,
    ) -> Result<[T; 3]> {
        match (node.list()?, self.model.planar) {
            ([x, y], true) => Ok([read(x)?, read(y)?, zero]),
            ([x, y, z], false) => Ok([read(x)?, read(y)?, read(z)?]),
            (_, true) => Err(node.error("expected [x, y], as the model is planar")),
            ([_, _], false) => Err(node
                .error("expected [x, y, z]")
                .with_help("a model in a plane needs `planar = true`")),
            (_, false) => Err(node.error("expected [x, y, z]")),
        }
    }

    /// A vector, in the whole model's axes.
    pub fn vector(&self, node: &Node, scope: &Scope) -> Result<Vec3> {
        let component = |node: &Node| match node.number(scope)? {
            x if x.abs() <= MAX_COMPONENT => Ok(x),
            x => Err(node.error(format!("expected at most {MAX_COMPONENT:e}, found {x:e}"))),
        };
        Ok(self.axes * Vec3(self.components(node, 0.0, component)?))
    }

    /// A rotation or its rate, in this file's axes: one number in a planar model.
    pub fn rotation_vector(&self, node: &Node, scope: &Scope) -> Result<Vec3> {
        if self.model.planar {
            return Ok(Vec3::Z * node.number(scope)?);
        }
        self.components(node, 0.0, |node| node.number(scope))
            .map(Vec3)
    }

    /// The `rotation` of an entry, in this file's axes.
    pub fn rotation(&self, fields: Fields, scope: &Scope) -> Result<Mat3> {
        let angles = fields.optional("rotation", |node| self.rotation_vector(node, scope))?;
        Ok(angles.map_or(Mat3::IDENTITY, Mat3::from_roll_pitch_yaw))
    }

    /// A point's name or its coordinates.
    pub fn point(&self, node: &Node, scope: &Scope) -> Result<Vec3> {
        match node.value {
            Value::Text(_) => self.names.points.find(node, scope),
            Value::List(_) => Ok(self.origin + self.vector(node, scope)?),
            _ => Err(node.expected("a point's name or its coordinates")),
        }
    }

    /// A point that is drawn on `body`, corrected for the `length` of a bar.
    pub fn on_body(&self, body: usize, point: Vec3) -> Vec3 {
        self.stretches.get(&body).map_or(
            point,
            |&BarStretch {
                 middle,
                 axis,
                 strain,
             }| { point + axis * ((point - middle).dot(axis) * strain) },
        )
    }

    /// The entry's `body`, and its point `at`, which is the centre of mass unless given.
    pub fn body_and_point(&self, fields: Fields, scope: &Scope) -> Result<(usize, Vec3)> {
        let body = self.names.bodies.find(fields.require("body")?, scope)?;
        let point = fields.optional("at", |at| self.point(at, scope))?;
        Ok((
            body,
            point.map_or(self.model.bodies[body].centre, |point| {
                self.on_body(body, point)
            }),
        ))
    }

    /// The entry's two `bodies`.
    pub fn pair(&self, fields: Fields, scope: &Scope) -> Result<[usize; 2]> {
        let node = fields.require("bodies")?;
        let [a, b] = node.list()? else {
            return Err(node.error("expected two bodies"));
        };
        match [
            self.names.bodies.find(a, scope)?,
            self.names.bodies.find(b, scope)?,
        ] {
            [a, b] if a == b => Err(node.error("expected two different bodies")),
            pair => Ok(pair),
        }
    }

    /// The entry's two `points`, one on each of `bodies`.
    pub fn ends(&self, fields: Fields, bodies: [usize; 2], scope: &Scope) -> Result<[Vec3; 2]> {
        let node = fields.require("points")?;
        let [a, b] = node.list()? else {
            return Err(node.error("expected two points, one on each body"));
        };
        Ok([
            self.on_body(bodies[0], self.point(a, scope)?),
            self.on_body(bodies[1], self.point(b, scope)?),
        ])
    }

    /// The quantity at `key`, or `default`.
    pub fn quantity_or(
        &mut self,
        fields: Fields,
        key: &str,
        default: f64,
        scope: &Scope,
    ) -> Result<Quantity> {
        fields
            .get(key)
            .map_or(Ok(Quantity::Constant(default)), |node| {
                self.quantity(node, scope)
            })
    }

    pub fn add_element(
        &mut self,
        instance: &Instance,
        bodies: [usize; 2],
        force: Box<dyn Force>,
    ) -> Result<()> {
        let name = self.register_element_name(instance)?;
        self.model.elements.push(Element {
            name,
            bodies,
            force,
        });
        Ok(())
    }
}

/// An element's two bodies, and what it does.
pub(super) type ElementResult = Result<([usize; 2], Box<dyn Force>)>;
