//! The position and velocity problems: reaching given values and rates of the independent
//! coordinates.

use super::{
    MAX_ITERATIONS, SimulationError, System,
    vectors::{add, max_abs},
    workspace::KinematicLevel,
};
use crate::multibody::{
    coordinates::JacobianBlock,
    measure::{MeasureValue, UnwrappedCoordinate},
};
use hardloop_numerics::{geometry::Vec3, linalg::Solver};

/// A factor on the penalty weight. With every coordinate constrained, the masses only fix idle
/// rotations, so they can count for less.
const PENALTY_FACTOR: f64 = 100.0;
/// An error of this many link sizes is not worth a solve.
const NEGLIGIBLE: f64 = 1e-12;
/// Factors are reused until the mechanism has moved this many link sizes.
const REFACTOR_DISTANCE: f64 = 1e-3;
/// The longest rotation at a time, in radians. A longer one could reach another branch of a
/// linkage.
const MAX_ROTATION: f64 = 0.3;

/// How closely the targets are reached.
#[derive(Clone, Copy)]
pub(in crate::multibody) enum Precision {
    /// Enough to take finite differences.
    Fine,
    /// Enough for a step, which closes the joints again.
    Coarse,
}

impl Precision {
    /// The error that a solve may leave in the positions, and in the velocities, in link sizes.
    fn tolerance(self) -> [f64; 2] {
        match self {
            Self::Fine => [1e-11; 2],
            Self::Coarse => [1e-6, 1e-5],
        }
    }
}

/// An independent coordinate and its target, which act as one more constraint.
pub(in crate::multibody) struct CoordinateTarget {
    pub coordinate: UnwrappedCoordinate,
    /// The value, or the rate, to reach.
    pub goal: f64,
    /// The metres in one unit of the coordinate.
    scale: f64,
    value: f64,
    jacobian: JacobianBlock,
}

impl CoordinateTarget {
    /// The pattern of the system's matrix must cover `links`.
    pub fn new(coordinate: UnwrappedCoordinate, links: [usize; 2], system: &System) -> Self {
        let jacobian = JacobianBlock::new(
            links,
            &system.equations.coordinates.blocks(links),
            &system.matrix,
        );
        let scale = coordinate.measure.scale(system.equations.size);
        Self {
            coordinate,
            goal: 0.0,
            scale,
            value: 0.0,
            jacobian,
        }
    }

    /// The error in value to cancel in one move.
    fn limited_error(&self) -> f64 {
        let error = self.value - self.goal;
        if self.coordinate.measure.is_angle() {
            error.clamp(-MAX_ROTATION, MAX_ROTATION)
        } else {
            error
        }
    }

    pub fn links(&self) -> [usize; 2] {
        self.jacobian.links
    }

    /// The coordinate's rate, after [`KinematicSolver::begin`].
    pub fn rate(&self, velocity: &[f64]) -> f64 {
        self.jacobian.multiply(velocity).0[0]
    }

    /// The coordinate at the located state.
    pub fn read(&self, system: &System) -> MeasureValue {
        let links = system.equations.coordinates.links();
        self.coordinate.read(self.links().map(|link| &links[link]))
    }
}

/// The targets, and the factors of the penalty matrix that includes them.
pub(in crate::multibody) struct KinematicSolver {
    pub targets: Vec<CoordinateTarget>,
    solver: Box<dyn Solver>,
    /// How far the mechanism has moved since the factorisation.
    distance_moved: f64,
}

impl KinematicSolver {
    pub fn new(targets: Vec<CoordinateTarget>, solver: Box<dyn Solver>) -> Self {
        Self {
            targets,
            solver,
            distance_moved: f64::INFINITY,
        }
    }

    /// Reads every coordinate at the system's state, and makes that its target.
    pub fn begin(&mut self, system: &mut System) {
        self.distance_moved = f64::INFINITY;
        self.evaluate(system);
        self.targets
            .iter_mut()
            .for_each(|target| target.goal = target.value);
    }

