//! Checks a Linux host's real-time set-up against the files in `rt-config/`.

mod finding;
mod interrupts;
mod isolation;
mod kernel;
mod latency;
mod permissions;
mod spi;
mod system_files;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::Serialize;

use finding::{Check, TUNE_REMEDY};
pub use finding::{Finding, Verdict};
pub use latency::{Latency, StepFit};
pub use permissions::LOOP_PRIORITY;
use system_files::SystemFiles;

/// A host's real-time set-up, as it bears on a loop on one core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HostReport {
    /// No check found a fault.
    pub tuned: bool,
    /// The kernel's release.
    pub kernel: String,
    /// The processor's model.
    pub processor: String,
    /// A hypervisor can stop a core at any time, however well the kernel is tuned.
    pub virtual_machine: bool,
    /// The core that was judged.
    pub cpu: usize,
    /// One for each check.
    pub findings: Vec<Finding>,
}

impl HostReport {
    /// Judges this host, and this process's permissions. It only reads, and cannot fail.
    ///
    /// Without a `cpu` it judges the core that a rig would take: the first isolated one, or else
    /// the last.
    pub fn of_this_host(cpu: Option<usize>) -> Self {
        Self::read(Path::new("/"), cpu)
    }

    /// Judges the host whose `proc`, `sys`, `dev` and `boot` are under `root`.
    pub fn read(root: &Path, cpu: Option<usize>) -> Self {
        let files = SystemFiles::new(root);
        let cpu = cpu
            .or_else(|| {
                files
                    .cores("sys/devices/system/cpu/isolated")
                    .first()
                    .copied()
            })
            .or_else(|| files.cores("sys/devices/system/cpu/online").pop())
            .unwrap_or(0);
        let hypervisor = kernel::hypervisor(&files);
        let virtual_machine = hypervisor.verdict == Verdict::Warning;
        let findings = vec![
            kernel::preemption(&files),
            kernel::configuration(&files),
            kernel::clock_source(&files),
            kernel::throttling(&files),
            kernel::page_migration(&files),
            hypervisor,
            isolation::scheduler(&files, cpu),
            isolation::tick(&files, cpu),
            isolation::rcu_callbacks(&files, cpu),
            isolation::siblings(&files, cpu),
            isolation::governor(&files, cpu),
            interrupts::default_affinity(&files, cpu),
            interrupts::on_core(&files, cpu),
            interrupts::can_threads(&files, cpu),
            spi::transmit_threads(&files, cpu),
            permissions::priority(&files),
            permissions::locked_memory(&files),
            permissions::idle_states(&files),
        ];
        let unknown = || "unknown".to_owned();
        Self {
            tuned: findings.iter().all(|it| it.verdict != Verdict::Fault),
            kernel: kernel::release(&files).unwrap_or_else(unknown),
            processor: kernel::processor(&files).unwrap_or_else(unknown),
            virtual_machine,
            cpu,
            findings,
        }
    }

    /// The findings that keep the host from being tuned.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.verdict == Verdict::Fault)
    }

    /// One line to print beside a measured figure.
    pub fn summary(&self) -> String {
        let machine = if self.virtual_machine {
            "virtual machine"
        } else {
            "host"
        };
        if self.tuned {
            return format!("tuned {machine}");
        }
        let checks: Vec<_> = self.faults().map(|finding| finding.check).collect();
        format!("untuned {machine} ({})", checks.join(", "))
    }
}
