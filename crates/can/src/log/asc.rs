//! Vector's ASC format, as CANoe and the tools that imitate it write it.

use std::io::{self, Write};

use super::{Line, ParseResult, Record, Timestamp, candump};
use crate::frame::{Format, Frame, Id};

const TRUNCATED: &str = "the frame is cut short, or has something else where a number belongs";
/// Bits of the flags that end a `CANFD` line.
const FLAG_REMOTE: u32 = 0x10;
const FLAG_FD: u32 = 0x1000;
const FLAG_SWITCHED: u32 = 0x2000;

/// What the header has said so far.
#[derive(Default)]
pub(super) struct Parser {
    decimal: bool,
    /// Whether each time counts from the event before.
    relative: bool,
    previous: Timestamp,
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|it| word.eq_ignore_ascii_case(it))
}

fn is_direction(word: &str) -> bool {
    is_one_of(word, &["Rx", "Tx"])
}

fn is_channel(word: &str) -> bool {
    word.bytes().all(|digit| digit.is_ascii_digit())
}

/// Whether the word marks a data frame or a remote one.
fn is_kind(word: &str) -> bool {
    is_one_of(word, &["d", "r"])
}

/// Whether words in no known layout have the marks of a frame, in either format.
fn may_hold_frame(words: &[&str]) -> bool {
    let is_can = |first: &&str| first.starts_with("CAN") || is_channel(first.trim_end_matches(')'));
    words.first().is_some_and(is_can) && words.iter().any(|word| is_direction(word))
        || words.iter().any(|word| candump::is_compact(word))
        || words.windows(2).any(|pair| {
            is_direction(pair[0]) && is_kind(pair[1])
                || candump::length_digits(pair[0]).is_some()
                    && u8::from_str_radix(pair[1], 16).is_ok()
        })
}

