//! SocketCAN, through one raw socket for both directions, so that our own frames are never taken
//! for an ECU's while other processes on this host still see them.

mod controller;
mod encoding;
mod open;
mod receive;
mod unconfirmed;

use std::{
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    time::{Duration, Instant, SystemTime},
};

use libc::{CAN_ERR_FLAG, CANFD_MTU};
use nix::{
    errno::Errno,
    sys::socket::{MsgFlags, send},
};

use super::{
    ControllerRequirements, InterfaceConfig, InterfaceEvent,
    driver::{DRAIN_TIMEOUT, Driver, Inbox, SendResult},
};
use crate::{
    bus_state::BusState,
    frame::{Filter, Frame},
};
use controller::{Controller, lacks_carrier};
pub(crate) use controller::{bitrate_of, is_same_bitrate};
use encoding::{HEADER_BYTES, from_datagram, read_error_frame, to_datagram};
use hardloop_core::{input::Result, sys::clock};
use open::connect;
use receive::{overflows, receive};
use unconfirmed::Unconfirmed;

/// The most frames read before the other buses and the other direction get their turn.
const MAX_BATCH: usize = 256;
/// More frames than the socket's buffer holds.
const MAX_BACKLOG: usize = 8192;
/// How often an interface that is not error-active is looked at.
const STATE_POLL_PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Socket {
    name: String,
    filters: Option<Vec<Filter>>,
    requirements: ControllerRequirements,
    /// `None` while the interface is down or gone.
    socket: Option<OwnedFd>,
    /// The controller's state at the last poll.
    controller: Controller,
    /// `None` until the initial state, which no error frame reports, has been published.
    last_poll: Option<Instant>,
    lacked_carrier: Option<Instant>,
    unconfirmed: Unconfirmed,
    /// Whether a misconfiguration, or a blocked transmitter, has been counted already.
    is_misconfigured: bool,
    is_blocked: bool,
    /// The kernel's count of frames that this socket had no room for.
    overflowed: u32,
}

impl Socket {
    pub fn open(name: &str, config: &InterfaceConfig) -> Result<Self> {
        let (socket, controller) = connect(name, config.filters.as_deref())?;
        controller.check(name, config.requirements)?;
        Ok(Self::from_socket(socket, controller, name, config))
    }

    fn from_socket(
        socket: OwnedFd,
        controller: Controller,
        name: &str,
        config: &InterfaceConfig,
    ) -> Self {
        Self {
            name: name.to_owned(),
            filters: config.filters.clone(),
            requirements: config.requirements,
            socket: Some(socket),
            controller,
            last_poll: None,
            lacked_carrier: None,
            unconfirmed: Unconfirmed::new(config),
            is_misconfigured: false,
            is_blocked: false,
            overflowed: 0,
        }
    }

    /// An unplugged adapter comes back under another index, so the socket is always made anew.
    fn handle_interface_down(&mut self, inbox: &mut Inbox) {
        // The kernel gives its error before the frames that came earlier.
        let mut clocks = None;
        for _ in 0..MAX_BACKLOG {
            if self.receive_one(inbox, &mut clocks) == Err(Errno::EAGAIN) {
                break;
            }
        }
        self.close_socket(inbox);
        inbox.set_state(BusState::Down);
        self.last_poll = Some(Instant::now());
    }

    /// Counts what is lost with the socket.
    fn close_socket(&mut self, inbox: &Inbox) {
        // The overflow count arrives with the next frame, so the final count must be queried.
        if let Some(total) = self.socket.take().and_then(|it| overflows(it.as_fd())) {
            self.count_overflows(total, inbox);
        }
        self.overflowed = 0;
        self.unconfirmed.count_as_dropped(&inbox.counters);
    }

    fn count_overflows(&mut self, total: u32, inbox: &Inbox) {
        let new = total.wrapping_sub(std::mem::replace(&mut self.overflowed, total));
        inbox.add(InterfaceEvent::KernelOverflow, new.into());
    }

    /// Few controllers report a missing acknowledgement. They go error-passive, and try for ever.
    fn count_passive_and_blocked(&mut self, inbox: &Inbox) {
        if inbox.state() == BusState::Passive && !std::mem::replace(&mut self.is_blocked, true) {
            inbox.count(InterfaceEvent::PassiveAndBlocked);
        }
    }

