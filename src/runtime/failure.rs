//! A failure in a step, by indices. The catalogue has the words for it.

use hardloop_core::signal::Fault;

/// Which block failed, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) block: usize,
    pub(crate) fault: Fault,
    pub(crate) source: FaultSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultSource {
    Block,
    /// The `Io` whose outputs the block computes.
    Io,
    Input(usize),
    Signal(usize),
}
