//! Running under systemd. Outside a `Type=notify` service all of it does nothing.

use std::{
    env, io,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    path::PathBuf,
    time::{Duration, Instant},
};

use sd_notify::NotifyState;

use super::Exit;
use crate::runtime::{Settings, Status, Supervision};
use hardloop_can as can;
use hardloop_core::input::Result;

const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// The watchdog's timeout is raised to cover at least this many steps.
const MIN_WATCHDOG_STEPS: u64 = 4;

#[derive(clap::Args)]
pub(super) struct SendSafeArguments {
    /// The service's runtime directory, such as /run/hardloop/NAME
    folder: PathBuf,
}

/// `hardloop send-safe`, which the unit runs after its rig, however that has ended.
pub(super) fn send_safe(arguments: &SendSafeArguments) -> Result<Exit> {
    let mut exit = Exit::Success;
    for outcome in can::send_stored_safe_frames(&arguments.folder)? {
        match outcome {
            Ok(message) => super::print_stderr(message),
            Err(error) => {
                super::print_stderr(format_args!("error: {error}"));
                exit = Exit::Fault;
            }
        }
    }
    Ok(exit)
}

/// The `RuntimeDirectory` of a service whose unit gives it one.
fn runtime_folder() -> Option<PathBuf> {
    env::var_os("NOTIFY_SOCKET")?;
    env::split_paths(&env::var_os("RUNTIME_DIRECTORY")?).next()
}

pub(super) fn control_socket() -> Option<PathBuf> {
    Some(runtime_folder()?.join("control.sock"))
}

pub(super) fn supervision() -> Supervision {
    Supervision {
        safe_frames_folder: runtime_folder(),
        has_watchdog: sd_notify::watchdog_enabled().is_some(),
    }
}

/// `sd_notify::notify` does not support abstract sockets, and blocks if systemd does not read.
fn notify(states: &[NotifyState]) -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else {
        return Ok(());
    };
    let address = match name.as_encoded_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&name),
    }?;
    let lines: String = states.iter().map(|state| format!("{state}\n")).collect();
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(STATUS_INTERVAL))?;
    socket.send_to_addr(lines.as_bytes(), &address).map(drop)
}

pub(super) struct ServiceNotifier {
    watchdog: Option<Duration>,
    interval: Duration,
    /// The time of the last notification, and the loop's iteration count then.
    last: Option<(Instant, u64)>,
}

impl ServiceNotifier {
    pub(super) fn new() -> Self {
        let watchdog = sd_notify::watchdog_enabled();
        Self {
            watchdog,
            interval: watchdog.map_or(STATUS_INTERVAL, |limit| STATUS_INTERVAL.min(limit / 4)),
            last: None,
        }
    }

    /// Sends `READY`, and later `WATCHDOG`, but only if the loop has advanced.
    pub(super) fn report(&mut self, status: &Status, settings: &Settings) {
        let state = match self.last {
            None if status.cycles > 0 => NotifyState::Ready,
            Some((at, turns)) if status.cycles > turns && at.elapsed() >= self.interval => {
                NotifyState::Watchdog
            }
            _ => return,
        };
        let line = super::progress::describe(status, settings);
        let mut states = vec![state, NotifyState::Status(&line)];
        // The loop advances once a step, however short the watchdog's time is.
        let needed = Duration::from_nanos(settings.step.nanos_after(MIN_WATCHDOG_STEPS));
        if self.last.is_none() && self.watchdog.is_some_and(|limit| limit < needed) {
            let micros = needed.as_micros().try_into().unwrap_or(u32::MAX);
            states.push(NotifyState::WatchdogUsec(micros));
        }
        // A failed notification is retried at the next poll.
        if notify(&states).is_ok() {
            self.last = Some((Instant::now(), status.cycles));
        }
    }

    /// Sends `STOPPING`, which disables the watchdog while the files are written.
    pub(super) fn stop(self) {
        // A run can end before its first report.
        let states = [NotifyState::Ready, NotifyState::Stopping];
        _ = notify(&states[usize::from(self.last.is_some())..]);
    }
}
