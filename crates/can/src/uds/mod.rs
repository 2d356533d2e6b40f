//! A UDS client (ISO 14229): requests in words, responses and their failures by name, and the
//! tester that a rig keeps for each ECU. See `docs/diagnostics.md`.

mod answer;
mod client;
mod dialogue;
mod dtc;
mod expectation;
mod failure;
mod hex;
mod request;
mod settings;
mod tester;
mod timing;

pub use answer::Answer;
pub(super) use dialogue::Dialogue;
pub use dialogue::DialogueOutcome;
pub use dialogue::{ANSWERED, FAILED};
pub use request::Request;
pub use settings::Settings;
pub use tester::COMMANDS;
pub(super) use tester::Tester;
