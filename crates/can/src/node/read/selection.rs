//! Which messages a node sends and receives: those it names, those that fit a pattern, and the
//! rest-bus of an ECU under test.

use std::{collections::HashMap, sync::Arc};

use crate::{
    database::{Database, Message},
    frame::Id,
    keys,
    pattern::{is_pattern, matches},
    protection::{Setting, signal_key},
};
use hardloop_core::{
    input::{self, Entry, Error, Fields, Place, Result, Scope, Value},
    keys::KeyTable,
};

/// What differs between the `send` and the `receive` table.
struct Direction {
    table: &'static str,
    keys: KeyTable,
    /// The table that a signal's name most likely belongs in.
    signal_table: &'static str,
}

const SEND: Direction = Direction {
    table: "send",
    keys: keys::SENT_MESSAGE,
    signal_table: "signals",
};
const RECEIVE: Direction = Direction {
    table: "receive",
    keys: keys::RECEIVED_MESSAGE,
    signal_table: "safe",
};

/// One message, with its settings in the rig file.
pub(super) struct MessageSpec<'a> {
    pub message: Arc<Message>,
    /// What the message's signals are named after.
    pub name: String,
    /// The entry that selected the message.
    pub place: &'a Place,
    /// The message's own table, if it has one.
    pub own: Option<Fields<'a>>,
    /// The tables of the patterns that it fits, in the order written.
    shared: Vec<Fields<'a>>,
}

impl<'a> MessageSpec<'a> {
    /// A key's value: the message's own, or else that of the last pattern which has one.
    pub fn setting(&self, key: &str) -> Option<Setting<'a>> {
        let own = self
            .own
            .and_then(|own| own.get(key))
            .map(|written| Setting {
                written,
                shared: false,
            });
        own.or_else(|| {
            self.shared
                .iter()
                .rev()
                .find_map(|table| table.get(key))
                .map(|written| Setting {
                    written,
                    shared: true,
                })
        })
    }

    pub fn get(&self, key: &str) -> Option<&'a input::Node> {
        self.setting(key).map(|setting| setting.written)
    }

    /// The entries of a table whose keys are signals, each with its signal's index.
    pub fn by_signal(&self, key: &str) -> Result<Vec<(usize, &'a Entry)>> {
        let mut found: Vec<(usize, &Entry)> = Vec::new();
        for entry in self.own.map_or(Ok(&[][..]), |own| own.entries(key))? {
            let index = self.message.signal(&entry.key, &entry.place)?;
            if let Some((_, earlier)) = found.iter().find(|(known, _)| *known == index) {
                return Err(Error::at(
                    &entry.place,
                    format!("`{}` is the same signal as `{}`", entry.key, earlier.key),
                ));
            }
            found.push((index, entry));
        }
        Ok(found)
    }
}

/// The `rest_bus` table.
#[derive(Default)]
struct RestBus<'a> {
    ecus: Vec<&'a str>,
    except: Vec<String>,
}

pub(super) struct MessageSelector<'a> {
    section: Fields<'a>,
    database: &'a Database,
    scope: &'a Scope,
    /// What each identifier is already used for.
    taken: HashMap<Id, String>,
}

/// What a node sends and receives, and the `rest_bus` table if there is one.
pub(super) struct MessageSpecs<'a> {
    pub send: Vec<MessageSpec<'a>>,
    pub receive: Vec<MessageSpec<'a>>,
    pub rest_bus: Option<Fields<'a>>,
}

fn matches_message(pattern: &str, message: &Message) -> bool {
    std::iter::once(&message.name)
        .chain(&message.short_name)
        .any(|name| matches(pattern, name))
}

impl<'a> MessageSelector<'a> {
    pub fn select(
        section: Fields<'a>,
        database: &'a Database,
        scope: &'a Scope,
    ) -> Result<MessageSpecs<'a>> {
        let mut selector = Self {
            section,
            database,
            scope,
            taken: HashMap::new(),
        };
        let table = section.optional("rest_bus", |table| keys::REST_BUS.fields(table))?;
        let rest = table
            .map(|table| selector.rest_bus(table))
            .transpose()?
            .unwrap_or_default();
        let place = table.map(|table| &table.node().place);
        let is_the_ecus = |message: &Message| {
            message
                .senders
                .iter()
                .any(|sender| rest.ecus.contains(&sender.as_str()))
        };
        let is_wanted = |message: &Message| {
            !rest
                .except
                .iter()
                .any(|pattern| matches_message(pattern, message))
        };

