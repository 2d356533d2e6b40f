//! Observers and sensor models.

#[path = "../common/allocations.rs"]
mod allocations;
mod equations;
mod faults;
#[path = "../common/files.rs"]
mod files;
mod four_bar;
mod full_car;
mod harness;
mod linear;
mod linearize;
mod mistakes;
mod parameters;
mod quarter_car;
mod real_cars;
mod riccati;
mod sensors;
mod spring;
mod validity;
