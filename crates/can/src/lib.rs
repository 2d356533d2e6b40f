//! A CAN stack for real-time loops. Once it is set up, a step allocates nothing and takes no lock.
//!
//! | module | has |
//! |---|---|
//! | [`database`] | the model of a network's nodes, messages and signals, and the DBC reader |
//! | [`codec`] | the conversion between a signal's bits and its physical value |
//! | [`transport`] | ISO-TP (ISO 15765-2) |
//! | [`diagnostics`] | a UDS client (ISO 14229) |
//! | [`log`] | candump and Vector ASC logs |
//! | [`interface`] | SocketCAN and slcan |
//!
//! A [`Network`] puts them together for a runtime: rest-bus simulation with E2E protection and
//! fault injection, on simulated or real buses.
//!
//! # Decoding and encoding
//!
//! ```
//! use hardloop_can::{Format, Frame, Id, database::dbc};
//!
//! let text = r#"
//! BO_ 256 Vehicle: 2 Gateway
//!  SG_ Speed : 0|16@1+ (0.01,0) [0|250] "km/h" Cluster
//! "#;
//! let (database, warnings) = dbc::parse_text("car.dbc", text)?;
//! assert!(warnings.is_empty());
//!
//! let id = Id::new(0x100, false).unwrap();
//! let frame = Frame::new(id, Format::Classic, &[0x88, 0x13]).unwrap();
//! let message = database.message_of(frame.id()).unwrap();
//! let (speed, value) = message.decode(&frame).next().unwrap();
//! assert_eq!(format!("{} = {value} {}", speed.name, speed.unit), "Speed = 50 km/h");
//!
//! // One raw value for each signal of the message. `None` sends its start value.
//! let frame = message.encode(&[Some(speed.codec.raw(120.0).raw)]).unwrap();
//! assert_eq!(frame.to_string(), "100#E02E");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bitrate;
mod bus;
mod bus_state;
mod clock_mode;
pub mod codec;
pub mod database;
pub mod diagnostics;
mod failsafe;
mod frame;
mod frame_event;
mod injection;
pub mod interface;
pub mod keys;
pub mod log;
mod monitor;
mod network;
mod node;
mod outgoing;
mod pattern;
mod protection;
mod recovery;
mod state;
mod statistics;
pub mod transport;
mod wire;

pub use bitrate::Bitrate;
pub use bus::{CaptureCheck, MAX_PROGRAM_FRAMES};
pub use clock_mode::ClockMode;
pub use failsafe::FailsafeTrigger;
pub use frame::{Filter, Format, Frame, Id, Payload};
pub use frame_event::{FrameEvent, FrameSource};
pub use injection::{Injection, InjectionTargets};
pub use interface::Interface;
pub use monitor::{BusInfo, Monitor, TrafficSnapshot};
pub use network::{Arrival, MessageId, Network, NodeId, ProgramId, SentMessage};
pub use node::{Freshness, Input, NonFinite, OutputRole, stale_after};
pub use recovery::send_stored_safe_frames;
pub use statistics::{
    BusFaults, BusStatistics, ReceiveStatistics, SendStatistics, Statistics, Totals,
    abbreviated_list,
};
