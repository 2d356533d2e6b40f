//! The messages that a node receives.

use std::sync::Arc;

use super::{Reader, plan::Plan};
use crate::{
    codec::Value,
    dbc::{NULL_ADDRESS, Signal},
    node::{
        Route,
        receiver::{Aspect, Receiver},
    },
    protection::Protection,
};
use hardloop_core::{input::Result, signal::Port};

impl Reader<'_> {
    pub(super) fn receiver(&mut self, plan: &Plan<'_>) -> Result<()> {
        let protection = Protection::read(|key| plan.setting(key), &plan.message, self.scope)?;
        let mut message = Arc::clone(&plan.message);
        // A counter and a checksum need every code, whatever their names.
        for field in protection
            .iter()
            .flat_map(Protection::fields)
            .filter(|_| plan.message.j1939)
        {
            let signals = Arc::make_mut(&mut message).signals.iter_mut();
            for signal in signals.filter(|signal| signal.codec.field.overlaps(&field)) {
                signal.max_valid_raw = u64::MAX;
            }
        }
        let timeout = plan
            .get("timeout")
            .map(|timeout| match timeout.span(self.scope)? {
                span if span.is_zero() => Err(timeout.error("a time-out must be longer than zero")),
                span => Ok(span.steps_to_cover(self.step)),
            })
            .transpose()?;
        if let (None, Some(safe)) = (timeout, plan.get("safe")) {
            let text = format!(
                "`{}` has no `timeout`, so its safe values hold only until the first frame",
                plan.name
            );
            self.loader.warn(safe.error(text));
        }

        let mut safe: Vec<_> = message.signals.iter().map(resting_value).collect();
        for (index, entry) in plan.by_signal("safe")? {
            safe[index] = match self.constant(&message.signals[index], &entry.node)? {
                Value::Integer(whole) => whole as f64,
                Value::Real(value) => value,
            };
        }
        let units = self.units(plan)?;
        let mut reads = Vec::new();
        for (index, signal) in message.signals.iter().enumerate() {
            let short = signal
                .short_name
                .iter()
                .filter(|short| message.signals.iter().all(|other| other.name != **short));
            for name in std::iter::once(&signal.name).chain(short) {
                self.node
                    .outputs
                    .push(Port::new(format!("{}.{name}", plan.name), &units[index]));
                reads.push((index, Aspect::Value(safe[index])));
            }
            if signal.has_indicators() {
                let name = format!("{}.{}.status", plan.name, signal.name);
                self.node.outputs.push(Port::new(name, ""));
                reads.push((index, Aspect::Status));
            }
        }

        let node = &mut self.node;
        let mut receiver = Receiver::new(
            Arc::clone(&message),
            &reads,
            protection,
            timeout.unwrap_or(u64::MAX),
            self.step,
            &mut node.published,
        );
        let emulates_v0_1 = self.loader.emulates_v0_1();
        receiver.takes_short_pages = !emulates_v0_1;
        receiver.keeps_to_one_source = message.j1939
            && message.id.source() == NULL_ADDRESS
            && !plan.takes_any_source()
            && !emulates_v0_1;
        for &(status, unit) in receiver.status() {
            let hidden = message.signals.iter().any(|signal| signal.name == status);
            let name = format!(
                "{}.{}{status}",
                plan.name,
                if hidden { "frame." } else { "" }
            );
            node.outputs.push(Port::new(name, unit));
        }
        node.add_route(message.filter(), Route::Receiver(node.receivers.len()));
        node.receivers.push(receiver);
        Ok(())
    }
}

/// The safe value where the rig states none. Raw zero would be the far end of an offset signal.
fn resting_value(signal: &Signal) -> f64 {
    let (least, most) = signal.codec.range();
    let start = signal
        .start_raw
        .filter(|&raw| signal.indicator(raw).is_none())
        .map(|raw| signal.codec.physical(raw))
        .filter(|value| value.is_finite());
    start.unwrap_or(0_f64.max(least).min(most))
}
