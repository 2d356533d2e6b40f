//! SocketCAN, through one raw socket for both directions, so that our own frames are never taken
//! for an ECU's while other processes on this host still see them.

mod open;
mod receive;

use std::{
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    time::{Duration, Instant, SystemTime},
};

use libc::{CAN_EFF_FLAG, CAN_ERR_FLAG, CAN_MTU, CAN_RTR_FLAG, CANFD_BRS, CANFD_FDF, CANFD_MTU};
use nix::{
    errno::Errno,
    sys::socket::{MsgFlags, send},
};

use super::{
    BusState, Demands, Event, Inbox, Needs, Sent, Transport,
    controller::{Controller, lacks_carrier},
    event::read_error_frame,
    service::LAST_FRAMES,
    unconfirmed::Unconfirmed,
};
use crate::frame::{Filter, Format, Frame, Id};
use hardloop_core::{input::Result, sys::clock};
use open::connect;
use receive::{overflows, receive};

/// The most frames read before the other buses and the other direction get their turn.
const BATCH: usize = 256;
/// More frames than the socket's buffer holds.
const MAX_BACKLOG: usize = 8192;
/// How often an interface that is not error-active is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The offset of the data in `struct can_frame` and `struct canfd_frame`.
const HEADER: usize = 8;

pub(super) struct Socket {
    name: String,
    filters: Option<Vec<Filter>>,
    demands: Demands,
    /// `None` while the interface is down or gone.
    socket: Option<OwnedFd>,
    /// What the kernel said last.
    controller: Controller,
    /// `None` until the bus has been given that state, which no error frame will tell of.
    last_look: Option<Instant>,
    lacked_carrier: Option<Instant>,
    unconfirmed: Unconfirmed,
    /// Whether it has been counted that the interface does not fit, or that it cannot send.
    is_unfit: bool,
    is_blocked: bool,
    /// The kernel's count of frames that this socket had no room for.
    overflowed: u32,
}

impl Socket {
    pub fn open(name: &str, needs: &Needs) -> Result<Self> {
        let (socket, controller) = connect(name, needs.filters.as_deref())?;
        controller.check(name, needs.demands)?;
        Ok(Self::over(socket, controller, name, needs))
    }

    fn over(socket: OwnedFd, controller: Controller, name: &str, needs: &Needs) -> Self {
        Self {
            name: name.to_owned(),
            filters: needs.filters.clone(),
            demands: needs.demands,
            socket: Some(socket),
            controller,
            last_look: None,
            lacked_carrier: None,
            unconfirmed: Unconfirmed::new(needs),
            is_unfit: false,
            is_blocked: false,
            overflowed: 0,
        }
    }

    /// An unplugged adapter comes back under another index, so the socket is always made anew.
    fn lose_interface(&mut self, inbox: &mut Inbox) {
        // The kernel gives its error before the frames that came earlier.
        let mut clocks = None;
        for _ in 0..MAX_BACKLOG {
            if self.receive_one(inbox, &mut clocks) == Err(Errno::EAGAIN) {
                break;
            }
        }
        self.give_up_socket(inbox);
        inbox.enter(BusState::Down);
        self.last_look = Some(Instant::now());
    }

    /// Counts what is lost with the socket.
    fn give_up_socket(&mut self, inbox: &Inbox) {
        // Frames bring the count of those lost before them, so the last ones need asking for.
        if let Some(total) = self.socket.take().and_then(|it| overflows(it.as_fd())) {
            self.count_overflows(total, inbox);
        }
        self.overflowed = 0;
        self.unconfirmed.write_off(&inbox.counters);
    }

    fn count_overflows(&mut self, total: u32, inbox: &Inbox) {
        let new = total.wrapping_sub(std::mem::replace(&mut self.overflowed, total));
        inbox.add(Event::KernelOverflow, new.into());
    }

