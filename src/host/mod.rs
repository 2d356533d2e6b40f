//! Judges how well a Linux host is set up for real time, against the files in `rt-config/`.
//!
//! ```
//! let host = hardloop::host::Condition::of_this_host(None);
//! println!("{}", host.summary());
//! for finding in host.faults() {
//!     println!("{}: {}", finding.check, finding.found);
//! }
//! ```

mod interrupts;
mod isolation;
mod kernel;
mod latency;
mod permissions;
mod spi;
mod tree;

use std::path::Path;

use serde::Serialize;

pub use latency::{Latency, StepFit};
use tree::Tree;

/// The loop's `SCHED_FIFO` priority, unless its rig says otherwise. It is above the 50 of the
/// kernel's interrupt threads, with room for those of a CAN controller.
pub const LOOP_PRIORITY: u8 = 80;

/// The remedy for everything that can be changed without a reboot.
const TUNE: &str = "sudo hardloop-tune apply (hardloop-tune.service does so at every boot)";

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// As it should be.
    Ok,
    /// The host does not say.
    Unknown,
    /// Can add latency, but may be beyond remedy on this machine.
    Warning,
    /// The host is not tuned until this is mended.
    Fault,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The check's permanent name.
    pub check: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found.
    pub found: String,
    /// What to do about a warning or a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// A host's real-time set-up, as it bears on a loop on one core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Condition {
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

impl Condition {
    /// Judges this host, and this process's permissions. It only reads, and cannot fail.
    ///
    /// Without a `cpu` it judges the core that a rig would take: the first isolated one, or else the last.
    pub fn of_this_host(cpu: Option<usize>) -> Self {
        Self::read(Path::new("/"), cpu)
    }

    /// Judges the host whose `proc`, `sys`, `dev` and `boot` are under `root`.
    pub fn read(root: &Path, cpu: Option<usize>) -> Self {
        let tree = Tree::new(root);
        let cpu = cpu
            .or_else(|| {
                tree.cores("sys/devices/system/cpu/isolated")
                    .first()
                    .copied()
            })
            .or_else(|| tree.cores("sys/devices/system/cpu/online").pop())
            .unwrap_or(0);
        let hypervisor = kernel::hypervisor(&tree);
        let virtual_machine = hypervisor.verdict == Verdict::Warning;
        let findings = vec![
            kernel::preemption(&tree),
            kernel::configuration(&tree),
            kernel::clock_source(&tree),
            kernel::throttling(&tree),
            kernel::page_migration(&tree),
            hypervisor,
            isolation::scheduler(&tree, cpu),
            isolation::tick(&tree, cpu),
            isolation::rcu_callbacks(&tree, cpu),
            isolation::siblings(&tree, cpu),
            isolation::governor(&tree, cpu),
            interrupts::default_affinity(&tree, cpu),
            interrupts::on_core(&tree, cpu),
            interrupts::can_threads(&tree, cpu),
            spi::transmit_threads(&tree, cpu),
            permissions::priority(&tree),
            permissions::locked_memory(&tree),
            permissions::idle_states(&tree),
        ];
        let unknown = || "unknown".to_owned();
        Self {
            tuned: findings.iter().all(|it| it.verdict != Verdict::Fault),
            kernel: kernel::release(&tree).unwrap_or_else(unknown),
            processor: kernel::processor(&tree).unwrap_or_else(unknown),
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

/// A check's name, which makes its finding.
#[derive(Clone, Copy)]
struct Check(&'static str);

impl Check {
    fn ok(self, found: impl Into<String>) -> Finding {
        self.finding(Verdict::Ok, found.into(), None)
    }

    fn unknown(self, why: impl Into<String>) -> Finding {
        self.finding(Verdict::Unknown, why.into(), None)
    }

    fn warning(self, found: impl Into<String>, remedy: impl Into<String>) -> Finding {
        self.finding(Verdict::Warning, found.into(), Some(remedy.into()))
    }

    fn fault(self, found: impl Into<String>, remedy: impl Into<String>) -> Finding {
        self.finding(Verdict::Fault, found.into(), Some(remedy.into()))
    }

    fn finding(self, verdict: Verdict, found: String, remedy: Option<String>) -> Finding {
        Finding {
            check: self.0,
            verdict,
            found,
            remedy,
        }
    }
}
