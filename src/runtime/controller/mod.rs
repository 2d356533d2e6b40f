//! Operating a run from other threads.

mod diagnostics;
mod final_state;
mod telemetry;

use final_state::FinalState;

use std::{
    sync::{Arc, Mutex, OnceLock, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use rtrb::{Consumer, Producer};
use serde::Serialize;

use super::{
    catalogue::{Catalogue, Writer},
    command::{Command, QueuedCommand},
    journal::JournalShared,
    lock,
    machine::{FaultRecord, FaultReport, Machine},
    request::{RecordedRequest, Request, text_object},
    scenario::{Condition, InjectedFault},
    signals::{MAX_FORCES, TIME_SLOT},
    status::{SharedStatus, State, Status},
    telemetry::InjectedFaultKeys,
};
use crate::io::Notices;
use hardloop_can::BusInfo;
use hardloop_core::{
    input::{Error, Result},
    row_queue::RowConsumer,
    sys::memory,
};
use hardloop_numerics::fpga::FpgaBackend;

pub(super) const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// How many steps a changed rig must survive, beside the run, before it takes over.
const TRIAL_STEPS: usize = 10;

/// A boundary between two steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// The steps computed before it. A command at this moment first acts on the next one.
    pub step: u64,
    /// The simulated time, in seconds.
    pub t: f64,
}

/// Rows of `t` and the chosen signals. Dropping it ends the subscription.
#[derive(Debug)]
#[non_exhaustive]
pub struct Subscription {
    /// When it began.
    pub since: Moment,
    /// The rows.
    pub rows: RowConsumer,
}

pub(super) struct CommandChannel {
    pub(super) requests: Producer<Box<QueuedCommand>>,
    pub(super) replies: Consumer<Box<QueuedCommand>>,
    pub(super) last_id: u64,
}

/// The queue of faults from the loop, and those already read from it.
pub(super) struct FaultLog {
    pub(super) queue: Consumer<FaultRecord>,
    pub(super) read: Vec<FaultReport>,
}

/// A handle to a run. Commands wait for the next step boundary; the loop never waits for them.
#[derive(Clone)]
pub struct Controller {
    pub(super) shared: Arc<SharedStatus>,
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) channel: Arc<Mutex<CommandChannel>>,
    pub(super) faults: Arc<Mutex<FaultLog>>,
    pub(super) buses: Arc<[BusInfo]>,
    pub(super) injected: Arc<Mutex<InjectedFaultKeys>>,
    pub(super) state_layout: Arc<[u64]>,
    pub(super) timeout: Duration,
    pub(crate) fpga: Arc<FpgaBackend>,
    pub(super) locks_memory: bool,
    pub(super) journal: Option<Arc<JournalShared>>,
    pub(super) notices: Notices,
    pub(super) final_state: Arc<OnceLock<FinalState>>,
    /// Whether `final_state` answers in place of the loop.
    pub(super) is_finished: bool,
    /// The failure outside the loop for which it was asked to stop.
    pub(super) stop_cause: Arc<OnceLock<String>>,
}

impl Controller {
    /// The names of the rig's signals and blocks.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    /// The loop's counters. It answers even if the loop is frozen.
    pub fn status(&self) -> Status {
        self.shared.read()
    }

    /// Whether the loop has stood still for too long, so that the run is over.
    pub(crate) fn is_frozen(&self) -> bool {
        self.shared.is_frozen.load(Relaxed)
    }

    /// The faults so far.
    pub fn faults(&self) -> Vec<FaultReport> {
        let log = &mut *lock(&self.faults);
        while let Ok(fault_record) = log.queue.pop() {
            log.read
                .push(FaultReport::new(&self.catalogue, fault_record, None));
        }
        log.read.clone()
    }

    /// The values of these signals, all at one moment.
    pub fn get(&self, names: &[&str]) -> Result<(Moment, Vec<f64>)> {
        let readings = names
            .iter()
            .map(|name| Ok((self.catalogue.slot(name)?, f64::NAN)));
        match self.call(Command::Get(readings.collect::<Result<_>>()?))? {
            (moment, Command::Get(readings)) => {
                Ok((moment, readings.iter().map(|r| r.1).collect()))
            }
            _ => unreachable!("the loop returns the command that it was given"),
        }
    }

    /// The slots of the signals that are forced.
    pub fn forced(&self) -> Result<(Moment, Vec<usize>)> {
        let mut room = vec![usize::MAX; MAX_FORCES];
        room.clear();
        match self.call(Command::Forced(room))? {
            (moment, Command::Forced(slots)) => Ok((moment, slots)),
            _ => unreachable!("the loop returns the command that it was given"),
        }
    }

