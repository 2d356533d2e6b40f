//! Wired blocks in the order that they run. A program has no clock and no bus.

mod build;
mod group;
mod job;
mod order;
mod snapshot;
mod stability;
mod task;
mod worker;

use std::sync::Arc;

pub(crate) use build::{PlannedBlock, ProgramPlan, Wire};
use group::ThreadGroup;
use task::{Task, is_boundary};
pub(crate) use worker::Worker;

use super::{
    catalogue::{Catalogue, Writer},
    costs::{CostAccount, Costs, RUNTIME},
    coverage::Coverage,
    failure::Failure,
    freshness_guard::{FreshnessGuard, ReadyCondition},
    scenario::ScenarioEvent,
    signals::{Signals, TIME_SLOT},
};
use crate::blocks::check::WAITING;
use hardloop_core::signal::{Block, Snapshot, Span, StateVisitor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Task(usize),
    Collect(usize),
    Dispatch(usize),
}

pub(crate) struct Program {
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) signals: Signals,
    pub(crate) costs: Costs,
    pub(crate) groups: Vec<ThreadGroup>,
    pub(crate) events: Vec<ScenarioEvent>,
    /// What must hold before the first step.
    pub(crate) ready: Option<ReadyCondition>,
    pub(super) guards: Vec<FreshnessGuard>,
    /// Only a rig that is loaded with its checks has this.
    pub(super) coverage: Option<Coverage>,
    /// The slots that are 1 while a check waits.
    pub(super) waits: Vec<usize>,
    /// The test's last planned step. Later ones only let the checks' open waits finish.
    pub(super) planned_end: u64,
    /// Steps since t = 0.
    pub(crate) steps: u64,
    pub(super) step: Span,
    /// Blocks that read only received signals. They run first, so a plant sees a frame in the same
    /// step.
    early: Vec<Task>,
    pub(super) tasks: Vec<Task>,
    /// The index there of each block that is among them.
    pub(super) task_of: Vec<Option<usize>>,
    stages: Vec<Stage>,
    /// The signals that nothing writes, and their values in the rig.
    constants: Vec<(usize, f64)>,
    initial: Snapshot,
    /// Room to carry the state from one program to another.
    transfer_buffer: Snapshot,
}

