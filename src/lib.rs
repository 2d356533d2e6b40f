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

pub use hardloop_core::{dynamics, input, part, signal};

pub mod cli;
pub mod control;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod recording;
pub mod rig;
pub mod runtime;

// Public only for the tests, the benchmarks and the fuzzer.
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod testing;

mod blocks;
mod built_in;
#[cfg(feature = "console")]
mod console;
#[cfg(all(test, not(feature = "fuzz")))]
mod fuzz;
mod io;
mod report;
