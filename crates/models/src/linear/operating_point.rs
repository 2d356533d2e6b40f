//! The linear model of a mechanism or of equations, about the state that a rig has taken them to.

use nalgebra::DMatrix;

use super::{
    Linear, Value, choose,
    differences::{Break, Differences},
    modes,
};
use hardloop_core::{
    dynamics::{Direction, Model, Output},
    input::{Error, Result},
    signal::{Block, Fault, Port, Snapshot, StateVisitor},
};

/// The relative error of an exact slope, and of one from differences.
const EXACT: f64 = 1e-15;
const DIFFERENCED: f64 = 1e-8;
/// An input below this is rounding, and says nothing of its size.
const NEGLIGIBLE: f64 = 1e-12;

/// A plant's block that remembers its inputs, so that it can be linearised after any step.
pub struct OperatingPoint {
    model: Box<dyn Model>,
    states: Vec<Port>,
    inputs: Vec<f64>,
    /// All that the model measures, for the rig too.
    measured: Vec<f64>,
    /// The outputs of the linear model, and the place of each among those.
    outputs: Vec<(Port, usize)>,
}

/// A state or an input to differentiate by.
struct Column {
    /// Its place among the states and then the inputs.
    index: usize,
    value: Value,
    /// The least and the most that its size may be.
    sizes: [f64; 2],
    limits: [f64; 2],
}

impl OperatingPoint {
    /// No `outputs` means the states.
    pub fn new(mut model: Box<dyn Model>, outputs: &[&str]) -> Result<Self> {
        let offered = model.output_names();
        choose(
            "output",
            outputs,
            &Vec::from_iter(offered.iter().map(String::as_str)),
        )?;
        let mut point = Self {
            states: model.error_states().states,
            inputs: vec![0.0; model.inputs().len()],
            measured: Vec::new(),
            outputs: Vec::new(),
            model,
        };
        for &name in outputs {
            let output = point.request_output(name);
            let output = output.map(|it| (Port::new(name, it.unit), it.index));
            point.outputs.extend(output);
        }
        Ok(point)
    }

    /// Every output that can be requested.
    pub fn output_names(&self) -> Vec<String> {
        self.model.output_names()
    }

    /// Makes the block write this output.
    pub fn request_output(&mut self, name: &str) -> Option<Output> {
        let output = self.model.request_output(name)?;
        let count = self.measured.len().max(output.index + 1);
        self.measured.resize(count, 0.0);
        Some(output)
    }

    /// The model in the named `states`, or in all, with the others frozen; and where it is not true
    /// even of small departures.
    pub fn linearize(&mut self, states: &[&str]) -> Result<(Linear, Vec<Error>)> {
        let known: Vec<&str> = self.states.iter().map(|port| &*port.name).collect();
        let kept = match states {
            [] => (0..known.len()).collect(),
            _ => choose("state", states, &known)?,
        };
        let (centre, columns) = self.centre(&kept).map_err(|fault| {
            let cause = self.model.explain(fault);
            no_model(&cause.unwrap_or_else(|| fault.to_string()))
        })?;
        let (mut slopes, mut warnings) = self.slopes(&kept, &columns, &centre)?;
        warnings.extend(self.check_columns(&columns));
        if self.model.is_sticking() {
            let message =
                "friction sticks here, so the linear model has no motion of what it holds";
            let help = "give the friction a `speed`, or linearise in motion with `--at`";
            warnings.push(Error::new(message).with_help(help));
        }

        let (rates, measured) = centre.split_at(kept.len());
        let mut states: Vec<Value> = columns.into_iter().map(|column| column.value).collect();
        let inputs = states.split_off(kept.len());
        let outputs = self.outputs.iter().zip(measured);
        let mut outputs: Vec<Value> = outputs.map(|((port, _), &it)| value(port, it)).collect();
        let count = kept.len();
        if outputs.is_empty() {
            outputs.clone_from(&states);
            slopes = DMatrix::from_fn(2 * count, slopes.ncols(), |row, column| match row < count {
                true => slopes[(row, column)],
                false => f64::from(row - count == column),
            });
        }
        let names: Vec<&str> = states.iter().map(|state| &*state.name).collect();
        let accuracy = match self.model.has_exact_derivatives() {
            true => EXACT,
            false => DIFFERENCED,
        };
        let a = slopes.view((0, 0), (count, count)).into();
        let modes = modes::of_any_scale(&a, &names, accuracy)?;
        let linear = Linear::new([states, inputs, outputs], rates.to_vec(), &slopes, modes);
        Ok((linear, warnings))
    }

