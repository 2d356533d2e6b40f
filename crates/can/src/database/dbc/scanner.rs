//! The words, numbers and strings of a DBC file.

use super::problem::Problem;

/// Every word that can open a statement.
pub(super) const KEYWORDS: [&str; 35] = [
    "VERSION",
    "NS_",
    "NS_DESC_",
    "BS_",
    "BU_",
    "BO_",
    "SG_",
    "EV_",
    "CM_",
    "BA_",
    "BA_DEF_",
    "BA_DEF_DEF_",
    "BA_REL_",
    "BA_DEF_REL_",
    "BA_DEF_DEF_REL_",
    "BA_SGTYPE_",
    "BA_DEF_SGTYPE_",
    "VAL_",
    "VAL_TABLE_",
    "BO_TX_BU_",
    "SIG_GROUP_",
    "SIG_VALTYPE_",
    "SIG_TYPE_REF_",
    "SGTYPE_",
    "SGTYPE_VAL_",
    "SIGTYPE_VALTYPE_",
    "SG_MUL_VAL_",
    "CAT_",
    "CAT_DEF_",
    "FILTER",
    "EV_DATA_",
    "ENVVAR_DATA_",
    "BU_SG_REL_",
    "BU_EV_REL_",
    "BU_BO_REL_",
];

/// A token's text, and its offset in the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub at: usize,
}

/// A position in the text of a DBC file.
#[derive(Clone)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

/// A name in another script stays one name even if its encoding is guessed wrongly.
fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && !c.is_whitespace()
}

fn leading(text: &str, accept: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !accept(c)).unwrap_or(text.len())]
}

