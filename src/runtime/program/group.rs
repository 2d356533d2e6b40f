//! Blocks that share a thread of their own.
//!
//! At the end of each of its periods a group hands over the results of the period before, and
//! starts on the one that has just ended. That fixed delay is why the results are the same on
//! any number of cores.

use std::ops::Range;

use super::{Failure, Signals, Task, snapshot::WorkerSnapshot, task::is_boundary, worker::Worker};
use crate::runtime::costs::Costs;
use hardloop_core::signal::StateVisitor;

/// All that a group computes with. It moves between the loop and the worker, so they share nothing.
pub(crate) struct Job {
    pub(super) tasks: Vec<Task>,
    pub(super) signals: Signals,
    /// The signals from outside, and their values at the start and the end of the period.
    pub(super) imports: Vec<(usize, [f64; 2])>,
    pub(super) period: Range<u64>,
    pub(super) outcome: Result<(), Failure>,
    pub(super) costs: Costs,
}

impl Job {
    pub(super) fn run(&mut self) {
        self.costs.begin(hardloop_core::sys::clock::now());
        self.outcome = self.advance();
    }

    fn advance(&mut self) -> Result<(), Failure> {
        self.import(0);
        for task in &mut self.tasks {
            if is_boundary(self.period.start, task.every) {
                task.sample_held(&self.signals.values);
            }
        }
        self.import(1);
        for task in &mut self.tasks {
            if is_boundary(self.period.end, task.every) {
                self.costs.switch_to(task.account);
                task.step(&mut self.signals)?;
            }
        }
        self.costs.end();
        Ok(())
    }

    fn import(&mut self, instant: usize) {
        for (slot, values) in &self.imports {
            self.signals.values[*slot] = values[instant];
        }
    }
}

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
