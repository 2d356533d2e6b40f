//! Which states the sensors cannot observe. This runs at load, and allocates.
//!
//! The filter's covariance is run without process noise from two first guesses, one ten times
//! as vague as the other. What the sensors observe ends up equally well known in both. What they
//! do not, and what does not die away by itself, stays ten times as uncertain.

use super::Filter;
use crate::observer::{covariance::Covariance, matrix::Matrix, probe::Point};
use hardloop_core::signal::Fault;
use hardloop_numerics::linalg::Math;

/// The two first guesses, in units of the stated uncertainty or, if that is greater, of 1.
const VAGUENESS: [f64; 2] = [3.0, 30.0];
/// A state that stays this many times as uncertain is not observed.
const UNOBSERVED: f64 = 7.0;
/// A state that keeps less than this share of its uncertainty has died away.
const DIED_AWAY: f64 = 1e-3;
/// Measurements come this often before the time between them doubles, until it is this long.
const UPDATES: usize = 4;
const LONGEST_INTERVAL: f64 = 1.0;
/// The most by which a velocity is changed to see the model in motion too.
const STIR: f64 = 0.3;
/// A change this small is rounding.
const NO_EFFECT: f64 = 1e-3;

impl Filter {
    /// The states that channels of these variances leave unobserved, both at the model's start and
    /// with its velocities stirred and `stirred_inputs` held. The filter must be reset afterwards.
    pub fn unobserved(
        &mut self,
        variances: &[f64],
        stirred_inputs: &[f64],
    ) -> Result<Vec<String>, Fault> {
        let layout = self.layout.clone();
        let size = |state: usize| {
            let stated = layout.states[state].uncertainty;
            let size = stated.sigma.max(stated.drift);
            if state < layout.model_states() {
                size.min(1.0)
            } else {
                size
            }
        };
        let states = layout.states.len();
        let mut covariances = VAGUENESS.map(|vagueness| {
            let mut covariance = Covariance::new(states, 0);
            covariance.reset((0..states).map(|state| vagueness * size(state)));
            covariance
        });
        self.reset()?;
        let mut lost = self.lose(&mut covariances, variances, size);
        self.model.hold(stirred_inputs);
        for state in layout.velocities.clone() {
            self.error[state] = STIR * (1.0 + state as f64).sin();
        }
        if self
            .correct()
            .and_then(|()| self.lineariser.advance(&mut self.model, usize::MAX))
            .is_ok()
        {
            for (covariance, vagueness) in covariances.iter_mut().zip(VAGUENESS) {
                covariance.reset((0..states).map(|state| vagueness * size(state)));
            }
            let moving = self.lose(&mut covariances, variances, size);
            lost.retain(|state| moving.contains(state));
        }
        let stated = lost.into_iter().map(|state| &layout.states[state]);
        Ok(stated.map(|state| state.name.clone()).collect())
    }

    /// The ignored states on which a reading or a rate depends, where the model is now.
    pub fn ignored_in_error(&mut self) -> Result<Vec<String>, Fault> {
        let probe = &mut self.lineariser.probe;
        let [mut centre, mut moved] = [(); 2].map(|()| Point::new(&self.layout));
        probe.freeze(&mut self.model);
        probe.nudge(0, 0.0)?.read(&mut centre);
        let mut names = Vec::new();
        for (state, name) in &self.layout.ignored {
            probe.nudge_ignored(*state, STIR)?.read(&mut moved);
            let pairs = centre.rates.iter().zip(&moved.rates);
            if pairs
                .chain(centre.readings.iter().zip(&moved.readings))
                .any(|(a, b)| (a - b).abs() > NO_EFFECT * (1.0 + a.abs()))
            {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// The states that stay unobserved under the present linearisation.
    fn lose(
        &self,
        covariances: &mut [Covariance; 2],
        variances: &[f64],
        size: impl Fn(usize) -> f64,
    ) -> Vec<usize> {
        let (linear, states) = (&self.lineariser.current, self.layout.states.len());
        let (mut transition, mut interval) = (linear.transition.clone(), self.layout.step);
        let no_noise = Matrix::zeros(0, states);
        while interval < LONGEST_INTERVAL.max(2.0 * self.layout.step) {
            for covariance in covariances.iter_mut() {
                for _ in 0..UPDATES {
                    covariance.transform(&transition);
                    covariance.add(&no_noise, &[]);
                    for (channel, &noise) in variances.iter().enumerate() {
                        covariance.variance_along(linear.readings.lanes(channel));
                        covariance.absorb(noise);
                    }
                }
            }
            let half = transition.clone();
            transition.set_product(Math::PORTABLE, &half, &half, |_| states);
            interval *= 2.0;
        }
        let is_lost = |&state: &usize| {
            let [sure, vague] = covariances
                .each_ref()
                .map(|covariance| covariance.sigma(state));
            vague > UNOBSERVED * sure && vague > DIED_AWAY * VAGUENESS[1] * size(state)
        };
        (0..states).filter(is_lost).collect()
    }
}
