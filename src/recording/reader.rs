//! Reading a recording, one event at a time.

use std::path::{Path, PathBuf};

use super::format::{
    CDR, CommandMessage, FrameMessage, MANIFEST, Manifest, Topic, VERSION, file_attachment,
};
use crate::{
    recording::mcap::{Reader, Record},
    runtime::{CycleKind, RecordedRequest},
};
use hardloop_can::{Frame, Sender};
use hardloop_core::{
    input::{Error, Result},
    signal::Snapshot,
};

pub(super) enum Event {
    State {
        turn: u64,
        step: u64,
        is_safe: bool,
        follows_gap: bool,
        state: Snapshot,
    },
    Frame {
        bus: usize,
        frame: Frame,
        sender: Sender,
        stamp: u64,
    },
    Inputs(Snapshot),
    /// `step` is the count of steps before it.
    CycleKind {
        turn: u64,
        step: u64,
        kind: CycleKind,
        now: u64,
    },
    Row {
        step: u64,
        values: Vec<f64>,
    },
    Order(RecordedRequest),
    #[cfg(feature = "console")]
    Timing {
        wake: u64,
        work: u64,
        is_overrun: bool,
    },
}

/// A recording, or one segment of it.
pub struct Recording {
    path: PathBuf,
    file: Reader,
    pub(super) manifest: Manifest,
}

impl Recording {
    /// Opens the file at `path`. It runs nothing.
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable =
            |cause: String| Error::new(format!("cannot read `{}`: {cause}", path.display()));
        let open = || Reader::open(path).map_err(|cause| unreadable(cause.to_string()));
        let manifest = read_manifest(&mut open()?).map_err(unreadable)?;
        Ok(Self {
            path: path.to_owned(),
            file: open()?,
            manifest,
        })
    }

    /// Its own file, and those that its rig was read from.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(self.path.as_path()).chain(self.manifest.rig.paths())
    }

    /// The name of each output column, `t` first.
    pub fn columns(&self) -> Vec<String> {
        let named = self.manifest.columns.iter().map(|(name, _)| name.clone());
        std::iter::once("t".to_owned()).chain(named).collect()
    }

    /// Whether the events so far ended in the middle of one, as a copy that was cut short does.
    pub fn is_cut_off(&self) -> bool {
        self.file.is_cut_off()
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!(
            "`{}`, before byte {}: {cause}",
            self.path.display(),
            self.file.offset()
        ))
    }

    /// The next event, and its time in nanoseconds.
    pub(super) fn next_event(&mut self) -> Result<Option<(u64, Event)>> {
        loop {
            let parsed = match self.file.next_record() {
                Ok(None) => return Ok(None),
                Ok(Some(Record::Attachment(..))) => continue,
                Ok(Some(Record::Message(topic, time, data))) => {
                    let known = Topic::ALL.iter().find(|(_, name, _)| *name == topic);
                    let event =
                        known.map_or(Ok(None), |&(topic, ..)| parse(topic, data, &self.manifest));
                    event
                        .map(|event| event.map(|event| (time, event)))
                        .map_err(|cause| format!("a message on {topic} {cause}"))
                }
                Err(cause) => Err(cause.to_string()),
            };
            if let Some(event) = parsed.map_err(|cause| self.error(cause))? {
                return Ok(Some(event));
            }
        }
    }
}

/// The manifest, with the text of its files. They come first, unless another tool has rewritten the file.
fn read_manifest(file: &mut Reader) -> std::result::Result<Manifest, String> {
    let (mut manifest, mut found) = (None::<Manifest>, 0);
    while let Some(record) = file.next_record().map_err(|cause| cause.to_string())? {
        match (record, &mut manifest) {
            (Record::Attachment(MANIFEST, data), None) => manifest = Some(parse_manifest(data)?),
            (Record::Attachment(name, data), Some(manifest)) => {
                let files = &mut manifest.rig.files;
                if files
                    .get(found)
                    .is_some_and(|file| file_attachment(found, &file.name) == name)
                {
                    files[found].text = String::from_utf8_lossy(data).into_owned();
                    found += 1;
                }
            }
            _ => {}
        }
        if let Some(manifest) = manifest.take_if(|manifest| found == manifest.rig.files.len()) {
            return Ok(manifest);
        }
    }
    Err("it is not a whole hardloop recording: its rig is missing".to_owned())
}

fn parse_manifest(data: &[u8]) -> std::result::Result<Manifest, String> {
    let damaged = |cause: serde_json::Error| format!("its {MANIFEST} is damaged: {cause}");
    let value: serde_json::Value = serde_json::from_slice(data).map_err(damaged)?;
    if let Some(version) = value["format"]
        .as_u64()
        .filter(|&version| version > VERSION.into())
    {
        return Err(format!(
            "it has format {version}, and this release reads format {VERSION}; upgrade hardloop"
        ));
    }
    let manifest: Manifest = serde_json::from_value(value).map_err(damaged)?;
    if manifest.signals.is_empty()
        || manifest
            .columns
            .iter()
            .any(|&(_, slot)| slot >= manifest.signals.len())
    {
        return Err(format!("its {MANIFEST} names a signal that it lacks"));
    }
    Ok(manifest)
}

fn parse(
    topic: Topic,
    data: &[u8],
    manifest: &Manifest,
) -> std::result::Result<Option<Event>, String> {
    let bad_json = |cause: serde_json::Error| format!("is damaged: {cause}");
    let (words, _) = data.strip_prefix(&CDR).unwrap_or_default().as_chunks::<8>();
    let words: Vec<u64> = words
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes))
        .collect();
    Ok(Some(match (topic, &words[..]) {
        #[cfg(feature = "console")]
        (Topic::Timing, &[_, wake, work, overrun]) => Event::Timing {
            wake,
            work,
            is_overrun: overrun != 0,
        },
        (Topic::Timing | Topic::Clock, _) => return Ok(None),
        (Topic::Commands, _) => Event::Order(
            serde_json::from_slice::<CommandMessage>(data)
                .map_err(bad_json)?
                .order,
        ),
        (Topic::Frames | Topic::Answers, _) => {
            let message: FrameMessage = serde_json::from_slice(data).map_err(bad_json)?;
            Event::Frame {
                bus: manifest
                    .buses
                    .iter()
                    .position(|bus| *bus == message.bus)
                    .ok_or("names no bus of the rig")?,
                frame: hardloop_can::log::parse_frame(&message.frame).ok_or("holds no frame")?,
                sender: message.from,
                stamp: message.stamp_ns,
            }
        }
        (Topic::Signals, [step, values @ ..]) if values.len() == manifest.signals.len() => {
            Event::Row {
                step: *step,
                values: values.iter().map(|&bits| f64::from_bits(bits)).collect(),
            }
        }
        (Topic::Turns, &[turn, step, kind @ 0..3, now]) => Event::CycleKind {
            turn,
            step,
            kind: [CycleKind::Step, CycleKind::Idle, CycleKind::Fault][kind as usize],
            now,
        },
        (Topic::Inputs, [_, inputs @ ..]) => Event::Inputs(inputs.to_vec().into()),
        (Topic::State, &[turn, step, safe, gap, _, ref state @ ..]) => Event::State {
            turn,
            step,
            is_safe: safe != 0,
            follows_gap: gap != 0,
            state: state.to_vec().into(),
        },
        _ => return Err("does not have the fields that it should".to_owned()),
    }))
}
