//! The rig's tester for one ECU. It takes turns among those who have requests for it.

use super::{
    Answer, Dialogue, DialogueOutcome, Request, Settings,
    client::{Client, Ending},
    failure::Failure,
    request::{SUPPRESS, TESTER_PRESENT},
};
use crate::{
    frame::Frame,
    isotp::{self, BURST, Road},
};
use hardloop_core::signal::{Port, StateVisitor};

/// The signal that counts an operator's requests as they end.
pub const COMMANDS: &str = "commands";

/// Whose request is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Asker {
    Nobody,
    Operator,
    KeepAlive,
    /// The dialogue whose turn it is.
    Dialogue,
    /// The same, but a reset has taken it back to its start.
    Rewound,
}

impl Asker {
    const ALL: [Self; 5] = [
        Self::Nobody,
        Self::Operator,
        Self::KeepAlive,
        Self::Dialogue,
        Self::Rewound,
    ];
}

/// Those who have requests.
struct Askers {
    current: Asker,
    dialogues: Vec<Dialogue>,
    /// The dialogue that asked last, and its line.
    turn: usize,
    line: usize,
    /// The operator's request is the first `length` of these bytes, or there is none.
    command: Box<[u8]>,
    length: usize,
    is_functional: bool,
}

impl Askers {
    /// The request that is under way, and whether it is functional.
    fn request(&self) -> (&[u8], bool) {
        match self.current {
            Asker::Nobody => (&[], false),
            Asker::KeepAlive => (&[TESTER_PRESENT, SUPPRESS], false),
            Asker::Operator => (
                self.command.get(..self.length).unwrap_or_default(),
                self.is_functional,
            ),
            Asker::Dialogue | Asker::Rewound => (self.dialogues.get(self.turn))
                .and_then(|dialogue| dialogue.request(self.line))
                .map_or((&[], false), |it| (&it.bytes, it.is_functional)),
        }
    }

    /// The operator comes first. A dialogue keeps its turn to the end of a round, unless it pauses.
    fn choose(&mut self) -> Asker {
        if self.length > 0 {
            return Asker::Operator;
        }
        let keeps_turn = (self.dialogues.get(self.turn)).is_some_and(Dialogue::is_in_a_round);
        let (count, first) = (self.dialogues.len(), self.turn + usize::from(!keeps_turn));
        let mut turns = (first..first + count).map(|turn| turn % count);
        let Some(turn) = turns.find(|&turn| self.dialogues[turn].has_request()) else {
            return Asker::Nobody;
        };
        (self.turn, self.line) = (turn, self.dialogues[turn].next());
        Asker::Dialogue
    }
}

pub(crate) struct Tester {
    client: Client,
    askers: Askers,
    /// What came of the operator's last request. No step depends on it.
    answer: Answer,
    commands: u64,
    /// The time since a request ended, or a keep-alive began.
    idle_ns: u64,
    /// The first of its [`BURST`] mailboxes. A burst fills them in order, and only when they are
    /// all empty, so no frame replaces or overtakes another.
    pub first_mailbox: usize,
    on_wire: u64,
    /// The time since its last frame left the wire.
    quiet_ns: u64,
    /// Whether an outside interface still has its frames, or has sent the last one too lately.
    pub is_held: bool,
    /// Whether a request has just ended as not sent, so that the interface must drop its frames.
    pub has_given_up: bool,
    pub sent: u64,
    pub outputs: Vec<Port>,
}

impl Tester {
    pub fn new(settings: Settings, first_mailbox: usize) -> Self {
        let room = settings.transport.max_length;
        Self {
            client: Client::new(settings),
            askers: Askers {
                current: Asker::Nobody,
                dialogues: Vec::new(),
                turn: 0,
                line: 0,
                command: vec![0; room].into(),
                length: 0,
                is_functional: false,
            },
            answer: Answer::with_room(room),
            commands: 0,
            idle_ns: 0,
            first_mailbox,
            on_wire: 0,
            quiet_ns: 0,
            is_held: false,
            has_given_up: false,
            sent: 0,
            outputs: vec![Port::new(COMMANDS, "")],
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.client.settings
    }

    pub fn mailboxes(&self) -> std::ops::Range<usize> {
        self.first_mailbox..self.first_mailbox + BURST
    }

    pub fn dialogues(&self) -> &[Dialogue] {
        &self.askers.dialogues
    }

    /// How each dialogue stands.
    pub fn outcomes(&self) -> impl Iterator<Item = DialogueOutcome> {
        let asking = (self.askers.current == Asker::Dialogue).then_some(self.askers.turn);
        let p2_ns = self.client.timing.p2_ns();
        let dialogues = self.dialogues().iter().enumerate();
        dialogues.map(move |(turn, dialogue)| match asking == Some(turn) {
            true => dialogue.outcome(self.client.elapsed_ns, p2_ns),
            false => dialogue.outcome(0, p2_ns),
        })
    }

    pub fn dialogues_mut(&mut self) -> &mut Vec<Dialogue> {
        &mut self.askers.dialogues
    }

    /// The frames from the ECU, and those of them that no request was waiting for.
    pub fn received(&self) -> (u64, u64) {
        (self.client.received, self.client.strays)
    }

    pub fn separation_ns(&self) -> u64 {
        self.client.separation_ns()
    }

    pub fn commands(&self) -> u64 {
        self.commands
    }

    /// Takes an operator's request, and returns what [`commands`](Self::commands) is once it ends.
    pub fn ask(&mut self, request: &Request) -> Result<u64, &'static str> {
        let askers = &mut self.askers;
        if askers.length > 0 {
            return Err("an earlier request is still under way");
        }
        let room = askers.command.get_mut(..request.bytes.len());
        room.ok_or("the request is longer than `max_length`")?
            .copy_from_slice(&request.bytes);
        (askers.length, askers.is_functional) = (request.bytes.len(), request.is_functional);
        Ok(self.commands + 1)
    }

