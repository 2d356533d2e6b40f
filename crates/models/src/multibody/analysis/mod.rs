//! Analyses in the links' Cartesian coordinates, which are the same for every formulation.

mod assembly;
mod cartesian;
mod closure;
mod initial_velocity;
mod mobility;
mod null_space;
mod reactions;
mod rounding;
mod sampling;
mod singular;

pub(super) use assembly::assemble;
pub(super) use initial_velocity::set_initial_velocities;
pub(super) use mobility::{Mobility, check_inertia, count_dofs};
pub(super) use reactions::Reactions;
pub(super) use rounding::{GeometryRepair, repair_rounded_geometry};
