//! Parameters that have units, in keys that take SI units.

use std::borrow::Cow;

use super::{Error, Node, Place, Result, Scope, Value, range_syntax, scope::compile};
use crate::{
    expr::{Inferred, compound_conversion},
    signal::unit::{Conversion, conversion},
};

impl Scope {
    /// This scope, for keys in SI units: [`Node::number`] applies [`si_factor`](Self::si_factor).
    pub fn in_si(&self) -> Cow<'_, Self> {
        self.with_conversion(self.has_units())
    }

    /// This scope, with numbers as they are written.
    pub fn as_written(&self) -> Cow<'_, Self> {
        self.with_conversion(false)
    }

    fn with_conversion(&self, converts_to_si: bool) -> Cow<'_, Self> {
        let mut scope = Cow::Borrowed(self);
        if self.converts_to_si != converts_to_si {
            scope.to_mut().converts_to_si = converts_to_si;
        }
        scope
    }

    /// What turns the value of a formula into SI units. Only one name is converted. Any other
    /// formula of a parameter that is not in SI units is an error, unless it converts that itself.
    pub fn si_factor(&self, text: &str, place: &Place) -> Result<f64> {
        if !self.has_units() {
            return Ok(1.0);
        }
        let mut text = match range_syntax::has_range(text) {
            true => self.expand_formula(text, place)?,
            false => text.to_owned(),
        };
        for name in compile(&text, place)?.variables() {
            if self.unit(name).is_some_and(is_degrees) {
                text = text.replace(&format!("radians({name})"), "(1)");
            }
        }
        let expression = compile(&text, place)?;
        let (mut units, mut culprit) = (Vec::new(), None);
        for name in expression.variables() {
            let factor = self.factor_of(name, place)?;
            if expression.as_variable().is_some() {
                return Ok(factor);
            }
            // The other names are plain factors, so a sum with one is never taken as converted.
            units.push(match self.unit(name).filter(|_| factor != 1.0) {
                Some(unit) => {
                    culprit.get_or_insert((name, unit));
                    Inferred::declared(unit)
                }
                None => Inferred::Ratio,
            });
        }
        let Some((name, unit)) = culprit else {
            return Ok(1.0);
        };
        let found = expression.dimension(&units, &[]);
        if found.is_ok_and(|it| to_si(&it) == Some(Conversion::IDENTITY)) {
            return Ok(1.0);
        }
        let message = format!(
            "this takes SI units, but `{name}` is in `{unit}`, and a formula converts none"
        );
        Err(Error::at(place, message).with_help(format!(
            "use one name alone, or convert it first in a parameter, as `{{ value = \"{name}\", unit = \"…\" }}` with its SI unit"
        )))
    }

    /// Whether a parameter with no unit that is given this value would not be in SI units.
    pub(super) fn hides_unit(&self, node: &Node) -> bool {
        match &node.value {
            Value::Text(text) => !self.si_factor(text, &node.place).is_ok_and(|it| it == 1.0),
            _ => node.get("value").is_some_and(|it| self.hides_unit(it)),
        }
    }

    fn factor_of(&self, name: &str, place: &Place) -> Result<f64> {
        if self.hidden_units.contains(name) {
            let message = format!(
                "this takes SI units, but `{name}` has no unit, and comes from a parameter that is not in SI units"
            );
            return Err(Error::at(place, message)
                .with_help(format!("declare `{name}` as `{{ value, unit }}`")));
        }
        let unit = self.unit(name).unwrap_or_default();
        // Spellings of no unit at all convert to everything.
        if conversion(unit, "m").and(conversion(unit, "s")).is_some() {
            return Ok(1.0);
        }
        let conversion = to_si(&Inferred::declared(unit));
        conversion.map(|it| it.scale).ok_or_else(|| {
            let message = format!(
                "this takes SI units, but `{name}` is in `{unit}`, which is unknown or ambiguous"
            );
            Error::at(place, message).with_help("give it in a unit such as `kg`, `mm` or `N*s/m`")
        })
    }
}

fn to_si(unit: &Inferred) -> Option<Conversion> {
    match unit {
        Inferred::Known(own) | Inferred::Scaled(own, _) => {
            unit.conversion_to(&Inferred::Known(own.coherent()))
        }
        _ => None,
    }
}

/// Whether `radians` turns `unit` into SI, as it does `deg` and `deg/s`.
fn is_degrees(unit: &str) -> bool {
    let is_same = |it: &&str| compound_conversion(unit, it) == Some(Conversion::IDENTITY);
    ["deg", "deg/s"].iter().any(is_same)
}
