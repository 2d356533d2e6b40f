//! `[uds.NAME]`, and the sections that give a tester requests.

use super::{RigBuilder, buses::PlannedNode};
use crate::blocks::diagnose::{has_requests, takes_requests};
use crate::rig::element::{Element, ElementBody};
use hardloop_can::NodeId;
use hardloop_core::input::{Place, Result};

impl RigBuilder {
    /// The blocks and the buses have been read.
    pub(in crate::rig) fn read_testers(&mut self) -> Result<()> {
        let blocks = self.elements.len();
        for entry in self.section(0, "uds")? {
            if let Some(name) = self.declare(0, &entry)? {
                let scope = &self.documents[0].scope;
                let node = self.network.add_tester(&name, &entry.node, scope)?;
                self.add_signals(node, name, entry.place, None);
            }
        }
        for block in 0..blocks {
            let (element, rig) = (&self.elements[block], &self.documents[0]);
            let table = rig
                .root
                .get(&element.kind)
                .filter(|_| takes_requests(&element.kind));
            if let Some(section) = table.and_then(|table| table.get(&element.name))
                && has_requests(&element.kind, section)
            {
                let node = (self.network).add_sequence(&element.name, section, &rig.scope)?;
                self.add_signals(
                    node,
                    element.name.clone(),
                    element.place.clone(),
                    Some(block),
                );
            }
        }
        Ok(())
    }

    /// Makes signals of a node's outputs. It is given those of the element `sent`.
    fn add_signals(&mut self, node: NodeId, name: String, place: Place, sent: Option<usize>) {
        self.nodes.push(PlannedNode {
            node,
            received: self.elements.len(),
            sent,
        });
        self.elements.push(Element {
            document: 0,
            name,
            kind: "bus".to_owned(),
            place,
            every: 1,
            thread: None,
            body: ElementBody::Received(self.network.outputs(node).to_vec()),
        });
    }
}
