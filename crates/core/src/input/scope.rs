//! Parameters, and the expressions and texts that use them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use super::{Error, Node, Place, Result, Value, range_syntax, typos};
use crate::expr::{self, Expression};

const MAX_PARAMS: usize = 10_000;
/// Those of the table `PARAMETER`, whose module is built on this one.
const PARAMETER_KEYS: [&str; 2] = ["value", "unit"];
/// Each parameter could otherwise be twice as long as the one before.
const MAX_EXPANSION_BYTES: usize = 64 << 10;

/// The value of a parameter.
#[derive(Clone, Debug)]
pub enum Param {
    /// A number.
    Number(f64),
    /// `true` or `false`, which count as 1 and 0 in expressions.
    Boolean(bool),
    /// Text, and where it was written.
    Text(String, Place),
}

impl std::fmt::Display for Param {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            // Adding zero turns -0 into 0, which matters in indexed names.
            Self::Number(number) => write!(f, "{}", number + 0.0),
            Self::Boolean(flag) => write!(f, "{flag}"),
            Self::Text(text, _) => f.write_str(text),
        }
    }
}

/// The parameters that a file's values can use.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    params: Vec<(String, Param)>,
    indices: BTreeMap<String, usize>,
    units: BTreeMap<String, String>,
    /// The parameters that have no unit, though they come from one that is not SI.
    pub(super) hidden_units: BTreeSet<String>,
    /// Whether it is [for keys in SI units](Self::in_si).
    pub(super) converts_to_si: bool,
    /// The parameters that are no constants, each with the unknown that it is or follows.
    varying: BTreeMap<String, String>,
    /// Formulas convert no units, as in release 0.1.
    pub(super) ignores_units: bool,
}

impl Scope {
    /// A scope with no parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a `[params]` table in order, so that each can use those above it.
    ///
    /// `overrides` is a table of other values for some of them, with the scope that it is
    /// written in. A string is a number if it is an expression of known parameters.
    pub fn declare(params: Option<&Node>, overrides: Option<(&Node, &Self)>) -> Result<Self> {
        let declared = params.map_or(Ok(&[][..]), |table| table.named("parameter"))?;
        if let Some(extra) = declared.get(MAX_PARAMS) {
            let message = format!("a file has at most {MAX_PARAMS} parameters");
            return Err(Error::at(&extra.place, message));
        }
        for given in overrides.map_or(Ok(&[][..]), |(table, _)| table.entries())? {
            if !declared.iter().any(|entry| entry.key == given.key) {
                let known = declared.iter().map(|entry| &entry.key);
                return Err(Error::unknown(&given.place, "parameter", &given.key, known));
            }
        }
        let mut scope = Self::new();
        for entry in declared {
            expr::check_name(&entry.key).map_err(|cause| Error::at(&entry.place, cause))?;
            let given = overrides.and_then(|(table, outer)| Some((table.get(&entry.key)?, outer)));
            let (param, unit) = match given {
                Some((node, outer)) => {
                    let unit = scope.declared_unit(&entry.node)?;
                    (outer.read_param_in(node, &unit)?, unit)
                }
                None => scope.read_param_and_unit(&entry.node)?,
            };
            let (node, written_in) = given.unwrap_or((&entry.node, &scope));
            if unit.is_empty() && matches!(param, Param::Number(_)) && written_in.hides_unit(node) {
                scope.hidden_units.insert(entry.key.clone());
            }
            scope.set(&entry.key, param);
            if !unit.is_empty() {
                scope.units.insert(entry.key.clone(), unit);
            }
        }
        Ok(scope)
    }

    /// Adds or replaces a parameter, such as the index of a repetition.
    pub fn set(&mut self, name: &str, param: Param) {
        if let Some(&index) = self.indices.get(name) {
            self.params[index].1 = param;
        } else {
            self.indices.insert(name.to_owned(), self.params.len());
            self.params.push((name.to_owned(), param));
        }
    }

    /// Takes back the parameter that was added last, if it is called `name`.
    pub(super) fn remove_last(&mut self, name: &str) {
        if self.params.pop_if(|(last, _)| last == name).is_some() {
            self.indices.remove(name);
        }
    }

