//! The CAN side, from DBC text to frames on a socket.

#[path = "../common/allocations.rs"]
mod allocations;
mod cli;
mod codec;
mod dbc;
mod dbc_forms;
#[path = "../common/files.rs"]
mod files;
mod injection;
mod j1939;
mod log_forms;
mod logs;
mod mutations;
mod network;
mod protection;
mod rest_bus;
mod safe_state;
mod send_types;
mod slcan;
mod support;
mod transport;
mod wire;
