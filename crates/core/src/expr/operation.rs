//! The functions and operators of expressions.

use Operation::*;

/// A function or an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Power,
    Remainder,
    Or,
    And,
    Not,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    NotEqual,
    Less,
    Greater,
    Abs,
    Sign,
    Sqrt,
    Exp,
    Ln,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Tanh,
    Floor,
    Ceil,
    Round,
    Radians,
    Degrees,
    Atan2,
    Hypot,
    Min,
    Max,
    Clamp,
    Select,
    /// A sum over its count, which unlike a quotient keeps its unit.
    Mean,
    /// The two halves of a conversion between units: a product and a sum.
    Scale,
    Shift,
    /// For a slope that may not exist, such as a root's at zero.
    FiniteOrZero,
}

/// What a function does to the units of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UnitRule {
    /// The operands have one unit, and the result has it too.
    Keep,
    /// The same, but for the first operand, which is a condition.
    Select,
    /// The operands have one unit, and the result has none.
    Compare,
    /// The result may be in any unit, as a root or a power is.
    Nonlinear,
    /// The result has no unit.
    Discard,
    /// The operand is converted to radians, and the result has no unit.
    TakeAngle,
    /// The operands have one unit, and the result is in radians.
    ReturnAngle,
    ToRadians,
    ToDegrees,
}

const FUNCTIONS: &[(&str, Operation)] = &[
    ("abs", Abs),
    ("sign", Sign),
    ("sqrt", Sqrt),
    ("exp", Exp),
    ("ln", Ln),
    ("log10", Log10),
    ("sin", Sin),
    ("cos", Cos),
    ("tan", Tan),
    ("asin", Asin),
    ("acos", Acos),
    ("atan", Atan),
    ("tanh", Tanh),
    ("floor", Floor),
    ("ceil", Ceil),
    ("round", Round),
    ("radians", Radians),
    ("degrees", Degrees),
    ("atan2", Atan2),
    ("hypot", Hypot),
    ("min", Min),
    ("max", Max),
    ("sum", Add),
    ("mean", Add),
    ("clamp", Clamp),
    ("if", Select),
];

pub(super) const CONSTANTS: &[(&str, f64)] =
    &[("pi", std::f64::consts::PI), ("true", 1.0), ("false", 0.0)];

/// Longer spellings come first, so that `<=` is not read as `<`.
pub(super) const COMPARISONS: &[(&str, Operation)] = &[
    ("<=", LessOrEqual),
    (">=", GreaterOrEqual),
    ("==", Equal),
    ("!=", NotEqual),
    ("<", Less),
    (">", Greater),
];

/// The name of every function.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|&(name, _)| name)
}

impl Operation {
    pub fn of_function(name: &str) -> Option<Self> {
        let found = FUNCTIONS.iter().find(|&&(known, _)| known == name);
        found.map(|&(_, operation)| operation)
    }

    pub fn operands(self) -> usize {
        match self {
            Clamp | Select => 3,
            Add | Subtract | Multiply | Divide | Power | Remainder | Or | And | LessOrEqual
            | GreaterOrEqual | Equal | NotEqual | Less | Greater | Atan2 | Hypot | Min | Max
            | Mean | Scale | Shift => 2,
            _ => 1,
        }
    }

    pub fn unit_rule(self) -> UnitRule {
        match self {
            Add | Subtract | Negate | Remainder | Abs | Floor | Ceil | Round | Hypot | Min
            | Max | Clamp | Mean | Scale | Shift | FiniteOrZero => UnitRule::Keep,
            Multiply | Divide | Power | Sqrt => UnitRule::Nonlinear,
            LessOrEqual | GreaterOrEqual | Equal | NotEqual | Less | Greater => UnitRule::Compare,
            Or | And | Not | Sign | Exp | Ln | Log10 | Tanh => UnitRule::Discard,
            Sin | Cos | Tan => UnitRule::TakeAngle,
            Asin | Acos | Atan | Atan2 => UnitRule::ReturnAngle,
            Radians => UnitRule::ToRadians,
            Degrees => UnitRule::ToDegrees,
            Select => UnitRule::Select,
        }
    }

    /// The result. Operands beyond its own are ignored.
    #[inline]
    pub fn apply(self, a: f64, b: f64, c: f64) -> f64 {
        match self {
            Add | Shift => a + b,
            Subtract => a - b,
            Multiply | Scale => a * b,
            Divide | Mean => a / b,
            Negate => -a,
            Power => unless_nan(a, b, a.powf(b)),
            Remainder => a.rem_euclid(b),
            Or => truth(a, b, a != 0.0 || b != 0.0),
            And => truth(a, b, a != 0.0 && b != 0.0),
            Not => truth(a, a, a == 0.0),
            LessOrEqual => truth(a, b, a <= b),
            GreaterOrEqual => truth(a, b, a >= b),
            Equal => truth(a, b, a == b),
            NotEqual => truth(a, b, a != b),
            Less => truth(a, b, a < b),
            Greater => truth(a, b, a > b),
            Abs => a.abs(),
            Sign if a == 0.0 => 0.0,
            Sign => a.signum(),
            Sqrt => a.sqrt(),
            Exp => a.exp(),
            Ln => a.ln(),
            Log10 => a.log10(),
            Sin => a.sin(),
            Cos => a.cos(),
            Tan => a.tan(),
            Asin => a.asin(),
            Acos => a.acos(),
            Atan => a.atan(),
            Tanh => a.tanh(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Round => a.round(),
            Radians => a.to_radians(),
            Degrees => a.to_degrees(),
            Atan2 => a.atan2(b),
            Hypot => unless_nan(a, b, a.hypot(b)),
            Min => min(a, b),
            Max => max(a, b),
            Clamp => min(max(a, b), c),
            Select => unless_nan(a, a, if a != 0.0 { b } else { c }),
            FiniteOrZero if a.is_finite() => a,
            FiniteOrZero => 0.0,
        }
    }
}

fn unless_nan(a: f64, b: f64, result: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        result
    }
}

fn truth(a: f64, b: f64, holds: bool) -> f64 {
    unless_nan(a, b, f64::from(holds))
}

fn min(a: f64, b: f64) -> f64 {
    unless_nan(a, b, a.min(b))
}

fn max(a: f64, b: f64) -> f64 {
    unless_nan(a, b, a.max(b))
}
