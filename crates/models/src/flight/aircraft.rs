//! An airframe in flight: the model that a plant steps and an observer corrects.

use std::f64::consts::TAU;

use nalgebra::Vector3;

use super::{
    Flight,
    airframe::{AirData, Airframe, Wind},
    control::Response,
    outputs::{self, OutputContext, OutputEntry, OutputKind},
    state::{self, ALTITUDE, ATTITUDE, POSITIONS, RATES, VELOCITY, put, triple},
    turbulence::Turbulence,
    units::{FOOT, Quantity},
};
use hardloop_core::{
    dynamics::{Correctable, Drawable, Dynamics, ErrorStates, Input, Output},
    scene::Scene,
    signal::{Fault, Port, StateVisitor},
};
use hardloop_numerics::integrate::{Explicit, Rule};

/// The inputs that follow the controls' commands.
pub const AIR_INPUTS: [&str; 4] = ["wind_north", "wind_east", "wind_down", "turbulence"];

/// The outputs that make a pose: those of the instruments.
const POSE: [&str; 14] = [
    "north",
    "east",
    "altitude",
    "roll",
    "pitch",
    "yaw",
    "speed",
    "alpha",
    "beta",
    "climb_rate",
    "mach",
    "load_factor",
    "specific_force.y",
    "specific_force.z",
];

pub struct Aircraft {
    airframe: Airframe,
    facts: Vec<String>,
    inputs: Vec<Input>,
    catalogue: Vec<OutputEntry>,
    /// Each requested output's index in the catalogue, and how it is computed.
    requested: Vec<(usize, OutputKind)>,
    needs_angles: bool,
    counts_turns: bool,
    step: f64,
    initial: Vec<f64>,
    initial_angles: Vector3<f64>,

    state: Vec<f64>,
    /// The inputs of the last step.
    held: Vec<f64>,
    wind: Wind,
    unwrapped: Vector3<f64>,
    integrator: Explicit,
    turbulence: Turbulence,
    jumps: u64,
    steps_out_of_range: u64,

    // Of the present state. They serve the outputs, and then begin the next step.
    rates: Vec<f64>,
    now: AirData,
    is_stale: bool,
}

