//! The index-1 step: the augmented system with Baumgarte's stabilisation, by the RK4 rule.

use super::{SimulationError, System, stability::FastestMode, vectors::max_abs};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{
    integrate::Rk4,
    linalg::{Solver, SymmetricMatrix},
};

/// Baumgarte's rate in 1/s, and the most that it may be in one step. A rate that grew as the step
/// shrank would cost the rule its order.
const BAUMGARTE_RATE: [f64; 2] = [100.0, 0.25];
/// The largest constraint drift, in link sizes.
const MAX_DRIFT: f64 = 1e-3;
/// The fraction of the constraints' weight that is added to the masses. Those of a flat body are
/// singular in natural coordinates, and this makes them definite without changing the solution.
const STIFFENING: f64 = 1e-6;
/// The multipliers' diagonal is this over the weight, which lets constraints be redundant.
const REGULARISATION: f64 = 1e-2;

/// Near a singular pose, the multipliers are at least this many times the applied force.
const SINGULAR_FORCE_RATIO: f64 = 20.0;

/// The power iterations that find the fastest mode at the start.
const STARTING_ITERATIONS: u32 = 30;

/// Detects a singular pose, where the augmented system would pick a branch by round-off.
///
/// The multipliers that hold a fixed test force grow without bound towards such a pose, and come
/// back from the other side reversed. Redundant constraints do neither.
struct SingularityDetector {
    /// The test force, and then zeros.
    force: Vec<f64>,
    response: Vec<f64>,
    last_multipliers: Vec<f64>,
}

impl SingularityDetector {
    fn new(coordinates: usize, unknowns: usize) -> Self {
        // Any force will do that shares no symmetry with the mechanism.
        let component = |k: usize| {
            if k < coordinates {
                ((k as f64).powi(2) + 1.0).sin()
            } else {
                0.0
            }
        };
        let force: Vec<f64> = (0..unknowns).map(component).collect();
        Self {
            response: force.clone(),
            last_multipliers: vec![0.0; unknowns - coordinates],
            force,
        }
    }

    /// Whether the solved `response` shows that a singular pose was crossed.
    fn has_crossed(&mut self) -> bool {
        let multipliers = &self.response[self.force.len() - self.last_multipliers.len()..];
        let reversed = multipliers
            .iter()
            .zip(&self.last_multipliers)
            .map(|(a, b)| a * b)
            .sum::<f64>()
            < 0.0;
        let crossed = reversed
            && max_abs(multipliers).max(max_abs(&self.last_multipliers)) > SINGULAR_FORCE_RATIO;
        self.last_multipliers.copy_from_slice(multipliers);
        crossed
    }
}

/// `[[M, Jᵀ], [J, 0]]`, and where the system's own numbers go in it.
pub(in crate::multibody) struct AugmentedSystem {
    matrix: SymmetricMatrix,
    /// Each value of the system's matrix, and its place here.
    masses: Vec<[usize; 2]>,
    /// The place of each entry of J.
    jacobian: Vec<usize>,
    /// The row of each multiplier, and the place of its diagonal.
    multipliers: Vec<[usize; 2]>,
    unknowns: Vec<f64>,
    /// By constraint row, the force that cancels the stiffening of the masses.
    stiffening_force: Vec<f64>,
    detector: SingularityDetector,
}

