//! The explicit rules, for any model that can give the derivative of its state.

use nalgebra::{Complex, ComplexField};

use super::Rk4;
use hardloop_core::signal::StateVisitor;

/// An explicit integration rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rule {
    /// First order, with one derivative a step.
    Euler,
    /// Second order, with two.
    Heun,
    /// Fourth order, with four.
    #[default]
    Rk4,
    /// Adams-Bashforth of second order, with one.
    Ab2,
    /// Adams-Bashforth of third order, with one.
    Ab3,
}

impl Rule {
    /// Each rule, by the name that files use.
    pub const ALL: [(&str, Self); 5] = [
        ("euler", Self::Euler),
        ("heun", Self::Heun),
        ("rk4", Self::Rk4),
        ("ab2", Self::Ab2),
        ("ab3", Self::Ab3),
    ];

    /// The name that files use.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// The longest step with which a decaying mode of this eigenvalue does not grow.
    pub fn max_stable_step(self, eigenvalue: Complex<f64>) -> f64 {
        // No region of stability here reaches further than 3 from the origin.
        let (mut stable, mut unstable) = (0.0, 3.0 / eigenvalue.modulus());
        for _ in 0..50 {
            let middle = 0.5 * (stable + unstable);
            if self.is_stable(eigenvalue * middle) {
                stable = middle;
            } else {
                unstable = middle;
            }
        }
        stable
    }

    /// The weights of the present derivative and of the earlier ones, if it takes only one a step.
    fn weights(self) -> Option<&'static [f64]> {
        match self {
            Self::Euler => Some(&[1.0]),
            Self::Ab2 => Some(&[1.5, -0.5]),
            Self::Ab3 => Some(&[23.0 / 12.0, -16.0 / 12.0, 5.0 / 12.0]),
            Self::Heun | Self::Rk4 => None,
        }
    }

    fn is_stable(self, z: Complex<f64>) -> bool {
        self.grows_by_less_than(z, 1.0)
    }

    /// Whether a mode grows by less than `factor` in a step, where `z` is its eigenvalue times the
    /// step.
    pub fn grows_by_less_than(self, z: Complex<f64>, factor: f64) -> bool {
        let one = Complex::from(1.0);
        let Some(weights) = self.weights() else {
            let order = if self == Self::Heun { 2 } else { 4 };
            let terms = (1..=order).rev();
            let growth = terms.fold(one, |sum, term| one + z * sum / f64::from(term));
            return growth.modulus() < factor;
        };
        let mut polynomial = [one; 4];
        for (power, weight) in (1..).zip(weights) {
            polynomial[power] = (-z * weight - f64::from(power == 1)) / factor.powi(power as i32);
        }
        has_roots_inside_the_unit_circle(polynomial, weights.len())
    }
}

/// The Schur-Cohn test. The highest power comes first.
fn has_roots_inside_the_unit_circle(mut polynomial: [Complex<f64>; 4], degree: usize) -> bool {
    for degree in (1..=degree).rev() {
        let (own, first, last) = (polynomial, polynomial[0], polynomial[degree]);
        if last.modulus() >= first.modulus() {
            return false;
        }
        for (power, reduced) in polynomial.iter_mut().enumerate().take(degree) {
            *reduced = first.conj() * own[power] - last * own[degree - power].conj();
        }
    }
    true
}

/// A [`Rule`] with its history and scratch space.
///
/// Adams-Bashforth takes RK4 steps until it has a history, so it keeps its order from the start.
#[derive(Clone, Debug)]
pub struct Explicit {
    rule: Rule,
    rk4: Rk4,
    /// The derivatives of the last two steps, the later first.
    history: [Vec<f64>; 2],
    /// How many of them date from after the last restart.
    history_length: usize,
    trial: Vec<f64>,
    trial_rate: Vec<f64>,
}

impl Explicit {
    /// An integrator for states of `dimension` numbers.
    pub fn new(rule: Rule, dimension: usize) -> Self {
        let zeros = || vec![0.0; dimension];
        Self {
            rule,
            rk4: Rk4::new(dimension),
            history: [zeros(), zeros()],
            history_length: 0,
            trial: zeros(),
            trial_rate: zeros(),
        }
    }

