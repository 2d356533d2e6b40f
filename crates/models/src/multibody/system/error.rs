//! Why a simulation cannot go on.

use crate::{multibody::coordinates::ModelPart, ode::Failure};
use hardloop_numerics::linalg::SolveError;

/// Why the state is no longer valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::multibody) enum SimulationError {
    Solver(SolveError),
    NotConverged,
    /// The same, on this element's law.
    LawNotConverged(usize),
    /// A drive demands an impossible pose: this part has a constraint error of this many metres.
    Locked(Option<ModelPart>, f64),
    /// This link keeps moving in the search for equilibrium.
    NoEquilibrium(Option<usize>),
    /// The same under the inputs at t = 0, while a force reads this state, which is to settle.
    NoCommonEquilibrium(Option<usize>, usize),
    /// The z axis of this element's bushing has tilted too far for its angles.
    Overturned(usize),
    SingularPose,
    ConstraintDrift,
    /// An output turned by half a turn or more in one step, at this rate.
    AngleAliased(f64),
    /// This part needs more sub-steps than a step may take. A step of this length would work.
    StepTooLong(Option<ModelPart>, f64),
    /// RK4 is unstable on this element at any step longer than this.
    Unstable(usize, f64),
    /// The model's own states or expressions failed.
    Equations(Failure),
}

impl From<Failure> for SimulationError {
    fn from(failure: Failure) -> Self {
        Self::Equations(failure)
    }
}

impl From<SolveError> for SimulationError {
    fn from(error: SolveError) -> Self {
        Self::Solver(error)
    }
}
