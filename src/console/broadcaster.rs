//! Reads the rig once, and sends the result to every browser.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tungstenite::Message;

use super::{
    ConsoleState, lock,
    samples::{Batch, History, decimate},
    session::{self, BrowserSession, WatchList},
    source::SampleStream,
};
use crate::control::json::items;
use hardloop_core::input::Result;

const RUN_HAS_ENDED: &str = "the run has ended";
const TICK: Duration = Duration::from_millis(33);
const SURVEY_PERIOD: Duration = Duration::from_millis(250);
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// A pose that has more bytes than this is read less often, in proportion.
const POSE_BYTES_PER_TICK: usize = 32 << 10;
/// The most rows of one tick. Faster rigs are decimated; a recording that jumps is decimated less.
const MAX_ROWS: [usize; 2] = [256, 4096];
/// The most numbers that are kept of the past, of a run and of a recording.
const MAX_HISTORY_VALUES: [usize; 2] = [1 << 20, 1 << 22];
/// How many signals are followed while nobody watches them, of a run and of a recording.
const MAX_ALWAYS_SUBSCRIBED: [usize; 2] = [48, 512];

/// What is known of the rig while it can be reached.
struct RigInfo {
    description: Message,
    revision: Value,
    has_plants: bool,
    /// Every signal and column.
    names: BTreeSet<String>,
    always_subscribed: Vec<String>,
}

struct Broadcaster<'a> {
    shared: &'a ConsoleState,
    sessions: Vec<Arc<BrowserSession>>,
    rig_info: Option<RigInfo>,
    stream: Option<(SampleStream, Arc<[String]>)>,
    history: History,
    /// Counts the resets and the jumps back in time.
    epoch: u32,
    /// The step and `t` of the last row.
    last: Option<(f64, f64)>,
    /// The time from one row to the next, or 0 before there have been two.
    period: f64,
    next_pose: Instant,
    next_survey: Instant,
}

pub(super) fn run(shared: &ConsoleState) {
    let mut broadcaster = Broadcaster {
        shared,
        sessions: Vec::new(),
        rig_info: None,
        stream: None,
        history: History::default(),
        epoch: 0,
        last: None,
        period: 0.0,
        next_pose: Instant::now(),
        next_survey: Instant::now(),
    };
    while !shared.is_closing.load(Relaxed) {
        let began = Instant::now();
        broadcaster.sessions.clone_from(&lock(&shared.sessions));
        if let Err(error) = broadcaster.tick() {
            broadcaster.announce_end(match error.message() {
                // A run that ends in order says so first.
                RUN_HAS_ENDED => "the rig has hung up",
                cause => cause,
            });
            (broadcaster.rig_info, broadcaster.stream, broadcaster.last) = (None, None, None);
            (broadcaster.history, broadcaster.epoch) =
                (History::default(), broadcaster.epoch.wrapping_add(1));
            thread::sleep(RETRY_DELAY);
        }
        thread::sleep(TICK.saturating_sub(began.elapsed()));
    }
    broadcaster.sessions.clone_from(&lock(&shared.sessions));
    broadcaster.announce_end("the console has been stopped");
    shared.has_ended.store(true, Relaxed);
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn event(mut fields: Value, name: &str) -> Message {
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("ok");
        fields.insert("event".to_owned(), name.into());
    }
    session::text(&fields)
}

impl RigInfo {
    fn new(rig: Value, shared: &ConsoleState) -> Self {
        let signals = items(&rig["signals"]).filter_map(|signal| signal["name"].as_str());
        let signals: Vec<&str> = signals.collect();
        let columns = Vec::from_iter(texts(&rig["column_order"]));
        let keys = columns.iter().copied();
        let names = BTreeSet::from_iter(signals.iter().copied().chain(keys).map(str::to_owned));

        let is_recording = shared.source.is_recording();
        let plotted = items(&rig["layout"]["plots"]).flat_map(texts);
        let always_subscribed: Vec<String> = plotted
            .map(|name| rig["columns"][name].as_str().unwrap_or(name))
            .chain(
                columns
                    .iter()
                    .filter_map(|&name| rig["columns"][name].as_str()),
            )
            .chain(signals.iter().copied().filter(|_| is_recording))
            .flat_map(|name| [name.to_owned(), format!("{name}.sigma")])
            .filter(|name| names.contains(name))
            .take(MAX_ALWAYS_SUBSCRIBED[usize::from(is_recording)])
            .collect();
        let mut description = rig.clone();
        description["read_only"] = shared.access_control.is_read_only.into();
        Self {
            revision: rig["revision"].clone(),
            has_plants: items(&rig["plants"]).next().is_some(),
            description: event(description, "rig"),
            names,
            always_subscribed,
        }
    }
}

