//! One outside program, from its start to its end.

use super::{
    connection::{Connection, ShouldStopFn, Timeout},
    error::{LockstepError, explain},
    listener::Listener,
    protocol::{self, END, FRAME_BYTES, GREETING_BYTES, HEADER_BYTES, ProtocolError, TICK},
    section::LockstepSection,
};
use crate::io::ProgramReport;
use hardloop_can::{Frame, MAX_PROGRAM_FRAMES, Network, ProgramId};
use hardloop_core::{
    input::Result,
    shell::{OutputMode, Process},
    signal::Span,
    sys::clock,
};

/// How long a program has to exit once it has been told of the end, or has hung up.
const EXIT_TIMEOUT_S: u32 = 10;
const DISCONNECTED_EXIT_TIMEOUT_S: u32 = 2;

type Outcome<T = ()> = std::result::Result<T, LockstepError>;

pub(super) struct LockstepProgram {
    pub(super) section: LockstepSection,
    bus_ids: Vec<ProgramId>,
    pub(super) listener: Option<Listener>,
    process: Option<Process>,
    connection: Option<Connection>,
    /// The time of its last tick.
    tick_ns: u64,
    is_answer_due: bool,
    /// The frames of its last answer, until the buses have them.
    answer: Vec<(ProgramId, Frame)>,
    error: Option<LockstepError>,
    report: ProgramReport,
}

impl LockstepProgram {
    pub(super) fn new(section: LockstepSection, network: &mut Network) -> Self {
        let carried = &section.buses[..section.carried_buses()];
        Self {
            bus_ids: carried
                .iter()
                .map(|(bus, _)| network.attach_program(*bus))
                .collect(),
            section,
            listener: None,
            process: None,
            connection: None,
            tick_ns: 0,
            is_answer_due: false,
            answer: Vec::with_capacity(MAX_PROGRAM_FRAMES),
            error: None,
            report: ProgramReport::default(),
        }
    }

    pub(super) fn is_in_step(&self) -> bool {
        self.error.is_none()
    }

    pub(super) fn was_cancelled(&self) -> bool {
        self.error == Some(LockstepError::Cancelled)
    }

    /// Makes its socket, and starts it if the rig says how.
    pub(super) fn start(
        &mut self,
        environment: &[(String, String)],
        output: OutputMode,
    ) -> Result<()> {
        let listener = self
            .listener
            .insert(Listener::open(self.section.socket.as_deref())?);
        let socket = (
            "HARDLOOP_SOCKET".to_owned(),
            listener.path.display().to_string(),
        );
        if let Some(command) = &self.section.command {
            let environment = [environment, &[socket]].concat();
            self.process = Some(Process::start(command, &environment, output)?);
        }
        Ok(())
    }

    /// Waits for its greeting, and welcomes it. Nobody else can join after that.
    pub(super) fn join(&mut self, step: Span, should_stop: &ShouldStopFn) {
        let Some(listener) = self.listener.take() else {
            return;
        };
        let mut timeout = Timeout::new(self.section.join_timeout, should_stop);
        let joined = self.receive_greeting(&listener, &mut timeout);
        let joined = joined.and_then(|mut connection| {
            let greeting = protocol::read_greeting(connection.received());
            let has_extra_bytes = connection.received().len() > GREETING_BYTES;
            let period_ns = step.nanos_after(self.section.every);
            // A program of another version gets this too, so that it can say what is wrong.
            protocol::write_welcome(self.bus_ids.len(), period_ns, &mut connection.outgoing);
            let sent = connection.send(&mut timeout);
            greeting?;
            match has_extra_bytes {
                true => Err(ProtocolError::ExtraBytes.into()),
                false => sent.map(|()| connection),
            }
        });
        (self.error, self.connection) = (joined.as_ref().err().copied(), joined.ok());
    }

