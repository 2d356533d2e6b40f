//! The Kalman filter: predict with the model, take in measurements one by one, correct the model.

mod initialisation;
mod limits;
mod observability;

use std::sync::Arc;

pub use self::initialisation::Sample;
use super::{
    adaptation::Adaptation,
    covariance::Covariance,
    layout::StateLayout,
    linear_model::LinearModel,
    linearise::Lineariser,
    matrix::Matrix,
    model::AugmentedModel,
    sampling::StepSampler,
    settings::{FilterMethod, Settings},
};
use hardloop_core::{
    dynamics::Correctable,
    signal::{Fault, StateVisitor},
};

pub struct Filter {
    pub model: AugmentedModel,
    /// What the model gives for each sensor's channel.
    pub predicted: Vec<f64>,
    layout: Arc<StateLayout>,
    method: FilterMethod,
    covariance: Covariance,
    lineariser: Lineariser,
    adaptation: Option<Adaptation>,
    sampler: Option<StepSampler>,
    /// The steps over which one linearisation is spread, and how many of them are past.
    linearise_every: usize,
    phase: usize,
    /// The error that measurements have found since the model was last corrected.
    error: Vec<f64>,
    /// Those measurements: each one's channel, residual and variance.
    measurements: Vec<(usize, f64, f64)>,
    /// The gradients of the channels whose samples are of the past, and which those are.
    delayed_gradients: Matrix,
    measures_clones: Vec<bool>,
    /// How far initialisation has moved each state, and how many of its iterations are done.
    moved: Vec<f64>,
    round: usize,
    /// The scales of noise that does not adapt.
    unit_scales: Vec<f64>,
    /// Room for a standard deviation of each state.
    sigmas: Vec<f64>,
}

/// How a measurement differs from its prediction.
#[derive(Clone, Copy, Debug)]
pub struct Innovation {
    pub value: f64,
    /// The variance of the prediction.
    pub model_variance: f64,
    /// The variance of the measurement.
    pub noise_variance: f64,
}

impl Innovation {
    pub fn variance(&self) -> f64 {
        self.model_variance + self.noise_variance
    }
}

impl Filter {
    pub fn new(
        models: [Box<dyn Correctable>; 2],
        layout: StateLayout,
        settings: &Settings,
        channels: usize,
    ) -> Self {
        let (layout, method) = (Arc::new(layout), settings.method);
        let [model, trial] = models.map(|dynamics| AugmentedModel::new(dynamics, layout.clone()));
        let (states, mut noise_rows) = (layout.states.len(), layout.drifting().len());
        noise_rows = noise_rows.max(layout.unknowns_of_equations().len());
        if method == FilterMethod::Unscented {
            noise_rows = noise_rows.max(StepSampler::noise_rows(&layout));
        }
        // Sigma points need the trial model in every step, so it cannot keep one operating point
        // over several.
        let sampler = matches!(method, FilterMethod::Discrete | FilterMethod::Unscented)
            .then(|| StepSampler::new(&layout));
        Self {
            model,
            predicted: vec![0.0; channels],
            method,
            covariance: Covariance::new(states, noise_rows),
            lineariser: Lineariser::new(trial, layout.clone(), settings),
            adaptation: (method == FilterMethod::Adaptive)
                .then(|| Adaptation::new(&layout, settings)),
            linearise_every: if sampler.is_some() {
                1
            } else {
                settings.linearise_every
            },
            sampler,
            phase: 0,
            error: vec![0.0; states],
            measurements: Vec::with_capacity(channels),
            delayed_gradients: Matrix::zeros(channels, states),
            measures_clones: vec![false; channels],
            moved: vec![0.0; states],
            round: 0,
            sigmas: vec![0.0; states],
            unit_scales: vec![1.0; noise_rows],
            layout,
        }
    }

