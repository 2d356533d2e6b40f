//! Where each signal of a sent message gets its value.

use super::{Reader, plan::Plan};
use crate::{
    dbc::{Message, Signal},
    node::{
        Input,
        sender::{Binding, Supply},
    },
    protection::Protection,
};
use hardloop_core::input::{self, Error, Place, Result};

impl Reader<'_> {
    fn constant_raw(&self, signal: &Signal, written: &input::Node) -> Result<u64> {
        let value = self.constant(signal, written)?;
        let encoded = signal.codec.exact_raw(value);
        if encoded.saturated {
            let (least, most) = signal.codec.range();
            return Err(written.error(format!(
                "{value} does not fit `{}`, which holds {least} to {most}",
                signal.name
            )));
        }
        Ok(encoded.raw)
    }

    pub(super) fn bindings(
        &mut self,
        plan: &Plan<'_>,
        protection: Option<&Protection>,
    ) -> Result<Vec<Binding>> {
        let message = &*plan.message;
        let mut bindings = self.unbound(plan)?;
        let units = self.units(plan)?;
        let mut set: Vec<(usize, &Place)> = Vec::new();
        let mut made_safe = set.clone();
        for table in ["safe", "values", "signals"] {
            for (index, entry) in plan.by_signal(table)? {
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
                let rivals = set
                    .iter()
                    .chain(other_safe)
                    .map(|&(other, _)| &message.signals[other]);
                check_room(message, signal, rivals, &entry.place)?;
                if table == "safe" {
                    bindings[index].safe =
                        Some(self.safe_raw(signal, bindings[index], &entry.node)?);
                    made_safe.push((index, &entry.place));
                    continue;
                }
                set.push((index, &entry.place));
                bindings[index].supply = if table == "signals"
                    && matches!(entry.node.value, input::Value::Text(_))
                {
                    let formula = entry.node.formula(self.scope)?;
                    let (name, unit) =
                        (format!("{}.{}", plan.name, entry.key), units[index].clone());
                    self.node.inputs.push(Input {
                        name,
                        source: formula.text,
                        place: formula.place,
                        unit,
                    });
                    let before_any_sample = bindings[index].safe.or(signal.start_raw).unwrap_or(0);
                    self.node
                        .held
                        .push(signal.codec.physical(before_any_sample));
                    Supply::Input(self.node.held.len() - 1)
                } else {
                    Supply::Constant(self.constant_raw(signal, &entry.node)?)
                };
            }
        }
        for (index, place) in set {
            check_page(message, &message.signals[index], &bindings, place)?;
        }
        Ok(bindings)
    }

    /// Each signal with nothing but its range: the database's, unless `ranges` corrects it.
    fn unbound(&self, plan: &Plan<'_>) -> Result<Vec<Binding>> {
        let signals = &plan.message.signals;
        let mut ranges: Vec<_> = signals.iter().map(Signal::range).collect();
        for (index, entry) in plan.by_signal("ranges")? {
            ranges[index] = Some(entry.node.interval(self.scope)?);
        }
        let bindings = signals.iter().zip(ranges).map(|(signal, range)| {
            let rounded = |limit| signal.codec.physical(signal.codec.raw(limit).raw);
            Binding {
                supply: Supply::Start,
                safe: None,
                range: range.map(|(least, most)| (rounded(least), rounded(most))),
            }
        });
        Ok(bindings.collect())
    }

    fn safe_raw(&self, signal: &Signal, binding: Binding, written: &input::Node) -> Result<u64> {
        let raw = self.constant_raw(signal, written)?;
        match binding.range {
            // A recorded run has sent what it has sent.
            Some((least, most))
                if binding.is_out_of_range(signal, raw) && !self.loader.is_replay() =>
            {
                let (name, value) = (&signal.name, signal.codec.physical(raw));
                let text = format!(
                    "the safe value {value} is outside the range of `{name}`, {least} to {most}"
                );
                Err(written.error(text).with_help(format!(
                    "choose one within it; or, if the DBC is wrong, add `ranges.{name} = [{}, {}]` to the message",
                    least.min(value),
                    most.max(value)
                )))
            }
            _ => Ok(raw),
        }
    }
}

/// Refuses a signal whose page a constant selector never chooses.
fn check_page(
    message: &Message,
    signal: &Signal,
    bindings: &[Binding],
    place: &Place,
) -> Result<()> {
    for selection in message.selections(signal) {
        if let Supply::Constant(raw) = bindings[selection.selector].supply
            && !selection.admits(raw)
        {
            let selector = &message.signals[selection.selector].name;
            let text = format!(
                "`{}` would never be sent, because `{selector}` is fixed at {raw}",
                signal.name
            );
            let help = format!("leave `{selector}` unset, and each page is sent in turn");
            return Err(Error::at(place, text).with_help(help));
        }
    }
    Ok(())
}

/// Refuses a signal that has no bits of its own in the frame.
fn check_room<'a>(
    message: &Message,
    signal: &Signal,
    mut rivals: impl Iterator<Item = &'a Signal>,
    place: &Place,
) -> Result<()> {
    let exclude_each_other = |other: &Signal| {
        message.selections(signal).any(|mine| {
            let apart = |&(from, to): &(u64, u64)| {
                mine.ranges
                    .iter()
                    .all(|&(low, high)| to < low || high < from)
            };
            message
                .selections(other)
                .any(|theirs| theirs.selector == mine.selector && theirs.ranges.iter().all(apart))
        })
    };
    let clash = rivals.find(|other| {
        other.codec.field.overlaps(&signal.codec.field) && !exclude_each_other(other)
    });
    let flaw = match clash {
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
    Err(Error::at(place, format!("`{}` {flaw}", signal.name)))
}