    /// The rates and the outputs here, and the `kept` states and the inputs.
    fn centre(&mut self, kept: &[usize]) -> std::result::Result<(Vec<f64>, Vec<Column>), Fault> {
        self.move_by(0, 0.0)?;
        let (values, centre) = self.read(kept);
        let equations = self.model.equation_states();
        let unlimited = [f64::NEG_INFINITY, f64::INFINITY];
        let states = kept.iter().map(|&index| {
            let equation = equations.iter().find(|equation| equation.index == index);
            Column {
                index,
                value: value(&self.states[index], values[index]),
                sizes: equation.map_or([1.0; 2], |it| [it.size.max(values[index].abs()); 2]),
                limits: equation.map_or(unlimited, |it| [it.min, it.max]),
            }
        });
        let inputs = self.model.inputs().iter().zip(&self.inputs);
        let inputs = (values.len()..).zip(inputs).map(|(index, (input, &held))| {
            let size = Some(held.abs()).filter(|&size| size > NEGLIGIBLE);
            Column {
                index,
                value: value(&input.port, held),
                sizes: [size.unwrap_or(1.0), held.abs().max(1.0)],
                limits: unlimited,
            }
        });
        Ok((centre, states.chain(inputs).collect()))
    }

    /// `[A B; C D]`, and a warning for each column that has no true slope. Only differences show
    /// that, so they are taken even beside exact derivatives.
    fn slopes(
        &mut self,
        kept: &[usize],
        columns: &[Column],
        centre: &[f64],
    ) -> Result<(DMatrix<f64>, Vec<Error>)> {
        let is_exact = self.model.has_exact_derivatives();
        let mut slopes = DMatrix::zeros(centre.len(), columns.len());
        for (at, column) in columns.iter().enumerate().filter(|_| is_exact) {
            for (row, slope) in self
                .differentiate(column.index, kept)
                .into_iter()
                .enumerate()
            {
                // Adding zero turns -0 into 0.
                slopes[(row, at)] = slope + 0.0;
            }
        }
        let differences = self.differences(kept, columns, centre);
        let sizes = (0..centre.len()).map(|row| {
            let terms = columns.iter().zip(&differences).map(|(column, found)| {
                found.magnitude(row) * column.sizes[0].max(column.value.value.abs())
            });
            // A mechanism's solver leaves rounding even in what depends on nothing.
            terms.sum::<f64>() + centre[row].abs() + f64::from(!is_exact)
        });
        let sizes: Vec<f64> = sizes.collect();
        let row_name = |row: usize| match row.checked_sub(kept.len()) {
            None => format!("the rate of `{}`", columns[row].value.name),
            Some(output) => format!("`{}`", self.outputs[output].0.name),
        };
        let mut warnings = Vec::new();
        for (at, (column, differences)) in columns.iter().zip(&differences).enumerate() {
            let (name, mut first_break) = (&column.value.name, None);
            for (row, &size) in sizes.iter().enumerate() {
                let (slope, found) = differences.slope(row, size);
                if !is_exact {
                    slopes[(row, at)] = slope;
                }
                if !slopes[(row, at)].is_finite() {
                    let cause = format!("{} has no slope by `{name}`", row_name(row));
                    return Err(no_model(&cause));
                }
                let is_held = row < kept.len() && columns[row].is_at_limit();
                first_break = first_break.or(found.filter(|_| !is_held).map(|it| (row, it)));
            }
            warnings.extend(first_break.map(|(row, it)| warning(&row_name(row), name, it)));
        }
        Ok((slopes, warnings))
    }

