//! The thread that detects a frozen loop or a crash, calls the freeze handlers, and at last abandons the loop.

use std::{
    io,
    os::unix::thread::RawPthread,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{
    machine::Machine,
    settings::{Clock, Settings},
    status::{SharedStatus, State},
};
use crate::io::FreezeHandler;
use hardloop_core::sys::{self, fatal};

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long a loop that was asked to stop may take over that, besides two steps.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// The free clock waits this long for an interface that takes no frames.
const FREE_CLOCK_WAIT: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 128 << 10;

/// The loop thread's end. The watch lasts from [`begin`](Self::begin) until this is dropped.
pub(super) struct WatchHandle(mpsc::Sender<RawPthread>);

impl WatchHandle {
    pub(super) fn begin(&self) {
        _ = self.0.send(sys::thread::current_id());
    }
}

pub(super) struct Watchdog(JoinHandle<bool>);

struct FreezeDetector {
    shared: Arc<SharedStatus>,
    freeze_handlers: Vec<FreezeHandler>,
    /// Holds up a crash until they have been called.
    exit_delay: Option<fatal::ExitDelay>,
    /// The longest allowed time between two cycles, if any `Io` has a freeze handler.
    limit: Option<Duration>,
    stop_timeout: Duration,
    is_restarted_if_frozen: bool,
}

impl Watchdog {
    /// The thread keeps to `cores`. In real time it asks for a priority above the loop's, which it
    /// needs where they share a core.
    pub(super) fn start(
        machine: &Machine,
        settings: &Settings,
        shared: &Arc<SharedStatus>,
        cores: Vec<usize>,
    ) -> io::Result<(Self, WatchHandle)> {
        let steps = |count| Duration::from_nanos(settings.step.nanos_after(count));
        let (allowance, priority) = match settings.clock {
            Clock::Realtime => (Some(steps(1)), settings.realtime.loop_thread.priority),
            Clock::Free if !machine.io.needs_real_time() => (None, 0),
            Clock::Free => (Some(FREE_CLOCK_WAIT), 0),
        };
        let frozen_after = settings.policy.frozen_after;
        let freeze_handlers = machine.io.freeze_handlers();
        let frozen_after = frozen_after.filter(|_| !freeze_handlers.is_empty());
        let detector = FreezeDetector {
            shared: Arc::clone(shared),
            exit_delay: (!freeze_handlers.is_empty()).then(fatal::ExitDelay::new),
            freeze_handlers,
            limit: (frozen_after.zip(allowance))
                .map(|(span, allowance)| Duration::from_nanos(span.nanos()) + allowance),
            stop_timeout: STOP_TIMEOUT + steps(2),
            is_restarted_if_frozen: settings.supervision.has_watchdog,
        };
        let (watch_handle, loop_handle) = mpsc::channel();
        let thread = thread::Builder::new().name("watchdog".into());
        let thread = thread.stack_size(STACK_BYTES).spawn(move || {
            fatal::block_crash_signals();
            // The host refuses these only if it refuses the loop too, or nearly so.
            _ = sys::cpu::set_affinity(&cores);
            if priority > 0 && detector.limit.is_some() {
                _ = sys::thread::set_fifo(priority + 1)
                    .or_else(|_| sys::thread::set_fifo(priority));
            }
            loop_handle
                .recv()
                .is_ok_and(|thread| detector.run(thread, &loop_handle))
        })?;
        Ok((Self(thread), WatchHandle(watch_handle)))
    }

    /// Waits for the loop to end, or to be given up. Returns whether it was given up.
    pub(super) fn join(self) -> bool {
        self.0.join().unwrap_or(false)
    }
}

impl FreezeDetector {
    fn run(mut self, loop_thread: RawPthread, loop_handle: &Receiver<RawPthread>) -> bool {
        let shared = &*self.shared;
        let (mut heartbeats, mut looked) = (0, Instant::now());
        let (mut still, mut stopping) = (Duration::ZERO, Duration::ZERO);
        while loop_handle.recv_timeout(POLL_INTERVAL) != Err(RecvTimeoutError::Disconnected) {
            if fatal::is_terminating() {
                self.freeze_handlers.drain(..).for_each(|handler| handler());
                drop(self.exit_delay.take());
            }
            // Time in which the whole process was stopped does not count against the loop.
            let passed = std::mem::replace(&mut looked, Instant::now()).elapsed();
            let passed = passed.min(2 * POLL_INTERVAL);
            let before = std::mem::replace(&mut heartbeats, shared.heartbeats());
            let is_allowed = before != heartbeats || shared.has_gone_safe_at_end.load(Relaxed);
            still = if is_allowed {
                Duration::ZERO
            } else {
                still + passed
            };
            if shared.is_stop_requested.load(Relaxed) {
                stopping += passed;
            }
            let is_abandoned = stopping > self.stop_timeout;
            let is_frozen = is_abandoned || self.limit.is_some_and(|limit| still > limit);
            if is_frozen && !shared.is_frozen.swap(true, Relaxed) {
                self.freeze_handlers.drain(..).for_each(|handler| handler());
                // If it spins, it must not keep the CAN thread off a core that they share.
                _ = sys::thread::set_normal_scheduling(loop_thread);
                shared
                    .is_stop_requested
                    .fetch_or(!self.is_restarted_if_frozen, Relaxed);
            } else if is_abandoned {
                shared.set_state(State::Ended);
                return true;
            }
        }
        false
    }
}
