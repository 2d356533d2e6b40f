//! From the keys of an `[inject.NAME]` table to an injection.

use std::sync::Arc;

use super::{FaultKind, Injection, MAX_DELAYED, PROBABILITY_SCALE, TargetNode};
use crate::{
    bitrate::Bitrate,
    database::{Database, Message},
    frame::{Filter, Frame, Id, Payload},
    keys,
    node::Member,
    protection::Protection,
};
use hardloop_core::{
    input::{self, Error, Fields, Result, Scope},
    signal::Span,
};

const KINDS: [(&str, FaultKind); 9] = [
    ("drop", FaultKind::Drop),
    ("delay", FaultKind::Delay),
    ("repeat", FaultKind::Repeat),
    ("corrupt", FaultKind::Corrupt),
    ("wrong-length", FaultKind::WrongLength),
    ("frozen-counter", FaultKind::FrozenCounter),
    ("wrong-checksum", FaultKind::Corrupt),
    ("silent-node", FaultKind::SilentNode),
    ("flood", FaultKind::Flood),
];

/// A message that some node of a bus sends or receives.
struct TargetMessage {
    message: Arc<Message>,
    filter: Filter,
    is_sent: bool,
    period: Option<Span>,
    protection: Option<Protection>,
}

/// The messages and nodes of one bus.
pub(crate) struct BusTargets {
    name: String,
    bitrate: Bitrate,
    listen_only: bool,
    /// Those that are sent come first.
    messages: Vec<TargetMessage>,
    target_nodes: Vec<TargetNode>,
}

/// The targets of fault injection: a network's buses, messages and nodes.
pub struct InjectionTargets {
    pub(crate) buses: Vec<BusTargets>,
}

/// The virtual ECUs of a bus, and then the nodes of its DBC, each with those of its messages
/// that the bus sends or receives.
pub(crate) fn nodes_of(members: &[Member], database: &Database) -> Vec<TargetNode> {
    let ecus = members.iter().skip(1).map(|member| TargetNode {
        name: member.name.clone(),
        filters: member
            .node
            .senders
            .iter()
            .map(|sender| Filter::exact(sender.message.id))
            .collect(),
    });
    let messages = messages(members);
    let nodes = database.nodes().iter().map(|name| TargetNode {
        name: name.clone(),
        filters: messages
            .iter()
            .filter(|target| target.message.senders.contains(name))
            .map(|target| target.filter)
            .collect(),
    });
    ecus.chain(nodes).collect()
}

fn messages(members: &[Member]) -> Vec<TargetMessage> {
    let nodes = || members.iter().map(|member| &member.node);
    let sent = nodes()
        .flat_map(|node| &node.senders)
        .filter(|sender| !sender.muted)
        .map(|sender| TargetMessage {
            message: Arc::clone(&sender.message),
            filter: Filter::exact(sender.message.id),
            is_sent: true,
            period: sender.timing.period,
            protection: sender.protection.clone(),
        });
    let received = nodes()
        .flat_map(|node| &node.receivers)
        .map(|receiver| TargetMessage {
            message: Arc::clone(&receiver.message),
            filter: receiver.message.filter(),
            is_sent: false,
            period: receiver
                .message
                .cycle_ms
                .map(|ms| Span::from_nanos((ms * 1e6) as u64)),
            protection: receiver
                .checker
                .as_ref()
                .map(|checker| checker.protection.clone()),
        });
    sent.chain(received).collect()
}

impl InjectionTargets {
    /// Reads the `probability` of any fault, which is 1 unless it is given.
    pub fn probability(fields: Fields<'_>, scope: &Scope) -> Result<f64> {
        match fields.number_or("probability", 1.0, scope)? {
            share @ 0.0..=1.0 => Ok(share),
            _ => Err((fields.require("probability")?).error("a probability is from 0 to 1")),
        }
    }

