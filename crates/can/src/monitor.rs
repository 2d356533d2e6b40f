//! The last frame and the rate of each identifier, kept in fixed memory for an operator to see.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use crate::{
    bitrate::Bitrate,
    database::Database,
    frame::{Frame, Id},
    frame_event::{FrameEvent, FrameSource},
    injection::MAX_FLOODED,
};

/// How many identifiers are followed, on all buses. Frames of others are only counted.
const MAX_IDENTIFIERS: usize = 1024;
const HASH_SLOTS: usize = 2 * MAX_IDENTIFIERS;
/// A rate is the mean over about this many frames.
const RATE_WINDOW_FRAMES: u64 = 16;
/// A message that has missed this many frames has no rate.
const MAX_MISSED_FRAMES: f64 = 4.0;

/// The names of a message's [`ErrorCounts`].
const ERROR_NAMES: [&str; 9] = [
    "dropped",
    "saturated",
    "conflicts",
    "timeouts",
    "too_short",
    "not_finite",
    "checksum_errors",
    "counter_errors",
    "out_of_range",
];
pub(super) type ErrorCounts = [u64; ERROR_NAMES.len()];

#[derive(Clone, Copy)]
struct TrackedId {
    bus: usize,
    frame: Frame,
    sender: FrameSource,
    count: u64,
    /// The period of the loop in which it was last seen.
    last: u64,
    /// The mean number of periods between two frames.
    interval: f64,
}

/// An empty vector whose memory has been touched, so that filling it causes no page fault.
fn prefaulted_vec<T: Clone>(filler: T, capacity: usize) -> Vec<T> {
    let mut list = vec![filler; capacity];
    list.clear();
    list
}

fn track_table(has_buses: bool) -> Vec<TrackedId> {
    let filler = TrackedId {
        bus: usize::MAX,
        frame: Frame::BLANK,
        sender: FrameSource::Rig,
        count: 0,
        last: 0,
        interval: 0.0,
    };
    prefaulted_vec(filler, usize::from(has_buses) * MAX_IDENTIFIERS)
}

/// The table of identifiers that the loop updates with each frame.
pub struct Monitor {
    tracks: Vec<TrackedId>,
    /// A hash table of indices of `tracks`. It is never more than half full.
    slots: Vec<u16>,
    untracked_frames: u64,
}

impl Monitor {
    /// An empty table, which takes no memory for frames if there is no bus.
    pub fn new(has_buses: bool) -> Self {
        Self {
            tracks: track_table(has_buses),
            slots: vec![u16::MAX; HASH_SLOTS],
            untracked_frames: 0,
        }
    }

    /// Takes a frame that was seen in period `now`.
    #[inline]
    pub fn note(&mut self, event: &FrameEvent, now: u64) {
        // It is seen again once it has been on the wire.
        if event.sender == FrameSource::Program {
            return;
        }
        let id = event.frame.id();
        let hash = (id.flagged() ^ (event.bus as u32) << 24).wrapping_mul(0x9E37_79B1);
        let mut slot = (hash >> (32 - HASH_SLOTS.ilog2())) as usize;
        while let Some(track) = self.tracks.get_mut(usize::from(self.slots[slot])) {
            if track.bus == event.bus && track.frame.id() == id {
                let weight = 1.0 / track.count.min(RATE_WINDOW_FRAMES) as f64;
                track.interval += weight * (now.saturating_sub(track.last) as f64 - track.interval);
                (track.frame, track.sender) = (event.frame, event.sender);
                (track.count, track.last) = (track.count + 1, now);
                return;
            }
            slot = (slot + 1) % HASH_SLOTS;
        }
        if self.tracks.len() >= self.tracks.capacity().min(MAX_IDENTIFIERS) {
            self.untracked_frames += 1;
            return;
        }
        self.slots[slot] = self.tracks.len() as u16;
        self.tracks.push(TrackedId {
            bus: event.bus,
            frame: event.frame,
            sender: event.sender,
            count: 1,
            last: now,
            interval: 0.0,
        });
    }

    /// Copies the table, as it is in period `now`. It allocates nothing.
    pub fn copy_to(&self, traffic: &mut TrafficSnapshot, now: u64) {
        traffic.tracks.extend(&self.tracks);
        (traffic.untracked_frames, traffic.now) = (self.untracked_frames, now);
    }
}

/// A bus's name, interface, bit rates and database.
pub struct BusInfo {
    pub(super) name: String,
    pub(super) interface: String,
    pub(super) bitrate: Bitrate,
    pub(super) database: Arc<Database>,
    /// How many messages its nodes send, and how many they receive.
    pub(super) messages: usize,
}

/// The buses at one moment.
pub struct TrafficSnapshot {
    tracks: Vec<TrackedId>,
    /// The bus and the identifier of each message that a node sends or receives.
    pub(super) error_counts: Vec<(usize, Id, ErrorCounts)>,
    /// Each controller's state, and its count of error frames.
    pub(super) states: Vec<(&'static str, u64)>,
    /// The bus and the identifier of each injected flood, and the frames that it has made.
    pub(super) flooded: Vec<(usize, Id, u64)>,
    untracked_frames: u64,
    now: u64,
}

impl TrafficSnapshot {
    /// An empty snapshot with the capacity for these buses.
    pub fn for_buses(buses: &[BusInfo]) -> Self {
        let messages = buses.iter().map(|bus| bus.messages).sum();
        let filler = (usize::MAX, Id::truncating(0, false), ErrorCounts::default());
        Self {
            tracks: track_table(!buses.is_empty()),
            error_counts: prefaulted_vec(filler, messages),
            states: prefaulted_vec(("", 1), buses.len()),
            flooded: prefaulted_vec((filler.0, filler.1, 0), MAX_FLOODED * buses.len()),
            untracked_frames: 0,
            now: 0,
        }
    }

