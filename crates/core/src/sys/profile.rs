//! Where a thread's time goes, found by sampling.
//!
//! Reading a clock costs as much as a small factorisation, so code only marks the phase that it is
//! in, with one store. While a [`Sampler`] runs, a timer signal counts the marks.

#![allow(unsafe_code)] // Installing a signal handler.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Duration;

use nix::sys::signal::{
    SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal, sigaction,
};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;

/// A prime number of nanoseconds, so that the samples do not alias with the steps.
const INTERVAL: Duration = Duration::from_nanos(100_003);

/// A part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Constraints, matrices and right-hand sides, and the integrator's own sums.
    Assembly,
    /// Numeric factorisations.
    Factorisation,
    /// Forward and backward substitutions.
    Solves,
    /// Springs, dampers, tyres and applied loads.
    Forces,
    /// Everything else: outputs, other blocks, buses and the loop itself.
    Other,
}

const PHASES: usize = Phase::ALL.len();

thread_local! {
    static CURRENT: Cell<Phase> = const { Cell::new(Phase::Other) };
    static SAMPLES: Cell<[u64; PHASES]> = const { Cell::new([0; PHASES]) };
}

impl Phase {
    /// Every phase, in the order of [`Sampler::shares`].
    pub const ALL: [Self; 5] = [
        Self::Assembly,
        Self::Factorisation,
        Self::Solves,
        Self::Forces,
        Self::Other,
    ];

    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["assembly", "factorisation", "solves", "forces", "other"][self as usize]
    }

    /// Marks this thread as in this phase until the result is dropped.
    #[inline(always)]
    #[must_use]
    pub fn enter(self) -> PhaseGuard {
        let outer = CURRENT.replace(self);
        compiler_fence(Ordering::SeqCst);
        PhaseGuard {
            outer,
            on_this_thread: PhantomData,
        }
    }
}

/// Returns to the phase around it when dropped.
pub struct PhaseGuard {
    outer: Phase,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for PhaseGuard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        CURRENT.set(self.outer);
    }
}

extern "C" fn take_sample(_: libc::c_int) {
    let mut samples = SAMPLES.get();
    samples[CURRENT.get() as usize] += 1;
    SAMPLES.set(samples);
}

/// Samples the phase of the thread that started it. It takes over `SIGPROF`.
pub struct Sampler(Timer);

impl Sampler {
    /// Starts from no samples.
    pub fn start() -> std::io::Result<Self> {
        let action = SigAction::new(
            SigHandler::Handler(take_sample),
            SaFlags::SA_RESTART,
            SigSet::empty(),
        );
        // SAFETY: the handler touches only constant-initialised thread-locals with no destructor.
        unsafe { sigaction(Signal::SIGPROF, &action) }?;
        SAMPLES.set([0; PHASES]);
        let event = SigEvent::new(SigevNotify::SigevThreadId {
            signal: Signal::SIGPROF,
            thread_id: nix::unistd::gettid().as_raw(),
            si_value: Default::default(),
        });
        let mut timer = Timer::new(ClockId::CLOCK_MONOTONIC, event)?;
        timer.set(
            Expiration::Interval(INTERVAL.into()),
            TimerSetTimeFlags::empty(),
        )?;
        Ok(Self(timer))
    }

    /// Stops, and returns each phase's share of the samples, if there were any.
    pub fn shares(self) -> Option<[f64; PHASES]> {
        drop(self.0);
        let samples = SAMPLES.get();
        let total: u64 = samples.iter().sum();
        (total > 0).then(|| samples.map(|count| count as f64 / total as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_go_to_the_innermost_phase() {
        let wait_for_sample = |phase: Phase| {
            while SAMPLES.get()[phase as usize] == 0 {
                std::thread::sleep(INTERVAL / 2);
            }
        };
        let _outer = Phase::Assembly.enter();
        let sampler = Sampler::start().unwrap();
        {
            let _inner = Phase::Solves.enter();
            wait_for_sample(Phase::Solves);
        }
        assert_eq!(CURRENT.get(), Phase::Assembly);
        wait_for_sample(Phase::Assembly);
        let sampled = sampler.shares().unwrap().map(|share| share > 0.0);
        assert_eq!(sampled, [true, false, true, false, false]);
    }
}
