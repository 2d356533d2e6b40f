//! The keys of `[lockstep.NAME]`.

use std::path::PathBuf;

use crate::keys;
use hardloop_can::Network;
use hardloop_core::{
    input::{Error, Fields, Loader, Node, Place, Result, Scope},
    shell::ShellCommand,
    signal::Span,
};

const DEFAULT_TIMEOUT_MS: u32 = 10_000;
const DEFAULT_JOIN_TIMEOUT_MS: u32 = 30_000;
/// A frame names its bus in one byte.
const MAX_BUSES: usize = 256;

pub(super) struct LockstepSection {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) command: Option<ShellCommand>,
    pub(super) socket: Option<PathBuf>,
    /// The index and the name of each of its buses.
    pub(super) buses: Vec<(usize, String)>,
    /// Whether its frames travel on those buses' interfaces, and not in the ticks.
    pub(super) uses_interfaces: bool,
    /// Its period, in steps.
    pub(super) every: u64,
    pub(super) timeout: Option<Span>,
    pub(super) join_timeout: Option<Span>,
}

impl LockstepSection {
    pub(super) fn read(
        name: &str,
        section: &Node,
        scope: &Scope,
        step: Span,
        network: &Network,
    ) -> Result<Self> {
        let fields = keys::LOCKSTEP.fields(section)?;
        // An empty string cancels an inherited value.
        let command = fields.optional("command", ShellCommand::read)?;
        let command = command.filter(|command| !command.line.trim().is_empty());
        let socket = fields.optional("socket", |written| {
            let path = Some(written.text(scope)?).filter(|path| !path.is_empty());
            Ok(path.map(|path| Loader::path_of(&path, &scope.place_of(written))))
        })?;
        let socket = socket.flatten();
        if command.is_none() && socket.is_none() {
            return Err(section
                .error(format!("nothing says how `{name}` joins"))
                .with_help("give the `command` that starts it, or a `socket` for it to come to"));
        }
        let ways = [("ticks", false), ("interface", true)];
        let way = fields.optional("frames", |way| way.choice(scope, "way for frames", &ways))?;
        let uses_interfaces = way.unwrap_or(false);
        let every = fields.optional("every", |every| every.steps(scope, step))?;
        Ok(Self {
            name: name.to_owned(),
            place: section.place.clone(),
            command,
            socket,
            buses: read_buses(fields.require("bus")?, uses_interfaces, scope, network)?,
            uses_interfaces,
            every: every.unwrap_or(1),
            timeout: read_limit(fields, "timeout", DEFAULT_TIMEOUT_MS, scope)?,
            join_timeout: read_limit(fields, "join_timeout", DEFAULT_JOIN_TIMEOUT_MS, scope)?,
        })
    }

    /// How many buses the ticks carry.
    pub(super) fn carried_buses(&self) -> usize {
        if self.uses_interfaces {
            0
        } else {
            self.buses.len()
        }
    }

    /// Whether the program sends and receives on the interface of this bus.
    pub(super) fn uses_interface_of(&self, bus: usize) -> bool {
        self.uses_interfaces && self.buses.iter().any(|(own, _)| *own == bus)
    }
}

fn read_buses(
    written: &Node,
    uses_interfaces: bool,
    scope: &Scope,
    network: &Network,
) -> Result<Vec<(usize, String)>> {
    let mut buses: Vec<(usize, String)> = Vec::new();
    for item in written.one_or_more() {
        let name = item.text(scope)?;
        let mut known = network.interfaces().enumerate();
        let Some((index, (_, interface))) = known.find(|(_, (known, _))| *known == name) else {
            let names = network.interfaces().map(|(known, _)| known);
            return Err(Error::unknown(&item.place, "bus", &name, names));
        };
        if buses.iter().any(|(other, _)| *other == index) {
            return Err(item.error(format!("the bus `{name}` is named twice")));
        }
        if buses.len() == MAX_BUSES {
            return Err(item.error(format!("a program has at most {MAX_BUSES} buses")));
        }
        if uses_interfaces && !interface.is_outside() {
            return Err(item
                .error(format!(
                    "`frames` is `interface`, but no other process can reach `{interface}`"
                ))
                .with_help(format!("set `bus.{name}.interface` to `vcan0`")));
        }
        buses.push((index, name));
    }
    Ok(buses)
}

fn read_limit(
    fields: Fields<'_>,
    key: &str,
    default_ms: u32,
    scope: &Scope,
) -> Result<Option<Span>> {
    match fields.get(key) {
        None => Ok(Some(Span::from_millis(default_ms))),
        Some(written) if written.text(scope).is_ok_and(|text| text == "forever") => Ok(None),
        Some(written) => match written.span(scope)? {
            limit if limit.is_zero() => Err(written
                .error("a time-out must be longer than zero")
                .with_help("`forever` waits without one")),
            limit => Ok(Some(limit)),
        },
    }
}
