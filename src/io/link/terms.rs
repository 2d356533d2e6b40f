//! What each end of a link says of itself, and whether two ends fit.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use hardloop_core::signal::{
    Port, Span,
    unit::{self, Conversion},
};

/// How many signals can go each way.
pub(super) const MAX_SIGNALS: usize = 1000;
/// Of a signal's name, and of its unit, in bytes.
pub(super) const LONGEST_NAME: usize = 100;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Terms {
    pub(super) lockstep: bool,
    pub(super) period_ns: u64,
    pub(super) timeout_ns: u64,
    /// In the order of a sample's values.
    pub(super) send: Vec<Signal>,
    pub(super) receive: Vec<Signal>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Signal {
    pub(super) name: String,
    pub(super) unit: String,
}

impl From<&Port> for Signal {
    fn from(port: &Port) -> Self {
        Self {
            name: port.name.clone(),
            unit: port.unit.clone(),
        }
    }
}

/// Where each received signal is in the peer's samples, and how its unit becomes ours.
pub(super) type Picks = Vec<(usize, Conversion)>;

/// Whether a name or a unit is short, and safe to print.
pub(super) fn is_printable(text: &str) -> bool {
    text.len() <= LONGEST_NAME && !text.contains(char::is_control)
}

impl Terms {
    /// Whether it is within the limits, and names no signal twice.
    pub(super) fn is_sound(&self) -> bool {
        [&self.send, &self.receive].into_iter().all(|signals| {
            let mut names = HashSet::new();
            signals.len() <= MAX_SIGNALS
                && signals.iter().all(|Signal { name, unit }| {
                    is_printable(name) && is_printable(unit) && names.insert(name)
                })
        })
    }

    /// How to read the samples of `theirs`, or why the two do not fit. Both directions are
    /// judged, so that both ends come to the same verdict.
    pub(super) fn agree(&self, theirs: &Self) -> Result<Picks, String> {
        if self.lockstep != theirs.lockstep {
            let clock = |terms: &Self| match terms.lockstep {
                true => "on the free clock",
                false => "in real time",
            };
            let (ours, theirs) = (clock(self), clock(theirs));
            return Err(format!("this rig runs {ours}, and its peer {theirs}"));
        }
        if self.lockstep && self.period_ns != theirs.period_ns {
            let [ours, theirs] = [self, theirs].map(|terms| Span::from_nanos(terms.period_ns));
            return Err(format!(
                "this rig exchanges every {ours}, and its peer every {theirs}; \
                 lockstep takes the same `every` at both ends, which is by default the rig's step"
            ));
        }
        let picks = self.pick(theirs, ["this rig", "its peer"])?;
        theirs.pick(self, ["its peer", "this rig"]).map(|_| picks)
    }

    fn pick(&self, sender: &Self, [taker, giver]: [&str; 2]) -> Result<Picks, String> {
        if sender.period_ns >= self.timeout_ns {
            let [period, timeout] = [sender.period_ns, self.timeout_ns].map(Span::from_nanos);
            return Err(format!(
                "{giver} sends every {period}, and {taker} times out after {timeout}"
            ));
        }
        let picks = self.receive.iter().map(|Signal { name, unit }| {
            let Some(index) = sender.send.iter().position(|sent| sent.name == *name) else {
                let sent = sender.send.iter().map(|sent| sent.name.as_str());
                let near = hardloop_core::input::nearest(name, sent);
                let near = near.map_or(String::new(), |near| format!("; it sends `{near}`"));
                return Err(format!(
                    "{taker} receives `{name}`, which {giver} does not send{near}"
                ));
            };
            let from = &sender.send[index].unit;
            let conversion = unit::conversion(from, unit).ok_or_else(|| {
                format!("{giver} sends `{name}` in `{from}`, which does not convert to the `{unit}` that {taker} receives")
            })?;
            Ok((index, conversion))
        });
        picks.collect()
    }
}
