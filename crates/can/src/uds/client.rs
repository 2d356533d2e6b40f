//! One request at a time, from its first frame to its response or its failure.

use super::{
    failure::Failure,
    request::{self, TESTER_PRESENT},
    settings::Settings,
    timing::Timing,
};
use crate::{
    frame::Frame,
    isotp::{Channel, Heard, Road},
};
use hardloop_core::signal::StateVisitor;

const NEGATIVE: u8 = 0x7F;
const RESPONSE_PENDING: u8 = 0x78;

/// How a request ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome<'a> {
    pub failure: Option<Failure>,
    /// Empty if there was none.
    pub response: &'a [u8],
    /// How often the ECU said "response pending".
    pub pending: u64,
    pub elapsed_ns: u64,
}

/// Whether a response came, and what went wrong.
pub(super) type Ending = (bool, Option<Failure>);

pub(super) struct Client {
    pub settings: Settings,
    channel: Channel,
    pub timing: Timing,
    /// Whether the ECU has been seen to fill a response up with zeros.
    pub has_padded: bool,
    pending: u64,
    /// The time spent waiting for a response to begin.
    waited_ns: u64,
    pub elapsed_ns: u64,
    /// Frames from the ECU, and those of them that no request was waiting for.
    pub received: u64,
    pub strays: u64,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        Self {
            channel: Channel::new(settings.transport),
            settings,
            timing: Timing::default(),
            has_padded: false,
            pending: 0,
            waited_ns: 0,
            elapsed_ns: 0,
            received: 0,
            strays: 0,
        }
    }

    pub fn begin(&mut self) {
        (self.pending, self.waited_ns, self.elapsed_ns) = (0, 0, 0);
        self.channel.send();
    }

    /// Whether the ECU has had its time for a request that it need not answer (P3).
    pub fn has_given_time(&self) -> bool {
        self.is_waiting() && self.waited_ns >= self.timing.p2_ns()
    }

    /// Whether the request has left, and no response has begun.
    fn is_waiting(&self) -> bool {
        self.channel.is_listening()
    }

    pub fn separation_ns(&self) -> u64 {
        self.channel.separation_ns()
    }

    pub fn end(&mut self, (has_response, failure): Ending) -> Outcome<'_> {
        self.channel.rest();
        Outcome {
            failure,
            response: match has_response {
                true => self.channel.message(),
                false => &[],
            },
            pending: self.pending,
            elapsed_ns: self.elapsed_ns,
        }
    }

    pub fn accept(&mut self, frame: &Frame, request: &[u8]) -> Option<Ending> {
        let heard = self.channel.accept(frame);
        self.received += u64::from(heard != Ok(Heard::Foreign));
        self.strays += u64::from(heard == Ok(Heard::Stray));
        match heard {
            Ok(Heard::Message) => self.judge(request),
            Ok(_) => None,
            Err(failure) => Some((false, Some(Failure::Transport(failure)))),
        }
    }

    fn judge(&mut self, request: &[u8]) -> Option<Ending> {
        self.has_padded |= request::is_padded(self.channel.message());
        let failure = match *self.channel.message() {
            [NEGATIVE, service, RESPONSE_PENDING, ..] if request.first() == Some(&service) => {
                (self.pending, self.waited_ns) = (self.pending + 1, 0);
                if self.pending <= self.settings.max_pending {
                    return None;
                }
                Some(Failure::TooManyPending)
            }
            [NEGATIVE, service, code, ..] if request.first() == Some(&service) => {
                Some(Failure::Negative(code))
            }
            // Nothing waits for what an ECU may say to the periodic tester present.
            [NEGATIVE, TESTER_PRESENT, _, ..] | [0x7E, 0, ..]
                if request.first() != Some(&TESTER_PRESENT) =>
            {
                self.strays += 1;
                return None;
            }
            [NEGATIVE, _, _, ..] => Some(Failure::WrongResponse("refuses another service")),
            [NEGATIVE, ..] => Some(Failure::WrongResponse("is negative, but lacks its code")),
            ref response => request::flaw(request, response).map(Failure::WrongResponse),
        };
        if failure.is_none() {
            self.timing.follow(request, self.channel.message());
        }
        Some((true, failure))
    }

    /// Ends a step.
    pub fn transmit(
        &mut self,
        (request, is_functional): (&[u8], bool),
        road: Road,
        sink: impl FnMut(Frame),
    ) -> Option<Ending> {
        let functional = self.settings.functional.filter(|_| is_functional);
        if let Err(failure) = self.channel.transmit(request, functional, road, sink) {
            return Some((false, Some(Failure::Transport(failure))));
        }
        if self.is_waiting() {
            let limit_ns = match self.pending {
                0 => self.timing.timeout_ns(&self.settings),
                _ => self.timing.pending_timeout_ns(&self.settings),
            };
            let failure = match self.pending {
                0 if request::is_suppressed(request) => None,
                0 => Some(Failure::NoResponse(limit_ns)),
                _ => Some(Failure::PendingTimeout(limit_ns)),
            };
            if self.waited_ns >= limit_ns {
                if failure.is_none() {
                    self.timing.follow(request, &[]);
                }
                return Some((false, failure));
            }
            self.waited_ns = self.waited_ns.saturating_add(road.step_ns);
        }
        self.elapsed_ns = self.elapsed_ns.saturating_add(road.step_ns);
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
