//! `[fmu.NAME]`.

use std::{collections::HashMap, sync::Arc};

use super::{
    batch::Batch,
    block::{FmuBlock, Wiring},
    description::Saving,
    install::Installed,
    instance::{Blobs, Instance},
    log::Level,
    names::Shape,
    ports::Cadence,
    schedule::Schedule,
    settings,
    variable::{Role, Variable},
};
use hardloop_core::{
    dynamics::Output,
    input::{Formula, Loader, Node, NonFiniteOutputs, Result, Scope},
    part::{Context, Need, Part, Timing},
    signal::{Block, Port},
};

const KEYS: [&str; 7] = [
    "file",
    "params",
    "inputs",
    "tolerance",
    "log",
    "start_time",
    "fixed_step",
];
const LEVELS: [(&str, Level); 3] = [
    ("all", Level::All),
    ("warnings", Level::Warnings),
    ("none", Level::None),
];
/// A rig with no `[output]` gets whole groups of variables as signals, up to this many.
const MAX_UNASKED: usize = 256;
const UNASKED: [&[Role]; 3] = [
    &[Role::Output],
    &[Role::Input],
    &[Role::Tunable, Role::Parameter],
];

struct FmuPart {
    name: String,
    file: String,
    fmu: Arc<Installed>,
    shapes: Vec<Shape>,
    schedule: Schedule,
    level: Level,
    needs: Vec<Need>,
    wiring: Wiring,
    fixed: Vec<(String, String)>,
    shows_unasked: bool,
    /// The index of each output that has been asked for.
    requested: HashMap<String, usize>,
}

pub fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let (fields, scope) = (section.fields(&KEYS)?, context.scope);
    let level = fields.optional("log", |node| node.choice(scope, "level", &LEVELS))?;
    let tolerance = fields.optional("tolerance", |node| node.positive(scope))?;
    let written = fields.require("file")?;
    let (file, place) = (written.text(scope)?, scope.place_of(written));
    let fmu = Installed::get(&Loader::path_of(&file, &place), context.loader)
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
        wiring: Wiring {
            tolerance: tolerance.or(fmu.description.tolerance),
            non_finite: NonFiniteOutputs::of(context.loader),
            ..Wiring::default()
        },
        fixed: fixed.map(|(key, value)| (key.to_owned(), value)).to_vec(),
        shows_unasked: context.rig.get("output").is_none(),
        requested: HashMap::new(),
    };
    for (index, variable) in fmu.description.variables.iter().enumerate() {
        let nodes = given.get(&index).map(Vec::as_slice);
        if matches!(variable.role, Role::Input | Role::Tunable) && variable.kind.is_number() {
            part.feed(index, variable, nodes, section, scope)?;
        } else if let Some(nodes) = nodes {
            part.preset(index, variable, nodes, scope)?;
        }
    }
    Ok(Box::new(part))
}

impl FmuPart {
    /// Wires an input or a tunable parameter. Some FMUs have thousands of the latter, so one that
    /// is constant is no input of the block, and costs a step nothing.
    fn feed(
        &mut self,
        index: usize,
        variable: &Variable,
        nodes: Option<&[Option<&Node>]>,
        section: &Node,
        scope: &Scope,
    ) -> Result<()> {
        let (wiring, shape) = (&mut self.wiring, &self.shapes[index]);
        let (first, needs_before) = (wiring.values.len(), self.needs.len());
        let is_input = variable.role == Role::Input;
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
            wiring
                .labels
                .push(format!("`{name}`, of the type {}", variable.type_name));
            if let Some(source) = source {
                wiring.places.push(wiring.values.len());
                self.needs.push(Need {
                    port: Port::new(name, &variable.unit),
                    source,
                    timing: Timing::Held,
                    initial: if start.is_finite() { start } else { 0.0 },
                });
            }
            wiring.defaults.push(start);
            wiring.values.push(constant.unwrap_or(start));
        }
        let (writer, cadence) = match is_input {
            true => (&mut wiring.inputs, Cadence::EveryStep),
            false => (&mut wiring.tunables, Cadence::FirstAndChanges),
        };
        writer.add(
            variable,
            first..wiring.values.len(),
            nodes.map_or(Cadence::Changes, |_| cadence),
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
        let presets = match variable.role {
            Role::Structural => &mut self.wiring.structure,
            Role::Input => &mut self.wiring.text_inputs,
            _ => &mut self.wiring.parameters,
        };
        let elements = nodes.iter().enumerate();
        let fact = if variable.kind.is_number() {
            let values = elements.map(|(element, node)| match node {
                Some(node) => settings::bits(variable, node, scope),
                None => Ok(settings::start_bits(variable, element)),
            });
            let values = values.collect::<Result<Vec<u64>>>()?;
            let (_, batch) = Batch::among(&mut presets.numbers, variable.kind);
            let first = batch.add(variable.reference, values.len());
            values
                .iter()
                .zip(first..)
                .for_each(|(&bits, place)| batch.put(place, bits));
            format!("{values:?}")
        } else {
            let values =
                elements.map(|(element, &node)| settings::blob(variable, element, node, scope));
            let values = values.collect::<Result<Vec<Vec<u8>>>>()?;
            let fact = format!("{values:?}");
            presets
                .blobs
                .push(Blobs::new(variable.kind, variable.reference, values));
            fact
        };
        self.fixed.push((self.fmu.names.plain[index].clone(), fact));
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
            .filter(|name| !self.wiring.non_finite.contains(&self.signal_name(name)))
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
            self.wiring.output_names.push(signal);
            let reader = if variable.is_constant {
                &mut self.wiring.constant
            } else {
                &mut self.wiring.varying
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
        for roles in UNASKED.iter().filter(|_| self.shows_unasked) {
            let group: Vec<String> = self
                .signals(|it| roles.contains(&it.role) && it.starts_finite())
                .take(MAX_UNASKED + 1)
                .collect();
            if names.len() + group.len() <= MAX_UNASKED {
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
        let mut facts = vec![
            format!("{}: {}; {binary}", self.file, description.provenance()),
            "an exception: it is native code with this process's rights, so its step may allocate, wait, or differ between runs".to_owned(),
            match description.saving {
                Saving::Bytes => "it saves its state",
                Saving::Inside => "it cannot serialise its state, so a replay must begin at t = 0",
                Saving::None => "it cannot save its state, so a reset initialises it again, and a replay must begin at t = 0",
            }
            .to_owned(),
        ];
        if let Some(own) = self.schedule.own_step {
            facts.push(format!(
                "it steps by {own} s; its period is no whole multiple of that, so its outputs are held in between"
            ));
        }
        if self.schedule.start_time != 0.0 {
            facts.push(format!(
                "at t = 0 its own time is {} s",
                self.schedule.start_time
            ));
        }
        if description.needs_tool {
            facts.push("it needs the tool that made it to be installed".to_owned());
        }
        facts
    }

    fn fixed_properties(&self) -> Vec<(String, String)> {
        self.fixed.clone()
    }

    fn build(self: Box<Self>, _: &mut Loader) -> Result<Box<dyn Block>> {
        let instance = Instance::new(&self.name, &self.fmu, self.level)?;
        Ok(Box::new(FmuBlock::new(
            self.fmu,
            instance,
            self.wiring,
            self.schedule,
        )))
    }
}
