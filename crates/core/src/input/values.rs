//! Reading a node as a number, a text, a time or a formula, with the file's parameters.

use super::{Error, Formula, Node, Result, Scope, Value, typos};
use crate::signal::Span;

impl Node {
    /// A finite number, or an expression of parameters that gives one.
    pub fn number(&self, scope: &Scope) -> Result<f64> {
        let number = match &self.value {
            Value::Integer(whole) => *whole as f64,
            Value::Float(number) => *number,
            Value::Text(text) if scope.converts_to_si => {
                scope.evaluate(text, &self.place)? * scope.si_factor(text, &self.place)?
            }
            Value::Text(text) => scope.evaluate(text, &self.place)?,
            _ => return Err(self.expected("a number")),
        };
        if number.is_finite() {
            Ok(number)
        } else {
            Err(self.error(format!("expected a finite number, found {number}")))
        }
    }

    /// A number above zero.
    pub fn positive(&self, scope: &Scope) -> Result<f64> {
        match self.number(scope)? {
            number if number > 0.0 => Ok(number),
            number => Err(self.error(format!("expected a number above 0, found {number}"))),
        }
    }

    /// A number that is zero or more.
    pub fn non_negative(&self, scope: &Scope) -> Result<f64> {
        match self.number(scope)? {
            number if number >= 0.0 => Ok(number),
            number => Err(self.error(format!("expected 0 or more, found {number}"))),
        }
    }

    /// A whole number in `range`.
    pub fn integer(&self, scope: &Scope, range: std::ops::RangeInclusive<i64>) -> Result<i64> {
        let number = self.number(scope)?;
        let whole = match self.value {
            Value::Integer(whole) => whole,
            _ => number as i64,
        };
        if whole as f64 == number && range.contains(&whole) {
            return Ok(whole);
        }
        let (low, high) = range.into_inner();
        Err(self.error(format!(
            "expected a whole number from {low} to {high}, found {number}"
        )))
    }

    /// A list of numbers.
    pub fn numbers(&self, scope: &Scope) -> Result<Vec<f64>> {
        self.list()?.iter().map(|item| item.number(scope)).collect()
    }

    /// `[min, max]`.
    pub fn interval(&self, scope: &Scope) -> Result<(f64, f64)> {
        match self.numbers(scope)?[..] {
            [min, max] if min < max => Ok((min, max)),
            _ => Err(self.error("expected `[least, most]`")),
        }
    }

    /// `true`, `false`, or an expression of parameters, which is true unless it is zero.
    pub fn boolean(&self, scope: &Scope) -> Result<bool> {
        match &self.value {
            Value::Boolean(flag) => Ok(*flag),
            Value::Text(_) | Value::Integer(0 | 1) => Ok(self.number(scope)? != 0.0),
            _ => Err(self.expected("true or false")),
        }
    }

    /// A string, with each `{expression}` in it replaced by its value.
    pub fn text(&self, scope: &Scope) -> Result<String> {
        match &self.value {
            Value::Text(text) => scope.interpolate(text, &self.place),
            _ => Err(self.expected("text")),
        }
    }

    /// The option that this text names. `kind` is what an error calls it.
    pub fn choice<T: Copy>(&self, scope: &Scope, kind: &str, options: &[(&str, T)]) -> Result<T> {
        let name = self.text(scope)?;
        let found = options.iter().find(|(known, _)| *known == name);
        found.map(|&(_, option)| option).ok_or_else(|| {
            let known = options.iter().map(|(known, _)| known);
            Error::unknown(&scope.place_of(self), kind, &name, known)
        })
    }

    /// A time such as `"5ms"`, or a rate such as `"600Hz"`.
    pub fn span(&self, scope: &Scope) -> Result<Span> {
        let text = match self.value {
            Value::Integer(_) | Value::Float(_) => self.place.text().to_owned(),
            Value::Text(_) => self.text(scope)?,
            _ => return Err(self.expected("a time such as \"5ms\"")),
        };
        let parsed = text.parse::<Span>();
        parsed.map_err(|cause| {
            let error = Error::at(&scope.place_of(self), cause.to_string());
            typos::with_hint(error, &text)
        })
    }

    /// A time that is a whole number of steps, at least one, as that number.
    pub fn steps(&self, scope: &Scope, step: Span) -> Result<u64> {
        let span = self.span(scope)?;
        let whole = span.whole_steps(step).filter(|&steps| steps > 0);
        whole.ok_or_else(|| {
            let near = step.times(span.steps_to_cover(step).max(1));
            self.error(format!(
                "{span} is not a whole multiple of the step, {step}"
            ))
            .with_help(format!("{near} is"))
        })
    }

    /// A signal's name, an expression of signals, or a constant.
    pub fn formula(&self, scope: &Scope) -> Result<Formula> {
        let text = match &self.value {
            Value::Text(text) => scope.expand_formula(text, &self.place)?,
            Value::Integer(_) | Value::Float(_) => format!("{:?}", self.number(scope)?),
            Value::Boolean(flag) => flag.to_string(),
            _ => return Err(self.expected("a signal, an expression or a number")),
        };
        Ok(Formula::new(text, &self.place))
    }
}
