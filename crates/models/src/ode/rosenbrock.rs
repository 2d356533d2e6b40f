//! The default method: Rodas3 (Sandu et al., 1997), a Rosenbrock method of third order that is
//! L-stable and needs no iteration.
//!
//! Most steps are taken whole. One whose error estimate is too large is divided, within a bound.

use super::{Failure, problem::Problem};

/// The most trials in a step under error control, rejected ones included.
const MAX_TRIALS: u32 = 500;
/// The method's diagonal coefficient.
pub const GAMMA: f64 = 0.5;
/// The least and the most by which one sub-step's length multiplies the next.
const STEP_FACTORS: [f64; 2] = [0.1, 6.0];
/// A rate that reverses within this many nearly accepted trials chatters, as `sign` makes it do.
const CHATTER_REVERSALS: u32 = 8;
/// Chatter is followed in sub-steps of this fraction of a step, since no shorter ones would end it.
const CHATTER_STEP: f64 = 1.0 / 64.0;
/// An error of up to this many tolerances is near to being accepted.
const NEAR_MISS: f64 = 10.0;
/// The equal sub-steps that damp an oscillation which is too fast to follow.
const DAMPING_STEPS: u32 = 8;
/// The last of them must have an error of at most this fraction of a state's size.
const DAMPED_ERROR: f64 = 1e-2;

/// How a step went.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepCost {
    pub trials: u32,
    pub has_chatter: bool,
    /// An oscillation was damped to its mean.
    pub is_unresolved: bool,
}

#[derive(Clone)]
pub struct Rosenbrock {
    tolerance: f64,
    /// The rates at the start of a sub-step, and at its last stage.
    start_rates: Vec<f64>,
    end_rates: Vec<f64>,
    stages: [Vec<f64>; 4],
    end: Vec<f64>,
    /// The largest rate of each state in this step's trials that were nearly accepted.
    peak_rates: Vec<f64>,
    /// The latest failure within a trial of this step.
    failure: Option<Failure>,
}

impl Rosenbrock {
    pub fn new(problem: &Problem, tolerance: f64) -> Self {
        let zeros = vec![0.0; problem.evaluator.unknowns];
        Self {
            tolerance,
            start_rates: zeros.clone(),
            end_rates: zeros.clone(),
            stages: std::array::from_fn(|_| vec![0.0; problem.diagonal.len()]),
            end: zeros.clone(),
            peak_rates: zeros,
            failure: None,
        }
    }

