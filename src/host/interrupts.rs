//! Checks of where interrupts land, and of the threads that serve CAN controllers.

use std::path::PathBuf;

use super::{Check, Finding, TUNE, isolation::boot_with, tree::Tree};
use hardloop_core::sys::cpu::parse_list;

/// What `hardloop-tune` gives them: more than any rig may have.
pub(super) const CAN_THREAD_PRIORITY: u32 = 90;

pub(super) fn default_affinity(tree: &Tree, cpu: usize) -> Finding {
    let check = Check("irqaffinity");
    let Some(mask) = tree.text("proc/irq/default_smp_affinity") else {
        return check.unknown("/proc/irq/default_smp_affinity cannot be read");
    };
    let mut digits = mask.chars().rev().filter_map(|digit| digit.to_digit(16));
    if digits.nth(cpu / 4).unwrap_or(0) & (1 << (cpu % 4)) == 0 {
        return check.ok(format!("new interrupts avoid core {cpu}"));
    }
    let isolated = tree.cores("sys/devices/system/cpu/isolated");
    let mut others = tree.cores("sys/devices/system/cpu/online");
    others.retain(|core| *core != cpu && !isolated.contains(core));
    let others: Vec<_> = others.iter().map(usize::to_string).collect();
    check.fault(
        format!("new interrupts may land on core {cpu}"),
        if others.is_empty() {
            "use a machine with at least two cores".to_owned()
        } else {
            boot_with(&format!("irqaffinity={}", others.join(",")))
        },
    )
}

pub(super) fn on_core(tree: &Tree, cpu: usize) -> Finding {
    let check = Check("interrupts");
    let interrupts = tree.numbers("proc/irq");
    if interrupts.is_empty() {
        return check.unknown("/proc/irq lists none");
    }
    let intruders: Vec<_> = interrupts
        .into_iter()
        .filter(|&interrupt| destinations(tree, interrupt).contains(&cpu))
        .flat_map(|interrupt| handlers(tree, interrupt))
        .collect();
    if intruders.is_empty() {
        return check.ok(format!("no device interrupts core {cpu}"));
    }
    // Only a warning, because the kernel refuses to move some, such as a disk's per-core queues.
    check.warning(
        format!("core {cpu} serves {}", intruders.join(", ")),
        format!("isolate the core, then {TUNE}"),
    )
}

pub(super) fn can_threads(tree: &Tree, cpu: usize) -> Finding {
    let check = Check("can-interrupts");
    let mut served = Vec::new();
    let mut wrong = Vec::new();
    let mut unserved = Vec::new();
    for (interface, interrupts) in can_controllers(tree) {
        let threads = threads_of(tree, &interrupts);
        if threads.is_empty() {
            unserved.push(interface);
            continue;
        }
        let whose = format!("{interface}'s thread");
        wrong.extend(threads.iter().flat_map(|thread| thread.flaws(&whose, cpu)));
        served.push(interface);
    }
    if !wrong.is_empty() {
        check.fault(wrong.join(", "), TUNE)
    } else if !served.is_empty() {
        let names = served.join(", ");
        check.ok(format!("{names}: above the loop, and off core {cpu}"))
    } else if !unserved.is_empty() {
        let names = unserved.join(", ");
        check.unknown(format!("{names}: down, or without an interrupt thread"))
    } else {
        check.ok("there is no CAN controller")
    }
}

fn destinations(tree: &Tree, interrupt: u32) -> Vec<usize> {
    let effective = tree.cores(format!("proc/irq/{interrupt}/effective_affinity_list"));
    if effective.is_empty() {
        return tree.cores(format!("proc/irq/{interrupt}/smp_affinity_list"));
    }
    effective
}

/// Each handler of an interrupt has a folder of its name.
fn handlers(tree: &Tree, interrupt: u32) -> Vec<String> {
    let folder = tree.path(format!("proc/irq/{interrupt}"));
    let mut names = tree.names(&folder);
    names.retain(|name| folder.join(name).is_dir());
    names
}

/// The CAN interfaces that have a device, each with its folder.
pub(super) fn can_devices(tree: &Tree) -> Vec<(String, PathBuf)> {
    let with_device = |interface: String| {
        let kind = tree.text(format!("sys/class/net/{interface}/type"))?;
        let device = tree.resolve(format!("sys/class/net/{interface}/device"))?;
        (kind.parse() == Ok(libc::ARPHRD_CAN)).then_some((interface, device))
    };
    let interfaces = tree.names("sys/class/net");
    interfaces.into_iter().filter_map(with_device).collect()
}

/// The same, each with its interrupts.
fn can_controllers(tree: &Tree) -> Vec<(String, Vec<u32>)> {
    let controller = |(interface, device): (String, PathBuf)| {
        // They bear its name or its device's, or belong to a parent such as a USB host.
        let ours = |handler: &String| *handler == interface || device.ends_with(handler);
        let mut named = tree.numbers("proc/irq");
        named.retain(|&interrupt| handlers(tree, interrupt).iter().any(ours));
        let inherited = device.ancestors().flat_map(|parent| {
            let line = tree.text(parent.join("irq")).and_then(|n| n.parse().ok());
            [tree.numbers(parent.join("msi_irqs")), Vec::from_iter(line)]
        });
        let interrupts = std::iter::once(named)
            .chain(inherited)
            .find(|found| !found.is_empty());
        (interface, interrupts.unwrap_or_default())
    };
    can_devices(tree).into_iter().map(controller).collect()
}

pub(super) struct Thread {
    priority: u32,
    cores: Vec<usize>,
}

impl Thread {
    /// How it can hold up a frame, or the loop on `cpu`.
    pub fn flaws(&self, name: &str, cpu: usize) -> impl Iterator<Item = String> + use<> {
        let priority = self.priority;
        let low = (priority < CAN_THREAD_PRIORITY)
            .then(|| format!("{name} has priority {priority}, not {CAN_THREAD_PRIORITY}"));
        let near = (self.cores.contains(&cpu)).then(|| format!("{name} may run on core {cpu}"));
        low.into_iter().chain(near)
    }
}

fn threads_of(tree: &Tree, interrupts: &[u32]) -> Vec<Thread> {
    let number = |name: &str| name.strip_prefix("irq/")?.split_once('-')?.0.parse().ok();
    threads_named(tree, |name| {
        number(name).is_some_and(|it| interrupts.contains(&it))
    })
}

pub(super) fn threads_named(tree: &Tree, is_wanted: impl Fn(&str) -> bool) -> Vec<Thread> {
    let thread = |id: u32| {
        tree.text(format!("proc/{id}/comm"))
            .filter(|name| is_wanted(name))?;
        // The real-time priority is the 40th field, and the name, which may hold spaces, the 2nd.
        let stat = tree.text(format!("proc/{id}/stat"))?;
        let priority = stat.rsplit_once(") ")?.1.split(' ').nth(37)?.parse().ok()?;
        let cores = parse_list(&tree.field(&format!("proc/{id}/status"), "Cpus_allowed_list")?);
        Some(Thread { priority, cores })
    };
    tree.numbers("proc")
        .into_iter()
        .filter_map(thread)
        .collect()
}
