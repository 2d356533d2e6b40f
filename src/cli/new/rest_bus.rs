//! Chooses which messages a new rest-bus rig sends and receives, and their timing.

use hardloop_can::{
    Bitrate,
    database::{Database, Message},
};

/// The periods tried for messages that have none, until the bus load is under the target.
const FALLBACK_PERIODS_MS: [u32; 6] = [100, 200, 500, 1000, 2000, 5000];
const TARGET_BUS_LOAD: f64 = 0.6;

/// A rest-bus rig. `Display` gives its rig file.
pub(super) struct RestBus<'a> {
    pub database: &'a Database,
    pub ecu: Option<&'a str>,
    pub dbc: &'a str,
    pub encoding: Option<&'a str>,
    pub sent: Vec<&'a Message>,
    /// The other nodes' messages that are not sent, and why.
    pub omissions: Vec<(&'a Message, OmitReason)>,
    pub received: Vec<&'a Message>,
    pub bitrate: Bitrate,
    pub fallback_ms: u32,
}

/// Why a message is not sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OmitReason {
    TooLong,
    NoId,
    Diagnostic,
    NoSource,
}

impl OmitReason {
    fn of(message: &Message, database: &Database) -> Option<Self> {
        if message.blank_frame().is_none() {
            Some(Self::TooLong)
        } else if message.is_id_truncated {
            Some(Self::NoId)
        } else if message.is_diagnostic() {
            Some(Self::Diagnostic)
        } else {
            (message.lacks_source() && database.address_of(&message.senders).is_none())
                .then_some(Self::NoSource)
        }
    }
}

pub(super) fn lacks_cycle_time(message: &Message) -> bool {
    message.cycle_ms.is_none() && !message.is_event_driven()
}

impl<'a> RestBus<'a> {
    pub fn new(
        database: &'a Database,
        ecu: Option<&'a str>,
        dbc: &'a str,
        encoding: Option<&'a str>,
    ) -> Self {
        let (mut sent, mut received, mut omissions) = (Vec::new(), Vec::new(), Vec::new());
        for message in database.current_messages().map(|message| &**message) {
            let is_from_ecu = message
                .senders
                .iter()
                .any(|node| Some(node.as_str()) == ecu);
            match OmitReason::of(message, database) {
                Some(why) if why == OmitReason::TooLong || !is_from_ecu => {
                    omissions.push((message, why))
                }
                _ if is_from_ecu => received.push(message),
                _ => sent.push(message),
            }
        }
        let mut rest_bus = Self {
            database,
            ecu,
            dbc,
            encoding,
            sent,
            omissions,
            received,
            bitrate: Bitrate::of(database),
            fallback_ms: FALLBACK_PERIODS_MS[0],
        };
        if database.bitrate.is_none() && rest_bus.load(f64::INFINITY) > 0.85 {
            rest_bus.bitrate.nominal = 1_000_000;
        }
        let limit = TARGET_BUS_LOAD.max(rest_bus.load(f64::INFINITY) + 0.05);
        for ms in FALLBACK_PERIODS_MS {
            rest_bus.fallback_ms = ms;
            if rest_bus.load(ms.into()) <= limit {
                break;
            }
        }
        rest_bus
    }

    /// The step: a millisecond, unless a message that may be sent has a shorter cycle.
    pub fn step_ms(&self) -> f64 {
        let sent = self
            .sent
            .iter()
            .copied()
            .chain(self.omitted(OmitReason::NoSource));
        let shortest = sent.filter_map(Message::period_ms).fold(1.0, f64::min);
        (shortest * 1e6).round().max(1.0) / 1e6
    }

    fn load(&self, fallback_ms: f64) -> f64 {
        let share = |message: &&Message| {
            let ms = message
                .period_ms()
                .or(lacks_cycle_time(message).then_some(fallback_ms))?;
            Some(self.bitrate.duration_ns(&message.blank_frame()?) as f64 * 1e-6 / ms)
        };
        self.sent
            .iter()
            .chain(&self.received)
            .filter_map(share)
            .sum()
    }

    pub fn omitted(&self, why: OmitReason) -> impl Iterator<Item = &'a Message> {
        let omissions = self.omissions.iter().filter(move |(_, it)| *it == why);
        omissions.map(|&(message, _)| message)
    }
}
