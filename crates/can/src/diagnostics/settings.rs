//! The keys of a `[uds.NAME]` section.

use super::Request;
use crate::{
    frame::{Format, Frame, Id},
    transport::{self, Address},
};
use hardloop_core::input::{Error, Fields, Node, Result, Scope, Value};

/// As hexadecimal digits, a message this long still fits a line of the control socket.
const MAX_MESSAGE_BYTES: i64 = 1 << 18;

/// How a tester reaches one ECU.
#[derive(Clone, Debug)]
pub struct TesterSettings {
    /// The section's name.
    pub name: String,
    /// The ISO-TP channel for physical addressing.
    pub transport: transport::ChannelSettings,
    /// The address of functional requests, if there is one.
    pub functional: Option<Address>,
    /// The rig's own waits, in place of the P2 and P2* that the ECU announces.
    pub(super) timeout_ns: Option<u64>,
    pub(super) pending_timeout_ns: Option<u64>,
    pub(super) max_pending: u64,
    /// The idle time after which the tester sends TesterPresent.
    pub(super) tester_present_ns: Option<u64>,
}

impl TesterSettings {
    /// Reads a `[uds.NAME]` section.
    pub(crate) fn read(name: &str, fields: Fields<'_>, scope: &Scope) -> Result<Self> {
        let count = |key, range, fallback: u64| {
            let count = fields.optional(key, |node| node.integer(scope, range))?;
            Ok::<_, Error>(count.map_or(fallback, |count| count as u64))
        };
        let time = |key| {
            fields.optional(key, |node| match node.span(scope)?.nanos() {
                0 => Err(node.error("this must be longer than no time")),
                time_ns => Ok(time_ns),
            })
        };
        let to = address("request", fields, scope)?;
        let from = address("response", fields, scope)?;
        if to.id == from.id {
            let written = fields.require("response_id")?;
            return Err(written.error("requests and responses need different identifiers"));
        }
        let has_functional = ["functional_id", "functional_address"].map(|key| fields.get(key));
        let functional = (has_functional.iter().any(Option::is_some))
            .then(|| address("functional", fields, scope))
            .transpose()?;
        if let (Some(node), None, Some(_)) = (has_functional[0], has_functional[1], to.byte) {
            return Err(node.error("with a `request_address` this needs a `functional_address`"));
        }
        let mut transport = transport::ChannelSettings::new(to, from);
        read_frames(&mut transport, fields, scope)?;
        transport.block_size = count("block_size", 0..=255, 0)? as u8;
        transport.timeout_ns = time("frame_timeout")?.unwrap_or(transport.timeout_ns);
        transport.max_waits = count("max_waits", 0..=65_535, transport.max_waits)?;
        let usual_length = transport.max_length as u64;
        transport.max_length = count("max_length", 8..=MAX_MESSAGE_BYTES, usual_length)? as usize;
        if let Some(node) = fields.get("separation") {
            let code = transport::st_min_code(node.span(scope)?.nanos());
            transport.separation = code.ok_or_else(|| {
                node.error("ISO-TP has no code for this time")
                    .with_help("it has 0ms to 127ms, and 100us to 900us in steps of 100us")
            })?;
        }
        Ok(Self {
            name: name.to_owned(),
            transport,
            functional,
            timeout_ns: time("timeout")?,
            pending_timeout_ns: time("pending_timeout")?,
            max_pending: count("max_pending", 0..=65_535, 100)?,
            tester_present_ns: time("tester_present")?,
        })
    }

    /// The longest request or response, in bytes.
    pub fn max_length(&self) -> usize {
        self.transport.max_length
    }

    /// The identifiers that the tester sends.
    pub(crate) fn sent_ids(&self) -> impl Iterator<Item = Id> {
        let functional = self.functional.map(|address| address.id);
        functional.into_iter().chain([self.transport.to.id])
    }

    /// Reads a request, and refuses one that this tester cannot send.
    pub fn request(&self, words: &str, is_functional: bool) -> Result<Request> {
        let request = Request::parse(words, is_functional)?;
        let (max, limit) = match (is_functional, self.functional) {
            (false, _) => (self.transport.max_length, "`max_length` is"),
            (true, Some(address)) => (
                transport::single_capacity(self.transport.frame_length, address)
                    .min(self.transport.max_length),
                "a functional one is a single frame, which holds",
            ),
            (true, None) => {
                return Err(Error::new("a functional request needs a `functional_id`")
                    .with_help("the usual one is 0x7DF, or 0x18DB33F1 with 29 bits"));
            }
        };
        match request.bytes.len() {
            length if length > max => Err(Error::new(format!(
                "this request has {length} bytes, and {limit} {max}"
            ))),
            _ => Ok(request),
        }
    }

    /// The tester that `name` means. It needs no naming if there is only one.
    pub fn choose<'a>(
        testers: impl IntoIterator<Item = &'a Self>,
        name: Option<&str>,
    ) -> Result<&'a Self> {
        let testers: Vec<_> = testers.into_iter().collect();
        let names = testers.iter().map(|tester| &tester.name);
        match (name, &testers[..]) {
            (_, []) => Err(Error::new("the rig has no tester to send requests")
                .with_help("add `[uds.NAME]`, with the ECU's `request_id` and `response_id`")),
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(Error::new("the rig has several testers, so name one").suggesting("", names))
            }
            (Some(name), _) => (testers.iter().copied())
                .find(|tester| tester.name == name)
                .ok_or_else(|| {
                    Error::new(format!("unknown tester `{name}`")).suggesting(name, names)
                }),
        }
    }
}

fn byte(node: &Node, scope: &Scope) -> Result<u8> {
    Ok(node.integer(scope, 0..=255)? as u8)
}

fn address(direction: &str, fields: Fields<'_>, scope: &Scope) -> Result<Address> {
    let written = fields.require(&format!("{direction}_id"))?;
    let number = written.integer(scope, 0..=Id::MAX_EXTENDED.into())? as u32;
    let is_long = number > Id::MAX_STANDARD || fields.boolean_or("long_ids", false, scope)?;
    Ok(Address {
        id: Id::truncating(number, is_long),
        byte: fields.optional(&format!("{direction}_address"), |node| byte(node, scope))?,
    })
}

fn read_frames(
    transport: &mut transport::ChannelSettings,
    fields: Fields<'_>,
    scope: &Scope,
) -> Result<()> {
    if let Some(node) = fields.get("padding") {
        transport.padding = match node.value {
            Value::Boolean(is_padded) => transport.padding.filter(|_| is_padded),
            _ => Some(byte(node, scope)?),
        };
    }
    if !fields.boolean_or("fd", false, scope)? {
        return match fields.get("frame_length").or(fields.get("bitrate_switch")) {
            Some(node) => Err(node.error("this needs `fd = true`")),
            None => Ok(()),
        };
    }
    transport.format = match fields.boolean_or("bitrate_switch", true, scope)? {
        true => Format::FdSwitched,
        false => Format::Fd,
    };
    let length = fields.optional("frame_length", |node| {
        let length = node.integer(scope, 8..=64)? as usize;
        let frame = Frame::zeroed(transport.to.id, Format::Fd, length);
        (frame.map(|frame| frame.length()))
            .filter(|&fitted| fitted == length)
            .ok_or_else(|| node.error("an FD frame has 8, 12, 16, 20, 24, 32, 48 or 64 bytes"))
    })?;
    transport.frame_length = length.unwrap_or(64);
    Ok(())
}
