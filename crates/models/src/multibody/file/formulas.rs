//! Reads formulas: of parameters and inputs, as signals, and of the state, as equations.

use std::sync::Arc;

use super::reader::Reader;
use crate::{
    multibody::{description::Signal, forces::Quantity},
    ode::{Formula, Law, Operand},
};
use hardloop_core::{
    expr::{Expression, Graph, Inferred, function_names},
    input::{Error, Node, Place, Result, Scope, Value, expression},
    signal::unit::Conversion,
};

impl Reader<'_> {
    /// A number or a formula for a force element or a drive, which is in SI units.
    pub fn quantity(&mut self, node: &Node, scope: &Scope) -> Result<Quantity> {
        self.read_quantity(node, scope, Some(""))
    }

    /// The same for a force or a torque, whose SI unit is `unit`.
    pub fn effort(&mut self, node: &Node, unit: &'static str, scope: &Scope) -> Result<Quantity> {
        if let Value::Text(name) = &node.value
            && let Some(found) = scope.unit(name.trim())
            && (Inferred::declared(found).conversion_to(&Inferred::declared(unit))).is_none()
        {
            return Err(node.error(format!("this must be in `{unit}`, but is in `{found}`")));
        }
        self.read_quantity(node, scope, Some(unit))
    }

    /// What an include gives a part's input. Only a law keeps a unit, for the part to convert.
    pub fn given_input(&mut self, node: &Node, scope: &Scope) -> Result<Quantity> {
        let value = self.input_quantity(node, scope)?;
        if self.model.is_law(value) || !matches!(node.value, Value::Text(_)) {
            return Ok(value);
        }
        let factor = scope.si_factor(&node.formula(scope)?.text, &node.place);
        if factor.is_ok_and(|it| it == 1.0) {
            return Ok(value);
        }
        let formula = self.formula(node, scope)?;
        let formula = self.model.ode.add(formula);
        Ok(self.model.add_law(Law {
            formula,
            si_unit: None,
        }))
    }

    /// The same for a part's input, which has a unit of its own.
    pub fn input_quantity(&mut self, node: &Node, scope: &Scope) -> Result<Quantity> {
        self.read_quantity(node, scope, None)
    }

    fn read_quantity(
        &mut self,
        node: &Node,
        scope: &Scope,
        si_unit: Option<&'static str>,
    ) -> Result<Quantity> {
        let Value::Text(_) = node.value else {
            return node.number(scope).map(Quantity::Constant);
        };
        let expression = self.compile(node, scope)?;
        let mut operands = Vec::new();
        for name in expression.variables() {
            let operand = self.parameter_or_input(name, scope, &node.place)?;
            operands.push(operand.filter(|&it| !self.model.is_law(it)));
        }
        let operands = operands.into_iter().collect::<Option<Vec<Quantity>>>();
        let Some(operands) = operands.filter(|_| !expression.has_table()) else {
            let formula = self.resolve(expression, scope, &node.place)?;
            let formula = self.model.ode.add(formula);
            return Ok(self.model.add_law(Law { formula, si_unit }));
        };
        let factor = match si_unit {
            Some(_) => scope.si_factor(&node.formula(scope)?.text, &node.place)?,
            None => 1.0,
        };
        if (operands.iter()).all(|operand| matches!(operand, Quantity::Constant(_))) {
            return match expression.evaluate_with(|index| operands[index].get(&[])) {
                value if value.is_finite() => Ok(Quantity::Constant(value * factor)),
                value => Err(node.error(format!("expected a finite number, found {value}"))),
            };
        }
        Ok(match expression.as_variable() {
            Some(_) if factor == 1.0 => operands[0],
            // A parameter that an observer estimates.
            Some(_) => self.model.add_signal(Signal::Formula(
                Expression::compile("value * factor").expect("it is valid"),
                vec![operands[0], Quantity::Constant(factor)],
            )),
            None => self.model.add_signal(Signal::Formula(expression, operands)),
        })
    }

    /// A formula of the equations, with no name or unit yet.
    pub fn formula(&mut self, node: &Node, scope: &Scope) -> Result<Formula> {
        let expression = self.compile(node, scope)?;
        self.resolve(expression, scope, &node.place)
    }

    /// A formula of parameters and tables, in `unit`.
    pub fn constant(&self, node: &Node, unit: &str, scope: &Scope) -> Result<f64> {
        let (expression, ode) = (self.compile(node, scope)?, &self.model.ode);
        let (mut graph, mut terms, mut units) = (Graph::default(), Vec::new(), Vec::new());
        for name in expression.variables() {
            // A parameter that an observer estimates is among the inputs too.
            let is_parameter = scope.get(name).is_some() || scope.varies_with(name).is_some();
            let is_input = self.names.inputs.get(name).is_some() && !is_parameter;
            if is_input || self.names.variables.get(name).is_some() {
                let error = node.error(format!(
                    "this takes only parameters and tables, and `{name}` is neither"
                ));
                return Err(error.with_help(
                    "a state with `start = \"equilibrium\"` starts where its rate is zero",
                ));
            }
            terms.push(graph.constant(scope.number(name, &node.place)?));
            units.push(Inferred::declared(scope.unit(name).unwrap_or_default()));
        }
        if expression.has_table() {
            ode.tables
                .iter()
                .for_each(|table| graph.add_table(table.clone()));
        }
        let term = expression.add_to(&mut graph, &terms);
        let found = expression
            .dimension(&units, &ode.table_units)
            .map_err(|cause| node.error(cause))?;
        let conversion = found.conversion_to(&Inferred::declared(unit));
        let conversion = conversion
            .filter(|&it| it == Conversion::IDENTITY || expression.as_variable().is_some());
        match (conversion, graph.as_constant(term).unwrap_or(f64::NAN)) {
            (None, _) => Err(node.error(format!("this must be in `{unit}`, but is in `{found}`"))),
            (Some(conversion), value) if value.is_finite() => Ok(conversion.apply(value)),
            (_, value) => Err(node.error(format!("expected a finite number, found {value}"))),
        }
    }

    /// `effort`, clipped to plus or minus `limit`.
    pub fn clip_effort(&mut self, effort: Quantity, limit: f64, place: &Place) -> Quantity {
        self.model.effort_limits.push((effort, limit));
        if !self.model.is_law(effort) {
            return self.model.add_signal(Signal::Clipped(effort, limit));
        }
        let formula = self.repeat_signal(Signal::Clipped(effort, limit), place);
        self.model.add_law(Law {
            formula,
            si_unit: None,
        })
    }

    fn compile(&self, node: &Node, scope: &Scope) -> Result<Expression> {
        let text = node.formula(scope)?.text;
        let table = |name: &str| {
            let index = self.names.tables.get(name)?;
            Some((index, self.model.ode.tables[index].axes()))
        };
        Expression::compile_with_tables(&text, &table).map_err(|cause| {
            let Some(name) = cause.unknown_function() else {
                return expression::syntax_error(&cause, &text, &node.place);
            };
            let mut known = self.names.tables.sorted();
            known.extend(function_names().map(|name| -> &str { name }));
            Error::unknown(&node.place, "function or table", name, known)
        })
    }

    fn parameter_or_input(
        &self,
        name: &str,
        scope: &Scope,
        place: &Place,
    ) -> Result<Option<Quantity>> {
        match (self.names.inputs.get(name), scope.get(name)) {
            (input, None) => Ok(input),
            (None, Some(_)) => Ok(Some(Quantity::Constant(scope.number(name, place)?))),
            (Some(_), Some(_)) => Err(Error::at(
                place,
                format!("`{name}` is both an index and an input"),
            )),
        }
    }

    fn resolve(&mut self, expression: Expression, scope: &Scope, place: &Place) -> Result<Formula> {
        let mut operands = Vec::new();
        for name in expression.variables() {
            let unit = self.names.input_units.get(name).map(String::as_str);
            let unit = unit.or(scope.unit(name)).unwrap_or_default().to_owned();
            operands.push(match self.parameter_or_input(name, scope, place)? {
                Some(Quantity::Constant(_)) if self.names.variables.get(name).is_some() => {
                    return Err(Error::at(
                        place,
                        format!("`{name}` is both an index and a state or an expression"),
                    ));
                }
                Some(Quantity::Constant(value)) => {
                    Operand::Constant(value, Inferred::declared(&unit))
                }
                // What an including file gives is converted to the unit of the part's input.
                Some(signal) => {
                    let source = vec![self.operand(signal, place)];
                    let mut converted = self.anonymous(Expression::identity(), source, place);
                    converted.unit = unit;
                    Operand::Formula(self.model.ode.add(converted))
                }
                None => Operand::Name(self.name_in_whole_model(name)),
            });
        }
        Ok(self.anonymous(expression, operands, place))
    }

    /// A body that a part `needs` has another name there.
    fn name_in_whole_model(&self, name: &str) -> String {
        let of_body = name.split_once('.').and_then(|(body, output)| {
            Some(format!(
                "{}.{output}",
                self.model.bodies[self.names.bodies.get(body)?].name
            ))
        });
        of_body.unwrap_or_else(|| format!("{}{name}", self.prefix))
    }

    fn anonymous(&self, expression: Expression, operands: Vec<Operand>, place: &Place) -> Formula {
        Formula {
            expression,
            operands,
            place: place.clone(),
            name: None,
            unit: String::new(),
            file: Arc::clone(&self.names.file),
        }
    }

    fn operand(&mut self, quantity: Quantity, place: &Place) -> Operand {
        let index = match quantity {
            Quantity::Constant(value) => return Operand::Constant(value, Inferred::Unknown),
            Quantity::Signal(index) => index,
        };
        let known = self.model.signal_formulas.get(&index).copied();
        Operand::Formula(match self.model.signals[index].clone() {
            Signal::Input(input) => return Operand::Input(input),
            signal => known.unwrap_or_else(|| {
                let formula = self.repeat_signal(signal, place);
                self.model.signal_formulas.insert(index, formula);
                formula
            }),
        })
    }

    /// Repeats a signal as a formula of the equations, which need its derivatives.
    fn repeat_signal(&mut self, signal: Signal, place: &Place) -> usize {
        let mut operands =
            |list: &[Quantity]| list.iter().map(|&it| self.operand(it, place)).collect();
        let (expression, operands) = match signal {
            Signal::Law(law) => return self.model.ode.laws[law].formula,
            Signal::Input(input) => (Expression::identity(), vec![Operand::Input(input)]),
            Signal::Formula(expression, quantities) => (expression, operands(&quantities)),
            Signal::Clipped(value, limit) => (
                Expression::compile("clamp(value, -limit, limit)").expect("it is valid"),
                operands(&[value, Quantity::Constant(limit)]),
            ),
        };
        let formula = self.anonymous(expression, operands, place);
        self.model.ode.add(formula)
    }
}
