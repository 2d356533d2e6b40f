//! The thread that notices a frozen loop, has the safe values sent for it, and gives it up.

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

use super::{Clock, Controller, Machine, Settings, State, status::Shared};
use crate::io::FreezeHandler;
use hardloop_core::sys;

const TICK: Duration = Duration::from_millis(25);
/// How long a loop that was asked to stop may take over that, besides two steps.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// The free clock waits this long for an interface that takes no frames.
const FREE_CLOCK_WAIT: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 128 << 10;

/// The loop thread's end. The watch lasts from [`begin`](Self::begin) until this is dropped.
pub(super) struct Watched(mpsc::Sender<RawPthread>);

impl Watched {
    pub(super) fn begin(&self) {
        _ = self.0.send(sys::thread::current_id());
    }
}

pub(super) struct Watchdog(JoinHandle<bool>);

struct Watch {
    shared: Arc<Shared>,
    freeze_handlers: Vec<FreezeHandler>,
    /// The longest time from one turn to the next, if anything depends on that.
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
        shared: &Arc<Shared>,
        cores: Vec<usize>,
    ) -> io::Result<(Self, Watched)> {
        let steps = |count| Duration::from_nanos(settings.step.nanos_after(count));
        let (allowance, priority) = match settings.clock {
            Clock::Realtime => (Some(steps(1)), settings.realtime.seat.priority),
            Clock::Free if !machine.io.needs_real_time() => (None, 0),
            Clock::Free => (Some(FREE_CLOCK_WAIT), 0),
        };
        let frozen_after = settings.policy.frozen_after;
        let freeze_handlers = machine.io.freeze_handlers();
        let frozen_after = frozen_after.filter(|_| !freeze_handlers.is_empty());
        let watch = Watch {
            shared: Arc::clone(shared),
            freeze_handlers,
            limit: (frozen_after.zip(allowance))
                .map(|(span, allowance)| Duration::from_nanos(span.nanos()) + allowance),
            stop_timeout: STOP_TIMEOUT + steps(2),
            is_restarted_if_frozen: settings.supervision.has_watchdog,
        };
        let (watched, signs) = mpsc::channel();
        let thread = thread::Builder::new().name("watchdog".into());
        let thread = thread.stack_size(STACK_BYTES).spawn(move || {
            // The host refuses these only if it refuses the loop too, or nearly so.
            _ = sys::cpu::set_affinity(&cores);
            if priority > 0 && watch.limit.is_some() {
                _ = sys::thread::set_fifo(priority + 1)
                    .or_else(|_| sys::thread::set_fifo(priority));
            }
            signs.recv().is_ok_and(|thread| watch.run(thread, &signs))
        })?;
        Ok((Self(thread), Watched(watched)))
    }

    /// Waits for the loop to end, or to be given up. Returns whether it was given up.
    pub(super) fn join(self) -> bool {
        self.0.join().unwrap_or(false)
    }
}

impl Watch {
    fn run(mut self, loop_thread: RawPthread, signs: &Receiver<RawPthread>) -> bool {
        let shared = &*self.shared;
        let (mut beats, mut looked) = (0, Instant::now());
        let (mut still, mut stopping) = (Duration::ZERO, Duration::ZERO);
        while signs.recv_timeout(TICK) != Err(RecvTimeoutError::Disconnected) {
            // Time in which the whole process stood still is not the loop's doing.
            let passed = std::mem::replace(&mut looked, Instant::now()).elapsed();
            let passed = passed.min(2 * TICK);
            let before = std::mem::replace(&mut beats, shared.beats());
            let is_excused = before != beats || shared.has_last_frames_sent.load(Relaxed);
            still = if is_excused {
                Duration::ZERO
            } else {
                still + passed
            };
            if shared.is_stop_asked.load(Relaxed) {
                stopping += passed;
            }
            let gives_up = stopping > self.stop_timeout;
            let is_frozen = gives_up || self.limit.is_some_and(|limit| still > limit);
            if is_frozen && !shared.is_frozen.swap(true, Relaxed) {
                self.freeze_handlers.drain(..).for_each(|handler| handler());
                // If it spins, it must not keep the CAN thread off a core that they share.
                _ = sys::thread::set_normal_scheduling(loop_thread);
                shared
                    .is_stop_asked
                    .fetch_or(!self.is_restarted_if_frozen, Relaxed);
            } else if gives_up {
                shared.set_state(State::Ended);
                return true;
            }
        }
        false
    }
}

impl Controller {
    /// Whether the loop has stood still for too long, so that the run is over.
    pub(crate) fn is_frozen(&self) -> bool {
        self.shared.is_frozen.load(Relaxed)
    }
}
