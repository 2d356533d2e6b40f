//! A hardware-in-the-loop runtime for real-time Linux.
//!
//! | to | start at |
//! |---|---|
//! | load a rig and step it from your own program | [`rig::Recipe`] |
//! | add a kind of block to the `hardloop` command | [`cli::main_with`], [`signal::Block`] and [`part::Ready`] |
//! | read that block's section of a rig file | [`input::Node`] |
//! | operate a running rig, or read and replay a recording | [`control::Client`], [`recording::Replay`] |
//!
//! The manual is in the crate's `docs` folder, and `examples/own-block` adds a block.
//! What these pages show is the stable interface. Modules that they hide can change in any release.

pub mod cli;
pub mod control;
pub mod dynamics;
pub mod input;
pub mod part;
pub mod recording;
pub mod rig;
pub mod runtime;
pub mod signal;

// Public only for the tests, the benchmarks and the fuzzer.
#[doc(hidden)]
pub mod blocks;
#[doc(hidden)]
pub mod can;
#[doc(hidden)]
pub mod flight;
#[doc(hidden)]
#[cfg(feature = "fmu")]
pub mod fmu;
#[doc(hidden)]
pub mod fpga;
#[doc(hidden)]
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod linalg;
#[doc(hidden)]
pub mod lockstep;
#[doc(hidden)]
pub mod multibody;
#[doc(hidden)]
pub mod observer;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod suite;
#[doc(hidden)]
pub mod sys;

#[cfg(feature = "console")]
mod console;
mod device;
mod expr;
mod integrate;
mod output;
mod remote;
mod shell;
mod sketch;
mod socket;
