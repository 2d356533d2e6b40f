//! Tyres, roads, brakes, the driver and the full car, through rig files.

mod abs;
#[path = "../common/allocations.rs"]
mod allocations;
mod driver;
#[path = "../common/files.rs"]
mod files;
mod full_car;
mod roads;
mod support;
mod tyres;