fn opens_statement(text: &str) -> bool {
    KEYWORDS.contains(&leading(text, is_name_char))
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The offset of the next token, and whether a line break comes before it.
    fn look_ahead(&self) -> (usize, bool) {
        let (mut rest, mut new_line) = (self.rest(), false);
        loop {
            // Old DOS tools end a file with Ctrl-Z; joined files have a byte-order mark inside.
            let blank = leading(rest, |c| {
                c.is_whitespace() || matches!(c, '\x1a' | '\u{feff}')
            });
            new_line |= blank.contains(['\n', '\r']);
            rest = &rest[blank.len()..];
            if !rest.starts_with("//") {
                return (self.text.len() - rest.len(), new_line);
            }
            rest = &rest[leading(rest, |c| c != '\n').len()..];
        }
    }

    fn upcoming(&self) -> &'a str {
        &self.text[self.look_ahead().0..]
    }

    /// The offset just past the last token.
    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn at_end_of_file(&self) -> bool {
        self.upcoming().is_empty()
    }

    /// Whether the file stops here with no final line break, as a cut file does.
    pub fn is_truncated(&self) -> bool {
        self.look_ahead() == (self.text.len(), false)
    }

    pub fn at_end_of_line(&self) -> bool {
        self.look_ahead().1 || self.at_end_of_file()
    }

    /// Whether the file ends here, or the next line opens with a keyword.
    pub fn at_end_of_statement(&self) -> bool {
        let (next, new_line) = self.look_ahead();
        next == self.text.len() || new_line && opens_statement(&self.text[next..])
    }

    pub fn peek(&self) -> Option<char> {
        self.upcoming().chars().next()
    }

    pub fn peek_name(&self) -> &'a str {
        leading(self.upcoming(), is_name_char)
    }

    /// Takes `symbol` if it comes next.
    pub fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        if found {
            self.at = self.look_ahead().0 + symbol.len_utf8();
        }
        found
    }

    pub fn expect(&mut self, symbol: char, purpose: &str) -> Result<(), Problem> {
        if self.eat(symbol) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{symbol}` {purpose}")))
        }
    }

    /// The error that `wanted` was expected here.
    pub fn expected(&self, wanted: &str) -> Problem {
        if self.at_end_of_file() {
            return Problem::new(self.at, format!("expected {wanted}, but the file ends"))
                .help("the file seems to be cut short; copy it again");
        }
        if self.at_end_of_line() {
            return Problem::new(self.at, format!("expected {wanted}, but the line ends"));
        }
        let found: String = leading(self.upcoming(), |c| !c.is_whitespace())
            .chars()
            .take(24)
            .collect();
        Problem::new(
            self.look_ahead().0,
            format!("expected {wanted}, found `{}`", found.escape_debug()),
        )
    }

    fn take(&mut self, accept: impl Fn(char) -> bool) -> Token<'a> {
        let at = self.look_ahead().0;
        let text = leading(&self.text[at..], accept);
        if !text.is_empty() {
            self.at = at + text.len();
        }
        Token { text, at }
    }

    /// The word that opens a statement.
    pub fn keyword(&mut self) -> Result<Token<'a>, Problem> {
        self.at = self.look_ahead().0;
        self.name("a keyword such as BO_ or SG_")
    }

    /// A name within the present statement.
    pub fn name(&mut self, wanted: &str) -> Result<Token<'a>, Problem> {
        if self.at_end_of_statement() || self.peek_name().is_empty() {
            return Err(self.expected(wanted));
        }
        Ok(self.take(is_name_char))
    }

    /// The name of a message or signal, in which hand-edited files also have `-` and `.`.
    pub fn lenient_name(&mut self, wanted: &str) -> Result<Token<'a>, Problem> {
        self.clone().name(wanted)?;
        Ok(self.take(|c| is_name_char(c) || matches!(c, '-' | '.')))
    }

    pub fn unsigned<T: TryFrom<u64>>(&mut self, wanted: &str) -> Result<T, Problem> {
        let mut ahead = self.clone();
        let digits = ahead.take(is_name_char).text;
        let number = match digits.strip_prefix("0x") {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
            None => digits.parse(),
        };
        let number = number
            .ok()
            .and_then(|n| T::try_from(n).ok())
            .ok_or_else(|| self.expected(wanted))?;
        *self = ahead;
        Ok(number)
    }

    /// The text of a number, so that the caller can keep all the digits of a large integer.
    pub fn numeral(&mut self, wanted: &str) -> Result<(Token<'a>, f64), Problem> {
        let mut ahead = self.clone();
        let token = ahead.take(|c| c.is_ascii_digit() || matches!(c, '+' | '-' | '.' | 'e' | 'E'));
        let number = token.text.parse().map_err(|_| self.expected(wanted))?;
        *self = ahead;
        Ok((token, number))
    }

    pub fn number(&mut self, wanted: &str) -> Result<f64, Problem> {
        Ok(self.numeral(wanted)?.1)
    }

    /// A quoted string. It may run over several lines, but not into another statement.
    pub fn string(&mut self, wanted: &str) -> Result<String, Problem> {
        if !self.eat('"') {
            return Err(self.expected(wanted));
        }
        let opening = self.at - 1;
        let body = self.rest();
        for (index, c) in body.char_indices() {
            if c == '"' && !body[..index].ends_with('\\') {
                self.at += index + 1;
                return Ok(unescaped(&body[..index]));
            }
            if c == '\n' && opens_statement(body[index + 1..].trim_start_matches([' ', '\t'])) {
                return Err(Problem::new(opening, "this string has no closing quote"));
            }
        }
        Err(self.unclosed_at_end(opening))
    }

    /// The text of a comment, in which people write quotes, semicolons and line breaks freely.
    pub fn comment(&mut self) -> Result<String, Problem> {
        self.expect('"', "to open the comment")?;
        let opening = self.at - 1;
        let body = self.rest();
        let mut line_is_statement = false;
        for (index, c) in body.char_indices() {
            if c == '\n' {
                line_is_statement =
                    opens_statement(body[index + 1..].trim_start_matches([' ', '\t']));
            } else if c == '"' {
                let escaped = body[..index].ends_with('\\');
                let mut after = Self {
                    text: self.text,
                    at: self.at + index + 1,
                };
                let semicolon = after.eat(';');
                if after.at_end_of_statement() && (semicolon || !escaped) || semicolon && !escaped {
                    self.at += index + 1;
                    return Ok(unescaped(&body[..index]));
                }
                if line_is_statement && !escaped {
                    return Err(Problem::new(opening, "this comment has no closing quote"));
                }
            }
        }
        Err(self.unclosed_at_end(opening))
    }

    fn unclosed_at_end(&mut self, opening: usize) -> Problem {
        self.at = self.text.len();
        Problem::new(opening, "the file ends inside this string")
            .help("close the quote; or, if the file was cut short, copy it again")
    }

    /// Passes over the rest of a statement that is of no use here, up to its semicolon.
    pub fn skip_to_semicolon(&mut self) -> Result<(), Problem> {
        while !self.at_end_of_statement() {
            match self.peek() {
                Some(';') => break,
                Some('"') => drop(self.string("a string")?),
                _ => drop(self.take(|c| !c.is_whitespace() && !matches!(c, ';' | '"'))),
            }
        }
        Ok(())
    }

    pub fn skip_line(&mut self) {
        self.at += leading(self.rest(), |c| c != '\n').len();
    }

    /// Moves to the next line that opens with a keyword.
    pub fn skip_statement(&mut self) {
        loop {
            self.skip_line();
            if self.at_end_of_statement() {
                return;
            }
            self.at = self.look_ahead().0;
        }
    }
}

fn unescaped(text: &str) -> String {
    text.replace("\\\"", "\"").replace("\r\n", "\n")
}