    /// The values that `kind` can have.
    pub fn kinds() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|(name, _)| *name)
    }

    /// Reads a table of `kind`, its target, and that kind's own keys.
    pub fn read(&self, spec: &input::Node, scope: &Scope) -> Result<Injection> {
        let named = spec
            .get("kind")
            .ok_or_else(|| spec.error("missing key `kind`"))?;
        let kind = named.choice(scope, "kind of fault", &KINDS)?;
        let name = named.text(scope)?;
        let fields = keys::FRAME_FAULT.variant_fields(spec, &name)?;
        let skip_probability = ((1.0 - Self::probability(fields, scope)?)
            * f64::from(PROBABILITY_SCALE))
        .round() as u32;
        let frames = fields.optional("frames", |node| node.integer(scope, 1..=i32::MAX.into()))?;
        let frames = frames.unwrap_or(0) as u32;
        if matches!(kind, FaultKind::SilentNode | FaultKind::Flood) {
            let bus = match (fields.get("bus"), self.buses.len()) {
                (None, 1) => 0,
                _ => fields
                    .require("bus")
                    .and_then(|written| self.bus(&written.text(scope)?, written))?,
            };
            let (id, amount) = match kind {
                FaultKind::Flood => self.buses[bus].flood(fields, scope)?,
                _ => (
                    Id::truncating(0, false),
                    self.buses[bus].target_node(fields.require("node")?, scope)?,
                ),
            };
            return Ok(Injection {
                bus,
                kind,
                filter: Filter::exact(id),
                amount,
                xor_mask: [0; 64],
                frames,
                skip_probability,
                random_state: 0,
            });
        }

        let written = fields.require("message")?;
        let (bus, target) = self.target(written, scope)?;
        let lacks = |what| {
            written
                .error(format!("`{}` has no {what}", target.message.name))
                .with_help(format!("give it one with `{what}` or `e2e`"))
        };
        let protection = target.protection.as_ref();
        let mut injection = Injection {
            bus,
            kind,
            filter: target.filter,
            amount: 0,
            xor_mask: [0; 64],
            frames,
            skip_probability,
            random_state: 0,
        };
        match kind {
            FaultKind::Delay => injection.amount = target.delay(fields.require("by")?, scope)?,
            FaultKind::Repeat => {
                injection.amount = fields
                    .optional("count", |count| count.integer(scope, 1..=1000))?
                    .unwrap_or(1) as u64
            }
            FaultKind::Corrupt if name == "corrupt" => {
                injection.xor_mask = target.xor_mask(fields, scope)?
            }
            FaultKind::Corrupt => {
                injection.xor_mask = protection
                    .and_then(Protection::checksum_field)
                    .ok_or_else(|| lacks("checksum"))?
                    .bit_mask()
            }
            FaultKind::WrongLength => {
                injection.amount = target.wrong_length(fields.require("length")?, scope)?
            }
            FaultKind::FrozenCounter if !protection.is_some_and(Protection::has_counter) => {
                return Err(lacks("counter"));
            }
            _ => {}
        }
        Ok(injection)
    }

    fn bus(&self, name: &str, written: &input::Node) -> Result<usize> {
        let names = || self.buses.iter().map(|bus| &bus.name);
        names()
            .position(|known| known == name)
            .ok_or_else(|| Error::unknown(&written.place, "bus", name, names()))
    }

    fn target(&self, written: &input::Node, scope: &Scope) -> Result<(usize, &TargetMessage)> {
        let wanted = written.text(scope)?;
        let mut known = Vec::new();
        for (index, bus) in self.buses.iter().enumerate() {
            let name = wanted
                .strip_prefix(&bus.name)
                .and_then(|rest| rest.strip_prefix('.'));
            for target in &bus.messages {
                if name.is_some_and(|name| target.message.has_name(name)) {
                    return Ok((index, target));
                }
                known.push(format!("{}.{}", bus.name, target.message.name));
            }
        }
        Err(written
            .error(format!("no node sends or receives `{wanted}`"))
            .suggesting(&wanted, known))
    }
}

impl BusTargets {
    pub fn new(
        name: &str,
        bitrate: Bitrate,
        listen_only: bool,
        members: &[Member],
        database: &Database,
    ) -> Self {
        Self {
            name: name.to_owned(),
            bitrate,
            listen_only,
            messages: messages(members),
            target_nodes: nodes_of(members, database),
        }
    }

