//! What went over each bus, and what did not.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnostics::SequenceOutcome;
use crate::frame::Id;

pub(super) const INJECTED: &str = "frames affected by injected faults";

/// Frames of the rig's own nodes, on all buses. Virtual ECUs are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Frames that went to a bus.
    pub sent: u64,
    /// Valid frames of messages that the rig receives.
    pub received: u64,
    /// Frames lost on the way out or in.
    pub dropped: u64,
}

/// The present faults of the buses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BusFaults {
    /// Buses that are bus-off, or whose interface is down.
    pub buses_down: u64,
    /// Messages that have stopped because another node sends their identifier.
    pub id_conflicts: u64,
    /// Bus logs that cannot be written.
    pub failed_logs: u64,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            sent: sum.sent + part.sent,
            received: sum.received + part.received,
            dropped: sum.dropped + part.dropped,
        })
    }
}

/// The counts of a message that a node sends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SendStatistics {
    /// The message's name.
    pub message: String,
    /// Its identifier, in hexadecimal.
    pub id: String,
    /// Frames that went to the bus.
    pub sent: u64,
    /// Frames that were due but never left.
    pub dropped: u64,
    /// Values that did not fit their signal.
    pub saturated: u64,
    /// Values that were sent although they lay outside their signal's range.
    pub out_of_range: u64,
    /// Frames with this identifier from another node. The first one stopped the message.
    pub conflicts: u64,
}

impl SendStatistics {
    pub(super) fn new(message: &str, id: Id) -> Self {
        Self {
            message: message.to_owned(),
            id: format!("0x{id}"),
            ..Self::default()
        }
    }
}

/// The counts of a message that a node receives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ReceiveStatistics {
    /// The message's name.
    pub message: String,
    /// Its identifier, in hexadecimal.
    pub id: String,
    /// Valid frames.
    pub received: u64,
    /// Times that the message fell silent.
    pub timeouts: u64,
    /// Frames refused for being shorter than the DBC says.
    pub too_short: u64,
    /// Frames refused for holding a NaN or an infinity.
    pub not_finite: u64,
    /// J1939 signals that had "not available", "error" or a reserved code in place of a value.
    pub invalid_values: u64,
    /// J1939 frames refused for coming from another source than the first.
    pub other_sources: u64,
    /// Frames refused for a wrong checksum.
    pub checksum_errors: u64,
    /// Frames whose counter repeated, skipped or was out of range.
    pub counter_errors: u64,
}

impl ReceiveStatistics {
    pub(super) fn new(message: &str, id: Id) -> Self {
        Self {
            message: message.to_owned(),
            id: format!("0x{id}"),
            ..Self::default()
        }
    }
}

/// The counts of one bus, as the rig's own node saw it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BusStatistics {
    /// The bus's name.
    pub name: String,
    /// Its interface.
    pub interface: String,
    /// The controller's last state: `active`, `warning`, `passive`, `bus_off` or `down`.
    pub state: &'static str,
    /// The share of the time that an in-process bus was busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<f64>,
    /// Its frames in all.
    #[serde(flatten)]
    pub totals: Totals,
    /// What the interface reported, by kind. Kinds that never happened are left out.
    pub events: BTreeMap<&'static str, u64>,
    /// Each message sent.
    pub send: Vec<SendStatistics>,
    /// Each message received.
    pub receive: Vec<ReceiveStatistics>,
    /// Each check and scenario that sends diagnostic requests on it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<SequenceOutcome>,
    /// A line for each thing that the user should know.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// The counts of a whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Statistics {
    /// The sum over the buses.
    #[serde(flatten)]
    pub totals: Totals,
    /// Each bus.
    pub buses: Vec<BusStatistics>,
}

impl Statistics {
    /// A line for each thing that went wrong, for the summary of a run.
    pub fn notes(&self) -> Vec<String> {
        let lines = self.buses.iter().flat_map(|bus| {
            bus.notes
                .iter()
                .map(|note| format!("bus {}: {note}", bus.name))
        });
        lines.collect()
    }

    /// The notes that a test's verdict does not already report.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let sequences = || self.buses.iter().flat_map(|bus| &bus.diagnostics);
        self.notes().into_iter().filter(move |note| {
            let is_reported = |problem: &String| note.ends_with(problem);
            !note.contains(INJECTED) && !sequences().flat_map(|it| &it.problem).any(is_reported)
        })
    }
}

/// One line for each kind of error, naming the messages that had it.
pub(super) fn message_notes(send: &[SendStatistics], receive: &[ReceiveStatistics]) -> Vec<String> {
    let sent = |what, count: fn(&SendStatistics) -> u64| {
        note(what, send.iter().map(|m| (&*m.message, count(m))))
    };
    let received = |what, count: fn(&ReceiveStatistics) -> u64| {
        note(what, receive.iter().map(|m| (&*m.message, count(m))))
    };
    let silent: Vec<_> = receive
        .iter()
        .filter(|m| m.received == 0)
        .map(|m| m.message.clone())
        .collect();
    let notes = [
        sent("frames dropped before they could leave", |m| m.dropped),
        sent(
            "STOPPED, because another node sends the same identifier (frames heard)",
            |m| m.conflicts,
        ),
        sent("values saturated", |m| m.saturated),
        sent("values sent outside the DBC's range", |m| m.out_of_range),
        received("time-outs", |m| m.timeouts),
        received("checksum errors", |m| m.checksum_errors),
        received("counter errors", |m| m.counter_errors),
        received("frames refused as too short", |m| m.too_short),
        received("frames refused as not finite", |m| m.not_finite),
        received(
            "signals not available or in error, so at safe values",
            |m| m.invalid_values,
        ),
        received(
            "frames refused for a second J1939 source; the message's `source` chooses one",
            |m| m.other_sources,
        ),
        (!silent.is_empty()).then(|| {
            format!(
                "never received, so at safe values throughout: {}",
                abbreviated_list(&silent)
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}

fn note<'a>(what: &str, counts: impl Iterator<Item = (&'a str, u64)>) -> Option<String> {
    let mut counts: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let items: Vec<_> = counts
        .iter()
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    (!items.is_empty()).then(|| format!("{what}: {}", abbreviated_list(&items)))
}

/// The first few items, and a count of the rest.
pub fn abbreviated_list(items: &[String]) -> String {
    const MAX_SHOWN: usize = 5;
    match items.split_at_checked(MAX_SHOWN) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => items.join(", "),
    }
}
