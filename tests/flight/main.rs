//! Aircraft, DAVE-ML and devices, against published values and independent runs.

#[path = "../common/allocations.rs"]
mod allocations;
mod check_cases;
mod closed_loop;
mod daveml;
mod doublets;
#[path = "../common/files.rs"]
mod files;
mod mistakes;
mod motion;
mod published;
mod support;
