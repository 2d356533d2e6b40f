//! A file that is valid MCAP at every moment, so also after a kill, a power cut or a full disk.
//!
//! ```text
//! records │ opcode and length of a padding record │ free space │ trailer
//! ```
//!
//! The padding record covers the free space, so readers skip it. New records are written there and
//! synced. One aligned write of eight bytes then sets the padding's length to 0, which publishes
//! them all at once.

use std::{fs::File, io, os::unix::fs::FileExt};

use mcap::{MAGIC, records::op};

use super::PREFIX_BYTES;

/// An opcode from the range for private records.
const PADDING: u8 = 0x80;
const GROWTH_BYTES: u64 = 1 << 20;
const PAGE_BYTES: u64 = 4096;

pub(super) struct LiveFile {
    file: File,
    /// The offset of the free space.
    end: u64,
    trailer_offset: u64,
}

fn prefix(opcode: u8, length: u64) -> [u8; PREFIX_BYTES] {
    let mut bytes = [opcode; PREFIX_BYTES];
    bytes[1..].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// The end of a file that has no summary and no CRCs.
fn empty_trailer() -> Vec<u8> {
    let (data_end, footer) = (prefix(op::DATA_END, 4), prefix(op::FOOTER, 20));
    [&data_end, &[0; 4][..], &footer, &[0; 20], MAGIC].concat()
}

/// Pads `records`, which begin at `offset`, so that the next record's length is in an aligned word.
fn align(records: &mut Vec<u8>, offset: u64) {
    let length_offset = offset + (records.len() + PREFIX_BYTES + 1) as u64;
    let padding = length_offset.wrapping_neg() % 8;
    records.extend(prefix(PADDING, padding));
    records.resize(records.len() + padding as usize, 0);
}

impl LiveFile {
    /// Starts an empty file. `header` is the magic and the header record.
    pub(super) fn new(file: File, mut header: Vec<u8>) -> io::Result<Self> {
        align(&mut header, 0);
        header.extend(prefix(PADDING, 0));
        let end = header.len() as u64;
        header.extend(empty_trailer());
        file.write_all_at(&header, 0)?;
        Ok(Self {
            file,
            end,
            trailer_offset: end,
        })
    }

    /// The offset at which the next records will be.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Adds whole records. A failure loses these records and nothing else.
    pub(super) fn append(&mut self, mut records: Vec<u8>) -> io::Result<()> {
        align(&mut records, self.end);
        let new_end = self.end + (records.len() + PREFIX_BYTES) as u64;
        if new_end > self.trailer_offset {
            self.move_trailer(new_end + GROWTH_BYTES)?;
        }
        records.extend(prefix(PADDING, self.trailer_offset - new_end));
        self.publish(&records)?;
        self.end = new_end;
        Ok(())
    }

    /// Writes the final `trailer`, which has the summary, and cuts off the free space.
    pub(super) fn close(mut self, trailer: &[u8]) -> io::Result<()> {
        let length = self.end + trailer.len() as u64;
        if length > self.trailer_offset {
            self.move_trailer(length)?;
        }
        // Until the cut, a reader that starts at the end sees the old trailer and reads linearly.
        self.publish(trailer)?;
        self.file.set_len(length)?;
        self.file.sync_all()
    }

    fn publish(&self, records: &[u8]) -> io::Result<()> {
        self.file.write_all_at(records, self.end)?;
        self.set_padding_length(0)
    }

    /// The new trailer lies within one page, so it is written whole or not at all.
    fn move_trailer(&mut self, min_offset: u64) -> io::Result<()> {
        let offset = min_offset.next_multiple_of(PAGE_BYTES);
        self.file.write_all_at(&empty_trailer(), offset)?;
        self.set_padding_length(offset - self.end)?;
        self.trailer_offset = offset;
        Ok(())
    }

    /// The first sync puts what the new length points to on the disk before the length itself.
    fn set_padding_length(&self, length: u64) -> io::Result<()> {
        self.file.sync_data()?;
        (self.file).write_all_at(&length.to_le_bytes(), self.end - 8)?;
        self.file.sync_data()
    }
}