impl AugmentedSystem {
    pub fn new(system: &System) -> Self {
        let (own, mut entries) = (&system.matrix, Vec::new());
        system
            .equations
            .visit_jacobian(&mut |row, coordinate, _| entries.push([row, coordinate]));
        let mut rows: Vec<usize> = entries.iter().map(|entry| entry[0]).collect();
        rows.sort_unstable();
        rows.dedup();
        let multiplier = |row: usize| rows.partition_point(|&other| other < row);
        let mut pattern = own.pattern().clone();
        let first_block = pattern.blocks();
        rows.iter().for_each(|_| _ = pattern.add_multipliers(1));
        for &[row, coordinate] in &entries {
            pattern.connect(
                first_block + multiplier(row),
                own.pattern().block_of(coordinate),
            );
        }
        let matrix = SymmetricMatrix::new(&pattern);
        let place =
            |matrix: &SymmetricMatrix, row, column| matrix.index(row, column).expect("connected");
        let both = own
            .lower_entries()
            .flat_map(|(row, column, _)| [(row, column), (column, row)]);
        let mut masses: Vec<_> = both
            .map(|(r, c)| [place(own, r, c), place(&matrix, r, c)])
            .collect();
        masses.sort_unstable();
        masses.dedup();
        let unknown = |row| own.dimension() + multiplier(row);
        Self {
            masses,
            jacobian: entries
                .iter()
                .map(|&[row, column]| place(&matrix, unknown(row), column))
                .collect(),
            multipliers: rows
                .iter()
                .map(|&row| [row, place(&matrix, unknown(row), unknown(row))])
                .collect(),
            unknowns: vec![0.0; matrix.dimension()],
            stiffening_force: vec![0.0; system.multipliers.len()],
            detector: SingularityDetector::new(own.dimension(), matrix.dimension()),
            matrix,
        }
    }

    pub fn matrix(&self) -> &SymmetricMatrix {
        &self.matrix
    }

    /// Solves for the system's accelerations, `elapsed` into a step of `h`.
    fn accelerate(
        &mut self,
        system: &mut System,
        solver: &mut dyn Solver,
        elapsed: f64,
        h: f64,
    ) -> Result<(), SimulationError> {
        let rate = BAUMGARTE_RATE[0].min(BAUMGARTE_RATE[1] / h);
        let stiffening = STIFFENING * system.penalty_weight;
        let equations = &mut system.equations;
        equations.coordinates.locate(&system.velocity);
        equations.constrain(&system.velocity, elapsed);
        equations.evaluate_law_forces(elapsed)?;
        equations.apply_forces(elapsed);
        equations.assemble(stiffening, system.matrix.values_mut());
        equations.add_payloads(system.matrix.values_mut());

        let values = self.matrix.values_mut();
        values.fill(0.0);
        self.masses
            .iter()
            .for_each(|&[from, to]| values[to] = system.matrix.values()[from]);
        self.multipliers
            .iter()
            .for_each(|&[_, place]| values[place] = -REGULARISATION / system.penalty_weight);
        let mut places = self.jacobian.iter();
        equations.visit_jacobian(&mut |_, _, value| {
            places
                .next()
                .into_iter()
                .for_each(|&place| values[place] += value)
        });
        solver.factor(&self.matrix)?;

        let (forces, targets) = self.unknowns.split_at_mut(system.velocity.len());
        equations.error_rate(&system.velocity, elapsed, &mut system.workspace.error_rate);
        let error_rate = &system.workspace.error_rate;
        for (&[row, _], target) in self.multipliers.iter().zip(targets) {
            *target =
                -equations.bias[row] - rate * (2.0 * error_rate[row] + rate * equations.error[row]);
            self.stiffening_force[row] = stiffening * *target;
        }
        system.acceleration.fill(0.0);
        equations.force_residual(&system.acceleration, forces);
        equations.add_transposed(&self.stiffening_force, forces);
        self.detector.response.copy_from_slice(&self.detector.force);
        solver.solve_pair(&mut self.unknowns, &mut self.detector.response)?;
        if self.detector.has_crossed() {
            return Err(system.locked_or(SimulationError::SingularPose));
        }
        let (accelerations, multipliers) = self.unknowns.split_at(system.velocity.len());
        system.acceleration.copy_from_slice(accelerations);
        for (&[row, _], &multiplier) in self.multipliers.iter().zip(multipliers) {
            system.multipliers[row] = multiplier;
        }
        Ok(())
    }
}

