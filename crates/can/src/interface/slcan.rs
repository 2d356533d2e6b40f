//! The slcan (Lawicel) text protocol, served on a loopback TCP port.
//!
//! Each client is a node on the bus: it receives the rig and the other clients once it has opened
//! its channel with `O`, or with `L` to listen only. As on a CANable, whose letters for FD these
//! are, a frame that is taken gets no reply: python-can would mistake one for an empty queue.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    os::fd::{AsFd, BorrowedFd},
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{
    InterfaceEvent,
    driver::{Driver, Inbox, SendResult},
};
use crate::frame::{Format, Frame, Id, frame_from_hex, hex_number};
use hardloop_core::sys::clock;

const MAX_CLIENTS: usize = 16;
/// The longest line: a letter, eight digits of identifier, the length code and 64 bytes.
const MAX_LINE: usize = 138;
/// Text kept for a client that reads slowly. Beyond this it loses whole frames.
const MAX_UNSENT: usize = 64 * 1024;
/// How long a closing server waits for its clients to read the last frames.
const LINGER: Duration = Duration::from_millis(100);
const ACCEPTED: &[u8] = b"\r";
const REFUSED: &[u8] = b"\x07";

/// The letter of each format with an 11-bit identifier. Its capital marks a 29-bit one.
const LETTERS: [(u8, Format); 4] = [
    (b't', Format::Classic),
    (b'r', Format::Remote),
    (b'd', Format::Fd),
    (b'b', Format::FdSwitched),
];

/// The frame that an slcan line spells, without its carriage return.
pub fn parse_line(line: &[u8]) -> Option<Frame> {
    let (letter, rest) = line.split_first()?;
    let (_, format) = *LETTERS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(letter))?;
    let extended = letter.is_ascii_uppercase();
    let (id, rest) = rest.split_at_checked(if extended { 8 } else { 3 })?;
    let id = Id::new(hex_number(id)?, extended)?;
    let (code, data) = rest.split_at_checked(1)?;
    let length = Frame::length_of_code(hex_number(code)? as u8, format);
    match format {
        Format::Remote if data.is_empty() => Frame::zeroed(id, format, length),
        Format::Remote => None,
        _ => frame_from_hex(id, format, data).filter(|_| data.len() == 2 * length),
    }
}

/// Appends a frame's slcan line, with its carriage return.
pub fn write_line(frame: &Frame, text: &mut Vec<u8>) {
    let digit = |bits: u32| b"0123456789ABCDEF"[bits as usize & 15];
    let letter = LETTERS
        .iter()
        .find(|(_, format)| *format == frame.format())
        .map_or(b't', |entry| entry.0);
    let (letter, digits) = if frame.id().is_extended() {
        (letter.to_ascii_uppercase(), 8)
    } else {
        (letter, 3)
    };
    text.push(letter);
    text.extend(
        (0..digits)
            .rev()
            .map(|place| digit(frame.id().number() >> (4 * place))),
    );
    text.push(digit(frame.length_code().into()));
    text.extend(
        frame
            .data()
            .iter()
            .flat_map(|&byte| [digit(u32::from(byte) >> 4), digit(byte.into())]),
    );
    text.push(b'\r');
}

#[derive(Clone, Copy, PartialEq)]
enum ChannelState {
    Closed,
    Listening,
    Open,
    Disconnected,
}

struct Client {
    stream: TcpStream,
    channel: ChannelState,
    line: Vec<u8>,
    unsent: Vec<u8>,
    /// Whether it has missed a frame since it last asked for the status flags.
    has_missed: bool,
}

impl Client {
    fn is_receiving(&self) -> bool {
        matches!(self.channel, ChannelState::Listening | ChannelState::Open)
    }

    fn has_room(&self) -> bool {
        self.unsent.len() + MAX_LINE < MAX_UNSENT
    }

    fn reply(&mut self, text: &[u8]) {
        if self.has_room() {
            self.unsent.extend_from_slice(text);
        }
    }

    fn flush(&mut self) {
        if self.unsent.is_empty() {
            return;
        }
        match self.stream.write(&self.unsent) {
            Ok(count) => drop(self.unsent.drain(..count)),
            Err(error) if is_transient(&error) => {}
            // What the client sent before it left is still to be read.
            Err(_) => self.unsent.clear(),
        }
    }

