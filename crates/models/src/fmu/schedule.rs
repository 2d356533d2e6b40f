//! The steps that an FMU takes in each of its block's periods, and its own time.

use std::ops::Range;

use hardloop_core::signal::Span;

/// A step that is written with few digits, such as 0.0333333, still fits a period.
const STEP_TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    period: Span,
    /// The FMU's time at t = 0.
    pub(super) start_time: f64,
    /// The FMU's own step in seconds, if the period is no whole multiple of it.
    pub(super) fixed_step: Option<f64>,
}

impl Schedule {
    pub(super) fn new(period: Span, start_time: f64, fixed_step: Option<f64>) -> Self {
        let is_indivisible = |step_size: &f64| {
            let count = period.seconds() / step_size;
            (count - count.round()).abs() > STEP_TOLERANCE * count
        };
        Self {
            period,
            start_time,
            fixed_step: fixed_step.filter(is_indivisible),
        }
    }

    /// The rig's time after this many periods.
    #[inline]
    pub(super) fn rig_time(&self, periods: u64) -> f64 {
        self.period.seconds_after(periods)
    }

    /// The FMU's steps that end within the period after `periods` others.
    #[inline]
    pub(super) fn steps_in(&self, periods: u64) -> Range<u64> {
        let ended = |periods| match self.fixed_step {
            Some(step_size) => (self.rig_time(periods) / step_size + STEP_TOLERANCE) as u64,
            None => periods,
        };
        ended(periods)..ended(periods + 1)
    }

    /// Whether the inputs are sampled for that period. They are held until a step has used them.
    #[inline]
    pub(super) fn samples_in(&self, periods: u64) -> bool {
        periods == 0 || !self.steps_in(periods - 1).is_empty()
    }

    /// The FMU's time at the start of one of its steps, and the length of that.
    #[inline]
    pub(super) fn step(&self, index: u64) -> (f64, f64) {
        match self.fixed_step {
            Some(step_size) => (self.start_time + index as f64 * step_size, step_size),
            None => (
                self.start_time + self.rig_time(index),
                self.period.seconds(),
            ),
        }
    }
}
