//! A frame as a recording or a monitor sees it.

use serde::{Deserialize, Serialize};

use crate::frame::Frame;

/// Who put a frame on a bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FrameSource {
    /// The rig's own node.
    Rig,
    /// A virtual ECU.
    Ecu,
    /// An outside interface, or a log that is played.
    Outside,
    /// A program in lockstep has submitted it. It appears again, as an ECU's, once it has crossed
    /// the wire.
    Program,
}

/// A frame as it reaches the nodes, before any injected fault on its way in.
#[derive(Clone, Copy, Debug)]
pub struct FrameEvent {
    /// The index of the bus.
    pub bus: usize,
    /// The frame.
    pub frame: Frame,
    /// Who sent it.
    pub sender: FrameSource,
    /// The time stamp that the nodes get.
    pub stamp_ns: u64,
    /// As in [`Arrival`](super::Arrival).
    pub arrived_ns: u64,
}
