//! What each check and condition of a test depends on from outside the rig.

use super::{dataflow::Dataflow, document::Document};
use crate::{
    blocks::diagnose::has_requests,
    io::link::Link,
    runtime::{
        BlockInfo, Catalogue, Dependency, FreshnessGuard, GuardTarget, InputSource, InputUse,
        IoView, SignalOrigin,
    },
};
use hardloop_can::{OutputRole, diagnostics::ANSWERED, stale_after};
use hardloop_core::input::{Error, Node, Result};

pub(super) struct GuardPlanner<'a> {
    rig: &'a Document,
    catalogue: &'a Catalogue,
    flow: &'a Dataflow,
    io_view: IoView<'a>,
    /// By slot: its origin, and which quantity of that origin it is.
    origins: Vec<Option<(SignalOrigin, OutputRole)>>,
    /// Each entry of `test.allow_silence`: the prefix of the signals that it covers, and its condition.
    allowed_silences: Vec<(String, InputSource)>,
}

impl<'a> GuardPlanner<'a> {
    pub(super) fn new(
        rig: &'a Document,
        (catalogue, flow): (&'a Catalogue, &'a Dataflow),
        io_view: IoView<'a>,
    ) -> Result<Self> {
        let mut planner = Self {
            rig,
            catalogue,
            flow,
            io_view,
            origins: vec![None; catalogue.signals.len()],
            allowed_silences: Vec::new(),
        };
        for slots in &io_view.io.can().nodes {
            for (output, slot) in slots.received.clone().enumerate() {
                let found = io_view.network.output_role(slots.node, output);
                planner.origins[slot] =
                    found.map(|(it, what)| (SignalOrigin::Message(it, None), what));
            }
        }
        for (index, io) in io_view.io.all().iter().enumerate() {
            let (Some(section), link) = (&io.section, io_view.io.get::<Link>(index)) else {
                continue;
            };
            for (input, slot) in io.input_slots.iter().cloned().flatten().enumerate() {
                let suffix = catalogue.signals[slot].name.strip_prefix(&section.name);
                planner.origins[slot] = match link {
                    Some(link) => Some((
                        SignalOrigin::Link(index, link.first_due()),
                        match suffix {
                            Some(".age" | ".timed_out") => OutputRole::Timeout,
                            Some(".count" | ".gaps") => OutputRole::Count,
                            _ => OutputRole::Signal(0),
                        },
                    )),
                    None => (io.inputs.freshness(input))
                        .map(|_| (SignalOrigin::Input(index, input), OutputRole::Signal(0))),
                };
            }
        }
        planner.find_responses()?;
        planner.read_allowed_silences()?;
        Ok(planner)
    }

    /// The signals that diagnostic requests fill with `into`.
    fn find_responses(&mut self) -> Result<()> {
        for block in &self.catalogue.blocks {
            let section = self.rig.section_of(block);
            let section = section.filter(|section| has_requests(&block.kind, section));
            let requests = section.and_then(|section| section.get("requests"));
            let requests = requests.map_or(&[][..], Node::one_or_more);
            for (index, request) in requests.iter().enumerate().rev() {
                if let Some(into) = request.get("into") {
                    let slot = |name: &str| self.catalogue.slot(&format!("{}.{name}", block.name));
                    let origin = SignalOrigin::Response(slot(ANSWERED)?, (index + 1) as f64);
                    let filled = slot(&into.text(&self.rig.scope)?)?;
                    self.origins[filled] = Some((origin, OutputRole::Signal(0)));
                }
            }
        }
        Ok(())
    }

    fn read_allowed_silences(&mut self) -> Result<()> {
        let Some(table) = self.rig.test_key("allow_silence") else {
            return Ok(());
        };
        let leaves = table.leaves().map_err(|error| {
            error.with_help("write `allow_silence.\"BUS.MESSAGE\" = \"a formula that says when\"`")
        })?;
        for (name, entry) in leaves {
            let prefix = format!("{name}.");
            let outside = || {
                let signals = self.catalogue.signals.iter().zip(&self.origins);
                signals.filter_map(|(signal, origin)| origin.map(|_| &*signal.name))
            };
            if !outside().any(|signal| signal.starts_with(&prefix)) {
                let known = outside().filter_map(|signal| signal.strip_suffix(".age"));
                let what = "received message, bus or link";
                return Err(Error::unknown(&entry.place, what, &name, known));
            }
            let formula = entry.node.formula(&self.rig.scope)?;
            let condition = self.catalogue.source(&formula, &self.rig.scope)?;
            self.allowed_silences.push((prefix, condition));
        }
        Ok(())
    }

