//! The last frame and the rate of each identifier, kept in fixed memory for an operator to see.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{Bitrate, Frame, FrameEvent, Id, Sender, dbc::Database, injection::MAX_FLOODED};

/// How many identifiers are followed, on all buses. Frames of others are only counted.
const MAX_IDENTIFIERS: usize = 1024;
const PLACES: usize = 2 * MAX_IDENTIFIERS;
/// A rate is the mean over about this many frames.
const AVERAGED: u64 = 16;
/// A message that has missed this many frames has no rate.
const SILENCE: f64 = 4.0;

/// The names of a message's [`Mishaps`].
const MISHAPS: [&str; 9] = [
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
pub(super) type Mishaps = [u64; MISHAPS.len()];

#[derive(Clone, Copy)]
struct Track {
    bus: usize,
    frame: Frame,
    sender: Sender,
    count: u64,
    /// The period of the loop in which it was last seen.
    last: u64,
    /// The mean number of periods between two frames.
    interval: f64,
}

/// A list whose pages have been touched, so that the loop can fill it without a fault.
fn room<T: Clone>(filler: T, capacity: usize) -> Vec<T> {
    let mut list = vec![filler; capacity];
    list.clear();
    list
}

fn room_for_tracks(has_buses: bool) -> Vec<Track> {
    let filler = Track {
        bus: usize::MAX,
        frame: Frame::BLANK,
        sender: Sender::Rig,
        count: 0,
        last: 0,
        interval: 0.0,
    };
    room(filler, usize::from(has_buses) * MAX_IDENTIFIERS)
}

/// The loop's table.
pub struct Monitor {
    tracks: Vec<Track>,
    /// A hash table of indices of `tracks`. It is never more than half full.
    places: Vec<u16>,
    unfollowed: u64,
}

impl Monitor {
    pub fn new(has_buses: bool) -> Self {
        Self {
            tracks: room_for_tracks(has_buses),
            places: vec![u16::MAX; PLACES],
            unfollowed: 0,
        }
    }

    /// Takes a frame that was seen in period `now`.
    #[inline]
    pub fn note(&mut self, seen: &FrameEvent, now: u64) {
        // It is seen again once it has been on the wire.
        if seen.sender == Sender::Program {
            return;
        }
        let id = seen.frame.id();
        let hash = (id.flagged() ^ (seen.bus as u32) << 24).wrapping_mul(0x9E37_79B1);
        let mut place = (hash >> (32 - PLACES.ilog2())) as usize;
        while let Some(track) = self.tracks.get_mut(usize::from(self.places[place])) {
            if track.bus == seen.bus && track.frame.id() == id {
                let weight = 1.0 / track.count.min(AVERAGED) as f64;
                track.interval += weight * (now.saturating_sub(track.last) as f64 - track.interval);
                (track.frame, track.sender) = (seen.frame, seen.sender);
                (track.count, track.last) = (track.count + 1, now);
                return;
            }
            place = (place + 1) % PLACES;
        }
        if self.tracks.len() >= self.tracks.capacity().min(MAX_IDENTIFIERS) {
            self.unfollowed += 1;
            return;
        }
        self.places[place] = self.tracks.len() as u16;
        self.tracks.push(Track {
            bus: seen.bus,
            frame: seen.frame,
            sender: seen.sender,
            count: 1,
            last: now,
            interval: 0.0,
        });
    }

    /// Copies the table, as it is in period `now`. It allocates nothing.
    pub fn copy_to(&self, traffic: &mut Traffic, now: u64) {
        traffic.tracks.extend(&self.tracks);
        (traffic.unfollowed, traffic.now) = (self.unfollowed, now);
    }
}

/// What is constant about a bus.
pub struct Chart {
    pub(super) name: String,
    pub(super) interface: String,
    pub(super) bitrate: Bitrate,
    pub(super) database: Arc<Database>,
    /// How many messages its nodes send, and how many they receive.
    pub(super) messages: usize,
}

/// The buses at one moment.
pub struct Traffic {
    tracks: Vec<Track>,
    /// The bus and the identifier of each message that a node sends or receives.
    pub(super) mishaps: Vec<(usize, Id, Mishaps)>,
    /// Each controller's state, and its count of error frames.
    pub(super) states: Vec<(&'static str, u64)>,
    /// The bus and the identifier of each injected flood, and the frames that it has made.
    pub(super) flooded: Vec<(usize, Id, u64)>,
    unfollowed: u64,
    now: u64,
}

impl Traffic {
    /// Room for the traffic of these buses.
    pub fn room_for(buses: &[Chart]) -> Self {
        let messages = buses.iter().map(|bus| bus.messages).sum();
        let filler = (usize::MAX, Id::truncating(0, false), Mishaps::default());
        Self {
            tracks: room_for_tracks(!buses.is_empty()),
            mishaps: room(filler, messages),
            states: room(("", 1), buses.len()),
            flooded: room((filler.0, filler.1, 0), MAX_FLOODED * buses.len()),
            unfollowed: 0,
            now: 0,
        }
    }

    /// Frames of the identifiers that found no room.
    pub fn unfollowed(&self) -> u64 {
        self.unfollowed
    }

    /// Each bus with its messages, decoded. `period` is the loop's, in seconds.
    pub fn describe(&self, buses: &[Chart], period: f64) -> Value {
        let buses = buses.iter().zip(&self.states).enumerate();
        let describe = |(index, (bus, (state, error_frames))): (usize, (&Chart, &(&str, u64)))| {
            let mut known = BTreeMap::<Id, (Option<&Track>, Mishaps)>::new();
            for (_, id, mishaps) in self.mishaps.iter().filter(|entry| entry.0 == index) {
                let sums = known.entry(*id).or_default().1.iter_mut();
                sums.zip(mishaps).for_each(|(sum, count)| *sum += count);
            }
            let mut load = 0.0;
            for track in self.tracks.iter().filter(|track| track.bus == index) {
                known.entry(track.frame.id()).or_default().0 = Some(track);
                load += self.rate(track, period) * bus.bitrate.duration_ns(&track.frame) as f64;
            }
            let messages = known.iter().map(|(&id, (track, mishaps))| {
                self.describe_message(&bus.database, id, *track, mishaps, period)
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

    fn rate(&self, track: &Track, period: f64) -> f64 {
        let age = self.now.saturating_sub(track.last) as f64;
        if track.interval > 0.0 && age <= SILENCE * track.interval.max(1.0) {
            1.0 / (track.interval * period)
        } else {
            0.0
        }
    }

    fn describe_message(
        &self,
        database: &Database,
        id: Id,
        track: Option<&Track>,
        mishaps: &Mishaps,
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
        let errors = MISHAPS.iter().zip(mishaps).filter(|(_, count)| **count > 0);
        let flood = track.and_then(|track| {
            let mut floods = self.flooded.iter();
            floods.find(|flood| (flood.0, flood.1) == (track.bus, id))
        });
        // A flood crosses the wire as a virtual ECU's frames do. More frames than it made are not its own.
        let sender = |track: &Track| match (track.sender, flood) {
            (Sender::Ecu, Some(&(_, _, made))) if track.count <= made => json!("flood"),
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

    fn sighting(bus: usize, number: u32) -> FrameEvent {
        FrameEvent {
            bus,
            frame: Frame::eight_zeros(Id::truncating(number, true)),
            sender: Sender::Outside,
            stamp_ns: 0,
            arrived_ns: 0,
        }
    }

    #[test]
    fn identifiers_beyond_the_table_are_counted() {
        let mut monitor = Monitor::new(true);
        for now in [10, 20, 30] {
            for number in 0..700 {
                monitor.note(&sighting(0, number << 8), now);
                monitor.note(&sighting(1, number << 8), now);
            }
        }
        assert_eq!(monitor.tracks.len(), MAX_IDENTIFIERS);
        assert_eq!(monitor.unfollowed, 3 * (1400 - 1024));
        let is_right = |track: &Track| track.count == 3 && track.interval == 10.0;
        assert!(monitor.tracks.iter().all(is_right));
    }
}
