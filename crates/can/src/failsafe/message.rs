//! A sent message that has safe values.

use crate::{node::Sender, outgoing::Outgoing};

/// A message that has safe values.
pub(super) struct SafeMessage {
    pub sender: Sender,
    /// Its node's inputs, as far as its frames have shown them.
    pub inputs: Vec<f64>,
    /// The first mailbox of its node.
    pub first_mailbox: usize,
    /// Whether the rig's own node sends it, and no virtual ECU.
    pub is_own: bool,
}

impl SafeMessage {
    pub fn safe_frames(&self) -> impl Iterator<Item = Outgoing> {
        let frames = self.sender.safe_frames(&self.inputs);
        frames.map(|it| Outgoing::new(it.frame, it.mailbox + self.first_mailbox))
    }
}