impl Parser {
    pub fn parse<'a>(&mut self, line: &'a str) -> ParseResult<'a> {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let Some((first, event)) = words.split_first() else {
            return Ok(Line::Unrecognised);
        };
        if first.eq_ignore_ascii_case("base") {
            let has = |wanted: &str| event.iter().any(|word| word.eq_ignore_ascii_case(wanted));
            (self.decimal, self.relative) = (has("dec"), has("relative"));
        }
        if is_one_of(first, &["date", "base", "begin", "end", "internal", "no"]) {
            return Ok(Line::Event);
        }
        let Some(mut time) = Timestamp::parse(first) else {
            return match self.event(Timestamp(0), event) {
                Ok(Line::Frame(_)) => Err("the time is not a number of seconds"),
                _ if may_hold_frame(&words) => Ok(Line::Unsupported),
                _ => Ok(Line::Unrecognised),
            };
        };
        if self.relative {
            time.0 = time.0.saturating_add(self.previous.0);
        }
        match self.event(time, event) {
            // Any text can start with a whole number.
            Ok(Line::Event) | Err(_) if is_channel(first) && !may_hold_frame(event) => {
                Ok(Line::Unrecognised)
            }
            line => {
                self.previous = time;
                line
            }
        }
    }

    fn event<'a>(&self, time: Timestamp, event: &[&'a str]) -> ParseResult<'a> {
        let has_any = |kinds| event.iter().take(4).any(|word| is_one_of(word, kinds));
        if let ["CAN" | "CANFD", channel, _, ..] | [channel, _, ..] = *event
            && has_any(&["ErrorFrame"])
        {
            return Ok(Line::ErrorFrame(channel, Some(time)));
        }
        // A transmit request has not crossed the bus, and J1939TP repeats frames that have.
        if has_any(&["OverloadFrame", "TxRq", "J1939TP"]) {
            return Ok(Line::Event);
        }
        // A log with symbolic channels has `CAN 1`, or the network's name, in place of `1`.
        let event = match event {
            ["CAN", _, _, direction, ..] if is_direction(direction) => &event[1..],
            _ => event,
        };
        let is_start = |word: &str| matches!(word, "R" | "T") || is_direction(word);
        let (channel, frame) = match *event {
            // Other makers' tools put the identifier first, as a classic line has it.
            ["CANFD", channel, direction, id, ref rest @ ..]
            | ["CANFD", channel, id, direction, ref rest @ ..]
                if is_direction(direction) =>
            {
                (channel, self.fd_frame(self.id(id, rest)?, rest))
            }
            [channel, id, direction, ref rest @ ..]
                if is_direction(direction)
                    && (is_channel(channel) || rest.first().is_some_and(|it| is_kind(it))) =>
            {
                (channel, self.classic_frame(self.id(id, rest)?, rest))
            }
            [] | ["CANFD"] | ["CANFD", _] => return Err(TRUNCATED),
            ["CANFD", _, word] if is_start(word) || self.id(word, &[]).is_ok() => {
                return Err(TRUNCATED);
            }
            [channel] if is_channel(channel) => return Err(TRUNCATED),
            [channel, id] | [channel, id, "R" | "T"]
                if is_channel(channel) && self.id(id, &[]).is_ok() =>
            {
                return Err(TRUNCATED);
            }
            _ if may_hold_frame(event) => return Ok(Line::Unsupported),
            // Statistics, variables, and other kinds of bus.
            _ => return Ok(Line::Event),
        };
        Ok(Line::Frame(Record {
            time: Some(time),
            channel,
            frame: frame.ok_or(TRUNCATED)?,
        }))
    }

    fn radix(&self) -> u32 {
        if self.decimal { 10 } else { 16 }
    }

    /// A message's name can stand for its identifier, and can look like a number, as `EC` does.
    /// The `rest` of the line then has the identifier in decimal.
    fn id(&self, word: &str, rest: &[&str]) -> Result<Id, &'static str> {
        let read = |word: &str, radix| {
            let digits = word.strip_suffix(['x', 'X']);
            let number = u32::from_str_radix(digits.unwrap_or(word), radix).ok()?;
            Some((number, digits.is_some()))
        };
        let stated = || {
            let found = rest.windows(3).find(|words| words[..2] == ["ID", "="]);
            found.and_then(|words| read(words[2], 10))
        };
        let written = read(word, self.radix());
        let (number, extended) = match word.starts_with(|c: char| c.is_ascii_digit()) {
            true => written.or_else(stated),
            false => stated().or(written),
        }
        .ok_or("the identifier is not a number; export the log with numbers in place of names")?;
        Id::new(number, extended || number > Id::MAX_STANDARD)
            .ok_or("the identifier has more than 29 bits")
    }

    fn byte(&self, digits: &str) -> Option<u8> {
        let byte = u8::from_str_radix(digits, self.radix()).ok();
        byte.filter(|_| self.decimal || digits.len() == 2)
    }

    fn frame(&self, id: Id, format: Format, bytes: &[&str]) -> Option<Frame> {
        let mut frame = Frame::zeroed(id, format, bytes.len())?;
        for (byte, digits) in frame.payload_mut().iter_mut().zip(bytes) {
            *byte = self.byte(digits)?;
        }
        Some(frame)
    }

    fn classic_frame(&self, id: Id, words: &[&str]) -> Option<Frame> {
        let length = |code: &str| Some(usize::from_str_radix(code, 16).ok()?.min(8));
        match words {
            ["r" | "R", rest @ ..] => Frame::zeroed(
                id,
                Format::Remote,
                rest.first().and_then(|code| length(code)).unwrap_or(0),
            ),
            ["d" | "D", code, rest @ ..] => {
                // Some converters write an FD frame as a classic line with more bytes.
                let is_long = !matches!(code.as_bytes(), [b'0'..=b'8'] | [b'0', b'0'..=b'8']);
                let bytes = rest.iter().take_while(|word| self.byte(word).is_some());
                match is_long.then(|| bytes.count()) {
                    Some(count @ 9..) if is_code_of(code, count) || code.parse() == Ok(count) => {
                        self.frame(id, Format::Fd, &rest[..count])
                    }
                    Some(9..) => None,
                    _ => self.frame(id, Format::Classic, rest.get(..length(code)?)?),
                }
            }
            _ => None,
        }
    }

    /// A `CANFD` line may hold a classic frame. Its flags tell, where it has them.
    fn fd_frame(&self, id: Id, words: &[&str]) -> Option<Frame> {
        let has_name = !matches!(words.first(), Some(&("0" | "1")));
        let [switched, _, words @ ..] = words.get(usize::from(has_name)..)? else {
            return None;
        };
        // Other makers' tools put a `d` before the length code, and `d` is a code itself.
        let words = match words {
            ["d" | "D", code, length, ..]
                if (*length == "0" || !length.starts_with('0'))
                    && length.parse().is_ok_and(|length| is_code_of(code, length)) =>
            {
                &words[1..]
            }
            _ => words,
        };
        let [code, length, rest @ ..] = words else {
            return None;
        };
        let (bytes, tail) = rest.split_at_checked(length.parse().ok()?)?;
        let flags = tail
            .get(2)
            .and_then(|flags| u32::from_str_radix(flags, 16).ok())
            .unwrap_or(FLAG_FD);
        match (flags & FLAG_FD != 0 || bytes.len() > 8, *switched) {
            (false, _) if flags & FLAG_REMOTE != 0 => Frame::zeroed(
                id,
                Format::Remote,
                usize::from_str_radix(code, 16).ok()?.min(8),
            ),
            (_, "1") => self.frame(id, Format::FdSwitched, bytes),
            (true, _) => self.frame(id, Format::Fd, bytes),
            (false, _) => self.frame(id, Format::Classic, bytes),
        }
    }
}

