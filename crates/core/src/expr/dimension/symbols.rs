//! Units as products of powers of the SI's base units, such as `J/(kg*K)`.

use std::fmt;

use crate::signal::unit::{Conversion, conversion};

const BASE_UNITS: [&str; 6] = ["kg", "m", "s", "A", "K", "mol"];
const PREFIXES: [(&str, f64); 10] = [
    ("", 1.0),
    ("p", 1e-12),
    ("n", 1e-9),
    ("u", 1e-6),
    ("µ", 1e-6),
    ("m", 1e-3),
    ("c", 1e-2),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
];
/// The spellings of a unit that takes prefixes, its size in SI, and its powers of the base units.
const SYMBOLS: &[(&str, f64, [i8; 6])] = &[
    ("rad 1", 1.0, [0, 0, 0, 0, 0, 0]),
    ("kg", 1.0, [1, 0, 0, 0, 0, 0]),
    ("m", 1.0, [0, 1, 0, 0, 0, 0]),
    ("s", 1.0, [0, 0, 1, 0, 0, 0]),
    ("A", 1.0, [0, 0, 0, 1, 0, 0]),
    ("K", 1.0, [0, 0, 0, 0, 1, 0]),
    ("mol", 1.0, [0, 0, 0, 0, 0, 1]),
    ("Hz", 1.0, [0, 0, -1, 0, 0, 0]),
    ("L l", 1e-3, [0, 3, 0, 0, 0, 0]),
    ("N", 1.0, [1, 1, -2, 0, 0, 0]),
    ("Ns", 1.0, [1, 1, -1, 0, 0, 0]),
    ("Pa", 1.0, [1, -1, -2, 0, 0, 0]),
    ("J Nm", 1.0, [1, 2, -2, 0, 0, 0]),
    ("Nms", 1.0, [1, 2, -1, 0, 0, 0]),
    ("Wh", 3600.0, [1, 2, -2, 0, 0, 0]),
    ("W", 1.0, [1, 2, -3, 0, 0, 0]),
    ("As", 1.0, [0, 0, 1, 1, 0, 0]),
    ("Ah", 3600.0, [0, 0, 1, 1, 0, 0]),
    ("V", 1.0, [1, 2, -3, -1, 0, 0]),
    ("ohm Ohm Ω", 1.0, [1, 2, -3, -2, 0, 0]),
    ("F", 1.0, [-1, -2, 4, 2, 0, 0]),
    ("H", 1.0, [1, 2, -2, -2, 0, 0]),
    ("Wb Vs", 1.0, [1, 2, -2, -1, 0, 0]),
];
/// Units that the spellings of signals' units may convert to.
const SIGNAL_UNITS: [&str; 14] = [
    "1", "rad", "m", "m/s", "rad/s", "s", "kg", "N", "Pa", "J", "W", "A", "V", "K",
];
/// Coulombs or degrees, and grams or gravity.
const AMBIGUOUS: [&str; 2] = ["C", "g"];
const MAX_BYTES: usize = 64;

/// A unit's powers of the base units, and its size.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    powers: [f64; 6],
    scale: f64,
    /// For a temperature on a scale, and not a difference, the kelvins at its zero.
    zero: Option<f64>,
    /// How it was written, while it is a value of that very unit.
    spelling: Option<String>,
    /// Whether it is a product of two units, and not one that only has a gain.
    is_from_product: bool,
}

impl Dimension {
    pub(super) const ONE: Self = Self {
        powers: [0.0; 6],
        scale: 1.0,
        zero: None,
        spelling: None,
        is_from_product: false,
    };

    pub(super) fn parse(unit: &str) -> Option<Self> {
        if unit.len() > MAX_BYTES {
            return None;
        }
        let text = unit
            .trim()
            .replace("**", "^")
            .replace('²', "2")
            .replace('³', "3");
        let (dimension, "") = Self::product(&text)? else {
            return None;
        };
        Some(Self {
            spelling: Some(unit.to_owned()),
            is_from_product: false,
            ..dimension
        })
    }

    /// Reads factors up to a closing bracket or the end, and returns the rest.
    fn product(text: &str) -> Option<(Self, &str)> {
        let (mut product, mut rest) = Self::factor(text)?;
        let mut has_divided = false;
        while !rest.is_empty() && !rest.starts_with(')') {
            let divides = rest.starts_with('/');
            // `J/kg*K` is meant both ways.
            if has_divided && !divides {
                return None;
            }
            let (factor, after) = Self::factor(rest.trim_start_matches(['/', '*', '·', '.', ' ']))?;
            product = product.times(&factor.power(if divides { -1.0 } else { 1.0 }));
            (rest, has_divided) = (after, divides);
        }
        Some((product, rest))
    }

    fn factor(text: &str) -> Option<(Self, &str)> {
        let (base, rest) = if let Some(inner) = text.strip_prefix('(') {
            let (inner, rest) = Self::product(inner)?;
            (inner, rest.strip_prefix(')')?)
        } else if let Some(rest) = text.strip_prefix('1') {
            (Self::ONE, rest)
        } else {
            let rest = text.trim_start_matches(|c: char| c.is_alphabetic() || "°%".contains(c));
            (Self::symbol(&text[..text.len() - rest.len()])?, rest)
        };
        let rest = rest.strip_prefix('^').unwrap_or(rest);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
        match &rest[..rest.len() - after.len()] {
            "" => Some((base, after.trim_start())),
            exponent => Some((base.power(exponent.parse().ok()?), after.trim_start())),
        }
    }

