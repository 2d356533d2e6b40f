//! The states' equilibrium, by pseudo-transient continuation: implicit Euler steps that grow.
//!
//! Unlike Newton's method, this finds the equilibrium that the states would settle to, and keeps
//! what they conserve.
//!
//! An *integral* is a state whose only feedback is through a mechanism, like a servo's. It has no
//! equilibrium at a fixed pose, so it takes one implicit step from its last value, and the mechanism
//! settles with the stiffness which that adds. Repeating this is the method of multipliers.

use super::{Definitions, Failure, evaluator::Pattern, link::Linked, problem::Problem};
use hardloop_core::{expr::Term, signal::StateVisitor};

const MAX_ITERATIONS: u32 = 3000;
/// The first pseudo-time step, and the one that counts as forever, in seconds.
const PSEUDO_STEPS: [f64; 2] = [1e-6, 1e7];
/// The change in such a step that counts as rest, relative to a state's size.
const REST_CHANGE: f64 = 1e-9;
/// A rate that is this fraction of its terms is round-off.
const ROUND_OFF: f64 = 1e-13;
/// The most that a second Newton iteration may change, relative to the first.
const MAX_CONTRACTION: f64 = 0.25;
/// An integral is at rest if an error this large in the motions, in SI units, explains its rate.
const REST_MOTION: f64 = 1e-10;

/// A state in a loop through the mechanism.
#[derive(Clone, Copy)]
struct Integral {
    state: usize,
    /// The value that it steps from.
    from: f64,
    has_feedback: bool,
    /// Whether it has no feedback of its own there. That against windup acts only at a limit.
    is_stepped: bool,
}

#[derive(Clone)]
pub struct EquilibriumSearch {
    /// The unknowns that keep their values.
    held: Vec<usize>,
    integrals: Vec<Integral>,
    /// The length of their step in seconds, which is zero outside the mechanism's search.
    pub integral_step: f64,
    /// A state that settles and that a force reads.
    pub acting: Option<usize>,
    rates: Vec<f64>,
    changes: [Vec<f64>; 2],
    trial: Vec<f64>,
}

impl EquilibriumSearch {
    /// `None` if no state starts at equilibrium.
    pub fn new(definitions: &Definitions, linked: &Linked, problem: &Problem) -> Option<Self> {
        let (unknowns, has_feedback) =
            (problem.evaluator.unknowns, with_feedback(&problem.pattern));
        let by_file = definitions.starts_at_equilibrium;
        let acts = upstream(linked, if by_file { &linked.laws } else { &[] }).0;
        let is_integral: Vec<bool> = (0..acts.len())
            .map(|it| acts[it] && upstream(linked, &[linked.rates[it]]).1)
            .collect();
        let settles = |unknown: usize| {
            let by_file =
                by_file && has_feedback[unknown] || is_integral.get(unknown) == Some(&true);
            (definitions.states.get(unknown)).is_some_and(|state| state.settles.unwrap_or(by_file))
        };
        let held: Vec<usize> = (0..unknowns).filter(|&it| !settles(it)).collect();
        (held.len() < unknowns).then(|| Self {
            held,
            integrals: (0..acts.len())
                .filter(|&it| is_integral[it] && settles(it))
                .map(|state| Integral {
                    state,
                    from: definitions.states[state].initial,
                    has_feedback: has_feedback[state],
                    is_stepped: false,
                })
                .collect(),
            integral_step: 0.0,
            acting: (0..acts.len()).find(|&it| acts[it] && settles(it)),
            rates: vec![0.0; unknowns],
            changes: std::array::from_fn(|_| vec![0.0; problem.diagonal.len()]),
            trial: vec![0.0; unknowns],
        })
    }

    /// Factors `shift·I − J` for the states' response to a change of the motions.
    pub fn factor_for_slopes(&self, problem: &mut Problem, shift: f64) {
        let states = (self.held).partition_point(|&unknown| unknown < problem.evaluator.states);
        self.factor(problem, shift, &self.held[..states]);
    }

    fn factor(&self, problem: &mut Problem, shift: f64, held: &[usize]) -> usize {
        problem.set_diagonal(shift, held);
        for &Integral { state, .. } in stepped(&self.integrals) {
            problem.diagonal[state] += self.integral_step.recip();
        }
        problem.lu.factor(&problem.diagonal, &problem.jacobian)
    }

    pub fn has_integrals(&self) -> bool {
        stepped(&self.integrals).next().is_some()
    }

