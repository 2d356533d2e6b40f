//! Writes a new rest-bus rig as commented TOML.

use std::fmt;

use super::rest_bus::{OmitReason, RestBus};
use hardloop_can::database::Message;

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

impl RestBus<'_> {
    fn write_bus(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.ecu.map_or("every node".to_owned(), |ecu| {
            format!("every node but {ecu}")
        });
        writeln!(
            f,
            "format = 1\ndescription = {}",
            quoted(&format!("Plays {nodes} of {}.", self.dbc))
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
        let except: Vec<_> = (self.omissions.iter())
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
        let same_name = self
            .database
            .messages()
            .iter()
            .filter(|other| other.name == message.name);
        if same_name.count() > 1 {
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

impl fmt::Display for RestBus<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_bus(f)?;
        for message in self
            .sent
            .iter()
            .copied()
            .chain(self.omitted(OmitReason::NoSource))
        {
            self.write_table(f, "send", message)?;
            let protection_signals = [message.likely_counter(), message.likely_checksum()]
                .map(|signal| signal.map(|signal| &signal.name));
            let read_by_ecu = message.signals.iter().filter(|signal| {
                signal
                    .receivers
                    .iter()
                    .any(|node| Some(node.as_str()) == self.ecu)
                    && !signal.is_multiplexer
                    && !protection_signals.contains(&Some(&signal.name))
            });
            for signal in read_by_ecu {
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
