//! Reading the rig, once for all browsers.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tungstenite::Message;

use super::{
    Shared, lock,
    samples::{Batch, History, thin},
    seat::{self, Seat, Watch},
    source::Feed,
};
use crate::control::json::items;
use hardloop_core::input::Result;

const RUN_HAS_ENDED: &str = "the run has ended";
const TICK: Duration = Duration::from_millis(33);
const SURVEY_EVERY: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_millis(250);
/// A pose that has more bytes than this is read less often, in proportion.
const POSE_BYTES_PER_TICK: usize = 32 << 10;
/// The most rows of one tick. Faster rigs are thinned; a recording that jumps is thinned less.
const MAX_ROWS: [usize; 2] = [256, 4096];
/// The most numbers that are kept of the past, of a run and of a recording.
const MAX_REMEMBERED: [usize; 2] = [1 << 20, 1 << 22];
/// How many signals are followed while nobody watches them, of a run and of a recording.
const MAX_STANDING: [usize; 2] = [48, 512];

/// What is known of the rig while it can be reached.
struct Contact {
    greeting: Message,
    revision: Value,
    has_plants: bool,
    /// Every signal and column.
    names: BTreeSet<String>,
    standing: Vec<String>,
}

struct Hub<'a> {
    shared: &'a Shared,
    seats: Vec<Arc<Seat>>,
    contact: Option<Contact>,
    feed: Option<(Feed, Arc<[String]>)>,
    history: History,
    /// How often time has gone back.
    epoch: u32,
    /// The step and `t` of the last row.
    last: Option<(f64, f64)>,
    /// The time from one row to the next, or 0 before there have been two.
    period: f64,
    next_pose: Instant,
    next_survey: Instant,
}

pub(super) fn run(shared: &Shared) {
    let mut hub = Hub {
        shared,
        seats: Vec::new(),
        contact: None,
        feed: None,
        history: History::default(),
        epoch: 0,
        last: None,
        period: 0.0,
        next_pose: Instant::now(),
        next_survey: Instant::now(),
    };
    while !shared.is_closing.load(Relaxed) {
        let began = Instant::now();
        hub.seats.clone_from(&lock(&shared.seats));
        if let Err(error) = hub.tick() {
            hub.sign_off(match error.message() {
                // A run that ends in order says so first.
                RUN_HAS_ENDED => "the rig has hung up",
                cause => cause,
            });
            (hub.contact, hub.feed, hub.last) = (None, None, None);
            (hub.history, hub.epoch) = (History::default(), hub.epoch.wrapping_add(1));
            thread::sleep(RETRY);
        }
        thread::sleep(TICK.saturating_sub(began.elapsed()));
    }
    hub.seats.clone_from(&lock(&shared.seats));
    hub.sign_off("the console has been stopped");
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
    seat::text(&fields)
}

impl Contact {
    fn new(rig: Value, shared: &Shared) -> Self {
        let signals = items(&rig["signals"]).filter_map(|signal| signal["name"].as_str());
        let signals: Vec<&str> = signals.collect();
        let columns = Vec::from_iter(texts(&rig["column_order"]));
        let keys = columns.iter().copied();
        let names = BTreeSet::from_iter(signals.iter().copied().chain(keys).map(str::to_owned));

        let is_recording = shared.source.is_recording();
        let plotted = items(&rig["layout"]["plots"]).flat_map(texts);
        let standing: Vec<String> = plotted
            .map(|name| rig["columns"][name].as_str().unwrap_or(name))
            .chain(
                columns
                    .iter()
                    .filter_map(|&name| rig["columns"][name].as_str()),
            )
            .chain(signals.iter().copied().filter(|_| is_recording))
            .flat_map(|name| [name.to_owned(), format!("{name}.sigma")])
            .filter(|name| names.contains(name))
            .take(MAX_STANDING[usize::from(is_recording)])
            .collect();
        let mut greeting = rig.clone();
        greeting["read_only"] = shared.guard.is_read_only.into();
        Self {
            revision: rig["revision"].clone(),
            has_plants: items(&rig["plants"]).next().is_some(),
            greeting: event(greeting, "rig"),
            names,
            standing,
        }
    }
}