    /// Lets the integrals step on from `unknowns`. Returns the one that is furthest from rest, with
    /// its rate as a multiple of that which counts as rest.
    pub fn advance_integrals(&mut self, problem: &mut Problem, unknowns: &[f64]) -> (usize, f64) {
        problem.evaluate(unknowns);
        _ = problem.read_limited_rates(unknowns, &mut self.rates);
        let (evaluator, [slopes, rest_rates]) = (&mut problem.evaluator, &mut self.changes);
        rest_rates.fill(f64::MIN_POSITIVE);
        for (unknown, value) in unknowns.iter().enumerate() {
            let is_motion = unknown >= evaluator.states;
            let (changes, input_changes) = evaluator.changes_mut();
            changes.fill(0.0);
            input_changes.fill(0.0);
            changes[unknown] = REST_MOTION * value.abs().max(f64::from(is_motion));
            evaluator.run_rate_changes(&mut slopes[..evaluator.states]);
            for &Integral { state, .. } in
                stepped(&self.integrals).filter(|it| slopes[it.state].is_finite())
            {
                rest_rates[state] += slopes[state].abs();
            }
        }
        let mut worst = (0, 0.0);
        for Integral { state, from, .. } in self.integrals.iter_mut().filter(|it| it.is_stepped) {
            *from = unknowns[*state];
            let excess = self.rates[*state].abs() / rest_rates[*state];
            if excess > worst.1 {
                worst = (*state, excess);
            }
        }
        worst
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for integral in &mut self.integrals {
            let mut is_stepped = f64::from(integral.is_stepped);
            state.number(&mut integral.from);
            state.number(&mut is_stepped);
            integral.is_stepped = is_stepped != 0.0;
        }
    }

    /// Gives the integrals the values that they step from, and finds those with no feedback there.
    fn choose_integrals(&mut self, problem: &mut Problem, unknowns: &mut [f64]) {
        if self.integrals.is_empty() {
            return;
        }
        self.integrals
            .iter()
            .for_each(|it| unknowns[it.state] = it.from);
        problem.evaluate(unknowns);
        problem.linearise();
        for integral in &mut self.integrals {
            // An intermediate unknown may stand for the state itself.
            let feeds_back = |&(column, entry): &(usize, usize)| {
                (column == integral.state || column >= unknowns.len())
                    && problem.jacobian[entry] != 0.0
            };
            integral.is_stepped =
                !(integral.has_feedback && problem.pattern[integral.state].iter().any(feeds_back));
        }
    }

    /// Moves `unknowns` to equilibrium.
    pub fn settle(&mut self, problem: &mut Problem, unknowns: &mut [f64]) -> Result<(), Failure> {
        let (n, mut pseudo_step, mut worst) = (unknowns.len(), PSEUDO_STEPS[0], 0);
        self.choose_integrals(problem, unknowns);
        for _ in 0..MAX_ITERATIONS {
            problem.evaluate(unknowns);
            problem.read_limited_rates(unknowns, &mut self.rates)?;
            problem.linearise();
            self.held.iter().for_each(|&held| self.rates[held] = 0.0);
            subtract_steps(
                &self.integrals,
                self.integral_step,
                unknowns,
                &mut self.rates,
            );
            if self.is_at_rest(problem, unknowns) {
                return Ok(());
            }
            let is_regular = self
                .factor(problem, pseudo_step.recip(), &self.held)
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
            subtract_steps(&self.integrals, self.integral_step, &self.trial, second);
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

fn stepped(integrals: &[Integral]) -> impl Iterator<Item = &Integral> {
    integrals.iter().filter(|it| it.is_stepped)
}

/// Turns the integrals' rates into the residuals of their implicit steps.
fn subtract_steps(integrals: &[Integral], step: f64, unknowns: &[f64], rates: &mut [f64]) {
    for &Integral { state, from, .. } in stepped(integrals) {
        rates[state] = match step > 0.0 {
            true => rates[state] - (unknowns[state] - from) / step,
            false => 0.0,
        };
    }
}

/// Whether `roots` read each state, even through the rates of others, and whether they so read a
/// motion.
fn upstream(linked: &Linked, roots: &[Term]) -> (Vec<bool>, bool) {
    let variables = [&linked.states[..], &linked.motions].concat();
    let (mut roots, mut is_read) = (roots.to_vec(), vec![false; variables.len()]);
    while !roots.is_empty() {
        let found = linked
            .graph
            .dependencies(&std::mem::take(&mut roots), &variables);
        for index in (0..found.len()).filter(|&it| found[it]) {
            if !std::mem::replace(&mut is_read[index], true) {
                roots.extend(linked.rates.get(index));
            }
        }
    }
    let reads_motion = is_read.split_off(linked.states.len()).contains(&true);
    (is_read, reads_motion)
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