    fn evaluate(&mut self, system: &mut System) {
        system.constrain();
        for target in &mut self.targets {
            let measured = target.read(system);
            (target.value, target.coordinate.last) = (measured.value, measured.value);
            system
                .equations
                .coordinates
                .fill(&[measured.gradient], &mut target.jacobian);
        }
    }

    /// Sets the correction at `level` to what cancels the constraint error and each target's
    /// `error`. Returns false, and solves nothing, if they are all negligible.
    fn solve(
        &mut self,
        system: &mut System,
        level: KinematicLevel,
        error: impl Fn(&CoordinateTarget, &[f64]) -> f64,
    ) -> Result<bool, SimulationError> {
        let (size, weight) = (
            system.equations.size,
            PENALTY_FACTOR * system.penalty_weight,
        );
        let (constraint_error, constraint_force, correction) =
            system.workspace.at_level(level, &system.equations.error);
        let mut worst = max_abs(constraint_error);
        correction.fill(0.0);
        for target in &self.targets {
            let error = error(target, &system.velocity) * target.scale;
            worst = worst.max(error.abs());
            target
                .jacobian
                .add_transposed(Vec3::X * (-weight * target.scale * error), correction);
        }
        if worst <= NEGLIGIBLE * size {
            return Ok(false);
        }
        for (force, error) in constraint_force.iter_mut().zip(constraint_error) {
            *force = error * -weight;
        }
        system
            .equations
            .add_transposed(constraint_force, correction);
        if self.distance_moved > REFACTOR_DISTANCE * size {
            system
                .equations
                .assemble(weight, system.matrix.values_mut());
            for target in &self.targets {
                let weights = [weight * target.scale * target.scale, 0.0, 0.0];
                target
                    .jacobian
                    .add_normal(weights, system.matrix.values_mut());
            }
            self.solver.factor(&system.matrix)?;
            self.distance_moved = 0.0;
        }
        let (.., correction) = system.workspace.at_level(level, &system.equations.error);
        self.solver.solve(correction)?;
        Ok(true)
    }

    /// Whether to stop. A solve's relative error is about the distance moved since the
    /// factorisation.
    fn has_converged(&self, change: f64, size: f64, tolerance: f64) -> bool {
        change * (self.distance_moved / size).max(1e-7) <= tolerance * size
    }

    /// After [`Self::begin`], moves the positions until each coordinate has its target value.
    pub fn solve_positions(
        &mut self,
        system: &mut System,
        precision: Precision,
    ) -> Result<(), SimulationError> {
        let size = system.equations.size;
        for _ in 0..4 * MAX_ITERATIONS {
            if !self.solve(system, KinematicLevel::Position, |target, _| {
                target.limited_error()
            })? {
                return Ok(());
            }
            let displacement = &system.workspace.displacement;
            let travel = max_abs(displacement);
            system.equations.coordinates.displace(displacement, 1.0);
            system.invalidate_state();
            self.distance_moved += travel;
            self.evaluate(system);
            if self.has_converged(travel, size, precision.tolerance()[0]) {
                return system.check_closed(super::MAX_CONSTRAINT_ERROR);
            }
        }
        Err(SimulationError::NotConverged)
    }

    /// After [`Self::solve_positions`], changes the velocities until each coordinate has its target
    /// rate.
    pub fn solve_velocities(
        &mut self,
        system: &mut System,
        precision: Precision,
    ) -> Result<(), SimulationError> {
        for _ in 0..MAX_ITERATIONS {
            system
                .equations
                .error_rate(&system.velocity, 0.0, &mut system.workspace.error_rate);
            let error =
                |target: &CoordinateTarget, velocity: &[f64]| target.rate(velocity) - target.goal;
            if !self.solve(system, KinematicLevel::Velocity, error)? {
                break;
            }
            add(&mut system.velocity, &system.workspace.velocity_change);
            system.invalidate_state();
            if self.has_converged(
                max_abs(&system.workspace.velocity_change),
                system.equations.size,
                precision.tolerance()[1],
            ) {
                break;
            }
        }
        Ok(())
    }
}
