//! The multiplex groups of a message: those that are sent in turn, and those of the safe state. A
//! group is the set of signals that one setting of the multiplexers selects.

use super::binding::{Binding, ValueSource};
use crate::database::{Message, Signal};

/// The multiplexers of one multiplex group, as signal indices and raw values.
pub(super) type MuxGroup = Vec<(usize, u64)>;

/// The most safe multiplex groups of one signal that many values of its multiplexers choose.
const MAX_GROUPS_OF_SIGNAL: usize = 256;

/// Whether `fuller` has every setting of `page`.
fn covers(superset: &MuxGroup, group: &MuxGroup) -> bool {
    group.iter().all(|setting| superset.contains(setting))
}

/// The settings of the multiplexers that the rig leaves free, such that every signal is in one.
pub(super) fn cyclic(message: &Message, bindings: &[Binding]) -> Vec<MuxGroup> {
    let mut groups: Vec<MuxGroup> = Vec::new();
    'signals: for signal in &message.signals {
        let mut group = MuxGroup::new();
        for mux_condition in message.mux_conditions(signal) {
            match bindings[mux_condition.multiplexer].source {
                ValueSource::StartOffset => group.extend(
                    mux_condition
                        .ranges
                        .first()
                        .map(|&(from, _)| (mux_condition.multiplexer, from)),
                ),
                ValueSource::Constant(raw) if !mux_condition.contains(raw) => continue 'signals,
                ValueSource::Constant(_) | ValueSource::Input(_) => {}
            }
        }
        group.sort_unstable();
        groups.push(group);
    }
    // A multiplex group that only leaves out a multiplexer of another multiplex group adds nothing
    // to it.
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut kept: Vec<MuxGroup> = Vec::new();
    for group in groups {
        if !kept.iter().any(|superset| covers(superset, &group)) {
            kept.push(group);
        }
    }
    kept.sort_unstable();
    if kept.is_empty() {
        vec![MuxGroup::new()]
    } else {
        kept
    }
}

/// Every multiplex group that carries a safe value, whatever the rig's formulas have chosen. The
/// multiplex group that a multiplexer's own safe value chooses is the last.
pub(super) fn safe(message: &Message, bindings: &[Binding], cyclic: &[MuxGroup]) -> Vec<MuxGroup> {
    let (mut groups, mut chosen) = (Vec::new(), Vec::new());
    for (index, (signal, binding)) in message.signals.iter().zip(bindings).enumerate() {
        let Some(raw) = binding.safe else {
            continue;
        };
        for mut group in groups_carrying(message, signal, bindings) {
            if signal.is_multiplexer {
                group.push((index, raw));
                chosen.push(group);
            } else {
                groups.extend(
                    cyclic
                        .iter()
                        .filter(|cyclic| covers(cyclic, &group))
                        .cloned(),
                );
                groups.push(group);
            }
        }
    }
    groups.sort_unstable();
    groups.append(&mut chosen);
    let mut kept: Vec<MuxGroup> = Vec::new();
    for group in groups {
        kept.retain(|earlier| !covers(&group, earlier));
        if !kept.iter().any(|superset| covers(superset, &group)) {
            kept.push(group);
        }
    }
    kept
}

/// The settings of its multiplexers under which `signal` may have been sent, or else one under
/// which it can be.
fn groups_carrying(message: &Message, signal: &Signal, bindings: &[Binding]) -> Vec<MuxGroup> {
    let mut groups = vec![MuxGroup::new()];
    for mux_condition in message.mux_conditions(signal) {
        let max = message.signals[mux_condition.multiplexer]
            .codec
            .field
            .max_raw();
        let admitted = (mux_condition.ranges.iter()).flat_map(|&(from, to)| from..=to.min(max));
        let values: Vec<u64> = match bindings[mux_condition.multiplexer].source {
            ValueSource::Input(_) => admitted.take(MAX_GROUPS_OF_SIGNAL).collect(),
            ValueSource::Constant(raw) if mux_condition.contains(raw) => vec![raw],
            ValueSource::Constant(_) | ValueSource::StartOffset => admitted.take(1).collect(),
        };
        let with_each_value = groups.iter().flat_map(|group| {
            let with = |&raw: &u64| [group, &[(mux_condition.multiplexer, raw)][..]].concat();
            values.iter().map(with)
        });
        groups = with_each_value.take(MAX_GROUPS_OF_SIGNAL).collect();
    }
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups
}
