//! Ranges in formulas: `sum(v{i} for i = 1 to 3)` stands for `sum(v1, v2, v3)`.

use std::ops::RangeInclusive;

use super::{
    Error, Param, Place, Result, Scope,
    range_syntax::{REDUCTIONS, has_range, is_blank, tokens},
};
use crate::expr::check_name;

const MAX_TERMS: usize = 100_000;
const MAX_BYTES: usize = 8 << 20;
/// Of brackets, and of the indices of one range.
const MAX_NESTING: usize = 64;
const FORM: &str = "a range is written as in `sum(v{i} for i = 1 to n)`";

impl Scope {
    /// A formula with each range written out as a list of arguments, and each `{expression}`
    /// replaced by its value.
    pub fn expand_formula(&self, text: &str, place: &Place) -> Result<String> {
        if !has_range(text) {
            return self.interpolate(text, place);
        }
        let mut expansion = Expansion {
            scope: self.clone(),
            place,
            indices: Vec::new(),
            terms: 0,
            bytes: 0,
            nesting: 0,
        };
        expansion.formula(&tokens(text))
    }
}

/// The first `wanted` outside any brackets.
fn find(tokens: &[&str], wanted: &str) -> Option<usize> {
    let mut depth = 0_isize;
    tokens.iter().position(|&token| {
        let is_it = depth == 0 && token == wanted;
        depth += isize::from(token == "(") - isize::from(token == ")");
        is_it
    })
}

type Tokens<'a> = &'a [&'a str];

fn split<'a>(mut tokens: Tokens<'a>, separator: &str) -> Vec<Tokens<'a>> {
    let mut parts = Vec::new();
    while let Some(at) = find(tokens, separator) {
        parts.push(&tokens[..at]);
        tokens = &tokens[at + 1..];
    }
    parts.push(tokens);
    parts
}

struct Expansion<'a> {
    /// The parameters, and the indices of the ranges that are open.
    scope: Scope,
    place: &'a Place,
    indices: Vec<String>,
    terms: usize,
    bytes: usize,
    nesting: usize,
}

