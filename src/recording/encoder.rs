//! Encoding the journal's entries as MCAP messages, in one file or a series of segments.

use std::{fs::File, io, path::PathBuf, time::SystemTime};

use serde::Serialize;

use super::{
    format::{
        CDR, ClockMessage, CommandMessage, FrameMessage, MANIFEST, Manifest, Topic, file_attachment,
    },
    mcap::Writer,
    segments::Segments,
};
use crate::runtime::{CycleStamp, JournalEntry, JournalReader, Request, request::key_texts};
use hardloop_can::{FrameEvent, FrameSource};
use hardloop_core::{
    input::{Error, Result},
    sys::clock,
};

const CLOCK_INTERVAL_NS: u64 = 1_000_000_000;

pub(super) fn utc_now_ns() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_nanos() as u64)
}

pub(super) struct Encoder {
    segments: Segments,
    pub(super) path: PathBuf,
    file: Writer,
    manifest: Manifest,
    /// The time of this segment's first saved state.
    segment_start: Option<u64>,
    is_rotating: bool,
    inputs: Option<Vec<u8>>,
    /// Frames wait for their period's entry, which gives the time that their stamps are relative to.
    frames: Vec<FrameEvent>,
    next_clock: u64,
}

/// A CDR message that begins with these fields.
fn cdr_words(values: &[u64]) -> Vec<u8> {
    CDR.into_iter()
        .chain(values.iter().flat_map(|value| value.to_le_bytes()))
        .collect()
}

impl Encoder {
    pub(super) fn new(mut segments: Segments, mut manifest: Manifest) -> Result<Self> {
        let (path, file) = start_segment(&mut segments, &mut manifest)?;
        let (segment_start, inputs, frames) = (None, None, Vec::new());
        Ok(Self {
            segments,
            path,
            file,
            manifest,
            segment_start,
            is_rotating: false,
            inputs,
            frames,
            next_clock: 0,
        })
    }

    pub(super) fn uncommitted_bytes(&self) -> usize {
        self.file.uncommitted_bytes()
    }

    pub(super) fn segment_count(&self) -> u64 {
        self.segments.count
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.file
            .commit()
            .and_then(|()| self.segments.publish(&self.path))
            .map_err(|cause| Error::unwritable(&self.path, &cause))
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.commit()?;
        self.file
            .close()
            .map_err(|cause| Error::unwritable(&self.path, &cause))
    }

    pub(super) fn write(
        &mut self,
        when: CycleStamp,
        entry: JournalEntry,
        payload: &[u8],
        journal: &JournalReader,
    ) -> Result<()> {
        let CycleStamp {
            cycle: turn,
            step,
            time,
        } = when;
        // A sequence's length is 32 bits, and padding to the next 64 follows it.
        let length = payload.len() as u64 / 8;
        match entry {
            JournalEntry::State {
                is_safe,
                follows_gap,
            } => {
                if std::mem::take(&mut self.is_rotating) {
                    self.rotate()?;
                }
                let is_first = self.segment_start.is_none();
                self.segment_start.get_or_insert(time);
                (self.inputs, self.frames) = (None, Vec::new());
                let head = cdr_words(&[turn, step, is_safe.into(), follows_gap.into(), length]);
                self.add(Topic::State, time, [&head, payload])?;
                // A file that others can already open must hold its first state at once.
                if is_first && !self.segments.is_unnamed() {
                    self.commit()?;
                }
            }
            JournalEntry::Frame(arrival) => self.frames.push(arrival),
            JournalEntry::Cycle { cycle: kind, now } => {
                self.write_frames(when, now)?;
                if self.inputs.as_deref() != Some(payload) {
                    self.inputs = Some(payload.to_vec());
                    self.add(Topic::Inputs, time, [&cdr_words(&[length]), payload])?;
                }
                self.add(
                    Topic::Cycles,
                    time,
                    [&cdr_words(&[turn, step, kind as u64, now]), &[]],
                )?;
                self.check_clock_and_rotation(time, now, journal)?;
            }
            JournalEntry::Row => self.add(Topic::Signals, time, [&cdr_words(&[step]), payload])?,
            JournalEntry::Timing {
                wake,
                work,
                is_overrun,
            } => {
                self.add(
                    Topic::Timing,
                    time,
                    [
                        &cdr_words(&[step, wake.unwrap_or(0), work, is_overrun.into()]),
                        &[],
                    ],
                )?;
            }
            JournalEntry::Request(id) => {
                if let Some(command) = journal.request(id) {
                    if let Request::Param { values } = &command.request {
                        self.manifest.rig.changes.extend(key_texts(values));
                    }
                    self.add_json(
                        Topic::Commands,
                        time,
                        &CommandMessage {
                            step,
                            request: command,
                        },
                    )?;
                }
            }
        }
        Ok(())
    }

