//! A bus's configuration held against a capture from the real thing.

use std::{collections::BTreeMap, fmt, path::Path, sync::Arc};

use super::{
    bus::Bus,
    dbc::Message,
    frame::{Filter, Format, Frame, Id},
    log::{Capture, Omissions, Stamp},
    protection::{Verdict, Verifier},
    statistics::shortlist,
};
use hardloop_core::input::Result;

/// Loggers lose the odd frame. A wrong wrap-around costs a four-bit counter over 6% of them.
const TOLERATED_SKIPS: f64 = 0.01;
/// A cycle time this far from the rig's is pointed out.
const TOLERATED_CYCLE: f64 = 0.1;

/// What the rig says of a message.
struct Expectation {
    name: String,
    filter: Filter,
    message: Arc<Message>,
    period_ms: Option<f64>,
    verifier: Option<Verifier>,
}

/// What the capture holds for one identifier.
#[derive(Default)]
struct Finding {
    name: String,
    period_ms: Option<f64>,
    /// The message, if the rig has it.
    message: Option<Arc<Message>>,
    verifier: Option<Verifier>,
    frames: u64,
    last: Option<Stamp>,
    gaps_us: Vec<u32>,
    corrupt: u64,
    first_corrupt: Option<(Stamp, Frame)>,
    out_of_step: u64,
    out_of_range: u64,
}

impl Finding {
    fn add(&mut self, time: Stamp, frame: &Frame) {
        self.frames += 1;
        if let Some(last) = self.last.replace(time) {
            self.gaps_us
                .push(u32::try_from(time.since(last) / 1000).unwrap_or(u32::MAX));
        }
        let (Some(verifier), Some(message)) = (&mut self.verifier, &self.message) else {
            return;
        };
        if verifier.protection.has_checksum()
            && (message.is_cut_short(frame) || !verifier.is_intact(frame))
        {
            self.corrupt += 1;
            self.first_corrupt.get_or_insert((time, *frame));
        }
        match verifier.follow_counter(frame) {
            Verdict::Valid => {}
            Verdict::CounterOutOfRange => self.out_of_range += 1,
            _ => self.out_of_step += 1,
        }
    }

    fn counter_fails(&self) -> bool {
        self.out_of_range > 0 || self.out_of_step as f64 > TOLERATED_SKIPS * self.frames as f64
    }

    /// The median gap, which lost frames and pauses leave alone. The gaps are sorted.
    fn cycle_ms(&self) -> Option<f64> {
        self.gaps_us
            .get(self.gaps_us.len() / 2)
            .map(|&gap| f64::from(gap) / 1000.0)
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let Some(protection) = self.verifier.as_ref().map(|verifier| &verifier.protection) {
            remarks.extend(protection.has_checksum().then(|| match self.first_corrupt {
                Some((time, frame)) => format!(
                    "checksum WRONG in {} frames, first ({time}) {frame}",
                    self.corrupt
                ),
                None => "checksum right".to_owned(),
            }));
            remarks.extend(protection.has_counter().then(|| {
                match self.out_of_step + self.out_of_range {
                    0 => "counter right".to_owned(),
                    count if self.counter_fails() => format!("counter WRONG in {count} frames"),
                    count => format!("counter right but for {count} frames"),
                }
            }));
        }
        if let (Some(seen), Some(set)) = (self.cycle_ms(), self.period_ms)
            && (seen - set).abs() > TOLERATED_CYCLE * set
        {
            remarks.push(format!("the rig has {set} ms"));
        }
        remarks
    }
}

/// The cycle times in a capture, and what it says of a bus's counters and checksums.
/// It displays as a table.
pub struct Audit {
    findings: BTreeMap<Id, Finding>,
    /// Protected messages that the capture lacks.
    unverified: Vec<String>,
    shares_a_message: bool,
    omissions: Omissions,
}

