//! Saving and restoring lists and optional values, in a state of fixed size.

use hardloop_core::signal::StateVisitor;

/// Visits a list as `capacity` items, so that a state always has one size.
pub(crate) fn visit_list<T: Copy>(
    list: &mut Vec<T>,
    capacity: usize,
    blank: T,
    state: &mut StateVisitor<'_>,
    visit: impl Fn(&mut T, &mut StateVisitor<'_>),
) {
    let mut length = list.len();
    state.count(&mut length);
    list.resize(capacity, blank);
    list.iter_mut().for_each(|item| visit(item, state));
    list.truncate(length);
}

pub(crate) fn visit_optional(step: &mut Option<u64>, state: &mut StateVisitor<'_>) {
    let mut word = step.unwrap_or(u64::MAX);
    state.word(&mut word);
    *step = (word < u64::MAX).then_some(word);
}
