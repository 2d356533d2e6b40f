//! One end of a half-duplex connection: it sends a message, and then listens.

use super::{
    Address, Failure, Settings,
    pdu::{Flow, Pdu, separation_ns, single_capacity},
};
use crate::frame::{Format, Frame};
use hardloop_core::signal::StateVisitor;

/// The most frames that one step sends. No more follow until they have all left.
pub(crate) const BURST: usize = 16;

/// How the way out stands at the end of a step.
#[derive(Clone, Copy, Debug)]
pub struct Road {
    /// Whether every frame sent before has left.
    pub is_clear: bool,
    /// The time since the last one did.
    pub quiet_ns: u64,
    /// The time since the step before.
    pub step_ns: u64,
}

/// What a frame was to a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    /// It has another address.
    Foreign,
    /// Nothing was waiting for it.
    Stray,
    /// It moved a transfer on.
    Part,
    /// It made [`Channel::message`] whole. The channel goes on listening.
    Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Idle,
    Starting,
    AwaitingFlow,
    Sending,
    /// The last frame is on its way. An answer can come before word of its leaving does.
    Leaving,
    Listening,
    Receiving,
}

impl Phase {
    const ALL: [Self; 7] = [
        Self::Idle,
        Self::Starting,
        Self::AwaitingFlow,
        Self::Sending,
        Self::Leaving,
        Self::Listening,
        Self::Receiving,
    ];
}

/// One end of a connection. Only making one allocates, and no frame makes it panic.
#[derive(Clone, Debug)]
pub struct Channel {
    settings: Settings,
    phase: Phase,
    /// The bytes of the message that have gone, or come.
    done: usize,
    /// The number of the next consecutive frame, before it wraps.
    number: usize,
    /// The frames until the next flow control, or 0 for no limit.
    block_left: usize,
    /// What the peer has asked for.
    separation_ns: u64,
    waits: u64,
    /// The time since a frame went or came.
    waited_ns: u64,
    /// The flow control that the peer is owed.
    owed: Option<Flow>,
    /// The length of the message that is coming, and that of its first frame.
    length: usize,
    frame_length: usize,
    buffer: Box<[u8]>,
}

