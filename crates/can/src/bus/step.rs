//! What a bus does in a step.

use super::{Bus, FLOOD_MAILBOX, MailboxOwner, Programs};
use crate::{
    bus_state::BusState,
    diagnostics::Tester,
    frame::Frame,
    frame_event::FrameSource,
    injection::{DelayedFrame, Injector},
    interface::{InterfaceEvent, InterfaceHandle},
    log::LogWriter,
    node::Member,
    outgoing::{FrameFault, Outgoing},
    wire::Wire,
};
use hardloop_core::signal::StateVisitor;

/// The receive path, from the bus to its nodes.
struct ReceivePath<'a, F> {
    members: &'a mut [Member],
    programs: &'a mut Programs,
    testers: &'a mut [Tester],
    injector: &'a mut Injector,
    now_ns: u64,
    /// Called with each frame that the rig's own node accepts, and its time of arrival.
    on_accepted: F,
}

impl<F: FnMut(&Frame, u64)> ReceivePath<'_, F> {
    /// `times` is the frame's time stamp, and its time of arrival on the caller's clock.
    fn deliver(&mut self, frame: &Frame, sender: Option<usize>, times: (u64, u64)) {
        self.programs.receive(frame, sender, times.0);
        self.testers.iter_mut().for_each(|it| it.accept(frame));
        for (index, member) in self.members.iter_mut().enumerate() {
            if Some(index) != sender && member.node.accept(frame, times.0) && index == 0 {
                (self.on_accepted)(frame, times.1);
            }
        }
    }

    /// Applies the injected faults to a frame from outside. Our own frames get theirs when they are
    /// sent.
    fn receive_outside(&mut self, frame: &Frame, times: (u64, u64)) {
        self.receive_from(0, frame, times);
    }

    /// The same for a program's frame. Its `member` takes the place of the mailbox.
    fn receive_from(&mut self, member: usize, frame: &Frame, times: (u64, u64)) {
        let (fault, delay_ns) = self.injector.fault_for(frame.id());
        let outgoing = Outgoing {
            fault,
            ..Outgoing::new(*frame, member)
        };
        if delay_ns == 0 {
            return self.deliver_with_fault(outgoing, times);
        }
        let late = |time_ns: u64| time_ns.saturating_add(delay_ns);
        self.injector.delay_frame(DelayedFrame {
            outgoing,
            incoming: Some((late(times.0), late(times.1))),
            due_ns: late(self.now_ns),
        });
    }

    fn deliver_with_fault(
        &mut self,
        Outgoing {
            mut frame,
            fault,
            mailbox,
        }: Outgoing,
        times: (u64, u64),
    ) {
        if fault.freezes_counter {
            self.members
                .iter()
                .for_each(|member| member.node.repeat_counter(&mut frame));
        }
        fault.apply(&mut frame);
        for _ in (0..=fault.copies).filter(|_| !fault.lost) {
            self.deliver(&frame, self.programs.as_program(mailbox), times);
        }
    }
}

/// The transmit path, from the nodes to the bus.
struct TransmitPath<'a> {
    wire: &'a mut Wire,
    handle: Option<&'a mut InterfaceHandle>,
    mailbox_owners: &'a mut [MailboxOwner],
    /// Whether the interface has been given a frame.
    queued: bool,
}

impl TransmitPath<'_> {
    /// A safe frame that takes the place of the same step's cyclic one is no sign of overload.
    fn send(&mut self, outgoing: Outgoing, is_safe: bool) {
        let replaced = self.wire.offer(&outgoing);
        let owner = &mut self.mailbox_owners[outgoing.mailbox];
        owner.suppressed += u64::from(outgoing.fault.lost);
        match &mut self.handle {
            Some(handle) => {
                owner.dropped += u64::from(!handle.send(outgoing) && !outgoing.fault.lost)
            }
            None if is_safe => owner.suppressed += u64::from(replaced),
            None => owner.dropped += u64::from(replaced),
        }
        self.queued = self.handle.is_some();
    }
}