    /// Few controllers report a missing acknowledgement. They go error-passive, and try for ever.
    fn note_blockage(&mut self, inbox: &Inbox) {
        if inbox.state() == BusState::Passive && !std::mem::replace(&mut self.is_blocked, true) {
            inbox.count(Event::PassiveAndBlocked);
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
                let is_local = received.is_local && self.controller.is_real();
                if inbox.state() == BusState::BusOff && !is_local && self.may_recover() {
                    inbox.enter(BusState::Active);
                }
                inbox.deliver(frame, arrived_ns);
            }
            None if word & CAN_ERR_FLAG != 0 => {
                let (events, state) = read_error_frame(word, bytes[HEADER + 1]);
                events.for_each(|event| inbox.count(event));
                if let Some(state) = state {
                    self.last_look = Some(Instant::now());
                    if inbox.state() != BusState::BusOff || self.may_recover() {
                        inbox.enter(state);
                    }
                }
            }
            None => inbox.count(Event::Unreadable),
        }
        Ok(())
    }

    /// Without a carrier the kernel throws frames away, whatever the controller says.
    fn may_recover(&mut self) -> bool {
        // Asking for each frame would take much of a core.
        if (self.lacked_carrier).is_none_or(|at| at.elapsed() >= LOOK_EVERY) {
            self.lacked_carrier = lacks_carrier(&self.name).then(Instant::now);
        }
        self.lacked_carrier.is_none()
    }

    /// Asks the kernel how the interface is. Not every driver tells when it gets better.
    fn look(&mut self, inbox: &Inbox) {
        // A socket has its own word of an interface that is down.
        let found = Controller::read(&self.name).ok();
        let Some(controller) = found.filter(|it| it.state != BusState::Down) else {
            return;
        };
        if self.socket.is_some() {
            // With no controller, only a carrier that comes back tells of a change.
            if controller.is_real() || controller.state != self.controller.state {
                inbox.enter(controller.state);
                self.controller = controller;
            }
        } else if controller.check(&self.name, self.demands).is_err() {
            let was_unfit = std::mem::replace(&mut self.is_unfit, true);
            inbox.add(Event::Reconfigured, u64::from(!was_unfit));
        } else if let Ok((socket, controller)) = connect(&self.name, self.filters.as_deref())
            // It may have been set up anew in between.
            && controller.check(&self.name, self.demands).is_ok()
        {
            (self.socket, self.controller, self.is_unfit) = (Some(socket), controller, false);
            inbox.enter(controller.state);
        }
    }

    /// Reads a batch, and tells whether that was all.
    fn receive_batch(&mut self, inbox: &mut Inbox) -> bool {
        let mut clocks = None;
        for _ in 0..BATCH {
            match self.receive_one(inbox, &mut clocks) {
                Ok(()) => continue,
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                Err(_) => self.lose_interface(inbox),
            }
            return true;
        }
        false
    }
}

impl Transport for Socket {
    fn descriptors<'a>(&'a self, watch: &mut dyn FnMut(BorrowedFd<'a>)) {
        self.socket.iter().for_each(|socket| watch(socket.as_fd()));
    }

    fn receive(&mut self, inbox: &mut Inbox) {
        if self.last_look.is_none() {
            self.last_look = Some(Instant::now());
            inbox.enter(self.controller.state);
        }
        // The error frames come first, because they are older than the kernel's answer.
        if self.receive_batch(inbox)
            && inbox.state() != BusState::Active
            && self.last_look.is_some_and(|it| it.elapsed() >= LOOK_EVERY)
        {
            self.look(inbox);
            // From its end, so that on a slow host one look does not follow another at once.
            self.last_look = Some(Instant::now());
        }
    }

    fn send(&mut self, frame: &Frame, inbox: &mut Inbox) -> Sent {
        // In these cases the kernel would report success, and throw the frame away.
        let (Some(socket), false) = (
            &self.socket,
            matches!(inbox.state(), BusState::Down | BusState::BusOff),
        ) else {
            return Sent::Down;
        };
        if self.controller.is_listen_only {
            return Sent::Refused;
        }
        let (bytes, length) = to_datagram(frame);
        let result = send(socket.as_raw_fd(), &bytes[..length], MsgFlags::MSG_DONTWAIT);
        match result {
            Ok(_) => {
                self.is_blocked = false;
                if self.controller.is_real() {
                    self.unconfirmed.expect(frame.id());
                }
                Sent::Done
            }
            Err(Errno::ENOBUFS | Errno::EAGAIN | Errno::EINTR) => {
                self.note_blockage(inbox);
                Sent::Busy
            }
            Err(Errno::ENETDOWN | Errno::ENXIO | Errno::ENODEV) => {
                self.lose_interface(inbox);
                Sent::Down
            }
            Err(_) => Sent::Refused,
        }
    }

    /// Waits for as long as the controller goes on confirming the last frames.
    fn close(&mut self, inbox: &mut Inbox) {
        let (mut waiting, mut since) = (self.unconfirmed.count(), Instant::now());
        while waiting > 0 && since.elapsed() < LAST_FRAMES {
            if self.receive_batch(inbox) {
                std::thread::sleep(Duration::from_millis(1));
            }
            if self.unconfirmed.count() < waiting {
                (waiting, since) = (self.unconfirmed.count(), Instant::now());
            }
        }
        if waiting > 0 {
            self.note_blockage(inbox);
        }
        self.give_up_socket(inbox);
    }
}

