//! A table that is written out as lists.

use hardloop_core::input::{Fields, Node, Result, Scope};
use hardloop_numerics::table::{Axis, AxisError};

use super::{Breakpoints, LookupTable, MAX_AXES};

pub(super) const AXIS_KEYS: [&str; MAX_AXES] = ["at", "second_at", "third_at"];

pub(super) fn read(fields: Fields<'_>, unit: String, scope: &Scope) -> Result<LookupTable> {
    let Some(last) = AXIS_KEYS.iter().rposition(|key| fields.get(key).is_some()) else {
        let error = fields.node().error("missing key `at`");
        return Err(error.with_help("a table has `at` and `values`, or a CSV `file`"));
    };
    let mut axes = Vec::new();
    for key in &AXIS_KEYS[..=last] {
        axes.push(read_axis(fields.require(key)?, scope)?);
    }
    let mut values = Vec::new();
    read_values(fields.require("values")?, &axes, 0, scope, &mut values)?;
    Ok(LookupTable { axes, values, unit })
}

fn read_axis(node: &Node, scope: &Scope) -> Result<Breakpoints> {
    match Axis::new(node.numbers(scope)?) {
        Ok(axis) => Ok(Breakpoints::new(axis.points().to_vec(), "")),
        Err(AxisError::Empty) => Err(node.error("a table needs at least one point")),
        Err(AxisError::NotRising { index, .. }) => {
            Err(node.list()?[index].error("each point must be above the one before"))
        }
    }
}

/// Appends the numbers under `node`, which is inside `depth` lists.
fn read_values(
    node: &Node,
    axes: &[Breakpoints],
    depth: usize,
    scope: &Scope,
    values: &mut Vec<f64>,
) -> Result<()> {
    let Some(axis) = axes.get(depth) else {
        if let (Ok(_), Some(key)) = (node.list(), AXIS_KEYS.get(depth)) {
            let help = format!("a list in this place needs the breakpoints `{key}`");
            return Err(node.expected("a number").with_help(help));
        }
        values.push(node.number(scope)?);
        return Ok(());
    };
    let (items, wanted) = (node.list()?, axis.points.len());
    if items.len() != wanted {
        let (found, key) = (items.len(), AXIS_KEYS[depth]);
        return Err(node.error(format!(
            "there are {found} values here, but `{key}` has {wanted}"
        )));
    }
    (items.iter()).try_for_each(|item| read_values(item, axes, depth + 1, scope, values))
}
