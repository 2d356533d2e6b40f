//! Carrying units through an expression's operations.

use super::{Conflict, Origin, Rule, Unit};
use crate::{
    expr::{Expression, Op},
    signal::unit::{Conversion, conversion},
};

/// A value on the stack.
struct Operand {
    unit: Unit,
    /// Two units were joined in it, so it is right only for a reader that names its unit.
    mixed: Option<Conflict>,
    /// The index of the operation that leaves it there.
    last: usize,
}

impl Operand {
    /// Its unit, for a use that takes its number as it is.
    fn unmixed(self) -> Result<Unit, Conflict> {
        self.mixed.map_or(Ok(self.unit), Err)
    }
}

/// The conversions to insert, each after the operation of that index.
#[derive(Default)]
struct Walk(Vec<(usize, Conversion)>);

impl Walk {
    fn run(
        &mut self,
        expression: &Expression,
        unit_of: impl Fn(usize) -> Unit,
    ) -> Result<Operand, Conflict> {
        let mut stack = Vec::<Operand>::new();
        for (last, &op) in expression.program.iter().enumerate() {
            let operands = stack.split_off(stack.len() - op.operands());
            let numbers = operands.iter().map(|operand| match operand.unit {
                Unit::Number(number) => Some(Op::Constant(number)),
                _ => None,
            });
            let operand = match (op, numbers.collect::<Option<Vec<Op>>>()) {
                (Op::Variable(index), _) => plain(unit_of(index)),
                (_, Some(mut program)) => {
                    program.push(op);
                    let variables = Vec::new();
                    plain(Unit::Number(
                        Expression { program, variables }.evaluate(&[]),
                    ))
                }
                _ => self.apply(op, operands)?,
            };
            stack.push(Operand { last, ..operand });
        }
        Ok(stack.pop().unwrap_or_else(|| plain(Unit::Plain)))
    }

    /// Two values that must be in one unit. The second is converted to the first's.
    fn join(&mut self, a: Operand, b: Operand) -> Result<Operand, Conflict> {
        let last = b.last;
        if let (Some(first), Some(second)) = (a.unit.origin(), b.unit.origin())
            && conversion(&second.unit, &first.unit).is_some()
        {
            let conversion = b.unit.conversion_to(&first.unit);
            self.0.extend(conversion.map(|it| (last, it)));
            let mixed = conversion.map(|_| Conflict::Mixed(first.clone(), second.clone()));
            let mixed = a.mixed.or(b.mixed).or(mixed);
            let is_second = conversion.is_none() && !a.unit.is_from_signal();
            let unit = if is_second { b.unit } else { a.unit };
            return Ok(Operand { unit, mixed, last });
        }
        // Zero is zero in every unit but a temperature's.
        for (zero, other) in [(&a, &b), (&b, &a)] {
            let is_absolute = matches!(&other.unit, Unit::Known(it) if it.is_temperature());
            if zero.unit == Unit::Number(0.0) && other.mixed.is_some() && !is_absolute {
                let (unit, mixed) = (other.unit.clone(), other.mixed.clone());
                return Ok(Operand { unit, mixed, last });
            }
        }
        Ok(Operand {
            unit: common_unit(a.unmixed()?, b.unmixed()?)?,
            mixed: None,
            last,
        })
    }

