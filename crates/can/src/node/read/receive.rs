//! The messages that a node receives.

use std::sync::Arc;

use super::{NodeBuilder, selection::MessageSpec};
use crate::{
    codec::Value,
    database::{NULL_ADDRESS, Signal},
    node::{
        Route,
        receiver::{OutputKind, Receiver},
    },
    protection::Protection,
};
use hardloop_core::{input::Result, signal::Port};

impl NodeBuilder<'_> {
    pub(super) fn receiver(&mut self, spec: &MessageSpec<'_>) -> Result<()> {
        let protection = Protection::read(|key| spec.setting(key), &spec.message, self.scope)?;
        let mut message = Arc::clone(&spec.message);
        // A counter and a checksum need every code, whatever their names.
        for field in protection
            .iter()
            .flat_map(Protection::fields)
            .filter(|_| spec.message.j1939)
        {
            let signals = Arc::make_mut(&mut message).signals.iter_mut();
            for signal in signals.filter(|signal| signal.codec.field.overlaps(&field)) {
                signal.max_valid_raw = u64::MAX;
            }
        }
        let timeout = spec
            .get("timeout")
            .map(|timeout| match timeout.span(self.scope)? {
                span if span.is_zero() => Err(timeout.error("a time-out must be longer than zero")),
                span => Ok(span.steps_to_cover(self.step)),
            })
            .transpose()?;
        if let (None, Some(safe)) = (timeout, spec.get("safe")) {
            let text = format!(
                "`{}` has no `timeout`, so its safe values hold only until the first frame",
                spec.name
            );
            self.loader.warn(safe.error(text));
        }

        let mut safe: Vec<_> = message.signals.iter().map(default_safe_value).collect();
        for (index, entry) in spec.by_signal("safe")? {
            safe[index] = match self.constant(&message.signals[index], &entry.node)? {
                Value::Integer(whole) => whole as f64,
                Value::Real(value) => value,
            };
        }
        let units = self.units(spec)?;
        let mut reads = Vec::new();
        for (index, signal) in message.signals.iter().enumerate() {
            let short = signal
                .short_name
                .iter()
                .filter(|short| message.signals.iter().all(|other| other.name != **short));
            for name in std::iter::once(&signal.name).chain(short) {
                self.node
                    .outputs
                    .push(Port::new(format!("{}.{name}", spec.name), &units[index]));
                reads.push((index, OutputKind::Value(safe[index])));
            }
            if signal.has_indicators() {
                let name = format!("{}.{}.status", spec.name, signal.name);
                self.node.outputs.push(Port::new(name, ""));
                reads.push((index, OutputKind::Status));
            }
        }

        let node = &mut self.node;
        let mut receiver = Receiver::new(
            Arc::clone(&message),
            &reads,
            protection,
            timeout.unwrap_or(u64::MAX),
            self.step,
            &mut node.output_values,
        );
        let emulates_v0_1 = self.loader.emulates_v0_1();
        receiver.accepts_short_groups = !emulates_v0_1;
        receiver.locks_to_first_source = message.j1939
            && message.id.source() == NULL_ADDRESS
            && !spec.takes_any_source()
            && !emulates_v0_1;
        for &(status, unit) in receiver.status() {
            let hidden = message.signals.iter().any(|signal| signal.name == status);
            let name = format!(
                "{}.{}{status}",
                spec.name,
                if hidden { "frame." } else { "" }
            );
            node.outputs.push(Port::new(name, unit));
        }
        node.add_route(message.filter(), Route::Receiver(node.receivers.len()));
        node.receivers.push(receiver);
        Ok(())
    }
}

/// The safe value where the rig states none. Raw zero would be the extreme of a signal with an
/// offset.
fn default_safe_value(signal: &Signal) -> f64 {
    let (min, max) = signal.codec.range();
    let start = signal
        .start_raw
        .filter(|&raw| signal.indicator(raw).is_none())
        .map(|raw| signal.codec.physical(raw))
        .filter(|value| value.is_finite());
    start.unwrap_or(0_f64.max(min).min(max))
}
