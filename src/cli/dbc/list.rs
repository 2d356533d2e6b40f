//! `hardloop dbc list`.

use std::fmt::Write as _;

use super::argument;
use hardloop_can::{
    codec::{ByteOrder, ValueType},
    database::{Database, Message, Signal},
};
use hardloop_core::input::Result;

pub(super) fn list(database: &Database, wanted: &[String]) -> Result<()> {
    let mut text = String::new();
    if wanted.is_empty() {
        _ = writeln!(text, "nodes: {}", database.nodes().join(", "));
        database
            .messages()
            .iter()
            .for_each(|message| describe(&mut text, message, false));
    }
    for name in wanted {
        let place = argument("hardloop dbc list", name);
        describe(&mut text, database.message(name, &place)?, true);
    }
    crate::cli::print(text)
}

fn describe(text: &mut String, message: &Message, in_full: bool) {
    let triggers = || message.signals.iter().filter_map(|signal| signal.trigger);
    let facts = [
        Some(format!("{} bytes", message.length)),
        message.format.is_fd().then(|| "FD".to_owned()),
        message.j1939.then(|| "J1939".to_owned()),
        message.period_ms().map(|ms| format!("every {ms} ms")),
        triggers()
            .any(|it| it.on_change)
            .then(|| "on change".to_owned()),
        triggers()
            .any(|it| it.inactive_raw.is_some())
            .then(|| "if active".to_owned()),
        (!message.senders.is_empty()).then(|| format!("from {}", message.senders.join(" or "))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    _ = writeln!(
        text,
        "\n0x{} {}: {}",
        message.id,
        message.name,
        facts.join(", ")
    );
    let detail = |text: &mut String, lines: &str| {
        lines
            .lines()
            .filter(|_| in_full)
            .for_each(|line| _ = writeln!(text, "      {line}"));
    };
    detail(text, &message.comment);
    let width = message
        .signals
        .iter()
        .map(|signal| signal.name.len())
        .max()
        .unwrap_or(0);
    for signal in &message.signals {
        _ = writeln!(
            text,
            "  {:width$}  {}",
            signal.name,
            layout(message, signal)
        );
        detail(text, &signal.comment);
        signal
            .labels
            .iter()
            .for_each(|(raw, label)| detail(text, &format!("{raw} = {label}")));
    }
}

fn layout(message: &Message, signal: &Signal) -> String {
    let codec = &signal.codec;
    let kind = match codec.kind {
        ValueType::Unsigned => "unsigned",
        ValueType::Signed => "signed",
        ValueType::Float | ValueType::Double => "float",
    };
    let order = if codec.field.order() == ByteOrder::Little {
        "Intel"
    } else {
        "Motorola"
    };
    let condition = signal.mux_condition.as_ref().map(|mux_condition| {
        let range = |&(from, to): &(u64, u64)| {
            if from == to {
                from.to_string()
            } else {
                format!("{from}-{to}")
            }
        };
        let values: Vec<_> = mux_condition.ranges.iter().map(range).collect();
        format!(
            "if {} is {}",
            message.signals[mux_condition.multiplexer].name,
            values.join(", ")
        )
    });
    let facts = [
        Some(format!(
            "{:>3}|{:<2} {order:8} {kind:8}",
            codec.field.start(),
            codec.field.bits()
        )),
        (codec.factor != 1.0).then(|| format!("×{}", codec.factor)),
        (codec.offset != 0.0).then(|| format!("{:+}", codec.offset)),
        (!signal.unit.is_empty()).then(|| format!("[{}]", signal.unit)),
        condition,
    ];
    facts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
        .trim_end()
        .to_owned()
}
