//! The CAN thread.

use std::{
    collections::VecDeque,
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::eventfd::{EfdFlags, EventFd},
};

use super::{
    ControllerRequirements, Interface, InterfaceConfig, InterfaceEvent, InterfaceHandle,
    bitrate_of,
    driver::{Driver, Inbox},
    handle::{Counters, ThreadControl},
    slcan, socketcan,
    worker::{RETRY_PERIOD_MS, Worker},
};
use crate::{
    bitrate::Bitrate,
    clock_mode::ClockMode,
    database::Database,
    failsafe::Failsafe,
    frame::{Filter, Frame},
    log::LogSink,
    outgoing::Outgoing,
    protection::Protectors,
};
use hardloop_core::{
    input::{Error, Result},
    sys::fatal,
};

/// Frames that each queue holds: a quarter of a second of a full 1 Mbit/s bus.
const QUEUE_CAPACITY: usize = 2048;
/// How often an interface that is down is looked at.
const IDLE_POLL_MS: u8 = 100;
/// All of a process's memory may be locked, so the stack is kept small.
const STACK_BYTES: usize = 256 * 1024;

/// The CAN thread. Dropping this lets the last frames leave, and joins the thread.
pub struct CanThread {
    clock_mode: ClockMode,
    control: Arc<ThreadControl>,
    workers: Vec<Worker>,
    thread: Option<JoinHandle<()>>,
}

impl CanThread {
    pub fn new(clock_mode: ClockMode) -> Result<Self> {
        let event = || {
            EventFd::from_flags(EfdFlags::EFD_NONBLOCK | EfdFlags::EFD_CLOEXEC).map_err(|cause| {
                Error::new(format!(
                    "cannot make an eventfd for the CAN thread: {cause}"
                ))
            })
        };
        let control = Arc::new(ThreadControl {
            work: event()?,
            sync_requested: AtomicBool::new(false),
            sync_done: event()?,
            stop: AtomicBool::new(false),
        });
        Ok(Self {
            clock_mode,
            control,
            workers: Vec::new(),
            thread: None,
        })
    }

    /// Opens an interface, if it is outside. Port 0 of an slcan server becomes the real one.
    pub fn connect(
        &mut self,
        interface: &mut Interface,
        config: InterfaceConfig,
    ) -> Result<Option<InterfaceHandle>> {
        let driver: Box<dyn Driver> = match interface {
            Interface::Virtual | Interface::Log(_) => return Ok(None),
            Interface::SocketCan(name) => Box::new(socketcan::Socket::open(name, &config)?),
            Interface::Slcan(address) => {
                Box::new(slcan::Server::listen(address).map_err(|cause| {
                    Error::new(format!("cannot serve slcan on {address}: {cause}"))
                        .with_help("choose another port")
                })?)
            }
        };
        Ok(Some(self.attach(driver, config)))
    }

    /// Logs the traffic of the interface that was connected last.
    pub fn set_log_of_last(&mut self, log_sink: LogSink) {
        if let Some(worker) = self.workers.last_mut() {
            worker.inbox.log_sink = Some(log_sink);
        }
    }

    /// Gives the interface that was connected last its safe frames.
    pub fn set_failsafe_of_last(&mut self, failsafe: Failsafe) {
        if let Some(worker) = self.workers.last_mut() {
            worker.inbox.failsafe = failsafe;
        }
    }

    pub(super) fn attach(
        &mut self,
        driver: Box<dyn Driver>,
        config: InterfaceConfig,
    ) -> InterfaceHandle {
        let mailboxes = config.mailboxes.len();
        let counters = Arc::new(Counters {
            events: InterfaceEvent::ALL.map(|_| AtomicU64::new(0)),
            dropped: (0..mailboxes).map(|_| AtomicU64::new(0)).collect(),
            sent_at: (0..mailboxes).map(|_| AtomicU64::new(0)).collect(),
            has_listeners: AtomicBool::new(false),
            state: AtomicU8::new(0),
        });
        let (to_thread, from_loop) = rtrb::RingBuffer::new(QUEUE_CAPACITY.max(2 * mailboxes));
        let (to_loop, from_thread) = rtrb::RingBuffer::new(QUEUE_CAPACITY);
        self.workers.push(Worker {
            driver,
            outgoing: from_loop,
            inbox: Inbox {
                incoming: to_loop,
                log_sink: None,
                failsafe: Failsafe::default(),
                counters: Arc::clone(&counters),
            },
            protectors: config.protectors,
            unsent: vec![None; mailboxes],
            backlog: VecDeque::with_capacity(mailboxes),
            blocked_since: None,
        });
        InterfaceHandle {
            outgoing: to_thread,
            incoming: from_thread,
            counters,
            control: Arc::clone(&self.control),
            clock_mode: self.clock_mode,
        }
    }

