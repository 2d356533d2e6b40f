//! The linear model about a flight's start, by central differences.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::{
    Flight, Value,
    airframe::Wind,
    control::Response,
    modes::{self, Mode},
    outputs::{self, OutputContext, OutputKind},
    state::{self, CLASSICAL},
    units::Quantity,
};
use hardloop_core::input::{Error, Result};

/// As a part of the value, or of 1 if that is smaller.
const PERTURBATION: f64 = 1e-6;
const GROUPS: [(&str, &[&str]); 2] = [
    (
        "longitudinal",
        &["altitude", "pitch", "speed", "alpha", "q"],
    ),
    ("lateral", &["roll", "beta", "p", "r"]),
];

/// `ẋ = A x + B u` and `y = C x + D u`, for departures from the values given here.
///
/// The body's angles and rates are in radians among the states, as in the textbooks.
#[derive(Clone, Debug, Serialize)]
pub struct Linear {
    /// `x`.
    pub states: Vec<Value>,
    /// `ẋ` itself, which is zero in a trim but for the position and the heading.
    pub rates: Vec<f64>,
    /// `u`.
    pub inputs: Vec<Value>,
    /// `y`.
    pub outputs: Vec<Value>,
    /// `A`, by rows.
    pub a: Vec<Vec<f64>>,
    /// `B`, by rows.
    pub b: Vec<Vec<f64>>,
    /// `C`, by rows.
    pub c: Vec<Vec<f64>>,
    /// `D`, by rows.
    pub d: Vec<Vec<f64>>,
    /// The eigenvalues of `A`, the fastest first.
    pub modes: Vec<Mode>,
}

/// The index of each of `names` among `known`.
fn choose(kind: &str, names: &[&str], known: &[&str]) -> Result<Vec<usize>> {
    let find = |(at, name): (usize, &&str)| match known.iter().position(|known| known == name) {
        Some(_) if names[..at].contains(name) => {
            Err(Error::new(format!("the {kind} `{name}` is named twice")))
        }
        Some(index) => Ok(index),
        None => Err(Error::new(format!("unknown {kind} `{name}`")).suggesting(name, known)),
    };
    names.iter().enumerate().map(find).collect()
}

fn slope(value: f64, mut function: impl FnMut(f64) -> DVector<f64>) -> DVector<f64> {
    let perturbation = PERTURBATION * value.abs().max(1.0);
    (function(value + perturbation) - function(value - perturbation)) / (2.0 * perturbation)
}

impl Flight {
    /// The model in the named `states`, with the others frozen. A control whose position is left
    /// out acts at once. `longitudinal` and `lateral` stand for the classical sets.
    ///
    /// No `states` means all, and no `outputs` means the body's states among them.
    pub fn linearize(&mut self, states: &[&str], outputs: &[&str]) -> Result<Linear> {
        let chosen = self.choose_states(states)?;
        let states: Vec<Value> = chosen
            .iter()
            .map(|&index| self.state_value(index))
            .collect();
        let catalogue = outputs::catalogue(&self.airframe, &self.state, &self.commands);
        let offered: Vec<&str> = catalogue.iter().map(|offer| &*offer.name).collect();
        let shown = match outputs {
            // The first outputs are the classical states.
            [] => chosen
                .iter()
                .copied()
                .filter(|&index| index < CLASSICAL.len())
                .collect(),
            _ => choose("output", outputs, &offered)?,
        };
        let readings: Vec<OutputKind> = shown
            .iter()
            .map(|&index| catalogue[index].reading)
            .collect();
        let (start, commands) = (self.state.clone(), self.commands.clone());
        let centre = self.rates_and_outputs(&start, &commands, &chosen, &readings);

        let mut columns = Vec::new();
        for &index in &chosen {
            columns.push(slope(start[index], |value| {
                let mut state = start.clone();
                state[index] = value;
                self.rates_and_outputs(&state, &commands, &chosen, &readings)
            }));
        }
        for (index, control) in self.airframe.controls.clone().iter().enumerate() {
            let position = CLASSICAL.len() + index;
            columns.push(slope(commands[index], |value| {
                let (mut state, mut moved) = (start.clone(), commands.clone());
                moved[index] = value;
                if !chosen.contains(&position) {
                    state[position] += control.settled(value) - control.settled(commands[index]);
                }
                self.rates_and_outputs(&state, &moved, &chosen, &readings)
            }));
        }
        let slopes = DMatrix::from_columns(&columns);
        if !slopes.iter().all(|slope| slope.is_finite()) {
            return Err(Error::new(
                "there is no linear model here: the speed is zero, or the aircraft is vertical",
            ));
        }

        let count = chosen.len();
        let part = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| {
            rows.map(|row| {
                columns
                    .clone()
                    .map(|column| slopes[(row, column)])
                    .collect()
            })
            .collect()
        };
        let (height, width) = slopes.shape();
        let names: Vec<&str> = states.iter().map(|state| &*state.name).collect();
        let outputs = shown.iter().zip(&centre.as_slice()[count..]);
        let outputs = outputs
            .map(|(&index, &value)| self.value(offered[index], catalogue[index].quantity, value));
        Ok(Linear {
            modes: modes::find(&slopes.view((0, 0), (count, count)).into(), &names)?,
            rates: centre.as_slice()[..count].to_vec(),
            inputs: self.inputs(),
            outputs: outputs.collect(),
            a: part(0..count, 0..count),
            b: part(0..count, count..width),
            c: part(count..height, 0..count),
            d: part(count..height, count..width),
            states,
        })
    }

    fn choose_states(&self, names: &[&str]) -> Result<Vec<usize>> {
        let known: Vec<&str> = self.airframe.states().iter().map(|state| state.0).collect();
        if names.is_empty() {
            let control = |index: usize| {
                self.airframe
                    .controls
                    .get(index.checked_sub(CLASSICAL.len())?)
            };
            let is_instant =
                |index| control(index).is_some_and(|it| matches!(it.response, Response::Instant));
            return Ok((0..known.len())
                .filter(|&index| !is_instant(index))
                .collect());
        }
        let names = names.iter().flat_map(|name| {
            let group = GROUPS.iter().find(|(group, _)| group == name);
            group.map_or(std::slice::from_ref(name), |&(_, members)| members)
        });
        choose("state", &names.copied().collect::<Vec<_>>(), &known)
    }

    fn state_value(&self, index: usize) -> Value {
        let (name, quantity) = self.airframe.states()[index];
        let mut value = self.value(name, quantity, self.state[index]);
        match quantity {
            Quantity::Angle if index < CLASSICAL.len() => value.unit = "rad",
            Quantity::AngularRate => value.unit = "rad/s",
            _ => {}
        }
        value
    }

    /// The rates of the `chosen` states, and then the readings.
    pub(super) fn rates_and_outputs(
        &mut self,
        classical: &[f64],
        commands: &[f64],
        chosen: &[usize],
        readings: &[OutputKind],
    ) -> DVector<f64> {
        let (state, wind) = (state::from_classical(classical), Wind::default());
        let mut rates = vec![0.0; state.len()];
        let now = self.airframe.evaluate(&state, commands, &wind, &mut rates);
        let angles = state::triple(classical, state::ATTITUDE);
        let view = OutputContext {
            airframe: &self.airframe,
            state: &state,
            rates: &rates,
            now: &now,
            wind: &wind,
            angles,
            unwrapped: angles,
        };
        let all = state::classical_rates(classical, &state, &rates);
        let readings = readings.iter().map(|reading| view.read(reading));
        chosen
            .iter()
            .map(|&index| all[index])
            .chain(readings)
            .collect::<Vec<_>>()
            .into()
    }
}
