//! Measures how late this host wakes a sleeping thread, and which steps that allows.

use std::thread;

use hdrhistogram::Histogram;
use serde::Serialize;

use super::LOOP_PRIORITY;
use hardloop_core::{
    signal::Span,
    sys::{self, clock, cpu},
};

const PERIOD_NS: u64 = 1_000_000;
const MAX_LATENCY_NS: u64 = 60_000_000_000;
const COMMON_STEPS_US: [u32; 8] = [50, 100, 250, 500, 1_000, 2_000, 5_000, 10_000];

/// Wake-up latencies of a thread that sleeps to absolute deadlines at 1 kHz, and never spins.
#[derive(Clone, Debug)]
pub struct Latency {
    /// In nanoseconds.
    pub histogram: Histogram<u64>,
    /// What the thread asked for and did not get.
    pub refused: Vec<String>,
}

/// Whether a step size survives the wake-ups that were measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct StepFit {
    /// The step size.
    pub step_ns: u64,
    /// The wake-ups that would have left less than half of the step for its work.
    pub late: u64,
    /// There were none.
    pub holds: bool,
}

impl Latency {
    /// Measures on `core` for `duration`, under the conditions that a rig's loop asks for.
    ///
    /// Gives `None` if a rig is running on that core, because measuring would disturb it.
    pub fn measure(core: usize, duration: Span) -> Option<Self> {
        let _claim = cpu::Reservation::new(core)?;
        let probe = thread::spawn(move || Self::measure_here(core, duration));
        Some(
            probe
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    }

    fn measure_here(core: usize, duration: Span) -> Self {
        let mut histogram = Histogram::new_with_bounds(1, MAX_LATENCY_NS, 3).expect("valid bounds");
        let (_shallow_idle, idle) = match cpu::disable_deep_idle() {
            Ok(file) => (Some(file), Ok(())),
            Err(cause) => (None, Err(cause)),
        };
        let requests = [
            ("the core", cpu::set_affinity(&[core])),
            ("SCHED_FIFO", sys::thread::set_fifo(LOOP_PRIORITY)),
            ("exact timers", sys::thread::minimise_timer_slack()),
            ("locked memory", sys::memory::lock()),
            ("shallow idle states", idle),
        ];
        let refused = requests.into_iter().filter(|(_, result)| result.is_err());
        let refused = refused.map(|(what, _)| what.to_owned()).collect();

        let mut deadline = clock::now();
        for _ in 0..duration.nanos().div_ceil(PERIOD_NS).max(1) {
            deadline += PERIOD_NS;
            clock::sleep_until(deadline);
            let late = clock::now().saturating_sub(deadline);
            histogram.saturating_record(late);
            // One stall is one late wake-up, however many periods it lasts.
            deadline += late / PERIOD_NS * PERIOD_NS;
        }
        Self { histogram, refused }
    }

    /// Judges one step size.
    pub fn fit(&self, step: Span) -> StepFit {
        let step_ns = step.nanos();
        let recorded = self.histogram.iter_recorded();
        let late = recorded
            .filter(|bin| bin.value_iterated_to() > step_ns / 2)
            .map(|bin| bin.count_at_value())
            .sum();
        StepFit {
            step_ns,
            late,
            holds: late == 0,
        }
    }

    /// Judges the usual step sizes, shortest first.
    pub fn common_steps(&self) -> [StepFit; 8] {
        COMMON_STEPS_US.map(|step| self.fit(Span::from_micros(step)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_holds_if_no_wake_up_took_more_than_half_of_it() {
        let mut histogram = Histogram::new(3).unwrap();
        for (late_ns, count) in [(20_000, 997), (130_000, 2), (499_000, 1)] {
            histogram.record_n(late_ns, count).unwrap();
        }
        let latency = Latency {
            histogram,
            refused: Vec::new(),
        };
        assert_eq!(
            latency.common_steps().map(|fit| fit.late),
            [3, 3, 3, 1, 0, 0, 0, 0]
        );
        assert!(latency.fit(Span::from_millis(1)).holds);
        assert!(!latency.fit(Span::from_micros(990)).holds);
    }
}