        let (mut send, mut receive) = (selector.named(&SEND)?, selector.named(&RECEIVE)?);
        // A rest-bus fixes each message's direction, and patterns only add settings.
        let receivable =
            |message: &Message| is_wanted(message) && (table.is_none() || is_the_ecus(message));
        selector.add_unnamed(&RECEIVE, &mut receive, place, receivable)?;
        selector.add_unnamed(&SEND, &mut send, place, |message| {
            is_wanted(message) && !is_the_ecus(message)
        })?;
        Ok(MessageSpecs {
            send,
            receive,
            rest_bus: table,
        })
    }

    fn rest_bus(&self, table: Fields<'a>) -> Result<RestBus<'a>> {
        let ecu = |written: &input::Node| {
            self.database
                .node(&written.text(self.scope)?, &self.scope.place_of(written))
        };
        let exception = |written: &input::Node| {
            let name = written.text(self.scope)?;
            match is_pattern(&name) {
                false => Ok(self.database.message(&name, &written.place)?.name.clone()),
                true if self
                    .database
                    .messages()
                    .iter()
                    .any(|message| matches_message(&name, message)) =>
                {
                    Ok(name)
                }
                true => Err(written.error(format!("no message fits the pattern `{name}`"))),
            }
        };
        Ok(RestBus {
            ecus: table
                .require("ecu")?
                .one_or_more()
                .iter()
                .map(ecu)
                .collect::<Result<_>>()?,
            except: table
                .get("except")
                .map_or(&[][..], input::Node::one_or_more)
                .iter()
                .map(exception)
                .collect::<Result<_>>()?,
        })
    }

    fn named(&mut self, direction: &Direction) -> Result<Vec<MessageSpec<'a>>> {
        let mut specs = Vec::new();
        for entry in self
            .section
            .entries(direction.table)?
            .iter()
            .filter(|entry| !is_pattern(&entry.key))
        {
            let mut message = Arc::clone(self.database.message(&entry.key, &entry.place)?);
            let own = own_table(entry, &message, direction)?;
            let usage = format!(
                "{} as `{}`",
                if direction.table == "send" {
                    "sent"
                } else {
                    "received"
                },
                entry.key
            );
            if let Some(written) = own.get("id") {
                self.taken.entry(message.id).or_default();
                let extended = message.id.is_extended();
                let number = written.integer(
                    self.scope,
                    0..=if extended {
                        Id::MAX_EXTENDED
                    } else {
                        Id::MAX_STANDARD
                    }
                    .into(),
                )?;
                Arc::make_mut(&mut message).id = Id::truncating(number as u32, extended);
            }
            if let Some(earlier) = self
                .taken
                .insert(message.id, usage.clone())
                .filter(|earlier| !earlier.is_empty())
            {
                let text = format!(
                    "the identifier 0x{} is {usage}, but is already {earlier}",
                    message.id
                );
                return Err(Error::at(&entry.place, text)
                    .with_help("a node uses each identifier once, and never hears itself"));
            }
            specs.push(MessageSpec {
                message,
                name: entry.key.clone(),
                place: &entry.place,
                own: Some(own),
                shared: Vec::new(),
            });
        }
        Ok(specs)
    }

    /// Adds the `eligible` messages that a pattern or the rest-bus asks for, then gives every
    /// message the settings of its patterns.
    fn add_unnamed(
        &mut self,
        direction: &Direction,
        specs: &mut Vec<MessageSpec<'a>>,
        rest_bus: Option<&'a Place>,
        eligible: impl Fn(&Message) -> bool,
    ) -> Result<()> {
        let patterns: Vec<&Entry> = self
            .section
            .entries(direction.table)?
            .iter()
            .filter(|entry| is_pattern(&entry.key))
            .collect();
        for message in self
            .database
            .current_messages()
            .filter(|message| eligible(message))
        {
            let pattern = patterns
                .iter()
                .find(|entry| matches_message(&entry.key, message))
                .map(|entry| &entry.place);
            let Some(place) = pattern
                .or(rest_bus)
                .filter(|_| !self.taken.contains_key(&message.id))
            else {
                continue;
            };
            self.taken.insert(message.id, String::new());
            let is_ambiguous = specs.iter().any(|spec| spec.name == message.name);
            let name = if is_ambiguous {
                format!("0x{}", message.id)
            } else {
                message.name.clone()
            };
            specs.push(MessageSpec {
                message: Arc::clone(message),
                name,
                place,
                own: None,
                shared: Vec::new(),
            });
        }
        for entry in patterns {
            let table = direction.keys.variant_fields(&entry.node, "pattern")?;
            let mut fitting: Vec<_> = specs
                .iter_mut()
                .filter(|spec| matches_message(&entry.key, &spec.message))
                .collect();
            if fitting.is_empty() {
                return Err(Error::at(
                    &entry.place,
                    format!(
                        "no message to {} fits the pattern `{}`",
                        direction.table, entry.key
                    ),
                ));
            }
            fitting.iter_mut().for_each(|spec| spec.shared.push(table));
            let signals = || {
                fitting
                    .iter()
                    .flat_map(|spec| &spec.message.signals)
                    .map(|signal| &signal.name)
            };
            for written in ["counter", "checksum"]
                .iter()
                .filter_map(|key| table.get(key))
                .map(signal_key)
            {
                if let Value::Text(name) = &written.value
                    && !signals().any(|signal| matches(name, signal))
                {
                    return Err(written
                        .error(format!(
                            "no message that fits `{}` has a signal `{name}`",
                            entry.key
                        ))
                        .suggesting(name, signals()));
                }
            }
        }
        Ok(())
    }
}

/// A message's own table, with a remedy for a signal that is written one level too high.
fn own_table<'a>(entry: &'a Entry, message: &Message, direction: &Direction) -> Result<Fields<'a>> {
    let keys = direction.keys.names();
    entry.node.fields(&keys).map_err(|error| {
        let stray = entry
            .node
            .entries()
            .unwrap_or_default()
            .iter()
            .find(|inner| !keys.contains(&inner.key.as_str()));
        match stray.filter(|inner| message.signal(&inner.key, &inner.place).is_ok()) {
            Some(signal) => error.with_help(format!(
                "a signal goes in a table: `{}.{} = ...`",
                direction.signal_table, signal.key
            )),
            None => error,
        }
    })
}
