//! When a cyclic message is due, counted in steps.

use hardloop_core::signal::{Span, StateVisitor};

/// Steps over which phases are spread. Longer periods wrap around it.
const HORIZON_STEPS: usize = 4000;

/// Up to this many frames in one step do not count as a burst.
const MAX_FRAMES_PER_STEP: u32 = 4;

/// How far the first frame of a cycle may be delayed to spread the bus load.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StartOffset {
    Fixed,
    /// Only as far as avoids a burst, as when many messages have the same start delay.
    Earliest,
    Free,
}

/// A period that need not be a whole number of steps: each frame goes at the first step that
/// is not before its exact time, so the mean rate is exact.
#[derive(Clone, Debug)]
pub(super) struct Cycle {
    /// The period and the step, in a common unit.
    period: i64,
    step: i64,
    /// The time until the next frame, in that unit.
    wait: i64,
}

impl Cycle {
    /// One frame, and no more for millions of years.
    pub const ONCE: Self = Self {
        period: 1 << 61,
        step: 1,
        wait: 0,
    };

    /// No frame for as long.
    pub const NEVER: Self = Self {
        wait: 1 << 61,
        ..Self::ONCE
    };

    /// A cycle whose first frame goes at once. A period under one step counts as one step.
    pub fn new(period: Span, step: Span) -> Self {
        let signed = |count: u64| count.min(1 << 61) as i64;
        // A million steps are a whole number of nanoseconds, or near enough for decades.
        let (period, step) = match period.whole_steps(step) {
            Some(steps) => (signed(steps), 1),
            None => (
                signed(period.nanos_after(1 << 20)),
                signed(step.nanos_after(1 << 20)).max(1),
            ),
        };
        Self {
            period: period.max(step),
            step,
            wait: 0,
        }
    }

    /// Puts every frame off by this many steps.
    pub fn delay(&mut self, steps: u64) {
        self.wait = self
            .wait
            .saturating_add((steps.min(1 << 61) as i64).saturating_mul(self.step));
    }

    /// Advances one step, and returns whether a frame is due in it.
    #[inline]
    pub fn tick(&mut self) -> bool {
        let due = self.wait <= 0;
        self.wait += if due {
            self.period - self.step
        } else {
            -self.step
        };
        due
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut word = self.wait.cast_unsigned();
        state.word(&mut word);
        self.wait = word.cast_signed();
    }

    fn whole_steps(&self) -> usize {
        (self.period / self.step).min(HORIZON_STEPS as i64) as usize
    }

    fn first_step(&self) -> usize {
        (self.wait / self.step % HORIZON_STEPS as i64) as usize
    }
}

/// Delays each cycle that is free to move, by less than its period, so that few frames fall in
/// any one step. A burst would overflow the transmit queue, which often holds ten.
pub(super) fn stagger(mut cycles: Vec<(&mut Cycle, StartOffset)>) {
    cycles.sort_by_key(|(cycle, start)| (*start, cycle.whole_steps()));
    let mut frames = vec![0_u32; HORIZON_STEPS];
    for (cycle, start) in cycles {
        let period = cycle.whole_steps();
        let steps = |cycle: &Cycle, delay: usize| {
            ((cycle.first_step() + delay) % period..HORIZON_STEPS).step_by(period)
        };
        if start != StartOffset::Fixed {
            let allowed = if start == StartOffset::Earliest {
                MAX_FRAMES_PER_STEP - 1
            } else {
                0
            };
            let peak_load = |&delay: &usize| {
                steps(cycle, delay)
                    .map(|step| frames[step].max(allowed))
                    .max()
            };
            cycle.delay((0..period).min_by_key(peak_load).unwrap_or(0) as u64);
        }
        steps(cycle, 0).for_each(|step| frames[step] += 1);
    }
}
