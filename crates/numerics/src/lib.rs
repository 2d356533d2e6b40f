//! Sparse linear solvers, fixed-step integrators, and the driver of the FPGA's solver core.
//!
//! Each allocates when it is set up, and never in a step.

pub mod fpga;
pub mod integrate;
pub mod linalg;
pub mod table;
