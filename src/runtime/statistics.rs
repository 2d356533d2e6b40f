//! The timing of every step, kept in fixed memory however long the run.

use hdrhistogram::Histogram;

use super::coarse_histogram::CoarseHistogram;
use hardloop_core::sys::thread::Disturbances;

const MAX_DURATION_NS: u64 = 3_600_000_000_000;
const WORST_STEPS: usize = 10;
const TIMELINE_BINS: usize = 512;

/// Nanoseconds to three digits, with the exact least, mean and most.
#[derive(Clone, Debug)]
pub(super) struct Durations {
    pub(super) histogram: Histogram<u64>,
    /// The same, coarsely, for whoever looks while the loop runs.
    pub(super) bins: CoarseHistogram,
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) total: u64,
}

impl Durations {
    fn new() -> Self {
        let bounds = Histogram::new_with_bounds(1, MAX_DURATION_NS, 3);
        Self {
            histogram: bounds.expect("the bounds are constants that are valid"),
            bins: CoarseHistogram::EMPTY,
            min: u64::MAX,
            max: 0,
            total: 0,
        }
    }

    #[inline]
    pub(super) fn record(&mut self, nanos: u64) {
        self.histogram.saturating_record(nanos);
        self.bins.record(nanos);
        self.min = self.min.min(nanos);
        self.max = self.max.max(nanos);
        self.total = self.total.saturating_add(nanos);
    }
}

/// How one period went.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CycleTiming {
    pub(super) step: u64,
    pub(super) t: f64,
    /// When it began, in nanoseconds since the run did.
    pub(super) began: u64,
    /// `None` if the loop did not wait for this step.
    pub(super) wake: Option<u64>,
    pub(super) work: u64,
    /// The account of its longest interval of work, and that interval.
    pub(super) longest: (usize, u64),
    pub(super) disturbances: Option<Disturbances>,
    pub(super) is_overrun: bool,
}

impl CycleTiming {
    pub(super) fn response(&self) -> u64 {
        self.wake.unwrap_or(0) + self.work
    }
}

/// The longest wake-up latency and step time in each interval of the run. When the run outgrows
/// it, neighbours merge, so no peak is lost.
#[derive(Debug)]
pub(super) struct Timeline {
    pub(super) bins: Vec<[u64; 2]>,
    /// A bin lasts two to this power, in nanoseconds.
    pub(super) shift: u32,
    pub(super) used: usize,
}

impl Timeline {
    #[inline]
    fn record(&mut self, timing: &CycleTiming) {
        while timing.began >> self.shift >= TIMELINE_BINS as u64 {
            for bin in 0..TIMELINE_BINS / 2 {
                self.bins[bin] = highest(self.bins[2 * bin], self.bins[2 * bin + 1]);
            }
            self.bins[TIMELINE_BINS / 2..].fill([0; 2]);
            self.shift += 1;
        }
        let bin = (timing.began >> self.shift) as usize;
        self.bins[bin] = highest(self.bins[bin], [timing.wake.unwrap_or(0), timing.work]);
        self.used = bin + 1;
    }
}

fn highest(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].max(b[0]), a[1].max(b[1])]
}

#[derive(Debug)]
pub(super) struct Statistics {
    pub(super) wake: Durations,
    pub(super) work: Durations,
    pub(super) frame: Durations,
    pub(super) timeline: Timeline,
    /// The worst first. Places not yet taken have no response time.
    pub(super) worst: [CycleTiming; WORST_STEPS],
}

impl Statistics {
    pub(super) fn new() -> Self {
        Self {
            wake: Durations::new(),
            work: Durations::new(),
            frame: Durations::new(),
            timeline: Timeline {
                bins: vec![[0; 2]; TIMELINE_BINS],
                shift: 20,
                used: 0,
            },
            worst: [CycleTiming::default(); WORST_STEPS],
        }
    }

    /// `is_step` is false for a period in which the rig was paused.
    #[inline]
    pub(super) fn record(&mut self, timing: &CycleTiming, is_step: bool) {
        if let Some(wake) = timing.wake {
            self.wake.record(wake);
        }
        if is_step {
            self.work.record(timing.work);
        }
        self.timeline.record(timing);
        if timing.response() > self.worst[WORST_STEPS - 1].response() {
            let rank = self
                .worst
                .partition_point(|worse| worse.response() >= timing.response());
            self.worst[rank..].rotate_right(1);
            self.worst[rank] = *timing;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_worst_steps_and_its_peaks() {
        let mut statistics = Statistics::new();
        let work_of = |step: u64| step * 7919 % 100_003;
        for step in 1..100_003 {
            let timing = CycleTiming {
                step,
                began: step * 1_000_000,
                work: work_of(step),
                ..CycleTiming::default()
            };
            statistics.record(&timing, true);
        }
        let worst = statistics.worst.map(|timing| timing.work);
        assert_eq!(worst, std::array::from_fn(|rank| 100_002 - rank as u64));
        let timeline = &statistics.timeline;
        let bin = statistics.worst[0].began >> timeline.shift;
        assert_eq!(timeline.bins[bin as usize], [0, 100_002]);
    }
}
