//! From the names in a rig to numbers of the observer's model.

use super::layout::{OutputFormula, Variable};
use crate::sensor::ChannelDescription;
use hardloop_core::{
    dynamics::Correctable,
    expr::Unit,
    input::{Error, Result, Scope, expression},
    signal::unit::{self, Conversion},
};

/// The two copies of an observer's model, which are always asked for the same outputs.
pub struct ModelCopies {
    pub copies: [Box<dyn Correctable>; 2],
    pub outputs: usize,
}

impl ModelCopies {
    /// Every name that [`Self::find`] knows.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.copies[0].output_names();
        for input in self.copies[0].inputs() {
            if !names.contains(&input.port.name) {
                names.push(input.port.name.clone());
            }
        }
        names
    }

    /// The output or input of this name, and its unit.
    pub fn find(&mut self, name: &str) -> Option<(Variable, String)> {
        let [model, trial] = &mut self.copies;
        if let Some(output) = trial.request_output(name).and(model.request_output(name)) {
            self.outputs = self.outputs.max(output.index + 1);
            return Some((Variable::Output(output.index), output.unit));
        }
        let mut inputs = model.inputs().iter().enumerate();
        let (index, input) = inputs.find(|(_, input)| input.port.name == name)?;
        Some((Variable::Input(index), input.port.unit.clone()))
    }

    /// What `channel` would read on the model, and the unit of that.
    pub fn reading(
        &mut self,
        channel: &ChannelDescription,
        scope: &Scope,
    ) -> Result<(OutputFormula, String)> {
        let place = &channel.measures.place;
        let expression = expression::compile(&channel.measures.text, place)?;
        let (mut variables, mut unit) = (Vec::new(), String::new());
        let mut units = Vec::new();
        for name in expression.variables() {
            if scope.get(name).is_some() {
                let number = scope.number(name, place)?;
                variables.push(Variable::Constant(number));
                units.push(Unit::Number(number));
                continue;
            }
            // A simulated sensor names the plant first, and the model stands in for that plant.
            let within = name.split_once('.').map_or(name.as_str(), |(_, rest)| rest);
            let Some(found) = self.find(name).or_else(|| self.find(within)) else {
                let message = format!("the observer's model has no output `{within}`");
                return Err(Error::at(place, message).suggesting(within, self.names()));
            };
            variables.push(found.0);
            units.push(Unit::declared(&found.1, Some(name)));
            unit = found.1;
        }
        let expression = Some(expression).filter(|formula| formula.as_variable().is_none());
        let mut conversion = Conversion::IDENTITY;
        if expression.is_none() && !channel.unit.is_empty() {
            let message = format!(
                "this is in {unit}, which cannot be converted to {}",
                channel.unit
            );
            conversion =
                unit::conversion(&unit, &channel.unit).ok_or_else(|| Error::at(place, message))?;
        }
        // It is converted as a simulated sensor's formula is, or the two would disagree.
        let unit_of = |index: usize| units[index].clone();
        let converted = expression
            .map(|it| expression::convert_units(scope, (&it, place), unit_of, &channel.unit));
        let (expression, inferred) = converted.transpose()?.unzip();
        match inferred {
            _ if !channel.unit.is_empty() => unit.clone_from(&channel.unit),
            Some(inferred) => unit = inferred.label().unwrap_or_default().to_owned(),
            None => {}
        }
        Ok((
            OutputFormula {
                expression,
                variables,
                conversion,
                bias: None,
            },
            unit,
        ))
    }
}
