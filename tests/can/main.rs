//! The CAN side, from DBC text to frames on a socket.

#[path = "../common/allocations.rs"]
mod allocations;
mod cli;
mod codec;
mod dbc;
mod injection;
mod isotp;
mod logs;
mod mutations;
mod network;
mod protection;
mod rest_bus;
mod safe_state;
mod slcan;
mod support;
mod wire;
