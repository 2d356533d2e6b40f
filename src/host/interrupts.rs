//! Checks of where interrupts land, and of the threads that serve CAN controllers.

use std::path::PathBuf;

use super::{
    Check, Finding, TUNE_REMEDY, isolation::boot_parameter_remedy, system_files::SystemFiles,
};
use hardloop_core::sys::cpu::parse_list;

/// What `hardloop-tune` gives them: more than any rig may have.
pub(super) const CAN_THREAD_PRIORITY: u32 = 90;

pub(super) fn default_affinity(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("irqaffinity");
    let Some(mask) = files.text("proc/irq/default_smp_affinity") else {
        return check.unknown("/proc/irq/default_smp_affinity cannot be read");
    };
    let mut digits = mask.chars().rev().filter_map(|digit| digit.to_digit(16));
    if digits.nth(cpu / 4).unwrap_or(0) & (1 << (cpu % 4)) == 0 {
        return check.ok(format!("new interrupts avoid core {cpu}"));
    }
    let isolated = files.cores("sys/devices/system/cpu/isolated");
    let mut others = files.cores("sys/devices/system/cpu/online");
    others.retain(|core| *core != cpu && !isolated.contains(core));
    let others: Vec<_> = others.iter().map(usize::to_string).collect();
    check.fault(
        format!("new interrupts may land on core {cpu}"),
        if others.is_empty() {
            "use a machine with at least two cores".to_owned()
        } else {
            boot_parameter_remedy(&format!("irqaffinity={}", others.join(",")))
        },
    )
}

pub(super) fn on_core(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("interrupts");
    let interrupts = files.numbers("proc/irq");
    if interrupts.is_empty() {
        return check.unknown("/proc/irq lists none");
    }
    let devices: Vec<_> = interrupts
        .into_iter()
        .filter(|&interrupt| destinations(files, interrupt).contains(&cpu))
        .flat_map(|interrupt| handlers(files, interrupt))
        .collect();
    if devices.is_empty() {
        return check.ok(format!("no device interrupts core {cpu}"));
    }
    // Only a warning, because the kernel refuses to move some, such as a disk's per-core queues.
    check.warning(
        format!("core {cpu} serves {}", devices.join(", ")),
        format!("isolate the core, then {TUNE_REMEDY}"),
    )
}

pub(super) fn can_threads(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("can-interrupts");
    let mut checked = Vec::new();
    let mut wrong = Vec::new();
    let mut without_thread = Vec::new();
    for (interface, interrupts) in can_controllers(files) {
        let threads = threads_of(files, &interrupts);
        if threads.is_empty() {
            without_thread.push(interface);
            continue;
        }
        let description = format!("{interface}'s thread");
        wrong.extend(
            threads
                .iter()
                .flat_map(|thread| thread.problems(&description, cpu)),
        );
        checked.push(interface);
    }
    if !wrong.is_empty() {
        check.fault(wrong.join(", "), TUNE_REMEDY)
    } else if !checked.is_empty() {
        let names = checked.join(", ");
        check.ok(format!("{names}: above the loop, and off core {cpu}"))
    } else if !without_thread.is_empty() {
        let names = without_thread.join(", ");
        check.unknown(format!("{names}: down, or without an interrupt thread"))
    } else {
        check.ok("there is no CAN controller")
    }
}

fn destinations(files: &SystemFiles, interrupt: u32) -> Vec<usize> {
    let effective = files.cores(format!("proc/irq/{interrupt}/effective_affinity_list"));
    if effective.is_empty() {
        return files.cores(format!("proc/irq/{interrupt}/smp_affinity_list"));
    }
    effective
}

/// Each handler of an interrupt has a folder of its name.
fn handlers(files: &SystemFiles, interrupt: u32) -> Vec<String> {
    let folder = files.path(format!("proc/irq/{interrupt}"));
    let mut names = files.names(&folder);
    names.retain(|name| folder.join(name).is_dir());
    names
}

/// The CAN interfaces that have a device, each with its folder.
pub(super) fn can_devices(files: &SystemFiles) -> Vec<(String, PathBuf)> {
    let with_device = |interface: String| {
        let kind = files.text(format!("sys/class/net/{interface}/type"))?;
        let device = files.resolve(format!("sys/class/net/{interface}/device"))?;
        (kind.parse() == Ok(libc::ARPHRD_CAN)).then_some((interface, device))
    };
    let interfaces = files.names("sys/class/net");
    interfaces.into_iter().filter_map(with_device).collect()
}

/// The same, each with its interrupts.
fn can_controllers(files: &SystemFiles) -> Vec<(String, Vec<u32>)> {
    let controller = |(interface, device): (String, PathBuf)| {
        // The interrupts have the interface's name or its device's, or belong to a parent such as a
        // USB host.
        let ours = |handler: &String| *handler == interface || device.ends_with(handler);
        let mut named = files.numbers("proc/irq");
        named.retain(|&interrupt| handlers(files, interrupt).iter().any(ours));
        let inherited = device.ancestors().flat_map(|parent| {
            let line = files.text(parent.join("irq")).and_then(|n| n.parse().ok());
            [files.numbers(parent.join("msi_irqs")), Vec::from_iter(line)]
        });
        let interrupts = std::iter::once(named)
            .chain(inherited)
            .find(|found| !found.is_empty());
        (interface, interrupts.unwrap_or_default())
    };
    can_devices(files).into_iter().map(controller).collect()
}

pub(super) struct KernelThread {
    priority: u32,
    cores: Vec<usize>,
}

impl KernelThread {
    /// The ways in which it can delay a frame, or the loop on `cpu`.
    pub fn problems(&self, name: &str, cpu: usize) -> impl Iterator<Item = String> + use<> {
        let priority = self.priority;
        let low = (priority < CAN_THREAD_PRIORITY)
            .then(|| format!("{name} has priority {priority}, not {CAN_THREAD_PRIORITY}"));
        let near = (self.cores.contains(&cpu)).then(|| format!("{name} may run on core {cpu}"));
        low.into_iter().chain(near)
    }
}

fn threads_of(files: &SystemFiles, interrupts: &[u32]) -> Vec<KernelThread> {
    let number = |name: &str| name.strip_prefix("irq/")?.split_once('-')?.0.parse().ok();
    threads_named(files, |name| {
        number(name).is_some_and(|it| interrupts.contains(&it))
    })
}

pub(super) fn threads_named(
    files: &SystemFiles,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<KernelThread> {
    let thread = |id: u32| {
        files
            .text(format!("proc/{id}/comm"))
            .filter(|name| is_wanted(name))?;
        // The real-time priority is the 40th field, and the name, which may hold spaces, the 2nd.
        let stat = files.text(format!("proc/{id}/stat"))?;
        let priority = stat.rsplit_once(") ")?.1.split(' ').nth(37)?.parse().ok()?;
        let cores = parse_list(&files.field(&format!("proc/{id}/status"), "Cpus_allowed_list")?);
        Some(KernelThread { priority, cores })
    };
    files
        .numbers("proc")
        .into_iter()
        .filter_map(thread)
        .collect()
}
