//! When a message is sent: by the rig's keys, or else by the DBC's send types.

use super::{NodeBuilder, selection::MessageSpec};
use crate::{
    database::SendType,
    node::{
        events::EventRules,
        schedule::{Cycle, StartOffset},
        sender::SendTiming,
    },
};
use hardloop_core::{
    input::{self, Result},
    signal::Span,
};

fn span_of(milliseconds: Option<f64>) -> Option<Span> {
    milliseconds.map(|milliseconds| Span::from_nanos((milliseconds * 1e6).round() as u64))
}

impl NodeBuilder<'_> {
    pub(super) fn period(&self, every: &input::Node) -> Result<Span> {
        match every.span(self.scope)? {
            period if period < self.step => {
                Err(every.error(format!("{period} is shorter than the step, {}", self.step)))
            }
            period => Ok(period),
        }
    }

    /// When a message is sent, or `None` if nothing says. `fallback` is the rest-bus's period.
    pub(super) fn timing(
        &self,
        spec: &MessageSpec<'_>,
        fallback: Option<Span>,
    ) -> Result<Option<SendTiming>> {
        let (message, steps) = (&spec.message, |span: Span| span.steps_to_cover(self.step));
        let every = spec.get("every").map(|it| self.period(it)).transpose()?;
        let on_change = spec.get("on_change").map(|it| it.boolean(self.scope));
        let on_change = on_change.transpose()?;
        let has_events = on_change.unwrap_or(every.is_none());
        let has_send_types = has_events && !self.loader.emulates_v0_1();

        let signals = message
            .signals
            .iter()
            .enumerate()
            .filter(|_| has_send_types);
        let triggers: Vec<_> = signals
            .filter_map(|(index, signal)| Some((index, signal.trigger?)))
            .collect();
        let on_any_change = on_change.unwrap_or(
            has_events
                && triggers.is_empty()
                && matches!(
                    message.send_type,
                    SendType::OnChange | SendType::CyclicAndOnChange
                ),
        );
        let has_events = on_any_change || !triggers.is_empty();
        let gap = match spec.setting("min_gap") {
            Some(gap) if !has_events && !gap.shared => {
                return Err(gap
                    .written
                    .error("`min_gap` means nothing without `on_change = true`"));
            }
            Some(gap) => Some(gap.written.span(self.scope)?),
            None => span_of(message.min_gap_ms),
        };

        let is_event_driven = has_send_types && message.is_event_driven();
        let needs_period = !on_any_change || message.send_type == SendType::CyclicAndOnChange;
        let cycle = span_of(message.cycle_ms).or(fallback.filter(|_| needs_period));
        let period = every.or(cycle.filter(|_| !is_event_driven));
        // A message that only goes while it is active may have its rate as its cycle time.
        let is_gated = is_event_driven && triggers.iter().any(|(_, it)| it.inactive_raw.is_some());
        let fast_cycle = span_of(message.fast_cycle_ms).or(cycle.filter(|_| is_gated));
        // With no rate to go at while it is active, its changes would be lost.
        let follows_changes = on_any_change || triggers.iter().any(|(_, it)| it.on_change);
        if is_gated && !follows_changes && period.or(fast_cycle).is_none() {
            return Ok(None);
        }
        let start_delay = span_of(message.start_delay_ms)
            .filter(|_| has_send_types && spec.get("phase").is_none());
        let events = has_events.then(|| EventRules {
            on_any_change,
            triggers,
            gap: gap.map_or(1, steps).max(1),
            fast_cycle: fast_cycle.map(steps),
            repetitions: message.repetitions.into(),
            start_delay: start_delay.map_or(0, steps),
        });
        Ok((period.is_some() || has_events).then_some(SendTiming { period, events }))
    }

    /// A message's cycle, and how freely its start may move. One that only changes send goes once,
    /// so that its receivers have a value.
    pub(super) fn cycle(
        &self,
        spec: &MessageSpec<'_>,
        timing: &SendTiming,
    ) -> Result<(Cycle, StartOffset)> {
        let goes_once = |rules: &EventRules| {
            rules.on_any_change || rules.triggers.iter().any(|(_, it)| it.on_change)
        };
        let mut cycle = match timing.period {
            Some(period) => Cycle::new(period, self.step),
            None if timing.events.as_ref().is_some_and(goes_once) => Cycle::ONCE,
            None => return Ok((Cycle::NEVER, StartOffset::Fixed)),
        };
        let (delay, start) = match (spec.get("phase"), span_of(spec.message.start_delay_ms)) {
            (Some(phase), _) => (Some(phase.span(self.scope)?), StartOffset::Fixed),
            (None, Some(delay)) if !self.loader.emulates_v0_1() => {
                (Some(delay), StartOffset::Earliest)
            }
            (None, delay) => (delay, StartOffset::Free),
        };
        cycle.delay(delay.map_or(0, |delay| delay.steps_to_cover(self.step)));
        Ok((cycle, start))
    }
}
