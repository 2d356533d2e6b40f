//! The index-1 step: the augmented system with Baumgarte's stabilisation, by the RK4 rule.

use super::{System, Trouble, largest, stability::FastestMode};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{
    integrate::Rk4,
    linalg::{Solver, SymmetricMatrix},
};

/// Baumgarte's rate in 1/s, and the most that it may be in one step. A rate that grew as the step
/// shrank would cost the rule its order.
const STABILISATION: [f64; 2] = [100.0, 0.25];
/// A joint that drifts open by this share of a link's size has been lost.
const DRIFTED: f64 = 1e-3;
/// The share of the constraints' weight that is added to the masses. Those of a flat body are
/// singular in natural coordinates, and this makes them definite without changing the solution.
const STIFFENING: f64 = 1e-6;
/// The multipliers' diagonal is this over the weight, which lets constraints be redundant.
const SOFTNESS: f64 = 1e-2;

/// Near a singular pose, the joints answer a force with at least this many times as much.
const LEVERAGE: f64 = 20.0;

/// The power iterations that find the fastest mode at the start.
const STARTING_ITERATIONS: u32 = 30;

/// Notices a singular pose, where the augmented system would pick a branch by round-off.
///
/// The multipliers that hold a fixed test force grow without bound towards such a pose, and come
/// back from the other side reversed. Redundant constraints do neither.
struct Lookout {
    /// The test force, and then zeros.
    force: Vec<f64>,
    response: Vec<f64>,
    last: Vec<f64>,
}

impl Lookout {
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
            last: vec![0.0; unknowns - coordinates],
            force,
        }
    }

    /// Judges the solved `response`.
    fn has_crossed(&mut self) -> bool {
        let multipliers = &self.response[self.force.len() - self.last.len()..];
        let reversed = multipliers
            .iter()
            .zip(&self.last)
            .map(|(a, b)| a * b)
            .sum::<f64>()
            < 0.0;
        let crossed = reversed && largest(multipliers).max(largest(&self.last)) > LEVERAGE;
        self.last.copy_from_slice(multipliers);
        crossed
    }
}

/// `[[M, Jᵀ], [J, 0]]`, and where the system's own numbers go in it.
pub(in crate::multibody) struct Augmented {
    matrix: SymmetricMatrix,
    /// Each value of the system's matrix, and its place here.
    masses: Vec<[usize; 2]>,
    /// The place of each entry of J.
    jacobian: Vec<usize>,
    /// The row of each multiplier, and the place of its diagonal.
    multipliers: Vec<[usize; 2]>,
    unknowns: Vec<f64>,
    lookout: Lookout,
}

impl Augmented {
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
            lookout: Lookout::new(own.dimension(), matrix.dimension()),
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
    ) -> Result<(), Trouble> {
        let rate = STABILISATION[0].min(STABILISATION[1] / h);
        let stiffening = STIFFENING * system.weight;
        let equations = &mut system.equations;
        equations.coordinates.locate(&system.velocity);
        equations.constrain(&system.velocity, elapsed);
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
            .for_each(|&[_, place]| values[place] = -SOFTNESS / system.weight);
        let mut places = self.jacobian.iter();
        equations.visit_jacobian(&mut |_, _, value| {
            places
                .next()
                .into_iter()
                .for_each(|&place| values[place] += value)
        });
        solver.factor(&self.matrix)?;

        let (forces, targets) = self.unknowns.split_at_mut(system.velocity.len());
        equations.error_rate(&system.velocity, elapsed, &mut system.rows);
        for (&[row, _], target) in self.multipliers.iter().zip(targets) {
            *target = -equations.bias[row]
                - rate * (2.0 * system.rows[row] + rate * equations.error[row]);
            system.rows[row] = stiffening * *target;
        }
        system.acceleration.fill(0.0);
        equations.unbalanced(&system.acceleration, forces);
        equations.add_transposed(&system.rows, forces);
        self.lookout.response.copy_from_slice(&self.lookout.force);
        solver.solve_pair(&mut self.unknowns, &mut self.lookout.response)?;
        if self.lookout.has_crossed() {
            return Err(system.locked_or(Trouble::SingularPose));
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
pub(in crate::multibody) struct Explicit {
    augmented: Augmented,
    solver: Box<dyn Solver>,
    rule: Rk4,
    /// The positions, and then the velocities.
    state: Vec<f64>,
    fastest: FastestMode,
    /// The lookout's memory before a trial.
    saved: Vec<f64>,
}

impl Explicit {
    pub fn new(augmented: Augmented, solver: Box<dyn Solver>, system: &System) -> Self {
        let dimension = 2 * system.velocity.len();
        Self {
            fastest: FastestMode::new(augmented.lookout.force.clone()),
            saved: augmented.lookout.last.clone(),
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
        state.numbers(&mut self.augmented.lookout.last);
        self.fastest.visit_state(state);
    }

    /// Forgets the poses before a jump.
    pub fn restart(&mut self) {
        self.augmented.lookout.last.fill(0.0);
    }

    /// Starts a run, whose accelerations have just been solved for, unless `step` is unstable.
    pub fn start(&mut self, system: &mut System, step: f64) -> Result<(), Trouble> {
        self.restart();
        self.fastest.restart();
        // Each verdict is true, but the last has the best step to advise.
        let unknowns = system.velocity.len();
        let mut verdict = Ok(());
        for _ in 0..STARTING_ITERATIONS {
            verdict =
                self.fastest
                    .check(&mut system.equations, &mut *system.solver, unknowns, step);
        }
        verdict
    }

    /// Forgets a trial.
    pub(super) fn undo(&mut self) {
        self.augmented.lookout.last.copy_from_slice(&self.saved);
    }

    /// Moves the state on by `step`, out of a whole step of `h`. Unless it `is_stale`, the first
    /// stage is the last step's result.
    pub(super) fn try_step(
        &mut self,
        system: &mut System,
        step: f64,
        h: f64,
        is_stale: bool,
    ) -> Result<(), Trouble> {
        let Self {
            augmented,
            solver,
            rule,
            state,
            saved,
            ..
        } = self;
        saved.copy_from_slice(&augmented.lookout.last);
        let half = system.velocity.len();
        let enter = |system: &mut System, state: &[f64]| {
            system
                .equations
                .coordinates
                .positions()
                .copy_from_slice(&state[..half]);
            system.velocity.copy_from_slice(&state[half..]);
            system.moved();
        };
        state[..half].copy_from_slice(system.equations.coordinates.positions());
        state[half..].copy_from_slice(&system.velocity);
        rule.step(state, step, |elapsed, state, rate| {
            if elapsed > 0.0 || is_stale {
                enter(system, state);
                augmented.accelerate(system, &mut **solver, elapsed, h)?;
            }
            rate[..half].copy_from_slice(&system.velocity);
            rate[half..].copy_from_slice(&system.acceleration);
            Ok::<(), Trouble>(())
        })?;
        enter(system, state);
        Ok(())
    }

    /// Solves for the accelerations after a sub-step that stands, and judges the method.
    pub(super) fn finish_step(
        &mut self,
        system: &mut System,
        step: f64,
        h: f64,
    ) -> Result<(), Trouble> {
        self.augmented
            .accelerate(system, &mut *self.solver, 0.0, h)?;
        let unknowns = self.augmented.unknowns.len();
        self.fastest
            .check(&mut system.equations, &mut *self.solver, unknowns, step)?;
        if largest(&system.equations.error) > DRIFTED * system.equations.size {
            return Err(system.locked_or(Trouble::Drifted));
        }
        Ok(())
    }
}