    /// A guard for each check, and for each of its triggers that reads a value from outside. With
    /// `guards_scenario`, the conditions of the scenario get one too.
    pub(super) fn guards(&self, guards_scenario: bool) -> Result<Vec<FreshnessGuard>> {
        let is_alone = self.origins.iter().all(Option::is_none);
        let mut guards = Vec::new();
        for (id, block) in self.catalogue.blocks.iter().enumerate() {
            let Some(section) = self.rig.section_of(block) else {
                continue;
            };
            let is_signal_check = block.kind == "check" && !has_requests(&block.kind, section);
            let inputs = if is_alone { &[] } else { self.flow.inputs(id) };
            if is_signal_check {
                let (scope, step) = (&self.rig.scope, self.rig.step);
                let span = |key| section.get(key).map(|node| node.span(scope)).transpose();
                let from = span("from")?.map_or(0, |from| from.steps_to_cover(step));
                let first_due = span("period")?.map(|period| stale_after(period, step));
                let sources = self.flow.sources(inputs.iter().flatten().copied());
                let dependencies = self.dependencies(&sources, first_due);
                let target = GuardTarget::Verdict { from };
                guards.push(FreshnessGuard::new(
                    (id, target),
                    dependencies,
                    self.io_view,
                ));
            }
            let trigger = trigger_input(block, is_signal_check)
                .filter(|_| is_signal_check || guards_scenario && block.thread.is_none());
            if let Some((input, slots)) = trigger.and_then(|it| Some((it, inputs.get(it)?))) {
                let mut sources = self.flow.sources(slots.iter().copied());
                // A count is valid before its message arrives, so it may trigger something then.
                let is_count =
                    |slot: usize| matches!(self.origins[slot], Some((_, OutputRole::Count)));
                sources.retain(|&(slot, is_remembered)| !is_remembered && !is_count(slot));
                let dependencies = self.dependencies(&sources, None);
                if !dependencies.is_empty() {
                    let target = GuardTarget::Condition(input);
                    guards.push(FreshnessGuard::new(
                        (id, target),
                        dependencies,
                        self.io_view,
                    ));
                }
            }
        }
        Ok(guards)
    }

    /// What a formula depends on.
    pub(super) fn dependencies_of(&self, source: &InputSource) -> Vec<Dependency> {
        self.dependencies(&self.flow.sources(source.slots()), None)
    }

    /// `first_due` is given for a check of a cycle.
    fn dependencies(&self, sources: &[(usize, bool)], first_due: Option<u64>) -> Vec<Dependency> {
        let mut dependencies: Vec<Dependency> = Vec::new();
        let outside = sources
            .iter()
            .filter_map(|&(slot, is_remembered)| Some((slot, is_remembered, self.origins[slot]?)));
        for (slot, is_remembered, (origin, quantity)) in outside.clone() {
            let signal = &self.catalogue.signals[slot].name;
            let usage = match (first_due, quantity) {
                (Some(first_due), _) => InputUse::Cycle(first_due),
                (None, OutputRole::Timeout) => InputUse::Silence,
                (None, OutputRole::Count) => InputUse::Derived,
                (None, _) if is_remembered => InputUse::Derived,
                (None, _) => InputUse::Value,
            };
            // A message can come without a signal, as a multiplexed one does.
            let (whole, part) = match (origin, quantity) {
                (
                    SignalOrigin::Message(id, _),
                    OutputRole::Signal(index) | OutputRole::Multiplexer(index),
                ) => {
                    let part = (signal.clone(), SignalOrigin::Message(id, Some(index)));
                    (self.io_view.network.received_name(id), Some(part))
                }
                (SignalOrigin::Message(id, _), _) => (self.io_view.network.received_name(id), None),
                (SignalOrigin::Link(index, _), _) => {
                    let section = self.io_view.io.all()[index].section.as_ref();
                    (section.map(|it| it.name.clone()).unwrap_or_default(), None)
                }
                (SignalOrigin::Input(..) | SignalOrigin::Response(..), _) => (signal.clone(), None),
            };
            let follows_pages = (outside.clone()).any(|(.., other)| {
                other.0 == origin && matches!(other.1, OutputRole::Multiplexer(_))
            });
            let mut own = 0;
            for (name, origin) in std::iter::once((whole, origin)).chain(part) {
                let known = dependencies
                    .iter()
                    .position(|it| (it.origin, it.usage) == (origin, usage));
                own = known.unwrap_or(dependencies.len());
                let allowed_silences = self.allowed_silences.iter();
                let allowed_silences =
                    allowed_silences.filter(|(prefix, _)| signal.starts_with(prefix));
                dependencies.extend(known.is_none().then(|| Dependency {
                    name,
                    origin,
                    usage,
                    path: Vec::new(),
                    follows_pages,
                    allowed_silences: allowed_silences.map(|(_, it)| it.clone()).collect(),
                    state: Default::default(),
                }));
            }
            if !is_remembered {
                let copies = self.flow.copies(&[slot], |_| false).unwrap_or_default();
                let is_read = |copy: &usize| sources.binary_search(&(*copy, false)).is_ok();
                dependencies[own]
                    .path
                    .extend(copies.into_iter().filter(is_read));
            }
        }
        dependencies
    }
}

/// The input whose rising edge triggers the block.
fn trigger_input(block: &BlockInfo, is_signal_check: bool) -> Option<usize> {
    let key = match &*block.kind {
        _ if is_signal_check => "after",
        "check" | "diagnose" | "stimulus" | "action" | "inject" => "when",
        _ => return None,
    };
    block.inputs.iter().position(|(name, _)| name == key)
}
