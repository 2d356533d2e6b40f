//! The solver core's RTL under Verilator, against a bit-exact model. `.ci/rtl` runs these tests,
//! and plain `cargo test` leaves them out, because they need Verilator.

mod device;
mod model;
mod offloads;
mod protocol;
mod systems;
mod tangents;
mod testbench;
mod window;
