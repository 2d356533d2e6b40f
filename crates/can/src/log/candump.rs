//! What candump writes: `(1700000000.123456) can0 123#AABB` in a log, and
//! `can0 123 [2] AA BB` on the screen, with any of its options.

use super::{Line, ParseResult, Record, Timestamp};
use crate::frame::{Format, Frame, Id, frame_from_hex, hex_number};

const BAD_DATA: &str =
    "the data are not whole bytes in hexadecimal, up to 8 after `#` or 64 after `##`";
const NO_DATA: &str = "expected `#` and the data after the identifier";
/// The channel of a line that names no interface.
const UNNAMED: &str = "can";

#[derive(Default)]
pub(super) struct Parser {
    /// The time so far, if each counts from the frame before, as with `-t d`.
    pub sum: Option<Timestamp>,
    /// Whether the first time was `000.000000`, as it is with `-t d` and `-t z` only.
    pub starts_at_zero: Option<bool>,
}

/// Whether a word is an identifier with its data, as in `123#AABB`.
pub(super) fn is_compact(word: &str) -> bool {
    let id = word.split_once('#').map_or("", |(id, _)| id);
    id.len() >= 3 && hex_number(id.as_bytes()).is_some()
}

/// The digits of a length, `[8]`, or of the raw length code that `-8` prints, `{E}`.
pub(super) fn length_digits(word: &str) -> Option<&str> {
    let inside = |open, close| word.strip_prefix(open)?.strip_suffix(close);
    (inside('[', ']').or_else(|| inside('{', '}')))
        .filter(|digits| hex_number(digits.as_bytes()).is_some())
}

impl Parser {
    pub fn parse<'a>(&mut self, line: &'a str) -> ParseResult<'a> {
        if let Some(note) = line.strip_prefix("DROPCOUNT: dropped ") {
            let count = note.split(' ').next().and_then(|it| it.parse().ok());
            return Ok(Line::Dropped(count.unwrap_or(1)));
        }
        let timed = line.strip_prefix('(').map(str::trim_start);
        let (time, rest) = match timed.map(|rest| rest.split_once(')')) {
            None => (None, line),
            Some(Some((time, rest))) => (Some(time.trim_end()), rest),
            Some(None)
                if timed.is_some_and(|it| it.bytes().all(|c| b"0123456789.-: ".contains(&c))) =>
            {
                return Err("expected a time in brackets");
            }
            Some(None) => return Ok(Line::Unrecognised),
        };
        let stamp = time.and_then(|time| self.stamp(time));

        let mut words = rest.split_ascii_whitespace().peekable();
        let is_frame = |word: &str| word.starts_with("<0x") || is_compact(word);
        let channel = words.next_if(|word| !is_frame(word)).unwrap_or(UNNAMED);
        // `-x` puts the direction and the flags before the identifier.
        let mut is_switched = false;
        if words.next_if(|word| matches!(*word, "RX" | "TX")).is_some() {
            is_switched = words.next() == Some("B");
            words.next();
        }
        let text = words.next().unwrap_or_default();
        let length = words.next().and_then(length_digits);
        if !is_compact(text) && length.is_none() && stamp.is_none() {
            return Ok(Line::Unrecognised);
        }
        if time.is_some() && stamp.is_none() {
            return Err("the time is neither a number of seconds nor a date");
        }
        if text.is_empty() {
            return Err("expected an interface and a frame after the time");
        }
        let (digits, data) = text
            .split_once('#')
            .map_or((text, None), |(digits, data)| (digits, Some(data)));
        // The candump of canutils, which many boards ship, prints `<0x123>`.
        let digits = digits.trim_start_matches("<0x").trim_end_matches('>');
        let Some(number) = hex_number(digits.as_bytes()) else {
            return match (data, stamp, length) {
                (None, None, _) | (None, _, None) => Ok(Line::Unrecognised),
                _ => Err("the identifier is not hexadecimal"),
            };
        };
        let is_xl =
            data.is_some_and(|it| it.contains(':')) || length.is_some_and(|it| it.len() == 4);
        if is_xl {
            return Ok(Line::Unsupported);
        } else if number & libc::CAN_ERR_FLAG != 0 {
            return Ok(Line::ErrorFrame(channel, stamp));
        }
        // The number of digits tells the kind, so that 00000012 stays extended.
        let id = Id::new(number & !Id::EXTENDED_FLAG, digits.len() > 3)
            .ok_or("the identifier is too large for its three or eight digits")?;
        let frame = match data {
            Some(data) => compact_frame(id, data).ok_or(BAD_DATA)?,
            None => spaced_frame(id, length.ok_or(NO_DATA)?, is_switched, words)
                .ok_or("the data are not as many whole bytes as the length says")?,
        };
        Ok(Line::Frame(Record {
            time: stamp,
            channel,
            frame,
        }))
    }

    fn stamp(&mut self, text: &str) -> Option<Timestamp> {
        let time = Timestamp::parse(text).or_else(|| Timestamp::parse_date(text))?;
        self.starts_at_zero
            .get_or_insert_with(|| time == Timestamp(0) && text.starts_with("000."));
        self.sum = self.sum.map(|sum| Timestamp(sum.0.saturating_add(time.0)));
        self.sum.or(Some(time))
    }
}

