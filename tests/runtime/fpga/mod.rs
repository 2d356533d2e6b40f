//! The FPGA's driver and its fallback, against a fake device. The system tests use the RTL.

mod driver;
mod fake;
mod fallback;
#[path = "../../fpga_core/model.rs"]
mod model;
