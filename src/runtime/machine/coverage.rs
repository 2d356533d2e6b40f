//! Tracking a test's coverage, and putting its gaps into words.

use super::Machine;
use crate::blocks::trigger::NEVER_BEGAN;
use crate::runtime::{
    coverage::{CoverageGaps, CoverageItem, CoverageKind},
    scenario::{Effect, event_owner},
};

impl Machine {
    /// Notes what acts in the step that has just been computed, before its frames leave.
    pub(in crate::runtime) fn note_coverage(&mut self) {
        let (program, network) = (&mut *self.program, &self.io.can().network);
        let is_planned = program.steps <= program.planned_end;
        for item in program.coverage.iter_mut().flat_map(|it| &mut it.items) {
            let value = program.signals.values[item.slot];
            if program.steps == 0 {
                item.first_value = value;
            }
            // No frame leaves at t = 0, unless the rig waits there for an ECU that is not yet listening.
            item.has_been_sent = program.steps > 1 && item.is_sent(network);
            item.frames_before = item.frames(network);
            item.is_active = match item.kind {
                CoverageKind::Stimulus(rest) => value != rest.unwrap_or(item.first_value),
                // What it has set lasts until something sets another value.
                CoverageKind::ScenarioEvent { index, .. } => {
                    match &program.events[index].effects[..] {
                        effects if effects.iter().any(|it| matches!(it, Effect::Set(..))) => {
                            let holds = |it: &Effect| matches!(*it, Effect::Set(slot, to) if program.signals.values[slot] == to);
                            (value != 0.0 || item.has_acted) && effects.iter().any(holds)
                        }
                        _ => value != 0.0,
                    }
                }
            };
            let has_begun = matches!(item.kind, CoverageKind::ScenarioEvent { .. }) && value != 0.0;
            item.has_acted |= (item.is_active || has_begun) && is_planned;
        }
    }

    /// Only a rig that was loaded as a test has any.
    pub(in crate::runtime) fn coverage_gaps(&mut self) -> CoverageGaps {
        let mut never_started = Vec::new();
        self.program.for_each_block(|id, _, block| {
            never_started.extend(block.counters().contains(&(NEVER_BEGAN, 1)).then_some(id));
        });
        let Some(coverage) = &self.program.coverage else {
            return CoverageGaps::default();
        };
        let items = coverage.items.iter();
        let mut scenario: Vec<String> = items
            .filter_map(|item| self.coverage_gap(item, &never_started))
            .collect();
        if let Some((slot, t)) = coverage.failed_before_reset {
            let name = &self.catalogue().signals[slot].name;
            scenario.push(format!(
                "check `{name}` failed at t = {t} s, before a reset"
            ));
        }
        if let count @ 1.. = self.ineffective_injections() {
            scenario.push(format!(
                "{count} fault(s) that were injected by command touched no frame, or too few: \
                 let each last a whole cycle of its message"
            ));
        }
        for sent in self.network().sent_messages() {
            let (name, counts) = (&sent.name, sent.statistics);
            if counts.conflicts > 0 {
                scenario.push(format!(
                    "`{name}` was stopped, because another node sent {} frame(s) with its \
                     identifier {}: only one node may send it",
                    counts.conflicts, counts.id
                ));
            }
            if sent.is_own && counts.saturated > 0 && !coverage.may_saturate.contains(name) {
                scenario.push(format!(
                    "{} value(s) saturated in `{name}`{}, so the ECU did not get what the test \
                     gave it: keep within the signal's bits or, if that is meant, list the \
                     message in `test.allow_saturation`",
                    counts.saturated,
                    sent.example(),
                ));
            }
        }
        for bus in self.network().statistics().buses {
            for counts in bus.receive.iter().filter(|it| it.other_sources > 0) {
                scenario.push(format!(
                    "`{}.{}` came from several J1939 sources, so the checks may have read another \
                     node than the ECU: give the message a `source`",
                    bus.name, counts.message
                ));
            }
        }
        let losses = self.network().unexplained_losses().filter(|bus| bus.1 > 0);
        CoverageGaps {
            scenario,
            losses: losses.map(|(bus, lost)| (bus.to_owned(), lost)).collect(),
            missing_for_ready: self.missing_for_ready().map(str::to_owned),
        }
    }

    fn coverage_gap(&self, item: &CoverageItem, never_started: &[usize]) -> Option<String> {
        let name = &self.catalogue().blocks[item.block].name;
        let never_began = || format!("`{name}` never began, so it tested nothing");
        let missed = match item.kind {
            CoverageKind::ScenarioEvent { is_awaited, .. } if !item.has_acted => {
                return is_awaited.then(never_began);
            }
            CoverageKind::Stimulus(_) if !item.has_acted && never_started.contains(&item.block) => {
                return Some(never_began());
            }
            CoverageKind::Stimulus(_) if !item.has_acted => {
                "never moved from its resting value".to_owned()
            }
            _ if !item.messages.is_empty() && !item.is_sent(self.network()) => {
                "was in no frame: let it last a whole cycle of its message".to_owned()
            }
            CoverageKind::Stimulus(_) => return None,
            CoverageKind::ScenarioEvent { index, .. } => {
                let event = &self.program.events[index];
                let affected = event.affected_frames
                    + self
                        .network()
                        .affected_frames(event_owner(index))
                        .unwrap_or(0);
                match event.injection()?.frames() {
                    Some(wanted) if affected < wanted => {
                        format!("touched {affected} of its {wanted} frame(s): let it last longer")
                    }
                    None if affected == 0 => "touched no frame: let it last a whole cycle of its \
                        message, or give it `frames = 1` in place of `for`"
                        .to_owned(),
                    _ => return None,
                }
            }
        };
        Some(format!(
            "`{name}` {missed}; if it may do nothing, list it in `test.allow_no_effect`"
        ))
    }
}