    /// Reads one datagram. `clocks` is the monotonic and the wall clock at one instant, read once
    /// for a whole batch.
    fn receive_one(
        &mut self,
        inbox: &mut Inbox,
        clocks: &mut Option<(u64, u64)>,
    ) -> nix::Result<()> {
        let socket = self.socket.as_ref().ok_or(Errno::EAGAIN)?;
        let mut bytes = [0; CANFD_MTU];
        let received = receive(socket.as_fd(), &mut bytes)?;
        let (now_ns, wall_ns) = *clocks.get_or_insert_with(|| {
            let (now_ns, wall) = (clock::now(), SystemTime::UNIX_EPOCH.elapsed());
            (now_ns, wall.unwrap_or_default().as_nanos() as u64)
        });
        let arrived_ns = received.stamp.map_or(now_ns, |stamp| {
            (now_ns + stamp.as_nanos() as u64).saturating_sub(wall_ns)
        });
        if let Some(total) = received.overflows {
            self.count_overflows(total, inbox);
        }
        let word = u32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        match from_datagram(&bytes[..received.length]) {
            Some(frame) if received.is_own => self.unconfirmed.confirm(frame.id()),
            Some(frame) => {
                // Another program's frame says nothing of a controller, but one from the wire does.
                let is_local = received.is_local && self.controller.is_hardware();
                if inbox.state() == BusState::BusOff && !is_local && self.has_carrier() {
                    inbox.set_state(BusState::Active);
                }
                inbox.deliver(frame, arrived_ns);
            }
            None if word & CAN_ERR_FLAG != 0 => {
                let (events, state) = read_error_frame(word, bytes[HEADER_BYTES + 1]);
                events.for_each(|event| inbox.count(event));
                if let Some(state) = state {
                    self.last_poll = Some(Instant::now());
                    if inbox.state() != BusState::BusOff || self.has_carrier() {
                        inbox.set_state(state);
                    }
                }
            }
            None => inbox.count(InterfaceEvent::Unreadable),
        }
        Ok(())
    }

    /// Without a carrier the kernel throws frames away, whatever the controller says.
    fn has_carrier(&mut self) -> bool {
        // Asking for each frame would take much of a core.
        if (self.lacked_carrier).is_none_or(|at| at.elapsed() >= STATE_POLL_PERIOD) {
            self.lacked_carrier = lacks_carrier(&self.name).then(Instant::now);
        }
        self.lacked_carrier.is_none()
    }

    /// Polls the controller's state, since not every driver reports a recovery.
    fn poll_state(&mut self, inbox: &Inbox) {
        // The socket itself reports an interface that goes down.
        let found = Controller::read(&self.name).ok();
        let Some(controller) = found.filter(|it| it.state != BusState::Down) else {
            return;
        };
        if self.socket.is_some() {
            // With no controller, only a carrier that comes back tells of a change.
            if controller.is_hardware() || controller.state != self.controller.state {
                inbox.set_state(controller.state);
                self.controller = controller;
            }
        } else if controller.check(&self.name, self.requirements).is_err() {
            let was_misconfigured = std::mem::replace(&mut self.is_misconfigured, true);
            inbox.add(InterfaceEvent::Reconfigured, u64::from(!was_misconfigured));
        } else if let Ok((socket, controller)) = connect(&self.name, self.filters.as_deref())
            // It may have been set up anew in between.
            && controller.check(&self.name, self.requirements).is_ok()
        {
            (self.socket, self.controller, self.is_misconfigured) =
                (Some(socket), controller, false);
            inbox.set_state(controller.state);
        }
    }

    /// Reads a batch, and returns whether that was all.
    fn receive_batch(&mut self, inbox: &mut Inbox) -> bool {
        let mut clocks = None;
        for _ in 0..MAX_BATCH {
            match self.receive_one(inbox, &mut clocks) {
                Ok(()) => continue,
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                Err(_) => self.handle_interface_down(inbox),
            }
            return true;
        }
        false
    }
}

impl Driver for Socket {
    fn descriptors<'a>(&'a self, watch: &mut dyn FnMut(BorrowedFd<'a>)) {
        self.socket.iter().for_each(|socket| watch(socket.as_fd()));
    }

    fn receive(&mut self, inbox: &mut Inbox) {
        if self.last_poll.is_none() {
            self.last_poll = Some(Instant::now());
            inbox.set_state(self.controller.state);
        }
        // The error frames come first, because they are older than the kernel's answer.
        if self.receive_batch(inbox)
            && inbox.state() != BusState::Active
            && self
                .last_poll
                .is_some_and(|it| it.elapsed() >= STATE_POLL_PERIOD)
        {
            self.poll_state(inbox);
            // Timed from the end of the poll, so that a slow host does not poll continuously.
            self.last_poll = Some(Instant::now());
        }
    }

    fn send(&mut self, frame: &Frame, inbox: &mut Inbox) -> SendResult {
        // In these cases the kernel would report success, and throw the frame away.
        let (Some(socket), false) = (
            &self.socket,
            matches!(inbox.state(), BusState::Down | BusState::BusOff),
        ) else {
            return SendResult::Down;
        };
        if self.controller.is_listen_only {
            return SendResult::Refused;
        }
        let (bytes, length) = to_datagram(frame);
        let result = send(socket.as_raw_fd(), &bytes[..length], MsgFlags::MSG_DONTWAIT);
        match result {
            Ok(_) => {
                self.is_blocked = false;
                if self.controller.is_hardware() {
                    self.unconfirmed.expect(frame.id());
                }
                SendResult::Done
            }
            Err(Errno::ENOBUFS | Errno::EAGAIN | Errno::EINTR) => {
                self.count_passive_and_blocked(inbox);
                SendResult::Busy
            }
            Err(Errno::ENETDOWN | Errno::ENXIO | Errno::ENODEV) => {
                self.handle_interface_down(inbox);
                SendResult::Down
            }
            Err(_) => SendResult::Refused,
        }
    }

