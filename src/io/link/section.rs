//! `[link.NAME]`, as it is written.

use std::{net::SocketAddr, path::PathBuf};

use super::handshake::{MAX_NAME_BYTES, MAX_SIGNALS, is_printable};
use crate::keys;
use hardloop_core::{
    expr,
    input::{Error, Fields, Formula, Loader, Node, Place, Result, Scope},
    part::Need,
    signal::{Port, Span},
};

/// The signals that follow the received ones, with their units.
pub(super) const STATUS: [(&str, &str); 4] =
    [("age", "s"), ("timed_out", ""), ("count", ""), ("gaps", "")];
/// The longest `delay`, in periods. It sizes the queues.
pub(super) const MAX_DELAY_PERIODS: u64 = 250;
const DEFAULT_TIMEOUT_MS: u32 = 100;
const DEFAULT_TIMEOUT_PERIODS: u64 = 5;
const DEFAULT_PEER_TIMEOUT_MS: u32 = 30_000;
/// Ten heartbeats.
const MIN_PEER_TIMEOUT_MS: u32 = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct LinkTiming {
    pub(super) step: Span,
    /// The period, in steps.
    pub(super) every: u64,
    /// In periods.
    pub(super) delay: u64,
    pub(super) timeout: Span,
    pub(super) peer_timeout: Span,
}

impl LinkTiming {
    pub(super) fn period(&self) -> Span {
        self.step.times(self.every)
    }
}

/// Where a link's ends meet. Each address is `HOST:PORT`.
#[derive(Clone, Debug, Default)]
pub(super) struct Endpoints {
    pub(super) listen: Vec<String>,
    pub(super) connect: Vec<String>,
    /// The file of the key. With one, every connection is over TLS.
    pub(super) key: Option<PathBuf>,
}

impl Endpoints {
    fn read(fields: Fields<'_>, scope: &Scope, loader: &Loader) -> Result<Self> {
        let key = fields.optional("key", |node| Ok((node.text(scope)?, scope.place_of(node))))?;
        let key = key.filter(|(name, _)| !name.is_empty());
        // A replay opens no link, so it needs no key.
        let may_leave = key.is_some() || loader.is_replay();
        let endpoints = Self {
            listen: read_addresses(fields.get("listen"), may_leave, scope)?,
            connect: read_addresses(fields.get("connect"), may_leave, scope)?,
            key: (key.as_ref()).map(|(name, place)| Loader::path_of(name, place)),
        };
        #[cfg(feature = "zenoh")]
        if let (Some(path), Some((_, place))) = (&endpoints.key, &key)
            && !loader.is_replay()
            && !endpoints.is_empty()
        {
            super::Key::read(path).map_err(|error| error.or_at(place))?;
        }
        Ok(endpoints)
    }

    fn is_empty(&self) -> bool {
        self.listen.is_empty() && self.connect.is_empty()
    }
}

pub(crate) struct LinkSection {
    pub(super) endpoints: Endpoints,
    pub(super) timing: LinkTiming,
    pub(super) send: Vec<Need>,
    /// Each with its safe value.
    pub(super) receive: Vec<(Port, f64)>,
}

impl LinkSection {
    pub(crate) fn read(section: &Node, scope: &Scope, step: Span, loader: &Loader) -> Result<Self> {
        let fields = keys::LINK.fields(section)?;
        let mut taken = STATUS.map(|(name, _)| name.to_owned()).to_vec();
        let send = signals(fields, "send", scope, &mut taken)?.into_iter();
        let send = send.map(|signal| read_sent(signal, scope));
        let send = send.collect::<Result<_>>()?;
        let receive = signals(fields, "receive", scope, &mut taken)?.into_iter();
        let receive = receive.map(|signal| read_received(signal, scope));
        Ok(Self {
            endpoints: Endpoints::read(fields, scope, loader)?,
            timing: read_timing(fields, scope, step)?,
            send,
            receive: receive.collect::<Result<_>>()?,
        })
    }

    pub(crate) fn has_endpoints(&self) -> bool {
        !self.endpoints.is_empty()
    }
}

/// A signal's name, where that is written, and its value if it is a table's key.
type Listed<'a> = (String, Place, Option<&'a Node>);

/// The list of names, or the table, at `key`.
fn signals<'a>(
    fields: Fields<'a>,
    key: &str,
    scope: &Scope,
    taken: &mut Vec<String>,
) -> Result<Vec<Listed<'a>>> {
    let Some(node) = fields.get(key) else {
        return Ok(Vec::new());
    };
    let listed: Vec<Listed<'a>> = match (node.list(), node.entries()) {
        (Ok(items), _) => (items.iter())
            .map(|item| Ok((item.text(scope)?, item.place.clone(), None)))
            .collect::<Result<_>>()?,
        (_, Ok(_)) => (node.named("signal")?.iter())
            .map(|entry| (entry.key.clone(), entry.place.clone(), Some(&entry.node)))
            .collect(),
        _ => return Err(node.expected("a table, or a list of names")),
    };
    if listed.len() > MAX_SIGNALS {
        return Err(node.error(format!(
            "a link carries up to {MAX_SIGNALS} signals each way, not {}",
            listed.len()
        )));
    }
    for (name, place, _) in &listed {
        let refuse = |cause: String| Error::at(place, cause);
        name.split('.')
            .try_for_each(expr::check_name)
            .map_err(refuse)?;
        if !is_printable(name) {
            return Err(refuse(format!("this name is over {MAX_NAME_BYTES} bytes")));
        }
        if taken.contains(name) {
            return Err(refuse(format!("this link has a signal `{name}` already")).with_help(
                "what is sent and what is received need names of their own, and `age`, `timed_out`, `count` and `gaps` are taken",
            ));
        }
        taken.push(name.clone());
    }
    Ok(listed)
}

