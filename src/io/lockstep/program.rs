//! One outside program, from its start to its end.

use super::{
    connection::{Connection, IsStopping, Patience},
    door::Door,
    outcome::{Lapse, ProgramReport, explain},
    protocol::{self, Breach, END, GREETING, HEAD, RECORD, TICK},
    section::Section,
};
use hardloop_can::{Frame, MAX_GUEST_FRAMES, Network, Seat};
use hardloop_core::{
    input::Result,
    shell::{OutputMode, Process},
    signal::Span,
    sys::clock,
};

/// How long a program has to exit once it has been told of the end, or has hung up.
const EXIT_S: u32 = 10;
const DYING_S: u32 = 2;

type Outcome<T = ()> = std::result::Result<T, Lapse>;

pub(super) struct Program {
    pub(super) section: Section,
    seats: Vec<Seat>,
    pub(super) door: Option<Door>,
    process: Option<Process>,
    connection: Option<Connection>,
    /// The time of its last tick.
    tick_ns: u64,
    owes_answer: bool,
    /// The frames of its last answer, until the buses have them.
    answer: Vec<(Seat, Frame)>,
    lapse: Option<Lapse>,
    report: ProgramReport,
}

impl Program {
    pub(super) fn new(section: Section, network: &mut Network) -> Self {
        let carried = &section.buses[..section.carried_buses()];
        Self {
            seats: carried.iter().map(|(bus, _)| network.seat(*bus)).collect(),
            section,
            door: None,
            process: None,
            connection: None,
            tick_ns: 0,
            owes_answer: false,
            answer: Vec::with_capacity(MAX_GUEST_FRAMES),
            lapse: None,
            report: ProgramReport::default(),
        }
    }

    pub(super) fn is_in_step(&self) -> bool {
        self.lapse.is_none()
    }

    pub(super) fn was_abandoned(&self) -> bool {
        self.lapse == Some(Lapse::Abandoned)
    }

    /// Makes its socket, and starts it if the rig says how.
    pub(super) fn start(
        &mut self,
        environment: &[(String, String)],
        output: OutputMode,
    ) -> Result<()> {
        let door = self
            .door
            .insert(Door::open(self.section.socket.as_deref())?);
        let socket = (
            "HARDLOOP_SOCKET".to_owned(),
            door.path.display().to_string(),
        );
        if let Some(command) = &self.section.command {
            let environment = [environment, &[socket]].concat();
            self.process = Some(Process::start(command, &environment, output)?);
        }
        Ok(())
    }

    /// Waits for its greeting, and welcomes it. Nobody else can join after that.
    pub(super) fn join(&mut self, step: Span, is_stopping: &IsStopping) {
        let Some(door) = self.door.take() else {
            return;
        };
        let mut patience = Patience::new(self.section.join_timeout, is_stopping);
        let joined = self.hear_greeting(&door, &mut patience);
        let joined = joined.and_then(|mut connection| {
            let verdict = protocol::read_greeting(connection.received());
            let has_surplus = connection.received().len() > GREETING;
            let period_ns = step.nanos_after(self.section.every);
            // A program of another version gets this too, so that it can say what is wrong.
            protocol::write_welcome(self.seats.len(), period_ns, &mut connection.outgoing);
            let sent = connection.send(&mut patience);
            verdict?;
            match has_surplus {
                true => Err(Breach::Surplus.into()),
                false => sent.map(|()| connection),
            }
        });
        (self.lapse, self.connection) = (joined.as_ref().err().copied(), joined.ok());
    }

    fn hear_greeting(&mut self, door: &Door, patience: &mut Patience<'_>) -> Outcome<Connection> {
        loop {
            // One that greets and then ends is still heard.
            let has_ended = self.process.as_mut().and_then(Process::status).is_some();
            let Some(mut caller) = door.answer().and_then(|it| Connection::new(it).ok()) else {
                match has_ended {
                    true => return Err(Lapse::HungUp),
                    false => patience.spend()?,
                }
                continue;
            };
            match caller.receive(GREETING, patience).map(drop) {
                Ok(()) => return Ok(caller),
                // Somebody only looked whether the socket is in use.
                Err(Lapse::HungUp) if caller.received().is_empty() => patience.spend()?,
                Err(lapse) => return Err(lapse),
            }
        }
    }

