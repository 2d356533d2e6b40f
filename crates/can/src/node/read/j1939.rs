//! The addresses of the J1939 messages that a node sends and receives.

use std::{collections::HashMap, sync::Arc};

use super::{
    NodeBuilder,
    selection::{MessageSpec, MessageSpecs},
};
use crate::database::{Database, GLOBAL_ADDRESS, NULL_ADDRESS};
use hardloop_core::input::{Error, Result, Value};

impl MessageSpec<'_> {
    /// Whether the rig asks for the frames of every source.
    pub(super) fn takes_any_source(&self) -> bool {
        let source = self.get("source").map(|written| &written.value);
        matches!(source, Some(Value::Text(word)) if word == "any")
    }
}

impl NodeBuilder<'_> {
    /// Puts real addresses where the DBC has the null address, and applies the rig's `ranges`
    /// to the codes that are no values.
    pub(super) fn address(&self, specs: &mut MessageSpecs<'_>, database: &Database) -> Result<()> {
        let sent = specs.send.iter_mut().map(|spec| (spec, true));
        let all = sent.chain(specs.receive.iter_mut().map(|spec| (spec, false)));
        let mut taken = HashMap::new();
        for (spec, is_sent) in all {
            if spec.message.j1939 {
                self.address_one(spec, is_sent, database)?;
            } else if let Some(source) = spec.setting("source").filter(|it| !it.shared) {
                let text = format!("`{}` is no J1939 message, so it has no source", spec.name);
                return Err(source.written.error(text));
            }
            if let Some(other) = taken.insert(spec.message.id, spec.name.clone()) {
                let (name, id) = (&spec.name, spec.message.id);
                let text = format!("`{name}` and `{other}` both have the identifier 0x{id}");
                return Err(Error::at(spec.place, text)
                    .with_help("give one another `source`, or list it in `rest_bus.except`"));
            }
        }
        Ok(())
    }

    fn address_one(
        &self,
        spec: &mut MessageSpec<'_>,
        is_sent: bool,
        database: &Database,
    ) -> Result<()> {
        let mut message = (*spec.message).clone();
        if self.loader.emulates_v0_1() {
            (message.signals.iter_mut()).for_each(|signal| signal.max_valid_raw = u64::MAX);
            message.j1939 = spec.get("id").is_none();
            spec.message = Arc::new(message);
            return Ok(());
        }
        let has_none = message.id.source() == NULL_ADDRESS;
        // A pattern's source is for the messages that lack one.
        let source = match spec.setting("source").filter(|it| has_none || !it.shared) {
            Some(_) if !is_sent && spec.takes_any_source() => Some(NULL_ADDRESS),
            Some(source) => Some(source.written.integer(self.scope, 0..=0xFD)? as u8),
            None if has_none && spec.get("id").is_none() => database.address_of(&message.senders),
            None => None,
        };
        message.id = source.map_or(message.id, |source| message.id.with_source(source));
        if is_sent && message.id.destination() == Some(NULL_ADDRESS) && spec.get("id").is_none() {
            let receivers = message.signals.iter().flat_map(|signal| &signal.receivers);
            let destination = database.address_of(receivers).unwrap_or(GLOBAL_ADDRESS);
            message.id = message.id.with_destination(destination);
        }
        for (index, entry) in spec.by_signal("ranges")? {
            message.signals[index].extend_valid_range(entry.node.interval(self.scope)?);
        }
        spec.message = Arc::new(message);
        Ok(())
    }

    /// Refuses to send from the null address, whose frames no ECU takes.
    pub(super) fn check_source(&self, spec: &MessageSpec<'_>) -> Result<()> {
        if !spec.message.lacks_source() {
            return Ok(());
        }
        let text = format!(
            "`{}` would be sent from J1939's null address, 0xFE",
            spec.name
        );
        Err(Error::at(spec.place, text).with_help(format!(
            "give its sender's address, as with `send.{}.source = 0x00`, or for all such messages `send.\"*\".source = 0x00`",
            spec.name
        )))
    }
}
