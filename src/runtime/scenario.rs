//! The events of a scenario, and the effects that they or an operator can have.

use super::{
    coverage::Coverage,
    distortion::Distortion,
    freshness_guard::{FreshnessGuard, ReadyCondition},
    input_source::InputSource,
};
use hardloop_can::Injection;

/// How many faults an operator can inject at once.
pub(super) const MAX_INJECTED: usize = 16;
/// Owners up to this are an operator's faults, and those above are the scenario's.
pub(super) const LAST_INJECTED_OWNER: u32 = MAX_INJECTED as u32;

/// A fault that is ready to be injected. [`Tuning::fault`](crate::rig::Tuning::fault) makes one.
#[derive(Clone, Debug)]
pub(crate) struct InjectedFault {
    pub(crate) effect: Effect,
    /// What it was read from, for a recording.
    pub(crate) keys: Vec<(String, String)>,
}

/// A formula that is true unless it is zero. [`Tuning::condition`](crate::rig::Tuning::condition) makes one.
#[derive(Clone, Debug)]
pub(crate) struct Condition(pub(crate) InputSource);

impl Condition {
    pub(super) fn holds(&self, values: &[f64]) -> bool {
        self.0.read(values).abs() > 0.0
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    /// Lasts while its trigger does.
    Distort(usize, Distortion),
    /// Lasts while its trigger does.
    Frames(Injection),
    Set(usize, f64),
    /// Ends the actions' and the operator's forces on a signal.
    Release(usize),
    Stop,
}

/// Effects that begin when a signal leaves zero, and end when it returns.
#[derive(Debug)]
pub(crate) struct ScenarioEvent {
    /// The block that times it, and that block's signal.
    pub(crate) block: usize,
    pub(crate) trigger: usize,
    pub(crate) effects: Vec<Effect>,
    pub(super) is_active: bool,
    /// The frames that its fault touched before it last ended.
    pub(super) affected_frames: u64,
}

impl ScenarioEvent {
    pub(crate) fn new(block: usize, trigger: usize, effects: Vec<Effect>) -> Self {
        Self {
            block,
            trigger,
            effects,
            is_active: false,
            affected_frames: 0,
        }
    }

    pub(super) fn injection(&self) -> Option<&Injection> {
        match self.effects.first()? {
            Effect::Frames(injection) => Some(injection),
            _ => None,
        }
    }

    /// How many frames end it, if any number does.
    pub(super) fn frames(&self) -> Option<u64> {
        self.injection()?.frames()
    }
}

/// All that acts on a program, or watches it, from outside its blocks.
pub(crate) struct Scenario {
    pub(crate) events: Vec<ScenarioEvent>,
    pub(crate) ready: Option<ReadyCondition>,
    pub(crate) guards: Vec<FreshnessGuard>,
    pub(crate) coverage: Option<Coverage>,
    /// The rig's duration, in steps.
    pub(crate) planned_end: u64,
}

pub(super) fn is_operators_fault(owner: u32) -> bool {
    (1..=LAST_INJECTED_OWNER).contains(&owner)
}

pub(super) fn event_owner(index: usize) -> u32 {
    LAST_INJECTED_OWNER + 1 + index as u32
}
