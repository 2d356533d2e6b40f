//! From statements to a database: names are looked up, and attributes take effect.

use std::collections::{HashMap, HashSet};

use super::{
    attributes::{Attributes, Definitions},
    layout::float_of,
    multiplexing,
    parser::{Annotation, AnnotationTarget, Literal, ParsedMessage, ParsedSignal, Statements},
    problem::Problem,
    scanner::Token,
};
use crate::{
    database::{Database, Message, MuxCondition, SendType, Signal},
    frame::{Format, Id},
};

/// CANdb++ keeps signals that belong to no message in a message of this name.
const PSEUDO_MESSAGE: &str = "VECTOR__INDEPENDENT_SIG_MSG";

/// A message while statements are still adding to it.
struct MessageBuilder<'a> {
    text: ParsedMessage<'a>,
    comment: String,
    attributes: Attributes,
    /// By signal index.
    signal_attributes: HashMap<usize, Attributes>,
}

pub(super) fn resolve(
    found: Statements<'_>,
    emulates_v0_1: bool,
    warnings: &mut Vec<Problem>,
) -> Result<Database, Problem> {
    let definitions = Definitions {
        enumerations: found.enumerations.into_iter().collect(),
        defaults: found.defaults.into_iter().collect(),
        tables: (found.tables.into_iter())
            .map(|(name, labels)| (name, labels.into()))
            .collect(),
    };
    let mut builders: Vec<_> = found
        .messages
        .into_iter()
        .map(MessageBuilder::new)
        .collect();
    // Tools disagree on whether later statements repeat the flag of a 29-bit identifier.
    let mut by_id = HashMap::new();
    for flip in [Id::EXTENDED_FLAG, 0] {
        by_id.extend(
            builders
                .iter()
                .enumerate()
                .map(|(index, builder)| (builder.text.id ^ flip, index)),
        );
    }

    let mut network = Attributes::new();
    let (mut long_nodes, mut addresses) = (HashMap::new(), HashMap::new());
    for (at, target, annotation) in found.annotations {
        match (target, annotation) {
            (AnnotationTarget::Message(id) | AnnotationTarget::Signal(id, _), annotation) => {
                let Some(&index) = by_id.get(&id) else {
                    let message =
                        format!("no message has the identifier {id}; this statement is ignored");
                    warnings.push(Problem::new(at, message));
                    continue;
                };
                let affects_decoding = builders[index].may_depend_on(&annotation);
                match builders[index].apply(target, annotation, &definitions) {
                    Err(problem) if affects_decoding => return Err(problem),
                    Err(problem) => {
                        warnings.push(problem.with_suffix("; this statement is ignored"))
                    }
                    Ok(()) => {}
                }
            }
            (AnnotationTarget::Network, Annotation::Attribute(name, value)) => {
                drop(network.insert(name, value))
            }
            (AnnotationTarget::Node(node), Annotation::Attribute(name, Literal::Text(long)))
                if name == "SystemNodeLongSymbol" =>
            {
                long_nodes.insert(node.text.to_owned(), long);
            }
            (
                AnnotationTarget::Node(node),
                Annotation::Attribute(name, Literal::Integer(address @ 0..0xFE)),
            ) if name == "NmStationAddress" => {
                addresses.insert(node.text.to_owned(), address as u8);
            }
            _ => {}
        }
    }

    let j1939 = definitions.text(&network, "ProtocolType") == Some("J1939");
    let (mut messages, mut ids, mut names) = (Vec::new(), HashMap::new(), HashSet::new());
    for builder in builders
        .into_iter()
        .filter(|builder| builder.text.name.text != PSEUDO_MESSAGE)
    {
        let at = builder.text.name.at;
        let message = builder.finish(&definitions, j1939, emulates_v0_1, warnings);
        if let Some(other) = ids.insert(message.id, message.name.clone()) {
            let text = format!(
                "`{}` has the same identifier as `{other}`, and takes its place in decoding",
                message.name
            );
            warnings.push(Problem::new(at, text));
        }
        if !names.insert(message.name.clone()) {
            let text = format!(
                "a second message is named `{}`; a rig can name each by its identifier",
                message.name
            );
            warnings.push(Problem::new(at, text));
        }
        messages.push(message);
    }

    let rate = |name| definitions.positive(&network, name).map(|rate| rate as u32);
    let mut database = Database::new(found.nodes, long_nodes, addresses, messages);
    (database.bitrate, database.data_bitrate) = (rate("Baudrate"), rate("BaudrateCANFD"));
    Ok(database)
}

impl<'a> MessageBuilder<'a> {
    fn new(text: ParsedMessage<'a>) -> Self {
        Self {
            text,
            comment: String::new(),
            attributes: Attributes::new(),
            signal_attributes: HashMap::new(),
        }
    }

