//! Checks that the loop's core is left alone, and runs at full speed.

use super::system_files::SystemFiles;
use super::{Check, Finding, TUNE_REMEDY};

const CPUS: &str = "sys/devices/system/cpu";

pub(super) fn boot_parameter_remedy(parameter: &str) -> String {
    format!("add {parameter} to the kernel command line and reboot (see rt-config/cmdline)")
}

pub(super) fn scheduler(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("isolcpus");
    let isolated = files.cores(format!("{CPUS}/isolated"));
    if isolated.contains(&cpu) {
        return check.ok(format!("core {cpu} is isolated"));
    }
    let remedy = match isolated.first() {
        Some(other) => format!("use the isolated core: --set realtime.cpu={other}"),
        None if files.cores(format!("{CPUS}/online")).len() == 1 => {
            "use a machine with at least two cores".to_owned()
        }
        None => boot_parameter_remedy(&format!("isolcpus=managed_irq,domain,{cpu}")),
    };
    check.fault(format!("other tasks are scheduled on core {cpu}"), remedy)
}

fn tickless(files: &SystemFiles, cpu: usize) -> bool {
    files.cores(format!("{CPUS}/nohz_full")).contains(&cpu)
}

pub(super) fn tick(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("nohz-full");
    if tickless(files, cpu) {
        return check.ok(format!("the scheduler's tick stops on core {cpu}"));
    }
    let mut remedy = boot_parameter_remedy(&format!("nohz_full={cpu}"));
    if !files.path(format!("{CPUS}/nohz_full")).exists() {
        remedy = format!("use a kernel with CONFIG_NO_HZ_FULL, then {remedy}");
    }
    check.fault(
        format!("the scheduler's tick interrupts core {cpu}"),
        remedy,
    )
}

/// On the command line, an item of a list can also be `all`, have `N` for the `last` core, and
/// end in `:USED/GROUP`, which takes the first cores of each group.
fn boot_item_has(item: &str, cpu: usize, last: usize) -> Option<bool> {
    let number = |text: &str| text.parse().ok().or((text == "N").then_some(last));
    let (range, share) = item.split_once(':').unwrap_or((item, "1/1"));
    let (from, to) = match range {
        _ if range.eq_ignore_ascii_case("all") => ("0", "N"),
        _ => range.split_once('-').unwrap_or((range, range)),
    };
    let (used, group) = share.split_once('/')?;
    let place = cpu
        .checked_sub(number(from)?)?
        .checked_rem(number(group)?)?;
    Some(cpu <= number(to)? && place < number(used)?)
}

pub(super) fn rcu_callbacks(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("rcu-nocbs");
    let command_line = files.text("proc/cmdline").unwrap_or_default();
    let listed = command_line
        .split_whitespace()
        .take_while(|&word| word != "--")
        .filter_map(|word| word.split_once('='))
        .filter(|(name, _)| name.replace('-', "_") == "rcu_nocbs")
        .last()
        .is_some_and(|(_, list)| {
            let last = files.cores(format!("{CPUS}/possible")).pop().unwrap_or(cpu);
            let mut items = list.trim_matches('"').split(',');
            items.any(|item| boot_item_has(item, cpu, last) == Some(true))
        });
    // The kernel offloads a tickless core's callbacks unasked.
    if listed || tickless(files, cpu) {
        return check.ok(format!("RCU callbacks are moved off core {cpu}"));
    }
    check.fault(
        format!("RCU callbacks run on core {cpu}"),
        boot_parameter_remedy(&format!("rcu_nocbs={cpu}")),
    )
}

pub(super) fn siblings(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("smt");
    let siblings = files.cores(format!("{CPUS}/cpu{cpu}/topology/thread_siblings_list"));
    let isolated = files.cores(format!("{CPUS}/isolated"));
    let busy = |sibling: &&usize| **sibling != cpu && !isolated.contains(sibling);
    match siblings.iter().find(busy) {
        Some(sibling) => check.warning(
            format!("core {cpu} shares its execution units with core {sibling}"),
            format!(
                "isolate core {sibling} too, or {}",
                boot_parameter_remedy("nosmt")
            ),
        ),
        None if siblings.is_empty() => check.unknown(format!("core {cpu} has no topology")),
        None => check.ok(format!("core {cpu} has its execution units to itself")),
    }
}

pub(super) fn governor(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("governor");
    match files.text(format!("{CPUS}/cpu{cpu}/cpufreq/scaling_governor")) {
        None => check.ok("the kernel does not scale the frequency"),
        Some(name) if name == "performance" => check.ok(name),
        Some(name) => check.fault(
            format!("{name} slows core {cpu} down between steps"),
            TUNE_REMEDY,
        ),
    }
}
