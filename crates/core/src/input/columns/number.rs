//! Numbers with either decimal mark, and with grouped thousands.

const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark of a file, which decides what cells such as `1,234` mean. `None` if neither its
    /// other numbers nor its separator tell.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Option<Self> {
        let (mut proven, mut ambiguous) = (None::<Self>, Vec::new());
        for cell in cells {
            // Once a mark is proven, only a cell that has the other can contradict it.
            let may_tell = match proven {
                Some(mark) => cell.contains(mark.other().symbol()),
                None => cell.contains(['.', ',']),
            };
            if !may_tell {
                continue;
            }
            let shown = match (read(cell, Self::Point), read(cell, Self::Comma)) {
                (Some(_), None) => Self::Point,
                (None, Some(_)) => Self::Comma,
                (Some(_), Some(_)) => {
                    let mark = if cell.contains('.') {
                        Self::Point
                    } else {
                        Self::Comma
                    };
                    ambiguous.extend((!ambiguous.contains(&mark)).then_some(mark));
                    continue;
                }
                (None, None) => continue,
            };
            if *proven.get_or_insert(shown) != shown {
                return None;
            }
        }
        // Spreadsheets take semicolons where the comma is the decimal mark, and tabs anywhere.
        proven.or(match (separator, &ambiguous[..]) {
            (b';', [Self::Comma]) => Some(Self::Comma),
            (b',' | b' ' | b'|', [Self::Point]) => Some(Self::Point),
            _ => None,
        })
    }

    fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    fn symbol(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

/// What a cell holds.
pub(super) enum Parsed {
    Number(f64),
    /// One number with a decimal point, and another with a decimal comma.
    Ambiguous(f64, f64),
    Other,
}

pub(super) fn is_number(text: &str) -> bool {
    read(text, DecimalMark::Point).is_some() || read(text, DecimalMark::Comma).is_some()
}

/// A finite number, read with the file's `usual` mark if it can be.
pub(super) fn parse(text: &str, usual: Option<DecimalMark>) -> Parsed {
    let mark = usual.unwrap_or(DecimalMark::Point);
    let first = read(text, mark);
    let is_settled = first.is_some() && (usual.is_some() || !text.contains(['.', ',']));
    let second = if is_settled {
        None
    } else {
        read(text, mark.other())
    };
    match (first, second) {
        (Some(point), Some(comma)) if point != comma => Parsed::Ambiguous(point, comma),
        (Some(value), _) | (None, Some(value)) => Parsed::Number(value),
        (None, None) => Parsed::Other,
    }
}

fn read(text: &str, mark: DecimalMark) -> Option<f64> {
    let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
    if mark == DecimalMark::Point
        && let Some(value) = finite(text)
    {
        return Some(value);
    }
    let (sign, digits) = match text.strip_prefix(['-', '−']) {
        Some(digits) => ("-", digits),
        None => ("+", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = digits.split_once(mark.symbol()).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole
        .split(|c| c == mark.other().symbol() || GROUP_SEPARATORS.contains(&c))
        .collect();
    let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
        && !((1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(is_group))
    {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    finite(&format!("{sign}{}{point}{fraction}", groups.concat()))
}
