//! Faults that a test puts on frames on purpose.

mod targets;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{
    frame::{Filter, Frame, Id, Payload},
    node::Outgoing,
};
use hardloop_core::signal::StateVisitor;
pub use targets::Targets;
pub(super) use targets::parties;

/// The most injections on one bus at a time.
const MAX_ACTIVE: usize = 16;
/// The most frames that wait out a delay on one bus.
const MAX_HELD: usize = 256;
/// How long the frames that a fault has crowded out may take to drain after it.
const DRAIN_NS: u64 = 100_000_000;
/// A probability is kept in this many parts, to fit the spare bits of a saved word.
const PARTS: u32 = 1 << 27;
/// The most identifiers of floods that one bus remembers.
pub(super) const MAX_FLOODED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Drop,
    /// By `amount` nanoseconds.
    Delay,
    /// With `amount` extra copies.
    Repeat,
    /// In the bits of `flips`. A wrong checksum is one of these.
    Corrupt,
    /// To `amount` bytes.
    WrongLength,
    FrozenCounter,
    /// The party whose index is `amount`.
    SilentNode,
    /// With a frame every `amount` nanoseconds.
    Flood,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Drop,
        Self::Delay,
        Self::Repeat,
        Self::Corrupt,
        Self::WrongLength,
        Self::FrozenCounter,
        Self::SilentNode,
        Self::Flood,
    ];
}

/// A fault for [`Network::inject`](super::Network::inject), from [`Targets::read`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Injection {
    pub(super) bus: usize,
    kind: Kind,
    /// The frames that it acts on, or for a flood those that it sends.
    filter: Filter,
    amount: u64,
    flips: Payload,
    /// How many frames it is to touch, or 0 for all.
    frames: u32,
    /// The share of its frames that it leaves alone, in [`PARTS`].
    spared: u32,
    /// What decides whether it spares the next frame. It stays 0 if it spares none.
    draw: u32,
}

impl Injection {
    /// Makes its choice of frames depend on `seed` too.
    pub fn seeded(mut self, seed: u64) -> Self {
        if self.spared > 0 {
            self.draw = Pcg64Mcg::seed_from_u64(seed ^ u64::from(self.draw) << 32).random();
        }
        self
    }

    fn spares_this_frame(&self) -> bool {
        self.spared > 0
            && Pcg64Mcg::seed_from_u64(self.draw.into()).random::<u32>() % PARTS < self.spared
    }

    /// How many frames it is to touch, if not all.
    pub fn frames(&self) -> Option<u64> {
        (self.frames > 0).then_some(self.frames.into())
    }

    fn is_aimed_at(&self, id: Id, parties: &[Party]) -> bool {
        match self.kind {
            Kind::Flood => false,
            Kind::SilentNode => (parties.get(self.amount as usize))
                .is_some_and(|party| party.filters.iter().any(|filter| filter.passes(id))),
            _ => self.filter.passes(id),
        }
    }

    fn loses_frames(&self) -> bool {
        matches!(self.kind, Kind::Drop | Kind::SilentNode)
    }
}

/// What is to go wrong with one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FrameFault {
    /// It uses its counter up, and never appears.
    pub lost: bool,
    /// It carries the counter of the frame before.
    pub frozen: bool,
    /// How many copies follow it.
    pub copies: u16,
    length: Option<u8>,
    flips: Payload,
}

impl FrameFault {
    pub const NONE: Self = Self {
        lost: false,
        frozen: false,
        copies: 0,
        length: None,
        flips: [0; 64],
    };

    /// Damages a frame that has its counter and checksum.
    #[inline]
    pub fn damage(&self, frame: &mut Frame) {
        frame
            .payload_mut()
            .iter_mut()
            .zip(&self.flips)
            .for_each(|(byte, flips)| *byte ^= flips);
        if self.length.is_some() || self.flips != [0; 64] {
            let length = self.length.map_or(frame.length(), usize::from);
            *frame = Frame::new(frame.id(), frame.format(), &frame.payload()[..length])
                .unwrap_or(*frame);
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let [low, high] = self.copies.to_le_bytes();
        let mut bytes = [
            self.lost.into(),
            self.frozen.into(),
            low,
            high,
            self.length.unwrap_or(u8::MAX),
        ];
        state.bytes(&mut bytes);
        let [lost, frozen, low, high, length] = bytes;
        (self.lost, self.frozen, self.copies) =
            (lost != 0, frozen != 0, u16::from_le_bytes([low, high]));
        self.length = (length <= 64).then_some(length);
        state.bytes(&mut self.flips);
    }
}

/// A node of the DBC or a virtual ECU, and the frames that it sends.
#[derive(Clone, Debug)]
pub(super) struct Party {
    name: String,
    filters: Vec<Filter>,
}

/// A frame that waits out a delay.
#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    pub outgoing: Outgoing,
    /// For a frame from outside: its time stamp and its time of arrival, both delayed.
    pub incoming: Option<(u64, u64)>,
    pub due_ns: u64,
}