/// Steps a system in natural coordinates, whose positions' rates are their velocities.
pub(in crate::multibody) struct Index1Integrator {
    augmented: AugmentedSystem,
    solver: Box<dyn Solver>,
    rule: Rk4,
    /// The positions, and then the velocities.
    state: Vec<f64>,
    fastest: FastestMode,
    /// The detector's multipliers before a trial.
    saved_multipliers: Vec<f64>,
}

impl Index1Integrator {
    pub fn new(augmented: AugmentedSystem, solver: Box<dyn Solver>, system: &System) -> Self {
        let dimension = 2 * system.velocity.len();
        Self {
            fastest: FastestMode::new(augmented.detector.force.clone()),
            saved_multipliers: augmented.detector.last_multipliers.clone(),
            augmented,
            solver,
            rule: Rk4::new(dimension),
            state: vec![0.0; dimension],
        }
    }

    pub fn solver(&self) -> &dyn Solver {
        &*self.solver
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.augmented.detector.last_multipliers);
        self.fastest.visit_state(state);
    }

    /// Forgets the poses before a jump.
    pub fn restart(&mut self) {
        self.augmented.detector.last_multipliers.fill(0.0);
    }

    /// Starts a run, whose accelerations have just been solved for, unless `step` is unstable.
    pub fn start(&mut self, system: &mut System, step: f64) -> Result<(), SimulationError> {
        self.restart();
        self.fastest.restart();
        // Any iteration that reports instability is right, but the last gives the best step to
        // advise.
        let unknowns = system.velocity.len();
        let mut result = Ok(());
        for _ in 0..STARTING_ITERATIONS {
            result = self
                .fastest
                .check(&mut system.equations, &mut *system.solver, unknowns, step);
        }
        result
    }

    /// Undoes a trial.
    pub(super) fn undo(&mut self) {
        self.augmented
            .detector
            .last_multipliers
            .copy_from_slice(&self.saved_multipliers);
    }

    /// Moves the state on by `step`, out of a whole step of `h`. Unless it `needs_first_stage`, the first
    /// stage is the last step's result.
    pub(super) fn try_step(
        &mut self,
        system: &mut System,
        step: f64,
        h: f64,
        needs_first_stage: bool,
    ) -> Result<(), SimulationError> {
        let Self {
            augmented,
            solver,
            rule,
            state,
            saved_multipliers,
            ..
        } = self;
        saved_multipliers.copy_from_slice(&augmented.detector.last_multipliers);
        let half = system.velocity.len();
        let set_state = |system: &mut System, state: &[f64]| {
            system
                .equations
                .coordinates
                .positions()
                .copy_from_slice(&state[..half]);
            system.velocity.copy_from_slice(&state[half..]);
            system.invalidate_state();
        };
        state[..half].copy_from_slice(system.equations.coordinates.positions());
        state[half..].copy_from_slice(&system.velocity);
        rule.step(state, step, |elapsed, state, rate| {
            if elapsed > 0.0 || needs_first_stage {
                set_state(system, state);
                augmented.accelerate(system, &mut **solver, elapsed, h)?;
            }
            system.record_law_stage(elapsed / step);
            rate[..half].copy_from_slice(&system.velocity);
            rate[half..].copy_from_slice(&system.acceleration);
            Ok::<(), SimulationError>(())
        })?;
        set_state(system, state);
        Ok(())
    }

    /// Solves for the accelerations after an accepted sub-step, and checks stability and drift.
    pub(super) fn finish_step(
        &mut self,
        system: &mut System,
        step: f64,
        h: f64,
    ) -> Result<(), SimulationError> {
        self.augmented
            .accelerate(system, &mut *self.solver, 0.0, h)?;
        let unknowns = self.augmented.unknowns.len();
        self.fastest
            .check(&mut system.equations, &mut *self.solver, unknowns, step)?;
        if max_abs(&system.equations.error) > MAX_DRIFT * system.equations.size {
            return Err(system.locked_or(SimulationError::ConstraintDrift));
        }
        Ok(())
    }
}
