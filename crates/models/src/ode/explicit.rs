//! An explicit rule, with a watch on its stability.

use nalgebra::{Complex, ComplexField};

use super::{Failure, problem::Problem};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::integrate::{Explicit, Rule};

/// The power iterations before the first step.
const START_ITERATIONS: u32 = 30;
/// A run is refused at its start if the rule adds this much to a mode's logarithm in each step.
const MAX_START_GROWTH: f64 = 0.005;
/// A run ends once the rule has added this much to it in all.
const MAX_GROWTH: f64 = 0.1;
/// The mode that the rates are following is examined once in this many steps.
const RATE_INTERVAL: usize = 4;
/// How nearly a vector must consist of one mode, or one pair, for its eigenvalue to count.
const MAX_RESIDUAL: f64 = 0.003;
/// The fraction of a fixed vector in each power iteration, from which a new mode can grow.
const SEED_FRACTION: f64 = 1e-4;

#[derive(Clone)]
pub struct CheckedRule {
    explicit: Explicit,
    /// The rates at the end of the last step, and at the start of this one.
    rates: Vec<f64>,
    start_rates: Vec<f64>,
    /// The fastest mode, by power iteration, in units of each state's size.
    fastest: Vec<f64>,
    /// A vector v, and J v, J² v and J³ v, in the same units.
    powers: [Vec<f64>; 4],
    /// What the rule has added to the logarithm of the fastest mode, and of the one in the rates.
    /// Euler's rule can make a slow oscillation grow, so the fastest is not enough.
    growth: [f64; 2],
    steps: usize,
}

impl CheckedRule {
    pub fn new(problem: &Problem, rule: Rule) -> Self {
        let zeros = vec![0.0; problem.evaluator.states];
        Self {
            explicit: Explicit::new(rule, problem.evaluator.unknowns),
            rates: vec![0.0; problem.evaluator.unknowns],
            start_rates: vec![0.0; problem.evaluator.unknowns],
            powers: std::array::from_fn(|_| zeros.clone()),
            fastest: zeros,
            growth: [0.0; 2],
            steps: 0,
        }
    }

    /// Fails if the rule is plainly unstable at `unknowns`, where the problem must be evaluated.
    pub fn start(
        &mut self,
        problem: &mut Problem,
        unknowns: &[f64],
        h: f64,
    ) -> Result<(), Failure> {
        self.explicit.restart();
        self.fastest.fill(0.0);
        (self.growth, self.steps) = ([0.0; 2], 0);
        problem.read_limited_rates(unknowns, &mut self.rates)?;
        let modes = (0..START_ITERATIONS).map(|_| self.iterate(problem, unknowns));
        match modes.last().flatten() {
            Some(mode) if self.added_growth(mode * h) > MAX_START_GROWTH => {
                Err(self.failure(mode, h))
            }
            _ => Ok(()),
        }
    }

