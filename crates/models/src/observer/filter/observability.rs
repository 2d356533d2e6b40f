//! Which states the sensors cannot observe. This runs at load, and allocates.
//!
//! The covariance is propagated without process noise from two priors, one ten times as wide as the
//! other. An observable state ends with the same variance in both. One that is unobservable, and
//! does not decay, stays ten times as uncertain.

use super::Filter;
use crate::observer::{covariance::Covariance, matrix::Matrix, trial_model::Evaluation};
use hardloop_core::signal::Fault;
use hardloop_numerics::linalg::Math;

/// The two priors, in units of the stated uncertainty, which for a state of a mechanism is capped
/// at 1.
const PRIOR_SCALES: [f64; 2] = [3.0, 30.0];
/// A state that stays this many times as uncertain is not observed.
const UNOBSERVABLE_RATIO: f64 = 7.0;
/// A state that keeps less than this share of its uncertainty has died away.
const DECAYED_RATIO: f64 = 1e-3;
/// Measurements come this often before the time between them doubles, until it is this long.
const UPDATES: usize = 4;
const MAX_INTERVAL_S: f64 = 1.0;
/// The same for equations, which can be as slow as a battery's temperature.
const MAX_EQUATION_INTERVAL_S: f64 = 1e4;
/// Their inputs can be far larger than the perturbation, so the test lowers the sensors' variances.
const EQUATION_VARIANCE: f64 = 1e-4;
/// They are seen at this many operating points in turn, as a parameter may show only as inputs vary.
const OPERATING_POINTS: u32 = 4;
/// The most by which a velocity is changed to see the model in motion too.
const VELOCITY_PERTURBATION: f64 = 0.3;
/// A coordinate is changed by this part of that.
const DEFLECTION: f64 = 0.03;
/// A change this small is rounding.
const NO_EFFECT: f64 = 1e-3;

impl Filter {
    /// The states that channels of these variances cannot observe, both at the model's start and
    /// with perturbed velocities and inputs. The filter must be reset afterwards.
    pub fn unobservable_states(
        &mut self,
        variances: &[f64],
        perturbed_inputs: impl Fn(u32) -> Vec<f64>,
    ) -> Result<Vec<String>, Fault> {
        let layout = self.layout.clone();
        let size = |state: usize| {
            let stated = layout.states[state].uncertainty;
            let size = stated.sigma.max(stated.drift);
            if state < layout.model_states() && !layout.is_user_defined(state) {
                size.min(1.0)
            } else {
                size
            }
        };
        let states = layout.states.len();
        let mut covariances = PRIOR_SCALES.map(|prior_scale| {
            let mut covariance = Covariance::new(states, 0);
            covariance.reset((0..states).map(|state| prior_scale * size(state)));
            covariance
        });
        self.reset()?;
        let is_user_defined = (0..states).any(|state| layout.is_user_defined(state));
        let (points, factor) = match is_user_defined {
            true => (OPERATING_POINTS, EQUATION_VARIANCE),
            false => (2, 1.0),
        };
        let variances: Vec<f64> = variances.iter().map(|variance| factor * variance).collect();
        let mut unobservable = self.unobservable_here(&mut covariances, &variances, size);
        for point in 1..points {
            if (is_user_defined && unobservable.is_empty())
                || self.move_to(point, &perturbed_inputs(point)).is_err()
            {
                break;
            }
            for (covariance, prior_scale) in covariances.iter_mut().zip(PRIOR_SCALES) {
                if !is_user_defined {
                    covariance.reset((0..states).map(|state| prior_scale * size(state)));
                }
            }
            let moving = self.unobservable_here(&mut covariances, &variances, size);
            unobservable.retain(|state| moving.contains(state));
        }
        let stated = unobservable.into_iter().map(|state| &layout.states[state]);
        Ok(stated.map(|state| state.name.clone()).collect())
    }

