//! The schedule of periods on the wall clock, and what follows an overrun.
//!
//! It is pure arithmetic on the times that it is told, so its tests need no clock.

use serde::Serialize;

use super::settings::{OnOverrun, Policy};
use hardloop_core::signal::Span;

/// The deadlines that a run missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Overruns {
    /// Steps that ended after their deadline.
    pub overruns: u64,
    /// Those of them that fell in the start-up allowance.
    pub startup_overruns: u64,
    /// The most in a row.
    pub most_consecutive_overruns: u64,
    /// Periods with no step in them: how far simulated time fell behind the wall clock.
    pub skipped_periods: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DeadlineStatus {
    OnTime,
    Overrun,
    TooManyInAll,
    TooManyInARow,
}

#[derive(Debug)]
pub(super) struct Pacer {
    step: Span,
    policy: Policy,
    origin: u64,
    startup_from: u64,
    period: u64,
    release: u64,
    is_behind: bool,
    consecutive: u64,
    /// The consecutive overruns after start-up.
    counted_consecutive: u64,
    pub(super) counts: Overruns,
}

impl Pacer {
    pub(super) fn new(step: Span, policy: Policy, origin: u64) -> Self {
        Self {
            step,
            policy,
            origin,
            startup_from: 0,
            period: 0,
            release: origin,
            is_behind: false,
            consecutive: 0,
            counted_consecutive: 0,
            counts: Overruns::default(),
        }
    }

    /// When the next step is to begin.
    pub(super) fn release(&self) -> u64 {
        self.release
    }

    /// Whether the next step is late already, because of the one before.
    pub(super) fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Begins the start-up allowance again, from the next step.
    pub(super) fn extend_startup(&mut self) {
        self.startup_from = self.step.nanos_after(self.period + 1);
    }

    /// Judges a step that ended at `end`, and schedules the next.
    pub(super) fn finish(&mut self, end: u64) -> DeadlineStatus {
        let began = self.release - self.origin;
        self.move_to(self.period + 1);
        self.is_behind = end > self.release;
        if !self.is_behind {
            (self.consecutive, self.counted_consecutive) = (0, 0);
            return DeadlineStatus::OnTime;
        }
        let is_too_far = end - self.release > self.policy.max_catch_up.nanos();
        if self.policy.on_overrun == OnOverrun::Skip || is_too_far {
            let next = Span::from_nanos(end - self.origin).steps_to_cover(self.step);
            self.counts.skipped_periods += next.saturating_sub(self.period);
            self.move_to(next.max(self.period));
            self.is_behind = false;
        }
        self.count_overrun(began)
    }

    fn move_to(&mut self, period: u64) {
        self.period = period;
        self.release = self.origin.saturating_add(self.step.nanos_after(period));
    }

    fn count_overrun(&mut self, began: u64) -> DeadlineStatus {
        let (allowed, counts) = (self.policy.allowed_overruns, &mut self.counts);
        self.consecutive += 1;
        counts.overruns += 1;
        counts.most_consecutive_overruns = counts.most_consecutive_overruns.max(self.consecutive);
        if began < self.startup_from.saturating_add(allowed.startup.nanos()) {
            counts.startup_overruns += 1;
            return DeadlineStatus::Overrun;
        }
        self.counted_consecutive += 1;
        if counts.overruns - counts.startup_overruns > allowed.total {
            DeadlineStatus::TooManyInAll
        } else if self.counted_consecutive > allowed.consecutive {
            DeadlineStatus::TooManyInARow
        } else {
            DeadlineStatus::Overrun
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{DeadlineStatus::*, *};
    use crate::runtime::{OnFault, OverrunLimits};

    fn policy(on_overrun: OnOverrun) -> Policy {
        Policy {
            on_overrun,
            max_catch_up: Span::from_millis(10),
            allowed_overruns: OverrunLimits {
                total: u64::MAX,
                consecutive: u64::MAX,
                startup: Span::ZERO,
            },
            on_fault: OnFault::Stop,
            stops_on_write_error: false,
            frozen_after: None,
        }
    }

    /// Runs steps of these lengths in µs, 1 ms apart. Gives the verdicts and the next release.
    fn run(policy: Policy, lengths: &[u64]) -> (Vec<DeadlineStatus>, u64, Overruns) {
        let mut pacer = Pacer::new(Span::from_millis(1), policy, 0);
        let mut now = 0;
        let statuses = lengths.iter().map(|length| {
            now = pacer.release().max(now) + length * 1000;
            pacer.finish(now)
        });
        (statuses.collect(), pacer.release() / 1000, pacer.counts)
    }

    #[test]
    fn catching_up_keeps_simulated_time_level_with_the_clock() {
        let (statuses, next, counts) = run(policy(OnOverrun::CatchUp), &[3500, 100, 100, 100]);
        assert_eq!(statuses, [Overrun, Overrun, Overrun, OnTime]);
        assert_eq!((next, counts.skipped_periods), (4000, 0));
        assert_eq!(counts.most_consecutive_overruns, 3);
    }

    #[test]
    fn skipping_keeps_the_phase_and_counts_the_periods() {
        let (statuses, next, counts) = run(policy(OnOverrun::Skip), &[3500, 100]);
        assert_eq!(statuses, [Overrun, OnTime]);
        assert_eq!((next, counts.skipped_periods), (5000, 3));
    }

    #[test]
    fn a_lag_beyond_the_bound_is_skipped() {
        let (statuses, next, counts) = run(policy(OnOverrun::CatchUp), &[20_500, 100]);
        assert_eq!(statuses, [Overrun, OnTime]);
        assert_eq!((next, counts.skipped_periods), (22_000, 20));
    }

    #[test]
    fn each_allowance_ends_the_run_when_it_is_spent() {
        let mut policy = policy(OnOverrun::Skip);
        policy.allowed_overruns.consecutive = 1;
        let (statuses, ..) = run(policy, &[1100, 100, 1100, 1100]);
        assert_eq!(statuses, [Overrun, OnTime, Overrun, TooManyInARow]);

        policy.allowed_overruns.total = 1;
        policy.allowed_overruns.startup = Span::from_millis(3);
        let (statuses, _, counts) = run(policy, &[1100, 1100, 1100, 100, 1100]);
        assert_eq!(statuses, [Overrun, Overrun, Overrun, OnTime, TooManyInAll]);
        assert_eq!((counts.overruns, counts.startup_overruns), (4, 2));
    }

    #[test]
    fn six_hundred_hertz_never_drifts() {
        let mut pacer = Pacer::new("600Hz".parse().unwrap(), policy(OnOverrun::Skip), 7);
        for _ in 0..600 * 60 {
            pacer.finish(pacer.release());
        }
        assert_eq!(pacer.release(), 7 + 60_000_000_000);
    }
}
