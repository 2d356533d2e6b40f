//! A bus's safe frames, kept ready off the loop thread, for when the loop cannot send them.
//!
//! The CAN thread has a [`Standby`] for each interface, and the writer of a log has one for an
//! in-process bus. Each watches the frames that pass it, so it costs a step nothing.

mod file;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    bus::Member,
    frame::{Frame, Id},
    node::{Outgoing, Sender},
    protection::Sealers,
};
use file::SafeFile;
pub use file::send_left_frames;
use hardloop_core::{
    input::Result,
    sys::fatal::{self, ExitDelay},
};

/// Tells every [`Standby`] of a network that the loop has failed. It cannot be taken back.
#[derive(Clone, Debug, Default)]
pub struct Alarm(Arc<AtomicBool>);

impl Alarm {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }
}

/// A network's own alarm, which is raised if a panic drops the network.
#[derive(Debug, Default)]
pub(super) struct AlarmOnPanic(pub Alarm);

impl Drop for AlarmOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.raise();
        }
    }
}

/// A message that has safe values.
struct Entry {
    sender: Sender,
    /// Its node's inputs, as far as its frames have shown them.
    inputs: Vec<f64>,
    /// That of its node.
    first_mailbox: usize,
    /// Whether the rig's own node sends it, and no virtual ECU.
    is_own: bool,
}

impl Entry {
    fn safe_frames(&self) -> impl Iterator<Item = Outgoing> {
        let frames = self.sender.safe_frames(&self.inputs);
        frames.map(|it| Outgoing::new(it.frame, it.mailbox + self.first_mailbox))
    }
}

/// Only making one allocates, so it works whatever state a crash has left the heap in.
#[derive(Default)]
pub(super) struct Standby {
    /// Sorted by identifier.
    entries: Vec<Entry>,
    alarm: Alarm,
    hold: Option<ExitDelay>,
    has_taken_over: bool,
    file: Option<SafeFile>,
}

impl Standby {
    pub fn new(members: &[Member], alarm: &Alarm) -> Self {
        let mut entries = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let senders = member.node.senders.iter();
            let senders = senders.filter(|sender| sender.has_safe_frames());
            entries.extend(senders.map(|sender| Entry {
                sender: sender.clone(),
                inputs: member.node.held().to_vec(),
                first_mailbox: member.first_mailbox,
                is_own: index == 0,
            }));
        }
        entries.sort_by_key(|entry| entry.sender.template.id());
        Self {
            hold: (!entries.is_empty()).then(ExitDelay::new),
            entries,
            alarm: alarm.clone(),
            has_taken_over: false,
            file: None,
        }
    }

    /// Also keeps the frames in a file in `folder`, for [`send_left_frames`].
    pub fn keep_in(&mut self, folder: &Path, interface: &str, sealers: &Sealers) -> Result<()> {
        if !self.entries.is_empty() {
            self.file = Some(SafeFile::create(folder, interface, &self.entries, sealers)?);
        }
        Ok(())
    }

    fn find(&self, id: Id) -> Option<usize> {
        let of_entry = |entry: &Entry| entry.sender.template.id();
        self.entries.binary_search_by_key(&id, of_entry).ok()
    }

    /// Notes a frame that has left, and which `sealers` have counted.
    pub fn follow(&mut self, frame: &Frame, sealers: &Sealers) {
        if let Some(index) = self.find(frame.id()) {
            let Entry { sender, inputs, .. } = &mut self.entries[index];
            sender.recover_inputs(frame, inputs);
            self.store(index, sealers);
        }
    }

    /// The same for a frame that other sealers have sealed. It brings `sealers` level with those.
    pub fn follow_sealed(&mut self, frame: &Frame, sealers: &mut Sealers) {
        if let Some(entry) = self.find(frame.id()).map(|index| &self.entries[index]) {
            sealers.resume_after(entry.first_mailbox + entry.sender.mailboxes().start, frame);
            self.follow(frame, sealers);
        }
    }

    /// Notes a frame of another node. Ours of that identifier gives way, as it does in the loop.
    pub fn give_way_to(&mut self, frame: &Frame) {
        if let Some(index) = self
            .find(frame.id())
            .filter(|_| frame.format() != super::Format::Remote)
        {
            self.entries[index].sender.muted = true;
            // A muted message has no frame to seal.
            self.store(index, &Sealers::default());
        }
    }

    fn store(&mut self, index: usize, sealers: &Sealers) {
        if let Some(file) = &mut self.file {
            // The file has its room already, and one that failed would hold older safe frames.
            _ = file.store(index, &self.entries[index], sealers);
        }
    }

    /// Whether this is the moment to send [`Standby::safe_frames`]. That is true once, if there are any.
    pub fn takes_over(&mut self) -> bool {
        let is_ready = !self.has_taken_over && !self.entries.is_empty();
        let is_due = is_ready && (self.alarm.0.load(Relaxed) || fatal::is_terminating());
        self.has_taken_over |= is_due;
        is_due
    }

    /// Whether the loop's frames must be kept back, because they would follow the safe ones.
    pub fn has_taken_over(&self) -> bool {
        self.has_taken_over
    }

    /// Each frame, and whether it is of the rig's own node.
    pub fn safe_frames(&self) -> impl Iterator<Item = (Outgoing, bool)> {
        let entries = self.entries.iter();
        entries.flat_map(|entry| entry.safe_frames().map(|frame| (frame, entry.is_own)))
    }

    /// Notes that nothing waits to leave. After a takeover, a dying process may then end.
    pub fn note_all_sent(&mut self) {
        if self.has_taken_over {
            self.hold = None;
        }
    }
}