    /// Sets `unknowns` to their values `h` after `start`, where the problem must be evaluated.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        start: &[f64],
        unknowns: &mut [f64],
        h: f64,
    ) -> Result<StepCost, Failure> {
        unknowns.copy_from_slice(start);
        self.begin(problem, unknowns)?;
        self.failure = None;
        let (mut remaining, mut proposed, mut cost) = (h, h, StepCost::default());
        let (mut reversals, mut worst, mut was_rejected) = (0, 0, false);
        while cost.trials < MAX_TRIALS {
            cost.trials += 1;
            let step = if remaining <= 1.05 * proposed {
                remaining
            } else {
                proposed
            };
            let floor = CHATTER_STEP * h;
            let mut error;
            (error, worst) = self.try_substep(problem, unknowns, step);
            error /= self.tolerance;
            if cost.has_chatter && error > 1.0 && error.is_finite() && step <= 1.05 * floor {
                error = error.min(self.error_beyond_chatter(problem, floor));
            } else if !cost.has_chatter && step < floor && error < NEAR_MISS {
                self.note_rates(reversals == 0);
                reversals += u32::from(self.start_rates[worst] * self.end_rates[worst] < 0.0);
                cost.has_chatter = reversals == CHATTER_REVERSALS;
            }
            let factor = (0.9 / error.cbrt()).clamp(STEP_FACTORS[0], STEP_FACTORS[1]);
            if error > 1.0 {
                let least = if cost.has_chatter && step > 1.05 * floor {
                    floor
                } else {
                    0.0
                };
                (proposed, was_rejected) = ((step * factor).max(least), true);
                continue;
            }
            unknowns.copy_from_slice(&self.end);
            if step == remaining {
                return Ok(cost);
            }
            remaining -= step;
            proposed = step
                * if was_rejected {
                    factor.min(1.0)
                } else {
                    factor
                };
            if cost.has_chatter {
                proposed = proposed.max(floor);
            }
            was_rejected = false;
            problem.evaluate(unknowns);
            self.begin(problem, unknowns)?;
        }
        let too_fast = Failure::TooFast {
            state: worst,
            value: unknowns[worst],
            elapsed: h - remaining,
        };
        let is_stuck = proposed < 1e-9 * h;
        let failure = self.failure.filter(|_| is_stuck).unwrap_or(too_fast);
        unknowns.copy_from_slice(start);
        // Sub-steps that shrink to nothing mark a singularity, not an oscillation.
        if is_stuck || !self.damp(problem, unknowns, h) {
            return Err(failure);
        }
        cost.trials += DAMPING_STEPS;
        cost.is_unresolved = true;
        Ok(cost)
    }

    /// Takes the step in a few equal parts, and says whether nothing fast is left at its end.
    #[cold]
    fn damp(&mut self, problem: &mut Problem, unknowns: &mut [f64], h: f64) -> bool {
        let mut error = f64::INFINITY;
        for _ in 0..DAMPING_STEPS {
            problem.evaluate(unknowns);
            if self.begin(problem, unknowns).is_err() {
                return false;
            }
            (error, _) = self.try_substep(problem, unknowns, h / f64::from(DAMPING_STEPS));
            if error.is_infinite() {
                return false;
            }
            unknowns.copy_from_slice(&self.end);
        }
        error <= DAMPED_ERROR
    }

    fn begin(&mut self, problem: &mut Problem, unknowns: &[f64]) -> Result<(), Failure> {
        problem.read_limited_rates(unknowns, &mut self.start_rates)?;
        problem.linearise();
        Ok(())
    }

    /// Computes `end`, and returns its estimated relative error and the state that has it.
    fn try_substep(&mut self, problem: &mut Problem, start: &[f64], h: f64) -> (f64, usize) {
        let is_regular = problem.factor(1.0 / (GAMMA * h), &[]);
        let ([k1, k2, k3, k4], n, per_h) = (&mut self.stages, start.len(), h.recip());
        let (rates, end) = (&self.start_rates[..n], &mut self.end[..n]);
        k1[..n].copy_from_slice(rates);
        problem.solve(k1);
        for ((k2, rate), k1) in k2.iter_mut().zip(rates).zip(&*k1) {
            *k2 = rate + 4.0 * per_h * k1;
        }
        problem.solve(k2);
        for ((end, start), k1) in end.iter_mut().zip(start).zip(&*k1) {
            *end = start + 2.0 * k1;
        }
        problem.evaluate(end);
        problem.read_rates(&mut k3[..n]);
        for ((k3, k1), k2) in k3[..n].iter_mut().zip(&*k1).zip(&mut *k2) {
            // Both later stages take only this combination of the first two.
            *k2 = (k1 - *k2) * per_h;
            *k3 += *k2;
        }
        problem.solve(k3);
        add(end, k3);
        problem.evaluate(end);
        problem.read_rates(&mut self.end_rates);
        for (((k4, rate), k2), k3) in k4.iter_mut().zip(&self.end_rates).zip(&*k2).zip(&*k3) {
            *k4 = rate + k2 - 8.0 / 3.0 * per_h * k3;
        }
        problem.solve(k4);
        add(end, k4);
        // A saturated state is held, so its error is how far it should have left its limit.
        for (state, outward) in problem.saturated() {
            k4[state] = 0.5 * h * (outward * self.end_rates[state]).min(0.0);
        }
        problem.clamp(end);
        let (error, state) = problem.largest(k4, end);
        if error.is_infinite() {
            self.failure = problem.check_finite(&self.end_rates).err().or(self.failure);
        }
        // At an unstable equilibrium nothing moves, which is right.
        (
            if is_regular || error == 0.0 {
                error
            } else {
                f64::INFINITY
            },
            state,
        )
    }

    #[cold]
    fn note_rates(&mut self, forgets: bool) {
        let rates = self.start_rates.iter().zip(&self.end_rates);
        for (peak, (start, end)) in self.peak_rates.iter_mut().zip(rates) {
            *peak = start
                .abs()
                .max(end.abs())
                .max(if forgets { 0.0 } else { *peak });
        }
    }

    /// The last trial's error in tolerances, less what switching within `step` explains.
    #[cold]
    fn error_beyond_chatter(&mut self, problem: &Problem, step: f64) -> f64 {
        let errors = &mut self.stages[3];
        for (error, peak) in errors.iter_mut().zip(&self.peak_rates) {
            *error = (error.abs() - step * peak).max(0.0);
        }
        problem.largest(errors, &self.end).0 / self.tolerance
    }
}

fn add(values: &mut [f64], changes: &[f64]) {
    for (value, change) in values.iter_mut().zip(changes) {
        *value += change;
    }
}
