//! A machine on a thread of its own, from set-up to report.

mod local_peers;

use std::{
    io,
    sync::{Arc, Mutex, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use rtrb::RingBuffer;

use local_peers::LocalPeerRuns;

use super::{
    controller::{CommandChannel, Controller, FaultLog},
    engine::{Engine, LoopQueues, Mode},
    journal::Journal,
    machine::Machine,
    placement::{Granted, Placement, ThreadPlacement},
    program::Worker,
    report::Report,
    settings::{Clock, Settings},
    status::{Ending, SharedStatus, State},
    watchdog::Watchdog,
};
use crate::{
    host::HostReport,
    io::{Notices, OpenContext},
};
use hardloop_core::{
    input::{Error, Result},
    row_queue::RowProducer,
    sys::{self, cpu},
};

/// Real-time stacks are locked whole, so they are small. No step recurses.
const STACK_BYTES: usize = 512 << 10;
/// An FMU expects the stack of an ordinary thread.
const FMU_STACK_BYTES: usize = 8 << 20;
const QUEUED_COMMANDS: usize = 8;
const QUEUED_FAULTS: usize = 64;
/// How long the loop and a worker spin for each other before they sleep.
const WORKER_SPIN_NS: u64 = 200_000;

type Finished = Option<(Box<Engine>, Ending)>;

/// A rig on its own thread. Dropping it stops the rig.
pub struct Run {
    controller: Controller,
    granted: Granted,
    host: Option<HostReport>,
    placement: Placement,
    io_descriptions: Vec<String>,
    interfaces: Vec<(String, String)>,
    start_sender: Option<mpsc::Sender<Mode>>,
    threads: Option<(JoinHandle<Finished>, Watchdog)>,
    local_peers: LocalPeerRuns,
}

impl Run {
    /// Opens the I/O, starts the threads and asks the host for real time. Nothing runs until
    /// [`start`](Self::start).
    ///
    /// `recorder` gets the row of t = 0 and one after each step. The free clock waits for it.
    pub fn prepare(
        machine: Machine,
        settings: Settings,
        recorder: Option<RowProducer>,
    ) -> Result<Self> {
        Self::prepare_with(machine, settings, recorder, None)
    }

    pub(crate) fn prepare_with(
        mut machine: Machine,
        settings: Settings,
        recorder: Option<RowProducer>,
        journal: Option<Journal>,
    ) -> Result<Self> {
        let is_real_time = settings.clock == Clock::Realtime;
        let placement = Placement::choose(&settings, &machine.catalogue().threads())?;
        let notices = Notices::default();
        machine.io.open(&OpenContext {
            is_real_time,
            other_cores: placement.others.clone(),
            loop_priority: if is_real_time {
                settings.realtime.loop_thread.priority
            } else {
                0
            },
            safe_frames_folder: settings.supervision.safe_frames_folder.clone(),
            notices: notices.clone(),
        })?;
        let io_descriptions = machine.io.describe();
        let local_peers = LocalPeerRuns::prepare(&mut machine, settings.clock)?;
        let (strict, spin) = (settings.realtime.strict, settings.realtime.spin);
        let interfaces = machine
            .network()
            .interfaces()
            .map(|(bus, interface)| (bus.to_owned(), interface.to_string()))
            .collect();
        let (mut controller, mut engine) = connect(machine, settings);
        controller.notices = notices;
        controller.journal = journal.as_ref().map(|journal| Arc::clone(&journal.shared));
        (engine.recorder, engine.journal) = (recorder, journal);

        let no_thread = |cause| Error::new(format!("cannot start a thread: {cause}"));
        let (watchdog, watch_handle) = Watchdog::start(
            &engine.machine,
            &engine.settings,
            &controller.shared,
            placement.others.clone(),
        )
        .map_err(no_thread)?;
        let (start_sender, start_receiver) = mpsc::channel();
        let (grant_sender, grant_receiver) = mpsc::channel();
        let placements = (placement.loop_thread.clone(), placement.workers.clone());
        let ended = EndOnDrop(Arc::clone(&controller.shared));
        let thread = real_time_thread("loop", stack_bytes(&engine.machine)).spawn(move || {
            let _ended = ended;
            _ = grant_sender.send(place_threads(&mut engine, &placements.0, &placements.1));
            engine.mode = start_receiver.recv().ok()?;
            watch_handle.begin();
            let ending = engine.run();
            Some((engine, ending))
        });
        let mut run = Self {
            controller,
            granted: Granted::default(),
            host: None,
            placement,
            io_descriptions,
            interfaces,
            start_sender: Some(start_sender),
            threads: Some((thread.map_err(no_thread)?, watchdog)),
            local_peers,
        };
        let placed = grant_receiver
            .recv()
            .unwrap_or_else(|cause| Err(io::Error::other(cause)));
        run.granted = placed.map_err(no_thread)?;
        if is_real_time {
            run.host = Some(HostReport::of_this_host(run.granted.loop_thread.cpu));
            run.granted.spin_ns = spin.nanos();
            run.placement.lock_memory_and_forbid_idle(&mut run.granted);
            run.controller.locks_memory = true;
        }
        if strict && !run.granted.missing.is_empty() {
            let missing = run.granted.missing.join("\n  - ");
            return Err(Error::new(format!(
                "`realtime.strict` is set, and the host refused:\n  - {missing}"
            )));
        }
        Ok(run)
    }

    /// What the host gave, and what it refused.
    pub fn granted(&self) -> &Granted {
        &self.granted
    }

    /// A line about each `Io`, as it was opened.
    pub(crate) fn describe_io(&self) -> &[String] {
        &self.io_descriptions
    }

    /// The name and the interface of each bus. An slcan server's port is the real one.
    pub(crate) fn interfaces(&self) -> &[(String, String)] {
        &self.interfaces
    }

    /// The handle that operates this run.
    pub fn controller(&self) -> &Controller {
        &self.controller
    }

    /// Keeps the calling thread, and those that it starts, off the real-time cores.
    pub fn leave_realtime_cores(&self) {
        self.thread_setup()();
    }

    /// [`leave_realtime_cores`](Self::leave_realtime_cores), for another thread to call.
    pub(crate) fn thread_setup(&self) -> impl FnOnce() + Send + use<> {
        let cores = self.placement.others.clone();
        // Failing leaves it where the scheduler would have put it anyway.
        move || _ = cpu::set_affinity(&cores)
    }

    /// Starts the loop.
    pub fn start(&mut self) {
        self.start_as(Mode::Running, State::Running);
    }

    /// Starts the loop, paused at t = 0.
    pub fn start_paused(&mut self) {
        self.start_as(Mode::PauseAfter(0), State::Paused);
    }

    fn start_as(&mut self, mode: Mode, state: State) {
        if let Some(start_sender) = self.start_sender.take() {
            self.controller.shared.set_state(state);
            sys::fatal::mark_run_started();
            self.local_peers.start();
            _ = start_sender.send(mode);
        }
    }

    /// Starts the loop if need be, waits for it to end, and closes the I/O.
    pub fn finish(mut self) -> Result<Report> {
        self.start();
        let (mut engine, ending) = self.join()?;
        let granted = std::mem::take(&mut self.granted);
        let mut report = Report::new(
            &mut engine,
            ending,
            granted,
            self.host.take(),
            self.controller.faults(),
        );
        std::mem::take(&mut self.local_peers).finish(&mut report);
        self.controller.keep_final_state(&mut engine, &report);
        Ok(report)
    }

    fn join(&mut self) -> Result<(Box<Engine>, Ending)> {
        let mut finished = None;
        if let Some((thread, watchdog)) = self.threads.take() {
            if watchdog.join() {
                return Err(Error::new("the loop is frozen, so there is no report"));
            }
            finished = thread.join().ok().flatten();
        }
        finished.ok_or_else(|| Error::new("the loop thread panicked"))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.start_sender = None;
        self.controller.request_stop();
        _ = self.join();
    }
}

/// Marks the run as ended however the loop thread ends.
struct EndOnDrop(Arc<SharedStatus>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.set_state(State::Ended);
    }
}

fn stack_bytes(machine: &Machine) -> usize {
    let mut blocks = machine.catalogue().blocks.iter();
    if blocks.any(|block| block.kind == "fmu") {
        FMU_STACK_BYTES
    } else {
        STACK_BYTES
    }
}

fn real_time_thread(name: &str, stack_bytes: usize) -> thread::Builder {
    thread::Builder::new()
        .name(name.to_owned())
        .stack_size(stack_bytes)
}

pub(super) fn connect(mut machine: Machine, settings: Settings) -> (Controller, Box<Engine>) {
    let (requests, loop_requests) = RingBuffer::new(QUEUED_COMMANDS);
    let (loop_replies, replies) = RingBuffer::new(QUEUED_COMMANDS);
    let (fault_records, queue) = RingBuffer::new(QUEUED_FAULTS);
    let shared = Arc::new(SharedStatus::default());
    machine.fpga.forbid_opening();
    let controller = Controller {
        shared: Arc::clone(&shared),
        catalogue: Arc::clone(machine.catalogue()),
        channel: Arc::new(Mutex::new(CommandChannel {
            requests,
            replies,
            last_id: 0,
        })),
        faults: Arc::new(Mutex::new(FaultLog {
            queue,
            read: Vec::new(),
        })),
        buses: machine.network().bus_info(),
        injected: Arc::default(),
        state_layout: machine.program.state_layout().into(),
        timeout: Duration::from_secs(10) + Duration::from_nanos(settings.step.nanos_after(3)),
        fpga: Arc::clone(&machine.fpga),
        locks_memory: false,
        journal: None,
        notices: Notices::default(),
        final_state: Arc::default(),
        is_finished: false,
        stop_cause: Arc::default(),
    };
    let queues = LoopQueues {
        requests: loop_requests,
        replies: loop_replies,
        fault_records,
    };
    (
        controller,
        Box::new(Engine::new(machine, settings, queues, shared)),
    )
}

/// Starts the workers, then gives the calling thread the loop's core and priority.
fn place_threads(
    engine: &mut Engine,
    own: &ThreadPlacement,
    workers: &[ThreadPlacement],
) -> io::Result<Granted> {
    let mut granted = Granted::default();
    let stack = stack_bytes(&engine.machine);
    for (group, placement) in engine.machine.program.groups.iter_mut().zip(workers) {
        let spin = if placement.is_apart_from(own) {
            WORKER_SPIN_NS
        } else {
            0
        };
        let (placed, thread_settings) = mpsc::channel();
        let placement = placement.clone();
        let set_up = move || _ = placed.send(placement.take());
        group.worker = Some(Worker::spawn(
            real_time_thread(&group.name, stack),
            spin,
            set_up,
        )?);
        let (grant, missing) = thread_settings.recv().map_err(io::Error::other)?;
        granted.threads.insert(group.name.clone(), grant);
        granted.missing.extend(missing);
    }
    let (grant, missing) = own.take();
    granted.loop_thread = grant;
    granted.missing.splice(0..0, missing);
    Ok(granted)
}
