//! Inferring units through an expression's operations.

use super::{Conflict, Unit, UnitSource};
use crate::{
    expr::{Expression, Operation, Token, operation::UnitRule},
    signal::unit::{Conversion, conversion},
};

/// A value on the stack.
struct Operand {
    unit: Unit,
    /// Two units were joined in it, so it is right only for a reader that names its unit.
    conflict: Option<Conflict>,
    /// The index of the operation that leaves it there.
    op_index: usize,
}

impl Operand {
    /// Its unit, for a use that takes its number as it is.
    fn into_unit(self) -> Result<Unit, Conflict> {
        self.conflict.map_or(Ok(self.unit), Err)
    }
}

/// The conversions to insert, each after the operation of that index.
#[derive(Default)]
struct Inference {
    conversions: Vec<(usize, Conversion)>,
}

impl Inference {
    fn run(
        &mut self,
        expression: &Expression,
        unit_of: impl Fn(usize) -> Unit,
    ) -> Result<Operand, Conflict> {
        let mut stack = Vec::<Operand>::new();
        for (op_index, &token) in expression.tokens.iter().enumerate() {
            let operands = stack.split_off(stack.len() - token.operands());
            let numbers = operands.iter().map(|operand| match operand.unit {
                Unit::Number(number) => Some(number),
                _ => None,
            });
            let operand = match (token, numbers.collect::<Option<Vec<f64>>>()) {
                (Token::Variable(index), _) => operand_in(unit_of(index)),
                (Token::Constant(number), _) => operand_in(Unit::Number(number)),
                (Token::LookUp { .. }, _) => operand_in(Unit::Unitless),
                (Token::Apply(operation), Some(numbers)) => {
                    let [a, b, c] = std::array::from_fn(|k| numbers[k % numbers.len()]);
                    operand_in(Unit::Number(operation.apply(a, b, c)))
                }
                (Token::Apply(operation), None) => self.apply(operation, operands)?,
            };
            stack.push(Operand {
                op_index,
                ..operand
            });
        }
        Ok(stack.pop().unwrap_or_else(|| operand_in(Unit::Unitless)))
    }

    /// Two values that must be in one unit. The second is converted to the first's.
    fn join(&mut self, a: Operand, b: Operand) -> Result<Operand, Conflict> {
        let op_index = b.op_index;
        if let (Some(first), Some(second)) = (a.unit.origin(), b.unit.origin())
            && conversion(&second.unit, &first.unit).is_some()
        {
            let conversion = b.unit.conversion_to(&first.unit);
            self.conversions.extend(conversion.map(|it| (op_index, it)));
            let conflict = conversion.map(|_| Conflict::Mixed(first.clone(), second.clone()));
            let conflict = a.conflict.or(b.conflict).or(conflict);
            let is_second = conversion.is_none() && !a.unit.is_from_signal();
            let unit = if is_second { b.unit } else { a.unit };
            return Ok(Operand {
                unit,
                conflict,
                op_index,
            });
        }
        // Zero is zero in every unit but a temperature's.
        for (zero, other) in [(&a, &b), (&b, &a)] {
            let is_absolute = matches!(&other.unit, Unit::Known(it) if it.is_temperature());
            if zero.unit == Unit::Number(0.0) && other.conflict.is_some() && !is_absolute {
                let (unit, conflict) = (other.unit.clone(), other.conflict.clone());
                return Ok(Operand {
                    unit,
                    conflict,
                    op_index,
                });
            }
        }
        Ok(Operand {
            unit: common_unit(a.into_unit()?, b.into_unit()?)?,
            conflict: None,
            op_index,
        })
    }

