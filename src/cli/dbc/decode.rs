//! `hardloop dbc decode`.

use std::{
    collections::BTreeSet,
    io::{self, BufWriter, Write},
    path::Path,
};

use crate::cli::{ignore_broken_pipe, warn};
use hardloop_can::{
    Format, Frame, Id, abbreviated_list,
    codec::Value,
    database::{Database, Message},
    log::{LogReader, Record},
};
use hardloop_core::input::{Error, Result, encoding, printable_json};

pub(super) fn decode(
    database: &Database,
    log: &Path,
    encoding: Option<&str>,
    channel: Option<&str>,
    labels: bool,
) -> Result<()> {
    let is_piped = log == Path::new("-");
    let encoding = encoding.map(encoding::from_label).transpose()?;
    let reader = if is_piped {
        LogReader::new("standard input", io::stdin().lock(), encoding)?
    } else {
        LogReader::open(log, encoding)?
    };
    // From a pipe, each line goes out as its frame comes in.
    let mut out = BufWriter::with_capacity(if is_piped { 0 } else { 1 << 16 }, io::stdout().lock());
    let (mut unknown, mut short, mut channels) = (
        FrameCount::default(),
        FrameCount::default(),
        BTreeSet::<String>::new(),
    );
    let (mut line, mut failure, mut first_channel) = (Vec::new(), None, String::new());
    let read = reader.for_each(|record| {
        if !channels.contains(record.channel) {
            if channels.is_empty() {
                first_channel = record.channel.to_owned();
            }
            channels.insert(record.channel.to_owned());
        }
        if channel.is_some_and(|wanted| wanted != record.channel)
            || record.frame.format() == Format::Remote
        {
            return Ok(());
        }
        let Some(message) = database.message_of(record.frame.id()) else {
            unknown.add(record);
            return Ok(());
        };
        if message.is_truncated(&record.frame) {
            short.add(record);
        }
        line.clear();
        let names_channel = channel.is_none() && channels.len() > 1;
        failure = write_json(&mut line, record, message, labels, names_channel)
            .and_then(|()| out.write_all(&line))
            .err();
        failure
            .as_ref()
            .map_or(Ok(()), |_| Err(Error::new("cannot write")))
    });
    if let Some(cause) = failure.or_else(|| out.flush().err()) {
        return ignore_broken_pipe(cause);
    }
    read?.warning().iter().for_each(warn);
    unknown.warn("skipped, because the DBC has no such identifier");
    short.warn("shorter than the DBC says, so some signals are missing");
    match channel {
        _ if channels.is_empty() => warn("the log holds no frames"),
        Some(name) if !channels.contains(name) => {
            return Err(
                Error::new(format!("the log has no channel `{name}`")).suggesting(name, &channels)
            );
        }
        None if channels.len() > 1 => warn(format_args!(
            "one DBC was used for the channels {}; a line that names none is from {first_channel}, and `--channel` chooses one",
            abbreviated_list(&Vec::from_iter(channels))
        )),
        _ => {}
    }
    Ok(())
}

/// Frames of some kind, and their identifiers.
#[derive(Default)]
struct FrameCount {
    frames: u64,
    ids: BTreeSet<Id>,
}

impl FrameCount {
    fn add(&mut self, record: &Record<'_>) {
        self.frames += 1;
        self.ids.insert(record.frame.id());
    }

    fn warn(&self, what: &str) {
        if self.frames > 0 {
            let ids: Vec<_> = self.ids.iter().map(|id| format!("0x{id}")).collect();
            warn(format_args!(
                "{} frame(s) {what}: {}",
                self.frames,
                abbreviated_list(&ids)
            ));
        }
    }
}

/// JSON has no NaN or infinity, so those are `null`, as is a time that the log lacks.
fn write_json(
    out: &mut Vec<u8>,
    record: &Record<'_>,
    message: &Message,
    labels: bool,
    names_channel: bool,
) -> io::Result<()> {
    match record.time {
        Some(time) => write!(out, "{{\"t\":{time}"),
        None => write!(out, "{{\"t\":null"),
    }?;
    if names_channel {
        write!(
            out,
            ",\"channel\":{}",
            printable_json(&serde_json::to_string(record.channel)?)
        )?;
    }
    out.extend_from_slice(b",\"message\":");
    write_name(out, &message.name)?;
    if message.j1939 {
        write!(out, ",\"source\":{}", record.frame.id().source())?;
        if let Some(destination) = record.frame.id().destination() {
            write!(out, ",\"destination\":{destination}")?;
        }
    }
    out.extend_from_slice(b",\"signals\":{");
    for (index, (signal, value)) in message.decode(&record.frame).enumerate() {
        out.extend((index > 0).then_some(b','));
        write_name(out, &signal.name)?;
        out.push(b':');
        let label = labels.then(|| signal.label_of(signal.codec.field.get(record.frame.payload())));
        match (label.flatten(), value) {
            (Some(label), _) => {
                out.extend(printable_json(&serde_json::to_string(label)?).bytes());
                continue;
            }
            (None, Value::Integer(whole)) => serde_json::to_writer(&mut *out, &whole),
            (None, Value::Real(real)) => serde_json::to_writer(&mut *out, &real),
        }?;
    }
    if message.j1939 {
        write_indicators(out, message, &record.frame)?;
    }
    out.extend_from_slice(b"}}\n");
    Ok(())
}

/// Closes `signals` and opens `invalid`, if any J1939 signal has a code in place of a value.
fn write_indicators(out: &mut Vec<u8>, message: &Message, frame: &Frame) -> io::Result<()> {
    let indicators = message.signals.iter().filter_map(|signal| {
        let indicator = signal.indicator(signal.codec.field.get(frame.payload()))?;
        message
            .is_present(signal, frame)
            .then_some((signal, indicator))
    });
    for (index, (signal, indicator)) in indicators.enumerate() {
        out.extend_from_slice(if index == 0 { b"},\"invalid\":{" } else { b"," });
        write_name(out, &signal.name)?;
        write!(out, ":\"{indicator}\"")?;
    }
    Ok(())
}

/// Only a name beyond ASCII can hold a control character that JSON lets through.
fn write_name(out: &mut Vec<u8>, name: &str) -> io::Result<()> {
    if name.is_ascii() {
        return Ok(serde_json::to_writer(out, name)?);
    }
    out.write_all(printable_json(&serde_json::to_string(name)?).as_bytes())
}
