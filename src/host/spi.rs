//! The check of the threads that send for CAN controllers on SPI.

use std::path::Path;

use super::interrupts::{CAN_THREAD_PRIORITY, can_devices, threads_named};
use super::system_files::SystemFiles;
use super::{Check, Finding, TUNE_REMEDY};

/// The drivers that hand every frame to one of the kernel's shared workers.
const SEND_FROM_WORKERS: [&str; 3] = ["mcp251x", "hi3110", "tcan4x5x"];

pub(super) fn transmit_threads(files: &SystemFiles, cpu: usize) -> Finding {
    let check = Check("can-spi");
    let name_of = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
    let (mut checked, mut without_thread) = (Vec::new(), Vec::new());
    let (mut wrong, mut shared) = (Vec::new(), Vec::new());
    for (interface, device) in can_devices(files) {
        // An SPI host's message pump thread has the host's name.
        let is_spi = |name: &String| (name.strip_prefix("spi")).is_some_and(is_number);
        let Some(host) = device.parent().and_then(name_of).filter(is_spi) else {
            continue;
        };
        let driver = files.resolve(device.join("driver"));
        if let Some(driver) = driver.as_deref().and_then(name_of)
            && SEND_FROM_WORKERS.contains(&&*driver)
        {
            shared.push(format!("{interface} ({driver})"));
        }
        let pumps = threads_named(files, |name| name == host);
        let description = format!("{host}, which sends for {interface},");
        wrong.extend(
            pumps
                .iter()
                .flat_map(|pump| pump.problems(&description, cpu)),
        );
        match pumps.is_empty() {
            true => without_thread.push(interface),
            false => checked.push(interface),
        }
    }
    if !wrong.is_empty() {
        check.fault(wrong.join(", "), TUNE_REMEDY)
    } else if !shared.is_empty() {
        check.warning(
            format!(
                "{} sends from a shared kernel worker, which any task can delay and nothing can tune",
                shared.join(", ")
            ),
            "keep the other cores idle during a run, or use an MCP2518FD, a PCI or an on-chip controller",
        )
    } else if !without_thread.is_empty() {
        check.unknown(format!(
            "{}: no thread of its SPI host is to be seen",
            without_thread.join(", ")
        ))
    } else if checked.is_empty() {
        check.ok("no CAN controller is on SPI")
    } else {
        let names = checked.join(", ");
        check.ok(format!(
            "{names}: sent at priority {CAN_THREAD_PRIORITY}, and off core {cpu}"
        ))
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}