    fn signal_index(&self, name: Token<'_>) -> Result<usize, Problem> {
        let names = || {
            self.text
                .signals
                .iter()
                .map(|text| text.signal.name.as_str())
        };
        names()
            .rposition(|known| known == name.text)
            .ok_or_else(|| {
                let message = format!(
                    "message `{}` has no signal `{}`",
                    self.text.name.text, name.text
                );
                Problem::new(name.at, message).nearest(name.text, names())
            })
    }

    /// Whether a signal would be misread if this statement, with a misspelt name, were ignored.
    fn may_depend_on(&self, annotation: &Annotation<'_>) -> bool {
        let mut signals = self.text.signals.iter();
        match annotation {
            Annotation::ValueType(1..) => {
                signals.any(|text| float_of(text.signal.codec.field.bits()).is_ok())
            }
            Annotation::MuxCondition { .. } => signals.any(|text| text.selected_by.is_some()),
            _ => false,
        }
    }

    fn apply(
        &mut self,
        target: AnnotationTarget<'_>,
        annotation: Annotation<'_>,
        definitions: &Definitions<'_>,
    ) -> Result<(), Problem> {
        let AnnotationTarget::Signal(_, name) = target else {
            match annotation {
                Annotation::Comment(comment) => self.comment = comment,
                Annotation::Attribute(name, value) => drop(self.attributes.insert(name, value)),
                Annotation::Senders(senders) => self.text.senders.extend(senders),
                _ => {}
            }
            return Ok(());
        };
        if self.text.name.text == PSEUDO_MESSAGE {
            return Ok(());
        }
        let index = self.signal_index(name)?;
        let ParsedSignal {
            signal, unusable, ..
        } = &mut self.text.signals[index];
        match annotation {
            Annotation::Comment(comment) => signal.comment = comment,
            Annotation::Attribute(name, value) => drop(
                self.signal_attributes
                    .entry(index)
                    .or_default()
                    .insert(name, value),
            ),
            Annotation::Labels(labels) => signal.labels = labels.into(),
            Annotation::SharedLabels(table) => {
                let unknown = || {
                    Problem::new(
                        table.at,
                        format!("no value table is named `{}`", table.text),
                    )
                    .nearest(table.text, definitions.tables.keys().copied())
                };
                signal.labels = definitions
                    .tables
                    .get(table.text)
                    .ok_or_else(unknown)?
                    .clone();
            }
            Annotation::ValueType(0) | Annotation::Senders(_) => {}
            // 1 is float and 2 is double, but the length is the surer guide.
            Annotation::ValueType(1 | 2) => match float_of(signal.codec.field.bits()) {
                Ok(kind) => signal.codec.kind = kind,
                Err(cause) => drop(unusable.get_or_insert(cause)),
            },
            Annotation::ValueType(code) => {
                unusable.get_or_insert(format!("its value type {code} is not 0, 1 or 2"));
            }
            Annotation::MuxCondition {
                multiplexer,
                ranges,
            } => {
                let found = self.signal_index(multiplexer).ok();
                let signals = &mut self.text.signals;
                found.inspect(|&found| signals[found].signal.is_multiplexer = true);
                let ParsedSignal {
                    signal, unusable, ..
                } = &mut signals[index];
                match (found, &mut signal.mux_condition) {
                    (None, _) => {
                        *unusable =
                            Some(format!("its selector `{}` is no signal", multiplexer.text))
                    }
                    (Some(multiplexer), Some(earlier)) if earlier.multiplexer == multiplexer => {
                        earlier.ranges.extend(ranges)
                    }
                    (Some(_), Some(_)) => *unusable = Some("it is given two selectors".into()),
                    (Some(multiplexer), none) => {
                        *none = Some(MuxCondition {
                            multiplexer,
                            ranges,
                        })
                    }
                }
            }
        }
        Ok(())
    }

    fn identifier(&self, declared_extended: bool, warnings: &mut Vec<Problem>) -> Id {
        let (written, name) = (self.text.id, self.text.name);
        let flagged = written & Id::EXTENDED_FLAG != 0;
        let id = Id::truncating(written, flagged || written > Id::MAX_STANDARD);
        let unusable = if written & !Id::EXTENDED_FLAG > Id::MAX_EXTENDED {
            "has more than 29 bits"
        } else if id.is_extended() && !flagged && !declared_extended {
            "has more than 11 bits but lacks the flag (bit 31) of an extended one"
        } else {
            return id;
        };
        let message = format!(
            "the identifier {written:#X} of `{}` {unusable}; it is read as the extended {:#X}",
            name.text,
            id.number()
        );
        warnings.push(Problem::new(name.at, message));
        id
    }

