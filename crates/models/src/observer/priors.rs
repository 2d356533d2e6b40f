//! Whether the estimates of the unknowns and the biases are ones that the rig allows for.

use super::{
    filter::Filter,
    layout::{StateLayout, Variable},
    settings::{FilterMethod, Settings},
    validity::InvalidCause,
};
use hardloop_core::signal::StateVisitor;

/// An estimate is far outside its prior at this many standard deviations.
const FAR_SIGMAS: f64 = 5.0;
/// It is at an end of its range once it has gone this share of the way there.
const AT_BOUND: f64 = 0.95;
/// A shorter share will do for an estimate that is also this many standard deviations out.
const NEAR_BOUND: f64 = 0.75;
const UNLIKELY_SIGMAS: f64 = 2.5;
/// In both cases the filter must be sure of the move, by this many of its own standard deviations.
const SIGNIFICANT_SIGMAS: f64 = 3.0;
/// A failure must last this long to count. A wide prior lets a young estimate swing to its bounds.
const PERSISTENCE_MS: u32 = 250;

/// What the rig says of one augmented state, before any measurement.
struct Prior {
    index: usize,
    /// Its input, and the range of that.
    range: Option<(usize, (f64, f64))>,
    /// Its variance at a start and at present. That of one with a rate is not followed.
    initial_variance: f64,
    variance: f64,
    /// From one test to the next: the share of the variance that is kept, and what is added.
    retention: f64,
    process_variance: f64,
    /// Counts tests up while it fails them, and down while it does not.
    failures: u64,
}

pub struct Priors {
    priors: Vec<Prior>,
    /// The tests of [`PERSISTENCE_MS`].
    persistence: u64,
}

impl Priors {
    /// For a test in `every` so many steps.
    pub fn new(layout: &StateLayout, settings: &Settings, every: u64) -> Self {
        let (model_states, interval) = (layout.model_states(), every as f64 * layout.step);
        // Estimated forces are stated as accelerations, and clones have no prior.
        let has_prior = |&index: &usize| {
            !layout.forces.contains(&(model_states + index))
                && !layout.states[model_states + index].name.is_empty()
        };
        let priors = (0..layout.augmented.len()).filter(has_prior).map(|index| {
            let (state, uncertainty) = (
                &layout.augmented[index],
                layout.states[model_states + index].uncertainty,
            );
            let drift = match settings.method {
                FilterMethod::Adaptive => uncertainty.drift * uncertainty.adapt,
                _ => uncertainty.drift,
            };
            let initial_variance = state
                .rate
                .map_or(uncertainty.sigma.powi(2), |_| f64::INFINITY);
            let retention = 1.0 / (1.0 + 2.0 * state.decay * interval);
            Prior {
                index,
                range: state.input.zip(state.range),
                initial_variance,
                variance: initial_variance,
                retention,
                process_variance: retention * drift * drift * interval,
                failures: 0,
            }
        });
        Self {
            priors: priors.collect(),
            persistence: settings.steps(PERSISTENCE_MS).div_ceil(every),
        }
    }

    /// Notes that every estimate has returned to zero.
    pub fn restart(&mut self) {
        for prior in &mut self.priors {
            (prior.variance, prior.failures) = (prior.initial_variance, 0);
        }
    }

    /// Moves the priors on to this test, and returns the first lasting failure.
    pub fn test(&mut self, filter: &Filter) -> Option<InvalidCause> {
        let (model, mut first) = (&filter.model, None);
        for prior in &mut self.priors {
            prior.variance = prior.retention * prior.variance + prior.process_variance;
            let offset = model.value(Variable::Augmented(prior.index));
            let sigmas = offset.abs() / prior.variance.max(prior.initial_variance).sqrt();
            let fraction = if sigmas > UNLIKELY_SIGMAS {
                NEAR_BOUND
            } else {
                AT_BOUND
            };
            let is_at_bound = prior.range.is_some_and(|(input, (low, high))| {
                // An input that is expected at a bound, as a load that cannot be negative is, may stay there.
                let expected = model.known_input(input);
                let reaches = |room: f64, moved: f64| room > 0.0 && moved >= fraction * room;
                reaches(high - expected, offset) || reaches(expected - low, -offset)
            });
            // An estimate that the sensors say little of may wander there, and its σ shows that.
            let is_significant =
                || offset.abs() > SIGNIFICANT_SIGMAS * filter.sigma_of_augmented(prior.index);
            let failure =
                (is_at_bound && is_significant()).then_some(InvalidCause::AtBound(prior.index));
            let failure = failure
                .or((sigmas > FAR_SIGMAS).then_some(InvalidCause::FarFromPrior(prior.index)));
            prior.failures = match failure {
                Some(_) => (prior.failures + 1).min(self.persistence),
                None => prior.failures.saturating_sub(1),
            };
            first = first.or(failure.filter(|_| prior.failures == self.persistence));
        }
        first
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for prior in &mut self.priors {
            state.number(&mut prior.variance);
            state.word(&mut prior.failures);
        }
    }
}
