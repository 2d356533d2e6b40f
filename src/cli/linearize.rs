//! `hardloop linearize`.

use super::{
    Exit,
    figures::{json, table},
    trim::{self, zero_below},
};
use hardloop_core::{
    input::{Error, Result},
    signal::Span,
};
use hardloop_models::linear::{Linear, Mode, Value};

/// What differencing leaves of a zero in an aircraft's model.
const AIRCRAFT_NOISE: f64 = 1e-8;

#[derive(clap::Args)]
#[group(id = "linearize")]
pub(super) struct Arguments {
    #[command(flatten)]
    common: trim::Arguments,
    /// Run the rig for this long first, on the free clock. Not for an aircraft [default: 0s]
    #[arg(long, value_name = "TIME")]
    at: Option<Span>,
    /// The states to keep, or an aircraft's `longitudinal`, `lateral`. The others are frozen [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    states: Vec<String>,
    /// The plant's outputs that C and D give [default: the states, or those of an aircraft's body]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    outputs: Vec<String>,
}

pub(super) fn linearize(arguments: &Arguments) -> Result<Exit> {
    let [states, outputs] = [&arguments.states, &arguments.outputs]
        .map(|names| names.iter().map(|name| name.trim()).collect::<Vec<_>>());
    let (common, recipe) = (&arguments.common, arguments.common.rig.recipe());
    let plant = recipe.plant_section(common.plant.as_deref())?;
    let is_aircraft = plant.is_none();
    let model = match (plant, arguments.at, common.changes().first()) {
        (None, None, _) => common.flight(false)?.linearize(&states, &outputs)?,
        (None, Some(_), _) => {
            let error =
                Error::new("an aircraft is linearised about its start, so it takes no `--at`");
            return Err(error.with_help("choose that with `--altitude` and `--speed`"));
        }
        (Some(_), _, Some((key, _))) => {
            let message = format!("`--{}` is for an aircraft", key.replace('_', "-"));
            return Err(Error::new(message).with_help("choose the state with `--set` or `--at`"));
        }
        (Some(plant), time, None) => {
            let time = time.unwrap_or(Span::ZERO);
            let (model, warnings) = recipe.linearize(plant, time, [&states, &outputs])?;
            warnings.iter().for_each(super::warn);
            model
        }
    };
    if common.json {
        super::print(json(&model)?)?;
        return Ok(Exit::Success);
    }
    let noise = if is_aircraft { AIRCRAFT_NOISE } else { 0.0 };
    // `trim` prints an aircraft's.
    let mut sections = Vec::from_iter((!is_aircraft).then(|| operating_point(&model)));
    for (title, entries, rows, columns) in [
        ("A", &model.a, &model.states, &model.states),
        ("B", &model.b, &model.states, &model.inputs),
        ("C", &model.c, &model.outputs, &model.states),
        ("D", &model.d, &model.outputs, &model.inputs),
    ] {
        if !rows.is_empty() && !columns.is_empty() {
            sections.push(matrix(title, entries, [rows, columns], noise));
        }
    }
    sections.push(modes(&model.modes, noise));
    super::print(sections.join("\n"))?;
    Ok(Exit::Success)
}

/// Five significant digits.
fn format_number(value: f64, noise: f64) -> String {
    match zero_below(value, noise).abs() {
        0.0 => "0".to_owned(),
        size if size < 1e-3 => format!("{value:.2e}"),
        size if size >= 1e12 && noise == 0.0 => format!("{value:.4e}"),
        size => format!(
            "{value:.*}",
            (4.0 - size.log10().floor()).clamp(0.0, 6.0) as usize
        ),
    }
}

fn label(Value { name, unit, .. }: &Value) -> String {
    if unit.is_empty() {
        name.clone()
    } else {
        format!("{name} [{unit}]")
    }
}

fn operating_point(model: &Linear) -> String {
    let mut lines = vec![["about", "value", "rate"].map(str::to_owned).to_vec()];
    for (index, value) in model.states.iter().chain(&model.inputs).enumerate() {
        let numbers = std::iter::once(&value.value).chain(model.rates.get(index));
        let numbers = numbers.map(|&number| format_number(number, 0.0));
        lines.push(std::iter::once(label(value)).chain(numbers).collect());
    }
    table(&lines, 1)
}

fn matrix(title: &str, entries: &[Vec<f64>], [rows, columns]: [&[Value]; 2], noise: f64) -> String {
    let heading = |first: &str, cell: fn(&Value) -> &str| {
        let cells = std::iter::once(first).chain(columns.iter().map(cell));
        cells.map(str::to_owned).collect()
    };
    let mut lines = vec![
        heading(title, |column| &column.name),
        heading("", |column| &column.unit),
    ];
    for (row, entries) in rows.iter().zip(entries) {
        let numbers = entries.iter().map(|&entry| format_number(entry, noise));
        lines.push(std::iter::once(label(row)).chain(numbers).collect());
    }
    table(&lines, 1)
}

fn modes(modes: &[Mode], noise: f64) -> String {
    let format_number = |value| format_number(value, noise);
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