    /// Sets `unknowns` to their values `h` after `start`, where the problem must be evaluated.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        start: &[f64],
        unknowns: &mut [f64],
        h: f64,
    ) -> Result<(), Failure> {
        problem.read_limited_rates(start, &mut self.start_rates)?;
        // An input, a parameter or a correction has made the rates jump.
        if self.start_rates != self.rates {
            self.explicit.restart();
        }
        unknowns.copy_from_slice(start);
        let mut result = Ok(());
        self.explicit
            .step(unknowns, &self.start_rates, h, |point, rates| {
                problem.evaluate(point);
                problem.read_rates(rates);
                result = result.and(problem.check_finite(rates));
                for (state, outward) in problem.saturated() {
                    rates[state] = outward * (outward * rates[state]).min(0.0);
                }
            });
        problem.clamp(unknowns);
        result
    }

    /// Judges a step of `h` that ended at `unknowns`, where the problem must be evaluated.
    pub fn check(
        &mut self,
        problem: &mut Problem,
        unknowns: &[f64],
        h: f64,
    ) -> Result<(), Failure> {
        problem.read_limited_rates(unknowns, &mut self.rates)?;
        let fastest = self.iterate(problem, unknowns);
        self.add_growth(0, fastest, h, 1.0)?;
        self.steps = (self.steps + 1) % RATE_INTERVAL;
        if self.steps > 0 {
            return Ok(());
        }
        for (state, (scaled, rate)) in self.powers[0].iter_mut().zip(&self.rates).enumerate() {
            *scaled = rate / problem.size(state, unknowns[state]);
        }
        let followed = self.eigenvalue(problem, unknowns);
        self.add_growth(1, followed, h, RATE_INTERVAL as f64)
    }

    fn add_growth(
        &mut self,
        account: usize,
        mode: Option<Complex<f64>>,
        h: f64,
        steps: f64,
    ) -> Result<(), Failure> {
        let Some(mode) = mode else { return Ok(()) };
        let growth = (self.growth[account] + steps * self.added_growth(mode * h)).max(0.0);
        self.growth[account] = growth;
        if growth > MAX_GROWTH {
            Err(self.failure(mode, h))
        } else {
            Ok(())
        }
    }

    /// The logarithm of a mode's growth in a step, less what the equations themselves give it.
    fn added_growth(&self, z: Complex<f64>) -> f64 {
        let (rule, own) = (self.explicit.rule(), z.re.max(0.0));
        if rule.grows_by_less_than(z, own.exp()) {
            return z.re.min(0.0);
        }
        // Bisection on a logarithmic scale, from a growth of 1e-12 to one of 1.
        let (mut low, mut high) = (1e-12_f64, 1.0_f64);
        for _ in 0..10 {
            let middle = (low * high).sqrt();
            if rule.grows_by_less_than(z, (own + middle).exp()) {
                high = middle;
            } else {
                low = middle;
            }
        }
        low
    }

    fn failure(&self, mode: Complex<f64>, h: f64) -> Failure {
        let shape = self.powers[3].iter().enumerate();
        let state = shape
            .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
            .map_or(0, |it| it.0);
        let decaying = Complex::new(mode.re.min(-1e-6 * mode.modulus()), mode.im);
        let limit = 0.9 * self.explicit.rule().max_stable_step(decaying);
        // A state that has already left its true path can seem far stiffer than it is.
        let least = if self.growth == [0.0; 2] {
            0.0
        } else {
            0.1 * h
        };
        let max_step = limit.clamp(least, 0.5 * h);
        Failure::Unstable { state, max_step }
    }

    /// Improves the fastest mode, and returns its eigenvalue if it has converged.
    fn iterate(&mut self, problem: &mut Problem, unknowns: &[f64]) -> Option<Complex<f64>> {
        for (state, (start, mode)) in self.powers[0].iter_mut().zip(&self.fastest).enumerate() {
            *start = mode + SEED_FRACTION * ((state * 37 % 23) as f64 / 11.0 - 1.05);
        }
        let eigenvalue = self.eigenvalue(problem, unknowns);
        let length = dot(&self.powers[3], &self.powers[3]).sqrt();
        for (mode, value) in self.fastest.iter_mut().zip(&self.powers[3]) {
            *mode = if length.is_normal() {
                value / length
            } else {
                0.0
            };
        }
        eigenvalue
    }

    /// The eigenvalue of `powers[0]`, if that is nearly one mode or a pair. Of a pair it is the larger.
    fn eigenvalue(&mut self, problem: &mut Problem, unknowns: &[f64]) -> Option<Complex<f64>> {
        for power in 1..4 {
            let (lower, higher) = self.powers.split_at_mut(power);
            for (state, scaled) in lower[power - 1].iter().enumerate() {
                let change = scaled * problem.size(state, unknowns[state]);
                problem.evaluator.changes_mut().0[state] = change;
            }
            let (changes, input_changes) = problem.evaluator.changes_mut();
            changes[higher[0].len()..].fill(0.0);
            input_changes.fill(0.0);
            problem.evaluator.run_rate_changes(&mut higher[0]);
            for (state, change) in higher[0].iter_mut().enumerate() {
                *change /= problem.size(state, unknowns[state]);
            }
            problem
                .saturated()
                .for_each(|(state, _)| higher[0][state] = 0.0);
        }
        // Fit J²v + p J v + q v = 0, and see whether the next power obeys it too.
        let [v0, v1, v2, v3] = &self.powers;
        let [a, b, c] = [dot(v1, v1), dot(v1, v0), dot(v0, v0)];
        let (first, second, determinant) = (dot(v2, v1), dot(v2, v0), a * c - b * b);
        let (p, q) = match determinant > 1e-10 * a * c {
            true => (
                (b * second - c * first) / determinant,
                (b * first - a * second) / determinant,
            ),
            false => (-first / a, 0.0),
        };
        let residuals = v3
            .iter()
            .zip(v2)
            .zip(v1)
            .map(|((v3, v2), v1)| (v3 + p * v2 + q * v1).powi(2));
        let has_converged = residuals.sum::<f64>() < MAX_RESIDUAL.powi(2) * dot(v3, v3);
        let discriminant = 0.25 * p * p - q;
        let root = match discriminant < 0.0 {
            true => Complex::new(-0.5 * p, (-discriminant).sqrt()),
            false => Complex::from(-0.5 * p - discriminant.sqrt().copysign(p)),
        };
        // A second mode that is only a trace gets a root of noise, far beyond the vector's own growth.
        let is_present = root.modulus().powi(2) * dot(v2, v2) < 1e4 * dot(v3, v3);
        (has_converged && is_present).then_some(root)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.explicit.visit_state(state);
        state.numbers(&mut self.rates);
        state.numbers(&mut self.fastest);
        state.numbers(&mut self.growth);
        state.count(&mut self.steps);
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
