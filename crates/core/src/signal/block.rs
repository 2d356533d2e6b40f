//! The block trait, and what can go wrong in a step.

use std::{any::Any, fmt};

use super::StateVisitor;

/// The name and unit of a value that a block reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// The name, within its block.
    pub name: String,
    /// The unit. An empty one is not known, and takes any number as it is.
    pub unit: String,
}

impl Port {
    /// A port of this name and unit.
    pub fn new(name: impl Into<String>, unit: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            unit: unit.into(),
        }
    }
}

/// Why a step failed. The runtime decides what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A value is NaN or infinite.
    NonFinite,
    /// An iteration reached its bound without converging.
    NotConverged,
    /// A matrix could not be factorised.
    Singular,
    /// The block panicked.
    Panicked,
    /// Any other cause, as a phrase such as "the mechanism locked".
    Other(&'static str),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NonFinite => "a value is not finite",
            Self::NotConverged => "the solver did not converge",
            Self::Singular => "a matrix is singular",
            Self::Panicked => "the block panicked",
            Self::Other(cause) => cause,
        })
    }
}

impl std::error::Error for Fault {}

/// What a block computes, as far as the check of a loop's stability needs to know.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Form {
    /// Anything.
    General,
    /// A function of its inputs, with no state.
    Static,
    /// Its one output is the integral of its first input, which is held.
    Integrator {
        /// The share of that input's last change that a step adds to it: 0 for Euler's method.
        extrapolation: f64,
    },
}

/// Something that reads signals and writes signals. It sees no clock, file, socket or thread.
///
/// `start`, `step` and `visit_state` must not allocate, lock or panic, and must be bounded.
pub trait Block: Send {
    /// Takes the initial state, and writes the outputs of t = 0.
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault>;

    /// Advances by the block's period, and writes every output.
    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault>;

    /// Passes to `state` everything that later steps depend on, always in the same order.
    fn visit_state(&mut self, _state: &mut StateVisitor<'_>) {}

    /// Whether [`visit_state`](Self::visit_state) covers every moment, and not only t = 0.
    fn is_restorable(&self) -> bool {
        true
    }

    /// What it owns that cannot be copied, such as an FMU's instance, for the block that replaces it.
    fn resources(&mut self) -> Option<&mut dyn Any> {
        None
    }

    /// Takes over the [`resources`](Self::resources) of the block that it replaces when a parameter
    /// changes. With `is_trial`, the old block keeps running, so they must stay unchanged.
    fn take_resources(&mut self, _resources: &mut dyn Any, _is_trial: bool) {}

    /// Whether it accepts inputs that are not finite. For other blocks they are a fault.
    fn accepts_non_finite(&self) -> bool {
        false
    }

    /// Whether [`start`](Self::start) reads the held inputs. If not, the block starts before their
    /// sources, so the rest of a loop starts from its outputs.
    fn starts_from_held_inputs(&self) -> bool {
        true
    }

    /// What it computes.
    fn form(&self) -> Form {
        Form::General
    }

    /// Writes the pose of its part's [`Scene`](crate::scene::Scene). It must not allocate,
    /// or change any later result.
    fn pose(&mut self, _pose: &mut [f64]) {}

    /// Figures for the report, such as the most iterations that a step took.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// For an observer, the consistency statistics of its filter.
    fn consistency(&self) -> Option<super::Consistency> {
        None
    }

    /// Details of a fault that the block has just returned, such as the joint that caused it.
    fn explain(&self, _fault: Fault) -> Option<String> {
        None
    }
}
