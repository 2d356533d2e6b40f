//! `[fmu.NAME]`.

use std::{collections::HashMap, sync::Arc};

use super::{
    batch::Batch,
    block::{FmuBlock, FmuConfiguration},
    description::StateSupport,
    install::InstalledFmu,
    instance::{ByteStrings, Instance},
    log::Level,
    names::ArrayShape,
    ports::SetWhen,
    schedule::Schedule,
    settings,
    variable::{Causality, Variable},
};
use crate::keys;
use hardloop_core::{
    dynamics::Output,
    input::{Formula, Loader, Node, NonFiniteOutputs, Result, Scope},
    part::{Context, Need, Part, Timing},
    signal::{Block, Port},
};

const LEVELS: [(&str, Level); 3] = [
    ("all", Level::All),
    ("warnings", Level::Warnings),
    ("none", Level::None),
];
/// A rig with no `[output]` gets whole groups of variables as signals, up to this many.
const MAX_DEFAULT_OUTPUTS: usize = 256;
const DEFAULT_OUTPUT_CAUSALITIES: [&[Causality]; 3] = [
    &[Causality::Output],
    &[Causality::Input],
    &[Causality::Tunable, Causality::Parameter],
];

struct FmuPart {
    name: String,
    file: String,
    fmu: Arc<InstalledFmu>,
    shapes: Vec<ArrayShape>,
    schedule: Schedule,
    level: Level,
    needs: Vec<Need>,
    configuration: FmuConfiguration,
    fixed: Vec<(String, String)>,
    has_default_outputs: bool,
    /// The index of each output that has been asked for.
    requested: HashMap<String, usize>,
}

/// Reads the section, and installs the FMU that it names.
pub fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let (fields, scope) = (keys::FMU.fields(section)?, context.scope);
    let level = fields.optional("log", |node| node.choice(scope, "level", &LEVELS))?;
    let tolerance = fields.optional("tolerance", |node| node.positive(scope))?;
    let written = fields.require("file")?;
    let (file, place) = (written.text(scope)?, scope.place_of(written));
    let fmu = InstalledFmu::get(&Loader::path_of(&file, &place), context.loader)
        .map_err(|error| error.or_at(&place))?;
    let start_time = fields.optional("start_time", |node| node.number(scope))?;
    let fixed_step = fields.optional("fixed_step", |node| node.non_negative(scope))?;
    let schedule = Schedule::new(
        context.period,
        start_time.unwrap_or(fmu.description.start_time),
        (fixed_step.or(fmu.description.fixed_step)).filter(|&step| step > 0.0),
    );
    let (shapes, given) =
        settings::read(section, &fmu, scope).map_err(|error| error.or_at(&place))?;
    let fixed = [
        ("file", fmu.digest.clone()),
        ("every", context.period.to_string()),
        ("tolerance", format!("{tolerance:?}")),
        ("log", format!("{level:?}")),
        ("start_time", format!("{start_time:?}")),
        ("fixed_step", format!("{fixed_step:?}")),
    ];
    let mut part = FmuPart {
        name: context.name.to_owned(),
        file,
        fmu: Arc::clone(&fmu),
        shapes,
        schedule,
        level: level.unwrap_or(Level::Warnings),
        needs: Vec::new(),
        configuration: FmuConfiguration {
            tolerance: tolerance.or(fmu.description.tolerance),
            non_finite: NonFiniteOutputs::of(context.loader),
            ..FmuConfiguration::default()
        },
        fixed: fixed.map(|(key, value)| (key.to_owned(), value)).to_vec(),
        has_default_outputs: context.rig.get("output").is_none(),
        requested: HashMap::new(),
    };
    for (index, variable) in fmu.description.variables.iter().enumerate() {
        let nodes = given.get(&index).map(Vec::as_slice);
        if matches!(variable.causality, Causality::Input | Causality::Tunable)
            && variable.kind.is_number()
        {
            part.bind_input(index, variable, nodes, section, scope)?;
        } else if let Some(nodes) = nodes {
            part.preset(index, variable, nodes, scope)?;
        }
    }
    Ok(Box::new(part))
}

impl FmuPart {
    /// Wires an input or a tunable parameter. Some FMUs have thousands of the latter, so one that
    /// is constant is no input of the block, and costs a step nothing.
    fn bind_input(
        &mut self,
        index: usize,
        variable: &Variable,
        nodes: Option<&[Option<&Node>]>,
        section: &Node,
        scope: &Scope,
    ) -> Result<()> {
        let (configuration, shape) = (&mut self.configuration, &self.shapes[index]);
        let (first, needs_before) = (configuration.values.len(), self.needs.len());
        let is_input = variable.causality == Causality::Input;
        for element in 0..shape.elements() {
            let name = shape.name_of(&self.fmu.names.plain[index], element);
            let (node, start) = (nodes.and_then(|it| it[element]), variable.start_of(element));
            let constant = node.map_or(Ok(Some(start)), |node| {
                settings::constant(variable, node, scope)
            })?;
            let source = match (constant, node) {
                (None, Some(node)) => Some(node.formula(scope)?),
                (Some(value), _) if is_input && value.is_finite() => Some(Formula {
                    text: format!("{value:?}"),
                    place: node.unwrap_or(section).place.clone(),
                }),
                _ => None,
            };
            configuration
                .labels
                .push(format!("`{name}`, of the type {}", variable.type_name));
            if let Some(source) = source {
                configuration.input_indices.push(configuration.values.len());
                self.needs.push(Need {
                    port: Port::new(name, &variable.unit),
                    source,
                    timing: Timing::Held,
                    initial: if start.is_finite() { start } else { 0.0 },
                });
            }
            configuration.defaults.push(start);
            configuration.values.push(constant.unwrap_or(start));
        }
        let (writer, set_when) = match is_input {
            true => (&mut configuration.inputs, SetWhen::EveryStep),
            false => (&mut configuration.tunables, SetWhen::FirstAndChanges),
        };
        writer.add(
            variable,
            first..configuration.values.len(),
            nodes.map_or(SetWhen::Changes, |_| set_when),
            self.needs.len() > needs_before,
        );
        Ok(())
    }

