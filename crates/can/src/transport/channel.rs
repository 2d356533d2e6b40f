//! One end of a half-duplex connection: it sends a message, and then listens.

use super::{
    Address, ChannelSettings, TransportError,
    pdu::{FlowStatus, Pdu, single_capacity, st_min_ns},
};
use crate::frame::{Format, Frame};
use hardloop_core::signal::StateVisitor;

/// The most frames that one step sends. No more follow until they have all left.
pub(crate) const MAX_BURST: usize = 16;

/// The state of the transmit path at the end of a step.
#[derive(Clone, Copy, Debug)]
pub struct TransmitStatus {
    /// Whether every frame sent before has left.
    pub is_idle: bool,
    /// The time since the last one did.
    pub quiet_ns: u64,
    /// The time since the step before.
    pub step_ns: u64,
}

/// What a channel did with a received frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reception {
    /// It has another address.
    OtherAddress,
    /// The channel was not expecting it.
    Unexpected,
    /// It advanced a transfer.
    Progress,
    /// It made [`Channel::message`] whole. The channel goes on listening.
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ChannelState {
    Idle,
    Starting,
    AwaitingFlowControl,
    Sending,
    /// The last frame is not yet confirmed. The response can arrive before the confirmation.
    AwaitingConfirmation,
    Listening,
    Receiving,
}

impl ChannelState {
    const ALL: [Self; 7] = [
        Self::Idle,
        Self::Starting,
        Self::AwaitingFlowControl,
        Self::Sending,
        Self::AwaitingConfirmation,
        Self::Listening,
        Self::Receiving,
    ];
}

/// One end of a connection. Only making one allocates, and no frame makes it panic.
#[derive(Clone, Debug)]
pub struct Channel {
    settings: ChannelSettings,
    channel_state: ChannelState,
    /// The number of bytes sent or received so far.
    offset: usize,
    /// The number of the next consecutive frame, before it wraps.
    sequence_number: usize,
    /// The frames until the next flow control, or 0 for no limit.
    block_left: usize,
    /// The separation time (STmin) that the peer has requested.
    st_min_ns: u64,
    waits: u64,
    /// The time since a frame went or came.
    waited_ns: u64,
    /// The flow control frame to send next.
    flow_control_due: Option<FlowStatus>,
    /// The length of the message that is coming, and that of its first frame.
    length: usize,
    frame_length: usize,
    buffer: Box<[u8]>,
}

impl Channel {
    /// An idle channel.
    pub fn new(settings: ChannelSettings) -> Self {
        Self {
            settings,
            channel_state: ChannelState::Idle,
            offset: 0,
            sequence_number: 0,
            block_left: 0,
            st_min_ns: 0,
            waits: 0,
            waited_ns: 0,
            flow_control_due: None,
            length: 0,
            frame_length: 0,
            buffer: vec![0; settings.max_length].into(),
        }
    }

    /// What it was made with.
    pub fn settings(&self) -> &ChannelSettings {
        &self.settings
    }

    /// Begins to send the message that [`transmit`](Self::transmit) is given from now on.
    pub fn send(&mut self) {
        (self.channel_state, self.waited_ns, self.waits) = (ChannelState::Starting, 0, 0);
    }

    /// Waits for a message, with no time-out.
    pub fn listen(&mut self) {
        self.channel_state = ChannelState::Listening;
    }

    /// Neither sends nor listens.
    pub fn stop(&mut self) {
        self.channel_state = ChannelState::Idle;
    }

    /// Whether all has been sent, and no message has begun to come.
    pub fn is_listening(&self) -> bool {
        self.channel_state == ChannelState::Listening
    }

    /// The message, after [`Reception::Complete`].
    pub fn message(&self) -> &[u8] {
        self.buffer.get(..self.length).unwrap_or_default()
    }

    /// The separation time that must precede the next frame.
    pub(crate) fn st_min_ns(&self) -> u64 {
        match self.channel_state {
            ChannelState::Sending => self.st_min_ns,
            _ => 0,
        }
    }