    fn receive_greeting(
        &mut self,
        listener: &Listener,
        timeout: &mut Timeout<'_>,
    ) -> Outcome<Connection> {
        loop {
            // Checked first, so that a program which greets and then exits is still accepted.
            let has_ended = self.process.as_mut().and_then(Process::status).is_some();
            let Some(mut connection) = listener.accept().and_then(|it| Connection::new(it).ok())
            else {
                match has_ended {
                    true => return Err(LockstepError::Disconnected),
                    false => timeout.count_wait()?,
                }
                continue;
            };
            match connection.receive(GREETING_BYTES, timeout).map(drop) {
                Ok(()) => return Ok(connection),
                // Another process only probed whether the socket is in use.
                Err(LockstepError::Disconnected) if connection.received().is_empty() => {
                    timeout.count_wait()?
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Sends it the time, and the frames that it has not yet had.
    pub(super) fn tick(&mut self, time_ns: u64, network: &mut Network, should_stop: &ShouldStopFn) {
        let (Some(connection), None) = (&mut self.connection, self.error) else {
            return;
        };
        self.tick_ns = time_ns;
        let mut count = 0;
        connection.outgoing.resize(HEADER_BYTES, 0);
        for (bus, &id) in self.bus_ids.iter().enumerate() {
            for (frame, stamp_ns) in network.take_received(id) {
                if count == MAX_PROGRAM_FRAMES {
                    self.error = Some(LockstepError::TooManyFrames);
                    return;
                }
                let record = protocol::write_frame(&frame, bus as u8, stamp_ns.unwrap_or(time_ns));
                connection.outgoing.extend_from_slice(&record);
                count += 1;
            }
        }
        connection.outgoing[..HEADER_BYTES]
            .copy_from_slice(&protocol::header(TICK, count, time_ns));
        let sent = connection.send(&mut Timeout::new(self.section.timeout, should_stop));
        self.report.frames_received += count as u64;
        (self.error, self.is_answer_due) = (sent.err(), sent.is_ok());
    }

    /// Waits for the answer that it owes, if any.
    #[inline]
    pub(super) fn await_answer(&mut self, should_stop: &ShouldStopFn) {
        if std::mem::take(&mut self.is_answer_due) {
            let began = clock::now();
            self.error = self.read_answer(should_stop).err();
            self.report.waited_ns += clock::now() - began;
            if self.error.is_some() {
                self.answer.clear();
            }
        }
    }

    fn read_answer(&mut self, should_stop: &ShouldStopFn) -> Outcome {
        let connection = self
            .connection
            .as_mut()
            .ok_or(LockstepError::Disconnected)?;
        let mut timeout = Timeout::new(self.section.timeout, should_stop);
        let header = connection.receive(HEADER_BYTES, &mut timeout)?;
        let length = protocol::answer_length(header, self.tick_ns)?;
        let bytes = connection.receive(length, &mut timeout)?;
        if bytes.len() > length {
            return Err(ProtocolError::ExtraBytes.into());
        }
        for record in bytes[HEADER_BYTES..].as_chunks::<FRAME_BYTES>().0 {
            let (bus, frame) = protocol::read_frame(record)?;
            let id = self
                .bus_ids
                .get(usize::from(bus))
                .ok_or(ProtocolError::Bus(bus))?;
            self.answer.push((*id, frame));
        }
        self.report.ticks += 1;
        self.report.frames_sent += self.answer.len() as u64;
        Ok(())
    }

    pub(super) fn submit_answer(&mut self, network: &mut Network) {
        network.submit(self.answer.drain(..));
    }

    /// Tells it that the run is over, if it still listens.
    pub(super) fn send_end(&mut self) {
        if let (Some(connection), None) = (&mut self.connection, self.error) {
            connection
                .outgoing
                .extend(protocol::header(END, 0, self.tick_ns));
            // One that has gone already is judged by its exit status.
            _ = connection.send(&mut Timeout::new(self.section.timeout, &|| true));
        }
    }

    /// Lets it exit, or else ends it.
    pub(super) fn close(&mut self) -> ProgramReport {
        let tick_ns = self.connection.is_some().then_some(self.tick_ns);
        let wait = Span::from_millis(match self.error {
            None if tick_ns.is_some() => 1000 * EXIT_TIMEOUT_S,
            Some(LockstepError::Disconnected) => 1000 * DISCONNECTED_EXIT_TIMEOUT_S,
            _ => 0,
        });
        let mut timeout = Timeout::new(Some(wait), &|| false);
        let status =
            (self.process.as_mut()).map(|it| it.wait_while(|| timeout.count_wait().is_ok()));
        let failure = match (self.error, status) {
            (Some(error), _) => explain(error, &self.section, tick_ns, status.flatten()),
            (None, Some(Some(status))) if !status.success() => {
                Some(format!("exited with {status}"))
            }
            (None, Some(None)) if tick_ns.is_some() => Some(format!(
                "did not exit within {EXIT_TIMEOUT_S}s of the run's end"
            )),
            (None, _) => None,
        };
        let output = self
            .process
            .take()
            .map(Process::terminate)
            .unwrap_or_default();
        (self.listener, self.connection) = (None, None);
        let name = self.section.name.clone();
        ProgramReport {
            failure: failure.map(|words| format!("the program `{name}` {words}")),
            output,
            name,
            ..std::mem::take(&mut self.report)
        }
    }
}

impl Drop for LockstepProgram {
    fn drop(&mut self) {
        drop(self.process.take().map(Process::terminate));
    }
}
