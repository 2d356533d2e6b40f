//! An operator's diagnostic request, which takes many steps to answer.

use std::thread;

use super::{Controller, Moment, POLL_INTERVAL};
use crate::runtime::{
    command::{Command, DiagnosticRequest},
    scenario::Condition,
    status::State,
};
use hardloop_can::diagnostics::{RequestResult, TesterSettings};
use hardloop_core::input::Result;

/// An operator can force the signal that ends a wait, so the tester is asked too.
const STEPS_PER_POLL: u64 = 1000;

impl Controller {
    /// Sends a request. It returns what the tester's signal `commands` is once that ends.
    pub(crate) fn send_diagnostic(&self, diagnostic: &DiagnosticRequest) -> Result<u64> {
        let command = Command::SendDiagnostic(Box::new(diagnostic.clone()), 0);
        match self.send(command, Some(diagnostic.recorded.clone().into()))? {
            (_, Command::SendDiagnostic(_, count)) => Ok(count),
            _ => unreachable!("the loop returns the command that it was given"),
        }
    }

    /// Waits for that request to end. A pause is stepped through until `has_ended`, if it is given.
    pub(crate) fn await_diagnostic(
        &self,
        tester: &TesterSettings,
        has_ended: Option<Condition>,
    ) -> Result<(Moment, RequestResult)> {
        let room = RequestResult::with_capacity(tester.max_length());
        let mut command = Command::ReadDiagnostic(tester.name.clone(), room, false);
        loop {
            command = match self.send(command, None)? {
                (moment, Command::ReadDiagnostic(_, answer, true)) => return Ok((moment, answer)),
                (_, unanswered) => unanswered,
            };
            match &has_ended {
                Some(has_ended) if self.status().state == State::Paused => {
                    self.step_until(has_ended.clone(), STEPS_PER_POLL)?;
                }
                _ => thread::sleep(POLL_INTERVAL),
            }
        }
    }
}
