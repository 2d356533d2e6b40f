//! One cycle of the loop, and the one place that decides what follows a fault.

mod clocks;
mod commands;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use rtrb::{Consumer, Producer};

use super::{
    command::{Command, QueuedCommand},
    costs::RUNTIME,
    estimates::Estimates,
    failure::Failure,
    journal::{CycleKind, CycleStamp, Journal, JournalEntry},
    machine::{FaultRecord, Machine},
    pacer::Overruns,
    scenario::Condition,
    settings::{Clock, OnFault, Settings},
    statistics::Statistics,
    status::{Ending, SharedStatus, State, Status},
    summary::Summary,
};
use crate::io::{Readiness, SafeReason, ShouldStop};
use hardloop_can::{Arrival, Monitor, Network};
use hardloop_core::{
    row_queue::RowProducer,
    sys::{clock, thread::Disturbances},
};

/// How many subscriptions there can be at once.
pub(super) const MAX_SUBSCRIPTIONS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Running,
    PauseAfter(u64),
    Safe,
    Waiting,
}

/// The loop's ends of its queues.
pub(super) struct LoopQueues {
    pub(super) requests: Consumer<Box<QueuedCommand>>,
    pub(super) replies: Producer<Box<QueuedCommand>>,
    pub(super) fault_records: Producer<FaultRecord>,
}

pub(super) struct Engine {
    pub(super) machine: Machine,
    pub(super) settings: Settings,
    pub(super) mode: Mode,
    /// What ends a `PauseAfter` early.
    pub(super) breakpoint: Option<Condition>,
    /// The frames that were dropped before the ready condition held.
    pub(super) dropped_before_ready: u64,
    /// Steps computed, across resets.
    pub(super) steps: u64,
    /// Rows offered to the recorder.
    pub(super) rows: u64,
    pub(super) recorder: Option<RowProducer>,
    pub(super) journal: Option<Journal>,
    pub(super) subscribers: Vec<RowProducer>,
    pub(super) statistics: Statistics,
    pub(super) monitor: Monitor,
    pub(super) summary: Summary,
    pub(super) estimates: Estimates,
    pub(super) overruns: Overruns,
    pub(super) disturbances: Option<Disturbances>,
    pub(super) faults: u64,
    pub(super) last_fault_record: Option<FaultRecord>,
    pub(super) wall_ns: u64,
    ending: Option<Ending>,
    /// What is left of the duration. It runs down in the safe state too, so that the run ends.
    periods_left: u64,
    pub(super) cycles: u64,
    /// How often the free clock polled during a pause or a wait.
    idle_polls: u64,
    queues: LoopQueues,
    shared: Arc<SharedStatus>,
}

impl Engine {
    pub(super) fn new(
        machine: Machine,
        settings: Settings,
        queues: LoopQueues,
        shared: Arc<SharedStatus>,
    ) -> Self {
        let periods = settings
            .duration
            .map(|span| span.steps_to_cover(settings.step));
        Self {
            summary: Summary::new(&machine.catalogue().columns, machine.values()),
            estimates: Estimates::new(&machine.catalogue().columns),
            monitor: Monitor::new(machine.io.has_buses),
            machine,
            settings,
            mode: Mode::Running,
            breakpoint: None,
            dropped_before_ready: 0,
            steps: 0,
            rows: 0,
            recorder: None,
            journal: None,
            subscribers: Vec::with_capacity(MAX_SUBSCRIPTIONS),
            statistics: Statistics::new(),
            overruns: Overruns::default(),
            disturbances: None,
            faults: 0,
            last_fault_record: None,
            wall_ns: 0,
            ending: None,
            periods_left: periods.unwrap_or(u64::MAX),
            cycles: 0,
            idle_polls: 0,
            queues,
            shared,
        }
    }

