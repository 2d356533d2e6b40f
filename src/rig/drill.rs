//! `[drill]`: a deliberate fault in a block.

use super::document::Document;
use crate::{
    keys,
    runtime::{BlockFault, Catalogue, Drill, program::PlannedBlock},
};
use hardloop_core::input::{Error, Loader, Node, Result};

const FAULTS: &[(&str, BlockFault)] = &[
    ("non-finite", BlockFault::NonFinite),
    ("not-converged", BlockFault::NotConverged),
    ("panic", BlockFault::Panic),
];

/// Wraps each block that a drill names.
pub(super) fn install(
    rig: &Document,
    catalogue: &Catalogue,
    blocks: &mut [PlannedBlock],
    loader: &mut Loader,
) -> Result<()> {
    let scope = &rig.scope;
    for section in rig.root.get("drill").map_or(&[][..], Node::one_or_more) {
        let fields = keys::DRILL.fields(section)?;
        let fault = match (fields.get("stall"), fields.get("fault")) {
            (Some(stall), None) => BlockFault::Stall(stall.span(scope)?),
            (None, Some(fault)) => fault.choice(scope, "fault", FAULTS)?,
            _ => return Err(section.error("a drill has either a `stall` or a `fault`")),
        };
        let written = fields.require("block")?;
        let name = written.text(scope)?;
        let candidates = || {
            catalogue
                .blocks
                .iter()
                .zip(0..)
                .filter(|&(_, id): &(_, usize)| blocks[id].block.is_some())
        };
        let Some((info, id)) = candidates().find(|(info, _)| info.name == name) else {
            let known = candidates().map(|(info, _)| &info.name);
            return Err(Error::unknown(&written.place, "block", &name, known));
        };
        let at = fields.require("at")?.span(scope)?;
        if rig
            .root
            .get("duration")
            .is_some_and(|node| node.span(scope).is_ok_and(|end| end < at))
        {
            loader.warn(
                fields
                    .require("at")?
                    .error("the run ends before this drill"),
            );
        }
        let at = at.steps_to_cover(rig.step.times(info.every)).max(1);
        let drilled = blocks[id].block.take().map(|block| Drill {
            block,
            fault,
            at,
            steps: 0,
        });
        blocks[id].block = drilled.map(|drill| Box::new(drill) as _);
    }
    Ok(())
}