    /// Takes any frame of the bus. After a failure the channel is idle.
    pub fn accept(&mut self, frame: &Frame) -> Result<Reception, TransportError> {
        let Address { id, byte } = self.settings.from;
        if frame.id() != id
            || frame.format() == Format::Remote
            || byte.is_some_and(|byte| frame.data().first() != Some(&byte))
        {
            return Ok(Reception::OtherAddress);
        }
        let reception = match (self.channel_state, Pdu::parse(frame, self.settings.from)) {
            (ChannelState::Idle | ChannelState::Starting, _) => Ok(Reception::Unexpected),
            (_, Err(cause)) => Err(TransportError::Malformed(cause)),
            (_, Ok(pdu)) => self.handle_pdu(pdu, frame.length()),
        };
        match reception {
            Ok(Reception::Unexpected) => {}
            Ok(_) => self.waited_ns = 0,
            Err(TransportError::TooLong { .. }) => self.stop(),
            Err(_) => (self.channel_state, self.flow_control_due) = (ChannelState::Idle, None),
        }
        reception
    }

    fn handle_pdu(
        &mut self,
        pdu: Pdu<'_>,
        frame_length: usize,
    ) -> Result<Reception, TransportError> {
        match (self.channel_state, pdu) {
            (
                ChannelState::AwaitingFlowControl,
                Pdu::FlowControl(FlowStatus::ContinueToSend, block_size, separation),
            ) => {
                (self.channel_state, self.waits) = (ChannelState::Sending, 0);
                self.block_left = block_size.into();
                self.st_min_ns = st_min_ns(separation);
                Ok(Reception::Progress)
            }
            (ChannelState::AwaitingFlowControl, Pdu::FlowControl(FlowStatus::Wait, ..)) => {
                self.waits += 1;
                match self.waits > self.settings.max_waits {
                    true => Err(TransportError::TooManyWaits),
                    false => Ok(Reception::Progress),
                }
            }
            (ChannelState::AwaitingFlowControl, Pdu::FlowControl(FlowStatus::Overflow, ..)) => {
                Err(TransportError::Overflow)
            }
            (ChannelState::Sending, Pdu::FlowControl(..)) => {
                Err(TransportError::Repeated("flow control"))
            }
            (ChannelState::AwaitingConfirmation | ChannelState::Listening, Pdu::Single(data)) => {
                self.begin_message(data.len(), data, frame_length)
            }
            (
                ChannelState::AwaitingConfirmation | ChannelState::Listening,
                Pdu::First(length, data),
            ) => {
                let has_room = length <= self.buffer.len();
                self.flow_control_due = Some(if has_room {
                    FlowStatus::ContinueToSend
                } else {
                    FlowStatus::Overflow
                });
                self.begin_message(length, data, frame_length)
            }
            (ChannelState::Receiving, Pdu::Consecutive(number, data)) => {
                self.continue_message(number, data, frame_length)
            }
            (ChannelState::Receiving, Pdu::First(length, data))
                if length == self.length && self.buffer.starts_with(data) =>
            {
                Err(TransportError::Repeated("first frame"))
            }
            (ChannelState::Receiving, Pdu::First(..) | Pdu::Single(_)) => {
                Err(TransportError::Interrupted)
            }
            _ => Ok(Reception::Unexpected),
        }
    }

    fn begin_message(
        &mut self,
        length: usize,
        data: &[u8],
        frame_length: usize,
    ) -> Result<Reception, TransportError> {
        if length > self.buffer.len() {
            return Err(TransportError::TooLong { length });
        }
        (self.length, self.frame_length) = (length, frame_length);
        (self.offset, self.sequence_number) = (0, 1);
        self.block_left = self.settings.block_size.into();
        Ok(self.store(data))
    }

    fn continue_message(
        &mut self,
        found: u8,
        data: &[u8],
        frame_length: usize,
    ) -> Result<Reception, TransportError> {
        let due = (self.sequence_number % 16) as u8;
        if self.sequence_number > 1 && found == (due + 15) % 16 {
            return Err(TransportError::Repeated("consecutive frame"));
        }
        if found != due {
            return Err(TransportError::Skipped { due, found });
        }
        if self.flow_control_due.is_some() {
            return Err(TransportError::Malformed(
                "a consecutive frame did not wait for flow control",
            ));
        }
        if self.offset + data.len() < self.length && frame_length != self.frame_length {
            return Err(TransportError::Malformed(
                "a consecutive frame is not as long as the first frame",
            ));
        }
        self.sequence_number += 1;
        let reception = self.store(data);
        if self.ends_block() && reception == Reception::Progress {
            (self.flow_control_due, self.block_left) = (
                Some(FlowStatus::ContinueToSend),
                self.settings.block_size.into(),
            );
        }
        Ok(reception)
    }

