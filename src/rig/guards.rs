//! What each check and condition of a test depends on from outside the rig.

use super::{dataflow::Dataflow, document::Document};
use crate::{
    blocks::dialogue::has_requests,
    io::link::Link,
    runtime::{
        BlockInfo, Catalogue, Dependency, Guard, Origin, Subject, Surroundings, Usage,
        program::Source,
    },
};
use hardloop_can::{Quantity, stale_after, uds::ANSWERED};
use hardloop_core::input::{Error, Node, Result};

pub(super) struct GuardPlanner<'a> {
    rig: &'a Document,
    catalogue: &'a Catalogue,
    flow: &'a Dataflow,
    around: Surroundings<'a>,
    /// By slot: where it comes from, and what it says of that.
    origins: Vec<Option<(Origin, Quantity)>>,
    /// The start of the names that each allowance of silence covers.
    allowances: Vec<(String, Source)>,
}

impl<'a> GuardPlanner<'a> {
    pub(super) fn new(
        rig: &'a Document,
        (catalogue, flow): (&'a Catalogue, &'a Dataflow),
        around: Surroundings<'a>,
    ) -> Result<Self> {
        let mut planner = Self {
            rig,
            catalogue,
            flow,
            around,
            origins: vec![None; catalogue.signals.len()],
            allowances: Vec::new(),
        };
        for station in &around.io.can().nodes {
            for (output, slot) in station.received.clone().enumerate() {
                let found = around.network.quantity(station.node, output);
                planner.origins[slot] = found.map(|(it, what)| (Origin::Message(it, None), what));
            }
        }
        for (index, io) in around.io.all().iter().enumerate() {
            let (Some(section), link) = (&io.section, around.io.get::<Link>(index)) else {
                continue;
            };
            for (input, slot) in io.input_slots.iter().cloned().flatten().enumerate() {
                let suffix = catalogue.signals[slot].name.strip_prefix(&section.name);
                planner.origins[slot] = match link {
                    Some(link) => Some((
                        Origin::Link(index, link.first_due()),
                        match suffix {
                            Some(".age" | ".timed_out") => Quantity::Silence,
                            Some(".count" | ".gaps") => Quantity::Count,
                            _ => Quantity::Signal(0),
                        },
                    )),
                    None => (io.inputs.freshness(input))
                        .map(|_| (Origin::Input(index, input), Quantity::Signal(0))),
                };
            }
        }
        planner.find_responses()?;
        planner.read_allowances()?;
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
                    let origin = Origin::Response(slot(ANSWERED)?, (index + 1) as f64);
                    let filled = slot(&into.text(&self.rig.scope)?)?;
                    self.origins[filled] = Some((origin, Quantity::Signal(0)));
                }
            }
        }
        Ok(())
    }

    fn read_allowances(&mut self) -> Result<()> {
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
            self.allowances.push((prefix, condition));
        }
        Ok(())
    }

    /// A guard for each check, and for each of its triggers that reads a value from outside. With
    /// `guards_scenario`, the conditions of the scenario get one too.
    pub(super) fn guards(&self, guards_scenario: bool) -> Result<Vec<Guard>> {
        let is_alone = self.origins.iter().all(Option::is_none);
        let mut guards = Vec::new();
        for (id, block) in self.catalogue.blocks.iter().enumerate() {
            let Some(section) = self.rig.section_of(block) else {
                continue;
            };
            let is_judge = block.kind == "check" && !has_requests(&block.kind, section);
            let inputs = if is_alone { &[] } else { self.flow.inputs(id) };
            if is_judge {
                let (scope, step) = (&self.rig.scope, self.rig.step);
                let span = |key| section.get(key).map(|node| node.span(scope)).transpose();
                let from = span("from")?.map_or(0, |from| from.steps_to_cover(step));
                let first_due = span("period")?.map(|period| stale_after(period, step));
                let sources = self.flow.sources(inputs.iter().flatten().copied());
                let dependencies = self.dependencies(&sources, first_due);
                let subject = Subject::Verdict { from };
                guards.push(Guard::new((id, subject), dependencies, self.around));
            }
            let trigger = trigger_input(block, is_judge)
                .filter(|_| is_judge || guards_scenario && block.thread.is_none());
            if let Some((input, slots)) = trigger.and_then(|it| Some((it, inputs.get(it)?))) {
                let mut sources = self.flow.sources(slots.iter().copied());
                // A count is no start value, so it may start something before its message comes.
                let is_count =
                    |slot: usize| matches!(self.origins[slot], Some((_, Quantity::Count)));
                sources.retain(|&(slot, is_remembered)| !is_remembered && !is_count(slot));
                let dependencies = self.dependencies(&sources, None);
                if !dependencies.is_empty() {
                    let subject = Subject::Condition(input);
                    guards.push(Guard::new((id, subject), dependencies, self.around));
                }
            }
        }
        Ok(guards)
    }

    /// What a formula depends on.
    pub(super) fn dependencies_of(&self, source: &Source) -> Vec<Dependency> {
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
                (Some(first_due), _) => Usage::Cycle(first_due),
                (None, Quantity::Silence) => Usage::Silence,
                (None, Quantity::Count) => Usage::Consequence,
                (None, _) if is_remembered => Usage::Consequence,
                (None, _) => Usage::Value,
            };
            // A message can come without a signal, as a multiplexed one does.
            let (whole, part) = match (origin, quantity) {
                (Origin::Message(id, _), Quantity::Signal(index) | Quantity::Selector(index)) => {
                    let part = (signal.clone(), Origin::Message(id, Some(index)));
                    (self.around.network.received_name(id), Some(part))
                }
                (Origin::Message(id, _), _) => (self.around.network.received_name(id), None),
                (Origin::Link(index, _), _) => {
                    let section = self.around.io.all()[index].section.as_ref();
                    (section.map(|it| it.name.clone()).unwrap_or_default(), None)
                }
                (Origin::Input(..) | Origin::Response(..), _) => (signal.clone(), None),
            };
            let follows_pages = (outside.clone())
                .any(|(.., other)| other.0 == origin && matches!(other.1, Quantity::Selector(_)));
            let mut own = 0;
            for (name, origin) in std::iter::once((whole, origin)).chain(part) {
                let known = dependencies
                    .iter()
                    .position(|it| (it.origin, it.usage) == (origin, usage));
                own = known.unwrap_or(dependencies.len());
                let allowances = self.allowances.iter();
                let allowances = allowances.filter(|(prefix, _)| signal.starts_with(prefix));
                dependencies.extend(known.is_none().then(|| Dependency {
                    name,
                    origin,
                    usage,
                    path: Vec::new(),
                    follows_pages,
                    allowances: allowances.map(|(_, it)| it.clone()).collect(),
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

/// The input at whose turning true a block begins something.
fn trigger_input(block: &BlockInfo, is_judge: bool) -> Option<usize> {
    let key = match &*block.kind {
        _ if is_judge => "after",
        "check" | "diagnose" | "stimulus" | "action" | "inject" => "when",
        _ => return None,
    };
    block.inputs.iter().position(|(name, _)| name == key)
}