    /// The frames whose identifiers did not fit in the table.
    pub fn untracked_frames(&self) -> u64 {
        self.untracked_frames
    }

    /// Each bus with its messages, decoded. `period` is the loop's, in seconds.
    pub fn describe(&self, buses: &[BusInfo], period: f64) -> Value {
        let buses = buses.iter().zip(&self.states).enumerate();
        let describe =
            |(index, (bus, (state, error_frames))): (usize, (&BusInfo, &(&str, u64)))| {
                let mut known = BTreeMap::<Id, (Option<&TrackedId>, ErrorCounts)>::new();
                for (_, id, error_counts) in
                    self.error_counts.iter().filter(|entry| entry.0 == index)
                {
                    let sums = known.entry(*id).or_default().1.iter_mut();
                    sums.zip(error_counts)
                        .for_each(|(sum, count)| *sum += count);
                }
                let mut load = 0.0;
                for track in self.tracks.iter().filter(|track| track.bus == index) {
                    known.entry(track.frame.id()).or_default().0 = Some(track);
                    load += self.rate(track, period) * bus.bitrate.duration_ns(&track.frame) as f64;
                }
                let messages = known.iter().map(|(&id, (track, error_counts))| {
                    self.describe_message(&bus.database, id, *track, error_counts, period)
                });
                json!({
                    "name": bus.name,
                    "interface": bus.interface,
                    "bitrate": bus.bitrate.nominal,
                    "state": state,
                    "error_frames": error_frames,
                    "load": (load * 1e-9).min(1.0),
                    "messages": messages.collect::<Value>(),
                })
            };
        buses.map(describe).collect()
    }

    fn rate(&self, track: &TrackedId, period: f64) -> f64 {
        let age = self.now.saturating_sub(track.last) as f64;
        if track.interval > 0.0 && age <= MAX_MISSED_FRAMES * track.interval.max(1.0) {
            1.0 / (track.interval * period)
        } else {
            0.0
        }
    }

    fn describe_message(
        &self,
        database: &Database,
        id: Id,
        track: Option<&TrackedId>,
        error_counts: &ErrorCounts,
        period: f64,
    ) -> Value {
        let message = database.message_of(id);
        let signals = message.zip(track).into_iter().flat_map(|(message, track)| {
            let signals = message.signals.iter();
            let present = signals.filter(|signal| message.is_present(signal, &track.frame));
            present.map(|signal| {
                let payload = track.frame.payload();
                json!({
                    "name": signal.name,
                    "value": signal.codec.decode(payload),
                    "unit": signal.unit,
                    "label": signal.label_of(signal.codec.field.get(payload)),
                    "comment": signal.comment,
                })
            })
        });
        let errors = ERROR_NAMES
            .iter()
            .zip(error_counts)
            .filter(|(_, count)| **count > 0);
        let flood = track.and_then(|track| {
            let mut floods = self.flooded.iter();
            floods.find(|flood| (flood.0, flood.1) == (track.bus, id))
        });
        // A flood crosses the wire as a virtual ECU's frames do. More frames than it made are not its own.
        let sender = |track: &TrackedId| match (track.sender, flood) {
            (FrameSource::Ecu, Some(&(_, _, flood_frames))) if track.count <= flood_frames => {
                json!("flood")
            }
            (sender, _) => json!(sender),
        };
        json!({
            "id": format!("0x{id}"),
            "name": message.map(|message| &message.name),
            "comment": message.map(|message| &message.comment),
            "from": track.map(sender),
            "was_flooded": flood.is_some(),
            "count": track.map_or(0, |track| track.count),
            "rate_hz": track.map_or(0.0, |track| self.rate(track, period)),
            "age_s": track.map(|track| self.now.saturating_sub(track.last) as f64 * period),
            "data": track.map(|track| track.frame.data()),
            "signals": signals.collect::<Value>(),
            "errors": errors.collect::<BTreeMap<_, _>>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame_event(bus: usize, number: u32) -> FrameEvent {
        FrameEvent {
            bus,
            frame: Frame::eight_zeros(Id::truncating(number, true)),
            sender: FrameSource::Outside,
            stamp_ns: 0,
            arrived_ns: 0,
        }
    }

    #[test]
    fn identifiers_beyond_the_table_are_counted() {
        let mut monitor = Monitor::new(true);
        for now in [10, 20, 30] {
            for number in 0..700 {
                monitor.note(&frame_event(0, number << 8), now);
                monitor.note(&frame_event(1, number << 8), now);
            }
        }
        assert_eq!(monitor.tracks.len(), MAX_IDENTIFIERS);
        assert_eq!(monitor.untracked_frames, 3 * (1400 - 1024));
        let is_right = |track: &TrackedId| track.count == 3 && track.interval == 10.0;
        assert!(monitor.tracks.iter().all(is_right));
    }
}
