//! Where an input gets its value.

use hardloop_core::{expr::Expression, signal::unit::Conversion};

/// A formula whose names have become slots.
#[derive(Clone, Debug)]
pub(crate) enum InputSource {
    Constant(f64),
    Signal(usize),
    Converted(usize, Conversion),
    Expression(Expression, Vec<Operand>),
}

/// One variable of an expression.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand {
    Constant(f64),
    Signal(usize),
}

impl InputSource {
    #[inline]
    pub(crate) fn read(&self, values: &[f64]) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Signal(slot) => values[*slot],
            Self::Converted(slot, conversion) => conversion.apply(values[*slot]),
            Self::Expression(expression, operands) => {
                expression.evaluate_with(|index| match operands[index] {
                    Operand::Constant(value) => value,
                    Operand::Signal(slot) => values[slot],
                })
            }
        }
    }

    /// The signals that it reads.
    pub(crate) fn slots(&self) -> Vec<usize> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Signal(slot) | Self::Converted(slot, _) => vec![*slot],
            Self::Expression(_, operands) => (operands.iter())
                .filter_map(|operand| match operand {
                    Operand::Signal(slot) => Some(*slot),
                    Operand::Constant(_) => None,
                })
                .collect(),
        }
    }
}
