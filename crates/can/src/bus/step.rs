//! What a bus does in a step.

use super::{Bus, FLOOD, Guests, Member, Owner};
use crate::{
    frame::Frame,
    injection::{FrameFault, Held, Injector},
    link::{BusState, Event, Link},
    log::Recorder,
    node::Outgoing,
    sighting::Sender,
    uds::Tester,
    wire::Wire,
};
use hardloop_core::signal::StateVisitor;

/// The way from the bus to its nodes.
struct Delivery<'a, F> {
    members: &'a mut [Member],
    guests: &'a mut Guests,
    testers: &'a mut [Tester],
    injector: &'a mut Injector,
    now_ns: u64,
    /// Told of each frame that the rig's own node takes, with its time of arrival.
    taken: F,
}

impl<F: FnMut(&Frame, u64)> Delivery<'_, F> {
    /// `times` is the frame's time stamp, and its time of arrival on the caller's clock.
    fn hand_over(&mut self, frame: &Frame, sender: Option<usize>, times: (u64, u64)) {
        self.guests.hear(frame, sender, times.0);
        self.testers.iter_mut().for_each(|it| it.accept(frame));
        for (index, member) in self.members.iter_mut().enumerate() {
            if Some(index) != sender && member.node.accept(frame, times.0) && index == 0 {
                (self.taken)(frame, times.1);
            }
        }
    }

    /// A frame from outside meets the injected faults here, as one of ours does when it is sent.
    fn admit(&mut self, frame: &Frame, times: (u64, u64)) {
        self.admit_from(0, frame, times);
    }

    /// The same for a guest's frame. Its `member` takes the place of the mailbox.
    fn admit_from(&mut self, member: usize, frame: &Frame, times: (u64, u64)) {
        let (tamper, delay_ns) = self.injector.judge(frame.id());
        let outgoing = Outgoing {
            tamper,
            ..Outgoing::new(*frame, member)
        };
        if delay_ns == 0 {
            return self.hand_over_tampered(outgoing, times);
        }
        let late = |time_ns: u64| time_ns.saturating_add(delay_ns);
        self.injector.hold(Held {
            outgoing,
            incoming: Some((late(times.0), late(times.1))),
            due_ns: late(self.now_ns),
        });
    }

    fn hand_over_tampered(
        &mut self,
        Outgoing {
            mut frame,
            tamper,
            mailbox,
        }: Outgoing,
        times: (u64, u64),
    ) {
        if tamper.frozen {
            self.members
                .iter()
                .for_each(|member| member.node.freeze(&mut frame));
        }
        tamper.damage(&mut frame);
        for _ in (0..=tamper.copies).filter(|_| !tamper.lost) {
            self.hand_over(&frame, self.guests.among(mailbox), times);
        }
    }
}

/// The way from the nodes to the bus.
struct Dispatch<'a> {
    wire: &'a mut Wire,
    link: Option<&'a mut Link>,
    owners: &'a mut [Owner],
    /// Whether the link has been given a frame.
    queued: bool,
}

impl Dispatch<'_> {
    /// A safe frame that takes the place of the same step's cyclic one is no sign of overload.
    fn send(&mut self, outgoing: Outgoing, is_safe: bool) {
        let replaced = self.wire.offer(&outgoing);
        let owner = &mut self.owners[outgoing.mailbox];
        owner.withheld += u64::from(outgoing.tamper.lost);
        match &mut self.link {
            Some(link) => owner.dropped += u64::from(!link.send(outgoing) && !outgoing.tamper.lost),
            None if is_safe => owner.withheld += u64::from(replaced),
            None => owner.dropped += u64::from(replaced),
        }
        self.queued = self.link.is_some();
    }
}

