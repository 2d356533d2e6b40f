//! The states' equilibrium, by pseudo-transient continuation: implicit Euler steps that grow.
//!
//! Unlike Newton's method, this finds the equilibrium that the states would settle to, and keeps
//! what they conserve.

use super::{Definitions, Failure, evaluator::Pattern, problem::Problem};

const MAX_ITERATIONS: u32 = 3000;
/// The first pseudo-time step, and the one that counts as forever, in seconds.
const PSEUDO_STEPS: [f64; 2] = [1e-6, 1e7];
/// The change in such a step that counts as rest, relative to a state's size.
const REST_CHANGE: f64 = 1e-9;
/// A rate that is this fraction of its terms is round-off.
const ROUND_OFF: f64 = 1e-13;
/// The most that a second Newton iteration may change, relative to the first.
const MAX_CONTRACTION: f64 = 0.25;

#[derive(Clone)]
pub struct EquilibriumSearch {
    /// The unknowns that keep their values.
    held: Vec<usize>,
    rates: Vec<f64>,
    changes: [Vec<f64>; 2],
    trial: Vec<f64>,
}

impl EquilibriumSearch {
    /// `None` if no state starts at equilibrium.
    pub fn new(definitions: &Definitions, problem: &Problem) -> Option<Self> {
        let (unknowns, has_feedback) =
            (problem.evaluator.unknowns, with_feedback(&problem.pattern));
        let settles = |unknown: usize| {
            let by_file = definitions.starts_at_equilibrium && has_feedback[unknown];
            (definitions.states.get(unknown)).is_some_and(|state| state.settles.unwrap_or(by_file))
        };
        let held: Vec<usize> = (0..unknowns).filter(|&it| !settles(it)).collect();
        (held.len() < unknowns).then(|| Self {
            held,
            rates: vec![0.0; unknowns],
            changes: std::array::from_fn(|_| vec![0.0; problem.diagonal.len()]),
            trial: vec![0.0; unknowns],
        })
    }

    /// Those of the first `states` unknowns that keep their values.
    pub fn held_states(&self, states: usize) -> &[usize] {
        &self.held[..self.held.partition_point(|&unknown| unknown < states)]
    }

    /// Moves `unknowns` to equilibrium.
    pub fn settle(&mut self, problem: &mut Problem, unknowns: &mut [f64]) -> Result<(), Failure> {
        let (n, mut pseudo_step, mut worst) = (unknowns.len(), PSEUDO_STEPS[0], 0);
        for _ in 0..MAX_ITERATIONS {
            problem.evaluate(unknowns);
            problem.read_limited_rates(unknowns, &mut self.rates)?;
            problem.linearise();
            self.held.iter().for_each(|&held| self.rates[held] = 0.0);
            if self.is_at_rest(problem, unknowns) {
                return Ok(());
            }
            let is_regular = problem
                .factor(pseudo_step.recip(), &self.held)
                .is_multiple_of(2);
            let [first, second] = &mut self.changes;
            first[..n].copy_from_slice(&self.rates);
            problem.solve(first);
            for ((trial, value), change) in self.trial.iter_mut().zip(&*unknowns).zip(&*first) {
                *trial = value + change;
            }
            problem.clamp(&mut self.trial);
            problem.evaluate(&self.trial);
            let is_finite = problem
                .read_limited_rates(&self.trial, &mut second[..n])
                .is_ok();
            for ((second, trial), value) in second.iter_mut().zip(&self.trial).zip(&*unknowns) {
                *second -= (trial - value) / pseudo_step;
            }
            problem
                .saturated()
                .for_each(|(state, _)| second[state] = 0.0);
            problem.solve(second);
            let change;
            (change, worst) = problem.largest(first, &self.trial);
            let remainder = problem.largest(second, &self.trial).0;
            let is_linear = remainder <= MAX_CONTRACTION * change + ROUND_OFF;
            if !(is_regular && is_finite && change.is_finite() && is_linear) {
                pseudo_step /= 4.0;
                continue;
            }
            unknowns.copy_from_slice(&self.trial);
            if pseudo_step == PSEUDO_STEPS[1] && change <= REST_CHANGE {
                return Ok(());
            }
            pseudo_step = (2.0 * pseudo_step).min(PSEUDO_STEPS[1]);
        }
        Err(Failure::NoEquilibrium(worst))
    }

    /// Whether only round-off is left, which longer steps would add to what is conserved.
    fn is_at_rest(&self, problem: &Problem, unknowns: &[f64]) -> bool {
        self.rates.iter().zip(&*problem.pattern).all(|(rate, row)| {
            let terms = row.iter().map(|&(column, entry)| {
                (problem.jacobian[entry] * unknowns.get(column).unwrap_or(&0.0)).abs()
            });
            rate.abs() <= ROUND_OFF * terms.sum::<f64>()
        })
    }
}

/// Whether each unknown is in a feedback loop, or between two. A plain integral has no equilibrium.
fn with_feedback(pattern: &Pattern) -> Vec<bool> {
    let reads: Vec<Vec<usize>> = (pattern.iter())
        .map(|row| row.iter().map(|entry| entry.0).collect())
        .collect();
    let mut readers = vec![Vec::new(); reads.len()];
    for (row, columns) in reads.iter().enumerate() {
        columns.iter().for_each(|&column| readers[column].push(row));
    }
    let mut has_feedback = vec![true; reads.len()];
    for (edges, reversed) in [(&reads, &readers), (&readers, &reads)] {
        let mut counts: Vec<usize> = edges.iter().map(Vec::len).collect();
        let mut ends: Vec<usize> = (0..counts.len()).filter(|&it| counts[it] == 0).collect();
        while let Some(end) = ends.pop() {
            has_feedback[end] = false;
            for &next in &reversed[end] {
                counts[next] -= 1;
                ends.extend((counts[next] == 0).then_some(next));
            }
        }
    }
    has_feedback
}
