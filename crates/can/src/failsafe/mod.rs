//! Sends a bus's safe frames from another thread when the loop cannot.
//!
//! The CAN thread has a [`Failsafe`] for each interface, and the writer of a log has one for an
//! in-process bus. Each watches the frames that pass it, so it costs a step nothing.

mod file;
mod message;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::{
    frame::{Format, Frame, Id},
    node::Member,
    outgoing::Outgoing,
    protection::Protectors,
};
pub(crate) use file::EXTENSION;
use file::SafeFrameFile;
use hardloop_core::{
    input::Result,
    sys::fatal::{self, ExitDelay},
};
use message::SafeMessage;

/// Tells every `Failsafe` of a network that the loop has failed. It cannot be taken back.
#[derive(Clone, Debug, Default)]
pub struct FailsafeTrigger(Arc<AtomicBool>);

impl FailsafeTrigger {
    /// Has the safe frames sent, and every later frame blocked.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }
}

/// A network's own trigger, which fires if a panic drops the network.
#[derive(Debug, Default)]
pub(super) struct TriggerOnPanic(pub FailsafeTrigger);

impl Drop for TriggerOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.raise();
        }
    }
}

/// Only making one allocates, so it works whatever state a crash has left the heap in.
#[derive(Default)]
pub(super) struct Failsafe {
    /// Sorted by identifier.
    messages: Vec<SafeMessage>,
    trigger: FailsafeTrigger,
    exit_delay: Option<ExitDelay>,
    has_taken_over: bool,
    file: Option<SafeFrameFile>,
}

impl Failsafe {
    pub fn new(members: &[Member], trigger: &FailsafeTrigger) -> Self {
        let mut messages = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let senders = member.node.senders.iter();
            let senders = senders.filter(|sender| sender.has_safe_frames());
            messages.extend(senders.map(|sender| SafeMessage {
                sender: sender.clone(),
                inputs: member.node.input_values().to_vec(),
                first_mailbox: member.first_mailbox,
                is_own: index == 0,
            }));
        }
        messages.sort_by_key(|message| message.sender.template.id());
        Self {
            exit_delay: (!messages.is_empty()).then(ExitDelay::new),
            messages,
            trigger: trigger.clone(),
            has_taken_over: false,
            file: None,
        }
    }

    /// Also keeps the frames in a file in `folder`, for [`send_stored_safe_frames`].
    pub fn store_in(
        &mut self,
        folder: &Path,
        interface: &str,
        protectors: &Protectors,
    ) -> Result<()> {
        if !self.messages.is_empty() {
            self.file = Some(SafeFrameFile::create(
                folder,
                interface,
                &self.messages,
                protectors,
            )?);
        }
        Ok(())
    }

    fn find(&self, id: Id) -> Option<usize> {
        let id_of = |message: &SafeMessage| message.sender.template.id();
        self.messages.binary_search_by_key(&id, id_of).ok()
    }

    /// Notes a frame that has left, and which `sealers` have counted.
    pub fn track(&mut self, frame: &Frame, protectors: &Protectors) {
        if let Some(index) = self.find(frame.id()) {
            let SafeMessage { sender, inputs, .. } = &mut self.messages[index];
            sender.recover_inputs(frame, inputs);
            self.store(index, protectors);
        }
    }

    /// The same for a frame that was protected elsewhere. It also updates the counter in
    /// `protectors`.
    pub fn track_protected(&mut self, frame: &Frame, protectors: &mut Protectors) {
        if let Some(message) = self.find(frame.id()).map(|index| &self.messages[index]) {
            protectors.resume_after(
                message.first_mailbox + message.sender.mailboxes().start,
                frame,
            );
            self.track(frame, protectors);
        }
    }

    /// Takes another node's frame. Our message of that identifier stops, as it does in the loop.
    pub fn mute_on_conflict(&mut self, frame: &Frame) {
        if let Some(index) = self
            .find(frame.id())
            .filter(|_| frame.format() != Format::Remote)
        {
            self.messages[index].sender.muted = true;
            // A muted message has no frame to protect.
            self.store(index, &Protectors::default());
        }
    }

    fn store(&mut self, index: usize, protectors: &Protectors) {
        if let Some(file) = &mut self.file {
            // The file's space is already allocated, and a failed write leaves older safe frames
            // there.
            _ = file.store(index, &self.messages[index], protectors);
        }
    }

    /// Whether this is the moment to send [`Failsafe::safe_frames`]. That is true once, if there
    /// are any.
    pub fn takes_over(&mut self) -> bool {
        let is_ready = !self.has_taken_over && !self.messages.is_empty();
        let is_due = is_ready && (self.trigger.0.load(Relaxed) || fatal::is_terminating());
        self.has_taken_over |= is_due;
        is_due
    }

    /// Whether the loop's frames must be kept back, because they would follow the safe ones.
    pub fn has_taken_over(&self) -> bool {
        self.has_taken_over
    }

    /// Each frame, and whether it is of the rig's own node.
    pub fn safe_frames(&self) -> impl Iterator<Item = (Outgoing, bool)> {
        let messages = self.messages.iter();
        messages.flat_map(|message| message.safe_frames().map(|frame| (frame, message.is_own)))
    }

    /// Notes that nothing waits to leave. After a takeover, a dying process may then end.
    pub fn confirm_all_sent(&mut self) {
        if self.has_taken_over {
            self.exit_delay = None;
        }
    }
}
