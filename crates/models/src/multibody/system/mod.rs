//! A mechanism's state in some coordinates, and the augmented Lagrangian solves that keep its
//! positions, velocities and accelerations on the constraints.

mod balance;
mod contacts;
mod equilibrium;
mod explicit;
mod implicit;
mod pinning;
mod stability;
mod sticking;
mod substeps;

pub(super) use balance::Balance;
pub(super) use explicit::{Augmented, Explicit};
pub(super) use pinning::{Pin, Pinning, Precision};

pub(super) use substeps::{Effort, MAX_SUBSTEPS};

use self::{contacts::Tracked, sticking::Slip, substeps::Substeps};
use super::{
    coordinates::{Coupling, Part},
    description::GROUND,
    equations::Equations,
    rigid::{BodyState, Motion, Wrench},
    skeleton::ROUND_OFF,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{
    geometry::Vec3,
    linalg::{SolveError, Solver, SymmetricMatrix},
};

/// The most Newton iterations in any one solve.
pub(super) const MAX_ITERATIONS: u32 = 12;
/// A joint that stays open by this share of a link's size cannot be closed.
const BROKEN: f64 = 1e-5;

/// Why the state is no longer valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    Solver(SolveError),
    NotConverged,
    /// This part is pulled open by this many metres.
    Locked(Option<Part>, f64),
    NoEquilibrium,
    SingularPose,
    Drifted,
    /// An output turned by half a turn or more in one step, at this rate.
    LostCount(f64),
    /// This part needs more sub-steps than a step may take. So short a step would do.
    StepTooLong(Option<Part>, f64),
    /// RK4 is unstable on this element at any step longer than this.
    Unstable(usize, f64),
}

impl From<SolveError> for Trouble {
    fn from(error: SolveError) -> Self {
        Self::Solver(error)
    }
}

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
    weight: f64,
    matrix: SymmetricMatrix,
    solver: Box<dyn Solver>,
    evaluated: Evaluated,
    contacts: Vec<Tracked>,
    /// Whether each of them holds the present state as its start.
    are_contacts_read: bool,
    /// One for each of the equations' frictions.
    slips: Vec<Slip>,
    substeps: Substeps,
    /// Scratch space: two vectors of coordinates and one of constraint rows.
    change: Vec<f64>,
    second: Vec<f64>,
    rows: Vec<f64>,
}

/// The largest magnitude.
fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| {
        if value.abs() > most {
            value.abs()
        } else {
            most
        }
    })
}

fn add(sum: &mut [f64], terms: &[f64]) {
    sum.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += term);
}

/// The acceleration that a unit force gives along the first row of `coupling`, by these factors.
fn mobility(
    coupling: &Coupling,
    solver: &mut dyn Solver,
    room: &mut [f64],
) -> Result<f64, Trouble> {
    room.fill(0.0);
    coupling.add_transposed(Vec3::X, room);
    solver.solve(room)?;
    Ok(coupling.multiply(room).0[0].max(0.0))
}

impl System {
    pub fn new(
        mut equations: Equations,
        matrix: SymmetricMatrix,
        solver: Box<dyn Solver>,
        weight: f64,
    ) -> Self {
        let (zeros, rows) = (
            vec![0.0; matrix.dimension()],
            vec![0.0; equations.error.len()],
        );
        let positions = equations.coordinates.positions().len();
        Self {
            contacts: Vec::new(),
            are_contacts_read: false,
            slips: vec![Slip::default(); equations.frictions.len()],
            substeps: Substeps::new([positions, zeros.len(), rows.len(), equations.signals.len()]),
            equations,
            velocity: zeros.clone(),
            acceleration: zeros.clone(),
            multipliers: rows.clone(),
            weight,
            matrix,
            solver,
            evaluated: Evaluated::Nothing,
            change: zeros.clone(),
            second: zeros,
            rows,
        }
    }

    pub fn matrix(&self) -> &SymmetricMatrix {
        &self.matrix
    }

    pub fn solver(&self) -> &dyn Solver {
        &*self.solver
    }

    /// Takes the state in which the links are these.
    pub fn place(&mut self, links: &[BodyState]) {
        self.equations.coordinates.place(links, &mut self.velocity);
        self.moved();
    }

    /// Notes that the positions, the velocities or the drives have changed.
    pub fn moved(&mut self) {
        self.evaluated = Evaluated::Nothing;
        self.are_contacts_read = false;
    }

    /// Notes that the signals have changed.
    pub fn signalled(&mut self) {
        self.are_contacts_read = false;
    }

    /// The round-off in a position, at the state that was last located.
    fn round_off(&mut self) -> f64 {
        let coordinates = &mut self.equations.coordinates;
        let own = largest(coordinates.positions());
        // Natural coordinates are positions themselves, and do not locate every link.
        let links = if coordinates.internal().is_some() {
            &[]
        } else {
            coordinates.links()
        };
        ROUND_OFF
            * links
                .iter()
                .fold(own.max(self.equations.size), |most, link| {
                    most.max(largest(&link.centre.0))
                })
    }

