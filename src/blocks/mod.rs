//! The small blocks that rigs are made of. Each reads its own section of a rig file.

pub(crate) mod check;
pub(crate) mod delay;
pub(crate) mod diagnose;
pub(crate) mod driver;
pub(crate) mod filter;
pub(crate) mod hydraulic;
pub(crate) mod integrator;
pub(crate) mod measurements;
pub(crate) mod pid;
mod profile;
pub(crate) mod state_space;
pub(crate) mod stimulus;
pub(crate) mod table;
pub(crate) mod trigger;

use hardloop_core::{
    input::{Fields, Node, Result, Scope},
    part::{Need, Part, Ready},
    signal::{Block, Port, Span},
};

/// A part with one output, which is named as its section and has the section's `unit`.
fn single_output(
    block: impl Block + 'static,
    mut needs: Vec<Need>,
    passes_unit: bool,
    fields: Fields<'_>,
    scope: &Scope,
) -> Result<Box<dyn Part>> {
    let unit = fields.optional("unit", |node| node.text(scope))?;
    let unit = unit.unwrap_or_default();
    let outputs = vec![Port::new("", &unit)];
    if !passes_unit {
        return Ok(Ready::new(block, needs, outputs));
    }
    needs[0].port.unit = unit;
    Ok(Ready::new(block, needs, outputs).passing_unit())
}

fn direct_input(key: &str, fields: Fields<'_>, scope: &Scope) -> Result<Need> {
    Ok(Need::direct(key, fields.require(key)?.formula(scope)?))
}

/// A frequency in Hz, as a number or as in `"5Hz"`, that a block of this period can represent.
fn read_frequency(node: &Node, scope: &Scope, period: Span) -> Result<f64> {
    let hertz = match node.span(scope) {
        Ok(cycle) => 1.0 / cycle.seconds(),
        Err(_) => node.positive(scope)?,
    };
    let limit = 0.5 / period.seconds();
    if hertz >= limit {
        return Err(node.error(format!(
            "{hertz} Hz is not under half this block's rate, {limit} Hz"
        )));
    }
    Ok(hertz)
}
