//! The limit on a sub-step, and what the choice of sub-steps remembers.

use crate::multibody::coordinates::ModelPart;
use hardloop_core::signal::StateVisitor;

/// A trial is accepted if it is at most this many times as long as its limit.
pub(super) const STEP_LIMIT_MARGIN: f64 = 1.5;

/// How a sub-step is integrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Trapezoidal,
    /// Only to damp out a contact's chatter.
    BackwardEuler,
    Rk4,
}

/// The longest sub-step, and the part that needs it so short.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepLimit {
    pub step: f64,
    pub part: Option<ModelPart>,
}

impl StepLimit {
    pub const NONE: Self = Self {
        step: f64::INFINITY,
        part: None,
    };

    pub fn lower(&mut self, step: f64, part: ModelPart) {
        if step < self.step {
            (self.step, self.part) = (step, Some(part));
        }
    }
}

pub(super) struct StepControl {
    /// The limit on the next sub-step.
    pub limit: StepLimit,
    /// The recent peak of the fastest body's rate.
    pub peak_rate: f64,
    /// The positions, the velocities, the accelerations and the multipliers before a trial.
    pub saved: [Vec<f64>; 4],
    /// The signals at the two ends of the step, if they differ.
    pub ramp: [Vec<f64>; 2],
    pub is_ramping: bool,
}

impl StepControl {
    pub fn new([positions, velocities, rows, signals]: [usize; 4]) -> Self {
        Self {
            limit: StepLimit::NONE,
            peak_rate: 0.0,

            saved: [positions, velocities, velocities, rows].map(|length| vec![0.0; length]),
            ramp: [signals; 2].map(|length| vec![0.0; length]),
            is_ramping: false,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.limit.step);
        state.number(&mut self.peak_rate);
    }
}

/// What is known of a friction element within a sub-step.
#[derive(Clone, Copy, Default)]
pub(super) struct FrictionState {
    /// The rate at the start of the sub-step.
    pub start_rate: f64,
    pub is_at_rest: bool,
}
