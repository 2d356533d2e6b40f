//! The handshake in which each end describes itself, and the check that two ends are compatible.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use hardloop_core::signal::{
    Port, Span,
    unit::{self, Conversion},
};

/// How many signals can go each way.
pub(super) const MAX_SIGNALS: usize = 1000;
/// Of a signal's name, and of its unit, in bytes.
pub(super) const MAX_NAME_BYTES: usize = 100;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Handshake {
    pub(super) lockstep: bool,
    pub(super) period_ns: u64,
    pub(super) timeout_ns: u64,
    /// In the order of a sample's values.
    pub(super) send: Vec<SignalSpec>,
    pub(super) receive: Vec<SignalSpec>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct SignalSpec {
    pub(super) name: String,
    pub(super) unit: String,
}

impl From<&Port> for SignalSpec {
    fn from(port: &Port) -> Self {
        Self {
            name: port.name.clone(),
            unit: port.unit.clone(),
        }
    }
}

/// Where each received signal is in the peer's samples, and how its unit becomes ours.
pub(super) type SignalMap = Vec<(usize, Conversion)>;

/// Whether a name or a unit is short, and safe to print.
pub(super) fn is_printable(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES && !text.contains(char::is_control)
}

impl Handshake {
    /// Whether it is within the limits, and names no signal twice.
    pub(super) fn is_valid(&self) -> bool {
        [&self.send, &self.receive].into_iter().all(|signals| {
            let mut names = HashSet::new();
            signals.len() <= MAX_SIGNALS
                && signals.iter().all(|SignalSpec { name, unit }| {
                    is_printable(name) && is_printable(unit) && names.insert(name)
                })
        })
    }

    /// How to read the samples of `theirs`, or why the two are incompatible. Both directions are
    /// checked, so that both ends get the same result.
    pub(super) fn negotiate(&self, theirs: &Self) -> Result<SignalMap, String> {
        if self.lockstep != theirs.lockstep {
            let clock = |handshake: &Self| match handshake.lockstep {
                true => "on the free clock",
                false => "in real time",
            };
            let (ours, theirs) = (clock(self), clock(theirs));
            return Err(format!("this rig runs {ours}, and its peer {theirs}"));
        }
        if self.lockstep && self.period_ns != theirs.period_ns {
            let [ours, theirs] =
                [self, theirs].map(|handshake| Span::from_nanos(handshake.period_ns));
            return Err(format!(
                "this rig exchanges every {ours}, and its peer every {theirs}; \
                 lockstep takes the same `every` at both ends, which is by default the rig's step"
            ));
        }
        let signal_map = self.pick(theirs, ["this rig", "its peer"])?;
        theirs
            .pick(self, ["its peer", "this rig"])
            .map(|_| signal_map)
    }

    fn pick(
        &self,
        sender: &Self,
        [receiver_name, sender_name]: [&str; 2],
    ) -> Result<SignalMap, String> {
        if sender.period_ns >= self.timeout_ns {
            let [period, timeout] = [sender.period_ns, self.timeout_ns].map(Span::from_nanos);
            return Err(format!(
                "{sender_name} sends every {period}, and {receiver_name} times out after {timeout}"
            ));
        }
        let signal_map = self.receive.iter().map(|SignalSpec { name, unit }| {
            let Some(index) = sender.send.iter().position(|sent| sent.name == *name) else {
                let sent = sender.send.iter().map(|sent| sent.name.as_str());
                let near = hardloop_core::input::nearest(name, sent);
                let near = near.map_or(String::new(), |near| format!("; it sends `{near}`"));
                return Err(format!(
                    "{receiver_name} receives `{name}`, which {sender_name} does not send{near}"
                ));
            };
            let from = &sender.send[index].unit;
            let conversion = unit::conversion(from, unit).ok_or_else(|| {
                format!("{sender_name} sends `{name}` in `{from}`, which does not convert to the `{unit}` that {receiver_name} receives")
            })?;
            Ok((index, conversion))
        });
        signal_map.collect()
    }
}
