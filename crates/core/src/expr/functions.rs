//! The functions and operators of expressions.

use super::{
    Op::{self, Binary, Ternary, Unary},
    units::UnitRule::{
        Compare, Discard, Keep, Nonlinear, ReturnAngle, Select, TakeAngle, ToDegrees, ToRadians,
    },
};

const FUNCTIONS: &[(&str, Op)] = &[
    ("abs", Unary(f64::abs, Keep)),
    (
        "sign",
        Unary(|x| if x == 0.0 { 0.0 } else { x.signum() }, Discard),
    ),
    ("sqrt", Unary(f64::sqrt, Nonlinear)),
    ("exp", Unary(f64::exp, Discard)),
    ("ln", Unary(f64::ln, Discard)),
    ("log10", Unary(f64::log10, Discard)),
    ("sin", Unary(f64::sin, TakeAngle)),
    ("cos", Unary(f64::cos, TakeAngle)),
    ("tan", Unary(f64::tan, TakeAngle)),
    ("asin", Unary(f64::asin, ReturnAngle)),
    ("acos", Unary(f64::acos, ReturnAngle)),
    ("atan", Unary(f64::atan, ReturnAngle)),
    ("tanh", Unary(f64::tanh, Discard)),
    ("floor", Unary(f64::floor, Keep)),
    ("ceil", Unary(f64::ceil, Keep)),
    ("round", Unary(f64::round, Keep)),
    ("radians", Unary(f64::to_radians, ToRadians)),
    ("degrees", Unary(f64::to_degrees, ToDegrees)),
    ("atan2", Binary(f64::atan2, ReturnAngle)),
    ("hypot", Binary(|a, b| unless_nan(a, b, a.hypot(b)), Keep)),
    ("min", Binary(min, Keep)),
    ("max", Binary(max, Keep)),
    (
        "clamp",
        Ternary(|x, low, high| min(max(x, low), high), Keep),
    ),
    ("if", Ternary(select, Select)),
];

pub(super) const CONSTANTS: &[(&str, f64)] =
    &[("pi", std::f64::consts::PI), ("true", 1.0), ("false", 0.0)];

pub(super) const OR: Op = Binary(|a, b| truth(a, b, a != 0.0 || b != 0.0), Discard);
pub(super) const AND: Op = Binary(|a, b| truth(a, b, a != 0.0 && b != 0.0), Discard);
pub(super) const NOT: Op = Unary(|a| truth(a, a, a == 0.0), Discard);
pub(super) const NEGATE: Op = Unary(|a| -a, Keep);
pub(super) const POWER: Op = Binary(|a, b| unless_nan(a, b, a.powf(b)), Nonlinear);
pub(super) const REMAINDER: Op = Binary(f64::rem_euclid, Keep);

/// Longer spellings come first, so that `<=` is not read as `<`.
pub(super) const COMPARISONS: &[(&str, Op)] = &[
    ("<=", Binary(|a, b| truth(a, b, a <= b), Compare)),
    (">=", Binary(|a, b| truth(a, b, a >= b), Compare)),
    ("==", Binary(|a, b| truth(a, b, a == b), Compare)),
    ("!=", Binary(|a, b| truth(a, b, a != b), Compare)),
    ("<", Binary(|a, b| truth(a, b, a < b), Compare)),
    (">", Binary(|a, b| truth(a, b, a > b), Compare)),
];

/// The name of every function.
pub(crate) fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|&(name, _)| name)
}

pub(super) fn find(name: &str) -> Option<Op> {
    let found = FUNCTIONS.iter().find(|&&(known, _)| known == name);
    found.map(|&(_, op)| op)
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

fn select(condition: f64, then: f64, otherwise: f64) -> f64 {
    let chosen = if condition != 0.0 { then } else { otherwise };
    unless_nan(condition, condition, chosen)
}