    fn store(&mut self, data: &[u8]) -> Reception {
        let room = self.buffer.get_mut(self.offset..self.length);
        for (place, byte) in room.unwrap_or_default().iter_mut().zip(data) {
            *place = *byte;
            self.offset += 1;
        }
        let (channel_state, reception) = match self.offset < self.length {
            true => (ChannelState::Receiving, Reception::Progress),
            false => (ChannelState::Listening, Reception::Complete),
        };
        self.channel_state = channel_state;
        reception
    }

    /// Counts a consecutive frame, and returns whether a flow control is due after it.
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
        status: TransmitStatus,
        mut sink: impl FnMut(Frame),
    ) -> Result<(), TransportError> {
        self.waited_ns = self.waited_ns.saturating_add(status.step_ns);
        if status.is_idle && self.send_due(message, functional, status.quiet_ns, &mut sink) {
            self.waited_ns = 0;
        }
        let limit_ns = self.settings.timeout_ns.saturating_add(self.st_min_ns());
        let failure = match self.channel_state {
            _ if self.waited_ns < limit_ns => return Ok(()),
            ChannelState::Idle | ChannelState::Listening => return Ok(()),
            ChannelState::AwaitingFlowControl if status.is_idle => {
                TransportError::NoFlowControl { sent: self.offset }
            }
            ChannelState::Receiving if status.is_idle => TransportError::CutOff {
                received: self.offset,
                length: self.length,
            },
            _ => TransportError::NotSent,
        };
        (self.channel_state, self.flow_control_due) = (ChannelState::Idle, None);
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
        if let Some(flow) = self.flow_control_due.take() {
            let pdu = Pdu::FlowControl(flow, settings.block_size, settings.separation);
            send(pdu, settings.to);
            return true;
        }
        let single_to = functional.unwrap_or(settings.to);
        match self.channel_state {
            ChannelState::Starting
                if message.len() <= single_capacity(settings.frame_length, single_to) =>
            {
                send(Pdu::Single(message), single_to);
                self.channel_state = ChannelState::AwaitingConfirmation;
            }
            ChannelState::Starting => {
                self.offset = send(Pdu::First(message.len(), message), settings.to);
                (self.channel_state, self.sequence_number) = (ChannelState::AwaitingFlowControl, 1);
            }
            ChannelState::Sending if quiet_ns >= self.st_min_ns => {
                for _ in 0..if self.st_min_ns == 0 { MAX_BURST } else { 1 } {
                    let rest = message.get(self.offset..).unwrap_or_default();
                    let pdu = Pdu::Consecutive((self.sequence_number % 16) as u8, rest);
                    self.offset += send(pdu, settings.to);
                    self.sequence_number += 1;
                    self.channel_state = match self.ends_block() {
                        _ if self.offset >= message.len() => ChannelState::AwaitingConfirmation,
                        true => ChannelState::AwaitingFlowControl,
                        false => continue,
                    };
                    break;
                }
            }
            ChannelState::AwaitingConfirmation => {
                self.listen();
                return false;
            }
            _ => return false,
        }
        true
    }

    pub(crate) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut channel_state = self.channel_state as usize;
        let mut flow_control_due = self
            .flow_control_due
            .map_or(usize::MAX, |flow| flow as usize);
        for count in [
            &mut channel_state,
            &mut flow_control_due,
            &mut self.offset,
            &mut self.sequence_number,
            &mut self.block_left,
            &mut self.length,
            &mut self.frame_length,
        ] {
            state.count(count);
        }
        for word in [&mut self.st_min_ns, &mut self.waits, &mut self.waited_ns] {
            state.word(word);
        }
        state.bytes(&mut self.buffer);
        self.channel_state = ChannelState::ALL
            .get(channel_state)
            .copied()
            .unwrap_or(ChannelState::Idle);
        self.flow_control_due = FlowStatus::ALL.get(flow_control_due).copied();
    }
}
