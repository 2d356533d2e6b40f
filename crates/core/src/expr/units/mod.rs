//! The unit of an expression's result, from those of its signals.
//!
//! Sums, limits and choices keep a unit. A factor may be a gain or a conversion, which only the
//! user knows, so it makes the unit ambiguous.

mod inference;

use std::fmt;

use crate::signal::unit::{Conversion, conversion};

/// How near a factor or an offset must be to a conversion's to count as it, as 57.3 and 273 do.
const TOLERANCE: f64 = 1e-3;
const ANGLES: [(&str, &str); 3] = [("deg", "rad"), ("deg/s", "rad/s"), ("deg/s^2", "rad/s^2")];
/// Each scale of temperature, and the one that counts the same degrees from absolute zero.
const TEMPERATURES: [(&str, &str); 2] = [("degC", "K"), ("degF", "degR")];

/// A unit, and where it comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct UnitSource {
    /// The unit.
    pub unit: String,
    /// The signal that has it. Time and a function's angle have none: they are so often a ramp or
    /// a gain that any signal's unit takes precedence.
    pub signal: Option<String>,
}

/// What is known of a value's unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    /// It is this constant, which takes the unit of the other operand.
    Number(f64),
    /// It varies, and has no unit.
    Unitless,
    /// It is in this unit.
    Known(UnitSource),
    /// A difference of temperatures, which converts with no offset.
    Difference(UnitSource),
    /// Values in one or more units, changed by factors. Each has its factor, if that is a number.
    Ambiguous(Vec<(UnitSource, Option<f64>)>),
}

/// Why an expression cannot be given a unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    /// Two units of one quantity meet, and nothing says which of them the result is in.
    Mixed(UnitSource, UnitSource),
    /// A value in the first unit has had a factor, and meets a value in the second.
    Scaled(UnitSource, UnitSource),
}

impl Conflict {
    /// The cause, and the remedy.
    pub fn explain(&self) -> (String, String) {
        match self {
            Self::Mixed(first, second) => {
                let (name, unit) = (second.signal.as_deref().unwrap_or("…"), &first.unit);
                let difference = match first.is_temperature() {
                    true => format!(
                        ", or with `1 * {name}` if it is a difference in degrees of that size"
                    ),
                    false => String::new(),
                };
                (
                    format!("{first} meets {second}, so the unit of the result is in doubt"),
                    format!(
                        "name one in `[expression]` in the other's unit, as in \
                         `{{ value = \"{name}\", unit = \"{unit}\" }}`{difference}"
                    ),
                )
            }
            Self::Scaled(scaled, other) => (
                format!("{scaled} is scaled and then meets {other}, so its unit is in doubt"),
                format!(
                    "name the scaled part in `[expression]` with its unit: `unit = \"{}\"` if it \
                     is converted already, or `unit = \"{}\"` to have it converted",
                    other.unit, scaled.unit
                ),
            ),
        }
    }
}

impl fmt::Display for UnitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value in `{}`", self.unit)?;
        (self.signal.iter()).try_for_each(|signal| write!(f, " from `{signal}`"))
    }
}

impl UnitSource {
    fn of_function(unit: &str) -> Self {
        Self {
            unit: unit.to_owned(),
            signal: None,
        }
    }

    /// The conversion to `unit`, if that is another unit of the same quantity.
    pub fn conversion_to(&self, unit: &str) -> Option<Conversion> {
        conversion(&self.unit, unit).filter(|&it| it != Conversion::IDENTITY)
    }

    fn has_unit(&self, unit: &str) -> bool {
        conversion(&self.unit, unit) == Some(Conversion::IDENTITY)
    }

    fn is_temperature(&self) -> bool {
        conversion(&self.unit, "K").is_some()
    }

    fn in_unit(&self, unit: &str) -> Self {
        Self {
            unit: unit.to_owned(),
            signal: self.signal.clone(),
        }
    }

    /// Whether `factor` is the one that turns this unit into `unit`.
    pub fn is_converted_by(&self, factor: Option<f64>, unit: &str) -> bool {
        let both = self.conversion_to(unit).zip(factor);
        both.is_some_and(|(it, factor)| it.offset == 0.0 && is_near(factor.abs(), it.scale))
    }
}

fn is_near(value: f64, exact: f64) -> bool {
    (value / exact - 1.0).abs() < TOLERANCE
}

impl Unit {
    /// The unit of a signal that declares it. `None` is time.
    pub fn declared(unit: &str, signal: Option<&str>) -> Self {
        // Only the spellings of no unit at all convert to both.
        if conversion(unit, "m").and(conversion(unit, "s")).is_some() {
            return Self::Unitless;
        }
        Self::Known(UnitSource {
            unit: unit.to_owned(),
            signal: signal.map(str::to_owned),
        })
    }

