//! Blocks that share a thread of their own.
//!
//! At the end of each of its periods a group hands over the results of the period before, and
//! starts on the one that has just ended. That fixed delay is why the results are the same on
//! any number of cores.

use super::{job::Job, snapshot::WorkerSnapshot, worker::Worker};
use crate::runtime::{costs::Costs, failure::Failure, signals::Signals};
use hardloop_core::signal::StateVisitor;

pub(crate) struct ThreadGroup {
    pub(crate) name: String,
    pub(super) every: u64,
    /// Where the loop books its waits for this group.
    pub(super) account: usize,
    /// The signals from outside, and their values at the start of the present period.
    pub(super) held: Vec<(usize, f64)>,
    /// `None` while the worker has it.
    pub(super) job: Option<Box<Job>>,
    pub(super) snapshot: WorkerSnapshot,
    /// Without one, the loop runs the job itself.
    pub(crate) worker: Option<Worker>,
}

impl ThreadGroup {
    pub(super) fn sample_held(&mut self, values: &[f64]) {
        for (slot, value) in &mut self.held {
            *value = values[*slot];
        }
    }

    /// The job, once the worker has finished with it.
    pub(super) fn wait_for_job(&mut self) -> Option<&mut Job> {
        if let (None, Some(worker)) = (&self.job, &mut self.worker) {
            self.job = worker.wait();
        }
        self.job.as_deref_mut()
    }

    pub(super) fn collect(
        &mut self,
        signals: &mut Signals,
        costs: &mut Costs,
    ) -> Result<(), Failure> {
        costs.switch_to(self.account);
        self.wait_for_job();
        let Some(job) = self.job.as_deref_mut() else {
            return Ok(());
        };
        self.snapshot.take(job);
        costs.attribute_to(&job.costs);
        std::mem::replace(&mut job.outcome, Ok(()))?;
        for task in &job.tasks {
            for slot in task.outputs.clone() {
                signals.values[slot] = job.signals.unforced(slot);
            }
            signals.written(&task.outputs);
        }
        Ok(())
    }

    /// Starts on the period that ends after `steps`.
    pub(super) fn dispatch(&mut self, signals: &Signals, steps: u64) {
        let Some(mut job) = self.job.take() else {
            return;
        };
        job.signals.copy_forces(signals);
        for ((slot, values), (_, held)) in job.imports.iter_mut().zip(&self.held) {
            *values = [*held, signals.values[*slot]];
        }
        job.period = steps - self.every..steps;
        match &mut self.worker {
            Some(worker) => self.job = worker.give(job),
            None => {
                job.run();
                self.job = Some(job);
            }
        }
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.held
            .iter_mut()
            .for_each(|(_, value)| state.number(value));
        if let Some(job) = self.wait_for_job() {
            for task in &mut job.tasks {
                job.signals.visit_unforced(task.outputs.clone(), state);
                task.visit_state(state);
            }
        }
    }
}
