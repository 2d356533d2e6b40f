//! The rig's tester for one ECU. It serves the operator and the sequences in turn.

use super::{
    Request, RequestResult, Sequence, SequenceOutcome, TesterSettings,
    client::{Client, Completion},
    failure::RequestFailure,
    request::{SUPPRESS_POSITIVE_RESPONSE, TESTER_PRESENT},
};
use crate::{
    frame::Frame,
    transport::{self, MAX_BURST, TransmitStatus},
};
use hardloop_core::signal::{Port, StateVisitor};

/// The signal that counts an operator's requests as they end.
pub const COMMANDS: &str = "commands";

/// Whose request is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Requester {
    Idle,
    Operator,
    TesterPresent,
    /// The sequence whose turn it is.
    Sequence,
    /// The same, but a reset has taken it back to its start.
    ResetSequence,
}

impl Requester {
    const ALL: [Self; 5] = [
        Self::Idle,
        Self::Operator,
        Self::TesterPresent,
        Self::Sequence,
        Self::ResetSequence,
    ];
}

/// The sources of requests.
struct Requesters {
    current: Requester,
    sequences: Vec<Sequence>,
    /// The sequence that asked last, and its line.
    turn: usize,
    step: usize,
    /// The operator's request is the first `length` of these bytes, or there is none.
    command: Box<[u8]>,
    length: usize,
    is_functional: bool,
}

impl Requesters {
    /// The request that is under way, and whether it is functional.
    fn request(&self) -> (&[u8], bool) {
        match self.current {
            Requester::Idle => (&[], false),
            Requester::TesterPresent => (&[TESTER_PRESENT, SUPPRESS_POSITIVE_RESPONSE], false),
            Requester::Operator => (
                self.command.get(..self.length).unwrap_or_default(),
                self.is_functional,
            ),
            Requester::Sequence | Requester::ResetSequence => (self.sequences.get(self.turn))
                .and_then(|sequence| sequence.request(self.step))
                .map_or((&[], false), |it| (&it.bytes, it.is_functional)),
        }
    }

    /// The operator comes first. A sequence keeps its turn to the end of a round, unless it pauses.
    fn choose(&mut self) -> Requester {
        if self.length > 0 {
            return Requester::Operator;
        }
        let keeps_turn = (self.sequences.get(self.turn)).is_some_and(Sequence::is_running);
        let (count, first) = (self.sequences.len(), self.turn + usize::from(!keeps_turn));
        let mut turns = (first..first + count).map(|turn| turn % count);
        let Some(turn) = turns.find(|&turn| self.sequences[turn].has_request()) else {
            return Requester::Idle;
        };
        (self.turn, self.step) = (turn, self.sequences[turn].next());
        Requester::Sequence
    }
}

pub(crate) struct Tester {
    client: Client,
    requesters: Requesters,
    /// The result of the operator's last request. No step depends on it.
    result: RequestResult,
    commands: u64,
    /// The time since a request ended, or a TesterPresent began.
    idle_ns: u64,
    /// The first of its [`MAX_BURST`] mailboxes. A burst fills them in order, and only when they are
    /// all empty, so no frame replaces or overtakes another.
    pub first_mailbox: usize,
    on_wire: u64,
    /// The time since its last frame left the wire.
    quiet_ns: u64,
    /// Whether an outside interface still has its frames, or sent the last one less than STmin ago.
    pub is_blocked: bool,
    /// Whether a request has just ended as not sent, so that the interface must drop its frames.
    pub must_cancel_frames: bool,
    pub sent: u64,
    pub outputs: Vec<Port>,
}

impl Tester {
    pub fn new(settings: TesterSettings, first_mailbox: usize) -> Self {
        let capacity = settings.transport.max_length;
        Self {
            client: Client::new(settings),
            requesters: Requesters {
                current: Requester::Idle,
                sequences: Vec::new(),
                turn: 0,
                step: 0,
                command: vec![0; capacity].into(),
                length: 0,
                is_functional: false,
            },
            result: RequestResult::with_capacity(capacity),
            commands: 0,
            idle_ns: 0,
            first_mailbox,
            on_wire: 0,
            quiet_ns: 0,
            is_blocked: false,
            must_cancel_frames: false,
            sent: 0,
            outputs: vec![Port::new(COMMANDS, "")],
        }
    }

    pub fn settings(&self) -> &TesterSettings {
        &self.client.settings
    }

    pub fn mailboxes(&self) -> std::ops::Range<usize> {
        self.first_mailbox..self.first_mailbox + MAX_BURST
    }

    pub fn sequences(&self) -> &[Sequence] {
        &self.requesters.sequences
    }

    /// How each sequence stands.
    pub fn outcomes(&self) -> impl Iterator<Item = SequenceOutcome> {
        let requesting =
            (self.requesters.current == Requester::Sequence).then_some(self.requesters.turn);
        let p2_ns = self.client.timing.p2_ns();
        let sequences = self.sequences().iter().enumerate();
        sequences.map(move |(turn, sequence)| match requesting == Some(turn) {
            true => sequence.outcome(self.client.elapsed_ns, p2_ns),
            false => sequence.outcome(0, p2_ns),
        })
    }

    pub fn sequences_mut(&mut self) -> &mut Vec<Sequence> {
        &mut self.requesters.sequences
    }

