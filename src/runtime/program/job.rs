//! The blocks of a worker thread, and one period of their work.

use std::ops::Range;

use super::task::{Task, is_boundary};
use crate::runtime::{costs::Costs, failure::Failure, signals::Signals};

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
