//! One request at a time, from its first frame to its response or its failure.

use super::{
    failure::RequestFailure,
    request::{self, TESTER_PRESENT},
    settings::TesterSettings,
    timing::SessionTiming,
};
use crate::{
    frame::Frame,
    transport::{Channel, Reception, TransmitStatus},
};
use hardloop_core::signal::StateVisitor;

const NEGATIVE_RESPONSE: u8 = 0x7F;
const RESPONSE_PENDING: u8 = 0x78;

/// How a request ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct ResultView<'a> {
    pub failure: Option<RequestFailure>,
    /// Empty if there was none.
    pub response: &'a [u8],
    /// How often the ECU said "response pending".
    pub pending: u64,
    pub elapsed_ns: u64,
}

/// Whether a response came, and what went wrong.
pub(super) type Completion = (bool, Option<RequestFailure>);

pub(super) struct Client {
    pub settings: TesterSettings,
    channel: Channel,
    pub timing: SessionTiming,
    /// Whether the ECU has been seen to fill a response up with zeros.
    pub has_padded: bool,
    pending: u64,
    /// The time spent waiting for a response to begin.
    waited_ns: u64,
    pub elapsed_ns: u64,
    /// Frames from the ECU, and those of them that no request was waiting for.
    pub received: u64,
    pub unexpected: u64,
}

impl Client {
    pub fn new(settings: TesterSettings) -> Self {
        Self {
            channel: Channel::new(settings.transport),
            settings,
            timing: SessionTiming::default(),
            has_padded: false,
            pending: 0,
            waited_ns: 0,
            elapsed_ns: 0,
            received: 0,
            unexpected: 0,
        }
    }

    pub fn begin(&mut self) {
        (self.pending, self.waited_ns, self.elapsed_ns) = (0, 0, 0);
        self.channel.send();
    }

    /// Whether P3 has elapsed after a request that needs no response.
    pub fn has_p3_elapsed(&self) -> bool {
        self.is_waiting() && self.waited_ns >= self.timing.p2_ns()
    }

    /// Whether the request has left, and no response has begun.
    fn is_waiting(&self) -> bool {
        self.channel.is_listening()
    }

    pub fn st_min_ns(&self) -> u64 {
        self.channel.st_min_ns()
    }

    pub fn end(&mut self, (has_response, failure): Completion) -> ResultView<'_> {
        self.channel.stop();
        ResultView {
            failure,
            response: match has_response {
                true => self.channel.message(),
                false => &[],
            },
            pending: self.pending,
            elapsed_ns: self.elapsed_ns,
        }
    }

    pub fn accept(&mut self, frame: &Frame, request: &[u8]) -> Option<Completion> {
        let reception = self.channel.accept(frame);
        self.received += u64::from(reception != Ok(Reception::OtherAddress));
        self.unexpected += u64::from(reception == Ok(Reception::Unexpected));
        match reception {
            Ok(Reception::Complete) => self.handle_response(request),
            Ok(_) => None,
            Err(failure) => Some((false, Some(RequestFailure::Transport(failure)))),
        }
    }

    fn handle_response(&mut self, request: &[u8]) -> Option<Completion> {
        self.has_padded |= request::is_padded(self.channel.message());
        let failure = match *self.channel.message() {
            [NEGATIVE_RESPONSE, service, RESPONSE_PENDING, ..]
                if request.first() == Some(&service) =>
            {
                (self.pending, self.waited_ns) = (self.pending + 1, 0);
                if self.pending <= self.settings.max_pending {
                    return None;
                }
                Some(RequestFailure::TooManyPending)
            }
            [NEGATIVE_RESPONSE, service, code, ..] if request.first() == Some(&service) => {
                Some(RequestFailure::Negative(code))
            }
            // A response to the periodic TesterPresent is ignored.
            [NEGATIVE_RESPONSE, TESTER_PRESENT, _, ..] | [0x7E, 0, ..]
                if request.first() != Some(&TESTER_PRESENT) =>
            {
                self.unexpected += 1;
                return None;
            }
            [NEGATIVE_RESPONSE, _, _, ..] => {
                Some(RequestFailure::WrongResponse("refuses another service"))
            }
            [NEGATIVE_RESPONSE, ..] => Some(RequestFailure::WrongResponse(
                "is negative, but lacks its code",
            )),
            ref response => request::mismatch(request, response).map(RequestFailure::WrongResponse),
        };
        if failure.is_none() {
            self.timing.update(request, self.channel.message());
        }
        Some((true, failure))
    }

    /// Ends a step.
    pub fn transmit(
        &mut self,
        (request, is_functional): (&[u8], bool),
        status: TransmitStatus,
        sink: impl FnMut(Frame),
    ) -> Option<Completion> {
        let functional = self.settings.functional.filter(|_| is_functional);
        if let Err(failure) = self.channel.transmit(request, functional, status, sink) {
            return Some((false, Some(RequestFailure::Transport(failure))));
        }
        if self.is_waiting() {
            let limit_ns = match self.pending {
                0 => self.timing.timeout_ns(&self.settings),
                _ => self.timing.pending_timeout_ns(&self.settings),
            };
            let failure = match self.pending {
                0 if request::is_suppressed(request) => None,
                0 => Some(RequestFailure::NoResponse(limit_ns)),
                _ => Some(RequestFailure::PendingTimeout(limit_ns)),
            };
            if self.waited_ns >= limit_ns {
                if failure.is_none() {
                    self.timing.update(request, &[]);
                }
                return Some((false, failure));
            }
            self.waited_ns = self.waited_ns.saturating_add(status.step_ns);
        }
        self.elapsed_ns = self.elapsed_ns.saturating_add(status.step_ns);
        None
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.channel.visit_state(state);
        self.timing.visit_state(state);
        state.flag(&mut self.has_padded);
        for word in [&mut self.pending, &mut self.waited_ns, &mut self.elapsed_ns] {
            state.word(word);
        }
    }
}
