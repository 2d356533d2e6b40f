//! MCAP files. The `mcap` crate encodes and parses the records. This module adds a file that is
//! valid while it is being written, and limits on what a damaged file can make a reader allocate.

mod live_file;
mod reader;
mod writer;

pub(super) use reader::{Message, Reader};
pub(super) use writer::Writer;

/// How the `library` field of our files' header begins.
const LIBRARY: &str = "hardloop ";
/// The size of a record's opcode and length.
const PREFIX_BYTES: usize = 9;
/// The largest record inside a chunk.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
