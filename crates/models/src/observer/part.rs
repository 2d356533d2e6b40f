//! `[observer.NAME]`: reading the section, and wiring it.

use super::{
    block::{Flag, Observer, Tap},
    channel::Channel,
    filter::Filter,
    layout::{Reading, Slot},
    names::Models,
    sensors::Wiring,
    settings::Settings,
    states,
    validity::Validity,
};
use crate::plant;
use hardloop_core::{
    dynamics::{Model, Output},
    input::{Error, Formula, Loader, Node, Place, Result, Scope, expression},
    part::{Context, Need, Part},
    signal::{Block, Span},
};

const KEYS: &[&str] = &[
    "filter",
    "sensors",
    "inputs",
    "unknown",
    "bias",
    "coordinates",
    "velocities",
    "forces",
    "states",
    "ignore",
    "linearise_every",
    "window",
    "idle_after",
    "input_timeout",
    "valid_while",
];

/// What is added to each input that varies, to see whether an unknown then shows.
const INPUT_STIR: f64 = 0.5;

const FLAGS: [(&str, Flag); 4] = [
    ("outlier", |channel| channel.is_outlier),
    ("stuck", Channel::is_stuck),
    ("silent", Channel::is_silent),
    ("failed", Channel::has_failed),
];

/// Makes the model that a section names.
pub type LoadModel = fn(&Node, &Scope, &mut Loader, Span) -> Result<Box<dyn Model>>;

/// Where an observer gets its model.
#[derive(Clone, Copy)]
pub struct ModelSource {
    /// The keys of the section that `load` reads.
    pub keys: &'static [&'static str],
    /// Called once for each copy that the observer needs.
    pub load: LoadModel,
}

struct ObserverPart {
    wiring: Wiring,
    settings: Settings,
    /// Where the sensors are listed.
    place: Place,
    taps: Vec<Tap>,
    granted: Vec<(String, Output)>,
}

/// Reads an `[observer.NAME]` section.
pub fn load(
    section: &Node,
    context: &mut Context<'_>,
    source: ModelSource,
) -> Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = section.fields(&[source.keys, KEYS].concat())?;
    let mut copy = || (source.load)(section, scope, context.loader, context.period);
    let mut models = Models {
        copies: [copy()?, copy()?],
        outputs: 0,
    };
    let settings = Settings::read(fields, context)?;
    let mut wiring = Wiring {
        needs: plant::input_needs(&*models.copies[0], section, scope)?,
        layout: states::read(&mut models, fields, &settings, scope)?,
        models,
        channels: Vec::new(),
        feeds: Vec::new(),
        sensors: Vec::new(),
        biases: Vec::new(),
    };
    wiring.add_sensors(fields, &settings, context)?;
    wiring.add_feeds(fields, context)?;
    wiring.layout.valid_while = fields.optional("valid_while", |node| {
        read_condition(node, &mut wiring.models, scope)
    })?;
    let place = fields.require("sensors")?.place.clone();
    Ok(Box::new(ObserverPart {
        wiring,
        settings,
        place,
        taps: Vec::new(),
        granted: Vec::new(),
    }))
}

/// A formula of parameters, and of the model's outputs and inputs.
fn read_condition(node: &Node, models: &mut Models, scope: &Scope) -> Result<Reading> {
    let Formula { text, place } = node.formula(scope)?;
    let expression = expression::compile(&text, &place)?;
    let slot = |name: &String| match scope.get(name) {
        Some(_) => scope.number(name, &place).map(Slot::Constant),
        None => models.find(name).map(|found| found.0).ok_or_else(|| {
            Error::unknown(
                &place,
                "output of the observer's model",
                name,
                models.names(),
            )
        }),
    };
    Ok(Reading {
        variables: expression
            .variables()
            .iter()
            .map(slot)
            .collect::<Result<_>>()?,
        expression: Some(expression),
        ..Reading::of(Slot::Constant(0.0))
    })
}

impl ObserverPart {
    fn estimate(&mut self, name: &str) -> Option<(Slot, String)> {
        let bias = self.wiring.biases.iter().find(|(known, ..)| known == name);
        bias.map(|(_, slot, unit)| (*slot, unit.clone()))
            .or_else(|| self.wiring.models.find(name))
    }

