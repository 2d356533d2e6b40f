//! Starting other programs.

use std::{
    io,
    process::{Child, Command},
    thread,
};

use nix::sys::signal::SigSet;

/// The variables that systemd means for a service's main process alone.
const SYSTEMD_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"];

/// Starts a child that inherits neither our signal mask, which would block SIGTERM, nor
/// systemd's notification socket.
///
/// A thread of its own gives it an empty mask. Clearing the mask in the child would take a `fork`,
/// after which every page that the loop writes to faults once more, locked or not.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    for name in SYSTEMD_VARIABLES {
        command.env_remove(name);
    }
    thread::scope(|scope| {
        let starter = thread::Builder::new().spawn_scoped(scope, || {
            SigSet::empty().thread_set_mask()?;
            command.spawn()
        })?;
        starter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;

    use nix::sys::signal::Signal;

    use super::*;
    use crate::sys::thread::Disturbances;

    fn output_of(command: &mut Command) -> String {
        let child = spawn(command.stdout(Stdio::piped())).unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    }

    #[test]
    fn a_child_has_no_signal_blocked_and_no_notify_socket() {
        SigSet::from(Signal::SIGTERM).thread_block().unwrap();
        let status = output_of(Command::new("cat").arg("/proc/self/status"));
        assert!(status.contains("SigBlk:\t0000000000000000"), "{status}");
        let variables = output_of(Command::new("env").env("NOTIFY_SOCKET", "@manager"));
        assert!(variables.contains("PATH=") && !variables.contains("NOTIFY_SOCKET"));
    }

    #[test]
    fn starting_a_child_leaves_our_pages_as_they_were() {
        const PAGES: u64 = 256;
        let mut pages = vec![[1_u8; 4096]; PAGES as usize];
        std::hint::black_box(&mut pages);
        output_of(Command::new("true").current_dir("/"));
        let before = Disturbances::current();
        pages.iter_mut().for_each(|page| page[0] = 2);
        std::hint::black_box(&mut pages);
        let faults = Disturbances::current().since(before).page_faults;
        assert!(faults < PAGES / 2, "{faults}");
    }
}
