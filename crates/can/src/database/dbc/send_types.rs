//! When a message is sent, by the attributes of Vector's interaction layer.

use super::attributes::{Attributes, Definitions};
use crate::database::{Message, SendType, Trigger};

/// What the name of a send type says. Each car maker has its own words for these.
#[derive(Clone, Copy, Default)]
struct SendTypeFlags {
    cyclic: bool,
    on_change: bool,
    if_active: bool,
    repeats: bool,
}

impl SendTypeFlags {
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
    /// `of_signals` has the attributes of each signal.
    pub(super) fn apply_send_types(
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
        let mut message_flags = SendTypeFlags::of(name);
        message_flags.repeats |= self.fast_cycle_ms.is_some();
        let mut has_cyclic_signal = false;
        for (signal, own) in self.signals.iter_mut().zip(of_signals) {
            let signal_flags = SendTypeFlags::of(definitions.text(own, "GenSigSendType"));
            has_cyclic_signal |= signal_flags.cyclic;
            let flags = if signal_flags.is_event() {
                signal_flags
            } else {
                message_flags
            };
            // A multiplexer cycles through its values, so it never counts as active.
            let is_trigger = flags.on_change || flags.if_active && !signal.is_multiplexer;
            signal.trigger = is_trigger.then(|| Trigger {
                inactive_raw: (flags.if_active && !signal.is_multiplexer).then(|| {
                    signal
                        .raw_of_attribute(own, "GenSigInactiveValue", definitions)
                        .unwrap_or(0)
                }),
                on_change: flags.on_change,
                repeats: flags.repeats && self.repetitions > 0,
            });
        }

        // A message without a send type follows its signals. If the file has no send types, the
        // cycle time applies.
        let follows_signals = self.signals.iter().any(|signal| signal.trigger.is_some())
            && !has_cyclic_signal
            && (name.is_some() || self.cycle_ms.is_none());
        self.send_type = match message_flags {
            SendTypeFlags {
                cyclic: true,
                on_change: true,
                ..
            } => SendType::CyclicAndOnChange,
            SendTypeFlags { cyclic: true, .. } => SendType::Cyclic,
            SendTypeFlags {
                if_active: true, ..
            } => SendType::IfActive,
            SendTypeFlags {
                on_change: true, ..
            } => SendType::OnChange,
            _ if follows_signals => SendType::BySignals,
            _ => SendType::Unstated,
        };
    }
}
