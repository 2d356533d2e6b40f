//! One writer of signals, before it is wired.

use hardloop_core::{
    input::Place,
    part::{Need, Part},
    signal::Port,
};

pub(super) enum ElementBody {
    Part(Box<dyn Part>),
    /// Each need is a signal, named as its port.
    Formulas(Vec<Need>),
    /// Signals that a bus or a device writes.
    Received(Vec<Port>),
}

pub(super) struct Element {
    /// The index of the rig that it is written in, and whose names it sees.
    pub(super) document: usize,
    /// Its full name, which its signals' names begin with.
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) place: Place,
    /// Its period, in base steps.
    pub(super) every: u64,
    pub(super) thread: Option<String>,
    pub(super) body: ElementBody,
}

impl Element {
    /// The full name of one of its outputs.
    pub(super) fn signal_name(&self, output: &str) -> String {
        match output {
            "" => self.name.clone(),
            _ => format!("{}.{output}", self.name),
        }
    }

    pub(super) fn needs(&self) -> Vec<Need> {
        match &self.body {
            ElementBody::Part(part) => part.needs(),
            ElementBody::Formulas(needs) => needs.clone(),
            ElementBody::Received(_) => Vec::new(),
        }
    }

    pub(super) fn fixed_properties(&self) -> Vec<(String, String)> {
        let ElementBody::Part(part) = &self.body else {
            return Vec::new();
        };
        let facts = part.fixed_properties().into_iter();
        facts
            .map(|(name, value)| (self.signal_name(&name), value))
            .collect()
    }

    /// The need whose unit an output has, if it has none of its own.
    pub(super) fn unit_source(&self, output: usize) -> Option<usize> {
        match &self.body {
            ElementBody::Part(part) => part.passes_unit().then_some(0),
            ElementBody::Formulas(_) => Some(output),
            ElementBody::Received(_) => None,
        }
    }
}