impl Channel {
    /// An idle channel.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            phase: Phase::Idle,
            done: 0,
            number: 0,
            block_left: 0,
            separation_ns: 0,
            waits: 0,
            waited_ns: 0,
            owed: None,
            length: 0,
            frame_length: 0,
            buffer: vec![0; settings.max_length].into(),
        }
    }

    /// What it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Begins to send the message that [`transmit`](Self::transmit) is given from now on.
    pub fn send(&mut self) {
        (self.phase, self.waited_ns, self.waits) = (Phase::Starting, 0, 0);
    }

    /// Waits for a message, for as long as it takes.
    pub fn listen(&mut self) {
        self.phase = Phase::Listening;
    }

    /// Neither sends nor listens.
    pub fn rest(&mut self) {
        self.phase = Phase::Idle;
    }

    /// Whether all has been sent, and no message has begun to come.
    pub fn is_listening(&self) -> bool {
        self.phase == Phase::Listening
    }

    /// The message, after [`Heard::Message`].
    pub fn message(&self) -> &[u8] {
        self.buffer.get(..self.length).unwrap_or_default()
    }

    /// The quiet that the next frame needs before it.
    pub(crate) fn separation_ns(&self) -> u64 {
        match self.phase {
            Phase::Sending => self.separation_ns,
            _ => 0,
        }
    }

    /// Takes any frame of the bus. After a failure the channel is idle.
    pub fn accept(&mut self, frame: &Frame) -> Result<Heard, Failure> {
        let Address { id, byte } = self.settings.from;
        if frame.id() != id
            || frame.format() == Format::Remote
            || byte.is_some_and(|byte| frame.data().first() != Some(&byte))
        {
            return Ok(Heard::Foreign);
        }
        let heard = match (self.phase, Pdu::parse(frame, self.settings.from)) {
            (Phase::Idle | Phase::Starting, _) => Ok(Heard::Stray),
            (_, Err(flaw)) => Err(Failure::Malformed(flaw)),
            (_, Ok(pdu)) => self.follow(pdu, frame.length()),
        };
        match heard {
            Ok(Heard::Stray) => {}
            Ok(_) => self.waited_ns = 0,
            Err(Failure::TooLong { .. }) => self.rest(),
            Err(_) => (self.phase, self.owed) = (Phase::Idle, None),
        }
        heard
    }

    fn follow(&mut self, pdu: Pdu<'_>, frame_length: usize) -> Result<Heard, Failure> {
        match (self.phase, pdu) {
            (Phase::AwaitingFlow, Pdu::FlowControl(Flow::Go, block_size, separation)) => {
                (self.phase, self.waits) = (Phase::Sending, 0);
                self.block_left = block_size.into();
                self.separation_ns = separation_ns(separation);
                Ok(Heard::Part)
            }
            (Phase::AwaitingFlow, Pdu::FlowControl(Flow::Wait, ..)) => {
                self.waits += 1;
                match self.waits > self.settings.max_waits {
                    true => Err(Failure::TooManyWaits),
                    false => Ok(Heard::Part),
                }
            }
            (Phase::AwaitingFlow, Pdu::FlowControl(Flow::Overflow, ..)) => Err(Failure::Overflow),
            (Phase::Sending, Pdu::FlowControl(..)) => Err(Failure::Repeated("flow control")),
            (Phase::Leaving | Phase::Listening, Pdu::Single(data)) => {
                self.begin_message(data.len(), data, frame_length)
            }
            (Phase::Leaving | Phase::Listening, Pdu::First(length, data)) => {
                let has_room = length <= self.buffer.len();
                self.owed = Some(if has_room { Flow::Go } else { Flow::Overflow });
                self.begin_message(length, data, frame_length)
            }
            (Phase::Receiving, Pdu::Consecutive(number, data)) => {
                self.continue_message(number, data, frame_length)
            }
            (Phase::Receiving, Pdu::First(length, data))
                if length == self.length && self.buffer.starts_with(data) =>
            {
                Err(Failure::Repeated("first frame"))
            }
            (Phase::Receiving, Pdu::First(..) | Pdu::Single(_)) => Err(Failure::Interrupted),
            _ => Ok(Heard::Stray),
        }
    }

    fn begin_message(
        &mut self,
        length: usize,
        data: &[u8],
        frame_length: usize,
    ) -> Result<Heard, Failure> {
        if length > self.buffer.len() {
            return Err(Failure::TooLong { length });
        }
        (self.length, self.frame_length) = (length, frame_length);
        (self.done, self.number) = (0, 1);
        self.block_left = self.settings.block_size.into();
        Ok(self.store(data))
    }

    fn continue_message(
        &mut self,
        found: u8,
        data: &[u8],
        frame_length: usize,
    ) -> Result<Heard, Failure> {
        let due = (self.number % 16) as u8;
        if self.number > 1 && found == (due + 15) % 16 {
            return Err(Failure::Repeated("consecutive frame"));
        }
        if found != due {
            return Err(Failure::Skipped { due, found });
        }
        if self.owed.is_some() {
            return Err(Failure::Malformed(
                "a consecutive frame did not wait for flow control",
            ));
        }
        if self.done + data.len() < self.length && frame_length != self.frame_length {
            return Err(Failure::Malformed(
                "a consecutive frame is not as long as the first frame",
            ));
        }
        self.number += 1;
        let heard = self.store(data);
        if self.ends_block() && heard == Heard::Part {
            (self.owed, self.block_left) = (Some(Flow::Go), self.settings.block_size.into());
        }
        Ok(heard)
    }

    fn store(&mut self, data: &[u8]) -> Heard {
        let room = self.buffer.get_mut(self.done..self.length);
        for (place, byte) in room.unwrap_or_default().iter_mut().zip(data) {
            *place = *byte;
            self.done += 1;
        }
        let (phase, heard) = match self.done < self.length {
            true => (Phase::Receiving, Heard::Part),
            false => (Phase::Listening, Heard::Message),
        };
        self.phase = phase;
        heard
    }

    /// Counts a consecutive frame, and tells whether a flow control is due after it.
    fn ends_block(&mut self) -> bool {
        let is_last = self.block_left == 1;
        self.block_left = self.block_left.saturating_sub(1);
        is_last
    }

    /// Ends a step, and gives `sink` the frames to send, in order. A message that fits one frame
    /// goes to `functional`, if that is given. After a failure the channel is idle.
    pub fn transmit(
        &mut self,
        message: &[u8],
        functional: Option<Address>,
        road: Road,
        mut sink: impl FnMut(Frame),
    ) -> Result<(), Failure> {
        self.waited_ns = self.waited_ns.saturating_add(road.step_ns);
        if road.is_clear && self.send_due(message, functional, road.quiet_ns, &mut sink) {
            self.waited_ns = 0;
        }
        let limit_ns = self
            .settings
            .timeout_ns
            .saturating_add(self.separation_ns());
        let failure = match self.phase {
            _ if self.waited_ns < limit_ns => return Ok(()),
            Phase::Idle | Phase::Listening => return Ok(()),
            Phase::AwaitingFlow if road.is_clear => Failure::NoFlowControl { sent: self.done },
            Phase::Receiving if road.is_clear => Failure::CutOff {
                received: self.done,
                length: self.length,
            },
            _ => Failure::NotSent,
        };
        (self.phase, self.owed) = (Phase::Idle, None);
        Err(failure)
    }

    /// Returns whether it sent anything.
    fn send_due(
        &mut self,
        message: &[u8],
        functional: Option<Address>,
        quiet_ns: u64,
        sink: &mut impl FnMut(Frame),
    ) -> bool {
        let settings = self.settings;
        let mut send = |pdu: Pdu<'_>, to| {
            let (frame, taken) = pdu.write(to, &settings);
            sink(frame);
            taken
        };
        if let Some(flow) = self.owed.take() {
            let pdu = Pdu::FlowControl(flow, settings.block_size, settings.separation);
            send(pdu, settings.to);
            return true;
        }
        let single_to = functional.unwrap_or(settings.to);
        match self.phase {
            Phase::Starting
                if message.len() <= single_capacity(settings.frame_length, single_to) =>
            {
                send(Pdu::Single(message), single_to);
                self.phase = Phase::Leaving;
            }
            Phase::Starting => {
                self.done = send(Pdu::First(message.len(), message), settings.to);
                (self.phase, self.number) = (Phase::AwaitingFlow, 1);
            }
            Phase::Sending if quiet_ns >= self.separation_ns => {
                for _ in 0..if self.separation_ns == 0 { BURST } else { 1 } {
                    let rest = message.get(self.done..).unwrap_or_default();
                    let pdu = Pdu::Consecutive((self.number % 16) as u8, rest);
                    self.done += send(pdu, settings.to);
                    self.number += 1;
                    self.phase = match self.ends_block() {
                        _ if self.done >= message.len() => Phase::Leaving,
                        true => Phase::AwaitingFlow,
                        false => continue,
                    };
                    break;
                }
            }
            Phase::Leaving => {
                self.listen();
                return false;
            }
            _ => return false,
        }
        true
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut phase = self.phase as usize;
        let mut owed = self.owed.map_or(usize::MAX, |flow| flow as usize);
        for count in [
            &mut phase,
            &mut owed,
            &mut self.done,
            &mut self.number,
            &mut self.block_left,
            &mut self.length,
            &mut self.frame_length,
        ] {
            state.count(count);
        }
        for word in [
            &mut self.separation_ns,
            &mut self.waits,
            &mut self.waited_ns,
        ] {
            state.word(word);
        }
        state.bytes(&mut self.buffer);
        self.phase = Phase::ALL.get(phase).copied().unwrap_or(Phase::Idle);
        self.owed = Flow::ALL.get(owed).copied();
    }
}
