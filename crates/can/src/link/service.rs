//! The CAN thread.

use std::{
    collections::VecDeque,
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::eventfd::{EfdFlags, EventFd},
};

use super::{
    Counters, Demands, Event, Inbox, Interface, Link, Needs, Pace, Sent, Transport, WITHDRAWN,
    bitrate_of, slcan, socketcan,
};
use crate::{
    dbc::Database,
    frame::{Filter, Frame},
    log::Tap,
    node::Outgoing,
    protection::Sealers,
    standby::Standby,
    wire::Bitrate,
};
use hardloop_core::{
    input::{Error, Result},
    sys::{clock, fatal},
};

/// Frames that each queue holds: a quarter of a second of a full 1 Mbit/s bus.
const QUEUE: usize = 2048;
/// A full transmit queue gives no sign when it has room again, so it is tried this often.
const RETRY_MS: u8 = 1;
/// How often an interface that is down is looked at.
const IDLE_MS: u8 = 100;
/// After this long without progress, a free-running loop stops waiting for an interface.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a closing interface may go without progress on its last frames.
pub(super) const LAST_FRAMES: Duration = Duration::from_millis(250);
/// All of a process's memory may be locked, so the stack is kept small.
const STACK_BYTES: usize = 256 * 1024;

/// How the loop thread gets the CAN thread's attention.
pub(super) struct Signals {
    work: EventFd,
    stop: AtomicBool,
    /// Asks for one whole round of the ports, whose end is told through `settled`.
    must_settle: AtomicBool,
    settled: EventFd,
}

impl Signals {
    pub fn wake(&self) {
        // It fails only when the count is full, and then a wake-up is pending anyway.
        let _ = self.work.write(1);
    }
}

/// The CAN thread's end of one interface.
struct Port {
    transport: Box<dyn Transport>,
    outgoing: rtrb::Consumer<Outgoing>,
    inbox: Inbox,
    sealers: Sealers,
    /// The frame in each mailbox that the transport has not yet taken.
    unsent: Vec<Option<Outgoing>>,
    /// The mailboxes with such a frame, oldest first.
    backlog: VecDeque<usize>,
    /// Since when the transport has taken nothing.
    blocked_since: Option<Instant>,
}

impl Port {
    fn drop_frame(&self, mailbox: usize) {
        self.inbox.counters.dropped[mailbox].fetch_add(1, Ordering::Relaxed);
    }

    /// Sends a frame and its copies. Returns what is left of them if they have to wait.
    fn try_send(&mut self, mut outgoing: Outgoing) -> Option<Outgoing> {
        let left_at = &self.inbox.counters.left_at[outgoing.mailbox];
        if left_at.load(Ordering::Relaxed) == WITHDRAWN {
            left_at.store(0, Ordering::Relaxed);
            self.drop_frame(outgoing.mailbox);
            return None;
        }
        loop {
            let frame = self.sealers.seal(&outgoing);
            match (!outgoing.tamper.lost).then(|| self.transport.send(&frame, &mut self.inbox)) {
                None => {}
                Some(Sent::Done) => self
                    .inbox
                    .tap
                    .iter_mut()
                    .for_each(|tap| tap.record(clock::now(), &frame, true)),
                Some(Sent::Refused) => {
                    self.drop_frame(outgoing.mailbox);
                    (outgoing.tamper.frozen, outgoing.tamper.copies) = (true, 0);
                }
                Some(cause @ (Sent::Busy | Sent::Down)) => {
                    if self.blocked_since.is_none() && matches!(cause, Sent::Busy) {
                        self.inbox.count(Event::TransmitQueueFull);
                    }
                    self.blocked_since.get_or_insert_with(Instant::now);
                    return Some(outgoing);
                }
            }
            self.blocked_since = None;
            let has_copy = self.sealers.advance(&mut outgoing);
            self.inbox.standby.follow(&outgoing.frame, &self.sealers);
            if !has_copy {
                let left_at = &self.inbox.counters.left_at[outgoing.mailbox];
                if left_at.load(Ordering::Relaxed) >= WITHDRAWN {
                    left_at.store(clock::now(), Ordering::Relaxed);
                }
                return None;
            }
        }
    }

    /// Puts the safe frames in the place of all that waits.
    fn take_over(&mut self) {
        while let Some(mailbox) = self.backlog.pop_front() {
            self.unsent[mailbox] = None;
            self.drop_frame(mailbox);
        }
        for (outgoing, _) in self.inbox.standby.safe_frames() {
            self.unsent[outgoing.mailbox] = Some(outgoing);
            self.backlog.push_back(outgoing.mailbox);
        }
    }

