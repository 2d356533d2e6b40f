//! The parameters that an observer estimates. Each becomes an input, and those that are derived
//! from it become formulas of that input.

use std::cell::RefCell;

use super::reader::Reader;
use crate::multibody::{
    description::{Description, Signal},
    forces::Quantity,
};
use hardloop_core::{
    dynamics::Input,
    expr::Expression,
    input::{Entry, Error, Node, Param, Place, Result, Scope, Value, expression},
    signal::{
        Port,
        unit::{self, Conversion},
    },
};

/// The names in an observer's `unknown` table.
#[derive(Default)]
pub struct Unknowns {
    wanted: Vec<(String, Place)>,
    /// The parameters of all the files read so far, for suggestions.
    parameters: RefCell<Vec<String>>,
}

/// A parameter that changes with an unknown.
pub(super) struct Follower {
    name: String,
    value: Quantity,
    unknown: String,
}

impl Unknowns {
    pub fn read(table: Option<&Node>) -> Self {
        let mut unknowns = Self::default();
        table.inspect(|table| unknowns.collect("", table));
        unknowns
    }

    /// A name with dots can be nested tables, which end where the keys of an uncertainty begin.
    fn collect(&mut self, prefix: &str, table: &Node) {
        for entry in table.entries().unwrap_or_default() {
            let (name, inner) = (format!("{prefix}{}", entry.key), entry.node.entries());
            let inner = inner.unwrap_or_default();
            if inner.is_empty() || inner.iter().any(|key| key.node.entries().is_err()) {
                self.wanted.push((name, entry.place.clone()));
            } else {
                self.collect(&format!("{name}."), &entry.node);
            }
        }
    }

    /// Refuses a name that has nothing to do with an input, now that parameters are inputs too.
    pub(super) fn check(&self, model: &Description) -> Result<()> {
        let inputs = || model.inputs.iter().map(|input| &input.port.name);
        let parameters = self.parameters.borrow();
        let is_within = |a: &str, b: &str| format!("{a}.").starts_with(&format!("{b}."));
        for (name, place) in &self.wanted {
            // The observer explains what is wrong with the table of a part, or with one of a rate.
            if !inputs().any(|input| is_within(input, name) || is_within(name, input)) {
                let known = inputs().chain(&*parameters);
                return Err(Error::unknown(place, "input or parameter", name, known));
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Those of the `params` of an include that change with this file's unknowns. `part` is the
    /// part's scope.
    pub(super) fn given_followers(
        &mut self,
        params: Option<&Node>,
        scope: &Scope,
        part: &Scope,
    ) -> Result<Vec<Follower>> {
        let entries = params.map_or(Ok(&[][..]), Node::entries)?.iter();
        let followers = entries.map(|entry| self.follower(entry, scope, part));
        followers.filter_map(Result::transpose).collect()
    }

    /// Makes an input of each of this file's `params` that is an unknown or changes with one, and
    /// takes it out of `scope`. `overrides` are the values that the file is given, and `given` are
    /// the followers among them.
    pub(super) fn declare_unknowns(
        &mut self,
        [params, overrides]: [Option<&Node>; 2],
        mut given: Vec<Follower>,
        scope: &mut Scope,
    ) -> Result<()> {
        if self.unknowns.wanted.is_empty() {
            return Ok(());
        }
        for entry in params.map_or(Ok(&[][..]), Node::entries)? {
            let (key, name) = (&entry.key, format!("{}{}", self.prefix, entry.key));
            self.unknowns.parameters.borrow_mut().push(name.clone());
            let follower = match overrides.and_then(|table| table.get(key)) {
                Some(_) => (given.iter().position(|it| it.name == *key)).map(|at| given.remove(at)),
                None => self.follower(entry, scope, scope)?,
            };
            let unit = scope.unit(key).unwrap_or_default().to_owned();
            let wanted = self.unknowns.wanted.iter().find(|it| it.0 == name);
            let (value, unknown) = match (wanted, follower, scope.get(key)) {
                (None, None, _) => continue,
                (None, Some(follower), _) => (follower.value, follower.unknown),
                (Some((_, place)), Some(Follower { unknown, .. }), _) => {
                    let message = format!("`{name}` follows `{unknown}`, which is an unknown too");
                    return Err(Error::at(place, message).with_help("estimate only one of them"));
                }
                (Some(_), None, Some(&Param::Number(default))) => {
                    self.model
                        .ode
                        .parameter_inputs
                        .push(self.model.inputs.len());
                    let port = Port::new(&name, &unit);
                    (self.model.add_input(Input { port, default }), name)
                }
                (Some((_, place)), None, _) => {
                    let message =
                        format!("the parameter `{name}` is no number, so it cannot be estimated");
                    return Err(Error::at(place, message));
                }
            };
            scope.vary(key, &unknown);
            self.names.inputs.insert(key.clone(), value);
            self.names.input_units.insert(key.clone(), unit);
        }
        Ok(())
    }

    /// The parameter of `declared` to which `entry`, written in `scope`, gives its value, if that
    /// changes with an unknown.
    fn follower(
        &mut self,
        entry: &Entry,
        scope: &Scope,
        declared: &Scope,
    ) -> Result<Option<Follower>> {
        // The units that its number is in, from the parameter's own to that of the formula.
        let mut units = vec![declared.unit(&entry.key).unwrap_or_default().to_owned()];
        let mut node = &entry.node;
        while let Some(value) = node.get("value") {
            units.extend(node.get("unit").map(|it| it.text(scope)).transpose()?);
            node = value;
        }
        if !matches!(node.value, Value::Text(_)) || !scope.has_varying() {
            return Ok(None);
        }
        if matches!(declared.get(&entry.key), Some(Param::Text(..))) {
            return node.text(scope).map(|_| None);
        }
        let text = node.formula(scope)?.text;
        let formula = expression::compile(&text, &node.place)?;
        let Some(unknown) = formula
            .variables()
            .iter()
            .find_map(|it| scope.varies_with(it))
        else {
            return Ok(None);
        };
        units.extend(scope.unit(text.trim()).map(str::to_owned));
        let mut value = self.input_quantity(node, scope)?;
        // Even a factor of one is applied, so that the formula's own unit is not passed on.
        for conversion in conversions(&units) {
            let converted = Expression::compile("value * scale + offset").expect("it is valid");
            let [scale, offset] = [conversion.scale, conversion.offset].map(Quantity::Constant);
            value = (self.model).add_signal(Signal::Formula(converted, vec![value, scale, offset]));
        }
        Ok(Some(Follower {
            name: entry.key.clone(),
            value,
            unknown: unknown.to_owned(),
        }))
    }
}

/// From the last of `units` to the first. Declaring the parameter has shown that they exist.
fn conversions(units: &[String]) -> Vec<Conversion> {
    let steps = units.windows(2).rev().filter(|pair| !pair[0].is_empty());
    let steps = steps.filter_map(|pair| unit::conversion(&pair[1], &pair[0]));
    let steps = steps.filter(|step| (step.scale, step.offset) != (1.0, 0.0));
    steps.chain([Conversion::IDENTITY]).collect()
}
