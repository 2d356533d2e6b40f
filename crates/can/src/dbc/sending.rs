//! When a message is sent, by the attributes of Vector's interaction layer.

use super::Message;
use super::attributes::{Attributes, Definitions};

/// When a database says that a message is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendType {
    /// It does not say.
    Unstated,
    /// At the cycle time.
    Cyclic,
    /// When a signal changes.
    OnChange,
    /// Both.
    CyclicAndOnChange,
    /// While a signal is active.
    IfActive,
    /// Only when the send type of one of its signals says so.
    BySignals,
}

/// How a signal makes its message go out between the cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    /// Whether each change sends a frame.
    pub on_change: bool,
    /// The bits at which it is inactive, if any others keep the message at its fast cycle.
    pub inactive_raw: Option<u64>,
    /// Whether the frame of a change, or of the return to inactive, is repeated.
    pub repeats: bool,
}

/// What the name of a send type says. Each car maker has its own words for these.
#[derive(Clone, Copy, Default)]
struct Meaning {
    cyclic: bool,
    on_change: bool,
    if_active: bool,
    repeats: bool,
}

impl Meaning {
    fn of(name: Option<&str>) -> Self {
        let name = name
            .unwrap_or_default()
            .to_ascii_lowercase()
            .replace(['_', ' '], "");
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        Self {
            cyclic: has(&["cycl", "periodic"]) && !has(&["cyclicifactive"])
                || ["ce", "ca"].contains(&&*name),
            on_change: has(&["event", "spontan", "change", "trigger", "onwrite"]) || name == "ce",
            if_active: has(&["ifactive"]) || name == "ca",
            repeats: has(&["repet"]),
        }
    }

    fn is_event(self) -> bool {
        self.on_change || self.if_active
    }
}

impl Message {
    /// The cycle time in milliseconds, unless only events send the message.
    pub fn period_ms(&self) -> Option<f64> {
        self.cycle_ms.filter(|_| !self.is_event_driven())
    }

    /// Whether only events send it.
    pub fn is_event_driven(&self) -> bool {
        matches!(
            self.send_type,
            SendType::OnChange | SendType::IfActive | SendType::BySignals
        )
    }

    /// `of_signals` has the attributes of each signal.
    pub(super) fn take_send_types(
        &mut self,
        own: &Attributes,
        of_signals: &[Attributes],
        definitions: &Definitions<'_>,
    ) {
        let number = |name| definitions.positive(own, name);
        self.cycle_ms = number("GenMsgCycleTime");
        self.fast_cycle_ms = number("GenMsgCycleTimeFast").or(number("GenMsgCycleTimeActive"));
        self.start_delay_ms = number("GenMsgStartDelayTime");
        self.min_gap_ms = number("GenMsgDelayTime");
        self.repetitions = number("GenMsgNrOfRepetition").map_or(0, |count| count as u32);

        let name = definitions.text(own, "GenMsgSendType");
        let mut whole = Meaning::of(name);
        whole.repeats |= self.fast_cycle_ms.is_some();
        let mut has_cyclic_signal = false;
        for (signal, own) in self.signals.iter_mut().zip(of_signals) {
            let its = Meaning::of(definitions.text(own, "GenSigSendType"));
            has_cyclic_signal |= its.cyclic;
            let meaning = if its.is_event() { its } else { whole };
            // A selector is at each of its values in turn, which makes nothing active.
            let is_trigger = meaning.on_change || meaning.if_active && !signal.is_selector;
            signal.trigger = is_trigger.then(|| Trigger {
                inactive_raw: (meaning.if_active && !signal.is_selector).then(|| {
                    signal
                        .raw_of_attribute(own, "GenSigInactiveValue", definitions)
                        .unwrap_or(0)
                }),
                on_change: meaning.on_change,
                repeats: meaning.repeats && self.repetitions > 0,
            });
        }

        // A message of no send type follows its signals. In a file of no send types, a cycle time holds.
        let follows_signals = self.signals.iter().any(|signal| signal.trigger.is_some())
            && !has_cyclic_signal
            && (name.is_some() || self.cycle_ms.is_none());
        self.send_type = match whole {
            Meaning {
                cyclic: true,
                on_change: true,
                ..
            } => SendType::CyclicAndOnChange,
            Meaning { cyclic: true, .. } => SendType::Cyclic,
            Meaning {
                if_active: true, ..
            } => SendType::IfActive,
            Meaning {
                on_change: true, ..
            } => SendType::OnChange,
            _ if follows_signals => SendType::BySignals,
            _ => SendType::Unstated,
        };
    }
}
