//! Where the model is linearised if a parameter is unknown: an instrumental variable.
//!
//! A parameter multiplies a state, and the estimates of both hold the sensors' noise. Unless the
//! process noise is exactly the plant's, the same noise is in the next innovations, and a gain that
//! depended on it would drive the parameter one way. So the Jacobians use a lagged estimate of the
//! parameters, and a parameter's effect is taken where the model would be without its corrections.

use super::{covariance::Covariance, layout::StateLayout, matrix::Matrix};
use hardloop_core::signal::StateVisitor;

/// Corrections that add up to more than this many standard deviations are no noise, but motion that
/// the model lacks.
const NOISE_SIGMAS: f64 = 3.0;
/// The lag of the unknowns, in steps. It must outlast the correlation of the innovations.
const LAG_STEPS: f64 = 1000.0;

/// The way from the estimate to that point. It is empty if no parameter is unknown.
pub struct Instrument {
    offset: Vec<f64>,
    next: Vec<f64>,
}

impl Instrument {
    pub fn new(layout: &StateLayout) -> Self {
        let states = match layout.parameters.is_empty() {
            true => 0,
            false => layout.states.len(),
        };
        Self {
            offset: vec![0.0; states],
            next: vec![0.0; states],
        }
    }

    pub fn offset(&self) -> &[f64] {
        &self.offset
    }

    pub fn reset(&mut self) {
        self.offset.fill(0.0);
    }

    /// Notes that the estimate moves by `error`.
    pub fn note_correction(&mut self, error: &[f64]) {
        for (offset, error) in self.offset.iter_mut().zip(error) {
            *offset -= error;
        }
    }

    /// Keeps the point within the uncertainty of the estimate.
    pub fn limit(&mut self, covariance: &Covariance) {
        for (state, offset) in self.offset.iter_mut().enumerate() {
            let limit = NOISE_SIGMAS * covariance.sigma(state);
            *offset = offset.max(-limit).min(limit);
        }
    }

    /// Moves on by a step, given `Fᵀ`.
    pub fn step(&mut self, transition: &Matrix, layout: &StateLayout) {
        self.next.fill(0.0);
        for (cause, offset) in self.offset.iter().enumerate() {
            for (sum, effect) in self.next.iter_mut().zip(transition.row(cause)) {
                *sum += effect * offset;
            }
        }
        for offset in self.next.iter_mut().skip(layout.model_states()) {
            *offset *= 1.0 - 1.0 / LAG_STEPS;
        }
        std::mem::swap(&mut self.offset, &mut self.next);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.offset);
    }
}