    /// Its rule.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// Forgets the history. Call it when the state or its derivative has jumped.
    pub fn restart(&mut self) {
        self.history_length = 0;
    }

    /// Advances `state`, whose derivative is `present`, by `h`. `rate(y, ẏ)` gives any other.
    #[inline]
    pub fn step(
        &mut self,
        state: &mut [f64],
        present: &[f64],
        h: f64,
        mut rate: impl FnMut(&[f64], &mut [f64]),
    ) {
        match self.rule.weights() {
            Some(weights) if weights.len() <= self.history_length + 1 => {
                let rates = [present, &self.history[0], &self.history[1]];
                for (weight, rates) in weights.iter().zip(rates) {
                    add_scaled(state, h * weight, rates);
                }
            }
            None if self.rule == Rule::Heun => {
                self.trial.copy_from_slice(state);
                add_scaled(&mut self.trial, h, present);
                rate(&self.trial, &mut self.trial_rate);
                add_scaled(state, 0.5 * h, present);
                add_scaled(state, 0.5 * h, &self.trial_rate);
            }
            _ => {
                let Ok(()) = self.rk4.step(state, h, |elapsed, trial, rates| {
                    if elapsed == 0.0 {
                        rates.copy_from_slice(present);
                    } else {
                        rate(trial, rates);
                    }
                    Ok::<(), std::convert::Infallible>(())
                });
            }
        }
        self.history.swap(0, 1);
        self.history[0].copy_from_slice(present);
        self.history_length = self.history.len().min(self.history_length + 1);
    }

    /// Saves or restores the history.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.history
            .iter_mut()
            .for_each(|rates| state.numbers(rates));
        state.count(&mut self.history_length);
    }
}

#[inline]
fn add_scaled(values: &mut [f64], factor: f64, rates: &[f64]) {
    for (value, rate) in values.iter_mut().zip(rates) {
        *value += factor * rate;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDERS: [f64; 5] = [1.0, 2.0, 4.0, 2.0, 3.0];

    /// The error at t = 2 of the logistic equation, whose rate of growth jumps at t = 1.
    fn error(rule: Rule, steps: u32, restarts: bool) -> f64 {
        let (mut explicit, mut y) = (Explicit::new(rule, 1), [0.1]);
        for growth in [1.0, 0.25] {
            let rate = |y: &[f64]| growth * y[0] * (1.0 - y[0]);
            for _ in 0..steps {
                let (present, h) = ([rate(&y)], 1.0 / f64::from(steps));
                explicit.step(&mut y, &present, h, |y, into| into[0] = rate(y));
            }
            if restarts {
                explicit.restart();
            }
        }
        (y[0] - 1.0 / (1.0 + 9.0 * (-1.25_f64).exp())).abs()
    }

    fn order(rule: Rule, restarts: bool) -> f64 {
        (error(rule, 100, restarts) / error(rule, 200, restarts)).log2()
    }

    #[test]
    fn each_rule_shows_its_order_across_a_jump() {
        for ((name, rule), expected) in Rule::ALL.into_iter().zip(ORDERS) {
            assert_eq!(rule.name(), name);
            let order = order(rule, true);
            assert!((order - expected).abs() < 0.1, "{name}: {order}");
        }
    }

    #[test]
    fn without_a_restart_a_jump_leaves_only_first_order() {
        assert!((order(Rule::Ab3, false) - 1.0).abs() < 0.1);
    }

    #[test]
    fn the_limits_of_stability_are_the_published_ones() {
        let limits = [2.0, 2.0, 2.785_293_563, 1.0, 6.0 / 11.0];
        for ((name, rule), limit) in Rule::ALL.into_iter().zip(limits) {
            let found = rule.max_stable_step(Complex::new(-1.0, 0.0));
            assert!((found - limit).abs() < 1e-8, "{name}: {found}");
        }
        let undamped = Complex::new(-1e-7, 1.0);
        assert!((Rule::Rk4.max_stable_step(undamped) - 8_f64.sqrt()).abs() < 1e-4);
        assert!((Rule::Ab3.max_stable_step(undamped) - 0.7236).abs() < 1e-4);
    }
}
