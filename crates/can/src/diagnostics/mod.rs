//! A UDS client (ISO 14229): requests in words, responses and their failures by name, and the
//! tester that a rig keeps for each ECU. See `docs/diagnostics.md`.

mod client;
mod dtc;
mod expectation;
mod failure;
mod hex;
mod request;
mod result;
mod sequence;
mod settings;
mod tester;
mod timing;

pub use request::Request;
pub use result::RequestResult;
pub(super) use sequence::Sequence;
pub use sequence::SequenceOutcome;
pub use sequence::{ANSWERED, FAILED};
pub use settings::TesterSettings;
pub use tester::COMMANDS;
pub(super) use tester::Tester;