    /// Sends what it can, and tells whether that was everything.
    fn transmit(&mut self, pace: Pace) -> bool {
        if self.inbox.standby.takes_over() {
            self.take_over();
        }
        while let Some(&mailbox) = self.backlog.front() {
            self.unsent[mailbox] =
                self.unsent[mailbox].and_then(|outgoing| self.try_send(outgoing));
            if self.unsent[mailbox].is_some() {
                break;
            }
            self.backlog.pop_front();
        }
        for _ in 0..self.outgoing.slots() {
            if pace == Pace::Free
                && self
                    .blocked_since
                    .is_some_and(|since| since.elapsed() < PATIENCE)
            {
                break;
            }
            let Ok(outgoing) = self.outgoing.pop() else {
                break;
            };
            if self.inbox.standby.has_taken_over() {
                self.drop_frame(outgoing.mailbox);
                continue;
            }
            let waiting = if self.backlog.is_empty() {
                self.try_send(outgoing)
            } else {
                Some(outgoing)
            };
            match waiting.map(|waiting| self.unsent[outgoing.mailbox].replace(waiting)) {
                Some(Some(stale)) if !stale.tamper.lost => self.drop_frame(outgoing.mailbox),
                Some(None) => self.backlog.push_back(outgoing.mailbox),
                _ => {}
            }
        }
        let is_flushed = self.transport.flush() && self.backlog.is_empty();
        let Inbox { standby, tap, .. } = &mut self.inbox;
        if standby.has_taken_over() && is_flushed && tap.iter().all(Tap::is_written) {
            standby.note_all_sent();
        }
        is_flushed && self.outgoing.is_empty()
    }

    /// A transport gives a batch at a time. This ends at the latest when the queue is full.
    fn receive_the_rest(&mut self) {
        let mut room = usize::MAX;
        while self.inbox.incoming.slots() < room {
            room = self.inbox.incoming.slots();
            self.transport.receive(&mut self.inbox);
        }
    }

    fn finish(&mut self, pace: Pace) {
        let (mut waiting, mut since) = (usize::MAX, Instant::now());
        while !self.transmit(pace) && since.elapsed() < LAST_FRAMES {
            let now_waiting = self.backlog.len() + self.outgoing.slots();
            if now_waiting < waiting {
                (waiting, since) = (now_waiting, Instant::now());
            }
            thread::sleep(Duration::from_millis(RETRY_MS.into()));
        }
        while let Ok(outgoing) = self.outgoing.pop() {
            self.drop_frame(outgoing.mailbox);
        }
        self.backlog
            .iter()
            .for_each(|&mailbox| self.drop_frame(mailbox));
        self.transport.close(&mut self.inbox);
    }
}

/// The CAN thread. Dropping this lets the last frames leave, and joins the thread.
pub struct Service {
    pace: Pace,
    signals: Arc<Signals>,
    ports: Vec<Port>,
    thread: Option<JoinHandle<()>>,
}

impl Service {
    pub fn new(pace: Pace) -> Result<Self> {
        let event = || {
            EventFd::from_flags(EfdFlags::EFD_NONBLOCK | EfdFlags::EFD_CLOEXEC).map_err(|cause| {
                Error::new(format!(
                    "cannot make an eventfd for the CAN thread: {cause}"
                ))
            })
        };
        let signals = Arc::new(Signals {
            work: event()?,
            must_settle: AtomicBool::new(false),
            settled: event()?,
            stop: AtomicBool::new(false),
        });
        Ok(Self {
            pace,
            signals,
            ports: Vec::new(),
            thread: None,
        })
    }

    /// Opens an interface, if it is outside. Port 0 of an slcan server becomes the real one.
    pub fn connect(&mut self, interface: &mut Interface, needs: Needs) -> Result<Option<Link>> {
        let transport: Box<dyn Transport> = match interface {
            Interface::Virtual | Interface::Log(_) => return Ok(None),
            Interface::SocketCan(name) => Box::new(socketcan::Socket::open(name, &needs)?),
            Interface::Slcan(address) => {
                Box::new(slcan::Server::listen(address).map_err(|cause| {
                    Error::new(format!("cannot serve slcan on {address}: {cause}"))
                        .with_help("choose another port")
                })?)
            }
        };
        Ok(Some(self.attach(transport, needs)))
    }

    /// Logs the traffic of the interface that was connected last.
    pub fn tap_last(&mut self, tap: Tap) {
        if let Some(port) = self.ports.last_mut() {
            port.inbox.tap = Some(tap);
        }
    }

    /// Gives the interface that was connected last its safe frames.
    pub fn stand_by_last(&mut self, standby: Standby) {
        if let Some(port) = self.ports.last_mut() {
            port.inbox.standby = standby;
        }
    }

