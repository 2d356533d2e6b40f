//! `[plant.NAME]`: a model as a block.

use std::collections::HashMap;

use hardloop_core::{
    dynamics::{Dynamics, Model, Output},
    input::{Error, Formula, Loader, Node, Result, Scope},
    part::{Need, Part, Timing},
    scene::Scene,
    signal::{Block, Fault, StateVisitor},
};

/// A model and the sources of its inputs.
pub struct Plant {
    model: Box<dyn Model>,
    needs: Vec<Need>,
}

impl Plant {
    /// Wires `model` as the `inputs` table of `section` says.
    pub fn new(model: Box<dyn Model>, section: &Node, scope: &Scope) -> Result<Self> {
        let needs = input_needs(&*model, section, scope)?;
        Ok(Self { model, needs })
    }
}

/// The source of each input of `model`: what the `inputs` table of `section` says, or its default.
pub fn input_needs(model: &dyn Dynamics, section: &Node, scope: &Scope) -> Result<Vec<Need>> {
    let names = || model.inputs().iter().map(|input| &input.port.name);
    let mut given = HashMap::new();
    for (key, entry) in section.get("inputs").map_or(Ok(Vec::new()), Node::leaves)? {
        let name = scope.interpolate(&key, &entry.place)?;
        if !names().any(|known| *known == name) {
            return Err(Error::unknown(&entry.place, "input", &name, names()));
        }
        if given.insert(name.clone(), &entry.node).is_some() {
            let message = format!("the input `{name}` is given twice");
            return Err(Error::at(&entry.place, message));
        }
    }
    let needs = model.inputs().iter().map(|input| {
        let source = match given.get(&input.port.name) {
            Some(node) => node.formula(scope)?,
            None => Formula::new(format!("{:?}", input.default), &section.place),
        };
        Ok(Need {
            port: input.port.clone(),
            source,
            timing: Timing::Held,
            initial: input.default,
        })
    });
    needs.collect()
}

impl Part for Plant {
    fn needs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn output_names(&self) -> Vec<String> {
        self.model.output_names()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        self.model.request_output(name)
    }

    fn describe(&self) -> Vec<String> {
        self.model.describe()
    }

    fn scene(&self) -> Option<Scene> {
        self.model.scene()
    }

    fn build(self: Box<Self>, _: &mut Loader) -> Result<Box<dyn Block>> {
        Ok(Box::new(PlantBlock(self.model)))
    }
}

struct PlantBlock(Box<dyn Model>);

impl Block for PlantBlock {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.0.start(inputs)?;
        self.0.measure(outputs);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.0.step(inputs)?;
        self.0.measure(outputs);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.0.visit_state(state);
    }

    fn pose(&mut self, pose: &mut [f64]) {
        self.0.pose(pose);
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.0.counters()
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        self.0.explain(fault)
    }
}
