//! An FMU's variables, and how their types meet signals, which are all `f64`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Two = 2,
    Three = 3,
}

/// The C type of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ValueType {
    Float32,
    Float64,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Boolean,
    /// FMI 2's, which is an `int`.
    WideBoolean,
    String,
    Binary,
    Clock,
}

impl Version {
    /// Its types, by the names that they have in the XML and in their functions.
    pub(super) fn kinds(self) -> &'static [(&'static str, ValueType)] {
        match self {
            Self::Two => &[
                ("Real", ValueType::Float64),
                ("Integer", ValueType::Int32),
                ("Boolean", ValueType::WideBoolean),
                ("String", ValueType::String),
            ],
            Self::Three => &[
                ("Float32", ValueType::Float32),
                ("Float64", ValueType::Float64),
                ("Int8", ValueType::Int8),
                ("UInt8", ValueType::UInt8),
                ("Int16", ValueType::Int16),
                ("UInt16", ValueType::UInt16),
                ("Int32", ValueType::Int32),
                ("UInt32", ValueType::UInt32),
                ("Int64", ValueType::Int64),
                ("UInt64", ValueType::UInt64),
                ("Boolean", ValueType::Boolean),
                ("String", ValueType::String),
                ("Binary", ValueType::Binary),
                ("Clock", ValueType::Clock),
            ],
        }
    }

    pub(super) fn kind(self, name: &str) -> Option<ValueType> {
        match (name, self) {
            ("Enumeration", Self::Two) => Some(ValueType::Int32),
            ("Enumeration", Self::Three) => Some(ValueType::Int64),
            _ => self
                .kinds()
                .iter()
                .find(|row| row.0 == name)
                .map(|row| row.1),
        }
    }
}

impl ValueType {
    pub(super) const COUNT: usize = Self::Clock as usize + 1;

    pub(super) fn is_number(self) -> bool {
        self < Self::String
    }

    pub(super) fn is_boolean(self) -> bool {
        matches!(self, Self::Boolean | Self::WideBoolean)
    }

    pub(super) fn is_whole(self) -> bool {
        (Self::Int8..=Self::UInt64).contains(&self)
    }

    /// The size of a number of this kind.
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Int8 | Self::UInt8 | Self::Boolean => 1,
            Self::Int16 | Self::UInt16 => 2,
            Self::Float32 | Self::Int32 | Self::UInt32 | Self::WideBoolean => 4,
            _ => 8,
        }
    }

    /// The bits of the nearest value of this kind, or `None` if that is out of its range.
    #[inline]
    pub(super) fn encode(self, value: f64) -> Option<u64> {
        match self {
            Self::Float64 => Some(value.to_bits()),
            Self::Float32 => Some(value as f32)
                .filter(|it| it.is_finite() || !value.is_finite())
                .map(|it| it.to_bits().into()),
            Self::Boolean | Self::WideBoolean => Some((value != 0.0).into()),
            _ => self.encode_whole(value.round() as i128),
        }
    }

    pub(super) fn encode_whole(self, whole: i128) -> Option<u64> {
        let span = 1_i128 << (8 * self.bytes());
        let is_signed = matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64);
        let least = if is_signed { -span / 2 } else { 0 };
        (least..least + span)
            .contains(&whole)
            .then_some(whole as u64)
    }

    /// The value that the low [`bytes`](Self::bytes) of `bits` stand for.
    #[inline]
    pub(super) fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float64 => f64::from_bits(bits),
            Self::Float32 => f32::from_bits(bits as u32).into(),
            Self::Int8 => (bits as i8).into(),
            Self::Int16 => (bits as i16).into(),
            Self::Int32 => (bits as i32).into(),
            Self::Int64 => bits as i64 as f64,
            Self::Boolean | Self::WideBoolean => (bits != 0).into(),
            _ => bits as f64,
        }
    }
}

/// What a variable is to the importer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Causality {
    Input,
    Output,
    /// A parameter that can change between steps.
    Tunable,
    Parameter,
    /// A parameter that sets the size of arrays.
    Structural,
    /// An internal variable whose start value can be given.
    State,
    Internal,
}

impl Causality {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Tunable => "tunable parameter",
            Self::Parameter => "parameter",
            Self::Structural => "structural parameter",
            Self::State => "initial value",
            Self::Internal => "internal",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Dimension {
    Fixed(u64),
    /// The value of the variable with this index.
    Of(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Variable {
    /// As the FMU writes it.
    pub(super) name: String,
    pub(super) aliases: Vec<String>,
    pub(super) reference: u32,
    pub(super) kind: ValueType,
    pub(super) type_name: String,
    pub(super) causality: Causality,
    /// Whether it can be set before initialisation.
    pub(super) takes_start: bool,
    /// Whether initialisation gives it the value that it keeps.
    pub(super) is_constant: bool,
    pub(super) unit: String,
    pub(super) description: String,
    /// As written: one for each element, or one for all.
    pub(super) start: Vec<String>,
    pub(super) limits: (Option<f64>, Option<f64>),
    pub(super) dimensions: Vec<Dimension>,
    /// An enumeration's names and values.
    pub(super) items: std::sync::Arc<[(String, i64)]>,
}

impl Variable {
    /// The start value of an element, or 0 if it has none. It may be infinite, or NaN.
    pub(super) fn start_of(&self, element: usize) -> f64 {
        let written = self.start.get(element).or(self.start.first());
        let number = written.and_then(|text| match text.trim() {
            "true" => Some(1.0),
            text => text.parse().ok(),
        });
        number.unwrap_or(0.0)
    }

    /// Whether signals, which are finite, can carry its start values.
    pub(super) fn starts_finite(&self) -> bool {
        (0..self.start.len()).all(|element| self.start_of(element).is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_whole_number_fits_exactly_where_rust_says_so(bits: i64, shift in 11..64_u32) {
            let whole = bits >> shift;
            for (kind, fits) in [
                (ValueType::Int8, i8::try_from(whole).is_ok()),
                (ValueType::UInt8, u8::try_from(whole).is_ok()),
                (ValueType::Int16, i16::try_from(whole).is_ok()),
                (ValueType::UInt16, u16::try_from(whole).is_ok()),
                (ValueType::Int32, i32::try_from(whole).is_ok()),
                (ValueType::UInt32, u32::try_from(whole).is_ok()),
                (ValueType::Int64, true),
                (ValueType::UInt64, whole >= 0),
            ] {
                let back = kind.encode(whole as f64).map(|bits| kind.decode(bits));
                assert_eq!(back, fits.then_some(whole as f64), "{kind:?}");
            }
        }
    }
}
