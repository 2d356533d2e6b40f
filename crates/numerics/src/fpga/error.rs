//! Why a core cannot be opened, or a request fails.

use std::fmt;

use super::options::DEVICE_NAME;

/// Why there is no core to use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// None was named, and the kernel lists none.
    Absent,
    /// One was named or found, and this is what is wrong with it.
    Unusable(String),
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(f, "there is no UIO device named `{DEVICE_NAME}`"),
            Self::Unusable(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for OpenError {}

/// Why a request has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestError {
    /// No answer came in time.
    Timeout,
    /// The answer is there, but its interrupt did not come in time.
    NoInterrupt,
    /// The answer is to another request, or the core was reset.
    Stale,
    /// The core has still not answered a request that timed out.
    Unfinished,
    /// This pivot vanished.
    Singular(u8),
    /// This pivot had the wrong sign.
    Indefinite(u8),
    /// The work met an infinity or a NaN.
    NotFinite,
    /// The core holds no factors of this size.
    NotFactored,
    /// The sizes do not suit each other, or the core.
    BadRequest,
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout => f.write_str("no answer came in time"),
            Self::NoInterrupt => f.write_str("the answer came without its interrupt"),
            Self::Stale => f.write_str("the answer was to another request"),
            Self::Unfinished => f.write_str("an earlier request is still unanswered"),
            Self::Singular(pivot) => write!(f, "pivot {pivot} vanished"),
            Self::Indefinite(pivot) => write!(f, "pivot {pivot} had the wrong sign"),
            Self::NotFinite => f.write_str("a value was not finite"),
            Self::NotFactored => f.write_str("the core holds no factors of this size"),
            Self::BadRequest => f.write_str("the sizes do not suit the core"),
        }
    }
}

impl std::error::Error for RequestError {}
