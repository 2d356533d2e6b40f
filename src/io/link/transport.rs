//! What takes a link's messages to the other end.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, Thread},
};

use super::wire::MAX_MESSAGE_BYTES;

/// The inbox's capacity. Each message also counts `OVERHEAD_BYTES`.
const INBOX_BYTES: usize = 8 * MAX_MESSAGE_BYTES;
const OVERHEAD_BYTES: usize = 256;

/// Sends one message, and returns whether it was taken. It may still be lost.
pub(super) type Transport = Box<dyn FnMut(Vec<u8>) -> bool>;

/// The messages that have come for one end. The loop never touches it.
#[derive(Clone, Debug, Default)]
pub(super) struct Inbox(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    messages: Vec<Vec<u8>>,
    bytes: usize,
    dropped: u64,
    reader: Option<Thread>,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves a message and wakes the reader, or counts the message as dropped.
    pub(super) fn deliver(&self, message: Vec<u8>) {
        let mut contents = self.lock();
        let bytes = contents.bytes + message.len() + OVERHEAD_BYTES;
        if bytes > INBOX_BYTES {
            return contents.dropped += 1;
        }
        contents.bytes = bytes;
        contents.messages.push(message);
        let reader = contents.reader.clone();
        drop(contents);
        reader.inspect(|reader| reader.unpark());
    }

    /// Empties it. The calling thread is woken by later messages.
    pub(super) fn collect(&self) -> Vec<Vec<u8>> {
        let mut contents = self.lock();
        contents.reader.get_or_insert_with(thread::current);
        contents.bytes = 0;
        std::mem::take(&mut contents.messages)
    }

    pub(super) fn dropped(&self) -> u64 {
        self.lock().dropped
    }

    /// A transport to this inbox, for a peer in this process.
    pub(super) fn into_transport(self) -> Transport {
        Box::new(move |message| {
            self.deliver(message);
            true
        })
    }
}