fn to_datagram(frame: &Frame) -> ([u8; CANFD_MTU], usize) {
    let (remote, flags, length) = match frame.format() {
        Format::Classic => (0, 0, CAN_MTU),
        Format::Remote => (CAN_RTR_FLAG, 0, CAN_MTU),
        Format::Fd => (0, CANFD_FDF, CANFD_MTU),
        Format::FdSwitched => (0, CANFD_FDF | CANFD_BRS, CANFD_MTU),
    };
    let mut bytes = [0; CANFD_MTU];
    bytes[..4].copy_from_slice(&(frame.id().flagged() | remote).to_ne_bytes());
    (bytes[4], bytes[5]) = (frame.length() as u8, flags as u8);
    bytes[HEADER..].copy_from_slice(frame.payload());
    (bytes, length)
}

fn from_datagram(bytes: &[u8]) -> Option<Frame> {
    let (&[a, b, c, d, length, flags, ..], data) = bytes.split_first_chunk::<HEADER>()?;
    let word = u32::from_ne_bytes([a, b, c, d]);
    let format = match bytes.len() {
        _ if word & CAN_ERR_FLAG != 0 => return None,
        CAN_MTU if word & CAN_RTR_FLAG != 0 => Format::Remote,
        CAN_MTU => Format::Classic,
        CANFD_MTU if i32::from(flags) & CANFD_BRS != 0 => Format::FdSwitched,
        CANFD_MTU => Format::Fd,
        _ => return None,
    };
    Frame::new(
        Id::truncating(word, word & CAN_EFF_FLAG != 0),
        format,
        data.get(..length.into())?,
    )
}

/// A pair of Unix datagram sockets carries the same bytes as a CAN socket, on any kernel.
#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;
    use crate::{
        link::{Link, Pace, Service},
        node::Outgoing,
        protection::Sealers,
        wire::Bitrate,
    };

    fn frame(format: Format, length: usize) -> Frame {
        Frame::new(Id::truncating(0x12, true), format, &[0xAB; 64][..length]).unwrap()
    }

    fn connected() -> (Service, Link, UnixDatagram) {
        let (ours, kernel) = UnixDatagram::pair().unwrap();
        kernel
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let mut sealers = Sealers::default();
        sealers.add(None, 1);
        let needs = Needs {
            filters: None,
            mailboxes: vec![frame(Format::Classic, 8)],
            sealers,
            demands: Demands {
                sends: true,
                fd_message: None,
                bitrate: Bitrate::of(&Default::default()),
            },
        };
        let mut service = Service::new(Pace::RealTime).unwrap();
        let socket = Socket::over(ours.into(), Controller::VIRTUAL, "pair", &needs);
        let link = service.attach(Box::new(socket), needs);
        service.start(|| ()).unwrap();
        (service, link, kernel)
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
        (bytes[4], bytes[HEADER + 1]) = (8, controller);
        bytes
    }

    #[test]
    fn classic_and_fd_frames_alternate_on_one_socket() {
        let (service, mut link, kernel) = connected();
        let frames = [
            frame(Format::Classic, 8),
            frame(Format::FdSwitched, 64),
            frame(Format::Remote, 2),
            frame(Format::Fd, 3),
        ];
        for (frame, size) in frames.into_iter().zip([16, 72, 16, 72]) {
            assert!(link.send(Outgoing::new(frame, 0)));
            service.wake();
            let mut bytes = [0; 100];
            assert_eq!(kernel.recv(&mut bytes).unwrap(), size);
            kernel.send(&bytes[..size]).unwrap();
        }
        let mut back = Vec::new();
        wait_until(|| {
            link.drain(|frame, _| back.push(*frame));
            back.len() == frames.len()
        });
        assert_eq!(back, frames);
    }

    #[test]
    fn every_bit_of_an_error_frame_is_reported() {
        let (_service, link, kernel) = connected();
        kernel.send(&error_frame(0xA0, 0)).unwrap();
        kernel.send(&error_frame(0x04, 0x21)).unwrap();
        wait_until(|| link.state() == BusState::Passive);
        let events = [
            Event::ErrorFrame,
            Event::NoAcknowledge,
            Event::BusError,
            Event::ControllerOverflow,
            Event::ErrorPassive,
            Event::BusOff,
        ];
        assert_eq!(events.map(|event| link.count(event)), [2, 1, 1, 1, 1, 0]);
    }

    #[test]
    fn sending_goes_on_after_bus_off_and_a_restart() {
        let (service, mut link, kernel) = connected();
        kernel.send(&error_frame(0x40, 0)).unwrap();
        wait_until(|| link.count(Event::BusOff) == 1);
        assert!(link.send(Outgoing::new(frame(Format::Classic, 8), 0)));
        service.wake();
        kernel.send(&error_frame(0x100, 0)).unwrap();
        assert_eq!(kernel.recv(&mut [0; 100]).unwrap(), 16);
        assert_eq!(
            (link.state(), link.count(Event::Recovery)),
            (BusState::Active, 1)
        );
    }
}
