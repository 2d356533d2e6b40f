//! `hardloop new`.

use std::{
    fmt::{self, Write as _},
    fs::{self, File},
    io::Write as _,
    path::{Path, PathBuf},
};

use super::{Exit, dbc::argument};
use hardloop_can::{
    Bitrate,
    dbc::{Database, Message},
    shortlist,
};
use hardloop_core::input::{Error, Result, built_in_name, printable};

const RIG_FILE: &str = "rig.toml";
/// The periods tried for messages that have none, until the bus is no busier than this.
const FALLBACK_PERIODS_MS: [u32; 6] = [100, 200, 500, 1000, 2000, 5000];
const COMFORTABLE_LOAD: f64 = 0.6;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The folder to write the rig and a copy of the DBC file into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The DBC file of the bus
    #[arg(long, value_name = "FILE")]
    dbc: PathBuf,
    /// The DBC file's encoding, such as gbk or shift_jis [default: guessed]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The ECU under test; the rig plays every other node [default: the rig plays all of them]
    #[arg(long, value_name = "NODE")]
    ecu: Option<String>,
}

pub(super) fn new(arguments: &Arguments) -> Result<Exit> {
    let encoding = arguments.encoding.as_deref();
    let database = super::dbc::load(&arguments.dbc, encoding)?;
    let ecu = arguments
        .ecu
        .as_deref()
        .filter(|name| *name != "Vector__XXX")
        .map(|name| database.node(name, &argument("--ecu", name)));
    let built_in = arguments.dbc.to_str().and_then(built_in_name);
    let name = built_in
        .map_or(&*arguments.dbc, Path::new)
        .file_name()
        .and_then(|name| name.to_str())
        .filter(|name| *name != RIG_FILE);
    let draft = Draft::new(
        &database,
        ecu.transpose()?,
        name.unwrap_or("bus.dbc"),
        encoding,
    );

    let bytes = match built_in {
        Some(_) => Ok(crate::built_in::loader()
            .read(&arguments.dbc)?
            .text()
            .into()),
        None => fs::read(&arguments.dbc),
    };
    let bytes = bytes.map_err(|cause| {
        Error::new(format!(
            "cannot copy `{}`: {cause}",
            arguments.dbc.display()
        ))
    })?;
    let (rig, copy) = (
        arguments.folder.join(RIG_FILE),
        arguments.folder.join(draft.dbc),
    );
    let is_copied = fs::read(&copy).is_ok_and(|there| there == bytes);
    if let Some(taken) = [Some(&rig), Some(&copy).filter(|_| !is_copied)]
        .into_iter()
        .flatten()
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Error::new(format!("`{}` exists", taken.display()))
            .with_help("move it, or choose another folder"));
    }
    fs::create_dir_all(&arguments.folder)
        .map_err(|cause| Error::unwritable(&arguments.folder, &cause))?;
    if !is_copied {
        create(&copy, &bytes)?;
    }
    create(&rig, printable(&draft.to_string()).as_bytes())?;
    super::print(draft.summary(&rig))?;
    Ok(Exit::Success)
}

fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = File::create_new(path).map_err(|cause| Error::unwritable(path, &cause))?;
    file.write_all(bytes).map_err(|cause| {
        _ = fs::remove_file(path);
        Error::unwritable(path, &cause)
    })
}

/// A rest-bus rig. It displays as its file.
struct Draft<'a> {
    database: &'a Database,
    ecu: Option<&'a str>,
    dbc: &'a str,
    encoding: Option<&'a str>,
    sent: Vec<&'a Message>,
    /// The other nodes' messages that are not sent, and why.
    left_out: Vec<(&'a Message, Omission)>,
    received: Vec<&'a Message>,
    bitrate: Bitrate,
    fallback_ms: u32,
}

/// Why a message is not sent.
#[derive(Clone, Copy, PartialEq)]
enum Omission {
    TooLong,
    NoId,
    Diagnostic,
    NoSource,
}

impl Omission {
    fn of(message: &Message, database: &Database) -> Option<Self> {
        if message.blank_frame().is_none() {
            Some(Self::TooLong)
        } else if message.is_id_truncated {
            Some(Self::NoId)
        } else if message.is_diagnostic() {
            Some(Self::Diagnostic)
        } else {
            (message.lacks_source() && database.address_of(&message.senders).is_none())
                .then_some(Self::NoSource)
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::TooLong => "are longer than one frame",
            Self::NoId => "have an identifier of more than 29 bits",
            Self::Diagnostic => "look like diagnostics",
            Self::NoSource => "have no J1939 source address until their table gives a `source`",
        }
    }
}

fn is_untimed(message: &Message) -> bool {
    message.cycle_ms.is_none() && !message.is_event_driven()
}

/// A TOML string in which no brace starts an expression.
fn quoted(text: &str) -> String {
    toml::Value::from(text.replace('{', "{{")).to_string()
}

fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare {
        name.to_owned()
    } else {
        toml::Value::from(name).to_string()
    }
}

impl<'a> Draft<'a> {
    fn new(
        database: &'a Database,
        ecu: Option<&'a str>,
        dbc: &'a str,
        encoding: Option<&'a str>,
    ) -> Self {
        let (mut sent, mut received, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for message in database.current_messages().map(|message| &**message) {
            let is_the_ecus = message
                .senders
                .iter()
                .any(|node| Some(node.as_str()) == ecu);
            match Omission::of(message, database) {
                Some(why) if why == Omission::TooLong || !is_the_ecus => {
                    left_out.push((message, why))
                }
                _ if is_the_ecus => received.push(message),
                _ => sent.push(message),
            }
        }
        let mut draft = Self {
            database,
            ecu,
            dbc,
            encoding,
            sent,
            left_out,
            received,
            bitrate: Bitrate::of(database),
            fallback_ms: FALLBACK_PERIODS_MS[0],
        };
        if database.bitrate.is_none() && draft.load(f64::INFINITY) > 0.85 {
            draft.bitrate.nominal = 1_000_000;
        }
        let limit = COMFORTABLE_LOAD.max(draft.load(f64::INFINITY) + 0.05);
        for ms in FALLBACK_PERIODS_MS {
            draft.fallback_ms = ms;
            if draft.load(ms.into()) <= limit {
                break;
            }
        }
        draft
    }

    /// The step: a millisecond, unless a message that may be sent has a shorter cycle.
    fn step_ms(&self) -> f64 {
        let sent = self
            .sent
            .iter()
            .copied()
            .chain(self.omitted(Omission::NoSource));
        let shortest = sent.filter_map(Message::period_ms).fold(1.0, f64::min);
        (shortest * 1e6).round().max(1.0) / 1e6
    }

    fn load(&self, fallback_ms: f64) -> f64 {
        let share = |message: &&Message| {
            let ms = message
                .period_ms()
                .or(is_untimed(message).then_some(fallback_ms))?;
            Some(self.bitrate.duration_ns(&message.blank_frame()?) as f64 * 1e-6 / ms)
        };
        self.sent
            .iter()
            .chain(&self.received)
            .filter_map(share)
            .sum()
    }

    fn omitted(&self, why: Omission) -> impl Iterator<Item = &'a Message> {
        let left_out = self.left_out.iter().filter(move |(_, it)| *it == why);
        left_out.map(|&(message, _)| message)
    }

    fn summary(&self, rig: &Path) -> String {
        let mut text = format!(
            "wrote {}: it sends {} message(s) and receives {}\n",
            rig.display(),
            self.sent.len(),
            self.received.len()
        );
        if let untimed @ 1.. = self
            .sent
            .iter()
            .filter(|message| is_untimed(message))
            .count()
        {
            _ = writeln!(
                text,
                "{untimed} have no cycle time in the DBC, and go every {} ms until you say otherwise",
                self.fallback_ms
            );
        }
        for why in [
            Omission::TooLong,
            Omission::NoId,
            Omission::Diagnostic,
            Omission::NoSource,
        ] {
            let names: Vec<_> = self.omitted(why).map(|it| it.name.clone()).collect();
            if !names.is_empty() {
                _ = writeln!(
                    text,
                    "{} {}, and are left out: {}",
                    names.len(),
                    why.text(),
                    shortlist(&names)
                );
            }
        }
        for (kind, suspect) in [
            (
                "counters",
                Message::likely_counter as fn(&Message) -> Option<&_>,
            ),
            ("checksums", Message::likely_checksum),
        ] {
            let found = self
                .sent
                .iter()
                .chain(&self.received)
                .filter_map(|message| Some(format!("{}.{}", message.name, suspect(message)?.name)));
            let found: Vec<_> = found.collect();
            if !found.is_empty() {
                _ = writeln!(
                    text,
                    "these look like {kind}, and are marked in the rig: {}",
                    shortlist(&found)
                );
            }
        }
        let mut rig = rig.display().to_string();
        if !rig
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-".contains(c))
        {
            rig = format!("'{}'", rig.replace('\'', r"'\''"));
        }
        text + &format!("next: hardloop run {rig}\n")
    }

