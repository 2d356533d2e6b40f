//! The unit of an expression's result, from those of its signals.
//!
//! Sums, limits and choices keep a unit. A factor may be a gain or a conversion, which only the
//! user knows, so it leaves the unit in doubt.

use super::{Expression, Op};
use crate::signal::unit::{Conversion, conversion};

/// How near a factor or an offset must be to a conversion's to count as it, as 57.3 and 273 do.
const TOLERANCE: f64 = 1e-3;
const ANGLES: [(&str, &str); 3] = [("deg", "rad"), ("deg/s", "rad/s"), ("deg/s^2", "rad/s^2")];
/// Each scale of temperature, and the one that counts the same degrees from absolute zero.
const TEMPERATURES: [(&str, &str); 2] = [("degC", "K"), ("degF", "degR")];

/// What a function does to the units of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// The operands have one unit, and the result has it too.
    Keep,
    /// The same, but for the first operand, which is a condition.
    Select,
    /// The operands have one unit, and the result has none.
    Compare,
    /// The result may be in any unit, as a root or a power is.
    Distort,
    /// The result has no unit.
    Drop,
    TakeAngle,
    /// The operands have one unit, and the result is in radians.
    GiveAngle,
    ToRadians,
    ToDegrees,
}

/// A unit, and where it comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub(crate) unit: String,
    /// The signal that has it. Time and a function's angle have none: they are so often a ramp or
    /// a gain that they give way to any signal's unit.
    pub(crate) signal: Option<String>,
}

/// What is known of a value's unit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unit {
    /// It is this constant, in the unit of whatever it meets.
    Number(f64),
    /// It varies, and has no unit.
    Plain,
    Known(Origin),
    /// A difference of temperatures, which converts with no offset.
    Difference(Origin),
    /// Values in one or more units, changed by factors. Each has its factor, if that is a number.
    Doubtful(Vec<(Origin, Option<f64>)>),
}

/// Why an expression cannot be given a unit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Conflict {
    /// Two units of one quantity meet, and nothing says which of them the result is in.
    Mixed(Origin, Origin),
    /// A value in the first unit has had a factor, and meets a value in the second.
    Scaled(Origin, Origin),
}

/// An expression with the conversions that its operands need, and its result's unit.
pub(crate) struct Inferred {
    pub(crate) expression: Expression,
    pub(crate) unit: Unit,
    /// Two units that were joined. The result is right only for a reader that names its unit.
    pub(crate) mixed: Option<Conflict>,
}

impl Origin {
    fn of_function(unit: &str) -> Self {
        Self {
            unit: unit.to_owned(),
            signal: None,
        }
    }

    /// The conversion to `unit`, if that is another unit of the same quantity.
    pub(crate) fn conversion_to(&self, unit: &str) -> Option<Conversion> {
        conversion(&self.unit, unit).filter(|&it| it != Conversion::IDENTITY)
    }

    fn is(&self, unit: &str) -> bool {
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
    pub(crate) fn is_converted_by(&self, factor: Option<f64>, unit: &str) -> bool {
        let both = self.conversion_to(unit).zip(factor);
        both.is_some_and(|(it, factor)| it.offset == 0.0 && is_near(factor.abs(), it.scale))
    }
}

fn is_near(value: f64, exact: f64) -> bool {
    (value / exact - 1.0).abs() < TOLERANCE
}

impl Unit {
    /// The unit of a signal that states it. `None` is time.
    pub(crate) fn stated(unit: &str, signal: Option<&str>) -> Self {
        // Only the spellings of no unit at all convert to both.
        if conversion(unit, "m").and(conversion(unit, "s")).is_some() {
            return Self::Plain;
        }
        Self::Known(Origin {
            unit: unit.to_owned(),
            signal: signal.map(str::to_owned),
        })
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Known(origin) | Self::Difference(origin) => Some(origin),
            _ => None,
        }
    }

    /// What turns it into `unit`, if it is known to be in another unit of that quantity.
    pub(crate) fn conversion_to(&self, unit: &str) -> Option<Conversion> {
        let mut conversion = self.origin()?.conversion_to(unit)?;
        if let Self::Difference(_) = self {
            conversion.offset = 0.0;
        }
        Some(conversion)
    }

    /// The unit that it may or may not have been converted from, for a reader that wants `unit`.
    pub(crate) fn doubt_for(&self, unit: &str) -> Option<&(Origin, Option<f64>)> {
        let Self::Doubtful(scaled) = self else {
            return None;
        };
        (scaled.iter()).find(|(origin, _)| origin.conversion_to(unit).is_some())
    }

