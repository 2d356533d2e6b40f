//! The model of a CAN network: its nodes, its messages and their signals.
//!
//! The model is the same for every file format. Each format has a reader beneath it, such as
//! [`dbc`].

pub mod dbc;
mod heuristics;
mod indicator;
mod j1939;
mod message;
mod signal;

use std::{collections::HashMap, sync::Arc};

use crate::frame::Id;
use hardloop_core::input::{Error, Place, Result};
pub use indicator::Indicator;
pub use j1939::{GLOBAL_ADDRESS, NULL_ADDRESS};
pub use message::{Message, SendType};
pub use signal::{MuxCondition, Signal, Trigger};

/// The nodes and messages of one bus.
#[derive(Clone, Debug, Default)]
pub struct Database {
    nodes: Vec<String>,
    /// The long name of each node that has one, by its short name.
    long_nodes: HashMap<String, String>,
    messages: Vec<Arc<Message>>,
    by_id: HashMap<Id, usize>,
    /// The J1939 messages of each parameter group.
    by_pgn: HashMap<u32, Vec<usize>>,
    /// The J1939 address of each node that has one.
    addresses: HashMap<String, u8>,
    /// The nominal bit rate in bit/s, if the file gives one.
    pub bitrate: Option<u32>,
    /// The bit rate of FD data in bit/s, if the file gives one.
    pub data_bitrate: Option<u32>,
}

impl Database {
    fn new(
        declared: Vec<String>,
        long_nodes: HashMap<String, String>,
        addresses: HashMap<String, u8>,
        mut messages: Vec<Message>,
    ) -> Self {
        let use_long_names = |names: &mut Vec<String>| {
            let mut seen = std::collections::HashSet::new();
            for name in names.iter_mut() {
                long_nodes.get(name).inspect(|long| name.clone_from(long));
            }
            names.retain(|name| seen.insert(name.clone()));
        };
        // Hand-written files often use nodes that they never declare.
        let mut nodes = declared;
        for message in &mut messages {
            use_long_names(&mut message.senders);
            nodes.extend_from_slice(&message.senders);
            for signal in &mut message.signals {
                use_long_names(&mut signal.receivers);
                nodes.extend_from_slice(&signal.receivers);
            }
        }
        use_long_names(&mut nodes);
        let by_id = messages
            .iter()
            .enumerate()
            .map(|(index, message)| (message.id, index))
            .collect();
        let mut by_pgn = HashMap::<_, Vec<_>>::new();
        for (index, message) in messages.iter().enumerate().filter(|(_, it)| it.j1939) {
            by_pgn.entry(message.id.pgn()).or_default().push(index);
        }
        let addresses = (addresses.into_iter())
            .map(|(name, address)| (long_nodes.get(&name).cloned().unwrap_or(name), address))
            .collect();
        let messages = messages.into_iter().map(Arc::new).collect();
        Self {
            nodes,
            long_nodes,
            messages,
            by_id,
            by_pgn,
            addresses,
            bitrate: None,
            data_bitrate: None,
        }
    }

    /// The nodes that are declared, or named as a sender or receiver.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The messages, in the file's order.
    pub fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    /// The messages, without any whose identifier a later one takes.
    pub fn current_messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        let indexed = self.messages.iter().enumerate();
        indexed.filter_map(|(index, message)| {
            (self.by_id.get(&message.id) == Some(&index)).then_some(message)
        })
    }

    /// The message that a frame with this identifier belongs to. For J1939 that is the one of its
    /// parameter group whose addresses fit best.
    pub fn message_of(&self, id: Id) -> Option<&Arc<Message>> {
        if let Some(&index) = self.by_id.get(&id) {
            return self.messages.get(index);
        }
        let group = self.by_pgn.get(&id.pgn()).filter(|_| id.is_extended())?;
        let fit =
            |own: Option<u8>, seen| 2 * u8::from(own == seen) + u8::from(own == Some(NULL_ADDRESS));
        let source_fit = |message: &Message| fit(Some(message.id.source()), Some(id.source()));
        let best = group
            .iter()
            .map(|&index| &self.messages[index])
            .max_by_key(|message| {
                let destination_fit = fit(message.id.destination(), id.destination());
                (
                    message.filter().passes(id),
                    source_fit(message),
                    destination_fit,
                )
            })?;
        // Each source gives a proprietary group its own meaning, so none of several is a guide.
        let is_proprietary = matches!(id.pgn() >> 8 & 0xFF, 0xEF | 0xFF);
        (!is_proprietary || group.len() == 1 || source_fit(best) > 0).then_some(best)
    }

    /// The J1939 address of these nodes, if the file gives them exactly one.
    pub fn address_of<'a>(&self, nodes: impl IntoIterator<Item = &'a String>) -> Option<u8> {
        let mut addresses = nodes.into_iter().map(|node| self.addresses.get(node));
        let first = addresses.next()?;
        first
            .filter(|_| addresses.all(|other| other == first))
            .copied()
    }

    /// The node that is named at `place`, by its long or its short name.
    pub fn node(&self, name: &str, place: &Place) -> Result<&str> {
        let long = self.long_nodes.get(name).map_or(name, String::as_str);
        let found = self
            .nodes
            .iter()
            .find(|known| *known == long)
            .map(String::as_str);
        found.ok_or_else(|| Error::unknown(place, "node", name, &self.nodes))
    }

    /// The message that is named at `place`: by either name, or by its identifier as in `0x1A0`.
    pub fn message(&self, name: &str, place: &Place) -> Result<&Arc<Message>> {
        let mut found = self
            .messages
            .iter()
            .filter(|message| message.has_name(name));
        match (found.next(), found.next()) {
            (Some(message), None) => Ok(message),
            (Some(first), Some(second)) => {
                let help = format!(
                    "it could be `{}` (0x{}) or `{}` (0x{}); use what tells them apart",
                    first.name, first.id, second.name, second.id
                );
                Err(Error::at(place, format!("several messages go by `{name}`")).with_help(help))
            }
            (None, _) => Err(Error::unknown(
                place,
                "message",
                name,
                self.messages.iter().map(|message| &message.name),
            )),
        }
    }
}
