//! Initialisation: finding the state from one set of measurements, by Gauss-Newton iteration.
//!
//! A weak prior says that accelerations are moderate. That ties a car's speed to the speed of its
//! wheels, so the filter can initialise while the car moves.

use super::{Filter, Innovation, scalar_product};
use hardloop_core::signal::Fault;

const ITERATIONS: usize = 3;
/// The tasks of a linearisation that cost as much as a step of the model and the covariance.
const TASKS_PER_FILTER_STEP: usize = 4;
/// The likely size of an acceleration, and of the rate of any other state, in SI units.
const LIKELY_ACCELERATION: f64 = 10.0;
const LIKELY_RATE: f64 = 0.1;
/// That prior is dropped where the sensors show an acceleration this many standard deviations out.
const ACCELERATION_GATE: f64 = 4.0;
/// An angle with this standard deviation could be anything.
const UNKNOWN_ANGLE: f64 = 1.5;

/// A channel's latest measurement.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// How far it lies from the model's reading.
    pub residual: f64,
    pub variance: f64,
    /// The seconds since it was taken.
    pub age: f64,
    /// A suspect sample counts only within this many standard deviations of what the others say.
    pub gate: Option<f64>,
}

impl Filter {
    /// Takes the model's own initial state, and the stated uncertainty.
    pub fn reset(&mut self) -> Result<(), Fault> {
        self.model.start()?;
        self.begin_initialisation();
        self.lineariser.advance(&mut self.model, usize::MAX)?;
        self.reset_covariance();
        Ok(())
    }

    /// Keeps the state as a first guess, and discards its covariance.
    pub fn begin_initialisation(&mut self) {
        self.round = 0;
        self.error.fill(0.0);
        self.moved.fill(0.0);
        self.sampler
            .iter_mut()
            .for_each(|sampler| sampler.curvature.fill([0.0; 2]));
        self.lineariser.discard_in_progress();
        self.measure();
    }

    /// Does one step's share of initialisation, or a whole iteration if there is time, and returns
    /// whether it is complete. `sample` gives a channel's measurement from its prediction.
    pub fn advance_initialisation(
        &mut self,
        has_time: bool,
        sample: impl Fn(usize, f64) -> Option<Sample>,
    ) -> Result<bool, Fault> {
        let share = self.lineariser.tasks().div_ceil(self.linearise_every) + TASKS_PER_FILTER_STEP;
        if !self
            .lineariser
            .advance(&mut self.model, if has_time { usize::MAX } else { share })?
        {
            return Ok(false);
        }
        if self.layout.has_equations {
            // An output such as a cell's voltage follows the inputs, which have moved on.
            self.correct()?;
            self.measure();
        }
        self.reset_covariance();
        // Each round weighs the measurements against the first guess, not against the last round.
        for (error, moved) in self.error.iter_mut().zip(&self.moved) {
            *error = -moved;
        }
        for is_suspect in [false, true] {
            for channel in 0..self.predicted.len() {
                let sample = sample(channel, self.predicted[channel]);
                if let Some(sample) = sample.filter(|sample| sample.gate.is_some() == is_suspect) {
                    self.apply_sample(channel, sample);
                }
            }
        }
        self.apply_rate_priors();
        self.keep_within_limits();
        for (moved, error) in self.moved.iter_mut().zip(&self.error) {
            *moved += error;
        }
        self.correct()?;
        self.model.place_drives()?;
        self.measure();
        self.lineariser.discard_in_progress();
        self.adaptation
            .iter_mut()
            .for_each(|adaptation| adaptation.reset());
        (self.phase, self.round) = (0, self.round + 1);
        Ok(self.round == ITERATIONS)
    }

    /// Turns the angles that are not known at all, such as a heading, for another first guess.
    pub fn offset_unknown_angles(&mut self, by: f64) -> Result<(), Fault> {
        self.error.fill(0.0);
        let coordinates = &self.layout.states[..self.layout.coordinates];
        for (error, state) in self.error.iter_mut().zip(coordinates) {
            if state.unit == "rad" && state.uncertainty.sigma >= UNKNOWN_ANGLE {
                *error = by;
            }
        }
        self.correct()
    }

