//! A request, from the words that rigs, the command line and Python all use.

use super::{
    dtc::{self, Dtc},
    hex,
};
use hardloop_core::input::{Error, Result};

pub(super) const SESSION_CONTROL: u8 = 0x10;
pub(super) const ECU_RESET: u8 = 0x11;
const CLEAR_DTCS: u8 = 0x14;
const READ_DTCS: u8 = 0x19;
const READ_BY_IDENTIFIER: u8 = 0x22;
const WRITE_BY_IDENTIFIER: u8 = 0x2E;
pub(super) const TESTER_PRESENT: u8 = 0x3E;
/// The services whose second byte is a sub-function.
const SERVICES_WITH_SUB_FUNCTION: [u8; 13] = [
    0x10, 0x11, 0x19, 0x27, 0x28, 0x29, 0x2C, 0x31, 0x3E, 0x83, 0x85, 0x86, 0x87,
];
/// The bit of a sub-function that asks for no positive response.
pub(super) const SUPPRESS_POSITIVE_RESPONSE: u8 = 0x80;
/// The sub-function of [`READ_DTCS`] that lists codes by their status.
const BY_STATUS_MASK: u8 = 0x02;
/// Every bit of a status but the two that say "not tested yet", which a clear sets in all codes.
const DEFAULT_STATUS_MASK: u8 = 0xAF;

const SESSIONS: [(&str, u8); 3] = [("default", 1), ("programming", 2), ("extended", 3)];
const RESETS: [(&str, u8); 3] = [("hard", 1), ("key-off-on", 2), ("soft", 3)];
/// Each verb, and how it is written.
const FORMS: [(&str, &str); 8] = [
    ("session", "session default|programming|extended|NN"),
    ("tester-present", "tester-present"),
    ("reset", "reset [hard|key-off-on|soft|NN]"),
    ("read", "read ID, as in `read F190`"),
    ("write", "write ID DATA, as in `write 0101 2A`"),
    ("read-dtcs", "read-dtcs [MASK], as in `read-dtcs 08`"),
    (
        "clear-dtcs",
        "clear-dtcs [CODE|GROUP], as in `clear-dtcs FFFF33`",
    ),
    ("raw", "raw BYTES, as in `raw 31 01 FF 00`"),
];

/// The bytes of a request, and how to read its response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub(super) bytes: Vec<u8>,
    pub(super) is_functional: bool,
    /// How many bytes of a positive response come before its data.
    header: usize,
    pub(super) lists_dtcs: bool,
}

impl Request {
    /// Reads words such as `read F190`. A functional request goes to every ECU.
    pub fn parse(words: &str, is_functional: bool) -> Result<Self> {
        let words = words.trim_start();
        let (verb, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let Some((_, form)) = FORMS.iter().find(|(known, _)| *known == verb) else {
            let start: String = verb.chars().take(24).collect();
            return Err(Error::new(format!("unknown request `{start}`"))
                .suggesting(&start, FORMS.map(|(verb, _)| verb)));
        };
        let syntax_error = || {
            Error::new(format!("this is not how `{verb}` is written"))
                .with_help(format!("the form is {form}"))
        };
        let named = |names: &[(&str, u8)]| {
            let found = names.iter().find(|(name, _)| *name == rest.trim());
            found.map(|&(_, byte)| vec![byte])
        };
        let given = match verb {
            "session" => named(&SESSIONS).or(hex::bytes(rest).ok()),
            "reset" => named(&RESETS).or(hex::bytes(rest).ok()),
            // `C0035-1C` is a code, and `C00351` a group.
            "clear-dtcs" => (hex::bytes(rest).ok())
                .or(Dtc::parse(rest.trim()).ok().map(|code| code.bytes().into())),
            _ => Some(hex::bytes(rest)?),
        };
        let given = given.ok_or_else(syntax_error)?;
        let (start, header): (&[u8], _) = match (verb, given.len()) {
            ("session", 1) => (&[SESSION_CONTROL], 2),
            ("tester-present", 0) => (&[TESTER_PRESENT, 0], 2),
            ("reset", 0) => (&[ECU_RESET, RESETS[0].1], 2),
            ("reset", 1) => (&[ECU_RESET], 2),
            ("read", 2) => (&[READ_BY_IDENTIFIER], 3),
            ("write", 3..) => (&[WRITE_BY_IDENTIFIER], 3),
            ("read-dtcs", 0) => (&[READ_DTCS, BY_STATUS_MASK, DEFAULT_STATUS_MASK], 3),
            ("read-dtcs", 1) => (&[READ_DTCS, BY_STATUS_MASK], 3),
            ("clear-dtcs", 0) => (&[CLEAR_DTCS, 0xFF, 0xFF, 0xFF], 1),
            ("clear-dtcs", 3) => (&[CLEAR_DTCS], 1),
            ("raw", 1..) => (&[], 0),
            _ => return Err(syntax_error()),
        };
        Ok(Self {
            bytes: [start, &given].concat(),
            is_functional,
            header,
            lists_dtcs: verb == "read-dtcs",
        })
    }

    /// What is sent.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether a response may have zeros beyond the data that are expected. `raw` is exact.
    pub(super) fn allows_padding(&self) -> bool {
        self.header > 0
    }

    /// What a positive response says beyond repeating the request. For `raw` it is all of it.
    pub(super) fn data<'a>(&self, response: &'a [u8]) -> &'a [u8] {
        response.get(self.header..).unwrap_or_default()
    }
}

/// Whether a request asks for no positive response.
pub(super) fn is_suppressed(request: &[u8]) -> bool {
    matches!(request, [service, sub_function, ..]
        if SERVICES_WITH_SUB_FUNCTION.contains(service) && sub_function & SUPPRESS_POSITIVE_RESPONSE != 0)
}

/// Whether a response of a length that the standard fixes has been filled up with zeros.
pub(super) fn is_padded(response: &[u8]) -> bool {
    let length = match *response {
        [0x54, ..] => 1,
        // The fourth kind of reset is answered with a time.
        [0x51, 1..=3, ..] | [0x7E, ..] => 2,
        [0x7F | 0x6E, ..] => 3,
        [0x50, ..] => 6,
        [0x59, BY_STATUS_MASK, _, ref data @ ..] => 3 + 4 * dtc::records(data).count(),
        _ => return false,
    };
    response.len() > length && response.ends_with(&[0])
}

/// Why `response` is not the positive response to `request`, if it is not.
pub(super) fn mismatch(request: &[u8], response: &[u8]) -> Option<&'static str> {
    if response.first() != request.first().map(|service| service | 0x40).as_ref() {
        return Some("is to another service");
    }
    match *request {
        // An ECU leaves out those of several identifiers that it does not have.
        [READ_BY_IDENTIFIER, high, low] | [WRITE_BY_IDENTIFIER, high, low, ..] => {
            (response.get(1..3) != Some(&[high, low])).then_some("has another identifier")
        }
        [service, sub_function, ..]
            if SERVICES_WITH_SUB_FUNCTION.contains(&service)
                && response.get(1) != Some(&(sub_function & !SUPPRESS_POSITIVE_RESPONSE)) =>
        {
            Some("has another sub-function")
        }
        [READ_DTCS, BY_STATUS_MASK, ..]
            if !response.get(3..).is_some_and(dtc::has_whole_records) =>
        {
            Some("is not a whole number of trouble codes")
        }
        _ => None,
    }
}
