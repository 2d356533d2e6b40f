//! Fixed-step integration rules. None of them allocates in a step.

mod explicit;
mod implicit;
mod rk4;

pub use explicit::{Explicit, Rule};
pub use implicit::Implicit;
pub use rk4::Rk4;
