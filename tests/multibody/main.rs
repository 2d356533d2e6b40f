//! The multibody engine, through model files and the `Dynamics` trait.

mod allocation;
#[path = "../common/allocations.rs"]
mod allocations;
mod assembly;
mod couplings;
mod errors;
mod forces;
mod joints;
mod observing;
mod parts;
mod quarter_car;
mod random;
mod references;
mod support;
mod urdf;
mod urdf_joints;
