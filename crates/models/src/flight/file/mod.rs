//! An aircraft's model file.

mod body;
mod controls;
mod engine;

use nalgebra::Vector3;

use super::{
    aero::{AeroFile, Aerodynamics, DragAxis, F16_SURFACES, Geometry, Tables},
    airframe::{Airframe, Environment},
    atmosphere::{Atmosphere, Kind},
    binding::{BoundModel, optional_text, refuse_without_file},
    control::Control,
    outputs,
    units::{Quantity, STANDARD_GRAVITY, Units},
};
use crate::flight::keys;
use hardloop_core::{
    expr,
    input::{Entry, Error, Fields, Loader, Node, Result, Scope},
    keys::KeyTable,
};

struct Reader<'a> {
    root: Fields<'a>,
    scope: &'a Scope,
    units: Units,
    loader: &'a mut Loader,
}

/// Reads a model file. `params` are a rig's values for its parameters, and the rig's own scope.
pub fn read(root: &Node, params: Option<(&Node, &Scope)>, loader: &mut Loader) -> Result<Airframe> {
    let fields = keys::AIRCRAFT.fields(root)?;
    let scope = &Scope::declare(root.get("params"), params)?;
    fields
        .require("type")?
        .choice(scope, "type", &[("aircraft", ())])?;
    let units = fields.optional("units", |node| node.choice(scope, "units", &Units::ALL))?;
    let units = units.unwrap_or(Units::Si);
    let mut reader = Reader {
        root: fields,
        scope,
        units,
        loader,
    };

    let mut controls = reader.surfaces()?;
    let engine = reader.engine(&mut controls)?;
    let (aerodynamics, geometry, has_flap) = reader.aerodynamics(&controls)?;
    let flap = reader.flap()?.filter(|_| has_flap);
    reader.refuse_unread()?;
    let points = fields.named("points")?.iter();
    let points = points.map(|entry| Ok((new_name(entry)?, reader.vector(&entry.node)?)));
    Ok(Airframe {
        points: points.collect::<Result<_>>()?,
        body: reader.body()?,
        flap,
        environment: reader.environment()?,
        extrapolates: fields.boolean_or("extrapolate", false, scope)?,
        units,
        geometry,
        aerodynamics,
        engine,
        controls,
    })
}

fn new_name(entry: &Entry) -> Result<String> {
    let Entry { key, place, .. } = entry;
    expr::check_name(key).map_err(|cause| Error::at(place, cause))?;
    if outputs::is_taken(key) {
        return Err(Error::at(
            place,
            format!("every aircraft has a `{key}` already"),
        ));
    }
    Ok(key.clone())
}

