//! `hardloop linearize`.

use super::{
    Exit,
    figures::{json, table},
    trim::{self, zero_below},
};
use hardloop_core::input::Result;
use hardloop_models::flight::{Mode, Value};

#[derive(clap::Args)]
#[group(id = "linearize")]
pub(super) struct Arguments {
    #[command(flatten)]
    flight: trim::Arguments,
    /// The states to keep, or `longitudinal`, `lateral`. The others are frozen [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    states: Vec<String>,
    /// The plant's outputs that C and D give [default: the body's states]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    outputs: Vec<String>,
}

pub(super) fn linearize(arguments: &Arguments) -> Result<Exit> {
    let [states, outputs] = [&arguments.states, &arguments.outputs]
        .map(|names| names.iter().map(|name| name.trim()).collect::<Vec<_>>());
    let model = arguments
        .flight
        .flight(false)?
        .linearize(&states, &outputs)?;
    if arguments.flight.json {
        super::print(json(&model)?)?;
        return Ok(Exit::Success);
    }
    let sections = [
        matrix("A", &model.a, &model.states, &model.states),
        matrix("B", &model.b, &model.states, &model.inputs),
        matrix("C", &model.c, &model.outputs, &model.states),
        matrix("D", &model.d, &model.outputs, &model.inputs),
        modes(&model.modes),
    ];
    super::print(sections.join("\n"))?;
    Ok(Exit::Success)
}

/// Five significant digits.
fn format_number(value: f64) -> String {
    match zero_below(value, 1e-8).abs() {
        0.0 => "0".to_owned(),
        size if size < 1e-3 => format!("{value:.2e}"),
        size => format!(
            "{value:.*}",
            (4.0 - size.log10().floor()).clamp(0.0, 6.0) as usize
        ),
    }
}

fn matrix(title: &str, entries: &[Vec<f64>], rows: &[Value], columns: &[Value]) -> String {
    let heading = |first: &str, cell: fn(&Value) -> &str| {
        let cells = std::iter::once(first).chain(columns.iter().map(cell));
        cells.map(str::to_owned).collect()
    };
    let mut lines = vec![
        heading(title, |column| &column.name),
        heading("", |column| column.unit),
    ];
    for (Value { name, unit, .. }, entries) in rows.iter().zip(entries) {
        let label = if unit.is_empty() {
            name.clone()
        } else {
            format!("{name} [{unit}]")
        };
        lines.push(
            std::iter::once(label)
                .chain(entries.iter().copied().map(format_number))
                .collect(),
        );
    }
    table(&lines, 1)
}

fn modes(modes: &[Mode]) -> String {
    let heading = [
        "mode",
        "eigenvalue",
        "rad/s",
        "damping",
        "period, s",
        "halves in, s",
        "",
    ];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    for mode in modes {
        let unless_zero = |part: f64, text: String| if part == 0.0 { String::new() } else { text };
        let half_life = format_number(std::f64::consts::LN_2 / mode.real.abs());
        let grows = mode.real > 0.0;
        lines.push(vec![
            mode.name.clone(),
            format_number(mode.real)
                + &unless_zero(
                    mode.imaginary,
                    format!(" ± {}j", format_number(mode.imaginary)),
                ),
            format_number(mode.frequency),
            unless_zero(
                mode.imaginary,
                format_number(mode.damping.unwrap_or_default()),
            ),
            unless_zero(
                mode.imaginary,
                format_number(std::f64::consts::TAU / mode.imaginary),
            ),
            unless_zero(mode.real.min(0.0), half_life.clone()),
            if grows {
                format!("unstable: doubles in {half_life} s")
            } else {
                String::new()
            },
        ]);
    }
    table(&lines, 1)
}