    /// Fills in what came of the operator's request, and tells whether it has ended.
    pub fn answer(&self, answer: &mut Answer) -> bool {
        let has_ended = self.askers.length == 0;
        if has_ended {
            answer.keep(self.answer.outcome());
        }
        has_ended
    }

    pub fn accept(&mut self, frame: &Frame) {
        if let Some(ending) = self.client.accept(frame, self.askers.request().0) {
            self.conclude(ending);
        }
    }

    /// Hears that the frame of a mailbox left the wire this long before the step's end.
    pub fn note_passing(&mut self, mailbox: usize, ago_ns: u64) {
        if self.mailboxes().contains(&mailbox) {
            (self.on_wire, self.quiet_ns) = (self.on_wire.saturating_sub(1), ago_ns);
        }
    }

    /// Ends a step, and gives `sink` each frame with its mailbox.
    pub fn transmit(&mut self, step_ns: u64, mut sink: impl FnMut(Frame, usize)) {
        let road = Road {
            is_clear: self.on_wire == 0 && !self.is_held,
            quiet_ns: self.quiet_ns,
            step_ns,
        };
        // An ECU that is still busy with the keep-alive would ignore the next request.
        if self.askers.current == Asker::KeepAlive && self.client.has_given_time() {
            self.conclude((false, None));
        }
        if self.askers.current == Asker::Nobody {
            self.begin_next();
        }
        let mut mailboxes = self.mailboxes();
        let ending = self.client.transmit(self.askers.request(), road, |frame| {
            if let Some(mailbox) = mailboxes.next() {
                (self.on_wire, self.sent) = (self.on_wire + 1, self.sent + 1);
                sink(frame, mailbox);
            }
        });
        ending.into_iter().for_each(|ending| self.conclude(ending));
        self.quiet_ns = self.quiet_ns.saturating_add(step_ns);
        self.idle_ns = self.idle_ns.saturating_add(step_ns);
        (self.askers.dialogues.iter_mut()).for_each(|dialogue| dialogue.pass_time(step_ns));
    }

    fn begin_next(&mut self) {
        let is_silent = (self.settings().present_every_ns).is_some_and(|it| self.idle_ns >= it);
        self.askers.current = match self.askers.choose() {
            Asker::Nobody if is_silent => Asker::KeepAlive,
            Asker::Nobody => return,
            asker => asker,
        };
        self.idle_ns = 0;
        self.client.begin();
    }

    fn conclude(&mut self, ending: Ending) {
        let has_padded = self.client.has_padded;
        self.has_given_up = ending.1 == Some(Failure::Transport(isotp::Failure::NotSent));
        let (outcome, askers) = (self.client.end(ending), &mut self.askers);
        match (askers.current, askers.dialogues.get_mut(askers.turn)) {
            (Asker::Operator, _) => {
                self.answer.keep(outcome);
                (self.commands, askers.length) = (self.commands + 1, 0);
            }
            (Asker::Dialogue, Some(dialogue)) => dialogue.conclude(outcome, has_padded),
            _ => {}
        }
        if askers.current != Asker::KeepAlive {
            self.idle_ns = 0;
        }
        askers.current = Asker::Nobody;
    }

    /// Takes the dialogues back to their start. A request that is under way goes on, so that its
    /// response is not taken for another's.
    pub fn rewind(&mut self) {
        self.askers.dialogues.iter_mut().for_each(Dialogue::rewind);
        if self.askers.current == Asker::Dialogue {
            self.askers.current = Asker::Rewound;
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let askers = &mut self.askers;
        let mut current = askers.current as usize;
        for count in [
            &mut current,
            &mut askers.turn,
            &mut askers.line,
            &mut askers.length,
        ] {
            state.count(count);
        }
        askers.current = Asker::ALL.get(current).copied().unwrap_or(Asker::Nobody);
        askers.turn = askers.turn.min(askers.dialogues.len());
        state.bytes(&mut askers.command);
        state.flag(&mut askers.is_functional);
        (askers.dialogues.iter_mut()).for_each(|dialogue| dialogue.visit_state(state));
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