    /// The unit of the parameter `name`, if it is written as `{ value, unit }`.
    pub fn unit(&self, name: &str) -> Option<&str> {
        self.units.get(name).map(String::as_str)
    }

    pub(super) fn has_units(&self) -> bool {
        !(self.units.is_empty() && self.hidden_units.is_empty())
    }

    /// The parameter of this name, unless it [varies](Self::vary).
    pub fn get(&self, name: &str) -> Option<&Param> {
        let index = self
            .indices
            .get(name)
            .filter(|_| self.varies_with(name).is_none());
        index.map(|&index| &self.params[index].1)
    }

    /// Notes that a parameter changes with an observer's `unknown`. To use it as a constant is then
    /// an error.
    pub fn vary(&mut self, name: &str, unknown: &str) {
        self.varying.insert(name.to_owned(), unknown.to_owned());
    }

    /// The unknown that a parameter changes with.
    pub fn varies_with(&self, name: &str) -> Option<&str> {
        self.varying.get(name).map(String::as_str)
    }

    /// Whether any parameter changes with an unknown.
    pub fn has_varying(&self) -> bool {
        !self.varying.is_empty()
    }

    /// This scope with every parameter a constant, at the value that it was declared with.
    pub fn nominal(&self) -> Cow<'_, Self> {
        let mut scope = Cow::Borrowed(self);
        if self.has_varying() {
            scope.to_mut().varying.clear();
        }
        scope
    }

    /// Every parameter, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.params.iter().map(|(name, param)| (&**name, param))
    }

    /// The number that the parameter `name`, used at `place`, stands for.
    pub fn number(&self, name: &str, place: &Place) -> Result<f64> {
        match self.get(name) {
            Some(Param::Number(number)) => Ok(*number),
            Some(Param::Boolean(flag)) => Ok(f64::from(*flag)),
            Some(Param::Text(text, written)) => Err(self.not_a_number(name, text, written)),
            None => Err(match self.varies_with(name) {
                Some(unknown) => not_a_constant(name, unknown, place),
                None if name == "step" => Error::at(place, "unknown parameter `step`").with_help(
                    "only a rig's formulas can read `step`; declare a parameter, as in `params.dt = 0.001` and `step = \"{dt}s\"`",
                ),
                None => Error::unknown(place, "parameter", name, self.names()),
            }),
        }
    }

    /// The value of an expression of parameters that is written at `place`.
    pub fn evaluate(&self, text: &str, place: &Place) -> Result<f64> {
        if range_syntax::has_range(text) {
            return self.evaluate_plain(&self.expand_formula(text, place)?, place);
        }
        self.evaluate_plain(text, place)
    }

    /// As [`evaluate`](Self::evaluate), for a text that has no ranges.
    pub(super) fn evaluate_plain(&self, text: &str, place: &Place) -> Result<f64> {
        let expression = compile(text, place)?;
        let values = expression.variables().iter();
        let values = values.map(|name| self.number(name, place));
        let values = values.collect::<Result<Vec<f64>>>()?;
        Ok(expression.evaluate(&values))
    }

    /// Replaces each `{expression}` in `text` by its value. `{{` stands for a brace.
    pub fn interpolate(&self, text: &str, place: &Place) -> Result<String> {
        let mut result = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('{') {
            result.push_str(before);
            if let Some(after) = after.strip_prefix('{') {
                result.push('{');
                rest = after;
                continue;
            }
            let unclosed = || Error::at(place, "a `{` is not closed").with_help("`{{` is a brace");
            let (inner, after) = after.split_once('}').ok_or_else(unclosed)?;
            let value = match self.get(inner.trim()) {
                Some(param) => param.to_string(),
                None => Param::Number(self.evaluate_plain(inner, place)?).to_string(),
            };
            result.push_str(&value);
            if result.len() > text.len() + MAX_EXPANSION_BYTES {
                let limit = MAX_EXPANSION_BYTES >> 10;
                let message = format!("parameters add over {limit} KiB to this text");
                return Err(Error::at(place, message));
            }
            rest = after;
        }
        Ok(result + rest)
    }

    /// Where the text of `node` was really written: `"{solver}"` stands for its parameter.
    pub fn place_of(&self, node: &Node) -> Place {
        if let Value::Text(text) = &node.value
            && let Some(name) = text.strip_prefix('{').and_then(|t| t.strip_suffix('}'))
            && let Some(Param::Text(_, written)) = self.get(name)
        {
            return written.clone();
        }
        node.place.clone()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    /// The `unit` of a `{ value, unit }`, or that of the parameter that `node` only names.
    fn declared_unit(&self, node: &Node) -> Result<String> {
        match &node.value {
            Value::Table(_) => {
                let unit = node.fields(&PARAMETER_KEYS)?.get("unit");
                unit.map_or(Ok(String::new()), |unit| unit.text(self))
            }
            Value::Text(name) => Ok(self.unit(name.trim()).unwrap_or_default().to_owned()),
            _ => Ok(String::new()),
        }
    }

    fn read_param_and_unit(&self, node: &Node) -> Result<(Param, String)> {
        let unit = self.declared_unit(node)?;
        let Value::Table(_) = node.value else {
            return Ok((self.read_param(node)?, unit));
        };
        let value = node.fields(&PARAMETER_KEYS)?.require("value")?;
        Ok((self.read_param_in(value, &unit)?, unit))
    }

    /// The value that `node` gives a parameter whose unit is `wanted`.
    fn read_param_in(&self, node: &Node, wanted: &str) -> Result<Param> {
        let (param, unit) = self.read_param_and_unit(node)?;
        if wanted.is_empty() {
            return match node.get("unit").filter(|_| !unit.is_empty()) {
                Some(_) => Err(node
                    .error(format!(
                        "this is in `{unit}`, but the parameter has no unit"
                    ))
                    .with_help(
                        "give a plain number, or declare the parameter as `{ value, unit }`",
                    )),
                None => Ok(param),
            };
        }
        let number = match param {
            Param::Number(number) => number,
            Param::Boolean(_) => return Err(node.error(format!("expected a number in `{wanted}`"))),
            Param::Text(text, written) => {
                // Evaluating it finds the misspelt name or the decimal comma.
                self.evaluate(&text, &written)?
            }
        };
        let converted = expr::compound_conversion(&unit, wanted).map(|it| it.apply(number));
        converted.map(Param::Number).ok_or_else(|| {
            let message = format!("this is in `{unit}`, which cannot be converted to `{wanted}`");
            node.error(message)
                .with_help(format!("give it in `{wanted}`, the parameter's unit"))
        })
    }

    fn read_param(&self, node: &Node) -> Result<Param> {
        match &node.value {
            Value::Boolean(flag) => Ok(Param::Boolean(*flag)),
            Value::Integer(_) | Value::Float(_) => Ok(Param::Number(node.number(self)?)),
            Value::Text(text) => {
                if let Some(same) = self.get(text) {
                    return Ok(same.clone());
                }
                if self.has_all_names_in(text) || range_syntax::has_range(text) {
                    Ok(Param::Number(node.number(self)?))
                } else {
                    Ok(Param::Text(node.text(self)?, self.place_of(node)))
                }
            }
            _ => Err(node.expected("a number, text, true or false")),
        }
    }

    /// Whether `text` is an expression of known parameters, and so is not meant as text.
    fn has_all_names_in(&self, text: &str) -> bool {
        let is_known = |name: &String| self.get(name).is_some();
        Expression::compile(text).is_ok_and(|found| found.variables().iter().all(is_known))
    }

    /// Text that is used as a number was most likely meant as an expression: say why it is not.
    fn not_a_number(&self, name: &str, text: &str, written: &Place) -> Error {
        let message = format!("the parameter `{name}` must be a number, not `{text}`");
        let error = Error::at(written, message);
        if typos::has_decimal_comma(text) {
            return error.with_help(typos::DECIMAL_POINT);
        }
        if matches!(
            &*text.to_lowercase(),
            "true" | "false" | "yes" | "no" | "on" | "off"
        ) {
            return error.with_help("a flag is `true` or `false`, in lower case");
        }
        let Ok(expression) = Expression::compile(text) else {
            return error;
        };
        let above = || self.names().take_while(|known| *known != name);
        let mut used = expression.variables().iter();
        match used.find(|used| !above().any(|known| known == *used)) {
            Some(used) => match super::nearest(used, above()) {
                Some(near) => error.with_help(format!("did you mean `{near}` for `{used}`?")),
                None => error.with_help(format!("no parameter above it is named `{used}`")),
            },
            None => error,
        }
    }
}

