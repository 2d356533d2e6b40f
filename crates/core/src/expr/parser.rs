//! From text to postfix order, by recursive descent.

use std::{collections::BTreeMap, fmt};

use super::{
    Operation::{
        self, Add, And, Divide, Max, Mean, Min, Multiply, Negate, Not, Or, Power, Remainder,
        Subtract,
    },
    STACK_DEPTH, Token,
    operation::{COMPARISONS, CONSTANTS},
};

const KEYWORDS: [&str; 3] = ["and", "or", "not"];
const MAX_NESTING: usize = 64;
/// A long list of arguments is reduced in groups of this many, which can be computed side by side.
const GROUP_SIZE: usize = 8;

/// Gives the index of the table of a name, and its number of axes.
pub type TableLookup<'a> = &'a dyn Fn(&str) -> Option<(usize, usize)>;

/// Why a text is not an expression.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    message: String,
    unknown_function: Option<String>,
}

impl SyntaxError {
    fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            unknown_function: None,
        }
    }

    /// The name, if the cause is a function that does not exist.
    pub fn unknown_function(&self) -> Option<&str> {
        self.unknown_function.as_deref()
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SyntaxError {}

/// Checks that an expression could refer to something called `name`, and says why not.
pub fn check_name(name: &str) -> Result<(), String> {
    if KEYWORDS.contains(&name) || CONSTANTS.iter().any(|&(known, _)| known == name) {
        Err(format!(
            "`{name}` is a reserved word, so it cannot be a name"
        ))
    } else if name.starts_with(starts_name) && name.chars().all(|c| continues_name(c) && c != '.') {
        Ok(())
    } else {
        Err(format!(
            "`{name}` cannot be a name: use letters, digits and `_`, and start with a letter"
        ))
    }
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit() || c == '.'
}

/// The tokens, and the names of the variables.
pub(super) fn parse(
    text: &str,
    tables: TableLookup<'_>,
) -> Result<(Vec<Token>, Vec<String>), SyntaxError> {
    let mut parser = Parser {
        rest: text.trim(),
        nesting: 0,
        stack: 0,
        indices: BTreeMap::new(),
        tokens: Vec::new(),
        variables: Vec::new(),
        tables,
    };
    parser.disjunction()?;
    match parser.rest {
        "" => Ok((parser.tokens, parser.variables)),
        _ => Err(parser.expected("an operator")),
    }
}

type Parsed = Result<(), SyntaxError>;

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
    stack: usize,
    /// The index of each variable.
    indices: BTreeMap<&'a str, usize>,
    tokens: Vec<Token>,
    variables: Vec<String>,
    tables: TableLookup<'a>,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Parsed {
        self.chain(&[("or", Or), ("||", Or)], Self::conjunction)
    }

    fn conjunction(&mut self) -> Parsed {
        self.chain(&[("and", And), ("&&", And)], Self::negation)
    }

    fn negation(&mut self) -> Parsed {
        if self.eat("not") {
            self.nested(Self::negation)?;
            return self.apply(Not);
        }
        self.sum()?;
        let Some(comparison) = self.eat_any(COMPARISONS) else {
            return Ok(());
        };
        self.sum()?;
        match self.eat_any(COMPARISONS) {
            Some(_) => Err(SyntaxError::new("join two comparisons with `and`")),
            None => self.apply(comparison),
        }
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&[("+", Add), ("-", Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        let operators = [("*", Multiply), ("/", Divide), ("%", Remainder)];
        self.chain(&operators, Self::signed)
    }

    fn signed(&mut self) -> Parsed {
        if self.eat("-") {
            self.nested(Self::signed)?;
            return self.apply(Negate);
        }
        self.eat("+");
        self.atom()?;
        if self.eat("^") || self.eat("**") {
            self.nested(Self::signed)?;
            self.apply(Power)?;
        }
        Ok(())
    }

    fn atom(&mut self) -> Parsed {
        if self.eat("(") {
            self.nested(Self::disjunction)?;
            return self.close();
        }
        if self
            .rest
            .starts_with(|c: char| c.is_ascii_digit() || c == '.')
        {
            return self.number();
        }
        if !self.rest.starts_with(starts_name) || KEYWORDS.contains(&self.word()) {
            return Err(self.expected("a number, a name or `(`"));
        }
        let name = self.take(self.word().len());
        if self.eat("(") {
            return self.call(name);
        }
        if let Some(&(_, value)) = CONSTANTS.iter().find(|&&(known, _)| known == name) {
            return self.emit(Token::Constant(value));
        }
        let variables = &mut self.variables;
        let index = *self.indices.entry(name).or_insert_with(|| {
            variables.push(name.to_owned());
            variables.len() - 1
        });
        self.emit(Token::Variable(index))
    }

    fn number(&mut self) -> Parsed {
        let mut previous = ' ';
        let end = self.rest.find(|c: char| {
            let signs_exponent = matches!((previous, c), ('e' | 'E', '+' | '-'));
            previous = c;
            !(continues_name(c) || signs_exponent)
        });
        let text = self.take(end.unwrap_or(self.rest.len()));
        let value = match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok().map(f64::from),
            None => text.replace('_', "").parse().ok(),
        };
        let value = value.ok_or_else(|| SyntaxError::new(format!("`{text}` is not a number")))?;
        self.emit(Token::Constant(value))
    }

    fn call(&mut self, name: &str) -> Parsed {
        let token = match (Operation::of_function(name), (self.tables)(name)) {
            (Some(operation @ (Add | Min | Max)), _) => return self.reduction(name, operation),
            (Some(operation), _) => Token::Apply(operation),
            (None, Some((table, axes))) => Token::LookUp {
                table: table as u32,
                axes: axes as u8,
            },
            (None, None) => {
                return Err(SyntaxError {
                    message: format!("unknown function `{name}`"),
                    unknown_function: Some(name.to_owned()),
                });
            }
        };
        let mut arguments = 0;
        while arguments == 0 || self.eat(",") {
            self.nested(Self::disjunction)?;
            arguments += 1;
        }
        self.close()?;
        match token.operands() {
            wanted if wanted == arguments => self.emit(token),
            wanted => Err(SyntaxError::new(format!(
                "`{name}` takes {wanted} argument(s), not {arguments}"
            ))),
        }
    }

    /// The arguments of a function that takes any number of them.
    fn reduction(&mut self, name: &str, operation: Operation) -> Parsed {
        let (depth, mut arguments) = (self.stack, 0_usize);
        while arguments == 0 || self.eat(",") {
            self.nested(Self::disjunction)?;
            arguments += 1;
            // A full group is a member of a group of the next size.
            let mut member = arguments;
            while member % GROUP_SIZE != 1 {
                self.apply(operation)?;
                if member % GROUP_SIZE != 0 {
                    break;
                }
                member /= GROUP_SIZE;
            }
        }
        self.close()?;
        while self.stack > depth + 1 {
            self.apply(operation)?;
        }
        if name == "mean" {
            self.emit(Token::Constant(arguments as f64))?;
            self.apply(Mean)?;
        }
        Ok(())
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operation)],
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        operand(self)?;
        while let Some(op) = self.eat_any(operators) {
            operand(self)?;
            self.apply(op)?;
        }
        Ok(())
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(SyntaxError::new(format!(
                "it is nested too deeply, over {MAX_NESTING} levels; give a part of it a name"
            )));
        }
        self.nesting += 1;
        rule(self)?;
        self.nesting -= 1;
        Ok(())
    }

    fn apply(&mut self, operation: Operation) -> Parsed {
        self.emit(Token::Apply(operation))
    }

    fn emit(&mut self, token: Token) -> Parsed {
        self.stack = self.stack + 1 - token.operands();
        if self.stack > STACK_DEPTH {
            return Err(SyntaxError::new(format!(
                "it is nested too deeply: it overflows the evaluation stack of {STACK_DEPTH}; give a part of it a name"
            )));
        }
        self.tokens.push(token);
        Ok(())
    }

    fn close(&mut self) -> Parsed {
        if self.eat(")") {
            Ok(())
        } else {
            Err(self.expected("`)`"))
        }
    }

    fn word(&self) -> &'a str {
        self.rest.split(|c| !continues_name(c)).next().unwrap_or("")
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = if token.starts_with(starts_name) {
            self.word() == token
        } else {
            self.rest.starts_with(token)
        };
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    fn eat_any(&mut self, operators: &[(&str, Operation)]) -> Option<Operation> {
        let found = operators.iter().find(|(token, _)| self.eat(token));
        found.map(|&(_, op)| op)
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let next: String = self.rest.chars().take(20).collect();
        SyntaxError::new(match next.as_str() {
            "" => format!("expected {what} at the end"),
            _ => format!("expected {what} before `{next}`"),
        })
    }
}
