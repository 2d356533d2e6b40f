//! Turning the journal's entries into the messages of one file after another.

use std::{collections::HashSet, path::PathBuf, time::SystemTime};

use serde_json::json;

use super::{
    format::{CDR, CommandMessage, FrameMessage, MANIFEST, Manifest, Topic, file_attachment},
    segments::Segments,
};
use crate::{
    recording::mcap::Writer,
    runtime::{CycleStamp, JournalEntry, JournalReader, Request, request::key_texts},
};
use hardloop_can::{FrameEvent, Sender};
use hardloop_core::{
    input::{Error, Result},
    sys::clock,
};

const CLOCK_EVERY_NS: u64 = 1_000_000_000;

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
    /// When this segment began. `None` until it has its state.
    began: Option<u64>,
    is_rotating: bool,
    inputs: Option<Vec<u8>>,
    /// Frames wait for their turn, which says what their stamps are relative to.
    frames: Vec<FrameEvent>,
    next_clock: u64,
}

fn words(values: &[u64]) -> Vec<u8> {
    CDR.into_iter()
        .chain(values.iter().flat_map(|value| value.to_le_bytes()))
        .collect()
}

impl Encoder {
    pub(super) fn new(mut segments: Segments, mut manifest: Manifest) -> Result<Self> {
        let (path, file) = begin(&mut segments, &mut manifest)?;
        let (began, inputs, frames) = (None, None, Vec::new());
        Ok(Self {
            segments,
            path,
            file,
            manifest,
            began,
            is_rotating: false,
            inputs,
            frames,
            next_clock: 0,
        })
    }

    pub(super) fn pending(&self) -> usize {
        self.file.pending()
    }

    pub(super) fn segments(&self) -> u64 {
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
                let is_first = self.began.is_none();
                self.began.get_or_insert(time);
                (self.inputs, self.frames) = (None, Vec::new());
                let head = words(&[turn, step, is_safe.into(), follows_gap.into(), length]);
                self.add(Topic::State, time, [&head, payload]);
                // A file that has its name must show at once that the run has begun.
                if is_first && !self.segments.is_unnamed() {
                    self.commit()?;
                }
            }
            JournalEntry::Frame(arrival) => self.frames.push(arrival),
            JournalEntry::Cycle { cycle: kind, now } => {
                self.write_frames(when, now);
                if self.inputs.as_deref() != Some(payload) {
                    self.inputs = Some(payload.to_vec());
                    self.add(Topic::Inputs, time, [&words(&[length]), payload]);
                }
                self.add(
                    Topic::Turns,
                    time,
                    [&words(&[turn, step, kind as u64, now]), &[]],
                );
                self.mind_the_time(time, now, journal);
            }
            JournalEntry::Row => self.add(Topic::Signals, time, [&words(&[step]), payload]),
            JournalEntry::Timing {
                wake,
                work,
                is_overrun,
            } => {
                self.add(
                    Topic::Timing,
                    time,
                    [
                        &words(&[step, wake.unwrap_or(0), work, is_overrun.into()]),
                        &[],
                    ],
                );
            }
            JournalEntry::Request(id) => {
                if let Some(order) = journal.request(id) {
                    if let Request::Param { values } = &order.request {
                        self.manifest.rig.changes.extend(key_texts(values));
                    }
                    self.add_json(Topic::Commands, time, &CommandMessage { step, order });
                }
            }
        }
        Ok(())
    }

    fn write_frames(&mut self, when: CycleStamp, now: u64) {
        for FrameEvent {
            bus,
            frame,
            arrived_ns,
            sender,
            stamp_ns,
        } in std::mem::take(&mut self.frames)
        {
            let message = FrameMessage {
                step: when.step + 1,
                bus: self.manifest.buses[bus].clone(),
                frame: frame.to_string(),
                from: sender,
                stamp_ns,
            };
            // The free clock's time has nothing to do with the stamps of frames from outside.
            let wait = if self.manifest.is_real_time {
                now.saturating_sub(arrived_ns)
            } else {
                0
            };
            let topic = match sender {
                Sender::Program => Topic::Answers,
                _ => Topic::Frames,
            };
            self.add_json(topic, when.time.saturating_sub(wait), &message);
        }
    }

    fn mind_the_time(&mut self, time: u64, now: u64, journal: &JournalReader) {
        if time >= self.next_clock && self.manifest.is_real_time {
            self.next_clock = time + CLOCK_EVERY_NS;
            let utc_ns = utc_now_ns().saturating_sub(clock::now().saturating_sub(now));
            self.add_json(
                Topic::Clock,
                time,
                &json!({ "utc_ns": utc_ns, "monotonic_ns": now }),
            );
        }
        let age = time.saturating_sub(self.began.unwrap_or(time));
        if !self.is_rotating && self.segments.is_due(age, self.file.size()) {
            self.is_rotating = true;
            journal.ask_for_state();
        }
    }

    fn rotate(&mut self) -> Result<()> {
        self.commit()?;
        let (path, file) = begin(&mut self.segments, &mut self.manifest)?;
        let (path, file) = (
            std::mem::replace(&mut self.path, path),
            std::mem::replace(&mut self.file, file),
        );
        (self.began, self.next_clock) = (None, 0);
        file.close()
            .map_err(|cause| Error::unwritable(&path, &cause))
    }

    fn add(&mut self, topic: Topic, time: u64, parts: [&[u8]; 2]) {
        self.file.add_message(topic as usize, time, parts);
    }

    fn add_json(&mut self, topic: Topic, time: u64, message: &impl serde::Serialize) {
        self.add(
            topic,
            time,
            [&serde_json::to_vec(message).unwrap_or_default(), &[]],
        );
    }
}

/// The next file, with the rig and the channels in it.
fn begin(segments: &mut Segments, manifest: &mut Manifest) -> Result<(PathBuf, Writer)> {
    let (path, file) = segments.create()?;
    manifest.segment = segments.count;
    let written = Writer::new(file).and_then(|mut file| {
        file.attach(
            MANIFEST,
            "application/json",
            &serde_json::to_vec_pretty(manifest)?,
        );
        for (index, stored) in manifest.rig.files.iter().enumerate() {
            file.attach(
                &file_attachment(index, &stored.name),
                "text/plain",
                stored.text.as_bytes(),
            );
        }
        for (topic, name, fields) in Topic::ALL {
            let schema = format!("hardloop/msg/{topic:?}");
            let more = if topic == Topic::Signals {
                signal_fields(manifest)
            } else {
                String::new()
            };
            match fields {
                Some(fields) => file.add_channel(
                    name,
                    "cdr",
                    [&schema, "ros2msg", &format!("{fields}{more}")],
                ),
                None => file.add_channel(
                    name,
                    "json",
                    [&schema, "jsonschema", r#"{"type":"object"}"#],
                ),
            }
        }
        file.commit().map(|()| file)
    });
    match written {
        Ok(file) => Ok((path, file)),
        Err(cause) => {
            _ = std::fs::remove_file(&path);
            Err(Error::unwritable(&path, &cause))
        }
    }
}

/// A field for each signal. The schema's language allows only lower case and single underscores.
fn signal_fields(manifest: &Manifest) -> String {
    let mut taken = HashSet::from(["step".to_owned()]);
    let fields = manifest.signals.iter().enumerate().map(|(index, signal)| {
        let lower = signal.name.to_lowercase();
        let words = lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_");
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
            name.insert(0, 's');
        }
        while !taken.insert(name.clone()) {
            name += &format!("_{index}");
        }
        format!("float64 {name}\n")
    });
    fields.collect()
}
