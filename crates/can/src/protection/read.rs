//! From the keys `counter`, `checksum` and `e2e` to a protection.

use std::ops::RangeInclusive;

use crc::Algorithm;

use super::{
    Counter, Protection,
    checksum::{Checksum, CoveredBytes, CrcTable, Method, Operation},
};
use crate::{codec::Field, database::Message, keys, pattern};
use hardloop_core::input::{self, Error, Fields, Result, Scope, Value};

/// A key's value, which one message may share with others.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub written: &'a input::Node,
    /// Whether it comes from a pattern, and so leaves out messages that lack its signal.
    pub shared: bool,
}

/// Where a `counter` or `checksum` names its signal: alone, or as `signal` in a table.
pub(crate) fn signal_key(written: &input::Node) -> &input::Node {
    written.get("signal").unwrap_or(written)
}

pub(super) fn crc_parameters(
    width: u8,
    poly: u64,
    init: u64,
    [refin, refout]: [bool; 2],
    xorout: u64,
) -> Algorithm<u64> {
    Algorithm {
        width,
        poly,
        init,
        refin,
        refout,
        xorout,
        check: 0,
        residue: 0,
    }
}

pub(super) struct ProtectionReader<'a> {
    pub message: &'a Message,
    pub scope: &'a Scope,
}

impl Protection {
    /// The protection of a message, if it has any. `setting` looks a key up.
    pub fn read<'a>(
        setting: impl Fn(&str) -> Option<Setting<'a>>,
        message: &Message,
        scope: &Scope,
    ) -> Result<Option<Self>> {
        let reader = ProtectionReader { message, scope };
        let applies = |setting: &Setting<'_>| match &signal_key(setting.written).value {
            Value::Boolean(false) => false,
            Value::Text(name) if setting.shared => message.signals.iter().any(|signal| {
                signal.mux_condition.is_none() && pattern::matches(name, &signal.name)
            }),
            _ => true,
        };
        let [e2e, counter, checksum] =
            ["e2e", "counter", "checksum"].map(|key| setting(key).filter(applies));
        let Some(first) = e2e.or(checksum).or(counter) else {
            return Ok(None);
        };
        let protection = if let Some(e2e) = e2e {
            if let Some(extra) = counter
                .into_iter()
                .chain(checksum)
                .find(|extra| !extra.shared)
            {
                return Err(extra
                    .written
                    .error("an E2E profile has a counter and a checksum of its own")
                    .with_help(
                        "to move them, name their signals as `e2e.counter` and `e2e.checksum`",
                    ));
            }
            reader.e2e(e2e.written)?
        } else {
            let counter = counter
                .map(|counter| reader.counter(counter.written))
                .transpose()?;
            let checksum = checksum
                .map(|checksum| reader.checksum(checksum.written, counter))
                .transpose()?;
            Self {
                counter,
                checksum,
                fixed: Vec::new(),
            }
        };
        let fields: Vec<Field> = protection.fields().collect();
        if (0..fields.len()).any(|index| {
            fields[..index]
                .iter()
                .any(|earlier| earlier.overlaps(&fields[index]))
        }) {
            return Err(first.written.error(format!(
                "the parts of the protection of `{}` share bits",
                message.name
            )));
        }
        Ok(Some(protection))
    }
}

