//! The sensors that an observer lists: what each would read on its model, and where the real
//! readings come from.

use std::ops::Range;

use super::{
    channel::ChannelSettings,
    input_timeout::InputTimeout,
    layout::{StateLayout, Variable},
    names::ModelCopies,
    settings::Settings,
    states,
};
use crate::sensor::{self, SensorDescription};
use hardloop_core::{
    input::{Entry, Error, Fields, Formula, Node, Result, expression},
    part::{Context, Need},
    signal::{Port, Span},
};

const GATE: f64 = 6.0;
const STUCK_AFTER: i64 = 25;
/// A sensor is silent after this long, or after this many of its periods if that is longer.
const TIMEOUT_MS: u32 = 250;
const MISSED_SAMPLES: u64 = 3;
/// A source is followed back through this many expressions.
const MAX_EXPRESSION_DEPTH: u32 = 4;

/// What wiring the sensors adds to.
pub struct ObserverBuilder {
    pub models: ModelCopies,
    pub layout: StateLayout,
    pub needs: Vec<Need>,
    pub channels: Vec<ChannelSettings>,
    pub input_timeouts: Vec<InputTimeout>,
    /// Each sensor's name and channels.
    pub sensors: Vec<(String, Range<usize>)>,
    /// The name, the place and the unit of each estimated bias.
    pub biases: Vec<(String, Variable, String)>,
}

impl ObserverBuilder {
    /// Reads the key `input_timeout`, and watches the messages that the known inputs are in.
    pub fn add_input_timeouts(&mut self, fields: Fields<'_>, context: &Context<'_>) -> Result<()> {
        let timeout = fields.optional("input_timeout", |node| node.span(context.scope))?;
        let timeout = timeout.unwrap_or(Span::from_millis(TIMEOUT_MS));
        if timeout.is_zero() {
            return Ok(());
        }
        for input in 0..self.layout.known_inputs {
            let Formula { text, place } = self.needs[input].source.clone();
            for signal in expression::compile(&text, &place)?.variables() {
                if let Some(text) = count_of_message(signal, context.rig) {
                    let place = place.clone();
                    let count = self.need("count", Formula { text, place }, "");
                    let steps = timeout.steps_to_cover(context.period);
                    self.input_timeouts.push(InputTimeout::new(count, steps));
                }
            }
        }
        Ok(())
    }

    /// Reads the keys `sensors` and `bias`.
    pub fn add_sensors(
        &mut self,
        fields: Fields<'_>,
        settings: &Settings,
        context: &Context<'_>,
    ) -> Result<()> {
        let (listed, scope) = (fields.require("sensors")?, context.scope);
        let declared = context
            .rig
            .get("sensor")
            .map_or(Ok(&[][..]), Node::entries)?;
        let options: Vec<_> = declared.iter().map(|entry| (&*entry.key, entry)).collect();
        for item in listed.one_or_more() {
            let entry = item.choice(scope, "sensor", &options)?;
            if self.sensors.iter().any(|(name, _)| *name == entry.key) {
                return Err(item.error(format!("`{}` is listed twice", entry.key)));
            }
            let bias = fields.get("bias").and_then(|table| table.get(&entry.key));
            self.add_sensor(entry, bias, settings, context)?;
        }
        let names = || self.sensors.iter().map(|(name, _)| name);
        if let Some(stray) = fields
            .entries("bias")?
            .iter()
            .find(|entry| names().all(|name| *name != entry.key))
        {
            return Err(Error::unknown(&stray.place, "sensor", &stray.key, names()));
        }
        match self.sensors.is_empty() {
            true => Err(listed.error("an observer needs at least one sensor")),
            false => Ok(()),
        }
    }