impl Aircraft {
    #[inline]
    fn view(&self, needs_angles: bool) -> OutputContext<'_> {
        OutputContext {
            airframe: &self.airframe,
            state: &self.state,
            rates: &self.rates,
            now: &self.now,
            wind: &self.wind,
            angles: if needs_angles {
                state::euler(&self.now.rotation)
            } else {
                Vector3::zeros()
            },
            unwrapped: self.unwrapped,
        }
    }

    fn posed(&self) -> impl Iterator<Item = &OutputEntry> {
        let catalogue = self.catalogue.iter();
        catalogue.filter(|offer| POSE.contains(&offer.name.as_str()))
    }

    pub fn new(flight: Flight, rule: Rule, step: f64, seed: u64) -> Self {
        let mut facts = flight.describe();
        facts.push(format!("integrated by {}", rule.name()));
        let Flight {
            airframe,
            state,
            commands,
            ..
        } = flight;
        let units = airframe.units;
        let controls = airframe.controls.iter().zip(&commands);
        let controls =
            controls.map(|(control, &start)| (&*control.command.0, control.command.1, start));
        let inputs = controls.chain(AIR_INPUTS.map(|name| (name, Quantity::Speed, 0.0)));
        let inputs: Vec<Input> = inputs
            .map(|(name, quantity, default)| Input {
                port: Port::new(name, units.name(quantity)),
                default,
            })
            .collect();
        let initial = state::from_classical(&state);
        let foot = FOOT / units.size(Quantity::Length);
        Self {
            facts,
            catalogue: outputs::catalogue(&airframe, &state, &commands),
            requested: Vec::new(),
            needs_angles: false,
            counts_turns: false,
            step,
            initial_angles: triple(&state, ATTITUDE),
            state: initial.clone(),
            held: inputs.iter().map(|input| input.default).collect(),
            wind: Wind::default(),
            unwrapped: triple(&state, ATTITUDE),
            integrator: Explicit::new(rule, initial.len()),
            turbulence: Turbulence::new(seed, airframe.geometry.span, foot),
            jumps: 0,
            steps_out_of_range: 0,
            rates: vec![0.0; initial.len()],
            now: AirData::default(),
            is_stale: true,
            inputs,
            initial,
            airframe,
        }
    }

    /// Takes new inputs, at which the derivative jumps.
    fn hold(&mut self, inputs: &[f64]) {
        self.held.copy_from_slice(inputs);
        self.wind.steady = triple(inputs, self.airframe.controls.len());
        let positions = self.state[POSITIONS..].iter_mut().zip(inputs);
        for (control, (position, &command)) in self.airframe.controls.iter().zip(positions) {
            if matches!(control.response, Response::Instant) {
                *position = control.settled(command);
            }
        }
        self.integrator.restart();
        self.is_stale = true;
    }

    #[inline]
    fn refresh(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            self.now =
                (self.airframe).evaluate(&self.state, &self.held, &self.wind, &mut self.rates);
        }
    }

    /// Evaluates a state that has just been reached.
    #[inline]
    fn evaluate_new_state(&mut self) -> Result<(), Fault> {
        self.is_stale = true;
        self.refresh();
        if self.counts_turns {
            let angles = state::euler(&self.now.rotation);
            let turns = (self.unwrapped - angles).map(|apart| (apart / TAU).round());
            self.unwrapped = angles + TAU * turns;
        }
        let all_finite = |values: &[f64]| {
            values
                .iter()
                .fold(true, |all, value| all & value.is_finite())
        };
        if all_finite(&self.state) && all_finite(&self.rates) {
            Ok(())
        } else {
            Err(Fault::NonFinite)
        }
    }

    #[inline]
    fn update_wind(&mut self) {
        let intensity = self.held[self.held.len() - 1];
        if intensity != 0.0 || self.wind.gust != Vector3::zeros() {
            let distance = self.now.speed * self.step;
            (self.turbulence).advance(intensity, distance, self.state[ALTITUDE], &mut self.wind);
        }
    }
}

/// Error states have angles in degrees, as outputs do.
fn in_degrees(radians: Vector3<f64>) -> Vector3<f64> {
    radians.map(f64::to_degrees)
}

impl Dynamics for Aircraft {
    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn output_names(&self) -> Vec<String> {
        self.catalogue
            .iter()
            .map(|offer| offer.name.clone())
            .collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let offered = self.catalogue.iter().position(|offer| offer.name == name)?;
        let OutputEntry {
            quantity, reading, ..
        } = self.catalogue[offered];
        let known = self
            .requested
            .iter()
            .position(|&(known, _)| known == offered);
        let index = known.unwrap_or_else(|| {
            self.requested.push((offered, reading));
            self.requested.len() - 1
        });
        self.needs_angles |= reading.needs_angles();
        self.counts_turns |= matches!(reading, OutputKind::Unwrapped(_));
        let unit = self.airframe.units.name(quantity).to_owned();
        Some(Output { index, unit })
    }

    fn describe(&self) -> Vec<String> {
        self.facts.clone()
    }

    fn start(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.state.copy_from_slice(&self.initial);
        (self.wind, self.unwrapped) = (Wind::default(), self.initial_angles);
        (self.jumps, self.steps_out_of_range) = (0, 0);
        self.turbulence.reset();
        self.hold(inputs);
        // The start is relative to the air.
        let carried = state::rotation(&self.state).tr_mul(&self.wind.steady);
        put(
            &mut self.state,
            VELOCITY,
            triple(&self.initial, VELOCITY) + carried,
        );
        self.evaluate_new_state()
    }