fn not_a_constant(name: &str, unknown: &str, place: &Place) -> Error {
    let cause = match unknown.rsplit('.').next() == Some(name) {
        true => format!("an observer estimates `{unknown}`"),
        false => format!("`{name}` follows `{unknown}`, which an observer estimates"),
    };
    Error::at(&place.narrowed_to(name), format!("this must be a constant, but {cause}")).with_help(
        "only rates, expressions and the keys that take inputs can follow an estimate; give this another parameter",
    )
}

/// Compiles an expression that is written at `place`.
pub fn compile(text: &str, place: &Place) -> Result<Expression> {
    Expression::compile(text).map_err(|cause| match cause.unknown_function() {
        Some(name) => Error::unknown(place, "function", name, expr::function_names()),
        None => syntax_error(&cause, text, place),
    })
}

/// The error for `text`, which is written at `place`.
pub fn syntax_error(cause: &expr::SyntaxError, text: &str, place: &Place) -> Error {
    let text = range_syntax::as_written(text, place);
    let error = Error::at(place, format!("in the expression `{text}`: {cause}"));
    typos::with_hint(error, text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Source;

    fn table(text: &str) -> Node {
        Node::parse(&Source::inline("a.toml", text)).unwrap()
    }

    #[test]
    fn a_parameter_follows_an_override_of_the_one_it_uses() {
        let params = table("width = 2\nhalf = 'width / 2'\nkind = 'index-1'");
        let (given, outer) = (table("width = '3 * 2'"), Scope::new());
        let scope = Scope::declare(Some(&params), Some((&given, &outer))).unwrap();
        let text = scope.interpolate("p{half + 1}_{kind}", &params.place);
        assert_eq!(text.unwrap(), "p4_index-1");
    }

    #[test]
    fn a_misspelt_name_in_a_parameter_is_reported_where_it_is_written() {
        let params = table("width = 2\nhalf = 'widht / 2'");
        let scope = Scope::declare(Some(&params), None).unwrap();
        let error = scope.evaluate("half", &params.place).unwrap_err();
        assert_eq!(error.place().unwrap().line(), 2);
        assert_eq!(error.help(), Some("did you mean `width` for `widht`?"));
    }

    #[test]
    fn an_override_keeps_the_unit_or_is_converted_to_it() {
        let declared = "params = { gap = { value = 2, unit = 'mm' }, same = 'gap', n = 1 }";
        let outer = Scope::declare(Some(&table("x = { value = 1, unit = 'cm' }")), None).unwrap();
        let from_outside = |name: &str, value: &str| {
            let given = table(&format!("{name} = {value}"));
            Scope::declare(table(declared).get("params"), Some((&given, &outer)))
        };
        let set = |name: &str, value: &str| {
            let mut root = table(declared);
            root.set(&["params", name], "7", "--set").unwrap();
            root.set(&["params", name], value, "--set").unwrap();
            Scope::declare(root.get("params"), None)
        };
        let gap = |scope: Result<Scope>| {
            let scope = scope.unwrap();
            assert_eq!([scope.unit("gap"), scope.unit("same")], [Some("mm"); 2]);
            scope.get("same").unwrap().to_string()
        };
        assert_eq!(gap(from_outside("gap", "'x'")), "10");
        for change in [&from_outside as &dyn Fn(&str, &str) -> _, &set] {
            assert_eq!(gap(change("gap", "3")), "3");
            assert_eq!(gap(change("gap", "{ value = 0.5, unit = 'm' }")), "500");
            for (name, cause) in [("gap", "cannot be converted"), ("n", "has no unit")] {
                let error = change(name, "{ value = 1, unit = 'kg' }").unwrap_err();
                assert!(error.message().contains(cause), "{error}");
            }
        }
    }

    #[test]
    fn an_override_cannot_add_a_parameter() {
        let mut params = table("width = 2");
        params.set(&["widht"], "3", "--set widht=3").unwrap();
        let error = Scope::declare(Some(&params), None).unwrap_err();
        assert_eq!(
            error.to_string(),
            "--set widht=3: unknown parameter `widht`\n  help: did you mean `width`?"
        );
    }
}