#[derive(Clone, Copy, Debug)]
struct Active {
    owner: u32,
    injection: Injection,
    /// The frames that it has acted on or made.
    touched: u64,
}

impl Active {
    /// How many more frames it may touch. Before the first step none count, so one that counts waits.
    fn frames_left(&self, is_counting: bool) -> u64 {
        match self.injection.frames() {
            // However long a test waits to be ready, its frames meet the same draws.
            None if !is_counting && self.injection.spared > 0 => 0,
            None => u64::MAX,
            Some(_) if !is_counting => 0,
            Some(frames) => frames.saturating_sub(self.touched),
        }
    }
}

/// The injections that are in force on one bus. Nothing here allocates after `new`.
pub(super) struct Injector {
    pub parties: Vec<Party>,
    active: Vec<Active>,
    held: Vec<Held>,
    /// How far the flood's frames reach past the end of the last step.
    flood_ahead_ns: u64,
    /// Frames that an injection acted on or made.
    pub affected: u64,
    /// Delayed frames that found no room to wait.
    pub overflowed: u64,
    /// False while the buses run before the first step, as they do until a test is ready.
    pub is_counting: bool,
    /// How much longer a fault that has ended can crowd frames out.
    aftermath_ns: u64,
    /// The bus's lost frames that are accounted for, and its total when that last began to hold.
    pub explained: (u64, Option<u64>),
    /// The identifier of each flood so far, and the frames made with it.
    pub flooded: Vec<(Id, u64)>,
}

impl Injector {
    pub fn new() -> Self {
        let (active, held) = (Vec::with_capacity(MAX_ACTIVE), Vec::with_capacity(MAX_HELD));
        Self {
            parties: Vec::new(),
            active,
            held,
            flood_ahead_ns: 0,
            affected: 0,
            overflowed: 0,
            is_counting: true,
            aftermath_ns: 0,
            explained: (0, None),
            flooded: Vec::with_capacity(MAX_FLOODED),
        }
    }

    /// Returns false if the table is full, or a flood is asked for during another.
    pub fn inject(&mut self, owner: u32, injection: Injection) -> bool {
        let is_second_flood = injection.kind == Kind::Flood && self.flood().is_some();
        let has_room = self.active.len() < MAX_ACTIVE && !is_second_flood;
        self.active.extend(has_room.then_some(Active {
            owner,
            injection,
            touched: 0,
        }));
        has_room
    }

    pub fn withdraw(&mut self, owner: u32) {
        // Frames that were delayed meet those that are not, in one mailbox.
        let ended = self.active.iter().filter(|active| active.owner == owner);
        for Active { injection, .. } in ended.filter(|it| it.injection.kind == Kind::Delay) {
            self.aftermath_ns = (self.aftermath_ns).max(injection.amount.saturating_add(DRAIN_NS));
        }
        self.active.retain(|active| active.owner != owner);
    }

    /// The frames that the fault of `owner` has touched, if that is in force here.
    pub fn touched(&self, owner: u32) -> Option<u64> {
        let active = self.active.iter().find(|active| active.owner == owner);
        active.map(|active| active.touched)
    }

    /// Passes a step, and says whether a fault accounts for the frames that were lost in it.
    pub fn crowds_out(&mut self, step_ns: u64) -> bool {
        let adds_frames = |it: &Active| matches!(it.injection.kind, Kind::Flood | Kind::Repeat);
        self.aftermath_ns = self.aftermath_ns.saturating_sub(step_ns);
        if self.active.iter().any(adds_frames) {
            self.aftermath_ns = self.aftermath_ns.max(DRAIN_NS.max(2 * step_ns));
        }
        self.aftermath_ns > 0
    }

    fn flood(&mut self) -> Option<&mut Active> {
        let mut active = self.active.iter_mut();
        active.find(|active| active.injection.kind == Kind::Flood)
    }

    /// What the injections do to a frame, and how long they delay it.
    #[inline]
    pub fn judge(&mut self, id: Id) -> (FrameFault, u64) {
        let (mut tamper, mut delay_ns) = (FrameFault::NONE, 0_u64);
        let (parties, is_counting) = (&self.parties, self.is_counting);
        let is_aimed = |active: &Active| {
            active.frames_left(is_counting) > 0 && active.injection.is_aimed_at(id, parties)
        };
        let acts = |active: &Active| is_aimed(active) && !active.injection.spares_this_frame();
        let loses = |active: &Active| active.injection.loses_frames();
        tamper.lost = self.active.iter().any(|it| loses(it) && acts(it));
        for active in self.active.iter_mut().filter(|active| is_aimed(active)) {
            let is_spared = active.injection.spares_this_frame();
            let draws = u32::from(active.injection.spared > 0);
            active.injection.draw = active.injection.draw.wrapping_add(draws);
            // Nobody sees what else is done to a frame that is lost.
            if is_spared || tamper.lost && !loses(active) {
                continue;
            }
            active.touched += u64::from(is_counting);
            let Injection { amount, flips, .. } = &active.injection;
            match active.injection.kind {
                Kind::Drop | Kind::SilentNode | Kind::Flood => {}
                Kind::Delay => delay_ns = delay_ns.saturating_add(*amount),
                Kind::Repeat => tamper.copies = tamper.copies.saturating_add(*amount as u16),
                Kind::Corrupt => tamper
                    .flips
                    .iter_mut()
                    .zip(flips)
                    .for_each(|(all, more)| *all |= more),
                Kind::WrongLength => tamper.length = Some(*amount as u8),
                Kind::FrozenCounter => tamper.frozen = true,
            }
        }
        self.affected +=
            u64::from(!self.active.is_empty() && (tamper != FrameFault::NONE || delay_ns > 0));
        (tamper, delay_ns)
    }

