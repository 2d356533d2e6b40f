//! `[measurements.NAME]`: the columns of a CSV file as signals, each row at its own time.

use crate::keys;
use hardloop_core::{
    dynamics::Output,
    input::{self, Columns, Error, Loader, Node},
    part::{Context, Need, Part},
    signal::{Block, Fault, Span, StateVisitor},
};

/// A file that starts within this many seconds keeps its own zero, as a CAN log does.
const MAX_KEPT_START_S: f64 = 1.0;
/// A row that is this fraction of a step ahead is on time: its time has been rounded.
const TIME_TOLERANCE_STEPS: f64 = 0.01;

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::MEASUREMENTS.fields(section)?;
    let file = fields.require("file")?;
    let table = Columns::read(file, fields.get("encoding"), scope, context.loader)?;
    let find = |node: &Node| table.require(&node.text(scope)?);
    let time = fields.optional("time", find)?;
    let time = time.map_or_else(|| table.time(context.loader), Ok)?;
    let mut times = table.numbers(time, "s")?;
    if let Some(row) = times.windows(2).position(|pair| pair[1] < pair[0]) {
        return Err(Error::at(
            &table.place(row + 1, time),
            "this time is before the one above it",
        ));
    }
    start_at_zero(&mut times);
    let mut names = Vec::new();
    for entry in fields.entries("columns")? {
        names.push((entry.key.clone(), find(&entry.node)?));
    }
    let headings = table.headings().iter().enumerate();
    names.extend(headings.map(|(column, heading)| (signal_name(&heading.name), column)));
    Ok(Box::new(MeasurementFile {
        table,
        times,
        names,
        period: context.period,
        used: Vec::new(),
    }))
}

/// Counts the times from the first, unless that is near zero already.
pub(super) fn start_at_zero(times: &mut [f64]) {
    let first = times.first().copied();
    if let Some(zero) = first.filter(|first| !(0.0..MAX_KEPT_START_S).contains(first)) {
        times.iter_mut().for_each(|time| *time -= zero);
    }
}

/// A heading with `_` for each run of what a signal's name cannot hold.
fn signal_name(heading: &str) -> String {
    let words = heading.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

struct MeasurementFile {
    table: Columns,
    times: Vec<f64>,
    names: Vec<(String, usize)>,
    period: Span,
    /// Each output's name and column, and whether it is the count. Only these are read as numbers.
    used: Vec<(String, usize, bool)>,
}

impl Part for MeasurementFile {
    fn needs(&self) -> Vec<Need> {
        Vec::new()
    }

    fn output_names(&self) -> Vec<String> {
        let names = self
            .names
            .iter()
            .filter(|(name, column)| !name.is_empty() && self.table.has_values(*column))
            .map(|(name, _)| [name.clone(), format!("{name}.count")]);
        names.flatten().collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let find = |name: &str| {
            let names = || self.names.iter();
            let mut alike = names().filter(|(known, _)| known.eq_ignore_ascii_case(name));
            let exact = names().find(|(known, _)| known == name);
            exact.or_else(|| alike.next().filter(|_| alike.next().is_none()))
        };
        let is_count = find(name).is_none();
        let (known, column) = find(name).or_else(|| find(name.strip_suffix(".count")?))?;
        let output = (known.clone(), *column, is_count);
        let unit = if is_count {
            ""
        } else {
            &self.table.headings()[*column].unit
        };
        if !self.used.contains(&output) {
            self.used.push(output.clone());
        }
        let index = self.used.iter().position(|known| *known == output)?;
        Some(Output {
            index,
            unit: unit.to_owned(),
        })
    }

    fn describe(&self) -> Vec<String> {
        let last = self.times.last().unwrap_or(&0.0);
        vec![format!("{} rows, the last at {last} s", self.times.len())]
    }

    fn build(self: Box<Self>, _: &mut Loader) -> input::Result<Box<dyn Block>> {
        let mut columns = Vec::new();
        for (name, column, is_count) in &self.used {
            // Two columns under one heading are an error only where the rig names them.
            let heading = &self.table.headings()[*column].name;
            if *name == signal_name(heading) {
                self.table.find(heading)?;
            }
            let cells = self.table.numbers_with_gaps(*column, "")?;
            if !is_count && cells.iter().all(Option::is_none) {
                let place = &self.table.headings()[*column].place;
                return Err(Error::at(place, format!("the column `{heading}` is empty")));
            }
            let mut held = 0.0;
            let values = cells.into_iter().map(|cell| {
                held = cell.map_or(held, |value| if *is_count { held + 1.0 } else { value });
                held
            });
            columns.push(values.collect());
        }
        Ok(Box::new(Measurements {
            times: self.times,
            columns,
            period: self.period,
            steps: 0,
        }))
    }
}

struct Measurements {
    times: Vec<f64>,
    /// The value of each output from each row on.
    columns: Vec<Vec<f64>>,
    period: Span,
    steps: u64,
}

impl Block for Measurements {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.steps = 0;
        self.step(inputs, outputs)
    }

    fn step(&mut self, _: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let now =
            self.period.seconds_after(self.steps) + TIME_TOLERANCE_STEPS * self.period.seconds();
        self.steps += 1;
        let row = self
            .times
            .partition_point(|&time| time <= now)
            .checked_sub(1);
        for (output, values) in outputs.iter_mut().zip(&self.columns) {
            *output = row.map_or(0.0, |row| values[row]);
        }
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.steps);
    }
}
