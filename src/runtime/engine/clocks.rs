//! When cycles start: by the wall clock, or as fast as possible.

use std::{thread, time::Duration};

use super::{Engine, Mode};
use crate::io::Readiness;
use crate::runtime::{
    journal::{Journal, JournalEntry},
    pacer::{DeadlineStatus, Pacer},
    statistics::CycleTiming,
    status::Ending,
};
use hardloop_core::{
    row_queue::RowProducer,
    sys::{clock, thread::Disturbances},
};

/// How long the free clock rests while it is paused, or a file is behind.
const IDLE_SLEEP: Duration = Duration::from_micros(200);
/// How long a rig that waits for its peer can leave a command waiting.
const PEER_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Time for the thread that started the run to get out of the way.
const START_DELAY_NS: u64 = 2_000_000;

impl Engine {
    pub(super) fn run_in_real_time(&mut self) {
        let spin = self.settings.realtime.spin.nanos();
        let origin = clock::now() + START_DELAY_NS;
        let mut pacer = Pacer::new(self.settings.step, self.settings.policy, origin);
        clock::sleep_until(origin - START_DELAY_NS / 2);
        let first = Disturbances::current();
        let mut latest = first;
        while self.should_continue() {
            let release = pacer.release();
            if !pacer.is_behind() {
                let alarm = release.saturating_sub(spin);
                if clock::now() < alarm {
                    clock::sleep_until(alarm);
                }
            }
            let woke = clock::spin_until(release);
            let is_waiting = self.mode == Mode::Waiting;
            if is_waiting {
                pacer.extend_startup();
            }
            let is_step = self.cycle(woke, woke - origin);
            let before = std::mem::replace(&mut latest, Disturbances::current());
            let end = self.machine.program.costs.end();
            let wake = (!pacer.is_behind()).then_some(woke - release);
            let status = pacer.finish(end);
            let timing = CycleTiming {
                wake,
                disturbances: Some(latest.since(before)),
                is_overrun: status != DeadlineStatus::OnTime,
                ..self.timing(woke - origin, end - woke)
            };
            if !is_waiting {
                self.statistics.record(&timing, is_step);
            }
            self.note_timing(&timing);
            self.overruns = pacer.counts;
            match status {
                DeadlineStatus::TooManyInAll => self.end(Ending::TooManyOverruns),
                DeadlineStatus::TooManyInARow => self.end(Ending::TooManyConsecutiveOverruns),
                DeadlineStatus::OnTime | DeadlineStatus::Overrun => {}
            }
            self.publish();
        }
        self.disturbances = Some(latest.since(first));
        if self.ending.is_none() {
            clock::sleep_until(pacer.release());
        }
        self.wall_ns = clock::now().saturating_sub(origin);
    }

    pub(super) fn run_free(&mut self) {
        let origin = clock::now();
        let mut began = origin;
        let needs_real_time = self.machine.io.needs_real_time();
        while self.should_continue() {
            let is_paused = self.mode == Mode::PauseAfter(0);
            let is_backed_up = self
                .recorder
                .iter_mut()
                .chain(&mut self.subscribers)
                .any(RowProducer::is_full)
                || self.journal.as_ref().is_some_and(Journal::is_backed_up);
            if is_paused || is_backed_up || !self.are_peers_ready() {
                if is_paused || is_backed_up {
                    thread::sleep(IDLE_SLEEP);
                }
                self.take_command();
                // For real-time hardware, a wait for a reader is a freeze, so the watchdog must see it.
                self.idle_polls += u64::from(is_paused || !(is_backed_up && needs_real_time));
                self.publish();
                began = clock::now();
                continue;
            }
            let is_step = self.cycle(began, self.simulated_clock());
            // The next step begins here, so its time includes this bookkeeping.
            let end = self.machine.program.costs.end();
            let timing = self.timing(began - origin, end - began);
            self.statistics.record(&timing, is_step);
            self.note_timing(&timing);
            self.publish();
            began = end;
            if self.mode == Mode::Safe && self.settings.duration.is_none() {
                thread::sleep(IDLE_SLEEP);
                began = clock::now();
            }
        }
        self.wall_ns = clock::now() - origin;
    }

    /// Whether every peer has sent what the next cycle takes. If one has not, this waits a little,
    /// or ends the run.
    #[inline]
    fn are_peers_ready(&mut self) -> bool {
        // A peer may end first only if this rig has no duration of its own.
        let fatal = match self.settings.duration {
            Some(_) => Readiness::Ended,
            None => Readiness::Failed,
        };
        match self.machine.io.poll(fatal) {
            Readiness::Ready => return true,
            Readiness::Waiting => thread::park_timeout(PEER_POLL_INTERVAL),
            readiness if readiness >= fatal => self.end(Ending::LinkBroken),
            _ => self.end(Ending::Finished),
        }
        false
    }

    /// The free clock's time at the end of the next period, if a recording needs it.
    #[inline]
    fn simulated_clock(&self) -> u64 {
        self.journal
            .as_ref()
            .map_or(0, |_| self.settings.step.nanos_after(self.cycles + 1))
    }

    #[inline]
    fn note_timing(&mut self, timing: &CycleTiming) {
        if let Some(journal) = &mut self.journal {
            journal.note(JournalEntry::Timing {
                wake: timing.wake,
                work: timing.work,
                is_overrun: timing.is_overrun,
            });
        }
    }

    #[inline]
    fn timing(&self, began: u64, work: u64) -> CycleTiming {
        CycleTiming {
            step: self.steps,
            t: self.machine.time(),
            began,
            work,
            longest: self.machine.program.costs.longest,
            ..CycleTiming::default()
        }
    }
}