    /// The frames from the ECU, and those of them that no request was waiting for.
    pub fn received(&self) -> (u64, u64) {
        (self.client.received, self.client.unexpected)
    }

    pub fn st_min_ns(&self) -> u64 {
        self.client.st_min_ns()
    }

    pub fn commands(&self) -> u64 {
        self.commands
    }

    /// Takes an operator's request, and returns what [`commands`](Self::commands) is once it ends.
    pub fn send_request(&mut self, request: &Request) -> Result<u64, &'static str> {
        let requesters = &mut self.requesters;
        if requesters.length > 0 {
            return Err("an earlier request is still under way");
        }
        let capacity = requesters.command.get_mut(..request.bytes.len());
        capacity
            .ok_or("the request is longer than `max_length`")?
            .copy_from_slice(&request.bytes);
        (requesters.length, requesters.is_functional) =
            (request.bytes.len(), request.is_functional);
        Ok(self.commands + 1)
    }

    /// Copies the result of the operator's request, and returns whether it has ended.
    pub fn poll_result(&self, result: &mut RequestResult) -> bool {
        let has_ended = self.requesters.length == 0;
        if has_ended {
            result.set(self.result.outcome());
        }
        has_ended
    }

    pub fn accept(&mut self, frame: &Frame) {
        if let Some(completion) = self.client.accept(frame, self.requesters.request().0) {
            self.complete(completion);
        }
    }

    /// Confirms that a mailbox's frame left the wire this long before the end of the step.
    pub fn confirm_transmission(&mut self, mailbox: usize, ago_ns: u64) {
        if self.mailboxes().contains(&mailbox) {
            (self.on_wire, self.quiet_ns) = (self.on_wire.saturating_sub(1), ago_ns);
        }
    }

    /// Ends a step, and gives `sink` each frame with its mailbox.
    pub fn transmit(&mut self, step_ns: u64, mut sink: impl FnMut(Frame, usize)) {
        let status = TransmitStatus {
            is_idle: self.on_wire == 0 && !self.is_blocked,
            quiet_ns: self.quiet_ns,
            step_ns,
        };
        // An ECU that is still busy with the TesterPresent would ignore the next request.
        if self.requesters.current == Requester::TesterPresent && self.client.has_p3_elapsed() {
            self.complete((false, None));
        }
        if self.requesters.current == Requester::Idle {
            self.begin_next();
        }
        let mut mailboxes = self.mailboxes();
        let completion = self
            .client
            .transmit(self.requesters.request(), status, |frame| {
                if let Some(mailbox) = mailboxes.next() {
                    (self.on_wire, self.sent) = (self.on_wire + 1, self.sent + 1);
                    sink(frame, mailbox);
                }
            });
        completion
            .into_iter()
            .for_each(|completion| self.complete(completion));
        self.quiet_ns = self.quiet_ns.saturating_add(step_ns);
        self.idle_ns = self.idle_ns.saturating_add(step_ns);
        (self.requesters.sequences.iter_mut()).for_each(|sequence| sequence.advance_time(step_ns));
    }

    fn begin_next(&mut self) {
        let is_silent = (self.settings().tester_present_ns).is_some_and(|it| self.idle_ns >= it);
        self.requesters.current = match self.requesters.choose() {
            Requester::Idle if is_silent => Requester::TesterPresent,
            Requester::Idle => return,
            requester => requester,
        };
        self.idle_ns = 0;
        self.client.begin();
    }

    fn complete(&mut self, completion: Completion) {
        let has_padded = self.client.has_padded;
        self.must_cancel_frames = completion.1
            == Some(RequestFailure::Transport(
                transport::TransportError::NotSent,
            ));
        let (outcome, requesters) = (self.client.end(completion), &mut self.requesters);
        match (
            requesters.current,
            requesters.sequences.get_mut(requesters.turn),
        ) {
            (Requester::Operator, _) => {
                self.result.set(outcome);
                (self.commands, requesters.length) = (self.commands + 1, 0);
            }
            (Requester::Sequence, Some(sequence)) => sequence.complete(outcome, has_padded),
            _ => {}
        }
        if requesters.current != Requester::TesterPresent {
            self.idle_ns = 0;
        }
        requesters.current = Requester::Idle;
    }

    /// Takes the sequences back to their start. A request that is under way goes on, so that its
    /// response is not taken for another's.
    pub fn reset(&mut self) {
        self.requesters
            .sequences
            .iter_mut()
            .for_each(Sequence::reset);
        if self.requesters.current == Requester::Sequence {
            self.requesters.current = Requester::ResetSequence;
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let requesters = &mut self.requesters;
        let mut current = requesters.current as usize;
        for count in [
            &mut current,
            &mut requesters.turn,
            &mut requesters.step,
            &mut requesters.length,
        ] {
            state.count(count);
        }
        requesters.current = Requester::ALL
            .get(current)
            .copied()
            .unwrap_or(Requester::Idle);
        requesters.turn = requesters.turn.min(requesters.sequences.len());
        state.bytes(&mut requesters.command);
        state.flag(&mut requesters.is_functional);
        (requesters.sequences.iter_mut()).for_each(|sequence| sequence.visit_state(state));
        self.client.visit_state(state);
        for word in [
            &mut self.commands,
            &mut self.idle_ns,
            &mut self.on_wire,
            &mut self.quiet_ns,
        ] {
            state.word(word);
        }
    }
}
