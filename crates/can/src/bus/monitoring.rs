//! A bus's part of a [`TrafficSnapshot`].

use std::sync::Arc;

use super::Bus;
use crate::monitor::{BusInfo, TrafficSnapshot};

impl Bus {
    pub fn info(&self) -> BusInfo {
        let nodes = self.members.iter().map(|member| &member.node);
        BusInfo {
            name: self.name.clone(),
            interface: self.settings.interface.to_string(),
            bitrate: self.settings.bitrate,
            database: Arc::clone(&self.database),
            messages: nodes
                .map(|node| node.senders.len() + node.receivers.len())
                .sum(),
        }
    }

    /// Adds the error counts of this bus, whose index is `bus`. It allocates nothing.
    pub fn add_error_counts(&self, bus: usize, traffic: &mut TrafficSnapshot) {
        let (state, error_frames) = self.interface_state;
        traffic.states.push((state.name(), error_frames));
        let flooded = self.injector.flooded.iter();
        (traffic.flooded).extend(flooded.map(|&(id, made)| (bus, id, made)));
        for (index, member) in self.members.iter().enumerate() {
            let first = traffic.error_counts.len();
            traffic
                .error_counts
                .extend(member.node.senders.iter().map(|sender| {
                    let counts = &sender.statistics;
                    let error_counts = [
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
                    (bus, sender.message.id, error_counts)
                }));
            for (message, lost, _) in self.losses(index) {
                // A tester's mailboxes have no message.
                if let Some((_, _, error_counts)) = traffic.error_counts[first..].get_mut(message) {
                    error_counts[0] += lost;
                }
            }
            traffic
                .error_counts
                .extend(member.node.receivers.iter().map(|receiver| {
                    let counts = &receiver.statistics;
                    let error_counts = [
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
                    (bus, receiver.message.id, error_counts)
                }));
        }
    }
}
