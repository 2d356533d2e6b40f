//! FMU import, with a probe in C that refuses whatever FMI's state machines do not allow.

#[path = "../common/allocations.rs"]
mod allocations;
mod archives;
mod endings;
mod mistakes;
mod state;
mod support;
mod timing;
mod values;
