//! A mechanism's state in some coordinates, and the augmented Lagrangian solves that keep its
//! positions, velocities and accelerations on the constraints.

mod compliance;
mod contact_history;
mod contacts;
mod energy;
mod equilibrium;
mod error;
mod explicit;
mod gmres;
mod implicit;
mod kinematics;
mod law_control;
mod law_error;
mod law_fallback;
mod law_iteration;
mod stability;
mod step_control;
mod stick_slip;
mod substeps;
mod vectors;
mod workspace;

pub(super) use energy::EnergyCorrection;
pub(super) use error::SimulationError;
pub(super) use explicit::{AugmentedSystem, Index1Integrator};
pub(super) use kinematics::{CoordinateTarget, KinematicSolver, Precision};

pub(super) use substeps::{MAX_SUBSTEPS, StepCost};

use self::{
    contact_history::ContactHistory,
    law_control::LawControl,
    step_control::{FrictionState, StepControl},
    vectors::{add, max_abs},
    workspace::{KinematicLevel, Workspace},
};
use super::{
    coordinates::JacobianBlock,
    description::GROUND,
    equations::Equations,
    rigid::{BodyState, Motion, Wrench},
    topology::ROUND_OFF,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{
    geometry::Vec3,
    linalg::{Solver, SymmetricMatrix},
};

/// The most Newton iterations in any one solve.
pub(super) const MAX_ITERATIONS: u32 = 12;
/// A constraint error of this many link sizes means that the joints cannot be closed.
const MAX_CONSTRAINT_ERROR: f64 = 1e-5;

/// How much of the equations has been evaluated at the present state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Evaluated {
    Nothing,
    Links,
    Constraints,
}

pub(super) struct System {
    pub equations: Equations,
    pub velocity: Vec<f64>,
    pub acceleration: Vec<f64>,
    multipliers: Vec<f64>,
    /// The `w` of `M + w JᵀJ`.
    penalty_weight: f64,
    matrix: SymmetricMatrix,
    solver: Box<dyn Solver>,
    evaluated: Evaluated,
    contacts: Vec<ContactHistory>,
    /// Whether any of them belongs to a compliant part.
    has_compliance: bool,
    /// Whether each contact's `start` is the present state.
    are_contacts_read: bool,
    /// One for each of the equations' friction elements.
    friction_states: Vec<FrictionState>,
    step_control: StepControl,
    law_control: LawControl,
    workspace: Workspace,
}

/// The inverse effective mass along the first row of `jacobian`, by the solver's present factors.
fn inverse_effective_mass(
    jacobian: &JacobianBlock,
    solver: &mut dyn Solver,
    response: &mut [f64],
) -> Result<f64, SimulationError> {
    response.fill(0.0);
    jacobian.add_transposed(Vec3::X, response);
    solver.solve(response)?;
    Ok(jacobian.multiply(response).0[0].max(0.0))
}

impl System {
    pub fn new(
        mut equations: Equations,
        matrix: SymmetricMatrix,
        solver: Box<dyn Solver>,
        penalty_weight: f64,
    ) -> Self {
        let (zeros, rows) = (
            vec![0.0; matrix.dimension()],
            vec![0.0; equations.error.len()],
        );
        let positions = equations.coordinates.positions().len();
        let terms = equations.laws.as_ref().map_or(0, |laws| laws.terms.len());
        Self {
            law_control: LawControl::new(terms, [positions, zeros.len()]),
            contacts: Vec::new(),
            has_compliance: false,
            are_contacts_read: false,
            friction_states: vec![FrictionState::default(); equations.frictions.len()],
            step_control: StepControl::new([
                positions,
                zeros.len(),
                rows.len(),
                equations.signals.len(),
            ]),
            equations,
            velocity: zeros.clone(),
            acceleration: zeros.clone(),
            multipliers: rows.clone(),
            penalty_weight,
            matrix,
            solver,
            evaluated: Evaluated::Nothing,
            workspace: Workspace::new(zeros.len(), rows.len()),
        }
    }

    pub fn matrix(&self) -> &SymmetricMatrix {
        &self.matrix
    }

    pub fn solver(&self) -> &dyn Solver {
        &*self.solver
    }

    /// Sets the state from the links' states.
    pub fn set_from_links(&mut self, links: &[BodyState]) {
        self.equations
            .coordinates
            .set_from_links(links, &mut self.velocity);
        self.invalidate_state();
    }

    /// To be called when the positions, the velocities or the drives have changed.
    pub fn invalidate_state(&mut self) {
        self.evaluated = Evaluated::Nothing;
        self.are_contacts_read = false;
    }

