//! Safe frames in a file, which outlives a process that is killed.
//!
//! Each line is an interface and a frame, as `cansend` takes them. A message's lines keep their
//! place and length, and are rewritten whenever its counter or a value that they repeat moves.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use super::message::SafeMessage;
use crate::protection::{Protection, Protectors};
use hardloop_core::input::{Error, Result};

pub(crate) const EXTENSION: &str = "safe-frames";

/// Dropping it deletes the file, because the run has then sent its own safe frames.
pub(super) struct SafeFrameFile {
    path: PathBuf,
    file: File,
    interface: String,
    /// Where each message's lines begin, and what they are.
    stored: Vec<(u64, Vec<u8>)>,
    new_lines: Vec<u8>,
}

impl SafeFrameFile {
    pub(super) fn create(
        folder: &Path,
        interface: &str,
        messages: &[SafeMessage],
        protectors: &Protectors,
    ) -> Result<Self> {
        // Two buses can be on one interface.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("{interface}-{}.{EXTENSION}", COUNT.fetch_add(1, Relaxed));
        let path = folder.join(name);
        let unwritable = |cause| Error::unwritable(&path, &cause);
        let (mut stored, mut whole) = (Vec::new(), Vec::new());
        for message in messages {
            let start = whole.len();
            write_lines(&mut whole, interface, message, protectors).map_err(unwritable)?;
            stored.push((start as u64, whole[start..].to_vec()));
        }
        let file = File::create(&path).map_err(unwritable)?;
        file.write_all_at(&whole, 0).map_err(unwritable)?;
        Ok(Self {
            path,
            file,
            interface: interface.to_owned(),
            stored,
            new_lines: whole,
        })
    }

    pub(super) fn store(
        &mut self,
        index: usize,
        message: &SafeMessage,
        protectors: &Protectors,
    ) -> io::Result<()> {
        let (offset, lines) = &mut self.stored[index];
        self.new_lines.clear();
        write_lines(&mut self.new_lines, &self.interface, message, protectors)?;
        self.new_lines.resize(lines.len(), b'\n');
        if self.new_lines != *lines {
            self.file.write_all_at(&self.new_lines, *offset)?;
            lines.copy_from_slice(&self.new_lines);
        }
        Ok(())
    }
}

impl Drop for SafeFrameFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// A kill can fall between a frame and the rewriting of its lines. An ECU then refuses the first
/// safe frame as a repetition, so a message with a counter has each of its safe frames twice.
fn write_lines(
    text: &mut Vec<u8>,
    interface: &str,
    message: &SafeMessage,
    protectors: &Protectors,
) -> io::Result<()> {
    let has_counter = (message.sender.protection.as_ref()).is_some_and(Protection::has_counter);
    let frames = (0..=u8::from(has_counter)).flat_map(|_| message.safe_frames());
    for (ahead, outgoing) in (0..).zip(frames) {
        writeln!(
            text,
            "{interface} {}",
            protectors.protect_ahead(&outgoing, ahead)
        )?;
    }
    Ok(())
}