impl Program {
    #[inline]
    pub(crate) fn step(&mut self) -> Result<(), Failure> {
        for task in &mut self.early {
            self.costs.switch_to(task.account);
            task.step(&mut self.signals)?;
        }
        self.sample_held();
        self.steps += 1;
        self.signals.values[TIME_SLOT] = self.step.seconds_after(self.steps);
        // Nothing writes a constant, but a fault on one has its chance in every step too.
        let signals = &self.catalogue.signals;
        self.signals
            .renew(|slot| signals[slot].writer == Writer::Nothing);
        for &stage in &self.stages {
            match stage {
                Stage::Task(index) => {
                    let task = &mut self.tasks[index];
                    if is_boundary(self.steps, task.every) {
                        self.costs.switch_to(task.account);
                        task.step(&mut self.signals)?;
                    }
                }
                Stage::Collect(index) if is_boundary(self.steps, self.groups[index].every) => {
                    self.groups[index].collect(&mut self.signals, &mut self.costs)?;
                }
                Stage::Dispatch(index) if is_boundary(self.steps, self.groups[index].every) => {
                    self.costs.switch_to(self.groups[index].account);
                    self.groups[index].dispatch(&self.signals, self.steps);
                }
                Stage::Collect(_) | Stage::Dispatch(_) => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn sample_held(&mut self) {
        for task in &mut self.tasks {
            if is_boundary(self.steps, task.every) {
                task.sample_held(&self.signals.values);
            }
        }
        for group in &mut self.groups {
            if is_boundary(self.steps, group.every) {
                group.sample_held(&self.signals.values);
            }
        }
    }

    /// Waits for the workers, and returns a failure that one of them has not handed over yet.
    pub(crate) fn wait_for_workers(&mut self) -> Result<(), Failure> {
        let jobs = self.groups.iter_mut().filter_map(ThreadGroup::wait_for_job);
        jobs.map(|job| job.outcome).fold(Ok(()), Result::and)
    }

    /// Goes back to t = 0. Forces stay.
    pub(crate) fn reset(&mut self) {
        self.keep_failure();
        let initial = std::mem::take(&mut self.initial);
        initial.restore(|state| self.visit_state(state));
        self.initial = initial;
        for job in self.groups.iter_mut().filter_map(ThreadGroup::wait_for_job) {
            job.outcome = Ok(());
        }
    }

    /// Keeps a check's failure that a reset is about to erase, unless the check could still pass.
    fn keep_failure(&mut self) {
        let values = &self.signals.values;
        let mut checks = self.waits.iter().map(|slot| slot - WAITING);
        let failed =
            checks.find(|&slot| values[slot] < 0.0 && values[slot + 1] < values[TIME_SLOT]);
        if let (Some(coverage), Some(slot)) = (&mut self.coverage, failed) {
            (coverage.failed_before_reset).get_or_insert((slot, values[slot + 1]));
        }
    }

    pub(crate) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.steps);
        self.signals
            .visit_unforced(0..self.signals.values.len(), state);
        for event in &mut self.events {
            state.flag(&mut event.is_active);
            if self.coverage.is_some() || event.frames().is_some() {
                state.word(&mut event.affected_frames);
            }
        }
        for item in self.coverage.iter_mut().flat_map(|it| &mut it.items) {
            item.visit_state(state);
        }
        (self.guards.iter_mut()).for_each(|guard| guard.visit_state(state));
        for task in self.early.iter_mut().chain(&mut self.tasks) {
            task.visit_state(state);
        }
        for group in &mut self.groups {
            group.visit_state(state);
        }
    }

    /// Makes [`visit_state`](Self::visit_state) pass over these slots, to take a state that was
    /// saved without them.
    pub(crate) fn leave_out_of_state(&mut self, slots: &[usize]) {
        let jobs = self.groups.iter_mut().filter_map(ThreadGroup::wait_for_job);
        for signals in jobs.map(|job| &mut job.signals).chain([&mut self.signals]) {
            signals.omitted_slots = slots.to_vec();
        }
    }

    /// What two programs must have in common for one to go on from the state of the other.
    pub(crate) fn state_layout(&mut self) -> Vec<u64> {
        let mut state_layout = vec![self.initial.words().len() as u64];
        for task in self.all_tasks() {
            let words = Snapshot::of(|state| task.visit_state(state)).words().len();
            state_layout.extend([task.id as u64, task.every, words as u64]);
        }
        state_layout
    }

    /// Copies the state and the forces of `old`, which has the same state layout.
    pub(crate) fn copy_state_from(&mut self, old: &mut Self, is_trial: bool) {
        let mut transfer_buffer = std::mem::take(&mut self.transfer_buffer);
        transfer_buffer.save(|state| old.visit_state(state));
        transfer_buffer.restore(|state| self.visit_state(state));
        self.transfer_buffer = transfer_buffer;
        for (new, old) in self.all_tasks().zip(old.all_tasks()) {
            let resources = old.block.as_mut().and_then(|block| block.resources());
            if let (Some(successor), Some(resources)) = (&mut new.block, resources) {
                successor.take_resources(resources, is_trial);
            }
        }
        // What the operator has set stays, unless the rig itself now gives another value.
        for (&(slot, value), &(_, before)) in self.constants.iter().zip(&old.constants) {
            if value != before {
                self.signals.set(slot, value);
            }
        }
        self.signals.copy_forces(&old.signals);
    }

    /// Takes the place of `old`: its state, its workers and its accounts.
    pub(crate) fn take_over_from(&mut self, old: &mut Self) {
        self.copy_state_from(old, false);
        self.planned_end = old.planned_end;
        if let (Some(new), Some(old)) = (&mut self.coverage, &old.coverage) {
            new.failed_before_reset = old.failed_before_reset;
        }
        std::mem::swap(&mut self.costs, &mut old.costs);
        for (new, old) in self.groups.iter_mut().zip(&mut old.groups) {
            new.worker = old.worker.take();
            if let (Some(new), Some(old)) = (new.wait_for_job(), old.wait_for_job()) {
                std::mem::swap(&mut new.costs, &mut old.costs);
                new.outcome = old.outcome;
            }
        }
    }

    /// The time booked to each account, on every thread.
    pub(crate) fn accounts(&mut self) -> Vec<CostAccount> {
        let mut accounts = self.costs.accounts.clone();
        for job in self.groups.iter_mut().filter_map(ThreadGroup::wait_for_job) {
            for (sum, part) in accounts
                .iter_mut()
                .zip(&job.costs.accounts)
                .skip(RUNTIME + 1)
            {
                sum.merge(*part);
            }
        }
        accounts
    }

    /// Shows each block, with its index and its account.
    pub(crate) fn for_each_block(&mut self, mut visit: impl FnMut(usize, usize, &dyn Block)) {
        for task in self.all_tasks() {
            if let Some(block) = &task.block {
                visit(task.id, task.account, &**block);
            }
        }
    }

    fn all_tasks(&mut self) -> impl Iterator<Item = &mut Task> {
        let jobs = self.groups.iter_mut().filter_map(ThreadGroup::wait_for_job);
        let own = self.early.iter_mut().chain(&mut self.tasks);
        own.chain(jobs.flat_map(|job| &mut job.tasks))
    }
}