    /// To be called when the signals have changed.
    pub fn invalidate_contacts(&mut self) {
        self.are_contacts_read = false;
    }

    /// The round-off in a position, at the state that was last located.
    fn round_off(&mut self) -> f64 {
        let coordinates = &mut self.equations.coordinates;
        let own = max_abs(coordinates.positions());
        // Natural coordinates are positions themselves, and do not locate every link.
        let links = if coordinates.internal().is_some() {
            &[]
        } else {
            coordinates.links()
        };
        ROUND_OFF
            * links
                .iter()
                .fold(own.max(self.equations.size), |largest, link| {
                    largest.max(max_abs(&link.centre.0))
                })
    }

    /// To be called when only the drives' accelerations have changed.
    pub fn invalidate_constraints(&mut self) {
        self.evaluated = self.evaluated.min(Evaluated::Links);
    }

    /// Brings the links' states up to date.
    pub fn locate(&mut self) {
        if self.evaluated < Evaluated::Links {
            self.equations.coordinates.locate(&self.velocity);
            self.evaluated = Evaluated::Links;
        }
    }

    /// Brings the constraints up to date.
    fn constrain(&mut self) {
        self.locate();
        if self.evaluated < Evaluated::Constraints {
            self.equations.constrain(&self.velocity, 0.0);
            self.evaluated = Evaluated::Constraints;
        }
    }

    pub fn motion(&mut self, link: usize) -> Motion {
        if self.evaluated < Evaluated::Links {
            self.equations.coordinates.locate_link(link, &self.velocity);
        }
        self.equations
            .coordinates
            .motion(link, &self.velocity, &self.acceleration)
    }

    /// The change that inclines make to the acceleration of gravity.
    pub fn tilt(&mut self) -> Vec3 {
        if self.equations.has_inclines() {
            self.locate();
        }
        self.equations.tilt()
    }

    /// The largest error of any constraint, in metres.
    pub fn constraint_error(&mut self) -> f64 {
        self.constrain();
        max_abs(&self.equations.error)
    }

    /// Factors `M + w JᵀJ` at the present state.
    fn factor(&mut self) -> Result<(), SimulationError> {
        self.constrain();
        self.equations
            .assemble(self.penalty_weight, self.matrix.values_mut());
        Ok(self.solver.factor(&self.matrix)?)
    }

    /// The same with the payloads, and as if no friction stuck.
    fn factor_without_friction(&mut self) -> Result<(), SimulationError> {
        let values = self.matrix.values_mut();
        self.equations
            .assemble_without_friction(self.penalty_weight, values);
        self.equations.add_payloads(values);
        Ok(self.solver.factor(&self.matrix)?)
    }

    /// In relative coordinates, the mean angular acceleration across its axle that a unit torque
    /// gives each of these links.
    pub fn inverse_tilt_inertias(
        &mut self,
        axles: &[(usize, Vec3)],
    ) -> Result<Vec<f64>, SimulationError> {
        self.factor()?;
        let mut of_axle = |&(link, axle): &(usize, Vec3)| {
            let (coordinates, links) = (&self.equations.coordinates, [GROUND, link]);
            let mut jacobian = JacobianBlock::new(links, &coordinates.blocks(links), &self.matrix);
            let mut sum = 0.0;
            for normal in (coordinates.links()[link].rotation * axle).normals() {
                coordinates.fill(
                    &[[Wrench::default(), Wrench::couple(normal)]],
                    &mut jacobian,
                );
                sum += inverse_effective_mass(
                    &jacobian,
                    &mut *self.solver,
                    &mut self.workspace.unit_response,
                )?;
            }
            Ok(sum / 2.0)
        };
        axles.iter().map(&mut of_axle).collect()
    }

    /// Sets the workspace's correction at `level` to `-w Jᵀ` times its constraint error. Solving for
    /// that gives the change of least kinetic energy that cancels the error.
    #[inline(always)]
    fn set_penalty_force(&mut self, level: KinematicLevel) -> (&mut dyn Solver, &mut [f64]) {
        let (error, constraint_force, correction) =
            self.workspace.at_level(level, &self.equations.error);
        for (force, error) in constraint_force.iter_mut().zip(error) {
            *force = error * -self.penalty_weight;
        }
        correction.fill(0.0);
        self.equations.add_transposed(constraint_force, correction);
        (&mut *self.solver, correction)
    }

    /// Sets the workspace's correction at `level` to the change that cancels its constraint error.
    fn solve_correction(&mut self, level: KinematicLevel) -> Result<(), SimulationError> {
        let (solver, correction) = self.set_penalty_force(level);
        Ok(solver.solve(correction)?)
    }

