//! External programs that run in lockstep with the rig. See `docs/lockstep.md`.
//!
//! A program gets its tick once a period's frames have been delivered, and computes beside the
//! blocks. Its answer is collected before the next period, and enters the buses as an input, so a
//! replay needs no program.

mod connection;
mod error;
mod listener;
mod program;
pub mod protocol;
mod section;

use std::path::Path;

use connection::ShouldStopFn;
use program::LockstepProgram;
use section::LockstepSection;

use super::{ProgramReport, Readiness};
use hardloop_can::{ClockMode, Network};
use hardloop_core::{
    input::{Node, Result, Scope},
    shell::{self, OutputMode},
    signal::Span,
};

/// All the programs of a rig. Until [`open`](Self::open) there is no socket and no process.
pub(crate) struct Lockstep {
    programs: Vec<LockstepProgram>,
    step: Span,
    /// The periods begun. Like the buses, programs run on through a pause and a reset.
    cycles: u64,
    /// Whether programs meet on an interface, where the order of their frames is that of the
    /// wall clock. Then only one thing runs at a time.
    is_sequential: bool,
    environment: Vec<(String, String)>,
    output: OutputMode,
    should_stop: Box<ShouldStopFn>,
}

impl Lockstep {
    pub(crate) fn new(step: Span) -> Self {
        Self {
            programs: Vec::new(),
            step,
            cycles: 0,
            is_sequential: false,
            environment: Vec::new(),
            output: OutputMode::Stderr,
            should_stop: Box::new(|| false),
        }
    }

    /// Adds the program of a `[lockstep.NAME]` section, and attaches it to its buses.
    pub(crate) fn add(
        &mut self,
        name: &str,
        section: &Node,
        scope: &Scope,
        network: &mut Network,
    ) -> Result<()> {
        let section = LockstepSection::read(name, section, scope, self.step, network)?;
        self.programs.push(LockstepProgram::new(section, network));
        let params = scope.iter();
        self.environment = params
            .map(|(name, value)| (shell::variable_name("PARAM", name), value.to_string()))
            .collect();
        Ok(())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    fn sections(&self) -> impl Iterator<Item = &LockstepSection> {
        self.programs.iter().map(|program| &program.section)
    }

    /// Whether nothing on the network's outside interfaces needs the wall clock.
    pub(crate) fn covers_outside_interfaces(&self, network: &Network) -> bool {
        network.is_outside_only_on(|bus| self.sections().any(|it| it.uses_interface_of(bus)))
    }

    /// The sockets that the rig names.
    pub(crate) fn sockets(&self) -> impl Iterator<Item = &Path> {
        self.sections().filter_map(|it| it.socket.as_deref())
    }

    /// Gives the programs a test's environment, and keeps what they print for the report.
    pub(crate) fn set_test_environment(&mut self, environment: &[(String, String)]) {
        (self.environment, self.output) = (environment.to_vec(), OutputMode::Captured);
    }

    /// A line about each program.
    pub(crate) fn describe(&self) -> impl Iterator<Item = String> {
        self.sections().map(|section| {
            let names = Vec::from_iter(section.buses.iter().map(|(_, name)| name.as_str()));
            let frames = match (names.join(", "), section.uses_interfaces) {
                (names, _) if names.is_empty() => "no bus".to_owned(),
                (names, true) => format!("frames on the interface of {names}"),
                (names, false) => format!("frames of {names} in the ticks"),
            };
            let command = section.command.iter();
            let socket = section.socket.iter();
            let origin: Vec<String> = (command.map(|it| format!("is started by `{}`", it.line)))
                .chain(socket.map(|path| format!("joins at `{}`", path.display())))
                .collect();
            let limit = (section.timeout).map_or("forever".to_owned(), |it| format!("up to {it}"));
            format!(
                "lockstep {}, every {}, {frames}: an outside program that {}; a step waits for it {limit}",
                section.name,
                self.step.times(section.every),
                origin.join(" and "),
            )
        })
    }

    /// Makes the sockets and starts the programs. The buses are open.
    pub(crate) fn open(&mut self, network: &mut Network, pace: ClockMode) -> Result<()> {
        let buses = network.interfaces();
        let buses = buses.map(|(bus, it)| (shell::variable_name("BUS", bus), it.to_string()));
        self.environment.extend(buses);
        for program in &mut self.programs {
            if program.section.uses_interfaces && pace == ClockMode::Free {
                self.is_sequential = true;
                let buses = program.section.buses.iter();
                buses.for_each(|(bus, _)| network.use_simulated_time_on(*bus));
            }
            let started = program.start(&self.environment, self.output);
            started.map_err(|error| error.or_at(&program.section.place))?;
        }
        Ok(())
    }

    /// Waits for every program to join, or for one to fail.
    pub(crate) fn join(&mut self, should_stop: impl Fn() -> bool + Send + 'static) {
        self.should_stop = Box::new(should_stop);
        for program in &mut self.programs {
            program.join(self.step, &*self.should_stop);
            if !program.is_in_step() {
                break;
            }
        }
    }

    /// Begins a period, whose frames have been delivered.
    pub(crate) fn tick(&mut self, network: &mut Network) {
        for program in &mut self.programs {
            if self.cycles.is_multiple_of(program.section.every) {
                let time_ns = self.step.nanos_after(self.cycles);
                program.tick(time_ns, network, &*self.should_stop);
                if self.is_sequential {
                    program.await_answer(&*self.should_stop);
                }
            }
        }
        self.cycles += 1;
    }

    /// Between two periods: waits for the answers, and sends their frames in the rig's order.
    pub(crate) fn collect(&mut self, network: &mut Network) -> Readiness {
        let mut readiness = Readiness::Ready;
        for program in &mut self.programs {
            program.await_answer(&*self.should_stop);
            program.submit_answer(network);
            if !program.is_in_step() && readiness != Readiness::Failed {
                readiness = match program.was_cancelled() {
                    true => Readiness::Ended,
                    false => Readiness::Failed,
                };
            }
        }
        if self.is_sequential {
            network.synchronize();
        }
        readiness
    }

    /// Ends the programs.
    pub(crate) fn close(&mut self) -> Vec<ProgramReport> {
        self.programs.iter_mut().for_each(LockstepProgram::send_end);
        self.programs
            .iter_mut()
            .map(LockstepProgram::close)
            .collect()
    }
}
