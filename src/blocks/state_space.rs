//! `[state_space.NAME]`: `ẋ = A x + B u`, `y = C x + D u`, exact for inputs that are held through
//! each period. An input whose column of D is zero can close a loop.

use crate::keys;
use hardloop_core::{
    expr::check_name,
    input::{self, Error, Fields, Node, Scope},
    part::{Context, Need, Part, Ready, Timing},
    signal::{Block, Fault, Port, StateVisitor},
};
use hardloop_numerics::square::Square;

/// Of states, of inputs and of outputs. Discretising takes the cube of the first two.
const MAX_SIZE: usize = 200;

type Rows = Vec<Vec<f64>>;
/// How many rows or columns a matrix must have, and what each stands for.
type Extent = (usize, &'static str);

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let (scope, fields) = (context.scope, keys::STATE_SPACE.fields(section)?);
    let mut needs = read_inputs(fields.require("input")?, scope)?;
    let ports = read_outputs(fields, scope)?;
    let states = (counted(fields.require("a")?, "state")?.len(), "state");
    let (inputs, outputs) = ((needs.len(), "input"), (ports.len(), "output"));
    let matrix = |key, rows, columns| read_matrix(fields, key, rows, columns, scope);
    let (a, b) = (matrix("a", states, states)?, matrix("b", states, inputs)?);
    let c = matrix("c", outputs, states)?;
    let d = fields.optional("d", |_| matrix("d", outputs, inputs))?;
    let d = d.unwrap_or_else(|| vec![vec![0.0; inputs.0]; outputs.0]);
    let initial = fields.optional("initial", |node| read_row(node, "`initial`", states, scope))?;

    // What D passes on is the input at the period's end, so that is read a second time.
    let passes = |&input: &usize| d.iter().any(|row| row[input] != 0.0);
    let direct: Vec<usize> = (0..inputs.0).filter(passes).collect();
    for &input in &direct {
        needs.push(Need {
            timing: Timing::Direct,
            ..needs[input].clone()
        });
    }
    let change = discretise(&a, &b, context.period.seconds())
        .ok_or_else(|| section.error("this model grows beyond any number within one period"))?;
    let passed = |row: &Vec<f64>| direct.iter().map(|&input| row[input]).collect();
    let block = StateSpace {
        change,
        c,
        d: d.iter().map(passed).collect(),
        held: inputs.0,
        initial: initial.unwrap_or_else(|| vec![0.0; states.0]),
        state: vec![0.0; states.0],
        next: vec![0.0; states.0],
    };
    Ok(Ready::new(block, needs, ports))
}

fn counted<'a>(node: &'a Node, what: &str) -> input::Result<&'a [Node]> {
    match node.one_or_more() {
        items if (1..=MAX_SIZE).contains(&items.len()) => Ok(items),
        _ => Err(node.error(format!("expected 1 to {MAX_SIZE} {what}s"))),
    }
}

fn read_inputs(node: &Node, scope: &Scope) -> input::Result<Vec<Need>> {
    let mut needs = Vec::new();
    for (item, number) in counted(node, "input")?.iter().zip(1..) {
        let mut need = Need::read(item, scope)?;
        (need.port.name, need.timing) = (format!("input{number}"), Timing::Held);
        needs.push(need);
    }
    Ok(needs)
}

fn read_outputs(fields: Fields<'_>, scope: &Scope) -> input::Result<Vec<Port>> {
    let Some(node) = fields.get("outputs") else {
        let unit = fields.optional("unit", |node| node.text(scope))?;
        return Ok(vec![Port::new("", unit.unwrap_or_default())]);
    };
    if let Some(unit) = fields.get("unit") {
        let help = "give each output its own, as in `outputs = { x = \"m\", v = \"m/s\" }`";
        return Err(unit
            .error("`unit` cannot stand beside `outputs`")
            .with_help(help));
    }
    let mut ports: Vec<Port> = Vec::new();
    let mut add = |port: Port, place| {
        check_name(&port.name).map_err(|cause| Error::at(place, cause))?;
        if ports.iter().any(|known| known.name == port.name) {
            return Err(Error::at(place, "this output is named twice"));
        } else if ports.len() == MAX_SIZE {
            return Err(node.error(format!("expected 1 to {MAX_SIZE} outputs")));
        }
        ports.push(port);
        Ok(())
    };
    if node.entries().is_ok_and(|entries| !entries.is_empty()) {
        for entry in node.named("output")? {
            add(Port::new(&entry.key, entry.node.text(scope)?), &entry.place)?;
        }
    } else {
        for name in counted(node, "output")? {
            add(Port::new(name.text(scope)?, ""), &name.place)?;
        }
    }
    Ok(ports)
}

