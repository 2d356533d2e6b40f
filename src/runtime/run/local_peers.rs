//! Running the local peers of a rig beside it.

use super::Run;
use crate::runtime::{
    machine::Machine,
    report::Report,
    settings::{Affinity, Clock},
};
use hardloop_core::{input::Result, signal::Span};

/// Each with the name of its link.
#[derive(Default)]
pub(super) struct LocalPeerRuns(Vec<(String, Run)>);

impl LocalPeerRuns {
    /// They end when the rig does, and leave the real-time cores to it.
    pub(super) fn prepare(machine: &mut Machine, clock: Clock) -> Result<Self> {
        let runs = machine.local_peers.drain(..).map(|local_peer| {
            let mut settings = local_peer.settings;
            (settings.clock, settings.duration) = (clock, None);
            let realtime = &mut settings.realtime;
            (realtime.spin, realtime.strict) = (Span::ZERO, false);
            for thread_settings in realtime
                .threads
                .iter_mut()
                .chain([&mut realtime.loop_thread])
            {
                (thread_settings.core, thread_settings.priority) = (Affinity::Any, 0);
            }
            let run = Run::prepare(local_peer.machine, settings, None)?;
            Ok((local_peer.link, run))
        });
        runs.collect::<Result<_>>().map(Self)
    }

    pub(super) fn start(&mut self) {
        self.0.iter_mut().for_each(|(_, run)| run.start());
    }

    /// Ends them, and adds to the report what went wrong in any that the rig depended on.
    pub(super) fn finish(self, report: &mut Report) {
        for (name, run) in self.0 {
            run.controller().request_stop();
            let failures = run.finish().map(|mut theirs| {
                if let Some(fpga) = theirs.fpga.take() {
                    report.fpga = Some(fpga.added_to(report.fpga.take()));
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
