//! The default integrator: a whole step if its error is small, and otherwise sub-steps, within a
//! bound.

use super::{
    Failure,
    problem::Problem,
    rosenbrock::{Estimate, Rosenbrock},
};

/// The most trials in a step, rejected ones included.
const MAX_TRIALS: u32 = 1000;
/// The least and the most by which one sub-step's length multiplies the next.
const STEP_FACTORS: [f64; 2] = [0.1, 6.0];
/// A sub-step is lengthened by up to this factor to reach the end of the step.
const MAX_STRETCH: f64 = 1.05;
/// A switch is located to this fraction of a step, even if the error estimate does not notice it.
const EVENT_STEP: f64 = 1.0 / 64.0;
/// The radians that a sine's argument may move in a sub-step, so that its samples cannot alias.
const MAX_PHASE_CHANGE: f64 = 2.0;
/// The trials in each of the last two spans, whose lengths show how an oscillation decays.
const DECAY_TRIALS: u32 = 400;
/// The logarithm of the decay, by the end of the step, after which it need not be followed.
const MIN_DECAY: f64 = 7.0;
/// The equal sub-steps that then finish the step.
const DAMPING_STEPS: u32 = 16;

#[derive(Clone)]
pub struct Substeps {
    method: Rosenbrock,
    tolerance: f64,
}

impl Substeps {
    pub fn new(problem: &Problem, tolerance: f64) -> Self {
        Self {
            method: Rosenbrock::new(problem),
            tolerance,
        }
    }

    /// Sets `unknowns` to their values `h` after `start`, where the problem must be evaluated.
    /// Returns the number of trials.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        start: &[f64],
        unknowns: &mut [f64],
        h: f64,
    ) -> Result<u32, Failure> {
        self.method.begin(problem, start)?;
        let estimate = self.method.step(problem, start, h);
        if self.in_tolerances(estimate) <= 1.0 && !self.spans_event(estimate) {
            unknowns.copy_from_slice(&self.method.end);
            return Ok(1);
        }
        unknowns.copy_from_slice(start);
        self.divide(problem, unknowns, h, estimate)
    }

    /// Whether the latest trial passed something that its error estimate may not have noticed.
    fn spans_event(&self, estimate: Estimate) -> bool {
        estimate.phase_change > MAX_PHASE_CHANGE || self.method.switches.has_flip()
    }

    fn in_tolerances(&self, estimate: Estimate) -> f64 {
        match estimate.has_negative_pivot {
            true => f64::INFINITY,
            false => estimate.error / self.tolerance,
        }
    }

    /// Goes on from a first trial, of the whole step, which was rejected.
    fn divide(
        &mut self,
        problem: &mut Problem,
        unknowns: &mut [f64],
        h: f64,
        mut estimate: Estimate,
    ) -> Result<u32, Failure> {
        self.method.switches.begin_step();
        let (mut remaining, mut step, mut may_grow) = (h, h, false);
        let (mut non_finite, mut marks) = (None, [h; 2]);
        for trial in 1..=MAX_TRIALS {
            if trial > 1 {
                estimate = self.method.step(problem, unknowns, step);
            }
            let error = self.in_tolerances(estimate) / self.method.switches.tolerance_factor();
            let mut next =
                step * (0.9 / error.sqrt().sqrt()).clamp(STEP_FACTORS[0], STEP_FACTORS[1]);
            let spans_event = self.spans_event(estimate) && step > MAX_STRETCH * EVENT_STEP * h;
            let is_accepted = error <= 1.0 && !spans_event;
            if is_accepted {
                unknowns.copy_from_slice(&self.method.end);
                if step == remaining {
                    return Ok(trial);
                }
                remaining -= step;
                next = if may_grow { next } else { next.min(step) };
                problem.widen_excursion(unknowns);
                self.method.switches.accept(&mut problem.evaluator);
                problem.evaluate(unknowns);
                self.method.begin(problem, unknowns)?;
            } else if estimate.error.is_infinite() {
                non_finite = problem
                    .check_finite(&self.method.rates)
                    .err()
                    .or(non_finite);
            } else if spans_event {
                next = next.min((step / 4.0).max(EVENT_STEP * h));
            }
            step = if remaining <= MAX_STRETCH * next {
                remaining
            } else {
                next
            };
            may_grow = is_accepted;
            if let Some(mark) = [2, 1]
                .iter()
                .position(|spans| trial + spans * DECAY_TRIALS == MAX_TRIALS)
            {
                marks[mark] = remaining;
            }
        }
        let too_fast = Failure::TooFast {
            state: estimate.state,
            value: unknowns[estimate.state],
            elapsed: h - remaining,
        };
        // The sub-steps grow as the fourth root of the amplitude falls.
        let spans = [marks[0] - marks[1], marks[1] - remaining];
        let decay = 8.0 * (spans[1] / spans[0]).ln() * h / (spans[0] + spans[1]);
        let dies_away = spans[1] > 1.02 * spans[0] && decay > MIN_DECAY;
        if dies_away && self.damp(problem, unknowns, remaining) {
            return Ok(MAX_TRIALS + DAMPING_STEPS);
        }
        Err(non_finite.filter(|_| step < 1e-9 * h).unwrap_or(too_fast))
    }

    /// Takes `span` in a few equal parts, and says whether nothing fast is left at its end.
    #[cold]
    fn damp(&mut self, problem: &mut Problem, unknowns: &mut [f64], span: f64) -> bool {
        let mut error = f64::INFINITY;
        for _ in 0..DAMPING_STEPS {
            let estimate = self
                .method
                .step(problem, unknowns, span / f64::from(DAMPING_STEPS));
            error = self.in_tolerances(estimate);
            unknowns.copy_from_slice(&self.method.end);
            problem.evaluate(unknowns);
            if error.is_infinite() || self.method.begin(problem, unknowns).is_err() {
                return false;
            }
        }
        error <= 10.0
    }
}
