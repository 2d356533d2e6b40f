//! What a bus tells a [`Monitor`](crate::Monitor)'s reader.

use std::sync::Arc;

use super::Bus;
use crate::monitor::{Chart, Traffic};

impl Bus {
    pub fn chart(&self) -> Chart {
        let nodes = self.members.iter().map(|member| &member.node);
        Chart {
            name: self.name.clone(),
            interface: self.settings.interface.to_string(),
            bitrate: self.settings.bitrate,
            database: Arc::clone(&self.database),
            messages: nodes
                .map(|node| node.senders.len() + node.receivers.len())
                .sum(),
        }
    }

    /// Adds what has gone wrong on this bus, whose index is `bus`. It allocates nothing.
    pub fn add_mishaps(&self, bus: usize, traffic: &mut Traffic) {
        let (state, error_frames) = self.condition;
        traffic.states.push((state.name(), error_frames));
        let flooded = self.injector.flooded.iter();
        (traffic.flooded).extend(flooded.map(|&(id, made)| (bus, id, made)));
        for (index, member) in self.members.iter().enumerate() {
            let first = traffic.mishaps.len();
            traffic
                .mishaps
                .extend(member.node.senders.iter().map(|sender| {
                    let counts = &sender.statistics;
                    let mishaps = [
                        0,
                        counts.saturated,
                        counts.conflicts,
                        0,
                        0,
                        0,
                        0,
                        0,
                        counts.out_of_range,
                    ];
                    (bus, sender.message.id, mishaps)
                }));
            for (message, lost, _) in self.losses(index) {
                // A tester's mailboxes have no message.
                if let Some((_, _, mishaps)) = traffic.mishaps[first..].get_mut(message) {
                    mishaps[0] += lost;
                }
            }
            traffic
                .mishaps
                .extend(member.node.receivers.iter().map(|receiver| {
                    let counts = &receiver.statistics;
                    let mishaps = [
                        0,
                        0,
                        0,
                        counts.timeouts,
                        counts.too_short,
                        counts.not_finite,
                        counts.checksum_errors,
                        counts.counter_errors,
                        0,
                    ];
                    (bus, receiver.message.id, mishaps)
                }));
        }
    }
}