/// A list of rows. One row or one column may be a plain list, and one entry a number.
fn read_matrix(
    fields: Fields<'_>,
    key: &str,
    rows: Extent,
    columns: Extent,
    scope: &Scope,
) -> input::Result<Rows> {
    let node = fields.require(key)?;
    let (items, name) = (node.one_or_more(), format!("a row of `{key}`"));
    if rows.0 == 1 && items.iter().all(|item| item.list().is_err()) {
        return Ok(vec![read_row(node, &name, columns, scope)?]);
    }
    if items.len() != rows.0 {
        let (found, (wanted, each)) = (items.len(), rows);
        let message =
            format!("`{key}` needs {wanted} row(s), one for each {each}, and has {found}");
        return Err(node.error(message).with_help(origin_of(each)));
    }
    (items.iter().map(|row| read_row(row, &name, columns, scope))).collect()
}

fn read_row(node: &Node, name: &str, extent: Extent, scope: &Scope) -> input::Result<Vec<f64>> {
    let (items, (wanted, each)) = (node.one_or_more(), extent);
    if items.len() != wanted {
        let found = items.len();
        let message =
            format!("{name} needs {wanted} number(s), one for each {each}, and has {found}");
        return Err(node.error(message).with_help(origin_of(each)));
    }
    items.iter().map(|item| item.number(scope)).collect()
}

fn origin_of(each: &str) -> &'static str {
    match each {
        "state" => "there is a state for each row of `a`, as in `a = [[0, 1], [-4, -1]]`",
        "input" => "several inputs are a list, as in `input = [\"force\", \"road\"]`",
        _ => "several outputs need names, as in `outputs = [\"x\", \"v\"]`",
    }
}

/// The state's change in one period, from the state and then the inputs.
fn discretise(a: &Rows, b: &Rows, period: f64) -> Option<Rows> {
    // A held input is a state whose rate is zero.
    let mut joined = Square::zeros(a.len() + b[0].len());
    for (row, (a, b)) in a.iter().zip(b).enumerate() {
        for (column, entry) in a.iter().chain(b).enumerate() {
            joined[(row, column)] = period * entry;
        }
    }
    let change = joined.exp_minus_identity()?;
    Some((0..a.len()).map(|row| change.row(row).to_vec()).collect())
}

fn dot(weights: &[f64], values: &[f64]) -> f64 {
    (weights.iter().zip(values)).fold(0.0, |sum, (weight, value)| sum + weight * value)
}

struct StateSpace {
    change: Rows,
    c: Rows,
    /// The columns that are not zero.
    d: Rows,
    /// How many inputs are held. Those of `d` follow.
    held: usize,
    initial: Vec<f64>,
    state: Vec<f64>,
    next: Vec<f64>,
}

impl StateSpace {
    fn write(&self, inputs: &[f64], outputs: &mut [f64]) {
        for (output, (c, d)) in outputs.iter_mut().zip(self.c.iter().zip(&self.d)) {
            *output = dot(c, &self.state) + dot(d, &inputs[self.held..]);
        }
    }
}

impl Block for StateSpace {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.state.copy_from_slice(&self.initial);
        self.write(inputs, outputs);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        for ((next, state), row) in self.next.iter_mut().zip(&self.state).zip(&self.change) {
            let (free, forced) = row.split_at(self.state.len());
            *next = state + (dot(free, &self.state) + dot(forced, inputs));
        }
        std::mem::swap(&mut self.state, &mut self.next);
        self.write(inputs, outputs);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.state);
    }

    fn starts_from_held_inputs(&self) -> bool {
        false
    }
}
