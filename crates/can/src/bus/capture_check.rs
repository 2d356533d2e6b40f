//! Checks a bus's configuration against a capture from the real bus.

use std::{collections::BTreeMap, fmt, path::Path, sync::Arc};

use crate::{
    bus::Bus,
    database::Message,
    frame::{Filter, Format, Frame, Id},
    log::{Capture, MissingFrames, Timestamp},
    protection::{CheckStatus, Checker},
    statistics::abbreviated_list,
};
use hardloop_core::input::Result;

/// Loggers lose a few frames. A wrong wrap-around makes 6% of a four-bit counter's frames fail.
const MAX_COUNTER_ERROR_RATIO: f64 = 0.01;
/// A cycle time that differs from the rig's by more than this fraction is reported.
const CYCLE_TOLERANCE: f64 = 0.1;

/// A message as the rig configures it.
struct ConfiguredMessage {
    name: String,
    filter: Filter,
    message: Arc<Message>,
    period_ms: Option<f64>,
    checker: Option<Checker>,
}

/// What the capture holds for one identifier.
#[derive(Default)]
struct ObservedMessage {
    name: String,
    period_ms: Option<f64>,
    /// The message, if the rig has it.
    message: Option<Arc<Message>>,
    checker: Option<Checker>,
    frames: u64,
    last: Option<Timestamp>,
    gaps_us: Vec<u32>,
    corrupt: u64,
    first_corrupt: Option<(Timestamp, Frame)>,
    out_of_sequence: u64,
    out_of_range: u64,
}

impl ObservedMessage {
    fn add(&mut self, time: Timestamp, frame: &Frame) {
        self.frames += 1;
        if let Some(last) = self.last.replace(time) {
            self.gaps_us
                .push(u32::try_from(time.since(last) / 1000).unwrap_or(u32::MAX));
        }
        let (Some(checker), Some(message)) = (&mut self.checker, &self.message) else {
            return;
        };
        if checker.protection.has_checksum()
            && (message.is_truncated(frame) || !checker.is_intact(frame))
        {
            self.corrupt += 1;
            self.first_corrupt.get_or_insert((time, *frame));
        }
        match checker.check_counter(frame) {
            CheckStatus::Valid => {}
            CheckStatus::CounterOutOfRange => self.out_of_range += 1,
            _ => self.out_of_sequence += 1,
        }
    }

    fn counter_fails(&self) -> bool {
        self.out_of_range > 0
            || self.out_of_sequence as f64 > MAX_COUNTER_ERROR_RATIO * self.frames as f64
    }

    /// The median gap, which is robust to lost frames and pauses. The gaps must be sorted.
    fn cycle_ms(&self) -> Option<f64> {
        self.gaps_us
            .get(self.gaps_us.len() / 2)
            .map(|&gap| f64::from(gap) / 1000.0)
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(protection) = self.checker.as_ref().map(|checker| &checker.protection) {
            notes.extend(protection.has_checksum().then(|| match self.first_corrupt {
                Some((time, frame)) => format!(
                    "checksum WRONG in {} frames, first ({time}) {frame}",
                    self.corrupt
                ),
                None => "checksum right".to_owned(),
            }));
            notes.extend(protection.has_counter().then(|| {
                match self.out_of_sequence + self.out_of_range {
                    0 => "counter right".to_owned(),
                    count if self.counter_fails() => format!("counter WRONG in {count} frames"),
                    count => format!("counter right but for {count} frames"),
                }
            }));
        }
        if let (Some(seen), Some(set)) = (self.cycle_ms(), self.period_ms)
            && (seen - set).abs() > CYCLE_TOLERANCE * set
        {
            notes.push(format!("the rig has {set} ms"));
        }
        notes
    }
}

/// The cycle times in a capture, and what it says of a bus's counters and checksums.
/// It displays as a table.
pub struct CaptureCheck {
    observations: BTreeMap<Id, ObservedMessage>,
    /// Protected messages that the capture lacks.
    unverified: Vec<String>,
    shares_a_message: bool,
    missing: MissingFrames,
}

