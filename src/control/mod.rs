//! Operating a running rig through a Unix socket. `docs/control.md` has the protocol.

mod client;
pub(crate) mod json;
mod lease;
mod operator;
mod protocol;
mod server;
mod session;
mod views;

pub use client::Client;
#[cfg(feature = "console")]
pub(crate) use lease::Lease;
pub use operator::Operator;
pub use protocol::{PROTOCOL, Request};
pub use server::Server;