    /// The unit to give to a signal of this value, if it comes from another signal.
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Known(origin) if origin.signal.is_some() => Some(&origin.unit),
            _ => None,
        }
    }

    /// The unit and its source, if the unit is known.
    pub fn origin(&self) -> Option<&UnitSource> {
        match self {
            Self::Known(origin) | Self::Difference(origin) => Some(origin),
            _ => None,
        }
    }

    /// What turns it into `unit`, if it is known to be in another unit of that quantity.
    pub fn conversion_to(&self, unit: &str) -> Option<Conversion> {
        let mut conversion = self.origin()?.conversion_to(unit)?;
        if let Self::Difference(_) = self {
            conversion.offset = 0.0;
        }
        Some(conversion)
    }

    /// The unit that it may or may not have been converted from, for a reader that wants `unit`.
    pub fn ambiguity_for(&self, unit: &str) -> Option<&(UnitSource, Option<f64>)> {
        let Self::Ambiguous(scaled) = self else {
            return None;
        };
        (scaled.iter()).find(|(origin, _)| origin.conversion_to(unit).is_some())
    }

    /// After a factor, which is `None` if it is no number.
    pub fn scaled(self, factor: Option<f64>) -> Self {
        match self {
            _ if factor == Some(0.0) && !self.is_from_signal() => Self::Unitless,
            Self::Number(_) | Self::Unitless => Self::Unitless,
            Self::Known(origin) | Self::Difference(origin) => {
                Self::Ambiguous(vec![(origin, factor)])
            }
            Self::Ambiguous(mut scaled) => {
                for (_, so_far) in &mut scaled {
                    *so_far = so_far.zip(factor).map(|(a, b)| a * b);
                }
                Self::Ambiguous(scaled)
            }
        }
    }

    /// Ambiguous between its own units and those of `other`.
    fn union(self, other: Self) -> Self {
        let mut all: Vec<(UnitSource, Option<f64>)> = Vec::new();
        for unit in [self, other] {
            let Self::Ambiguous(scaled) = unit.scaled(Some(1.0)) else {
                continue;
            };
            for (origin, factor) in scaled {
                match all.iter_mut().find(|(it, _)| it.unit == origin.unit) {
                    Some((_, known)) => *known = known.filter(|&it| Some(it) == factor),
                    None => all.push((origin, factor)),
                }
            }
        }
        match all.is_empty() {
            true => Self::Unitless,
            false => Self::Ambiguous(all),
        }
    }

    fn is_from_signal(&self) -> bool {
        match self {
            Self::Ambiguous(scaled) => scaled.iter().any(|(it, _)| it.signal.is_some()),
            other => other.origin().is_some_and(|it| it.signal.is_some()),
        }
    }

    /// After `radians` or `degrees`. `direction` orders each pair of [`ANGLES`] as (from, to).
    fn angle_converted(
        self,
        direction: fn((&'static str, &'static str)) -> (&'static str, &'static str),
    ) -> Self {
        let changed = |origin: &UnitSource| {
            let mut pairs = ANGLES.into_iter().map(direction);
            (pairs.find(|(from, _)| origin.has_unit(from))).map(|(_, to)| origin.in_unit(to))
        };
        let is_angular = |origin: &UnitSource| {
            (ANGLES.iter()).any(|(unit, _)| conversion(&origin.unit, unit).is_some())
        };
        match self {
            Self::Known(origin) if let Some(changed) = changed(&origin) => Self::Known(changed),
            Self::Known(origin) if is_angular(&origin) => Self::Known(origin).scaled(None),
            Self::Ambiguous(mut scaled) if scaled.iter().any(|(it, _)| is_angular(it)) => {
                for (origin, factor) in &mut scaled {
                    match changed(origin) {
                        Some(changed) => *origin = changed,
                        None => *factor = None,
                    }
                }
                Self::Ambiguous(scaled)
            }
            _ => Self::Known(UnitSource::of_function(direction(ANGLES[0]).1)),
        }
    }

    /// After `number` is added. A temperature that gets its scale's offset has been converted.
    fn shifted(self, number: f64) -> Self {
        let Self::Known(origin) = &self else {
            return self;
        };
        let pairs = TEMPERATURES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        for (_, to) in pairs.filter(|(from, _)| origin.has_unit(from)) {
            if (origin.conversion_to(to)).is_some_and(|it| is_near(number, it.offset)) {
                return Self::Known(origin.in_unit(to));
            }
        }
        self
    }
}
