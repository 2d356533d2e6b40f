//! `[table.NAME]`: a curve or a map, interpolated linearly and held beyond its ends.

use super::direct_input;
use crate::keys;
use hardloop_core::{
    input::{self, Node},
    part::{Context, Part, Ready},
    signal::{Block, Fault, Form, Port},
};
use hardloop_models::lookup::LookupTable;

/// The key of each input, and that of its breakpoints.
const AXES: [(&str, &str); 3] = [
    ("input", "at"),
    ("second_input", "second_at"),
    ("third_input", "third_at"),
];

/// Reads the section.
pub fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::LOOKUP_TABLE.fields(section)?;
    for (input, breakpoints) in &AXES[1..] {
        if fields.get(input).is_some() && fields.get("file").is_none() {
            fields.require(breakpoints)?;
        }
    }
    let table = LookupTable::read(context.name, fields, scope, context.loader)?;
    let mut needs = Vec::new();
    for (axis, (key, _)) in AXES.into_iter().enumerate() {
        let count = format!("this table has {} input(s)", table.axes());
        if axis < table.axes() {
            fields.require(key).map_err(|it| it.with_help(count))?;
            let mut need = direct_input(key, fields, scope)?;
            need.port.unit = table.axis_unit(axis).to_owned();
            needs.push(need);
        } else if let Some(extra) = fields.get(key) {
            return Err(extra.error(format!("{count}, so it takes no `{key}`")));
        }
    }
    let outputs = vec![Port::new("", table.unit())];
    Ok(Ready::new(TableBlock(table), needs, outputs))
}

struct TableBlock(LookupTable);

impl Block for TableBlock {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let point = std::array::from_fn(|axis| inputs.get(axis).copied().unwrap_or(0.0));
        outputs[0] = self.0.at(point, 0);
        Ok(())
    }

    fn form(&self) -> Form {
        Form::Static
    }
}
