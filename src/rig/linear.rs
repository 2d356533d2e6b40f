//! The linear model of a rig's plant that is no aircraft.
//!
//! The whole rig is loaded and run, so the plant gets its inputs just as it does in `run`.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Recipe, document::Document, kinds};
use hardloop_core::{
    input::{Error, Loader, Node, Result},
    part::{Context, Need, Output, Part},
    signal::{Block, Fault, Span, StateVisitor},
};
use hardloop_models::{
    flight,
    linear::{Linear, OperatingPoint},
    plant,
};

/// The plant to linearise, which the rig's machine shares with the caller.
#[derive(Clone)]
struct SharedPlant {
    /// Where its section is written. A virtual ECU may have a plant of the same name.
    place: String,
    outputs: Vec<String>,
    needs: Vec<Need>,
    point: Arc<Mutex<Option<OperatingPoint>>>,
}

/// A plant that [`Recipe::linearize`] can take.
pub(crate) struct PlantSection(String);

impl Recipe {
    /// The rig's `plant`, or its only one. It is `None` if that is an aircraft, or if the rig has
    /// an aircraft and no plant is named.
    pub(crate) fn plant_section(&self, plant: Option<&str>) -> Result<Option<PlantSection>> {
        let mut loader = self.loader.clone();
        let Document {
            name, root, scope, ..
        } = Document::open(self, &mut loader)?;
        let all = root.get("plant");
        let mut plants = Vec::new();
        for entry in all.map_or(Ok(&[][..]), |all| all.named("plant"))? {
            let is_wanted = plant.is_none_or(|wanted| wanted == entry.key);
            if is_wanted && flight::is_aircraft(&entry.node, &scope, &mut loader)? {
                return Ok(None);
            }
            let flag = entry.node.get("enabled");
            if flag.map_or(Ok(true), |flag| flag.boolean(&scope))? {
                plants.push(entry);
            }
        }
        let names = || plants.iter().map(|entry| &entry.key);
        let chosen = match (plant, &plants[..]) {
            (_, []) => Err(Error::new(format!("`{name}` has no plant"))),
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(Error::new("name one of the plants with `--plant`").suggesting("", names()))
            }
            (Some(wanted), _) => {
                (plants.iter().find(|entry| entry.key == wanted)).ok_or_else(|| {
                    Error::new(format!("unknown plant `{wanted}`")).suggesting(wanted, names())
                })
            }
        }?;
        Ok(Some(PlantSection(label(&chosen.key, &chosen.node))))
    }

    /// The linear model of `plant` once the rig has run for `time`, and all warnings.
    pub(crate) fn linearize(
        mut self,
        plant: PlantSection,
        time: Span,
        [states, outputs]: [&[&str]; 2],
    ) -> Result<(Linear, Vec<Error>)> {
        let shared = SharedPlant {
            place: plant.0,
            outputs: outputs.iter().map(|&name| name.to_owned()).collect(),
            needs: Vec::new(),
            point: Arc::default(),
        };
        self.loader.provide(shared.clone());
        let mut rig = self.kind("plant", load).load()?;
        for _ in 0..time.steps_to_cover(rig.settings.step) {
            let stepped = rig.machine.step();
            stepped
                .map_err(|fault| Error::new(format!("the rig does not reach {time}: {fault}")))?;
        }
        let found = shared.with(|point| point.linearize(states));
        let (linear, warnings) = found.ok_or_else(|| Error::new("the rig has no such plant"))??;
        Ok((linear, [rig.warnings(), &warnings].concat()))
    }
}

fn label(name: &str, section: &Node) -> String {
    format!("{name} {}", section.place)
}

fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    let shared = context.loader.resource::<SharedPlant>();
    let shared = shared.filter(|shared| shared.place == label(context.name, section));
    let Some(mut shared) = shared.cloned() else {
        return kinds::load_plant(section, context);
    };
    let model = kinds::load_model(section, context)?;
    shared.needs = plant::input_needs(&*model, section, context.scope)?;
    // An output may be named as the rig names it, after its plant.
    let (offered, prefix) = (model.output_names(), format!("{}.", context.name));
    let outputs = shared.outputs.iter().map(|name| {
        let own = name.strip_prefix(&prefix);
        own.filter(|_| !offered.contains(name)).unwrap_or(name)
    });
    let outputs: Vec<&str> = outputs.collect();
    let point = OperatingPoint::new(model, &outputs)?;
    *shared.point.lock().unwrap_or_else(PoisonError::into_inner) = Some(point);
    Ok(Box::new(shared))
}

impl SharedPlant {
    fn with<T>(&self, act: impl FnOnce(&mut OperatingPoint) -> T) -> Option<T> {
        let mut point = self.point.lock().unwrap_or_else(PoisonError::into_inner);
        point.as_mut().map(act)
    }
}

impl Part for SharedPlant {
    fn needs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        self.with(|point| point.output_names()).unwrap_or_default()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        self.with(|point| point.request_output(name))?
    }

    fn build(self: Box<Self>, _: &mut Loader) -> Result<Box<dyn Block>> {
        Ok(self)
    }
}

impl Block for SharedPlant {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.with(|point| point.start(inputs, outputs))
            .unwrap_or(Ok(()))
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.with(|point| point.step(inputs, outputs))
            .unwrap_or(Ok(()))
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.with(|point| point.visit_state(state));
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        self.with(|point| point.explain(fault))?
    }
}
