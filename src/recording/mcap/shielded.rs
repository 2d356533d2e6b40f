//! A file that is valid MCAP whenever it is cut off, by a kill, a power cut or a full disk.
//!
//! ```text
//! records │ filler's prefix │ room │ trailer
//! ```
//!
//! New records are written into the room, where the filler hides them, and synced. One aligned
//! write of eight bytes then shrinks the filler to nothing, which shows them all at once.

use std::{fs::File, io, os::unix::fs::FileExt};

use super::{MAGIC, PREFIX_BYTES, opcode::FILLER, prefix, put_record, trailer};

const ROOM_BYTES: u64 = 1 << 20;
const PAGE_BYTES: u64 = 4096;

pub(super) struct Shielded {
    file: File,
    /// Where the filler begins.
    filler: u64,
    /// Where the trailer begins.
    trailer: u64,
    /// Records that are not in the file yet.
    pub(super) pending: Vec<u8>,
}

/// Appends a filler such that the length of the next record, which is to be a filler too, lies
/// in one aligned word.
fn align(bytes: &mut Vec<u8>, offset: u64) {
    let length_at = offset + (bytes.len() + PREFIX_BYTES + 1) as u64;
    put_record(
        bytes,
        FILLER,
        &[&[0; 8][..(length_at.wrapping_neg() % 8) as usize]],
    );
}

impl Shielded {
    /// Begins an empty file with this header record.
    pub(super) fn new(file: File, header: &[u8]) -> io::Result<Self> {
        let mut bytes = [MAGIC, header].concat();
        align(&mut bytes, 0);
        let filler = bytes.len() as u64;
        bytes.extend(prefix(FILLER, 0));
        let end = bytes.len() as u64;
        bytes.extend(trailer(end, &[]));
        file.write_all_at(&bytes, 0)?;
        Ok(Self {
            file,
            filler,
            trailer: end,
            pending: Vec::new(),
        })
    }

    /// Where the next record will be in the file.
    pub(super) fn position(&self) -> u64 {
        self.room() + self.pending.len() as u64
    }

    fn room(&self) -> u64 {
        self.filler + PREFIX_BYTES as u64
    }

    /// Makes the pending records part of the file. A failure loses them, and nothing else.
    pub(super) fn commit(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let room = self.room();
        align(&mut self.pending, room);
        let (filler, next_room) = (self.position(), self.position() + PREFIX_BYTES as u64);
        if next_room > self.trailer {
            self.move_trailer((next_room + ROOM_BYTES).next_multiple_of(PAGE_BYTES))?;
        }
        self.pending
            .extend(prefix(FILLER, self.trailer - next_room));
        self.file.write_all_at(&self.pending, room)?;
        self.file.sync_data()?;
        self.resize_filler(0)?;
        self.pending.clear();
        self.filler = filler;
        self.file.sync_data()
    }

    /// The new trailer lies within one page, so it is there whole or not at all.
    fn move_trailer(&mut self, to: u64) -> io::Result<()> {
        self.file.write_all_at(&trailer(to, &[]), to)?;
        self.file.sync_data()?;
        self.resize_filler(to - self.room())?;
        self.trailer = to;
        self.file.sync_data()
    }

    fn resize_filler(&self, length: u64) -> io::Result<()> {
        self.file
            .write_all_at(&length.to_le_bytes(), self.filler + 1)
    }

    /// Ends the file with a summary, and gives back the room.
    pub(super) fn close(mut self, summary: &[u8]) -> io::Result<()> {
        self.commit()?;
        let last = trailer(self.room(), summary);
        let end = self.room() + last.len() as u64;
        if end > self.trailer {
            self.move_trailer(end.next_multiple_of(PAGE_BYTES))?;
        }
        self.file.write_all_at(&last, self.room())?;
        self.file.sync_data()?;
        self.resize_filler(0)?;
        self.file.sync_data()?;
        self.file.set_len(end)?;
        self.file.sync_all()
    }
}
