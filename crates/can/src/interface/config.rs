//! What a bus needs of its interface.

use crate::{
    bitrate::Bitrate,
    frame::{Filter, Frame, Id},
    protection::Protectors,
};

/// What a bus's nodes ask of its interface.
pub(crate) struct InterfaceConfig {
    /// The identifiers to receive, or `None` for all.
    pub filters: Option<Vec<Filter>>,
    /// For each mailbox, a frame like those sent from it.
    pub mailboxes: Vec<Frame>,
    pub protectors: Protectors,
    pub requirements: ControllerRequirements,
}

/// The settings that a bus needs its interface to have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ControllerRequirements {
    pub sends: bool,
    /// A message that goes or comes as an FD frame.
    pub fd_message: Option<Id>,
    pub bitrate: Bitrate,
}