    fn add_sensor(
        &mut self,
        entry: &Entry,
        bias: Option<&Node>,
        settings: &Settings,
        context: &Context<'_>,
    ) -> Result<()> {
        let (section, scope, first) = (&entry.node, context.scope, self.channels.len());
        let description = SensorDescription::read(section, scope, settings.period)?;
        let names = description.names();
        let named = |text: String| Formula {
            text,
            place: entry.place.clone(),
        };
        let timeout = section
            .get("timeout")
            .map(|node| node.span(scope))
            .transpose()?;
        let usual = description
            .every
            .unwrap_or(Span::ZERO)
            .times(MISSED_SAMPLES);
        let timeout = timeout.unwrap_or(usual.max(Span::from_millis(TIMEOUT_MS)));
        let every = description
            .every
            .map_or(1, |every| every.steps_to_cover(settings.period));
        let available = self.need("available", description.available.clone(), "");
        for channel in &description.channels {
            let name = [&*entry.key, &channel.name]
                .join(".")
                .trim_end_matches('.')
                .to_owned();
            let variance = channel.noise.powi(2) + channel.resolution.powi(2) / 12.0;
            if !variance.is_normal() {
                return Err(Error::at(
                    &entry.place,
                    format!("an observer uses `{name}`, so it needs `noise` above 0"),
                ));
            }
            let (mut reading, unit) = self.models.reading(channel, scope)?;
            if let Some(node) = bias_of(bias, &channel.name, &names)? {
                let name = format!("{name}.bias");
                let slot = Variable::Augmented(states::add_bias(
                    &mut self.layout,
                    &name,
                    node,
                    channel.error_scale,
                    scope,
                )?);
                reading.bias = Some(slot);
                self.biases.push((name, slot, unit.clone()));
            }
            self.layout.readings.push(reading);
            let own = |key| sensor::for_channel(section.get(key), &channel.name, &names);
            let source = channel
                .source
                .clone()
                .unwrap_or_else(|| named(name.clone()));
            let count = match own("count")? {
                Some(node) => Some(node.formula(scope)?),
                None => count_of(&source, context, MAX_EXPRESSION_DEPTH)?.map(named),
            };
            // Noise that is finer than the resolution lets a healthy sensor repeat itself.
            let usual = if channel.noise >= channel.resolution {
                STUCK_AFTER
            } else {
                0
            };
            let stuck_after =
                own("stuck_after")?.map_or(Ok(usual), |node| node.integer(scope, 0..=i64::MAX))?;
            let rules = ChannelSettings {
                variance,
                range: channel.range,
                wrap: channel.wrap,
                delay: description.delay,
                every: usize::try_from(every)
                    .unwrap_or(usize::MAX)
                    .clamp(1, 1 << 24),
                rests_at_zero: channel.rests_at_zero,
                gate: own("gate")?.map_or(Ok(GATE), |node| node.positive(scope))?,
                timeout: timeout.steps_to_cover(settings.period),
                stuck_after: stuck_after.unsigned_abs(),
                input: self.need(&name, source, &unit),
                count: count.map(|count| self.need("count", count, "")),
                available,
                name,
            };
            self.channels.push(rules);
        }
        self.sensors
            .push((entry.key.clone(), first..self.channels.len()));
        Ok(())
    }

    /// Adds an input, and returns its index.
    fn need(&mut self, name: &str, source: Formula, unit: &str) -> usize {
        self.needs.push(Need {
            port: Port::new(name, unit),
            ..Need::direct("", source)
        });
        self.needs.len() - 1
    }
}

/// The uncertainty of one channel's bias: `table` itself, or its entry for a group of channels.
fn bias_of<'a>(
    table: Option<&'a Node>,
    channel: &str,
    channels: &[&str],
) -> Result<Option<&'a Node>> {
    let Some(table) = table else { return Ok(None) };
    let entries = table.entries()?;
    if entries.is_empty() || entries.iter().any(|entry| entry.node.entries().is_err()) {
        return Ok(Some(table));
    }
    if let Some(stray) = entries
        .iter()
        .find(|entry| !channels.iter().any(|name| sensor::covers(&entry.key, name)))
    {
        return Err(Error::unknown(
            &stray.place,
            "channel",
            &stray.key,
            channels,
        ));
    }
    let covering = entries
        .iter()
        .filter(|entry| sensor::covers(&entry.key, channel));
    let Some(entry) = covering.max_by_key(|entry| entry.key.len()) else {
        return Ok(None);
    };
    let group = format!("{}.", entry.key);
    let within: Vec<&str> = channels
        .iter()
        .filter_map(|name| name.strip_prefix(&group))
        .collect();
    bias_of(
        Some(&entry.node),
        channel.strip_prefix(&group).unwrap_or(""),
        &within,
    )
}

/// The signal that counts the samples of `source`: that of the first message, file or sensor in it.
fn count_of(source: &Formula, context: &Context<'_>, depth_left: u32) -> Result<Option<String>> {
    for signal in expression::compile(&source.text, &source.place)?.variables() {
        let owner = signal.split('.').next().unwrap_or_default();
        let section = |kind| context.rig.get(kind)?.get(owner);
        let count = if section("measurements").is_some() {
            Some(format!("{signal}.count"))
        } else if section("sensor").is_some() {
            Some(format!("{owner}.count"))
        } else if let Some(node) = section("expression").filter(|_| depth_left > 0) {
            let formula = node.get("value").unwrap_or(node).formula(context.scope)?;
            count_of(&formula, context, depth_left - 1)?
        } else {
            count_of_message(signal, context.rig)
        };
        if count.is_some() {
            return Ok(count);
        }
    }
    Ok(None)
}

/// The signal that counts the frames which bring `signal`, if any do.
fn count_of_message(signal: &str, rig: &Node) -> Option<String> {
    let (bus, rest) = signal.split_once('.')?;
    let (message, _) = rest.split_once('.')?;
    rig.get("bus")?.get(bus)?;
    Some(format!("{bus}.{message}.count"))
}