    /// Evaluates the workspace's `error_acceleration`.
    fn update_error_acceleration(&mut self) {
        let error_acceleration = &mut self.workspace.error_acceleration;
        self.equations
            .multiply(&self.acceleration, error_acceleration);
        add(error_acceleration, &self.equations.bias);
    }

    /// Solves for the accelerations at the present state and signals. Each augmented Lagrangian
    /// iteration reduces the error by about the mass over `w`.
    pub fn accelerate(&mut self, iterations: u32) -> Result<(), SimulationError> {
        self.constrain();
        self.equations.evaluate_laws(0.0)?;
        self.equations.apply_forces(0.0);
        self.equations
            .assemble(self.penalty_weight, self.matrix.values_mut());
        self.equations.add_payloads(self.matrix.values_mut());
        self.solver.factor(&self.matrix)?;
        self.update_error_acceleration();
        let Workspace {
            acceleration_change,
            error_acceleration,
            constraint_force,
            ..
        } = &mut self.workspace;
        self.equations
            .force_residual(&self.acceleration, acceleration_change);
        let rows = self.multipliers.iter().zip(&*error_acceleration);
        for (force, (multiplier, error)) in constraint_force.iter_mut().zip(rows) {
            *force = -(multiplier + self.penalty_weight * error);
        }
        self.equations
            .add_transposed(constraint_force, acceleration_change);
        self.solver.solve(acceleration_change)?;
        for iteration in 1..=iterations {
            add(&mut self.acceleration, &self.workspace.acceleration_change);
            self.update_error_acceleration();
            let errors = &self.workspace.error_acceleration;
            for (multiplier, error) in self.multipliers.iter_mut().zip(errors) {
                *multiplier += self.penalty_weight * error;
            }
            if iteration == iterations || self.multipliers.is_empty() {
                break;
            }
            self.solve_correction(KinematicLevel::Acceleration)?;
        }
        Ok(())
    }

    /// Projects the positions onto the constraints.
    pub fn project_positions(&mut self) -> Result<(), SimulationError> {
        for _ in 0..MAX_ITERATIONS {
            if self.constraint_error() <= 1e-13 * self.equations.size {
                break;
            }
            self.factor()?;
            self.solve_correction(KinematicLevel::Position)?;
            self.equations
                .coordinates
                .displace(&self.workspace.displacement, 1.0);
            self.invalidate_state();
        }
        self.check_closed(MAX_CONSTRAINT_ERROR)
    }

    /// Fails if a joint is open by more than this fraction of a link's size.
    fn check_closed(&mut self, fraction: f64) -> Result<(), SimulationError> {
        if self.constraint_error() > fraction * self.equations.size {
            return Err(self.locked_or(SimulationError::NotConverged));
        }
        Ok(())
    }

    /// Only a drive can ask for a pose that does not exist. With none, the cause is `otherwise`.
    fn locked_or(&self, otherwise: SimulationError) -> SimulationError {
        if self.equations.drives.is_empty() {
            return otherwise;
        }
        let errors = &self.equations.error;
        let gap = max_abs(errors);
        let row = errors.iter().position(|error| error.abs() == gap);
        SimulationError::Locked(row.and_then(|row| self.equations.owner(row)), gap)
    }

    /// Projects the velocities onto the constraints and the drives.
    pub fn project_velocity(&mut self) -> Result<(), SimulationError> {
        self.factor()?;
        for _ in 0..3 {
            self.equations
                .error_rate(&self.velocity, 0.0, &mut self.workspace.error_rate);
            self.solve_correction(KinematicLevel::Velocity)?;
            add(&mut self.velocity, &self.workspace.velocity_change);
        }
        self.invalidate_state();
        Ok(())
    }

    /// Advances the drives and the elements' own states by `h`.
    fn advance(&mut self, h: f64) {
        self.invalidate_constraints();
        self.equations
            .drives
            .iter_mut()
            .for_each(|drive| drive.advance(h));
        self.advance_elements(h);
    }

    /// Moves the force elements' own states on by `elapsed`, to the present state.
    pub fn advance_elements(&mut self, elapsed: f64) {
        if self.equations.has_stateful_elements() {
            self.locate();
            self.equations
                .update_elements(elapsed, |force, at| force.advance(at));
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.equations.visit_state(state);
        for numbers in [
            &mut self.velocity,
            &mut self.acceleration,
            &mut self.multipliers,
        ] {
            state.numbers(numbers);
        }
        self.step_control.visit_state(state);
        self.contacts
            .iter_mut()
            .for_each(|contact| contact.visit_state(state));
        if state.is_restoring() {
            self.invalidate_state();
        }
    }
}