    /// Corrects the model, if that is still to do, and steps it and the covariance.
    pub fn predict(&mut self) -> Result<(), Fault> {
        let has_error = |error: &[f64]| error.iter().any(|&error| error != 0.0);
        if self.sampler.is_some() && has_error(&self.error) {
            self.correct()?;
        }
        self.lineariser.instrument.limit(&self.covariance);
        let is_sampled = self.sample_step();
        self.model.step(if has_error(&self.error) {
            &self.error
        } else {
            &[]
        })?;
        self.error.fill(0.0);
        if let (Some(sampler), FilterMethod::Unscented, true) =
            (&self.sampler, self.method, is_sampled)
        {
            self.model.correct(&sampler.shift)?;
            self.covariance
                .reset(std::iter::repeat_n(1.0, self.error.len()));
        }
        let Lineariser {
            instrument,
            current,
            ..
        } = &mut self.lineariser;
        instrument.step(&current.transition, &self.layout);
        self.linearise()?;
        let LinearModel {
            transition, noise, ..
        } = &self.lineariser.current;
        let sampled = self.sampler.as_ref().filter(|_| is_sampled);
        self.covariance
            .transform(sampled.map_or(transition, |sampler| &sampler.transition));
        self.adaptation.iter_mut().for_each(Adaptation::advance);
        let scales = self
            .adaptation
            .as_ref()
            .map_or(&self.unit_scales, |adaptation| &adaptation.scales);
        self.covariance.add(noise, scales);
        if let (Some(sampler), FilterMethod::Unscented) = (sampled, self.method) {
            self.covariance.add(&sampler.noise, &self.unit_scales);
        }
        if !is_sampled {
            self.add_linearisation_error();
        }
        if let (Some(sampler), FilterMethod::Unscented) = (&mut self.sampler, self.method) {
            let Lineariser { trial, current, .. } = &mut self.lineariser;
            let readings = &mut current.readings;
            if trial
                .at_instrument(|trial| sampler.regress_readings(trial, &self.covariance, readings))
                .is_err()
            {
                sampler.curvature.fill([0.0; 2]);
            }
        }
        self.model.measure(&mut self.predicted);
        Ok(())
    }

    /// In a transient that is as fast as the step, an unknown's effect changes within the step, and
    /// a filter that relied on one Jacobian would become sure of a wrong value for good. So the
    /// change since the last Jacobian counts as process noise.
    fn add_linearisation_error(&mut self) {
        let Lineariser {
            unknowns,
            effect_changes,
            ..
        } = &self.lineariser;
        for (sigma, &unknown) in self.sigmas.iter_mut().zip(unknowns) {
            *sigma = self.covariance.sigma(unknown);
        }
        if !unknowns.is_empty() {
            self.covariance.add(effect_changes, &self.sigmas);
        }
    }

    /// Does this step's share of a linearisation.
    fn linearise(&mut self) -> Result<(), Fault> {
        // A linearisation from a transient would be used after it, and could make the filter ring.
        let is_in_transient = self
            .adaptation
            .as_ref()
            .is_some_and(Adaptation::is_in_transient);
        if self.phase == 0 && self.linearise_every > 1 && is_in_transient {
            return Ok(());
        }
        let due = |phase: usize| (phase * self.lineariser.tasks()).div_ceil(self.linearise_every);
        let tasks = due(self.phase + 1) - due(self.phase);
        self.phase = (self.phase + 1) % self.linearise_every;
        self.lineariser.advance(&mut self.model, tasks).map(drop)
    }

    /// Steps the trial model from other states, if the method does. Where the model cannot reach one of
    /// them, the Jacobians serve for this step.
    fn sample_step(&mut self) -> bool {
        let Some(sampler) = &mut self.sampler else {
            return false;
        };
        let trial = &mut self.lineariser.trial;
        trial.set_operating_point(&mut self.model);
        if trial
            .set_instrument(&self.lineariser.instrument, &self.layout)
            .is_err()
        {
            return false;
        }
        let outcome = match self.method {
            FilterMethod::Unscented => {
                trial.at_instrument(|trial| sampler.step_sigma_points(trial, &self.covariance))
            }
            _ => sampler.difference_step(trial, &self.layout),
        };
        outcome.is_ok()
    }

    /// How much the error found so far changes a reading.
    pub fn change_of(&self, reading: usize) -> f64 {
        scalar_product(self.lineariser.current.readings.row(reading), &self.error)
    }

    /// The error found so far in a state.
    pub fn error_of(&self, state: usize) -> f64 {
        self.error[state]
    }

    /// Makes `clone` the state that remembers the present error of a channel's reading.
    pub fn clone_state(&mut self, channel: usize, clone_state: usize) {
        self.covariance
            .assign(clone_state, self.lineariser.current.readings.lanes(channel));
    }

    /// Makes a channel's next sample measure a weighted sum of clones. `None` is the present.
    pub fn measure_clones(&mut self, channel: usize, terms: [(Option<usize>, f64); 2]) {
        let gradient = self.delayed_gradients.row_mut(channel);
        gradient.fill(0.0);
        for (clone_state, weight) in terms {
            match clone_state {
                Some(clone_state) => gradient[clone_state] += weight,
                None => {
                    let present = self.lineariser.current.readings.row(channel);
                    for (sum, slope) in gradient.iter_mut().zip(present) {
                        *sum += weight * slope;
                    }
                }
            }
        }
        self.measures_clones[channel] = true;
    }

