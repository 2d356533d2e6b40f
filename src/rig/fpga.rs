//! `[fpga]`: what stands behind `solver = "fpga"`.

use std::{sync::Arc, time::Duration};

use super::document::Document;
use crate::keys;
use hardloop_core::input::{Loader, Result};
use hardloop_numerics::fpga::{BackendChoice, FpgaBackend, Options, Wait};

pub(super) fn read(rig: &Document, loader: &Loader) -> Result<Arc<FpgaBackend>> {
    // A replay opens no device, not even for a linked rig, whose results it has recorded.
    if loader.is_replay() {
        return Ok(FpgaBackend::new(BackendChoice::Absent, false));
    }
    let (scope, mut options) = (&rig.scope, Options::default());
    let Some(section) = rig.root.get("fpga") else {
        return Ok(FpgaBackend::new(BackendChoice::Core(options), false));
    };
    let fields = keys::FPGA.fields(section)?;
    let wait = fields.optional("wait", |node| node.choice(scope, "wait", &Wait::NAMED))?;
    options.wait = wait.unwrap_or_default();
    options.timeout = fields.optional("timeout", |node| match node.span(scope)?.nanos() {
        0 => Err(node.error("the time-out must be more than zero")),
        nanos => Ok(Duration::from_nanos(nanos)),
    })?;
    let device = fields.optional("device", |node| {
        Ok((node.text(scope)?, scope.place_of(node)))
    })?;
    let choice = match device {
        Some((name, _)) if name == "model" => BackendChoice::MODEL,
        Some((name, place)) if name != "auto" => {
            options.device = Some(Loader::path_of(&name, &place));
            BackendChoice::Core(options)
        }
        _ => BackendChoice::Core(options),
    };
    Ok(FpgaBackend::new(
        choice,
        fields.boolean_or("required", false, scope)?,
    ))
}
