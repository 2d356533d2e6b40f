//! What a `[sensor.NAME]` section says. The simulated sensor and an observer both read it.

use super::kinds::{KINDS, MeasuredQuantity, any_signal};
use crate::keys;
use hardloop_core::{
    input::{Error, Fields, Formula, Node, Result, Scope},
    signal::Span,
};

/// The keys that only make sense for a simulated sensor.
const SIMULATED: [&str; 3] = ["bias", "drift", "dropout"];
/// The most steps that a delay can hold, as each takes memory.
const MAX_DELAY_STEPS: u64 = 1 << 20;

/// A sensor.
#[derive(Clone, Debug)]
pub struct SensorDescription {
    /// The numbers that it gives.
    pub channels: Vec<ChannelDescription>,
    /// The time between samples, if it is stated.
    pub every: Option<Span>,
    /// How many steps old a sample is when it comes.
    pub delay: usize,
    /// The chance that a sample is lost.
    pub dropout: f64,
    /// There are no samples while this is 0.
    pub available: Formula,
}

/// One number that a sensor gives.
#[derive(Clone, Debug)]
pub struct ChannelDescription {
    /// Its name within the sensor, which is empty for the only one.
    pub name: String,
    /// Its true value.
    pub measures: Formula,
    /// Where the readings of a real sensor come from.
    pub source: Option<Formula>,
    /// Its unit. An empty one is that of what it measures.
    pub unit: String,
    /// How much of that unit there is in one unit of the errors that the rig states.
    pub error_scale: f64,
    /// The standard deviation of each sample's noise.
    pub noise: f64,
    /// The error that it starts with.
    pub bias: f64,
    /// The standard deviation of the change of that error in one second.
    pub drift: f64,
    /// The step between readings, or 0.
    pub resolution: f64,
    /// The least and the greatest reading.
    pub range: (f64, f64),
    /// The period after which readings repeat, as an angle's do.
    pub wrap: Option<f64>,
    /// Whether it reads exactly 0 at rest.
    pub rests_at_zero: bool,
}

impl SensorDescription {
    /// Reads a section, for a block whose step is `period`.
    pub fn read(section: &Node, scope: &Scope, period: Span) -> Result<Self> {
        let (kind, read_kind) = match section.get("kind") {
            Some(node) => (
                node.text(scope)?,
                node.choice(scope, "kind of sensor", KINDS)?,
            ),
            None => ("signal".to_owned(), any_signal as _),
        };
        let fields = keys::SENSOR.variant_fields(section, &kind)?;
        check_role(fields)?;
        let quantities = read_kind(fields, scope)?;
        let names: Vec<&str> = quantities.iter().map(|quantity| &*quantity.name).collect();
        let channels = quantities
            .iter()
            .map(|quantity| ChannelDescription::read(quantity, &names, fields, scope));
        let delay = fields.optional("delay", |node| match node.span(scope)?.is_zero() {
            true => Ok(0),
            false => match node.steps(scope, period)? {
                steps if steps <= MAX_DELAY_STEPS => Ok(steps as usize),
                _ => Err(node.error(format!("a delay can be at most {MAX_DELAY_STEPS} steps"))),
            },
        })?;
        let dropout = fields.optional("dropout", |node| match node.non_negative(scope)? {
            chance if chance <= 1.0 => Ok(chance),
            _ => Err(node.error("expected a chance from 0 to 1")),
        })?;
        let available = fields.optional("available", |node| node.formula(scope))?;
        Ok(Self {
            channels: channels.collect::<Result<_>>()?,
            every: fields.optional("every", |node| node.span(scope))?,
            delay: delay.unwrap_or(0),
            dropout: dropout.unwrap_or(0.0),
            available: available.unwrap_or_else(|| Formula::new("1", &section.place)),
        })
    }

    /// Whether its readings come from signals, so that there is nothing to simulate.
    pub fn is_real(&self) -> bool {
        self.channels.iter().any(|channel| channel.source.is_some())
    }

    /// The names of its channels.
    pub fn names(&self) -> Vec<&str> {
        self.channels.iter().map(|channel| &*channel.name).collect()
    }
}

fn check_role(fields: Fields<'_>) -> Result<()> {
    let (misplaced, cause) = match fields.get("source") {
        Some(_) => (
            &SIMULATED[..],
            "is for a simulated sensor, and this one has a `source`",
        ),
        None => (&["count"][..], "is for a sensor that has a `source`"),
    };
    match misplaced
        .iter()
        .find_map(|key| Some((key, fields.get(key)?)))
    {
        Some((key, node)) => Err(node.error(format!("`{key}` {cause}"))),
        None => Ok(()),
    }
}

impl ChannelDescription {
    fn read(
        quantity: &MeasuredQuantity,
        names: &[&str],
        fields: Fields<'_>,
        scope: &Scope,
    ) -> Result<Self> {
        let name = &quantity.name;
        let own = |key| for_channel(fields.get(key), name, names);
        let size = |key| -> Result<f64> {
            let given = own(key)?.map_or(Ok(0.0), |node| node.non_negative(scope))?;
            Ok(given * quantity.error_scale)
        };
        let source = own("source")?.map(|node| node.formula(scope)).transpose()?;
        if let Some(table) = fields.get("source")
            && (source.is_none() || (names.len() > 1 && table.entries().is_err()))
        {
            let message = format!("expected a source for each of {}", names.join(", "));
            return Err(table
                .error(message)
                .with_help(format!("write `source.{name} = \"SIGNAL\"`")));
        }
        let range = own("range")?.map(|node| node.interval(scope));
        let written = fields
            .get("measures")
            .map_or_else(|| fields.require("on"), Ok)?;
        let wrap = own("wrap")?.map(|node| node.positive(scope)).transpose()?;
        Ok(Self {
            name: name.clone(),
            measures: Formula::new(&quantity.formula, &written.place),
            source,
            unit: quantity.unit.clone(),
            error_scale: quantity.error_scale,
            noise: size("noise")?,
            bias: own("bias")?.map_or(Ok(0.0), |node| node.number(scope))? * quantity.error_scale,
            drift: size("drift")?,
            resolution: size("resolution")?,
            range: range
                .transpose()?
                .unwrap_or((f64::NEG_INFINITY, f64::INFINITY)),
            wrap,
            rests_at_zero: quantity.rests_at_zero,
        })
    }
}

/// Whether `key` names a channel or a group of them, as `accel` does `accel.x`.
pub fn covers(key: &str, channel: &str) -> bool {
    channel
        .strip_prefix(key)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// One channel's value of a key that is given for all of `channels`, or as a table by their names.
pub fn for_channel<'a>(
    given: Option<&'a Node>,
    channel: &str,
    channels: &[&str],
) -> Result<Option<&'a Node>> {
    let Some(Ok(leaves)) = given.map(Node::leaves) else {
        return Ok(given);
    };
    for (key, entry) in &leaves {
        if !channels.iter().any(|channel| covers(key, channel)) {
            return Err(Error::unknown(&entry.place, "channel", key, channels));
        }
    }
    let covering = leaves.into_iter().filter(|(key, _)| covers(key, channel));
    Ok(covering
        .max_by_key(|(key, _)| key.len())
        .map(|(_, entry)| &entry.node))
}
