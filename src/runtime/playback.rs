//! Letting a controller watch a [`ReplayEngine`], as it would a run.

use super::{
    controller::Controller,
    engine::Mode,
    lock,
    pacer::Overruns,
    replay_engine::ReplayEngine,
    settings::Settings,
    statistics::{CycleTiming, Statistics},
};
use hardloop_can::Monitor;
use hardloop_core::row_queue::RowProducer;

impl ReplayEngine {
    pub(crate) fn handle(&self) -> (Controller, Settings) {
        (self.1.clone(), self.0.settings.clone())
    }

    /// Answers the controller's next request, if there is one.
    pub(crate) fn serve_command(&mut self) {
        self.0.take_command();
    }

    /// Whether a subscriber has no room for another row.
    pub(crate) fn is_backed_up(&mut self) -> bool {
        self.0.subscribers.iter_mut().any(RowProducer::is_full)
    }

    /// Takes a recorded row, by slot, in place of the computed one.
    pub(crate) fn show(
        &mut self,
        step: u64,
        row: impl Iterator<Item = (usize, f64)>,
        is_for_subscribers: bool,
    ) {
        let engine = &mut self.0;
        row.for_each(|(slot, value)| engine.machine.program.signals.values[slot] = value);
        engine.steps = step;
        if is_for_subscribers {
            engine.emit();
        }
        engine.publish();
    }

    /// The pose of each block that has a scene.
    pub(crate) fn poses(&mut self) -> Vec<(usize, Vec<f64>)> {
        let mut poses = self.catalogue().empty_poses();
        if self.0.mode != Mode::Safe {
            self.0.machine.program.read_poses(&mut poses, true);
        }
        poses
    }

    /// Takes the recorded timing of the last cycle.
    pub(crate) fn note_timing(&mut self, wake: Option<u64>, work: u64, is_overrun: bool) {
        let timing = CycleTiming {
            wake,
            work: work.min(u64::MAX - wake.unwrap_or(0)),
            ..CycleTiming::default()
        };
        self.0.statistics.record(&timing, true);
        self.0.overruns.overruns += u64::from(is_overrun);
    }

    /// Takes the machine of `fresh`, and keeps its own controller and subscribers.
    pub(crate) fn restart_from(&mut self, fresh: &mut Self) {
        let engine = &mut self.0;
        std::mem::swap(&mut engine.machine, &mut fresh.0.machine);
        engine.monitor = Monitor::new(engine.machine.io.has_buses);
        (engine.statistics, engine.overruns) = (Statistics::new(), Overruns::default());
        (engine.mode, engine.cycles) = (fresh.0.mode, 0);
        *lock(&self.1.injected) = Default::default();
    }
}
