//! Where each signal of a sent message gets its value.

use super::{NodeBuilder, selection::MessageSpec};
use crate::{
    database::{Message, Signal},
    node::{
        Input,
        binding::{Binding, ValueSource},
    },
    protection::Protection,
};
use hardloop_core::input::{self, Error, Place, Result};

impl NodeBuilder<'_> {
    fn constant_raw(&self, signal: &Signal, written: &input::Node) -> Result<u64> {
        let value = self.constant(signal, written)?;
        let encoded = signal.codec.exact_raw(value);
        if encoded.saturated {
            let (min, max) = signal.codec.range();
            return Err(written.error(format!(
                "{value} does not fit `{}`, which holds {min} to {max}",
                signal.name
            )));
        }
        Ok(encoded.raw)
    }

    pub(super) fn bindings(
        &mut self,
        spec: &MessageSpec<'_>,
        protection: Option<&Protection>,
    ) -> Result<Vec<Binding>> {
        let message = &*spec.message;
        let mut bindings = self.default_bindings(spec)?;
        let units = self.units(spec)?;
        let mut set: Vec<(usize, &Place)> = Vec::new();
        let mut made_safe = set.clone();
        for table in ["safe", "values", "signals"] {
            for (index, entry) in spec.by_signal(table)? {
                let signal = &message.signals[index];
                if protection.is_some_and(|protection| {
                    protection
                        .fields()
                        .any(|field| field.overlaps(&signal.codec.field))
                }) {
                    return Err(Error::at(
                        &entry.place,
                        format!(
                            "`{}` shares bits with the message's counter or checksum",
                            signal.name
                        ),
                    ));
                }
                let other_safe = made_safe.iter().filter(|(other, _)| *other != index);
                let others = set
                    .iter()
                    .chain(other_safe)
                    .map(|&(other, _)| &message.signals[other]);
                check_overlap(message, signal, others, &entry.place)?;
                if table == "safe" {
                    bindings[index].safe =
                        Some(self.safe_raw(signal, bindings[index], &entry.node)?);
                    made_safe.push((index, &entry.place));
                    continue;
                }
                set.push((index, &entry.place));
                bindings[index].source = if table == "signals"
                    && matches!(entry.node.value, input::Value::Text(_))
                {
                    let formula = entry.node.formula(self.scope)?;
                    let (name, unit) =
                        (format!("{}.{}", spec.name, entry.key), units[index].clone());
                    self.node.inputs.push(Input {
                        name,
                        source: formula.text,
                        place: formula.place,
                        unit,
                    });
                    let before_any_sample = bindings[index].safe.or(signal.start_raw).unwrap_or(0);
                    self.node
                        .input_values
                        .push(signal.codec.physical(before_any_sample));
                    ValueSource::Input(self.node.input_values.len() - 1)
                } else {
                    ValueSource::Constant(self.constant_raw(signal, &entry.node)?)
                };
            }
        }
        for (index, place) in set {
            check_mux_condition(message, &message.signals[index], &bindings, place)?;
        }
        Ok(bindings)
    }

    /// Each signal with nothing but its range: the database's, unless `ranges` corrects it.
    fn default_bindings(&self, spec: &MessageSpec<'_>) -> Result<Vec<Binding>> {
        let signals = &spec.message.signals;
        let mut ranges: Vec<_> = signals.iter().map(Signal::range).collect();
        for (index, entry) in spec.by_signal("ranges")? {
            ranges[index] = Some(entry.node.interval(self.scope)?);
        }
        let bindings = signals.iter().zip(ranges).map(|(signal, range)| {
            let rounded = |limit| signal.codec.physical(signal.codec.raw(limit).raw);
            Binding {
                source: ValueSource::StartOffset,
                safe: None,
                range: range.map(|(min, max)| (rounded(min), rounded(max))),
            }
        });
        Ok(bindings.collect())
    }

    fn safe_raw(&self, signal: &Signal, binding: Binding, written: &input::Node) -> Result<u64> {
        let raw = self.constant_raw(signal, written)?;
        match binding.range {
            // A recording must replay even if its safe value is out of range.
            Some((min, max))
                if binding.is_out_of_range(signal, raw) && !self.loader.is_replay() =>
            {
                let (name, value) = (&signal.name, signal.codec.physical(raw));
                let text = format!(
                    "the safe value {value} is outside the range of `{name}`, {min} to {max}"
                );
                Err(written.error(text).with_help(format!(
                    "choose one within it; or, if the DBC is wrong, add `ranges.{name} = [{}, {}]` to the message",
                    min.min(value),
                    max.max(value)
                )))
            }
            _ => Ok(raw),
        }
    }
}

/// Refuses a signal whose multiplex group a constant multiplexer never chooses.
fn check_mux_condition(
    message: &Message,
    signal: &Signal,
    bindings: &[Binding],
    place: &Place,
) -> Result<()> {
    for mux_condition in message.mux_conditions(signal) {
        if let ValueSource::Constant(raw) = bindings[mux_condition.multiplexer].source
            && !mux_condition.contains(raw)
        {
            let multiplexer = &message.signals[mux_condition.multiplexer].name;
            let text = format!(
                "`{}` would never be sent, because `{multiplexer}` is fixed at {raw}",
                signal.name
            );
            let help = format!("leave `{multiplexer}` unset, and each page is sent in turn");
            return Err(Error::at(place, text).with_help(help));
        }
    }
    Ok(())
}

/// Refuses a signal that has no bits of its own in the frame.
fn check_overlap<'a>(
    message: &Message,
    signal: &Signal,
    mut others: impl Iterator<Item = &'a Signal>,
    place: &Place,
) -> Result<()> {
    let exclude_each_other = |other: &Signal| {
        message.mux_conditions(signal).any(|mine| {
            let apart = |&(from, to): &(u64, u64)| {
                mine.ranges
                    .iter()
                    .all(|&(low, high)| to < low || high < from)
            };
            message.mux_conditions(other).any(|theirs| {
                theirs.multiplexer == mine.multiplexer && theirs.ranges.iter().all(apart)
            })
        })
    };
    let clash = others.find(|other| {
        other.codec.field.overlaps(&signal.codec.field) && !exclude_each_other(other)
    });
    let cause = match clash {
        Some(other) if other.name == signal.name => "is in both `values` and `signals`".to_owned(),
        Some(other) => format!(
            "shares bits with `{}`, so only one of them can be sent",
            other.name
        ),
        None if signal.codec.field.bytes_needed() > message.length => format!(
            "reaches past the {} bytes of `{}`",
            message.length, message.name
        ),
        None => return Ok(()),
    };
    Err(Error::at(place, format!("`{}` {cause}", signal.name)))
}
