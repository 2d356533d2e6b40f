//! Checks of the kernel and the machine as a whole.

use std::fs::File;
use std::io::read_to_string;

use flate2::read::GzDecoder;

use super::system_files::SystemFiles;
use super::{Check, Finding, TUNE_REMEDY};

const WANTED_CONFIG: &str = include_str!("../../rt-config/kernel.config");

pub(super) fn release(files: &SystemFiles) -> Option<String> {
    files.text("proc/sys/kernel/osrelease")
}

pub(super) fn processor(files: &SystemFiles) -> Option<String> {
    // 64-bit ARM names no model, but its board has a name.
    files.field("proc/cpuinfo", "model name").or_else(|| {
        let board = files.text("sys/firmware/devicetree/base/model")?;
        Some(board.trim_end_matches('\0').to_owned())
    })
}

pub(super) fn preemption(files: &SystemFiles) -> Finding {
    let check = Check("preempt-rt");
    // The file comes with the patch set, and mainline kernels lack it.
    let patched = files.text("sys/kernel/realtime").as_deref() == Some("1");
    let version = files.text("proc/sys/kernel/version").unwrap_or_default();
    if patched || version.split(' ').any(|word| word == "PREEMPT_RT") {
        return check.ok("the kernel is fully preemptible");
    }
    check.fault(
        "the kernel is not PREEMPT_RT",
        "boot a real-time kernel (on Debian: sudo apt install linux-image-rt-amd64), \
         or build one with rt-config/kernel.config",
    )
}

pub(super) fn configuration(files: &SystemFiles) -> Finding {
    let check = Check("kernel-config");
    let built_in = || {
        let file = File::open(files.path("proc/config.gz")).ok()?;
        read_to_string(GzDecoder::new(file)).ok()
    };
    let installed = || files.text(format!("boot/config-{}", release(files)?));
    let Some(running) = built_in().or_else(installed) else {
        return check.unknown("neither /proc/config.gz nor /boot holds the configuration");
    };
    let enabled: Vec<_> = options(&running).filter(|&(_, on)| on).collect();
    let differences: Vec<_> = options(WANTED_CONFIG)
        .filter(|&(name, wanted)| enabled.contains(&(name, true)) != wanted)
        .map(|(name, wanted)| format!("{name} is {}", if wanted { "off" } else { "on" }))
        .collect();
    if differences.is_empty() {
        return check.ok("matches rt-config/kernel.config");
    }
    check.warning(
        differences.join(", "),
        "build the kernel with rt-config/kernel.config",
    )
}

/// Each option of a kernel configuration, and whether it is on.
fn options(configuration: &str) -> impl Iterator<Item = (&str, bool)> {
    configuration.lines().filter_map(|line| {
        if let Some(unset) = line.strip_prefix("# CONFIG_") {
            return Some((unset.strip_suffix(" is not set")?, false));
        }
        let (name, value) = line.strip_prefix("CONFIG_")?.split_once('=')?;
        Some((name, value != "n"))
    })
}

pub(super) fn clock_source(files: &SystemFiles) -> Finding {
    let check = Check("clock-source");
    match files.text("sys/devices/system/clocksource/clocksource0/current_clocksource") {
        None => check.unknown("the kernel names no clock source"),
        Some(name) if ["hpet", "acpi_pm", "pit"].contains(&&*name) || name.ends_with("jiffies") => {
            check.warning(
                format!("{name} is slow to read, or coarse"),
                "see why the kernel gave up its fast clock: sudo dmesg | grep -i clocksource",
            )
        }
        Some(name) => check.ok(name),
    }
}

pub(super) fn throttling(files: &SystemFiles) -> Finding {
    let check = Check("rt-throttling");
    let microseconds = |name| {
        let text = files.text(format!("proc/sys/kernel/sched_rt_{name}_us"))?;
        text.parse::<i64>().ok()
    };
    match (microseconds("runtime"), microseconds("period")) {
        (Some(runtime), Some(period)) if (0..period).contains(&runtime) => check.fault(
            format!(
                "a busy real-time thread is stopped for {} µs in every {period} µs",
                period - runtime
            ),
            TUNE_REMEDY,
        ),
        (Some(_), Some(_)) => check.ok("off"),
        _ => check.unknown("/proc/sys/kernel/sched_rt_runtime_us cannot be read"),
    }
}

pub(super) fn page_migration(files: &SystemFiles) -> Finding {
    let check = Check("page-migration");
    let features = [
        ("proc/sys/vm/compact_unevictable_allowed", "compaction"),
        ("proc/sys/kernel/numa_balancing", "NUMA balancing"),
    ];
    let active: Vec<_> = features
        .into_iter()
        .filter(|(switch, _)| files.text(switch).is_some_and(|value| value != "0"))
        .map(|(_, feature)| feature)
        .collect();
    if active.is_empty() {
        return check.ok("locked pages stay where they are");
    }
    let features = active.join(" and ");
    check.fault(
        format!("{features} can cause page faults in locked memory"),
        TUNE_REMEDY,
    )
}

pub(super) fn hypervisor(files: &SystemFiles) -> Finding {
    let check = Check("hypervisor");
    let flags = files.field("proc/cpuinfo", "flags").unwrap_or_default();
    let announced = files.text("sys/hypervisor/type").is_some();
    if announced || flags.split(' ').any(|flag| flag == "hypervisor") {
        return check.warning(
            "this is a virtual machine, whose cores can be stopped at any time",
            "use bare metal for a bench whose timing matters",
        );
    }
    check.ok("none announces itself")
}
