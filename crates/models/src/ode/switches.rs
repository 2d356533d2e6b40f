//! Watches the discontinuities in the rates through a trial.
//!
//! A switch that flips back and forth, as dry friction or a thermostat does, would need ever shorter
//! sub-steps. It is given a ramp about as wide as its chatter, which is within the tolerance, and the
//! states then slide along it as a stiff mode.

use super::evaluator::Evaluator;

/// The flips in one step that show chatter.
const CHATTER_FLIPS: u32 = 4;
/// Between those flips the argument stays within this many times their amplitude. A carrier does not.
const MAX_WANDER: f64 = 8.0;
/// A ramp begins at this fraction of the chatter's amplitude, and widens until the chatter ends.
const FIRST_WIDTH: f64 = 0.05;
const WIDENING: f64 = 1.5;
const MAX_REBOUNDS: i32 = 10;

#[derive(Clone, Copy, Default)]
struct Watched {
    /// Its branch at the start of the trial.
    branch: f64,
    has_flipped: bool,
    /// Its argument's largest distance from the switching point in the trial.
    amplitude: f64,
    /// The same since its last flip.
    wander: f64,
    /// The accepted sub-steps of this step in which it flipped, since it last wandered.
    flips: u32,
    /// The sub-steps in a row that reached it and ended on their own side again.
    rebounds: i32,
}

#[derive(Clone)]
pub struct Switches(Vec<Watched>);

/// A ramp is one branch.
fn branch(position: f64) -> f64 {
    position.floor() + position.ceil()
}

impl Switches {
    pub fn new(evaluator: &Evaluator) -> Self {
        Self(vec![Watched::default(); evaluator.switches])
    }

    pub fn begin_step(&mut self) {
        self.0
            .iter_mut()
            .for_each(|switch| (switch.flips, switch.wander, switch.rebounds) = (0, 0.0, 0));
    }

    /// Takes the branches where the rates were last evaluated as the start of the next trials.
    pub fn set_start(&mut self, evaluator: &Evaluator) {
        for (index, switch) in self.0.iter_mut().enumerate() {
            let before = std::mem::replace(&mut switch.branch, branch(evaluator.switch(index)[0]));
            if switch.branch != before {
                switch.rebounds = 0;
            } else if switch.has_flipped {
                switch.rebounds = MAX_REBOUNDS.min(switch.rebounds + 1);
            }
        }
    }

    pub fn begin_trial(&mut self) {
        for switch in &mut self.0 {
            (switch.has_flipped, switch.amplitude) = (false, 0.0);
        }
    }

    /// Takes in a stage of the trial.
    pub fn observe(&mut self, evaluator: &Evaluator) {
        for (index, switch) in self.0.iter_mut().enumerate() {
            let [position, distance] = evaluator.switch(index);
            switch.has_flipped |= (branch(position) - switch.branch).abs() > 0.0;
            switch.amplitude = switch.amplitude.max(distance.abs());
        }
    }

    /// The factor on the latest trial's tolerance. A stiff branch, such as a diode's, throws a state
    /// back until the sub-step is short enough to enter it.
    pub fn tolerance_factor(&self) -> f64 {
        let flipped = self.0.iter().filter(|switch| switch.has_flipped);
        0.25_f64.powi(flipped.map(|switch| switch.rebounds).max().unwrap_or(0))
    }

    pub fn has_flip(&self) -> bool {
        self.0.iter().any(|switch| switch.has_flipped)
    }

    /// Counts the flips of an accepted trial, and widens the ramps of the switches that chatter.
    pub fn accept(&mut self, evaluator: &mut Evaluator) {
        let (ramped, rounded) = self.0.split_at_mut(evaluator.widths_mut().len());
        // An argument that jumps, as a sawtooth does, has no ramp to slide along.
        let has_jumped = rounded.iter().any(|switch| switch.has_flipped);
        for (switch, width) in ramped.iter_mut().zip(evaluator.widths_mut()) {
            switch.wander = switch.wander.max(switch.amplitude);
            if !switch.has_flipped {
                continue;
            }
            let has_wandered = std::mem::take(&mut switch.wander) > MAX_WANDER * switch.amplitude;
            switch.flips = if has_jumped || has_wandered {
                0
            } else {
                switch.flips + 1
            };
            if switch.flips >= CHATTER_FLIPS && *width < switch.amplitude {
                *width = (WIDENING * *width).max(FIRST_WIDTH * switch.amplitude);
            }
        }
    }
}

/// Removes the ramps that the states have left, which changes no value. Says whether any remains.
pub fn remove_idle_ramps(evaluator: &mut Evaluator) -> bool {
    let mut is_sliding = false;
    for index in 0..evaluator.widths_mut().len() {
        let position = evaluator.switch(index)[0];
        let width = &mut evaluator.widths_mut()[index];
        if position == 0.0 || position == 1.0 {
            *width = 0.0;
        }
        is_sliding |= *width > 0.0;
    }
    is_sliding
}
