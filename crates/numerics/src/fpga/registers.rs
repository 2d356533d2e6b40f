//! The core's window, as `docs/fpga-core.md` describes it. Offsets are in bytes.

pub const WINDOW_BYTES: usize = 0x2_0000;
/// The most unknowns that the window has room for.
pub const MAX_UNKNOWNS: usize = 64;

pub const CORE_IDENTITY: u32 = u32::from_be_bytes(*b"HLOP");
pub const SUPPORTED_MAJOR_VERSION: u32 = 1;

pub const IDENTITY: usize = 0x00;
pub const VERSION: usize = 0x04;
pub const CAPACITY: usize = 0x08;
pub const COMMAND: usize = 0x10;
pub const SIZE: usize = 0x14;
pub const MULTIPLIERS: usize = 0x18;
pub const ROWS: usize = 0x1c;
pub const REQUEST: usize = 0x20;
pub const DONE: usize = 0x24;
pub const STATUS: usize = 0x28;
pub const CYCLES: usize = 0x2c;
pub const IRQ_ENABLE: usize = 0x30;
pub const IRQ_ACK: usize = 0x34;

pub const RHS: usize = 0x1000;
pub const WEIGHTS: usize = 0x1200;
pub const MATRIX: usize = 0x8000;
pub const JACOBIAN: usize = 0x1_0000;
pub const RESULT: usize = 0x1_8000;

/// The bits of `COMMAND`.
pub const PRODUCT: u32 = 1;
pub const FACTOR: u32 = 2;
pub const SOLVE: u32 = 4;
pub const INVERT: u32 = 8;

/// Where a number lies in the table at `base`. A vector is a table's first row.
pub const fn entry(base: usize, row: usize, column: usize) -> usize {
    base + 8 * (MAX_UNKNOWNS * row + column)
}
