//! FMI 2 and 3 co-simulation import. See `docs/fmu.md`.
//!
//! An FMU goes from a `Package` (its files) to `InstalledFmu` (unpacked, with a binary for this
//! processor), to an `Instance` (loaded and instantiated), which a block steps.

mod batch;
mod block;
mod build_description;
mod cache;
mod compile;
mod description;
mod install;
mod instance;
mod library;
mod listing;
mod log;
mod names;
mod package;
mod platform;
mod ports;
mod schedule;
mod section;
mod settings;
mod stderr;
mod variable;

pub use listing::Listing;
pub use section::load;
