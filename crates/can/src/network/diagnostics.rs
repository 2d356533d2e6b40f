//! The testers of a network, and the dialogues that they hold with ECUs.

use super::{Network, NodeId, Role};
use crate::{
    bus::Bus,
    keys,
    uds::{Answer, Dialogue, Request, Settings, Tester},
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
        let added = self.buses[bus].add_tester(Settings::read(name, fields, scope)?);
        let member = added.map_err(|error| error.or_at(&section.place))?;
        let role = Role::Tester;
        Ok(NodeId { bus, member, role })
    }

    /// Adds the `requests` of a section to the tester that its `uds` names. They are due while
    /// the last value that [`sample`](Self::sample) is given for it is not zero.
    pub fn add_dialogue(&mut self, name: &str, section: &Node, scope: &Scope) -> Result<NodeId> {
        let written = section.get("uds");
        let wanted = written.map(|node| node.text(scope)).transpose()?;
        let placed = |error: Error| error.or_at(&written.unwrap_or(section).place);
        let tester = Settings::choose(self.testers(), wanted.as_deref()).map_err(placed)?;
        let dialogue = Dialogue::read(name, section, tester, scope)?;
        let (bus, member) = (self.find_tester(&tester.name)).map_err(Error::new)?;
        let dialogues = self.buses[bus].testers[member].dialogues_mut();
        let role = Role::Dialogue(dialogues.len());
        dialogues.push(dialogue);
        Ok(NodeId { bus, member, role })
    }

    pub fn testers(&self) -> impl Iterator<Item = &Settings> {
        let testers = self.buses.iter().flat_map(|bus| &bus.testers);
        testers.map(Tester::settings)
    }

    fn find_tester(&self, name: &str) -> std::result::Result<(usize, usize), &'static str> {
        let is_it = |tester: &Tester| tester.settings().name == name;
        let mut buses = self.buses.iter().enumerate();
        let found = buses.find_map(|(at, bus)| Some((at, bus.testers.iter().position(is_it)?)));
        found.ok_or("there is no such tester")
    }

    /// Gives a tester an operator's request. Returns what its signal `commands` is once that ends.
    pub fn ask(
        &mut self,
        tester: &str,
        request: &Request,
    ) -> std::result::Result<u64, &'static str> {
        let (bus, index) = self.find_tester(tester)?;
        self.buses[bus].testers[index].ask(request)
    }

    /// Fills in what came of that request, and tells whether it has ended.
    pub fn answer(&self, tester: &str, answer: &mut Answer) -> bool {
        (self.find_tester(tester))
            .is_ok_and(|(bus, index)| self.buses[bus].testers[index].answer(answer))
    }

    /// Whether a client has opened its channel on an slcan server.
    pub fn has_listeners(&self) -> bool {
        self.buses.iter().any(Bus::has_listeners)
    }

    /// Takes every dialogue back to its start.
    pub fn rewind_dialogues(&mut self) {
        let testers = self.buses.iter_mut().flat_map(|bus| &mut bus.testers);
        testers.for_each(Tester::rewind);
    }
}
