//! Dimensional analysis of a model's formulas.
//!
//! A name with no unit could be in any, so a product that has one is not judged. One that has a bare
//! number is judged only for its scale. Nothing is converted: a formula computes with its numbers as they are written.

mod symbols;

use std::fmt;

use super::{Expression, Operation, Token, operation::UnitRule};
use crate::signal::unit::{Conversion, conversion};
pub use symbols::Dimension;

/// What is known of a value's unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Inferred {
    /// Nothing.
    Unknown,
    /// It is this number, in any unit.
    Number(f64),
    /// It is the result of a function such as `exp`: no unit as a factor, and any as a term.
    Ratio,
    /// It is a value in this unit times these numbers, which may be gains or conversions.
    Scaled(Dimension, Vec<f64>),
    /// It is in this unit.
    Known(Dimension),
}

/// The units of a table's value and of its arguments.
pub type TableUnits = (Inferred, [Inferred; 3]);

/// As [`conversion`], and also between prefixed and compound units, such as `mohm` and `V/A`.
pub fn compound_conversion(from: &str, to: &str) -> Option<Conversion> {
    // A hertz has the dimension of a radian a second, and is 2π of them.
    let is_clear = from.contains("Hz") == to.contains("Hz");
    let by_dimension = || Dimension::parse(from)?.conversion_to(&Dimension::parse(to)?);
    conversion(from, to).or_else(|| by_dimension().filter(|_| is_clear))
}

impl Inferred {
    /// That of a value which declares `unit`. One that cannot be read is not known.
    pub fn declared(unit: &str) -> Self {
        Dimension::parse(unit).map_or(Self::Unknown, Self::Known)
    }

    /// That of its rate of change.
    #[must_use]
    pub fn per_second(&self) -> Self {
        match self {
            Self::Known(dimension) => Self::Known(dimension.per_second()),
            _ => Self::Unknown,
        }
    }

    /// Whether it comes from a product, and is not one value's own.
    pub fn is_derived(&self) -> bool {
        matches!(self, Self::Known(it) | Self::Scaled(it, _) if it.is_from_product())
    }

    /// What turns it into the unit `wanted`, unless the two measure different things.
    pub fn conversion_to(&self, wanted: &Self) -> Option<Conversion> {
        match (self, wanted) {
            (Self::Known(own), Self::Known(wanted)) => own.conversion_to(wanted),
            // Its numbers may be in any unit. But if only its scale is off, some of them must mend that.
            (Self::Scaled(own, factors), Self::Known(wanted)) => {
                let scale = own.conversion_to(wanted).map_or(1.0, |it| it.scale);
                let scale = if has_product(factors, scale) {
                    1.0
                } else {
                    scale
                };
                Some(Conversion { scale, offset: 0.0 })
            }
            _ => Some(Conversion::IDENTITY),
        }
    }

