//! How a program can fall out of lockstep, and the message for each way.

use std::process::ExitStatus;

use super::{
    protocol::{ProtocolError, VERSION},
    section::LockstepSection,
};
use hardloop_can::MAX_PROGRAM_FRAMES;
use hardloop_core::signal::Span;

/// Why a program is no longer in step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockstepError {
    Disconnected,
    /// A time-out has passed.
    TimedOut,
    Protocol(ProtocolError),
    /// It would have had more frames in a tick than fit.
    TooManyFrames,
    /// The run was stopped during a wait, which is no fault of the program's.
    Cancelled,
}

impl From<ProtocolError> for LockstepError {
    fn from(violation: ProtocolError) -> Self {
        Self::Protocol(violation)
    }
}

/// The words that follow a program's name. `tick_ns` is the time of its last tick, if it had
/// joined, and `status` how its process ended, if it has.
pub(super) fn explain(
    error: LockstepError,
    section: &LockstepSection,
    tick_ns: Option<u64>,
    status: Option<ExitStatus>,
) -> Option<String> {
    let when = tick_ns.map_or("before it joined".to_owned(), |time_ns| {
        format!("in the tick of {} s", time_ns as f64 / 1e9)
    });
    let limit = |limit: Option<Span>, key| {
        let limit = limit.unwrap_or(Span::ZERO);
        format!("within {limit} (`lockstep.{}.{key}`)", section.name)
    };
    Some(match (error, status) {
        (LockstepError::Cancelled, _) => return None,
        (LockstepError::Disconnected | LockstepError::TimedOut, Some(status)) => {
            format!("ended {when}, with {status}")
        }
        (LockstepError::Disconnected, None) => format!("closed its socket {when}"),
        (LockstepError::TimedOut, None) if tick_ns.is_none() => {
            format!(
                "did not join {}",
                limit(section.join_timeout, "join_timeout")
            )
        }
        (LockstepError::TimedOut, None) => {
            let limit = limit(section.timeout, "timeout");
            format!("hangs {when}: it did not answer {limit}")
        }
        (LockstepError::TooManyFrames, _) => format!(
            "would get more than {MAX_PROGRAM_FRAMES} frames {when}: shorten `lockstep.{}.every`",
            section.name
        ),
        (LockstepError::Protocol(ProtocolError::Version(theirs)), _) => format!(
            "speaks version {theirs} of the protocol, and this hardloop speaks version {VERSION}: \
             `hardloop show hardloop.h` prints the header that fits"
        ),
        (LockstepError::Protocol(violation), _) => {
            format!("broke the protocol {when}: {}", name(violation, section))
        }
    })
}

fn name(violation: ProtocolError, section: &LockstepSection) -> String {
    match violation {
        ProtocolError::NoGreeting | ProtocolError::Version(_) => {
            "it did not begin with `HARDLOOP`".to_owned()
        }
        ProtocolError::Kind(kind) => format!("it sent a message of kind {kind}, and not an answer"),
        ProtocolError::Count(count) => {
            format!("its answer has {count} frames, and the most is {MAX_PROGRAM_FRAMES}")
        }
        ProtocolError::Time(time_ns) => format!("it answered for {} s", time_ns as f64 / 1e9),
        ProtocolError::ExtraBytes => "it sent more than it was asked for".to_owned(),
        ProtocolError::Bus(bus) => format!(
            "it sent a frame on its bus {bus}, and the ticks carry {} bus(es), counted from 0",
            section.carried_buses()
        ),
        ProtocolError::Frame(id, flags, length) => format!(
            "no CAN frame has the identifier 0x{id:X}, the flags 0x{flags:X} and the length {length}"
        ),
    }
}
