//! The parts of a test's scenario that must be seen to happen.

use super::{dataflow::Dataflow, document::Document};
use crate::{
    blocks::stimulus,
    io::can::CanIo,
    runtime::{Catalogue, Coverage, CoverageItem, CoverageKind, Effect, ScenarioEvent},
};
use hardloop_can::MessageId;
use hardloop_core::input::{Error, Node, Result};

/// The kinds of block that follow a scenario, and pass nothing of it on to an ECU.
const SCENARIO_KINDS: [&str; 5] = ["check", "diagnose", "stimulus", "action", "inject"];

pub(super) fn read(
    rig: &Document,
    (catalogue, flow): (&Catalogue, &Dataflow),
    CanIo { network, nodes, .. }: &CanIo,
    events: &[ScenarioEvent],
) -> Result<Coverage> {
    let scenario = ["stimulus", "action", "inject"].map(|kind| rig.root.get(kind));
    let scenario = scenario
        .into_iter()
        .flatten()
        .filter_map(|it| it.entries().ok());
    let scenario = scenario.flatten().map(|entry| entry.key.clone()).collect();
    let optional = names(
        rig,
        "allow_no_effect",
        "stimulus, action or fault",
        scenario,
    )?;
    let messages = |slots: &[usize]| {
        let is_relevant = |id: usize| !SCENARIO_KINDS.contains(&&*catalogue.blocks[id].kind);
        let copies = flow.copies(slots, is_relevant).unwrap_or_default();
        let carrier = |&slot: &usize| {
            let node = nodes.iter().find(|it| it.sent.contains(&slot))?;
            network.message_of_input(node.node, slot - node.sent.start)
        };
        copies
            .iter()
            .filter_map(carrier)
            .collect::<Vec<MessageId>>()
    };
    let mut items = Vec::new();
    for (id, block) in catalogue.blocks.iter().enumerate() {
        let section = rig.section_of(block).filter(|_| block.kind == "stimulus");
        if let Some(section) = section.filter(|_| !optional.contains(&block.name)) {
            let kind = CoverageKind::Stimulus(stimulus::resting_value(section, &rig.scope)?);
            let slot = flow.outputs(id).start;
            items.push(CoverageItem::new(id, slot, kind, messages(&[slot])));
        }
    }
    for (index, event) in events.iter().enumerate() {
        let block = &catalogue.blocks[event.block];
        // A run may well end before the condition that would stop it, or that a check forbids.
        let stops = event.effects.iter().any(|it| matches!(it, Effect::Stop));
        if event.effects.is_empty() || stops || optional.contains(&block.name) {
            continue;
        }
        let is_timed = |section: &Node| section.get("at").or(section.get("when")).is_some();
        let is_awaited = rig.section_of(block).is_some_and(is_timed);
        let changed = event.effects.iter().filter_map(|effect| match effect {
            Effect::Distort(slot, _) | Effect::Set(slot, _) => Some(*slot),
            _ => None,
        });
        let messages = messages(&changed.collect::<Vec<_>>());
        let kind = CoverageKind::ScenarioEvent { index, is_awaited };
        items.push(CoverageItem::new(
            event.block,
            event.trigger,
            kind,
            messages,
        ));
    }
    let sent = network.sent_messages().filter(|sent| sent.is_own);
    let sent = sent.map(|sent| sent.name).collect();
    Ok(Coverage {
        items,
        failed_before_reset: None,
        may_saturate: names(rig, "allow_saturation", "sent message", sent)?,
    })
}

/// The list at a key of `[test]`. Each must be among those `known`.
fn names(rig: &Document, key: &str, what: &str, known: Vec<String>) -> Result<Vec<String>> {
    let read = |item: &Node| match item.text(&rig.scope)? {
        name if known.contains(&name) => Ok(name),
        name => Err(Error::unknown(&item.place, what, &name, &known)),
    };
    let items = rig.test_key(key).map_or(&[][..], Node::one_or_more);
    items.iter().map(read).collect()
}
