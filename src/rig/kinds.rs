//! The kinds of section that make a block or an `Io`.

use std::sync::OnceLock;

use super::Recipe;
use crate::{
    blocks,
    io::{LoadIo, device},
};
use hardloop_core::{
    dynamics::Model,
    input::{Node, Result},
    part::{Context, LoadPart, Part},
};
#[cfg(feature = "fmu")]
use hardloop_models::fmu::load as load_fmu;
use hardloop_models::{
    flight, keys, multibody,
    observer::{self, ModelSource},
    plant::Plant,
};

const KINDS: &[(&str, LoadPart)] = &[
    ("plant", load_plant),
    ("fmu", load_fmu),
    ("sensor", hardloop_models::sensor::load),
    ("observer", load_observer),
    ("measurements", blocks::measurements::load),
    ("table", blocks::table::load),
    ("filter", blocks::filter::load),
    ("pid", blocks::pid::load),
    ("delay", blocks::delay::load),
    ("integrator", blocks::integrator::load),
    ("state_space", blocks::state_space::load),
    ("driver", blocks::driver::load),
    ("hydraulic", blocks::hydraulic::load),
    ("stimulus", blocks::stimulus::load),
    ("action", blocks::trigger::load),
    ("inject", blocks::trigger::load),
    ("diagnose", blocks::diagnose::load),
    ("check", blocks::check::load),
];

const IO_KINDS: [(&str, LoadIo); 2] = [
    ("joystick", device::joystick::load),
    ("flightgear", device::flightgear::load),
];

/// The kinds that a user's own code adds.
#[derive(Clone, Debug, Default)]
pub(super) struct CustomKinds {
    pub(super) blocks: Vec<(&'static str, LoadPart)>,
    pub(super) io: Vec<(&'static str, LoadIo)>,
}

/// Every recipe begins with these, even one from a recording.
static PROGRAM_KINDS: OnceLock<CustomKinds> = OnceLock::new();

pub(crate) fn add_program_kinds(
    blocks: &[(&'static str, LoadPart)],
    io: &[(&'static str, LoadIo)],
) {
    PROGRAM_KINDS.get_or_init(|| CustomKinds {
        blocks: blocks.to_vec(),
        io: io.to_vec(),
    });
}

pub(super) fn of_program() -> CustomKinds {
    PROGRAM_KINDS.get().cloned().unwrap_or_default()
}

/// Each kind of `Io`, its loader, and whether it is a user's own.
pub(super) fn io_kinds(recipe: &Recipe) -> impl Iterator<Item = (&'static str, LoadIo, bool)> {
    let custom = recipe
        .kinds
        .io
        .iter()
        .map(|&(name, load)| (name, load, true));
    let built_in = IO_KINDS.map(|(name, load)| (name, load, false));
    built_in.into_iter().chain(custom)
}

/// Whether a kind of block runs at every step and reads its `every` itself.
pub(super) fn has_own_timing(kind: &str) -> bool {
    matches!(kind, "sensor" | "check")
}

pub(super) fn find(recipe: &Recipe, kind: &str) -> Option<LoadPart> {
    let found = recipe
        .kinds
        .blocks
        .iter()
        .chain(KINDS)
        .find(|&&(name, _)| name == kind);
    found.map(|&(_, load)| load)
}

const MECHANISMS: ModelSource = ModelSource {
    kind: "mechanism",
    load: multibody::load,
};
/// An observer cannot know the plant's gusts, so its copies need no seed of their own.
const AIRCRAFT: ModelSource = ModelSource {
    kind: "aircraft",
    load: |section, scope, loader, step| flight::load(section, scope, loader, step, 0),
};

pub(super) fn load_plant(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let model = load_model(section, context)?;
    Ok(Box::new(Plant::new(model, section, context.scope)?))
}

pub(super) fn load_model(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Model>> {
    let (scope, step) = (context.scope, context.period);
    let model = if flight::is_aircraft(section, scope, context.loader)? {
        keys::PLANT.variant_fields(section, AIRCRAFT.kind)?;
        flight::load(section, scope, context.loader, step, context.seed)?
    } else {
        keys::PLANT.variant_fields(section, MECHANISMS.kind)?;
        (MECHANISMS.load)(section, scope, context.loader, step)?
    };
    Ok(model)
}

#[cfg(not(feature = "fmu"))]
fn load_fmu(section: &Node, _: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let error = section.error("this build of hardloop cannot import FMUs");
    Err(error.with_help("build it with the cargo feature `fmu`"))
}

fn load_observer(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let source = match flight::is_aircraft(section, context.scope, context.loader)? {
        true => AIRCRAFT,
        false if observer::needs_smooth_model(section, context.scope) => ModelSource {
            load: multibody::load_smooth,
            ..MECHANISMS
        },
        false => MECHANISMS,
    };
    observer::load(section, context, source)
}
