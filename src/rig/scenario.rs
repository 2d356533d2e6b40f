//! The effects of `[action.NAME]` and `[inject.NAME]`, once the signals have slots.

use super::{
    Recipe, coverage,
    dataflow::Dataflow,
    document::Document,
    guards::GuardPlanner,
    sections::{COMMON_KEYS, block_seed, without_keys},
};
use crate::{
    blocks::trigger,
    runtime::{
        Catalogue, Cue, Effect, Ready, Scenario, Surroundings, Writer,
        program::{Distortion, Source, TIME_SLOT},
    },
};
use hardloop_can::Targets;
use hardloop_core::input::{Error, Node, Place, Result, Scope};

/// Each kind of fault on a signal, and its own keys.
const SIGNAL_FAULTS: &[(&str, &[&str])] = &[
    ("stuck", &["value"]),
    ("offset", &["by"]),
    ("gain", &["by"]),
    ("noise", &["sigma"]),
    ("drop-out", &["value"]),
];

/// What a fault can be aimed at.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) frames: &'a Targets,
    pub(super) scope: &'a Scope,
    /// Whether it is the rig of a recording from before a test was held to what really happened.
    pub(super) emulates_v0_1: bool,
}

/// The wired rig that a scenario acts on.
#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub(super) flow: &'a Dataflow,
    pub(super) around: Surroundings<'a>,
}

/// The cues and, for a test, all that holds it to what really happened.
pub(super) fn read(
    rig: &Document,
    recipe: &Recipe,
    aim: Aim<'_>,
    stage: Stage<'_>,
) -> Result<Scenario> {
    let duration = rig
        .root
        .get("duration")
        .and_then(|it| it.span(&rig.scope).ok());
    let mut scenario = Scenario {
        cues: read_cues(rig, aim)?,
        ready: None,
        guards: Vec::new(),
        coverage: None,
        planned_end: duration.map_or(u64::MAX, |span| span.steps_to_cover(rig.step)),
    };
    if !recipe.has_checks {
        return Ok(scenario);
    }
    let wired = (aim.catalogue, stage.flow);
    let planner = GuardPlanner::new(rig, wired, stage.around)?;
    // A console's checks only look on.
    scenario.guards = planner.guards(!recipe.is_for_console && !aim.emulates_v0_1)?;
    if let Some(node) = rig.test_key("ready") {
        let condition = read_ready(node, aim)?;
        scenario.ready = Some(Ready {
            dependencies: planner.dependencies_of(&condition),
            condition,
        });
    }
    let buses = stage.around.io.can();
    scenario.coverage = Some(coverage::read(rig, wired, buses, &scenario.cues)?);
    Ok(scenario)
}

fn read_ready(node: &Node, aim: Aim<'_>) -> Result<Source> {
    let source = aim.catalogue.source(&node.formula(aim.scope)?, aim.scope)?;
    let mut signals = source
        .slots()
        .into_iter()
        .map(|slot| &aim.catalogue.signals[slot]);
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

fn read_cues(rig: &Document, aim: Aim<'_>) -> Result<Vec<Cue>> {
    let mut cues = Vec::new();
    let blocks = aim.catalogue.blocks.iter().enumerate();
    for (id, block) in blocks.filter(|(_, block)| matches!(&*block.kind, "action" | "inject")) {
        let Some(section) = rig.section_of(block) else {
            continue;
        };
        if let (Some(frames), Some(_)) = (section.get("frames"), &block.thread) {
            return Err(frames.error("a fault that counts its frames takes no `thread`"));
        }
        let effects = if block.kind == "action" {
            read_action(section, aim)?
        } else {
            let seed = block_seed([rig.seed()?, 0], &block.name);
            let timing = [&trigger::KEYS[..], &COMMON_KEYS[..]].concat();
            vec![read_fault(&without_keys(section, &timing), aim, seed)?]
        };
        cues.push(Cue::new(id, aim.catalogue.slot(&block.name)?, effects));
    }
    Ok(cues)
}

fn read_action(section: &Node, aim: Aim<'_>) -> Result<Vec<Effect>> {
    let keys = [
        &["set", "force", "release", "stop"][..],
        &trigger::KEYS,
        &COMMON_KEYS,
    ]
    .concat();
    let fields = section.fields(&keys)?;
    let mut effects = Vec::new();
    for item in fields.get("release").map_or(&[][..], Node::one_or_more) {
        effects.push(Effect::Release(target(
            &item.text(aim.scope)?,
            &item.place,
            aim,
        )?));
    }
    for (name, entry) in fields.optional("set", Node::leaves)?.unwrap_or_default() {
        let slot = target(&name, &entry.place, aim)?;
        if aim.catalogue.signals[slot].writer != Writer::Nothing {
            let message = format!("`{name}` is written in every step, so a value would not last");
            return Err(Error::at(&entry.place, message).with_help("`force` it"));
        }
        effects.push(Effect::Set(slot, entry.node.number(aim.scope)?));
    }
    for (name, entry) in fields.optional("force", Node::leaves)?.unwrap_or_default() {
        let held = Distortion::held_at(entry.node.number(aim.scope)?);
        effects.push(Effect::Distort(target(&name, &entry.place, aim)?, held));
    }
    if fields.boolean_or("stop", false, aim.scope)? {
        effects.push(Effect::Stop);
    }
    Ok(effects)
}

fn target(name: &str, place: &Place, aim: Aim<'_>) -> Result<usize> {
    match aim
        .catalogue
        .slot(name)
        .map_err(|error| error.or_at(place))?
    {
        TIME_SLOT => Err(Error::at(place, "`t` cannot be changed")),
        slot if aim.emulates_v0_1 => Ok(slot),
        slot => match aim.catalogue.spare_verdict(slot) {
            Ok(()) => Ok(slot),
            Err(error) => Err(error.or_at(place)),
        },
    }
}

/// Reads a fault on a signal, a message or a bus.
pub(super) fn read_fault(spec: &Node, aim: Aim<'_>, seed: u64) -> Result<Effect> {
    let scope = aim.scope;
    let Some(signal) = spec.get("signal") else {
        if spec.get("message").or(spec.get("bus")).is_none() {
            return Err(spec.error("a fault needs a `signal`, a `message` or a `bus`"));
        }
        return Ok(Effect::Frames(aim.frames.read(spec, scope)?.seeded(seed)));
    };
    let missing = || {
        spec.error("missing key `kind`")
            .suggesting("", SIGNAL_FAULTS.iter().map(|kind| kind.0))
    };
    let kind = spec.get("kind").ok_or_else(missing)?;
    let keys = kind.choice(scope, "fault on a signal", SIGNAL_FAULTS)?;
    let fields = spec.fields(&[&["signal", "kind", "probability"], keys].concat())?;
    let plain = Distortion::NONE;
    let distortion = match kind.text(scope)?.as_str() {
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
    let probability = Targets::probability(fields, scope)?;
    let slot = target(&signal.text(scope)?, &signal.place, aim)?;
    Ok(Effect::Distort(
        slot,
        Distortion {
            probability,
            seed,
            ..distortion
        },
    ))
}
