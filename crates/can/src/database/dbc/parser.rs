//! The grammar of a DBC file: from text to statements, with no name looked up yet.
//!
//! A mistake in a statement that decides how bits are read is an error. A mistake anywhere else,
//! such as in a comment, costs that statement and is a warning. A signal that is well formed
//! but of no use to a codec is marked, and left out later.

use super::{
    layout::{codec_of, placeholder},
    problem::Problem,
    scanner::{KEYWORDS, Scanner, Token},
};
use crate::{codec::ValueType, database::Signal};

/// Stands where a sender or a receiver is not known.
const NO_NODE: &str = "Vector__XXX";
const MAX_MESSAGES: usize = 50_000;
const MAX_SIGNALS: usize = 200_000;
const MAX_SIGNALS_OF_MESSAGE: usize = 10_000;
/// A file with more warnings is taken not to be a DBC file.
const MAX_WARNINGS: usize = 100_000;

/// A `BO_` statement and its signals.
pub(super) struct ParsedMessage<'a> {
    pub id: u32,
    pub name: Token<'a>,
    pub length: u16,
    pub senders: Vec<String>,
    pub signals: Vec<ParsedSignal>,
}

/// An `SG_` statement.
pub(super) struct ParsedSignal {
    pub signal: Signal,
    /// The `3` of `m3`.
    pub selected_by: Option<u64>,
    pub at: usize,
    /// Why it cannot be used. Later statements may still name it.
    pub unusable: Option<String>,
}

/// What a comment, attribute or value table belongs to.
#[derive(Clone, Copy)]
pub(super) enum AnnotationTarget<'a> {
    Network,
    Node(Token<'a>),
    Message(u32),
    Signal(u32, Token<'a>),
    Variable,
}

/// An attribute's value.
#[derive(Clone, Debug)]
pub(super) enum Literal {
    Integer(i128),
    Real(f64),
    Text(String),
}

/// A statement that adds to what `BO_` and `SG_` declare.
pub(super) enum Annotation<'a> {
    Comment(String),
    Attribute(String, Literal),
    Labels(Vec<(i128, String)>),
    SharedLabels(Token<'a>),
    Senders(Vec<String>),
    ValueType(u8),
    MuxCondition {
        multiplexer: Token<'a>,
        ranges: Vec<(u64, u64)>,
    },
}

/// Everything of use in a file.
#[derive(Default)]
pub(super) struct Statements<'a> {
    pub nodes: Vec<String>,
    pub messages: Vec<ParsedMessage<'a>>,
    /// Each with the offset of its keyword.
    pub annotations: Vec<(usize, AnnotationTarget<'a>, Annotation<'a>)>,
    pub enumerations: Vec<(String, Vec<String>)>,
    pub defaults: Vec<(String, Literal)>,
    pub tables: Vec<(&'a str, Vec<(i128, String)>)>,
}

struct Parser<'a, 'w> {
    scanner: Scanner<'a>,
    found: Statements<'a>,
    signals: usize,
    warnings: &'w mut Vec<Problem>,
}

pub(super) fn parse<'a>(
    text: &'a str,
    warnings: &mut Vec<Problem>,
) -> Result<Statements<'a>, Problem> {
    let mut parser = Parser {
        scanner: Scanner::new(text),
        found: Statements::default(),
        signals: 0,
        warnings,
    };
    let mut has_body = false;
    while !parser.scanner.at_end_of_file() {
        if parser.scanner.eat(';') {
            continue;
        }
        let keyword = parser.scanner.keyword()?;
        has_body |= matches!(keyword.text, "BU_" | "BO_");
        parser.statement(keyword)?;
        parser.check_size(keyword.at)?;
    }
    if !has_body {
        return Err(Problem::new(
            text.trim_end().len(),
            "the file has no nodes (BU_) and no messages (BO_)",
        )
        .help("it is empty, cut short, or not a DBC file"));
    }
    Ok(parser.found)
}

