//! A frame as a recording or a monitor sees it.

use serde::{Deserialize, Serialize};

use super::frame::Frame;

/// Who put a frame on a bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sender {
    Rig,
    Ecu,
    Outside,
    /// A program in lockstep has handed it over. It is seen again, as an ECU's, once it is through.
    Program,
}

/// A frame as it reaches the nodes, before any injected fault on its way in.
#[derive(Clone, Copy, Debug)]
pub struct FrameEvent {
    pub bus: usize,
    pub frame: Frame,
    pub sender: Sender,
    /// The time stamp that the nodes get.
    pub stamp_ns: u64,
    /// As in [`Arrival`](super::Arrival).
    pub arrived_ns: u64,
}
