//! Whether the loop runs in real time or as fast as it can.

/// What happens when frames come faster than an interface takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockMode {
    /// The loop never waits, and what is lost is counted.
    RealTime,
    /// The loop waits for room, unless the interface has taken nothing for a second.
    Free,
}