    fn target_node(&self, written: &input::Node, scope: &Scope) -> Result<u64> {
        let name = written.text(scope)?;
        match self
            .target_nodes
            .iter()
            .position(|target_node| target_node.name == name)
        {
            Some(index) if !self.target_nodes[index].filters.is_empty() => Ok(index as u64),
            Some(_) => Err(written.error(format!(
                "the rig neither sends nor receives a message of `{name}`"
            ))),
            None => Err(Error::unknown(
                &written.place,
                "node",
                &name,
                self.target_nodes
                    .iter()
                    .map(|target_node| &target_node.name),
            )),
        }
    }

    /// The identifier, and the time from one frame to the next.
    fn flood(&self, fields: Fields<'_>, scope: &Scope) -> Result<(Id, u64)> {
        let number = fields
            .optional("id", |id| id.integer(scope, 0..=Id::MAX_EXTENDED.into()))?
            .unwrap_or(0) as u32;
        let id = Id::truncating(number, number > Id::MAX_STANDARD);
        let load = fields.number_or("load", 1.0, scope)?;
        let refuse = |key, text: String| Err(fields.get(key).unwrap_or(fields.node()).error(text));
        if let Some(own) = self
            .messages
            .iter()
            .find(|target| target.is_sent && target.message.id == id)
        {
            return refuse(
                "id",
                format!(
                    "0x{id} is the identifier of `{}`, which a flood would stop for good",
                    own.message.name
                ),
            );
        }
        if self.listen_only {
            return refuse("bus", format!("bus `{}` is listen-only", self.name));
        }
        if !(1e-6..=1.0).contains(&load) {
            return refuse(
                "load",
                "a load is a share of the bus, above 0 and up to 1".to_owned(),
            );
        }
        Ok((
            id,
            (self.bitrate.duration_ns(&Frame::eight_zeros(id)) as f64 / load).round() as u64,
        ))
    }
}

impl TargetMessage {
    fn delay(&self, written: &input::Node, scope: &Scope) -> Result<u64> {
        match (
            written.span(scope)?,
            self.period
                .map(|period| period.times(MAX_DELAYED as u64 - 1)),
        ) {
            (by, _) if by.is_zero() => Err(written.error("a delay must be longer than zero")),
            (by, Some(most)) if by > most => Err(written.error(format!(
                "a bus holds {MAX_DELAYED} frames back, so this message can be at most {most} late"
            ))),
            (by, _) => Ok(by.nanos()),
        }
    }

    fn wrong_length(&self, written: &input::Node, scope: &Scope) -> Result<u64> {
        let (message, length) = (&self.message, written.integer(scope, 0..=64)? as usize);
        match Frame::zeroed(message.id, message.format, length) {
            _ if length == message.length => Err(written.error(format!(
                "{length} is the right length of `{}`",
                message.name
            ))),
            Some(frame) if frame.length() == length => Ok(length as u64),
            _ => Err(written.error(format!(
                "a frame of `{}` cannot have {length} bytes",
                message.name
            ))),
        }
    }

    fn xor_mask(&self, fields: Fields<'_>, scope: &Scope) -> Result<Payload> {
        let (mut xor_mask, bytes) = ([0; 64], self.message.length.min(64) as i64);
        for written in fields.get("bits").map_or(&[][..], input::Node::one_or_more) {
            let bit = written.integer(scope, 0..=8 * bytes - 1)? as usize;
            xor_mask[bit / 8] |= 1 << (bit % 8);
        }
        if fields.get("byte").or(fields.get("mask")).is_some() {
            let byte = fields.require("byte")?.integer(scope, 0..=bytes - 1)? as usize;
            xor_mask[byte] |= fields
                .optional("mask", |mask| mask.integer(scope, 1..=0xFF))?
                .unwrap_or(0xFF) as u8;
        }
        if xor_mask == [0; 64] {
            return Err(fields
                .node()
                .error("nothing is corrupted")
                .with_help("give `bits`, or `byte` and perhaps `mask`"));
        }
        Ok(xor_mask)
    }
}