    /// Linearises at another operating point, which its number decides. At an even one only the
    /// inputs change, as they can do at once.
    fn move_to(&mut self, point: u32, inputs: &[f64]) -> Result<(), Fault> {
        self.model.hold(inputs);
        let layout = &self.layout;
        for (index, state) in layout.states.iter().enumerate().filter(|_| point % 2 == 1) {
            let size = match state.equation {
                Some(equation) => equation.size,
                None if layout.velocities.contains(&index) => 1.0,
                // A stiffness shows only in a deflection.
                None if index < layout.coordinates && !layout.parameters.is_empty() => DEFLECTION,
                None => continue,
            };
            let phase = f64::from(point) * (1.0 + index as f64);
            self.error[index] = size * VELOCITY_PERTURBATION * phase.sin();
        }
        self.correct()?;
        self.lineariser
            .advance(&mut self.model, usize::MAX)
            .map(drop)
    }

    /// The ignored states on which a reading or a rate depends, where the model is now.
    pub fn ignored_but_needed(&mut self) -> Result<Vec<String>, Fault> {
        let trial = &mut self.lineariser.trial;
        let [mut centre, mut moved] = [(); 2].map(|()| Evaluation::new(&self.layout));
        trial.set_operating_point(&mut self.model);
        trial.perturb(0, 0.0)?.read(&mut centre);
        let mut names = Vec::new();
        let equations = self.model.dynamics().equation_states();
        for (state, name) in &self.layout.ignored {
            // An equation's state may be at either limit, and what it does not move stays exact.
            let equation = equations.iter().find(|equation| equation.index == *state);
            let sizes = equation.map_or(vec![1.0], |equation| vec![equation.size, -equation.size]);
            let floor = if self.layout.velocities.is_empty() && equation.is_some() {
                0.0
            } else {
                NO_EFFECT
            };
            for size in sizes {
                trial
                    .perturb_ignored(*state, size * VELOCITY_PERTURBATION)?
                    .read(&mut moved);
                let pairs = centre.rates.iter().zip(&moved.rates);
                if pairs
                    .chain(centre.readings.iter().zip(&moved.readings))
                    .any(|(a, b)| (a - b).abs() > floor * (1.0 + a.abs()))
                {
                    names.push(name.clone());
                    break;
                }
            }
        }
        Ok(names)
    }

    /// The states that stay unobserved under the present linearisation.
    fn unobservable_here(
        &self,
        covariances: &mut [Covariance; 2],
        variances: &[f64],
        size: impl Fn(usize) -> f64,
    ) -> Vec<usize> {
        let (linear, states) = (&self.lineariser.current, self.layout.states.len());
        let (mut transition, mut interval) = (linear.transition.clone(), self.layout.step);
        let no_noise = Matrix::zeros(0, states);
        let has_diverged = |covariances: &[Covariance; 2], state: usize| {
            let [narrow, wide] = covariances
                .each_ref()
                .map(|covariance| covariance.sigma(state));
            wide > UNOBSERVABLE_RATIO * narrow
                && wide > DECAYED_RATIO * PRIOR_SCALES[1] * size(state)
        };
        let goes_on = |covariances: &[Covariance; 2], interval: f64| {
            interval < MAX_INTERVAL_S.max(2.0 * self.layout.step)
                || (self.layout.has_equations
                    && interval < MAX_EQUATION_INTERVAL_S
                    && (0..states).any(|state| has_diverged(covariances, state)))
        };
        while goes_on(covariances, interval) {
            for covariance in covariances.iter_mut() {
                for _ in 0..UPDATES {
                    covariance.transform(&transition);
                    covariance.add(&no_noise, &[]);
                    for (channel, &noise) in variances.iter().enumerate() {
                        covariance.variance_along(linear.readings.lanes(channel));
                        covariance.measurement_update(noise);
                    }
                }
            }
            let half = transition.clone();
            transition.set_product(Math::PORTABLE, &half, &half, |_| states);
            interval *= 2.0;
        }
        (0..states)
            .filter(|&state| has_diverged(covariances, state))
            .collect()
    }
}
