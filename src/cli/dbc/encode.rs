//! `hardloop dbc encode`.

use std::{fmt::Write as _, path::Path};

use serde_json::{Map, Value as Json};

use hardloop_can::{
    Frame,
    codec::Value,
    database::{Database, Message, Signal},
    log::{Record, Timestamp},
};
use hardloop_core::input::{Error, Origin, Place, Result, Source, read_bounded};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    t: Option<f64>,
    channel: Option<String>,
    message: String,
    source: Option<u8>,
    destination: Option<u8>,
    /// `decode` marks J1939's codes here, and gives their numbers in `signals`.
    #[serde(default, rename = "invalid")]
    _invalid: serde::de::IgnoredAny,
    #[serde(default)]
    signals: Map<String, Json>,
}

/// Nothing is printed unless every line is valid, because the output may be played to a bus.
pub(super) fn encode(database: &Database, lines: &Path, channel: &str) -> Result<()> {
    let source = if lines == Path::new("-") {
        let bytes = read_bounded(std::io::stdin())
            .map_err(|cause| Error::new(format!("cannot read standard input: {cause}")))?;
        Source::decode("standard input", Origin::BuiltIn, &bytes)?
    } else {
        crate::built_in::loader().read(lines)?
    };
    let (mut log, mut start) = (String::new(), 0);
    for text in source.text().split_inclusive('\n') {
        let place = source.place(start..start + text.trim_end().len());
        start += text.len();
        if text.trim().is_empty() {
            continue;
        }
        let line: Line = serde_json::from_str(text).map_err(|cause| {
            Error::at(&place, cause.to_string())
                .with_help(r#"a line is {"t": 0.1, "message": "NAME", "signals": {"NAME": 1.5}}"#)
        })?;
        let t = line.t.unwrap_or(0.0);
        if !(0.0..9e9).contains(&t) {
            return Err(Error::at(&place, format!("the time {t} is out of range")));
        }
        let channel = line.channel.as_deref().unwrap_or(channel);
        if channel.is_empty() || channel.contains(char::is_whitespace) {
            return Err(Error::at(
                &place,
                format!("`{channel}` is no name of an interface"),
            ));
        }
        let record = Record {
            time: Some(Timestamp((t * 1e6).round() as i64 * 1000)),
            channel,
            frame: frame_of(database.message(&line.message, &place)?, &line, &place)?,
        };
        _ = writeln!(log, "{record}");
    }
    crate::cli::print(log)
}

fn frame_of(message: &Message, line: &Line, place: &Place) -> Result<Frame> {
    let mut raw = vec![None; message.signals.len()];
    for (name, given) in &line.signals {
        let index = message.signal(name, place)?;
        let signal = &message.signals[index];
        let value = value_of(signal, given, place)?;
        let encoded = signal.codec.exact_raw(value);
        if encoded.saturated && signal.codec.factor != 0.0 {
            let (min, max) = signal.codec.range();
            let text = format!("{value} does not fit `{name}`, which holds {min} to {max}");
            return Err(Error::at(&place.narrowed_to(name), text));
        }
        raw[index] = Some(encoded.raw);
    }
    let frame = message.encode(&raw).ok_or_else(|| {
        Error::at(
            place,
            format!("`{}` is longer than one frame", message.name),
        )
    })?;
    let frame = addressed(frame, message, line, place)?;
    match message
        .signals
        .iter()
        .zip(raw)
        .find(|(signal, raw)| raw.is_some() && !message.is_present(signal, &frame))
    {
        Some((absent, _)) => Err(Error::at(
            &place.narrowed_to(&absent.name),
            format!("`{}` is not in this frame", absent.name),
        )
        .with_help("give its selector a value that selects it")),
        None => Ok(frame),
    }
}

/// The frame with the J1939 addresses that the line gives.
fn addressed(frame: Frame, message: &Message, line: &Line, place: &Place) -> Result<Frame> {
    let id = frame.id();
    if !message.j1939 && line.source.is_some()
        || line.destination.is_some() && !(message.j1939 && id.destination().is_some())
    {
        let text = format!(
            "the identifier of `{}` has no such J1939 address",
            message.name
        );
        return Err(Error::at(place, text));
    }
    let id = line.source.map_or(id, |source| id.with_source(source));
    let id = line
        .destination
        .map_or(id, |destination| id.with_destination(destination));
    Ok(Frame::new(id, frame.format(), frame.data()).unwrap_or(frame))
}

fn value_of(signal: &Signal, given: &Json, place: &Place) -> Result<Value> {
    if let Json::String(label) = given {
        let unknown = || {
            Error::unknown(
                place,
                "label",
                label,
                signal.labels.iter().map(|(_, label)| label),
            )
        };
        return signal
            .raw_of_label(label)
            .map(|raw| signal.codec.exact_physical(raw))
            .ok_or_else(unknown);
    }
    let number = given.as_number().and_then(|number| {
        number
            .as_i128()
            .map(Value::Integer)
            .or(number.as_f64().map(Value::Real))
    });
    number.ok_or_else(|| {
        Error::at(
            &place.narrowed_to(&signal.name),
            format!("`{}` must be a number or a label", signal.name),
        )
    })
}