impl CaptureCheck {
    pub(crate) fn of(bus: &Bus, path: &Path) -> Result<Self> {
        let mut configured_messages = configured_messages(bus);
        configured_messages.sort_by_key(|expected| std::cmp::Reverse(expected.filter.mask));
        let mut observations = BTreeMap::<Id, ObservedMessage>::new();
        let capture = Capture {
            path: path.to_owned(),
            channel: bus.settings.channel.clone(),
            encoding: bus.settings.log_encoding,
        };
        let (missing, _) = capture.read(|time, frame| {
            let id = frame.id();
            let new_observation = || match configured_messages
                .iter()
                .find(|expected| expected.filter.passes(id))
            {
                Some(ConfiguredMessage {
                    name,
                    message,
                    period_ms,
                    checker,
                    ..
                }) => ObservedMessage {
                    name: name.clone(),
                    message: Some(Arc::clone(message)),
                    period_ms: *period_ms,
                    checker: checker.clone(),
                    ..ObservedMessage::default()
                },
                None => {
                    let name = bus
                        .database
                        .message_of(id)
                        .map_or("(not in the DBC)", |message| &message.name);
                    ObservedMessage {
                        name: name.to_owned(),
                        ..ObservedMessage::default()
                    }
                }
            };
            if frame.format() != Format::Remote {
                observations
                    .entry(id)
                    .or_insert_with(new_observation)
                    .add(time, frame);
            }
        })?;
        observations
            .values_mut()
            .for_each(|observed| observed.gaps_us.sort_unstable());
        let is_seen = |expected: &ConfiguredMessage| {
            observations.keys().any(|&id| expected.filter.passes(id))
        };
        let unverified = configured_messages
            .iter()
            .filter(|expected| expected.checker.is_some() && !is_seen(expected));
        let unverified = unverified.map(|expected| expected.name.clone()).collect();
        Ok(Self {
            shares_a_message: configured_messages.iter().any(is_seen),
            unverified,
            observations,
            missing,
        })
    }

    /// Whether the capture has a message of the rig, a protected one if there are any, and
    /// contradicts no counter or checksum.
    pub fn passed(&self) -> bool {
        let verifies_any = self.observations.values().any(|it| it.checker.is_some());
        self.shares_a_message
            && (verifies_any || self.unverified.is_empty())
            && self
                .observations
                .values()
                .all(|observed| observed.corrupt == 0 && !observed.counter_fails())
    }
}

/// The rig's own node takes precedence over the virtual ECUs.
fn configured_messages(bus: &Bus) -> Vec<ConfiguredMessage> {
    let mut found = Vec::<ConfiguredMessage>::new();
    for node in bus.members.iter().map(|member| &member.node) {
        let sent = node.senders.iter().map(|sender| {
            let period_ms = sender
                .timing
                .period
                .map(|period| period.nanos() as f64 / 1e6);
            (
                &sender.message,
                period_ms,
                sender.protection.clone().map(Checker::new),
            )
        });
        let received = node
            .receivers
            .iter()
            .map(|receiver| (&receiver.message, None, receiver.checker.clone()));
        for (message, period_ms, checker) in sent.chain(received) {
            match found.iter_mut().find(|known| known.filter.id == message.id) {
                Some(known) => {
                    (known.period_ms, known.checker) = (
                        known.period_ms.or(period_ms),
                        known.checker.take().or(checker),
                    )
                }
                None => found.push(ConfiguredMessage {
                    name: message.name.clone(),
                    filter: message.filter(),
                    message: Arc::clone(message),
                    period_ms,
                    checker,
                }),
            }
        }
    }
    found
}

impl fmt::Display for CaptureCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .observations
            .values()
            .map(|observed| observed.name.len())
            .fold(7, usize::max);
        writeln!(
            f,
            "{:>8}  {:width$}  {:>8}  {:>12}",
            "id", "message", "frames", "cycle"
        )?;
        for (id, observed) in &self.observations {
            let cycle = observed
                .cycle_ms()
                .map_or("-".to_owned(), |ms| format!("{ms:.1} ms"));
            let row = format!(
                "{:>8}  {:width$}  {:>8}  {cycle:>12}  {}",
                id.to_string(),
                observed.name,
                observed.frames,
                observed.notes().join("; ")
            );
            writeln!(f, "{}", row.trim_end())?;
        }
        if !self.unverified.is_empty() {
            writeln!(
                f,
                "protected, but not in the capture, so not verified: {}",
                abbreviated_list(&self.unverified)
            )?;
        }
        if let Some(warning) = self.missing.warning() {
            writeln!(f, "{warning}")?;
        }
        if !self.shares_a_message {
            writeln!(
                f,
                "the capture has none of the messages that the rig sends or receives"
            )?;
        }
        Ok(())
    }
}