    pub(super) fn attach(&mut self, transport: Box<dyn Transport>, needs: Needs) -> Link {
        let mailboxes = needs.mailboxes.len();
        let counters = Arc::new(Counters {
            events: Event::ALL.map(|_| AtomicU64::new(0)),
            dropped: (0..mailboxes).map(|_| AtomicU64::new(0)).collect(),
            left_at: (0..mailboxes).map(|_| AtomicU64::new(0)).collect(),
            has_listeners: AtomicBool::new(false),
            state: AtomicU8::new(0),
        });
        let (to_thread, from_loop) = rtrb::RingBuffer::new(QUEUE.max(2 * mailboxes));
        let (to_loop, from_thread) = rtrb::RingBuffer::new(QUEUE);
        self.ports.push(Port {
            transport,
            outgoing: from_loop,
            inbox: Inbox {
                incoming: to_loop,
                tap: None,
                standby: Standby::default(),
                counters: Arc::clone(&counters),
            },
            sealers: needs.sealers,
            unsent: vec![None; mailboxes],
            backlog: VecDeque::with_capacity(mailboxes),
            blocked_since: None,
        });
        Link {
            outgoing: to_thread,
            incoming: from_thread,
            counters,
            signals: Arc::clone(&self.signals),
            pace: self.pace,
        }
    }

    /// Starts the thread, if there is an interface to serve.
    pub fn start(&mut self, on_start: impl FnOnce() + Send + 'static) -> Result<()> {
        if self.ports.is_empty() {
            return Ok(());
        }
        let (ports, signals, pace) = (
            std::mem::take(&mut self.ports),
            Arc::clone(&self.signals),
            self.pace,
        );
        let thread = thread::Builder::new()
            .name("hardloop-can".into())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                fatal::block_crash_signals();
                on_start();
                serve(ports, &signals, pace);
            });
        self.thread = Some(
            thread.map_err(|cause| Error::new(format!("cannot start the CAN thread: {cause}")))?,
        );
        Ok(())
    }

    pub fn wake(&self) {
        self.signals.wake();
    }

    /// Waits until the thread has offered the interfaces every frame queued so far, and has read
    /// all that they had.
    pub fn settle(&self) {
        self.signals.must_settle.store(true, Ordering::Release);
        self.wake();
        while self.thread.as_ref().is_some_and(|it| !it.is_finished()) {
            let settled = PollFd::new(self.signals.settled.as_fd(), PollFlags::POLLIN);
            if poll(&mut [settled], IDLE_MS).is_ok() && self.signals.settled.read().is_ok() {
                return;
            }
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.signals.stop.store(true, Ordering::Release);
        self.signals.wake();
        // A panic there has been printed, and the loop has counted its frames as dropped since.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// Sends frames on a SocketCAN interface, as it is set up, and returns how many did not leave.
pub(crate) fn send_once(interface: &str, frames: &[Frame]) -> Result<u64> {
    let usual = Bitrate::of(&Database::default());
    let mut sealers = Sealers::default();
    sealers.add(None, frames.len());
    let needs = Needs {
        // These let the controller's confirmations in.
        filters: Some(frames.iter().map(|it| Filter::exact(it.id())).collect()),
        mailboxes: frames.to_vec(),
        sealers,
        demands: Demands {
            sends: true,
            fd_message: None,
            bitrate: bitrate_of(interface, usual).unwrap_or(usual),
        },
    };
    let mut service = Service::new(Pace::RealTime)?;
    let transport = socketcan::Socket::open(interface, &needs)?;
    let mut link = service.attach(Box::new(transport), needs);
    for (mailbox, &frame) in frames.iter().enumerate() {
        // The queue has room for a frame of each mailbox.
        link.send(Outgoing::new(frame, mailbox));
    }
    service.start(|| ())?;
    drop(service);
    Ok((0..frames.len()).map(|mailbox| link.dropped(mailbox)).sum())
}

fn serve(mut ports: Vec<Port>, signals: &Signals, pace: Pace) {
    while !signals.stop.load(Ordering::Acquire) {
        let mut all_sent = true;
        let must_settle = signals.must_settle.swap(false, Ordering::Acquire);
        for port in &mut ports {
            port.transport.receive(&mut port.inbox);
            if must_settle {
                port.receive_the_rest();
            }
            all_sent &= port.transmit(pace);
        }
        if must_settle {
            let _ = signals.settled.write(1);
        }
        let mut watched = vec![PollFd::new(signals.work.as_fd(), PollFlags::POLLIN)];
        for port in &ports {
            port.transport.descriptors(&mut |descriptor| {
                watched.push(PollFd::new(descriptor, PollFlags::POLLIN))
            });
        }
        // Whether a signal or the time-out ends the wait, every port is looked at again.
        if poll(&mut watched, if all_sent { IDLE_MS } else { RETRY_MS }).is_ok()
            && watched[0].any() == Some(true)
        {
            let _ = signals.work.read();
        }
    }
    // Every bus gets its safe frames before any bus is waited for.
    for port in &mut ports {
        port.transmit(pace);
    }
    ports.iter_mut().for_each(|port| port.finish(pace));
}