impl Hub<'_> {
    fn ask(&self, command: &str) -> Result<Value> {
        self.shared.source.answer(json!({ "command": command }))
    }

    /// Returns the message's length.
    fn tell_all(&self, fields: Value, name: &'static str) -> usize {
        let message = event(fields, name);
        for seat in &self.seats {
            match name {
                "pose" | "survey" => seat.send_newest(name, message.clone()),
                _ => seat.send(message.clone()),
            }
        }
        message.len()
    }

    /// Sends the last rows, and then how the run ended. If it has not, the browsers are told `cause`.
    fn sign_off(&mut self, cause: &str) {
        _ = self.pass_on_rows(u64::MAX);
        let feed = self.feed.as_mut().map(|(feed, _)| feed);
        match self.shared.source.final_view(feed) {
            Some(mut last) => {
                if last["survey"].is_object() {
                    self.add_counts(&mut last["survey"]);
                }
                self.tell_all(last, "ended")
            }
            None => self.tell_all(json!({ "error": cause }), "lost"),
        };
    }

    fn add_counts(&self, survey: &mut Value) {
        survey["samples_dropped"] = lock(&self.shared.counts).samples_dropped.into();
        survey["clients"] = self.seats.len().into();
    }

    fn tick(&mut self) -> Result<()> {
        let contact = match self.contact.take() {
            Some(contact) => contact,
            None => {
                for seat in &self.seats {
                    lock(&seat.progress).knows_the_rig = false;
                }
                Contact::new(self.ask("describe")?, self.shared)
            }
        };
        let mut wanted = BTreeSet::from_iter(contact.standing.iter().cloned());
        for seat in &self.seats {
            let progress = &mut *lock(&seat.progress);
            if !std::mem::replace(&mut progress.knows_the_rig, true) {
                seat.send(contact.greeting.clone());
                self.next_survey = Instant::now();
            }
            if let Some(wish) = progress.wish.take() {
                seat.send(self.samples(&wish, &self.history.recall(&wish.signals)));
                progress.watch = wish;
            }
            let watched = progress.watch.signals.iter();
            wanted.extend(watched.filter(|it| contact.names.contains(*it)).cloned());
        }
        let followed = self.follow(wanted.into_iter().collect());
        if self.feed.is_none() {
            return followed;
        }
        self.pass_on_rows(u64::MAX)?;
        let shown = followed.and_then(|()| Ok(self.seats.is_empty() || self.show(&contact)?));
        // The feed is still there, so this is the same run, as when its program is at a breakpoint.
        let is_current = shown.unwrap_or_else(|error| {
            if error.message() != RUN_HAS_ENDED {
                self.tell_all(json!({ "error": error.message() }), "stalled");
                thread::sleep(RETRY);
            }
            true
        });
        self.contact = is_current.then_some(contact);
        Ok(())
    }

    /// Sends the pose and the survey if they are due. Returns false if a parameter has changed.
    fn show(&mut self, contact: &Contact) -> Result<bool> {
        let now = Instant::now();
        if contact.has_plants && now >= self.next_pose {
            let bytes = self.tell_all(self.ask("pose")?, "pose");
            self.next_pose = now + TICK * (bytes / POSE_BYTES_PER_TICK) as u32;
        }
        if now < self.next_survey {
            return Ok(true);
        }
        self.next_survey = now + SURVEY_EVERY;
        let read_ms = self.shared.clock_ms();
        let mut survey = self.ask("survey")?;
        let is_current = survey["revision"] == contact.revision;
        survey["read_ms"] = read_ms.into();
        self.add_counts(&mut survey);
        self.tell_all(survey, "survey");
        Ok(is_current)
    }

    /// Subscribes to exactly these signals, and neither loses a row nor repeats one.
    fn follow(&mut self, signals: Arc<[String]>) -> Result<()> {
        if self.feed.as_ref().is_some_and(|(_, old)| *old == signals) {
            return Ok(());
        }
        let feed = self.shared.source.subscribe(&signals)?;
        self.pass_on_rows(feed.since)?;
        if self.feed.replace((feed, signals)).is_none() {
            self.shared.source.begin();
        }
        Ok(())
    }

    fn pass_on_rows(&mut self, last_step: u64) -> Result<()> {
        let Some((feed, signals)) = &mut self.feed else {
            return Ok(());
        };
        let (signals, dropped, mut numbers) = (Arc::clone(signals), feed.dropped, Vec::new());
        let outcome = feed.drain(&mut numbers);
        lock(&self.shared.counts).samples_dropped += feed.dropped.saturating_sub(dropped);

        let mut unbroken = Vec::new();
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
                    self.publish(&signals, std::mem::take(&mut unbroken));
                    self.publish(&Arc::default(), vec![then.midpoint(t)]);
                }
                _ => {
                    unbroken.clear();
                    (self.history, self.epoch) = (History::default(), self.epoch.wrapping_add(1));
                }
            }
            unbroken.extend(&row[1..]);
        }
        self.publish(&signals, unbroken);
        outcome
    }

    fn publish(&mut self, signals: &Arc<[String]>, numbers: Vec<f64>) {
        if numbers.is_empty() {
            return;
        }
        let kind = usize::from(self.shared.source.is_recording());
        let mut numbers = thin(numbers, 1 + signals.len(), MAX_ROWS[kind]);
        numbers.shrink_to_fit();
        let batch = Batch {
            signals: Arc::clone(signals),
            numbers,
        };
        for seat in &self.seats {
            let watch = &lock(&seat.progress).watch;
            if !watch.signals.is_empty() {
                seat.send(self.samples(watch, &batch.project(&watch.signals)));
            }
        }
        self.history.add(batch, MAX_REMEMBERED[kind]);
    }

    fn samples(&self, watch: &Watch, numbers: &[f64]) -> Message {
        let head = [f64::from(watch.id), f64::from(self.epoch)];
        let bytes = head.iter().chain(numbers).flat_map(|it| it.to_le_bytes());
        Message::binary(bytes.collect::<Vec<u8>>())
    }
}