impl Bus {
    /// Delivers the frames that have arrived to the nodes. `on_accepted` gets those that the rig's
    /// own node accepts, and `on_frame` gets all, with their time stamps and times of arrival.
    pub fn deliver(
        &mut self,
        on_accepted: impl FnMut(&Frame, u64),
        mut on_frame: impl FnMut(&Frame, FrameSource, (u64, u64)),
    ) {
        let ((start_ns, end_ns), origin_ns) = (self.window_ns, self.origin_ns);
        let times = |time_ns: u64| {
            (
                time_ns.wrapping_sub(origin_ns),
                self.step_ended_ns
                    .saturating_add(time_ns.saturating_sub(start_ns)),
            )
        };
        let now_ns = end_ns.wrapping_sub(origin_ns);
        for (frame, mailbox) in self.programs.submitted.drain(..) {
            on_frame(&frame, FrameSource::Program, times(start_ns));
            self.programs.dropped += u64::from(!self.wire.enqueue(frame, mailbox));
        }
        let simulated_ns = self
            .programs
            .uses_simulated_time
            .then_some(times(start_ns).0);
        let mut receive_path = ReceivePath {
            members: &mut self.members,
            programs: &mut self.programs,
            testers: &mut self.testers,
            injector: &mut self.injector,
            now_ns,
            on_accepted,
        };
        self.wire.run(end_ns, |frame, mailbox, ended_ns| {
            let sender = self.mailbox_owners[mailbox].member;
            self.log_sink
                .iter_mut()
                .for_each(|log_sink| log_sink.record(ended_ns, frame, sender == 0));
            on_frame(
                frame,
                if sender == 0 {
                    FrameSource::Rig
                } else {
                    FrameSource::Ecu
                },
                times(ended_ns),
            );
            for tester in receive_path.testers.iter_mut() {
                tester.confirm_transmission(mailbox, end_ns.saturating_sub(ended_ns));
            }
            match receive_path.programs.as_program(sender) {
                Some(program) => receive_path.receive_from(program, frame, times(ended_ns)),
                None => receive_path.deliver(frame, Some(sender), times(ended_ns)),
            }
        });
        while let Some(delayed) = receive_path.injector.take_due(now_ns, true) {
            receive_path.deliver_with_fault(delayed.outgoing, delayed.incoming.unwrap_or_default());
        }
        let mut receive_outside = |frame: &Frame, times| {
            on_frame(frame, FrameSource::Outside, times);
            receive_path.receive_outside(frame, times);
        };
        for (frame, stamp_ns) in self
            .replayed_frames
            .iter_mut()
            .flat_map(|frames| frames.drain(..))
        {
            receive_outside(&frame, (stamp_ns, stamp_ns));
        }
        if let Some(player) = &mut self.player {
            // The first step's frames can fill the log's queue before anything is transmitted.
            self.log_writer.iter().for_each(LogWriter::begin);
            player.play(now_ns, |frame, stamp_ns| {
                let time_ns = end_ns.saturating_sub(now_ns - stamp_ns);
                self.log_sink
                    .iter_mut()
                    .for_each(|log_sink| log_sink.record(time_ns, frame, false));
                receive_outside(frame, (stamp_ns, times(time_ns).1));
            });
            self.interface_state.1 = player.error_frames(now_ns);
        }
        if let Some(handle) = &mut self.handle {
            handle.drain(|frame, arrived_ns| {
                receive_outside(frame, (simulated_ns.unwrap_or(arrived_ns), arrived_ns))
            });
            self.interface_state = (handle.state(), handle.count(InterfaceEvent::ErrorFrame));
        }
        self.update_testers();
        if self.handle.is_some() || self.player.is_some() || self.replayed_frames.is_some() {
            let (state, error_frames) = self.interface_state;
            self.members
                .iter_mut()
                .for_each(|member| member.node.observe(state, error_frames));
        }
    }

