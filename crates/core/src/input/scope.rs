//! Parameters, and the expressions and texts that use them.

use std::collections::BTreeMap;

use super::{Error, Node, Place, Result, Value, typos};
use crate::expr::{self, Expression};

const MAX_PARAMS: usize = 10_000;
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
            let (node, written_in) = given.unwrap_or((&entry.node, &scope));
            let param = written_in.read_param(node)?;
            scope.set(&entry.key, param);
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

    /// The parameter of this name.
    pub fn get(&self, name: &str) -> Option<&Param> {
        self.indices.get(name).map(|&index| &self.params[index].1)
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
            None => Err(Error::unknown(place, "parameter", name, self.names())),
        }
    }

    /// The value of an expression of parameters that is written at `place`.
    pub fn evaluate(&self, text: &str, place: &Place) -> Result<f64> {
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
                None => Param::Number(self.evaluate(inner, place)?).to_string(),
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

    fn read_param(&self, node: &Node) -> Result<Param> {
        match &node.value {
            Value::Boolean(flag) => Ok(Param::Boolean(*flag)),
            Value::Integer(_) | Value::Float(_) => Ok(Param::Number(node.number(self)?)),
            Value::Text(text) => {
                if let Some(same) = self.get(text) {
                    return Ok(same.clone());
                }
                if self.has_all_names_in(text) {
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

/// Compiles an expression that is written at `place`.
pub fn compile(text: &str, place: &Place) -> Result<Expression> {
    Expression::compile(text).map_err(|cause| match cause.unknown_function() {
        Some(name) => Error::unknown(place, "function", name, expr::function_names()),
        None => {
            let error = Error::at(place, format!("in the expression `{text}`: {cause}"));
            typos::with_hint(error, text)
        }
    })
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
