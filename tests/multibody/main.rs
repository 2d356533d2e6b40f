//! The multibody engine, through model files and the `Dynamics` trait.

mod allocation;
#[path = "../common/allocations.rs"]
mod allocations;
mod assembly;
mod contacts;
mod couplings;
mod distance;
mod errors;
#[path = "../common/files.rs"]
mod files;
mod forces;
mod friction;
mod joints;
mod observing;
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
