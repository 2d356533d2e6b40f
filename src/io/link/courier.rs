//! A link's thread, which takes messages between its conversation and its carrier.

use std::{
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Relaxed},
    },
    thread,
    time::Duration,
};

use super::{
    LinkReport,
    carrier::{Carrier, Mailbox},
    conversation::{BEAT_NS, Conversation},
    section::Endpoints,
    shared::Shared,
};
use crate::io::Notices;
use hardloop_core::{input::Result, sys::clock};

const GLANCE: Duration = Duration::from_nanos(BEAT_NS / 4);

/// Where the other end is.
#[derive(Clone)]
pub(super) enum Route {
    Network(Endpoints),
    /// In this process: the peer's rig, and its mailbox.
    Inside(String, Mailbox),
}

/// What the link's thread works with.
pub(super) struct LinkThread {
    pub(super) name: String,
    pub(super) conversation: Conversation,
    pub(super) shared: Arc<Shared>,
    pub(super) mailbox: Mailbox,
    pub(super) notices: Notices,
}

impl LinkThread {
    pub(super) fn find_carrier(&self, route: Route) -> Result<Carrier> {
        match route {
            Route::Inside(_, theirs) => Ok(theirs.into_carrier()),
            #[cfg(feature = "zenoh")]
            Route::Network(endpoints) => {
                super::zenoh::open(&self.name, &endpoints, self.mailbox.clone())
            }
            #[cfg(not(feature = "zenoh"))]
            Route::Network(_) => Err(hardloop_core::input::Error::new(
                "this link goes over Zenoh, and hardloop was built without it",
            )
            .with_help(
                "build it with `cargo install --path . --features zenoh`; \
                 or name the peer's `rig` and no endpoint, to run both in this process",
            )),
        }
    }

    pub(super) fn serve(mut self, mut carrier: Carrier) -> LinkReport {
        let (conversation, shared) = (&mut self.conversation, &self.shared);
        let (mut refused, mut gap_edges) = (0, 0);
        loop {
            let has_ended = shared.has_ended.load(Acquire);
            // The mail comes first, so that none of it is from after `now`.
            let mail = self.mailbox.collect();
            let (has_mail, outlook) = (!mail.is_empty(), shared.outlook());
            conversation.advance(clock::now(), mail);
            if has_ended {
                conversation.end(shared.has_failed.load(Relaxed));
            }
            let has_moved = has_mail || outlook != shared.outlook();
            if let Some(waiter) = shared.waiter.get().filter(|_| has_moved) {
                waiter.unpark();
            }
            for message in conversation.outbox.drain(..) {
                refused += u64::from(!carrier(message));
            }
            let edges = shared.gap_edges.load(Relaxed);
            for edge in std::mem::replace(&mut gap_edges, edges)..edges {
                conversation.news.push(match edge % 2 {
                    0 => "it has timed out, so the safe values hold".to_owned(),
                    _ => "the gap is over".to_owned(),
                });
            }
            for news in conversation.news.drain(..) {
                self.notices.push(format!("link {}: {news}", self.name));
            }
            if conversation.is_over() {
                break;
            }
            thread::park_timeout(GLANCE);
        }
        let mut counts = conversation.counts;
        counts.dropped += refused + self.mailbox.dropped();
        LinkReport {
            peer: conversation.peer_state(),
            counts,
            error: conversation.verdict.take(),
            name: self.name,
        }
    }
}