impl Bus {
    /// Hands each frame that has arrived to the nodes, and tells of those that the rig's own took.
    /// `seen` is told of every frame, with its stamp and its time of arrival.
    pub fn deliver(
        &mut self,
        taken: impl FnMut(&Frame, u64),
        mut seen: impl FnMut(&Frame, Sender, (u64, u64)),
    ) {
        let ((start_ns, end_ns), origin_ns) = (self.window_ns, self.origin_ns);
        let times = |time_ns: u64| {
            (
                time_ns.wrapping_sub(origin_ns),
                self.handed_over_ns
                    .saturating_add(time_ns.saturating_sub(start_ns)),
            )
        };
        let now_ns = end_ns.wrapping_sub(origin_ns);
        for (frame, mailbox) in self.guests.submitted.drain(..) {
            seen(&frame, Sender::Program, times(start_ns));
            self.guests.dropped += u64::from(!self.wire.enqueue(frame, mailbox));
        }
        let simulated_ns = self.guests.keep_time.then_some(times(start_ns).0);
        let mut delivery = Delivery {
            members: &mut self.members,
            guests: &mut self.guests,
            testers: &mut self.testers,
            injector: &mut self.injector,
            now_ns,
            taken,
        };
        self.wire.run(end_ns, |frame, mailbox, ended_ns| {
            let sender = self.owners[mailbox].member;
            self.tap
                .iter_mut()
                .for_each(|tap| tap.record(ended_ns, frame, sender == 0));
            seen(
                frame,
                if sender == 0 {
                    Sender::Rig
                } else {
                    Sender::Ecu
                },
                times(ended_ns),
            );
            for tester in delivery.testers.iter_mut() {
                tester.note_passing(mailbox, end_ns.saturating_sub(ended_ns));
            }
            match delivery.guests.among(sender) {
                Some(guest) => delivery.admit_from(guest, frame, times(ended_ns)),
                None => delivery.hand_over(frame, Some(sender), times(ended_ns)),
            }
        });
        while let Some(held) = delivery.injector.release(now_ns, true) {
            delivery.hand_over_tampered(held.outgoing, held.incoming.unwrap_or_default());
        }
        let mut admit = |frame: &Frame, times| {
            seen(frame, Sender::Outside, times);
            delivery.admit(frame, times);
        };
        for (frame, stamp_ns) in self.stand_in.iter_mut().flat_map(|frames| frames.drain(..)) {
            admit(&frame, (stamp_ns, stamp_ns));
        }
        if let Some(player) = &mut self.player {
            // The first step's frames can fill the log's queue before anything is transmitted.
            self.recorder.iter().for_each(Recorder::begin);
            player.play(now_ns, |frame, stamp_ns| {
                let time_ns = end_ns.saturating_sub(now_ns - stamp_ns);
                self.tap
                    .iter_mut()
                    .for_each(|tap| tap.record(time_ns, frame, false));
                admit(frame, (stamp_ns, times(time_ns).1));
            });
            self.condition.1 = player.error_frames(now_ns);
        }
        if let Some(link) = &mut self.link {
            link.drain(|frame, arrived_ns| {
                admit(frame, (simulated_ns.unwrap_or(arrived_ns), arrived_ns))
            });
            self.condition = (link.state(), link.count(Event::ErrorFrame));
        }
        self.hold_testers();
        if self.link.is_some() || self.player.is_some() || self.stand_in.is_some() {
            let (state, error_frames) = self.condition;
            self.members
                .iter_mut()
                .for_each(|member| member.node.observe(state, error_frames));
        }
    }

