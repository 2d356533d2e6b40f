//! One step of Rodas4 (Hairer and Wanner, *Solving Ordinary Differential Equations II*), a
//! Rosenbrock method of fourth order that is L-stable and needs no iteration.
//!
//! Methods of lower order cost less, but visibly damp an oscillation that they resolve.

use super::{Failure, problem::Problem, switches::Switches};

const STAGES: usize = 6;
/// The diagonal coefficient.
const GAMMA: f64 = 0.25;
/// The weights of the earlier stages in the point of each later stage. The last stage's point is
/// the fifth's plus that stage, and the result is the last point plus the last stage.
const POINT_WEIGHTS: [&[f64]; STAGES - 2] = [
    &[1.544],
    &[0.946_678_528_081_582_6, 0.255_701_169_898_328_4],
    &[
        3.314_825_187_068_521,
        2.896_124_015_972_201,
        0.998_641_913_997_781_7,
    ],
    &[
        1.221_224_509_226_641,
        6.019_134_481_288_629,
        12.537_083_329_320_87,
        -0.687_886_036_105_895,
    ],
];
/// Their weights, over the step, in each later stage's right-hand side.
const RATE_WEIGHTS: [&[f64]; STAGES - 1] = [
    &[-5.6688],
    &[-2.430_093_356_833_875, -0.206_359_915_709_191_5],
    &[
        -0.107_352_905_815_137_5,
        -9.594_562_251_023_355,
        -20.470_286_148_096_16,
    ],
    &[
        7.496_443_313_967_647,
        -10.246_804_314_643_52,
        -33.999_903_528_199_05,
        11.708_908_932_061_6,
    ],
    &[
        8.083_246_795_921_522,
        -7.981_132_988_064_893,
        -31.521_594_328_743_71,
        16.319_305_431_231_36,
        -6.058_818_238_834_054,
    ],
];

/// How good a step is.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The largest error relative to a state's size. It is infinite if a value is not finite.
    pub error: f64,
    /// The state that has it.
    pub state: usize,
    /// Whether the step may have inverted a mode that grows too fast for it.
    pub has_negative_pivot: bool,
    /// The most that the argument of a sine moved.
    pub phase_change: f64,
}

#[derive(Clone)]
pub struct Rosenbrock {
    start_rates: Vec<f64>,
    start_phases: Vec<f64>,
    /// The rates at the latest stage.
    pub rates: Vec<f64>,
    pub switches: Switches,
    stages: [Vec<f64>; STAGES],
    /// The latest step's result.
    pub end: Vec<f64>,
}

impl Rosenbrock {
    pub fn new(problem: &Problem) -> Self {
        let zeros = vec![0.0; problem.evaluator.unknowns];
        Self {
            start_rates: zeros.clone(),
            start_phases: problem.evaluator.phases().collect(),
            rates: zeros.clone(),
            switches: Switches::new(&problem.evaluator),
            stages: std::array::from_fn(|_| vec![0.0; problem.diagonal.len()]),
            end: zeros,
        }
    }

    /// Prepares steps from `start`, where the problem must be evaluated.
    pub fn begin(&mut self, problem: &mut Problem, start: &[f64]) -> Result<(), Failure> {
        problem.read_limited_rates(start, &mut self.start_rates)?;
        self.switches.set_start(&problem.evaluator);
        for (start, phase) in self.start_phases.iter_mut().zip(problem.evaluator.phases()) {
            *start = phase;
        }
        problem.linearise();
        Ok(())
    }

    /// Computes `end`.
    pub fn step(&mut self, problem: &mut Problem, start: &[f64], h: f64) -> Estimate {
        let negative_pivots = problem.factor(1.0 / (GAMMA * h), &[]);
        self.switches.begin_trial();
        for stage in 0..STAGES {
            let (earlier, own) = self.stages.split_at_mut(stage);
            if stage == STAGES - 1 {
                add_scaled(&mut self.end, 1.0, &earlier[stage - 1]);
            } else if stage > 0 {
                self.end.copy_from_slice(start);
                for (weight, earlier) in POINT_WEIGHTS[stage - 1].iter().zip(&*earlier) {
                    add_scaled(&mut self.end, *weight, earlier);
                }
            }
            if stage > 0 {
                problem.evaluate(&self.end);
                problem.read_rates(&mut self.rates);
                self.switches.observe(&problem.evaluator);
            }
            let rates = if stage == 0 {
                &self.start_rates
            } else {
                &self.rates
            };
            own[0][..start.len()].copy_from_slice(rates);
            for (weight, earlier) in RATE_WEIGHTS[stage.max(1) - 1].iter().zip(&*earlier) {
                add_scaled(&mut own[0], weight / h, earlier);
            }
            problem.solve(&mut own[0]);
        }
        let errors = &mut self.stages[STAGES - 1];
        add_scaled(&mut self.end, 1.0, errors);
        // A saturated state is held, so its error is how far it should have left its limit.
        for (state, outward) in problem.saturated() {
            errors[state] = 0.5 * h * (outward * self.rates[state]).min(0.0);
        }
        problem.clamp(&mut self.end);
        let (error, state) = problem.largest(errors, &self.end);
        let phases = problem.evaluator.phases().zip(&self.start_phases);
        Estimate {
            phase_change: phases.fold(0.0, |most, (end, start)| (end - start).abs().max(most)),
            error,
            state,
            // At an unstable equilibrium nothing moves, which is right.
            has_negative_pivot: negative_pivots > 0 && self.end != start,
        }
    }
}

#[inline]
fn add_scaled(values: &mut [f64], factor: f64, changes: &[f64]) {
    for (value, change) in values.iter_mut().zip(changes) {
        *value += factor * change;
    }
}
