//! Checks of what this process is allowed to do.

use nix::unistd::{AccessFlags, access};

use super::system_files::SystemFiles;
use super::{Check, Finding};

/// The loop's `SCHED_FIFO` priority, unless its rig says otherwise. It is above the 50 of the
/// kernel's interrupt threads, with room for those of a CAN controller.
pub const LOOP_PRIORITY: u8 = 80;

/// Mapped memory counts, stacks included, whether it is used or not.
const MIN_LOCKED_BYTES: u64 = 256 << 20;

const CAP_IPC_LOCK: u32 = 14;
const CAP_SYS_NICE: u32 = 23;

const JOIN_GROUP_REMEDY: &str = "install the Debian package or run systemd/install, then sudo usermod -aG hardloop $USER and log in again";

pub(super) fn priority(files: &SystemFiles) -> Finding {
    let check = Check("rtprio");
    if let Some(file) = zero_rt_budget_file(files) {
        return check.fault(
            "this control group has no real-time budget, so every priority is refused",
            format!("write 950000 to /{file}; for Docker, add --cpu-rt-runtime=950000"),
        );
    }
    if has_capability(files, CAP_SYS_NICE) {
        return check.ok("any real-time priority is allowed");
    }
    match soft_limit(files, "Max realtime priority") {
        None => check.unknown("/proc/self/limits cannot be read"),
        Some(limit) if limit >= LOOP_PRIORITY.into() => {
            check.ok(format!("priorities up to {} are allowed", limit.min(99)))
        }
        Some(limit) => check.fault(
            format!("this user's priority limit is {limit}, and the loop asks for {LOOP_PRIORITY}"),
            JOIN_GROUP_REMEDY,
        ),
    }
}

/// Under `CONFIG_RT_GROUP_SCHED` a new control group has no time for real-time threads, and no
/// capability makes up for that. Gives the file that says so.
fn zero_rt_budget_file(files: &SystemFiles) -> Option<String> {
    let groups = files.text("proc/self/cgroup")?;
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let has_cpu = controllers.split(',').any(|name| name == "cpu");
        has_cpu.then(|| group.trim_end_matches('/'))
    })?;
    // A container sees its own group as the root.
    let candidates = [group, ""].map(|group| format!("sys/fs/cgroup/cpu{group}/cpu.rt_runtime_us"));
    let file = candidates
        .into_iter()
        .find(|file| files.path(file).exists())?;
    (files.text(&file)? == "0").then_some(file)
}

pub(super) fn locked_memory(files: &SystemFiles) -> Finding {
    let check = Check("memlock");
    if has_capability(files, CAP_IPC_LOCK) {
        return check.ok("unlimited");
    }
    let Some(bytes) = soft_limit(files, "Max locked memory") else {
        return check.unknown("/proc/self/limits cannot be read");
    };
    let found = format!("this user may lock {} MiB", bytes >> 20);
    match bytes {
        u64::MAX => check.ok("unlimited"),
        MIN_LOCKED_BYTES.. => check.ok(found),
        _ => check.fault(found, JOIN_GROUP_REMEDY),
    }
}

pub(super) fn idle_states(files: &SystemFiles) -> Finding {
    let check = Check("cpu-dma-latency");
    match access(&files.path("dev/cpu_dma_latency"), AccessFlags::W_OK) {
        Ok(()) => check.ok("a rig can keep the cores out of deep idle states"),
        Err(error) => check.fault(
            format!("/dev/cpu_dma_latency cannot be written: {}", error.desc()),
            JOIN_GROUP_REMEDY,
        ),
    }
}

fn has_capability(files: &SystemFiles, capability: u32) -> bool {
    // In a user namespace, as in a rootless container, these capabilities have no effect.
    let contained = files
        .text("proc/self/uid_map")
        .is_some_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]));
    let mask = files.field("proc/self/status", "CapEff");
    let mask = mask.and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    !contained && mask.is_some_and(|mask| mask & (1 << capability) != 0)
}

fn soft_limit(files: &SystemFiles, name: &str) -> Option<u64> {
    let limits = files.text("proc/self/limits")?;
    let row = limits.lines().find_map(|line| line.strip_prefix(name))?;
    match row.split_whitespace().next()? {
        "unlimited" => Some(u64::MAX),
        number => number.parse().ok(),
    }
}
