//! Which signal selects which, in a multiplexed message.

use super::{parser::ParsedSignal, problem::Problem};
use crate::database::MuxCondition;

/// No real message nests its multiplexers deeper, so a longer chain is a cycle.
const MAX_DEPTH: usize = 64;

/// Gives each `m3` signal that no `SG_MUL_VAL_` mentions its multiplexer, and marks a signal as
/// unusable if its presence cannot be determined. Multiplexer indices then count only the usable
/// signals.
pub(super) fn resolve(
    signals: &mut [ParsedSignal],
    emulates_v0_1: bool,
    warnings: &mut Vec<Problem>,
) {
    let is_root = |text: &ParsedSignal| {
        text.signal.is_multiplexer
            && text.selected_by.is_none()
            && text.signal.mux_condition.is_none()
    };
    let roots: Vec<_> = (0..signals.len())
        .filter(|&index| is_root(&signals[index]))
        .collect();
    let mut values = signals.iter().filter_map(|text| text.selected_by);
    let has_one_group = values
        .next()
        .is_some_and(|first| values.all(|value| value == first));
    for text in signals
        .iter_mut()
        .filter(|text| text.signal.mux_condition.is_none())
    {
        let (Some(value), None) = (text.selected_by, &text.unusable) else {
            continue;
        };
        match roots[..] {
            [multiplexer] => {
                let ranges = vec![(value, value)];
                text.signal.mux_condition = Some(MuxCondition {
                    multiplexer,
                    ranges,
                });
            }
            // Release 0.1 read all multiplex groups at once, and its recordings have their signals.
            [] if emulates_v0_1 => {}
            [] if has_one_group => {
                let message = format!(
                    "`{}` is multiplexed, but its message has one page and no selector (`M`); it is read as always present",
                    text.signal.name
                );
                warnings.push(Problem::new(text.at, message));
            }
            [] => {
                text.unusable = Some(
                    "it is multiplexed, but its message has no selector: mark that with `M`".into(),
                )
            }
            _ => {
                text.unusable = Some(
                    "its message has several selectors, and no SG_MUL_VAL_ says which is its own"
                        .into(),
                );
            }
        }
    }

    for index in 0..signals.len() {
        let selector_of =
            |text: &ParsedSignal| Some(&signals[text.signal.mux_condition.as_ref()?.multiplexer]);
        let chain =
            || std::iter::successors(selector_of(&signals[index]), |text| selector_of(text));
        let unusable = match chain().nth(MAX_DEPTH) {
            Some(_) => Some("its selectors select each other in a circle".into()),
            None => (chain().find(|text| text.unusable.is_some()))
                .map(|text| format!("its selector `{}` is left out", text.signal.name)),
        };
        signals[index].unusable = signals[index].unusable.take().or(unusable);
    }

    let count_before = |kept: &mut usize, text: &ParsedSignal| {
        Some(std::mem::replace(
            kept,
            *kept + usize::from(text.unusable.is_none()),
        ))
    };
    let places: Vec<_> = signals.iter().scan(0, count_before).collect();
    for mux_condition in signals
        .iter_mut()
        .filter_map(|text| text.signal.mux_condition.as_mut())
    {
        mux_condition.multiplexer = places[mux_condition.multiplexer];
    }
}
