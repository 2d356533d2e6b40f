//! `[table.NAME]`: a curve or a map, interpolated linearly and held beyond its ends.

use super::{direct_input, single_output};
use hardloop_core::{
    input::{self, Node, Scope},
    part::{Context, Part},
    signal::{Block, Fault},
};

/// Reads the section.
pub fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = section.fields(&["input", "at", "second_input", "second_at", "values", "unit"])?;
    let mut needs = vec![direct_input("input", fields, scope)?];
    let rows = Axis::read(fields.require("at")?, scope)?;
    let listed = sized(fields.require("values")?, &rows, "at")?;
    let mut table = Table {
        rows,
        columns: Axis(vec![0.0]),
        values: Vec::new(),
    };
    let is_map = fields
        .get("second_input")
        .or(fields.get("second_at"))
        .is_some();
    if is_map {
        needs.push(direct_input("second_input", fields, scope)?);
        table.columns = Axis::read(fields.require("second_at")?, scope)?;
    }
    for item in listed {
        if is_map {
            sized(item, &table.columns, "second_at")?;
            table.values.extend(item.numbers(scope)?);
        } else {
            table.values.push(item.number(scope)?);
        }
    }
    single_output(table, needs, false, fields, scope)
}

fn sized<'a>(list: &'a Node, axis: &Axis, key: &str) -> input::Result<&'a [Node]> {
    let (items, wanted) = (list.list()?, axis.0.len());
    if items.len() == wanted {
        return Ok(items);
    }
    let found = items.len();
    Err(list.error(format!(
        "there are {found} values here, but `{key}` has {wanted}"
    )))
}

struct Axis(Vec<f64>);

impl Axis {
    fn read(node: &Node, scope: &Scope) -> input::Result<Self> {
        let points = node.numbers(scope)?;
        if points.is_empty() {
            return Err(node.error("a table needs at least one point"));
        }
        match points.windows(2).position(|pair| pair[0] >= pair[1]) {
            Some(at) => Err(node.list()?[at + 1].error("each point must be above the one before")),
            None => Ok(Self(points)),
        }
    }

    /// The points on either side of `x`, and the weight of the second.
    fn locate(&self, x: f64) -> (usize, usize, f64) {
        let next = self.0.partition_point(|&point| point <= x);
        let (low, high) = (next.saturating_sub(1), next.min(self.0.len() - 1));
        let width = self.0[high] - self.0[low];
        let weight = if low == high {
            0.0
        } else {
            (x - self.0[low]) / width
        };
        (low, high, weight)
    }
}

struct Table {
    rows: Axis,
    columns: Axis,
    values: Vec<f64>,
}

impl Block for Table {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let (above, below, down) = self.rows.locate(inputs[0]);
        let (left, right, across) = self.columns.locate(inputs.get(1).copied().unwrap_or(0.0));
        let along = |row: usize| {
            let row = &self.values[row * self.columns.0.len()..];
            row[left] + across * (row[right] - row[left])
        };
        outputs[0] = along(above) + down * (along(below) - along(above));
        Ok(())
    }
}
