//! The equations as an integrator sees them: rates within limits, a Jacobian, and each state's size.

use super::{
    Failure, State,
    evaluator::{Evaluator, Pattern},
};
use hardloop_numerics::linalg::{AnalyseError, StaticLu};

/// A state's size is at least this fraction of its value.
const OFFSET_FRACTION: f64 = 0.01;

#[derive(Clone)]
pub struct Problem {
    pub evaluator: Evaluator,
    /// The number of outputs, after which the evaluator numbers the laws.
    pub outputs: usize,
    /// Each state that has limits, and those.
    limits: Vec<(usize, [f64; 2])>,
    /// The states that were pressed against a limit when last linearised, with the outward sign.
    pub saturated: Vec<(usize, f64)>,
    /// The motions' rates within a step.
    pub motion_rates: Vec<f64>,
    /// Each state's value at t = 0.
    pub origin: Vec<f64>,
    /// How far each has been from there, or its `nominal` if that is more.
    pub excursion: Vec<f64>,
    pub pattern: std::sync::Arc<Pattern>,
    pub jacobian: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub lu: StaticLu,
}

impl Problem {
    pub fn new(
        evaluator: Evaluator,
        pattern: Pattern,
        states: &[State],
        outputs: usize,
    ) -> Result<Self, AnalyseError> {
        let limits = states.iter().map(|state| state.limits).enumerate();
        let limits: Vec<_> = limits
            .filter(|it| it.1.iter().any(|end| end.is_finite()))
            .collect();
        Ok(Self {
            outputs,
            saturated: limits.iter().map(|limit| (limit.0, 0.0)).collect(),
            limits,
            motion_rates: vec![0.0; evaluator.unknowns - states.len()],
            origin: vec![0.0; states.len()],
            excursion: vec![0.0; states.len()],
            jacobian: vec![0.0; pattern.iter().map(Vec::len).sum()],
            diagonal: vec![1.0; pattern.len()],
            lu: StaticLu::new(&pattern)?,
            pattern: pattern.into(),
            evaluator,
        })
    }

    pub fn clamp(&self, unknowns: &mut [f64]) {
        clamp(&self.limits, unknowns);
    }

    /// Evaluates the formulas of the rates at `unknowns`. No formula sees a state beyond its limits.
    pub fn evaluate(&mut self, unknowns: &[f64]) {
        let point = self.evaluator.unknowns_mut();
        point.copy_from_slice(unknowns);
        clamp(&self.limits, point);
        self.evaluator.run_rates();
    }

    /// The rates of the states and of the motions, as last evaluated, as if there were no limits.
    pub fn read_rates(&self, rates: &mut [f64]) {
        let (states, motions) = rates.split_at_mut(self.evaluator.states);
        self.evaluator.read_rates(states);
        for (rate, given) in motions.iter_mut().zip(&self.motion_rates) {
            *rate = *given;
        }
    }

    /// Reads the rates at `unknowns`, where they were last evaluated, and finds the states that are
    /// saturated there. Their rates are zero.
    pub fn read_limited_rates(
        &mut self,
        unknowns: &[f64],
        rates: &mut [f64],
    ) -> Result<(), Failure> {
        self.read_rates(rates);
        self.check_finite(rates)?;
        for (&(state, [min, max]), (_, sign)) in self.limits.iter().zip(&mut self.saturated) {
            let (value, rate) = (unknowns[state], &mut rates[state]);
            *sign = f64::from(value >= max && *rate > 0.0) - f64::from(value <= min && *rate < 0.0);
            if *sign != 0.0 {
                *rate = 0.0;
            }
        }
        Ok(())
    }

    /// The saturated states, each with its outward sign.
    pub fn saturated(&self) -> impl Iterator<Item = (usize, f64)> {
        self.saturated.iter().copied().filter(|it| it.1 != 0.0)
    }

    /// `rates` must be those that were last evaluated.
    pub fn check_finite(&mut self, rates: &[f64]) -> Result<(), Failure> {
        let rates = &rates[..self.evaluator.states];
        if rates.iter().fold(true, |all, rate| all & rate.is_finite()) {
            return Ok(());
        }
        let state = rates.iter().position(|rate| !rate.is_finite()).unwrap_or(0);
        let mut states = self
            .evaluator
            .unknowns_mut()
            .iter()
            .take(rates.len())
            .enumerate();
        if let Some((state, &value)) = states.find(|it| it.1.abs() > 1e100) {
            return Err(Failure::Overflow(state, value));
        }
        Err(Failure::NonFiniteRate(state, self.non_finite_expression()))
    }

    #[cold]
    pub fn non_finite_expression(&mut self) -> Option<usize> {
        self.evaluator.run_outputs();
        (self.evaluator.states..self.outputs).find(|&it| !self.evaluator.output(it).is_finite())
    }

    /// Evaluates the Jacobian where the rates last were.
    pub fn linearise(&mut self) {
        self.evaluator.run_jacobian(&mut self.jacobian);
    }

    /// Factors `shift·I − J`, with the saturated states and those of `held` fixed. Returns the number of
    /// negative pivots, which a mode that grows faster than `shift` makes. A step would invert it.
    pub fn factor(&mut self, shift: f64, held: &[usize]) -> usize {
        self.set_diagonal(shift, held);
        self.lu.factor(&self.diagonal, &self.jacobian)
    }

    pub fn set_diagonal(&mut self, shift: f64, held: &[usize]) {
        self.diagonal[..self.evaluator.unknowns].fill(shift);
        let saturated = self
            .saturated
            .iter()
            .filter(|it| it.1 != 0.0)
            .map(|it| &it.0);
        for &state in saturated.chain(held) {
            self.diagonal[state] = f64::INFINITY;
        }
    }

    /// Solves in place. `x` has room for the intermediate unknowns.
    pub fn solve(&self, x: &mut [f64]) {
        x[self.evaluator.unknowns..].fill(0.0);
        self.lu.solve(x);
    }

    /// The size against which the error of a state at `value` is judged. It is the state's travel, so
    /// that a temperature is as accurate in kelvins as in degrees.
    #[inline]
    pub fn size(&self, state: usize, value: f64) -> f64 {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let travel = larger((value - self.origin[state]).abs(), self.excursion[state]);
        larger(travel, OFFSET_FRACTION * value.abs())
    }

    pub fn widen_excursion(&mut self, values: &[f64]) {
        for ((excursion, origin), value) in self.excursion.iter_mut().zip(&self.origin).zip(values)
        {
            let travel = (value - origin).abs();
            *excursion = if travel > *excursion {
                travel
            } else {
                *excursion
            };
        }
    }

    /// The largest of `changes` relative to its state's size, and that state. It is infinite if one
    /// is not finite.
    pub fn largest(&self, changes: &[f64], values: &[f64]) -> (f64, usize) {
        let mut largest = (0.0, 0);
        for (state, (change, &value)) in changes[..self.origin.len()].iter().zip(values).enumerate()
        {
            let size = self.size(state, value);
            if !(change + value).is_finite() {
                return (f64::INFINITY, state);
            } else if change.abs() > largest.0 * size {
                largest = (change.abs() / size, state);
            }
        }
        largest
    }
}

/// NaN stays NaN.
fn clamp(limits: &[(usize, [f64; 2])], unknowns: &mut [f64]) {
    for &(state, [min, max]) in limits {
        if unknowns[state] < min {
            unknowns[state] = min;
        } else if unknowns[state] > max {
            unknowns[state] = max;
        }
    }
}
