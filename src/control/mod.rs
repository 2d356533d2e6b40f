//! Operating a running rig through a Unix socket. `docs/control.md` has the protocol.

mod client;
mod handler;
pub(crate) mod json;
mod lease;
mod server;
mod session;
mod views;

pub use client::Client;
pub(crate) use handler::RequestHandler;
#[cfg(feature = "console")]
pub(crate) use lease::Lease;
pub(crate) use server::Server;

pub use crate::runtime::request::Request;

/// The version of the protocol. Later releases add commands and fields, and change none.
pub const PROTOCOL: u32 = 1;
