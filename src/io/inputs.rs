//! The input image of an [`Io`](super::Io): the latest value of each input, and its age.

use hardloop_can::Freshness;
use hardloop_core::signal::{Port, Span, StateVisitor};

/// The age of an input that has never been set.
const NEVER: u64 = u64::MAX;

/// One signal that an [`Io`](super::Io) gives the rig.
#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) port: Port,
    pub(crate) safe: f64,
    timeout: Option<Span>,
    is_monitored: bool,
}

impl Input {
    /// An input that has the value `safe` until it is first set, and again when it has not been
    /// set for longer than `timeout`. At those times no check accepts it as an answer.
    pub fn new(port: Port, safe: f64, timeout: Option<Span>) -> Self {
        Self {
            port,
            safe,
            timeout,
            is_monitored: true,
        }
    }

    /// An input whose age is not tracked here. An `Io` has only these, or none of them.
    pub(crate) fn unmonitored(port: Port, initial: f64) -> Self {
        Self {
            is_monitored: false,
            ..Self::new(port, initial, None)
        }
    }
}

/// Times are in cycles.
#[derive(Debug)]
struct Monitor {
    age: u64,
    timeout: Option<u64>,
    safe: f64,
}

/// The values of an [`Io`](super::Io)'s inputs. Each keeps its value until it is set, or times out.
#[derive(Debug)]
pub struct Inputs {
    pub(crate) values: Vec<f64>,
    /// One for each value, or none.
    monitors: Vec<Monitor>,
    /// The first input that was given NaN or infinity in this cycle.
    pub(crate) non_finite: Option<usize>,
}

impl Inputs {
    pub(crate) fn new(inputs: &[Input], step: Span) -> Self {
        let monitored = inputs.iter().filter(|input| input.is_monitored);
        let monitors = monitored.map(|input| Monitor {
            age: NEVER,
            timeout: input.timeout.map(|span| span.steps_to_cover(step)),
            safe: input.safe,
        });
        Self {
            values: inputs.iter().map(|input| input.safe).collect(),
            monitors: monitors.collect(),
            non_finite: None,
        }
    }

    /// Gives an input a value that has just arrived. NaN or infinity is a fault.
    ///
    /// # Panics
    /// If there is no input of this index.
    pub fn set(&mut self, index: usize, value: f64) {
        let stored = &mut self.values[index];
        if !value.is_finite() {
            self.non_finite.get_or_insert(index);
            return;
        }
        *stored = value;
        if let Some(monitor) = self.monitors.get_mut(index) {
            monitor.age = 0;
        }
    }

    /// Ages the inputs by one cycle, and resets those that time out.
    #[inline]
    pub(crate) fn age(&mut self) {
        for (monitor, value) in self.monitors.iter_mut().zip(&mut self.values) {
            monitor.age = monitor.age.saturating_add(1);
            if monitor.timeout.is_some_and(|timeout| monitor.age > timeout) {
                *value = monitor.safe;
            }
        }
    }

    /// How fresh an input is, if that is tracked.
    pub(crate) fn freshness(&self, index: usize) -> Option<Freshness> {
        self.monitors.get(index).map(|monitor| Freshness {
            age: (monitor.age != NEVER).then_some(monitor.age),
            limit: monitor.timeout,
            first_due: monitor.timeout,
            ..Freshness::default()
        })
    }

    pub(crate) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.values);
        for monitor in &mut self.monitors {
            state.word(&mut monitor.age);
        }
    }
}