fn compact_frame(id: Id, data: &str) -> Option<Frame> {
    // `_9` to `_F` give a classic frame's raw length code, and `.` may part the bytes.
    let data = match data.split_once('_') {
        Some((data, code)) if code.len() == 1 && hex_number(code.as_bytes())? > 8 => data,
        _ => data,
    };
    let undotted;
    let data = if data.contains('.') {
        undotted = data.replace('.', "");
        &undotted
    } else {
        data
    };
    match data.as_bytes() {
        [b'R' | b'r'] => Frame::zeroed(id, Format::Remote, 0),
        [b'R' | b'r', length] => {
            Frame::zeroed(id, Format::Remote, hex_number(&[*length])? as usize)
        }
        [b'#', flags, digits @ ..] => {
            let format = if hex_number(&[*flags])? & 1 == 0 {
                Format::Fd
            } else {
                Format::FdSwitched
            };
            frame_from_hex(id, format, digits)
        }
        digits => frame_from_hex(id, Format::Classic, digits),
    }
}

/// An FD frame's `length` has two digits.
fn spaced_frame<'a>(
    id: Id,
    length: &str,
    is_switched: bool,
    words: impl Iterator<Item = &'a str>,
) -> Option<Frame> {
    let (format, length) = match length.as_bytes() {
        [_, _] if is_switched => (Format::FdSwitched, length.parse().ok()?),
        [_, _] => (Format::Fd, length.parse().ok()?),
        code => (Format::Classic, (hex_number(code)? as usize).min(8)),
    };
    let mut words = words.peekable();
    let bytes: Vec<&str> = match words.peek().copied() {
        Some("remote") => return Frame::zeroed(id, Format::Remote, length),
        // `-S` prints the last byte first, and joins them.
        Some(joined) if length > 1 && joined.contains('`') => joined.rsplit('`').collect(),
        _ => words.take(length).collect(),
    };
    let mut frame = Frame::zeroed(id, format, length)
        .filter(|frame| frame.length() == length && bytes.len() == length)?;
    for (byte, digits) in frame.payload_mut().iter_mut().zip(bytes) {
        *byte = match digits.len() {
            2 => hex_number(digits.as_bytes())? as u8,
            // `-i` prints bits.
            8 => u8::from_str_radix(digits, 2).ok()?,
            _ => return None,
        };
    }
    Some(frame)
}

/// A frame as it displays, which is as `candump -L` writes it.
pub fn parse_frame(text: &str) -> Option<Frame> {
    match Parser::default().parse(&format!("(0) bus {text}")) {
        Ok(Line::Frame(record)) => Some(record.frame),
        _ => None,
    }
}
