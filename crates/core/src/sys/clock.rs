//! The monotonic clock, in nanoseconds.

use std::time::Duration;

use nix::{
    errno::Errno,
    time::{ClockId, ClockNanosleepFlags, clock_gettime, clock_nanosleep},
};

/// The time now.
#[inline]
pub fn now() -> u64 {
    // This clock exists on every Linux, so the call cannot fail.
    clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |time| {
        time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64
    })
}

/// Sleeps until an absolute time, so that latency does not accumulate.
pub fn sleep_until(deadline: u64) {
    let deadline = Duration::from_nanos(deadline).into();
    let absolute = ClockNanosleepFlags::TIMER_ABSTIME;
    while clock_nanosleep(ClockId::CLOCK_MONOTONIC, absolute, &deadline) == Err(Errno::EINTR) {}
}

/// Spins until `deadline`, and returns the time then.
pub fn spin_until(deadline: u64) -> u64 {
    loop {
        // No pause instruction: a hypervisor would take it as a cue to deschedule this core.
        let time = now();
        if time >= deadline {
            return time;
        }
    }
}