impl Broadcaster<'_> {
    fn ask(&self, command: &str) -> Result<Value> {
        self.shared.source.answer(json!({ "command": command }))
    }

    /// Returns the message's length.
    fn broadcast(&self, fields: Value, name: &'static str) -> usize {
        let message = event(fields, name);
        for session in &self.sessions {
            match name {
                "pose" | "survey" => session.send_newest(name, message.clone()),
                _ => session.send(message.clone()),
            }
        }
        message.len()
    }

    /// Sends the last rows, and then how the run ended. If it has not, the browsers are told `cause`.
    fn announce_end(&mut self, cause: &str) {
        _ = self.forward_rows(u64::MAX);
        let stream = self.stream.as_mut().map(|(stream, _)| stream);
        match self.shared.source.final_view(stream) {
            Some(mut last) => {
                if last["survey"].is_object() {
                    self.add_counts(&mut last["survey"]);
                }
                self.broadcast(last, "ended")
            }
            None => self.broadcast(json!({ "error": cause }), "lost"),
        };
    }

    fn add_counts(&self, survey: &mut Value) {
        survey["samples_dropped"] = lock(&self.shared.counts).samples_dropped.into();
        survey["clients"] = self.sessions.len().into();
    }

    fn tick(&mut self) -> Result<()> {
        let rig_info = match self.rig_info.take() {
            Some(rig_info) => rig_info,
            None => {
                for session in &self.sessions {
                    lock(&session.state).has_description = false;
                }
                RigInfo::new(self.ask("describe")?, self.shared)
            }
        };
        let mut wanted = BTreeSet::from_iter(rig_info.always_subscribed.iter().cloned());
        for session in &self.sessions {
            let state = &mut *lock(&session.state);
            if !std::mem::replace(&mut state.has_description, true) {
                session.send(rig_info.description.clone());
                self.next_survey = Instant::now();
            }
            if let Some(requested) = state.requested.take() {
                session
                    .send(self.samples(&requested, &self.history.replay_rows(&requested.signals)));
                state.watch = requested;
            }
            let watched = state.watch.signals.iter();
            wanted.extend(watched.filter(|it| rig_info.names.contains(*it)).cloned());
        }
        let subscribed = self.subscribe(wanted.into_iter().collect());
        if self.stream.is_none() {
            return subscribed;
        }
        self.forward_rows(u64::MAX)?;
        let sent =
            subscribed.and_then(|()| Ok(self.sessions.is_empty() || self.send_views(&rig_info)?));
        // The stream is still there, so this is the same run, as when its program is at a
        // breakpoint.
        let is_current = sent.unwrap_or_else(|error| {
            if error.message() != RUN_HAS_ENDED {
                self.broadcast(json!({ "error": error.message() }), "stalled");
                thread::sleep(RETRY_DELAY);
            }
            true
        });
        self.rig_info = is_current.then_some(rig_info);
        Ok(())
    }

    /// Sends the pose and the survey if they are due. Returns false if a parameter has changed.
    fn send_views(&mut self, rig_info: &RigInfo) -> Result<bool> {
        let now = Instant::now();
        if rig_info.has_plants && now >= self.next_pose {
            let bytes = self.broadcast(self.ask("pose")?, "pose");
            self.next_pose = now + TICK * (bytes / POSE_BYTES_PER_TICK) as u32;
        }
        if now < self.next_survey {
            return Ok(true);
        }
        self.next_survey = now + SURVEY_PERIOD;
        let read_ms = self.shared.clock_ms();
        let mut survey = self.ask("survey")?;
        let is_current = survey["revision"] == rig_info.revision;
        survey["read_ms"] = read_ms.into();
        self.add_counts(&mut survey);
        self.broadcast(survey, "survey");
        Ok(is_current)
    }

    /// Subscribes to exactly these signals, and neither loses a row nor repeats one.
    fn subscribe(&mut self, signals: Arc<[String]>) -> Result<()> {
        if self.stream.as_ref().is_some_and(|(_, old)| *old == signals) {
            return Ok(());
        }
        let stream = self.shared.source.subscribe(&signals)?;
        self.forward_rows(stream.since)?;
        if self.stream.replace((stream, signals)).is_none() {
            self.shared.source.begin();
        }
        Ok(())
    }

    fn forward_rows(&mut self, last_step: u64) -> Result<()> {
        let Some((stream, signals)) = &mut self.stream else {
            return Ok(());
        };
        let (signals, dropped, mut numbers) = (Arc::clone(signals), stream.dropped, Vec::new());
        let outcome = stream.drain(&mut numbers);
        lock(&self.shared.counts).samples_dropped += stream.dropped.saturating_sub(dropped);

        let mut contiguous = Vec::new();
        let rows = numbers.chunks_exact(2 + signals.len());
        for row in rows.take_while(|row| row[0] as u64 <= last_step) {
            let (step, t) = (row[0], row[1]);
            // Rows that are missing can hide a reset, after which less time has passed than steps.
            let is_one_run =
                |steps: f64, time: f64| time > 0.0 && time > (steps - 0.5) * self.period;
            match self.last.replace((step, t)) {
                Some((before, then)) if t > then && step == before + 1.0 => self.period = t - then,
                Some((before, then)) if is_one_run(step - before, t - then) => {
                    // A row of NaN breaks the lines where rows are missing.
                    self.publish(&signals, std::mem::take(&mut contiguous));
                    self.publish(&Arc::default(), vec![then.midpoint(t)]);
                }
                _ => {
                    contiguous.clear();
                    (self.history, self.epoch) = (History::default(), self.epoch.wrapping_add(1));
                }
            }
            contiguous.extend(&row[1..]);
        }
        self.publish(&signals, contiguous);
        outcome
    }

    fn publish(&mut self, signals: &Arc<[String]>, numbers: Vec<f64>) {
        if numbers.is_empty() {
            return;
        }
        let kind = usize::from(self.shared.source.is_recording());
        let mut numbers = decimate(numbers, 1 + signals.len(), MAX_ROWS[kind]);
        numbers.shrink_to_fit();
        let batch = Batch {
            signals: Arc::clone(signals),
            numbers,
        };
        for session in &self.sessions {
            let watch = &lock(&session.state).watch;
            if !watch.signals.is_empty() {
                session.send(self.samples(watch, &batch.project(&watch.signals)));
            }
        }
        self.history.add(batch, MAX_HISTORY_VALUES[kind]);
    }

    fn samples(&self, watch: &WatchList, numbers: &[f64]) -> Message {
        let head = [f64::from(watch.id), f64::from(self.epoch)];
        let bytes = head.iter().chain(numbers).flat_map(|it| it.to_le_bytes());
        Message::binary(bytes.collect::<Vec<u8>>())
    }
}