    /// Sends it the time, and the frames that it has not yet had.
    pub(super) fn tick(&mut self, time_ns: u64, network: &mut Network, is_stopping: &IsStopping) {
        let (Some(connection), None) = (&mut self.connection, self.lapse) else {
            return;
        };
        self.tick_ns = time_ns;
        let mut count = 0;
        connection.outgoing.resize(HEAD, 0);
        for (bus, &seat) in self.seats.iter().enumerate() {
            for (frame, stamp_ns) in network.take_heard(seat) {
                if count == MAX_GUEST_FRAMES {
                    self.lapse = Some(Lapse::Swamped);
                    return;
                }
                let record = protocol::write_frame(&frame, bus as u8, stamp_ns.unwrap_or(time_ns));
                connection.outgoing.extend_from_slice(&record);
                count += 1;
            }
        }
        connection.outgoing[..HEAD].copy_from_slice(&protocol::head(TICK, count, time_ns));
        let sent = connection.send(&mut Patience::new(self.section.timeout, is_stopping));
        self.report.frames_received += count as u64;
        (self.lapse, self.owes_answer) = (sent.err(), sent.is_ok());
    }

    /// Waits for the answer that it owes, if any.
    #[inline]
    pub(super) fn await_answer(&mut self, is_stopping: &IsStopping) {
        if std::mem::take(&mut self.owes_answer) {
            let began = clock::now();
            self.lapse = self.read_answer(is_stopping).err();
            self.report.waited_ns += clock::now() - began;
            if self.lapse.is_some() {
                self.answer.clear();
            }
        }
    }

    fn read_answer(&mut self, is_stopping: &IsStopping) -> Outcome {
        let connection = self.connection.as_mut().ok_or(Lapse::HungUp)?;
        let mut patience = Patience::new(self.section.timeout, is_stopping);
        let head = connection.receive(HEAD, &mut patience)?;
        let length = protocol::answer_length(head, self.tick_ns)?;
        let bytes = connection.receive(length, &mut patience)?;
        if bytes.len() > length {
            return Err(Breach::Surplus.into());
        }
        for record in bytes[HEAD..].as_chunks::<RECORD>().0 {
            let (bus, frame) = protocol::read_frame(record)?;
            let seat = self.seats.get(usize::from(bus)).ok_or(Breach::Bus(bus))?;
            self.answer.push((*seat, frame));
        }
        self.report.ticks += 1;
        self.report.frames_sent += self.answer.len() as u64;
        Ok(())
    }

    pub(super) fn submit_answer(&mut self, network: &mut Network) {
        network.submit(self.answer.drain(..));
    }

    /// Tells it that the run is over, if it still listens.
    pub(super) fn dismiss(&mut self) {
        if let (Some(connection), None) = (&mut self.connection, self.lapse) {
            connection
                .outgoing
                .extend(protocol::head(END, 0, self.tick_ns));
            // One that has gone already is judged by its exit status.
            _ = connection.send(&mut Patience::new(self.section.timeout, &|| true));
        }
    }

    /// Lets it exit, or else ends it.
    pub(super) fn close(&mut self) -> ProgramReport {
        let tick_ns = self.connection.is_some().then_some(self.tick_ns);
        let wait = Span::from_millis(match self.lapse {
            None if tick_ns.is_some() => 1000 * EXIT_S,
            Some(Lapse::HungUp) => 1000 * DYING_S,
            _ => 0,
        });
        let mut patience = Patience::new(Some(wait), &|| false);
        let status = (self.process.as_mut()).map(|it| it.wait_while(|| patience.spend().is_ok()));
        let failure = match (self.lapse, status) {
            (Some(lapse), _) => explain(lapse, &self.section, tick_ns, status.flatten()),
            (None, Some(Some(status))) if !status.success() => {
                Some(format!("exited with {status}"))
            }
            (None, Some(None)) if tick_ns.is_some() => {
                Some(format!("did not exit within {EXIT_S}s of the run's end"))
            }
            (None, _) => None,
        };
        let output = self
            .process
            .take()
            .map(Process::terminate)
            .unwrap_or_default();
        (self.door, self.connection) = (None, None);
        let name = self.section.name.clone();
        ProgramReport {
            failure: failure.map(|words| format!("the program `{name}` {words}")),
            output,
            name,
            ..std::mem::take(&mut self.report)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        drop(self.process.take().map(Process::terminate));
    }
}