    /// Takes a sample as if the coordinates had kept their rates since it was made.
    fn apply_sample(&mut self, channel: usize, sample: Sample) {
        let (linear, layout) = (&self.lineariser.current, &self.layout);
        let slopes = linear.readings.row(channel);
        let of_coordinates = &slopes[..layout.coordinates];
        let gradient = self.delayed_gradients.row_mut(channel);
        gradient.copy_from_slice(slopes);
        for (coordinate, slope) in of_coordinates.iter().enumerate() {
            for (sum, rate) in gradient.iter_mut().zip(linear.rates.row(coordinate)) {
                *sum -= sample.age * slope * rate;
            }
        }
        let rate = scalar_product(of_coordinates, &self.lineariser.centre().rates);
        // What a likely acceleration does to the reading in that time, beyond the last step.
        let (age, square) = ((sample.age - layout.step).max(0.0), |x| {
            scalar_product(x, x)
        });
        let age_variance = (LIKELY_ACCELERATION * age).powi(2)
            * (0.25 * age * age * square(of_coordinates)
                + square(&slopes[layout.velocities.clone()]));
        // Nothing bounds how an equation's rate changes, so all of its effect counts as noise.
        let equations = (0..slopes.len()).filter(|&state| layout.states[state].equation.is_some());
        let drift = equations.map(|state| slopes[state] * self.lineariser.centre().rates[state]);
        let age_variance = age_variance + (sample.age * drift.sum::<f64>()).powi(2);
        self.measures_clones[channel] = true;
        let residual = sample.residual + sample.age * rate;
        let innovation = self.innovation(channel, residual, sample.variance + age_variance);
        self.measures_clones[channel] = false;
        if sample
            .gate
            .is_none_or(|gate| innovation.value.abs() <= gate * innovation.variance().sqrt())
        {
            self.measurement_update(innovation);
        }
    }

    fn apply_rate_priors(&mut self) {
        for state in self.layout.coordinates..self.layout.model_states() {
            let slopes = &self.lineariser.current.rates;
            // A guess at a rate must not pass for a measurement of a current or of a stiffness.
            let informs =
                |other| slopes[(state, other)] != 0.0 && self.layout.is_user_defined(other);
            if self.layout.is_user_defined(state) || (0..slopes.columns()).any(informs) {
                continue;
            }
            let is_velocity = self.layout.velocities.contains(&state);
            let innovation = Innovation {
                value: -self.lineariser.centre().rates[state]
                    - scalar_product(slopes.row(state), &self.error),
                model_variance: self.covariance.variance_along(slopes.lanes(state)),
                noise_variance: if is_velocity {
                    LIKELY_ACCELERATION
                } else {
                    LIKELY_RATE
                }
                .powi(2),
            };
            if !is_velocity
                || innovation.value.abs() < ACCELERATION_GATE * innovation.variance().sqrt()
            {
                self.measurement_update(innovation);
            }
        }
    }

    fn reset_covariance(&mut self) {
        // The real thing may have been running, so a state may be anywhere that the model is about
        // to take it. A default that is narrower would blame the difference on the unknowns.
        self.sigmas.fill(0.0);
        self.lineariser.excursions(&self.moved, &mut self.sigmas);
        for (index, (sigma, state)) in self.sigmas.iter_mut().zip(&self.layout.states).enumerate() {
            let is_guess = self.layout.guessed_sigmas.binary_search(&index).is_ok();
            let span = state
                .equation
                .filter(|_| is_guess)
                .map_or(0.0, |it| it.max - it.min);
            *sigma = sigma.min(span).max(state.uncertainty.sigma);
        }
        self.covariance.reset(self.sigmas.iter().copied());
        let inertia = &self.lineariser.current.inertia;
        self.covariance
            .transform_block(self.layout.forces.start, inertia);
    }
}