    fn step(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        if inputs != self.held {
            self.jumps += 1;
            self.hold(inputs);
        }
        self.refresh();
        let Self {
            airframe,
            held,
            wind,
            ..
        } = self;
        let rate =
            |state: &[f64], rates: &mut [f64]| _ = airframe.evaluate(state, held, wind, rates);
        self.integrator
            .step(&mut self.state, &self.rates, self.step, rate);
        let attitude = state::attitude(&self.state);
        state::put_attitude(&mut self.state, attitude * attitude.norm().recip());
        self.update_wind();
        self.evaluate_new_state()?;
        self.steps_out_of_range += u64::from(self.now.is_out_of_range);
        Ok(())
    }

    fn measure(&mut self, outputs: &mut [f64]) {
        self.refresh();
        let view = self.view(self.needs_angles);
        for (output, (_, reading)) in outputs.iter_mut().zip(&self.requested) {
            *output = view.read(reading);
        }
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.state);
        state.numbers(&mut self.held);
        let Wind {
            steady,
            gust,
            gust_rates,
        } = &mut self.wind;
        for triple in [steady, gust, gust_rates, &mut self.unwrapped] {
            state.numbers(triple.as_mut_slice());
        }
        self.integrator.visit_state(state);
        self.turbulence.visit_state(state);
        state.word(&mut self.jumps);
        state.word(&mut self.steps_out_of_range);
        self.is_stale |= state.is_restoring();
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![("steps_out_of_range", self.steps_out_of_range)];
        if matches!(self.integrator.rule(), Rule::Ab2 | Rule::Ab3) {
            counters.push(("restarts", self.jumps));
        }
        counters
    }

    fn explain(&self, _: Fault) -> Option<String> {
        Some(
            if self.state[ALTITUDE].is_finite() && self.now.air.density.is_nan() {
                "the aircraft has left the top of its atmosphere".to_owned()
            } else {
                "the motion has diverged, or a DAVE-ML calculation has no value".to_owned()
            },
        )
    }
}

impl Correctable for Aircraft {
    fn error_states(&mut self) -> ErrorStates {
        self.counts_turns = true;
        let mut states = self.airframe.states();
        for (state, name) in states[state::AIRFLOW..].iter_mut().zip(["u", "v", "w"]) {
            *state = (name, Quantity::Speed);
        }
        let port = |(name, quantity)| Port::new(name, self.airframe.units.name(quantity));
        ErrorStates {
            coordinates: 6,
            states: states.into_iter().map(port).collect(),
        }
    }

    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault> {
        let radians = |at| triple(error, at).map(f64::to_radians);
        for (at, change) in [
            (0, triple(error, 0)),
            (VELOCITY, triple(error, 6)),
            (RATES, radians(9)),
        ] {
            let moved = triple(&self.state, at) + change;
            put(&mut self.state, at, moved);
        }
        if radians(3) != Vector3::zeros() {
            self.unwrapped += radians(3);
            state::put_euler(&mut self.state, self.unwrapped);
        }
        for (position, error) in self.state[POSITIONS..].iter_mut().zip(&error[12..]) {
            *position += error;
        }
        self.hold(inputs);
        self.evaluate_new_state()
    }

    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        self.refresh();
        let turning = state::euler_rates(self.unwrapped, triple(&self.state, RATES));
        for (into, from, angular) in [
            (values, &self.state, self.unwrapped),
            (rates, &self.rates, turning),
        ] {
            put(into, 0, triple(from, 0));
            put(into, 3, in_degrees(angular));
            put(into, 6, triple(from, VELOCITY));
            put(into, 9, in_degrees(triple(from, RATES)));
            into[12..].copy_from_slice(&from[POSITIONS..]);
        }
    }
}

impl Drawable for Aircraft {
    fn scene(&self) -> Option<Scene> {
        let unit = |offer: &OutputEntry| self.airframe.units.name(offer.quantity).to_owned();
        let readings = self.posed().map(|offer| (offer.name.clone(), unit(offer)));
        Some(Scene::Aircraft {
            readings: readings.collect(),
        })
    }

    fn pose(&mut self, pose: &mut [f64]) {
        self.refresh();
        let view = self.view(true);
        for (number, offer) in pose.iter_mut().zip(self.posed()) {
            *number = view.read(&offer.reading);
        }
    }
}