    /// The outputs that say how the observer and its sensors are.
    fn statuses(&self) -> Vec<(String, Tap)> {
        let mut statuses = vec![
            ("valid".to_owned(), Tap::Valid),
            ("restarts".to_owned(), Tap::Restarts),
            ("inputs.silent".to_owned(), Tap::InputsSilent),
        ];
        for (sensor, channels) in &self.wiring.sensors {
            statuses.extend(FLAGS.map(|(name, flag)| {
                (
                    format!("{sensor}.{name}"),
                    Tap::Flag(channels.clone(), flag),
                )
            }));
        }
        let channels = self.wiring.channels.iter().enumerate();
        statuses.extend(
            channels.map(|(index, rules)| {
                (format!("{}.innovation", rules.name), Tap::Innovation(index))
            }),
        );
        statuses
    }

    fn tap(&mut self, name: &str) -> Option<(Tap, String)> {
        if let Some((_, tap)) = self.statuses().into_iter().find(|(known, _)| known == name) {
            return Some((tap, String::new()));
        }
        if let Some((slot, unit)) = self.estimate(name) {
            return Some((Tap::Value(slot), unit));
        }
        let (slot, unit) = self.estimate(name.strip_suffix(".sigma")?)?;
        let readings = &mut self.wiring.layout.readings;
        readings.push(Reading::of(slot));
        Some((Tap::Sigma(readings.len() - 1), unit))
    }
}

impl Part for ObserverPart {
    fn needs(&self) -> Vec<Need> {
        self.wiring.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        let biases = self.wiring.biases.iter().map(|(name, ..)| name.clone());
        let estimates = self.wiring.models.names().into_iter().chain(biases);
        let estimates = estimates.flat_map(|name| [name.clone(), name + ".sigma"]);
        estimates
            .chain(self.statuses().into_iter().map(|(name, _)| name))
            .collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        if let Some((_, output)) = self.granted.iter().find(|(known, _)| known == name) {
            return Some(output.clone());
        }
        let (tap, unit) = self.tap(name)?;
        let output = Output {
            index: self.taps.len(),
            unit,
        };
        self.taps.push(tap);
        self.granted.push((name.to_owned(), output.clone()));
        Some(output)
    }

    fn describe(&self) -> Vec<String> {
        let states = self.wiring.layout.states.iter();
        let states: Vec<_> = states.map(|state| &*state.name).collect();
        let mut facts = self.wiring.models.copies[0].describe();
        facts.push(format!(
            "{} estimates {}",
            self.settings.filter_name(),
            states.join(", ")
        ));
        facts
    }

    fn build(self: Box<Self>, loader: &mut Loader) -> Result<Box<dyn Block>> {
        let Wiring {
            models,
            mut layout,
            needs,
            channels,
            feeds,
            ..
        } = self.wiring;
        layout.model_outputs = models.outputs;
        let variances: Vec<f64> = channels.iter().map(|rules| rules.variance).collect();
        let channels = channels.into_iter();
        let channels: Vec<_> = channels
            .map(|rules| Channel::new(rules, &self.settings, &mut layout))
            .collect();
        let validity = Validity::new(&layout, &channels, &self.settings);
        let mut filter = Filter::new(models.copies, layout, &self.settings, channels.len());
        let defaults: Vec<f64> = needs.iter().map(|need| need.initial).collect();
        filter.model.hold(&defaults);
        let stirred = needs.iter().map(|need| {
            let constant = need.source.text.parse();
            constant.unwrap_or(need.initial + INPUT_STIR)
        });
        // A model that cannot start says so when the rig starts it.
        let lost = filter.unobserved(&variances, &stirred.collect::<Vec<_>>());
        let lost = lost.unwrap_or_default();
        if !lost.is_empty() {
            let message = format!("these sensors cannot observe `{}`", lost.join("`, `"));
            loader.warn(Error::at(&self.place, message).with_help(
                "add a sensor, give an unknown a `time_constant`, or list in `ignore` a state that nothing depends on",
            ));
        }
        let needed = filter.ignored_in_error().unwrap_or_default();
        if !needed.is_empty() {
            let message = format!(
                "`{}` is ignored, but sensors, estimates or other states depend on it",
                needed.join("`, `")
            );
            loader.warn(Error::at(&self.place, message).with_help("take it out of `ignore`"));
        }
        Ok(Box::new(Observer::new(
            filter,
            channels,
            feeds,
            validity,
            self.taps,
            self.settings,
        )))
    }
}
