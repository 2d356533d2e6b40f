//! What the main thread does while a rig runs.

use std::time::Duration;

use super::{progress::Progress, service::ServiceNotifier, signals::StopSignals};
use crate::runtime::{Controller, OnFault, Settings, State};
use hardloop_can::BusFaults;

/// The interval starts short, so that a short run exits promptly, and doubles.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StopCause {
    Ended,
    WriteError,
}

/// Shows progress, feeds the watchdog and passes on signals until the run ends.
pub(super) fn monitor<'a>(
    run: &Controller,
    settings: &Settings,
    failed_write: impl Fn() -> Option<&'a str>,
    signals: &StopSignals,
) -> StopCause {
    let (mut progress, mut service) = (Progress::new(), ServiceNotifier::new());
    let (mut faults, mut bus_faults) = (0, BusFaults::default());
    let (mut outcome, mut interval) = (StopCause::Ended, MIN_POLL_INTERVAL);
    let mut was_frozen = false;
    let mut write_error = None;
    let mut fpga_warnings_given = 0;
    loop {
        if signals.arrives_within(interval) {
            run.request_stop();
        }
        interval = MAX_POLL_INTERVAL.min(interval * 2);
        let status = run.status();
        if let Some(warning) = run.fpga.next_warning(&mut fpga_warnings_given) {
            progress.erase();
            super::warn(format_args!("at t = {} s, {warning}", status.t));
        }
        if status.state == State::Ended {
            break;
        }
        if run.is_frozen() && !std::mem::replace(&mut was_frozen, true) {
            progress.erase();
            super::print_stderr(format_args!(
                "error: the loop is frozen at t = {} s, so another thread sends the safe values",
                status.t
            ));
        }
        for warning in bus_warnings(
            std::mem::replace(&mut bus_faults, status.bus_faults),
            status.bus_faults,
        ) {
            progress.erase();
            super::warn(format_args!("at t = {} s, {warning}", status.t));
        }
        for warning in run.take_notices() {
            progress.erase();
            super::print_stderr(format_args!("at t = {} s, {warning}", status.t));
        }
        let failed_log = (bus_faults.failed_logs > 0).then_some("a bus's log cannot be written");
        if let (None, Some(cause)) = (write_error, failed_write().or(failed_log)) {
            write_error = Some(cause);
            if settings.policy.stops_on_write_error {
                run.stop_for(format!("a file cannot be written: {cause}"));
                outcome = StopCause::WriteError;
            } else {
                progress.erase();
                super::warn(format_args!(
                    "the run goes on without one of its files: {cause}"
                ));
            }
        }
        if status.state == State::Safe
            && status.faults > faults
            && settings.policy.on_fault == OnFault::Safe
        {
            faults = status.faults;
            progress.erase();
            let fault = run
                .faults()
                .last()
                .map(ToString::to_string)
                .unwrap_or_default();
            super::warn(format_args!(
                "{fault}; the buses carry safe values until the rig is reset"
            ));
        }
        progress.show(&status, settings);
        service.report(&status, settings);
    }
    progress.erase();
    service.stop();
    outcome
}

fn bus_warnings(before: BusFaults, now: BusFaults) -> impl Iterator<Item = &'static str> {
    let warning = [
        (
            now.buses_down > before.buses_down,
            "a bus has gone bus-off, or its interface is down",
        ),
        (
            now.buses_down < before.buses_down,
            "a bus that was down has recovered",
        ),
        (
            now.id_conflicts > before.id_conflicts,
            "another node sends one of our identifiers, so that message has stopped",
        ),
    ];
    warning
        .into_iter()
        .filter_map(|(occurred, text)| occurred.then_some(text))
}
