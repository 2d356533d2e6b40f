//! What is worked out in the links' own Cartesian coordinates, so that it is the
//! same for every formulation.

mod assembly;
mod cartesian;
mod mobility;
mod reactions;
mod rounding;
mod singular;

pub(super) use assembly::{assemble, launch};
pub(super) use mobility::{Mobility, check_inertia, count_freedoms};
pub(super) use reactions::Reactions;
pub(super) use rounding::{Mended, mend_rounding};
