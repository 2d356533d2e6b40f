//! A hardware-in-the-loop runtime for real-time Linux.
//!
//! Load a rig, step it, and read a signal:
//!
//! ```
//! use hardloop::rig::Recipe;
//!
//! let rig = Recipe::new("quarter-car").set("bump_height", 0.05).load()?;
//! let mut machine = rig.machine;
//! let tyre_force = machine.catalogue().slot("car.tyre.force").expect("the rig has this signal");
//! while machine.time() < 0.1 {
//!     machine.step().expect("no block faults");
//! }
//! assert!(machine.values()[tyre_force] > 0.0);
//! # Ok::<(), hardloop::input::Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | load a rig and step it from your own program | [`rig::Recipe`] |
//! | add a kind of block to the `hardloop` command | [`cli::main_with`], [`signal::Block`] and [`part::Ready`] |
//! | connect your own hardware or protocol | [`io::Io`] and [`cli::main_with_io`] |
//! | read a section of a rig file | [`input::Node`] |
//! | operate a running rig, or read and replay a recording | [`control::Client`], [`recording::Replay`] |
//! | use the sparse solvers, the FPGA's solver core or the CAN stack | [`linalg`], [`fpga`], [`can`] |
//!
//! The manual is in the crate's `docs` folder. `examples/own-block` adds a block, and
//! `examples/own-port` an I/O port.

pub use hardloop_can as can;
pub use hardloop_core::{dynamics, part, scene, signal};
pub use hardloop_numerics::{fpga, linalg};

/// Reading what users write: rig files, the files that they name, and errors that name the place.
pub mod input {
    pub use hardloop_core::input::{
        Columns, Entry, Error, Fields, Formula, Heading, Loader, Node, Origin, Param, Place,
        Result, Scope, Source, Value,
    };
}

pub mod cli;
pub mod control;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod io;
pub mod recording;
pub mod rig;
pub mod runtime;

mod blocks;
mod built_in;
#[cfg(feature = "console")]
mod console;
#[cfg(all(test, not(feature = "fuzz")))]
mod fuzz;
mod host;
mod keys;
mod report;
mod testing;
