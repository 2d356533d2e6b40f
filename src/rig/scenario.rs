//! The effects of `[action.NAME]` and `[inject.NAME]`, once the signals have slots.

use super::{
    Recipe,
    builder::{block_seed, without_keys},
    coverage,
    dataflow::Dataflow,
    document::Document,
    guards::GuardPlanner,
};
use crate::{
    keys,
    runtime::{
        Catalogue, Distortion, Effect, InputSource, IoView, ReadyCondition, Scenario,
        ScenarioEvent, TIME_SLOT, Writer,
    },
};
use hardloop_can::InjectionTargets;
use hardloop_core::{
    input::{Error, Node, Place, Result, Scope},
    keys::BLOCK,
};

/// The kinds of fault on a signal.
const SIGNAL_FAULTS: [&str; 5] = ["stuck", "offset", "gain", "noise", "drop-out"];

/// The signals, messages and buses that a fault can target.
#[derive(Clone, Copy)]
pub(super) struct FaultTargets<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) frames: &'a InjectionTargets,
    pub(super) scope: &'a Scope,
    /// Whether it is the rig of a recording of release 0.1, whose scenario has no freshness guards.
    pub(super) emulates_v0_1: bool,
}

/// The wired rig that a scenario acts on.
#[derive(Clone, Copy)]
pub(super) struct WiredRig<'a> {
    pub(super) flow: &'a Dataflow,
    pub(super) io_view: IoView<'a>,
}

/// The scenario's events and, for a test, its freshness guards, ready condition and coverage.
pub(super) fn read(
    rig: &Document,
    recipe: &Recipe,
    targets: FaultTargets<'_>,
    wired_rig: WiredRig<'_>,
) -> Result<Scenario> {
    let duration = rig
        .root
        .get("duration")
        .and_then(|it| it.span(&rig.scope).ok());
    let mut scenario = Scenario {
        events: read_events(rig, targets)?,
        ready: None,
        guards: Vec::new(),
        coverage: None,
        planned_end: duration.map_or(u64::MAX, |span| span.steps_to_cover(rig.step)),
    };
    if !recipe.has_checks {
        return Ok(scenario);
    }
    let wired = (targets.catalogue, wired_rig.flow);
    let planner = GuardPlanner::new(rig, wired, wired_rig.io_view)?;
    // A console's checks must not change the run.
    scenario.guards = planner.guards(!recipe.is_for_console && !targets.emulates_v0_1)?;
    if let Some(node) = rig.test_key("ready") {
        let condition = read_ready(node, targets)?;
        scenario.ready = Some(ReadyCondition {
            dependencies: planner.dependencies_of(&condition),
            condition,
        });
    }
    let buses = wired_rig.io_view.io.can();
    scenario.coverage = Some(coverage::read(rig, wired, buses, &scenario.events)?);
    Ok(scenario)
}

fn read_ready(node: &Node, targets: FaultTargets<'_>) -> Result<InputSource> {
    let source = targets
        .catalogue
        .source(&node.formula(targets.scope)?, targets.scope)?;
    let mut signals = source
        .slots()
        .into_iter()
        .map(|slot| &targets.catalogue.signals[slot]);
    match signals.find(|signal| {
        !matches!(
            signal.writer,
            Writer::Bus | Writer::Device | Writer::Nothing
        )
    }) {
        Some(signal) => Err(node
            .error(format!(
                "`{}` stands still until the test is ready",
                signal.name
            ))
            .with_help("wait for a received signal, such as `BUS.MESSAGE.count > 0`")),
        None => Ok(source),
    }
}

fn read_events(rig: &Document, targets: FaultTargets<'_>) -> Result<Vec<ScenarioEvent>> {
    let mut events = Vec::new();
    let blocks = targets.catalogue.blocks.iter().enumerate();
    for (id, block) in blocks.filter(|(_, block)| matches!(&*block.kind, "action" | "inject")) {
        let Some(section) = rig.section_of(block) else {
            continue;
        };
        if let (Some(frames), Some(_)) = (section.get("frames"), &block.thread) {
            return Err(frames.error("a fault that counts its frames takes no `thread`"));
        }
        let effects = if block.kind == "action" {
            read_action(section, targets)?
        } else {
            let seed = block_seed([rig.seed()?, 0], &block.name);
            let timing = [keys::TIMING.names(), BLOCK.names()].concat();
            vec![read_fault(&without_keys(section, &timing), targets, seed)?]
        };
        events.push(ScenarioEvent::new(
            id,
            targets.catalogue.slot(&block.name)?,
            effects,
        ));
    }
    Ok(events)
}

