//! Sending the safe frames that a killed process has left in files.

use std::{fs, io, path::Path};

use crate::{failsafe::EXTENSION, frame::Frame, interface::send_once, log::parse_frame};
use hardloop_core::input::{Error, Result};

/// Sends the safe frames that a dead run has left in `folder`, and deletes their files. It returns
/// what came of each file, in words: one that fails keeps no other from being sent.
pub fn send_stored_safe_frames(folder: &Path) -> Result<Vec<Result<String>>> {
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