    /// Ends a step for every node. Returns whether the interface has frames to send.
    pub fn transmit(&mut self, now_ns: u64) -> bool {
        self.log_writer.iter().for_each(LogWriter::begin);
        self.steps += 1;
        self.window_ns = (self.window_ns.1, self.step.nanos_after(self.steps));
        self.step_ended_ns = now_ns;
        self.classify_losses(self.window_ns.1 - self.window_ns.0);
        let start_ns = self.window_ns.0.wrapping_sub(self.origin_ns);
        let mut transmit_path = TransmitPath {
            wire: &mut self.wire,
            handle: self.handle.as_mut(),
            mailbox_owners: &mut self.mailbox_owners,
            queued: false,
        };
        while let Some(delayed) = self.injector.take_due(start_ns, false) {
            transmit_path.send(delayed.outgoing, false);
        }
        // An injected fault would last as long as the safe state, in which time stands still.
        let is_safe = self.members.iter().any(|member| member.node.is_safe());
        for member in &mut self.members {
            member.node.transmit(|mut outgoing| {
                let (fault, delay_ns) = match is_safe {
                    true => (FrameFault::NONE, 0),
                    false => self.injector.fault_for(outgoing.frame.id()),
                };
                (outgoing.mailbox, outgoing.fault) =
                    (outgoing.mailbox + member.first_mailbox, fault);
                if delay_ns == 0 {
                    transmit_path.send(outgoing, false);
                } else if !self.injector.delay_frame(DelayedFrame {
                    outgoing,
                    incoming: None,
                    due_ns: start_ns.saturating_add(delay_ns),
                }) {
                    transmit_path.mailbox_owners[outgoing.mailbox].suppressed += 1;
                }
            });
        }
        for tester in &mut self.testers {
            tester.transmit(self.window_ns.1 - self.window_ns.0, |frame, mailbox| {
                transmit_path
                    .handle
                    .iter()
                    .for_each(|handle| handle.request_confirmation(mailbox));
                transmit_path.send(Outgoing::new(frame, mailbox), false);
            });
        }
        if !is_safe
            && let Some((id, count)) = self
                .injector
                .flood_frames(self.window_ns.1 - self.window_ns.0)
        {
            // Adds the backlog of the last step, up to one step's worth, to keep the load as
            // specified.
            let mut outgoing = Outgoing::new(Frame::eight_zeros(id), FLOOD_MAILBOX);
            outgoing.fault.copies =
                (count - 1).saturating_add(transmit_path.wire.backlog(FLOOD_MAILBOX).min(count));
            transmit_path.send(outgoing, false);
        }
        transmit_path.queued
    }

    /// As [`Bus::transmit`], for the safe values. A virtual ECU's commands go safe too, because
    /// hardware may be listening to them. No injected fault touches these frames, and no delayed
    /// frame may follow them.
    pub fn transmit_safe(&mut self, now_ns: u64) -> bool {
        self.log_writer.iter().for_each(LogWriter::begin);
        self.step_ended_ns = now_ns;
        while let Some(delayed) = self.injector.take_due(u64::MAX, false) {
            self.mailbox_owners[delayed.outgoing.mailbox].suppressed += 1;
        }
        let mut transmit_path = TransmitPath {
            wire: &mut self.wire,
            handle: self.handle.as_mut(),
            mailbox_owners: &mut self.mailbox_owners,
            queued: false,
        };
        for member in &mut self.members {
            member.node.transmit_safe(|mut outgoing| {
                outgoing.mailbox += member.first_mailbox;
                transmit_path.send(outgoing, true);
            });
        }
        transmit_path.queued
    }

    /// Saves or restores what the last step read from the interface, other than frames.
    pub fn visit_interface_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut index = self.interface_state.0 as usize;
        state.count(&mut index);
        self.interface_state.0 = BusState::ALL
            .get(index)
            .copied()
            .unwrap_or(self.interface_state.0);
        state.word(&mut self.interface_state.1);
        (self.testers.iter_mut()).for_each(|tester| state.flag(&mut tester.is_blocked));
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut steps = self.steps;
        state.word(&mut steps);
        // A step such as 600 Hz is no whole number of nanoseconds, so a replay needs the same count.
        if self.replayed_frames.is_some() && state.is_restoring() {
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
        // The player exists only after `open`, and the state must have the same size before.
        state.count(
            self.player
                .as_mut()
                .map_or(&mut 0, |player| &mut player.next),
        );
    }
}