    /// Keeps a frame until it is due. Returns false if it is lost for want of room.
    pub fn hold(&mut self, held: Held) -> bool {
        let has_room = self.held.len() < MAX_HELD;
        self.held.extend(has_room.then_some(held));
        self.overflowed += u64::from(!has_room);
        has_room
    }

    /// The oldest frame of one direction that is due by `now_ns`.
    #[inline]
    pub fn release(&mut self, now_ns: u64, incoming: bool) -> Option<Held> {
        let index = self
            .held
            .iter()
            .position(|held| held.due_ns <= now_ns && held.incoming.is_some() == incoming)?;
        Some(self.held.remove(index))
    }

    /// The flood's frame for a step of this length, and how many of it there are.
    #[inline]
    pub fn flood_for(&mut self, step_ns: u64) -> Option<(Id, u16)> {
        let (ahead_ns, is_counting) = (self.flood_ahead_ns, self.is_counting);
        let flood = self.flood()?;
        let (filter, gap_ns) = (flood.injection.filter, flood.injection.amount);
        let due = step_ns.saturating_sub(ahead_ns).div_ceil(gap_ns.max(1));
        let count = u16::try_from(due.min(flood.frames_left(is_counting))).unwrap_or(u16::MAX);
        flood.touched += u64::from(count) * u64::from(is_counting);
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
            kind: Kind::Drop,
            filter: Filter::exact(Frame::BLANK.id()),
            amount: 0,
            flips: [0; 64],
            frames: 0,
            spared: 0,
            draw: 0,
        };
        visit_list(
            &mut self.active,
            MAX_ACTIVE,
            Active {
                owner: 0,
                injection,
                touched: 0,
            },
            state,
            |Active {
                 owner,
                 injection,
                 touched,
             },
             state| {
                // The counts share words with the rest, so a state has the size of format 1.
                let mut words = [
                    u64::from(*owner) | u64::from(injection.frames) << 32,
                    injection.kind as u64
                        | u64::from(injection.spared) << 4
                        | (*touched).min(u32::MAX.into()) << 32,
                    u64::from(injection.filter.mask) | u64::from(injection.draw) << 32,
                ];
                words.iter_mut().for_each(|word| state.word(word));
                (*owner, injection.frames) = (words[0] as u32, (words[0] >> 32) as u32);
                injection.kind = Kind::ALL[words[1] as u32 as usize % Kind::ALL.len()];
                (injection.spared, injection.draw) =
                    (words[1] as u32 >> 4, (words[2] >> 32) as u32);
                (*touched, injection.filter.mask) = (words[1] >> 32, words[2] as u32);
                injection.filter.id.visit_state(state);
                state.word(&mut injection.amount);
                state.bytes(&mut injection.flips);
            },
        );
        let blank = Held {
            outgoing: Outgoing::new(Frame::BLANK, 0),
            incoming: None,
            due_ns: 0,
        };
        visit_list(&mut self.held, MAX_HELD, blank, state, |held, state| {
            let (mut is_incoming, (mut stamp_ns, mut arrived_ns)) =
                (held.incoming.is_some(), held.incoming.unwrap_or_default());
            held.outgoing.visit_state(state);
            state.flag(&mut is_incoming);
            [&mut stamp_ns, &mut arrived_ns, &mut held.due_ns]
                .into_iter()
                .for_each(|word| state.word(word));
            held.incoming = is_incoming.then_some((stamp_ns, arrived_ns));
        });
    }
}

/// Visits a list as `capacity` items, so that a state always has one size.
pub(super) fn visit_list<T: Copy>(
    list: &mut Vec<T>,
    capacity: usize,
    blank: T,
    state: &mut StateVisitor<'_>,
    visit: impl Fn(&mut T, &mut StateVisitor<'_>),
) {
    let mut length = list.len();
    state.count(&mut length);
    list.resize(capacity, blank);
    list.iter_mut().for_each(|item| visit(item, state));
    list.truncate(length);
}
