//! Every way in which a request can fail, by name.

use std::fmt;

use crate::transport;
use hardloop_core::signal::Span;

/// The negative response codes (NRCs) of ISO 14229-1.
const NRC_NAMES: &[(u8, &str)] = &[
    (0x10, "general-reject"),
    (0x11, "service-not-supported"),
    (0x12, "sub-function-not-supported"),
    (0x13, "incorrect-message-length-or-invalid-format"),
    (0x14, "response-too-long"),
    (0x21, "busy-repeat-request"),
    (0x22, "conditions-not-correct"),
    (0x24, "request-sequence-error"),
    (0x25, "no-response-from-subnet-component"),
    (0x26, "failure-prevents-execution-of-requested-action"),
    (0x31, "request-out-of-range"),
    (0x33, "security-access-denied"),
    (0x34, "authentication-required"),
    (0x35, "invalid-key"),
    (0x36, "exceed-number-of-attempts"),
    (0x37, "required-time-delay-not-expired"),
    (0x38, "secure-data-transmission-required"),
    (0x39, "secure-data-transmission-not-allowed"),
    (0x3A, "secure-data-verification-failed"),
    (0x70, "upload-download-not-accepted"),
    (0x71, "transfer-data-suspended"),
    (0x72, "general-programming-failure"),
    (0x73, "wrong-block-sequence-counter"),
    (0x7E, "sub-function-not-supported-in-active-session"),
    (0x7F, "service-not-supported-in-active-session"),
    (0x81, "rpm-too-high"),
    (0x82, "rpm-too-low"),
    (0x83, "engine-is-running"),
    (0x84, "engine-is-not-running"),
    (0x85, "engine-run-time-too-low"),
    (0x86, "temperature-too-high"),
    (0x87, "temperature-too-low"),
    (0x88, "vehicle-speed-too-high"),
    (0x89, "vehicle-speed-too-low"),
    (0x8A, "throttle-pedal-too-high"),
    (0x8B, "throttle-pedal-too-low"),
    (0x8C, "transmission-range-not-in-neutral"),
    (0x8D, "transmission-range-not-in-gear"),
    (0x8F, "brake-switch-not-closed"),
    (0x90, "shifter-lever-not-in-park"),
    (0x91, "torque-converter-clutch-locked"),
    (0x92, "voltage-too-high"),
    (0x93, "voltage-too-low"),
    (0x94, "resource-temporarily-not-available"),
];
const CLIENT_FAILURE_NAMES: [&str; 5] = [
    "negative-response",
    "no-response",
    "pending-timeout",
    "too-many-pending",
    "wrong-response",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RequestFailure {
    Negative(u8),
    /// Each with the wait, in nanoseconds.
    NoResponse(u64),
    PendingTimeout(u64),
    TooManyPending,
    /// The response has this defect.
    WrongResponse(&'static str),
    Transport(transport::TransportError),
}

impl RequestFailure {
    /// Every value of [`name`](Self::name).
    pub fn names() -> impl Iterator<Item = &'static str> {
        let negative = NRC_NAMES.iter().map(|&(_, name)| name);
        (CLIENT_FAILURE_NAMES.into_iter())
            .chain(transport::TransportError::NAMES)
            .chain(negative)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Negative(code) => {
                let known = NRC_NAMES.iter().find(|&&(known, _)| known == code);
                known.map_or(CLIENT_FAILURE_NAMES[0], |&(_, name)| name)
            }
            Self::NoResponse(_) => CLIENT_FAILURE_NAMES[1],
            Self::PendingTimeout(_) => CLIENT_FAILURE_NAMES[2],
            Self::TooManyPending => CLIENT_FAILURE_NAMES[3],
            Self::WrongResponse(_) => CLIENT_FAILURE_NAMES[4],
            Self::Transport(failure) => failure.name(),
        }
    }

    /// A negative response matches its own name, and `negative-response`.
    pub fn has_name(self, name: &str) -> bool {
        name == self.name()
            || (matches!(self, Self::Negative(_)) && name == CLIENT_FAILURE_NAMES[0])
    }
}

impl fmt::Display for RequestFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name())?;
        match self {
            Self::Negative(code) => write!(f, "the ECU refused, with the code 0x{code:02X}"),
            Self::NoResponse(wait_ns) => write!(
                f,
                "no response began within `timeout` (P2), which is {}",
                Span::from_nanos(*wait_ns)
            ),
            Self::PendingTimeout(wait_ns) => write!(
                f,
                "the ECU said \"response pending\", and then nothing within `pending_timeout` (P2*), which is {}",
                Span::from_nanos(*wait_ns)
            ),
            Self::TooManyPending => {
                f.write_str("the ECU said \"response pending\" more than `max_pending` times")
            }
            Self::WrongResponse(mismatch) => write!(f, "the response {mismatch}"),
            Self::Transport(failure) => failure.fmt(f),
        }
    }
}