    /// `a + sign * b`.
    fn sum(&mut self, a: Operand, b: Operand, sign: f64) -> Result<Operand, Conflict> {
        let is_absolute = |unit: &Unit| matches!(unit, Unit::Known(it) if it.is_temperature());
        let absolute = [&a.unit, &b.unit].map(is_absolute);
        let special = match (&a.unit, &b.unit) {
            // Either could be meant as a difference, so the offset is ambiguous.
            (Unit::Known(first), Unit::Known(second))
                if absolute == [true; 2] && !first.has_unit(&second.unit) =>
            {
                return Err(Conflict::Mixed(first.clone(), second.clone()));
            }
            (Unit::Difference(first), Unit::Known(second))
                if absolute[1] && !first.has_unit(&second.unit) =>
            {
                return Err(Conflict::Mixed(first.clone(), second.clone()));
            }
            (Unit::Known(first), _) if absolute == [true; 2] && sign < 0.0 => {
                Some(Unit::Difference(first.clone()))
            }
            (_, Unit::Number(number)) if absolute[0] => Some(a.unit.clone().shifted(sign * number)),
            (Unit::Number(number), _) if absolute[1] && sign > 0.0 => {
                Some(b.unit.clone().shifted(*number))
            }
            (Unit::Difference(_), _) if absolute[1] && sign > 0.0 => Some(b.unit.clone()),
            (_, Unit::Known(second)) if absolute[1] && sign < 0.0 => {
                Some(Unit::Difference(second.clone()).scaled(None))
            }
            _ => None,
        };
        let joined = self.join(a, b)?;
        Ok(Operand {
            unit: special.unwrap_or(joined.unit),
            ..joined
        })
    }

    fn apply(&mut self, op: Operation, mut operands: Vec<Operand>) -> Result<Operand, Conflict> {
        let rule = op.unit_rule();
        if rule == UnitRule::Select {
            operands.remove(0).into_unit()?;
        }
        let mut operands = operands.into_iter();
        let mut result = operands
            .next()
            .unwrap_or_else(|| operand_in(Unit::Unitless));
        for next in operands {
            result = match (op, rule) {
                (Operation::Mean | Operation::Scale | Operation::Shift, _) => result,
                (Operation::Add, _) => self.sum(result, next, 1.0)?,
                (Operation::Subtract, _) => self.sum(result, next, -1.0)?,
                (Operation::Multiply, _) => {
                    operand_in(product(result.into_unit()?, next.into_unit()?))
                }
                (Operation::Divide, _) => {
                    operand_in(quotient(result.into_unit()?, next.into_unit()?))
                }
                (_, UnitRule::Nonlinear | UnitRule::Discard) => next.into_unit().and(Ok(result))?,
                _ => self.join(result, next)?,
            };
        }
        Ok(match rule {
            _ if matches!(op, Operation::Multiply | Operation::Divide) => result,
            UnitRule::Keep | UnitRule::Select => result,
            UnitRule::Compare => operand_in(Unit::Unitless),
            UnitRule::Nonlinear => operand_in(result.into_unit()?.scaled(None)),
            UnitRule::Discard => result.into_unit().map(|_| operand_in(Unit::Unitless))?,
            UnitRule::TakeAngle => {
                if let Some((origin, factor)) = result.unit.ambiguity_for("rad")
                    && origin.signal.is_some()
                    && !origin.is_converted_by(*factor, "rad")
                {
                    return Err(Conflict::Scaled(
                        origin.clone(),
                        UnitSource::of_function("rad"),
                    ));
                }
                let conversion = result.unit.conversion_to("rad");
                self.conversions
                    .extend(conversion.map(|it| (result.op_index, it)));
                operand_in(Unit::Unitless)
            }
            UnitRule::ReturnAngle => operand_in(Unit::Known(UnitSource::of_function("rad"))),
            UnitRule::ToRadians => operand_in(result.into_unit()?.angle_converted(|pair| pair)),
            UnitRule::ToDegrees => {
                operand_in(result.into_unit()?.angle_converted(|(deg, rad)| (rad, deg)))
            }
        })
    }
}

fn operand_in(unit: Unit) -> Operand {
    Operand {
        unit,
        conflict: None,
        op_index: 0,
    }
}