    /// Changes a signal that nothing writes.
    pub fn set(&self, name: &str, value: f64) -> Result<Moment> {
        let slot = self.catalogue.writable_slot(name, value)?;
        if self.catalogue.signals[slot].writer != Writer::Nothing {
            return Err(Error::new(format!(
                "`{name}` is written in every step, so a value would not last"
            ))
            .with_help("force it, and release it later"));
        }
        self.command_on(
            name,
            Command::Set(slot, value),
            Request::Set {
                signal: name.to_owned(),
                value,
            },
        )
    }

    /// Holds a signal at a value, whatever its writer says, until it is released.
    pub fn force(&self, name: &str, value: f64) -> Result<Moment> {
        let command = Command::Force(self.catalogue.writable_slot(name, value)?, value);
        self.command_on(
            name,
            command,
            Request::Force {
                signal: name.to_owned(),
                value,
            },
        )
    }

    /// Gives a forced signal back to its writer.
    pub fn release(&self, name: &str) -> Result<Moment> {
        let command = Command::Release(Some(self.catalogue.slot(name)?));
        self.command_on(
            name,
            command,
            Request::Release {
                signal: Some(name.to_owned()),
            },
        )
    }

    /// Ends a signal's force, and leaves any fault from [`inject`](Self::inject) on it.
    pub(crate) fn unforce(&self, name: &str) -> Result<Moment> {
        let (slot, signal) = (self.catalogue.slot(name)?, name.to_owned());
        self.command_on(name, Command::Unforce(slot), Request::Unforce { signal })
    }

    /// Releases every forced signal.
    pub fn release_all(&self) -> Result<Moment> {
        self.command(Command::Release(None), Request::Release { signal: None })
    }

    /// Holds simulated time. In real time, cyclic frames go on.
    pub fn pause(&self) -> Result<Moment> {
        self.command(
            Command::PauseAfter(0, None),
            Request::Step { count: Some(0) },
        )
    }

    /// Computes this many steps and pauses. It returns the moment after them.
    pub fn step(&self, count: u64) -> Result<Moment> {
        self.run_to_pause(count, None)
    }

    /// Pauses after the first step that leaves `condition` true, or after `max_steps` steps. It
    /// returns that moment, and whether the condition holds.
    pub(crate) fn step_until(
        &self,
        condition: Condition,
        max_steps: u64,
    ) -> Result<(Moment, bool)> {
        self.run_to_pause(max_steps, Some(condition.clone()))?;
        let (moment, reply) = self.call(Command::Test(condition, false))?;
        Ok((moment, matches!(reply, Command::Test(_, true))))
    }

    /// Injects a fault for this many steps, or until it is withdrawn.
    pub(crate) fn inject(&self, fault: InjectedFault, steps: Option<u64>) -> Result<Moment> {
        let request = Request::Inject {
            fault: text_object(&fault.keys),
        };
        let recorded = RecordedRequest {
            steps,
            ..request.into()
        };
        let mut injected = lock(&self.injected);
        let (moment, Command::Inject(fault, _, index)) =
            self.send(Command::inject(fault, steps), Some(recorded))?
        else {
            unreachable!("the loop returns the command that it was given")
        };
        injected.note(index, fault.keys);
        Ok(moment)
    }

    /// Ends the fault that a survey lists with this `id`.
    pub(crate) fn withdraw_fault(&self, id: u64) -> Result<Moment> {
        // While this is held, no other fault can take its place.
        let injected = lock(&self.injected);
        let index = (injected.index_of(id)).ok_or_else(|| Error::new("that fault has ended"))?;
        let recorded = RecordedRequest {
            fault_index: index,
            ..Request::WithdrawFault { fault: id }.into()
        };
        Ok(self.send(Command::WithdrawAt(index), Some(recorded))?.0)
    }

    /// Ends every fault from [`inject`](Self::inject).
    pub(crate) fn withdraw(&self) -> Result<Moment> {
        self.command(Command::Withdraw, Request::Withdraw {})
    }

    fn run_to_pause(&self, count: u64, until: Option<Condition>) -> Result<Moment> {
        self.command(
            Command::PauseAfter(count, until),
            Request::Step { count: Some(count) },
        )?;
        while self.status().state == State::Running {
            thread::sleep(POLL_INTERVAL);
        }
        let Status { step, t, state, .. } = self.status();
        match self.faults().last() {
            Some(fault) if state == State::Safe || fault.step > step => {
                Err(Error::new(fault.to_string()))
            }
            _ => Ok(Moment { step, t }),
        }
    }

    /// Ends a pause.
    pub fn resume(&self) -> Result<Moment> {
        self.command(Command::Resume, Request::Resume {})
    }

    /// Takes every block back to t = 0. The buses go on, and forces stay. A rig that had failed
    /// is left paused.
    pub fn reset(&self) -> Result<Moment> {
        self.command(Command::Reset, Request::Reset {})
    }

    /// Ends the run: the safe values go out, and the report is made.
    pub fn stop(&self) -> Result<Moment> {
        self.command(Command::Stop, Request::Stop {})
    }

