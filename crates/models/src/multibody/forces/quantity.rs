//! Parameters of force elements.

/// A number that is fixed or that follows the inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// A fixed number.
    Constant(f64),
    /// The signal of this index.
    Signal(usize),
}

impl Quantity {
    /// The present value.
    #[inline(always)]
    pub fn get(self, signals: &[f64]) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Signal(index) => signals.get(index).copied().unwrap_or(f64::NAN),
        }
    }
}
