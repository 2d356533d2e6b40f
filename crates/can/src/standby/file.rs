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

use super::Entry;
use crate::{
    frame::Frame,
    link::send_once,
    log::parse_frame,
    protection::{Protection, Sealers},
};
use hardloop_core::input::{Error, Result};

const EXTENSION: &str = "safe-frames";

/// Dropping it deletes the file, because the run has then sent its own safe frames.
pub(super) struct SafeFile {
    path: PathBuf,
    file: File,
    interface: String,
    /// Where each message's lines begin, and what they are.
    stored: Vec<(u64, Vec<u8>)>,
    scratch: Vec<u8>,
}

impl SafeFile {
    pub(super) fn create(
        folder: &Path,
        interface: &str,
        entries: &[Entry],
        sealers: &Sealers,
    ) -> Result<Self> {
        // Two buses can be on one interface.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("{interface}-{}.{EXTENSION}", COUNT.fetch_add(1, Relaxed));
        let path = folder.join(name);
        let unwritable = |cause| Error::unwritable(&path, &cause);
        let (mut stored, mut whole) = (Vec::new(), Vec::new());
        for entry in entries {
            let start = whole.len();
            write_lines(&mut whole, interface, entry, sealers).map_err(unwritable)?;
            stored.push((start as u64, whole[start..].to_vec()));
        }
        let file = File::create(&path).map_err(unwritable)?;
        file.write_all_at(&whole, 0).map_err(unwritable)?;
        Ok(Self {
            path,
            file,
            interface: interface.to_owned(),
            stored,
            scratch: whole,
        })
    }

    pub(super) fn store(
        &mut self,
        index: usize,
        entry: &Entry,
        sealers: &Sealers,
    ) -> io::Result<()> {
        let (offset, lines) = &mut self.stored[index];
        self.scratch.clear();
        write_lines(&mut self.scratch, &self.interface, entry, sealers)?;
        self.scratch.resize(lines.len(), b'\n');
        if self.scratch != *lines {
            self.file.write_all_at(&self.scratch, *offset)?;
            lines.copy_from_slice(&self.scratch);
        }
        Ok(())
    }
}

impl Drop for SafeFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// A kill can fall between a frame and the rewriting of its lines. An ECU then refuses the first
/// safe frame as a repetition, so a message with a counter has each of its safe frames twice.
fn write_lines(
    text: &mut Vec<u8>,
    interface: &str,
    entry: &Entry,
    sealers: &Sealers,
) -> io::Result<()> {
    let has_counter = (entry.sender.protection.as_ref()).is_some_and(Protection::has_counter);
    let frames = (0..=u8::from(has_counter)).flat_map(|_| entry.safe_frames());
    for (ahead, outgoing) in (0..).zip(frames) {
        writeln!(text, "{interface} {}", sealers.seal_ahead(&outgoing, ahead))?;
    }
    Ok(())
}

/// Sends the safe frames that a dead run has left in `folder`, and deletes their files. It returns
/// what came of each file, in words: one that fails keeps no other from being sent.
pub fn send_left_frames(folder: &Path) -> Result<Vec<Result<String>>> {
    let listed = fs::read_dir(folder).and_then(|entries| {
        let paths = entries.map(|entry| Ok(entry?.path()));
        paths.collect::<io::Result<Vec<_>>>()
    });
    let mut paths = listed.map_err(|cause| unreadable(folder, &cause))?;
    paths.retain(|path| path.extension().is_some_and(|it| it == EXTENSION));
    paths.sort();
    let sent = paths.iter().map(|path| send_file(path).transpose());
    Ok(sent.flatten().collect())
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot read `{}`: {cause}", path.display()))
}

fn send_file(path: &Path) -> Result<Option<String>> {
    let text = fs::read_to_string(path).map_err(|cause| unreadable(path, &cause))?;
    let mut lines: Vec<(&str, Frame)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()) {
        let parsed = line.split_once(' ');
        let parsed = parsed.and_then(|(interface, frame)| Some((interface, parse_frame(frame)?)));
        let damaged = || Error::new(format!("{}:{number}: this is no frame", path.display()));
        lines.push(parsed.ok_or_else(damaged)?);
    }
    let frames: Vec<Frame> = lines.iter().map(|&(_, frame)| frame).collect();
    let sent = lines.first().map(|&(interface, _)| {
        let count = frames.len();
        match send_once(interface, &frames)? {
            0 => Ok(format!("sent {count} safe frame(s) on {interface}")),
            lost => Err(Error::new(format!(
                "{lost} of {count} safe frame(s) could not be sent on {interface}"
            ))),
        }
    });
    let sent = sent.transpose()?;
    fs::remove_file(path).map_err(|cause| Error::unwritable(path, &cause))?;
    Ok(sent)
}
