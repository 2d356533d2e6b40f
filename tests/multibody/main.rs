//! The multibody engine, through model files and the `Dynamics` trait.

mod allocation;
#[path = "../common/allocations.rs"]
mod allocations;
mod assembly;
mod contacts;
mod couplings;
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
mod quarter_car;
mod random;
mod references;
mod rotation;
mod rounding;
mod support;
mod urdf;
mod urdf_joints;
