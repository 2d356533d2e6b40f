//! One browser's session: its queue of messages, and the signals that it watches.

use std::sync::Mutex;

use serde_json::Value;
use tungstenite::Message;

use super::lock;

/// A browser that is this far behind is dropped.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// Samples begin with the id of their list and their epoch.
const SAMPLES_HEADER_BYTES: usize = 16;

#[derive(Default)]
struct Outbox {
    /// Each with its kind, if a newer one of that kind replaces it.
    messages: Vec<(Option<&'static str>, Message)>,
    bytes: usize,
    has_overflowed: bool,
}

impl Outbox {
    fn push(&mut self, kind: Option<&'static str>, message: Message) {
        self.has_overflowed |= self.bytes > MAX_QUEUED_BYTES;
        if !self.has_overflowed {
            self.bytes += message.len();
            self.messages.push((kind, message));
        }
    }
}

/// The signals that a browser plots.
#[derive(Clone, Default)]
pub(super) struct WatchList {
    /// What its samples are marked with, so that it can tell them from those of the last list.
    pub(super) id: u32,
    pub(super) signals: Vec<String>,
}

/// What the broadcaster knows of a browser.
#[derive(Default)]
pub(super) struct SessionState {
    /// The list that it has asked for, and has not had the history of.
    pub(super) requested: Option<WatchList>,
    pub(super) watch: WatchList,
    pub(super) has_description: bool,
}

#[derive(Default)]
pub(super) struct BrowserSession {
    outbox: Mutex<Outbox>,
    pub(super) state: Mutex<SessionState>,
}

pub(super) fn text(message: &Value) -> Message {
    Message::text(message.to_string())
}

impl BrowserSession {
    /// Queues a message, and never waits.
    pub(super) fn send(&self, message: Message) {
        lock(&self.outbox).push(None, message);
    }

    /// The same, in place of any older one of its kind, so a slow browser skips what is outdated.
    pub(super) fn send_newest(&self, kind: &'static str, message: Message) {
        let outbox = &mut *lock(&self.outbox);
        for (_, old) in outbox.messages.extract_if(.., |it| it.0 == Some(kind)) {
            outbox.bytes -= old.len();
        }
        outbox.push(Some(kind), message);
    }

    /// All that is queued. Samples that follow each other are joined, to be drawn once.
    pub(super) fn take_messages(&self) -> Vec<Message> {
        let queued = {
            let mut outbox = lock(&self.outbox);
            outbox.bytes = 0;
            std::mem::take(&mut outbox.messages)
        };
        let (mut messages, mut samples) = (Vec::new(), Vec::new());
        let finish = |samples: &mut Vec<u8>| {
            (!samples.is_empty()).then(|| Message::binary(std::mem::take(samples)))
        };
        for (_, message) in queued {
            match message {
                Message::Binary(more) if samples.starts_with(&more[..SAMPLES_HEADER_BYTES]) => {
                    samples.extend(&more[SAMPLES_HEADER_BYTES..]);
                }
                Message::Binary(more) => {
                    messages.extend(finish(&mut samples));
                    samples.extend(&more[..]);
                }
                text => {
                    messages.extend(finish(&mut samples));
                    messages.push(text);
                }
            }
        }
        messages.extend(finish(&mut samples));
        messages
    }

    pub(super) fn has_overflowed(&self) -> bool {
        lock(&self.outbox).has_overflowed
    }
}
