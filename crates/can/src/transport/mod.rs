//! ISO-TP (ISO 15765-2): messages of many frames, classic and FD.
//!
//! A [`Channel`] is pure computation. Its caller supplies the frames and the time.

mod channel;
mod error;
mod pdu;
mod settings;

pub use error::TransportError;
pub use settings::{Address, ChannelSettings};

pub(super) use channel::MAX_BURST;
pub use channel::{Channel, Reception, TransmitStatus};
pub(super) use pdu::{single_capacity, st_min_code};
