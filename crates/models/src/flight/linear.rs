//! The linear model about a flight's start, by central differences.

use nalgebra::{DMatrix, DVector};

use super::{
    Flight,
    airframe::Wind,
    control::Response,
    outputs::{self, OutputContext, OutputKind},
    state::{self, CLASSICAL},
    units::Quantity,
};
use crate::linear::{Linear, Value, choose, modes};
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

/// The states that make each classical mode. Any other state gives its own name.
const FAMILIES: [(&str, &[&str]); 7] = [
    ("short period", &["alpha", "q"]),
    ("phugoid", &["speed", "pitch"]),
    ("dutch roll", &["beta", "r"]),
    ("roll", &["p"]),
    ("spiral", &["roll"]),
    ("height", &["altitude"]),
    ("flap", &["flap", "flap_filter"]),
];
/// A slope this small is the noise of differencing.
const NOISE: f64 = 1e-9;

fn family(state: &str) -> &str {
    let found = FAMILIES
        .iter()
        .find(|(_, members)| members.contains(&state));
    found.map_or(state, |&(name, _)| name)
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
        let names: Vec<&str> = states.iter().map(|state| &*state.name).collect();
        let outputs = shown.iter().zip(&centre.as_slice()[count..]);
        let outputs = outputs
            .map(|(&index, &value)| self.value(offered[index], catalogue[index].quantity, value));
        let families: Vec<&str> = names.iter().copied().map(family).collect();
        let a = slopes.view((0, 0), (count, count)).into();
        let modes = modes::find(&a, [&names, &families], NOISE)?;
        let rates = centre.as_slice()[..count].to_vec();
        Ok(Linear::new(
            [states, self.inputs(), outputs.collect()],
            rates,
            &slopes,
            modes,
        ))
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
            Quantity::Angle if index < CLASSICAL.len() => value.unit = "rad".to_owned(),
            Quantity::AngularRate => value.unit = "rad/s".to_owned(),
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
