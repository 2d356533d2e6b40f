//! `[table.NAME]`: a curve or a map, interpolated linearly and held beyond its ends.

use super::{direct_input, single_output};
use crate::keys;
use hardloop_core::{
    input::{self, Node, Scope},
    part::{Context, Part},
    signal::{Block, Fault},
};
use hardloop_numerics::table::{Axis, AxisError, Bracket};

/// Reads the section.
pub fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::LOOKUP_TABLE.fields(section)?;
    let mut needs = vec![direct_input("input", fields, scope)?];
    let rows = read_axis(fields.require("at")?, scope)?;
    let listed = one_per_point(fields.require("values")?, &rows, "at")?;
    let mut table = TableBlock {
        rows,
        columns: None,
        values: Vec::new(),
    };
    let is_map = fields
        .get("second_input")
        .or(fields.get("second_at"))
        .is_some();
    if is_map {
        needs.push(direct_input("second_input", fields, scope)?);
        table.columns = Some(read_axis(fields.require("second_at")?, scope)?);
    }
    for item in listed {
        if let Some(columns) = &table.columns {
            one_per_point(item, columns, "second_at")?;
            table.values.extend(item.numbers(scope)?);
        } else {
            table.values.push(item.number(scope)?);
        }
    }
    single_output(table, needs, false, fields, scope)
}

fn one_per_point<'a>(list: &'a Node, axis: &Axis, key: &str) -> input::Result<&'a [Node]> {
    let (items, wanted) = (list.list()?, axis.points().len());
    if items.len() == wanted {
        return Ok(items);
    }
    let found = items.len();
    Err(list.error(format!(
        "there are {found} values here, but `{key}` has {wanted}"
    )))
}

fn read_axis(node: &Node, scope: &Scope) -> input::Result<Axis> {
    match Axis::new(node.numbers(scope)?) {
        Ok(axis) => Ok(axis),
        Err(AxisError::Empty) => Err(node.error("a table needs at least one point")),
        Err(AxisError::NotRising { index, .. }) => {
            Err(node.list()?[index].error("each point must be above the one before"))
        }
    }
}

struct TableBlock {
    rows: Axis,
    /// `None` for a curve.
    columns: Option<Axis>,
    values: Vec<f64>,
}

impl Block for TableBlock {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let points = self.columns.as_ref().map_or(&[0.0][..], Axis::points);
        let rows = Bracket::find(self.rows.points(), inputs[0]);
        let columns = Bracket::find(points, inputs.get(1).copied().unwrap_or(0.0));
        outputs[0] = rows.interpolate(|row| {
            columns.interpolate(|column| self.values[row * points.len() + column])
        });
        Ok(())
    }
}