    fn differences(
        &mut self,
        kept: &[usize],
        columns: &[Column],
        centre: &[f64],
    ) -> Vec<Differences> {
        let here = Snapshot::of(|state| self.model.visit_state(state));
        let of_column = |column: &Column| {
            Differences::new(centre, column.sizes, &mut |by| {
                let ([min, max], moved) = (column.limits, column.value.value + by);
                let is_reached =
                    min < moved && moved < max && self.move_by(column.index, by).is_ok();
                let found = is_reached.then(|| self.read(kept).1);
                here.restore(|state| self.model.visit_state(state));
                found
            })
        };
        columns.iter().map(of_column).collect()
    }

    /// Warnings of states at their limits, and of inputs whose derivatives act too.
    fn check_columns(&self, columns: &[Column]) -> Vec<Error> {
        let check = |column: &Column| {
            let (name, input) = (
                &column.value.name,
                column.index.checked_sub(self.states.len()),
            );
            if input.is_some_and(|input| self.model.drives_with(input)) {
                let message = format!(
                    "`{name}` drives a joint, and B and D leave out the forces of its changing, such as a damper's"
                );
                return Some(Error::new(message));
            }
            let message =
                format!("`{name}` is at its limit, so the linear model holds on one side at most");
            column.is_at_limit().then(|| Error::new(message))
        };
        columns.iter().filter_map(check).collect()
    }

    /// Moves one of the states, or of the inputs after them.
    fn move_by(&mut self, index: usize, by: f64) -> std::result::Result<(), Fault> {
        let mut moved = [&vec![0.0; self.states.len()][..], &self.inputs].concat();
        moved.get_mut(index).into_iter().for_each(|it| *it += by);
        let (error, inputs) = moved.split_at(self.states.len());
        if inputs != self.inputs {
            self.model.shift_drives(&self.inputs, inputs)?;
        }
        self.model.correct(error, inputs)
    }

    /// The value of every state, and the rows of the linear model.
    fn read(&mut self, kept: &[usize]) -> (Vec<f64>, Vec<f64>) {
        let [mut values, mut rates] = [(); 2].map(|()| vec![0.0; self.states.len()]);
        self.model.read_states(&mut values, &mut rates);
        self.model.measure(&mut self.measured);
        (values, self.rows(kept, &rates))
    }

    fn differentiate(&mut self, index: usize, kept: &[usize]) -> Vec<f64> {
        let mut changes = vec![0.0; self.states.len() + self.inputs.len()];
        changes[index] = 1.0;
        let (states, inputs) = changes.split_at(self.states.len());
        let mut rates = vec![0.0; states.len()];
        self.model
            .differentiate(Direction { states, inputs }, &mut rates, &mut self.measured);
        self.rows(kept, &rates)
    }

    /// The rates of the `kept` states, and then the outputs.
    fn rows(&self, kept: &[usize], rates: &[f64]) -> Vec<f64> {
        let outputs = self.outputs.iter().map(|&(_, index)| self.measured[index]);
        kept.iter()
            .map(|&state| rates[state])
            .chain(outputs)
            .collect()
    }

    fn publish(&mut self, inputs: &[f64], outputs: &mut [f64]) {
        self.inputs.copy_from_slice(inputs);
        self.model.measure(&mut self.measured);
        outputs.copy_from_slice(&self.measured[..outputs.len()]);
    }
}

impl Block for OperatingPoint {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.model.start(inputs)?;
        self.publish(inputs, outputs);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.model.step(inputs)?;
        self.publish(inputs, outputs);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.model.visit_state(state);
        state.numbers(&mut self.inputs);
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        self.model.explain(fault)
    }
}

impl Column {
    fn is_at_limit(&self) -> bool {
        self.value.value <= self.limits[0] || self.value.value >= self.limits[1]
    }
}

fn value(port: &Port, value: f64) -> Value {
    Value {
        name: port.name.clone(),
        unit: port.unit.clone(),
        value,
    }
}

fn no_model(cause: &str) -> Error {
    Error::new(format!("there is no linear model here: {cause}"))
}

fn warning(row: &str, column: &str, found: Break) -> Error {
    let message = match found {
        Break::Corner => {
            format!("{row} has a corner here, so no one slope by `{column}` holds on both sides")
        }
        Break::Jump => format!(
            "{row} jumps or has an infinite slope as `{column}` changes, which the linear model leaves out"
        ),
    };
    Error::new(message).with_help("linearise elsewhere, with `--set` or `--at`")
}