impl Audit {
    pub(super) fn of(bus: &Bus, path: &Path) -> Result<Self> {
        let mut expectations = expectations(bus);
        expectations.sort_by_key(|expected| std::cmp::Reverse(expected.filter.mask));
        let mut findings = BTreeMap::<Id, Finding>::new();
        let capture = Capture {
            path: path.to_owned(),
            channel: bus.settings.channel.clone(),
            encoding: bus.settings.log_encoding,
        };
        let (omissions, _) = capture.read(|time, frame| {
            let id = frame.id();
            let first_sight = || match expectations
                .iter()
                .find(|expected| expected.filter.passes(id))
            {
                Some(Expectation {
                    name,
                    message,
                    period_ms,
                    verifier,
                    ..
                }) => Finding {
                    name: name.clone(),
                    message: Some(Arc::clone(message)),
                    period_ms: *period_ms,
                    verifier: verifier.clone(),
                    ..Finding::default()
                },
                None => {
                    let name = bus
                        .database
                        .message_of(id)
                        .map_or("(not in the DBC)", |message| &message.name);
                    Finding {
                        name: name.to_owned(),
                        ..Finding::default()
                    }
                }
            };
            if frame.format() != Format::Remote {
                findings
                    .entry(id)
                    .or_insert_with(first_sight)
                    .add(time, frame);
            }
        })?;
        findings
            .values_mut()
            .for_each(|finding| finding.gaps_us.sort_unstable());
        let is_seen =
            |expected: &Expectation| findings.keys().any(|&id| expected.filter.passes(id));
        let unverified = expectations
            .iter()
            .filter(|expected| expected.verifier.is_some() && !is_seen(expected));
        let unverified = unverified.map(|expected| expected.name.clone()).collect();
        Ok(Self {
            shares_a_message: expectations.iter().any(is_seen),
            unverified,
            findings,
            omissions,
        })
    }

    /// Whether the capture has a message of the rig, a protected one if there are any, and
    /// contradicts no counter or checksum.
    pub fn passed(&self) -> bool {
        let verifies_any = self.findings.values().any(|it| it.verifier.is_some());
        self.shares_a_message
            && (verifies_any || self.unverified.is_empty())
            && self
                .findings
                .values()
                .all(|finding| finding.corrupt == 0 && !finding.counter_fails())
    }
}

/// The rig's own node decides, and after it the virtual ECUs.
fn expectations(bus: &Bus) -> Vec<Expectation> {
    let mut found = Vec::<Expectation>::new();
    for node in bus.members.iter().map(|member| &member.node) {
        let sent = node.senders.iter().map(|sender| {
            let period_ms = sender
                .timing
                .period
                .map(|period| period.nanos() as f64 / 1e6);
            (
                &sender.message,
                period_ms,
                sender.protection.clone().map(Verifier::new),
            )
        });
        let received = node
            .receivers
            .iter()
            .map(|receiver| (&receiver.message, None, receiver.verifier.clone()));
        for (message, period_ms, verifier) in sent.chain(received) {
            match found.iter_mut().find(|known| known.filter.id == message.id) {
                Some(known) => {
                    (known.period_ms, known.verifier) = (
                        known.period_ms.or(period_ms),
                        known.verifier.take().or(verifier),
                    )
                }
                None => found.push(Expectation {
                    name: message.name.clone(),
                    filter: message.filter(),
                    message: Arc::clone(message),
                    period_ms,
                    verifier,
                }),
            }
        }
    }
    found
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .findings
            .values()
            .map(|finding| finding.name.len())
            .fold(7, usize::max);
        writeln!(
            f,
            "{:>8}  {:width$}  {:>8}  {:>12}",
            "id", "message", "frames", "cycle"
        )?;
        for (id, finding) in &self.findings {
            let cycle = finding
                .cycle_ms()
                .map_or("-".to_owned(), |ms| format!("{ms:.1} ms"));
            let row = format!(
                "{:>8}  {:width$}  {:>8}  {cycle:>12}  {}",
                id.to_string(),
                finding.name,
                finding.frames,
                finding.remarks().join("; ")
            );
            writeln!(f, "{}", row.trim_end())?;
        }
        if !self.unverified.is_empty() {
            writeln!(
                f,
                "protected, but not in the capture, so not verified: {}",
                shortlist(&self.unverified)
            )?;
        }
        if let Some(warning) = self.omissions.warning() {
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
