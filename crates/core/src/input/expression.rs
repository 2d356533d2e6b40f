//! Compiling the expressions in a file, with errors at their place.

use super::{Error, Place, Result, Scope};
pub use super::{
    range_syntax::as_written,
    scope::{compile, syntax_error},
};
use crate::expr::{Expression, Unit};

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
