//! The multibody engine, through model files and the `Dynamics` trait.

mod alignment;
mod allocation;
#[path = "../common/allocations.rs"]
mod allocations;
mod assembly;
mod bushings;
mod contacts;
mod couplings;
mod equilibrium;
mod error_states;
mod errors;
mod far_from_origin;
#[path = "../common/files.rs"]
mod files;
mod forces;
mod friction;
mod joints;
mod laws;
mod parts;
mod passive;
mod point_on_plane;
mod quarter_car;
mod random;
mod references;
mod rotation;
mod rounding;
mod states;
mod support;
mod two_joints;
mod units;
mod urdf;
mod urdf_joints;
