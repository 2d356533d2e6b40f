//! A tuned four-core host with a PCI CAN controller, as files in a temporary folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::host::{HostReport, Verdict};
use tempfile::TempDir;

pub const CONFIG: &str = include_str!("../../../rt-config/kernel.config");
pub const PCI_DEVICE: &str = "sys/devices/pci0000:00/0000:00:14.0";

pub const FILES: &[(&str, &str)] = &[
    ("boot/config-6.12.9-rt", CONFIG),
    ("dev/cpu_dma_latency", ""),
    ("proc/cmdline", "ro isolcpus=2-3 nohz_full=2-3"),
    (
        "proc/cpuinfo",
        "model\t\t: 7\nmodel name\t: A Processor\nflags\t\t: fpu tsc",
    ),
    ("proc/irq/default_smp_affinity", "00000000,00000003"),
    ("proc/irq/16/smp_affinity_list", "0-3"),
    ("proc/irq/16/effective_affinity_list", "1"),
    (
        "proc/self/status",
        "Name:\thardloop\nCapEff:\t0000000000000000",
    ),
    ("proc/self/uid_map", "         0          0 4294967295"),
    ("proc/sys/kernel/osrelease", "6.12.9-rt"),
    ("proc/sys/kernel/sched_rt_period_us", "1000000"),
    ("proc/sys/kernel/sched_rt_runtime_us", "-1"),
    ("proc/sys/kernel/version", "#1 SMP PREEMPT_RT Fri Jan 10"),
    ("sys/class/net/can0/type", "280"),
    ("sys/class/net/vcan0/type", "280"),
    (
        "sys/devices/system/clocksource/clocksource0/current_clocksource",
        "tsc",
    ),
    (
        "sys/devices/system/cpu/cpu2/cpufreq/scaling_governor",
        "performance",
    ),
    (
        "sys/devices/system/cpu/cpu2/topology/thread_siblings_list",
        "2-3",
    ),
    ("sys/devices/system/cpu/isolated", "2-3"),
    ("sys/devices/system/cpu/nohz_full", "2-3"),
    ("sys/devices/system/cpu/online", "0-3"),
];

pub struct FakeHost(TempDir);

impl FakeHost {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn tuned() -> Self {
        let host = Self::empty();
        for (path, text) in FILES {
            host.write(path, format!("{text}\n"));
        }
        host.limits("89", "unlimited")
            .attach_can0(PCI_DEVICE)
            .folder("proc/irq/16/can0")
            .interrupt_thread("irq/16-can0", 90, "1");
        host
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
        self
    }

    pub fn folder(&self, path: &str) -> &Self {
        fs::create_dir_all(self.path(path)).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        let path = self.path(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
        self
    }

    pub fn limits(&self, priority: &str, locked: &str) -> &Self {
        let table = format!(
            "Limit                     Soft Limit           Hard Limit           Units\n\
             Max locked memory         {locked:20} unlimited            bytes\n\
             Max realtime priority     {priority:20} 99\n"
        );
        self.write("proc/self/limits", table)
    }

    fn link(&self, link: &str, folder: &str) -> &Self {
        let link = self.folder(folder).path(link);
        fs::remove_file(&link).ok();
        symlink(self.path(folder), link).unwrap();
        self
    }

    pub fn attach_can0(&self, device: &str) -> &Self {
        self.link("sys/class/net/can0/device", device)
    }

    pub fn bind_driver(&self, device: &str, driver: &str) -> &Self {
        self.link(
            &format!("{device}/driver"),
            &format!("sys/bus/spi/drivers/{driver}"),
        )
    }

    pub fn interrupt_thread(&self, name: &str, priority: u32, cores: &str) -> &Self {
        self.thread(77, name, priority, cores)
    }

    pub fn thread(&self, id: u32, name: &str, priority: u32, cores: &str) -> &Self {
        let stat = format!("{id} ({name}) S{} {priority} 1 0 0", " 0".repeat(36));
        self.write(&format!("proc/{id}/comm"), name)
            .write(&format!("proc/{id}/stat"), stat)
            .write(
                &format!("proc/{id}/status"),
                format!("Cpus_allowed_list:\t{cores}"),
            )
    }

    pub fn report_for(&self, cpu: Option<usize>) -> HostReport {
        HostReport::read(self.0.path(), cpu)
    }

    /// Asserts that exactly these checks are not `Ok`, each with these words in what it says.
    #[track_caller]
    pub fn assert_findings(&self, expected: &[(&str, Verdict, &str)]) {
        let HostReport {
            tuned,
            mut findings,
            ..
        } = self.report_for(None);
        findings.retain(|finding| finding.verdict != Verdict::Ok);
        assert_eq!(findings.len(), expected.len(), "{findings:#?}");
        for (finding, &(check, verdict, words)) in findings.iter().zip(expected) {
            assert_eq!((finding.check, finding.verdict), (check, verdict));
            assert!(format!("{finding:?}").contains(words), "{finding:?}");
        }
        assert_eq!(tuned, expected.iter().all(|it| it.1 != Verdict::Fault));
    }
}
