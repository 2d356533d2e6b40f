//! Rigs, the loop and the command line, tested as a user meets them.

mod allocation;
#[path = "../common/allocations.rs"]
mod allocations;
mod blocks;
mod check_properties;
mod command_line;
mod control;
mod diagnostics;
mod documented_names;
mod endings;
mod everyday;
mod false_passes;
mod faults;
mod file_names;
#[path = "../common/files.rs"]
mod files;
mod formats;
mod fpga;
mod integrators;
mod layers;
mod leases;
mod limits;
mod links;
mod lockstep;
mod mistakes;
mod overwriting;
mod own_io;
mod rates;
mod recordings;
mod reports;
mod scenarios;
mod support;
mod units;
mod verdicts;