    /// Acts on the line gathered so far, and returns it if it is a frame.
    fn finish_line(&mut self, inbox: &mut Inbox) -> Option<Frame> {
        let frame = parse_line(&self.line).filter(|_| self.channel == ChannelState::Open);
        match self.line[..] {
            _ if frame.is_some() => {}
            [] => {}
            [command @ (b'O' | b'L' | b'C')] => {
                self.channel = match command {
                    b'O' => ChannelState::Open,
                    b'L' => ChannelState::Listening,
                    _ => ChannelState::Closed,
                };
                self.reply(ACCEPTED);
            }
            // Any web page can make a browser post lines of its choice to a loopback port.
            [b'P', b'O', b'S', b'T', b' ', ..] => {
                inbox.count(InterfaceEvent::Unreadable);
                self.channel = ChannelState::Disconnected;
            }
            // Bit rates mean nothing on a TCP connection.
            [b'S' | b's' | b'Y', _, ..] => self.reply(ACCEPTED),
            // There are no time stamps and no acceptance filters, so only "none" can be granted.
            [b'Z', b'0'] => self.reply(ACCEPTED),
            [b'M', ref code @ ..] if hex_number(code).is_some() => self.reply(ACCEPTED),
            [b'm', ref mask @ ..] if hex_number(mask) == Some(u32::MAX) => self.reply(ACCEPTED),
            [b'V'] => self.reply(b"V0101\r"),
            [b'N'] => self.reply(b"NLOOP\r"),
            [b'F'] => {
                // Bit 3 is "data overrun", and reading clears it.
                let has_missed = std::mem::take(&mut self.has_missed);
                self.reply(if has_missed { b"F08\r" } else { b"F00\r" });
            }
            _ => {
                inbox.count(InterfaceEvent::Unreadable);
                self.reply(REFUSED);
            }
        }
        self.line.clear();
        frame
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

pub(super) struct Server {
    listener: TcpListener,
    clients: Vec<Client>,
}

impl Server {
    /// Listens on `address`, and puts the real port in the place of port 0.
    pub fn listen(address: &mut SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(*address)?;
        *address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            listener,
            clients: Vec::with_capacity(MAX_CLIENTS),
        })
    }

    fn accept_client(&mut self) {
        let Ok((stream, _)) = self.listener.accept() else {
            return;
        };
        if self.clients.len() < MAX_CLIENTS
            && stream
                .set_nonblocking(true)
                .and(stream.set_nodelay(true))
                .is_ok()
        {
            let (line, unsent) = (
                Vec::with_capacity(MAX_LINE + 1),
                Vec::with_capacity(MAX_UNSENT),
            );
            self.clients.push(Client {
                stream,
                channel: ChannelState::Closed,
                line,
                unsent,
                has_missed: false,
            });
        }
    }

    /// Queues a frame for every client that receives, but for its sender.
    fn broadcast(&mut self, frame: &Frame, sender: Option<usize>, inbox: &mut Inbox) {
        for (index, client) in self.clients.iter_mut().enumerate() {
            match client.is_receiving() && Some(index) != sender {
                true if client.has_room() => write_line(frame, &mut client.unsent),
                true => {
                    client.has_missed = true;
                    inbox.count(InterfaceEvent::MissedByClient);
                }
                false => {}
            }
        }
    }

    fn read_client(&mut self, index: usize, inbox: &mut Inbox) {
        let mut bytes = [0; 4096];
        let count = match self.clients[index].stream.read(&mut bytes) {
            Err(error) if is_transient(&error) => return,
            Ok(0) | Err(_) => return self.clients[index].channel = ChannelState::Disconnected,
            Ok(count) => count,
        };
        let now = clock::now();
        for &byte in &bytes[..count] {
            let client = &mut self.clients[index];
            if client.channel == ChannelState::Disconnected {
                return;
            }
            if !matches!(byte, b'\r' | b'\n') {
                // One byte too many is enough to make the line invalid.
                if client.line.len() <= MAX_LINE {
                    client.line.push(byte);
                }
            } else if let Some(frame) = client.finish_line(inbox) {
                inbox.deliver(frame, now);
                self.broadcast(&frame, Some(index), inbox);
            }
        }
    }
}

impl Driver for Server {
    fn descriptors<'a>(&'a self, watch: &mut dyn FnMut(BorrowedFd<'a>)) {
        watch(self.listener.as_fd());
        self.clients
            .iter()
            .for_each(|client| watch(client.stream.as_fd()));
    }

    fn receive(&mut self, inbox: &mut Inbox) {
        self.accept_client();
        for index in 0..self.clients.len() {
            self.read_client(index, inbox);
        }
        self.clients
            .retain(|client| client.channel != ChannelState::Disconnected);
        let has_listeners = self.clients.iter().any(Client::is_receiving);
        inbox.counters.has_listeners.store(has_listeners, Relaxed);
    }

    fn send(&mut self, frame: &Frame, inbox: &mut Inbox) -> SendResult {
        let mut receivers = self
            .clients
            .iter()
            .filter(|client| client.is_receiving())
            .peekable();
        if receivers.peek().is_none() {
            inbox.count(InterfaceEvent::NoListener);
            return SendResult::Done;
        }
        // One client that has stopped reading must not hold the others up.
        if !receivers.any(Client::has_room) {
            return SendResult::Busy;
        }
        self.broadcast(frame, None, inbox);
        SendResult::Done
    }

    fn flush(&mut self) -> bool {
        self.clients.iter_mut().for_each(Client::flush);
        self.clients.iter().all(|client| client.unsent.is_empty())
    }

    /// Closing a socket with unread input resets it, which can cost the client the safe frames.
    fn close(&mut self, _: &mut Inbox) {
        let deadline = Instant::now() + LINGER;
        for Client { stream, .. } in &mut self.clients {
            if stream
                .shutdown(Shutdown::Write)
                .and(stream.set_nonblocking(false))
                .is_err()
            {
                continue;
            }
            while stream
                .set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))
                .is_ok()
                && stream.read(&mut [0; 1024]).is_ok_and(|count| count > 0)
            {}
        }
    }
}
