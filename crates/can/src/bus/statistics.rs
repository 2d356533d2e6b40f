//! A bus's statistics.

use super::Bus;
use crate::{
    bus_state::BusState,
    interface::{Interface, InterfaceEvent, InterfaceHandle},
    log::LogWriter,
    statistics::{BusFaults, BusStatistics, INJECTED, Totals, message_notes},
};

impl Bus {
    /// For each mailbox of a member: its message, the frames lost, and those that an injected
    /// fault kept back or a safe frame replaced.
    pub(super) fn losses(&self, member: usize) -> impl Iterator<Item = (usize, u64, u64)> {
        let owned = self
            .mailbox_owners
            .iter()
            .enumerate()
            .filter(move |(_, owner)| owner.member == member);
        owned.map(|(index, owner)| {
            (
                owner.message,
                owner.dropped
                    + self
                        .handle
                        .as_ref()
                        .map_or(0, |handle| handle.dropped(index)),
                owner.suppressed,
            )
        })
    }

    pub fn totals(&self) -> Totals {
        let node = &self.members[0].node;
        let (never_left, suppressed) = self.losses(0).fold((0, 0), |sum, (_, lost, suppressed)| {
            (sum.0 + lost, sum.1 + suppressed)
        });
        let events = InterfaceEvent::ALL
            .iter()
            .filter(|event| event.loses_a_frame());
        let never_arrived: u64 = events.map(|&event| self.count(event)).sum();
        Totals {
            sent: node
                .senders
                .iter()
                .map(|sender| sender.statistics.sent)
                .chain(self.testers.iter().map(|tester| tester.sent))
                .sum::<u64>()
                .saturating_sub(never_left + suppressed),
            received: node
                .receivers
                .iter()
                .map(|receiver| receiver.statistics.received)
                .chain(self.testers.iter().map(|tester| tester.received().0))
                .sum(),
            dropped: never_left + never_arrived + self.program_losses(),
        }
    }

    /// The frames that the rig, its virtual ECUs and its programs have lost.
    fn all_losses(&self) -> u64 {
        let ecus = (1..self.members.len()).flat_map(|member| self.losses(member));
        self.totals().dropped + ecus.map(|(_, lost, _)| lost).sum::<u64>()
    }

    /// Called before a step's frames are sent. Losses before the first step, or while an injected
    /// fault overloads the bus, are expected.
    #[inline]
    pub(super) fn classify_losses(&mut self, step_ns: u64) {
        let is_expected = self.injector.causes_losses(step_ns) || !self.injector.is_counting;
        self.injector.expected_losses = match (self.injector.expected_losses, is_expected) {
            ((count, None), true) => (count, Some(self.all_losses())),
            ((count, Some(mark)), false) => (count + self.all_losses().saturating_sub(mark), None),
            (unchanged, _) => unchanged,
        };
    }

    pub fn unexplained_losses(&self) -> u64 {
        let (count, mark) = self.injector.expected_losses;
        let lost = match mark {
            // A bus that is overloaded anyway loses frames without any fault.
            _ if self.planned_load() > 1.0 => self.all_losses(),
            Some(mark) => mark.saturating_sub(count),
            None => self.all_losses().saturating_sub(count),
        };
        lost + self.injector.overflowed
    }

    pub fn add_faults(&self, sum: &mut BusFaults) {
        sum.buses_down += u64::from(matches!(
            self.interface_state.0,
            BusState::BusOff | BusState::Down
        ));
        sum.id_conflicts += self
            .members
            .iter()
            .map(|member| member.node.conflicts())
            .sum::<u64>();
        sum.failed_logs += u64::from(self.log_writer.as_ref().is_some_and(LogWriter::has_failed));
    }

    fn count(&self, event: InterfaceEvent) -> u64 {
        self.handle.as_ref().map_or(0, |handle| handle.count(event))
    }

    pub fn statistics(&self) -> BusStatistics {
        let of_member = |index: usize| {
            let node = &self.members[index].node;
            let mut send: Vec<_> = node
                .senders
                .iter()
                .map(|sender| sender.statistics.clone())
                .collect();
            for (message, count, suppressed) in self.losses(index) {
                if let Some(send) = send.get_mut(message) {
                    send.sent = send.sent.saturating_sub(count + suppressed);
                    send.dropped += count;
                }
            }
            let receive: Vec<_> = node
                .receivers
                .iter()
                .map(|receiver| receiver.statistics.clone())
                .collect();
            (send, receive)
        };
        let (send, receive) = of_member(0);
        let happened = InterfaceEvent::ALL
            .iter()
            .map(|&event| (event, self.count(event)))
            .filter(|&(_, count)| count > 0);
        let mut notes = message_notes(&send, &receive);
        notes.extend(
            happened
                .clone()
                .map(|(event, count)| format!("{}: {count}", event.meaning())),
        );
        for (index, member) in self.members.iter().enumerate().skip(1) {
            let (send, receive) = of_member(index);
            notes.extend(
                message_notes(&send, &receive)
                    .iter()
                    .map(|note| format!("in `{}`, {note}", member.name)),
            );
        }
        let mut events: std::collections::BTreeMap<_, _> = happened
            .map(|(event, count)| (event.name(), count))
            .collect();
        if let Some((count, note)) = self.log_writer.as_ref().and_then(LogWriter::losses) {
            events.insert("not_logged", count);
            notes.push(note);
        }
        let injected = [
            ("injected", self.injector.affected, INJECTED),
            (
                "delay_overflow",
                self.injector.overflowed,
                "frames lost because too many were delayed",
            ),
            (
                "program_frames_lost",
                self.program_losses(),
                "frames of programs in lockstep that the bus did not take",
            ),
            (
                "stray_diagnostic_frames",
                self.testers.iter().map(|tester| tester.received().1).sum(),
                "diagnostic frames that no request was waiting for",
            ),
        ];
        for (key, count, meaning) in injected.into_iter().filter(|&(_, count, _)| count > 0) {
            events.insert(key, count);
            notes.push(format!("{meaning}: {count}"));
        }
        let is_timed = self.settings.interface == Interface::Virtual && self.steps > 0;
        BusStatistics {
            name: self.name.clone(),
            interface: self.settings.interface.to_string(),
            state: self
                .handle
                .as_ref()
                .map_or(BusState::Active, InterfaceHandle::state)
                .name(),
            load: is_timed.then(|| (self.wire.busy_ns as f64 / self.window_ns.1 as f64).min(1.0)),
            totals: self.totals(),
            events,
            send,
            receive,
            diagnostics: self.sequence_outcomes(&mut notes),
            notes,
        }
    }
}
