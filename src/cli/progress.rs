//! The status line.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use crate::{
    report::Nanos,
    runtime::{Clock, Settings, State, Status},
};

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const FIRST_LOG_DELAY: Duration = Duration::from_secs(1);

/// One line that a terminal redraws. A log gets it after 1, 2, 4, 8… seconds.
pub(super) struct Progress {
    is_terminal: bool,
    is_drawn: bool,
    began: Instant,
    next: Duration,
}

impl Progress {
    pub(super) fn new() -> Self {
        let is_terminal = io::stderr().is_terminal();
        Self {
            is_terminal,
            is_drawn: false,
            began: Instant::now(),
            next: if is_terminal {
                REDRAW_INTERVAL
            } else {
                FIRST_LOG_DELAY
            },
        }
    }

    pub(super) fn show(&mut self, status: &Status, settings: &Settings) {
        let elapsed = self.began.elapsed();
        if elapsed < self.next {
            return;
        }
        let line = describe(status, settings);
        if self.is_terminal {
            // Wrapping is off while it is drawn, or a narrow window would scroll.
            _ = write!(io::stderr(), "\r\x1b[?7l{line}\x1b[K\x1b[?7h");
            (self.is_drawn, self.next) = (true, elapsed + REDRAW_INTERVAL);
        } else {
            super::print_stderr(line);
            self.next *= 2;
        }
    }

    pub(super) fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

pub(super) fn describe(status: &Status, settings: &Settings) -> String {
    let mut line = format!("t = {:.1} s", status.t);
    if let Some(duration) = settings.duration {
        line += &format!(" of {} s", duration.seconds());
    }
    match status.state {
        State::Paused => line += ", paused",
        State::Waiting => line += ", waiting until ready",
        State::Safe => line += ", SAFE after a fault",
        _ => {}
    }
    if settings.clock == Clock::Realtime {
        let worst = Nanos(status.max_wake_latency_ns);
        line += &format!(" | {} overrun(s), worst wake-up {worst}", status.overruns);
    }
    if status.frames_sent + status.frames_received + status.frames_dropped > 0 {
        line += &format!(
            " | frames {} out, {} in",
            status.frames_sent, status.frames_received
        );
    }
    if status.frames_dropped > 0 {
        line += &format!(", {} dropped", status.frames_dropped);
    }
    line
}