impl<'a> Parser<'a, '_> {
    fn check_size(&self, at: usize) -> Result<(), Problem> {
        let messages = &self.found.messages;
        let last = messages.last();
        let of_last = last.map_or(0, |last| last.signals.len());
        let counts = [
            (messages.len(), MAX_MESSAGES, "messages"),
            (self.signals, MAX_SIGNALS, "signals"),
            (of_last, MAX_SIGNALS_OF_MESSAGE, "signals in a message"),
            (self.warnings.len(), MAX_WARNINGS, "flawed statements"),
        ];
        match counts.iter().find(|(count, max, _)| count > max) {
            Some((_, max, what)) => Err(Problem::new(
                at,
                format!("a DBC file has at most {max} {what}"),
            )),
            None => Ok(()),
        }
    }

    fn statement(&mut self, keyword: Token<'a>) -> Result<(), Problem> {
        match keyword.text {
            "VERSION" | "BS_" => self.scanner.skip_line(),
            "NS_" => self.keyword_list(),
            "BU_" => self.node_list()?,
            "BO_" => self.message()?,
            "SG_" => self.signal(keyword)?,
            "SIG_VALTYPE_" | "SG_MUL_VAL_" => self.annotation(keyword)?,
            known if KEYWORDS.contains(&known) => {
                let start = self.scanner.clone();
                let Err(problem) = self.annotation(keyword) else {
                    return Ok(());
                };
                let ran_out = self.scanner.at_end_of_file();
                self.scanner = start;
                self.scanner.skip_statement();
                if ran_out || self.scanner.is_truncated() {
                    return Err(problem);
                }
                self.warnings
                    .push(problem.with_suffix(&format!("; this {known} statement is ignored")));
            }
            unknown => {
                let problem = Problem::new(keyword.at, format!("`{unknown}` is not a DBC keyword"));
                return Err(match unknown.to_uppercase().trim_end_matches('_') {
                    stem @ ("SG" | "BO") => problem.help(format!("did you mean `{stem}_`?")),
                    _ => problem.nearest(unknown, KEYWORDS),
                });
            }
        }
        Ok(())
    }

    /// The list after `NS_`, which names keywords without using them.
    fn keyword_list(&mut self) {
        self.scanner.eat(':');
        while !matches!(self.scanner.peek_name(), "" | "BS_" | "BU_" | "BO_") {
            let mut ahead = self.scanner.clone();
            if ahead.keyword().is_err()
                || !ahead.at_end_of_line() && !KEYWORDS.contains(&ahead.peek_name())
            {
                return;
            }
            self.scanner = ahead;
        }
    }

    /// The list after `BU_`, which some tools spread over several lines.
    fn node_list(&mut self) -> Result<(), Problem> {
        self.scanner.eat(':');
        while !self.scanner.at_end_of_statement() {
            let own_line = self.scanner.at_end_of_line();
            if !self.scanner.eat(',') && !self.scanner.eat(';') {
                let name = self.scanner.lenient_name("a node's name")?.text;
                self.found
                    .nodes
                    .extend((name != NO_NODE).then(|| name.to_owned()));
            }
            if own_line && self.scanner.is_truncated() {
                return Err(self.scanner.expected("the rest of a statement"));
            }
        }
        Ok(())
    }

    /// Node names up to the end of the line, apart by commas or spaces.
    fn names(&mut self) -> Result<Vec<String>, Problem> {
        let mut names = Vec::new();
        let mut continued = false;
        while !self.scanner.at_end_of_statement() && self.scanner.peek() != Some(';') {
            if self.scanner.at_end_of_line() && !continued
                || KEYWORDS.contains(&self.scanner.peek_name())
            {
                break;
            }
            let name = self.scanner.lenient_name("a node's name")?.text;
            if name != NO_NODE {
                names.push(name.to_owned());
            }
            continued = self.scanner.eat(',');
        }
        Ok(names)
    }

    fn declared_name(&mut self, wanted: &str) -> Result<Token<'a>, Problem> {
        let name = self.scanner.lenient_name(wanted)?;
        let is_valid = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if name.text.starts_with(|c: char| c.is_ascii_digit()) || !name.text.chars().all(is_valid) {
            let message = format!(
                "the name `{}` is not a C identifier, so other tools may refuse it",
                name.text
            );
            let problem = Problem::new(name.at, message);
            self.warnings.push(match name.text.is_ascii() {
                true => problem,
                false => problem.help("if it is garbled, name the file's `encoding`, such as gbk"),
            });
        }
        Ok(name)
    }

    fn message(&mut self) -> Result<(), Problem> {
        let id = self.scanner.unsigned("the message's identifier")?;
        let name = self.declared_name("the message's name")?;
        self.scanner.expect(':', "after the message's name")?;
        let length = self.scanner.unsigned("the message's length in bytes")?;
        if self.scanner.is_truncated() {
            return Err(self.scanner.expected("the message's sender"));
        }
        let senders = self.names()?;
        self.found.messages.push(ParsedMessage {
            id,
            name,
            length,
            senders,
            signals: Vec::new(),
        });
        Ok(())
    }

    /// `M`, `m3` or `m3M`: whether the signal is a multiplexer, and which value selects it.
    fn multiplex_mark(&mut self) -> Result<(bool, Option<u64>), Problem> {
        if self.scanner.peek_name().is_empty() {
            return Ok((false, None));
        }
        let at_mark = self.scanner.clone();
        let mark = self.scanner.name("`:` after the signal's name")?;
        if mark.text == "m" {
            self.warnings.push(Problem::new(
                mark.at,
                "`m` has no number, and is read as `M`",
            ));
        }
        if matches!(mark.text, "M" | "m") {
            return Ok((true, None));
        }
        let digits = mark
            .text
            .strip_suffix('M')
            .unwrap_or(mark.text)
            .strip_prefix('m');
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(value) => Ok((mark.text.ends_with('M'), Some(value))),
            None => Err(at_mark.expected("`:`, or a multiplex mark such as `M` or `m3`")),
        }
    }

    fn signal(&mut self, keyword: Token<'a>) -> Result<(), Problem> {
        self.signals += 1;
        let name = self.declared_name("the signal's name")?;
        let (is_multiplexer, selected_by) = self.multiplex_mark()?;
        let scanner = &mut self.scanner;
        scanner.expect(':', "after the signal's name")?;
        let start: u32 = scanner.unsigned("the start bit")?;
        scanner.expect('|', "after the start bit")?;
        let bits: u32 = scanner.unsigned("the length in bits")?;
        scanner.expect('@', "after the length")?;
        let order = scanner.unsigned("the byte order, `1` (Intel) or `0` (Motorola)")?;
        let kind = match () {
            () if scanner.eat('+') => ValueType::Unsigned,
            () if scanner.eat('-') => ValueType::Signed,
            () => return Err(scanner.expected("`+` (unsigned) or `-` (signed)")),
        };
        scanner.expect('(', "before the factor")?;
        let factor = scanner.number("the factor")?;
        scanner.expect(',', "between the factor and the offset")?;
        let offset = scanner.number("the offset")?;
        scanner.expect(')', "after the offset")?;
        scanner.expect('[', "before the minimum")?;
        let minimum = scanner.number("the minimum")?;
        scanner.expect('|', "between the minimum and the maximum")?;
        let maximum = scanner.number("the maximum")?;
        scanner.expect(']', "after the maximum")?;
        let unit = scanner.string("the unit, in quotes")?;
        let receivers = self.names()?;

        let about = |what: &str| Problem::new(name.at, format!("signal `{}` {what}", name.text));
        if factor == 0.0 {
            self.warnings
                .push(about("has the factor 0, so it always reads as its offset"));
        }
        let Some(message) = self.found.messages.last_mut() else {
            return Err(Problem::new(
                keyword.at,
                format!("signal `{}` comes before any message (BO_)", name.text),
            ));
        };
        let (codec, unusable) = match codec_of([start, bits, order], kind, factor, offset) {
            Ok(codec) => (codec, None),
            Err(unusable) => (placeholder(), Some(unusable)),
        };
        let signal = Signal {
            minimum,
            maximum,
            unit,
            receivers,
            is_multiplexer,
            ..Signal::new(name.text, codec)
        };
        message.signals.push(ParsedSignal {
            signal,
            selected_by,
            at: name.at,
            unusable,
        });
        Ok(())
    }

    fn annotation(&mut self, keyword: Token<'a>) -> Result<(), Problem> {
        let annotation = self.annotation_body(keyword.text)?;
        if !self.scanner.eat(';') {
            if !self.scanner.at_end_of_statement() || self.scanner.is_truncated() {
                return Err(self.scanner.expected("`;`"));
            }
            let message = format!("this {} statement has no `;` at its end", keyword.text);
            self.warnings
                .push(Problem::new(self.scanner.offset(), message));
        }
        self.found
            .annotations
            .extend(annotation.map(|(target, annotation)| (keyword.at, target, annotation)));
        Ok(())
    }

    fn annotation_body(
        &mut self,
        keyword: &str,
    ) -> Result<Option<(AnnotationTarget<'a>, Annotation<'a>)>, Problem> {
        const ATTRIBUTE: &str = "the attribute's name, in quotes";
        let annotation = match keyword {
            "CM_" => (self.target()?, Annotation::Comment(self.scanner.comment()?)),
            "BA_" => {
                let name = self.scanner.string(ATTRIBUTE)?;
                (self.target()?, Annotation::Attribute(name, self.literal()?))
            }
            "VAL_" if self.scanner.peek().is_some_and(|c| c.is_ascii_digit()) => {
                let target = self.signal_target()?;
                let shared = self.scanner.peek().is_some_and(char::is_alphabetic)
                    && !self.scanner.at_end_of_statement();
                match shared {
                    true => (
                        target,
                        Annotation::SharedLabels(self.scanner.name("a table's name")?),
                    ),
                    false => (target, Annotation::Labels(self.labels()?)),
                }
            }
            "BO_TX_BU_" => {
                let id = self.scanner.unsigned("a message's identifier")?;
                self.scanner.eat(':');
                (
                    AnnotationTarget::Message(id),
                    Annotation::Senders(self.names()?),
                )
            }
            "SIG_VALTYPE_" => {
                let target = self.signal_target()?;
                self.scanner.eat(':');
                (
                    target,
                    Annotation::ValueType(
                        self.scanner
                            .unsigned("0 (integer), 1 (float) or 2 (double)")?,
                    ),
                )
            }
            "SG_MUL_VAL_" => (self.signal_target()?, self.mux_condition()?),
            _ => return self.definition(keyword).map(|()| None),
        };
        Ok(Some(annotation))
    }

    /// A statement that belongs to no message or signal.
    fn definition(&mut self, keyword: &str) -> Result<(), Problem> {
        match keyword {
            "VAL_TABLE_" => {
                let table = (
                    self.scanner.lenient_name("the table's name")?.text,
                    self.labels()?,
                );
                self.found.tables.push(table);
            }
            "BA_DEF_DEF_" => {
                let default = (
                    self.scanner.string("the attribute's name, in quotes")?,
                    self.literal()?,
                );
                self.found.defaults.push(default);
            }
            "BA_DEF_" => {
                if self.scanner.peek() != Some('"') {
                    self.scanner
                        .name("BU_, BO_, SG_, EV_ or the attribute's name")?;
                }
                let name = self.scanner.string("the attribute's name, in quotes")?;
                if self.scanner.name("the attribute's type")?.text == "ENUM" {
                    let mut choices = Vec::new();
                    while self.scanner.peek() == Some('"') {
                        choices.push(self.scanner.string("a choice")?);
                        self.scanner.eat(',');
                    }
                    self.found.enumerations.push((name, choices));
                }
            }
            _ => {}
        }
        self.scanner.skip_to_semicolon()
    }

    fn target(&mut self) -> Result<AnnotationTarget<'a>, Problem> {
        let kind = self.scanner.peek_name();
        if matches!(kind, "BU_" | "BO_" | "SG_" | "EV_") {
            self.scanner.name("the kind of object")?;
        }
        Ok(match kind {
            "BU_" => AnnotationTarget::Node(self.scanner.lenient_name("a node's name")?),
            "BO_" => AnnotationTarget::Message(self.scanner.unsigned("a message's identifier")?),
            "SG_" => self.signal_target()?,
            "EV_" => self
                .scanner
                .name("a variable's name")
                .map(|_| AnnotationTarget::Variable)?,
            _ => AnnotationTarget::Network,
        })
    }

    fn signal_target(&mut self) -> Result<AnnotationTarget<'a>, Problem> {
        let id = self.scanner.unsigned("a message's identifier")?;
        Ok(AnnotationTarget::Signal(
            id,
            self.scanner.lenient_name("a signal's name")?,
        ))
    }

    fn literal(&mut self) -> Result<Literal, Problem> {
        if self.scanner.peek() == Some('"') {
            return self.scanner.string("a value").map(Literal::Text);
        }
        let (token, number) = self.scanner.numeral("a number or a string")?;
        Ok(token
            .text
            .parse()
            .map_or(Literal::Real(number), Literal::Integer))
    }

    fn labels(&mut self) -> Result<Vec<(i128, String)>, Problem> {
        let mut labels = Vec::new();
        while self.scanner.peek() != Some(';') && !self.scanner.at_end_of_statement() {
            let (token, number) = self.scanner.numeral("a raw value or `;`")?;
            let label = self.scanner.string("the value's label, in quotes")?;
            labels.push((token.text.parse().unwrap_or(number as i128), label));
        }
        Ok(labels)
    }

    fn mux_condition(&mut self) -> Result<Annotation<'a>, Problem> {
        let multiplexer = self.scanner.lenient_name("the selector's name")?;
        let mut ranges = Vec::new();
        loop {
            let from = self.scanner.unsigned("a range such as `5-7`")?;
            self.scanner.expect('-', "within a range such as `5-7`")?;
            let to = self.scanner.unsigned("the range's last value")?;
            if to < from {
                return Err(Problem::new(
                    self.scanner.offset(),
                    format!("the range {from}-{to} is empty"),
                ));
            }
            ranges.push((from, to));
            if !self.scanner.eat(',') {
                return Ok(Annotation::MuxCondition {
                    multiplexer,
                    ranges,
                });
            }
        }
    }
}
