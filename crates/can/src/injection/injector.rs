//! The faults that are active on one bus, and what they do to its frames.

use super::{FaultKind, Injection, MAX_DELAYED, TargetNode};
use crate::{
    frame::{Filter, Frame, Id},
    outgoing::{FrameFault, Outgoing},
    state::visit_list,
};
use hardloop_core::signal::StateVisitor;

/// The most injections on one bus at a time.
const MAX_ACTIVE: usize = 16;

/// How long a bus may take to drain its backlog after a fault that overloaded it.
const DRAIN_NS: u64 = 100_000_000;

/// The most identifiers of floods that one bus remembers.
pub(crate) const MAX_FLOODED: usize = 64;

/// A frame that a fault has delayed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DelayedFrame {
    pub outgoing: Outgoing,
    /// For a frame from outside: its time stamp and its time of arrival, both delayed.
    pub incoming: Option<(u64, u64)>,
    pub due_ns: u64,
}

#[derive(Clone, Copy, Debug)]
struct ActiveFault {
    owner: u32,
    injection: Injection,
    /// The frames that it has acted on or made.
    affected_frames: u64,
}

impl ActiveFault {
    /// How many more frames it may affect. A fault with a frame limit waits for the first step.
    fn frames_left(&self, is_counting: bool) -> u64 {
        match self.injection.frames() {
            // The random sequence must not depend on how long a test waits to be ready.
            None if !is_counting && self.injection.skip_probability > 0 => 0,
            None => u64::MAX,
            Some(_) if !is_counting => 0,
            Some(frames) => frames.saturating_sub(self.affected_frames),
        }
    }
}

/// The injections that are active on one bus. Nothing here allocates after `new`.
pub(crate) struct Injector {
    pub target_nodes: Vec<TargetNode>,
    active: Vec<ActiveFault>,
    delayed: Vec<DelayedFrame>,
    /// How far the flood's frames reach past the end of the last step.
    flood_ahead_ns: u64,
    /// Frames that an injection acted on or made.
    pub affected: u64,
    /// Delayed frames that found no room to wait.
    pub overflowed: u64,
    /// False while the buses run before the first step, as they do until a test is ready.
    pub is_counting: bool,
    /// How much longer a fault that has ended can cause losses.
    drain_remaining_ns: u64,
    /// The number of expected losses so far, and the bus's total when the current period of
    /// expected losses began.
    pub expected_losses: (u64, Option<u64>),
    /// The identifier of each flood so far, and the frames made with it.
    pub flooded: Vec<(Id, u64)>,
}

impl Injector {
    pub fn new() -> Self {
        let (active, delayed) = (
            Vec::with_capacity(MAX_ACTIVE),
            Vec::with_capacity(MAX_DELAYED),
        );
        Self {
            target_nodes: Vec::new(),
            active,
            delayed,
            flood_ahead_ns: 0,
            affected: 0,
            overflowed: 0,
            is_counting: true,
            drain_remaining_ns: 0,
            expected_losses: (0, None),
            flooded: Vec::with_capacity(MAX_FLOODED),
        }
    }

    /// Returns false if the table is full, or a flood is asked for during another.
    pub fn inject(&mut self, owner: u32, injection: Injection) -> bool {
        let is_second_flood = injection.kind == FaultKind::Flood && self.flood().is_some();
        let has_room = self.active.len() < MAX_ACTIVE && !is_second_flood;
        self.active.extend(has_room.then_some(ActiveFault {
            owner,
            injection,
            affected_frames: 0,
        }));
        has_room
    }

    pub fn withdraw(&mut self, owner: u32) {
        // Delayed frames will now collide with new ones in the same mailbox.
        let ended = self.active.iter().filter(|active| active.owner == owner);
        for ActiveFault { injection, .. } in
            ended.filter(|it| it.injection.kind == FaultKind::Delay)
        {
            self.drain_remaining_ns =
                (self.drain_remaining_ns).max(injection.amount.saturating_add(DRAIN_NS));
        }
        self.active.retain(|active| active.owner != owner);
    }

    /// The frames that the fault of `owner` has affected, if that is active here.
    pub fn affected_frames(&self, owner: u32) -> Option<u64> {
        let active = self.active.iter().find(|active| active.owner == owner);
        active.map(|active| active.affected_frames)
    }

    /// Advances one step, and returns whether a fault explains the frames that were lost in it.
    pub fn causes_losses(&mut self, step_ns: u64) -> bool {
        let adds_frames =
            |it: &ActiveFault| matches!(it.injection.kind, FaultKind::Flood | FaultKind::Repeat);
        self.drain_remaining_ns = self.drain_remaining_ns.saturating_sub(step_ns);
        if self.active.iter().any(adds_frames) {
            self.drain_remaining_ns = self.drain_remaining_ns.max(DRAIN_NS.max(2 * step_ns));
        }
        self.drain_remaining_ns > 0
    }

    fn flood(&mut self) -> Option<&mut ActiveFault> {
        let mut active = self.active.iter_mut();
        active.find(|active| active.injection.kind == FaultKind::Flood)
    }

