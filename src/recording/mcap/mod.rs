//! The part of the MCAP format that recordings use.
//!
//! The `mcap` crate's files are whole only once they are closed. These are whole at every moment.

mod reader;
mod shielded;
mod writer;

pub use reader::{Reader, Record};
pub use writer::Writer;

const MAGIC: &[u8; 8] = b"\x89MCAP0\r\n";
/// A record's opcode and length.
const PREFIX_BYTES: usize = 9;

mod opcode {
    pub const HEADER: u8 = 0x01;
    pub const FOOTER: u8 = 0x02;
    pub const SCHEMA: u8 = 0x03;
    pub const CHANNEL: u8 = 0x04;
    pub const MESSAGE: u8 = 0x05;
    pub const CHUNK: u8 = 0x06;
    pub const ATTACHMENT: u8 = 0x09;
    pub const ATTACHMENT_INDEX: u8 = 0x0a;
    pub const STATISTICS: u8 = 0x0b;
    pub const DATA_END: u8 = 0x0f;
    /// From the range for private use, which every reader skips.
    pub const FILLER: u8 = 0x80;
}

fn prefix(opcode: u8, length: u64) -> [u8; PREFIX_BYTES] {
    let mut bytes = [opcode; PREFIX_BYTES];
    bytes[1..].copy_from_slice(&length.to_le_bytes());
    bytes
}

fn put_record(into: &mut Vec<u8>, opcode: u8, fields: &[&[u8]]) {
    into.extend(prefix(
        opcode,
        fields.iter().map(|field| field.len() as u64).sum(),
    ));
    fields
        .iter()
        .for_each(|field| into.extend_from_slice(field));
}

/// What follows the data, if that ends at `offset`.
fn trailer(offset: u64, summary: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_record(&mut bytes, opcode::DATA_END, &[&[0; 4]]);
    let summary_start = if summary.is_empty() {
        0
    } else {
        offset + bytes.len() as u64
    };
    bytes.extend(summary);
    put_record(
        &mut bytes,
        opcode::FOOTER,
        &[&summary_start.to_le_bytes(), &[0; 12]],
    );
    bytes.extend(MAGIC);
    bytes
}