    /// The unit of two values that are added or compared.
    fn join(self, other: Self) -> Result<Self, String> {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => match b.conversion_to(&a) {
                Some(Conversion::IDENTITY) => Ok(Self::Known(a.or_absolute(b))),
                Some(_) => Err(format!(
                    "a value in `{a}` meets one in `{b}`, and a formula converts no units: give one of them a name and the other's `unit` in `[expression]`"
                )),
                None => Err(format!("a value in `{a}` meets one in `{b}`")),
            },
            (known @ Self::Known(_), _) | (_, known @ Self::Known(_)) => Ok(known),
            (Self::Unknown, _) | (_, Self::Unknown) => Ok(Self::Unknown),
            (Self::Ratio, Self::Ratio) => Ok(Self::Ratio),
            _ => Ok(Self::Unknown),
        }
    }

    fn product(self, other: Self, exponent: f64) -> Self {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => Self::Known(a.times(&b.power(exponent))),
            (Self::Known(a), Self::Ratio) => Self::Known(a.power(1.0)),
            (Self::Ratio, Self::Known(b)) => Self::Known(b.power(exponent)),
            (Self::Ratio, Self::Ratio) => Self::Ratio,
            (a, b) => a.split().zip(b.split()).map_or(Self::Unknown, |(a, b)| {
                let factors =
                    a.1.into_iter()
                        .chain(b.1.iter().map(|it| it.powf(exponent)));
                Self::Scaled(a.0.times(&b.0.power(exponent)), factors.collect())
            }),
        }
    }

    /// Its unit and its numbers, as a factor.
    fn split(self) -> Option<(Dimension, Vec<f64>)> {
        match self {
            Self::Unknown => None,
            Self::Number(number) => Some((Dimension::ONE, vec![number.abs()])),
            Self::Ratio => Some((Dimension::ONE, Vec::new())),
            Self::Scaled(unit, factors) => Some((unit, factors)),
            Self::Known(unit) => Some((unit, Vec::new())),
        }
    }

    fn power(self, exponent: &Self) -> Self {
        match (self, exponent) {
            (Self::Known(base), Self::Number(exponent)) => Self::Known(base.power(*exponent)),
            _ => Self::Unknown,
        }
    }

    fn apply(operation: Operation, operands: Vec<Self>) -> Result<Self, String> {
        let [a, b, c] = std::array::from_fn(|k| operands[k % operands.len()].clone());
        if let (Self::Number(a), Self::Number(b), Self::Number(c)) = (&a, &b, &c) {
            return Ok(Self::Number(operation.apply(*a, *b, *c)));
        }
        Ok(match (operation, operation.unit_rule()) {
            (Operation::Multiply, _) => a.product(b, 1.0),
            (Operation::Divide, _) => a.product(b, -1.0),
            (Operation::Power | Operation::Sqrt, _) if matches!(&a, Self::Known(it) if it.has_offset()) =>
            {
                return Err(format!(
                    "a power of a temperature needs kelvins, but this one is in `{a}`"
                ));
            }
            (Operation::Power, _) => a.power(&b),
            (Operation::Sqrt, _) => a.power(&Self::Number(0.5)),
            (Operation::Mean | Operation::Negate | Operation::Abs, _) => a,
            (Operation::Add | Operation::Subtract, _) => {
                let is_absolute = |it: &Self| matches!(it, Self::Known(it) if it.is_absolute());
                // A number may be the offset between two scales of temperature.
                let is_in_doubt = |it: &Self| !matches!(it, Self::Known(_)) || is_absolute(it);
                let loses_zero =
                    is_absolute(&a) && is_in_doubt(&b) || is_absolute(&b) && is_in_doubt(&a);
                match a.join(b)? {
                    Self::Known(unit) if loses_zero => Self::Known(unit.power(1.0)),
                    joined => joined,
                }
            }
            (_, UnitRule::Keep) => a.join(b)?.join(c)?,
            (_, UnitRule::Select) => b.join(c)?,
            (_, UnitRule::Compare) | (Operation::Atan2, _) => a.join(b).map(|_| Self::Ratio)?,
            (_, UnitRule::TakeAngle) => match a.conversion_to(&Self::declared("rad")) {
                Some(factor) if factor != Conversion::IDENTITY => {
                    return Err("an angle is not in radians: put it in `radians(…)`".to_owned());
                }
                _ => Self::Ratio,
            },
            (_, UnitRule::Discard | UnitRule::ReturnAngle) => Self::Ratio,
            _ => Self::Unknown,
        })
    }
}

/// Whether some of `factors` multiply to nearly `product`, as 57.3 does to a radian's degrees.
fn has_product(factors: &[f64], product: f64) -> bool {
    let is_near = |subset: u32| {
        let chosen = factors
            .iter()
            .enumerate()
            .filter(|it| subset >> it.0 & 1 == 1);
        (chosen.map(|it| it.1).product::<f64>() / product - 1.0).abs() < 1e-3
    };
    factors.len() > 10 || (0..1 << factors.len()).any(is_near)
}

impl fmt::Display for Inferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(dimension) | Self::Scaled(dimension, _) => dimension.fmt(f),
            _ => f.write_str("any unit"),
        }
    }
}

impl Expression {
    /// The unit of the result, from those of its variables and of every table, or why it has none.
    pub fn dimension(
        &self,
        variables: &[Inferred],
        tables: &[TableUnits],
    ) -> Result<Inferred, String> {
        let mut stack = Vec::<Inferred>::new();
        let mut is_name = Vec::new();
        for &token in &self.tokens {
            let operands = stack.split_off(stack.len() - token.operands());
            let are_names = is_name.split_off(is_name.len() - token.operands());
            is_name.push(matches!(token, Token::Variable(_)));
            stack.push(match token {
                Token::Constant(number) => Inferred::Number(number),
                Token::Variable(index) => variables[index].clone(),
                Token::Apply(operation) => Inferred::apply(operation, operands)?,
                Token::LookUp { table, .. } => {
                    let (value, axes) = &tables[table as usize];
                    for ((argument, axis), is_name) in operands.into_iter().zip(axes).zip(are_names) {
                        if is_name && argument == Inferred::Unknown && *axis == Inferred::declared("%") {
                            return Err("a table's axis is in `%`, and its argument has no unit: multiply a fraction by 100, or give the argument the unit `%`".to_owned());
                        }
                        (argument.join(axis.clone()))
                            .map_err(|cause| format!("at a table's axis, {cause}"))?;
                    }
                    value.clone()
                }
            });
        }
        Ok(stack.pop().unwrap_or(Inferred::Unknown))
    }
}