    /// Waits for as long as the controller goes on confirming the last frames.
    fn close(&mut self, inbox: &mut Inbox) {
        let (mut waiting, mut since) = (self.unconfirmed.count(), Instant::now());
        while waiting > 0 && since.elapsed() < DRAIN_TIMEOUT {
            if self.receive_batch(inbox) {
                std::thread::sleep(Duration::from_millis(1));
            }
            if self.unconfirmed.count() < waiting {
                (waiting, since) = (self.unconfirmed.count(), Instant::now());
            }
        }
        if waiting > 0 {
            self.count_passive_and_blocked(inbox);
        }
        self.close_socket(inbox);
    }
}

/// A pair of Unix datagram sockets carries the same bytes as a CAN socket, on any kernel.
#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;
    use crate::{
        bitrate::Bitrate,
        clock_mode::ClockMode,
        frame::{Format, Id},
        interface::{CanThread, InterfaceHandle},
        outgoing::Outgoing,
        protection::Protectors,
    };
    use libc::CAN_MTU;

    fn frame(format: Format, length: usize) -> Frame {
        Frame::new(Id::truncating(0x12, true), format, &[0xAB; 64][..length]).unwrap()
    }

    fn connected() -> (CanThread, InterfaceHandle, UnixDatagram) {
        let (ours, kernel) = UnixDatagram::pair().unwrap();
        kernel
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let mut protectors = Protectors::default();
        protectors.add(None, 1);
        let config = InterfaceConfig {
            filters: None,
            mailboxes: vec![frame(Format::Classic, 8)],
            protectors,
            requirements: ControllerRequirements {
                sends: true,
                fd_message: None,
                bitrate: Bitrate::of(&Default::default()),
            },
        };
        let mut can_thread = CanThread::new(ClockMode::RealTime).unwrap();
        let socket = Socket::from_socket(ours.into(), Controller::VIRTUAL, "pair", &config);
        let handle = can_thread.attach(Box::new(socket), config);
        can_thread.start(|| ()).unwrap();
        (can_thread, handle, kernel)
    }

    fn wait_until(mut done: impl FnMut() -> bool) {
        let start = Instant::now();
        while !done() {
            assert!(start.elapsed().as_secs() < 60);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn error_frame(class: u32, controller: u8) -> [u8; CAN_MTU] {
        let mut bytes = [0; CAN_MTU];
        bytes[..4].copy_from_slice(&(CAN_ERR_FLAG | class).to_ne_bytes());
        (bytes[4], bytes[HEADER_BYTES + 1]) = (8, controller);
        bytes
    }

    #[test]
    fn classic_and_fd_frames_alternate_on_one_socket() {
        let (can_thread, mut handle, kernel) = connected();
        let frames = [
            frame(Format::Classic, 8),
            frame(Format::FdSwitched, 64),
            frame(Format::Remote, 2),
            frame(Format::Fd, 3),
        ];
        for (frame, size) in frames.into_iter().zip([16, 72, 16, 72]) {
            assert!(handle.send(Outgoing::new(frame, 0)));
            can_thread.wake();
            let mut bytes = [0; 100];
            assert_eq!(kernel.recv(&mut bytes).unwrap(), size);
            kernel.send(&bytes[..size]).unwrap();
        }
        let mut back = Vec::new();
        wait_until(|| {
            handle.drain(|frame, _| back.push(*frame));
            back.len() == frames.len()
        });
        assert_eq!(back, frames);
    }

    #[test]
    fn every_bit_of_an_error_frame_is_reported() {
        let (_service, handle, kernel) = connected();
        kernel.send(&error_frame(0xA0, 0)).unwrap();
        kernel.send(&error_frame(0x04, 0x21)).unwrap();
        wait_until(|| handle.state() == BusState::Passive);
        let events = [
            InterfaceEvent::ErrorFrame,
            InterfaceEvent::NoAcknowledge,
            InterfaceEvent::BusError,
            InterfaceEvent::ControllerOverflow,
            InterfaceEvent::ErrorPassive,
            InterfaceEvent::BusOff,
        ];
        assert_eq!(events.map(|event| handle.count(event)), [2, 1, 1, 1, 1, 0]);
    }

    #[test]
    fn sending_goes_on_after_bus_off_and_a_restart() {
        let (can_thread, mut handle, kernel) = connected();
        kernel.send(&error_frame(0x40, 0)).unwrap();
        wait_until(|| handle.count(InterfaceEvent::BusOff) == 1);
        assert!(handle.send(Outgoing::new(frame(Format::Classic, 8), 0)));
        can_thread.wake();
        kernel.send(&error_frame(0x100, 0)).unwrap();
        assert_eq!(kernel.recv(&mut [0; 100]).unwrap(), 16);
        assert_eq!(
            (handle.state(), handle.count(InterfaceEvent::Recovery)),
            (BusState::Active, 1)
        );
    }
}