    /// Ends the run as if its duration were over: it goes on until no check waits for an answer.
    pub fn finish(&self) -> Result<Moment> {
        self.command(Command::Finish, Request::Finish {})
    }

    /// The notices of the I/O threads since the last call.
    pub(crate) fn take_notices(&self) -> impl Iterator<Item = String> {
        self.notices.take().into_iter()
    }

    /// Asks the run to end, without waiting for the loop to hear of it.
    pub fn request_stop(&self) {
        self.shared.is_stop_requested.store(true, Relaxed);
    }

    /// The same, for a failure outside the loop that its watchers must hear of.
    pub(crate) fn stop_for(&self, cause: String) {
        _ = self.stop_cause.set(cause);
        self.request_stop();
    }

    /// Samples `t` and these signals after every `every` steps.
    pub fn subscribe(&self, names: &[&str], every: u64) -> Result<Subscription> {
        let slots = names.iter().map(|name| self.catalogue.slot(name));
        let slots = std::iter::once(Ok(TIME_SLOT))
            .chain(slots)
            .collect::<Result<_>>()?;
        let (producer, rows) = hardloop_core::row_queue::channel(slots, every);
        self.lock_memory();
        let (since, _) = self.call(Command::Subscribe(Some(producer)))?;
        Ok(Subscription { since, rows })
    }

    /// Goes on from the present state with the blocks of `changed`: the same rig, loaded with
    /// other parameters. The buses stay as they are. A change that fails a short trial beside
    /// the run is refused.
    pub(crate) fn replace_blocks(
        &self,
        changed: Machine,
        changes: Vec<(String, String)>,
    ) -> Result<Moment> {
        let mut program = changed.program;
        let is_alike = program.catalogue.signals == self.catalogue.signals
            && program.catalogue.columns == self.catalogue.columns
            && program.catalogue.threads() == self.catalogue.threads()
            && *program.state_layout() == *self.state_layout;
        if !is_alike {
            return Err(Error::new(
                "this changes which signals, columns, blocks or states the rig has",
            )
            .with_help("restart the rig with `--set`"));
        }
        self.lock_memory();
        let (_, Command::Copy(mut program)) = self.call(Command::Copy(program))? else {
            unreachable!("the loop returns the command that it was given")
        };
        let trial = (0..TRIAL_STEPS).try_for_each(|_| program.step());
        if let Err(failure) = trial.and_then(|()| program.wait_for_workers()) {
            let block = &self.catalogue.blocks[failure.block].name;
            let cause = self.catalogue.cause(failure, None);
            return Err(Error::new(format!(
                "with this change `{block}` would fail: {cause}"
            )));
        }
        self.command(
            Command::Swap(program),
            Request::Param {
                values: text_object(&changes),
            },
        )
    }

    fn lock_memory(&self) {
        if self.locks_memory {
            // Where the limit is reached the pages are still faulted in, which is what counts.
            _ = memory::lock();
        }
    }

    fn command_on(&self, name: &str, command: Command, recorded: Request) -> Result<Moment> {
        let refused = |cause: Error| Error::new(format!("`{name}`: {}", cause.message()));
        self.command(command, recorded).map_err(refused)
    }

    fn command(&self, command: Command, recorded: Request) -> Result<Moment> {
        Ok(self.send(command, Some(recorded.into()))?.0)
    }

    pub(super) fn call(&self, command: Command) -> Result<(Moment, Command)> {
        match self.final_state_if_finished() {
            Some(last) => last.answer(command),
            None => self.send(command, None),
        }
    }

    pub(super) fn send(
        &self,
        command: Command,
        recorded: Option<RecordedRequest>,
    ) -> Result<(Moment, Command)> {
        let channel = &mut *lock(&self.channel);
        channel.last_id += 1;
        let is_recorded = recorded.is_some();
        if let (Some(journal), Some(recorded)) = (&self.journal, recorded) {
            journal.register(channel.last_id, recorded);
        }
        let request = QueuedCommand {
            id: channel.last_id,
            is_recorded,
            command,
            step: 0,
            t: 0.0,
            outcome: Ok(()),
        };
        let silent = || Error::new("the loop does not answer; the command may still take effect");
        channel
            .requests
            .push(Box::new(request))
            .map_err(|_| silent())?;
        let asked = Instant::now();
        loop {
            let has_ended = self.status().state == State::Ended;
            match channel.replies.pop() {
                Ok(reply) if reply.id == channel.last_id => {
                    reply.outcome.map_err(Error::new)?;
                    return Ok((
                        Moment {
                            step: reply.step,
                            t: reply.t,
                        },
                        reply.command,
                    ));
                }
                // The reply to a command that was given up.
                Ok(_) => {}
                Err(_) if has_ended => return Err(Error::new("the run has ended")),
                Err(_) if asked.elapsed() > self.timeout => return Err(silent()),
                Err(_) => thread::sleep(POLL_INTERVAL),
            }
        }
    }
}