    /// `a + sign * b`.
    fn sum(&mut self, a: Operand, b: Operand, sign: f64) -> Result<Operand, Conflict> {
        let is_absolute = |unit: &Unit| matches!(unit, Unit::Known(it) if it.is_temperature());
        let absolute = [&a.unit, &b.unit].map(is_absolute);
        let special = match (&a.unit, &b.unit) {
            // Either could be meant as a difference, so the offset is in doubt.
            (Unit::Known(first), Unit::Known(second))
                if absolute == [true; 2] && !first.is(&second.unit) =>
            {
                return Err(Conflict::Mixed(first.clone(), second.clone()));
            }
            (Unit::Difference(first), Unit::Known(second))
                if absolute[1] && !first.is(&second.unit) =>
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

    fn apply(&mut self, op: Op, mut operands: Vec<Operand>) -> Result<Operand, Conflict> {
        let rule = match op {
            Op::Unary(_, rule) | Op::Binary(_, rule) | Op::Ternary(_, rule) => rule,
            _ => Rule::Distort,
        };
        if rule == Rule::Select {
            operands.remove(0).unmixed()?;
        }
        let mut operands = operands.into_iter();
        let mut result = operands.next().unwrap_or_else(|| plain(Unit::Plain));
        for next in operands {
            result = match (op, rule) {
                (Op::Add, _) => self.sum(result, next, 1.0)?,
                (Op::Subtract, _) => self.sum(result, next, -1.0)?,
                (Op::Multiply, _) => plain(product(result.unmixed()?, next.unmixed()?)),
                (Op::Divide, _) => plain(quotient(result.unmixed()?, next.unmixed()?)),
                (_, Rule::Distort | Rule::Drop) => next.unmixed().and(Ok(result))?,
                _ => self.join(result, next)?,
            };
        }
        Ok(match rule {
            _ if !matches!(op, Op::Unary(..) | Op::Binary(..) | Op::Ternary(..)) => result,
            Rule::Keep | Rule::Select => result,
            Rule::Compare => plain(Unit::Plain),
            Rule::Distort => plain(result.unmixed()?.scaled(None)),
            Rule::Drop => result.unmixed().map(|_| plain(Unit::Plain))?,
            Rule::TakeAngle => {
                if let Some((origin, factor)) = result.unit.doubt_for("rad")
                    && origin.signal.is_some()
                    && !origin.is_converted_by(*factor, "rad")
                {
                    return Err(Conflict::Scaled(origin.clone(), Origin::of_function("rad")));
                }
                let conversion = result.unit.conversion_to("rad");
                self.0.extend(conversion.map(|it| (result.last, it)));
                plain(Unit::Plain)
            }
            Rule::GiveAngle => plain(Unit::Known(Origin::of_function("rad"))),
            Rule::ToRadians => plain(result.unmixed()?.turned(|pair| pair)),
            Rule::ToDegrees => plain(result.unmixed()?.turned(|(deg, rad)| (rad, deg))),
        })
    }
}

fn plain(unit: Unit) -> Operand {
    Operand {
        unit,
        mixed: None,
        last: 0,
    }
}

/// The unit of two values that are added or compared, and are not known to be of one quantity.
fn common_unit(a: Unit, b: Unit) -> Result<Unit, Conflict> {
    for (known, other) in [(&a, &b), (&b, &a)] {
        if let (Some(wanted), Unit::Doubtful(scaled)) = (known.origin(), other)
            && let Some((origin, factor)) = other.doubt_for(&wanted.unit)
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
        (Unit::Number(_) | Unit::Plain, Unit::Number(_) | Unit::Plain) => Unit::Plain,
        (Unit::Number(_) | Unit::Plain, other) | (other, Unit::Number(_) | Unit::Plain) => other,
        (a, b) if a.is_from_signal() && !b.is_from_signal() => a,
        (a, b) if b.is_from_signal() && !a.is_from_signal() => b,
        (known @ (Unit::Known(_) | Unit::Difference(_)), Unit::Doubtful(_))
        | (Unit::Doubtful(_), known @ (Unit::Known(_) | Unit::Difference(_))) => known,
        (a, b) => a.or(b),
    })
}

fn product(a: Unit, b: Unit) -> Unit {
    match (a, b) {
        (Unit::Number(factor), other) | (other, Unit::Number(factor)) => other.scaled(Some(factor)),
        (a, b) => a.scaled(None).or(b.scaled(None)),
    }
}

fn quotient(a: Unit, b: Unit) -> Unit {
    match (a.origin(), &b) {
        (_, Unit::Number(divisor)) => a.scaled(Some(divisor.recip())),
        (Some(above), Unit::Known(below)) if above.is(&below.unit) => Unit::Plain,
        _ => a.scaled(None),
    }
}

impl Expression {
    /// The unit of the result, from that of each variable, which `unit_of` gives by index.
    pub fn unit(&self, unit_of: impl Fn(usize) -> Unit) -> Result<Unit, Conflict> {
        Ok(Walk::default().run(self, unit_of)?.unit)
    }

    /// The same with conversions: of its operands to each other's units, and of its result to
    /// `wanted`, where that is known to be in another unit of the same quantity. The unit that it
    /// returns is the result's before that.
    pub fn converted(
        &self,
        unit_of: impl Fn(usize) -> Unit,
        wanted: &str,
    ) -> Result<(Self, Unit), Conflict> {
        let mut walk = Walk::default();
        let Operand { unit, mixed, last } = walk.run(self, unit_of)?;
        let is_named = Unit::stated(wanted, None) != Unit::Plain;
        let converts = |origin: &Origin| is_named && conversion(&origin.unit, wanted).is_some();
        if let Some(conflict) = mixed.filter(|_| !unit.origin().is_some_and(converts)) {
            return Err(conflict);
        }
        walk.0
            .extend(unit.conversion_to(wanted).map(|it| (last, it)));
        walk.0.sort_by_key(|&(index, _)| index);
        let mut converted = self.clone();
        for &(index, Conversion { scale, offset }) in walk.0.iter().rev() {
            let ops = [Op::Scale(scale), Op::Shift(offset)];
            converted.program.splice(index + 1..index + 1, ops);
        }
        Ok((converted, unit))
    }
}