fn read_sent((name, place, node): Listed<'_>, scope: &Scope) -> Result<Need> {
    let text = name.clone();
    let mut need = match node {
        Some(node) => Need::read(node, scope)?,
        None => Need::direct("", Formula { text, place }),
    };
    need.port.name = name;
    Ok(need)
}

fn read_received((name, _, node): Listed<'_>, scope: &Scope) -> Result<(Port, f64)> {
    let Some(node) = node else {
        return Ok((Port::new(name, ""), 0.0));
    };
    let fields = keys::LINK_INPUT
        .fields(node)
        .map_err(|error| match error.help() {
            Some(help) if help.starts_with("did you mean") => error,
            help => {
                let keys = help.map(|keys| format!("{keys}; ")).unwrap_or_default();
                error.with_help(keys + "put a name with dots in quotes")
            }
        })?;
    let unit = fields.optional("unit", |unit| unit.text(scope))?;
    let safe = fields.number_or("safe", 0.0, scope)?;
    Ok((Port::new(name, unit.unwrap_or_default()), safe))
}

/// An empty text counts as absent, so that a parameter can choose.
fn read_addresses(
    node: Option<&Node>,
    may_leave_loopback: bool,
    scope: &Scope,
) -> Result<Vec<String>> {
    let mut endpoints = Vec::new();
    for item in node.map_or(&[][..], Node::one_or_more) {
        let text = item.text(scope)?;
        let address = text.strip_prefix("tcp/").unwrap_or(&text);
        if is_address(address) {
            if !(may_leave_loopback || is_loopback(address)) {
                let message = format!("`{address}` is beyond loopback, so this link needs a `key`");
                return Err(Error::at(&scope.place_of(item), message).with_help(
                    "run `hardloop key link.pem`, copy that file to the other computer, \
                     and give the link `key = \"link.pem\"` at both ends",
                ));
            }
            endpoints.push(address.to_owned());
        } else if !text.is_empty() {
            let message = format!("`{text}` is not HOST:PORT, such as \"192.168.1.10:7447\"");
            return Err(Error::at(&scope.place_of(item), message)
                .with_help("a link runs over TCP, and both ends must know its port"));
        }
    }
    Ok(endpoints)
}

fn is_loopback(address: &str) -> bool {
    address.starts_with("localhost:")
        || address
            .parse()
            .is_ok_and(|it: SocketAddr| it.ip().is_loopback())
}

/// Zenoh reads options from an endpoint's other characters, so they must not get that far.
fn is_address(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]%".contains(c);
    text.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && host.chars().all(is_plain) && port.parse().is_ok_and(|it: u16| it > 0)
    })
}

fn read_timing(fields: Fields<'_>, scope: &Scope, step: Span) -> Result<LinkTiming> {
    let every = fields.optional("every", |node| node.steps(scope, step))?;
    let every = every.unwrap_or(1);
    let period = step.times(every);
    let delay = fields.optional("delay", |node| {
        let span = node.span(scope)?;
        let periods = span.whole_steps(period);
        periods
            .filter(|&it| it <= MAX_DELAY_PERIODS)
            .ok_or_else(|| {
                node.error(format!(
                "the delay must be 0 to {MAX_DELAY_PERIODS} whole periods of {period}, not {span}"
            ))
            })
    })?;
    let delay = delay.unwrap_or(0);
    let oldest = period.times(delay + 1);
    let timeout = fields.optional("timeout", |node| match node.span(scope)? {
        span if span.nanos() > oldest.nanos() => Ok(span),
        _ => Err(node.error(format!(
            "the time-out must be over the period and the delay, which come to {oldest}"
        ))),
    })?;
    let min = Span::from_millis(MIN_PEER_TIMEOUT_MS);
    let peer_timeout = fields.optional("patience", |node| match node.span(scope)? {
        span if span >= min => Ok(span),
        _ => Err(node.error(format!("expected {min} or more"))),
    })?;
    let default_timeout =
        Span::from_millis(DEFAULT_TIMEOUT_MS).max(period.times(delay + DEFAULT_TIMEOUT_PERIODS));
    Ok(LinkTiming {
        step,
        every,
        delay,
        timeout: timeout.unwrap_or(default_timeout),
        peer_timeout: peer_timeout.unwrap_or(Span::from_millis(DEFAULT_PEER_TIMEOUT_MS)),
    })
}
