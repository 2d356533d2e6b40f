//! What each [`Io`](super::Io) adds to a run's report.

mod device;
mod link;
mod lockstep;

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

pub use device::DeviceReport;
pub use link::{LinkCounts, LinkReport, PeerState};
pub use lockstep::ProgramReport;

use hardloop_can::{BusFaults, Statistics};

/// Collects the figures of each [`Io`](super::Io) as it is closed.
#[derive(Debug, Default)]
pub struct IoReport {
    /// Whether the run ended because an `Io`'s [`poll`](super::Io::poll) did not let it go on.
    pub(crate) has_lost_peer: bool,
    pub(crate) frames: Statistics,
    pub(crate) bus_faults: BusFaults,
    pub(crate) lockstep: Vec<ProgramReport>,
    pub(crate) devices: Vec<DeviceReport>,
    pub(crate) links: Vec<LinkReport>,
    pub(crate) custom: Vec<CustomIoReport>,
    /// Those of the `Io` that is being closed.
    pub(crate) counters: BTreeMap<&'static str, u64>,
}

impl IoReport {
    /// Adds a figure, such as the packets sent or dropped.
    pub fn count(&mut self, name: &'static str, count: u64) {
        self.counters.insert(name, count);
    }
}

/// What an [`Io`](super::Io) of your own did in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CustomIoReport {
    /// The kind of its section.
    pub kind: &'static str,
    /// The name of its section.
    pub name: String,
    /// What it gave [`IoReport::count`].
    pub counters: BTreeMap<&'static str, u64>,
    /// Why it could not be made safe, synchronised or closed. Errors in a cycle are among the faults.
    pub error: Option<String>,
}

impl fmt::Display for CustomIoReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        let mut separators = std::iter::once(':').chain(std::iter::repeat(','));
        (self.counters.iter().zip(&mut separators))
            .try_for_each(|((name, count), separator)| write!(f, "{separator} {count} {name}"))
    }
}
