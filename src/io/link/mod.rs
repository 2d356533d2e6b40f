//! Links, over which two rigs exchange signals. See `docs/several-computers.md`.
//!
//! ```text
//! loop ◀─rows─▶ link thread ◀─messages─▶ Zenoh, or the link thread of a rig in this process
//! (LoopEnd)     (LinkProtocol)           (Transport)
//! ```
//!
//! The loop meets a link only through two bounded, wait-free queues. The protocol is a
//! state machine that is told the time and knows no socket, so it is the same on any transport.

mod handshake;
#[cfg(feature = "zenoh")]
mod key;
mod link_io;
mod link_thread;
mod loop_end;
mod peer;
mod protocol;
mod section;
mod shared;
mod transport;
pub mod wire;
#[cfg(feature = "zenoh")]
mod zenoh;

use super::{LinkCounts, LinkReport, PeerState};
#[cfg(feature = "zenoh")]
pub(crate) use key::Key;
pub(crate) use link_io::{Link, is_timed_out};
pub(crate) use section::LinkSection;
