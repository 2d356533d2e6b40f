//! Which signal selects which, in a multiplexed message.

use super::parser::SignalText;
use super::{Problem, Selection};

/// No real message nests its selectors deeper, so a longer chain is a circle.
const MAX_DEPTH: usize = 64;

/// Gives each `m3` signal that no `SG_MUL_VAL_` mentions its selector, and a flaw to each signal
/// whose presence cannot be told. Selectors are then counted among the signals that have no flaw.
pub(super) fn link(signals: &mut [SignalText], emulates_v0_1: bool, warnings: &mut Vec<Problem>) {
    let is_root = |text: &SignalText| {
        text.signal.is_selector && text.selected_by.is_none() && text.signal.selection.is_none()
    };
    let roots: Vec<_> = (0..signals.len())
        .filter(|&index| is_root(&signals[index]))
        .collect();
    let mut values = signals.iter().filter_map(|text| text.selected_by);
    let has_one_page = values
        .next()
        .is_some_and(|first| values.all(|value| value == first));
    for text in signals
        .iter_mut()
        .filter(|text| text.signal.selection.is_none())
    {
        let (Some(value), None) = (text.selected_by, &text.flaw) else {
            continue;
        };
        match roots[..] {
            [selector] => {
                let ranges = vec![(value, value)];
                text.signal.selection = Some(Selection { selector, ranges });
            }
            // Release 0.1 read all pages at once, and its recordings have their signals.
            [] if emulates_v0_1 => {}
            [] if has_one_page => {
                let message = format!(
                    "`{}` is multiplexed, but its message has one page and no selector (`M`); it is read as always present",
                    text.signal.name
                );
                warnings.push(Problem::new(text.at, message));
            }
            [] => {
                text.flaw = Some(
                    "it is multiplexed, but its message has no selector: mark that with `M`".into(),
                )
            }
            _ => {
                text.flaw = Some(
                    "its message has several selectors, and no SG_MUL_VAL_ says which is its own"
                        .into(),
                );
            }
        }
    }

    for index in 0..signals.len() {
        let selector_of =
            |text: &SignalText| Some(&signals[text.signal.selection.as_ref()?.selector]);
        let chain =
            || std::iter::successors(selector_of(&signals[index]), |text| selector_of(text));
        let flaw = match chain().nth(MAX_DEPTH) {
            Some(_) => Some("its selectors select each other in a circle".into()),
            None => (chain().find(|text| text.flaw.is_some()))
                .map(|text| format!("its selector `{}` is left out", text.signal.name)),
        };
        signals[index].flaw = signals[index].flaw.take().or(flaw);
    }

    let count_before = |kept: &mut usize, text: &SignalText| {
        Some(std::mem::replace(
            kept,
            *kept + usize::from(text.flaw.is_none()),
        ))
    };
    let places: Vec<_> = signals.iter().scan(0, count_before).collect();
    for selection in signals
        .iter_mut()
        .filter_map(|text| text.signal.selection.as_mut())
    {
        selection.selector = places[selection.selector];
    }
}
