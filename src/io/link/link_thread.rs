//! A link's thread, which moves messages between its protocol and its transport.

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
    protocol::{HEARTBEAT_NS, LinkProtocol},
    section::Endpoints,
    shared::LinkShared,
    transport::{Inbox, Transport},
};
use crate::io::Notices;
use hardloop_core::{input::Result, sys::clock};

const POLL_INTERVAL: Duration = Duration::from_nanos(HEARTBEAT_NS / 4);

/// Where the other end is.
#[derive(Clone)]
pub(super) enum Route {
    Network(Endpoints),
    /// In this process: the peer's rig, and its inbox.
    InProcess(String, Inbox),
}

/// What the link's thread works with.
pub(super) struct LinkThread {
    pub(super) name: String,
    pub(super) protocol: LinkProtocol,
    pub(super) shared: Arc<LinkShared>,
    pub(super) inbox: Inbox,
    pub(super) notices: Notices,
}

impl LinkThread {
    pub(super) fn open_transport(&self, route: Route) -> Result<Transport> {
        match route {
            Route::InProcess(_, theirs) => Ok(theirs.into_transport()),
            #[cfg(feature = "zenoh")]
            Route::Network(endpoints) => {
                super::zenoh::open(&self.name, &endpoints, self.inbox.clone())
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

    pub(super) fn serve(mut self, mut transport: Transport) -> LinkReport {
        let (protocol, shared) = (&mut self.protocol, &self.shared);
        let (mut refused, mut gap_edges) = (0, 0);
        loop {
            let has_ended = shared.has_ended.load(Acquire);
            // The messages are taken first, so that none is from after `now`.
            let messages = self.inbox.collect();
            let (has_messages, progress) = (!messages.is_empty(), shared.progress());
            protocol.advance(clock::now(), messages);
            if has_ended {
                protocol.end(shared.has_failed.load(Relaxed));
            }
            let has_moved = has_messages || progress != shared.progress();
            if let Some(loop_thread) = shared.loop_thread.get().filter(|_| has_moved) {
                loop_thread.unpark();
            }
            for message in protocol.outbox.drain(..) {
                refused += u64::from(!transport(message));
            }
            let edges = shared.gap_edges.load(Relaxed);
            for edge in std::mem::replace(&mut gap_edges, edges)..edges {
                protocol.notices.push(match edge % 2 {
                    0 => "it has timed out, so the safe values hold".to_owned(),
                    _ => "the gap is over".to_owned(),
                });
            }
            for notices in protocol.notices.drain(..) {
                self.notices.push(format!("link {}: {notices}", self.name));
            }
            if protocol.is_over() {
                break;
            }
            thread::park_timeout(POLL_INTERVAL);
        }
        let mut counts = protocol.counts;
        counts.dropped += refused + self.inbox.dropped();
        LinkReport {
            peer: protocol.peer_state(),
            counts,
            error: protocol.error.take(),
            name: self.name,
        }
    }
}