    /// After a factor, which is `None` if it is no number.
    pub(crate) fn scaled(self, factor: Option<f64>) -> Self {
        match self {
            _ if factor == Some(0.0) && !self.is_from_signal() => Self::Plain,
            Self::Number(_) | Self::Plain => Self::Plain,
            Self::Known(origin) | Self::Difference(origin) => {
                Self::Doubtful(vec![(origin, factor)])
            }
            Self::Doubtful(mut scaled) => {
                for (_, so_far) in &mut scaled {
                    *so_far = so_far.zip(factor).map(|(a, b)| a * b);
                }
                Self::Doubtful(scaled)
            }
        }
    }

    /// In doubt between its own units and those of `other`.
    fn or(self, other: Self) -> Self {
        let mut all: Vec<(Origin, Option<f64>)> = Vec::new();
        for unit in [self, other] {
            let Self::Doubtful(scaled) = unit.scaled(Some(1.0)) else {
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
            true => Self::Plain,
            false => Self::Doubtful(all),
        }
    }

    fn is_from_signal(&self) -> bool {
        match self {
            Self::Doubtful(scaled) => scaled.iter().any(|(it, _)| it.signal.is_some()),
            other => other.origin().is_some_and(|it| it.signal.is_some()),
        }
    }

    /// After `radians` or `degrees`, which `turn` gives each pair of [`ANGLES`] the order of.
    fn turned(
        self,
        turn: fn((&'static str, &'static str)) -> (&'static str, &'static str),
    ) -> Self {
        let changed = |origin: &Origin| {
            let mut pairs = ANGLES.into_iter().map(turn);
            (pairs.find(|(from, _)| origin.is(from))).map(|(_, to)| origin.in_unit(to))
        };
        let is_angular = |origin: &Origin| {
            (ANGLES.iter()).any(|(unit, _)| conversion(&origin.unit, unit).is_some())
        };
        match self {
            Self::Known(origin) if let Some(changed) = changed(&origin) => Self::Known(changed),
            Self::Known(origin) if is_angular(&origin) => Self::Known(origin).scaled(None),
            Self::Doubtful(mut scaled) if scaled.iter().any(|(it, _)| is_angular(it)) => {
                for (origin, factor) in &mut scaled {
                    match changed(origin) {
                        Some(changed) => *origin = changed,
                        None => *factor = None,
                    }
                }
                Self::Doubtful(scaled)
            }
            _ => Self::Known(Origin::of_function(turn(ANGLES[0]).1)),
        }
    }

    /// After `number` is added. A temperature that gets its scale's offset has been converted.
    fn shifted(self, number: f64) -> Self {
        let Self::Known(origin) = &self else {
            return self;
        };
        let pairs = TEMPERATURES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        for (_, to) in pairs.filter(|(from, _)| origin.is(from)) {
            if (origin.conversion_to(to)).is_some_and(|it| is_near(number, it.offset)) {
                return Self::Known(origin.in_unit(to));
            }
        }
        self
    }
}

/// A value on the stack.
struct Operand {
    unit: Unit,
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
            && let [(origin, factor @ Some(_))] = &scaled[..]
            && origin.conversion_to(&wanted.unit).is_some()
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
    /// Follows the units of the variables, which `unit_of` gives by index, to the result.
    pub(crate) fn infer(&self, unit_of: impl Fn(usize) -> Unit) -> Result<Inferred, Conflict> {
        let (mut walk, mut stack) = (Walk::default(), Vec::<Operand>::new());
        for (last, &op) in self.program.iter().enumerate() {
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
                    plain(Unit::Number(Self { program, variables }.evaluate(&[])))
                }
                _ => walk.apply(op, operands)?,
            };
            stack.push(Operand { last, ..operand });
        }
        let mut expression = self.clone();
        walk.0.sort_by_key(|&(index, _)| index);
        for &(index, conversion) in walk.0.iter().rev() {
            expression.convert_after(index, conversion);
        }
        let Operand { unit, mixed, .. } = stack.pop().unwrap_or_else(|| plain(Unit::Plain));
        Ok(Inferred {
            expression,
            unit,
            mixed,
        })
    }

    /// Converts the result.
    pub(crate) fn convert(&mut self, conversion: Conversion) {
        self.convert_after(self.program.len() - 1, conversion);
    }

    fn convert_after(&mut self, index: usize, Conversion { scale, offset }: Conversion) {
        let ops = [Op::Scale(scale), Op::Shift(offset)];
        self.program.splice(index + 1..index + 1, ops);
    }
}