impl<'a> Reader<'a> {
    fn table(&self, key: &str, keys: &KeyTable) -> Result<Option<Fields<'a>>> {
        self.root.optional(key, |node| keys.fields(node))
    }

    fn vector(&self, node: &Node) -> Result<Vector3<f64>> {
        match node.numbers(self.scope)?[..] {
            [x, y, z] => Ok(Vector3::new(x, y, z)),
            _ => Err(node.error("expected `[forward, right, down]`")),
        }
    }

    /// Refuses what the aerodynamics would not read, whatever the parameters chose.
    fn refuse_unread(&self) -> Result<()> {
        let aerodynamics = self.root.get("aerodynamics");
        let catalogue = |key| aerodynamics.is_some_and(|table| table.get(key).is_some());
        let flap = self.root.get("flap");
        if !catalogue("daveml") {
            let controls = self.root.named("control")?.iter().map(|entry| &entry.node);
            for table in controls.chain(flap) {
                refuse_without_file(table, "variable")?;
            }
        }
        match flap {
            Some(flap) if !catalogue("tables") && flap.get("variable").is_none() => Err(flap
                .error("the aerodynamics do not read this flap")
                .with_help("it needs `tables`, or a `variable` of their `daveml` file")),
            _ => Ok(()),
        }
    }

    fn environment(&self) -> Result<Environment> {
        let fields = self.table("environment", &keys::ENVIRONMENT)?;
        let get = |key| fields.and_then(|fields| fields.get(key));
        let kind = get("atmosphere").map(|node| node.choice(self.scope, "atmosphere", &Kind::ALL));
        let standard = STANDARD_GRAVITY / self.units.size(Quantity::Acceleration);
        Ok(Environment {
            atmosphere: Atmosphere::new(kind.unwrap_or(Ok(Kind::Standard))?, self.units),
            gravity: get("gravity").map_or(Ok(standard), |node| node.non_negative(self.scope))?,
            earth_radius: get("earth_radius")
                .map(|node| node.positive(self.scope))
                .transpose()?,
        })
    }

    /// The source, what it refers to, and whether it reads the flap.
    fn aerodynamics(&mut self, controls: &[Control]) -> Result<(Aerodynamics, Geometry, bool)> {
        let Some(fields) = self.table("aerodynamics", &keys::AERODYNAMICS)? else {
            let geometry = Geometry {
                area: 0.0,
                span: 1.0,
                chord: 1.0,
            };
            return Ok((Aerodynamics::None, geometry, false));
        };
        let scope = self.scope;
        let tables = optional_text(fields, "tables", scope)?;
        let is_university = fields.boolean_or("university", false, scope)?;
        if is_university && tables.is_none() {
            let message = "`university` repeats that code's mistakes in reading the tables, so it needs `tables`";
            return Err(fields.require("university")?.error(message));
        }
        match (
            BoundModel::open(fields, self.units, scope, self.loader)?,
            tables,
        ) {
            (Some(_), Some((_, place))) => {
                Err(Error::at(&place, "give `tables` or `daveml`, but not both"))
            }
            (Some(file), None) => self.aero_file(file, fields, controls),
            (None, Some((folder, place))) => {
                self.root
                    .require("flap")
                    .map_err(|error| error.with_help("the tables need a `[flap]`"))?;
                let tables = Tables::read(
                    &Loader::path_of(&folder, &place),
                    is_university,
                    self.loader,
                );
                let tables = Aerodynamics::Tables {
                    tables: Box::new(tables.map_err(|error| error.or_at(&place))?),
                    surfaces: f16_surfaces(controls, fields)?,
                    flap: controls.len(),
                };
                Ok((tables, self.geometry(None)?, true))
            }
            (None, None) => {
                let help = "aerodynamics come from `daveml`, `tables` or `polynomial`";
                let name = fields
                    .require("polynomial")
                    .map_err(|error| error.with_help(help))?;
                name.choice(scope, "polynomial", &[("f16", ())])?;
                let polynomial = Aerodynamics::Polynomial(f16_surfaces(controls, fields)?);
                Ok((polynomial, self.geometry(None)?, false))
            }
        }
    }

    fn aero_file(
        &mut self,
        mut file: BoundModel,
        fields: Fields<'_>,
        controls: &[Control],
    ) -> Result<(Aerodynamics, Geometry, bool)> {
        for (index, entry) in self.root.named("control")?.iter().enumerate() {
            let quantity = controls[index].position.1;
            let standard = format!("{}Deflection", entry.key);
            match entry.node.get("variable") {
                Some(names) => file.drive(names, self.scope, index, quantity)?,
                None if file.has(&entry.key) => {
                    file.drive_one(&entry.key, &entry.place, index, quantity)?
                }
                None => file.drive_one(&standard, &entry.place, index, quantity)?,
            }
        }
        let flap = self.root.get("flap").and_then(|flap| flap.get("variable"));
        if let Some(names) = flap {
            file.drive(names, self.scope, controls.len(), Quantity::Angle)?;
        }
        let file = file.in_flight()?;
        let geometry = self.geometry(Some(&file))?;
        let given = fields.get("drag_axis");
        let axis = given.map(|node| node.choice(self.scope, "axis", &DragAxis::ALL));
        let file = AeroFile::new(file, axis.unwrap_or(Ok(DragAxis::Wind))?)?;
        if let Some(node) = given.filter(|_| !file.has_drag()) {
            let name = file.name();
            return Err(node.error(format!(
                "`{name}` gives forces along the body's axes, and no drag"
            )));
        }
        Ok((Aerodynamics::File(Box::new(file)), geometry, flap.is_some()))
    }

    /// What a DAVE-ML file says comes first, because its coefficients refer to that.
    fn geometry(&mut self, file: Option<&BoundModel>) -> Result<Geometry> {
        let fields = self.table("geometry", &keys::GEOMETRY)?;
        let mut read = |key: &str, standard: &str, quantity| {
            let own = file
                .map(|file| file.constant(standard, quantity))
                .transpose()?
                .flatten();
            match (own, fields.and_then(|fields| fields.get(key))) {
                (Some(value), None) => Ok(value),
                (Some(value), Some(node)) => {
                    if (node.positive(self.scope)? / value - 1.0).abs() > 1e-3 {
                        let message =
                            format!("the DAVE-ML file's `{standard}`, {value}, is used instead");
                        self.loader.warn(node.error(message));
                    }
                    Ok(value)
                }
                (None, Some(node)) => node.positive(self.scope),
                (None, None) => Err(self
                    .root
                    .node()
                    .error(format!("missing key `geometry.{key}`"))),
            }
        };
        Ok(Geometry {
            area: read("area", "referenceWingArea", Quantity::Area)?,
            span: read("span", "referenceWingSpan", Quantity::Length)?,
            chord: read("chord", "referenceWingChord", Quantity::Length)?,
        })
    }
}

fn f16_surfaces(controls: &[Control], aerodynamics: Fields<'_>) -> Result<[usize; 3]> {
    let [elevator, aileron, rudder] = F16_SURFACES.map(|name| {
        let found = controls
            .iter()
            .position(|control| control.command == (name.to_owned(), Quantity::Angle));
        found.ok_or_else(|| {
            aerodynamics.node().error(format!(
                "these aerodynamics need a `[control.{name}]` in degrees"
            ))
        })
    });
    Ok([elevator?, aileron?, rudder?])
}
