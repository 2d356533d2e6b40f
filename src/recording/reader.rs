//! Reading a recording, one event at a time.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    path::{Path, PathBuf},
};

use super::{
    format::{
        CDR, CommandMessage, FrameMessage, MANIFEST, Manifest, Topic, VERSION, file_attachment,
    },
    mcap::Reader,
    merge::Messages,
};
use crate::runtime::{CycleKind, RecordedRequest, Request};
use hardloop_can::{Frame, FrameSource};
use hardloop_core::{
    input::{Error, Result},
    signal::Snapshot,
};

/// Bounds the frames that wait for their period in a damaged file. No period has this many.
const MAX_EARLY_FRAMES: usize = 1 << 16;

pub(super) enum Event {
    State {
        cycle: u64,
        step: u64,
        is_safe: bool,
        follows_gap: bool,
        state: Snapshot,
    },
    Frame {
        bus: usize,
        frame: Frame,
        sender: FrameSource,
        stamp: u64,
        /// Its step, its period and its index in that period.
        position: [u64; 3],
    },
    Inputs(Snapshot),
    /// `step` is the count of steps before it.
    Cycle {
        cycle: u64,
        step: u64,
        kind: CycleKind,
        now: u64,
    },
    Row {
        step: u64,
        values: Vec<f64>,
    },
    Command(RecordedRequest),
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
    pub(super) manifest: Manifest,
    messages: Messages,
    /// Frames that wait for their period, by their position and then in the order of the file.
    early_frames: BTreeMap<([u64; 3], u64), (u64, Event)>,
    frame_count: u64,
    /// The inputs that wait for their period, which follow its frames.
    early_inputs: Option<(u64, Event)>,
    ready: VecDeque<(u64, Event)>,
}

impl Recording {
    /// Opens the file at `path`, and reads its rig. Nothing in it is run.
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable =
            |cause: String| Error::new(format!("cannot read `{}`: {cause}", path.display()));
        let (manifest, is_rewritten) = read_manifest(path).map_err(unreadable)?;
        let messages = Messages::open(path, is_rewritten);
        Ok(Self {
            path: path.to_owned(),
            manifest,
            messages: messages.map_err(|cause| unreadable(cause.to_string()))?,
            early_frames: BTreeMap::new(),
            frame_count: 0,
            early_inputs: None,
            ready: VecDeque::new(),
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

    /// Whether reading has reached the end of a truncated file.
    pub(super) fn is_cut_off(&self) -> bool {
        self.messages.is_cut_off()
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!(
            "`{}`, before byte {}: {cause}",
            self.path.display(),
            self.messages.offset()
        ))
    }

    /// The next event in the order of the run, and its time in nanoseconds.
    pub(super) fn next_event(&mut self) -> Result<Option<(u64, Event)>> {
        while self.ready.is_empty() {
            let Some((topic, message)) = self.messages.next().map_err(|it| self.error(it))? else {
                return Ok(self.early_frames.pop_first().map(|(_, frame)| frame));
            };
            let event = parse(topic, &message.data, &self.manifest)
                .map_err(|cause| self.error(format!("a message on {} {cause}", topic.name())))?;
            if let Some(event) = event {
                self.messages.is_row_due = match event {
                    Event::Cycle { kind, .. } => kind == CycleKind::Step,
                    Event::State { cycle, .. } => cycle == 0,
                    Event::Command(RecordedRequest {
                        request: Request::Reset {},
                        ..
                    }) => true,
                    Event::Row { .. } => false,
                    _ => self.messages.is_row_due,
                };
                self.enqueue(message.log_time, event);
            }
        }
        Ok(self.ready.pop_front())
    }

    /// A frame's time is that of its arrival, so a copy that is sorted by time has it too early.
    fn enqueue(&mut self, time: u64, event: Event) {
        match event {
            Event::Frame { position, .. } => {
                self.frame_count += 1;
                let frames = &mut self.early_frames;
                frames.insert((position, self.frame_count), (time, event));
                if frames.len() > MAX_EARLY_FRAMES {
                    self.ready.extend(frames.pop_first().map(|(_, it)| it));
                }
            }
            Event::Inputs(_) => self.early_inputs = Some((time, event)),
            Event::Cycle { cycle, step, .. } => {
                let last = [step.saturating_add(1), cycle, u64::MAX];
                while let Some(frame) = self.early_frames.first_entry()
                    && frame.key().0 <= last
                {
                    self.ready.push_back(frame.remove());
                }
                self.ready.extend(self.early_inputs.take());
                self.ready.push_back((time, event));
            }
            _ => self.ready.push_back((time, event)),
        }
    }
}

/// The manifest with the text of its files, and whether another program has rewritten the file.
/// In that case the attachments can be anywhere, in any order.
fn read_manifest(path: &Path) -> std::result::Result<(Manifest, bool), String> {
    let open = || Reader::open(path, Vec::new()).map_err(|cause| cause.to_string());
    let next = |file: &mut Reader| match file.next_attachment() {
        Ok(Some(attachment)) => Ok(attachment),
        Ok(None) => Err("it is not a whole hardloop recording: its rig is missing".to_owned()),
        Err(cause) => Err(cause.to_string()),
    };
    let mut file = open()?;
    let mut manifest = loop {
        let (name, data) = next(&mut file)?;
        if name == MANIFEST {
            break parse_manifest(&data)?;
        }
    };
    let (is_rewritten, mut file) = (file.is_rewritten(), open()?);
    let mut missing: HashMap<String, &mut String> = (manifest.rig.files.iter_mut().enumerate())
        .map(|(index, stored)| (file_attachment(index, &stored.name), &mut stored.text))
        .collect();
    while !missing.is_empty() {
        let (name, data) = next(&mut file)?;
        if let Some(text) = missing.remove(&name) {
            *text = String::from_utf8(data).map_err(|_| format!("its {name} is not UTF-8"))?;
        }
    }
    Ok((manifest, is_rewritten))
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
        (Topic::Commands, _) => Event::Command(
            serde_json::from_slice::<CommandMessage>(data)
                .map_err(bad_json)?
                .request,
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
                position: [message.step, message.turn, message.index],
            }
        }
        (Topic::Signals, [step, values @ ..]) if values.len() == manifest.signals.len() => {
            Event::Row {
                step: *step,
                values: values.iter().map(|&bits| f64::from_bits(bits)).collect(),
            }
        }
        (Topic::Cycles, &[cycle, step, kind @ 0..3, now]) => Event::Cycle {
            cycle,
            step,
            kind: [CycleKind::Step, CycleKind::Idle, CycleKind::Fault][kind as usize],
            now,
        },
        (Topic::Inputs, [_, inputs @ ..]) => Event::Inputs(inputs.to_vec().into()),
        (Topic::State, &[cycle, step, safe, gap, _, ref state @ ..]) => Event::State {
            cycle,
            step,
            is_safe: safe != 0,
            follows_gap: gap != 0,
            state: state.to_vec().into(),
        },
        _ => return Err("does not have the fields that it should".to_owned()),
    }))
}
