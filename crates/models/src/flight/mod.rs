//! Aircraft: six degrees of freedom, their aerodynamics, trim and linear models.
//! See `docs/flight.md`.
//!
//! The body's axes are forward, right and down. A model is computed in its file's units.

mod aero;
mod aircraft;
mod airframe;
mod atmosphere;
mod binding;
mod control;
pub mod daveml;
mod engine;
mod file;
pub mod keys;
mod linear;
mod outputs;
mod section;
mod state;
mod trim;
mod turbulence;
mod units;

pub use aero::tables::read_numbers;
pub use section::{is_aircraft, load};

use crate::linear::Value;
use airframe::Airframe;
use units::Quantity;

/// The outputs that describe a trim, besides the states.
const AIR_DATA: [&str; 5] = [
    "thrust",
    "flight_path",
    "load_factor",
    "mach",
    "dynamic_pressure",
];

/// An aircraft at the start of its flight.
#[derive(Clone, Debug)]
pub struct Flight {
    airframe: Airframe,
    /// The classical state.
    state: Vec<f64>,
    commands: Vec<f64>,
}

impl Flight {
    /// The command of each control.
    pub fn inputs(&self) -> Vec<Value> {
        let controls = self.airframe.controls.iter().zip(&self.commands);
        let value = |((name, quantity), &command): (&(String, Quantity), _)| {
            self.value(name, *quantity, command)
        };
        controls
            .map(|(control, command)| value((&control.command, command)))
            .collect()
    }

    /// The commands, the states and the main air data, as a plant's signals give them.
    pub fn summary(&mut self) -> Vec<Value> {
        let mut catalogue = outputs::catalogue(&self.airframe, &self.state, &self.commands);
        let air_data = catalogue.split_off(self.state.len());
        catalogue.extend(
            air_data
                .into_iter()
                .filter(|offer| AIR_DATA.contains(&&*offer.name)),
        );
        let mut values = self.inputs();
        let is_shown = |name: &str| values.iter().any(|value| value.name == name);
        catalogue.retain(|offer| {
            !is_shown(&offer.name) && !matches!(&*offer.name, "north" | "east" | "flap_filter")
        });
        let readings: Vec<_> = catalogue.iter().map(|offer| offer.reading).collect();
        let read =
            self.rates_and_outputs(&self.state.clone(), &self.commands.clone(), &[], &readings);
        values.extend(
            (catalogue.iter().zip(&read))
                .map(|(offer, &value)| self.value(&offer.name, offer.quantity, value)),
        );
        values
    }

    fn value(&self, name: &str, quantity: Quantity, value: f64) -> Value {
        Value {
            name: name.to_owned(),
            unit: self.airframe.units.name(quantity).to_owned(),
            value,
        }
    }

    fn describe(&self) -> Vec<String> {
        let Airframe {
            aerodynamics,
            engine,
            ..
        } = &self.airframe;
        let alpha = self.value(
            "alpha",
            Quantity::Angle,
            self.state[state::AIRFLOW + 1].to_degrees(),
        );
        let start = std::iter::once(alpha).chain(self.inputs());
        let start = start.map(|Value { name, unit, value }| {
            format!("{name} {value:.3} {unit}").trim_end().to_owned()
        });
        let mut facts = vec![format!("an aircraft, with {}", aerodynamics.describe())];
        facts.extend(engine.as_ref().map(engine::Engine::describe));
        facts.push(format!(
            "starts at {}",
            start.collect::<Vec<_>>().join(", ")
        ));
        facts
    }
}