    /// How much the error found so far changes what a channel's sample measures.
    fn change_of_sample(&self, channel: usize) -> f64 {
        match self.measures_clones[channel] {
            true => scalar_product(self.delayed_gradients.row(channel), &self.error),
            false => self.change_of(channel),
        }
    }

    /// The standard deviation of a reading.
    pub fn sigma(&mut self, reading: usize) -> f64 {
        self.covariance
            .variance_along(self.lineariser.current.readings.lanes(reading))
            .sqrt()
    }

    /// The standard deviation of a state that the observer adds to its model's.
    pub fn sigma_of_augmented(&self, index: usize) -> f64 {
        self.covariance.sigma(self.layout.model_states() + index)
    }

    /// The innovation of a measurement, allowing for this step's earlier updates.
    pub fn innovation(&mut self, channel: usize, residual: f64, noise_variance: f64) -> Innovation {
        let [mean, variance] = self
            .sampler
            .as_ref()
            .map_or([0.0; 2], |sampler| sampler.curvature[channel]);
        let gradients = match self.measures_clones[channel] {
            true => &self.delayed_gradients,
            false => &self.lineariser.current.readings,
        };
        Innovation {
            value: residual - mean - self.change_of_sample(channel),
            model_variance: self.covariance.variance_along(gradients.lanes(channel)),
            noise_variance: noise_variance + variance,
        }
    }

    /// Takes in the latest innovation, which is that of `channel`.
    pub fn update(&mut self, channel: usize, innovation: Innovation) {
        if self.adaptation.is_some() {
            if self.measurements.is_empty() {
                self.covariance.save();
            }
            let residual = innovation.value + self.change_of_sample(channel);
            self.measurements
                .push((channel, residual, innovation.noise_variance));
        }
        self.measurement_update(innovation);
    }

    /// Ends a step's updates. After a large innovation, the adaptive filter repeats them with the
    /// raised process noise.
    pub fn finish_updates(&mut self) {
        if let Some(adaptation) = &mut self.adaptation
            && adaptation.finds_noise_too_low(&self.error)
        {
            let linear = &self.lineariser.current;
            self.covariance.restore();
            // Noise takes a step or two to reach the sensors.
            for noise in [&linear.noise, &linear.earlier_noise] {
                self.covariance.add(noise, &adaptation.scales);
            }
            self.error.fill(0.0);
            for index in 0..self.measurements.len() {
                let (channel, residual, variance) = self.measurements[index];
                let innovation = self.innovation(channel, residual, variance);
                self.measurement_update(innovation);
            }
        }
        self.measurements.clear();
        if let Some(adaptation) = &mut self.adaptation {
            adaptation.note_correction(&self.error);
        }
        self.keep_within_limits();
        self.lineariser.instrument.note_correction(&self.error);
    }

    fn measurement_update(&mut self, innovation: Innovation) {
        let variance = innovation.variance();
        let cross = self
            .covariance
            .measurement_update(innovation.noise_variance);
        let weight = innovation.value / variance;
        for (error, cross) in self.error.iter_mut().zip(cross) {
            *error += weight * cross;
        }
        if let Some(adaptation) = &mut self.adaptation {
            adaptation.note_update(cross, variance);
        }
    }

    /// Moves the model by the error that the measurements have found.
    pub fn correct(&mut self) -> Result<(), Fault> {
        let corrected = match self.error.iter().all(|error| error.is_finite()) {
            true => self.model.correct(&self.error),
            false => Err(Fault::NonFinite),
        };
        self.error.fill(0.0);
        corrected
    }

    /// Brings the predictions and the model's outputs up to date.
    pub fn measure(&mut self) {
        self.model.measure(&mut self.predicted);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.model.visit_state(state);
        self.covariance.visit_state(state);
        self.lineariser.visit_state(state);
        self.adaptation
            .iter_mut()
            .for_each(|adaptation| adaptation.visit_state(state));
        self.sampler
            .iter_mut()
            .for_each(|sampler| sampler.visit_state(state));
        state.numbers(&mut self.predicted);
        state.numbers(&mut self.moved);
        state.count(&mut self.phase);
        state.count(&mut self.round);
    }
}

fn scalar_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