/// Whether an FD length code, in either base, stands for this many bytes.
fn is_code_of(code: &str, length: usize) -> bool {
    let code = u8::from_str_radix(code, if code.len() == 1 { 16 } else { 10 });
    code.is_ok_and(|code| code < 16 && Frame::length_of_code(code, Format::Fd) == length)
}

/// A time since 1970 as ASC headers have it, in UTC: `Fri Dec 25 08:26:03.000 2026`.
fn date(time: Timestamp) -> String {
    let utc = jiff::Timestamp::from_nanosecond(time.since(Timestamp(0)).into()).unwrap_or_default();
    utc.strftime("%a %b %d %H:%M:%S.%3f %Y").to_string()
}

pub(super) fn write_header(out: &mut impl Write, start: Timestamp) -> io::Result<()> {
    let date = date(start);
    writeln!(
        out,
        "date {date}\nbase hex  timestamps absolute\ninternal events logged"
    )?;
    writeln!(
        out,
        "Begin Triggerblock {date}\n   0.000000 Start of measurement"
    )
}

pub(super) fn write_footer(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "End TriggerBlock")
}

pub(super) fn write(
    out: &mut impl Write,
    time: Timestamp,
    frame: &Frame,
    sent: bool,
) -> io::Result<()> {
    let id = format!(
        "{:X}{}",
        frame.id().number(),
        if frame.id().is_extended() { "x" } else { "" }
    );
    let (direction, code) = (if sent { "Tx" } else { "Rx" }, frame.length_code());
    let switched = frame.format() == Format::FdSwitched;
    write!(out, "{:>11} ", time.in_microseconds().to_string())?;
    match frame.format() {
        Format::Classic => write!(out, "1  {id:<15} {direction}   d {code}"),
        Format::Remote => write!(out, "1  {id:<15} {direction}   r {code}"),
        Format::Fd | Format::FdSwitched => write!(
            out,
            "CANFD   1 {direction} {id:>10} {:32} {} 0 {code:x} {:>2}",
            "",
            u8::from(switched),
            frame.length()
        ),
    }?;
    frame
        .data()
        .iter()
        .try_for_each(|byte| write!(out, " {byte:02X}"))?;
    if frame.format().is_fd() {
        let flags = FLAG_FD | if switched { FLAG_SWITCHED } else { 0 };
        write!(
            out,
            "        0    0 {flags:>8X}        0        0        0        0        0"
        )?;
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_agree_with_the_calendar() {
        assert_eq!(date(Timestamp(0)), "Thu Jan 01 00:00:00.000 1970");
        assert_eq!(
            date(Timestamp(1_709_210_096_789_000_000)),
            "Thu Feb 29 12:34:56.789 2024"
        );
    }
}
