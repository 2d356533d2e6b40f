//! `[state]`, `[expression]` and `[table]`.

use std::sync::Arc;

use super::{instance::Instance, reader::Reader};
use crate::{lookup::LookupTable, multibody::keys, ode::State};
use hardloop_core::{
    expr::{Inferred, function_names},
    input::{Fields, Result, Scope},
};

/// The least size of a state, unless its file gives one. Most states in SI units are larger.
const DEFAULT_NOMINAL: f64 = 1e-6;
/// Limits that are more than this many times `initial` apart are a safeguard, and tell no size.
const MAX_SPAN: f64 = 100.0;

impl Reader<'_> {
    pub fn read_table(&mut self, instance: &Instance) -> Result<()> {
        if function_names().any(|function| function == instance.name) {
            return Err(instance.error(format!(
                "there is already a function named `{}`",
                instance.name
            )));
        }
        let fields = keys::MODEL_TABLE.fields(instance.node)?;
        let table = LookupTable::read(&instance.name, fields, instance.scope, self.loader)?;
        let axis = |axis| match axis < table.axes() {
            true => Inferred::declared(table.axis_unit(axis)),
            false => Inferred::Unknown,
        };
        let ode = &mut self.model.ode;
        self.names.tables.define(instance, ode.tables.len())?;
        ode.table_units
            .push((Inferred::declared(table.unit()), [0, 1, 2].map(axis)));
        ode.tables.push(Arc::new(table));
        Ok(())
    }

    /// Reserves the name of a state or an expression.
    pub fn declare_variable(&mut self, instance: &Instance) -> Result<()> {
        let name = &instance.name;
        if instance.scope.get(name).is_some() || self.names.inputs.get(name).is_some() {
            return Err(instance.error(format!(
                "there is already a parameter or an input named `{name}`"
            )));
        }
        self.names.variables.define(instance, ())
    }

    pub fn read_state(&mut self, instance: &Instance) -> Result<()> {
        let (fields, scope) = (keys::STATE.fields(instance.node)?, instance.scope);
        let rate = self.formula(fields.require("rate")?, scope)?;
        let unit = unit(fields, scope)?;
        let value =
            |key, scope: &Scope| fields.optional(key, |node| self.constant(node, &unit, scope));
        let limits = [
            value("min", scope)?.unwrap_or(f64::NEG_INFINITY),
            value("max", scope)?.unwrap_or(f64::INFINITY),
        ];
        if limits[0] >= limits[1] {
            return Err(fields.require("max")?.error("`max` must be above `min`"));
        }
        let initial = value("initial", &scope.nominal())?.unwrap_or(0.0);
        if !(limits[0]..=limits[1]).contains(&initial) {
            let message = format!("`initial` is {initial}, which is outside `min` and `max`");
            return Err(fields
                .get("initial")
                .unwrap_or(instance.node)
                .error(message));
        }
        let starts = [("initial", false), ("equilibrium", true)];
        // A state that is known to be small has no need of a `nominal`.
        let sizes = [initial.abs(), limits[1] - limits[0]]
            .into_iter()
            .filter(|&size| size > 0.0);
        let nominal = fields.optional("nominal", |node| node.positive(scope))?;
        let state = State {
            name: self.full_name(instance),
            unit,
            initial,
            rate: self.model.ode.add(rate),
            limits,
            nominal: nominal.unwrap_or(sizes.fold(DEFAULT_NOMINAL, f64::min)),
            size: size(initial, limits, nominal),
            settles: fields.optional("start", |node| node.choice(scope, "start", &starts))?,
        };
        self.model.ode.states.push(state);
        Ok(())
    }

    pub fn read_expression(&mut self, instance: &Instance) -> Result<()> {
        let (node, scope) = (instance.node, instance.scope);
        let fields = node
            .entries()
            .is_ok()
            .then(|| keys::MODEL_EXPRESSION.fields(node));
        let fields = fields.transpose()?;
        let mut formula =
            self.formula(fields.map_or(Ok(node), |it| it.require("value"))?, scope)?;
        formula.name = Some(self.full_name(instance));
        formula.unit = fields.map_or(Ok(String::new()), |it| unit(it, scope))?;
        self.model.ode.add(formula);
        Ok(())
    }
}

/// A state's typical magnitude, or 1 if nothing tells.
fn size(initial: f64, [min, max]: [f64; 2], nominal: Option<f64>) -> f64 {
    let (initial, span) = (initial.abs(), max - min);
    match nominal {
        Some(nominal) => nominal.max(initial),
        None if span.is_finite() && (initial == 0.0 || span <= MAX_SPAN * initial) => span,
        None if initial > 0.0 => initial,
        None => 1.0,
    }
}

fn unit(fields: Fields, scope: &Scope) -> Result<String> {
    Ok(fields
        .optional("unit", |node| node.text(scope))?
        .unwrap_or_default())
}
