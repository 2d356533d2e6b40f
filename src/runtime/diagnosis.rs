//! An operator's diagnostic request, which takes many steps to answer.

use std::thread;

use super::{Condition, Controller, Moment, State, command::Action, controller::POLL};
use hardloop_can::uds::{Answer, Request, Settings};
use hardloop_core::input::Result;

/// An operator can force the signal that ends a wait, so the tester is asked too.
const STEPS_BETWEEN_LOOKS: u64 = 1000;

/// A request that is ready to be sent. [`Tuning::question`](crate::rig::Tuning::question) makes one.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) tester: Settings,
    pub(crate) request: Request,
    /// What it was read from, for a recording.
    pub(crate) order: super::Request,
}

impl Controller {
    /// Sends a request. It returns what the tester's signal `commands` is once that ends.
    pub(crate) fn ask(&self, question: &Question) -> Result<u64> {
        let action = Action::Ask(Box::new(question.clone()), 0);
        match self.send(action, Some(question.order.clone().into()))? {
            (_, Action::Ask(_, count)) => Ok(count),
            _ => unreachable!("a reply is its own request"),
        }
    }

    /// Waits for that request to end. A pause is stepped through until `has_ended`, if it is given.
    pub(crate) fn await_answer(
        &self,
        tester: &Settings,
        has_ended: Option<Condition>,
    ) -> Result<(Moment, Answer)> {
        let room = Answer::with_room(tester.max_length());
        let mut action = Action::Answer(tester.name.clone(), room, false);
        loop {
            action = match self.send(action, None)? {
                (moment, Action::Answer(_, answer, true)) => return Ok((moment, answer)),
                (_, unanswered) => unanswered,
            };
            match &has_ended {
                Some(has_ended) if self.status().state == State::Paused => {
                    self.step_until(has_ended.clone(), STEPS_BETWEEN_LOOKS)?;
                }
                _ => thread::sleep(POLL),
            }
        }
    }
}
