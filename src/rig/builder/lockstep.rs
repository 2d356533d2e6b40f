//! `[lockstep.NAME]`: outside programs that keep the rig's time.

use super::RigBuilder;
use hardloop_core::input::Result;

impl RigBuilder {
    pub(in crate::rig) fn read_lockstep(&mut self) -> Result<()> {
        self.refuse_in_ecus("lockstep", "a virtual ECU cannot have programs of its own")?;
        for entry in self.section(0, "lockstep")? {
            if let Some(name) = self.declare(0, &entry)? {
                let scope = &self.documents[0].scope;
                self.lockstep
                    .add(&name, &entry.node, scope, &mut self.network)?;
            }
        }
        Ok(())
    }
}