    /// Runs to the end, and leaves every `Io` safe.
    pub(super) fn run(&mut self) -> Ending {
        if self.mode == Mode::Running && !self.machine.is_ready() {
            self.mode = Mode::Waiting;
        }
        if let Err(failure) = self.machine.latch_outputs() {
            self.fail(failure, self.machine.program.steps, clock::now());
        }
        self.note_state();
        self.emit();
        let shared = Arc::clone(&self.shared);
        let is_all_in_lockstep = !self.machine.io.needs_real_time();
        let should_stop: ShouldStop = Arc::new(move || {
            // A wait for a program counts as a freeze only if real-time I/O has already had outputs.
            if is_all_in_lockstep || shared.read().cycles == 0 {
                shared.waits.fetch_add(1, Relaxed);
            }
            shared.must_stop()
        });
        self.machine.io.start(&should_stop);
        match self.settings.clock {
            Clock::Realtime => self.run_in_real_time(),
            Clock::Free => self.run_free(),
        }
        // A fault that stopped the run has sent them already.
        if self.ending != Some(Ending::Fault) {
            self.machine.io.go_safe(SafeReason::End, clock::now());
            self.shared.has_gone_safe_at_end.store(true, Relaxed);
            if let (Err(failure), false) = (
                self.machine.program.wait_for_workers(),
                self.mode == Mode::Safe,
            ) {
                self.note_fault(failure, self.machine.program.steps);
                self.ending = Some(Ending::Fault);
            }
        }
        self.shared.has_gone_safe_at_end.store(true, Relaxed);
        let ending = match self.ending {
            Some(Ending::Fault) => Ending::Fault,
            _ if self.shared.is_frozen.load(Relaxed) => Ending::Frozen,
            ending => ending.unwrap_or(Ending::Finished),
        };
        let has_failed = !matches!(ending, Ending::Finished | Ending::Stopped);
        self.machine.io.stop(has_failed);
        self.publish();
        ending
    }

    #[inline]
    fn should_continue(&mut self) -> bool {
        match self.machine.io.synchronise() {
            Readiness::Ready | Readiness::Waiting => {}
            Readiness::Ended => self.request_stop(),
            Readiness::Failed => self.end(Ending::ProgramFailed),
        }
        if self.shared.must_stop() {
            self.request_stop();
        }
        self.ending.is_none() && (self.periods_left > 0 || self.is_waiting_past_end())
    }

    /// Whether a check's wait keeps the run going past its planned end.
    fn is_waiting_past_end(&self) -> bool {
        self.mode != Mode::Safe && self.machine.has_open_wait()
    }

    /// Ends the run here, once the waits that are open have ended.
    pub(super) fn finish(&mut self) {
        self.machine.end_plan();
        self.periods_left = 0;
        if self.mode != Mode::Safe {
            self.mode = Mode::Running;
        }
    }

    /// One period's work. It returns whether that was a step.
    ///
    /// Commands come after the frames have left, so that they never delay one.
    #[inline]
    fn cycle(&mut self, now: u64, time: u64) -> bool {
        self.cycles += 1;
        if let Some(journal) = &mut self.journal {
            journal.when = CycleStamp {
                cycle: self.cycles,
                step: self.steps,
                time,
            };
        }
        self.machine.program.costs.begin(now);
        let is_real_time = self.settings.clock == Clock::Realtime;
        let (latency, journal) = (&mut self.statistics.frame, &mut self.journal);
        let (monitor, cycle) = (&mut self.monitor, self.cycles);
        let seen = |frame_event| {
            monitor.note(&frame_event, cycle);
            journal
                .iter_mut()
                .for_each(|journal| journal.note(JournalEntry::Frame(frame_event)))
        };
        let taken = |arrival: &Arrival| {
            if is_real_time {
                latency.record(now.saturating_sub(arrival.arrived_ns));
            }
        };
        let is_step = !matches!(self.mode, Mode::Safe | Mode::Waiting | Mode::PauseAfter(0));
        if is_step || self.mode == Mode::Safe {
            self.periods_left = self.periods_left.saturating_sub(1);
        }
        if is_step {
            let done = self.machine.program.steps;
            let outcome = self.machine.advance(now, taken, seen);
            // Otherwise what is left of the step costs less than reading the clock would.
            if is_real_time
                || self.recorder.is_some()
                || self.journal.is_some()
                || !self.subscribers.is_empty()
            {
                self.machine.program.costs.switch_to(RUNTIME);
            }
            self.note_cycle(
                if outcome.is_ok() {
                    CycleKind::Step
                } else {
                    CycleKind::Fault
                },
                now,
            );
            match outcome {
                Ok(()) => self.count_step(),
                Err(failure) => self.fail(failure, done, now),
            }
        } else {
            let outcome = self.machine.cycle(false, now, taken, seen);
            self.note_cycle(CycleKind::Idle, now);
            if let Err(failure) = outcome {
                self.fail(failure, self.machine.program.steps, now);
            }
            if self.mode == Mode::Waiting {
                self.poll_readiness();
            }
        }
        self.take_command();
        self.note_state();
        is_step
    }