impl ProtectionReader<'_> {
    /// A whole number, which as text may be hexadecimal and too large for TOML.
    pub fn unsigned(&self, written: &input::Node, range: RangeInclusive<u64>) -> Result<u64> {
        let hexadecimal = match &written.value {
            Value::Text(text) => text
                .strip_prefix("0x")
                .and_then(|digits| u64::from_str_radix(digits, 16).ok()),
            _ => None,
        };
        let limit = |bound: &u64| i64::try_from(*bound).unwrap_or(i64::MAX);
        match hexadecimal {
            Some(number) if range.contains(&number) => Ok(number),
            Some(_) => Err(written.error(format!(
                "expected a number from {:#X} to {:#X}",
                range.start(),
                range.end()
            ))),
            None => {
                Ok(written.integer(self.scope, limit(range.start())..=limit(range.end()))? as u64)
            }
        }
    }

    pub fn unsigned_or(
        &self,
        fields: Fields<'_>,
        key: &str,
        default: u64,
        range: RangeInclusive<u64>,
    ) -> Result<u64> {
        fields
            .get(key)
            .map_or(Ok(default), |written| self.unsigned(written, range))
    }

    /// A list of `length` bytes.
    pub fn table(&self, written: &input::Node, length: u64) -> Result<Vec<u8>> {
        let items = written.list()?;
        if items.len() as u64 != length {
            return Err(written.error(format!(
                "expected {length} bytes, one for each value of the counter, found {}",
                items.len()
            )));
        }
        items
            .iter()
            .map(|item| Ok(self.unsigned(item, 0..=0xFF)? as u8))
            .collect()
    }

    /// The bits of the one signal that a name or a pattern stands for.
    pub fn field(&self, written: &input::Node) -> Result<Field> {
        let (name, message) = (written.text(self.scope)?, self.message);
        let mut fitting = message.signals.iter().filter(|signal| {
            signal.mux_condition.is_none() && pattern::matches(&name, &signal.name)
        });
        let signal = match (fitting.next(), fitting.next()) {
            (Some(one), Some(other)) => {
                return Err(written.error(format!(
                    "in `{}`, `{name}` fits both `{}` and `{}`",
                    message.name, one.name, other.name
                )));
            }
            (Some(signal), None) => signal,
            (None, _) => &message.signals[message.signal(&name, &written.place)?],
        };
        if signal.mux_condition.is_some() || signal.codec.field.bytes_needed() > message.length {
            return Err(written.error(format!(
                "`{}` is not in every frame of `{}`",
                signal.name, message.name
            )));
        }
        Ok(signal.codec.field)
    }

    fn counter(&self, written: &input::Node) -> Result<Counter> {
        if matches!(written.value, Value::Text(_)) {
            return self
                .field(written)
                .map(|field| Counter::up_to(field, field.max_raw()));
        }
        let fields = keys::COUNTER.fields(written)?;
        let field = self.field(fields.require("signal")?)?;
        let min = self.unsigned_or(fields, "min", 0, 0..=field.max_raw() - 1)?;
        let max = self.unsigned_or(fields, "max", field.max_raw(), min + 1..=field.max_raw())?;
        Ok(Counter {
            field,
            min,
            max,
            max_jump: self.unsigned_or(fields, "max_jump", 1, 1..=max - min)?,
        })
    }

    fn checksum(&self, written: &input::Node, counter: Option<Counter>) -> Result<Checksum> {
        const METHODS: [(&str, Option<Operation>); 4] = [
            ("crc", None),
            ("xor", Some(Operation::Xor)),
            ("sum", Some(Operation::Add)),
            ("subtract", Some(Operation::Subtract)),
        ];
        if matches!(written.value, Value::Text(_)) {
            return Err(written
                .expected("a table")
                .with_help("write `checksum = { signal = \"NAME\", method = \"sum\" }`"));
        }
        let fields = keys::CHECKSUM.fields(written)?;
        let field = self.field(fields.require("signal")?)?;
        let method = fields.require("method")?;
        let operation = method.choice(self.scope, "checksum method", &METHODS)?;
        keys::CHECKSUM.variant_fields(written, &method.text(self.scope)?)?;

        let width = self.unsigned_or(fields, "width", field.bits().into(), 1..=64)? as u8;
        let max = u64::MAX >> (64 - width);
        let (init, xor_out) = (
            self.unsigned_or(fields, "init", 0, 0..=max)?,
            self.unsigned_or(fields, "xor_out", 0, 0..=max)?,
        );
        let method = match operation {
            Some(operation) => Method::Fold {
                operation,
                nibbles: fields.boolean_or("nibbles", false, self.scope)?,
                init,
                xor_out,
            },
            None => {
                let poly = self.unsigned(fields.require("poly")?, 1..=max);
                let poly = poly.map_err(|error| {
                    error.with_help("leave the top bit out: x^8+x^4+x^3+x^2+1 is 0x1D")
                })?;
                let reflect_in = fields.boolean_or("reflect_in", false, self.scope)?;
                let reflect_out = fields.boolean_or("reflect_out", reflect_in, self.scope)?;
                Method::Crc(CrcTable::of(crc_parameters(
                    width,
                    poly,
                    init,
                    [reflect_in, reflect_out],
                    xor_out,
                )))
            }
        };
        Ok(Checksum {
            field,
            method,
            parts: self.parts(fields, &field, counter)?,
        })
    }

    fn parts(
        &self,
        fields: Fields<'_>,
        checksum: &Field,
        counter: Option<Counter>,
    ) -> Result<Vec<CoveredBytes>> {
        let length = self.message.length.min(64);
        let table = fields.optional("table", |table| match counter {
            Some(counter) => self
                .table(table, (counter.max - counter.min).saturating_add(1))
                .map(CoveredBytes::Table),
            None => Err(table.error(format!(
                "a table is indexed by the counter, and `{}` has none",
                self.message.name
            ))),
        })?;
        let Some(over) = fields.get("over") else {
            return Ok(CoveredBytes::data_around(checksum, length)
                .into_iter()
                .chain(table)
                .collect());
        };
        let mut parts = Vec::new();
        for item in over.one_or_more() {
            let Value::Text(name) = &item.value else {
                parts.push(CoveredBytes::Constant(vec![
                    self.unsigned(item, 0..=0xFF)? as u8
                ]));
                continue;
            };
            match name.as_str() {
                "data" => parts.extend(CoveredBytes::data_around(checksum, length)),
                "id" | "id_low_first" => parts.push(CoveredBytes::Id {
                    high_byte_first: name == "id",
                }),
                "length" => parts.push(CoveredBytes::Constant(vec![length as u8])),
                "table" => parts.push(
                    table
                        .clone()
                        .ok_or_else(|| item.error("missing key `table`"))?,
                ),
                _ => parts.push(byte_range(name, length, item)?),
            }
        }
        if table.is_some()
            && !parts
                .iter()
                .any(|part| matches!(part, CoveredBytes::Table(_)))
            || parts.is_empty()
        {
            return Err(over.error(
                "`over` must list what the checksum covers, and the table if there is one",
            ));
        }
        Ok(parts)
    }
}

/// `data[2]`, or `data[0-6]` with both ends included.
fn byte_range(name: &str, length: usize, written: &input::Node) -> Result<CoveredBytes> {
    let Some(inner) = name
        .strip_prefix("data[")
        .and_then(|rest| rest.strip_suffix(']'))
    else {
        return Err(Error::unknown(
            &written.place,
            "part",
            name,
            ["data", "data[0-6]", "id", "id_low_first", "length", "table"],
        ));
    };
    let (first, last) = inner.split_once('-').unwrap_or((inner, inner));
    match (first.trim().parse::<usize>(), last.trim().parse::<usize>()) {
        (Ok(first), Ok(last)) if first <= last && last < length => {
            Ok(CoveredBytes::Data(first..last + 1))
        }
        _ => Err(written.error(format!(
            "expected bytes within `data[0-{}]`",
            length.saturating_sub(1)
        ))),
    }
}
