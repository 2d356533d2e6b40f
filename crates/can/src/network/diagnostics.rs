//! The testers of a network, and the sequences that they hold with ECUs.

use super::{Network, NodeId, NodeRole};
use crate::{
    bus::Bus,
    diagnostics::{Request, RequestResult, Sequence, Tester, TesterSettings},
    keys,
};
use hardloop_core::input::{Error, Node, Result, Scope};

impl Network {
    /// Adds the tester of a `[uds.NAME]` section, once every node has joined.
    pub fn add_tester(&mut self, name: &str, section: &Node, scope: &Scope) -> Result<NodeId> {
        let fields = keys::UDS.fields(section)?;
        let names = || self.buses.iter().map(|bus| &bus.name);
        let bus = match (fields.get("bus"), self.buses.len()) {
            (_, 0) => {
                let error = section.error("a tester needs a bus, and the rig has none");
                return Err(error.with_help("add `[bus.NAME]`, with an `interface`"));
            }
            (None, 1) => 0,
            _ => {
                let written = fields.require("bus")?;
                let wanted = written.text(scope)?;
                (names().position(|known| *known == wanted))
                    .ok_or_else(|| Error::unknown(&written.place, "bus", &wanted, names()))?
            }
        };
        let added = self.buses[bus].add_tester(TesterSettings::read(name, fields, scope)?);
        let member = added.map_err(|error| error.or_at(&section.place))?;
        let role = NodeRole::Tester;
        Ok(NodeId { bus, member, role })
    }

    /// Adds the `requests` of a section to the tester that its `uds` names. They are due while
    /// the last value that [`sample`](Self::sample) is given for it is not zero.
    pub fn add_sequence(&mut self, name: &str, section: &Node, scope: &Scope) -> Result<NodeId> {
        let written = section.get("uds");
        let wanted = written.map(|node| node.text(scope)).transpose()?;
        let placed = |error: Error| error.or_at(&written.unwrap_or(section).place);
        let tester = TesterSettings::choose(self.testers(), wanted.as_deref()).map_err(placed)?;
        let sequence = Sequence::read(name, section, tester, scope)?;
        let (bus, member) = (self.find_tester(&tester.name)).map_err(Error::new)?;
        let sequences = self.buses[bus].testers[member].sequences_mut();
        let role = NodeRole::Sequence(sequences.len());
        sequences.push(sequence);
        Ok(NodeId { bus, member, role })
    }

    /// The settings of each tester.
    pub fn testers(&self) -> impl Iterator<Item = &TesterSettings> {
        let testers = self.buses.iter().flat_map(|bus| &bus.testers);
        testers.map(Tester::settings)
    }

    fn find_tester(&self, name: &str) -> std::result::Result<(usize, usize), &'static str> {
        let is_it = |tester: &Tester| tester.settings().name == name;
        let mut buses = self.buses.iter().enumerate();
        let found = buses.find_map(|(at, bus)| Some((at, bus.testers.iter().position(is_it)?)));
        found.ok_or("there is no such tester")
    }

    /// Gives a tester an operator's request. Returns the value that its signal `commands` will have
    /// when the request ends.
    pub fn send_request(
        &mut self,
        tester: &str,
        request: &Request,
    ) -> std::result::Result<u64, &'static str> {
        let (bus, index) = self.find_tester(tester)?;
        self.buses[bus].testers[index].send_request(request)
    }

    /// Copies the result of that request, and returns whether it has ended.
    pub fn poll_result(&self, tester: &str, result: &mut RequestResult) -> bool {
        (self.find_tester(tester))
            .is_ok_and(|(bus, index)| self.buses[bus].testers[index].poll_result(result))
    }

    /// Whether a client has opened its channel on an slcan server.
    pub fn has_listeners(&self) -> bool {
        self.buses.iter().any(Bus::has_listeners)
    }

    /// Takes every sequence back to its start.
    pub fn reset_sequences(&mut self) {
        let testers = self.buses.iter_mut().flat_map(|bus| &mut bus.testers);
        testers.for_each(Tester::reset);
    }
}
