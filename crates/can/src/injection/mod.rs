//! Fault injection on frames.

mod injector;
mod targets;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::frame::{Filter, Id, Payload};
pub(crate) use injector::{DelayedFrame, Injector, MAX_FLOODED};

pub use targets::InjectionTargets;
pub(super) use targets::{BusTargets, nodes_of};

/// The most delayed frames on one bus.
const MAX_DELAYED: usize = 256;
/// The fixed-point scale of a probability, which must fit the spare bits of a saved word.
const PROBABILITY_SCALE: u32 = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FaultKind {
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
    /// The node whose index is `amount`.
    SilentNode,
    /// With a frame every `amount` nanoseconds.
    Flood,
}

impl FaultKind {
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

/// A fault for [`Network::inject`](super::Network::inject), from [`InjectionTargets::read`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Injection {
    pub(super) bus: usize,
    kind: FaultKind,
    /// The frames that it acts on, or for a flood those that it sends.
    filter: Filter,
    amount: u64,
    xor_mask: Payload,
    /// How many frames it is to affect, or 0 for all.
    frames: u32,
    /// The probability that it leaves a frame alone, scaled by [`PROBABILITY_SCALE`].
    skip_probability: u32,
    /// The seed of the next random decision. It stays 0 if no frame is skipped.
    random_state: u32,
}

impl Injection {
    /// Makes its choice of frames depend on `seed` too.
    pub fn seeded(mut self, seed: u64) -> Self {
        if self.skip_probability > 0 {
            self.random_state =
                Pcg64Mcg::seed_from_u64(seed ^ u64::from(self.random_state) << 32).random();
        }
        self
    }

    fn skips_this_frame(&self) -> bool {
        self.skip_probability > 0
            && Pcg64Mcg::seed_from_u64(self.random_state.into()).random::<u32>() % PROBABILITY_SCALE
                < self.skip_probability
    }

    /// How many frames it is to affect, if not all.
    pub fn frames(&self) -> Option<u64> {
        (self.frames > 0).then_some(self.frames.into())
    }

    fn applies_to(&self, id: Id, target_nodes: &[TargetNode]) -> bool {
        match self.kind {
            FaultKind::Flood => false,
            FaultKind::SilentNode => {
                (target_nodes.get(self.amount as usize)).is_some_and(|target_node| {
                    target_node.filters.iter().any(|filter| filter.passes(id))
                })
            }
            _ => self.filter.passes(id),
        }
    }

    fn loses_frames(&self) -> bool {
        matches!(self.kind, FaultKind::Drop | FaultKind::SilentNode)
    }
}

/// A node of the DBC or a virtual ECU, and the frames that it sends.
#[derive(Clone, Debug)]
pub(super) struct TargetNode {
    name: String,
    filters: Vec<Filter>,
}
