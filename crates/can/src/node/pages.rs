//! The pages of a multiplexed message: those that take turns, and those of the safe state.

use super::sender::{Binding, Supply};
use crate::dbc::{Message, Signal};

/// The selectors of one page, as signal indices and raw values.
pub(super) type Page = Vec<(usize, u64)>;

/// The most safe pages of one signal that many values of its selectors choose.
const MAX_PAGES_OF_SIGNAL: usize = 256;

/// Whether `fuller` has every setting of `page`.
fn covers(fuller: &Page, page: &Page) -> bool {
    page.iter().all(|setting| fuller.contains(setting))
}

/// The settings of the selectors that the rig leaves free, such that every signal is in one.
pub(super) fn live(message: &Message, bindings: &[Binding]) -> Vec<Page> {
    let mut pages: Vec<Page> = Vec::new();
    'signals: for signal in &message.signals {
        let mut page = Page::new();
        for selection in message.selections(signal) {
            match bindings[selection.selector].supply {
                Supply::Start => page.extend(
                    selection
                        .ranges
                        .first()
                        .map(|&(from, _)| (selection.selector, from)),
                ),
                Supply::Constant(raw) if !selection.admits(raw) => continue 'signals,
                Supply::Constant(_) | Supply::Input(_) => {}
            }
        }
        page.sort_unstable();
        pages.push(page);
    }
    // A page that only leaves out a selector of another page adds nothing to it.
    pages.sort_by_key(|page| std::cmp::Reverse(page.len()));
    let mut kept: Vec<Page> = Vec::new();
    for page in pages {
        if !kept.iter().any(|fuller| covers(fuller, &page)) {
            kept.push(page);
        }
    }
    kept.sort_unstable();
    if kept.is_empty() {
        vec![Page::new()]
    } else {
        kept
    }
}

/// Every page that carries a safe value, whatever the rig's formulas have chosen. The page that a
/// selector's own safe value chooses is the last.
pub(super) fn safe(message: &Message, bindings: &[Binding], live: &[Page]) -> Vec<Page> {
    let (mut pages, mut chosen) = (Vec::new(), Vec::new());
    for (index, (signal, binding)) in message.signals.iter().zip(bindings).enumerate() {
        let Some(raw) = binding.safe else {
            continue;
        };
        for mut page in choosing(message, signal, bindings) {
            if signal.is_selector {
                page.push((index, raw));
                chosen.push(page);
            } else {
                pages.extend(live.iter().filter(|live| covers(live, &page)).cloned());
                pages.push(page);
            }
        }
    }
    pages.sort_unstable();
    pages.append(&mut chosen);
    let mut kept: Vec<Page> = Vec::new();
    for page in pages {
        kept.retain(|earlier| !covers(&page, earlier));
        if !kept.iter().any(|fuller| covers(fuller, &page)) {
            kept.push(page);
        }
    }
    kept
}

/// The settings of its selectors under which `signal` may have been sent, or else one under which
/// it can be.
fn choosing(message: &Message, signal: &Signal, bindings: &[Binding]) -> Vec<Page> {
    let mut pages = vec![Page::new()];
    for selection in message.selections(signal) {
        let most = message.signals[selection.selector].codec.field.max_raw();
        let admitted = (selection.ranges.iter()).flat_map(|&(from, to)| from..=to.min(most));
        let values: Vec<u64> = match bindings[selection.selector].supply {
            Supply::Input(_) => admitted.take(MAX_PAGES_OF_SIGNAL).collect(),
            Supply::Constant(raw) if selection.admits(raw) => vec![raw],
            Supply::Constant(_) | Supply::Start => admitted.take(1).collect(),
        };
        let with_each_value = pages.iter().flat_map(|page| {
            let with = |&raw: &u64| [page, &[(selection.selector, raw)][..]].concat();
            values.iter().map(with)
        });
        pages = with_each_value.take(MAX_PAGES_OF_SIGNAL).collect();
    }
    pages.iter_mut().for_each(|page| page.sort_unstable());
    pages
}