    fn write_frames(&mut self, when: CycleStamp, now: u64) -> Result<()> {
        for (
            index,
            FrameEvent {
                bus,
                frame,
                arrived_ns,
                sender,
                stamp_ns,
            },
        ) in (0..).zip(std::mem::take(&mut self.frames))
        {
            let message = FrameMessage {
                step: when.step + 1,
                turn: when.cycle,
                index,
                bus: self.manifest.buses[bus].clone(),
                frame: frame.to_string(),
                from: sender,
                stamp_ns,
            };
            // The free clock's time has nothing to do with the stamps of frames from outside.
            let age = if self.manifest.is_real_time {
                now.saturating_sub(arrived_ns)
            } else {
                0
            };
            let topic = match sender {
                FrameSource::Program => Topic::Answers,
                _ => Topic::Frames,
            };
            self.add_json(topic, when.time.saturating_sub(age), &message)?;
        }
        Ok(())
    }

    fn check_clock_and_rotation(
        &mut self,
        time: u64,
        now: u64,
        journal: &JournalReader,
    ) -> Result<()> {
        if time >= self.next_clock && self.manifest.is_real_time {
            self.next_clock = time + CLOCK_INTERVAL_NS;
            let utc_ns = utc_now_ns().saturating_sub(clock::now().saturating_sub(now));
            self.add_json(
                Topic::Clock,
                time,
                &ClockMessage {
                    utc_ns,
                    monotonic_ns: now,
                },
            )?;
        }
        let age = time.saturating_sub(self.segment_start.unwrap_or(time));
        if !self.is_rotating && self.segments.is_due(age, self.file.size()) {
            self.is_rotating = true;
            journal.ask_for_state();
        }
        Ok(())
    }

    fn rotate(&mut self) -> Result<()> {
        self.commit()?;
        let (path, file) = start_segment(&mut self.segments, &mut self.manifest)?;
        let (path, file) = (
            std::mem::replace(&mut self.path, path),
            std::mem::replace(&mut self.file, file),
        );
        (self.segment_start, self.next_clock) = (None, 0);
        file.close()
            .map_err(|cause| Error::unwritable(&path, &cause))
    }

    fn add(&mut self, topic: Topic, time: u64, parts: [&[u8]; 2]) -> Result<()> {
        let added = self.file.add_message(topic as usize, time, &parts.concat());
        added.map_err(|cause| Error::unwritable(&self.path, &cause))
    }

    fn add_json(&mut self, topic: Topic, time: u64, message: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(message).unwrap_or_default();
        self.add(topic, time, [&json, &[]])
    }
}

/// Creates the next file.
fn start_segment(segments: &mut Segments, manifest: &mut Manifest) -> Result<(PathBuf, Writer)> {
    let (path, file) = segments.create()?;
    manifest.segment = segments.count;
    match write_preamble(file, manifest) {
        Ok(file) => Ok((path, file)),
        Err(cause) => {
            _ = std::fs::remove_file(&path);
            Err(Error::unwritable(&path, &cause))
        }
    }
}

/// Writes the manifest, the rig's files and the channels.
fn write_preamble(file: File, manifest: &Manifest) -> io::Result<Writer> {
    let mut file = Writer::new(file)?;
    let json = serde_json::to_vec_pretty(manifest)?;
    file.attach(MANIFEST, "application/json", &json)?;
    for (index, stored) in manifest.rig.files.iter().enumerate() {
        let name = file_attachment(index, &stored.name);
        file.attach(&name, "text/plain", stored.text.as_bytes())?;
    }
    for (topic, name) in Topic::ALL {
        let ([encoding, schema_encoding], schema) = topic.schema(&manifest.signals);
        let schema_name = format!("hardloop/msg/{topic:?}");
        file.add_channel(name, encoding, [&schema_name, schema_encoding, &schema])?;
    }
    file.commit().map(|()| file)
}