/// The unit of two values that are added or compared, and are not known to be of one quantity.
fn common_unit(a: Unit, b: Unit) -> Result<Unit, Conflict> {
    for (known, other) in [(&a, &b), (&b, &a)] {
        if let (Some(wanted), Unit::Ambiguous(scaled)) = (known.origin(), other)
            && let Some((origin, factor)) = other.ambiguity_for(&wanted.unit)
            && (origin.signal.is_some() || scaled.len() == 1 && factor.is_some())
        {
            // The other operand shows what the user converts to, and the factor that it was done.
            return match origin.is_converted_by(*factor, &wanted.unit) {
                true => Ok(known.clone()),
                false => Err(Conflict::Scaled(origin.clone(), wanted.clone())),
            };
        }
    }
    Ok(match (a, b) {
        (Unit::Number(_) | Unit::Unitless, Unit::Number(_) | Unit::Unitless) => Unit::Unitless,
        (Unit::Number(_) | Unit::Unitless, other) | (other, Unit::Number(_) | Unit::Unitless) => {
            other
        }
        (a, b) if a.is_from_signal() && !b.is_from_signal() => a,
        (a, b) if b.is_from_signal() && !a.is_from_signal() => b,
        (known @ (Unit::Known(_) | Unit::Difference(_)), Unit::Ambiguous(_))
        | (Unit::Ambiguous(_), known @ (Unit::Known(_) | Unit::Difference(_))) => known,
        (a, b) => a.union(b),
    })
}

fn product(a: Unit, b: Unit) -> Unit {
    match (a, b) {
        (Unit::Number(factor), other) | (other, Unit::Number(factor)) => other.scaled(Some(factor)),
        (a, b) => a.scaled(None).union(b.scaled(None)),
    }
}

fn quotient(a: Unit, b: Unit) -> Unit {
    match (a.origin(), &b) {
        (_, Unit::Number(divisor)) => a.scaled(Some(divisor.recip())),
        (Some(dividend), Unit::Known(divisor)) if dividend.has_unit(&divisor.unit) => {
            Unit::Unitless
        }
        _ => a.scaled(None),
    }
}

impl Expression {
    /// The unit of the result, from that of each variable, which `unit_of` gives by index.
    pub fn unit(&self, unit_of: impl Fn(usize) -> Unit) -> Result<Unit, Conflict> {
        Ok(Inference::default().run(self, unit_of)?.unit)
    }

    /// The same with conversions: of its operands to each other's units, and of its result to
    /// `wanted`, where that is known to be in another unit of the same quantity. The unit that it
    /// returns is the result's before that.
    pub fn converted(
        &self,
        unit_of: impl Fn(usize) -> Unit,
        wanted: &str,
    ) -> Result<(Self, Unit), Conflict> {
        let mut inference = Inference::default();
        let Operand {
            unit,
            conflict,
            op_index,
        } = inference.run(self, unit_of)?;
        let is_named = Unit::declared(wanted, None) != Unit::Unitless;
        let converts = |origin: &UnitSource| is_named && conversion(&origin.unit, wanted).is_some();
        if let Some(conflict) = conflict.filter(|_| !unit.origin().is_some_and(converts)) {
            return Err(conflict);
        }
        inference
            .conversions
            .extend(unit.conversion_to(wanted).map(|it| (op_index, it)));
        inference.conversions.sort_by_key(|&(index, _)| index);
        let mut tokens = self.tokens.clone();
        for &(index, Conversion { scale, offset }) in inference.conversions.iter().rev() {
            let halves = [(scale, Operation::Scale), (offset, Operation::Shift)];
            let halves = halves.map(|(by, half)| [Token::Constant(by), Token::Apply(half)]);
            tokens.splice(index + 1..index + 1, halves.into_iter().flatten());
        }
        Ok((Self::new(tokens, self.variables.clone()), unit))
    }
}