    fn finish(
        mut self,
        definitions: &Definitions<'_>,
        j1939_network: bool,
        emulates_v0_1: bool,
        warnings: &mut Vec<Problem>,
    ) -> Message {
        multiplexing::resolve(&mut self.text.signals, emulates_v0_1, warnings);
        let own = &self.attributes;
        let frame_format =
            definitions.text(own, "VFrameFormat").unwrap_or_else(|| {
                match definitions
                    .number(own, "VFrameFormat")
                    .map(|code| code as u32)
                {
                    Some(3) => "J1939PG",
                    Some(14 | 15) => "CAN_FD",
                    _ => "",
                }
            });
        let id = self.identifier(frame_format.starts_with("Extended"), warnings);
        let is_plain = own.contains_key("VFrameFormat") && frame_format == "ExtendedCAN";
        let j1939 = id.is_extended() && (j1939_network && !is_plain || frame_format == "J1939PG");
        let length = usize::from(self.text.length);
        let has_brs = !matches!(definitions.text(own, "CANFD_BRS"), Some("0" | "No"))
            && (definitions.enumerations.contains_key("CANFD_BRS")
                || definitions.number(own, "CANFD_BRS") != Some(0.0));
        let format = match frame_format.ends_with("_FD") || length > 8 && !j1939 {
            true if has_brs => Format::FdSwitched,
            true => Format::Fd,
            false => Format::Classic,
        };

        let (mut signals, mut names) = (Vec::new(), HashSet::new());
        let (mut last_suffixes, mut of_signals, mut left_out) =
            (HashMap::new(), Vec::new(), Vec::new());
        for (
            index,
            ParsedSignal {
                mut signal,
                at,
                unusable,
                ..
            },
        ) in self.text.signals.into_iter().enumerate()
        {
            let attributes = self.signal_attributes.remove(&index).unwrap_or_default();
            signal.apply_attributes(&attributes, definitions);
            if let Some(cause) = unusable {
                warnings.push(Problem::new(
                    at,
                    format!("signal `{}` is left out: {cause}", signal.name),
                ));
                left_out.push((signal.name, cause));
                continue;
            }
            of_signals.push(attributes);
            if signal.codec.field.bytes_needed() > length {
                let message = format!(
                    "signal `{}` reaches past the {length} bytes of `{}`",
                    signal.name, self.text.name.text
                );
                warnings.push(Problem::new(at, message));
            }
            if !names.insert(signal.name.clone()) {
                let suffix = last_suffixes.entry(signal.name.clone()).or_insert(1);
                let unique = (*suffix + 1..)
                    .inspect(|&n| *suffix = n)
                    .map(|n: usize| format!("{}_{n}", signal.name))
                    .find(|name| !names.contains(name));
                let unique = unique.unwrap_or_default();
                let message = format!(
                    "`{}` has a second signal `{}`, which is named `{unique}`",
                    self.text.name.text, signal.name
                );
                warnings.push(Problem::new(at, message));
                names.insert(unique.clone());
                (signal.name, signal.short_name) = (unique, None);
            }
            signals.push(signal);
        }

        let (name, short_name) = names_of(
            self.text.name.text,
            definitions.text(own, "SystemMessageLongSymbol"),
        );
        let is_set = |name: &&str| {
            definitions
                .text(own, name)
                .is_some_and(|it| it.eq_ignore_ascii_case("yes"))
        };
        let mut message = Message {
            name,
            short_name,
            id,
            is_id_truncated: self.text.id & !Id::EXTENDED_FLAG > Id::MAX_EXTENDED,
            length,
            format,
            j1939,
            is_marked_diagnostic: ["DiagRequest", "DiagResponse", "DiagState"]
                .iter()
                .any(is_set),
            senders: self.text.senders,
            signals,
            left_out,
            cycle_ms: None,
            fast_cycle_ms: None,
            start_delay_ms: None,
            min_gap_ms: None,
            repetitions: 0,
            send_type: SendType::Unstated,
            comment: self.comment,
        };
        message.apply_send_types(own, &of_signals, definitions);
        message.reserve_indicators();
        message
    }
}

impl Signal {
    fn apply_attributes(&mut self, own: &Attributes, definitions: &Definitions<'_>) {
        (self.name, self.short_name) =
            names_of(&self.name, definitions.text(own, "SystemSignalLongSymbol"));
        let start = self.raw_of_attribute(own, "GenSigStartValue", definitions);
        self.start_raw = start.filter(|&raw| raw != 0 || own.contains_key("GenSigStartValue"));
    }
}

/// The name to show, and the shortened one if there are two.
fn names_of(declared: &str, long: Option<&str>) -> (String, Option<String>) {
    match long {
        Some(long) if long != declared => (long.to_owned(), Some(declared.to_owned())),
        _ => (declared.to_owned(), None),
    }
}
