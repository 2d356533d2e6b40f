//! CAN: frames, DBC databases, the nodes that bind them to signals, and the buses between.
//!
//! A node is pure computation. A [`Network`] joins nodes to in-process buses and to outside
//! interfaces, and is all that a runtime needs to know.

mod audit;
mod bus;
pub mod codec;
pub mod dbc;
mod frame;
mod injection;
pub mod isotp;
pub mod keys;
pub mod link;
pub mod log;
mod monitor;
mod network;
mod node;
mod pattern;
mod protection;
mod settings;
mod sighting;
mod standby;
mod statistics;
pub mod uds;
mod wire;

pub use audit::Audit;
pub use bus::MAX_FRAMES as MAX_GUEST_FRAMES;
pub use frame::{Filter, Format, Frame, Id, Payload};
pub use injection::{Injection, Targets};
pub use link::{Interface, Pace};
pub use monitor::{Chart, Monitor, Traffic};
pub use network::{Arrival, Network, NodeId};
pub use network::{MessageId, Seat};
pub use node::{Freshness, Quantity, stale_after};
pub use node::{Input, NonFinite};
pub use sighting::{FrameEvent, Sender};
pub use standby::{Alarm, send_left_frames};
pub use statistics::shortlist;
pub use statistics::{
    BusStatistics, ReceiveStatistics, SendStatistics, Statistics, Totals, Troubles,
};
pub use wire::Bitrate;