    /// Starts the thread, if there is an interface to serve.
    pub fn start(&mut self, on_start: impl FnOnce() + Send + 'static) -> Result<()> {
        if self.workers.is_empty() {
            return Ok(());
        }
        let (workers, control, clock_mode) = (
            std::mem::take(&mut self.workers),
            Arc::clone(&self.control),
            self.clock_mode,
        );
        let thread = thread::Builder::new()
            .name("hardloop-can".into())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                fatal::block_crash_signals();
                on_start();
                serve(workers, &control, clock_mode);
            });
        self.thread = Some(
            thread.map_err(|cause| Error::new(format!("cannot start the CAN thread: {cause}")))?,
        );
        Ok(())
    }

    pub fn wake(&self) {
        self.control.wake();
    }

    /// Waits until the thread has offered the interfaces every frame queued so far, and has read
    /// all that they had.
    pub fn synchronize(&self) {
        self.control.sync_requested.store(true, Ordering::Release);
        self.wake();
        while self.thread.as_ref().is_some_and(|it| !it.is_finished()) {
            let sync_done = PollFd::new(self.control.sync_done.as_fd(), PollFlags::POLLIN);
            if poll(&mut [sync_done], IDLE_POLL_MS).is_ok() && self.control.sync_done.read().is_ok()
            {
                return;
            }
        }
    }
}

impl Drop for CanThread {
    fn drop(&mut self) {
        self.control.stop.store(true, Ordering::Release);
        self.control.wake();
        // A panic there has been printed, and the loop has counted its frames as dropped since.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// Sends frames on a SocketCAN interface, as it is set up, and returns how many did not leave.
pub(crate) fn send_once(interface: &str, frames: &[Frame]) -> Result<u64> {
    let fallback = Bitrate::of(&Database::default());
    let mut protectors = Protectors::default();
    protectors.add(None, frames.len());
    let config = InterfaceConfig {
        // Transmit confirmations must pass the receive filters too.
        filters: Some(frames.iter().map(|it| Filter::exact(it.id())).collect()),
        mailboxes: frames.to_vec(),
        protectors,
        requirements: ControllerRequirements {
            sends: true,
            fd_message: None,
            bitrate: bitrate_of(interface, fallback).unwrap_or(fallback),
        },
    };
    let mut can_thread = CanThread::new(ClockMode::RealTime)?;
    let driver = socketcan::Socket::open(interface, &config)?;
    let mut handle = can_thread.attach(Box::new(driver), config);
    for (mailbox, &frame) in frames.iter().enumerate() {
        // The queue has room for a frame of each mailbox.
        handle.send(Outgoing::new(frame, mailbox));
    }
    can_thread.start(|| ())?;
    drop(can_thread);
    Ok((0..frames.len())
        .map(|mailbox| handle.dropped(mailbox))
        .sum())
}

fn serve(mut workers: Vec<Worker>, control: &ThreadControl, clock_mode: ClockMode) {
    while !control.stop.load(Ordering::Acquire) {
        let mut all_sent = true;
        let sync_requested = control.sync_requested.swap(false, Ordering::Acquire);
        for worker in &mut workers {
            worker.driver.receive(&mut worker.inbox);
            if sync_requested {
                worker.receive_all();
            }
            all_sent &= worker.transmit(clock_mode);
        }
        if sync_requested {
            let _ = control.sync_done.write(1);
        }
        let mut watched = vec![PollFd::new(control.work.as_fd(), PollFlags::POLLIN)];
        for worker in &workers {
            worker.driver.descriptors(&mut |descriptor| {
                watched.push(PollFd::new(descriptor, PollFlags::POLLIN))
            });
        }
        // Whether a signal or the time-out ends the wait, every port is looked at again.
        if poll(
            &mut watched,
            if all_sent {
                IDLE_POLL_MS
            } else {
                RETRY_PERIOD_MS
            },
        )
        .is_ok()
            && watched[0].any() == Some(true)
        {
            let _ = control.work.read();
        }
    }
    // Every bus gets its safe frames before any bus is waited for.
    for worker in &mut workers {
        worker.transmit(clock_mode);
    }
    workers
        .iter_mut()
        .for_each(|worker| worker.finish(clock_mode));
}