fn read_action(section: &Node, targets: FaultTargets<'_>) -> Result<Vec<Effect>> {
    let fields = keys::ACTION.fields(section)?;
    let mut effects = Vec::new();
    for item in fields.get("release").map_or(&[][..], Node::one_or_more) {
        effects.push(Effect::Release(target(
            &item.text(targets.scope)?,
            &item.place,
            targets,
        )?));
    }
    for (name, entry) in fields.optional("set", Node::leaves)?.unwrap_or_default() {
        let slot = target(&name, &entry.place, targets)?;
        if targets.catalogue.signals[slot].writer != Writer::Nothing {
            let message = format!("`{name}` is written in every step, so a value would not last");
            return Err(Error::at(&entry.place, message).with_help("`force` it"));
        }
        effects.push(Effect::Set(slot, entry.node.number(targets.scope)?));
    }
    for (name, entry) in fields.optional("force", Node::leaves)?.unwrap_or_default() {
        let held = Distortion::held_at(entry.node.number(targets.scope)?);
        effects.push(Effect::Distort(target(&name, &entry.place, targets)?, held));
    }
    if fields.boolean_or("stop", false, targets.scope)? {
        effects.push(Effect::Stop);
    }
    Ok(effects)
}

fn target(name: &str, place: &Place, targets: FaultTargets<'_>) -> Result<usize> {
    match targets
        .catalogue
        .slot(name)
        .map_err(|error| error.or_at(place))?
    {
        TIME_SLOT => Err(Error::at(place, "`t` cannot be changed")),
        slot if targets.emulates_v0_1 => Ok(slot),
        slot => match targets.catalogue.refuse_if_verdict(slot) {
            Ok(()) => Ok(slot),
            Err(error) => Err(error.or_at(place)),
        },
    }
}

/// Reads a fault on a signal, a message or a bus.
pub(super) fn read_fault(spec: &Node, targets: FaultTargets<'_>, seed: u64) -> Result<Effect> {
    let scope = targets.scope;
    let Some(signal) = spec.get("signal") else {
        if spec.get("message").or(spec.get("bus")).is_none() {
            return Err(spec.error("a fault needs a `signal`, a `message` or a `bus`"));
        }
        return Ok(Effect::Frames(
            targets.frames.read(spec, scope)?.seeded(seed),
        ));
    };
    let missing = || {
        spec.error("missing key `kind`")
            .suggesting("", SIGNAL_FAULTS)
    };
    let kind = spec.get("kind").ok_or_else(missing)?;
    let kind = kind.choice(
        scope,
        "fault on a signal",
        &SIGNAL_FAULTS.map(|it| (it, it)),
    )?;
    let fields = keys::SIGNAL_FAULT.variant_fields(spec, kind)?;
    let plain = Distortion::NONE;
    let distortion = match kind {
        "stuck" => Distortion::held_at(fields.number_or("value", f64::NAN, scope)?),
        "offset" => Distortion {
            offset: fields.require("by")?.number(scope)?,
            ..plain
        },
        "gain" => Distortion {
            gain: fields.require("by")?.number(scope)?,
            ..plain
        },
        "noise" => Distortion {
            sigma: fields.require("sigma")?.non_negative(scope)?,
            ..plain
        },
        _ => Distortion::held_at(fields.number_or("value", 0.0, scope)?),
    };
    let probability = InjectionTargets::probability(fields, scope)?;
    let slot = target(&signal.text(scope)?, &signal.place, targets)?;
    Ok(Effect::Distort(
        slot,
        Distortion {
            probability,
            seed,
            ..distortion
        },
    ))
}
