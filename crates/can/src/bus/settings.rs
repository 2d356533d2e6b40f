//! The keys of a `[bus.NAME]` section that concern the bus as a whole.

use std::path::{Path, PathBuf};

use crate::{
    bitrate::Bitrate,
    database::Database,
    interface::{Interface, bitrate_of, is_same_bitrate},
    log::{Capture, LogFile},
};
use hardloop_core::input::{Error, Fields, Loader, Place, Result, Scope, encoding, replay};

pub(crate) struct BusSettings {
    pub interface: Interface,
    /// Where the interface is named.
    pub place: Place,
    pub bitrate: Bitrate,
    pub listen_only: bool,
    /// The channel of this bus in captures that hold several.
    pub channel: Option<String>,
    /// The encoding of those captures, if it is not to be guessed.
    pub log_encoding: Option<&'static encoding::Encoding>,
    /// The log that is the bus's input.
    pub capture: Option<Capture>,
    /// The log to write, and where it is named.
    pub log: Option<(PathBuf, Place)>,
    /// Its file, from just before a run until its end.
    pub log_file: Option<LogFile>,
}

impl BusSettings {
    pub fn read(
        fields: Fields<'_>,
        database: &Database,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Self> {
        let place = fields.get("interface").map_or_else(
            || fields.node().place.clone(),
            |written| scope.place_of(written),
        );
        let interface = match fields.optional("interface", |written| written.text(scope))? {
            Some(text) => Interface::parse(&text).map_err(|error| error.or_at(&place))?,
            None => Interface::Virtual,
        };
        let rate = |key, most| {
            let rate = fields.optional(key, |written| written.integer(scope, 5_000..=most));
            rate.map(|rate| rate.map(|rate| rate as u32))
                .map_err(|error| error.with_help("a bit rate is in bit/s, such as 500000"))
        };
        let fallback = match &interface {
            Interface::SocketCan(name) => interface_bitrate(name, database, loader),
            _ => Bitrate::of(database),
        };
        if let Some(planned) = database.bitrate.filter(|_| fields.get("bitrate").is_none())
            && fallback != Bitrate::of(database)
            && !is_same_bitrate(planned, fallback.nominal)
        {
            let text = format!(
                "`{interface}` runs at {} bit/s, and the database is for {planned}",
                fallback.nominal
            );
            let help = "`ip link` sets the rate; if it is right, say so with `bitrate`";
            loader.warn(Error::at(&place, text).with_help(help));
        }
        let bitrate = Bitrate {
            nominal: rate("bitrate", 1_000_000)?.unwrap_or(fallback.nominal),
            data: rate("data_bitrate", 20_000_000)?.unwrap_or(fallback.data),
        };
        let channel = fields.optional("channel", |written| {
            written
                .text(scope)
                .or_else(|_| Ok(written.integer(scope, 0..=255)?.to_string()))
        })?;
        let log_encoding = fields.optional("log_encoding", |it| encoding::from_node(it, scope))?;
        let capture = match &interface {
            Interface::Log(file) => Some(Capture {
                path: Loader::path_of(file, &place),
                channel: channel.clone(),
                encoding: log_encoding,
            }),
            _ => None,
        };
        if let Some(capture) = capture.as_ref().filter(|_| !loader.is_replay())
            && let Some(warning) = capture.check().map_err(|error| error.or_at(&place))?
        {
            loader.warn(warning.or_at(&place));
        }

        let log = fields.optional("log", |written| {
            let place = scope.place_of(written);
            let path = Loader::path_of(&written.text(scope)?, &place);
            Ok((path, place))
        })?;
        Ok(Self {
            interface,
            place,
            bitrate,
            listen_only: fields.boolean_or("listen_only", false, scope)?,
            channel,
            log_encoding,
            capture,
            log,
            log_file: None,
        })
    }
}

/// The controller's bit rates, or else the database's. The loader stores them like a file, so that
/// a replay, which has no controller, uses the same rates.
fn interface_bitrate(name: &str, database: &Database, loader: &mut Loader) -> Bitrate {
    let (key, fallback) = (format!("interface:{name}"), Bitrate::of(database));
    let key = Path::new(&key);
    if !loader.is_replay()
        && replay::recorded(loader, key).is_none()
        && let Some(Bitrate { nominal, data }) = bitrate_of(name, fallback)
    {
        replay::add_placeholder(loader, key, &format!("{nominal} {data}"));
    }
    let remembered = replay::recorded(loader, key).and_then(|known| {
        let (nominal, data) = known.text().split_once(' ')?;
        Some(Bitrate {
            nominal: nominal.parse().ok()?,
            data: data.parse().ok()?,
        })
    });
    remembered.unwrap_or(fallback)
}