    fn write_bus(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whom = self.ecu.map_or("every node".to_owned(), |ecu| {
            format!("every node but {ecu}")
        });
        writeln!(
            f,
            "format = 1\ndescription = {}",
            quoted(&format!("Plays {whom} of {}.", self.dbc))
        )?;
        let step_ms = self.step_ms();
        writeln!(f, "step = \"{step_ms}ms\"\nduration = \"10s\"\n\n[bus.car]")?;
        writeln!(
            f,
            "interface = \"virtual\" # \"can0\" on the bench. Never on a vehicle, unless listen-only."
        )?;
        writeln!(f, "dbc = {}", quoted(self.dbc))?;
        if let Some(encoding) = self.encoding {
            writeln!(f, "encoding = {}", quoted(encoding))?;
        }
        let source = if self.database.bitrate.is_some() {
            "from the DBC"
        } else {
            "a guess"
        };
        writeln!(
            f,
            "bitrate = {} # {source}; `ip link` sets that of a real interface",
            self.bitrate.nominal
        )?;
        writeln!(
            f,
            "# listen_only = true\n# log = \"car.log\" # or \"car.asc\"\n"
        )?;
        writeln!(
            f,
            "# Each message goes out with its start values, until a table below says more.\n[bus.car.rest_bus]"
        )?;
        writeln!(f, "ecu = {}", self.ecu.map_or("[]".to_owned(), quoted))?;
        writeln!(
            f,
            "every = \"{}ms\" # for messages that have no cycle time in the DBC",
            self.fallback_ms
        )?;
        let except: Vec<_> = (self.left_out.iter())
            .map(|(message, _)| quoted(&self.name_of(message)))
            .collect();
        writeln!(
            f,
            "except = [{}] # names or patterns to leave out",
            except.join(", ")
        )?;
        f.write_str(
            "\n# Many messages can be set at once, by a pattern such as [bus.car.send.\"ESP_*\"].\n\
             #\n\
             # Below, remove the `# ` before a table and before the lines that you need.\n\
             # Counters and checksums are guessed from names, and the method is only a placeholder.\n\
             # `hardloop check rig.toml --log CAPTURE` tells whether the real car agrees with them,\n\
             # and what its cycle times are. `hardloop dbc list` shows every signal.\n",
        )
    }

    /// A message's name, or its identifier if another has that name too.
    fn name_of(&self, message: &Message) -> String {
        let namesakes = self
            .database
            .messages()
            .iter()
            .filter(|other| other.name == message.name);
        if namesakes.count() > 1 {
            format!("0x{}", message.id)
        } else {
            message.name.clone()
        }
    }

    fn write_table(
        &self,
        f: &mut fmt::Formatter<'_>,
        table: &str,
        message: &Message,
    ) -> fmt::Result {
        writeln!(f, "\n# [bus.car.{table}.{}]", key(&self.name_of(message)))?;
        let cycle_ms = message.cycle_ms.unwrap_or(self.fallback_ms.into());
        match table {
            "send" if message.is_event_driven() => writeln!(f, "# on_change = true"),
            "send" => writeln!(f, "# every = \"{cycle_ms}ms\""),
            _ => writeln!(f, "# timeout = \"{}ms\"", 5.0 * cycle_ms),
        }?;
        if message.lacks_source() {
            let address = self.database.address_of(&message.senders).unwrap_or(0);
            writeln!(f, "# source = {address:#04X} # the sender's J1939 address")?;
        }
        if let Some(counter) = message.likely_counter() {
            let (name, max) = (quoted(&counter.name), counter.codec.field.max_raw());
            writeln!(
                f,
                "# counter = {{ signal = {name}, max = {max} }} # looks like a counter"
            )?;
        }
        if let Some(checksum) = message.likely_checksum() {
            writeln!(
                f,
                "# checksum = {{ signal = {}, method = \"sum\" }} # looks like a checksum",
                quoted(&checksum.name)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Draft<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_bus(f)?;
        for message in self
            .sent
            .iter()
            .copied()
            .chain(self.omitted(Omission::NoSource))
        {
            self.write_table(f, "send", message)?;
            let suspects = [message.likely_counter(), message.likely_checksum()]
                .map(|signal| signal.map(|signal| &signal.name));
            let heard = message.signals.iter().filter(|signal| {
                signal
                    .receivers
                    .iter()
                    .any(|node| Some(node.as_str()) == self.ecu)
                    && !signal.is_selector
                    && !suspects.contains(&Some(&signal.name))
            });
            for signal in heard {
                let unit = if signal.unit.is_empty() {
                    String::new()
                } else {
                    format!(" # {}", signal.unit.replace('\n', " "))
                };
                writeln!(
                    f,
                    "# signals.{} = \"{}\"{unit}",
                    key(&signal.name),
                    signal.codec.physical(
                        signal
                            .start_raw
                            .filter(|&raw| signal.indicator(raw).is_none())
                            .unwrap_or(0)
                    )
                )?;
            }
        }
        self.received
            .iter()
            .try_for_each(|message| self.write_table(f, "receive", message))?;
        writeln!(
            f,
            "\n[output] # the columns of --csv\nbus_state = \"car.state\""
        )?;
        let example = self
            .received
            .iter()
            .find_map(|message| Some((message, message.signals.first()?)));
        example.map_or(Ok(()), |(message, signal)| {
            writeln!(
                f,
                "# {} = {}",
                key(&signal.name),
                quoted(&format!("car.{}.{}", message.name, signal.name))
            )
        })
    }
}
