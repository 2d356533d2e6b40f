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

/// Something that reads signals and writes signals. It sees no clock, file, socket or thread.
///
/// `start`, `step` and `visit_state` must not allocate, lock or panic, and must be bounded.
pub trait Block: Send {
    /// Takes the initial state, and writes the outputs of t = 0.
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault>;

    /// Advances by the block's period, and writes every output.
    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault>;

    /// Shows `state` everything that later steps depend on, always in the same order.
    fn visit_state(&mut self, _state: &mut StateVisitor<'_>) {}

    /// Whether [`visit_state`](Self::visit_state) covers every moment, and not only t = 0.
    fn is_restorable(&self) -> bool {
        true
    }

    /// What it has that cannot be copied, such as an FMU's instance, for the block that follows it.
    fn estate(&mut self) -> Option<&mut dyn Any> {
        None
    }

    /// Takes over the [`estate`](Self::estate) of the block whose state it has just been given,
    /// when a parameter changes. For a trial beside the run, it must leave that as it is.
    fn inherit(&mut self, _estate: &mut dyn Any, _is_trial: bool) {}

    /// Whether it deals with inputs that are not finite. For other blocks they are a fault.
    fn takes_non_finite(&self) -> bool {
        false
    }

    /// Writes the pose that moves its part's sketch. It must not allocate, or change any later result.
    fn pose(&mut self, _pose: &mut [f64]) {}

    /// Figures for the report, such as the most iterations that a step took.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// For an observer, how far it could be believed.
    fn consistency(&self) -> Option<super::Consistency> {
        None
    }

    /// Words for a fault that the block has just returned, such as the part at fault.
    fn explain(&self, _fault: Fault) -> Option<String> {
        None
    }
}