    /// Gives a variable a value that is set once.
    fn preset(
        &mut self,
        index: usize,
        variable: &Variable,
        nodes: &[Option<&Node>],
        scope: &Scope,
    ) -> Result<()> {
        let presets = match variable.causality {
            Causality::Structural => &mut self.configuration.structure,
            Causality::Input => &mut self.configuration.text_inputs,
            _ => &mut self.configuration.parameters,
        };
        let elements = nodes.iter().enumerate();
        let text = if variable.kind.is_number() {
            let values = elements.map(|(element, node)| match node {
                Some(node) => settings::bits(variable, node, scope),
                None => Ok(settings::start_bits(variable, element)),
            });
            let values = values.collect::<Result<Vec<u64>>>()?;
            let (_, batch) = Batch::find_or_add(&mut presets.numbers, variable.kind);
            let first = batch.add(variable.reference, values.len());
            values
                .iter()
                .zip(first..)
                .for_each(|(&bits, place)| batch.put(place, bits));
            format!("{values:?}")
        } else {
            let values = elements
                .map(|(element, &node)| settings::byte_string(variable, element, node, scope));
            let values = values.collect::<Result<Vec<Vec<u8>>>>()?;
            let text = format!("{values:?}");
            presets
                .byte_strings
                .push(ByteStrings::new(variable.kind, variable.reference, values));
            text
        };
        self.fixed.push((self.fmu.names.plain[index].clone(), text));
        Ok(())
    }

    /// The signals that these variables can be, but for those that are known to start as no number.
    fn signals(&self, is_wanted: impl Fn(&Variable) -> bool) -> impl Iterator<Item = String> {
        let variables = self
            .fmu
            .description
            .variables
            .iter()
            .zip(&self.fmu.names.plain)
            .zip(&self.shapes);
        variables
            .filter(move |((variable, _), _)| variable.kind.is_number() && is_wanted(variable))
            .flat_map(|((_, name), shape)| {
                (0..shape.elements()).map(|element| shape.name_of(name, element))
            })
            .filter(|name| {
                !self
                    .configuration
                    .non_finite
                    .contains(&self.signal_name(name))
            })
    }

    fn signal_name(&self, output: &str) -> String {
        format!("{}.{output}", self.name)
    }
}

impl Part for FmuPart {
    fn needs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        self.signals(Variable::starts_finite).collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let (found, indices) = self.fmu.names.find(name)?;
        let (variable, shape) = (&self.fmu.description.variables[found], &self.shapes[found]);
        let element = shape
            .element(&indices)
            .filter(|_| variable.kind.is_number())?;
        let next = self.requested.len();
        let index = *self.requested.entry(name.to_owned()).or_insert(next);
        if index == next {
            let signal = self.signal_name(name);
            self.configuration.output_names.push(signal);
            let reader = if variable.is_constant {
                &mut self.configuration.constant
            } else {
                &mut self.configuration.varying
            };
            reader.add(index, (found, variable), element, shape.elements());
        }
        Some(Output {
            index,
            unit: variable.unit.clone(),
        })
    }

    fn default_outputs(&self) -> Vec<String> {
        let mut names = Vec::new();
        for causalities in DEFAULT_OUTPUT_CAUSALITIES
            .iter()
            .filter(|_| self.has_default_outputs)
        {
            let group: Vec<String> = self
                .signals(|it| causalities.contains(&it.causality) && it.starts_finite())
                .take(MAX_DEFAULT_OUTPUTS + 1)
                .collect();
            if names.len() + group.len() <= MAX_DEFAULT_OUTPUTS {
                names.extend(group);
            }
        }
        names
    }

    fn describe(&self) -> Vec<String> {
        let description = &self.fmu.description;
        let binary = match &self.fmu.platform {
            Some(folder) => format!("its binary for {folder}"),
            None => "compiled from its sources".to_owned(),
        };
        let mut lines = vec![
            format!("{}: {}; {binary}", self.file, description.provenance()),
            "an exception: it is native code with this process's rights, so its step may allocate, wait, or differ between runs".to_owned(),
            match description.state_support {
                StateSupport::Bytes => "it saves its state",
                StateSupport::InMemory => "it cannot serialise its state, so a replay must begin at t = 0",
                StateSupport::None => "it cannot save its state, so a reset initialises it again, and a replay must begin at t = 0",
            }
            .to_owned(),
        ];
        if let Some(step) = self.schedule.fixed_step {
            lines.push(format!(
                "it steps by {step} s; its period is no whole multiple of that, so its outputs are held in between"
            ));
        }
        if self.schedule.start_time != 0.0 {
            lines.push(format!(
                "at t = 0 its own time is {} s",
                self.schedule.start_time
            ));
        }
        if description.needs_tool {
            lines.push("it needs the tool that made it to be installed".to_owned());
        }
        lines
    }

    fn fixed_properties(&self) -> Vec<(String, String)> {
        self.fixed.clone()
    }

    fn build(self: Box<Self>, _: &mut Loader) -> Result<Box<dyn Block>> {
        let instance = Instance::new(&self.name, &self.fmu, self.level)?;
        Ok(Box::new(FmuBlock::new(
            self.fmu,
            instance,
            self.configuration,
            self.schedule,
        )))
    }
}