    /// Ends a step for every node. Returns whether the link has frames to send.
    pub fn transmit(&mut self, now_ns: u64) -> bool {
        self.recorder.iter().for_each(Recorder::begin);
        self.steps += 1;
        self.window_ns = (self.window_ns.1, self.step.nanos_after(self.steps));
        self.handed_over_ns = now_ns;
        self.sort_losses(self.window_ns.1 - self.window_ns.0);
        let start_ns = self.window_ns.0.wrapping_sub(self.origin_ns);
        let mut dispatch = Dispatch {
            wire: &mut self.wire,
            link: self.link.as_mut(),
            owners: &mut self.owners,
            queued: false,
        };
        while let Some(held) = self.injector.release(start_ns, false) {
            dispatch.send(held.outgoing, false);
        }
        // An injected fault would last as long as the safe state, in which time stands still.
        let is_safe = self.members.iter().any(|member| member.node.is_safe());
        for member in &mut self.members {
            member.node.transmit(|mut outgoing| {
                let (tamper, delay_ns) = match is_safe {
                    true => (FrameFault::NONE, 0),
                    false => self.injector.judge(outgoing.frame.id()),
                };
                (outgoing.mailbox, outgoing.tamper) =
                    (outgoing.mailbox + member.first_mailbox, tamper);
                if delay_ns == 0 {
                    dispatch.send(outgoing, false);
                } else if !self.injector.hold(Held {
                    outgoing,
                    incoming: None,
                    due_ns: start_ns.saturating_add(delay_ns),
                }) {
                    dispatch.owners[outgoing.mailbox].withheld += 1;
                }
            });
        }
        for tester in &mut self.testers {
            tester.transmit(self.window_ns.1 - self.window_ns.0, |frame, mailbox| {
                dispatch.link.iter().for_each(|link| link.watch(mailbox));
                dispatch.send(Outgoing::new(frame, mailbox), false);
            });
        }
        if !is_safe
            && let Some((id, count)) = self.injector.flood_for(self.window_ns.1 - self.window_ns.0)
        {
            // What the last step left over goes too, up to a step's worth, so the share holds.
            let mut outgoing = Outgoing::new(Frame::eight_zeros(id), FLOOD);
            outgoing.tamper.copies =
                (count - 1).saturating_add(dispatch.wire.backlog(FLOOD).min(count));
            dispatch.send(outgoing, false);
        }
        dispatch.queued
    }

    /// As [`Bus::transmit`], for the safe values. A virtual ECU's commands go safe too, because
    /// hardware may be listening to them. No injected fault touches these frames, and no delayed
    /// frame may follow them.
    pub fn transmit_safe(&mut self, now_ns: u64) -> bool {
        self.recorder.iter().for_each(Recorder::begin);
        self.handed_over_ns = now_ns;
        while let Some(held) = self.injector.release(u64::MAX, false) {
            self.owners[held.outgoing.mailbox].withheld += 1;
        }
        let mut dispatch = Dispatch {
            wire: &mut self.wire,
            link: self.link.as_mut(),
            owners: &mut self.owners,
            queued: false,
        };
        for member in &mut self.members {
            member.node.transmit_safe(|mut outgoing| {
                outgoing.mailbox += member.first_mailbox;
                dispatch.send(outgoing, true);
            });
        }
        dispatch.queued
    }

    /// Shows `state` what the last step took from the interface, besides frames.
    pub fn visit_condition(&mut self, state: &mut StateVisitor<'_>) {
        let mut index = self.condition.0 as usize;
        state.count(&mut index);
        self.condition.0 = BusState::ALL
            .get(index)
            .copied()
            .unwrap_or(self.condition.0);
        state.word(&mut self.condition.1);
        (self.testers.iter_mut()).for_each(|tester| state.flag(&mut tester.is_held));
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut steps = self.steps;
        state.word(&mut steps);
        // A step such as 600 Hz is no whole number of nanoseconds, so a replay needs the same count.
        if self.stand_in.is_some() && state.is_restoring() {
            self.steps = steps;
            self.window_ns = (
                self.step.nanos_after(steps.saturating_sub(1)),
                self.step.nanos_after(steps),
            );
        }
        let mut now_ns = self.window_ns.1.wrapping_sub(self.origin_ns);
        state.word(&mut now_ns);
        self.origin_ns = self.window_ns.1.wrapping_sub(now_ns);
        self.members
            .iter_mut()
            .for_each(|member| member.node.visit_state(state));
        (self.testers.iter_mut()).for_each(|tester| tester.visit_state(state));
        self.wire.visit_state(self.window_ns.1, state);
        self.injector.visit_state(state);
        // The player comes only with `open`, and a state has one size before and after.
        state.count(
            self.player
                .as_mut()
                .map_or(&mut 0, |player| &mut player.next),
        );
    }
}