    fn symbol(symbol: &str) -> Option<Self> {
        if symbol.is_empty() || AMBIGUOUS.contains(&symbol) {
            return None;
        }
        let prefixed = PREFIXES.iter().find_map(|&(prefix, factor)| {
            let bare = symbol.strip_prefix(prefix)?;
            let &(_, size, powers) =
                (SYMBOLS.iter()).find(|it| it.0.split(' ').any(|it| it == bare))?;
            Some(Self {
                powers: powers.map(f64::from),
                scale: factor * size,
                zero: (symbol == "K").then_some(0.0),
                ..Self::ONE
            })
        });
        // Spellings of no unit at all convert to everything.
        prefixed.or_else(|| {
            conversion(symbol, "m")
                .and(conversion(symbol, "s"))
                .is_none()
                .then_some(())?;
            let found = |si: &&str| Some((Self::product(si)?.0, conversion(symbol, si)?));
            let (si, Conversion { scale, offset }) = SIGNAL_UNITS.iter().find_map(found)?;
            Some(Self {
                scale,
                zero: si.zero.map(|_| offset),
                ..si
            })
        })
    }

    /// How it was written, if it is a declared unit, and otherwise nothing.
    pub fn label(&self) -> String {
        self.spelling.clone().unwrap_or_default()
    }

    /// The SI unit of the same quantity.
    #[must_use]
    pub fn coherent(&self) -> Self {
        Self {
            powers: self.powers,
            ..Self::ONE
        }
    }

    pub(super) fn is_from_product(&self) -> bool {
        self.is_from_product
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.zero.is_some()
    }

    pub(super) fn has_offset(&self) -> bool {
        self.zero.is_some_and(|zero| zero != 0.0)
    }

    /// Itself, unless only `other` is a temperature on a scale.
    pub(super) fn or_absolute(self, other: Self) -> Self {
        if other.is_absolute() && !self.is_absolute() {
            other
        } else {
            self
        }
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        Self {
            powers: std::array::from_fn(|k| self.powers[k] + other.powers[k]),
            scale: self.scale * other.scale,
            is_from_product: [self, other].iter().all(|it| it.powers != [0.0; 6])
                || self.is_from_product
                || other.is_from_product,
            ..Self::ONE
        }
    }

    pub(super) fn power(&self, exponent: f64) -> Self {
        Self {
            powers: self.powers.map(|power| power * exponent),
            scale: self.scale.powf(exponent),
            is_from_product: self.is_from_product,
            ..Self::ONE
        }
    }

    pub(super) fn per_second(&self) -> Self {
        let mut rate = self.power(1.0);
        rate.powers[2] -= 1.0;
        rate.spelling = self.spelling.as_ref().map(|unit| match unit.contains('/') {
            true => format!("({unit})/s"),
            false => format!("{unit}/s"),
        });
        rate
    }

    /// Radians have no dimension, so only the spellings tell a frequency from an angular speed.
    fn radians_per_cycle(&self, other: &Self) -> f64 {
        let is_angular = ["rad", "deg", "°", "rpm"]
            .iter()
            .any(|it| other.label().contains(it));
        if is_angular && self.label().ends_with("Hz") {
            std::f64::consts::TAU
        } else {
            1.0
        }
    }

    pub(super) fn conversion_to(&self, other: &Self) -> Option<Conversion> {
        let is_near = |a: f64, b: f64| (a - b).abs() < 1e-9;
        let scale = self.scale / other.scale * self.radians_per_cycle(other)
            / other.radians_per_cycle(self);
        let shift = self.zero.zip(other.zero).map_or(0.0, |(a, b)| a - b);
        (0..6)
            .all(|k| is_near(self.powers[k], other.powers[k]))
            .then(|| Conversion {
                scale: if is_near(scale, 1.0) { 1.0 } else { scale },
                offset: shift / other.scale,
            })
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(spelling) = &self.spelling {
            return f.write_str(spelling);
        }
        let mut factors = Vec::new();
        if (self.scale - 1.0).abs() > 1e-9 {
            factors.push(format!(
                "{:?}",
                format!("{:.4e}", self.scale).parse().unwrap_or(self.scale)
            ));
        }
        let named = SYMBOLS
            .iter()
            .find(|it| it.1 == 1.0 && it.2.map(f64::from) == self.powers);
        match named.and_then(|it| it.0.split(' ').next()) {
            Some("rad") => factors.push("1".to_owned()),
            Some(symbol) => factors.push(symbol.to_owned()),
            None => factors.extend(
                BASE_UNITS
                    .iter()
                    .zip(self.powers)
                    .filter_map(|it| match it {
                        (_, 0.0) => None,
                        (unit, 1.0) => Some((*unit).to_owned()),
                        (unit, power) => Some(format!("{unit}^{power}")),
                    }),
            ),
        }
        f.write_str(&factors.join("*"))
    }
}
