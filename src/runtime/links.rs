//! A run's links, and the rigs at their other ends that run in this process.

use std::{sync::Arc, thread, time::Duration};

use super::{
    Clock, Core, Machine, Report, Run, Settings,
    engine::Engine,
    program::{Culprit, Failure},
    report::Ending,
};
use crate::io::link::{Link, LinkNews, Readiness};
use hardloop_core::{
    input::Result,
    signal::{Fault, Span},
    sys::cpu,
};

/// How long a rig that waits for its peer can leave a command waiting.
const NAP: Duration = Duration::from_millis(1);

/// A rig at the other end of a link, which is to run in this process.
pub(crate) struct Companion {
    pub(crate) link: String,
    pub(crate) machine: Machine,
    pub(crate) settings: Settings,
}

impl Machine {
    /// A line about each of its links.
    pub fn describe_links(&self) -> impl Iterator<Item = String> {
        self.links.iter().map(Link::describe)
    }

    /// The uses of addresses by which its links would get in the way of another run's.
    pub(crate) fn link_claims(&self) -> impl Iterator<Item = String> {
        self.links.iter().flat_map(Link::claims)
    }

    pub(crate) fn link_mut(&mut self, name: &str) -> Option<&mut Link> {
        self.links.iter_mut().find(|link| link.name == name)
    }

    pub(crate) fn add_companion(&mut self, companion: Companion) {
        self.companions.push(companion);
    }

    /// Opens the links, whose threads keep to `cores`.
    pub(super) fn open_links(
        &mut self,
        clock: Clock,
        cores: &[usize],
    ) -> Result<Vec<Arc<LinkNews>>> {
        let opened = self.links.iter_mut().map(|link| {
            let cores = cores.to_vec();
            link.open(clock == Clock::Free, move || _ = cpu::confine_to(&cores))
        });
        opened.collect()
    }

    #[inline]
    pub(super) fn receive_from_links(&mut self, now: u64) {
        for link in &mut self.links {
            let signals = &mut self.program.signals;
            link.begin_period(now);
            signals.values[link.written.clone()].copy_from_slice(&link.values);
            signals.written(&link.written);
        }
    }

    /// Gives the links the values that they are to send.
    #[inline]
    pub(super) fn sample_links(&mut self) -> std::result::Result<(), Failure> {
        for link in &mut self.links {
            let values = &self.program.signals.values[link.read.clone()];
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                return Err(Failure {
                    block: link.sender,
                    fault: Fault::NonFinite,
                    culprit: Culprit::Signal(link.read.start + index),
                });
            }
            link.sample(values);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn send_on_links(&mut self, now: u64) {
        self.links.iter_mut().for_each(|link| link.end_period(now));
    }
}

impl Engine {
    /// On the free clock, whether every peer has sent what the next period takes. If one has not,
    /// this waits a little, or ends the run.
    #[inline]
    pub(super) fn hears_from_peers(&mut self) -> bool {
        // Every link is polled, because that is what sends our own samples.
        match self.machine.links.iter_mut().map(Link::poll).max() {
            None | Some(Readiness::Ready) => return true,
            Some(Readiness::Waiting) => thread::park_timeout(NAP),
            Some(Readiness::Spent) if self.settings.duration.is_none() => {
                self.end(Ending::Finished);
            }
            Some(Readiness::Spent | Readiness::Broken) => self.end(Ending::LinkBroken),
        }
        false
    }

    pub(super) fn end_links(&mut self, ending: Ending) {
        let is_well = matches!(ending, Ending::Finished | Ending::Stopped);
        (self.machine.links.iter_mut()).for_each(|link| link.end(!is_well));
    }
}

/// The runs of a machine's companions, each with the name of its link.
#[derive(Default)]
pub(super) struct Companions(Vec<(String, Run)>);

impl Companions {
    /// They end when the rig does, and leave the real-time cores to it.
    pub(super) fn prepare(machine: &mut Machine, clock: Clock) -> Result<Self> {
        let runs = machine.companions.drain(..).map(|companion| {
            let mut settings = companion.settings;
            (settings.clock, settings.duration) = (clock, None);
            let realtime = &mut settings.realtime;
            (realtime.spin, realtime.strict) = (Span::ZERO, false);
            for seat in realtime.threads.iter_mut().chain([&mut realtime.seat]) {
                (seat.core, seat.priority) = (Core::Any, 0);
            }
            let run = Run::prepare(companion.machine, settings, None)?;
            Ok((companion.link, run))
        });
        runs.collect::<Result<_>>().map(Self)
    }

    pub(super) fn start(&mut self) {
        self.0.iter_mut().for_each(|(_, run)| run.start());
    }

    /// Ends them, and adds to the report what went wrong in any that the rig depended on.
    pub(super) fn finish(self, report: &mut Report) {
        for (name, run) in self.0 {
            run.controller().ask_to_stop();
            let failures = run.finish().map(|mut theirs| {
                if let Some(fpga) = theirs.fpga.take() {
                    report.fpga = Some(fpga.after(report.fpga.take()));
                }
                theirs.links.retain(|link| link.name != name);
                theirs.failures()
            });
            let failures = failures.unwrap_or_else(|error| vec![error.to_string()]);
            let link = report.links.iter_mut().find(|link| link.name == name);
            // In lockstep a peer can be ahead, and fail in a step that the rig never needed.
            let link = link.filter(|link| link.error.is_some() || report.clock != Clock::Free);
            if let (Some(link), false) = (link, failures.is_empty()) {
                link.error = Some(format!("in its peer, {}", failures.join("; ")));
            }
        }
    }
}
