//! Joining a DAVE-ML file to an aircraft, by the standard's variable names.

use super::{
    daveml::{Model, Variable, unit_size},
    units::{Quantity, Units},
};
use hardloop_core::input::{Error, Fields, Loader, Node, Place, Result, Scope};
use hardloop_numerics::table::{Range, RangeLimiter};

/// What aerodynamics and an engine can depend on. Angles are in radians.
pub struct FlightCondition<'a> {
    pub altitude: f64,
    pub speed: f64,
    pub alpha: f64,
    pub beta: f64,
    pub mach: f64,
    pub dynamic_pressure: f64,
    /// About the body's axes, relative to the air.
    pub rates: [f64; 3],
    /// Of each control, then of the flap.
    pub positions: &'a [f64],
}

type ReadCondition = fn(&FlightCondition<'_>) -> f64;

const STANDARD_INPUTS: &[(&str, Quantity, ReadCondition)] = &[
    ("trueAirspeed", Quantity::Speed, |now| now.speed),
    ("angleOfAttack", Quantity::Angle, |now| {
        now.alpha.to_degrees()
    }),
    ("angleOfSideslip", Quantity::Angle, |now| {
        now.beta.to_degrees()
    }),
    ("mach", Quantity::Ratio, |now| now.mach),
    ("dynamicPressure", Quantity::Pressure, |now| {
        now.dynamic_pressure
    }),
    ("altitudeMSL", Quantity::Length, |now| now.altitude),
    ("heightOfCgWrtRwy", Quantity::Length, |now| now.altitude),
    ("bodyAngularRate_Roll", Quantity::AngularRate, |now| {
        now.rates[0].to_degrees()
    }),
    ("bodyAngularRate_Pitch", Quantity::AngularRate, |now| {
        now.rates[1].to_degrees()
    }),
    ("bodyAngularRate_Yaw", Quantity::AngularRate, |now| {
        now.rates[2].to_degrees()
    }),
];

/// A variable, and the size of its unit in the aircraft's.
#[derive(Clone, Copy, Debug)]
pub struct ScaledVariable {
    variable: usize,
    scale: f64,
}

#[derive(Clone, Copy, Debug)]
enum InputSource {
    Flight(ReadCondition),
    Position(usize),
    Constant(f64),
}

/// A file whose every input has a source.
#[derive(Clone, Debug)]
pub struct BoundModel {
    model: Model,
    units: Units,
    /// The start of the file.
    place: Place,
    sources: Vec<(ScaledVariable, InputSource)>,
}

/// The text at `key`, unless that is missing or empty, which is how a parameter leaves it out.
pub fn optional_text(
    fields: Fields<'_>,
    key: &str,
    scope: &Scope,
) -> Result<Option<(String, Place)>> {
    let text = fields.optional(key, |node| Ok((node.text(scope)?, scope.place_of(node))))?;
    Ok(text.filter(|(text, _)| !text.is_empty()))
}

/// Fails if `table` has `key`, which only a DAVE-ML file would give a meaning.
pub fn refuse_without_file(table: &Node, key: &str) -> Result<()> {
    table.get(key).map_or(Ok(()), |node| {
        Err(node.error(format!("`{key}` has no effect without a `daveml` file")))
    })
}

impl BoundModel {
    /// The file that the key `daveml` names, if any, with the constants of the key `set`.
    pub fn open(
        fields: Fields<'_>,
        units: Units,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Option<Self>> {
        if fields.get("daveml").is_none() {
            for key in ["set", "variable", "drag_axis"] {
                refuse_without_file(fields.node(), key)?;
            }
        }
        let Some((name, place)) = optional_text(fields, "daveml", scope)? else {
            return Ok(None);
        };
        let source = loader.read_referenced(&name, &place)?;
        let mut file = Self {
            model: Model::compile(&source, loader)?,
            units,
            place: source.place(0..0),
            sources: Vec::new(),
        };
        for entry in fields.entries("set")? {
            let variable = file.input(&entry.key, &entry.place)?;
            let value = InputSource::Constant(entry.node.number(scope)?);
            file.sources.push((
                ScaledVariable {
                    variable,
                    scale: 1.0,
                },
                value,
            ));
        }
        Ok(Some(file))
    }

    pub fn name(&self) -> &str {
        self.place.source().name()
    }

    /// Gives the position of a control to the variables that `names` lists.
    pub fn drive(
        &mut self,
        names: &Node,
        scope: &Scope,
        position: usize,
        quantity: Quantity,
    ) -> Result<()> {
        let mut names = names.one_or_more().iter();
        names.try_for_each(|name| {
            self.drive_one(&name.text(scope)?, &name.place, position, quantity)
        })
    }

    pub fn drive_one(
        &mut self,
        name: &str,
        place: &Place,
        position: usize,
        quantity: Quantity,
    ) -> Result<()> {
        let reading = self.reading(self.input(name, place)?, quantity)?;
        self.sources
            .push((reading, InputSource::Position(position)));
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.model.find(name).is_some()
    }

    /// Feeds the standard inputs from the flight, and refuses any other that has no value.
    pub fn in_flight(mut self) -> Result<Self> {
        for &(name, quantity, read) in STANDARD_INPUTS {
            if let Some(variable) = self
                .model
                .find(name)
                .filter(|&variable| self.is_open(variable))
            {
                self.sources
                    .push((self.reading(variable, quantity)?, InputSource::Flight(read)));
            }
        }
        self.at_rest()
    }

    /// Refuses any input that has no value, and computes what is constant.
    pub fn at_rest(mut self) -> Result<Self> {
        let mut variables = self.model.variables().iter().enumerate();
        let is_missing =
            |&(at, variable): &(usize, &Variable)| self.is_open(at) && variable.initial.is_none();
        if let Some((_, Variable { name, place, .. })) = variables.find(is_missing) {
            return Err(
                Error::at(place, format!("nothing gives the input `{name}` a value"))
                    .with_help("name it as a control's `variable`, or give it a constant in `set`"),
            );
        }
        for &(reading, origin) in &self.sources {
            if let InputSource::Constant(value) = origin {
                self.model.set(reading.variable, value);
            }
        }
        self.model.evaluate(false);
        Ok(self)
    }

    /// The variable of this name, if there is one.
    pub fn optional(&self, name: &str, quantity: Quantity) -> Result<Option<ScaledVariable>> {
        let found = self.model.find(name);
        found
            .map(|variable| self.reading(variable, quantity))
            .transpose()
    }

    pub fn require(&self, name: &str, quantity: Quantity) -> Result<ScaledVariable> {
        let missing = || Error::new(format!("`{}` has no variable named `{name}`", self.name()));
        self.optional(name, quantity)?.ok_or_else(missing)
    }

    /// The value of a variable that does not depend on the flight, if there is one of this name.
    pub fn constant(&self, name: &str, quantity: Quantity) -> Result<Option<f64>> {
        match self
            .optional(name, quantity)?
            .map(|reading| self.get(reading))
        {
            Some(value) if !value.is_finite() => Err(Error::at(
                &self.place,
                format!("`{name}` is not a finite constant"),
            )),
            value => Ok(value),
        }
    }

    pub fn range_of(&self, name: &str, quantity: Quantity) -> Range {
        self.require(name, quantity)
            .map_or(Range::ALL, |ScaledVariable { variable, scale }| {
                let range = self.model.range_of(variable);
                Range::new(range.low * scale, range.high * scale)
            })
    }

    pub fn evaluate(&mut self, condition: &FlightCondition<'_>, limiter: &mut RangeLimiter) {
        for &(ScaledVariable { variable, scale }, origin) in &self.sources {
            let value = match origin {
                InputSource::Flight(read) => read(condition),
                InputSource::Position(index) => condition.positions[index],
                InputSource::Constant(value) => value,
            };
            self.model.set(variable, value / scale);
        }
        limiter.is_exceeded |= self.model.evaluate(limiter.extrapolates);
    }

    #[inline]
    pub fn get(&self, reading: ScaledVariable) -> f64 {
        self.model.get(reading.variable) * reading.scale
    }

    fn is_open(&self, variable: usize) -> bool {
        let is_wired = self.sources.iter().any(|(fed, _)| fed.variable == variable);
        !is_wired && !self.model.variables()[variable].is_computed
    }

    fn input(&self, name: &str, place: &Place) -> Result<usize> {
        match self.model.find(name) {
            Some(variable) if self.is_open(variable) => Ok(variable),
            Some(_) => Err(Error::at(place, format!("`{name}` has a source already"))),
            None => {
                let inputs = self
                    .model
                    .variables()
                    .iter()
                    .filter(|variable| !variable.is_computed);
                let kind = format!("input of {}:", self.name());
                Err(Error::unknown(
                    place,
                    &kind,
                    name,
                    inputs.map(|variable| &variable.name),
                ))
            }
        }
    }

    fn reading(&self, variable: usize, quantity: Quantity) -> Result<ScaledVariable> {
        let Variable {
            name, units, place, ..
        } = &self.model.variables()[variable];
        match unit_size(units) {
            Some((measured, size)) if measured == quantity => {
                let scale = size / self.units.size(quantity);
                Ok(ScaledVariable { variable, scale })
            }
            _ => {
                let wanted = Some(self.units.name(quantity)).filter(|unit| !unit.is_empty());
                let wanted = wanted.unwrap_or("nd");
                Err(Error::at(
                    place,
                    format!("`{name}` is in `{units}`, which does not convert to `{wanted}`"),
                ))
            }
        }
    }
}
