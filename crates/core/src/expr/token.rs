//! A parsed formula is a list of tokens in postfix order.

use super::Operation;

/// The most values that wait for an operation at one time.
pub(super) const STACK_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) enum Token {
    Constant(f64),
    Variable(usize),
    Apply(Operation),
    LookUp { table: u32, axes: u8 },
}

impl Token {
    pub fn operands(self) -> usize {
        match self {
            Self::Constant(_) | Self::Variable(_) => 0,
            Self::Apply(operation) => operation.operands(),
            Self::LookUp { axes, .. } => axes.into(),
        }
    }
}
