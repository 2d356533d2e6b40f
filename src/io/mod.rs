//! The ports through which a rig reaches the outside world.

pub mod device;
pub mod link;
pub mod lockstep;
