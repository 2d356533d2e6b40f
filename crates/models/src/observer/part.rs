//! `[observer.NAME]`: reading the section, and wiring it.

use super::{
    block::{ChannelFlag, Observer, OutputSource},
    channel::Channel,
    filter::Filter,
    layout::{OutputFormula, Variable},
    names::ModelCopies,
    sensors::ObserverBuilder,
    settings::Settings,
    states,
    validity::Validity,
};
use crate::{keys, plant};
use hardloop_core::{
    dynamics::{Model, Output},
    input::{Error, Formula, Loader, Node, Place, Result, Scope, expression},
    part::{Context, Need, Part},
    signal::{Block, Span},
};

/// What is added to each input that varies, to see whether an unknown then shows.
const INPUT_PERTURBATION: f64 = 0.5;

const FLAGS: [(&str, ChannelFlag); 4] = [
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
    /// `mechanism` or `aircraft`, which decides the keys that the section takes.
    pub kind: &'static str,
    /// Called once for each copy that the observer needs.
    pub load: LoadModel,
}

struct ObserverPart {
    builder: ObserverBuilder,
    settings: Settings,
    /// Where the sensors are listed.
    place: Place,
    output_sources: Vec<OutputSource>,
    requested: Vec<(String, Output)>,
}

/// Reads an `[observer.NAME]` section.
pub fn load(
    section: &Node,
    context: &mut Context<'_>,
    source: ModelSource,
) -> Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::OBSERVER.variant_fields(section, source.kind)?;
    let mut copy = || (source.load)(section, scope, context.loader, context.period);
    let mut models = ModelCopies {
        copies: [copy()?, copy()?],
        outputs: 0,
    };
    let settings = Settings::read(fields, context)?;
    let mut builder = ObserverBuilder {
        needs: plant::input_needs(&*models.copies[0], section, scope)?,
        layout: states::read(&mut models, fields, &settings, scope)?,
        models,
        channels: Vec::new(),
        input_timeouts: Vec::new(),
        sensors: Vec::new(),
        biases: Vec::new(),
    };
    builder.add_sensors(fields, &settings, context)?;
    builder.add_input_timeouts(fields, context)?;
    builder.layout.valid_while = fields.optional("valid_while", |node| {
        read_condition(node, &mut builder.models, scope)
    })?;
    let place = fields.require("sensors")?.place.clone();
    Ok(Box::new(ObserverPart {
        builder,
        settings,
        place,
        output_sources: Vec::new(),
        requested: Vec::new(),
    }))
}

/// A formula of parameters, and of the model's outputs and inputs.
fn read_condition(node: &Node, models: &mut ModelCopies, scope: &Scope) -> Result<OutputFormula> {
    let Formula { text, place } = node.formula(scope)?;
    let expression = expression::compile(&text, &place)?;
    let slot = |name: &String| match scope.get(name) {
        Some(_) => scope.number(name, &place).map(Variable::Constant),
        None => models.find(name).map(|found| found.0).ok_or_else(|| {
            Error::unknown(
                &place,
                "output of the observer's model",
                name,
                models.names(),
            )
        }),
    };
    Ok(OutputFormula {
        variables: expression
            .variables()
            .iter()
            .map(slot)
            .collect::<Result<_>>()?,
        expression: Some(expression),
        ..OutputFormula::of(Variable::Constant(0.0))
    })
}

impl ObserverPart {
    fn estimate(&mut self, name: &str) -> Option<(Variable, String)> {
        let bias = self.builder.biases.iter().find(|(known, ..)| known == name);
        bias.map(|(_, slot, unit)| (*slot, unit.clone()))
            .or_else(|| self.builder.models.find(name))
    }

    /// The outputs that say how the observer and its sensors are.
    fn statuses(&self) -> Vec<(String, OutputSource)> {
        let mut statuses = vec![
            ("valid".to_owned(), OutputSource::Valid),
            ("restarts".to_owned(), OutputSource::Restarts),
            ("inputs.silent".to_owned(), OutputSource::InputsSilent),
        ];
        for (sensor, channels) in &self.builder.sensors {
            statuses.extend(FLAGS.map(|(name, flag)| {
                (
                    format!("{sensor}.{name}"),
                    OutputSource::Flag(channels.clone(), flag),
                )
            }));
        }
        let channels = self.builder.channels.iter().enumerate();
        statuses.extend(channels.map(|(index, rules)| {
            (
                format!("{}.innovation", rules.name),
                OutputSource::Innovation(index),
            )
        }));
        statuses
    }

    fn output_source(&mut self, name: &str) -> Option<(OutputSource, String)> {
        if let Some((_, output_source)) =
            self.statuses().into_iter().find(|(known, _)| known == name)
        {
            return Some((output_source, String::new()));
        }
        if let Some((slot, unit)) = self.estimate(name) {
            return Some((OutputSource::Value(slot), unit));
        }
        let (slot, unit) = self.estimate(name.strip_suffix(".sigma")?)?;
        let readings = &mut self.builder.layout.readings;
        readings.push(OutputFormula::of(slot));
        Some((OutputSource::Sigma(readings.len() - 1), unit))
    }
}

impl Part for ObserverPart {
    fn needs(&self) -> Vec<Need> {
        self.builder.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        let biases = self.builder.biases.iter().map(|(name, ..)| name.clone());
        let estimates = self.builder.models.names().into_iter().chain(biases);
        let estimates = estimates.flat_map(|name| [name.clone(), name + ".sigma"]);
        estimates
            .chain(self.statuses().into_iter().map(|(name, _)| name))
            .collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        if let Some((_, output)) = self.requested.iter().find(|(known, _)| known == name) {
            return Some(output.clone());
        }
        let (output_source, unit) = self.output_source(name)?;
        let output = Output {
            index: self.output_sources.len(),
            unit,
        };
        self.output_sources.push(output_source);
        self.requested.push((name.to_owned(), output.clone()));
        Some(output)
    }

    fn describe(&self) -> Vec<String> {
        let states = self.builder.layout.states.iter();
        let states: Vec<_> = states.map(|state| &*state.name).collect();
        let mut facts = self.builder.models.copies[0].describe();
        facts.push(format!(
            "{} estimates {}",
            self.settings.filter_name(),
            states.join(", ")
        ));
        facts
    }

    fn build(self: Box<Self>, loader: &mut Loader) -> Result<Box<dyn Block>> {
        let ObserverBuilder {
            models,
            mut layout,
            needs,
            channels,
            input_timeouts,
            ..
        } = self.builder;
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
        let perturbed_inputs = |point: u32| {
            let input = |need: &Need| {
                let constant = need.source.text.parse();
                constant.unwrap_or(need.initial + INPUT_PERTURBATION * f64::from(point))
            };
            needs.iter().map(input).collect()
        };
        // A model that cannot start says so when the rig starts it.
        let unobservable = filter.unobservable_states(&variances, perturbed_inputs);
        let unobservable = unobservable.unwrap_or_default();
        if !unobservable.is_empty() {
            let message = format!(
                "these sensors cannot observe `{}`",
                unobservable.join("`, `")
            );
            loader.warn(Error::at(&self.place, message).with_help(
                "add a sensor, give an unknown a `time_constant`, or list in `ignore` a state that nothing depends on",
            ));
        }
        let needed = filter.ignored_but_needed().unwrap_or_default();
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
            input_timeouts,
            validity,
            self.output_sources,
            self.settings,
        )))
    }
}