    /// What the injections do to a frame, and how long they delay it.
    #[inline]
    pub fn fault_for(&mut self, id: Id) -> (FrameFault, u64) {
        let (mut fault, mut delay_ns) = (FrameFault::NONE, 0_u64);
        let (target_nodes, is_counting) = (&self.target_nodes, self.is_counting);
        let applies = |active: &ActiveFault| {
            active.frames_left(is_counting) > 0 && active.injection.applies_to(id, target_nodes)
        };
        let acts = |active: &ActiveFault| applies(active) && !active.injection.skips_this_frame();
        let loses = |active: &ActiveFault| active.injection.loses_frames();
        fault.lost = self.active.iter().any(|it| loses(it) && acts(it));
        for active in self.active.iter_mut().filter(|active| applies(active)) {
            let is_skipped = active.injection.skips_this_frame();
            let draws = u32::from(active.injection.skip_probability > 0);
            active.injection.random_state = active.injection.random_state.wrapping_add(draws);
            // Other faults have no visible effect on a lost frame.
            if is_skipped || fault.lost && !loses(active) {
                continue;
            }
            active.affected_frames += u64::from(is_counting);
            let Injection {
                amount, xor_mask, ..
            } = &active.injection;
            match active.injection.kind {
                FaultKind::Drop | FaultKind::SilentNode | FaultKind::Flood => {}
                FaultKind::Delay => delay_ns = delay_ns.saturating_add(*amount),
                FaultKind::Repeat => fault.copies = fault.copies.saturating_add(*amount as u16),
                FaultKind::Corrupt => fault
                    .xor_mask
                    .iter_mut()
                    .zip(xor_mask)
                    .for_each(|(all, more)| *all |= more),
                FaultKind::WrongLength => fault.length = Some(*amount as u8),
                FaultKind::FrozenCounter => fault.freezes_counter = true,
            }
        }
        self.affected +=
            u64::from(!self.active.is_empty() && (fault != FrameFault::NONE || delay_ns > 0));
        (fault, delay_ns)
    }

    /// Keeps a frame until it is due. Returns false if it is lost for want of room.
    pub fn delay_frame(&mut self, delayed: DelayedFrame) -> bool {
        let has_room = self.delayed.len() < MAX_DELAYED;
        self.delayed.extend(has_room.then_some(delayed));
        self.overflowed += u64::from(!has_room);
        has_room
    }

    /// The oldest frame of one direction that is due by `now_ns`.
    #[inline]
    pub fn take_due(&mut self, now_ns: u64, incoming: bool) -> Option<DelayedFrame> {
        let index = self.delayed.iter().position(|delayed| {
            delayed.due_ns <= now_ns && delayed.incoming.is_some() == incoming
        })?;
        Some(self.delayed.remove(index))
    }

    /// The flood's frame for a step of this length, and how many of it there are.
    #[inline]
    pub fn flood_frames(&mut self, step_ns: u64) -> Option<(Id, u16)> {
        let (ahead_ns, is_counting) = (self.flood_ahead_ns, self.is_counting);
        let flood = self.flood()?;
        let (filter, gap_ns) = (flood.injection.filter, flood.injection.amount);
        let due = step_ns.saturating_sub(ahead_ns).div_ceil(gap_ns.max(1));
        let count = u16::try_from(due.min(flood.frames_left(is_counting))).unwrap_or(u16::MAX);
        flood.affected_frames += u64::from(count) * u64::from(is_counting);
        self.flood_ahead_ns = (ahead_ns + due * gap_ns).saturating_sub(step_ns);
        self.affected += u64::from(count);
        if let Some((_, made)) = self.flooded.iter_mut().find(|(id, _)| *id == filter.id) {
            *made += u64::from(count);
        } else {
            if self.flooded.len() == MAX_FLOODED {
                self.flooded.remove(0);
            }
            self.flooded.push((filter.id, count.into()));
        }
        (count > 0).then_some((filter.id, count))
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.flood_ahead_ns);
        let injection = Injection {
            bus: 0,
            kind: FaultKind::Drop,
            filter: Filter::exact(Frame::BLANK.id()),
            amount: 0,
            xor_mask: [0; 64],
            frames: 0,
            skip_probability: 0,
            random_state: 0,
        };
        visit_list(
            &mut self.active,
            MAX_ACTIVE,
            ActiveFault {
                owner: 0,
                injection,
                affected_frames: 0,
            },
            state,
            |ActiveFault {
                 owner,
                 injection,
                 affected_frames,
             },
             state| {
                // The counts share words with the rest, so a state has the size of format 1.
                let mut words = [
                    u64::from(*owner) | u64::from(injection.frames) << 32,
                    injection.kind as u64
                        | u64::from(injection.skip_probability) << 4
                        | (*affected_frames).min(u32::MAX.into()) << 32,
                    u64::from(injection.filter.mask) | u64::from(injection.random_state) << 32,
                ];
                words.iter_mut().for_each(|word| state.word(word));
                (*owner, injection.frames) = (words[0] as u32, (words[0] >> 32) as u32);
                injection.kind = FaultKind::ALL[words[1] as u32 as usize % FaultKind::ALL.len()];
                (injection.skip_probability, injection.random_state) =
                    (words[1] as u32 >> 4, (words[2] >> 32) as u32);
                (*affected_frames, injection.filter.mask) = (words[1] >> 32, words[2] as u32);
                injection.filter.id.visit_state(state);
                state.word(&mut injection.amount);
                state.bytes(&mut injection.xor_mask);
            },
        );
        let blank = DelayedFrame {
            outgoing: Outgoing::new(Frame::BLANK, 0),
            incoming: None,
            due_ns: 0,
        };
        visit_list(
            &mut self.delayed,
            MAX_DELAYED,
            blank,
            state,
            |delayed, state| {
                let (mut is_incoming, (mut stamp_ns, mut arrived_ns)) = (
                    delayed.incoming.is_some(),
                    delayed.incoming.unwrap_or_default(),
                );
                delayed.outgoing.visit_state(state);
                state.flag(&mut is_incoming);
                [&mut stamp_ns, &mut arrived_ns, &mut delayed.due_ns]
                    .into_iter()
                    .for_each(|word| state.word(word));
                delayed.incoming = is_incoming.then_some((stamp_ns, arrived_ns));
            },
        );
    }
}
