//! `hardloop trim`.

use super::{Exit, arguments::RigArguments, figures::json};
use hardloop_core::input::Result;
use hardloop_models::{flight::Flight, linear::Value};

/// The arguments that `trim` and `linearize` share.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub(super) rig: RigArguments,
    /// The plant, if the rig has several
    #[arg(long, value_name = "NAME")]
    pub(super) plant: Option<String>,
    /// The altitude, in the model's units [default: the rig's]
    #[arg(long)]
    altitude: Option<f64>,
    /// The true airspeed, in the model's units [default: the rig's]
    #[arg(long)]
    speed: Option<f64>,
    /// The flight-path angle
    #[arg(long, value_name = "DEG")]
    climb: Option<f64>,
    /// The rate of a coordinated turn, positive to the right
    #[arg(long, value_name = "DEG/S")]
    turn_rate: Option<f64>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Arguments {
    /// The keys of an aircraft's `trim` that are given, and their values.
    pub(super) fn changes(&self) -> Vec<(&'static str, f64)> {
        let given = [
            ("altitude", self.altitude),
            ("speed", self.speed),
            ("climb", self.climb),
            ("turn_rate", self.turn_rate),
        ];
        given
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect()
    }

    /// The aircraft at the start that its section and these arguments give.
    pub(super) fn flight(&self, needs_trim: bool) -> Result<Flight> {
        let (flight, warnings) =
            self.rig
                .recipe()
                .flight(self.plant.as_deref(), &self.changes(), needs_trim)?;
        warnings.iter().for_each(super::warn);
        Ok(flight)
    }
}

pub(super) fn trim(arguments: &Arguments) -> Result<Exit> {
    let values = arguments.flight(true)?.summary();
    if arguments.json {
        let object = |pick: fn(&Value) -> serde_json::Value| -> serde_json::Map<_, _> {
            values
                .iter()
                .map(|value| (value.name.clone(), pick(value)))
                .collect()
        };
        let (numbers, units) = (
            object(|value| value.value.into()),
            object(|value| value.unit.clone().into()),
        );
        let summary = serde_json::json!({ "values": numbers, "units": units });
        super::print(json(&summary)?)?;
        return Ok(Exit::Success);
    }
    let width = values
        .iter()
        .map(|value| value.name.len())
        .max()
        .unwrap_or(0);
    let lines = values.iter().map(|Value { name, unit, value }| {
        let line = format!("{name:width$} {:>13.5} {unit}", zero_below(*value, 5e-6));
        format!("{}\n", line.trim_end())
    });
    super::print(lines.collect::<String>())?;
    Ok(Exit::Success)
}

/// Zero for what would print as a zero with a sign, or as rounding noise.
pub(super) fn zero_below(value: f64, noise: f64) -> f64 {
    if value.abs() < noise { 0.0 } else { value }
}