    #[inline]
    fn note_cycle(&mut self, cycle: CycleKind, now: u64) {
        if let Some(journal) = &mut self.journal {
            journal.note_cycle(cycle, now, &mut self.machine);
            journal.when.step += u64::from(cycle == CycleKind::Step);
        }
    }

    #[inline]
    fn note_state(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.note_state_if_due(&mut self.machine, self.mode == Mode::Safe);
        }
    }

    #[inline]
    fn count_step(&mut self) {
        self.steps += 1;
        if let Mode::PauseAfter(left) = &mut self.mode {
            let is_there = self
                .breakpoint
                .as_ref()
                .is_some_and(|until| until.holds(self.machine.values()));
            *left = if is_there { 0 } else { *left - 1 };
        }
        if self.machine.scenario.has_stopped {
            self.end(Ending::Finished);
        }
        self.emit();
    }

    fn poll_readiness(&mut self) {
        if self.machine.is_ready() {
            self.mode = Mode::Running;
            self.dropped_before_ready = self.machine.network().totals().dropped;
        } else if self.cycles
            >= self
                .settings
                .ready_timeout
                .steps_to_cover(self.settings.step)
        {
            self.end(Ending::NeverReady);
        }
    }

    /// Gives the present values to the summary, the recorder and the subscribers.
    #[inline]
    pub(super) fn emit(&mut self) {
        let values = self.machine.values();
        self.rows += 1;
        self.summary.record(values);
        self.estimates.record(values);
        if let Some(journal) = &mut self.journal {
            journal.note_row(values);
        }
        let subscribers = self
            .subscribers
            .iter_mut()
            .filter(|producer| !producer.is_abandoned());
        for producer in self.recorder.iter_mut().chain(subscribers) {
            producer.push(self.steps, values);
        }
    }

    /// Executes one command at most, which bounds what a flood of them can cost a step.
    #[inline]
    pub(super) fn take_command(&mut self) {
        let Ok(next) = self.queues.requests.peek() else {
            return;
        };
        let must_wait = matches!(next.command, Command::Swap(_))
            && self
                .journal
                .as_ref()
                .is_some_and(|journal| !journal.has_room_for_request());
        if must_wait || self.queues.replies.is_full() {
            return;
        }
        self.machine.program.costs.switch_to(RUNTIME);
        if let Ok(mut request) = self.queues.requests.pop() {
            self.execute_queued(&mut request);
            // Whoever gets the reply must find the status as the command left it.
            self.publish();
            _ = self.queues.replies.push(request);
        }
    }

    /// `done` is the steps from t = 0 to the start of the one that failed.
    fn fail(&mut self, failure: Failure, done: u64, now: u64) {
        self.machine.io.go_safe(SafeReason::Fault, now);
        self.note_fault(failure, done);
        self.mode = Mode::Safe;
        if self.settings.policy.on_fault == OnFault::Stop {
            self.end(Ending::Fault);
        }
    }

    fn note_fault(&mut self, failure: Failure, done: u64) {
        let fault_record = self.machine.fault_record(failure, self.steps + 1, done);
        self.faults += 1;
        self.last_fault_record = Some(fault_record);
        // If the queue is full, `faults` still counts it.
        _ = self.queues.fault_records.push(fault_record);
    }

    pub(super) fn request_stop(&mut self) {
        self.end(Ending::Stopped);
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    #[inline]
    pub(super) fn publish(&self) {
        let network = self.machine.io.has_buses.then(|| self.machine.network());
        let frames = network.map(Network::totals).unwrap_or_default();
        self.shared.publish(&Status {
            state: match self.mode {
                Mode::Safe => State::Safe,
                Mode::Waiting => State::Waiting,
                Mode::PauseAfter(0) => State::Paused,
                Mode::Running | Mode::PauseAfter(_) => State::Running,
            },
            step: self.steps,
            t: self.machine.time(),
            cycles: self.cycles + self.idle_polls,
            overruns: self.overruns.overruns,
            faults: self.faults,
            max_wake_latency_ns: self.statistics.wake.max,
            max_step_time_ns: self.statistics.work.max,
            frames_sent: frames.sent,
            frames_received: frames.received,
            frames_dropped: frames.dropped,
            bus_faults: network.map(Network::faults).unwrap_or_default(),
        });
    }
}
