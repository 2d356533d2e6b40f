//! `[bus.NAME]`: the rig's own CAN nodes, and those of its virtual ECUs.

use super::RigBuilder;
use crate::rig::element::{Element, ElementBody};
use hardloop_can::NodeId;
use hardloop_core::{
    input::{Entry, Error, Loader, Result},
    part::Need,
    signal::Port,
};

/// A node, and the elements that hold its signals.
pub(in crate::rig) struct PlannedNode {
    pub(in crate::rig) node: NodeId,
    pub(in crate::rig) received: usize,
    /// A tester sends no signals.
    pub(in crate::rig) sent: Option<usize>,
}

impl RigBuilder {
    pub(in crate::rig) fn read_buses(&mut self, loader: &mut Loader) -> Result<()> {
        for entry in self.section(0, "bus")? {
            let scope = &self.documents[0].scope;
            let node = self
                .network
                .add_bus(&entry.key, &entry.node, scope, loader)?;
            self.add_node(0, &entry, node)?;
        }
        Ok(())
    }

    /// Joins each bus of a virtual ECU to the rig's bus of that name, or to the one that the
    /// ECU's `bus` key gives: a name, or a table of them by the ECU's own names.
    pub(in crate::rig) fn join_buses(
        &mut self,
        document: usize,
        ecu: &Entry,
        loader: &mut Loader,
    ) -> Result<()> {
        let (own, hosts) = (self.section(document, "bus")?, self.section(0, "bus")?);
        let given = ecu.node.get("bus");
        match given.map(|node| (node, node.entries())) {
            Some((node, Ok(_))) => {
                node.fields(&own.iter().map(|bus| bus.key.as_str()).collect::<Vec<_>>())?;
            }
            Some((node, Err(_))) if own.len() != 1 => {
                return Err(node
                    .error(format!(
                        "this ECU has {} buses, so one name does not do",
                        own.len()
                    ))
                    .with_help("write `bus = { its_name = \"our_name\" }`"));
            }
            _ => {}
        }
        for entry in own {
            let written =
                given.and_then(|node| node.entries().map_or(Some(node), |_| node.get(&entry.key)));
            let host =
                written.map_or(Ok(entry.key.clone()), |node| node.text(&self.root().scope))?;
            if !hosts.iter().any(|bus| bus.key == host) {
                let place = written.map_or(&ecu.place, |node| &node.place);
                return Err(Error::unknown(
                    place,
                    "bus",
                    &host,
                    hosts.iter().map(|bus| &bus.key),
                ));
            }
            let scope = &self.documents[document].scope;
            let node = self
                .network
                .join(&host, &ecu.key, &entry.node, scope, loader)?;
            self.add_node(document, &entry, node)?;
        }
        Ok(())
    }

    fn add_node(&mut self, document: usize, entry: &Entry, node: NodeId) -> Result<()> {
        let name = self.declare(document, entry)?.unwrap_or_default();
        let needs = self.network.inputs(node).iter().map(|input| Need {
            port: Port::new(&input.name, &input.unit),
            ..Need::direct("", input.formula())
        });
        let received = ElementBody::Received(self.network.outputs(node).to_vec());
        let sent = ElementBody::Formulas(needs.collect());
        self.nodes.push(PlannedNode {
            node,
            received: self.elements.len(),
            sent: Some(self.elements.len() + 1),
        });
        let every = self.every_of(document);
        self.elements.extend([received, sent].map(|body| Element {
            document,
            name: name.clone(),
            kind: "bus".to_owned(),
            place: entry.place.clone(),
            every,
            thread: None,
            body,
        }));
        Ok(())
    }
}
