//! Compiling the expressions in a file, with errors at their place.

use super::{Error, Place, Result, Scope, typos};
use crate::expr::{Expression, Unit, function_names};

/// Compiles an expression that is written at `place`.
pub fn compile(text: &str, place: &Place) -> Result<Expression> {
    Expression::compile(text).map_err(|cause| match cause.unknown_function() {
        Some(name) => Error::unknown(place, "function", name, function_names()),
        None => {
            let error = Error::at(place, format!("in the expression `{text}`: {cause}"));
            typos::with_hint(error, text)
        }
    })
}

/// [`Expression::converted`], for an expression that is written at `place`.
pub fn convert_units(
    scope: &Scope,
    (expression, place): (&Expression, &Place),
    unit_of: impl Fn(usize) -> Unit,
    wanted: &str,
) -> Result<(Expression, Unit)> {
    if scope.ignores_units {
        return Ok((expression.clone(), Unit::Unitless));
    }
    expression.converted(unit_of, wanted).map_err(|conflict| {
        let (message, help) = conflict.explain();
        Error::at(place, message).with_help(help)
    })
}