impl Expansion<'_> {
    fn error(&self, near: Tokens<'_>, message: impl Into<String>) -> Error {
        Error::at(&self.place.narrowed_to(near.concat().trim()), message)
    }

    fn formula(&mut self, mut tokens: Tokens<'_>) -> Result<String> {
        let mut text = String::new();
        while let [token, rest @ ..] = tokens {
            let open = rest.iter().position(|next| !is_blank(next));
            let open = open.filter(|&at| rest[at] == "(");
            if let Some(open) = open.filter(|_| REDUCTIONS.contains(token)) {
                let inside = &rest[open + 1..];
                let unclosed = || self.error(tokens, format!("`{token}(` is not closed"));
                let close = find(inside, ")").ok_or_else(unclosed)?;
                text += &self.reduction(token, &inside[..close])?;
                tokens = &inside[close + 1..];
                continue;
            }
            if *token == "for" {
                let message = "a range must be an argument of `sum`, `mean`, `min` or `max`";
                return Err(self.error(tokens, message).with_help(FORM));
            }
            // The misplaced range is the cause of an index that is not known.
            let word = self.word(token, open.is_some());
            match (word, find(rest, "for")) {
                (Err(_), Some(at)) => return self.formula(&rest[at..]),
                (word, _) => text += &word?,
            }
            tokens = rest;
        }
        Ok(text)
    }

    fn word(&mut self, token: &str, is_called: bool) -> Result<String> {
        let is_index = !is_called && self.indices.iter().any(|index| index == token);
        let word = match self.scope.get(token).filter(|_| is_index) {
            Some(index) => index.to_string(),
            None => self.scope.interpolate(token, self.place)?,
        };
        self.bytes += word.len().max(token.len());
        if self.bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(self.error(
                &[],
                format!("written out, this formula is over {limit} MiB"),
            ));
        }
        // `i^2` must not become `-1^2`.
        Ok(if word.len() > 1 && word.starts_with('-') {
            format!("({word})")
        } else {
            word
        })
    }

    fn reduction(&mut self, function: &str, inside: Tokens<'_>) -> Result<String> {
        self.descend()?;
        let mut arguments = Vec::new();
        for argument in split(inside, ",") {
            let parts = split(argument, "for");
            if parts.len() > 1 && parts[0].iter().all(|token| is_blank(token)) {
                return Err(self
                    .error(argument, "expected a formula before `for`")
                    .with_help(FORM));
            }
            if find(parts[0], "to").is_some() && find(parts[0], "=").is_some() && parts.len() == 1 {
                let help = "give each index its own, as in `for i = 1 to n for j = 1 to m`";
                return Err(self
                    .error(argument, "this range has no `for`")
                    .with_help(help));
            }
            self.repeat(parts[0], &parts[1..], &mut arguments)?;
        }
        self.nesting -= 1;
        match (arguments.is_empty(), function) {
            (false, _) => Ok(format!("{function}({})", arguments.join(", "))),
            (true, "sum") => Ok("(0)".to_owned()),
            (true, _) => {
                let message = format!("this range is empty, so it has no `{function}`");
                let help = "a range counts upwards, and includes both ends";
                Err(self.error(inside, message).with_help(help))
            }
        }
    }

    /// Adds `term` for each value of the indices, whose `clauses` are as `i = 1 to n`.
    fn repeat(
        &mut self,
        term: Tokens<'_>,
        clauses: &[Tokens<'_>],
        arguments: &mut Vec<String>,
    ) -> Result<()> {
        let [clause, inner @ ..] = clauses else {
            arguments.push(self.formula(term)?.trim().to_owned());
            return Ok(());
        };
        self.descend()?;
        let (index, values) = self.clause(clause)?;
        self.indices.push(index.clone());
        for value in values {
            self.terms += 1;
            if self.terms > MAX_TERMS {
                let message = format!("the ranges of a formula have at most {MAX_TERMS} terms");
                return Err(self.error(clause, message));
            }
            self.scope.set(&index, Param::Number(value.into()));
            self.repeat(term, inner, arguments)?;
        }
        self.indices.pop();
        self.scope.remove_last(&index);
        self.nesting -= 1;
        Ok(())
    }

    fn clause(&mut self, clause: Tokens<'_>) -> Result<(String, RangeInclusive<i32>)> {
        let malformed = || self.error(clause, "expected `INDEX = FIRST to LAST` after `for`");
        let equals = find(clause, "=").ok_or_else(|| malformed().with_help(FORM))?;
        let [first, last] = split(&clause[equals + 1..], "to")[..] else {
            return Err(malformed().with_help(FORM));
        };
        let index = clause[..equals].concat().trim().to_owned();
        check_name(&index).map_err(|cause| self.error(clause, cause))?;
        if self.scope.get(&index).is_some() {
            let message = format!("`{index}` is a parameter or an index already");
            return Err(self
                .error(clause, message)
                .with_help("give this index another name"));
        }
        Ok((index, self.end(first)?..=self.end(last)?))
    }

    fn end(&mut self, tokens: Tokens<'_>) -> Result<i32> {
        let text = self.formula(tokens)?;
        match self.scope.evaluate_plain(&text, self.place)? {
            end if end.fract() == 0.0 && end.abs() <= f64::from(i32::MAX) => Ok(end as i32),
            end => {
                let written = tokens.concat();
                let message = format!(
                    "expected a whole number for `{}`, found {end}",
                    written.trim()
                );
                Err(self.error(tokens, message))
            }
        }
    }

    fn descend(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            let message = format!("this formula is nested over {MAX_NESTING} levels deep");
            return Err(self.error(&[], message));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::input::expression::compile;

    fn expand(text: &str) -> Result<String> {
        let mut scope = Scope::new();
        scope.set("n", Param::Number(3.0));
        scope.expand_formula(text, &Place::of_argument("a", text))
    }

    #[test]
    fn a_range_becomes_a_list_of_arguments() {
        for (text, expected) in [
            ("sum(v{i} for i = 1 to n) / {n}", "sum(v1, v2, v3) / 3"),
            (
                "max (0, i{i} * i for i=2 to {n}, a.i)",
                "max(0, i2 * 2, i3 * 3, a.i)",
            ),
            (
                "mean(i^2 + {i}^2 for i = -1 to 0)",
                "mean((-1)^2 + (-1)^2, 0^2 + 0^2)",
            ),
            ("min(c{i + 1}.v for i = 0 to min(1, n))", "min(c1.v, c2.v)"),
            (
                "sum(max(j for j = 1 to i) for i = 1 to 2)",
                "sum(max(1), max(1, 2))",
            ),
            (
                "sum(x{i}_{j} for i = 1 to 2 for j = i to 2)",
                "sum(x1_1, x1_2, x2_2)",
            ),
            (
                "sum(i for i = 1 to 1) + sum(i for i = 1 to 0) + i",
                "sum(1) + (0) + i",
            ),
            ("max(for, force{n})", "max(for, force3)"),
        ] {
            assert_eq!(expand(text).unwrap(), expected);
        }
    }

    #[test]
    fn a_mistake_has_its_cause() {
        let deep = format!("{}i for i = 1 to 2{}", "sum(".repeat(999), ")".repeat(999));
        for (text, cause) in [
            ("mean(v{i} for i = 1 to 0)", "is empty"),
            (
                "sum(v{i} for i in 1..n)",
                "expected `INDEX = FIRST to LAST`",
            ),
            ("sum(v{i} for i = 1 to n / 2)", "`n / 2`, found 1.5"),
            (
                "sum(v{n} for n = 1 to 2)",
                "a parameter or an index already",
            ),
            ("sum(v{j} for i = 1 to 2)", "unknown parameter `j`"),
            ("abs(v{i} for i = 1 to 2)", "must be an argument of"),
            ("sum((v{i} for i = 1 to 2))", "must be an argument of"),
            ("sum(v{i} for i = 1 to 2", "is not closed"),
            ("sum(i for i = 1 to 2, j = 1 to 2)", "has no `for`"),
            ("sum(for i = 1 to 2)", "a formula before `for`"),
            (
                "sum(0 for i = 1 to 2e9 for j = 1 to 0)",
                "at most 100000 terms",
            ),
            (&deep, "nested over 64"),
        ] {
            let error = expand(text).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
    }

    #[test]
    fn a_syntax_error_quotes_the_range_and_not_its_terms() {
        let text = "max(v{i} * for i = 1 to 96)";
        let error = compile(&expand(text).unwrap(), &Place::of_argument("a", text)).unwrap_err();
        assert!(error.message().contains(text) && !error.message().contains("v96"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_greatest_of_a_range_agrees_with_rust(first in -9..9, count in 0..9, k in -9..9) {
            let last = first + count;
            let text = format!("max({k} * i - i^2 for i = {first} to {last}, -999)");
            let expected = (first..=last).map(|i: i32| k * i - i * i).max().unwrap();
            let value = Scope::new().evaluate(&text, &Place::of_argument("a", &text));
            prop_assert_eq!(value.unwrap(), f64::from(expected));
        }

        #[test]
        fn no_text_panics(text in r"(sum\(| for i = 1 to 2| for | to |[(){},=i1é ]){0,12}") {
            let _ = expand(&text);
        }
    }
}