    /// Notes that only the drives' accelerations have changed.
    pub fn replanned(&mut self) {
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

    /// What inclines add to the acceleration of gravity.
    pub fn tilt(&mut self) -> Vec3 {
        if self.equations.has_inclines() {
            self.locate();
        }
        self.equations.tilt()
    }

    /// The largest error of any constraint, in metres.
    pub fn constraint_error(&mut self) -> f64 {
        self.constrain();
        largest(&self.equations.error)
    }

    /// Factors `M + w JᵀJ` at the present state.
    fn factor(&mut self) -> Result<(), Trouble> {
        self.constrain();
        self.equations
            .assemble(self.weight, self.matrix.values_mut());
        Ok(self.solver.factor(&self.matrix)?)
    }

    /// The same with the payloads, and as if no friction stuck.
    fn factor_without_friction(&mut self) -> Result<(), Trouble> {
        let values = self.matrix.values_mut();
        self.equations
            .assemble_without_friction(self.weight, values);
        self.equations.add_payloads(values);
        Ok(self.solver.factor(&self.matrix)?)
    }

    /// In relative coordinates, the mean angular acceleration across its axle that a unit torque
    /// gives each of these links.
    pub fn tilting_mobilities(&mut self, axles: &[(usize, Vec3)]) -> Result<Vec<f64>, Trouble> {
        self.factor()?;
        let mut of_axle = |&(link, axle): &(usize, Vec3)| {
            let (coordinates, links) = (&self.equations.coordinates, [GROUND, link]);
            let mut coupling = Coupling::new(links, &coordinates.blocks(links), &self.matrix);
            let mut sum = 0.0;
            for normal in (coordinates.links()[link].rotation * axle).normals() {
                coordinates.fill(
                    &[[Wrench::default(), Wrench::couple(normal)]],
                    &mut coupling,
                );
                sum += mobility(&coupling, &mut *self.solver, &mut self.change)?;
            }
            Ok(sum / 2.0)
        };
        axles.iter().map(&mut of_axle).collect()
    }

    /// Sets `change` to the least change, by kinetic energy, that cancels the errors in `rows`.
    fn cancel_rows(&mut self) -> Result<(), Trouble> {
        self.rows.iter_mut().for_each(|row| *row *= -self.weight);
        self.change.fill(0.0);
        self.equations.add_transposed(&self.rows, &mut self.change);
        Ok(self.solver.solve(&mut self.change)?)
    }

    /// Sets `rows` to the second derivative of Φ.
    fn error_acceleration(&mut self) {
        self.equations.multiply(&self.acceleration, &mut self.rows);
        add(&mut self.rows, &self.equations.bias);
    }

    /// Solves for the accelerations at the present state and signals. Each round leaves about the
    /// mass over `w` of the error before it.
    pub fn accelerate(&mut self, rounds: u32) -> Result<(), Trouble> {
        self.constrain();
        self.equations.apply_forces(0.0);
        self.equations
            .assemble(self.weight, self.matrix.values_mut());
        self.equations.add_payloads(self.matrix.values_mut());
        self.solver.factor(&self.matrix)?;
        self.equations
            .unbalanced(&self.acceleration, &mut self.change);
        self.error_acceleration();
        for (row, multiplier) in self.rows.iter_mut().zip(&self.multipliers) {
            *row = -(multiplier + self.weight * *row);
        }
        self.equations.add_transposed(&self.rows, &mut self.change);
        self.solver.solve(&mut self.change)?;
        for round in 1..=rounds {
            add(&mut self.acceleration, &self.change);
            self.error_acceleration();
            for (multiplier, row) in self.multipliers.iter_mut().zip(&self.rows) {
                *multiplier += self.weight * row;
            }
            if round == rounds || self.rows.is_empty() {
                break;
            }
            self.cancel_rows()?;
        }
        Ok(())
    }

    /// Moves the positions as little as it takes to close the joints.
    pub fn close(&mut self) -> Result<(), Trouble> {
        for _ in 0..MAX_ITERATIONS {
            if self.constraint_error() <= 1e-13 * self.equations.size {
                break;
            }
            self.factor()?;
            self.rows.copy_from_slice(&self.equations.error);
            self.cancel_rows()?;
            self.equations.coordinates.displace(&self.change, 1.0);
            self.moved();
        }
        self.check_closed(BROKEN)
    }

    /// Fails if a joint is open by more than this share of a link's size.
    fn check_closed(&mut self, share: f64) -> Result<(), Trouble> {
        if self.constraint_error() > share * self.equations.size {
            return Err(self.locked_or(Trouble::NotConverged));
        }
        Ok(())
    }

    /// Only a drive can ask for a pose that does not exist. With none, the cause is `otherwise`.
    fn locked_or(&self, otherwise: Trouble) -> Trouble {
        if self.equations.drives.is_empty() {
            return otherwise;
        }
        let errors = &self.equations.error;
        let gap = largest(errors);
        let row = errors.iter().position(|error| error.abs() == gap);
        Trouble::Locked(row.and_then(|row| self.equations.owner(row)), gap)
    }

    /// Changes the velocities as little as it takes to suit the joints and the drives.
    pub fn project_velocity(&mut self) -> Result<(), Trouble> {
        self.factor()?;
        for _ in 0..3 {
            self.equations
                .error_rate(&self.velocity, 0.0, &mut self.rows);
            self.cancel_rows()?;
            add(&mut self.velocity, &self.change);
        }
        self.moved();
        Ok(())
    }

    /// Ends a step of `h` for everything that integrates itself.
    fn advance(&mut self, h: f64) {
        self.replanned();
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
        self.substeps.visit_state(state);
        self.contacts
            .iter_mut()
            .for_each(|contact| contact.visit_state(state));
        if state.is_restoring() {
            self.moved();
        }
    }
}
