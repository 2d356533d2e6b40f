//! Reading costs and poses between two steps, without waiting for a worker.

use super::{Program, job::Job, task::Task};
use crate::runtime::{
    catalogue::{Catalogue, Poses},
    costs::CostAccount,
};

/// What the loop has kept of a group's job, from the last time that it had it.
#[derive(Default)]
pub(super) struct WorkerSnapshot {
    accounts: Vec<(usize, CostAccount)>,
    poses: Poses,
    /// Poses cost time, so they are read only once after each request.
    wants_poses: bool,
}

impl WorkerSnapshot {
    pub(super) fn of(tasks: &[Task], catalogue: &Catalogue) -> Self {
        let mut poses = catalogue.empty_poses();
        poses.retain(|(id, _)| tasks.iter().any(|task| task.id == *id));
        let mut accounts: Vec<usize> = tasks.iter().map(|task| task.account).collect();
        accounts.sort_unstable();
        accounts.dedup();
        Self {
            accounts: Vec::from_iter(accounts.into_iter().map(|it| (it, CostAccount::default()))),
            poses,
            wants_poses: false,
        }
    }

    #[inline]
    pub(super) fn take(&mut self, job: &mut Job) {
        for (index, account) in &mut self.accounts {
            *account = job.costs.accounts[*index];
        }
        if std::mem::take(&mut self.wants_poses) && job.outcome.is_ok() {
            read_poses(&mut job.tasks, &mut self.poses);
        }
    }
}

fn read_poses(tasks: &mut [Task], poses: &mut Poses) {
    for (id, pose) in poses {
        let task = tasks.iter_mut().find(|task| task.id == *id);
        if let Some(block) = task.and_then(|task| task.block.as_mut()) {
            block.pose(pose);
        }
    }
}

impl Program {
    /// Writes the time booked to each account, on every thread.
    pub(crate) fn read_accounts(&self, accounts: &mut [CostAccount]) {
        for (copy, account) in accounts.iter_mut().zip(&self.costs.accounts) {
            *copy = *account;
        }
        for (index, part) in self.groups.iter().flat_map(|it| &it.snapshot.accounts) {
            if let Some(sum) = accounts.get_mut(*index) {
                sum.merge(*part);
            }
        }
    }

    /// A worker's poses are those of the request before, unless the rig `is_paused`.
    pub(crate) fn read_poses(&mut self, poses: &mut Poses, is_paused: bool) {
        read_poses(&mut self.early, poses);
        read_poses(&mut self.tasks, poses);
        for group in &mut self.groups {
            group.snapshot.wants_poses = true;
            if is_paused {
                group.wait_for_job();
            }
            if let Some(job) = &mut group.job {
                group.snapshot.take(job);
            }
            for (id, kept) in &group.snapshot.poses {
                let copies = poses.iter_mut().filter(|(wanted, _)| wanted == id);
                for (number, value) in copies.flat_map(|(_, pose)| pose).zip(kept) {
                    *number = *value;
                }
            }
        }
    }
}
