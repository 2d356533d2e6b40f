//! Signals, time, and the blocks that compute one from another.

mod block;
mod consistency;
mod span;
mod state;
pub mod unit;

pub use block::{Block, Fault, Form, Port};
pub use consistency::{Consistency, InnovationSummary, RestartCause};
pub use span::{ParseSpanError, Span};
pub use state::{Snapshot, StateVisitor};
